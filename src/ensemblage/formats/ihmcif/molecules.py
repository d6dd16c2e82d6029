"""Chains and beads as the `ihm` library's entities, representation and models."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import ihm
import ihm.model
import ihm.representation
import numpy as np
from biotite.structure import infer_elements
from numpy.typing import NDArray

from ensemblage.formats.ihmcif.records import IhmChain, IhmEntry, chain_id
from ensemblage.formats.ihmcif.spelling import plain_text
from ensemblage.molecule.components import read_component

_ALPHABETS = (ihm.LPeptideAlphabet(), ihm.RNAAlphabet(), ihm.DNAAlphabet())
_STANDARD = {each.id: each for alphabet in _ALPHABETS for each in alphabet.values}
_LINKING = {
    "L-PEPTIDE": ihm.LPeptideChemComp,
    "D-PEPTIDE": ihm.DPeptideChemComp,
    "PEPTIDE": ihm.PeptideChemComp,
    "RNA": ihm.RNAChemComp,
    "DNA": ihm.DNAChemComp,
}


@cache
def chemical(name: str) -> ihm.ChemComp:
    """Describe a residue by the component dictionary. What it lacks counts as a ligand."""
    if name in _STANDARD:
        return _STANDARD[name]
    found = read_component(name)
    kind = _LINKING.get(found.kind.split()[0]) if found else None
    if found is None or kind is None:
        return ihm.NonPolymerChemComp(name, name=found.title.upper() if found else None)
    parent = _STANDARD[found.parent].code_canonical if found.parent in _STANDARD else "X"
    return kind(name, name, parent, found.title.upper())


class _Polymer(ihm.Entity):
    """A chain of spheres, however short. The dictionary gives a ligand only atoms."""

    def is_polymeric(self) -> bool:
        return True


def asym_units(system: ihm.System, entry: IhmEntry) -> list[ihm.AsymUnit]:
    """Add the chains. Those of one sequence share an entity, unless it is all unknown."""
    entities: dict[tuple, ihm.Entity] = {}
    for index, chain in enumerate(entry.chains):
        names = tuple(residue.name for residue in chain.residues)
        key = (names, chain.component if set(names) == {"UNK"} else "")
        if key not in entities:
            kind = ihm.Entity if (entry.beads.atom_name[chain.beads] != "").all() else _Polymer
            entities[key] = kind(
                map(chemical, names),
                description=plain_text(chain.component),
                details=chain.remark or None,
            )
        numbers = {
            place: (residue.number, residue.insertion or None)
            for place, residue in enumerate(chain.residues, 1)
        }
        system.asym_units.append(
            ihm.AsymUnit(entities[key], plain_text(chain.label), numbers, chain_id(index))
        )
    system.entities += entities.values()
    return system.asym_units


def stretches(spans: NDArray[np.intp]) -> list[tuple[int, int]]:
    """Join ranges of residues that overlap or touch."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(spans.tolist()):
        if joined and first <= joined[-1][1] + 1:
            first, last = joined[-1][0], max(last, joined.pop()[1])
        joined.append((first, last))
    return joined


def part(unit: ihm.AsymUnit, first: int, last: int) -> Any:
    """Name a range of a polymer, or a whole ligand, which has no ranges."""
    return unit(first, last) if unit.entity.is_polymeric() else unit


def segments(entry: IhmEntry, chain: IhmChain, unit: ihm.AsymUnit) -> Iterator[Any]:
    """Describe a chain's beads, a stretch of one kind at a time."""
    is_atom, rigid = entry.beads.atom_name[chain.beads] != "", entry.rigid[chain.beads]
    for (atoms, body), rows in groupby(range(len(rigid)), lambda i: (is_atom[i], rigid[i])):
        spans = chain.spans[list(rows)]
        for first, last in stretches(spans):
            inside = spans[(spans[:, 0] >= first) & (spans[:, 1] <= last)]
            where, is_rigid = part(unit, first, last), bool(body >= 0)
            if atoms:
                yield ihm.representation.AtomicSegment(where, is_rigid)
            elif len(inside) == last - first + 1 and (inside[:, 0] == inside[:, 1]).all():
                yield ihm.representation.ResidueSegment(where, is_rigid, "sphere")
            else:
                yield ihm.representation.FeatureSegment(where, is_rigid, "sphere", len(inside))


def _element(atom: str, residue: str) -> str:
    """The dictionary demands an element. An ion has the name of its residue."""
    return atom if atom == residue else str(infer_elements([atom])[0]) or "X"


def fill_model(
    model: ihm.model.Model, entry: IhmEntry, units: Sequence[ihm.AsymUnit], positions: NDArray
) -> None:
    """Place the atoms and spheres, and list the residues that have neither."""
    beads = entry.beads
    for chain, unit in zip(entry.chains, units, strict=True):
        polymer = unit.entity.is_polymeric()
        for bead, (first, last) in zip(chain.beads.tolist(), chain.spans.tolist(), strict=True):
            x, y, z = positions[bead].tolist()
            if name := str(beads.atom_name[bead]):
                element = str(beads.element[bead]) or _element(name, chain.residues[first - 1].name)
                model.add_atom(ihm.model.Atom(unit, first, name, element, x, y, z, not polymer))
            else:
                radius = float(beads.radii[bead]) if beads.radii.any() else None  # never "?"
                model.add_sphere(ihm.model.Sphere(unit, (first, last), x, y, z, radius))
        edges = [0, *np.ravel(stretches(chain.spans)).tolist(), len(chain.residues) + 1]
        model.not_modeled_residue_ranges += [
            ihm.model.NotModeledResidueRange(unit, before + 1, after - 1)
            for before, after in zip(edges[::2], edges[1::2], strict=True)
            if after - before > 1
        ]
