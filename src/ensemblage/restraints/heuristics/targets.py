"""Tell measured distances from target values that merely fill a column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.model.observations import Values

FEWEST_TARGETS = 20
"""Fewer cannot be told from classes, and say little once they have fixed a calibration."""
MOST_CLASSES = 8
_CLASS_COVERAGE = 0.8  # Measurements rounded to 0.1 Å put about 0.45 on their commonest values.
_LEAST_COPIED = 0.1  # Below this share, a target that equals a limit does so by chance.
_ROUNDING = 0.0051  # Å
_PILE_FACTOR, _PILE_SHARE, _PILE_REACH = 5, 0.01, 4

Mask = NDArray[np.bool_]


class TargetEvidence(NamedTuple):
    measured: Mask
    reasons: list[str]
    """Why the others are not."""


def judge_targets(target: Values, lower: Values, upper: Values, declared: bool) -> TargetEvidence:
    """`declared` says that the file calls for a lognormal potential. Missing values are NaN."""
    measured = ~np.isnan(target)
    reasons = [] if measured.all() else ["there is no target value"]
    exact = upper - lower < _ROUNDING
    copies = {
        "the target copies the lower limit": (abs(target - lower) < _ROUNDING) & ~exact,
        "the target copies the upper limit": (abs(target - upper) < _ROUNDING) & ~exact,
        "the target is the midpoint of the limits": _midpoints(target, lower, upper) & ~exact,
    }
    for reason, copied in copies.items():
        if copied.sum() >= max(_LEAST_COPIED * len(target), 1) and (copied & measured).any():
            measured &= ~copied
            reasons.append(reason)
    values, which, counts = np.unique(target[measured], return_inverse=True, return_counts=True)
    total = counts.sum()
    repeated = np.sort(counts[counts > 2])[-MOST_CLASSES:]
    if total and repeated.sum() >= _CLASS_COVERAGE * total:
        classes = np.count_nonzero(counts > 2)
        reasons.append(
            f"the targets fall into {classes} classes"
            if classes > 1
            else "the target is a constant"
        )
        measured[:] = False
    elif 0 < total < FEWEST_TARGETS and not declared and not np.isnan(upper[measured]).any():
        reasons.append("there are too few targets to calibrate")
        measured[:] = False
    elif (piles := _piles(counts)).any():
        where = " and ".join(f"{value:g}" for value in values[piles])
        reasons.append(f"targets pile up at {where} Å, as a cap or a class would")
        if not declared and _scaled_limits(target[measured], lower[measured], upper[measured]):
            reasons[-1] = "the targets are converted limits: capped, and a fixed share of the upper"
            piles[:] = True
        measured[measured] = ~piles[which]
    return TargetEvidence(measured, reasons)


def _midpoints(target: Values, lower: Values, upper: Values) -> Mask:
    """Limits that were set about a measurement have it as their midpoint too, but follow a rule."""
    half_width = (upper - lower) / 2
    middle = abs(target - lower - half_width) < 2 * _ROUNDING
    for rule in (target**2, target, np.ones_like(target)) if middle.any() else ():
        factor = np.median(half_width[middle] / rule[middle])
        follows = abs(half_width - factor * rule)[middle] < 4 * _ROUNDING
        if follows.mean() >= _CLASS_COVERAGE and np.ptp(lower[middle]) > 0:
            return np.zeros_like(middle)
    return middle


def _scaled_limits(target: Values, lower: Values, upper: Values) -> bool:
    """Tell upper limits that were stretched by a factor, over a lower limit of mere contact."""
    if not np.isfinite(upper).all():
        return False
    follows = abs(upper - np.median(upper / target) * target) < 4 * _ROUNDING
    return bool((follows & (lower == np.median(lower)) & (lower > 0)).mean() >= _CLASS_COVERAGE)


def _piles(counts: NDArray[np.intp]) -> Mask:
    """Find the values that are far commoner than those next to them."""
    piles = counts >= max(FEWEST_TARGETS / 2, _PILE_SHARE * counts.sum())
    for index in np.flatnonzero(piles):
        below = counts[max(index - _PILE_REACH, 0) : index]
        around = np.concatenate([below, counts[index + 1 : index + 1 + _PILE_REACH]])
        piles[index] = len(around) > 0 and counts[index] > _PILE_FACTOR * np.median(around)
    return piles
