"""`ensemblage kalman`."""

import sys
from pathlib import Path
from typing import Any

import ensemblage
from ensemblage.arguments.nmr import KalmanArguments
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.cli.options import options_of


@options_of(KalmanArguments)
def kalman(files: list[Path], /, *, out: Path, **options: Any) -> int:
    from ensemblage.cli.progress import live_status
    from ensemblage.cli.tables import show_reading

    with live_status() as progress:
        estimate = ensemblage.kalman(files, out, progress=progress, **options)
    summary = estimate.summary
    show_reading(summary)
    print()
    for row in summary["datasets"]:
        print(f"{row['name']}: σ held at {row['sigma']['mean']:.3g}")
    core = ", ".join(summary["well_defined"][0]) if summary["well_defined"] else "all residues"
    print(
        f"Predicted spread over {core}: backbone {summary['backbone_rmsd_to_mean']:.2f} Å, heavy "
        f"atoms {summary['heavy_atom_rmsd_to_mean']:.2f} Å.\nThe backbones from independent starts "
        f"lie {summary['backbone_rmsd_between_starts']:.2f} Å apart.\n{summary['assumptions']}"
    )
    print(f"Wrote {out / 'report.html'} and mean.cif (seed {summary['seed']})")
    verdict = "\n  ".join([summary["verdict"], *summary["reasons"]])
    print(f"\n{verdict}", file=sys.stdout if estimate.converged else sys.stderr)
    return 0 if estimate.converged else NOT_CONVERGED
