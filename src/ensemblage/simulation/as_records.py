"""Simulated data as the records that the NEF writer takes."""

from collections.abc import Sequence

import numpy as np

from ensemblage.formats.nmr.nef_writer import rounded_rows
from ensemblage.formats.nmr.records import (
    AtomPattern,
    BondRecord,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Linking,
    Records,
    Restraint,
    RestraintList,
    Selection,
    SequenceResidue,
    Source,
)
from ensemblage.model.observations import Dihedrals, DipolarCouplings, Distances, Measurements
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


def _list(molecule: Molecule, data: Measurements) -> RestraintList:
    restraints: list[Restraint] = []
    if isinstance(data, Distances):
        groups = np.split(data.pairs, data.starts[1:-1])
        for pairs, (target, upper) in zip(
            groups, rounded_rows(_DECIMALS, data.target, data.upper), strict=True
        ):
            first, second = (_selection(molecule, *np.unique(end).tolist()) for end in pairs.T)
            restraints.append(DistanceRestraint(_SOURCE, ((first, second),), target, None, upper))
        potential = "log-harmonic" if data.model == "target" else "upper-bound-parabolic"
        return RestraintList(
            _SOURCE, data.name, "distance", "nef", tuple(restraints), "noe", potential
        )
    assert isinstance(data, Dihedrals | DipolarCouplings)
    named = [tuple(_selection(molecule, atom) for atom in row) for row in data.atoms.tolist()]
    if isinstance(data, Dihedrals):
        limits = rounded_rows(
            _DECIMALS, *np.degrees(data.centre + np.outer([0, -1, 1], data.half_width))
        )
        for atoms, (target, lower, upper) in zip(named, limits, strict=True):
            restraints.append(DihedralRestraint(_SOURCE, atoms, None, None, target, lower, upper))
        potential = "square-well-parabolic"
        return RestraintList(
            _SOURCE, data.name, "dihedral", "nef", tuple(restraints), None, potential
        )
    for atoms, value in zip(named, data.value.round(_DECIMALS).tolist(), strict=True):
        restraints.append(DipolarRestraint(_SOURCE, atoms, value))
    return RestraintList(
        _SOURCE, data.name, "rdc", "nef", tuple(restraints), None, "parabolic", data.medium
    )
