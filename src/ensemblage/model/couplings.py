"""Three-bond couplings: Gaussian about a Karplus curve whose coefficients are inferred.

Where a file names a standard torsion instead of the coupled nuclei, the curve's phase is inferred
too, as a choice among the curves that the torsion may stand for.
"""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import opened
from ensemblage.lanes.functions import sincos
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, Rows, accumulate, load, store
from ensemblage.model.dihedral_angle import add_gradient, dihedral
from ensemblage.model.karplus_curves import Curve, largest_coupling, possible_curves
from ensemblage.model.nuisance import draw_linear, draw_sigma, normal_prior
from ensemblage.model.observations import Couplings
from ensemblage.model.residuals import Residuals, gaussian_tail
from ensemblage.model.scene import ANGLES, WITH_GRADIENT, Lists, Reach, Scene, each_row, members
from ensemblage.model.term import Likelihood, Term, Values
from ensemblage.molecule.molecule import Molecule

SIGMA_RANGE = (0.03, 1.0)
"""As shares of the largest coupling. The first pins a torsion to about 2.5°, at best."""

_SIGMA, _A, _B, _C, _PHASE = range(5)
_INITIAL_SIGMA = 0.15  # Likewise a share: soft enough that a chain can leave a wrong branch.


class _Table(NamedTuple):
    scopes: Lists
    atoms: Indices
    hand: Rows
    value: Rows
    weight: Rows
    parameters: Rows
    predicted: Rows


@kernel
def _evaluate(table: _Table, scene: Scene, scope: int) -> None:
    table = opened(table)
    sigma, phase = load(table.parameters, _SIGMA), load(table.parameters, _PHASE)
    a, b, c = load(table.parameters, _A), load(table.parameters, _B), load(table.parameters, _C)
    precision = scene.strength[ANGLES] / (sigma * sigma)
    for restraint in members(table.scopes, scope):
        atoms, hand = table.atoms[restraint], table.hand[restraint]
        angle, gradient = dihedral(scene.pose.positions, atoms)
        store(table.predicted, restraint, angle * hand)
        sine, cosine = sincos(angle * hand + phase)
        error = (a * cosine + b) * cosine + c - table.value[restraint]
        pull = error * precision * table.weight[restraint]
        accumulate(scene.energy, ANGLES, 0.5 * pull * error)
        if scope == WITH_GRADIENT:
            slope = pull * (2.0 * a * cosine + b) * sine * -hand
            add_gradient(scene.by_position, atoms, gradient, slope)


def karplus(angle: Values, a: Values | float, b: Values | float, c: Values | float) -> Values:
    """Return the coupling in Hz at a dihedral in radians."""
    return (a * np.cos(angle) + b) * np.cos(angle) + c


def _shift(curve: Curve) -> Values:
    """Map (cos²θ, cos θ sin θ, cos θ, sin θ, 1, J) to (cos², cos, 1, J) of θ + phase."""
    cosine, sine = np.cos(np.radians(curve.phase)), np.sin(np.radians(curve.phase))
    return np.array(
        [
            [cosine**2 - sine**2, -2 * cosine * sine, 0, 0, sine**2, 0],
            [0, 0, cosine, -sine, 0, 0],
            [0, 0, 0, 0, 1, 0],
            [0, 0, 0, 0, 0, 1],
        ]
    )


class Karplus(Likelihood):
    """One set of couplings. `predicted` holds the dihedrals, negated in D residues."""

    def __init__(self, data: Couplings, molecule: Molecule) -> None:
        self.datasets = (data,)
        self.data = data
        self.count = data.weight.sum()
        mirrored = np.array(molecule.mirrored)[molecule.residue_of[data.atoms[:, 2]]]
        self.hand = np.where(mirrored, -1, 1).astype(np.float32)
        largest = largest_coupling(data)
        self.sigma_range = (SIGMA_RANGE[0] * largest, SIGMA_RANGE[1] * largest)
        curves, odds = zip(*possible_curves(data, molecule), strict=True)
        self.phases = np.radians([curve.phase for curve in curves])
        self.priors = np.array([normal_prior(each.coefficients, each.deviation) for each in curves])
        self.log_odds = np.log(odds) - 3 * np.log([curve.deviation for curve in curves])
        self.shifts = np.concatenate([np.kron(shift, shift) for shift in map(_shift, curves)]).T
        # A curve of unknown phase starts flat, so that it pulls no torsion the wrong way.
        known = len(curves) == 1 and any(curves[0].coefficients)
        start = curves[0].coefficients if known else (0, 0, data.value.mean())
        self.initial = np.array([_INITIAL_SIGMA * largest, *start, 0])

    def term(self, reach: Reach, parameters: Rows, predicted: Rows) -> Term:
        atoms = self.data.atoms.astype(np.int32, order="C")
        table = _Table(
            reach.by_points(each_row(atoms)),
            atoms,
            self.hand,
            self.data.value.astype(np.float32),
            self.data.weight.astype(np.float32),
            parameters,
            predicted,
        )
        return Term(_evaluate, table)

    def normalisation(self, parameters: Rows) -> Values:
        return self.count * np.log(np.sqrt(2 * np.pi) * parameters[_SIGMA].astype(float))

    def resample(
        self, parameters: Rows, predicted: Rows, exponent: Values, rng: np.random.Generator
    ) -> None:
        replicas = np.arange(len(exponent))
        columns = np.ones((len(replicas), 6, len(predicted)))
        columns[:, 2], columns[:, 3] = np.cos(predicted).T, np.sin(predicted).T
        columns[:, :2] = columns[:, 2:3] * columns[:, 2:4]
        columns[:, 5] = self.data.value
        moments = (columns * self.data.weight) @ columns.mT
        moments = (moments.reshape(-1, 36) @ self.shifts).reshape(len(replicas), -1, 4, 4)
        precision = exponent / np.square(parameters[_SIGMA], dtype=float)
        factors = np.linalg.cholesky(moments * precision[:, None, None, None] + self.priors)
        # The curve is chosen with its coefficients integrated out, or it could never change.
        pivots = factors.diagonal(axis1=2, axis2=3)
        evidence = self.log_odds - np.log(pivots[..., :3].prod(axis=2)) - pivots[..., 3] ** 2 / 2
        chosen = (evidence + rng.gumbel(size=evidence.shape)).argmax(axis=1)
        drawn = draw_linear(factors[replicas, chosen], rng)
        chi_squared = np.einsum("ri,rij,rj->r", drawn, moments[replicas, chosen], drawn)
        parameters[_A:_PHASE], parameters[_PHASE] = drawn[:, :3].T, self.phases[chosen]
        parameters[_SIGMA] = draw_sigma(
            exponent * self.count, exponent * chi_squared, self.sigma_range, rng
        )

    def residuals(self, parameters: Rows, predicted: Rows) -> Residuals:
        calculated = self.couplings(parameters, predicted)
        misfit = calculated - self.data.value[:, None]
        return Residuals(calculated, misfit, gaussian_tail(misfit, parameters[_SIGMA]))

    def report(self, parameters: Rows) -> list[dict[str, Values]]:
        sigma, a, b, c, _ = parameters.astype(float)
        return [{"sigma": sigma, "A": a, "B": np.where(self._turned(parameters), -b, b), "C": c}]

    def phase(self, parameters: Rows) -> Values:
        """Return the phase that goes with the reported coefficients: degrees, from −120 to 180."""
        degrees = np.rint(np.degrees(parameters[_PHASE])) + 180 * self._turned(parameters)
        return 180 - (180 - degrees) % 360

    def couplings(self, parameters: Rows, predicted: Rows) -> Values:
        """Return the couplings (restraints, replicas) in Hz that the replicas predict."""
        _, a, b, c, phase = parameters.astype(float)
        return karplus(predicted + phase, a, b, c)

    def _turned(self, parameters: Rows) -> np.ndarray:
        """Half a turn of an inferred phase only negates B, so report the form with AB ≤ 0."""
        return (parameters[_A] * parameters[_B] > 0) & (len(self.phases) > 1)


def likelihoods(datasets: list[Couplings], molecule: Molecule) -> list[Likelihood]:
    """Give each data set its own curve and error."""
    return [Karplus(data, molecule) for data in datasets]
