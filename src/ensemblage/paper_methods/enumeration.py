"""Every pose of a second body on a uniform grid of rotations and translations that is good.

For each rotation, cubes of translations are halved until single points remain. No distance in a
cube is shorter than that at its middle less half its diagonal, so a cube is dropped only if none
of its poses can satisfy enough links, score well enough, or touch. The posterior judges the rest.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ensemblage.lanes.calls import invoke
from ensemblage.lanes.functions import log, maximum, minimum
from ensemblage.lanes.geometry import length
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Mask
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    broadcast,
    load,
    load_triple,
    rows,
    select,
    store,
    vector,
)
from ensemblage.model.complexes import JOINTS, Complex
from ensemblage.model.crosslinks import FAR, Linker, chance
from ensemblage.model.posterior import Batch, EnergyCall
from ensemblage.model.term import Values
from ensemblage.model.workspace import CONTACTS, ENERGY_ONLY, Workspace
from ensemblage.sampling.rigid_moves import (
    GoodModelCriterion,
    count_satisfied,
    is_good,
    total_energy,
)

_ROUNDING = 2e-3  # Å, kept in hand so that float32 never drops a pose on the boundary
_AT_ONCE = 2**16  # poses
_SPIRAL = (math.sqrt(2), 1.533751168755204)  # The second is the root of x⁴ = x + 4.


def uniform_rotations(degrees: float) -> Rotation:
    """Wind a super-Fibonacci spiral through all rotations, one to each cube of that side."""
    count = round(8 * math.pi**2 / math.radians(degrees) ** 3)
    along = np.arange(count) + 0.5
    radii, angles = np.sqrt([along / count, 1 - along / count]), np.outer(_SPIRAL[::-1], along)
    angles *= 2 * math.pi / math.prod(_SPIRAL)
    circles = radii[:, None] * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    return Rotation.from_quat(circles.reshape(4, -1).T)


class Grid(NamedTuple):
    """A pose is a row of four: the index of a rotation, and a translation in steps."""

    matrices: LaneArray32
    angles: LaneArray32
    step: float
    reach: float
    """Å between the centres, beyond which the bodies cannot touch or may not lie."""


class _Bounds(NamedTuple):
    held: LaneArray32
    turned: LaneArray32
    moves: LaneArray32
    """A pair's distance is |held − R·turned − moves·t|; `moves` is 0 within a body, else 1."""
    starts: Indices
    linker: Linker
    parameters: LaneArray32
    distances: LaneArray32
    cubes: LaneArray32
    """Three columns of rotations and the middles, as triples; then half the diagonals."""


def make_grid(posterior: Complex, degrees: float, step: float) -> Grid:
    bodies, rotations = posterior.bodies, uniform_rotations(degrees)
    spans = np.linalg.norm(bodies.offsets, axis=1) + bodies.radii
    touching = sum(spans[bodies.body_of == body].max() for body in (0, 1))
    matrices, angles = rotations.as_matrix(), rotations.as_euler("ZYX")
    reach = float(min(touching, posterior.radius))
    return Grid(
        matrices.astype("f4", order="C"), angles.astype("f4", order="C"), float(step), reach
    )


@inline
def _may_hold_good(grid: Grid, bounds: _Bounds, criterion: GoodModelCriterion) -> Mask:
    x, y, z = (
        load_triple(bounds.cubes, 0),
        load_triple(bounds.cubes, 1),
        load_triple(bounds.cubes, 2),
    )
    middle, slack = load_triple(bounds.cubes, 3), load(bounds.cubes, 12)
    sigma, psi, score = (
        broadcast(bounds.parameters[0]),
        broadcast(bounds.parameters[1]),
        broadcast(0.0),
    )
    scored = criterion.max_score < math.inf
    for link in range(len(bounds.distances)):
        seen, nearest = broadcast(0.0), broadcast(FAR)
        for pair in range(bounds.starts[link], bounds.starts[link + 1]):
            held, turned, moves = bounds.held[pair], bounds.turned[pair], bounds.moves[pair]
            other = x * turned[0] + y * turned[1] + z * turned[2] + middle * moves
            distance = length(vector(held[0], held[1], held[2]) - other) - slack * moves
            nearest = minimum(nearest, distance)
            if scored:
                least = maximum(distance - _ROUNDING, 0.0)
                seen += (1.0 - seen) * chance(least, sigma, psi, bounds.linker)
        store(bounds.distances, link, nearest)
        if scored:
            score -= log(seen)
    enough = count_satisfied(criterion, bounds.distances) >= criterion.needed
    return enough & (score <= criterion.max_score + 1e-4) & (length(middle) - slack <= grid.reach)


@kernel
def _prune(
    grid: Grid,
    bounds: _Bounds,
    criterion: GoodModelCriterion,
    stack: Indices,
    depth: int,
    poses: Indices,
) -> tuple[int, int]:
    """Work down a stack of cubes (rotation, corner, side) until `poses` is full; count both."""
    cubes, count = bounds.cubes, 0
    taken = stack[-LANES:]
    while depth and count + LANES <= len(poses):
        width = min(depth, LANES)
        depth -= width
        for lane in range(width):
            for field in range(5):
                taken[lane, field] = stack[depth + lane, field]
            half = 0.5 * (taken[lane, 4] - 1)
            for axis in range(3):
                for column in range(3):
                    cubes[3 * column + axis, lane] = grid.matrices[taken[lane, 0], axis, column]
                cubes[9 + axis, lane] = (taken[lane, 1 + axis] + half) * grid.step
            cubes[12, lane] = math.sqrt(3) * half * grid.step + _ROUNDING
        store(cubes, 12, select(_may_hold_good(grid, bounds, criterion), 1.0, 0.0))
        for lane in range(width):
            side = taken[lane, 4] // 2
            if cubes[12, lane] and not side:
                for field in range(4):
                    poses[count, field] = taken[lane, field]
                count += 1
            elif cubes[12, lane]:
                for octant in range(8):
                    stack[depth, 0], stack[depth, 4] = taken[lane, 0], side
                    for axis in range(3):
                        stack[depth, 1 + axis] = taken[lane, 1 + axis] + side * (octant >> axis & 1)
                    depth += 1
    return depth, count


@kernel
def _judge(
    energy: EnergyCall,
    workspace: Workspace,
    distances: LaneArray32,
    grid: Grid,
    criterion: GoodModelCriterion,
    max_overlap: float,
    poses: Indices,
    scratch: LaneArray32,
    scores: LaneArray32,
) -> None:
    """Score the poses. One that is not good gets NaN."""
    for first in range(0, len(poses), LANES):
        width = min(LANES, len(poses) - first)
        for lane in range(width):
            for axis in range(3):
                workspace.state[axis, lane] = poses[first + lane, 1 + axis] * grid.step
                workspace.state[3 + axis, lane] = grid.angles[poses[first + lane, 0], axis]
        invoke(energy[0], energy[1], workspace, ENERGY_ONLY)
        store(scratch, 0, count_satisfied(criterion, distances))
        for lane in range(width):
            score, overlap = total_energy(workspace, lane), workspace.energy[CONTACTS, lane]
            good = is_good(criterion, scratch[lane], score) and 0 < overlap <= max_overlap
            scores[first + lane] = score if good and score < FAR else math.nan


class Enumerator:
    """For a complex of two bodies, with σ and ψ held at `parameters`. One thread may use it."""

    def __init__(
        self, posterior: Complex, grid: Grid, criterion: GoodModelCriterion, parameters: Values
    ) -> None:
        self.grid, self.criterion, self.batch = grid, criterion, Batch(posterior)
        self.batch.workspace.state[JOINTS:] = parameters[:, None]
        bodies, data = posterior.bodies, posterior.links.data
        signed = bodies.offsets[data.pairs] * np.array([1, -1])[:, None]
        carried = bodies.body_of[data.pairs]
        moves = carried[:, 0] != carried[:, 1]
        turned = bodies.offsets[data.pairs[np.arange(len(moves)), carried.argmax(axis=1)]]
        held = bodies.offsets[data.pairs[np.arange(len(moves)), carried.argmin(axis=1)]]
        self._bounds = _Bounds(
            np.where(moves[:, None], held, signed.sum(axis=1)).astype(np.float32),
            (turned * moves[:, None]).astype(np.float32),
            moves.astype(np.float32),
            data.starts.astype(np.int32),
            posterior.links.linker,
            parameters.astype(np.float32),
            distances=rows(len(data)),
            cubes=rows(13),
        )

    def candidates(self, rotations: NDArray[np.intp]) -> Iterator[Indices]:
        """Yield the poses with these rotations that pruning leaves, some at a time."""
        levels = (2 * int(self.grid.reach / self.grid.step) + 1).bit_length()
        # Each level waits for the one below it to empty, and so never holds more than one batch.
        stack = np.zeros((len(rotations) + (levels + 1) * 8 * LANES, 5), np.int32)
        depth = len(rotations)
        stack[:depth, 0], stack[:depth, 1:4], stack[:depth, 4] = (
            rotations,
            -(2**levels) // 2,
            2**levels,
        )
        while depth:
            poses = np.empty((_AT_ONCE, 4), np.int32)
            depth, count = _prune(self.grid, self._bounds, self.criterion, stack, depth, poses)
            yield poses[:count]

    def good(self, poses: Indices, max_overlap: float) -> tuple[Indices, LaneArray32]:
        """Keep the good poses that overlap, but by so many kT at most; and give their scores."""
        batch, scores = self.batch, np.empty(len(poses), np.float32)
        rules = self.grid, self.criterion, float(max_overlap)
        _judge(batch.energy, batch.workspace, batch.nuisance[0][2], *rules, poses, rows(), scores)
        kept = ~np.isnan(scores)
        return poses[kept], scores[kept]
