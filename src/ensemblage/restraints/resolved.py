"""A restraint on its way from a list to a data set."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ensemblage.datatypes.base import MatchedSet
from ensemblage.formats.nmr.records import Source
from ensemblage.model.observations import Indices, Values

Key = TypeVar("Key", bound=Hashable)


@dataclass(slots=True, eq=False)
class ResolvedRestraint:
    kind: str
    list_name: str
    source: Source
    description: str
    points: tuple[tuple[int, ...], ...]
    """The pairs of a distance, or else one tuple of atoms."""
    values: tuple[Any, ...]
    """Target, lower and upper limit; centre and half width in degrees; or the coupling."""
    dataset: str = ""
    model: str = ""
    """The error model of a distance, or the medium of an RDC."""
    read: tuple[str, ...] = ()
    """The list of each restraint that was merged into this one, itself included."""
    weight: float = 1.0


def grouped(
    entries: Iterable[ResolvedRestraint], key: Callable[[ResolvedRestraint], Key]
) -> dict[Key, list[ResolvedRestraint]]:
    """Group entries in order of first appearance."""
    groups: dict[Key, list[ResolvedRestraint]] = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return groups


def absorb(kept: ResolvedRestraint, repeats: Iterable[ResolvedRestraint]) -> ResolvedRestraint:
    """Record that other entries are repeats of this one."""
    kept.read += tuple(name for other in repeats if other is not kept for name in other.read)
    return kept


def either_way(entry: ResolvedRestraint) -> tuple[int, ...]:
    """Return the atoms of an angle or a coupling, which mean the same when reversed."""
    return min(entry.points[0], entry.points[0][::-1])


def matched_set(entries: Sequence[ResolvedRestraint]) -> MatchedSet:
    """Lay out the entries of one data set as arrays."""
    labels = tuple(f"{entry.source}: {entry.description}" for entry in entries)
    weight, first = np.array([entry.weight for entry in entries]), entries[0]
    arrays = all_points(entries), pair_starts(entries), all_values(entries)
    return MatchedSet(first.dataset, labels, weight, *arrays, first.model)


def all_points(entries: Sequence[ResolvedRestraint]) -> Indices:
    return np.array([each for entry in entries for each in entry.points], np.int32)


def pair_starts(entries: Sequence[ResolvedRestraint]) -> Indices:
    return np.cumsum([0, *(len(entry.points) for entry in entries)], dtype=np.int32)


def all_values(entries: Sequence[ResolvedRestraint]) -> Values:
    """Return (values, entries), with NaN for None."""
    return np.array([entry.values for entry in entries], float).T.copy()
