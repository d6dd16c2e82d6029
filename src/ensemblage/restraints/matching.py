"""Find the atoms that the selections of one list mean."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import product

from ensemblage.formats.nmr.limits import require_at_most
from ensemblage.formats.nmr.records import (
    AtomPattern,
    DistanceRestraint,
    Records,
    Selection,
)
from ensemblage.molecule.components import ZINC_NAMES
from ensemblage.molecule.names import AtomSelection, select_atoms, with_equivalents
from ensemblage.restraints.input_log import Fault, InputLog, UnmatchedError, UnusableError
from ensemblage.restraints.list_conventions import Reading, patterns_of, renumbered
from ensemblage.restraints.points import Pairs, Points, pair_set
from ensemblage.restraints.residue_index import ResidueIndex
from ensemblage.restraints.topology import Built

MOST_PAIRS = 100_000
"""In one restraint. HADDOCK's, from a whole residue to 100 others, have about 30,000."""


def declared_stereo(
    records: Records, layout: ResidueIndex, built: Built, input_log: InputLog
) -> set[int]:
    """Return the pairings that the files declare to be assigned."""
    pairings = set()
    for source, patterns in records.stereo:
        for pattern in patterns:
            found = [
                select_atoms(built.molecule, built.places[index], pattern.name or "", "cyana")
                for index in layout.find_any(pattern)
                if index in built.places
            ]
            pairings |= {each.pairing for each in found if each}
            if not any(found) and pattern.number is not None:
                input_log.faults.append(Fault(source, f"the molecule has no atom {pattern}"))
    return pairings


class Matcher:
    """Raises UnmatchedError for names that the molecule lacks."""

    def __init__(
        self, reading: Reading, layout: ResidueIndex, built: Built, points: Points, stereo: set[int]
    ) -> None:
        self.reading, self.layout, self.points = reading, layout, points
        self.molecule, self.index = built
        self.stereo = set() if reading.choices.stereo else stereo
        self.empty_parts: dict[AtomPattern, None] = {}
        """Patterns that select nothing, in a selection whose other patterns do."""
        self._selected: dict[tuple[Selection, bool], tuple[int, ...]] = {}
        self._xplor_wildcards = reading.found.convention == "xplor" and not self._has_nef_names()

    def _has_nef_names(self) -> bool:
        """Whether a name needs NEF's meaning, as valine's HG% and HBx do. Then all have it."""
        names = self.molecule.atom_names
        for pattern in self.reading.patterns:
            name = pattern.name or ""
            if name.endswith(("%", "X", "Y")) and pattern.number is not None:
                for residue in filter(self.index.__contains__, self.layout.find_any(pattern)):
                    group = select_atoms(self.molecule, self.index[residue], name, "xplor")
                    if group and (not group.assigned or len(names[group.atoms[0]]) > len(name)):
                        return True
        return False

    def residues(self, pattern: AtomPattern) -> list[int]:
        """Return the molecule's residues that a pattern names."""
        found = self.layout.find(renumbered(pattern, self.reading.choices))
        kept = [self.index[index] for index in found if index in self.index]
        if found and not kept:
            raise UnusableError("they involve residues that are not supported")
        return kept

    def chain(self, point: int) -> str:
        return self.molecule.residues[self.points.residue(point)].chain

    def select(self, selection: Selection, *, centred: bool = False) -> tuple[int, ...]:
        """Return the points of a selection or, if `centred`, the one at the centre of them all."""
        if (selection, centred) not in self._selected:
            parts = [self._groups(pattern) for pattern in selection]
            if not any(parts):
                raise UnmatchedError(self._lack(selection[0]))
            self.empty_parts |= {
                p: None for p, part in zip(selection, parts, strict=True) if not part
            }
            points = {point for part in parts for group in part for point in self._points(group)}
            if centred and len(points) > 1:
                sites = [self.points.sites[point] for point in points]
                atoms = tuple(sorted({atom for site in sites for atom in site.atoms}))
                pairings = {site.pairing for site in sites}
                points = {self.points.point(atoms, pairings.pop() if len(pairings) == 1 else -1)}
            self._selected[selection, centred] = tuple(sorted(points))
        return self._selected[selection, centred]

    def _lack(self, pattern: AtomPattern) -> str:
        if pattern.number is None or pattern.last_number is not None or pattern.excluded:
            return f"no atom matches {pattern}"
        residues = self.residues(pattern)
        if not residues:
            return f"no atom matches {pattern}"
        names = self.molecule.residue_atoms[residues[0]]
        initial = "H" if (pattern.name or "")[:1] in "QM123" else (pattern.name or "")[:1]
        alike = " ".join(name for name in names if name.startswith(initial))
        label = self.molecule.residues[residues[0]].label
        return f"{label} has no atom {pattern.name}" + f" (it has {alike})" * bool(alike)

    def _groups(self, pattern: AtomPattern) -> list[AtomSelection]:
        if pattern.name == "ALL_ATOMS":  # The wwPDB's word for a selection without an atom name
            raise UnusableError("they name a whole residue in place of an atom")
        # CcpNmr writes alternatives as HB2|HB3.
        names = ("ZN" if pattern.name in ZINC_NAMES else pattern.name or "*").split("|")
        spelling = self.reading.convention, self._xplor_wildcards
        groups = [
            group
            for residue in self.residues(pattern)
            for name in names
            if (group := select_atoms(self.molecule, residue, name, *spelling))
        ]
        for other in pattern.excluded:
            with suppress(UnmatchedError, UnusableError):  # Then it excludes nothing.
                out = {atom for group in self._groups(other) for atom in group.atoms}
                groups = [g._replace(atoms=tuple(sorted({*g.atoms} - out))) for g in groups]
        return [group for group in groups if group.atoms]

    def _points(self, group: AtomSelection) -> Sequence[int]:
        if self.reading.found.kind != "distance":
            if not group.assigned and self.molecule.pairings[group.pairing].kind == "prochiral":
                raise UnusableError("they need a stereo-assignment that the file does not give")
            # CD% in χ2 of a ring means either carbon, and turning the ring over exchanges them.
            names = [self.molecule.atom_names[atom] for atom in group.atoms]
            pairing = self.molecule.pairing_halves.get(group.atoms[0], (-1, 0))[0]
            ring = pairing >= 0 and self.molecule.pairings[pairing].kind == "ring"
            return group.atoms[:1] if ring and names == ["CD1", "CD2"] else group.atoms
        group = with_equivalents(self.molecule, group)
        known = group.assigned and (self.reading.assigned or group.pairing in self.stereo)
        # A ring turns over by itself, so its two sides need no swap.
        floats = group.pairing >= 0 and self.molecule.pairings[group.pairing].kind == "prochiral"
        pairing = group.pairing if floats and not known else -1
        if group.centroid if self.reading.centres is None else self.reading.centres:
            return [self.points.point(group.atoms, pairing)]
        return [self.points.point((atom,), pairing) for atom in group.atoms]

    def pairs(self, restraint: DistanceRestraint) -> list[Pairs]:
        """Return the pairs of a distance, once for each copy of a chain if it names no chain."""
        # XPLOR sums over the alternatives of an `or`, whatever averaging their class has.
        centred = self.reading.found.centred and len(restraint.alternatives) == 1
        select = partial(self.select, centred=centred and not self.reading.choices.pseudoatoms)
        sides = [(select(a), select(b)) for a, b in restraint.alternatives]
        count = sum(len(first) * len(second) for first, second in sides)
        require_at_most(count, MOST_PAIRS, "pairs of atoms in one restraint", restraint.source)
        pairs = [pair for first, second in sides for pair in product(first, second)]
        copies = [pairs]
        group = self.layout.copies[self.chain(pairs[0][0])]
        if (
            len(group) > 1
            and all(pattern.chain is None for pattern in patterns_of(restraint))
            and {self.chain(first) for first, _ in pairs} == set(group)
        ):
            # One proton sees all copies of the other. Summing over both ends would count it twice.
            copies = [[pair for pair in pairs if self.chain(pair[0]) == chain] for chain in group]
        found = [self.points.normalised(pair_set(each)) for each in copies]
        if not all(found):
            raise UnusableError("they run from an atom to itself")
        return found

    def paths(self, selections: Sequence[Selection]) -> list[tuple[int, ...]]:
        """Return one atom per selection, once for each copy of a chain if they name no chain."""
        options = [self.select(selection) for selection in selections]
        chains = dict.fromkeys(map(self.chain, options[0]))
        copies = [
            [[atom for atom in atoms if self.chain(atom) == chain] for atoms in options]
            for chain in chains
        ]
        paths = copies if len(chains) > 1 else [list(map(list, options))]
        if any(len(atoms) != 1 for path in paths for atoms in path):
            raise UnusableError("they name a group where one atom is needed")
        found = [tuple(atoms[0] for atoms in path) for path in paths]
        if len(set(found[0])) < len(selections):
            raise UnusableError("they name the same atom twice")
        return found
