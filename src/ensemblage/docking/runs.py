"""The two independent runs of a docking, and the run.db in which they are kept."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ensemblage.docking.job import build_complex
from ensemblage.docking.options import DockOptions
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.formats import run_store
from ensemblage.model.complexes import RigidBodies
from ensemblage.model.crosslinks import Crosslinks
from ensemblage.results.independent_runs import DISCARDED, LocalRuns, new_store
from ensemblage.runtime.output import choose_seed, plain
from ensemblage.sampling.checkpoint import Checkpoint
from ensemblage.sampling.docking import WARM_UP, DockingRun, draw_type
from ensemblage.sampling.rigid_moves import GoodModelCriterion
from ensemblage.version import __version__

RUNS = 2
_FREE_TO_CHANGE = (
    "max_time",
    "iterations",
    "threads",
    "linker",
    "angle_step",
    "grid_step",
    "max_overlap",
)
"""Settings on which neither the draws nor the tests of them depend."""


class RunCounts(NamedTuple):
    """What one run has done so far."""

    iteration: int
    moves: int
    rungs: int
    round_trips: int
    arrivals: int

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "RunCounts":
        return cls(
            int(checkpoint["sampler.iteration"]),
            int(checkpoint["tiers.body_moves"]),
            len(checkpoint["ladder.positions"]),
            int(checkpoint["ladder.round_trips"]),
            int(checkpoint["tiers.arrivals"].min()),
        )


class DockingRuns(LocalRuns):
    """Each keeps from half of `most_draws` to all of them, evenly spaced, once it has so many."""

    def __init__(
        self,
        bodies: RigidBodies,
        data: Crosslinks,
        criterion: GoodModelCriterion,
        options: DockOptions,
        most_draws: int,
        seed: int,
    ) -> None:
        super().__init__(RUNS, seed, threads=1)
        self.posterior, self.criterion = build_complex(bodies, data, options), criterion
        self.most_draws, self.draw_type = most_draws, draw_type(self.posterior)

    def new_run(self, rng: np.random.Generator) -> DockingRun:
        return DockingRun(self.posterior, self.criterion, rng)

    def analysed_span(self, end: int) -> tuple[int, int, int]:
        first = max(WARM_UP, math.ceil(DISCARDED * end)) if end >= 2 * WARM_UP else end // 2
        return first, end, 1 << (max(end - 1, 0) // self.most_draws).bit_length()


def stored_settings(folder: Path, inputs: list[dict[str, str]]) -> dict[str, Any] | None:
    """Return the settings of the folder's runs, if they are a docking of these inputs."""
    if not (folder / run_store.NAME).exists():
        return None
    with run_store.opened(folder / run_store.NAME) as store:
        same = store.fact("command") == "dock" and store.fact("inputs") == inputs
        return store.fact("settings") | {"version": store.fact("version")} if same else None


def continue_or_replace(
    folder: Path,
    inputs: list[dict[str, str]],
    stored: dict[str, Any] | None,
    options: DockOptions,
    settings: Settings,
    seed: int | None,
) -> int:
    """Keep the stored runs if they have these settings, or else start a store. Return the seed."""
    asked = plain(asdict(options) | asdict(settings))
    asked = {name: value for name, value in asked.items() if name not in _FREE_TO_CHANGE}
    if stored:
        asked["seed"] = stored["seed"] if seed is None else seed
        if stored == asked | {"version": __version__}:
            return int(asked["seed"])
    asked["seed"] = seed = choose_seed(seed)
    new_store(folder, {"command": "dock", "inputs": inputs, "settings": asked})
    return seed
