"""Steric clashes: atoms that overlap by 0.4 Å or more and form no hydrogen bond.

The radii and exclusions are those of MolProbity's Probe for hydrogens at their nuclei. Probe works
with dots on the atoms' surfaces, and this with distances between their centres.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.molecule.components import IONIC_RADII
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Molecule

OVERLAP = 0.4  # Å, as are all of these.
_RADII = {
    "H": 1.17,
    "C": 1.70,
    "N": 1.55,
    "O": 1.40,
    "S": 1.80,
    "P": 1.80,
    "SE": 1.90,
} | IONIC_RADII
_OTHER_RADIUS = 1.8
_CARBONYL_CARBON = 1.65
_POLAR_OR_AROMATIC_HYDROGEN = 1.0
_HYDROGEN_BOND = 0.6  # The further overlap that one is allowed.


def clashes(molecule: Molecule, models: Floats) -> list[NDArray[np.intp]]:
    """Return the pairs of atoms that clash in each of (models, atoms, 3)."""
    elements, count = np.char.upper(molecule.elements), len(molecule.elements)
    bonded = sparse.coo_array((np.ones(len(molecule.bonds)), molecule.bonds.T), (count, count))
    bonded = (bonded + bonded.T).tocsr()
    hydrogen, neighbours = elements == "H", bonded.sum(axis=1)
    planar = (elements == "C") & (neighbours == 3)
    donor = hydrogen & (bonded @ np.isin(elements, ["N", "O", "S"]) > 0)
    acceptor = np.isin(elements, ["O", "S"]) | ((elements == "N") & (neighbours < 3))
    radii = np.array([_RADII.get(element, _OTHER_RADIUS) for element in elements])
    radii[planar & (bonded @ (elements == "O") > 0)] = _CARBONYL_CARBON
    radii[donor | (hydrogen & (bonded @ planar > 0))] = _POLAR_OR_AROMATIC_HYDROGEN

    step = bonded + sparse.eye_array(count)
    three = step @ step @ step
    four = sparse.diags_array(hydrogen.astype(float)) @ three @ step
    held = np.ravel_multi_index(sparse.triu(three + four + four.T).nonzero(), (count, count))
    found = []
    for model in models:
        pairs = KDTree(model).query_pairs(2 * radii.max() - OVERLAP, output_type="ndarray")
        bonding = (donor[pairs] & acceptor[pairs[:, ::-1]]).any(axis=1)
        overlap = radii[pairs].sum(axis=1) - lengths(model, pairs) - _HYDROGEN_BOND * bonding
        pairs = pairs[overlap >= OVERLAP]
        found.append(pairs[~np.isin(pairs @ [count, 1], held)])
    return found


def per_thousand(found: list[NDArray[np.intp]], chosen: NDArray[np.bool_]) -> Floats:
    """Count per model and 1,000 chosen atoms. A clash with one chosen atom counts as half."""
    return np.array([500 * chosen[pairs].sum() / chosen.sum() for pairs in found])
