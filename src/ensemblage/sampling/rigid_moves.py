"""Metropolis moves of rigid bodies, and of the parameters of their links, in every lane at once.

A move turns a group of bodies about one of its own points and shifts it. The opposite move is as
likely, so poses need no Jacobian, though they are stored as Euler angles.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.calls import invoke
from ensemblage.lanes.functions import arctan2, exp, log, sincos
from ensemblage.lanes.geometry import cross, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Lanes, Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    LaneArray64,
    broadcast,
    load,
    load_triple,
    rows,
    select,
    sqrt,
    store,
    vector,
)
from ensemblage.model.complexes import JOINTS, Complex, MovingGroups
from ensemblage.model.posterior import Batch, EnergyCall
from ensemblage.model.workspace import ENERGY_ONLY, FIRST_LOCAL, Workspace, members
from ensemblage.sampling.replica_exchange import Move, ReplicaExchange, Rungs

TRIES = 40
"""Proposals for each body in a sweep, which costs two more evaluations besides."""
JOINT_TRIES = 12
"""For a group of several bodies, whose moves cost more and are more numerous."""
PARAMETER_TRIES = 8
TARGET_ACCEPTANCE = 0.3
BOUND_SHARE = 1 / 3
"""Of the lanes of a ladder, that take the step size of bound bodies. A replica may be free or
bound, and its rung's step size suits only what most are."""

_FIRST_STEP_SIZE = 3.0  # Å
_GAIN = 0.3  # The change in ln(step size) per unit of excess acceptance.

# The rows of random numbers for one try. The first two are triples.
_SHIFT, _TURN, _SHIFT_SIZE, _TURN_SIZE, _PIVOT, _ACCEPT, _PER_TRY = 0, 1, 6, 7, 8, 9, 10


class GoodModelCriterion(NamedTuple):
    """What makes a model good."""

    links: Indices
    """Those that count."""
    needed: int
    max_distance: float
    max_score: float = math.inf


class _Work(NamedTuple):
    distances: LaneArray32
    ranges: LaneArray32
    randoms: LaneArray32
    before: LaneArray32
    steps: LaneArray32
    accepted: LaneArray32
    local: LaneArray64
    scores: LaneArray64
    """The energy that the move reaches, and all of it."""
    inside: LaneArray32
    scratch: LaneArray32


@inline
def count_satisfied(criterion: GoodModelCriterion, distances: LaneArray32) -> Lanes:
    count = broadcast(0.0)
    for link in criterion.links:
        count += select(load(distances, link) < criterion.max_distance, 1.0, 0.0)
    return count


@inline
def is_good(criterion: GoodModelCriterion, satisfied: float, score: float) -> bool:
    return (satisfied >= criterion.needed) & (score <= criterion.max_score)


@inline
def total_energy(workspace: Workspace, lane: int) -> float:
    total = 0.0
    for kind in range(len(workspace.energy)):
        total += workspace.energy[kind, lane]
    return total


@inline
def _axes(state: LaneArray32, row: int) -> tuple[Triple, Triple]:
    """Return the first two columns of Rz·Ry·Rx."""
    (sz, cz), (sy, cy) = sincos(load(state, row)), sincos(load(state, row + 1))
    sx, cx = sincos(load(state, row + 2))
    x = vector(cz * cy, sz * cy, -sy)
    return x, vector(cz * sy * sx - sz * cx, sz * sy * sx + cz * cx, cy * sx)


@inline
def _store_angles(state: LaneArray32, row: int, x: Triple, y: Triple) -> None:
    """Invert `_axes`. The last angle is found from the first, which keeps gimbal lock harmless."""
    about_z, z = arctan2(x.y, x.x), cross(x, y)
    sine, cosine = sincos(about_z)
    store(state, row, about_z)
    store(state, row + 1, arctan2(-x.z, sqrt(x.x * x.x + x.y * x.y)))
    store(state, row + 2, arctan2(sine * z.x - cosine * z.y, cosine * y.y - sine * y.x))


@inline
def _turned(point: Triple, turn: Triple) -> Triple:
    """Rotate about `turn`, whose length is the tangent of half the angle."""
    sideways = cross(turn, point)
    return point + (sideways + cross(turn, sideways)) * (2.0 / (1.0 + squared(turn)))


@inline
def _size(random: Lanes) -> Lanes:
    """Scale a step by 1/7 to 20: mostly small, and now and then out of the basin."""
    return exp(5.0 * random * random * random - 2.0)


@inline
def _move_group(
    state: LaneArray32, groups: MovingGroups, group: int, step: Lanes, randoms: LaneArray32
) -> None:
    pivots = members(groups.pivots, group)
    point = pivots[int(randoms[_PIVOT, 0] * np.float64(len(pivots)))]
    held, offset = groups.body_of[point] - 1, groups.offsets[point]
    x, y = _axes(state, JOINTS * held + 3)
    pivot = load_triple(state, 2 * held) + x * offset[0] + y * offset[1] + cross(x, y) * offset[2]
    shift = (load_triple(randoms, _SHIFT) - 0.5) * (step * _size(load(randoms, _SHIFT_SIZE)))
    turn = (load_triple(randoms, _TURN) - 0.5) * (step * _size(load(randoms, _TURN_SIZE)))
    turn = turn * (1 / groups.arms[group])
    for body in members(groups.bodies, group):
        centre, angles = load_triple(state, 2 * (body - 1)), JOINTS * (body - 1) + 3
        store(state, 2 * (body - 1), pivot + shift + _turned(centre - pivot, turn))
        x, y = _axes(state, angles)
        _store_angles(state, angles, _turned(x, turn), _turned(y, turn))


@inline
def _move_parameters(
    state: LaneArray32, ranges: LaneArray32, step: Lanes, randoms: LaneArray32
) -> None:
    """Step in the logarithms. A parameter that would leave its range stays."""
    for index in range(len(ranges)):
        row, size = len(state) - len(ranges) + index, _size(load(randoms, _SHIFT_SIZE + index))
        value = load(state, row) * exp((load(randoms, index) - 0.5) * step * size)
        allowed = (value > ranges[index, 0]) & (value < ranges[index, 1])
        store(state, row, select(allowed, value, load(state, row)))


@inline
def _metropolis_test(
    workspace: Workspace, criterion: GoodModelCriterion, work: _Work, random: Lanes
) -> Lanes:
    store(work.scratch, 0, count_satisfied(criterion, work.distances))
    store(work.scratch, 1, -log(1.0 - random))
    for lane in range(LANES):
        local = total_energy(workspace, lane)
        rise = local - work.local[lane]
        score = work.scores[lane] + rise
        good = is_good(criterion, work.scratch[0, lane], score)
        barred = (work.inside[lane] > 0) & (not good)
        accept = (rise * workspace.tempering[0, lane] < work.scratch[1, lane]) & (not barred)
        work.local[lane] = local if accept else work.local[lane]
        work.scores[lane] = score if accept else work.scores[lane]
        work.inside[lane] = np.float32(good) if accept else work.inside[lane]
        work.scratch[0, lane] = accept
    return load(work.scratch, 0)


@kernel
def _sweep(
    energy: EnergyCall,
    workspace: Workspace,
    groups: MovingGroups,
    criterion: GoodModelCriterion,
    work: _Work,
    tries: Indices,
) -> None:
    state, used = workspace.state, 0
    invoke(energy[0], energy[1], workspace, ENERGY_ONLY)
    store(work.scratch, 0, count_satisfied(criterion, work.distances))
    for lane in range(LANES):
        work.scores[lane] = score = total_energy(workspace, lane)
        work.inside[lane] = is_good(criterion, work.scratch[0, lane], score)
    for row in range(len(state)):
        store(work.before, row, load(state, row))
    for group in range(len(tries)):
        scope, step, accepted = FIRST_LOCAL + group, load(work.steps, group), broadcast(0.0)
        invoke(energy[0], energy[1], workspace, scope)
        for lane in range(LANES):
            work.local[lane] = total_energy(workspace, lane)
        for _ in range(tries[group]):
            randoms = work.randoms[used]
            used += 1
            if group < len(groups.arms):
                _move_group(state, groups, group, step, randoms)
            else:
                _move_parameters(state, work.ranges, step, randoms)
            invoke(energy[0], energy[1], workspace, scope)
            decision = _metropolis_test(workspace, criterion, work, load(randoms, _ACCEPT))
            accepted += decision
            for row in range(len(state)):
                kept = select(decision > 0.0, load(state, row), load(work.before, row))
                store(state, row, kept)
                store(work.before, row, kept)
        store(work.accepted, group, accepted * (1 / tries[group]))
        invoke(energy[0], energy[1], workspace, scope)


class RigidBodyMove(Move):
    """Moves every group of bodies, and then σ and ψ, in one batch.

    Once a lane is `inside` the criterion, it refuses any move that would take it out. `bound` is a
    move of bodies that stay in contact, whose step sizes some lanes borrow.
    """

    stored: tuple[str, ...] = ("step_sizes",)

    def __init__(
        self,
        posterior: Complex,
        criterion: GoodModelCriterion,
        rungs: int = 1,
        bound: "RigidBodyMove | None" = None,
    ) -> None:
        self.name, self.batch, self.groups = "rigid_bodies", Batch(posterior), posterior.groups
        super().__init__([self.batch])
        self.criterion, self._bound = criterion, bound
        ranges = posterior.links.ranges
        walks = [PARAMETER_TRIES] if np.ptp(ranges, axis=1).any() else []
        tries = np.where(np.diff(self.groups.bodies.starts) == 1, TRIES, JOINT_TRIES)
        self.tries = np.append(tries, walks).astype(np.int32)
        """For each group, and then for σ and ψ, unless both are fixed."""
        self.step_sizes = np.full((len(self.tries), rungs), _FIRST_STEP_SIZE)
        # Steps out of a parameter's range count as accepted, so those would grow for ever.
        largest = [2 * posterior.radius] * len(tries) + [_FIRST_STEP_SIZE] * len(walks)
        self._largest_step_sizes = np.array(largest)[:, None]
        self._borrowing = np.zeros(LANES, bool)
        # The whole score is tempered alike, so it stands in the place of the likelihood's energy.
        self._energies = rows(2, dtype=np.float64)
        self.scores, self.inside = self._energies[1], rows()
        self.state, self.distances = self.batch.workspace.state, self.batch.nuisance[0][2]
        self._work = _Work(
            self.distances,
            ranges,
            randoms=rows(self.tries.sum(), _PER_TRY),
            before=rows(posterior.size),
            steps=rows(len(self.tries)),
            accepted=rows(len(self.tries)),
            local=rows(dtype=np.float64),
            scores=self.scores,
            inside=self.inside,
            scratch=rows(2),
        )

    def step(self, index: int, rungs: Rungs, rng: np.random.Generator) -> LaneArray64:
        step_sizes = self.step_sizes[:, rungs]
        if self._bound:
            self._borrowing = rng.random(LANES) < BOUND_SHARE
            step_sizes = np.where(self._borrowing, self._bound.step_sizes, step_sizes)
        self.sweep(step_sizes, rng)
        return self._energies

    def sweep(self, step_sizes: LaneArray64 | float, rng: np.random.Generator) -> None:
        """Make all tries, with step sizes in Å. All attributes are then up to date."""
        batch, work = self.batch, self._work
        work.steps[:] = step_sizes
        rng.random(out=work.randoms, dtype=np.float32)
        _sweep(batch.energy, batch.workspace, self.groups, self.criterion, work, self.tries)

    def observe(self, sampler: ReplicaExchange) -> None:
        if sampler.warming_up:
            self.tune(sampler.ladder.copies)

    def tune(self, lanes: NDArray[np.intp] | None = None) -> None:
        """Adjust the step sizes to the last sweep, whose lanes were (copies, rungs), or alike."""
        excess = (self._work.accepted - TARGET_ACCEPTANCE) * ~self._borrowing
        by_rung = excess[:, :, None] if lanes is None else excess[:, lanes]
        self.step_sizes *= np.exp(_GAIN * by_rung.mean(axis=1))
        np.minimum(self.step_sizes, self._largest_step_sizes, out=self.step_sizes)

    def meets(self, criterion: GoodModelCriterion) -> NDArray[np.bool_]:
        """Tell which lanes the last sweep left inside some other criterion."""
        satisfied = (self.distances[criterion.links] < criterion.max_distance).sum(axis=0)
        return (satisfied >= criterion.needed) & (self.scores <= criterion.max_score)
