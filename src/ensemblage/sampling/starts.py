"""Where a run begins: the best of its own annealed chains, and a first mass matrix."""

from collections.abc import Callable

import numpy as np

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32, LaneArray64
from ensemblage.model.posterior import Batch
from ensemblage.sampling.annealing import anneal
from ensemblage.sampling.dynamics import Dynamics

_BATCHES = 2
_KEPT = 8
"""Chains that a run starts from: enough for it to hold several of each loop's basins."""
_GIBBS_STEPS = 5  # After annealing, so that each chain is scored with errors that suit it.
_FOLD_MARGIN = 10  # kT, beyond the thermal energy of the hottest rung.
_SETTLING_TIME_STEP = 0.1  # Å
_SETTLING_STEPS = 4  # Of dynamics, between two gradients.
_LEAST_SETTLING_ROUNDS = 20
_GRADIENTS_PER_JOINT = 3  # Enough for their covariance to be of full rank.


def find_starts(
    batch: Batch, replicas: int, rng: np.random.Generator, stop: Callable[[], bool]
) -> LaneArray32:
    """Return states (size, replicas) in order of energy."""
    states, energies = [], []
    for _ in range(_BATCHES):
        anneal(batch, rng, stop)
        for _ in range(_GIBBS_STEPS):
            batch.resample_nuisance(rng)
        batch.evaluate()
        states.append(batch.workspace.state.copy())
        energies.append(batch.workspace.energy.sum(axis=0) + batch.normalisation())
    energy = np.concatenate(energies)
    best = np.argsort(energy)[:_KEPT]
    # A chain that is further above the best than the hottest rung would be has another fold.
    best = best[energy[best] - energy[best[0]] < _FOLD_MARGIN + batch.posterior.tree.size / 2]
    return np.hstack(states)[:, best[np.arange(replicas) * len(best) // replicas]]


def first_masses(batch: Batch, rng: np.random.Generator, stop: Callable[[], bool]) -> LaneArray64:
    """Let the batch's replicas drift apart, and return the covariance of their gradients."""
    joints, dynamics = batch.posterior.tree.size, Dynamics(batch)
    gradients = []
    for _ in range(_LEAST_SETTLING_ROUNDS + _GRADIENTS_PER_JOINT * joints // LANES):
        dynamics.run(_SETTLING_STEPS, 1.0, _SETTLING_TIME_STEP)
        batch.resample_nuisance(rng)
        gradients.append(batch.workspace.joint_gradient.astype(float))
        if stop():
            break
    stacked = np.hstack(gradients)
    return stacked @ stacked.T / stacked.shape[1]
