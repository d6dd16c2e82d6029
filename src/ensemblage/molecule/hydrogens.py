"""Hydrogens at nuclear positions, from the heavy atoms around them."""

from collections.abc import Sequence

import numpy as np

from ensemblage.molecule.measure import Vector, place, unit

# Å, between nuclei: NMR sees these, not the shorter distances of X-ray models.
BOND_LENGTHS = {"C": 1.09, "N": 1.02, "O": 0.97, "S": 1.34, "SE": 1.46}
OTHER_LENGTH = 1.4  # on phosphorus
METHYLENE_ANGLE = 107.5
TETRAHEDRAL_ANGLE = 109.5


def between(centre: Vector, neighbours: Sequence[Vector], count: int, length: float) -> Vector:
    """One or two hydrogens on an atom that has two or three heavy neighbours.

    Seen from the first neighbour, the second and the two hydrogens follow clockwise: IUPAC's rule
    for the names 2 and 3 (Markley et al. 1998, Pure Appl. Chem. 70:117).
    """
    bonds = unit(np.array(neighbours) - centre)
    away = -unit(bonds.sum(axis=0))
    if len(bonds) == 3:
        # The direction that makes the same angle with all three bonds.
        normal = unit(np.cross(bonds[1] - bonds[0], bonds[2] - bonds[0]))
        away = normal * np.sign(normal @ away)
    if count == 1:
        return np.array([centre + length * away])
    half = np.radians(METHYLENE_ANGLE / 2)
    side = unit(np.cross(bonds[1], bonds[0])) * np.sin(half)
    return centre + length * (away * np.cos(half) + np.array([side, -side]))


def terminal(path: Sequence[Vector], count: int, length: float, planar: bool) -> Vector:
    """Hydrogens on the last of three atoms: staggered, or planar with the first one cis."""
    a, b, c = path
    angle, turns = (120.0, (0, 180)) if planar else (TETRAHEDRAL_ANGLE, (180, -60, 60))
    return np.array([place(a, b, c, length, angle, turn) for turn in turns[:count]])
