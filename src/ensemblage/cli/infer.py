"""`ensemblage infer`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ensemblage
from ensemblage.analysis.objections import sampling_converged
from ensemblage.arguments.nmr import InferArguments
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.cli.options import options_of

_TORSIONS_SHOWN = 8


@options_of(InferArguments)
def infer(files: list[Path], /, *, out: Path, **options: Any) -> int:
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.infer(files, out, progress=progress, **options)
    covariance, overwrite = (options.get(name, False) for name in ("covariance", "overwrite"))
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
    from ensemblage.cli.tables import show_figures, show_outliers

    show_figures(summary)
    checked = [row for row in summary["datasets"] if row["goodness_of_fit"]["passed"] is not None]
    failed = [row for row in checked if not row["goodness_of_fit"]["passed"]]
    print(f"\nGoodness of fit: {len(checked) - len(failed)} of {len(checked)} data sets pass")
    for row in failed:
        print(f"  {row['name']}: {row['goodness_of_fit']['verdict']}")
    show_outliers(summary)
