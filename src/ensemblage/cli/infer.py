"""`ensemblage infer`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import ensemblage
from ensemblage.analysis.objections import sampling_converged
from ensemblage.cli.inputs import DEFAULT_OPTIONS, Inputs
from ensemblage.cli.main import NOT_CONVERGED

_TORSIONS_SHOWN = 8


def infer(
    files: list[Path],
    /,
    *,
    out: Path,
    inputs: Inputs = DEFAULT_OPTIONS,
    max_time: float = 1800,
    precision: float | None = None,
    covariance: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    runs: int | None = None,
    replicas: int | None = None,
    prior: Literal["statistical", "repulsion"] | None = None,
    errors: Literal["robust", "plain"] | None = None,
    tempering: Literal["power", "tsallis"] | None = None,
    overwrite: bool = False,
) -> int:
    """Sample the posterior of a structure until independent runs agree.

    Parameters
    ----------
    files
        Restraint and sequence files, or a folder of them, in any known format.
    out
        The folder for the results. If it holds a run of the same inputs, that run carries on.
    max_time
        Seconds after which results are written even if unconverged, with exit status 3.
    precision
        Go on until sampling is exhaustive at this Cα RMSD, in Å, or the posterior proves broader.
    covariance
        Also write the covariance matrix of the coordinates, as covariance.npy.
    seed
        Makes the draws repeatable, given the number of runs.
    threads
        By default, the cores that this process may use.
    runs
        Independent runs. By default one per thread, from 2 to 8.
    replicas
        Per run: 16, or a multiple of it for a ladder that reaches higher.
    prior
        "statistical", the default, adds torsion densities, hydrogen bonds and packing to the
        paper's "repulsion".
    errors
        "robust", the default, lets some NOEs, dihedrals, couplings and RDCs be wrong; "plain" is
        the paper's single error.
    tempering
        "power", the default, tempers the whole posterior; "tsallis" is the scheme of ISD.
    overwrite
        Start afresh, replacing the results in the folder.
    """
    arguments = dict(locals())
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.infer(**arguments, progress=progress)
    _show(result.summary)
    written = "ensemble.cif, mean.cif, " + "covariance.npy, " * covariance
    print(f"\nWrote {out}: {written}restraints.csv, statistics.txt, summary.json, run.db")
    print(f"Start with {out / 'report.html'}")
    if not sampling_converged(result.summary):
        print(f"Run the same command again{', but without --overwrite,' * overwrite} to carry on.")
    return 0 if result.converged else NOT_CONVERGED


def _show(summary: Mapping[str, Any]) -> None:
    from ensemblage.cli.tables import show_notes, topology_in_brief

    show_notes(summary["notes"])
    print(f"\n{summary['verdict']}")
    for reason in summary["reasons"]:
        print(f"  {reason}")
    structure, rhat = summary["structure"], summary["rhat_max"]
    lines = {
        "Sampling": f"R-hat ≤ {rhat or float('inf'):.3f}, ESS ≥ {summary['ess_min']:.0f}, "
        f"{summary['round_trips']} round trips, {summary['wall_seconds']:.0f} s",
        "Four tests": summary["assessment"]["verdict"],
        "Molecule": topology_in_brief(summary),
        "Well defined": "; ".join(map(", ".join, structure["well_defined"])) or "no residues",
        "RMSD to mean": f"{structure['backbone_rmsd_to_mean']:.2f} Å backbone, "
        f"{structure['heavy_atom_rmsd_to_mean']:.2f} Å heavy atoms",
    }
    if unmixed := [each["name"] for each in summary["unmixed_torsions"]]:
        rest = len(unmixed) - _TORSIONS_SHOWN
        lines["Not mixed"] = ", ".join(unmixed[:_TORSIONS_SHOWN]) + f" and {rest} more" * (rest > 0)
    if cis := [each for each in summary["cis_peptides"] if each["probability"] > 0.5]:
        lines["Found cis"] = ", ".join(
            f"{each['residue']} ({each['probability']:.0%})" for each in cis
        )
    print()
    for name, text in lines.items():
        print(f"{name:<14}{text}")
    print(f"\nPosterior means and {summary['interval_probability']:.0%} intervals")
    for row in summary["datasets"]:
        parameters = (
            "{} {:.3g} [{:.3g}, {:.3g}]".format(name, value["mean"], *value["interval"])
            for name, value in row.items()
            if isinstance(value, dict) and "interval" in value
        )
        quality = f", Q {row['q_factor']['mean']:.2f}" if "q_factor" in row else ""
        print(f"  {row['name']} ({row['count']}): {', '.join(parameters)}{quality}")
    _show_fit(summary)


def _show_fit(summary: Mapping[str, Any]) -> None:
    from ensemblage.cli.tables import show_outliers

    checked = [row for row in summary["datasets"] if row["goodness_of_fit"]["passed"] is not None]
    failed = [row for row in checked if not row["goodness_of_fit"]["passed"]]
    print(f"\nGoodness of fit: {len(checked) - len(failed)} of {len(checked)} data sets pass")
    for row in failed:
        print(f"  {row['name']}: {row['goodness_of_fit']['verdict']}")
    show_outliers(summary)
