"""`ensemblage anneal`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import ensemblage
from ensemblage.cli.inputs import DEFAULT_OPTIONS, Inputs
from ensemblage.cli.main import NOT_CONVERGED


def anneal(
    files: list[Path],
    /,
    *,
    out: Path,
    inputs: Inputs = DEFAULT_OPTIONS,
    models: int = 100,
    keep: int | None = None,
    potential: str = "log-harmonic",
    weighting: Literal["marginal", "joint", "update", "fixed"] | None = None,
    weight: float | None = None,
    prior: Literal["statistical", "repulsion"] = "statistical",
    errors: Literal["robust", "plain"] = "robust",
    effort: float = 1.0,
    covariance: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> int:
    """Anneal random chains against NMR restraints, and keep those of lowest energy.

    Parameters
    ----------
    files
        Restraint and sequence files, or a folder of them, in any known format.
    out
        The folder for the results.
    models
        How many independent chains to anneal.
    keep
        How many of them to keep. By default a fifth, and at most 20.
    potential
        On the NOEs: log-harmonic, flat-bottom, soft-square, or a file from `ensemblage errors`.
    weighting
        How the NOEs get their weight. By default "marginal", which integrates it out; "joint"
        minimises over it, and "update" sets it to n/χ².
    weight
        A fixed weight w, for an energy of wχ²/2 kT.
    prior
        "statistical" adds torsion densities, hydrogen bonds and packing to the repulsion.
    errors
        "robust" lets some dihedrals, couplings and RDCs be wrong; "plain" does not.
    effort
        Multiplies the number of steps, for data that are hard to fold.
    covariance
        Also write the covariance matrix of the coordinates, as covariance.npy.
    seed
        Makes the models repeatable, with any number of threads.
    threads
        By default, the cores that this process may use.
    overwrite
        Replace other results in the folder.
    """
    arguments = dict(locals())
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.anneal(**arguments, progress=progress)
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
