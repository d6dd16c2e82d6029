"""One independent run of `infer`: a ladder of replicas that shares nothing with any other run."""

from collections.abc import Callable, Sequence

import numpy as np

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.choices import Scheme
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.runtime.threads import Stop
from ensemblage.sampling.gibbs import Gibbs
from ensemblage.sampling.hmc import HamiltonianMonteCarlo
from ensemblage.sampling.ladder import Ladder, gaussian_spacing
from ensemblage.sampling.replica_exchange import Draws, MapBatches, Move, ReplicaExchange, Schedule
from ensemblage.sampling.starts import find_starts
from ensemblage.sampling.torsion_moves import TorsionMetropolis

MOVES = (Gibbs, HamiltonianMonteCarlo, TorsionMetropolis)
"""What each replica does in one iteration, in order."""

BLOCK = 20
"""Iterations between the points at which a run may be stopped or stored."""
WARM_UP = 800
"""Iterations, after which the step sizes, mass matrix and ladder are frozen."""
SCHEDULE = Schedule((40, 100, 200, 400, 700), WARM_UP, BLOCK)

_STRANDED = 0.5  # The share of the ladder, from the cold end, that a replica must reach.
_STRANDING_WINDOWS = SCHEDULE.windows[-2:]  # The earlier ones are too short to cross the ladder.


class ReplicaExchangeRun(ReplicaExchange):
    """Call `start` or `restore`, and then `advance` repeatedly."""

    def __init__(
        self,
        posterior: Posterior,
        replicas: int,
        scheme: Scheme,
        rng: np.random.Generator,
        moves: Sequence[Callable[[Sequence[Batch]], Move]] = MOVES,
    ) -> None:
        self.posterior = posterior
        batches = [Batch(posterior) for _ in range(replicas // LANES)]
        top = min(1, gaussian_spacing(posterior.tree.size) * (replicas - 1))
        ladder = Ladder(np.linspace(0, top, replicas), replicas, scheme)
        super().__init__(batches, [move(batches) for move in moves], ladder, SCHEDULE, rng)

    def start(self, stop: Stop, states: LaneArray32 | None = None) -> None:
        """Begin from annealed random chains, or else from the given states (size, replicas)."""
        if states is None:
            states = find_starts(self.batches[0], LANES * len(self.batches), self.rng, stop)
        self.states = states
        for move in self.moves:
            move.start(self, stop)
        self._evaluate_afresh()

    def advance(self, map_batches: MapBatches = map) -> Draws:
        """Make one block of iterations."""
        seeds = self.rng.integers(2**63, size=len(self.batches))
        streams = [np.random.default_rng(seed) for seed in seeds]
        draws = Draws(np.empty(BLOCK), np.empty((BLOCK, self.posterior.size), np.float32))
        for index in range(BLOCK):
            self.move(streams, map_batches)
            coldest = self.ladder.replica_at_rung[0]
            batch, lane = divmod(coldest, LANES)
            draws.states[index] = self.batches[batch].workspace.state[:, lane]
            draws.log_posterior[index] = -self.energies[:, coldest].sum()
            self.exchange()
        self._evaluate_afresh()
        return draws

    def _evaluate_afresh(self) -> None:
        """Do as a restored run does, from which this one must not differ even by rounding."""
        for batch in self.batches:
            batch.evaluate()

    def adapt(self, window: range) -> None:
        if self.iteration in _STRANDING_WINDOWS:
            self._replace_stranded()
        self.ladder.coldest_rung[:] = self.ladder.rung_of_replica
        super().adapt(window)

    def _replace_stranded(self) -> None:
        """Copy colder replicas over those that never left the top of the ladder in this window.

        A flaw that annealing froze in, such as a wrong cis peptide, keeps a replica there for
        good, where it bars all the others from the temperatures at which they could change.
        """
        ladder, states = self.ladder, self.states
        stranded = np.flatnonzero(ladder.coldest_rung >= _STRANDED * len(ladder.positions))
        others = [each for each in ladder.replica_at_rung[::-1] if each not in stranded]
        states[:, stranded] = states[:, others[: len(stranded)]]
        self.states = states
