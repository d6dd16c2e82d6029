"""Hamiltonian Monte Carlo over the joints, one trajectory in every lane at once."""

import math
from typing import NamedTuple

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
from ensemblage.sampling.mass_matrix import PANEL, MassMatrix, multiply


class _Work(NamedTuple):
    slides: NDArray[np.bool_]
    momentum: LaneArray32
    start: LaneArray32
    gradient: LaneArray32
    product: LaneArray32
    step_size: LaneArray32
    allowance: LaneArray32
    """The rise in total energy that each lane will accept."""
    error: LaneArray64
    verdict: LaneArray32


@inline
def _kick(workspace: Workspace, metric: MassMatrix, work: _Work, time: Lanes) -> None:
    for row, joint in enumerate(metric.order):
        store(work.gradient, row, load(workspace.joint_gradient, joint))
    multiply(metric.transposed, work.gradient, work.product)
    for row in range(len(metric.order)):
        store(work.momentum, row, load(work.momentum, row) - load(work.product, row) * time)


@inline
def _drift(workspace: Workspace, metric: MassMatrix, work: _Work, time: Lanes) -> None:
    multiply(metric.forward, work.momentum, work.product)
    for row, joint in enumerate(metric.order):
        store(workspace.state, joint, load(workspace.state, joint) + load(work.product, row) * time)


@inline
def _add_hamiltonian(workspace: Workspace, work: _Work, sign: float) -> None:
    for joint in range(len(work.momentum)):
        momentum = load(work.momentum, joint)
        accumulate(work.error, 0, momentum * momentum * (0.5 * sign))
    for lane in range(LANES):
        work.error[lane] += sign * tempered_energy(workspace, lane)


@kernel
def _trajectory(
    energy: EnergyCall, workspace: Workspace, metric: MassMatrix, work: _Work, steps: int
) -> None:
    joints, step_size = len(work.momentum), load(work.step_size, 0)
    for joint in range(joints):
        store(work.start, joint, load(workspace.state, joint))
    for step in range(steps + 1):
        invoke(energy[0], energy[1], workspace, WITH_GRADIENT)
        if step == 0:
            _add_hamiltonian(workspace, work, -1.0)
        _kick(workspace, metric, work, step_size * (1.0 if 0 < step < steps else 0.5))
        if step < steps:
            _drift(workspace, metric, work, step_size)
    _add_hamiltonian(workspace, work, 1.0)
    for lane in range(LANES):
        if math.isnan(work.error[lane]):
            work.error[lane] = math.inf
        work.verdict[lane] = work.error[lane] < work.allowance[lane]
    accepted = load(work.verdict, 0) > 0.0
    for joint in range(joints):
        value = (
            load(workspace.state, joint)
            if work.slides[joint]
            else wrap(load(workspace.state, joint))
        )
        store(workspace.state, joint, select(accepted, value, load(work.start, joint)))


class Hamiltonian:
    """Moves one batch. Each lane has its own step size."""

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
            allowance=rows(),
            error=rows(dtype=np.float64),
            verdict=rows(),
        )

    def move(
        self, metric: MassMatrix, step_sizes: LaneArray64, steps: int, rng: np.random.Generator
    ) -> LaneArray64:
        """Return each lane's chance of acceptance. The scene's pose and energy are left stale."""
        work = self._work
        rng.standard_normal(out=work.momentum, dtype=np.float32)
        rng.standard_exponential(out=work.allowance, dtype=np.float32)
        work.step_size[:] = step_sizes
        work.error[:] = 0
        _trajectory(self.batch.energy, self.batch.workspace, metric, work, steps)
        return np.exp(-np.maximum(work.error, 0))
