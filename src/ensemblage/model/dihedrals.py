"""Dihedral restraints: a flat top over each range, with von Mises shoulders.

The shoulders fill the share s = 1 − half_width/π of the circle that the range leaves. At an excess
x beyond the range the energy is (s/σ)²(1 − cos(x/s)): x²/2σ² nearby whatever the width, smooth on
the far side, and a plain von Mises with κ = σ⁻² where the width is zero. An outlier may be
anywhere on the circle.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import maximum, minimum, sincos, wrap
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, LaneArray32, accumulate, store
from ensemblage.model.dihedral_angle import add_gradient, dihedral
from ensemblage.model.mixture import Errors, Mixture, mixed, scale_of
from ensemblage.model.observations import Dihedrals
from ensemblage.model.residuals import Array, Residuals
from ensemblage.model.term import Term, Values
from ensemblage.model.workspace import (
    ANGLES,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)

SIGMA_RANGE = (np.radians(4.0), np.radians(90.0))
"""Torsions vibrate by more than the first, and a restraint that is off by the second is no use."""

INITIAL_SIGMA = np.radians(15.0)
_SMALLEST_SHARE = 1e-3  # Keeps a range of the whole circle finite; it then has no effect.


class _Table(NamedTuple):
    scopes: RaggedIndices
    atoms: Indices
    centre: LaneArray32
    half_width: LaneArray32
    errors: Errors
    parameters: LaneArray32
    predicted: LaneArray32


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    scale = scale_of(table.errors, table.parameters, 0)
    for restraint in members(table.scopes, scope):
        atoms, share = table.atoms[restraint], table.errors.arc[restraint]
        angle, gradient = dihedral(workspace.pose.positions, atoms)
        store(table.predicted, restraint, angle)
        offset, half_width = wrap(angle - table.centre[restraint]), table.half_width[restraint]
        excess = offset - minimum(maximum(offset, -half_width), half_width)
        sine, cosine = sincos(excess * (0.5 / share))
        energy, inlier = mixed(table.errors, restraint, scale, sine * sine * (2 * share * share))
        weight = workspace.strength[ANGLES] * table.errors.weight[restraint]
        accumulate(workspace.energy, ANGLES, energy * weight)
        if scope == WITH_GRADIENT:
            slope = sine * cosine * inlier * scale.precision * (2 * share * weight)
            add_gradient(workspace.position_gradient, atoms, gradient, slope)


class VonMises(Mixture):
    """One set of dihedral restraints. `predicted` holds the angles, in radians."""

    def __init__(self, data: Dihedrals, *, outliers: bool = False) -> None:
        self.data = data
        share = np.clip(1 - data.half_width / np.pi, _SMALLEST_SHARE, 1)
        self.centre = data.centre.astype(np.float32)
        self.half_width = (np.pi * (1 - share)).astype(np.float32)
        super().__init__(
            [data], [INITIAL_SIGMA], [0], [SIGMA_RANGE], 0.5 / np.pi, share, outliers=outliers
        )

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        atoms = self.data.atoms.astype(np.int32, order="C")
        table = _Table(
            reach.by_points(each_row(atoms)),
            atoms,
            self.centre,
            self.half_width,
            self.errors,
            parameters,
            predicted,
        )
        return Term(_evaluate, table)

    def excess(self, predicted: LaneArray32) -> LaneArray32:
        """Return by how many radians each angle (restraints, replicas) lies outside its range."""
        offset = predicted - self.centre[:, None]
        offset -= 2 * np.pi * np.rint(offset * (0.5 / np.pi))
        return np.maximum(abs(offset) - self.half_width[:, None], 0)

    def misfits(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        share = self.errors.arc[:, None]
        return 2 * np.square(share * np.sin(self.excess(predicted) * (0.5 / share)))

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        self.draw_errors(parameters, self.misfits(parameters, predicted), exponent, rng)

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        from scipy.stats import vonmises  # Half a second to import, and only results need it.

        share, excess = self.errors.arc[:, None].astype(float), self.excess(predicted)
        kappa = (share / parameters[0]) ** 2
        shoulders = share * special.i0e(kappa)
        beyond = np.maximum(2 * vonmises.cdf(-excess / share, kappa), 0)
        misfit = np.copysign(excess, np.sin(predicted - self.centre[:, None]))
        tail = beyond * shoulders / (1 - share + shoulders)
        tail = self.with_outliers(parameters, tail, np.maximum(share - excess / np.pi, 0))
        return Residuals(np.degrees(predicted), np.degrees(misfit), tail)

    def calculated(self, parameters: LaneArray32, predicted: LaneArray32) -> Array:
        return np.degrees(predicted)

    def deviations(self, predicted: LaneArray32, calculated: Array) -> Array:
        return np.degrees(self.excess(predicted))

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        return self.with_shares(parameters, [{"sigma": np.degrees(parameters[0].astype(float))}])
