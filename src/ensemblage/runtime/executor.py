"""The one way to spread independent tasks: over threads, and over MPI ranks if there are any.

Compiled models hold raw addresses, so they cannot be sent. Each rank builds its own from plain
data, and only those, the items and the results travel.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, Self, TypeVar

from ensemblage.runtime.ranks import Order, followers
from ensemblage.runtime.threads import Stop, Tasks, ThreadWorkers, WorkerFactory

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_numbers = itertools.count()


def rank_count() -> int:
    return 1 + (led.count if (led := followers()) else 0)


def cpu_seconds() -> float:
    """Read a clock of the CPU time spent here, and on other ranks for this process."""
    return time.process_time() + (led.cpu_seconds if (led := followers()) else 0)


class Executor(Generic[Shared]):
    """So many threads on each rank, which share that rank's `build(*arguments)`.

    With `spread` false, the other ranks are left out.
    """

    def __init__(
        self, threads: int, build: Callable[..., Shared], *arguments: Any, spread: bool = True
    ) -> None:
        self._factory, self._number = WorkerFactory(threads, build, arguments), next(_numbers)
        self._followers = followers() if spread else None
        self._briefed: set[int] = set()
        self._workers = ThreadWorkers(self._factory)
        self.shared: Shared = self._workers.shared
        """This rank's."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()
        if self._followers:
            self._followers.send(dict.fromkeys(self._briefed, Order(self._number, None, None)))

    def map(
        self,
        task: Callable[[Shared, Item, Stop], Result],
        items: Iterable[Item],
        *,
        seconds: float = math.inf,
        done: Callable[[int], None] = lambda count: None,
    ) -> list[Result]:
        """Return `task(shared, item, stop)` for each item. An error stops all, and is raised.

        The nth item always goes to the same rank, so a task may keep its state in `shared`. It is a
        function or method with a name, and should return soon once `stop()` is true, as it is after
        `seconds`. `done` is told about how many are finished.
        """
        items, led = list(items), self._followers
        if not led or len(items) < 2:
            return self._workers.run(Tasks(task, items, seconds), done)
        ranks = min(1 + led.count, len(items))
        own, *others = (Tasks(task, items[rank::ranks], seconds) for rank in range(ranks))
        orders = {
            rank: Order(self._number, None if rank in self._briefed else self._factory, tasks)
            for rank, tasks in enumerate(others, 1)
        }

        def watch(count: int) -> None:
            led.collect(wait=False)
            done(count * len(items) // len(own.items))

        led.recall()
        try:
            led.send(orders)
            self._briefed |= orders.keys()
            led.replies[0] = self._workers.run(own, watch)
            led.collect(wait=True)
        except Exception:
            led.recall()
            raise
        shares, led.replies = led.replies, {}
        return [shares[index % ranks][index // ranks] for index in range(len(items))]
