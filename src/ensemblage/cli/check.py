"""`ensemblage check`."""

import sys
from pathlib import Path
from typing import Any

import ensemblage
from ensemblage.arguments.nmr import CheckArguments
from ensemblage.cli.main import BAD_INPUT
from ensemblage.cli.options import options_of


@options_of(CheckArguments)
def check(files: list[Path], /, **options: Any) -> int:
    from ensemblage.cli.tables import show_fit, show_reading
    from ensemblage.lanes.jit import on_compiling
    from ensemblage.restraints.input_log import by_reason

    with on_compiling(lambda: print("Compiling, on this first run only…", file=sys.stderr)):
        checked = ensemblage.check(files, **options)
    show_reading(checked.summary)
    if checked.models is not None:
        show_fit(checked.summary)
    if out := options.get("out"):
        print(f"Wrote {out / 'report.html'}")
    for line in (*by_reason(checked.prepared.faults), *checked.prepared.hints):
        print(f"ensemblage: {line}", file=sys.stderr)
    if not checked.usable:
        print(f"ensemblage: {checked.summary['verdict']}", file=sys.stderr)
    return 0 if checked.usable else BAD_INPUT
