"""Find the residues and atoms of a molecule in somebody's models, whatever they are called."""

import warnings
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
from biotite.structure import AtomArrayStack
from numpy.typing import NDArray

from ensemblage.analysis.proton_names import name_by_geometry
from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.names import canonical_residue, select_atoms
from ensemblage.text import counted, listed

_LEAST_IDENTITY = 0.8  # Among the residues that two chains share; mutants pass, others do not.
_SHORTEST_MATCH = 5  # Residues in a row, which two proteins seldom share by chance.


class MappedModels(NamedTuple):
    coordinates: NDArray[np.float64]
    """(models, the molecule's atoms, 3), with NaN for atoms that the models lack."""
    notes: tuple[str, ...]


class _Found(NamedTuple):
    """A residue of the models."""

    chain: str
    number: int
    insertion: str
    name: str


def read_onto(molecule: Molecule, path: Path | str) -> MappedModels:
    """Read a PDB or mmCIF file into the order of a molecule's atoms."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stack = read_models(path, common_atoms=True)
    coordinates, notes = map_models(molecule, stack, str(path))
    return MappedModels(coordinates, (*(f"{each.message}." for each in caught), *notes))


def map_models(molecule: Molecule, stack: AtomArrayStack, file: str) -> MappedModels:
    """Match chains by sequence, heavy atoms by name, and hydrogens by where they are."""
    rows: dict[_Found, list[int]] = {}
    columns = (stack.chain_id, stack.res_id, stack.ins_code, stack.res_name)
    for row, (*place, name) in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
        rows.setdefault(_Found(*place, canonical_residue(name).name), []).append(row)  # type: ignore[call-arg]
    notes: list[str] = []
    partners = _match_residues(molecule, list(rows), notes)
    if not partners:
        raise InputError(f"{file}: no chain of these models has the molecule's sequence")
    coordinates = np.full((stack.stack_depth(), len(molecule.atom_names), 3), np.nan)
    names, elements = stack.atom_name.tolist(), stack.element.tolist()
    protons = {}
    for index, found in partners.items():
        same, polymer = (
            found.name == molecule.residues[index].name,
            molecule.residues[index].polymer,
        )
        unchanged = {*polymer.main_chain, polymer.branch_atom} if polymer else set()
        protons[index] = stack.coord[:, [r for r in rows[found] if elements[r] in ("H", "D")]]
        for row in rows[found]:
            if elements[row] not in ("H", "D", "") and (same or names[row] in unchanged):
                chosen = select_atoms(molecule, index, names[row], "iupac")
                if chosen and len(chosen.atoms) == 1:
                    coordinates[:, chosen.atoms[0]] = stack.coord[:, row]
    _place_metals(molecule, stack, coordinates)
    built = name_by_geometry(molecule, coordinates, protons)
    mutated = [i for i, found in partners.items() if found.name != molecule.residues[i].name]
    if mutated:
        labels = listed(f"{molecule.residues[i].label} ({partners[i].name})" for i in mutated)
        notes.append(f"The models have other residues for {labels}; their backbone is used.")
    missing = np.isnan(coordinates[0, :, 0])
    present = set(molecule.residue_of[~missing].tolist())
    if absent := [r.label for index, r in enumerate(molecule.residues) if index not in present]:
        notes.append(f"The models lack {counted(len(absent), 'residue')}: {listed(absent)}.")
    if built:
        notes.append(f"Built {counted(built, 'hydrogen')} that the models lack, in ideal geometry.")
    return MappedModels(coordinates, tuple(notes))


def _match_residues(molecule: Molecule, found: list[_Found], notes: list[str]) -> dict[int, _Found]:
    ours: dict[str, dict[int, _Found]] = {}
    for index, residue in enumerate(molecule.residues):
        if residue.polymer:
            own = _Found(residue.chain, residue.number, residue.insertion, residue.name)
            ours.setdefault(residue.chain, {})[index] = own
    partners: dict[int, _Found] = {}
    while ours:
        used = set(partners.values())
        theirs: dict[str, list[_Found]] = {}
        for each in found:
            if each not in used:
                theirs.setdefault(each.chain, []).append(each)
        options = [
            (_identical(ours[chain], pairs), chain == other, chain, other, pairs)
            for chain in ours
            for other, residues in theirs.items()
            if (pairs := _align(ours[chain], residues))
        ]
        if not options:
            break
        # Copies that differ only by a few missing residues go by name.
        most = max(option[0] for option in options)
        good = (option for option in options if option[0] >= _LEAST_IDENTITY * most)
        *_, chain, other, pairs = max(good, key=lambda option: (option[1], option[0]))
        shifts = {each.number - ours[chain][index].number for index, each in pairs.items()}
        if shifts != {0} or other not in (chain, ""):
            how = f"shifted by {min(shifts):+}" if len(shifts) == 1 else "that differ"
            numbers = f", with residue numbers {how}" if shifts != {0} else ""
            notes.append(f"Chain {chain} is the models' chain {other or '(unnamed)'}{numbers}.")
        partners |= pairs
        del ours[chain]
    return partners


def _identical(ours: dict[int, _Found], pairs: dict[int, _Found]) -> int:
    return sum(ours[index].name == each.name for index, each in pairs.items())


def _align(ours: dict[int, _Found], theirs: list[_Found]) -> dict[int, _Found]:
    """Pair residues at the best constant shift of numbers, or by sequence if that finds more."""
    numbers: dict[str, list[int]] = {}
    for each in theirs:
        numbers.setdefault(each.name, []).append(each.number)
    votes = Counter(n - own.number for own in ours.values() for n in numbers.get(own.name, ()))
    if not votes:
        return {}
    shift = max(votes, key=lambda each: (votes[each], -abs(each)))
    places = {(each.number - shift, each.insertion): each for each in theirs}
    pairs = {index: places[own[1:3]] for index, own in ours.items() if own[1:3] in places}
    shortest = min(_SHORTEST_MATCH, len(ours))
    identical = _identical(ours, pairs)
    if identical < max(_LEAST_IDENTITY * len(pairs), shortest):
        pairs, identical = {}, 0
    if identical == min(len(ours), len(theirs)):
        return pairs
    aligned = _by_sequence(ours, theirs, shortest)
    enough = len(aligned) >= _LEAST_IDENTITY * min(len(ours), len(theirs)) / 2
    return aligned if enough and len(aligned) > identical else pairs


def _by_sequence(ours: dict[int, _Found], theirs: list[_Found], shortest: int) -> dict[int, _Found]:
    sequences = [own.name for own in ours.values()], [each.name for each in theirs]
    blocks = SequenceMatcher(None, *sequences, autojunk=False).get_matching_blocks()
    indices = list(ours)
    aligned = {
        indices[start + step]: theirs[other + step]
        for start, other, size in blocks
        if size >= shortest
        for step in range(size)
    }
    # Beside a gap, a residue may equal one on the far side; its number tells which it is.
    shifts = Counter(each.number - ours[index].number for index, each in aligned.items())
    for index, each in list(aligned.items()):
        if shifts[each.number - ours[index].number] < shortest:
            del aligned[index]
            for other, own in ours.items():
                if own.name == each.name and shifts[each.number - own.number] >= shortest:
                    aligned.setdefault(other, each)
    return aligned


def _place_metals(molecule: Molecule, stack: AtomArrayStack, coordinates: NDArray) -> None:
    """An ion's number says little, so take the one that is nearest to its ligands."""
    for atom, residue in enumerate(molecule.residue_of.tolist()):
        if molecule.residues[residue].is_ion:
            ions = stack.coord[:, np.char.startswith(stack.atom_name, molecule.elements[atom])]
            bonded = molecule.bonds[(molecule.bonds == atom).any(axis=1)].sum(axis=1) - atom
            apart = np.linalg.norm(ions[0, :, None] - coordinates[0, bonded], axis=2)
            if np.isfinite(apart).any():
                coordinates[:, atom] = ions[:, np.nansum(apart, axis=1).argmin()]
