"""Independent runs, advanced side by side and stored as they go.

Every run has a random stream of its own, and callers test convergence at fixed iterations. The
draws therefore depend on neither the number of threads or ranks nor any interruption.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ensemblage.formats import run_store
from ensemblage.formats.run_store import Arrays, RunStore, Trace
from ensemblage.model.posterior import Batch
from ensemblage.runtime.executor import Executor
from ensemblage.runtime.output import Stopwatch, plain, whole_file
from ensemblage.runtime.threads import Stop
from ensemblage.sampling.checkpoint import Checkpoint
from ensemblage.sampling.replica_exchange import Draws, MapBatches
from ensemblage.version import __version__

DISCARDED = 1 / 5
"""The share of a run that is left out as its beginning, once that is longer than the warm-up."""
STRETCH = 100
"""Iterations between the chances to store. Runs that share a thread are never further apart."""

_LEAST_ITERATIONS = 2  # However short the time, so that there is something to show.
_STORING_INTERVAL = 4.0  # Seconds.
_SMALL_STORE = 20e6  # Bytes. A commit copies the store, so a larger one is committed less often.


def new_store(
    folder: Path,
    facts: Mapping[str, Any],
    sources: Sequence[Path] = (),
    arrays: Mapping[str, Arrays] | None = None,
    outdated: Sequence[str] = (),
) -> None:
    """Replace whatever run the folder held, and remove the files that are `outdated` by that."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / run_store.NAME
    with whole_file(path) as scratch:
        scratch.unlink(missing_ok=True)
        run_store.create(scratch, sources, plain({"version": __version__, **facts}), arrays or {})
        for name in (*outdated, path.name, f"{path.name}-journal"):
            (folder / name).unlink(missing_ok=True)


class Run(Protocol):
    """Call `start` or `restore`, and then `advance` repeatedly."""

    rng: np.random.Generator
    batches: Sequence[Batch]
    """Those that can be moved side by side."""

    @property
    def iteration(self) -> int: ...
    def start(self, stop: Stop) -> None: ...
    def checkpoint(self) -> Checkpoint: ...
    def restore(self, checkpoint: Checkpoint) -> None: ...
    def advance(self, map_batches: MapBatches) -> Draws: ...


class _RunState(NamedTuple):
    checkpoint: Checkpoint
    stream: Any
    resumable: bool = True
    """A start that was cut short gives something to show, but nothing to continue from."""

    @property
    def iteration(self) -> int:
        return int(self.checkpoint["sampler.iteration"])


class LocalRuns(ABC):
    """Those of the runs that fall to this rank. A subclass says what they sample."""

    draw_type: DTypeLike = "<f4"
    """Of the items of one draw, as they are stored."""

    def __init__(self, count: int, seed: int | None, threads: int) -> None:
        self.count, self._seed, self._threads = count, seed, threads
        self._runs: dict[int, Run] = {}

    @abstractmethod
    def new_run(self, rng: np.random.Generator) -> Run: ...

    @abstractmethod
    def analysed_span(self, end: int) -> tuple[int, int, int]:
        """Return the first iteration, the end and the stride of the draws that results rest on.

        The stride is a power of two that never falls as the end grows: other draws are not stored.
        """

    def begin(self, item: tuple[int, _RunState | None], stop: Stop) -> _RunState:
        index, stored = item
        rng = np.random.default_rng(self._seed).spawn(self.count)[index]
        run = self._runs[index] = self.new_run(rng)
        if stored:
            run.restore(stored.checkpoint)
            rng.bit_generator.state = stored.stream
            return stored
        run.start(stop)
        return _RunState(run.checkpoint(), rng.bit_generator.state, not stop())

    def advance(self, item: tuple[int, int], stop: Stop) -> tuple[_RunState, Trace | None]:
        run, goal, blocks = self._runs[item[0]], item[1], []
        began, trace = run.iteration, None
        # Threads beyond one a run go to its batches. The executor's own all wait on the runs.
        share = min(math.ceil(self._threads / len(self._runs)), len(run.batches))
        with ThreadPoolExecutor(share) as pool:
            while run.iteration < goal and not (run.iteration >= _LEAST_ITERATIONS and stop()):
                blocks.append(run.advance(pool.map if share > 1 else map))
        if blocks:
            iterations = range(began, run.iteration)
            kept = [each % self.analysed_span(each + 1)[2] == 0 for each in iterations]
            log_posterior, states = zip(*blocks, strict=True)
            states = np.concatenate(states, dtype=self.draw_type)[kept]
            trace = Trace(np.array(iterations)[kept], np.concatenate(log_posterior)[kept], states)
        return _RunState(run.checkpoint(), run.rng.bit_generator.state), trace


class IndependentRuns:
    """Call `begin`, and then `advance_to` each iteration at which the runs are to be tested.

    `stopwatch` times this process, and `deadline` is on the clock of `time.monotonic`.
    """

    def __init__(
        self, executor: Executor[Any], store: RunStore, stopwatch: Stopwatch, deadline: float
    ) -> None:
        self.store, self.deadline, self._executor = store, deadline, executor
        self._local: LocalRuns = executor.shared
        wall, cpu = store.fact("seconds") or (0, 0)
        self.stopwatch = Stopwatch(wall + stopwatch.wall, cpu + stopwatch.cpu)
        """Of this process and of those that it continues."""
        self.stopping_state: dict[str, Any] = store.fact("stopping") or {}
        """What the caller's stopping rule must remember. It is stored with the checkpoints."""
        self._states: list[_RunState] = []
        self._unstored: list[tuple[int, Trace]] = []
        self._stored_at = time.monotonic()

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [each.checkpoint for each in self._states]

    @property
    def iterations(self) -> list[int]:
        return [each.iteration for each in self._states]

    def out_of_time(self) -> bool:
        return self._seconds_left() < 0

    def begin(self, tell: Callable[[int], None] = lambda iteration: None) -> None:
        """Take up each run where the store has it, or else start it."""
        stored = [self._stored(index) for index in range(self._local.count)]
        tell(min(each.iteration if each else 0 for each in stored))
        seconds = self._seconds_left()
        self._states = self._executor.map(LocalRuns.begin, enumerate(stored), seconds=seconds)
        self._save()

    def advance_to(self, target: int, tell: Callable[[int], None] = lambda iteration: None) -> None:
        """Bring every run to an iteration, or as far as time allows, and store the result."""
        try:
            while (reached := min(self.iterations)) < target:
                if reached and self.out_of_time():
                    break
                tell(max(reached, 1))
                self._advance(min(target, reached + STRETCH))
                if self._commit_is_due():
                    self._save()
        finally:
            self._save()

    def traces(self) -> list[Trace]:
        span, draw_type = self._local.analysed_span(min(self.iterations)), self._local.draw_type
        return [self.store.trace(index, *span, draw_type) for index in range(len(self._states))]

    def _seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def _commit_is_due(self) -> bool:
        interval = _STORING_INTERVAL * max(1, self.store.path.stat().st_size / _SMALL_STORE)
        return time.monotonic() - self._stored_at > interval

    def _advance(self, goal: int) -> None:
        items = [(index, goal) for index in range(len(self._states))]
        results = self._executor.map(LocalRuns.advance, items, seconds=self._seconds_left())
        # The draws first, so that Ctrl-C cannot leave a checkpoint that is ahead of them.
        self._unstored += [(run, trace) for run, (_, trace) in enumerate(results) if trace]
        self._states = [
            now._replace(resumable=before.resumable)
            for before, (now, _) in zip(self._states, results, strict=True)
        ]

    def _save(self) -> None:
        facts: dict[str, Any] = {
            "seconds": [self.stopwatch.wall, self.stopwatch.cpu],
            "analysed": self._local.analysed_span(min(self.iterations)),
            "stopping": self.stopping_state,
        }
        resumable = {run: each for run, each in enumerate(self._states) if each.resumable}
        facts |= {f"stream {run + 1}": each.stream for run, each in resumable.items()}
        checkpoints = {run: each.checkpoint for run, each in resumable.items()}
        with whole_file(self.store.path) as scratch:
            self.store.write_updated(scratch, facts, checkpoints, self._unstored)
        self.store.reopen()
        self._unstored, self._stored_at = [], time.monotonic()

    def _stored(self, run: int) -> _RunState | None:
        checkpoint = self.store.checkpoint(run)
        return _RunState(checkpoint, self.store.fact(f"stream {run + 1}")) if checkpoint else None
