"""`ensemblage cross-validate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import ensemblage
from ensemblage.arguments.nmr import CrossValidateArguments
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.cli.options import options_of


@options_of(CrossValidateArguments)
def cross_validate(
    files: list[Path],
    /,
    *,
    out: Path,
    weights: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    **options: Any,
) -> int:
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.cross_validate(
            files, out, weights=weights, progress=progress, **options
        )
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
