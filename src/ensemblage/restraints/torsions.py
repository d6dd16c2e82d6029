"""Dihedral restraints: find their atoms, and merge their repeats."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from ensemblage.formats.nmr.records import DihedralRestraint
from ensemblage.molecule.molecule import Molecule
from ensemblage.restraints.input_log import UnmatchedError, UnusableError
from ensemblage.restraints.resolved import (
    ResolvedRestraint,
    absorb,
    either_way,
    grouped,
)

_TOLERANCE = 0.051  # Degrees: files round the same range differently.
# CYANA numbers the torsions of a branched side chain by branch. Its others turn methyl groups.
_BRANCHES = {("ILE", "CHI21"): "chi2", ("THR", "CHI21"): "chi2", ("TYR", "CHI6"): "chi6"}
_ROTORS = ("ALA CHI1", "MET CHI4", "LYS CHI5")
_PROLINE_RING = ("N", "CA", "CB", "CG", "CD")


def angle_range(restraint: DihedralRestraint) -> tuple[float, float]:
    """Return the centre, from −180° up to 180°, and the half width."""
    centre, half_width = restraint.target or 0.0, 0.0
    if restraint.lower is not None and restraint.upper is not None:
        half_width = (restraint.upper - restraint.lower) / 2
        centre = restraint.lower + half_width
    return round((centre + 180) % 360 - 180, 6), round(half_width, 6)


class Bonding:
    """Paths along the bonds of a molecule."""

    def __init__(self, molecule: Molecule) -> None:
        self.molecule = molecule

    @cached_property
    def neighbours(self) -> list[list[int]]:
        neighbours: list[list[int]] = [[] for _ in self.molecule.atom_names]
        for first, second in self.molecule.bonds.tolist():
            neighbours[first].append(second)
            neighbours[second].append(first)
        return neighbours

    @cached_property
    def _hinges(self) -> dict[tuple[int, str], tuple[int, ...]]:
        return {(each.residue, each.name): each.atoms for each in self.molecule.torsions}

    def named_torsion(self, residue: int, angle: str) -> tuple[int, ...]:
        """Return the atoms of PHI, PSI, OMEGA (the bond before the residue) or a CHI."""
        molecule = self.molecule
        own, name = molecule.residue_atoms[residue], molecule.residues[residue].name
        if angle in ("PHI", "PSI", "OMEGA") and {"N", "CA", "C"} <= own.keys():
            before, after = self._beyond(own["N"], "C"), self._beyond(own["C"], "N")
            backbone = (own["N"], own["CA"], own["C"])
            if angle == "PSI" and after is not None:
                return (*backbone, after)
            if angle == "PSI" or before is None:
                raise UnusableError("the angle does not exist at the end of a chain")
            if angle == "PHI":
                return (before, *backbone)
            previous = molecule.residue_atoms[molecule.residue_of[before]]
            return (previous.get("CA", previous.get("CH3", -1)), before, *backbone[:2])
        if name == "PRO" and angle in ("CHI1", "CHI2"):
            return tuple(own[atom] for atom in _PROLINE_RING[int(angle[3]) - 1 :][:4])
        hinge = self._hinges.get((residue, _BRANCHES.get((name, angle), angle.lower())))
        if hinge is not None:
            return hinge
        if angle.startswith("CHI") and (len(angle) == 5 or f"{name} {angle}" in _ROTORS):
            raise UnusableError("methyl and amine groups do not turn in this model")
        raise UnmatchedError(f"{molecule.residues[residue].label} has no angle {angle}")

    def _beyond(self, atom: int, name: str) -> int | None:
        residue_of, names = self.molecule.residue_of, self.molecule.atom_names
        others = (each for each in self.neighbours[atom] if residue_of[each] != residue_of[atom])
        return next((each for each in others if names[each] == name), None)

    def is_path(self, atoms: Sequence[int]) -> bool:
        return all(second in self.neighbours[first] for first, second in pairwise(atoms))

    def three_bonds(self, first: int, last: int) -> tuple[int, ...]:
        """Return the path between two coupled nuclei."""
        for second in self.neighbours[first]:
            for third in self.neighbours[second]:
                if last in self.neighbours[third] and len({first, second, third, last}) == 4:
                    return first, second, third, last
        raise UnusableError("their atoms are not three bonds apart")


def _within(inner: ResolvedRestraint, outer: ResolvedRestraint) -> bool:
    apart = abs((inner.values[0] - outer.values[0] + 180) % 360 - 180)
    return bool(apart + inner.values[1] <= outer.values[1] + _TOLERANCE)


def merge_dihedrals(entries: Sequence[ResolvedRestraint]) -> list[ResolvedRestraint]:
    """A range that holds another adds nothing to it. Ranges that merely overlap both stand."""
    kept = set()
    for repeats in grouped(entries, either_way).values():
        distinct: list[ResolvedRestraint] = []
        for entry in sorted(repeats, key=lambda each: each.values[1]):
            if narrower := next((each for each in distinct if _within(each, entry)), None):
                absorb(narrower, [entry])
            else:
                distinct.append(entry)
        kept.update(distinct)
    return [entry for entry in entries if entry in kept]
