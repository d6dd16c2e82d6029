"""The iterated extended Kalman filter (Nilges 2008, section 3.2), on arrays.

A sweep linearises the observations about the present mean and introduces them in turn, starting
from the prior. No observation is thus counted twice, which is what makes a filter's covariance
collapse. An observation that is only a range enters as the measurement that would move the mean
and variance just as the range does (expectation propagation; Minka 2001).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

Values = NDArray[np.float64]

MOST_SWEEPS = 100
TOLERANCE = 0.1
"""The mean has settled once it wants to move by less than this many of its standard deviations,
as a root mean square, and no one unknown by ten times as many. Contacts that come and go keep
that of a protein near 0.04."""
LARGEST_MISFIT = 3.0
"""χ² per measurement beyond which the mean contradicts the errors that were assumed."""

_BLOCK = 128  # Observations introduced together: enough for matrix products to run at full speed.
_RENEWAL = 0.7  # The share of a range's measurement that a sweep replaces; all of it oscillates.
_NEGLIGIBLE = 1e-6  # A range that counts for less than this share of a measurement is left out.
_CALM_SWEEPS = 3  # In a row, since the ranges' measurements lag behind the mean.
_FAR = 40.0  # Standard deviations, at which a limit is as good as infinite.


class Gaussian(NamedTuple):
    mean: Values
    covariance: Values


class Observations(NamedTuple):
    """z = h(x) + noise (Eq. 9), where z is known to lie between two limits that may coincide."""

    keys: NDArray[np.int64]
    """Numbers that tell the observations apart from one sweep to the next."""
    value: Values
    jacobian: NDArray[np.floating]
    """h and its derivatives (observations, unknowns) at the point of linearisation."""
    lower: Values
    upper: Values
    deviation: Values


class Filtered(NamedTuple):
    estimate: Gaussian
    shifts: Values
    """Per sweep, how far the mean still wanted to move, in standard deviations."""
    misfit: float
    """χ² at the mean, per measurement or violated range."""
    divergence: str | None
    """Why the estimate is not to be trusted, if so."""


class _Measurements(NamedTuple):
    """What stands for each observation, in a form that allows a precision of zero."""

    keys: NDArray[np.int64]
    precision: Values
    weighted: Values
    """The measured value times its precision."""


def update(
    estimate: Gaussian, jacobian: NDArray[np.floating], observed: Values, variance: Values
) -> Gaussian:
    """Introduce measurements of `jacobian @ x` with independent errors (Eq. 10), block by block."""
    mean, covariance = estimate.mean.copy(), estimate.covariance.copy()
    for first in range(0, len(observed), _BLOCK):
        block = slice(first, first + _BLOCK)
        rows = jacobian[block].astype(float)
        cross = rows @ covariance
        factor = linalg.cholesky(cross @ rows.T + np.diag(variance[block]), lower=True)
        innovation = observed[block] - rows @ mean
        # The gain K is gainᵀ factor⁻¹. In this form the covariance stays exactly symmetric.
        gain = linalg.solve_triangular(factor, cross, lower=True)
        mean += gain.T @ linalg.solve_triangular(factor, innovation, lower=True)
        covariance -= gain.T @ gain
    return Gaussian(mean, covariance)


def equivalent_measurements(
    mean: Values, variance: Values, lower: Values, upper: Values, deviation: Values
) -> tuple[Values, Values]:
    """Return the precision, and value × precision, that act on a normal variable as a range does.

    The range's likelihood is 1 between its limits, with Gaussian shoulders of this deviation.
    """
    noise = deviation**2
    total = variance + noise
    lower = np.maximum(lower, np.minimum(mean, upper) - _FAR * np.sqrt(total))
    upper = np.minimum(upper, np.maximum(mean, lower) + _FAR * np.sqrt(total))
    # Either shoulder is a truncated normal in the distance past its limit.
    past = np.array([mean - upper, lower - mean])
    centre, width = past * noise / total, np.sqrt(variance * noise / total)
    log_tail = special.log_ndtr(centre / width)
    hazard = np.exp(-0.5 * (centre / width) ** 2 - log_tail) / np.sqrt(2 * np.pi)
    first = centre + width * hazard
    second = width**2 + centre * first
    log_shoulders = log_tail + 0.5 * (np.log(noise / total) - past**2 / total)
    log_near = special.log_ndtr(-past.max(axis=0) / np.sqrt(variance))
    log_far = special.log_ndtr(past.min(axis=0) / np.sqrt(variance))
    with np.errstate(divide="ignore"):
        log_top = log_near + np.log(-np.expm1(np.minimum(log_far - log_near, 0)))
    shares = special.softmax(np.vstack([log_shoulders, log_top]), axis=0)[:2]
    # These are the first two derivatives of ln(evidence) by the mean, the second one negated.
    slope = (shares[1] * first[1] - shares[0] * first[0]) / noise
    curvature = slope**2 + (shares * (noise - second)).sum(axis=0) / noise**2
    curvature = np.clip(curvature, 0, 1 / total)
    kept = 1 - variance * curvature
    return curvature / kept, (mean * curvature + slope) / kept


def _carry_over(earlier: _Measurements, found: Observations) -> _Measurements:
    """Keep what stood for an observation before. A new one is taken as known to its own error."""
    limits = found.lower, found.upper, found.deviation
    precision, weighted = equivalent_measurements(found.value, found.deviation**2, *limits)
    _, old, new = np.intersect1d(earlier.keys, found.keys, True, return_indices=True)
    ranges = found.lower[new] < found.upper[new]
    old, new = old[ranges], new[ranges]
    precision[new], weighted[new] = earlier.precision[old], earlier.weighted[old]
    return _Measurements(found.keys, precision, weighted)


def _sweep(
    prior: Gaussian, found: Observations, measured: _Measurements
) -> tuple[Gaussian, _Measurements]:
    """Filter about the origin, and then revise each range in the light of all else."""
    _, precision, weighted = measured
    used = np.flatnonzero(precision * found.deviation**2 > _NEGLIGIBLE)
    innovations = weighted[used] / precision[used] - found.value[used]
    estimate = update(prior, found.jacobian[used], innovations, 1 / precision[used])

    ranges = np.flatnonzero(found.lower < found.upper)
    rows = found.jacobian[ranges]
    mean = found.value[ranges] + rows @ estimate.mean
    variance = np.maximum(np.einsum("ij,ij->i", rows @ estimate.covariance, rows), 1e-12)
    without = variance / np.maximum(1 - variance * precision[ranges], 1e-6)
    revised = equivalent_measurements(
        without * (mean / variance - weighted[ranges]),
        without,
        found.lower[ranges],
        found.upper[ranges],
        found.deviation[ranges],
    )
    both = np.array([precision, weighted])
    both[:, ranges] += _RENEWAL * (np.array(revised) - both[:, ranges])
    return estimate, _Measurements(found.keys, *both)


def run_filter(
    linearise: Callable[[Values], tuple[Gaussian, Observations]],
    start: Values,
    reach: Values | float = np.inf,
    tolerance: float = TOLERANCE,
    stop: Callable[[], bool] = lambda: False,
) -> Filtered:
    """Sweep until the mean settles.

    `linearise` returns the prior and the observations as they look from a point. `reach` is how
    far each unknown may be expected to move before that view goes stale.
    """
    point = start.astype(float)
    shifts: list[float] = []
    measured = _Measurements(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
    least_drag = np.broadcast_to(reach, point.shape) ** -2.0
    drag, step = least_drag, np.zeros_like(point)
    deviations = np.full_like(point, np.inf)
    for _ in range(MOST_SWEEPS):
        prior, found = linearise(point)
        if not (np.isfinite(found.value).all() and np.isfinite(found.jacobian).all()):
            reason = f"in sweep {len(shifts) + 1} the predictions are no longer finite"
            return Filtered(Gaussian(start, prior.covariance), np.array(shifts), np.inf, reason)
        about_point = Gaussian(prior.mean - point, prior.covariance)
        estimate, measured = _sweep(about_point, found, _carry_over(measured, found))
        wanted, covariance = estimate
        shift = wanted @ linalg.solve(covariance, wanted, assume_a="pos") / len(point)
        earlier, deviations = deviations, np.sqrt(covariance.diagonal())
        shift += np.mean((1 - deviations / earlier) ** 2)
        shifts.append(max(np.sqrt(shift), np.max(abs(wanted) / deviations) / 10))
        settled = max(shifts[-_CALM_SWEEPS:]) < tolerance
        if settled or stop():
            break
        # Levenberg–Marquardt, with more drag on each unknown that swings to and fro.
        last, step = step, linalg.solve(np.eye(len(point)) + covariance * drag, wanted)
        swinging = step * last < -0.25 * last**2
        drag = np.where(
            swinging, 2 * drag + 0.5 / deviations**2, np.maximum(0.8 * drag, least_drag)
        )
        step /= np.max(abs(step) / reach, initial=1.0)
        point = point + step
    errors = (found.value - np.clip(found.value, found.lower, found.upper)) / found.deviation
    misfit = float(errors @ errors) / max(int(np.count_nonzero(errors)), 1)
    divergence = None
    if not settled:
        divergence = (
            f"after {len(shifts)} sweeps the mean still moves by {max(shifts[-_CALM_SWEEPS:]):.2g} "
            "of its standard deviations"
        )
    elif misfit > LARGEST_MISFIT:
        divergence = (
            f"the mean misses the data by {np.sqrt(misfit):.2g} times their errors, yet they no "
            "longer move it"
        )
    return Filtered(Gaussian(point, covariance), np.array(shifts), misfit, divergence)
