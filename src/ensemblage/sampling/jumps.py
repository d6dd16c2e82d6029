"""Metropolis jumps of a few angles, which cost only the energy terms that they reach."""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import invoke
from ensemblage.lanes.functions import wrap
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import Indices, Rows, Sums, load, rows, select, store
from ensemblage.model.evaluation import prior_and_misfit, temper
from ensemblage.model.moves import Moves
from ensemblage.model.posterior import Batch, Energy
from ensemblage.model.scene import ENERGY_ONLY, FIRST_LOCAL, Scene, members

TRIES = 6
"""Proposals each time that a move's turn comes. Two more evaluations are spent on each turn."""


class _Work(NamedTuple):
    randoms: Rows
    """Uniform numbers: per try, one for each row that changes, one for the noise, one to judge."""
    before: Rows
    local: Sums
    whole: Sums
    """The energy of the prior and the misfit: what the move reaches, and all of it."""
    verdict: Rows


@inline
def _propose(scene: Scene, moves: Moves, work: _Work, move: int, random: int) -> None:
    first, choices = moves.rows.starts[move], moves.offsets.shape[1]
    changed = members(moves.rows, move)
    for slot in range(len(changed)):
        store(work.before, slot, load(scene.state, changed[slot]))
        for lane in range(LANES):
            draw = work.randoms[random + 2 + slot, lane] * choices
            noise = (2 * (draw - int(draw)) - 1) * work.randoms[random, lane]
            offset = moves.offsets[first + slot, int(draw)] + noise * moves.noise[first + slot]
            scene.state[changed[slot], lane] += offset


@inline
def _judge(scene: Scene, work: _Work, random: int) -> None:
    for lane in range(LANES):
        prior, misfit = prior_and_misfit(scene.energy, lane)
        old_prior, old_misfit = work.whole[0, lane], work.whole[1, lane]
        new_prior = old_prior + prior - work.local[0, lane]
        new_misfit = old_misfit + misfit - work.local[1, lane]
        rise = temper(new_prior, new_misfit, scene.tempering, lane)[0]
        rise -= temper(old_prior, old_misfit, scene.tempering, lane)[0]
        work.verdict[lane] = rise < 20 and work.randoms[random + 1, lane] < np.exp(-rise)
        if work.verdict[lane]:
            work.local[0, lane], work.local[1, lane] = prior, misfit
            work.whole[0, lane], work.whole[1, lane] = new_prior, new_misfit


@inline
def _measure(energy: Energy, scene: Scene, scope: int, into: Sums) -> None:
    invoke(energy[0], energy[1], scene, scope)
    for lane in range(LANES):
        into[0, lane], into[1, lane] = prior_and_misfit(scene.energy, lane)


@kernel
def _sweep(energy: Energy, scene: Scene, moves: Moves, work: _Work, turns: Indices) -> None:
    _measure(energy, scene, ENERGY_ONLY, work.whole)
    random = 0
    for move in turns:
        scope, changed = FIRST_LOCAL + move, members(moves.rows, move)
        _measure(energy, scene, scope, work.local)
        for _ in range(TRIES):
            _propose(scene, moves, work, move, random)
            invoke(energy[0], energy[1], scene, scope)
            _judge(scene, work, random)
            accepted = load(work.verdict, 0) > 0.0
            for slot in range(len(changed)):
                proposed = wrap(load(scene.state, changed[slot]))
                store(
                    scene.state, changed[slot], select(accepted, proposed, load(work.before, slot))
                )
            random += 2 + len(changed)
        invoke(energy[0], energy[1], scene, scope)


class Jumps:
    """Makes the posterior's moves on one batch."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.moves = batch, batch.posterior.moves
        sizes = np.diff(self.moves.rows.starts)
        self._randoms_needed = TRIES * (2 + sizes)
        self._work = _Work(
            randoms=rows(self._randoms_needed.sum()),
            before=rows(sizes.max(initial=0)),
            local=rows(2, dtype=np.float64),
            whole=rows(2, dtype=np.float64),
            verdict=rows(),
        )

    def sweep(self, turns: Indices, rng: np.random.Generator) -> Sums:
        """Make each listed move once. Returns the prior's energy and the misfit, (2, LANES).

        The scene's pose and the likelihoods' predictions are left up to date.
        """
        rng.random(out=self._work.randoms[: self._randoms_needed[turns].sum()], dtype=np.float32)
        _sweep(self.batch.energy, self.batch.scene, self.moves, self._work, turns)
        return self._work.whole
