"""Simulated annealing in torsion space, from random chains to low energy."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ensemblage.lanes.types import LANES
from ensemblage.model.posterior import Batch
from ensemblage.sampling.dynamics import Dynamics
from ensemblage.sampling.jumps import Jumps
from ensemblage.sampling.leaps import first_lessons


class Stage(NamedTuple):
    """Conditions that turn into the next stage's, geometrically, over a share of the steps."""

    share: float
    temperature: float
    stride: float
    """Å that a rigid group moves in a step, at thermal speed."""
    strengths: tuple[float, ...]
    """Of contacts, torsions, geometry, distances, angles and orientations."""


SCHEDULE = (
    # The chain passes through itself while it finds its fold.
    Stage(0.25, 5.0, 0.5, (0, 1, 2, 1, 1, 0)),
    Stage(0.0, 5.0, 0.5, (0, 1, 2, 1, 1, 0)),
    Stage(0.25, 5.0, 0.5, (0.01, 1, 2, 1, 1, 0)),
    Stage(0.42, 4.0, 0.25, (0.3, 1, 2, 1, 1, 0)),
    Stage(0.08, 1.0, 0.1, (1, 1, 1, 1, 1, 1)),
    Stage(0.0, 1.0, 0.1, (1, 1, 1, 1, 1, 1)),
)

STEPS_PER_JOINT = 6
LEAST_STEPS = 1000
_CHUNK = 25  # Steps between changes of the conditions.
_SPREAD_OF_BODIES = 10.0  # Å


def randomise(batch: Batch, rng: np.random.Generator) -> None:
    """Draw every torsion, swap and body afresh."""
    posterior, state = batch.posterior, batch.scene.state
    joints = posterior.tree.size
    state[:joints] = rng.uniform(-np.pi, np.pi, (joints, LANES))
    state[:joints][posterior.tree.slides] *= _SPREAD_OF_BODIES / np.pi
    swaps = len(posterior.pairings)
    state[joints : joints + swaps] = np.pi * rng.integers(2, size=(swaps, LANES))
    batch.reset_nuisance()


def anneal(batch: Batch, rng: np.random.Generator, stop: Callable[[], bool]) -> None:
    """Fold a random chain in every lane, and leave it at the posterior's own temperature."""
    randomise(batch, rng)
    posterior, strength = batch.posterior, batch.scene.strength
    dynamics, jumps = Dynamics(batch), Jumps(batch)
    steps = max(LEAST_STEPS, STEPS_PER_JOINT * posterior.tree.size)
    for stage, following in pairwise(SCHEDULE):
        start, end = (np.array([*each[1:3], *each.strengths]) for each in (stage, following))
        chunks = round(stage.share * steps / _CHUNK)
        for progress in np.arange(chunks) / chunks:
            if stop():
                break
            temperature, stride, *strength[:] = start ** (1 - progress) * end**progress
            dynamics.run(_CHUNK, temperature, stride / np.sqrt(temperature))
    strength[:] = 1
    turns = np.arange(len(posterior.moves.rows.starts) - 1, dtype=np.int32)
    jumps.sweep(turns, jumps.fit_bases(), first_lessons(posterior).leaps, rng)
