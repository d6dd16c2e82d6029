"""The two independent runs of a docking, wherever they are computed.

Each has a random stream of its own, so they do not depend on the number of threads or ranks.
"""

import time
from typing import NamedTuple

import numpy as np

from ensemblage.docking.job import build_complex
from ensemblage.docking.options import DockOptions
from ensemblage.model.complexes import RigidBodies
from ensemblage.model.crosslinks import Crosslinks
from ensemblage.runtime.executor import Executor
from ensemblage.runtime.threads import Stop
from ensemblage.sampling.docking import DockingRun, TierDraws
from ensemblage.sampling.rigid_moves import GoodModelCriterion

RUNS = 2
_STRETCH = 100  # iterations; runs that take turns on one thread are never further apart


class Standing(NamedTuple):
    """What one run has done so far."""

    draws: list[TierDraws]
    """Per tier."""
    iteration: int
    moves: int
    rungs: int
    round_trips: int
    arrivals: int


class LocalDockingRuns:
    """Those that fall to this rank."""

    def __init__(
        self,
        bodies: RigidBodies,
        data: Crosslinks,
        criterion: GoodModelCriterion,
        options: DockOptions,
        kept: int,
        seed: int,
    ) -> None:
        posterior, streams = build_complex(bodies, data, options), np.random.default_rng(seed)
        self._runs = [DockingRun(posterior, criterion, rng, kept) for rng in streams.spawn(RUNS)]

    def advance(self, item: tuple[int, float], stop: Stop) -> int:
        run, goal = self._runs[item[0]], item[1]
        while run.iteration < goal and not (run.iteration > 1 and stop()):
            run.advance()
        return run.iteration

    def standing(self, index: int, _: Stop) -> Standing:
        run = self._runs[index]
        counts = run.iteration, run.moves, len(run.heats), run.round_trips, int(run.arrivals.min())
        return Standing(run.draws(), *counts)


def advance_to(
    executor: Executor[LocalDockingRuns], reached: int, target: float, deadline: float
) -> list[Standing]:
    """Bring both runs to an iteration, or as far as the time on `time.monotonic` allows."""
    while reached < target:
        goal = min(target, reached + _STRETCH)
        items, seconds = [(index, goal) for index in range(RUNS)], deadline - time.monotonic()
        if (reached := min(executor.map(LocalDockingRuns.advance, items, seconds=seconds))) < goal:
            break
    return executor.map(LocalDockingRuns.standing, range(RUNS))
