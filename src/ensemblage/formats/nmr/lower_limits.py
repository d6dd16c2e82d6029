"""CYANA keeps lower limits in files of their own: pair them with their upper limits."""

from collections import deque
from dataclasses import replace

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import AtomPattern, DistanceRestraint, Records, RestraintList


def _is_lower(found: RestraintList) -> bool:
    first = found.restraints[0]
    return (
        found.convention == "cyana"
        and isinstance(first, DistanceRestraint)
        and (first.upper is None and found.origin != "peaks")
    )


def _atoms_of(restraint: DistanceRestraint) -> frozenset[AtomPattern]:
    return frozenset(side[0]._replace(residue_name=None) for side in restraint.alternatives[0])


def with_lower_limits(records: Records) -> Records:
    """Give each lower limit to the upper limit of the same atoms. Those left over form lists."""
    lists = [list(found.restraints) for found in records.lists]
    waiting: dict[tuple[str, frozenset[AtomPattern]], deque[tuple[int, int]]] = {}
    lowers = [index for index, found in enumerate(records.lists) if _is_lower(found)]
    for index, found in enumerate(records.lists if lowers else ()):
        for place, each in enumerate(found.restraints):
            if found.convention == "cyana" and isinstance(each, DistanceRestraint) and each.upper:
                # Under its file's name too, since x.lol belongs to x.upl before any other.
                for name in (fields.stem(found.source.file), ""):
                    waiting.setdefault((name, _atoms_of(each)), deque()).append((index, place))
    taken: set[tuple[int, int]] = set()
    for index in lowers:
        limits, lists[index] = lists[index], []
        for limit in limits:
            assert isinstance(limit, DistanceRestraint)
            if not limit.lower:
                continue  # Zero limits nothing, or continues an ambiguous restraint.
            for name in (fields.stem(limit.source.file), ""):
                queue = waiting.get((name, _atoms_of(limit)), deque())
                while queue and queue[0] in taken:
                    queue.popleft()
                if queue:
                    break
            if not queue:
                lists[index].append(limit)
                continue
            owner, place = queue.popleft()
            taken.add((owner, place))
            upper = lists[owner][place]
            assert isinstance(upper, DistanceRestraint) and upper.upper
            if limit.lower > upper.upper:
                raise InputError(
                    f"{limit.source}: the lower limit, {limit.lower:g} Å, exceeds the upper "
                    f"limit of {upper.upper:g} Å at {upper.source}"
                )
            lists[owner][place] = upper._replace(lower=limit.lower)
    kept = tuple(
        replace(found, restraints=tuple(restraints))
        for found, restraints in zip(records.lists, lists, strict=True)
        if restraints
    )
    return replace(records, lists=kept)
