"""Bonds beyond those of the chain: declared, or implied by restraints of a bond's length."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import (
    AtomPattern,
    DihedralRestraint,
    DistanceRestraint,
    Records,
)
from ensemblage.molecule.components import ZINC_NAMES
from ensemblage.molecule.molecule import Link, Residue
from ensemblage.restraints.input_log import InputLog, UnmatchedError
from ensemblage.restraints.list_conventions import Reading, renumbered
from ensemblage.restraints.project import Project
from ensemblage.restraints.residue_index import ResidueIndex

# In Å, the longest upper limits that can only mean a bond. Unbonded, the same atoms stay
# beyond 3.3 (two sulfurs on one zinc), 3.2 (zinc's second shell) and 2.2 Å (across an angle).
_LONGEST_DISULFIDE, _LONGEST_METAL_BOND, _LONGEST_AMIDE = 2.6, 2.8, 1.8
OXIDISED_NAMES = ("CYSS", "CYX", "CYS2")
_AMINES, _CARBONYLS = ("N", "NZ"), ("C", "CG", "CD")

Bonds = Sequence[tuple[AtomPattern, AtomPattern]]


def declared_residues(layout: ResidueIndex, pattern: AtomPattern, where: object) -> list[int]:
    """Find what a declaration names. Unlike a restraint, it cannot be left out."""
    try:
        return layout.find(pattern)
    except UnmatchedError as error:
        raise InputError(f"{where}: {error}") from None


def place_zinc(layout: ResidueIndex, readings: Sequence[Reading], input_log: InputLog) -> None:
    """Add the ions that only restraints name, and give one to each residue said to carry it."""
    patterns = [
        pattern
        for reading in readings
        for pattern in reading.patterns
        if pattern.name in ZINC_NAMES and pattern.number is not None
    ]
    # If the sequence has ions, another number is more likely a mistake than one more of them.
    for pattern in patterns if not any(each.is_ion for each in layout.residues) else ():
        if not layout.find_any(pattern._replace(residue_name=None)):
            ion = layout.add_zinc(layout.chains_of(pattern.chain)[0], pattern.number)
            input_log.notes.append(f"Added {layout.residues[ion].label}, which restraints name.")
    named = {index for pattern in patterns for index in layout.find_any(pattern)}
    spare = [i for i, each in enumerate(layout.residues) if each.is_ion and i not in named]
    for host in sorted(named):
        if layout.residues[host].name in ("CYS", "HIS"):
            chain = layout.residues[host].chain
            layout.zinc_of[host] = spare.pop(0) if spare else layout.add_zinc(chain)


def find_links(
    layout: ResidueIndex,
    records: Records,
    readings: Sequence[Reading],
    project: Project,
    bonds: Bonds,
    input_log: InputLog,
) -> tuple[list[Link], set[int]]:
    """Return the links, and the cysteines that a restraint bonds to one of several others.

    Both are by index into the layout's residues.
    """
    ambiguous: set[int] = set()
    sources = {
        "the files declare": _declared(layout, records),
        "the project file declares": _chosen(layout, project),
        "restraints imply": _implied(layout, readings, ambiguous),
        "trial calculations show": (
            link for ends in bonds for link in _between(layout, *ends, "a trial")
        ),
    }
    links: list[Link] = []
    for reason, found in sources.items():
        fresh = [link for link in dict.fromkeys(map(_ordered, found)) if link not in links]
        links += fresh
        if fresh:
            input_log.notes.append(f"Bonded, as {reason}: {described(layout.residues, fresh)}.")
    bonded = {residue for link in links for residue in link[::2]}
    lone = [i for i, each in enumerate(layout.written) if each.name in OXIDISED_NAMES]
    lone = [i for i in lone if i not in bonded and "HG" in layout.residues[i].removed]
    if len(lone) == 2 and not (ambiguous or project.oxidised or project.reduced):
        links.append(Link(lone[0], "SG", lone[1], "SG"))
        input_log.notes.append(
            f"Bonded, as the only two oxidised cysteines: {described(layout.residues, links[-1:])}."
        )
    return links, ambiguous


def _ordered(link: Link) -> Link:
    first, second = sorted((link[:2], link[2:]))
    return Link(*first, *second)


def described(residues: Sequence[Residue], links: Sequence[Link]) -> str:
    label = [residue.label for residue in residues]
    return ", ".join(f"{label[i]} {first}–{label[j]} {second}" for i, first, j, second in links)


def _atom(pattern: AtomPattern) -> str:
    return "ZN" if pattern.name in ZINC_NAMES else pattern.name or ""


def _between(
    layout: ResidueIndex, first: AtomPattern, second: AtomPattern, where: object
) -> list[Link]:
    """Without chain codes, a link lies within each copy, unless it joins a residue to itself."""
    ends = [declared_residues(layout, end, where) for end in (first, second)]
    pairs = [(i, j) for i, j in product(*ends) if i != j]
    within = [(i, j) for i, j in pairs if layout.residues[i].chain == layout.residues[j].chain]
    if not pairs:
        raise InputError(f"{where}: links within one residue are not supported")
    return [Link(i, _atom(first), j, _atom(second)) for i, j in within or pairs]


def _cycle(layout: ResidueIndex, chain: str) -> Link:
    span = layout.span(chain)
    return Link(span[0], "N", span[-1], "C")


def _declared(layout: ResidueIndex, records: Records) -> Iterator[Link]:
    for source, first, second in records.links:
        yield from _between(layout, first, second, source)
    for residue, written in zip(layout.residues, layout.written, strict=True):
        if written.linking == "cyclic":
            yield _cycle(layout, residue.chain)


def _chosen(layout: ResidueIndex, project: Project) -> Iterator[Link]:
    for pair in project.disulfides:
        first, second = (end._replace(name="SG", residue_name="CYS") for end in pair)
        yield from _between(layout, first, second, f"{project.file}, disulfides")
    for first, second in project.links:
        yield from _between(layout, first, second, f"{project.file}, links")
    polymers = [chain for chain in layout.copies if layout.span(chain)]
    for chain in polymers if project.cyclic is True else project.cyclic or ():
        if chain not in polymers:
            raise InputError(f"{project.file}, cyclic: the molecule has no chain {chain}")
        yield _cycle(layout, chain)


def _is_bond(first: str, second: str, upper: float) -> bool:
    if first == second == "SG":
        return upper <= _LONGEST_DISULFIDE
    if first == "ZN":
        return second[:1] in ("N", "O", "S") and second.isalnum() and upper <= _LONGEST_METAL_BOND
    return first in _AMINES and second in _CARBONYLS and upper <= _LONGEST_AMIDE


def _implied(
    layout: ResidueIndex, readings: Sequence[Reading], ambiguous: set[int]
) -> Iterator[Link]:
    cycles = {_cycle(layout, chain) for chain in layout.copies if len(layout.span(chain)) > 3}
    for reading in readings:
        for restraint in reading.restraints:
            if isinstance(restraint, DistanceRestraint):
                yield from _bond(layout, restraint, reading, ambiguous)
            elif isinstance(restraint, DihedralRestraint):
                yield from _spanned(layout, restraint, reading, cycles)


def _spanned(
    layout: ResidueIndex, restraint: DihedralRestraint, reading: Reading, cycles: set[Link]
) -> Iterator[Link]:
    """A torsion runs along bonds, so it can show a disulfide or the bond that closes a cycle."""
    for ends in pairwise(selection[0] for selection in restraint.atoms):
        first, second = sorted(ends, key=lambda end: end.name != "N")
        if (first.name, second.name) in (("N", "C"), ("SG", "SG")):
            found = (layout.find_any(renumbered(end, reading.choices)) for end in (first, second))
            links = {Link(i, _atom(first), j, _atom(second)) for i, j in product(*found) if i != j}
            yield from links if first.name == "SG" and len(links) == 1 else sorted(links & cycles)


def _bond(
    layout: ResidueIndex, restraint: DistanceRestraint, reading: Reading, ambiguous: set[int]
) -> Iterator[Link]:
    upper = restraint.upper or restraint.target
    if upper is None or upper > _LONGEST_METAL_BOND:
        return
    options = [ends for sides in restraint.alternatives for ends in product(*sides)]
    names = {(_atom(first), _atom(second)) for first, second in options}
    if not all(_is_bond(a, b, upper) or _is_bond(b, a, upper) for a, b in names):
        return
    found = [
        [layout.find_any(renumbered(end, reading.choices)) for end in ends] for ends in options
    ]
    possible = {
        _ordered(Link(i, _atom(first), j, _atom(second)))
        for (first, second), residues in zip(options, found, strict=True)
        for i, j in product(*residues)
        if i != j
    }
    if len(possible) == 1:
        (link,) = possible
        in_chain = (link.first_atom, link.second_atom, link.second_residue - link.first_residue)
        if in_chain != ("C", "N", 1):
            yield link
    elif names == {("SG", "SG")}:
        # The partner is left to the calculation, but the cysteine is surely oxidised.
        for pattern, residues in zip(options[0], found[0], strict=True):
            if pattern.number is not None and all(pattern in ends for ends in options):
                ambiguous.update(residues)
