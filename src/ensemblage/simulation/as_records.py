"""Simulated data as the records that the NEF writer takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensemblage.datatypes.registry import data_type
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import (
    AtomPattern,
    BondRecord,
    Linking,
    Records,
    RestraintList,
    Selection,
    SequenceResidue,
    Source,
)
from ensemblage.model.observations import Measurements
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.names import select_atoms
from ensemblage.simulation.truth import Truth

_SOURCE = Source("simulated")
_DECIMALS = 3


def as_records(truth: Truth, datasets: Sequence[Measurements]) -> Records:
    molecule = truth.molecule
    links = [
        BondRecord(_SOURCE, _pattern(molecule, *link[:2]), _pattern(molecule, *link[2:]))
        for link in truth.links
    ]
    cyclic = {end for link in truth.links if link.first_atom == "C" for end in link[::2]}
    before_gap = {index - 1 for index, residue in enumerate(molecule.residues) if residue.gap}
    sequence = []
    for index, each in enumerate(molecule.residues):
        linking: Linking = "cyclic" if index in cyclic else "break" if index in before_gap else ""
        variant = (*(f"-{name}" for name in each.removed), *(f"+{name}" for name in each.added))
        identity = each.chain, each.number, each.name, each.insertion
        sequence.append(SequenceResidue(_SOURCE, *identity, variant, linking, each.cis))
    return Records(tuple(sequence), tuple(links), tuple(_list(molecule, d) for d in datasets))


def _pattern(molecule: Molecule, index: int, name: str) -> AtomPattern:
    residue = molecule.residues[index]
    return AtomPattern(residue.chain, residue.number, residue.insertion, residue.name, name)


def _selection(molecule: Molecule, *atoms: int) -> Selection:
    """Name atoms of one residue, by a wildcard if there is one for just these."""
    index, names = int(molecule.residue_of[atoms[0]]), [molecule.atom_names[a] for a in atoms]
    wildcard = f"{names[0][:-1]}%"
    if len(atoms) > 1 and (found := select_atoms(molecule, index, wildcard, "nef")):
        names = [wildcard] if set(found.atoms) == set(atoms) else names
    return tuple(_pattern(molecule, index, name) for name in names)


@dataclass(frozen=True)
class _AtomNames:
    molecule: Molecule

    def atoms(self, atoms: Sequence[int]) -> tuple[Selection, ...]:
        return tuple(_selection(self.molecule, atom) for atom in atoms)

    def alternatives(self, pairs: list[list[int]]) -> tuple[tuple[Selection, Selection], ...]:
        first, second = (sorted(set(end)) for end in zip(*pairs, strict=True))
        return ((_selection(self.molecule, *first), _selection(self.molecule, *second)),)


def _list(molecule: Molecule, data: Measurements) -> RestraintList:
    """Unlike a deposited list, it was not measured, and names a potential for other programs."""
    datatype = data_type(data.kind)
    found = datatype.nef_list(data, data.name, _AtomNames(molecule), _DECIMALS)
    if found is None:
        raise InputError(f"NEF has no place for {datatype.wording.plural}")
    if data.has_limits:
        both = np.isfinite(datatype.observed(data)[1]).any()
        found = replace(found, potential=f"{'square-well' if both else 'upper-bound'}-parabolic")
    return replace(found, origin=None) if found.origin == "measured" else found
