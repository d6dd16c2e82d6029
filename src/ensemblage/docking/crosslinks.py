"""From the names in a table of cross-links to residues of the bodies, and whether they can meet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ensemblage.docking.chains import Chain, describe, require_copies
from ensemblage.exceptions import InputError
from ensemblage.formats.crosslinks import MAX_PAIRS, Crosslink, CrosslinkTable, End
from ensemblage.model.term import Values

MAX_LINKS = 10_000
_LISTED = 6  # links that a message names


class LinkedResidue(NamedTuple):
    chain: Chain
    place: int

    @property
    def point(self) -> Values:
        return self.chain.points[self.place]

    @property
    def has_amine(self) -> bool:
        return self.place == 0 or self.chain.sequence[self.place] == "K"


@dataclass(frozen=True)
class ResolvedCrosslink:
    record: Crosslink
    pairs: list[tuple[LinkedResidue, LinkedResidue]]

    def __str__(self) -> str:
        return f"{self.record} (line {self.record.line})"

    @property
    def between_bodies(self) -> list[tuple[LinkedResidue, LinkedResidue]]:
        return [(a, b) for a, b in self.pairs if a.chain.body != b.chain.body]

    @property
    def fixed_distance(self) -> float:
        """The least distance of the pairs that lie within one body."""
        within = (a.point - b.point for a, b in self.pairs if a.chain.body == b.chain.body)
        return float(min(map(np.linalg.norm, within), default=np.inf))


class _MissingError(Exception):
    pass


def listing(items: Sequence[object], separator: str = "; ") -> str:
    more = f"{separator}and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return separator.join(map(str, items[:_LISTED])) + more


def chains_named(name: str, chains: Sequence[Chain]) -> list[Chain]:
    """Try the name as written, then each part of sp|P12345|NAME, and then any case."""
    for word in (name, *name.split("|")):
        if found := [chain for chain in chains if word == chain.component]:
            return found
        if found := [chain for chain in chains if word in chain.aliases]:
            return found
    return [chain for chain in chains if name.casefold() in map(str.casefold, chain.aliases)]


def _residues(end: End, chains: Sequence[Chain], where: str) -> list[LinkedResidue]:
    if not (named := chains_named(end.protein, chains)):
        raise _MissingError(f"no chain or file is named {end.protein!r}")
    key = end.residue, end.insertion
    found = [LinkedResidue(chain, chain.index_of[key]) for chain in named if key in chain.index_of]
    if not found:
        numbers = np.concatenate([chain.numbers for chain in named])
        span = f"it runs from {numbers.min()} to {numbers.max()}"
        gap = ", with gaps" if numbers.min() <= end.residue <= numbers.max() else ""
        raise _MissingError(
            f"{end.protein} has no residue {end.residue}{end.insertion} ({span}{gap})"
        )
    first = found[0].chain
    if not all(first.same_protein(each.chain) for each in found[1:]):
        raise InputError(
            f"{where}: {end} could be in any of {describe([each.chain for each in found])}, whose "
            "sequences differ; name one of them, or say which is meant with --protein NAME=FILE"
        )
    return found


def _pairs(
    record: Crosslink, chains: Sequence[Chain], where: str
) -> list[tuple[LinkedResidue, LinkedResidue]]:
    pairs = {
        frozenset(pair): pair
        for first, second in record.pairs
        for pair in product(_residues(first, chains, where), _residues(second, chains, where))
        if pair[0] != pair[1]
    }
    if not pairs:
        raise _MissingError(f"a link from {record.pairs[0][0]} to itself needs a second copy")
    return list(pairs.values())


def _lacking_copies(record: Crosslink, chains: Sequence[Chain]) -> list[End]:
    """List the ends whose residue some copies of their protein have, and others lack."""
    found = []
    for end in dict.fromkeys(end for pair in record.pairs for end in pair):
        named, key = chains_named(end.protein, chains), (end.residue, end.insertion)
        having = next(chain for chain in named if key in chain.index_of)
        if any(key not in chain.index_of and chain.same_protein(having) for chain in named):
            found.append(end)
    return found


def _distinct(links: Sequence[ResolvedCrosslink], notes: list[str]) -> list[ResolvedCrosslink]:
    """Count once what the table says twice, under different names for the same chains."""
    kept: dict[frozenset, ResolvedCrosslink] = {}
    for link in links:
        if (first := kept.setdefault(frozenset(map(frozenset, link.pairs)), link)) is not link:
            notes.append(f"Left out {link}, which joins the same residues as {first}.")
    return list(kept.values())


def _copy_notes(links: Sequence[ResolvedCrosslink], chains: Sequence[Chain]) -> list[str]:
    """Point out where links and copies may not be taken as the user expects."""
    notes, kinds = [], {c.component for link in links for pair in link.pairs for c, _ in pair}
    for first, second in combinations({c.component: c for c in chains}.values(), 2):
        if {first.component, second.component} & kinds and first.same_protein(second):
            notes.append(
                f"{first.component} and {second.component} have one sequence, but links are taken "
                "to tell them apart; if they cannot, give both one name with --protein."
            )
    if ends := dict.fromkeys(end for link in links for end in _lacking_copies(link.record, chains)):
        notes.append(
            f"Some copies lack {listing(list(ends), ', ')}, so links there must be met by the "
            "other copies. Leave those links out if they may belong to the missing residues."
        )
    held = {chain.component for chain in chains if chain.body == 0}
    if twins := sorted(held & {chain.component for chain in chains if chain.body}):
        notes.append(
            f"The held copy of {', '.join(twins)} never swaps places with another in the RMSD. One "
            "structure may therefore make several clusters, and widen the model precision."
        )
    return notes


def _require_whole_proteins(table: CrosslinkTable, chains: Sequence[Chain]) -> None:
    """Refuse a protein of the table whose links fall on different parts of it in several bodies."""
    linked: dict[str, set[tuple[int, str]]] = defaultdict(set)
    for end in (end for link in table.links for pair in link.pairs for end in pair):
        linked[end.protein].add((end.residue, end.insertion))
    for name, residues in linked.items():
        reached = [c for c in chains_named(name, chains) if not residues.isdisjoint(c.index_of)]
        for first, second in combinations(reached, 2):
            if first.body != second.body and first.path != second.path:
                require_copies(f"{name} in {table.path.name}", [first, second])


def find_links(
    table: CrosslinkTable, chains: Sequence[Chain], notes: list[str], *, skip_missing: bool
) -> list[ResolvedCrosslink]:
    """Give each link every pair of residues that its names allow."""
    if len(table.links) > MAX_LINKS:
        raise InputError(f"{table.path}: {len(table.links):,} links; the limit is {MAX_LINKS:,}")
    _require_whole_proteins(table, chains)
    links, total = [], 0
    lines: dict[str, list[int]] = defaultdict(list)  # by what is missing there
    for record in table.links:
        try:
            links.append(
                ResolvedCrosslink(
                    record, _pairs(record, chains, f"{table.path}, line {record.line}")
                )
            )
        except _MissingError as error:
            lines[str(error)].append(record.line)
        else:
            if (total := total + len(links[-1].pairs)) > MAX_PAIRS:
                raise InputError(f"{table.path}: among copies, more than {MAX_PAIRS:,} pairs")
    missing = [
        f"line{'s' * (len(at) > 1)} {listing(at, ', ')}: {cause}" for cause, at in lines.items()
    ]
    if missing and not (skip_missing and links):
        advice = ", or leave such links out with --skip-missing" * bool(links)
        raise InputError(
            f"{table.path}, {listing(missing)}. The chains are {describe(chains)}. Name them with "
            f"--protein NAME=CHAINS, shift numbers with --offset NAME=NUMBER{advice}."
        )
    notes += [f"{table.path.name}: left out {each}." for each in missing]
    links = _distinct(links, notes)
    notes += _copy_notes(links, chains)
    return links


def require_connected(
    links: Sequence[ResolvedCrosslink], chains: Sequence[Chain], table: CrosslinkTable
) -> None:
    """Refuse a body that no chain of links ties to the first, since its pose would be arbitrary."""
    paths = {chain.body: chain.path for chain in chains}
    ties = np.zeros((len(paths), len(paths)))
    for first, second in (pair for link in links for pair in link.between_bodies):
        ties[first.chain.body, second.chain.body] = 1
    _, parts = connected_components(ties, directed=False)
    if loose := [paths[body].name for body in np.flatnonzero(parts != parts[0]).tolist()]:
        raise InputError(
            f"{table.path}: no links tie {listing(loose, ', ')} to {paths[0].name}, directly or "
            "through other bodies; a link that one body satisfies by itself ties nothing"
        )


def conflicts(links: Sequence[ResolvedCrosslink], max_distance: float) -> list[str]:
    """Describe pairs of links that no pose satisfies together. No link is in two of them.

    By the triangle inequality, the spans of two links' ends on their two bodies differ by less
    than two links' lengths.
    """
    by_bodies: dict[tuple[int, int], list[tuple[ResolvedCrosslink, Values, Values]]] = {}
    for link in links:
        if len(pairs := link.between_bodies) == 1:
            a, b = sorted(pairs[0], key=lambda each: each.chain.body)
            by_bodies.setdefault((a.chain.body, b.chain.body), []).append((link, a.point, b.point))
    found = []
    for group in by_bodies.values():
        own, *sides = zip(*group, strict=True)
        ends = np.array(sides)
        free = np.ones(len(own), bool)
        for first in range(len(own)):
            near, far = np.sort([cdist(side[first][None], side)[0] for side in ends], axis=0)
            excess = np.where(free & free[first], far - near - 2 * max_distance, -1)
            if excess[second := int(excess.argmax())] >= 0:
                free[[first, second]] = False
                found.append(
                    f"{own[first]} and {own[second]} are {far[second]:.0f} Å apart on one body "
                    f"and {near[second]:.0f} Å on the other"
                )
    return found
