"""Dihedral restraints: a flat top over each range, with von Mises shoulders.

The shoulders fill the share s = 1 − half_width/π of the circle that the range leaves. At an excess
x beyond the range the energy is (s/σ)²(1 − cos(x/s)): x²/2σ² nearby whatever the width, smooth on
the far side, and a plain von Mises with κ = σ⁻² where the width is zero.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ensemblage.lanes.calls import opened
from ensemblage.lanes.functions import maximum, minimum, sincos, wrap
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, Rows, accumulate, load, store
from ensemblage.model.dihedral_angle import add_gradient, dihedral
from ensemblage.model.nuisance import update_sigma
from ensemblage.model.observations import Dihedrals
from ensemblage.model.residuals import Residuals
from ensemblage.model.scene import ANGLES, WITH_GRADIENT, Lists, Reach, Scene, each_row, members
from ensemblage.model.term import Likelihood, Term, Values
from ensemblage.molecule.molecule import Molecule

SIGMA_RANGE = (np.radians(4.0), np.radians(90.0))
"""Torsions vibrate by more than the first, and a restraint that is off by the second is no use."""

_SMALLEST_SHARE = 1e-3  # Keeps a range of the whole circle finite; it then has no effect.
_LOG_SIGMAS = np.log(np.geomspace(*SIGMA_RANGE, 2048))  # Enough for 1e-7 kT a restraint.


class _Table(NamedTuple):
    scopes: Lists
    atoms: Indices
    centre: Rows
    half_width: Rows
    share: Rows
    weight: Rows
    parameters: Rows
    predicted: Rows


@kernel
def _evaluate(table: _Table, scene: Scene, scope: int) -> None:
    table = opened(table)
    sigma = load(table.parameters, 0)
    precision = scene.strength[ANGLES] / (sigma * sigma)
    for restraint in members(table.scopes, scope):
        atoms, share = table.atoms[restraint], table.share[restraint]
        angle, gradient = dihedral(scene.pose.positions, atoms)
        store(table.predicted, restraint, angle)
        offset, half_width = wrap(angle - table.centre[restraint]), table.half_width[restraint]
        excess = offset - minimum(maximum(offset, -half_width), half_width)
        sine, cosine = sincos(excess * (0.5 / share))
        common = precision * sine * (2 * share * table.weight[restraint])
        accumulate(scene.energy, ANGLES, common * sine * share)
        if scope == WITH_GRADIENT:
            add_gradient(scene.by_position, atoms, gradient, common * cosine)


class VonMises(Likelihood):
    """One set of dihedral restraints. `predicted` holds the angles, in radians."""

    initial = np.radians([15.0])

    def __init__(self, data: Dihedrals) -> None:
        self.datasets = (data,)
        self.data = data
        share = np.clip(1 - data.half_width / np.pi, _SMALLEST_SHARE, 1)
        self.centre = data.centre.astype(np.float32)
        self.share = share.astype(np.float32)
        self.half_width = (np.pi * (1 - share)).astype(np.float32)
        self.depth = 2 * data.weight * share**2
        # Bessel functions of every width would cost more than all the rest of a Gibbs step.
        shares, which = np.unique(share, return_inverse=True)
        shoulders = shares * special.i0e(np.outer(np.exp(-2 * _LOG_SIGMAS), shares**2))
        areas = 2 * np.pi * (1 - shares + shoulders)
        self.log_areas = np.log(areas) @ np.bincount(which, data.weight)

    def term(self, reach: Reach, parameters: Rows, predicted: Rows) -> Term:
        atoms = self.data.atoms.astype(np.int32, order="C")
        table = _Table(
            reach.by_points(each_row(atoms)),
            atoms,
            self.centre,
            self.half_width,
            self.share,
            self.data.weight.astype(np.float32),
            parameters,
            predicted,
        )
        return Term(_evaluate, table)

    def _log_normaliser(self, sigma: Values) -> Values:
        return np.interp(np.log(sigma), _LOG_SIGMAS, self.log_areas)

    def normalisation(self, parameters: Rows) -> Values:
        return self._log_normaliser(parameters[0].astype(float))

    def excess(self, predicted: Rows) -> Rows:
        """Return by how many radians each angle (restraints, replicas) lies outside its range."""
        offset = predicted - self.centre[:, None]
        offset -= 2 * np.pi * np.rint(offset * (0.5 / np.pi))
        return np.maximum(abs(offset) - self.half_width[:, None], 0)

    def resample(
        self, parameters: Rows, predicted: Rows, exponent: Values, rng: np.random.Generator
    ) -> None:
        misfit = self.depth @ np.sin(self.excess(predicted) * (0.5 / self.share[:, None])) ** 2
        parameters[0] = update_sigma(
            parameters[0].astype(float),
            lambda sigma: exponent * (misfit / sigma**2 + self._log_normaliser(sigma)),
            exponent * self.data.weight.sum(),
            SIGMA_RANGE,
            rng,
        )

    def residuals(self, parameters: Rows, predicted: Rows) -> Residuals:
        from scipy.stats import vonmises  # Half a second to import, and only results need it.

        share, excess = self.share[:, None].astype(float), self.excess(predicted)
        kappa = (share / parameters[0]) ** 2
        shoulders = share * special.i0e(kappa)
        beyond = np.maximum(2 * vonmises.cdf(-excess / share, kappa), 0)
        misfit = np.copysign(excess, np.sin(predicted - self.centre[:, None]))
        tail = beyond * shoulders / (1 - share + shoulders)
        return Residuals(np.degrees(predicted), np.degrees(misfit), tail)

    def report(self, parameters: Rows) -> list[dict[str, Values]]:
        return [{"sigma": np.degrees(parameters[0].astype(float))}]


def likelihoods(datasets: list[Dihedrals], _: Molecule) -> list[Likelihood]:
    """Give each data set its own error."""
    return [VonMises(data) for data in datasets]
