"""Distance restraints: r⁻⁶-summed distances, with errors that are Gaussian in their logarithm.

A target or an intensity is lognormal about γ times the model's distance (Nilges 2008, Eq. 14).
A pair of bounds has the same shoulders on either side of a flat top, and no calibration.
"""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import maximum, minimum
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import (
    LaneArray32,
    accumulate,
    load,
    store,
)
from ensemblage.model.nuisance import draw_normal, draw_sigma, update_sigma
from ensemblage.model.observations import Distances
from ensemblage.model.pair_sums import PairSums, add_gradient, pair_sums, predict
from ensemblage.model.residuals import Array, Residuals, gaussian_tail
from ensemblage.model.term import Likelihood, Term, Values
from ensemblage.model.workspace import DISTANCES, WITH_GRADIENT, MoveFootprint, Workspace, members

SIGMA_RANGE = (0.02, 1.0)
"""Of ln(distance). No NOE gives a distance to 2%, and one that is off by e says nothing."""
BOUNDS_SIGMA_RANGE = (0.02, 0.3)
CALIBRATION_RANGE = (0.5, 2.0)
CONTACT_DISTANCE = 1.8
"""Å: the lower bound where none is given, since protons come no closer."""
FAR_DISTANCE = 100.0
"""Å: the upper bound where only a lower one is given."""
TYPICAL_DISTANCE = 3.5
"""Å: what the median intensity stands for at a calibration of 1."""

_SIGMA, _LOG_CALIBRATION = 0, 1


class _Table(NamedTuple):
    sums: PairSums
    log_lower: LaneArray32
    log_upper: LaneArray32
    weight: LaneArray32
    parameters: LaneArray32


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    sigma = load(table.parameters, _SIGMA)
    log_calibration = load(table.parameters, _LOG_CALIBRATION)
    precision = workspace.strength[DISTANCES] / (sigma * sigma)
    predict(table.sums, workspace, scope)
    for restraint in members(table.sums.scopes, scope):
        scaled = load(table.sums.log_distances, restraint) + log_calibration
        nearest = minimum(maximum(scaled, table.log_lower[restraint]), table.log_upper[restraint])
        slope = (scaled - nearest) * precision * table.weight[restraint]
        accumulate(workspace.energy, DISTANCES, 0.5 * slope * (scaled - nearest))
        store(table.sums.slopes, restraint, slope)
    if scope == WITH_GRADIENT:
        add_gradient(table.sums, workspace)


class _DistanceLikelihood(Likelihood):
    def __init__(self, data: Distances, lower: Values, upper: Values) -> None:
        self.datasets = (data,)
        self.data = data
        self.count = data.weight.sum()
        self.log_lower, self.log_upper = np.log(lower), np.log(upper)

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        table = _Table(
            pair_sums(self.data, reach, predicted),
            self.log_lower.astype(np.float32),
            self.log_upper.astype(np.float32),
            self.data.weight.astype(np.float32),
            parameters,
        )
        return Term(_evaluate, table)

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        lower, upper = self.log_lower[:, None], self.log_upper[:, None]
        scaled = predicted + parameters[_LOG_CALIBRATION]
        excess, distances = scaled - np.clip(scaled, lower, upper), np.exp(predicted)
        tail = gaussian_tail(excess, parameters[_SIGMA], upper - lower)
        return Residuals(distances, -distances * np.expm1(-excess), tail)

    def calculated(self, parameters: LaneArray32, predicted: LaneArray32) -> Array:
        return np.exp(predicted)

    def deviations(self, predicted: LaneArray32, calculated: Array) -> Array:
        """Limits count as the file gives them; values alone, once each model is calibrated."""
        data = self.data
        if data.has_limits:
            beyond = np.fmax(data.lower[:, None] - calculated, calculated - data.upper[:, None])
            return np.fmax(beyond, 0)
        excess = predicted - np.clip(predicted, self.log_lower[:, None], self.log_upper[:, None])
        if data.is_measured:
            excess -= np.average(excess, axis=0, weights=data.weight)
        return abs(calculated * np.expm1(-excess))


class Lognormal(_DistanceLikelihood):
    """Measured distances or intensities. `predicted` holds ln(distance)."""

    initial = np.array([0.2, 0.0])

    def __init__(self, data: Distances) -> None:
        # Intensities are lognormal exactly when the distances that they imply are (section 4.3).
        self.power, self.unit = 1.0, 1.0
        if data.model == "intensity":
            self.power, self.unit = -6.0, float(np.median(data.target)) * TYPICAL_DISTANCE**6
        distances = (data.target / self.unit) ** (1 / self.power)
        super().__init__(data, distances, distances)

    def normalisation(self, parameters: LaneArray32) -> Values:
        return self.count * np.log(np.sqrt(2 * np.pi) * parameters[_SIGMA].astype(float))

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        ratios = self.log_upper[:, None] - predicted
        mean = self.data.weight @ ratios / self.count
        scatter = self.data.weight @ np.square(ratios) - self.count * mean**2
        count = exponent * self.count
        log_range = (np.log(CALIBRATION_RANGE[0]), np.log(CALIBRATION_RANGE[1]))
        drawn = draw_normal(mean, parameters[_SIGMA] / np.sqrt(count), log_range, rng)
        chi_squared = scatter + self.count * (drawn - mean) ** 2
        parameters[_LOG_CALIBRATION] = drawn
        parameters[_SIGMA] = draw_sigma(count, exponent * chi_squared, SIGMA_RANGE, rng)

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        sigma, log_calibration = parameters.astype(float)
        gamma = self.unit * np.exp(self.power * log_calibration)
        return [{"sigma": abs(self.power) * sigma, "gamma": gamma}]


class Bounded(_DistanceLikelihood):
    """Bounds, as a density of where an interval of known width lies on the logarithmic axis.

    That density is flat while the interval holds the distance and has Gaussian shoulders, so it
    integrates to ln(upper/lower) + √(2π)σ. A looser bound is only ever weaker evidence.
    """

    initial = np.array([0.1, 0.0])

    def __init__(self, data: Distances) -> None:
        upper = np.where(np.isnan(data.upper), data.target, data.upper)
        upper = np.where(np.isnan(upper), FAR_DISTANCE, upper)
        # A sum over several pairs can be shorter than any one contact.
        closest = CONTACT_DISTANCE * np.diff(data.starts) ** (-1 / 6)
        lower = np.where(data.lower > CONTACT_DISTANCE, data.lower, closest)
        if data.model == "link":
            lower = np.where(data.lower > 0, data.lower, closest)
        super().__init__(data, np.minimum(lower, upper), upper)
        self.widths, which = np.unique(self.log_upper - self.log_lower, return_inverse=True)
        self.width_counts = np.bincount(which, data.weight)

    def _log_normaliser(self, sigma: Values) -> Values:
        return self.width_counts @ np.log(self.widths[:, None] + np.sqrt(2 * np.pi) * sigma)

    def normalisation(self, parameters: LaneArray32) -> Values:
        return self._log_normaliser(parameters[_SIGMA].astype(float))

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        excess = predicted - np.clip(predicted, self.log_lower[:, None], self.log_upper[:, None])
        chi_squared = self.data.weight @ np.square(excess)
        parameters[_SIGMA] = update_sigma(
            parameters[_SIGMA].astype(float),
            lambda sigma: exponent * (chi_squared / (2 * sigma**2) + self._log_normaliser(sigma)),
            exponent * self.count,
            BOUNDS_SIGMA_RANGE,
            rng,
        )

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        return [{"sigma": parameters[_SIGMA].astype(float)}]
