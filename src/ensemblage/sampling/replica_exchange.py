"""The one sampler: replicas on a ladder, and a list of moves that each replica makes in turn.

An iteration is `move` and then `exchange`. The sampler knows nothing of what a move does, and a
move nothing of the other moves.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32, LaneArray64
from ensemblage.model.posterior import Batch
from ensemblage.model.workspace import PRIOR_KINDS
from ensemblage.runtime.threads import Stop
from ensemblage.sampling.checkpoint import Resumable
from ensemblage.sampling.ladder import Ladder

Rungs = NDArray[np.intp]
MapBatches = Callable[..., Iterator[Any]]
"""The built-in `map`, or a thread pool's, which moves the batches side by side."""


class Schedule(NamedTuple):
    """When a sampler adapts. All are counts of iterations."""

    windows: tuple[int, ...]
    """The ends of the windows of the warm-up. Each later window is as long as all before it."""
    warm_up: int
    """From here on, step sizes are frozen and round trips are counted."""
    block: int = 1
    """A run is stopped or stored only at multiples of this, as every window's end must be."""

    def window(self, iteration: int) -> range:
        """Return the iterations of the window that holds this one."""
        start = 0
        for end in self.windows:
            if iteration < end:
                return range(start, end)
            start = end
        start <<= (iteration // start).bit_length() - 1
        return range(start, 2 * start)


class Draws(NamedTuple):
    """What a run records, one row for each iteration."""

    log_posterior: LaneArray64
    states: NDArray[Any]


class Move(Resumable, ABC):
    """A Markov kernel that leaves each rung's tempered posterior invariant, and its adaptation.

    Whatever it carries from one block of iterations to the next must be listed in `stored`.
    """

    def __init__(self, batches: Sequence[Batch]) -> None:
        self.batches = batches

    def start(self, sampler: "ReplicaExchange", stop: Stop) -> None:
        """Set what depends on the starting states. A resumed run calls `restore` instead."""

    @abstractmethod
    def step(self, index: int, rungs: Rungs, rng: np.random.Generator) -> LaneArray64 | None:
        """Move one batch, and change nothing that other batches use: they may be in other threads.

        Only the first move of a list finds the batch evaluated. One that leaves it evaluated may
        return −ln(prior) and −ln(likelihood), as (2, LANES), to save the sampler an evaluation.
        """

    def observe(self, sampler: "ReplicaExchange") -> None:
        """Take note of an iteration, once every batch has made every move."""

    def adapt(self, sampler: "ReplicaExchange", window: range) -> None:
        """Retune at the end of a window."""


class ReplicaExchange(Resumable):
    name, stored = "sampler", ("iteration", "states")

    def __init__(
        self,
        batches: Sequence[Batch],
        moves: Sequence[Move],
        ladder: Ladder,
        schedule: Schedule,
        rng: np.random.Generator,
    ) -> None:
        self.batches, self.moves, self.ladder = batches, moves, ladder
        self.schedule, self.rng, self.iteration = schedule, rng, 0
        self.energies = np.zeros((2, LANES * len(batches)))
        """Each replica's −ln(prior) and −ln(likelihood), as of the last `move`."""

    def parts(self) -> Iterable[Resumable]:
        return self.ladder, *self.moves

    @property
    def warming_up(self) -> bool:
        return self.iteration < self.schedule.warm_up

    @property
    def states(self) -> LaneArray32:
        """A copy, (size, replicas). Setting it also evaluates the batches."""
        return np.hstack([batch.workspace.state for batch in self.batches])

    @states.setter
    def states(self, states: LaneArray32) -> None:
        for batch, own in zip(self.batches, np.hsplit(states, len(self.batches)), strict=True):
            batch.workspace.state[:] = own
            batch.evaluate()

    def move(self, streams: Sequence[np.random.Generator], map_batches: MapBatches = map) -> None:
        """Make every move on every batch, each with its own random stream."""
        list(map_batches(self._move_batch, range(len(self.batches)), streams))
        for move in self.moves:
            move.observe(self)

    def _move_batch(self, index: int, rng: np.random.Generator) -> None:
        batch, lanes = self.batches[index], slice(LANES * index, LANES * (index + 1))
        rungs, energies = self.ladder.rung_of_replica[lanes], None
        batch.workspace.tempering[:] = self.ladder.tempering[:, rungs]
        for move in self.moves:
            energies = move.step(index, rungs, rng)
        if energies is None:
            batch.evaluate()
            prior, misfit = np.split(batch.workspace.energy, [PRIOR_KINDS])
            energies = np.array([prior.sum(axis=0), misfit.sum(axis=0) + batch.normalisation()])
        self.energies[:, lanes] = energies

    def exchange(self) -> None:
        """Swap neighbouring rungs, which ends the iteration, and adapt if it ends a window."""
        self.ladder.exchange(self.energies, self.iteration % 2, self.rng, not self.warming_up)
        window = self.schedule.window(self.iteration)
        self.iteration += 1
        if self.iteration == window.stop:
            self.adapt(window)

    def adapt(self, window: range) -> None:
        if self.iteration in self.schedule.windows:
            self.ladder.respace(len(window))
        for move in self.moves:
            move.adapt(self, window)
