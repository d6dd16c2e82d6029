"""The four potentials that annealing can put on NOE distances (Nilges 2008, section 4).

The log-harmonic one is the posterior's own likelihood. The flat-bottomed, soft-square and fitted
ones are one curve in ångströms with different constants. Each gives the energy χ²/2σ², where near
its minimum χ² is a plain sum of squares, and 1/σ² is the weight.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import exp, maximum, minimum
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes
from ensemblage.lanes.vector import LaneArray32, accumulate, load, store
from ensemblage.model import distances
from ensemblage.model.distances import Bounded, Lognormal
from ensemblage.model.pair_sums import PairSums, add_gradient, pair_sums, predict
from ensemblage.model.term import Term, Values
from ensemblage.model.workspace import DISTANCES, WITH_GRADIENT, MoveFootprint, Workspace, members

SIGMA, LOG_CALIBRATION = 0, 1
"""The rows of a potential's parameters."""
SIGMA_RANGE = (0.05, 5.0)
"""Å: about what the range of the log-harmonic σ comes to, over the distances that NOEs span."""
HALF_WIDTH = 0.125
"""1/Å: a target d without limits gets d ± 0.125 d², as in ARIA."""
_CALIBRATION_STEPS, _CALIBRATION_TOLERANCE = 200, 1e-5  # Only a misfolded chain takes many steps.


class SoftSquare(NamedTuple):
    """X-PLOR's soft-square curve of an error, the model's distance minus the target, in Å.

    With x = error − centre, the energy in kT is weight·x² from −switch_below to switch_above.
    Beyond each it is a + b/|x| + slope·|x|, with the a and b that keep it smooth.
    """

    centre: float
    weight: float
    switch_below: float
    switch_above: float
    """Both positive."""
    slope_below: float
    slope_above: float
    """In kT/Å, far out; neither is negative."""

    def energy(self, errors: ArrayLike) -> Values:
        """Evaluate the curve in double precision, with the formula that the kernel compiles."""
        return self.with_slope(errors)[0]

    def with_slope(self, errors: ArrayLike) -> tuple[Values, Values]:
        x = np.asarray(errors, float) - self.centre
        under, over = np.maximum(-x - self.switch_below, 0), np.maximum(x - self.switch_above, 0)
        energy, slope = _curve.py_func(self, x, under, over)  # type: ignore[attr-defined]
        return np.asarray(energy), np.asarray(slope)


@inline
def _curve(shape: SoftSquare, x: Lanes, under: Lanes, over: Lanes) -> tuple[Lanes, Lanes]:
    """Return the energy and its slope at x, which lies `under` or `over` the switches, or 0."""
    inner = x + under - over
    # How much of the slope at each switch is left, and by how much it exceeds the asymptote's.
    left_below = shape.switch_below / (shape.switch_below + under)
    left_above = shape.switch_above / (shape.switch_above + over)
    extra_below = 2 * shape.weight * shape.switch_below - shape.slope_below
    extra_above = 2 * shape.weight * shape.switch_above - shape.slope_above
    energy = shape.weight * inner * inner
    energy += under * (shape.slope_below + extra_below * left_below)
    energy += over * (shape.slope_above + extra_above * left_above)
    slope = 2 * shape.weight * inner + extra_below * (1.0 - left_below * left_below)
    return energy, slope - extra_above * (1.0 - left_above * left_above)


WALLS = {
    "flat-bottom": SoftSquare(0.0, 1.0, 1e4, 1e4, 0.0, 0.0),
    "soft-square": SoftSquare(0.0, 1.0, 0.5, 0.5, 1.0, 1.0),
}
"""Curves that begin at a restraint's limits. The first never reaches its switches."""

PotentialChoice = Literal["log-harmonic", "flat-bottom", "soft-square"] | SoftSquare


class _Table(NamedTuple):
    sums: PairSums
    shape: SoftSquare
    lower: LaneArray32
    upper: LaneArray32
    weight: LaneArray32
    parameters: LaneArray32


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    shape, sigma = table.shape, load(table.parameters, SIGMA)
    log_calibration = load(table.parameters, LOG_CALIBRATION)
    scale = workspace.strength[DISTANCES] / (2 * shape.weight * sigma * sigma)
    predict(table.sums, workspace, scope)
    for restraint in members(table.sums.scopes, scope):
        distance = exp(load(table.sums.log_distances, restraint) + log_calibration)
        nearest = minimum(maximum(distance, table.lower[restraint]), table.upper[restraint])
        x = distance - nearest - shape.centre
        under, over = maximum(-x - shape.switch_below, 0.0), maximum(x - shape.switch_above, 0.0)
        energy, slope = _curve(shape, x, under, over)
        accumulate(workspace.energy, DISTANCES, energy * scale * table.weight[restraint])
        store(table.sums.slopes, restraint, slope * distance * scale * table.weight[restraint])
    if scope == WITH_GRADIENT:
        add_gradient(table.sums, workspace)


class LogHarmonic:
    """The posterior's own likelihood of a data set, in the terms that a weighting needs."""

    unit = "ln Å"

    def __init__(self, likelihood: Lognormal | Bounded) -> None:
        self.likelihood, self.data = likelihood, likelihood.data
        self.calibrated = isinstance(likelihood, Lognormal)
        self.typical_sigma = float(likelihood.initial[SIGMA])
        self.sigma_range = (
            distances.SIGMA_RANGE if self.calibrated else distances.BOUNDS_SIGMA_RANGE
        )
        self.log_lower, self.log_upper = likelihood.log_lower, likelihood.log_upper

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        return self.likelihood.term(reach, parameters, predicted)

    def log_calibration(self, predicted: LaneArray32) -> Values:
        """Return per replica the logarithm of the factor that best scales distances to targets."""
        if not self.calibrated:
            return np.zeros(predicted.shape[1])
        ratios = self.likelihood.log_upper[:, None] - predicted
        return np.clip(
            np.average(ratios, 0, self.data.weight), *np.log(distances.CALIBRATION_RANGE)
        )

    def squares(self, log_distances: Values) -> Values:
        """Return the terms of χ², for calibrated distances (restraints, replicas)."""
        nearest = np.clip(log_distances, self.log_lower[:, None], self.log_upper[:, None])
        return np.square(log_distances - nearest)

    def log_normaliser(self, sigma: Values) -> Values:
        """Return ln Z(σ) of Eq. 18."""
        return self.likelihood.normalisation(sigma[None].astype(np.float64))


class InAngstroms(LogHarmonic):
    """A curve about each calibrated target, or beyond each pair of limits as they are given."""

    unit = "Å"

    def __init__(self, likelihood: Lognormal | Bounded, shape: SoftSquare, *, walls: bool) -> None:
        super().__init__(likelihood)
        self.shape = SoftSquare(*map(float, shape))
        self.walls, self.sigma_range = walls, SIGMA_RANGE
        self.calibrated = not walls or self.data.model == "intensity"
        self.typical_sigma = (2 * shape.weight) ** -0.5
        if walls:
            limits = _limits(likelihood)
            self.log_lower, self.log_upper = limits.log_lower, limits.log_upper
            self.typical_sigma = float(limits.initial[SIGMA]) * distances.TYPICAL_DISTANCE
        self.lower, self.upper = np.exp(self.log_lower), np.exp(self.log_upper)

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        arrays = (each.astype(np.float32) for each in (self.lower, self.upper, self.data.weight))
        lower, upper, weight = arrays
        sums = pair_sums(self.data, reach, predicted)
        return Term(_evaluate, _Table(sums, self.shape, lower, upper, weight, parameters))

    def log_calibration(self, predicted: LaneArray32) -> Values:
        """Go from equal geometric means to the least energy, by reweighted least squares."""
        found = super().log_calibration(predicted)
        for _ in range(0 if self.walls else _CALIBRATION_STEPS):
            lengths = np.exp(predicted + found)
            errors = lengths - self.upper[:, None]
            slopes, x = self.shape.with_slope(errors)[1], errors - self.shape.centre
            stiffness = np.divide(slopes, x, out=np.zeros_like(x), where=x != 0)
            pull, resistance = self.data.weight @ np.array(
                [slopes * lengths, stiffness * lengths**2]
            )
            factor = np.exp(found) * (1 - pull / np.maximum(resistance, 1e-12))
            earlier, found = found, np.log(np.clip(factor, *distances.CALIBRATION_RANGE))
            if abs(found - earlier).max() < _CALIBRATION_TOLERANCE:
                break
        return found

    def squares(self, log_distances: Values) -> Values:
        lengths = np.exp(log_distances)
        errors = lengths - np.clip(lengths, self.lower[:, None], self.upper[:, None])
        return self.shape.energy(errors) / self.shape.weight

    def log_normaliser(self, sigma: Values) -> Values:
        # The trapezoid rule in ln x, which resolves a narrow core and a long tail alike.
        x = np.geomspace(1e-9, distances.FAR_DISTANCE, 1000)
        scale = 2 * self.shape.weight * sigma[:, None] ** 2
        sides = (np.exp(-self.shape.energy(self.shape.centre + side) / scale) for side in (x, -x))
        shoulders = np.trapezoid(x * sum(sides), np.log(x))
        return np.asarray(self.data.weight @ np.log((self.upper - self.lower)[:, None] + shoulders))


def _limits(likelihood: Lognormal | Bounded) -> Bounded:
    """Return the file's limits, or the customary ones about a target that has none."""
    if isinstance(likelihood, Bounded):
        return likelihood
    data, target = likelihood.data, np.exp(likelihood.log_upper)
    given = np.isfinite(data.upper) & (data.lower != data.upper) & (data.model == "target")
    lower = np.where(given, data.lower, target - HALF_WIDTH * target**2)
    upper = np.where(given, data.upper, target + HALF_WIDTH * target**2)
    return Bounded(replace(data, lower=lower, upper=upper))


def potential_for(likelihood: Lognormal | Bounded, choice: PotentialChoice) -> LogHarmonic | None:
    """Return None where the choice does not apply: to links, and a fitted curve to bare limits."""
    data = likelihood.data
    if data.model == "link":
        return None
    if isinstance(choice, SoftSquare):
        return None if data.model == "bounds" else InAngstroms(likelihood, choice, walls=False)
    if choice == "log-harmonic":
        return LogHarmonic(likelihood)
    return InAngstroms(likelihood, WALLS[choice], walls=True)
