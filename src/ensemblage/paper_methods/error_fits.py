"""Distributions fitted to the errors of measured distances (Nilges 2008, sections 4.2–4.3)."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from ensemblage.formats.potential import RANGES
from ensemblage.model.potentials import SoftSquare
from ensemblage.model.term import Values

BIN = 0.1
"""Å, as in the paper."""
SLOPE_RANGE = (0.1, 50.0)
"""kT/Å. A few outliers cannot fix an asymptote, and without any slope no chain would fold."""
SWITCH_RANGE = (0.05, 10.0)
"""Å."""
DECISIVE = 2.0
"""Standard errors by which one distribution must beat the other to be called better."""

_LEAST_DEVIATION = 1e-3  # Å, or in the logarithm: the precision of a coordinate.
_GRID = np.sinh(np.linspace(-1, 1, 2001) * np.arcsinh(200 / 0.01)) * 0.01
"""Å from the centre: fine there, and out to where the least slope has left nothing."""


class DistanceErrors(NamedTuple):
    """Per restraint: the measured and the true distance in Å, and its share of one measurement."""

    observed: Values
    reference: Values
    weight: Values

    @property
    def errors(self) -> Values:
        """The true distance minus the measured one, as in the paper's Figure 4."""
        return self.reference - self.observed

    @property
    def log_ratios(self) -> Values:
        return np.log(self.observed / self.reference)

    def calibrated(self) -> "DistanceErrors":
        """Scale the true distances to the geometric mean of the measured ones."""
        gamma = np.exp(np.average(self.log_ratios, weights=self.weight))
        return self._replace(reference=gamma * self.reference)


@dataclass(frozen=True, eq=False)
class ErrorDistribution:
    sample: DistanceErrors
    calibrated: DistanceErrors
    """With each data set's calibration taken out. The potential is fitted to this."""
    potential: SoftSquare
    summary: dict[str, Any]
    """What summary.json holds."""


def pooled(samples: Iterable[DistanceErrors]) -> DistanceErrors:
    return DistanceErrors(*map(np.concatenate, zip(*samples, strict=True)))


class Normal(NamedTuple):
    mean: float
    sd: float

    def log_density(self, values: Values) -> Values:
        return -0.5 * ((values - self.mean) / self.sd) ** 2 - np.log(np.sqrt(2 * np.pi) * self.sd)


def fit_normal(values: Values, weight: Values) -> Normal:
    mean = np.average(values, weights=weight)
    variance = np.average((values - mean) ** 2, weights=weight)
    return Normal(float(mean), max(float(np.sqrt(variance)), _LEAST_DEVIATION))


def compare(sample: DistanceErrors) -> dict[str, Any]:
    """Fit a Gaussian and a lognormal, and score both as densities of the measured distance.

    Each has two parameters, so their likelihoods compare directly (Vuong 1989).
    """
    observed, _, weight = sample
    gaussian, lognormal = fit_normal(sample.errors, weight), fit_normal(sample.log_ratios, weight)
    by_gaussian = gaussian.log_density(sample.errors)
    by_lognormal = lognormal.log_density(sample.log_ratios) - np.log(observed)
    gain = fit_normal(by_lognormal - by_gaussian, weight)
    error = gain.sd / np.sqrt(weight.sum())
    winner = "lognormal" if gain.mean > 0 else "gaussian"
    return {
        "evaluated": len(weight),
        "gaussian": gaussian._asdict() | {"log_likelihood": np.average(by_gaussian, None, weight)},
        "lognormal": {
            "gamma": np.exp(lognormal.mean),
            "sigma": lognormal.sd,
            "log_likelihood": np.average(by_lognormal, None, weight),
        },
        "lognormal_gain": {"mean": gain.mean, "standard_error": error},
        "better": winner if abs(gain.mean) > DECISIVE * error else "neither",
    }


def histogram(values: Values, weight: Values, width: float = BIN) -> tuple[Values, Values]:
    """Return the centres of bins at multiples of the width, and the density in each."""
    bins = np.rint(values / width).astype(int)
    counts = np.bincount(bins - bins.min(), weight)
    return (bins.min() + np.arange(len(counts))) * width, counts / (weight.sum() * width)


def negative_log_density(potential: SoftSquare, errors: Values) -> Values:
    """Return the potential, raised so that its exponential integrates to one."""
    log_area = special.logsumexp(-potential.energy(potential.centre + _GRID), b=np.gradient(_GRID))
    return potential.energy(errors) + log_area


def fit_soft_square(errors: Values, weight: Values) -> SoftSquare:
    """Fit the curve to the negative logarithm of the distribution, by maximum likelihood.

    Unlike least squares on a histogram, that lets empty bins count, and needs no bin width.
    """
    low, centre, high = np.quantile(errors, [0.16, 0.5, 0.84])
    width = max((high - low) / 2, _LEAST_DEVIATION)
    scales = np.log([RANGES["weight"], SWITCH_RANGE, SWITCH_RANGE, SLOPE_RANGE, SLOPE_RANGE])
    bounds = np.vstack([RANGES["centre"], scales + [1e-9, -1e-9]])  # noqa: RUF005

    def curve(point: Values) -> SoftSquare:
        return SoftSquare(float(point[0]), *np.exp(point[1:]).tolist())

    def cost(point: Values) -> float:
        return float(np.average(negative_log_density(curve(point), errors), weights=weight))

    fits = []
    for below, above in product((0.5, 2.0), repeat=2):
        guess = [0.5 / width**2, below * width, above * width, 1 / width, 1 / width]
        start = np.clip([centre, *np.log(guess)], *bounds.T)
        fits.append(optimize.minimize(cost, start, method="L-BFGS-B", bounds=bounds))
    return curve(min(fits, key=lambda fit: fit.fun).x)
