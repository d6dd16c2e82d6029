"""The distances that hold a bond between two atoms which the tree does not join."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ensemblage.molecule import hydrogens
from ensemblage.molecule.components import METALS
from ensemblage.molecule.measure import Vector, angles, lengths, place
from ensemblage.molecule.molecule import Closure
from ensemblage.molecule.templates import CIS_ANGLES, PEPTIDE_ANGLE

# Standard deviations in Å. The first two are a few times wider than in crystals, since the
# stiffest term sets the sampler's step and the rigid geometry around a link cannot give.
BOND_DEVIATION = 0.05
ANGLE_DEVIATION = 0.10
LOOSE_DEVIATION = 0.15

PEPTIDE_LENGTH = 1.33
_TRANS_CLOSING_ANGLE, _CIS_CLOSING_ANGLE = 121.0, 126.0  # degrees, C–N–CA
_COVALENT_RADII = {"C": 0.77, "N": 0.69, "O": 0.66, "S": 1.02, "SE": 1.17, "P": 1.0}
METAL_LENGTHS = {"S": 2.33, "SE": 2.45, "N": 2.05, "O": 2.0}
# Degrees, between an atom's new bond and those that it has.
_BOND_ANGLES = {"S": 104.0, "SE": 101.0, "O": 117.0}
# A disulfide's χ3 is ±90°, which give one distance between its carbons.
_DISULFIDE_TWIST = 90.0


class Skeleton(NamedTuple):
    """The molecule before any link is closed."""

    elements: tuple[str, ...]
    coordinates: Vector
    neighbours: list[list[int]]

    def length(self, first: int, second: int) -> float:
        return float(lengths(self.coordinates, (first, second))[0])

    def angle(self, *atoms: int) -> float:
        return float(np.degrees(angles(self.coordinates, atoms)[0]))

    def bond_length(self, first: int, second: int) -> float:
        pair = self.elements[first], self.elements[second]
        if pair[1] in METALS:
            return METAL_LENGTHS[pair[0]]
        return sum(_COVALENT_RADII.get(element, 1.0) for element in pair)

    def path_to(self, atom: int) -> tuple[int, int, int]:
        before = self.neighbours[atom][0]
        return next(other for other in self.neighbours[before] if other != atom), before, atom

    def vacancy(self, atom: int, length: float) -> Vector:
        """Where a new neighbour of this atom would stand; trans, if the atom has only one."""
        around, points = self.neighbours[atom], self.coordinates
        if len(around) > 1:
            return hydrogens.between(points[atom], list(points[around]), 1, length)[0]
        angle = _BOND_ANGLES.get(self.elements[atom], hydrogens.TETRAHEDRAL_ANGLE)
        a, b, c = points[list(self.path_to(atom))]
        return place(a, b, c, length, angle, 180)

    def is_carbonyl(self, atom: int) -> bool:
        around = [self.elements[other] for other in self.neighbours[atom]]
        return self.elements[atom] == "C" and len(around) == 2 and "O" in around


def _side(skeleton: Skeleton, atom: int, partner: int, length: float) -> list[Closure]:
    """The distances from a partner to an atom's neighbours, which hold the angles at the atom."""
    spot = skeleton.vacancy(atom, length)
    return [
        Closure(
            other,
            partner,
            float(np.linalg.norm(skeleton.coordinates[other] - spot)),
            ANGLE_DEVIATION,
        )
        for other in skeleton.neighbours[atom]
    ]


def covalent_closures(skeleton: Skeleton, first: int, second: int, cis: bool) -> list[Closure]:
    """`cis` applies if the bond is an amide."""
    for carbon, nitrogen in ((first, second), (second, first)):
        amine = skeleton.elements[nitrogen] == "N" and len(skeleton.neighbours[nitrogen]) == 2
        if amine and skeleton.is_carbonyl(carbon):
            return _amide(skeleton, carbon, nitrogen, cis)
    length = skeleton.bond_length(first, second)
    closures = [Closure(first, second, length, BOND_DEVIATION)]
    closures += _side(skeleton, first, second, length) + _side(skeleton, second, first, length)
    if {skeleton.elements[first], skeleton.elements[second]} <= {"S", "SE"}:
        near, far = skeleton.neighbours[first][0], skeleton.neighbours[second][0]
        a, b = skeleton.coordinates[[near, first]]
        angle = _BOND_ANGLES[skeleton.elements[second]]
        d = place(
            a,
            b,
            skeleton.vacancy(first, length),
            skeleton.length(second, far),
            angle,
            _DISULFIDE_TWIST,
        )
        closures.append(Closure(near, far, float(np.linalg.norm(d - a)), LOOSE_DEVIATION))
    return closures


def _amide(skeleton: Skeleton, carbon: int, nitrogen: int, cis: bool) -> list[Closure]:
    """The nine distances between the halves of a planar amide, laid out as complex numbers."""
    alpha, oxygen = sorted(skeleton.neighbours[carbon], key=lambda a: skeleton.elements[a] == "O")
    chain, other = skeleton.neighbours[nitrogen]

    def arm(centre: int, atom: int, degrees: float) -> complex:
        return complex(skeleton.length(centre, atom) * np.exp(1j * np.radians(degrees)))

    at_carbon = CIS_ANGLES[0] if cis else PEPTIDE_ANGLE
    spread = skeleton.angle(chain, nitrogen, other)
    at_nitrogen = 180 - _CIS_CLOSING_ANGLE if cis else _TRANS_CLOSING_ANGLE - 180
    near = {
        carbon: 0j,
        alpha: arm(carbon, alpha, at_carbon),
        oxygen: arm(carbon, oxygen, at_carbon + skeleton.angle(alpha, carbon, oxygen)),
    }
    far = {
        nitrogen: 0j,
        chain: arm(nitrogen, chain, at_nitrogen),
        other: arm(nitrogen, other, at_nitrogen + (-spread if cis else spread)),
    }
    return [
        Closure(i, j, abs(PEPTIDE_LENGTH + q - p), BOND_DEVIATION)
        for i, p in near.items()
        for j, q in far.items()
    ]


def metal_closures(
    skeleton: Skeleton, metal: int, ligands: list[int], anchor: int | None
) -> list[Closure]:
    """Bonds to all ligands but the anchor, which carries the metal, and a tetrahedron's edges."""
    reach = {atom: skeleton.bond_length(atom, metal) for atom in ligands}
    closures = []
    for atom in ligands:
        if atom != anchor:
            closures.append(Closure(atom, metal, reach[atom], BOND_DEVIATION))
            closures += _side(skeleton, atom, metal, reach[atom])
    # A chelate, or a fifth ligand, bends the angles away from a tetrahedron's.
    chelate = any(
        set(skeleton.neighbours[i]) & set(skeleton.neighbours[j])
        for i, j in combinations(ligands, 2)
    )
    if len(ligands) <= 4 and not chelate:
        for i, j in combinations(ligands, 2):
            edge = np.sqrt(reach[i] ** 2 + reach[j] ** 2 + 2 / 3 * reach[i] * reach[j])
            closures.append(Closure(i, j, float(edge), LOOSE_DEVIATION))
    return closures
