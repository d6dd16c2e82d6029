"""A problem, as it is deposited, in the records that the NEF writer takes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ensemblage.analysis.deposited_restraints import LIMIT_DECIMALS
from ensemblage.datatypes.base import WRITTEN
from ensemblage.datatypes.registry import data_type
from ensemblage.deposition.nef_names import Names, atom_pattern
from ensemblage.formats.ihmcif.spelling import word
from ensemblage.formats.nmr.records import (
    BondRecord,
    Linking,
    Records,
    Selection,
    SequenceResidue,
)
from ensemblage.model.observations import (
    Problem,
    Site,
)
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymers import further_bonds, linkages, polymers


def restraint_records(problem: Problem, notes: list[str]) -> Records:
    """Return the sequence, links and restraints. What NEF cannot hold as it was goes in `notes`."""
    molecule, atom_names, lists = problem.molecule, _AtomNames(problem), []
    names = distinct_words(data.name for data in problem.datasets)
    for data, name in zip(problem.datasets, names, strict=True):
        datatype = data_type(data.kind)
        if (found := datatype.nef_list(data, name, atom_names, LIMIT_DECIMALS)) is None:
            notes.append(f"{data.name} is not in the NEF file, which has no place for such data.")
            continue
        lists.append(found)
        if datatype.nef_caveat and datatype.nef_caveat not in notes:
            notes.append(datatype.nef_caveat)
    links = [
        BondRecord(WRITTEN, *(atom_pattern(molecule, atom) for atom in bond))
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
        yield SequenceResidue(WRITTEN, *identity, variant, linkings.get(index, "single"), each.cis)


class _AtomNames:
    """Names atoms, and the points of distances."""

    def __init__(self, problem: Problem) -> None:
        self.molecule, self.names = problem.molecule, Names(problem.molecule)
        self.sites = dict(enumerate(problem.sites, len(self.molecule.atom_names)))

    def atoms(self, atoms: Sequence[int]) -> tuple[Selection, ...]:
        return tuple((atom_pattern(self.molecule, atom),) for atom in atoms)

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
