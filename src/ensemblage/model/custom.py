"""Measurements whose forward model is a user's function, with normal or lognormal errors.

The gradient is taken by central differences. Its small error cannot bias the draws: the Metropolis
test uses the energy itself, and leapfrog steps stay reversible under any force of position alone.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numba
import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import Indices, LaneArray32
from ensemblage.model.nuisance import Range, draw_sigma
from ensemblage.model.residuals import Residuals, gaussian_tail
from ensemblage.model.term import Likelihood, Term, Values
from ensemblage.model.workspace import (
    ORIENTATIONS,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)

Errors = Literal["normal", "lognormal"]

_STEP = 1e-4  # Å. Far above the rounding of float64, and far below any feature of a structure.
_UNDEFINED = 100.0  # The misfit, in the largest σ, where the model gives no number: 5,000 kT.


class _Table(NamedTuple):
    scopes: RaggedIndices
    atoms: Indices
    observed: Values
    """On the scale where errors are normal, as `predicted` is."""
    undefined: float
    points: Values
    """Scratch for the function's argument."""
    parameters: LaneArray32
    predicted: LaneArray32


def compile_forward(
    forward: Callable[[Values], float], errors: Errors
) -> tuple[Callable[[Values], float], Callable[..., None]]:
    """Return the prediction on the scale of its errors, NaN if it fails, and a kernel around it.

    Neither is cached on disk, as the function may be another one next time.
    """
    jit: Any = numba.njit(nogil=True, error_model="numpy")
    function, logarithmic = jit(getattr(forward, "py_func", forward)), errors == "lognormal"

    @jit
    def predict(points: Values) -> float:
        # An exception that reached the sampler would end the term's sum without a word.
        try:
            value = float(function(points))
        except Exception:
            value = np.nan
        return np.log(value) if logarithmic else value

    @jit
    def evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
        table = dereference(table)
        # Its stiffness is unknown, so annealing brings it in with the last kind of data.
        points, strength = table.points, workspace.strength[ORIENTATIONS]
        for row in members(table.scopes, scope):
            atoms = table.atoms[row]
            for lane in range(LANES):
                for end in range(len(atoms)):
                    for axis in range(3):
                        points[end, axis] = workspace.pose.positions[atoms[end], axis, lane]
                value = predict(points)
                defined = math.isfinite(value)
                misfit = value - table.observed[row] if defined else table.undefined
                table.predicted[row, lane] = table.observed[row] + misfit
                slope = strength * misfit / table.parameters[0, lane] ** 2
                workspace.energy[ORIENTATIONS, lane] += 0.5 * slope * misfit
                if scope != WITH_GRADIENT or strength == 0 or not defined:
                    continue
                for end in range(len(atoms)):
                    for axis in range(3):
                        place = points[end, axis]
                        points[end, axis] = place + _STEP
                        rise = predict(points)
                        points[end, axis] = place - _STEP
                        rise -= predict(points)
                        points[end, axis] = place
                        if math.isfinite(rise):
                            workspace.position_gradient[atoms[end], axis, lane] += (
                                slope * rise / (2 * _STEP)
                            )

    return predict, evaluate


class Forward(Likelihood):
    """One set of `atoms` and `value`, with one σ under Jeffreys' prior."""

    def __init__(
        self, data: Any, kernel: Callable[..., None], errors: Errors, sigma_range: Range
    ) -> None:
        """`kernel` is from `compile_forward`, with the same `errors`."""
        self.datasets, self.data = (data,), data
        self.kernel, self.logarithmic, self.sigma_range = kernel, errors == "lognormal", sigma_range
        self.observed = np.log(data.value) if self.logarithmic else data.value
        self.initial = np.array([sigma_range[1]])

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        data = self.data
        table = _Table(
            reach.by_points(each_row(data.atoms)),
            data.atoms,
            self.observed,
            _UNDEFINED * self.sigma_range[1],
            np.zeros((data.atoms.shape[1], 3)),
            parameters,
            predicted,
        )
        return Term(self.kernel, table)

    def normalisation(self, parameters: LaneArray32) -> Values:
        return len(self.data) * np.log(np.sqrt(2 * np.pi) * parameters[0].astype(float))

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        squares = np.square(predicted - self.observed[:, None]).sum(axis=0)
        count, within = exponent * len(self.data), self.sigma_range
        parameters[0] = draw_sigma(count, exponent * squares, within, rng)

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        return [{"sigma": parameters[0].astype(float)}]

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        tail = gaussian_tail(predicted - self.observed[:, None], parameters[0])
        calculated = np.exp(predicted) if self.logarithmic else predicted
        return Residuals(calculated, calculated - self.data.value[:, None], tail)
