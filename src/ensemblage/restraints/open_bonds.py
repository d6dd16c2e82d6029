"""What the files leave open of the covalent structure: disulfides, and a head-to-tail bond."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import AtomPattern, Records
from ensemblage.molecule.molecule import Link, Molecule
from ensemblage.restraints.covalent_links import OXIDISED_NAMES, declared_residues
from ensemblage.restraints.input_log import InputLog
from ensemblage.restraints.list_conventions import Reading
from ensemblage.restraints.project import Project
from ensemblage.restraints.residue_index import ResidueIndex
from ensemblage.text import listed

REDUCED_SHIFTS, OXIDISED_SHIFTS = (20.0, 31.0), (36.0, 52.0)
"""ppm of a cysteine's Cβ. Between the two, a metal ligand and a disulfide look alike."""
_FREE_NAMES = ("CYSH", "CYSZ", "CYS-", "CYM")
_THIOL_PROTONS = ("HG", "HG1")
_AMIDE_PROTONS = ("H", "HN", "H1")
_SMALLEST_CYCLE = 5  # Residues.
LONGEST_PEPTIDE = 40  # Residues. The ends of larger proteins often touch without being joined.


class OpenBonds(NamedTuple):
    """Residues, by index."""

    oxidised: tuple[int, ...] = ()
    """Cysteines that are surely in a disulfide, with a partner that is not known."""
    undecided: tuple[int, ...] = ()
    """Cysteines of which nothing says whether they are."""
    termini: tuple[tuple[int, int], ...] = ()
    """The free ends of each chain that could be cyclic."""
    amides: tuple[int, ...] = ()
    """First residues with a proton seen on their nitrogen, which a free amine seldom shows."""
    ruled_out: tuple[Link, ...] = ()
    """The bonds between these that trial calculations have tested and dismissed."""


ALL_SETTLED = OpenBonds()


def settle_cysteines(
    layout: ResidueIndex,
    links: Sequence[Link],
    ambiguous: set[int],
    records: Records,
    readings: Sequence[Reading],
    project: Project,
    input_log: InputLog,
) -> tuple[set[int], set[int]]:
    """Return the unbonded cysteines that are oxidised and undecided, and fix their thiol protons.

    The project file has the last word. `ambiguous` are those that a restraint bonds to one of
    several others.
    """
    bonded = {index for link in links for index, atom in (link[:2], link[2:]) if atom == "SG"}
    free = {i for i, each in enumerate(layout.residues) if each.name == "CYS"} - bonded

    def named(patterns: Iterable[AtomPattern]) -> set[int]:
        found = (layout.find_any(each) for each in patterns if each.number is not None)
        return free.intersection(index for some in found for index in some)

    def with_shift(low: float, high: float) -> set[int]:
        shifts = (shift for each in records.shifts for shift in each.shifts)
        return named(s.atom for s in shifts if s.atom.name == "CB" and low < s.value < high)

    def chosen(key: str, patterns: bool | tuple[AtomPattern, ...]) -> set[int]:
        where = f"{project.file}, {key}"
        listing = () if isinstance(patterns, bool) else patterns
        found = (declared_residues(layout, p._replace(residue_name="CYS"), where) for p in listing)
        return {index for some in found for index in some}

    oxidised, reduced = chosen("oxidised", project.oxidised), chosen("reduced", project.reduced)
    if both := (reduced & (oxidised | bonded)):
        labels = listed(layout.residues[index].label for index in sorted(both))
        raise InputError(f"{project.file}: {labels} cannot be both reduced and bonded")
    if project.oxidised is True and project.reduced is True:
        raise InputError(f"{project.file}: oxidised and reduced cannot both be true")
    oxidised |= free - reduced if project.oxidised is True else set()
    reduced |= free - oxidised if project.reduced is True else set()
    restored = reduced.copy()

    patterns = (pattern for reading in readings for pattern in reading.patterns)
    reduced |= named(each for each in patterns if each.name in _THIOL_PROTONS) - oxidised
    reduced |= {i for i in free - oxidised if layout.written[i].name in _FREE_NAMES}
    stated = ambiguous | {i for i in free if layout.written[i].name in OXIDISED_NAMES}
    oxidised = (oxidised | stated - reduced) & free
    low, high = with_shift(*REDUCED_SHIFTS), with_shift(*OXIDISED_SHIFTS)
    if by_shift := high - low - oxidised - reduced:
        labels = listed(layout.residues[index].label for index in sorted(by_shift))
        input_log.notes.append(f"Oxidised, by Cβ shifts over {OXIDISED_SHIFTS[0]:g} ppm: {labels}.")
    oxidised |= by_shift
    reduced |= low - high - oxidised
    for index in oxidised | restored:
        layout.residues[index] = replace(
            layout.residues[index], removed=("HG",) * (index in oxidised)
        )
    return oxidised, free - oxidised - reduced


def seen_amides(layout: ResidueIndex, records: Records, readings: Sequence[Reading]) -> set[int]:
    """Return the first residues whose amide proton has a shift or a restraint."""
    patterns = [shift.atom for each in records.shifts for shift in each.shifts]
    patterns += [pattern for reading in readings for pattern in reading.patterns]
    firsts = {span[0] for chain in layout.copies if (span := layout.span(chain))}
    numbers = {layout.residues[index].number for index in firsts}
    named = (each for each in patterns if each.name in _AMIDE_PROTONS and each.number in numbers)
    return firsts.intersection(index for each in named for index in layout.find_any(each))


def free_termini(molecule: Molecule, amides: Sequence[int]) -> tuple[tuple[int, int], ...]:
    """A chain with a cap, or with a link at either end, cannot be closed."""
    atoms, found = molecule.residue_atoms, []
    for chain in dict.fromkeys(residue.chain for residue in molecule.residues):
        span = [i for i, r in enumerate(molecule.residues) if r.chain == chain and "CA" in atoms[i]]
        free = len(span) >= _SMALLEST_CYCLE and "H2" in atoms[span[0]] and "OXT" in atoms[span[-1]]
        if free and (len(span) <= LONGEST_PEPTIDE or span[0] in amides):
            found.append((span[0], span[-1]))
    return tuple(found)
