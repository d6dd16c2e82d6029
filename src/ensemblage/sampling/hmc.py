"""Hamiltonian Monte Carlo over the joints, one trajectory in every lane at once."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.calls import invoke
from ensemblage.lanes.functions import wrap
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Lanes
from ensemblage.lanes.vector import LaneArray32, LaneArray64, accumulate, load, rows, select, store
from ensemblage.model.evaluation import tempered_energy
from ensemblage.model.posterior import Batch, EnergyCall
from ensemblage.model.workspace import WITH_GRADIENT, Workspace
from ensemblage.runtime.threads import Stop
from ensemblage.sampling.mass_matrix import (
    PANEL,
    MassMatrix,
    factorise_masses,
    mass_blocks,
    multiply,
)
from ensemblage.sampling.replica_exchange import Move, ReplicaExchange, Rungs
from ensemblage.sampling.starts import first_masses

LEAPFROG_STEPS = (10, 21)
"""Drawn anew for each trajectory, so that no vibration stays in step with it."""
STEP_JITTER = (0.6, 1.3)
"""A random factor on the step size. The short steps free a replica from a stiff corner."""
TARGET_ACCEPTANCE = 0.7

_FIRST_STEP_SIZE = 0.1  # In units of the posterior's width, as the mass matrix estimates it.
# The change in ln(step size) per unit of excess acceptance: large while the mass matrix still
# changes, and then small, so that the value that is frozen holds little noise.
_EARLY_GAIN, _LATE_GAIN = 0.15, 0.04
_LEAST_HINGE_MASS = 1.0  # kT/rad², for a torsion that nothing holds.
_LEAST_SLIDE_MASS = 0.01  # kT/Å², for a chain that nothing holds.


class _Work(NamedTuple):
    slides: NDArray[np.bool_]
    momentum: LaneArray32
    start: LaneArray32
    gradient: LaneArray32
    product: LaneArray32
    step_size: LaneArray32
    exponential_variate: LaneArray32
    """The rise in total energy that each lane will accept."""
    energy_error: LaneArray64
    accepted: LaneArray32


@inline
def _kick(workspace: Workspace, mass_matrix: MassMatrix, work: _Work, time: Lanes) -> None:
    for row, joint in enumerate(mass_matrix.order):
        store(work.gradient, row, load(workspace.joint_gradient, joint))
    multiply(mass_matrix.transposed, work.gradient, work.product)
    for row in range(len(mass_matrix.order)):
        store(work.momentum, row, load(work.momentum, row) - load(work.product, row) * time)


@inline
def _drift(workspace: Workspace, mass_matrix: MassMatrix, work: _Work, time: Lanes) -> None:
    multiply(mass_matrix.forward, work.momentum, work.product)
    for row, joint in enumerate(mass_matrix.order):
        store(workspace.state, joint, load(workspace.state, joint) + load(work.product, row) * time)


@inline
def _add_hamiltonian(workspace: Workspace, work: _Work, sign: float) -> None:
    for joint in range(len(work.momentum)):
        momentum = load(work.momentum, joint)
        accumulate(work.energy_error, 0, momentum * momentum * (0.5 * sign))
    for lane in range(LANES):
        work.energy_error[lane] += sign * tempered_energy(workspace, lane)


@kernel
def _trajectory(
    energy: EnergyCall, workspace: Workspace, mass_matrix: MassMatrix, work: _Work, steps: int
) -> None:
    joints, step_size = len(work.momentum), load(work.step_size, 0)
    for joint in range(joints):
        store(work.start, joint, load(workspace.state, joint))
    for step in range(steps + 1):
        invoke(energy[0], energy[1], workspace, WITH_GRADIENT)
        if step == 0:
            _add_hamiltonian(workspace, work, -1.0)
        _kick(workspace, mass_matrix, work, step_size * (1.0 if 0 < step < steps else 0.5))
        if step < steps:
            _drift(workspace, mass_matrix, work, step_size)
    _add_hamiltonian(workspace, work, 1.0)
    for lane in range(LANES):
        if math.isnan(work.energy_error[lane]):
            work.energy_error[lane] = math.inf
        work.accepted[lane] = work.energy_error[lane] < work.exponential_variate[lane]
    accepted = load(work.accepted, 0) > 0.0
    for joint in range(joints):
        value = (
            load(workspace.state, joint)
            if work.slides[joint]
            else wrap(load(workspace.state, joint))
        )
        store(workspace.state, joint, select(accepted, value, load(work.start, joint)))


class Hamiltonian:
    """Makes one trajectory in each lane of a batch, each with its own step size."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        tree = batch.posterior.tree
        self._work = _Work(
            tree.slides,
            momentum=rows(tree.size),
            start=rows(tree.size),
            gradient=rows(tree.size),
            product=rows(tree.size + PANEL),
            step_size=rows(),
            exponential_variate=rows(),
            energy_error=rows(dtype=np.float64),
            accepted=rows(),
        )

    def move(
        self, mass_matrix: MassMatrix, step_sizes: LaneArray64, steps: int, rng: np.random.Generator
    ) -> LaneArray64:
        """Return each lane's acceptance probability. The pose and energy are left stale."""
        work = self._work
        rng.standard_normal(out=work.momentum, dtype=np.float32)
        rng.standard_exponential(out=work.exponential_variate, dtype=np.float32)
        work.step_size[:] = step_sizes
        work.energy_error[:] = 0
        _trajectory(self.batch.energy, self.batch.workspace, mass_matrix, work, steps)
        return np.exp(-np.maximum(work.energy_error, 0))


class HamiltonianMonteCarlo(Move):
    """Learns one mass matrix for all replicas, and a step size for each rung."""

    name, stored = "hmc", ("step_sizes", "masses", "gradient_products", "acceptance")

    def __init__(self, batches: Sequence[Batch]) -> None:
        super().__init__(batches)
        self._tree, replicas = batches[0].posterior.tree, LANES * len(batches)
        self._hamiltonians = [Hamiltonian(batch) for batch in batches]
        self.step_sizes = np.full(replicas, _FIRST_STEP_SIZE)
        self.acceptance = np.zeros(replicas)
        """Per rung, summed over the iterations since the mass matrix last changed."""
        self._probabilities = np.zeros((len(batches), LANES))
        self._gradients: list[LaneArray64] = []

    def start(self, sampler: ReplicaExchange, stop: Stop) -> None:
        self.masses = first_masses(self.batches[0], sampler.rng, stop)
        self.gradient_products = np.zeros_like(self.masses)
        """Σ ggᵀ over this window's gradients g, each scaled to the coldest rung."""
        self._factorise()

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        super().restore(checkpoint)
        self._factorise()

    def _factorise(self) -> None:
        least = np.where(self._tree.slides, _LEAST_SLIDE_MASS, _LEAST_HINGE_MASS)
        self._mass_matrix = factorise_masses(self.masses + np.diag(least), mass_blocks(self._tree))

    def step(self, index: int, rungs: Rungs, rng: np.random.Generator) -> None:
        step_sizes = self.step_sizes[rungs] * rng.uniform(*STEP_JITTER, LANES)
        steps, hamiltonian = int(rng.integers(*LEAPFROG_STEPS)), self._hamiltonians[index]
        self._probabilities[index] = hamiltonian.move(self._mass_matrix, step_sizes, steps, rng)

    def observe(self, sampler: ReplicaExchange) -> None:
        rungs, probabilities = sampler.ladder.rung_of_replica, self._probabilities.ravel()
        learning_masses = sampler.iteration < sampler.schedule.windows[-1]
        self.acceptance[rungs] += probabilities
        if sampler.warming_up:
            gain = _EARLY_GAIN if learning_masses else _LATE_GAIN
            self.step_sizes[rungs] *= np.exp(gain * (probabilities - TARGET_ACCEPTANCE))
        if not learning_masses:
            return
        for batch in self.batches:
            batch.evaluate(WITH_GRADIENT)
            # Under the exponent λ, the gradient's covariance is λ times the Hessian.
            workspace = batch.workspace
            self._gradients.append(workspace.joint_gradient / np.sqrt(workspace.tempering[0]))
        if (sampler.iteration + 1) % sampler.schedule.block == 0:
            gradients, self._gradients = np.hstack(self._gradients), []
            self.gradient_products += gradients @ gradients.T

    def adapt(self, sampler: ReplicaExchange, window: range) -> None:
        last = sampler.schedule.windows[-1]
        if window.stop > last:
            return
        # The last estimate counts as enough gradients to keep the new one of full rank.
        inherited, fresh = 2 * self._tree.size, len(window) * self._probabilities.size
        self.masses = (inherited * self.masses + self.gradient_products) / (inherited + fresh)
        self._factorise()
        self.gradient_products = np.zeros(self.masses.shape if window.stop < last else 0)
        self.acceptance[:] = 0
