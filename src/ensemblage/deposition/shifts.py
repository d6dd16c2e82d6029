"""Put the user's chemical shifts on the molecule's atoms, under NEF's names."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ensemblage.deposition.nef_names import Names, pattern
from ensemblage.deposition.restraints import distinct_words
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.recognise import read_file
from ensemblage.formats.nmr.records import AtomPattern, Records, Shift, ShiftList
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.names import AtomSelection, exchanged, select_atoms, with_equivalents
from ensemblage.restraints.compatibility import same_residue
from ensemblage.restraints.list_conventions import judge_names
from ensemblage.text import counted, listed

_FEW_FOREIGN, _FOREIGN_SHARES = 3, (0.02, 0.1)
"""Shifts whose residue has no such atom are slips if they are so few, held within these shares of
the list. Another numbering gives more, even among backbone shifts."""
_OTHER_LETTER = str.maketrans("xy", "yx")


class _MisfitError(InputError):
    """A list is of another molecule, or is numbered differently."""


def shift_lists(
    molecule: Molecule, stored: Records, files: Sequence[Path], notes: list[str]
) -> tuple[ShiftList, ...]:
    """Match the shifts of these files, or else the `stored` ones of the calculation's inputs."""
    parts = [read_file(path).records for path in files]
    given = fields.joined(parts)
    for path, part in zip(files, parts, strict=True):
        # CYANA declares the stereo-assignments of a .prot table in a file of their own.
        if not (any(each.shifts for each in part.shifts) or part.stereo):
            raise InputError(
                f"{path}: there are no chemical shifts in NEF, NMR-STAR 3, XEASY (.prot) or TALOS "
                "form"
            )
    matcher = _Matcher(molecule)
    declared = {
        selection.pairing
        for _, patterns in (*stored.stereo, *given.stereo)
        for atom in patterns
        for residue in matcher.residues(atom)
        if (selection := select_atoms(molecule, residue, atom.name or "", "cyana"))
    }
    lists = []
    for found in given.shifts or stored.shifts:
        try:
            lists.append(matcher.match(found, declared, notes))
        except _MisfitError as error:
            if given.shifts:
                raise
            notes.append(f"{error} The list is left out; --shifts can give another.")
    lists = [each for each in lists if each.shifts]
    if not lists:
        notes.append("There are no chemical shifts, which the wwPDB requires; add --shifts FILE.")
    names = distinct_words(each.name for each in lists)
    return tuple(each._replace(name=name) for each, name in zip(lists, names, strict=True))


def exchange_shifts(
    molecule: Molecule, lists: Sequence[ShiftList], pairings: set[int]
) -> tuple[ShiftList, ...]:
    """Rename shifts as the restraints were, so that x still means one resonance throughout."""
    index_of: dict[object, int] = {
        (each.chain, each.number, each.insertion): i for i, each in enumerate(molecule.residues)
    }

    def renamed(shift: Shift) -> Shift:
        name = shift.atom.name or ""
        found = select_atoms(molecule, index_of[shift.atom[:3]], name, "nef")
        if not found or found.assigned or found.pairing not in pairings:
            return shift
        return shift._replace(atom=shift.atom._replace(name=name.translate(_OTHER_LETTER)))

    return tuple(each._replace(shifts=tuple(map(renamed, each.shifts))) for each in lists)


class _Matcher:
    def __init__(self, molecule: Molecule) -> None:
        self.molecule, self.names = molecule, Names(molecule)
        self.chains = {residue.chain for residue in molecule.residues}
        self.order: dict[object, int] = {
            (each.chain, each.number, each.insertion): index
            for index, each in enumerate(molecule.residues)
        }
        self.numbered: dict[tuple[int | None, str], list[int]] = {}
        for index, residue in enumerate(molecule.residues):
            self.numbered.setdefault((residue.number, residue.insertion), []).append(index)

    def residues(self, atom: AtomPattern) -> list[int]:
        """Without a chain code, a number means its residue in every chain."""
        found = self.numbered.get((atom.number, atom.insertion), [])
        return [i for i in found if atom.chain in (None, self.molecule.residues[i].chain)]

    def match(self, found: ShiftList, declared: set[int], notes: list[str]) -> ShiftList:
        molecule, shifts = self.molecule, found.shifts
        where = found.source._replace(file=Path(found.source.file).name)
        codes = {each.atom.chain for each in shifts}
        if len(codes) == len(self.chains) == 1:
            shifts = tuple(each._replace(atom=each.atom._replace(chain=None)) for each in shifts)
        convention, _ = judge_names(found.convention, (each.atom for each in shifts))
        placed: list[tuple[AtomSelection, Shift]] = []
        verbatim, outside, foreign = list[Shift](), list[str](), list[str]()
        for shift in shifts:
            atom, residues = shift.atom, self.residues(shift.atom)
            named = [
                index
                for index in residues
                if not atom.residue_name
                or same_residue(atom.residue_name, molecule.residues[index].name)
            ]
            if len({molecule.residues[index].name for index in named}) > 1:
                raise _MisfitError(f"{where}: without a chain code, {atom} fits several residues.")
            selections = (select_atoms(molecule, i, atom.name or "", convention) for i in named)
            chosen = [with_equivalents(molecule, each) for each in selections if each]
            if convention == "nef" and self._is_nef(atom, chosen):
                verbatim += [
                    shift._replace(atom=pattern(molecule, i, atom.name or "")) for i in named
                ]
            else:
                placed += [(each, shift) for each in chosen]
            if not chosen:
                (foreign if residues else outside).append(str(atom))
        inside = len(shifts) - len(outside)
        tolerated = np.clip(_FEW_FOREIGN, *np.multiply(_FOREIGN_SHARES, inside))
        if shifts and (not inside or len(foreign) > tolerated):
            raise _MisfitError(
                f"{where}: {len(foreign) + len(outside):,} of {len(shifts):,} shifts name atoms "
                f"that the molecule lacks ({listed(foreign + outside)}); is it numbered otherwise?"
            )
        kept, clashing = self._once_each(placed)
        for what, lost in (
            ("on residues that the models lack", outside),
            ("on atoms that their residues lack", foreign),
            ("that give an atom a second, different value", clashing),
        ):
            if lost:
                notes.append(
                    f"{where}: left out {counted(len(lost), 'shift')} {what} ({listed(lost)})."
                )
        if found.unread:
            rows = counted(found.unread, "row")
            notes.append(f"{where}: left out {rows} without a value or a single assignment.")
        named_anew = self._named(kept, declared)
        ordered = sorted([*verbatim, *named_anew], key=lambda each: self.order[each.atom[:3]])
        return ShiftList(found.source, found.name, "nef", tuple(ordered))

    def _is_nef(self, atom: AtomPattern, chosen: list[AtomSelection]) -> bool:
        """Whether a name is a wildcard or an x or y of NEF's, or else the atom's own."""
        if not chosen:
            return False
        own = [self.molecule.atom_names[each] for each in chosen[0].atoms]
        return atom.name in own or not set("%xy").isdisjoint(atom.name or "")

    def _once_each(
        self, placed: list[tuple[AtomSelection, Shift]]
    ) -> tuple[dict[int, tuple[bool, Shift]], list[str]]:
        """Give each atom its shift. That of a group yields to those of its members."""
        kept: dict[int, tuple[bool, Shift]] = {}
        sizes: dict[int, int] = {}
        clashing = []
        for selection, shift in sorted(placed, key=lambda each: len(each[0].atoms)):
            atoms, size = selection.atoms, len(selection.atoms)
            if taken := [atom for atom in atoms if atom in kept]:
                if sizes[taken[0]] == size and kept[taken[0]][1].value != shift.value:
                    clashing.append(str(shift.atom))
                continue
            kept |= dict.fromkeys(atoms, (selection.assigned and shift.assigned, shift))
            sizes |= dict.fromkeys(atoms, size)
        return kept, clashing

    def _named(self, kept: dict[int, tuple[bool, Shift]], declared: set[int]) -> Iterator[Shift]:
        molecule = self.molecule
        groups: dict[tuple[object, ...], list[int]] = {}
        for atom, (assigned, shift) in sorted(kept.items()):
            pairing = molecule.pairing_halves.get(atom, (-1, 0))[0]
            (twin,) = exchanged(molecule, AtomSelection((atom,), pairing=pairing))
            degenerate = twin in kept and kept[twin][1][1:3] == shift[1:3]
            # NEF's x and y are unassigned whatever is declared.
            known = assigned or (pairing in declared and not shift.assigned)
            key = molecule.residue_of[atom], shift.value, shift.error, not (known or degenerate)
            groups.setdefault(key, []).append(atom)
        for (*_, floating), atoms in groups.items():
            shift = kept[atoms[0]][1]
            for named in self.names.cover(atoms, bool(floating)):
                yield shift._replace(atom=named, assigned=True)
