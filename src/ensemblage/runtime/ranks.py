"""MPI: the first rank runs the program, and the others do the tasks that it sends them.

Only the first reads, writes or prints. Importing this is instant, and needs no mpi4py.
"""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ensemblage.exceptions import InputError
from ensemblage.version import __version__

if TYPE_CHECKING:
    from ensemblage.runtime.threads import Tasks, WorkerFactory

Result = TypeVar("Result")

ALONE = "ENSEMBLAGE_ALONE"
"""If this variable is set, each process works by itself, whatever started it."""

# The number of processes, and this one's rank: from Open MPI; MPICH and Intel MPI; and srun.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_NAP = (1e-4, 0.02)  # Seconds between looks for a message. MPI's own waiting would take a core.
_INTERRUPTED = 130
_RECALL, _QUIT = "recall", "quit"
_this_thread = threading.local()


class Order(NamedTuple):
    executor: int
    factory: "WorkerFactory | None"
    """With an executor's first order."""
    tasks: "Tasks | None"
    """None ends the executor. Any other order gets one reply."""


def _await_message(world: Any) -> None:
    began = time.monotonic()
    while not world.iprobe():
        time.sleep(min(_NAP[0] + (time.monotonic() - began) / 50, _NAP[1]))


class Followers:
    """The other ranks, as the first sees them."""

    def __init__(self, world: Any) -> None:
        self._world, self.count = world, world.size - 1
        self.cpu_seconds = 0.0
        self.busy: set[int] = set()
        self.replies: dict[int, list[Any]] = {}

    def send(self, orders: Mapping[int, Order | str]) -> None:
        requests = [self._world.isend(order, rank) for rank, order in orders.items()]
        self.busy |= {rank for rank, order in orders.items() if getattr(order, "tasks", None)}
        for request in requests:
            request.wait()

    def collect(self, *, wait: bool, raising: bool = True) -> None:
        """Take in the replies that have come, or wait for all. One that is an error is raised."""
        while self.busy and (wait or self._world.iprobe()):
            _await_message(self._world)
            rank, reply, cpu_seconds = self._world.recv()
            self.busy.remove(rank)
            self.cpu_seconds += cpu_seconds
            if not isinstance(reply, Exception):
                self.replies[rank] = reply
            elif raising:
                raise reply

    def recall(self) -> None:
        """Stop whatever they are doing, and forget it."""
        self.send(dict.fromkeys(self.busy, _RECALL))
        self.collect(wait=True, raising=False)
        self.replies = {}

    def dismiss(self) -> None:
        if self.busy:  # After Ctrl-C, which may have cut a message in two.
            self._world.Abort(_INTERRUPTED)
        self.send(dict.fromkeys(range(1, self.count + 1), _QUIT))


def followers() -> Followers | None:
    """Return the ranks that work for this thread, if any."""
    return getattr(_this_thread, "followers", None)


def _follow(world: Any) -> None:
    from ensemblage.runtime.threads import ThreadWorkers

    def watch(_: int) -> None:
        if world.iprobe():
            raise CancelledError

    workers: dict[int, ThreadWorkers] = {}
    reported = time.process_time()
    while True:
        _await_message(world)
        order = world.recv()
        if order == _QUIT:
            return
        if order == _RECALL:
            continue
        if order.tasks is None:
            if ended := workers.pop(order.executor, None):
                ended.close()
            continue
        reply: list[Any] | Exception
        try:
            if order.factory:
                workers[order.executor] = ThreadWorkers(order.factory)
            reply = workers[order.executor].run(order.tasks, watch)
        except Exception as error:
            error.add_note(f"On rank {world.rank}:\n{traceback.format_exc()}")
            reply = error
        earlier, reported = reported, time.process_time()
        world.send((world.rank, reply, reported - earlier), 0)


def _launch() -> tuple[int, int]:
    for size, rank in _LAUNCHERS:
        if size in os.environ and not os.environ.get(ALONE):
            return int(os.environ[size]), int(os.environ.get(rank, 0))
    return 1, 0


def _join(size: int) -> Any:
    """Return a communicator of our own, if the processes can work as one and were meant to."""
    try:
        from mpi4py import MPI
        from mpi4py.util.pkl5 import Intracomm  # Its messages may exceed 2 GB.
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"MPI is not available ({str(error).splitlines()[0]}); install ensemblage[mpi]"
        ) from None
    if MPI.COMM_WORLD.size != size:
        raise InputError("mpi4py does not connect them; start them with its own MPI's mpiexec")
    world = Intracomm(MPI.COMM_WORLD.Dup())
    if len(set(world.allgather((__version__, Path.cwd(), *sys.argv[1:])))) > 1:
        raise InputError("they differ in their arguments, working folder or ensemblage version")
    return world


def on_ranks(main: Callable[[], Result]) -> Result | None:
    """Call `main` once, with every MPI rank at work on the calculations in it.

    All ranks must call this. The first returns what `main` does, and the others then return None.
    Outside `mpiexec` or `srun`, it is just `main()`.

    Parameters
    ----------
    main
        A function without arguments, which calls the commands' functions.

    Examples
    --------
    >>> result = ensemblage.on_ranks(lambda: ensemblage.anneal("examples/cyana", "annealed"))
    """
    size, rank = _launch()
    if size == 1 or followers():
        return main()
    try:
        world = _join(size)
    except InputError as error:
        if rank:
            return None
        raise InputError(
            f"{size} processes were started together, but {error}. If each is meant to do a job of "
            f"its own, set {ALONE}=1"
        ) from None
    if world.rank == 0:
        _this_thread.followers = led = Followers(world)
        try:
            return main()
        finally:
            _this_thread.followers = None
            led.dismiss()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first rank stores, then ends all.
    try:
        _follow(world)
    except BaseException:  # To leave any other way would keep the first rank waiting for ever.
        traceback.print_exc()
        world.Abort(1)
    signal.signal(signal.SIGINT, handler)
    return None
