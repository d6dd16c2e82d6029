"""Independent runs, advanced side by side in threads and stored as they go.

Every run has a random stream of its own, and the verdict is sought at fixed iterations. The draws
therefore depend on neither the number of threads nor any interruption.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, wait
from dataclasses import fields
from typing import Any

import numpy as np

from ensemblage.formats.run_store import RunStore, Trace
from ensemblage.model.posterior import Posterior
from ensemblage.sampling.run import BLOCK, WARM_UP, Checkpoint, Run
from ensemblage.workflows.inference.settings import Sampling
from ensemblage.workflows.output import Stopwatch

MOST_DRAWS = 2400
"""Per run. Beyond that, draws are thinned, so that a long run's store grows only slowly."""
DISCARDED = 1 / 5
"""The share of a run that is left out as its beginning, once that is longer than the warm-up."""

_STORING_INTERVAL = 4.0  # Seconds.
_STRETCH = 5 * BLOCK  # Iterations between the chances to store.


def analysed_span(end: int) -> tuple[int, int, int]:
    """Return the first iteration, the end and the stride of the draws that results rest on."""
    first = max(WARM_UP, int(DISCARDED * end)) if end >= WARM_UP + _STRETCH else end // 2
    return first, end, 1 << ((end - first - 1) // MOST_DRAWS).bit_length()


class Campaign:
    def __init__(
        self, posterior: Posterior, sampling: Sampling, store: RunStore, stopwatch: Stopwatch
    ) -> None:
        self.store, self.stopwatch = store, stopwatch
        self.runs = [
            Run(posterior, sampling.replicas, sampling.tempering, np.random.default_rng(stream))
            for stream in np.random.SeedSequence(sampling.seed).spawn(sampling.runs)
        ]
        self.deadline = float("inf")
        """On the clock of `time.monotonic`."""
        self._interrupted = threading.Event()
        self._resumable = [self._resume(index) for index in range(sampling.runs)]
        self._started = list(self._resumable)
        self._unstored: list[tuple[int, Trace]] = []
        self._stored_at = time.monotonic()

    @property
    def iterations(self) -> list[int]:
        return [
            run.now.iteration if ok else 0 for run, ok in zip(self.runs, self._started, strict=True)
        ]

    def out_of_time(self) -> bool:
        return self._interrupted.is_set() or time.monotonic() > self.deadline

    def advance_to(self, target: int, pool: Executor, tell: Callable[[int], None]) -> None:
        """Bring every run to an iteration, or as far as time allows, and store the result."""
        while (reached := min(self.iterations)) < target and not (reached and self.out_of_time()):
            tell(reached)
            goal = min(target, reached + _STRETCH)
            futures = [pool.submit(self._advance, index, goal) for index in range(len(self.runs))]
            try:
                for future in futures:
                    future.result()
            except BaseException as error:
                self._interrupted.set()
                wait(futures)
                if isinstance(error, KeyboardInterrupt):
                    self.save()
                raise
            if time.monotonic() - self._stored_at > _STORING_INTERVAL:
                self.save()
        self.save()

    def traces(self) -> list[Trace]:
        span = analysed_span(min(self.iterations))
        return [self.store.trace(index, *span) for index in range(len(self.runs))]

    def save(self) -> None:
        facts = {"seconds": [self.stopwatch.wall, self.stopwatch.cpu]}
        facts["analysed"] = list(analysed_span(min(self.iterations)))
        checkpoints = {}
        for index, run in enumerate(self.runs):
            if self._resumable[index]:
                checkpoints[f"run {index + 1}"] = vars(run.now)
                facts[f"stream {index + 1}"] = run.rng.bit_generator.state  # type: ignore[assignment]
        self.store.commit(facts, checkpoints, self._unstored)
        self._unstored, self._stored_at = [], time.monotonic()

    def _resume(self, index: int) -> bool:
        if not (arrays := self.store.arrays(f"run {index + 1}")):
            return False
        stored = (arrays[each.name] for each in fields(Checkpoint))
        values: list[Any] = [each if each.ndim else each.item() for each in stored]
        self.runs[index].resume(Checkpoint(*values))
        self.runs[index].rng.bit_generator.state = self.store.fact(f"stream {index + 1}")
        return True

    def _advance(self, index: int, goal: int) -> None:
        run = self.runs[index]
        if not self._started[index]:
            run.start(self.out_of_time)
            # Annealing that was cut short gives something to show, but nothing to continue from.
            self._started[index], self._resumable[index] = True, not self.out_of_time()
        while run.now.iteration < goal and not self._interrupted.is_set():
            if run.now.iteration and self.out_of_time():
                return
            iterations = run.now.iteration + np.arange(BLOCK)
            states, log_posterior = run.advance()
            kept = iterations % analysed_span(int(iterations[0]) + 1)[2] == 0
            self._unstored.append(
                (index, Trace(iterations[kept], log_posterior[kept], states[kept]))
            )
