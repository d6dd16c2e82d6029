"""The Metropolis moves of torsions as one move of the sampler: how often each is made, and how."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray64
from ensemblage.model.posterior import Batch
from ensemblage.runtime.threads import Stop
from ensemblage.sampling import adaptation
from ensemblage.sampling.metropolis import MetropolisSweep
from ensemblage.sampling.replica_exchange import Move, ReplicaExchange, Rungs

EFFORT = 0.7
"""Atoms that the attempts of one iteration move, per atom of the molecule."""
MOVE_MEMORY = 0.5
"""The counts decay by this factor at each adaptation, so that rare successes are kept."""
SNAPSHOTS = 48
"""Per window, evenly spaced. With 16 replicas, a basin of 1% then shows several times."""


class TorsionMetropolis(Move):
    """Rotamer moves, pivots and peptide flips. They go on adapting, ever more rarely."""

    name = "torsions"
    stored = (
        *("closure_bases", "basin_offsets", "attempt_rates"),
        *("snapshots", "snapshot_is_cold", "attempts", "crossings", "basin_changes"),
    )

    def __init__(self, batches: Sequence[Batch]) -> None:
        super().__init__(batches)
        self.posterior = posterior = batches[0].posterior
        self._sweeps = [MetropolisSweep(batch) for batch in batches]
        self.basin_offsets, self.attempt_rates, _ = adaptation.initial_tuning(posterior)
        # These five make up an `adaptation.MoveStatistics`.
        self.snapshots = np.zeros((posterior.size, 0, LANES * len(batches)), np.float32)
        self.snapshot_is_cold = np.zeros(self.snapshots.shape[1:], bool)
        self.attempts = np.zeros(len(self.attempt_rates))
        self.crossings = np.zeros(len(self.basin_offsets))
        self.basin_changes = np.zeros(posterior.size)
        self._new_attempts = np.zeros((len(batches), len(self.attempts)))

    def start(self, sampler: ReplicaExchange, stop: Stop) -> None:
        self.closure_bases = self._sweeps[0].fit_bases()
        self._previous_states = sampler.states

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        super().restore(checkpoint)
        self._previous_states = np.hstack([batch.workspace.state for batch in self.batches])

    def step(self, index: int, rungs: Rungs, rng: np.random.Generator) -> LaneArray64:
        counts = rng.poisson(self.attempt_rates * (EFFORT * self.posterior.atom_count))
        self._new_attempts[index] = counts
        order = rng.permutation(np.repeat(np.arange(len(counts), dtype=np.int32), counts))
        sweep = self._sweeps[index].sweep
        prior, misfit = sweep(order, self.closure_bases, self.basin_offsets, rng)
        return np.array([prior, misfit + self.batches[index].normalisation()])

    def observe(self, sampler: ReplicaExchange) -> None:
        states, window = sampler.states, sampler.schedule.window(sampler.iteration)
        self.basin_changes += adaptation.changed_basin(self._previous_states, states).sum(axis=1)
        self._previous_states = states
        self.attempts += self._new_attempts.sum(axis=0)
        for sweep in self._sweeps:
            self.crossings += sweep.crossings.sum(axis=1)
            sweep.crossings[:] = 0
        if (window[-1] - sampler.iteration) % max(len(window) // SNAPSHOTS, 1) == 0:
            cold = 2 * sampler.ladder.rung_of_replica < len(sampler.ladder.positions)
            self.snapshots = np.hstack([self.snapshots, states[:, None]])
            self.snapshot_is_cold = np.vstack([self.snapshot_is_cold, cold])

    def adapt(self, sampler: ReplicaExchange, window: range) -> None:
        counts = self.attempts, self.crossings, self.basin_changes
        statistics = adaptation.MoveStatistics(self.snapshots, self.snapshot_is_cold, *counts)
        tuning = adaptation.tune(self.posterior, statistics, sampler.rng)
        self.basin_offsets, self.attempt_rates = tuning.basin_offsets, tuning.attempt_rates
        self.closure_bases = self._sweeps[0].fit_bases(tuning.compliance)
        self.snapshots, self.snapshot_is_cold = self.snapshots[:, :0], self.snapshot_is_cold[:0]
        for count in counts:
            count *= MOVE_MEMORY
        self._previous_states = sampler.states  # A replaced replica has crossed no barrier.
