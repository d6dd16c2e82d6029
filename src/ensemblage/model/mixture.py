"""The error model that dihedrals, couplings and RDCs share: one σ per data set, and outliers.

A restraint has the density (1 − f)·exp(−m/σ²)/Z(σ) + f·q. Its misfit m is half the squared error,
or the like on a circle. The outliers' share f is inferred per data set. Their density q does not
depend on the structure, so an outlier costs a few kT and does not pull. Which restraints they are
is summed out, which keeps the energy smooth. With plain errors f is 0 and is no parameter.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ensemblage.lanes.functions import exp, log, minimum
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Lanes
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    LaneArray64,
    accumulate,
    any_lane,
    broadcast,
    load,
    select,
    store,
)
from ensemblage.model.observations import Measurements
from ensemblage.model.residuals import Array, Residuals
from ensemblage.model.term import Likelihood, Values

SHARE_RANGE = (0.001, 0.15)
"""Of outliers. Beyond this, whole groups of restraints could be dismissed to unfold the chain."""
FOLDING_SHARE = 1e-15
"""Until errors are fitted. Every restraint then pulls, unless no conformation comes near it."""
WILD = 3.0
"""A value this many times the size that most of its set stay under is a slip, such as 999."""

_ROOT_TAU = math.sqrt(math.tau)
_NEGLIGIBLE = 60.0  # kT: where `exp` stops falling.
_LEAST_DENSITY = 1e-15  # Of outliers, so that its product with a share stays a normal float32.
_SLICE_TRIES = 20  # Each shrinks the interval about twofold; few replicas need over a dozen.
_BESSEL_SWITCH = 3.75


class Errors(NamedTuple):
    """What kernels need to know of the error model."""

    starts: Indices
    """Each data set's first restraint, and then the number of restraints."""
    sigma_rows: Indices
    share_rows: Indices
    """Per data set, its rows of the parameters. Plain errors have no shares."""
    weight: LaneArray32
    outlier_density: LaneArray32
    arc: LaneArray32
    """Per restraint: the share of the circle that its shoulders fill, or 0 if it is no angle."""


class Scale(NamedTuple):
    """One data set's parameters, in the form that each of its restraints needs."""

    sigma: Lanes
    precision: Lanes
    odds: Lanes


@inline
def scale_of(errors: Errors, parameters: LaneArray32, dataset: int) -> Scale:
    sigma, share = load(parameters, errors.sigma_rows[dataset]), broadcast(0.0)
    if len(errors.share_rows):
        share = load(parameters, errors.share_rows[dataset])
    return Scale(sigma, 1.0 / (sigma * sigma), share / (1.0 - share))


@inline
def _area(scale: Scale, arc: float) -> Lanes:
    """Return Z(σ). Von Mises shoulders need e^(−κ)I₀(κ): Abramowitz and Stegun, 9.8.1 and 9.8.2."""
    if arc == 0:
        return scale.sigma * _ROOT_TAU
    kappa = scale.precision * (arc * arc)
    t = minimum(scale.sigma * scale.sigma * (_BESSEL_SWITCH / (arc * arc)), 1.0)
    series = -0.02057706 + t * (0.02635537 + t * (-0.01647633 + t * 0.00392377))
    series = 0.00225319 + t * (-0.00157565 + t * (0.00916281 + t * series))
    shoulders = scale.sigma * (0.39894228 + t * (0.01328592 + t * series))
    if any_lane(kappa < _BESSEL_SWITCH):
        t = kappa * kappa * _BESSEL_SWITCH**-2
        series = 1.2067492 + t * (0.2659732 + t * (0.0360768 + t * 0.0045813))
        bessel = 1.0 + t * (3.5156229 + t * (3.0899424 + t * series))
        shoulders = select(kappa < _BESSEL_SWITCH, bessel * exp(-kappa) * arc, shoulders)
    return (shoulders + (1 - arc)) * math.tau


@inline
def mixed(errors: Errors, restraint: int, scale: Scale, misfit: Lanes) -> tuple[Lanes, Lanes]:
    """Return a restraint's energy, and its probability of being no outlier.

    The energy's derivative by the misfit is that probability over σ².
    """
    energy = misfit * scale.precision
    if len(errors.share_rows) == 0:
        return energy, broadcast(1.0)
    inlier = select(energy < _NEGLIGIBLE, exp(-energy), 0.0)
    outlier = scale.odds * errors.outlier_density[restraint] * _area(scale, errors.arc[restraint])
    return -log(inlier + outlier), inlier / (inlier + outlier)


@inline
def _add_normalisation(errors: Errors, dataset: int, scale: Scale, total: LaneArray64) -> None:
    """Add Σ ln(Z/(1 − f)), with one logarithm for each run of restraints that are alike."""
    end, weight = errors.starts[dataset + 1], 0.0
    for restraint in range(errors.starts[dataset], end):
        arc = errors.arc[restraint]
        weight += errors.weight[restraint]
        if restraint + 1 == end or errors.arc[restraint + 1] != arc:
            accumulate(total, 0, log(_area(scale, arc) * (1.0 + scale.odds)) * weight)
            weight = 0.0


@kernel
def _normalisation(errors: Errors, parameters: LaneArray32, total: LaneArray64) -> None:
    for dataset in range(len(errors.sigma_rows)):
        _add_normalisation(errors, dataset, scale_of(errors, parameters, dataset), total)


@kernel
def _set_energy(
    errors: Errors, dataset: int, parameters: LaneArray32, misfits: LaneArray32, total: LaneArray64
) -> None:
    """Set `total` to one data set's −ln(likelihood)."""
    for lane in range(LANES):
        total[lane] = 0
    scale = scale_of(errors, parameters, dataset)
    _add_normalisation(errors, dataset, scale, total)
    for restraint in range(errors.starts[dataset], errors.starts[dataset + 1]):
        energy, _ = mixed(errors, restraint, scale, load(misfits, restraint))
        accumulate(total, 0, energy * errors.weight[restraint])


@kernel
def _slice_sample(
    errors: Errors,
    parameters: LaneArray32,
    misfits: LaneArray32,
    exponent: Values,
    ranges: Values,
    uniform: Values,
    scratch: LaneArray64,
) -> None:
    """Redraw each σ and share by slice sampling in its logarithm, shrinking from its whole range.

    `ranges` is (data sets, σ and share, 2), and `uniform` (the same two, 1 + tries, LANES).
    """
    energy, level, start, low, high = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for dataset in range(len(errors.sigma_rows)):
        _set_energy(errors, dataset, parameters, misfits, energy)
        for which in range(ranges.shape[1]):
            row = errors.share_rows[dataset] if which else errors.sigma_rows[dataset]
            variates, pending = uniform[dataset, which], LANES
            for lane in range(LANES):
                level[lane] = energy[lane] - math.log1p(-variates[0, lane]) / exponent[lane]
                start[lane] = parameters[row, lane]
                low[lane], high[lane] = ranges[dataset, which, 0], ranges[dataset, which, 1]
            for attempt in range(1, len(variates)):
                for lane in range(LANES):
                    if low[lane] > 0:
                        ratio = high[lane] / low[lane]
                        parameters[row, lane] = low[lane] * ratio ** variates[attempt, lane]
                _set_energy(errors, dataset, parameters, misfits, energy)
                for lane in range(LANES):
                    if low[lane] == 0:  # This replica has its draw.
                        continue
                    if energy[lane] < level[lane]:
                        low[lane], pending = 0, pending - 1
                    else:
                        end = low if parameters[row, lane] < start[lane] else high
                        end[lane], parameters[row, lane] = parameters[row, lane], start[lane]
                if pending == 0:
                    break
            if pending:
                _set_energy(errors, dataset, parameters, misfits, energy)


@kernel
def _inlier_probabilities(
    errors: Errors, parameters: LaneArray32, misfits: LaneArray32, found: LaneArray32
) -> None:
    for dataset in range(len(errors.sigma_rows)):
        scale = scale_of(errors, parameters, dataset)
        for restraint in range(errors.starts[dataset], errors.starts[dataset + 1]):
            store(found, restraint, mixed(errors, restraint, scale, load(misfits, restraint))[1])


@kernel
def _tempering_correction(
    errors: Errors,
    parameters: LaneArray32,
    misfits: LaneArray32,
    weights: LaneArray32,
    exponent: LaneArray32,
    total: LaneArray64,
) -> None:
    """Add Σ (1 − λw)·ln P(each restraint's side), less what no coefficient affects."""
    for dataset in range(len(errors.sigma_rows)):
        scale = scale_of(errors, parameters, dataset)
        for restraint in range(errors.starts[dataset], errors.starts[dataset + 1]):
            misfit, weight = load(misfits, restraint), errors.weight[restraint]
            own = select(load(weights, restraint) > 0.0, misfit * scale.precision, 0.0)
            log_chance = mixed(errors, restraint, scale, misfit)[0] - own
            accumulate(total, 0, log_chance * (1.0 - load(exponent, 0) * weight))


class Mixture(Likelihood):
    """A likelihood with this error model. Any shares follow its other parameters."""

    def __init__(
        self,
        datasets: Sequence[Measurements],
        initial: ArrayLike,
        sigma_rows: ArrayLike,
        sigma_ranges: ArrayLike,
        outlier_density: ArrayLike,
        arc: ArrayLike = 0.0,
        *,
        outliers: bool,
    ) -> None:
        self.datasets = tuple(datasets)
        shares = np.full(len(datasets) * outliers, FOLDING_SHARE)
        self.initial = np.append(initial, shares)
        self._shares = slice(np.size(initial), None)
        weight = np.concatenate([data.weight for data in datasets], dtype=np.float32)
        self.errors = Errors(
            np.cumsum([0, *map(len, datasets)], dtype=np.int32),
            np.array(sigma_rows, np.int32),
            np.arange(np.size(initial), len(self.initial), dtype=np.int32),
            weight,
            np.full_like(weight, np.maximum(outlier_density, _LEAST_DENSITY)),
            np.full_like(weight, arc),
        )
        self.dataset = np.repeat(np.arange(len(datasets), dtype=np.int32), [*map(len, datasets)])
        """Per restraint."""
        self._ranges = np.array(
            [[each, *[SHARE_RANGE] * outliers] for each in np.asarray(sigma_ranges)]
        )

    @abstractmethod
    def misfits(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        """Return m (restraints, LANES) under these parameters."""

    def normalisation(self, parameters: LaneArray32) -> Values:
        total = np.zeros(LANES)
        _normalisation(self.errors, parameters, total)
        return total

    def draw_errors(
        self,
        parameters: LaneArray32,
        misfits: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        """Redraw every σ and share."""
        shares = parameters[self._shares]
        np.maximum(shares, SHARE_RANGE[0], out=shares)
        uniform = rng.random((*self._ranges.shape[:2], 1 + _SLICE_TRIES, LANES))
        scratch = np.empty((5, LANES))
        _slice_sample(self.errors, parameters, misfits, exponent, self._ranges, uniform, scratch)

    def outlier_probabilities(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        if not len(self.errors.share_rows):
            return super().outlier_probabilities(parameters, predicted)
        inliers = np.empty_like(predicted)
        _inlier_probabilities(self.errors, parameters, self.misfits(parameters, predicted), inliers)
        return 1 - inliers

    def with_outliers(self, parameters: LaneArray32, inlier: Array, outlier: Array) -> Array:
        """Mix a probability (restraints, replicas) under the two components."""
        shares = parameters[self._shares]
        return inlier + shares[self.dataset] * (outlier - inlier) if len(shares) else inlier

    def with_shares(
        self, parameters: LaneArray32, reports: list[dict[str, Values]]
    ) -> list[dict[str, Values]]:
        for report, share in zip(reports, parameters[self._shares], strict=False):
            report["outlier_share"] = share.astype(float)
        return reports


class GaussianMixture(Mixture):
    """For measured values. An outlier is Cauchy about zero, as wide as its set's typical size."""

    def __init__(
        self,
        datasets: Sequence[Measurements],
        values: Values,
        sizes: ArrayLike,
        initial: ArrayLike,
        sigma_rows: ArrayLike,
        sigma_ranges: ArrayLike,
        *,
        outliers: bool,
    ) -> None:
        self.value, size = values, np.repeat(sizes, [*map(len, datasets)])
        self._outlier_below = 0.5 + np.arctan(values / size)[:, None] / np.pi
        density = size / (np.pi * (size**2 + values**2))
        super().__init__(datasets, initial, sigma_rows, sigma_ranges, density, outliers=outliers)

    def compared(self, parameters: LaneArray32, calculated: Array) -> Residuals:
        """Outliers are not centred on the calculated value, so the tail is twice the smaller."""
        misfit = calculated - self.value[:, None]
        scores = misfit / parameters[self.errors.sigma_rows[self.dataset]]
        below = self.with_outliers(parameters, special.ndtr(-scores), self._outlier_below)
        above = self.with_outliers(parameters, special.ndtr(scores), 1 - self._outlier_below)
        return Residuals(calculated, misfit, 2 * np.minimum(below, above))


class Inliers:
    """A random choice of the restraints that are no outliers, for updating linear coefficients.

    Given the choice, the errors are Gaussian and the coefficients can be drawn as if there were no
    outliers. That is exact where λ·weight is 1. Elsewhere the choice has the odds of the untempered
    mixture, and a Metropolis test makes up the difference.
    """

    def __init__(
        self,
        likelihood: Mixture,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        self._likelihood, self._parameters, self._predicted = likelihood, parameters, predicted
        self._exponent, self._rng = exponent.astype(np.float32), rng
        self.misfits = likelihood.misfits(parameters, predicted)
        """Under the parameters as they stand."""
        chances = np.empty_like(predicted)
        _inlier_probabilities(likelihood.errors, parameters, self.misfits, chances)
        chosen = rng.random(chances.shape, np.float32) < chances
        self.weights = chosen * likelihood.errors.weight[:, None]
        """(restraints, LANES): each one's weight, or 0 for an outlier."""
        self._standing = self._correction(self.misfits)

    def _correction(self, misfits: LaneArray32) -> Values:
        total, errors = np.zeros(LANES), self._likelihood.errors
        _tempering_correction(
            errors, self._parameters, misfits, self.weights, self._exponent, total
        )
        return total

    def offer(self, proposal: LaneArray32) -> None:
        """Test parameters with new coefficients, from a step that is reversible given `weights`."""
        misfits = self._likelihood.misfits(proposal, self._predicted)
        correction = self._correction(misfits)
        accepted = self._standing - correction <= self._rng.standard_exponential(LANES)
        np.copyto(self._parameters, proposal, where=accepted)
        np.copyto(self.misfits, misfits, where=accepted)
        np.copyto(self._standing, correction, where=accepted)


def tamed(values: Values) -> Values:
    """Put the median in place of wild values, which must not set the range of σ or any prior."""
    limit = WILD * np.quantile(abs(values), 1 - SHARE_RANGE[1])
    return np.where(abs(values) > (limit or np.inf), np.median(values), values)
