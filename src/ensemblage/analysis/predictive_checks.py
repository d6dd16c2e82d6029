"""Posterior predictive checks: do a data set's errors look as its error model says they should?

Under its own error model, any datum can be turned into a standard normal score. Data replicated
from a posterior draw are then simply fresh normal scores, whatever the type of the data.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from ensemblage.model.residuals import Array, Residuals

FALSE_ALARMS = 0.01
"""The share of sound data sets that may fail, which the checks divide among themselves."""
FEWEST_CHECKED = 10
"""Measurements in a data set."""

_SMALLEST_TAIL = 1e-12  # Seven deviations. The von Mises tail is not resolved beyond it.
_REPLICATES = 2000  # Enough to resolve each check's share of the false alarms.


class DatasetPattern(NamedTuple):
    """What the checks know of a data set besides its scores."""

    residues: sparse.csr_array
    """(residues, restraints): 1 where a restraint names a residue."""
    ranges: NDArray[np.int32] | None
    """For distances, each one's class by separation in sequence."""
    calculated: Array | None
    """(restraints, draws), where the data are values rather than limits."""
    unit: str = "value"


class _Check(NamedTuple):
    name: str
    discrepancy: Callable[[Array], Array]
    """From scores (restraints, draws), one number per draw; the larger, the worse."""
    complaint: str


def normal_scores(residuals: Residuals, rng: np.random.Generator) -> Array:
    """Transform misfits to standard normals. Where in its range a value lies is left to chance.

    So limits are judged only by how they are broken: nobody claims to centre them on the truth.
    """
    inside, tail = residuals.misfit == 0, residuals.tail
    tail = np.where(inside, tail + (1 - tail) * rng.random(tail.shape), tail)
    side = np.where(inside, rng.random(tail.shape) - 0.5, residuals.misfit)
    return np.copysign(special.ndtri(np.maximum(tail, _SMALLEST_TAIL) / 2), side)


def _standardised(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    return centred / np.sqrt(np.square(centred).mean(axis=0) + 1e-30)


def _unevenness(groups: sparse.csr_array, values: Array) -> Array:
    """Return the χ² per group of how the means of some values differ between groups."""
    sizes = groups.sum(axis=1)
    sums = groups @ _standardised(values)
    return (np.square(sums[sizes > 0]) / sizes[sizes > 0, None]).mean(axis=0)


def _checks(layout: DatasetPattern) -> list[_Check]:
    checks = [
        _Check(
            "size",
            lambda scores: np.square(scores).mean(axis=0),
            "the errors are larger than the error model allows",
        ),
        _Check(
            "tails",
            lambda scores: np.square(np.square(_standardised(scores))).mean(axis=0),
            "a few errors are far larger than the rest",
        ),
        _Check(
            "residues",
            lambda scores: _unevenness(layout.residues, np.square(scores)),
            "the errors cluster on some residues",
        ),
    ]
    if layout.ranges is not None and np.ptp(layout.ranges) > 0:
        classes = sparse.csr_array(np.unique(layout.ranges)[:, None] == layout.ranges, dtype=float)
        checks.append(
            _Check(
                "range",
                lambda scores: _unevenness(classes, np.square(scores)),
                "the size of the errors depends on the separation in sequence",
            )
        )
    if layout.calculated is not None:
        calculated = _standardised(layout.calculated)
        checks += [
            _Check(
                "bias",
                lambda scores: _unevenness(layout.residues, scores),
                "restraints on one residue tend to err the same way",
            ),
            _Check(
                "skew",
                lambda scores: abs((np.square(z := _standardised(scores)) * z).mean(axis=0)),
                "the large errors lie mostly to one side",
            ),
            _Check(
                "trend",
                lambda scores: abs((_standardised(scores) * calculated).mean(axis=0)),
                f"the errors rise or fall with the {layout.unit}",
            ),
        ]
    return checks


def predictive_checks(
    scores: Array, layout: DatasetPattern, rng: np.random.Generator
) -> dict[str, Any]:
    """Check scores (restraints, draws). `passed` is None where there are too few to judge."""
    if len(scores) < FEWEST_CHECKED:
        return {"passed": None, "verdict": "too few restraints to check", "checks": {}}
    checks = _checks(layout)
    threshold, rounds = FALSE_ALARMS / len(checks), -(-_REPLICATES // scores.shape[1])
    replicates = (rng.standard_normal(scores.shape, np.float32) for _ in range(rounds))
    replicated = np.hstack([[check.discrepancy(each) for check in checks] for each in replicates])
    rows, complaints = {}, []
    for check, null in zip(checks, replicated, strict=True):
        observed = check.discrepancy(scores)
        # Replicates are distributed nearly alike in every draw, so each draw meets all of them.
        p = 1 - np.searchsorted(np.sort(null), observed).mean() / len(null)
        rows[check.name] = {"observed": observed.mean(), "replicated": null.mean(), "p": p}
        if p < threshold:
            complaints.append(check.complaint)
    verdict = "; ".join(complaints) or "the errors look as the error model expects"
    return {"passed": not complaints, "verdict": verdict, "threshold": threshold, "checks": rows}
