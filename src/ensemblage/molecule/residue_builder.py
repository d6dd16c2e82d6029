"""The atoms and bonds of one residue while it is being put together."""

from collections import defaultdict
from typing import Literal

import numpy as np

from ensemblage.molecule import hydrogens
from ensemblage.molecule.amino_acid_geometry import ROTOR, InternalCoordinate
from ensemblage.molecule.measure import frame, place
from ensemblage.molecule.residue_topology import ResidueTopology

Pairing = tuple[Literal["prochiral", "ring"], tuple[str, ...], tuple[str, ...]]
Hinge = tuple[str, tuple[str, ...]]
_PREVIOUS = {"-CA": np.array([-0.68, 1.36, 0.0]), "-C": np.zeros(3)}


class ResidueBuilder:
    """Atoms of the neighbouring residues have points and bonds, but no element."""

    def __init__(self) -> None:
        self.points = dict(_PREVIOUS)
        self.elements: dict[str, str] = {}
        self.bonds: list[tuple[str, str]] = []
        self.torsions: list[Hinge] = []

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


def place_sites(sites: list[InternalCoordinate], plan: ResidueTopology) -> ResidueBuilder:
    draft = ResidueBuilder()
    points, parents = draft.points, {"-C": "-CA", sites[0].name: "-C"}
    points[sites[0].name] = np.array([sites[0].length, 0, 0])
    for site in sites[1:]:
        parents[site.name] = c = site.parent
        a, b = parents[parents[c]], parents[c]
        turn = -site.dihedral if plan.mirrored else site.dihedral
        points[site.name] = place(points[a], points[b], points[c], site.length, site.angle, turn)
        if site.torsion:
            draft.torsions.append((site.torsion, (a, b, c, site.name)))
    draft.elements = {s.name: s.element or s.name[0] for s in sites if s.name[0] not in "+-"}
    draft.bonds = [("-CA", "-C"), *((site.parent, site.name) for site in sites), *plan.rings]
    return draft


def place_hydrogens(draft: ResidueBuilder, sites: list[InternalCoordinate]) -> None:
    points = draft.points
    for site in sites:
        if not (names := site.hydrogens.split()):
            continue
        around = draft.heavy(site.name)
        length = hydrogens.BOND_LENGTHS.get(draft.elements[site.name], hydrogens.OTHER_LENGTH)
        if len(around) == 1:
            path = [points[atom] for atom in draft.path_to(site.name)]
            planar = len(names) == 2 and not site.pyramidal
            placed = hydrogens.terminal(path, len(names), length, planar)
        else:
            heavy = [points[atom] for atom in around]
            placed = hydrogens.between(points[site.name], heavy, len(names), length)
        points.update(zip(names, placed, strict=True))
        draft.elements.update(dict.fromkeys(names, "H"))
        draft.bonds += [(site.name, atom) for atom in names]


def fold_ring(draft: ResidueBuilder, angle: float) -> None:
    """Turn CG and all that it carries out of proline's flat ring."""
    points = draft.points
    flap = ["CG"]
    for atom in flap:
        flap += [other for other in draft.neighbours(atom) if other not in (*flap, "CB", "CD")]
    axes = frame(points["CA"], points["CB"], points["CD"])
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = axes.T @ np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ axes
    for atom in flap:
        points[atom] = points["CB"] + (points[atom] - points["CB"]) @ turn
    draft.torsions.append(("pucker", ("CA", "CB", "CD", "CG")))


def find_hinges(draft: ResidueBuilder, present: set[str]) -> list[Hinge]:
    """A hinge that has lost an outer atom goes by another, or ceases if it has nothing to turn."""
    hinges: list[Hinge] = []
    for name, (a, b, c, d) in draft.torsions:
        if not {b, c} <= present:
            continue
        if {a, d} <= present:
            hinges.append((name, (a, b, c, d)))
            continue
        behind = [atom for atom in (a, *draft.neighbours(b)) if atom in present - {c}]
        ahead = [atom for atom in (d, *draft.neighbours(c)) if atom in present - {b}]
        in_ring = b == "N" and ("CD", "N") in draft.bonds
        if behind and ahead and not in_ring:
            hinges.append((ROTOR, (behind[0], b, c, ahead[0])))
    return hinges


def find_pairings(draft: ResidueBuilder) -> list[Pairing]:
    """Twin branches and the sides of a symmetric ring, then the proton pairs outside those."""

    def half(*atoms: str) -> tuple[str, ...]:
        return tuple(name for atom in atoms for name in (atom, *draft.protons(atom)))

    pairings: list[Pairing] = []
    for centre in draft.elements:
        twins = defaultdict(list)
        for atom in draft.heavy(centre):
            if len(draft.heavy(atom)) == 1 and len(draft.protons(atom)) > 1:
                twins[draft.elements[atom], len(draft.protons(atom))].append(half(atom))
        pairings += [("prochiral", t[0], t[1]) for t in twins.values() if len(t) == 2]
    sides = ("CD1", "CE1", "CD2", "CE2")
    if all(len(draft.protons(atom)) == 1 for atom in sides) and {"CE1", "CE2"} <= set(
        draft.heavy("CZ")
    ):
        pairings.append(("ring", half(*sides[:2]), half(*sides[2:])))
    paired = {atom for _, first, second in pairings for atom in first + second}
    for atom in draft.elements:
        if len(protons := draft.protons(atom)) == 2 and atom not in paired:
            pairings.append(("prochiral", (protons[0],), (protons[1],)))
    return pairings
