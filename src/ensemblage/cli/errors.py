"""`ensemblage errors`."""

from pathlib import Path
from typing import Any

import ensemblage
from ensemblage.arguments.nmr import ErrorsArguments
from ensemblage.cli.options import options_of


@options_of(ErrorsArguments)
def errors(files: list[Path], /, **options: Any) -> int:
    from ensemblage.cli.progress import live_status
    from ensemblage.cli.tables import show_reading

    with live_status():
        summary = ensemblage.error_distribution(files, **options).summary
    show_reading(summary)
    print(f"\nFits to {summary['evaluated']:,} distances, with ln(likelihood) per distance:")
    for name, key, constants in (
        ("Gaussian", "gaussian", "reference − measured = {mean:.2f} ± {sd:.2f} Å"),
        ("Lognormal", "lognormal", "γ {gamma:.3f}, σ {sigma:.3f}"),
        (
            "Soft-square",
            "soft_square",
            "after calibration: centre {centre:.2f} Å, weight {weight:.3g} kT/Å²",
        ),
    ):
        fit = summary[key]
        print(f"  {name:12}{fit['log_likelihood']:7.3f}  {constants.format(**fit)}")
    print(summary["verdict"])
    if out := options.get("out"):
        print(
            f"Wrote {out / 'report.html'}, and {out / 'potential.json'} for `anneal --potential`."
        )
    return 0
