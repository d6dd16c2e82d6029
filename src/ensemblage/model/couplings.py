"""Three-bond couplings: Gaussian about a Karplus curve whose coefficients are inferred.

Where a file names a standard torsion instead of the coupled nuclei, the curve's phase is inferred
too, as a choice among the curves that the torsion may stand for.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import sincos
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes
from ensemblage.lanes.vector import Indices, LaneArray32, accumulate, load, store
from ensemblage.model.dihedral_angle import add_gradient, dihedral
from ensemblage.model.karplus_curves import Curve, largest_coupling, possible_curves
from ensemblage.model.mixture import Errors, GaussianMixture, Inliers, mixed, scale_of, tamed
from ensemblage.model.nuisance import draw_linear, normal_prior
from ensemblage.model.observations import Couplings
from ensemblage.model.residuals import Residuals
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
from ensemblage.molecule.molecule import Molecule

SIGMA_RANGE = (0.03, 1.0)
"""As shares of the largest coupling. The first pins a torsion to about 2.5°, at best."""

_SIGMA, _A, _B, _C, _PHASE = range(5)
_INITIAL_SIGMA = 0.15  # Likewise a share: soft enough that a chain can leave a wrong branch.


class _Table(NamedTuple):
    scopes: RaggedIndices
    atoms: Indices
    hand: LaneArray32
    value: LaneArray32
    errors: Errors
    parameters: LaneArray32
    predicted: LaneArray32


@inline
def _curve(parameters: LaneArray32, angle: Lanes) -> tuple[Lanes, Lanes]:
    """Return the coupling, and its slope by the angle."""
    a, b, c = load(parameters, _A), load(parameters, _B), load(parameters, _C)
    sine, cosine = sincos(angle + load(parameters, _PHASE))
    return (a * cosine + b) * cosine + c, -(2.0 * a * cosine + b) * sine


@kernel
def _misfits(
    parameters: LaneArray32, angles: LaneArray32, values: LaneArray32, found: LaneArray32
) -> None:
    for restraint in range(len(values)):
        error = _curve(parameters, load(angles, restraint))[0] - values[restraint]
        store(found, restraint, 0.5 * error * error)


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    scale = scale_of(table.errors, table.parameters, 0)
    for restraint in members(table.scopes, scope):
        atoms, hand = table.atoms[restraint], table.hand[restraint]
        angle, gradient = dihedral(workspace.pose.positions, atoms)
        store(table.predicted, restraint, angle * hand)
        coupling, slope = _curve(table.parameters, angle * hand)
        error = coupling - table.value[restraint]
        energy, inlier = mixed(table.errors, restraint, scale, 0.5 * error * error)
        weight = workspace.strength[ANGLES] * table.errors.weight[restraint]
        accumulate(workspace.energy, ANGLES, energy * weight)
        if scope == WITH_GRADIENT:
            pull = error * inlier * scale.precision * weight
            add_gradient(workspace.position_gradient, atoms, gradient, pull * slope * hand)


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


class Karplus(GaussianMixture):
    """One set of couplings. `predicted` holds the dihedrals, negated in D residues."""

    def __init__(self, data: Couplings, molecule: Molecule, *, outliers: bool = False) -> None:
        self.data, self._values = data, data.value.astype(np.float32)
        typical = replace(data, value=tamed(data.value)) if outliers else data
        mirrored = np.array(molecule.mirrored)[molecule.residue_of[data.atoms[:, 2]]]
        self.hand = np.where(mirrored, -1, 1).astype(np.float32)
        largest = largest_coupling(typical)
        self.sigma_range = (SIGMA_RANGE[0] * largest, SIGMA_RANGE[1] * largest)
        curves, odds = zip(*possible_curves(typical, molecule), strict=True)
        self.phases = np.radians([curve.phase for curve in curves])
        self.priors = np.array([normal_prior(each.coefficients, each.deviation) for each in curves])
        self.log_odds = np.log(odds) - 3 * np.log([curve.deviation for curve in curves])
        self.shifts = np.concatenate([np.kron(shift, shift) for shift in map(_shift, curves)]).T
        # A curve of unknown phase starts flat, so that it pulls no torsion the wrong way.
        known = len(curves) == 1 and any(curves[0].coefficients)
        start = curves[0].coefficients if known else (0, 0, typical.value.mean())
        initial = [_INITIAL_SIGMA * largest, *start, 0]
        super().__init__(
            [data], data.value, [largest], initial, [_SIGMA], [self.sigma_range], outliers=outliers
        )

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        atoms = self.data.atoms.astype(np.int32, order="C")
        table = _Table(
            reach.by_points(each_row(atoms)),
            atoms,
            self.hand,
            self._values,
            self.errors,
            parameters,
            predicted,
        )
        return Term(_evaluate, table)

    def misfits(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        found = np.empty_like(predicted)
        _misfits(parameters, predicted, self._values, found)
        return found

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        inliers = Inliers(self, parameters, predicted, exponent, rng)
        replicas = np.arange(len(exponent))
        columns = np.ones((len(replicas), 6, len(predicted)))
        columns[:, 2], columns[:, 3] = np.cos(predicted).T, np.sin(predicted).T
        columns[:, :2] = columns[:, 2:3] * columns[:, 2:4]
        columns[:, 5] = self.data.value
        moments = (columns * inliers.weights.T[:, None]) @ columns.mT
        moments = (moments.reshape(-1, 36) @ self.shifts).reshape(len(replicas), -1, 4, 4)
        precision = exponent / np.square(parameters[_SIGMA], dtype=float)
        factors = np.linalg.cholesky(moments * precision[:, None, None, None] + self.priors)
        # The curve is chosen with its coefficients integrated out, or it could never change.
        pivots = factors.diagonal(axis1=2, axis2=3)
        evidence = self.log_odds - np.log(pivots[..., :3].prod(axis=2)) - pivots[..., 3] ** 2 / 2
        chosen = (evidence + rng.gumbel(size=evidence.shape)).argmax(axis=1)
        drawn, proposal = draw_linear(factors[replicas, chosen], rng), parameters.copy()
        proposal[_A:_PHASE], proposal[_PHASE] = drawn[:, :3].T, self.phases[chosen]
        inliers.offer(proposal)
        self.draw_errors(parameters, inliers.misfits, exponent, rng)

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        return self.compared(parameters, self.couplings(parameters, predicted))

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        sigma, a, b, c = parameters[:_PHASE].astype(float)
        named = {"sigma": sigma, "A": a, "B": np.where(self._turned(parameters), -b, b), "C": c}
        return self.with_shares(parameters, [named])

    def phase(self, parameters: LaneArray32) -> Values:
        """Return the phase that goes with the reported coefficients: degrees, from −120 to 180."""
        degrees = np.rint(np.degrees(parameters[_PHASE])) + 180 * self._turned(parameters)
        return 180 - (180 - degrees) % 360

    def couplings(self, parameters: LaneArray32, predicted: LaneArray32) -> Values:
        """Return the couplings (restraints, replicas) in Hz that the replicas predict."""
        a, b, c, phase = parameters[_A : _PHASE + 1].astype(float)
        return karplus(predicted + phase, a, b, c)

    def _turned(self, parameters: LaneArray32) -> np.ndarray:
        """Half a turn of an inferred phase only negates B, so report the form with AB ≤ 0."""
        return (parameters[_A] * parameters[_B] > 0) & (len(self.phases) > 1)
