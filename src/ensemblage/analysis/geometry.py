"""What the written models look like, as the `geometry` of summary.json."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.clashes import clashes, per_thousand
from ensemblage.analysis.ensemble import Ensemble, evenly
from ensemblage.analysis.ramachandran import RATINGS, ramachandran
from ensemblage.exhaustiveness.superpose import Floats, rmsd, superpose, superpose_on_mean
from ensemblage.molecule.molecule import Molecule

MOST_PAIRED = 100
"""Models whose every pair is compared. More would change the mean by less than its last digit."""


def geometry(ensemble: Ensemble, written: NDArray[np.intp]) -> dict[str, Any]:
    """Describe the `written` models. Means and deviations are over them, or over their pairs."""
    molecule, models = ensemble.molecule, ensemble.models[written]
    angles, clashing = ramachandran(molecule, models), clashes(molecule, models)
    parts: dict[str, Any] = {"all": np.arange(len(molecule.residues))}
    if ensemble.domains:
        parts["well_defined"] = np.concatenate(ensemble.domains)
    found: dict[str, Any] = {}
    for name, residues in parts.items():
        ratings = angles.ratings[:, np.isin(angles.residues, residues)]
        found[name] = {
            rating: _spread(100 * (ratings == index).mean(axis=1)) if ratings.size else None
            for index, rating in enumerate(RATINGS)
        }
        chosen = np.isin(molecule.residue_of, residues)
        found[name]["clashes"] = _spread(per_thousand(clashing, chosen))
    found["ramachandran"] = [
        {"residue": molecule.residues[index].label, "class": str(name)}
        | dict(zip(RATINGS, np.bincount(ratings, minlength=len(RATINGS)), strict=True))
        for index, name, ratings in zip(
            angles.residues, angles.classes[0], angles.ratings.T, strict=True
        )
    ]
    found["further_domain_rmsds"] = [
        _to_own_mean(molecule, ensemble.models, domain) for domain in ensemble.domains[1:]
    ]
    return found | _pairwise(ensemble, written[evenly(len(written), MOST_PAIRED)])


def _spread(values: Floats) -> dict[str, float]:
    return {"mean": float(values.mean()), "sd": float(values.std())}


def _to_own_mean(molecule: Molecule, models: Floats, residues: NDArray[np.int32]) -> float:
    backbones = models[:, molecule.backbone(residues)]
    mean = superpose_on_mean(backbones)[1]
    return float(rmsd(superpose(backbones, mean), mean).mean())


def _pairwise(ensemble: Ensemble, chosen: NDArray[np.intp]) -> dict[str, Any]:
    """Each pair is superposed on the atoms that are compared."""
    found = {}
    for name, atoms in (("backbone", ensemble.fitted), ("heavy_atom", ensemble.heavy)):
        points = ensemble.relabelled[chosen][:, atoms]
        rows = [rmsd(superpose(points[:i], points[i]), points[i]) for i in range(1, len(points))]
        found[f"pairwise_{name}_rmsd"] = _spread(np.concatenate(rows)) if rows else None
    return found
