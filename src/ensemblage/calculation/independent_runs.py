"""Independent runs, advanced side by side and stored as they go.

Every run has a random stream of its own, and the verdict is sought at fixed iterations. The draws
therefore depend on neither the number of threads or ranks nor any interruption.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from ensemblage.calculation.sampling_settings import Sampling
from ensemblage.formats.run_store import RunStore, Trace
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.runtime.executor import Executor
from ensemblage.runtime.output import Stopwatch, whole_file
from ensemblage.runtime.threads import Stop
from ensemblage.sampling.run import BLOCK, WARM_UP, Checkpoint, ReplicaExchangeRun

MOST_DRAWS = 2400
"""Per run. Beyond that, draws are thinned, so that a long run's store grows only slowly."""
DISCARDED = 1 / 5
"""The share of a run that is left out as its beginning, once that is longer than the warm-up."""

_STORING_INTERVAL = 4.0  # Seconds.
_SMALL_STORE = 20e6  # Bytes. A commit copies the store, so a larger one is committed less often.
_STRETCH = 5 * BLOCK  # Iterations between the chances to store.


def analysed_span(end: int) -> tuple[int, int, int]:
    """Return the first iteration, the end and the stride of the draws that results rest on."""
    first = max(WARM_UP, int(DISCARDED * end)) if end >= WARM_UP + _STRETCH else end // 2
    return first, end, 1 << ((end - first - 1) // MOST_DRAWS).bit_length()


class _Standing(NamedTuple):
    """Where a run has got to: a copy, which stays whole whatever becomes of the run."""

    checkpoint: Checkpoint
    stream: Any
    resumable: bool = True
    """Annealing that was cut short gives something to show, but nothing to continue from."""


class LocalRuns:
    """The posterior, and those of the runs that fall to this rank."""

    def __init__(self, problem: Problem, sampling: Sampling, threads: int) -> None:
        self.posterior = build_posterior(problem, sampling.prior, sampling.errors)
        self.sampling, self._threads = sampling, threads
        self._runs: dict[int, ReplicaExchangeRun] = {}

    def begin(self, item: tuple[int, _Standing | None], stop: Stop) -> _Standing:
        (index, stored), sampling = item, self.sampling
        rng = np.random.default_rng(sampling.seed).spawn(sampling.runs)[index]
        run = self._runs[index] = ReplicaExchangeRun(
            self.posterior, sampling.replicas, sampling.tempering, rng
        )
        if stored:
            run.resume(deepcopy(stored.checkpoint))
            rng.bit_generator.state = stored.stream
            return stored
        run.start(stop)
        return _Standing(deepcopy(run.now), rng.bit_generator.state, not stop())

    def advance(self, item: tuple[int, int], stop: Stop) -> tuple[_Standing, list[Trace]]:
        run, goal, traces = self._runs[item[0]], item[1], []
        # Threads beyond one a run go to its batches. The team's own are all waiting on the runs.
        share = min(-(-self._threads // len(self._runs)), len(run.batches))
        with ThreadPoolExecutor(share) as pool:
            while run.now.iteration < goal and not (run.now.iteration and stop()):
                iterations = run.now.iteration + np.arange(BLOCK)
                states, log_posterior = run.advance(pool.map if share > 1 else map)
                kept = iterations % analysed_span(int(iterations[0]) + 1)[2] == 0
                traces.append(Trace(iterations[kept], log_posterior[kept], states[kept]))
        return _Standing(deepcopy(run.now), run.rng.bit_generator.state), traces


class IndependentRuns:
    def __init__(
        self, executor: Executor[LocalRuns], store: RunStore, stopwatch: Stopwatch
    ) -> None:
        self.store, self.stopwatch, self._team = store, stopwatch, executor
        self.deadline = math.inf
        """On the clock of `time.monotonic`."""
        self._standings: list[_Standing] = []
        self._unstored: list[tuple[int, Trace]] = []
        self._stored_at = time.monotonic()

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [each.checkpoint for each in self._standings]

    @property
    def iterations(self) -> list[int]:
        return [each.iteration for each in self.checkpoints]

    def out_of_time(self) -> bool:
        return self._seconds_left() < 0

    def begin(self, tell: Callable[[int], None]) -> None:
        """Take up each run where the store has it, or else anneal its starting chains."""
        stored = [self._stored(index) for index in range(self._team.shared.sampling.runs)]
        tell(min(each.checkpoint.iteration if each else 0 for each in stored))
        seconds = self._seconds_left()
        self._standings = self._team.map(LocalRuns.begin, enumerate(stored), seconds=seconds)
        self._save()

    def advance_to(self, target: int, tell: Callable[[int], None]) -> None:
        """Bring every run to an iteration, or as far as time allows, and store the result."""
        try:
            while (reached := min(self.iterations)) < target:
                if reached and self.out_of_time():
                    break
                tell(max(reached, 1))
                self._advance(min(target, reached + _STRETCH))
                if self._commit_is_due():
                    self._save()
        finally:
            self._save()

    def traces(self) -> list[Trace]:
        span = analysed_span(min(self.iterations))
        return [self.store.trace(index, *span) for index in range(len(self._standings))]

    def _seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def _commit_is_due(self) -> bool:
        interval = _STORING_INTERVAL * max(1, self.store.path.stat().st_size / _SMALL_STORE)
        return time.monotonic() - self._stored_at > interval

    def _advance(self, goal: int) -> None:
        items = [(index, goal) for index in range(len(self._standings))]
        results = self._team.map(LocalRuns.advance, items, seconds=self._seconds_left())
        # The draws first, so that Ctrl-C cannot leave a checkpoint that is ahead of them.
        self._unstored += [(run, each) for run, (_, new) in enumerate(results) for each in new]
        self._standings = [
            now._replace(resumable=before.resumable)
            for before, (now, _) in zip(self._standings, results, strict=True)
        ]

    def _save(self) -> None:
        facts: dict[str, Any] = {"seconds": [self.stopwatch.wall, self.stopwatch.cpu]}
        facts["analysed"] = list(analysed_span(min(self.iterations)))
        checkpoints = {}
        for number, standing in enumerate(self._standings, 1):
            if standing.resumable:
                checkpoints[f"run {number}"] = vars(standing.checkpoint)
                facts[f"stream {number}"] = standing.stream
        with whole_file(self.store.path) as scratch:
            self.store.write_updated(scratch, facts, checkpoints, self._unstored)
        self.store.reopen()
        self._unstored, self._stored_at = [], time.monotonic()

    def _stored(self, index: int) -> _Standing | None:
        if not (arrays := self.store.arrays(f"run {index + 1}")):
            return None
        stored = (arrays[each.name] for each in fields(Checkpoint))
        values: list[Any] = [each if each.ndim else each.item() for each in stored]
        return _Standing(Checkpoint(*values), self.store.fact(f"stream {index + 1}"))
