"""Which rows of a cross-link table are the alternatives of one ambiguous link.

IMP takes rows with one id for alternatives. But ids also recur where tables were joined, and a
column of ids may name the experiment. The residues tell these apart: the alternatives of one
identification place the same two peptides, so they have residue numbers in common.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ensemblage.exceptions import InputError

# Unrelated pairs under one id. Paralogues can give an ambiguous link two, and now and then three,
# but not every link of a table.
MOST_UNRELATED = 3
_ADVICE = (
    "If rows with one id are alternatives of one link, sort the table by id and name the column "
    "UniqueID; if they are separate links, name it experiment"
)


class Row(NamedTuple):
    line: int
    identifier: str
    residues: list[tuple[int, int]]
    """The numbers of each pair that the row holds."""


class Grouping(NamedTuple):
    links: list[list[Row]]
    restarts: Sequence[int] = ()
    """The lines at which the ids begin again."""
    names_experiment: bool = False


def _unrelated(rows: Sequence[Row]) -> int:
    """Count the identifications that these rows need, up to one more than an id can have."""
    count = 0
    while rows and count <= MOST_UNRELATED:
        pairs = {pair for row in rows for a, b in row.residues for pair in ((a, b), (b, a))}
        ones, others = map(set, zip(*rows[0].residues, strict=True))
        # Each peptide may also lie wherever a row puts it beside the other.
        firsts, seconds = {a for a, b in pairs if b in others}, {b for a, b in pairs if a in ones}
        placed = {(a, b) for a, b in pairs if a in firsts and b in seconds}
        rows = [r for r in rows if not any({(a, b), (b, a)} & placed for a, b in r.residues)]
        count += 1
    return count


def _ascending_parts(rows: Sequence[Row]) -> list[Sequence[Row]]:
    """Cut the rows wherever the ids fall back. The length comes first, so that 10 follows 9."""
    ranks = [(len(row.identifier), row.identifier) for row in rows]
    cuts = [at for at in range(1, len(rows)) if ranks[at] < ranks[at - 1]]
    return [rows[first:last] for first, last in pairwise([0, *cuts, len(rows)])]


def group_by_id(rows: Sequence[Row], *, declared: bool) -> Grouping:
    """Group rows that have ids. `declared` says that the column's name makes them ids of links."""
    by_id: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_id[row.identifier].append(row)
    groups = list(by_id.values())
    counts = [_unrelated(group) for group in groups]
    if max(counts) == 1:
        # Links from one reactive lysine look like alternatives, but would be the whole table.
        first, last = rows[0], rows[-1]
        if len(groups) == 1 < len(rows) and not (declared or first.identifier.isdigit()):
            raise InputError(
                f"lines {first.line} to {last.line} all have the id {first.identifier[:40]!r}. "
                + _ADVICE
            )
        return Grouping(groups)

    # Joined tables are fewer than their ids, and each of them counts upwards.
    parts = _ascending_parts(rows)
    if 1 < len(parts) < len(groups) and all(p[0].identifier != p[-1].identifier for p in parts):
        found = [group_by_id(part, declared=declared) for part in parts]
        links = [link for each in found for link in each.links]
        restarts = [part[0].line for part in parts[1:]]
        return Grouping(links, restarts, any(each.names_experiment for each in found))

    adjacent = len(list(groupby(row.identifier for row in rows))) == len(groups)
    mostly_one = 2 * counts.count(1) >= len(groups)
    if sum(counts) >= MOST_UNRELATED * len(groups) or not (adjacent or counts.count(1)):
        return Grouping([[row] for row in rows], names_experiment=True)
    if adjacent and (declared or (mostly_one and max(counts) <= MOST_UNRELATED)):
        return Grouping(groups)
    first, *others = groups[counts.index(max(counts))]
    other = next((row for row in others if _unrelated([first, row]) > 1), others[-1])
    raise InputError(
        f"lines {first.line} and {other.line} have the id {first.identifier[:40]!r} but no residue "
        f"in common. {_ADVICE}"
    )
