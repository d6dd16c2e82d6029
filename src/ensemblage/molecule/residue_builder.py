"""The atoms and bonds of one residue while it is being put together."""

from collections import defaultdict
from typing import Literal

import numpy as np

from ensemblage.molecule import hydrogens
from ensemblage.molecule.amino_acid_geometry import ROTOR, InternalCoordinate
from ensemblage.molecule.measure import frame, place
from ensemblage.molecule.residue_topology import ResidueTopology

SwappableNames = tuple[Literal["prochiral", "ring"], tuple[str, ...], tuple[str, ...]]
TorsionAtoms = tuple[str, tuple[str, ...]]
_PREVIOUS = {"-CA": np.array([-0.68, 1.36, 0.0]), "-C": np.zeros(3)}


class ResidueBuilder:
    """Atoms of the neighbouring residues have points and bonds, but no element."""

    def __init__(self) -> None:
        self.points = dict(_PREVIOUS)
        self.elements: dict[str, str] = {}
        self.bonds: list[tuple[str, str]] = []
        self.torsions: list[TorsionAtoms] = []

    def neighbours(self, atom: str) -> list[str]:
        return [
            second if first == atom else first
            for first, second in self.bonds
            if atom in (first, second)
        ]

    def protons(self, atom: str) -> list[str]:
        return [other for other in self.neighbours(atom) if self.elements.get(other) == "H"]

    def heavy(self, atom: str) -> list[str]:
        return [other for other in self.neighbours(atom) if self.elements.get(other) != "H"]

    def path_to(self, atom: str) -> tuple[str, str, str]:
        """Three bonded heavy atoms that end at this one."""
        before = self.heavy(atom)[0]
        return next(other for other in self.heavy(before) if other != atom), before, atom

    def remove(self, atom: str) -> None:
        for gone in (atom, *self.protons(atom)):
            self.elements.pop(gone, None)
            self.bonds = [bond for bond in self.bonds if gone not in bond]


def place_atoms(z_matrix: list[InternalCoordinate], topology: ResidueTopology) -> ResidueBuilder:
    builder = ResidueBuilder()
    points, parents = builder.points, {"-C": "-CA", z_matrix[0].name: "-C"}
    points[z_matrix[0].name] = np.array([z_matrix[0].length, 0, 0])
    for row in z_matrix[1:]:
        parents[row.name] = c = row.parent
        a, b = parents[parents[c]], parents[c]
        turn = -row.dihedral if topology.mirrored else row.dihedral
        points[row.name] = place(points[a], points[b], points[c], row.length, row.angle, turn)
        if row.torsion:
            builder.torsions.append((row.torsion, (a, b, c, row.name)))
    builder.elements = {s.name: s.element or s.name[0] for s in z_matrix if s.name[0] not in "+-"}
    builder.bonds = [("-CA", "-C"), *((row.parent, row.name) for row in z_matrix), *topology.rings]
    return builder


def place_hydrogens(builder: ResidueBuilder, z_matrix: list[InternalCoordinate]) -> None:
    points = builder.points
    for row in z_matrix:
        if not (names := row.hydrogens.split()):
            continue
        around = builder.heavy(row.name)
        length = hydrogens.BOND_LENGTHS.get(builder.elements[row.name], hydrogens.OTHER_LENGTH)
        if len(around) == 1:
            path = [points[atom] for atom in builder.path_to(row.name)]
            planar = len(names) == 2 and not row.pyramidal
            placed = hydrogens.terminal(path, len(names), length, planar)
        else:
            heavy = [points[atom] for atom in around]
            placed = hydrogens.between(points[row.name], heavy, len(names), length)
        points.update(zip(names, placed, strict=True))
        builder.elements.update(dict.fromkeys(names, "H"))
        builder.bonds += [(row.name, atom) for atom in names]


def pucker_ring(builder: ResidueBuilder, angle: float) -> None:
    """Turn CG and all that it carries out of proline's flat ring."""
    points = builder.points
    flap = ["CG"]
    for atom in flap:
        flap += [other for other in builder.neighbours(atom) if other not in (*flap, "CB", "CD")]
    axes = frame(points["CA"], points["CB"], points["CD"])
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = axes.T @ np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ axes
    for atom in flap:
        points[atom] = points["CB"] + (points[atom] - points["CB"]) @ turn
    builder.torsions.append(("pucker", ("CA", "CB", "CD", "CG")))


def find_torsions(builder: ResidueBuilder, present: set[str]) -> list[TorsionAtoms]:
    """A torsion that has lost an outer atom goes by another, or ceases with nothing to turn."""
    torsions: list[TorsionAtoms] = []
    for name, (a, b, c, d) in builder.torsions:
        if not {b, c} <= present:
            continue
        if {a, d} <= present:
            torsions.append((name, (a, b, c, d)))
            continue
        behind = [atom for atom in (a, *builder.neighbours(b)) if atom in present - {c}]
        ahead = [atom for atom in (d, *builder.neighbours(c)) if atom in present - {b}]
        in_ring = b == "N" and ("CD", "N") in builder.bonds
        if behind and ahead and not in_ring:
            torsions.append((ROTOR, (behind[0], b, c, ahead[0])))
    return torsions


def find_swappable_pairs(builder: ResidueBuilder) -> list[SwappableNames]:
    """Prochiral branches and the sides of a symmetric ring, then the proton pairs outside those."""

    def half(*atoms: str) -> tuple[str, ...]:
        return tuple(name for atom in atoms for name in (atom, *builder.protons(atom)))

    pairings: list[SwappableNames] = []
    for centre in builder.elements:
        branches = defaultdict(list)
        for atom in builder.heavy(centre):
            if len(builder.heavy(atom)) == 1 and len(builder.protons(atom)) > 1:
                branches[builder.elements[atom], len(builder.protons(atom))].append(half(atom))
        pairings += [("prochiral", t[0], t[1]) for t in branches.values() if len(t) == 2]
    sides = ("CD1", "CE1", "CD2", "CE2")
    if all(len(builder.protons(atom)) == 1 for atom in sides) and {"CE1", "CE2"} <= set(
        builder.heavy("CZ")
    ):
        pairings.append(("ring", half(*sides[:2]), half(*sides[2:])))
    paired = {atom for _, first, second in pairings for atom in first + second}
    for atom in builder.elements:
        if len(protons := builder.protons(atom)) == 2 and atom not in paired:
            pairings.append(("prochiral", (protons[0],), (protons[1],)))
    return pairings
