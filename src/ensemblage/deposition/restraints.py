"""A problem, as it is deposited, in the records that the NEF writer takes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ensemblage.analysis.deposited_restraints import LIMIT_DECIMALS
from ensemblage.deposition.nef_names import Names, atom_pattern
from ensemblage.formats.ihmcif.spelling import word
from ensemblage.formats.nmr.nef_writer import rounded_rows
from ensemblage.formats.nmr.records import (
    BondRecord,
    CouplingRestraint,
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
from ensemblage.model.observations import (
    Couplings,
    Dihedrals,
    DipolarCouplings,
    Distances,
    Measurements,
    Problem,
    Site,
)
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymers import further_bonds, linkages, polymers

_SOURCE = Source("result")
_ORIGINS = {
    "hydrogen bonds": "hbond",
    "disulfides": "disulfide_bond",
    "metal sites": "metal_coordination",
}


def restraint_records(problem: Problem, notes: list[str]) -> Records:
    """Return the sequence, links and restraints. What NEF cannot hold as it was goes in `notes`."""
    molecule, ends = problem.molecule, _Ends(problem)
    names = distinct_words(data.name for data in problem.datasets)
    lists = [_restraint_list(*each, ends) for each in zip(problem.datasets, names, strict=True)]
    if any(each.kind == "j_coupling" for each in lists):
        notes.append(
            "NEF 1.1 has no list for scalar couplings, so they are in frames that only ensemblage "
            "reads; upload their original file as well."
        )
    links = [
        BondRecord(_SOURCE, *(atom_pattern(molecule, atom) for atom in bond))
        for bond in further_bonds(molecule)
    ]
    return Records(tuple(_sequence(molecule)), tuple(links), tuple(lists))


def distinct_words(names: Iterable[str]) -> list[str]:
    """Spell names so that they can name saveframes, whose case does not count."""
    found: dict[str, str] = {}
    for name in names:
        spelled, count = word(name), 1
        while spelled.lower() in found:
            count += 1
            spelled = f"{word(name)}_{count}"
        found[spelled.lower()] = spelled
    return list(found.values())


def _sequence(molecule: Molecule) -> Iterator[SequenceResidue]:
    bonded_residues = linkages(molecule)
    linkings: dict[int, Linking] = {}
    for chain in polymers(molecule).values():
        for index, following in pairwise(chain):
            inner: Linking = "start" if index == chain[0] else "middle"
            linkings[index] = "break" if molecule.residues[following].gap else inner
        linkings[chain[-1]] = "end"
        if (chain[-1], chain[0]) in bonded_residues:
            linkings[chain[0]] = linkings[chain[-1]] = "cyclic"
        if len(chain) == 1:
            linkings[chain[0]] = "single"
    for index, each in enumerate(molecule.residues):
        bonded = each.name == "CYS" and "HG" not in molecule.residue_atoms[index]
        removed = sorted({*each.removed, *["HG"] * bonded})
        variant = (*(f"-{name}" for name in removed), *(f"+{name}" for name in each.added))
        identity = each.chain, each.number, each.name, each.insertion
        yield SequenceResidue(_SOURCE, *identity, variant, linkings.get(index, "single"), each.cis)


class _Ends:
    """Names the points of distances."""

    def __init__(self, problem: Problem) -> None:
        self.molecule, self.names = problem.molecule, Names(problem.molecule)
        self.sites = dict(enumerate(problem.sites, len(self.molecule.atom_names)))

    def selection(self, points: Iterable[int]) -> Selection:
        fixed, floating = set[int](), set[int]()
        for point in points:
            site = self.sites.get(point, Site((point,)))
            (floating if site.pairing >= 0 else fixed).update(site.atoms)
        return (*self.names.cover(fixed), *self.names.cover(floating, True))

    def alternatives(self, pairs: list[list[int]]) -> tuple[tuple[Selection, Selection], ...]:
        """Factor pairs into products of two groups, which hold each pair once."""
        partners: dict[int, set[int]] = defaultdict(set)
        for first, second in pairs:
            partners[first].add(second)
        products: dict[frozenset[int], list[int]] = defaultdict(list)
        for first, seconds in partners.items():
            products[frozenset(seconds)].append(first)
        return tuple((self.selection(a), self.selection(sorted(b))) for b, a in products.items())


def _distances(data: Distances, name: str, ends: _Ends) -> RestraintList:
    target, potential = data.target, "log-harmonic"
    if data.model != "target":
        target, potential = np.full(len(data), np.nan), "undefined"
    groups = np.split(data.pairs, data.starts[1:-1])
    restraints = tuple(
        DistanceRestraint(_SOURCE, ends.alternatives(pairs.tolist()), *numbers)  # type: ignore[arg-type]
        for pairs, numbers in zip(
            groups, rounded_rows(LIMIT_DECIMALS, target, data.lower, data.upper), strict=True
        )
    )
    origin = _ORIGINS.get(data.name, "unknown") if data.model == "link" else "noe"
    return RestraintList(_SOURCE, name, "distance", "nef", restraints, origin, potential)


def _restraint_list(data: Measurements, name: str, ends: _Ends) -> RestraintList:
    if isinstance(data, Distances):
        return _distances(data, name, ends)
    assert isinstance(data, Dihedrals | Couplings | DipolarCouplings)
    named = [tuple((atom_pattern(ends.molecule, a),) for a in row) for row in data.atoms.tolist()]
    restraints: tuple[Restraint, ...]
    if isinstance(data, Dihedrals):
        limits = rounded_rows(
            LIMIT_DECIMALS, *np.degrees(data.centre + np.outer([0, -1, 1], data.half_width))
        )
        restraints = tuple(
            DihedralRestraint(_SOURCE, atoms, None, None, target, lower, upper)
            for atoms, (target, lower, upper) in zip(named, limits, strict=True)
        )
        return RestraintList(_SOURCE, name, "dihedral", "nef", restraints)
    values = zip(named, data.value.round(LIMIT_DECIMALS).tolist(), strict=True)
    if isinstance(data, Couplings):
        restraints = tuple(CouplingRestraint(_SOURCE, *each) for each in values)
        return RestraintList(_SOURCE, name, "j_coupling", "nef", restraints, None, "parabolic")
    restraints = tuple(DipolarRestraint(_SOURCE, *each) for each in values)
    return RestraintList(
        _SOURCE, name, "rdc", "nef", restraints, "measured", "parabolic", data.medium
    )
