"""`ensemblage assess`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import ensemblage
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.samples.options import ModelOptions

if TYPE_CHECKING:
    from ensemblage.exhaustiveness.result import Assessment

_DEFAULTS = ModelOptions()
_MOST_CLUSTERS = 10  # that are printed


def print_assessment(found: "Assessment") -> None:
    from ensemblage.exhaustiveness.messages import length

    print(found.verdict)
    for reason in found.reasons:
        print(f"  - {reason}")
    print(f"\nModels: {found.sizes[0]} + {found.sizes[1]}")
    if found.structures and found.structures.compared:
        frame = found.structures.frame
        print(f"Precisions are of {found.structures.compared}", end="")
        print(f", in the frame of {frame}" if frame else "")
    print(f"Model precision: {length(found, found.model_precision)}")
    for name, tests in found.quantities.items():
        print(f"Kolmogorov–Smirnov test on the {name}: D = {tests.d:.3f}, p = {tests.p:.2g}")
    for name, precision in found.component_precisions.items():
        text = "none" if precision is None else length(found, precision) if precision else "fixed"
        print(f"Sampling precision of {name}: {text}")
    if found.clusters:
        print(f"\nClusters at {length(found, found.clusters[0].threshold)}")
        print(f"{'':4}{'A':>8}{'B':>8}{'precision':>12}{'map correlation':>18}")
    for index, cluster in enumerate(found.clusters[:_MOST_CLUSTERS]):
        (a, b), correlation = cluster.sizes, cluster.density_correlation
        text = "" if correlation is None else f"{correlation:.3f}"
        print(f"{index:<4}{a:8}{b:8}{length(found, cluster.precision):>12}{text:>18}")
    if len(found.clusters) > _MOST_CLUSTERS:
        print(f"and {len(found.clusters) - _MOST_CLUSTERS} smaller ones")
    print()
    for note in found.notes:
        print(f"Note: {note}")


def assess(
    a: Path | None = None,
    b: Path | None = None,
    /,
    *,
    out: Path | None = None,
    scores: Annotated[tuple[Path, Path] | None, Parameter(negative="")] = None,
    columns: Annotated[tuple[str, ...], Parameter(name="--column", negative="")] = (),
    distances: Path | None = None,
    sizes: Annotated[tuple[int, int] | None, Parameter(negative="")] = None,
    preset: Literal["paper", "sampcon"] = "paper",
    step: float | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    per_component: bool | None = None,
    thin: int | Literal["auto"] = 1,
    options: Annotated[ModelOptions, Parameter(name="*", group="What to compare")] = _DEFAULTS,
    name: str = "ensemble",
    memory: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    overwrite: Annotated[bool, Parameter(negative="")] = False,
) -> int:
    """Test whether two independent samples of models show exhaustive sampling.

    Exits with status 3 if they do not.

    Parameters
    ----------
    a
        Sample A: an RMF3, PDB, mmCIF, DCD, XTC or .npz file, a folder of such files, or a result
        folder of infer or anneal.
    b
        Sample B, from independent runs. Without it, a result folder is split by its runs.
    out
        The folder for report.html, summary.json, cluster members, centres and maps. Without it,
        the result is only printed.
    scores
        A score file for each sample, in the order of its models. Lower is better.
    columns
        A further column of the score files or .npz files to test like the score. May be repeated.
    distances
        A .npy distance matrix, sample A first, in place of the samples.
    sizes
        The numbers of models in A and B, for --distances without --scores.
    preset
        The paper's conventions, or those of imp-sampcon together with its text files.
    step
        The spacing of thresholds, in Å. By default it follows the range of RMSDs.
    threshold
        Report the clusters at this threshold, in Å, and not at the sampling precision.
    precision
        Pass only if the sampling is exhaustive at this precision, in Å, or finer.
    per_component
        Find each component's own sampling precision. On by default up to 20,000 models.
    thin
        Keep every so many models; auto takes each sample's autocorrelation time.
    name
        The system's name, which starts the names of imp-sampcon's text files.
    memory
        The most memory to use, in GB. By default, what is free.
    seed
        Makes the bootstrap interval repeatable.
    threads
        By default, all the cores that the process may use.
    overwrite
        Replace other results in the folder.
    """
    arguments = dict(locals())
    arguments |= asdict(arguments.pop("options"))
    result = ensemblage.assess(**arguments)
    print_assessment(result)
    print(
        f"Wrote {out}; start with {out / 'report.html'}"
        if out
        else "No files were written; name a folder with --out."
    )
    return 0 if result.exhaustive else NOT_CONVERGED
