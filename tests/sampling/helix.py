"""A short α helix, and noisy distances between its backbone protons."""

import numpy as np
from model.likelihood_checks import peptide

from ensemblage.model.observations import Distances, Problem
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.tree import build_tree

MOLECULE = peptide("AELAKVLAEKAA")
BACKBONE = np.isin(MOLECULE.atom_names, ["N", "CA", "C"]) & np.isin(
    MOLECULE.residue_of, range(1, 11)
)
_TREE = build_tree(MOLECULE)
_ANGLES = {"phi": -62, "psi": -43, "chi1": -70}
_DEGREES = [_ANGLES.get(MOLECULE.torsions[index].name, 180) for index in _TREE.torsion]
HELIX = coordinates(_TREE, np.radians([_DEGREES]))[0].astype(float)


def noes(sigma=0.1):
    atoms = np.flatnonzero(np.isin(MOLECULE.atom_names, ["H", "HA", "CB"]))
    pairs = atoms[np.transpose(np.triu_indices(len(atoms), 1))].astype(np.int32)
    lengths = np.linalg.norm(HELIX[pairs[:, 0]] - HELIX[pairs[:, 1]], axis=1)
    chosen = (lengths < 6) & np.not_equal(*MOLECULE.residue_of[pairs.T])
    count = int(chosen.sum())
    targets = lengths[chosen] * np.exp(sigma * np.random.default_rng(0).standard_normal(count))
    starts, none = np.arange(count + 1, dtype=np.int32), np.full(count, np.nan)
    fields = (np.ones(count), "target", pairs[chosen], starts, targets, none, none)
    return Problem(MOLECULE, (Distances("noe", ("",) * count, *fields),))
