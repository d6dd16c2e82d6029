"""`ensemblage check`."""

import sys
from pathlib import Path

import ensemblage
from ensemblage.cli.inputs import DEFAULT_OPTIONS, Inputs
from ensemblage.cli.main import BAD_INPUT


def check(
    files: list[Path],
    /,
    *,
    models: Path | None = None,
    out: Path | None = None,
    inputs: Inputs = DEFAULT_OPTIONS,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
) -> int:
    """Show what NMR files hold, and how given models fit them.

    Parameters
    ----------
    files
        Restraint and sequence files, or a folder of them, in any known format.
    models
        A PDB or mmCIF file with one model or many.
    out
        A folder for report.html and summary.json.
    seed
        For the draws of the nuisance parameters.
    threads
        Accepted as by every command; checking needs only one.
    overwrite
        Write into a folder that holds other files.
    """
    from ensemblage.cli.tables import show_fit, show_reading
    from ensemblage.lanes.jit import on_compiling
    from ensemblage.restraints.input_log import by_reason
    from ensemblage.runtime.output import choose_threads

    choose_threads(threads)
    with on_compiling(lambda: print("Compiling, on this first run only…", file=sys.stderr)):
        checked = ensemblage.check(
            files, models=models, out=out, inputs=inputs, seed=seed, overwrite=overwrite
        )
    show_reading(checked.summary)
    if models is not None:
        show_fit(checked.summary)
    if out is not None:
        print(f"Wrote {out / 'report.html'}")
    for line in (*by_reason(checked.prepared.faults), *checked.prepared.hints):
        print(f"ensemblage: {line}", file=sys.stderr)
    if not checked.usable:
        print(f"ensemblage: {checked.summary['verdict']}", file=sys.stderr)
    return 0 if checked.usable else BAD_INPUT
