"""Distances of which a few are wrong: a narrow error model mixed with a broad one.

Each restraint is an outlier with a probability f that is inferred, as is the outliers' width.
Which restraints they are is summed out, so the energy stays smooth and nothing need be sampled
per restraint. One that is far off then costs a few kT and hardly pulls. Bounds have a third
component, the hump of `bound_distribution.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import exp, log, maximum, minimum
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Lanes
from ensemblage.lanes.vector import (
    LaneArray32,
    LaneArray64,
    accumulate,
    broadcast,
    load,
    select,
    store,
)
from ensemblage.model.bound_distribution import SLACK_RANGE, hump, hump_rates
from ensemblage.model.distances import (
    BOUNDS_SIGMA_RANGE,
    CALIBRATION_RANGE,
    SIGMA_RANGE,
    Bounded,
    Lognormal,
)
from ensemblage.model.mixture import SHARE_RANGE
from ensemblage.model.pair_sums import PairSums, add_gradient, pair_sums, predict
from ensemblage.model.residuals import Residuals
from ensemblage.model.term import Likelihood, Term, Values
from ensemblage.model.workspace import DISTANCES, WITH_GRADIENT, MoveFootprint, Workspace, members

WIDTH_RANGE = (0.5, 1.5)
"""Of the outliers' ln(distance). A wrong assignment is typically off by a factor of three."""
LIMITS_SIGMA_RANGE = (0.05, BOUNDS_SIGMA_RANGE[1])
"""Lists of limits are edited until some structure meets them, so they understate their error."""

_SIGMA, _LOG_CALIBRATION, _SHARE, _WIDTH, _SLACK = range(5)
_TYPICAL_SHARE = 0.005
_LONG_STEPS = 0.2  # The share of Metropolis steps that suit a replica still far from settled.
_ROOT_TAU = math.sqrt(math.tau)


class _Restraints(NamedTuple):
    log_lower: LaneArray32
    log_upper: LaneArray32
    weight: LaneArray32
    hump_rate: LaneArray32


class _Table(NamedTuple):
    sums: PairSums
    restraints: _Restraints
    parameters: LaneArray32


class _Errors(NamedTuple):
    log_calibration: Lanes
    sigma: Lanes
    width: Lanes
    precision: Lanes
    outlier_precision: Lanes
    odds: Lanes
    slack: Lanes


@inline
def _errors(parameters: LaneArray32) -> _Errors:
    sigma, width, share = (
        load(parameters, _SIGMA),
        load(parameters, _WIDTH),
        load(parameters, _SHARE),
    )
    precisions = 1.0 / (sigma * sigma), 1.0 / (width * width)
    odds, slack = share / (1.0 - share), load(parameters, _SLACK)
    return _Errors(load(parameters, _LOG_CALIBRATION), sigma, width, *precisions, odds, slack)


@inline
def _mixture(
    restraints: _Restraints, index: int, log_distance: Lanes, errors: _Errors
) -> tuple[Lanes, Lanes, Lanes]:
    """Return a restraint's energy, its slope by ln d, and its probability of being an outlier."""
    lower, upper = restraints.log_lower[index], restraints.log_upper[index]
    scaled = log_distance + errors.log_calibration
    excess = scaled - minimum(maximum(scaled, lower), upper)
    top = (upper - lower) * np.float32(1 / _ROOT_TAU)
    odds = errors.odds * (top + errors.sigma) / (top + errors.width)
    narrow, broad = (
        0.5 * excess * excess * errors.precision,
        0.5 * excess * excess * errors.outlier_precision,
    )
    density, rise, rate = exp(broad - narrow), broadcast(0.0), restraints.hump_rate[index]
    if rate > 0:
        height, slope = hump(scaled - lower, rate)
        scale = errors.slack * (top + errors.sigma) * _ROOT_TAU
        density = density * (1.0 - errors.slack) + height * scale
        rise = slope * scale
    inverse = 1.0 / (density + odds)
    outlier = odds * inverse
    precision = errors.precision + outlier * (errors.outlier_precision - errors.precision)
    energy = select(errors.odds > 0.0, broad + log(inverse), narrow)
    return energy, excess * precision - rise * inverse, outlier


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    errors = _errors(table.parameters)
    predict(table.sums, workspace, scope)
    for index in members(table.sums.scopes, scope):
        weight = workspace.strength[DISTANCES] * table.restraints.weight[index]
        energy, slope, _ = _mixture(
            table.restraints, index, load(table.sums.log_distances, index), errors
        )
        accumulate(workspace.energy, DISTANCES, energy * weight)
        store(table.sums.slopes, index, slope * weight)
    if scope == WITH_GRADIENT:
        add_gradient(table.sums, workspace)


@kernel
def _misfit(
    restraints: _Restraints,
    predicted: LaneArray32,
    parameters: LaneArray32,
    total: LaneArray64,
    outliers: LaneArray32,
) -> None:
    errors = _errors(parameters)
    for index in range(len(predicted)):
        energy, _, outlier = _mixture(restraints, index, load(predicted, index), errors)
        accumulate(total, 0, energy * restraints.weight[index])
        if len(outliers):
            store(outliers, index, outlier)


class WithOutliers(Likelihood):
    """Wraps a plain distance likelihood, whose two parameters come first."""

    def __init__(self, plain: Lognormal | Bounded) -> None:
        self.plain, self.datasets = plain, plain.datasets
        # With no outliers at first, every restraint pulls until the chain has folded.
        self.initial = np.append(plain.initial, [0, WIDTH_RANGE[0], 0])
        limits = plain.log_lower, plain.log_upper
        columns = *limits, plain.data.weight, hump_rates(*limits)
        self._restraints = _Restraints(*(column.astype(np.float32) for column in columns))
        measured = isinstance(plain, Lognormal)
        self._ranges = {
            # The calibration goes first, as the length of its step depends on σ.
            **({_LOG_CALIBRATION: tuple(np.log(CALIBRATION_RANGE))} if measured else {}),
            _SIGMA: SIGMA_RANGE if measured else LIMITS_SIGMA_RANGE,
            _SHARE: SHARE_RANGE,
            _WIDTH: WIDTH_RANGE,
            **({_SLACK: SLACK_RANGE} if self._restraints.hump_rate.any() else {}),
        }

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        sums = pair_sums(self.plain.data, reach, predicted)
        return Term(_evaluate, _Table(sums, self._restraints, parameters))

    def normalisation(self, parameters: LaneArray32) -> Values:
        inliers = np.log1p(-parameters[_SHARE], dtype=float)
        return self.plain.normalisation(parameters[:_SHARE]) - self.plain.count * inliers

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        """Take a Metropolis step in each parameter, on the scale where its prior is flat."""
        if not parameters[_SHARE].all():  # The first time, start from the plain model's fit.
            for _ in range(3):
                self.plain.resample(parameters[:_SHARE], predicted, exponent, rng)
            parameters[_SIGMA] = np.clip(parameters[_SIGMA], *self._ranges[_SIGMA])
            parameters[_SHARE] = _TYPICAL_SHARE
        steps = self._step_sizes(parameters, exponent) * rng.standard_normal(parameters.shape)
        steps[rng.random(steps.shape) < _LONG_STEPS] *= 5
        allowances = rng.standard_exponential(steps.shape) / exponent
        current = self._energy(parameters, predicted)
        for row, (low, high) in self._ranges.items():
            before = parameters[row].copy()
            linear = row in (_LOG_CALIBRATION, _SLACK)
            value = before + steps[row] if linear else before * np.exp(steps[row])
            parameters[row] = np.where((low <= value) & (value <= high), value, before)
            proposed = self._energy(parameters, predicted)
            accepted = proposed - current < allowances[row]
            parameters[row] = np.where(accepted, parameters[row], before)
            current = np.where(accepted, proposed, current)

    def _step_sizes(self, parameters: LaneArray32, exponent: Values) -> Values:
        """Return about two deviations of each conditional; no step may depend on its own row."""
        count = 1 + exponent * self.plain.count
        # Bounds tell σ only through the few restraints that press against them.
        telling = count if _LOG_CALIBRATION in self._ranges else count**0.6
        outliers = 1 + count * _TYPICAL_SHARE
        calibration = count / parameters[_SIGMA] ** 2
        return 2 / np.sqrt([2 * telling, calibration, outliers, 2 * outliers, 2 * count])

    def _energy(self, parameters: LaneArray32, predicted: LaneArray32) -> Values:
        total = self.normalisation(parameters)
        _misfit(self._restraints, predicted, parameters, total, predicted[:0])
        return total

    def outlier_probabilities(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        outliers = np.empty_like(predicted)
        _misfit(self._restraints, predicted, parameters, np.zeros(LANES), outliers)
        return outliers

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        narrow, broad = (
            self.plain.residuals(parameters[[width, _LOG_CALIBRATION]], predicted)
            for width in (_SIGMA, _WIDTH)
        )
        tail = narrow.tail * (1 - np.outer(self._restraints.hump_rate > 0, parameters[_SLACK]))
        return narrow._replace(tail=tail + parameters[_SHARE] * (broad.tail - tail))

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        (plain,) = self.plain.report(parameters[:_SHARE])
        share, width, slack = parameters[_SHARE:].astype(float)
        named = {"outlier_share": share, "outlier_sigma": width}
        return [plain | named | ({"slack_share": slack} if _SLACK in self._ranges else {})]


def allow_outliers(likelihood: Likelihood) -> Likelihood:
    """Wrap the likelihood of NOEs. Links have no outliers, and other data their own mixture."""
    noes = isinstance(likelihood, Lognormal | Bounded) and likelihood.data.model != "link"
    return WithOutliers(likelihood) if noes else likelihood  # type: ignore[arg-type]


def without_outliers(likelihood: Likelihood) -> Likelihood:
    return likelihood.plain if isinstance(likelihood, WithOutliers) else likelihood
