"""What the files leave open of the covalent structure: disulfides, and a head-to-tail bond."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ensemblage.formats.nmr.records import AtomPattern, Records
from ensemblage.molecule.molecule import Link, Molecule
from ensemblage.workflows.preparation.layout import Layout
from ensemblage.workflows.preparation.ledger import Ledger, listed
from ensemblage.workflows.preparation.links import OXIDISED_NAMES
from ensemblage.workflows.preparation.project import Project
from ensemblage.workflows.preparation.readings import Reading

REDUCED_SHIFTS, OXIDISED_SHIFTS = (20.0, 31.0), (36.0, 52.0)
"""ppm of a cysteine's Cβ. Between the two, a metal ligand and a disulfide look alike."""
_FREE_NAMES = ("CYSH", "CYSZ", "CYS-", "CYM")
_THIOL_PROTONS = ("HG", "HG1")
_SMALLEST_CYCLE = 5  # Residues.


class OpenBonds(NamedTuple):
    """Residues, by index."""

    oxidised: tuple[int, ...] = ()
    """Cysteines that are surely in a disulfide, with a partner that is not known."""
    undecided: tuple[int, ...] = ()
    """Cysteines of which nothing says whether they are."""
    termini: tuple[tuple[int, int], ...] = ()
    """The free ends of each chain that is not declared linear."""
    ruled_out: tuple[Link, ...] = ()
    """The bonds between these that trial calculations have tested and dismissed."""


ALL_SETTLED = OpenBonds()


def settle_cysteines(
    layout: Layout,
    links: Sequence[Link],
    ambiguous: set[int],
    records: Records,
    readings: Sequence[Reading],
    project: Project,
    ledger: Ledger,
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

    patterns = (pattern for reading in readings for pattern in reading.patterns)
    reduced = named(each for each in patterns if each.name in _THIOL_PROTONS)
    reduced |= {i for i in free if layout.written[i].name in _FREE_NAMES}
    stated = ambiguous | {i for i in free if layout.written[i].name in OXIDISED_NAMES}
    oxidised = (stated - reduced) & free
    low, high = with_shift(*REDUCED_SHIFTS), with_shift(*OXIDISED_SHIFTS)
    if by_shift := high - low - oxidised - reduced:
        labels = listed(layout.residues[index].label for index in sorted(by_shift))
        ledger.notes.append(f"Oxidised, by Cβ shifts over {OXIDISED_SHIFTS[0]:g} ppm: {labels}.")
    oxidised |= by_shift
    reduced |= low - high - oxidised
    for index in oxidised:
        layout.residues[index] = replace(
            layout.residues[index], removed=("HG",) * (index in oxidised)
        )
    return oxidised, free - oxidised - reduced


def free_termini(molecule: Molecule, project: Project) -> tuple[tuple[int, int], ...]:
    """A chain with a cap, or with a link at either end, cannot be closed."""
    if project.cyclic:
        return ()
    atoms, found = molecule.residue_atoms, []
    for chain in dict.fromkeys(residue.chain for residue in molecule.residues):
        span = [i for i, r in enumerate(molecule.residues) if r.chain == chain and "CA" in atoms[i]]
        if len(span) >= _SMALLEST_CYCLE and "H2" in atoms[span[0]] and "OXT" in atoms[span[-1]]:
            found.append((span[0], span[-1]))
    return tuple(found)
