"""`ensemblage assess`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import ensemblage
from ensemblage.arguments.integrative import AssessArguments
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.cli.options import options_of

if TYPE_CHECKING:
    from ensemblage.exhaustiveness.result import Assessment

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


@options_of(AssessArguments)
def assess(
    a: Path | None = None,
    b: Path | None = None,
    /,
    *,
    scores: tuple[Path, Path] | None = None,
    columns: Annotated[tuple[str, ...], Parameter(name="--column")] = (),
    distances: Path | None = None,
    sizes: tuple[int, int] | None = None,
    **options: Any,
) -> int:
    result = ensemblage.assess(
        a, b, scores=scores, columns=columns, distances=distances, sizes=sizes, **options
    )
    out = options.get("out")
    print_assessment(result)
    print(
        f"Wrote {out}; start with {out / 'report.html'}"
        if out
        else "No files were written; name a folder with --out."
    )
    return 0 if result.exhaustive else NOT_CONVERGED
