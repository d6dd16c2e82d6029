"""The threads of one process, at work on tasks that share an object."""

import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from threading import Event
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

Stop = Callable[[], bool]

_WATCH_INTERVAL = 0.05  # Seconds.


class WorkerFactory(NamedTuple):
    """How to make what the tasks share. Unlike the thing itself, it means the same anywhere."""

    threads: int
    build: Callable[..., Any]
    arguments: tuple[Any, ...]


class Tasks(NamedTuple):
    """A call of `function(shared, item, stop)` for each item."""

    function: Callable[[Any, Any, Stop], Any]
    items: Sequence[Any]
    seconds: float = math.inf
    """After which `stop()` is true. Not a time, since the clocks of two machines differ."""


class ThreadWorkers:
    def __init__(self, factory: WorkerFactory) -> None:
        with ExitStack() as stack:
            # Tasks are the unit of work, and BLAS would round differently with more threads.
            stack.enter_context(threadpool_limits(1))
            self.shared = factory.build(*factory.arguments)
            self._pool = stack.enter_context(ThreadPoolExecutor(factory.threads))
            self.close = stack.pop_all().close

    def run(self, tasks: Tasks, watch: Callable[[int], None]) -> list[Any]:
        """Return the results in order. `watch` is told how many are done, and may raise to stop."""
        cancelled, deadline = Event(), time.monotonic() + tasks.seconds

        def stop() -> bool:
            return cancelled.is_set() or time.monotonic() > deadline

        futures = []
        try:
            for item in tasks.items:
                futures.append(self._pool.submit(tasks.function, self.shared, item, stop))
            pending = set(futures)
            while pending:
                done, pending = wait(pending, _WATCH_INTERVAL, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                watch(len(futures) - len(pending))
            return [future.result() for future in futures]
        finally:
            running = [future for future in futures if not future.cancel()]
            cancelled.set()
            wait(running)


def available_threads() -> int:
    """Count the cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
