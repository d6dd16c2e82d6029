"""Metropolis jumps of a few angles, which cost only the energy terms that they reach."""

import math
from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import invoke
from ensemblage.lanes.functions import wrap
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    LaneArray64,
    absolute,
    any_lane,
    load,
    rows,
    select,
    store,
)
from ensemblage.model.evaluation import prior_and_misfit, temper
from ensemblage.model.moves import WINDOW, Moves
from ensemblage.model.posterior import Batch, EnergyCall
from ensemblage.model.workspace import ENERGY_ONLY, FIRST_LOCAL, Workspace, members
from ensemblage.molecule.tree import Tree
from ensemblage.sampling.adaptation import CROSSING
from ensemblage.sampling.loop_closure import (
    LoopClosure,
    Window,
    aim,
    close,
    closing_basis,
    find_twists,
    new_closure,
)

TRIES = 6
"""Proposals each time that a move's turn comes. Two more evaluations are spent on each turn."""

_LEARNT_SHARE = 0.7  # Of a move's tries, once it has learnt any leaps.
_LEARNT_NOISE = 0.3  # Relative to that of a blind try.
_SAME_ANGLE = 2e-3  # Radians. Distinct solutions of a closure lie much further apart.
# The rows of random numbers for one try. One for each angle follows.
_NOISE, _CRANK, _LEARNT, _JUDGE, _SHARED = range(5)


class _Work(NamedTuple):
    randoms: LaneArray32
    before: LaneArray32
    offsets: LaneArray32
    after: LaneArray32
    local: LaneArray64
    whole: LaneArray64
    """The energy of the prior and the misfit: what the move reaches, and all of it."""
    verdict: LaneArray32
    determinant: LaneArray32
    """(3): of the closure before a flip, after it, and on the way back."""
    closure: LoopClosure
    crossings: LaneArray32


@inline
def _propose(
    workspace: Workspace,
    moves: Moves,
    leaps: LaneArray32,
    work: _Work,
    move: int,
    randoms: LaneArray32,
) -> None:
    changed, first = members(moves.rows, move), moves.rows.starts[move]
    for lane in range(LANES):
        shared, width = 2 * randoms[_CRANK, lane] - 1, randoms[_NOISE, lane]
        learnt = randoms[_LEARNT, lane] < _LEARNT_SHARE and not math.isnan(leaps[first, 0])
        leap = int(randoms[_CRANK, lane] * leaps.shape[1])
        for slot in range(len(changed)):
            entry, draw = first + slot, randoms[_SHARED + slot, lane] * moves.offsets.shape[1]
            noise = (2 * (draw - int(draw)) - 1) * width * moves.noise[entry]
            blind = moves.offsets[entry, int(draw)] + shared * moves.crank[entry] + noise
            aimed = leaps[entry, leap] + _LEARNT_NOISE * noise
            work.offsets[slot, lane] = aimed if learnt else blind
    for slot in range(len(changed)):
        store(work.before, slot, load(workspace.state, changed[slot]))
        store(workspace.state, changed[slot], load(work.before, slot) + load(work.offsets, slot))


@inline
def _whole_after(workspace: Workspace, work: _Work, lane: int) -> tuple[float, float]:
    prior, misfit = prior_and_misfit(workspace.energy, lane)
    return (
        work.whole[0, lane] + prior - work.local[0, lane],
        work.whole[1, lane] + misfit - work.local[1, lane],
    )


@inline
def _judge(workspace: Workspace, work: _Work, randoms: LaneArray32) -> None:
    for lane in range(LANES):
        prior, misfit = _whole_after(workspace, work, lane)
        rise = temper(prior, misfit, workspace.tempering, lane)[0]
        rise -= temper(work.whole[0, lane], work.whole[1, lane], workspace.tempering, lane)[0]
        before, after = work.determinant[0, lane], work.determinant[1, lane]
        chance = before / after * math.exp(-rise) if after > 0 else 0.0
        work.verdict[lane] = 1 - randoms[_JUDGE, lane] < chance


@inline
def _veto_one_way(tree: Tree, workspace: Workspace, window: Window, work: _Work) -> None:
    """Refuse a flip unless the opposite offsets lead back to where it began."""
    for slot in range(WINDOW):
        store(
            workspace.state, window.joints[slot], load(work.after, slot) - load(work.offsets, slot)
        )
    close(tree, workspace, window, work.determinant[2])
    returned = load(work.determinant, 2) > 0.0
    for slot in range(WINDOW):
        miss = absolute(load(workspace.state, window.joints[slot]) - load(work.before, slot))
        returned = returned & (miss < _SAME_ANGLE)
    store(work.verdict, 0, select(returned, load(work.verdict, 0), 0.0))


@inline
def _settle(workspace: Workspace, changed: Indices, work: _Work, first: int) -> None:
    accepted = load(work.verdict, 0) > 0.0
    for slot in range(len(changed)):
        before, after = load(work.before, slot), wrap(load(work.after, slot))
        store(workspace.state, changed[slot], select(accepted, after, before))
        crossed = select(accepted & (absolute(wrap(after - before)) > CROSSING), 1.0, 0.0)
        store(work.crossings, first + slot, load(work.crossings, first + slot) + crossed)
    current, proposed = load(work.determinant, 0), load(work.determinant, 1)
    store(work.determinant, 0, select(accepted, proposed, current))
    for lane in range(LANES):
        if work.verdict[lane]:
            work.whole[0, lane], work.whole[1, lane] = _whole_after(workspace, work, lane)
            work.local[0, lane], work.local[1, lane] = prior_and_misfit(workspace.energy, lane)


@inline
def _measure(energy: EnergyCall, workspace: Workspace, scope: int, into: LaneArray64) -> None:
    invoke(energy[0], energy[1], workspace, scope)
    for lane in range(LANES):
        into[0, lane], into[1, lane] = prior_and_misfit(workspace.energy, lane)


@kernel
def _sweep(
    energy: EnergyCall,
    workspace: Workspace,
    tree: Tree,
    moves: Moves,
    bases: LaneArray32,
    leaps: LaneArray32,
    work: _Work,
    turns: Indices,
) -> None:
    _measure(energy, workspace, ENERGY_ONLY, work.whole)
    used = 0
    for move in turns:
        scope, changed = FIRST_LOCAL + move, members(moves.rows, move)
        flip = move < len(moves.ends)
        # Other moves have no window, and never read this one.
        window = Window(changed, moves.ends[move * flip], bases[move * flip], work.closure)
        _measure(energy, workspace, scope, work.local)
        work.determinant.fill(1)
        if flip:
            aim(workspace, window)
            close(tree, workspace, window, work.determinant[0])
        for _ in range(TRIES):
            randoms = work.randoms[used : used + _SHARED + len(changed)]
            used += len(randoms)
            _propose(workspace, moves, leaps, work, move, randoms)
            if flip:
                close(tree, workspace, window, work.determinant[1])
            for slot in range(len(changed)):
                store(work.after, slot, load(workspace.state, changed[slot]))
            invoke(energy[0], energy[1], workspace, scope)
            _judge(workspace, work, randoms)
            if flip and any_lane(load(work.verdict, 0) > 0.0):
                _veto_one_way(tree, workspace, window, work)
            _settle(workspace, changed, work, moves.rows.starts[move])
        invoke(energy[0], energy[1], workspace, scope)


class Jumps:
    """Makes the posterior's moves on one batch."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.moves = batch, batch.posterior.moves
        sizes = np.diff(self.moves.rows.starts)
        self._randoms_needed = TRIES * (_SHARED + sizes)
        self.crossings = rows(sizes.sum())
        """For each angle of each move, how often the move has taken it to another basin."""
        self._work = _Work(
            randoms=rows(self._randoms_needed.sum()),
            before=rows(sizes.max(initial=0)),
            offsets=rows(sizes.max(initial=0)),
            after=rows(sizes.max(initial=0)),
            local=rows(2, dtype=np.float64),
            whole=rows(2, dtype=np.float64),
            verdict=rows(),
            determinant=rows(3),
            closure=new_closure(),
            crossings=self.crossings,
        )

    def fit_bases(self, give: LaneArray32 | None = None) -> LaneArray32:
        """Fit each flip's closing subspace, (flips, WINDOW, 6), to the batch's present state."""
        batch, moves, closure = self.batch, self.moves, self._work.closure
        give = moves.give if give is None else give
        batch.evaluate()
        bases = np.empty((len(moves.ends), WINDOW, 6), np.float32)
        for flip, ends in enumerate(moves.ends):
            span = slice(WINDOW * flip, WINDOW * (flip + 1))
            find_twists(
                batch.posterior.tree, batch.workspace, moves.rows.items[span], ends, closure
            )
            bases[flip] = closing_basis(closure.twists.mean(axis=-1), give[span])
        return bases

    def sweep(
        self, turns: Indices, bases: LaneArray32, leaps: LaneArray32, rng: np.random.Generator
    ) -> LaneArray64:
        """Give the listed moves their turns. Returns the prior's energy and the misfit, (2, LANES).

        The scene's pose and the likelihoods' predictions are left up to date.
        """
        needed = self._randoms_needed[turns].sum()
        if needed > len(self._work.randoms):
            self._work = self._work._replace(randoms=rows(needed))
        rng.random(out=self._work.randoms[:needed], dtype=np.float32)
        batch = self.batch
        _sweep(
            batch.energy,
            batch.workspace,
            batch.posterior.tree,
            self.moves,
            bases,
            leaps,
            self._work,
            turns,
        )
        return self._work.whole
