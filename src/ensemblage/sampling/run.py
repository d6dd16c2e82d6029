"""One independent run: a ladder of replicas that shares nothing with any other run.

An iteration gives every replica a Gibbs step for the nuisance parameters, an HMC trajectory and
some jumps, and then lets neighbouring rungs trade places. Its draw is the state on the coldest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32, LaneArray64
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.workspace import WITH_GRADIENT
from ensemblage.sampling import adaptation, ladder
from ensemblage.sampling.hmc import Hamiltonian
from ensemblage.sampling.mass_matrix import MassMatrix, mass_blocks, metric_from_masses
from ensemblage.sampling.metropolis import Jumps
from ensemblage.sampling.starts import find_starts, first_masses

BLOCK = 20
"""Iterations between the points at which a run may be stopped or stored."""
WINDOWS = (40, 100, 200, 400, 700)
"""The iterations at which the mass matrix, ladder and jumps are tuned."""
WARM_UP = 800
"""From here on the step sizes, mass matrix and ladder are frozen."""

LEAPFROG_STEPS = (10, 21)
"""Drawn anew for each trajectory, so that no vibration stays in step with it."""
HMC_ACCEPTANCE = 0.7
JUMP_EFFORT = 0.7
"""Atoms that the jumps of one iteration take in hand, per atom of the molecule."""

_FIRST_STEP_SIZE = 0.1
_LEAST_MASS = (1.0, 0.01)  # kT/rad² of a hinge, and kT/Å² of a slide, that nothing holds.
_FADING = 0.5  # Of the jumps' record at each tuning, so that rare successes are not forgotten.
_STRANDED = 0.5  # The share of the ladder, from the cold end, that a replica must reach.
_REMEMBERED = 48  # Iterations per window whose states the jumps learn from.


@dataclass
class Checkpoint:
    """Everything that a run's future depends on, besides its random stream."""

    iteration: int
    states: LaneArray32
    holders: NDArray[np.intp]
    """Per rung, the replica that holds it."""
    heats: LaneArray64
    step_sizes: LaneArray64
    masses: LaneArray64
    bases: LaneArray32
    leaps: LaneArray32
    turns: LaneArray64
    headings: NDArray[np.intp]
    """Per replica: 1 since it held the coldest rung, −1 since it went on to the hottest."""
    round_trips: int
    # Tallies since the last tuning.
    gradients: LaneArray64
    remembered: LaneArray32
    remembered_cold: NDArray[np.bool_]
    crossings: LaneArray64
    turns_taken: LaneArray64
    changes: LaneArray64
    """These three fade at each tuning, rather than start again."""
    coldest_held: NDArray[np.intp]
    swaps: LaneArray64
    hmc_acceptance: LaneArray64


class _Moved(NamedTuple):
    """What one iteration did to one batch."""

    energies: LaneArray64
    """Its replicas' −ln(prior) and −ln(likelihood)."""
    chances: LaneArray64
    turns: NDArray[np.int64]
    changes: NDArray[np.int64]


class Draws(NamedTuple):
    states: LaneArray32
    """(draws, size)."""
    log_posterior: LaneArray64


def _window(iteration: int) -> tuple[int, int]:
    """Return the tunings before and after an iteration. Past warm-up, only jumps are retuned."""
    edges = [0, *WINDOWS]
    while edges[-1] <= iteration:
        edges.append(2 * edges[-1])
    after = next(index for index, edge in enumerate(edges) if edge > iteration)
    return edges[after - 1], edges[after]


class ReplicaExchangeRun:
    """Call `start` or `resume`, and then `advance` repeatedly."""

    def __init__(
        self, posterior: Posterior, replicas: int, scheme: ladder.Scheme, rng: np.random.Generator
    ) -> None:
        self.posterior, self.scheme, self.rng = posterior, scheme, rng
        self.batches = [Batch(posterior) for _ in range(replicas // LANES)]
        self._movers = [(Hamiltonian(batch), Jumps(batch)) for batch in self.batches]
        self._costs = adaptation.move_costs(posterior)

    def start(self, stop: Callable[[], bool], states: LaneArray32 | None = None) -> None:
        """Begin from annealed random chains, or else from the given states (size, replicas)."""
        posterior, batch, replicas = self.posterior, self.batches[0], LANES * len(self.batches)
        states = find_starts(batch, replicas, self.rng, stop) if states is None else states.copy()
        batch.workspace.state[:] = states[:, :LANES]
        masses = first_masses(batch, self.rng, stop)
        states[:, :LANES] = batch.workspace.state
        lessons = adaptation.initial_tuning(posterior)
        self.resume(
            Checkpoint(
                iteration=0,
                states=states,
                holders=np.arange(replicas),
                heats=ladder.first_heats(replicas, posterior.tree.size),
                step_sizes=np.full(replicas, _FIRST_STEP_SIZE),
                masses=masses,
                bases=self._movers[0][1].fit_bases(),
                leaps=lessons.leaps,
                turns=lessons.turns,
                headings=np.zeros(replicas, np.intp),
                round_trips=0,
                gradients=np.zeros_like(masses),
                remembered=np.zeros((posterior.size, 0, replicas), np.float32),
                remembered_cold=np.zeros((0, replicas), bool),
                crossings=np.zeros(len(lessons.leaps)),
                turns_taken=np.zeros(len(lessons.turns)),
                changes=np.zeros(posterior.size),
                coldest_held=np.arange(replicas),
                swaps=np.zeros(replicas - 1),
                hmc_acceptance=np.zeros(replicas),
            )
        )

    def resume(self, checkpoint: Checkpoint) -> None:
        self.now = checkpoint
        self._load_states()
        self._metric = self._current_metric()

    def _load_states(self) -> None:
        for index, batch in enumerate(self.batches):
            batch.workspace.state[:] = self.now.states[:, LANES * index : LANES * (index + 1)]
            batch.evaluate()

    def _current_metric(self) -> MassMatrix:
        least = np.where(self.posterior.tree.slides, _LEAST_MASS[1], _LEAST_MASS[0])
        return metric_from_masses(
            self.now.masses + np.diag(least), mass_blocks(self.posterior.tree)
        )

    def advance(self, map_batches: Callable[..., Iterator[Any]] = map) -> Draws:
        """Make one block of iterations. An executor's `map` moves the batches side by side."""
        now, count = self.now, len(self.batches)
        streams = [np.random.default_rng(seed) for seed in self.rng.integers(2**63, size=count)]
        draws = Draws(np.empty((BLOCK, self.posterior.size), np.float32), np.empty(BLOCK))
        levels, gradients = ladder.tempering(now.heats, self.scheme), []
        for index in range(BLOCK):
            rungs = np.argsort(now.holders).reshape(-1, LANES)
            moves = map_batches(self._move, range(count), [levels] * count, rungs, streams)
            energies = self._tally(list(moves), rungs.ravel())
            batch, lane = divmod(now.holders[0], LANES)
            draws.states[index] = self.batches[batch].workspace.state[:, lane]
            draws.log_posterior[index] = -energies[:, now.holders[0]].sum()
            if now.iteration < WINDOWS[-1]:
                gradients += [self._gradients(batch) for batch in self.batches]
            self._exchange(energies, levels)
            now.iteration += 1
            opened, closes = _window(now.iteration - 1)
            if (closes - now.iteration) % max((closes - opened) // _REMEMBERED, 1) == 0:
                now.remembered = np.hstack([now.remembered, self._states()[:, None]])
                now.remembered_cold = np.vstack(
                    [now.remembered_cold, 2 * rungs.ravel() < rungs.size]
                )
        now.states = self._states()
        if gradients:
            stacked = np.hstack(gradients)
            now.gradients += stacked @ stacked.T
        self._take_crossings()
        if now.iteration == closes:
            self._tune(closes - opened)
        # A resumed run evaluates everything afresh, and must not differ even by rounding.
        self._load_states()
        return draws

    def _states(self) -> LaneArray32:
        return np.hstack([batch.workspace.state for batch in self.batches])

    def _move(
        self, index: int, levels: LaneArray64, rungs: NDArray[np.intp], rng: np.random.Generator
    ) -> _Moved:
        """Move one batch, and change nothing that the others share."""
        now, batch = self.now, self.batches[index]
        hamiltonian, jumps = self._movers[index]
        batch.workspace.tempering[:] = levels[:, rungs]
        batch.resample_nuisance(rng)
        before = batch.workspace.state.copy()
        # Some short steps, so that a replica in a stiff corner is not stuck there.
        step_sizes = now.step_sizes[rungs] * rng.uniform(0.6, 1.3, LANES)
        steps = int(rng.integers(*LEAPFROG_STEPS))
        chances = hamiltonian.move(self._metric, step_sizes, steps, rng)
        counts = rng.poisson(now.turns * (JUMP_EFFORT * self.posterior.atom_count))
        turns = rng.permutation(np.repeat(np.arange(len(counts), dtype=np.int32), counts))
        prior, misfit = jumps.sweep(turns, now.bases, now.leaps, rng)
        changes = adaptation.changed_basin(before, batch.workspace.state).sum(axis=1)
        return _Moved(np.array([prior, misfit + batch.normalisation()]), chances, counts, changes)

    def _tally(self, moved: list[_Moved], rungs: NDArray[np.intp]) -> LaneArray64:
        """Record what the batches did, and return all the replicas' energies."""
        now, chances = self.now, np.concatenate([each.chances for each in moved])
        now.hmc_acceptance[rungs] += chances
        if now.iteration < WARM_UP:
            gain = 0.15 if now.iteration < WINDOWS[-1] else 0.04
            now.step_sizes[rungs] *= np.exp(gain * (chances - HMC_ACCEPTANCE))
        for each in moved:
            now.turns_taken += each.turns
            now.changes += each.changes
        return np.hstack([each.energies for each in moved])

    def _gradients(self, batch: Batch) -> LaneArray64:
        batch.evaluate(WITH_GRADIENT)
        return batch.workspace.joint_gradient / np.sqrt(batch.workspace.tempering[0])

    def _exchange(self, energies: LaneArray64, levels: LaneArray64) -> None:
        now = self.now
        allowances = self.rng.standard_exponential((ladder.SWEEPS, len(now.holders)))
        ladder.exchange(energies, levels, now.holders, now.iteration % 2, allowances, now.swaps)
        np.minimum(now.coldest_held, np.argsort(now.holders), out=now.coldest_held)
        coldest, hottest = now.holders[0], now.holders[-1]
        now.round_trips += int(now.headings[coldest] < 0 and now.iteration >= WARM_UP)
        now.headings[coldest] = 1
        now.headings[hottest] = -abs(now.headings[hottest])

    def _take_crossings(self) -> None:
        for _, jumps in self._movers:
            self.now.crossings += jumps.crossings.sum(axis=1)
            jumps.crossings[:] = 0

    def _tune(self, iterations: int) -> None:
        now, posterior = self.now, self.posterior
        if now.iteration <= WINDOWS[-1]:
            # The last estimate counts as enough gradients to keep the new one of full rank.
            inherited, fresh = 2 * posterior.tree.size, iterations * len(now.holders)
            now.masses = (inherited * now.masses + now.gradients) / (inherited + fresh)
            self._metric = self._current_metric()
            now.heats = ladder.respace(now.heats, now.swaps / iterations)
            now.gradients = np.zeros(now.masses.shape if now.iteration < WINDOWS[-1] else 0)
            now.swaps[:] = now.hmc_acceptance[:] = 0
        tallies = now.turns_taken, now.crossings, now.changes
        record = adaptation.MoveStatistics(now.remembered, now.remembered_cold, *tallies)
        now.leaps, now.turns, give = adaptation.learn(posterior, record, self.rng)
        now.remembered, now.remembered_cold = now.remembered[:, :0], now.remembered_cold[:0]
        for tally in tallies:
            tally *= _FADING
        if now.iteration in WINDOWS[-2:]:
            self._replace_stranded()
        now.coldest_held = np.argsort(now.holders)
        now.bases = self._movers[0][1].fit_bases(give)

    def _replace_stranded(self) -> None:
        """Copy colder replicas over those that never left the top of the ladder.

        A flaw that annealing froze in, such as a wrong cis peptide, keeps a replica there for
        good, where it bars all the others from the temperatures at which they could change.
        """
        now, replicas = self.now, len(self.now.holders)
        stranded = np.flatnonzero(now.coldest_held >= _STRANDED * replicas)
        others = [each for each in now.holders[::-1] if each not in stranded]
        now.states[:, stranded] = now.states[:, others[: len(stranded)]]
        self._load_states()
