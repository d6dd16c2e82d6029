"""`ensemblage anneal`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ensemblage
from ensemblage.arguments.nmr import AnnealArguments
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.cli.options import options_of


@options_of(AnnealArguments)
def anneal(files: list[Path], /, *, out: Path, **options: Any) -> int:
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.anneal(files, out, progress=progress, **options)
    _show(result.summary)
    print(f"\nWrote {out}: ensemble.cif, mean.cif, statistics.txt, summary.json")
    print(f"Start with {out / 'report.html'}")
    return 0 if result.converged else NOT_CONVERGED


def _show(summary: Mapping[str, Any]) -> None:
    from ensemblage.cli.tables import show_fit, show_notes, show_outliers, topology_in_brief

    show_notes(summary["notes"])
    show_fit(summary)
    show_outliers(summary)
    print(f"\n{summary['verdict']}")
    for reason in summary["reasons"]:
        print(f"  {reason}")
    counts, structure = summary["acceptance"], summary["structure"]
    lines = {
        "Chains": "{near_lowest} of {chains} lie within {rmsd_limit:g} Å of the lowest-energy "
        "one, and {kept_near_lowest} of the {kept} kept".format(**counts),
        "Violations": counts["without_violations"] is not None
        and f"{counts['chains'] - counts['without_violations']} of {counts['chains']} chains have "
        f"one over {counts['violation_limit']:g} Å, and "
        f"{counts['kept'] - counts['kept_without_violations']} of the {counts['kept']} kept",
        "Molecule": topology_in_brief(summary),
        "Well defined": "; ".join(map(", ".join, structure["well_defined"])) or "no residues",
        "RMSD to mean": f"{structure['backbone_rmsd_to_mean']:.2f} Å backbone, "
        f"{structure['heavy_atom_rmsd_to_mean']:.2f} Å heavy atoms",
        "Weights": "; ".join(
            f"{row['name']} {row['weight']['mean']:.4g}"
            for row in summary["datasets"]
            if "weight" in row
        ),
        "Found cis": ", ".join(
            f"{each['residue']} ({each['share']:.0%})"
            for each in summary["cis_peptides"]
            if each["share"]
        ),
    }
    print()
    for name, text in lines.items():
        if text:
            print(f"{name:<14}{text}")
    print(f"\n{summary['caveat']}")
