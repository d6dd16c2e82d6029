"""`ensemblage kalman`."""

import sys
from pathlib import Path
from typing import Literal

import ensemblage
from ensemblage.cli.inputs import DEFAULT_OPTIONS, Inputs
from ensemblage.cli.main import NOT_CONVERGED


def kalman(
    files: list[Path],
    /,
    *,
    out: Path,
    inputs: Inputs = DEFAULT_OPTIONS,
    prior: Literal["statistical", "repulsion"] = "statistical",
    starts: int = 2,
    covariance: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> int:
    """Estimate a mean structure and its covariance by Kalman filter, assuming one Gaussian mode.

    Parameters
    ----------
    files
        Restraint and sequence files, or a folder of them, in any known format.
    out
        The folder for report.html, mean.cif and summary.json.
    prior
        "statistical" adds torsion densities, hydrogen bonds and packing to the repulsion.
    starts
        Independent starts. The best gives the result, and the others test it.
    covariance
        Also write covariance.npy, of side 3 × atoms.
    seed
        Makes the run repeatable.
    threads
        By default, one for each core that the process may use.
    overwrite
        Replace other results in the folder.
    """
    arguments = dict(locals())
    from ensemblage.cli.progress import live_status
    from ensemblage.cli.tables import show_reading

    with live_status() as progress:
        estimate = ensemblage.kalman(**arguments, progress=progress)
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
