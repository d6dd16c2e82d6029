"""`ensemblage simulate`."""

from pathlib import Path
from typing import Any

import ensemblage
from ensemblage.arguments.nmr import SimulateArguments
from ensemblage.cli.options import options_of


@options_of(SimulateArguments)
def simulate(model: Path, /, *, out: Path, **options: Any) -> int:
    summary = ensemblage.simulate(model, out, **options).summary
    for note in summary["notes"]:
        print(f"Note: {note}")
    for data in summary["datasets"]:
        print(f"{data['name']}: {data['count']} restraints, true σ {data['true']['sigma']:g}")
    print(f"Wrote {out / 'data.nef'} (simulated, seed {summary['seed']})")
    return 0
