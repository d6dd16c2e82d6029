"""Find the shift of residue numbers under which restraints would match the sequence."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ensemblage.formats.nmr.records import AtomPattern
from ensemblage.restraints.compatibility import names_fit
from ensemblage.restraints.residue_index import ResidueIndex

_LEAST_MATCHED = 0.95
_MOST_LEFT = 0.25  # Of the failures at no offset, or at the runner-up, that the best may keep.
_FEWEST_MENDED = 3  # Fewer names than this can be mended by a wrong offset through chance.


class Offset(NamedTuple):
    shift: int
    """To add to the restraints' numbers."""
    matched: float
    matched_now: float
    """These two are shares of the distinct names."""


def likely_offset(patterns: Iterable[AtomPattern], layout: ResidueIndex) -> Offset | None:
    """Return the one offset that explains far more names than any other, if it is not zero."""
    numbers: dict[tuple[str | None, str | None, str | None], list[int]] = {}
    for each in patterns:
        if each.number is not None and each.last_number is None:
            numbers.setdefault((each.chain, each.residue_name, each.name), []).append(each.number)
    votes: Counter[int] = Counter()
    for (code, written, atom), named in numbers.items():
        chains = layout.chains_of(code)
        fitting = {
            residue.number
            for residue in layout.residues
            if residue.chain in chains and names_fit(residue.name, written, atom)
        }
        shifts, counts = np.unique(np.subtract.outer(list(fitting), named), return_counts=True)
        votes.update(dict(zip(shifts.tolist(), counts.tolist(), strict=True)))
    total = sum(map(len, numbers.values()))
    (shift, best), (_, second), *_ = [*votes.most_common(2), (0, 0), (0, 0)]
    clear = best >= _LEAST_MATCHED * total and total - best < _MOST_LEFT * (total - second)
    if not shift or not clear or best - votes[0] < _FEWEST_MENDED:
        return None
    return Offset(shift, best / total, votes[0] / total)
