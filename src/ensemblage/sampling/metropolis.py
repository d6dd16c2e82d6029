"""Metropolis moves of a few torsions, which cost only the energy terms that they reach."""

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
"""Proposals in each attempt of a move, which costs two more evaluations besides."""

_LEARNT_SHARE = 0.7  # Of a move's tries, once it has basin offsets.
_LEARNT_NOISE = 0.3  # Relative to that of a blind try.
_SAME_ANGLE = 2e-3  # Radians. Distinct solutions of a closure lie much further apart.
# The rows of random numbers for one try. One for each angle follows.
_NOISE, _CRANK, _LEARNT, _ACCEPT, _SHARED = range(5)


class _Work(NamedTuple):
    randoms: LaneArray32
    before: LaneArray32
    offsets: LaneArray32
    after: LaneArray32
    local: LaneArray64
    total: LaneArray64
    """The energy of the prior and the misfit: what the move reaches, and all of it."""
    accepted: LaneArray32
    determinant: LaneArray32
    """(3): of the closure before a flip, after it, and on the way back."""
    closure: LoopClosure
    crossings: LaneArray32


@inline
def _propose(
    workspace: Workspace,
    moves: Moves,
    basin_offsets: LaneArray32,
    work: _Work,
    move: int,
    randoms: LaneArray32,
) -> None:
    changed, first = members(moves.rows, move), moves.rows.starts[move]
    for lane in range(LANES):
        shared, width = 2 * randoms[_CRANK, lane] - 1, randoms[_NOISE, lane]
        learnt = randoms[_LEARNT, lane] < _LEARNT_SHARE and not math.isnan(basin_offsets[first, 0])
        chosen = int(randoms[_CRANK, lane] * basin_offsets.shape[1])
        for slot in range(len(changed)):
            entry, draw = first + slot, randoms[_SHARED + slot, lane] * moves.offsets.shape[1]
            noise = (2 * (draw - int(draw)) - 1) * width * moves.noise[entry]
            blind = moves.offsets[entry, int(draw)] + shared * moves.crank[entry] + noise
            targeted = basin_offsets[entry, chosen] + _LEARNT_NOISE * noise
            work.offsets[slot, lane] = targeted if learnt else blind
    for slot in range(len(changed)):
        store(work.before, slot, load(workspace.state, changed[slot]))
        store(workspace.state, changed[slot], load(work.before, slot) + load(work.offsets, slot))


@inline
def _total_after(workspace: Workspace, work: _Work, lane: int) -> tuple[float, float]:
    prior, misfit = prior_and_misfit(workspace.energy, lane)
    return (
        work.total[0, lane] + prior - work.local[0, lane],
        work.total[1, lane] + misfit - work.local[1, lane],
    )


@inline
def _metropolis_test(workspace: Workspace, work: _Work, randoms: LaneArray32) -> None:
    for lane in range(LANES):
        prior, misfit = _total_after(workspace, work, lane)
        rise = temper(prior, misfit, workspace.tempering, lane)[0]
        rise -= temper(work.total[0, lane], work.total[1, lane], workspace.tempering, lane)[0]
        # The ratio of determinants is the Jacobian of a flip's closure, and 1 for other moves.
        before, after = work.determinant[0, lane], work.determinant[1, lane]
        probability = before / after * math.exp(-rise) if after > 0 else 0.0
        work.accepted[lane] = 1 - randoms[_ACCEPT, lane] < probability


@inline
def _require_reversible(tree: Tree, workspace: Workspace, window: Window, work: _Work) -> None:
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
    store(work.accepted, 0, select(returned, load(work.accepted, 0), 0.0))


@inline
def _accept_or_revert(workspace: Workspace, changed: Indices, work: _Work, first: int) -> None:
    accepted = load(work.accepted, 0) > 0.0
    for slot in range(len(changed)):
        before, after = load(work.before, slot), wrap(load(work.after, slot))
        store(workspace.state, changed[slot], select(accepted, after, before))
        crossed = select(accepted & (absolute(wrap(after - before)) > CROSSING), 1.0, 0.0)
        store(work.crossings, first + slot, load(work.crossings, first + slot) + crossed)
    current, proposed = load(work.determinant, 0), load(work.determinant, 1)
    store(work.determinant, 0, select(accepted, proposed, current))
    for lane in range(LANES):
        if work.accepted[lane]:
            work.total[0, lane], work.total[1, lane] = _total_after(workspace, work, lane)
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
    basin_offsets: LaneArray32,
    work: _Work,
    order: Indices,
) -> None:
    _measure(energy, workspace, ENERGY_ONLY, work.total)
    used = 0
    for move in order:
        scope, changed = FIRST_LOCAL + move, members(moves.rows, move)
        flip = move < len(moves.ends)
        own = move if flip else 0  # Other moves have no window, and never read this one.
        window = Window(changed, moves.ends[own], bases[own], work.closure)
        _measure(energy, workspace, scope, work.local)
        work.determinant.fill(1)
        if flip:
            aim(workspace, window)
            close(tree, workspace, window, work.determinant[0])
        for _ in range(TRIES):
            randoms = work.randoms[used : used + _SHARED + len(changed)]
            used += len(randoms)
            _propose(workspace, moves, basin_offsets, work, move, randoms)
            if flip:
                close(tree, workspace, window, work.determinant[1])
            for slot in range(len(changed)):
                store(work.after, slot, load(workspace.state, changed[slot]))
            invoke(energy[0], energy[1], workspace, scope)
            _metropolis_test(workspace, work, randoms)
            if flip and any_lane(load(work.accepted, 0) > 0.0):
                _require_reversible(tree, workspace, window, work)
            _accept_or_revert(workspace, changed, work, moves.rows.starts[move])
        invoke(energy[0], energy[1], workspace, scope)


class MetropolisSweep:
    """Makes the posterior's torsion moves on one batch."""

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
            total=rows(2, dtype=np.float64),
            accepted=rows(),
            determinant=rows(3),
            closure=new_closure(),
            crossings=self.crossings,
        )

    def fit_bases(self, compliance: LaneArray32 | None = None) -> LaneArray32:
        """Fit each flip's closing subspace, (flips, WINDOW, 6), to the batch's present state."""
        batch, moves, closure = self.batch, self.moves, self._work.closure
        compliance = moves.compliance if compliance is None else compliance
        batch.evaluate()
        bases = np.empty((len(moves.ends), WINDOW, 6), np.float32)
        for flip, ends in enumerate(moves.ends):
            span = slice(WINDOW * flip, WINDOW * (flip + 1))
            find_twists(
                batch.posterior.tree, batch.workspace, moves.rows.items[span], ends, closure
            )
            bases[flip] = closing_basis(closure.twists.mean(axis=-1), compliance[span])
        return bases

    def sweep(
        self,
        order: Indices,
        bases: LaneArray32,
        basin_offsets: LaneArray32,
        rng: np.random.Generator,
    ) -> LaneArray64:
        """Attempt the listed moves. Returns the prior's energy and the misfit, (2, LANES).

        The pose and the likelihoods' predictions are left up to date.
        """
        needed = self._randoms_needed[order].sum()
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
            basin_offsets,
            self._work,
            order,
        )
        return self._work.total
