"""`ensemblage errors`."""

from pathlib import Path

import ensemblage
from ensemblage.cli.inputs import DEFAULT_OPTIONS, Inputs


def errors(
    files: list[Path],
    /,
    *,
    models: Path,
    topology: Path | None = None,
    out: Path | None = None,
    inputs: Inputs = DEFAULT_OPTIONS,
    seed: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> int:
    """Fit distributions and a potential to the errors of measured distances.

    Parameters
    ----------
    files
        Restraint and sequence files, or a folder of them, in any known format.
    models
        The reference: a PDB, mmCIF, DCD or XTC file. Distances are averaged over its models.
    topology
        For DCD and XTC, a PDB or mmCIF file of the same atoms.
    out
        A folder for potential.json, report.html and summary.json.
    seed
        Accepted as by every command; nothing here is random.
    threads
        Accepted as by every command; the fit needs only one.
    overwrite
        Write into a folder that holds other files.
    """
    from ensemblage.cli.progress import live_status
    from ensemblage.cli.tables import show_reading
    from ensemblage.runtime.output import choose_threads

    choose_threads(threads)
    with live_status():
        summary = ensemblage.error_distribution(
            files, models=models, topology=topology, out=out, inputs=inputs, overwrite=overwrite
        ).summary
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
    if out is not None:
        print(
            f"Wrote {out / 'report.html'}, and {out / 'potential.json'} for `anneal --potential`."
        )
    return 0
