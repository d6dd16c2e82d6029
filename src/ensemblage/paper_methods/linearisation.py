"""A posterior as the Kalman filter sees it: a Gaussian prior, and linear observations.

The unknowns are the joints, and the calibrations, Karplus coefficients and tensors. Derivatives
are central differences of the posterior's own kernels, which take LANES of them at a time.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.spatial import KDTree

from ensemblage.exceptions import InputError
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import Indices, LaneArray32
from ensemblage.model.bodies import SEPARATION, FreeBodies
from ensemblage.model.contacts import Contacts
from ensemblage.model.couplings import Karplus
from ensemblage.model.dihedrals import VonMises
from ensemblage.model.dipolar import Alignment
from ensemblage.model.distances import CALIBRATION_RANGE, Bounded, Lognormal
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.repulsion import STIFFNESS, Repulsion
from ensemblage.model.springs import Springs
from ensemblage.model.term import Likelihood, Prior, Values
from ensemblage.model.torsion_prior import TorsionPrior
from ensemblage.model.workspace import WITH_GRADIENT
from ensemblage.paper_methods.kalman_filter import Gaussian, Observations

STEP = 2e-3
"""Radians or Å: where the errors of curvature and of single precision are both about 0.1%."""
WELL_WIDTH = 0.25
"""Radians either way over which the torsion prior's curvature is averaged: a rotamer's spread."""
LOOSEST_TORSION = 1.0
"""Radians: the deviation of a torsion that nothing holds. At one radian, the linearised motion of
an atom about a free hinge has the same variance as the circle that it really describes."""
CONTACT_MARGIN = 1.0
"""Å of clearance within which two atoms count as holding each other back."""
REACH = 0.3
"""Radians or Å that a joint may move in one sweep."""

_TENSOR = 5  # Rows of an alignment's parameters, after which each set has a scale and a σ.


class _Source(NamedTuple):
    """Some observations: how to read them (observations, LANES) off an evaluated batch."""

    keys: NDArray[np.int64]
    read: Callable[[], NDArray[np.floating]]
    lower: NDArray[np.floating]
    upper: NDArray[np.floating]
    deviation: NDArray[np.floating]


def _wrapped(angles: NDArray[np.floating]) -> Values:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _coefficients(likelihood: Likelihood, parameters: Values) -> tuple[list[int], Values, Values]:
    """Return the rows of a forward model's own unknowns, and their prior means and deviations."""
    match likelihood:
        case Lognormal():
            return [1], np.zeros(1), np.diff(np.log(CALIBRATION_RANGE)) / np.sqrt(12)
        case Bounded() | VonMises():
            return [], np.zeros(0), np.zeros(0)
        case Karplus():
            prior = likelihood.priors[np.argmin(abs(likelihood.phases - parameters[4]))]
            precision = prior.diagonal()[:3]
            return [1, 2, 3], prior[:3, 3] / precision, precision**-0.5
        case Alignment():
            scaled = [i for i in range(len(likelihood.datasets)) if i != likelihood.reference]
            precision = np.append(
                likelihood.prior.diagonal()[:_TENSOR], likelihood.scale_precision[scaled]
            )
            rows = [*range(_TENSOR), *(_TENSOR + 2 * index for index in scaled)]
            return rows, np.zeros(len(rows)), precision**-0.5
    names = ", ".join(data.name for data in likelihood.datasets)
    raise InputError(f"{names}: the Kalman filter cannot use this type of data; `infer` can")


def error_rows(posterior: Posterior) -> NDArray[np.intp]:
    """Return the rows of a state that hold each data set's σ."""
    pairs = zip(posterior.likelihoods, posterior.parameter_rows, strict=True)
    return np.concatenate([span.start + _error_rows(likelihood) for likelihood, span in pairs])


def _error_rows(likelihood: Likelihood) -> NDArray[np.intp]:
    first = _TENSOR + 1 if isinstance(likelihood, Alignment) else 0
    return first + 2 * np.arange(len(likelihood.datasets))


def _data(likelihood: Likelihood, parameters: LaneArray32, predicted: LaneArray32) -> _Source:
    """Describe a likelihood at its present errors, which `parameters` has alike in all lanes."""
    read: Callable[[], NDArray[np.floating]]
    match likelihood:
        case Lognormal() | Bounded():
            read = lambda: predicted + parameters[1]  # noqa: E731
            lower, upper = likelihood.log_lower, likelihood.log_upper
        case VonMises():
            # The cut of the circle goes opposite the angle, where no small step crosses it.
            angle = predicted[:, :1].copy()
            offset = _wrapped(angle - likelihood.centre[:, None])
            read = lambda: offset + _wrapped(predicted - angle)  # noqa: E731
            lower, upper = -likelihood.half_width, likelihood.half_width
        case Karplus():
            read = lambda: likelihood.couplings(parameters, predicted)  # noqa: E731
            lower = upper = likelihood.data.value
        case Alignment():
            read = predicted.copy
            lower = upper = likelihood.value
    sigmas = np.repeat(parameters[_error_rows(likelihood), 0], [*map(len, likelihood.datasets)])
    weights = np.concatenate([data.weight for data in likelihood.datasets])
    return _Source(np.arange(len(weights)), read, lower, upper, sigmas / np.sqrt(weights))


def _squared_distances(positions: LaneArray32, pairs: Indices) -> LaneArray32:
    apart = positions[pairs[:, 0]] - positions[pairs[:, 1]]
    return np.einsum("pxl,pxl->pl", apart, apart)


def _contacts(contacts: Contacts, positions: LaneArray32) -> _Source:
    """The repulsion k(d₀² − d²)² is a lower limit on d², with a Gaussian shoulder."""
    count = len(contacts.radii)
    cutoff = 2 * contacts.radii.max() + CONTACT_MARGIN
    pairs = KDTree(positions[:count, :, 0]).query_pairs(cutoff, output_type="ndarray")
    block_of, slot_of = np.zeros((2, count), int)
    blocks, slots = np.nonzero(np.arange(contacts.atoms.shape[1]) < contacts.sizes[:, None])
    block_of[contacts.atoms[blocks, slots]], slot_of[contacts.atoms[blocks, slots]] = blocks, slots
    # Within a block, the table holds each pair in one order only.
    limits = contacts.limits[contacts.row_of[block_of[pairs], pairs[:, ::-1]], slot_of[pairs]]
    limit = limits.max(axis=1).astype(float)
    squares = _squared_distances(positions[..., :1], pairs)[:, 0]
    near = (limit > 0) & (np.sqrt(squares) < np.sqrt(limit) + CONTACT_MARGIN)
    pairs, limit = pairs[near], limit[near]
    return _Source(
        pairs @ [count, 1],
        lambda: _squared_distances(positions, pairs),
        limit,
        np.full_like(limit, np.inf),
        np.full_like(limit, (2 * STIFFNESS) ** -0.5),
    )


def _geometry(prior: Repulsion | Springs, positions: LaneArray32) -> _Source:
    """Treat a prior on distances as observations, as Altman and Jardetzky did."""
    if isinstance(prior, Repulsion):
        return _contacts(prior.contacts, positions)
    first, second, rest = prior.atoms[:, :2], prior.atoms[:, 2:], prior.rest

    def read() -> LaneArray32:
        lengths = [np.sqrt(_squared_distances(positions, pairs)) for pairs in (first, second)]
        return lengths[0] - lengths[1]

    return _Source(np.arange(len(rest)), read, rest, rest, prior.deviation)


def _by_step(priors: Iterable[Prior]) -> Iterable[tuple[float, list[Prior]]]:
    """Group priors by the step for their curvature. One on atoms' places needs a small one."""
    groups: dict[float, list[Prior]] = {}
    for prior in priors:
        on_joints = isinstance(prior, TorsionPrior | FreeBodies)
        groups.setdefault(WELL_WIDTH if on_joints else 5 * STEP, []).append(prior)
    return groups.items()


def _gradient(batch: Batch) -> LaneArray32:
    batch.evaluate(WITH_GRADIENT)
    return batch.workspace.joint_gradient


class Linearisation:
    """Views a posterior from near one state, whose errors and stereo swaps it holds fixed."""

    def __init__(self, posterior: Posterior, state: NDArray[np.floating]) -> None:
        self.posterior, self.state = posterior, state.astype(float)
        tree, priors = posterior.tree, posterior.priors
        self._on_distances = [each for each in priors if isinstance(each, Repulsion | Springs)]
        self._smooth = [
            (Batch(Posterior(posterior.problem, tree, group, [])), step)
            for step, group in _by_step(each for each in priors if each not in self._on_distances)
        ]
        self._batch = Batch(Posterior(posterior.problem, tree, [], posterior.likelihoods))
        rows, means, deviations = list(range(tree.size)), [], []
        for likelihood, span in zip(posterior.likelihoods, posterior.parameter_rows, strict=True):
            own, mean, deviation = _coefficients(likelihood, self.state[span])
            rows += [span.start + row for row in own]
            means.append(mean)
            deviations.append(deviation)
        self.rows = np.array(rows)
        """The rows of a state that are the filter's unknowns."""
        self._means, self._deviations = np.concatenate(means), np.concatenate(deviations)
        self.start = self.state[self.rows]
        self.reach = np.append(np.full(tree.size, REACH), self._deviations)

    def as_state(self, point: Values) -> Values:
        state = self.state.copy()
        state[self.rows] = point
        return state

    def __call__(self, point: Values) -> tuple[Gaussian, Observations]:
        batch, state = self._batch, self.as_state(point)
        batch.workspace.state[:] = state[:, None]
        batch.evaluate()
        sources = [_data(*each) for each in batch.nuisance]
        sources += [
            _geometry(prior, batch.workspace.pose.positions) for prior in self._on_distances
        ]

        def read() -> NDArray[np.floating]:
            batch.evaluate()
            return np.vstack([source.read() for source in sources])

        value = read()[:, 0].astype(float)
        # The predictions are linear in each coefficient, which can therefore take a long step.
        steps = np.append(np.full(self.posterior.tree.size, STEP), self._deviations)
        jacobian = _derivatives(batch, state, self.rows, steps, read)
        keys = [source.keys * len(sources) + index for index, source in enumerate(sources)]
        lower, upper, deviation = np.hstack([each[2:] for each in sources]).astype(float)
        found = Observations(np.concatenate(keys), value, jacobian, lower, upper, deviation)
        return self._prior(state), found

    def _prior(self, state: Values) -> Gaussian:
        """Match the slope of the other priors, and their curvature where that is positive."""
        tree = self.posterior.tree
        joints, unit = np.arange(tree.size), np.where(tree.slides, SEPARATION, LOOSEST_TORSION)
        slope, curvature = np.zeros(tree.size), np.zeros((tree.size, tree.size))
        for batch, step in self._smooth:
            own_state = state[: len(batch.workspace.state)]
            batch.workspace.state[:] = own_state[:, None]
            slope += _gradient(batch)[:, 0]
            steps = np.full(tree.size, step)
            own = _derivatives(batch, own_state, joints, steps, partial(_gradient, batch))
            stiffness, axes = linalg.eigh((own + own.T) / 2 * np.outer(unit, unit))
            curvature += axes * np.maximum(stiffness, 0) @ axes.T
        stiffness, axes = linalg.eigh(curvature)
        factor = unit[:, None] * axes / np.sqrt(np.maximum(stiffness, 1))
        covariance = factor @ factor.T
        return Gaussian(
            np.append(state[joints] - covariance @ slope, self._means),
            linalg.block_diag(covariance, np.diag(self._deviations**2)),
        )

    def cartesian(self, point: Values) -> tuple[Values, NDArray[np.float32]]:
        """Return the atoms' positions (atoms, 3), and their derivatives (atoms, 3, joints)."""
        batch, state = self._batch, self.as_state(point)
        atoms, joints = self.posterior.atom_count, np.arange(self.posterior.tree.size)

        def read() -> LaneArray32:
            batch.evaluate()
            return batch.workspace.pose.positions[:atoms].reshape(-1, LANES)

        derivatives = _derivatives(batch, state, joints, np.full(len(joints), STEP), read)
        batch.workspace.state[:] = state[:, None]
        return read()[:, 0].reshape(atoms, 3).astype(float), derivatives.reshape(atoms, 3, -1)


def _derivatives(
    batch: Batch,
    state: Values,
    rows: NDArray[np.intp],
    steps: Values,
    read: Callable[[], NDArray[np.floating]],
) -> NDArray[np.float32]:
    """Return the central differences (values, rows) of what `read` finds in the batch."""

    def columns() -> Iterator[NDArray[np.floating]]:
        for first in range(0, len(rows), LANES // 2):
            chosen, step = rows[first : first + LANES // 2], steps[first : first + LANES // 2]
            ahead = 2 * np.arange(len(chosen))
            batch.workspace.state[:] = state[:, None]
            batch.workspace.state[chosen, ahead] += step
            batch.workspace.state[chosen, ahead + 1] -= step
            values = read()
            yield ((values[:, ahead] - values[:, ahead + 1]) / (2 * step)).astype(np.float32)

    return np.hstack(list(columns()))
