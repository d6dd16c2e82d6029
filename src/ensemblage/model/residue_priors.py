"""Which torsion density each residue gets."""

import numpy as np

from ensemblage.model.term import Prior
from ensemblage.model.torsion_densities import (
    BackboneClass,
    VonMisesMixture,
    backbone_density,
    rotamer_density,
)
from ensemblage.model.torsion_prior import TorsionPrior
from ensemblage.model.workspace import GEOMETRY, TORSIONS
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.tree import SWIVEL, Tree

OMEGA_DEVIATION = 6.0
"""Degrees, as in crystal structures of high resolution."""
CIS_PROLINE_SHARE = 0.05
PROLINE_PHI = (-65.0, 11.0)
PROLINE_PUCKER = (35.0, 8.0)
"""Degrees: the mean (of either sign) and deviation of the flap that carries Cγ."""
SWIVEL_DEVIATION = 10.0
"""Degrees. No prior on the orientation of the whole molecule affects its internal geometry."""


def _wells(means: list[float], deviation: float, shares: list[float]) -> VonMisesMixture:
    """Make a mixture over one torsion, from degrees."""
    kappa = np.full((len(means), 1), np.radians(deviation) ** -2)
    return VonMisesMixture(np.log(shares), np.radians(means)[:, None], kappa, np.zeros(len(means)))


def _omega(cis: bool | None) -> VonMisesMixture:
    if cis is None:
        return _wells([180, 0], OMEGA_DEVIATION, [1 - CIS_PROLINE_SHARE, CIS_PROLINE_SHARE])
    return _wells([0 if cis else 180], OMEGA_DEVIATION, [1])


def _backbone_class(molecule: Molecule, index: int) -> BackboneClass:
    parent, following = molecule.parents[index], molecule.parents[index + 1 : index + 2]
    if parent == "PRO":
        return "cis_proline" if molecule.residues[index].cis else "trans_proline"
    if parent == "GLY":
        return "glycine"
    if following == ("PRO",) and molecule.mirrored[index] == molecule.mirrored[index + 1]:
        return "pre_proline"
    return "isoleucine_valine" if parent in ("ILE", "VAL") else "general"


def torsion_priors(molecule: Molecule, tree: Tree, *, statistical: bool) -> list[Prior]:
    """Hold peptide bonds and proline rings; if `statistical`, add Ramachandran and rotamers."""
    by_residue: list[dict[str, int]] = [{} for _ in molecule.residues]
    for torsion, joint in zip(molecule.torsions, tree.joints_of_torsions().tolist(), strict=True):
        by_residue[torsion.residue][torsion.name] = joint
    chosen: dict[int, list[tuple[list[int], VonMisesMixture]]] = {GEOMETRY: [], TORSIONS: []}
    for index, joints in enumerate(by_residue):
        for kind, names, mixture in _candidates(molecule, index, joints, statistical):
            if all(name in joints for name in names):
                mean = -mixture.mean if molecule.mirrored[index] else mixture.mean
                chosen[kind].append(([joints[name] for name in names], mixture._replace(mean=mean)))
    for joint in np.flatnonzero(tree.torsion == SWIVEL).tolist():
        chosen[GEOMETRY].append(([joint], _wells([0], SWIVEL_DEVIATION, [1])))
    return [TorsionPrior(kind, mixtures) for kind, mixtures in chosen.items() if mixtures]


def _candidates(
    molecule: Molecule, index: int, joints: dict[str, int], statistical: bool
) -> list[tuple[int, list[str], VonMisesMixture]]:
    parent = molecule.parents[index]
    pucker, deviation = PROLINE_PUCKER
    found = [
        (GEOMETRY, ["omega"], _omega(molecule.residues[index].cis)),
        (TORSIONS, ["pucker"], _wells([180 - pucker, 180 + pucker], deviation, [0.5, 0.5])),
    ]
    if statistical and parent and "phi" in joints and "psi" in joints:
        kind = GEOMETRY if parent == "PRO" else TORSIONS
        found.append((kind, ["phi", "psi"], backbone_density(_backbone_class(molecule, index))))
    elif parent == "PRO":
        found.append((GEOMETRY, ["phi"], _wells([PROLINE_PHI[0]], PROLINE_PHI[1], [1])))
    if statistical and parent and (rotamers := rotamer_density(parent)):
        names = [f"chi{number + 1}" for number in range(rotamers.mean.shape[1])]
        found.append((TORSIONS, names, rotamers))
    return found
