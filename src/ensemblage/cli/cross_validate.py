"""`ensemblage cross-validate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import ensemblage
from ensemblage.cli.inputs import DEFAULT_OPTIONS, Inputs
from ensemblage.cli.main import NOT_CONVERGED


def cross_validate(
    files: list[Path],
    /,
    *,
    out: Path,
    inputs: Inputs = DEFAULT_OPTIONS,
    weights: Annotated[list[float] | None, Parameter(consume_multiple=True, negative="")] = None,
    folds: int = 10,
    models: int = 8,
    potential: str = "log-harmonic",
    prior: Literal["statistical", "repulsion"] = "statistical",
    effort: float = 1.0,
    seed: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> int:
    """Scan the weight on the NOEs by complete cross-validation.

    Parameters
    ----------
    files
        Restraint and sequence files, or a folder of them, in any known format.
    out
        The folder for the results.
    weights
        The weights to try. By default ten powers of two that suit the potential.
    folds
        Test sets, each left out in turn.
    models
        Structures for each test set and weight: the best of 16 annealed chains.
    potential
        On the NOEs: log-harmonic, flat-bottom, soft-square, or a file from `ensemblage errors`.
    prior
        "statistical" adds torsion densities, hydrogen bonds and packing to the repulsion.
    effort
        Multiplies the number of steps, for data that are hard to fold.
    seed
        Makes the test sets and the results repeatable, with any number of threads.
    threads
        By default, the cores that this process may use.
    overwrite
        Replace other results in the folder.
    """
    arguments = dict(locals())
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.cross_validate(**arguments, progress=progress)
    _show(result.summary)
    print(f"\nWrote {out / 'report.html'} and summary.json")
    return NOT_CONVERGED if result.summary["reasons"] else 0


def _show(summary: Mapping[str, Any]) -> None:
    from ensemblage.cli.tables import show_notes

    show_notes(summary["notes"])
    elbow, bayesian = summary["elbow"], summary["bayesian"]
    low, high = elbow["region"]
    print(f"\n{'Weight':>8}  {'RMS_work':>8}  {'RMS_cv':>8} ± error   in {summary['unit']}")
    for row in sorted([*summary["scan"], bayesian], key=lambda row: row["weight"]):
        mark = "Bayesian" if row is bayesian else "elbow region" * (low <= row["weight"] <= high)
        figures = "{weight:8.4g}  {rms_work:8.4f}  {rms_cv:8.4f} ± {rms_cv_error:.4f}".format(**row)
        print(f"{figures}  {mark}".rstrip())
    print(f"\n{summary['verdict']}", *summary["reasons"], sep="\n  ")
