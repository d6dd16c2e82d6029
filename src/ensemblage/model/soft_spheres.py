"""Excluded volume between rigid bodies of beads: ½k(overlap)² for each pair that touches.

A body's own beads never move in its frame, so each cell of a grid in that frame lists, once and
for all, the beads that anything in the cell could touch. Replicas lie too differently to share
neighbours; the lanes therefore hold sixteen neighbours of one replica's bead.

Only Monte Carlo moves use this term, so it gives no gradient.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ensemblage.lanes.calls import opened
from ensemblage.lanes.functions import maximum
from ensemblage.lanes.geometry import dot, length
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import (
    Indices,
    Rows,
    any_lane,
    floor,
    load,
    load_triple,
    rows,
    select,
    store,
    vector,
)
from ensemblage.model.scene import CONTACTS, Lists, Reach, Scene, as_lists, each_row, members
from ensemblage.model.term import Prior, Term, Values
from ensemblage.molecule.tree import Tree

_CELL = 0.8  # Of the largest radius. Finer cells list fewer beads, but overflow the cache.
_MOST_CELLS = 2**22  # Per body. Float32 must count them exactly.
_NOWHERE = 1e6  # Å; where the beads lie that fill up a row.
_AT_ONCE = 64  # Beads that are looked up before their neighbours are visited.


class _Grids(NamedTuple):
    corner: Rows
    shape: Rows
    """These two are (bodies, 3)."""
    per_length: Rows
    first_cell: Indices
    """A body's first cell is empty, and stands for all that lies outside its grid."""
    starts: Indices
    """Cell c has the rows starts[c] to starts[c + 1] − 1 of the next two."""
    centres: Rows
    radii: Rows


class _Table(NamedTuple):
    scopes: Lists
    pairs: Indices
    """The body whose grid is used, and the one whose beads are looked up in it."""
    frames: Indices
    beads: Lists
    radii: Rows
    grids: _Grids
    stiffness: float
    local: Rows
    cells: Rows
    found: Indices
    sums: Rows


@inline
def _look_up(table: _Table, scene: Scene, body: int, beads: Indices) -> int:
    """List, as slot × LANES + lane, the beads that lie in a cell with neighbours."""
    grids, frames, frame = table.grids, scene.pose.frames, 4 * table.frames[body]
    x, y = load_triple(frames, frame), load_triple(frames, frame + 1)
    z, origin = load_triple(frames, frame + 2), load_triple(frames, frame + 3)
    corner = vector(grids.corner[body, 0], grids.corner[body, 1], grids.corner[body, 2])
    size = vector(grids.shape[body, 0], grids.shape[body, 1], grids.shape[body, 2])
    starts, count = grids.starts[grids.first_cell[body] :], 0
    for slot in range(len(beads)):
        offset = load_triple(scene.pose.positions, beads[slot]) - origin
        local = vector(dot(offset, x), dot(offset, y), dot(offset, z))
        at = (local - corner) * grids.per_length[body]
        inside = (at.x > 0.0) & (at.y > 0.0) & (at.z > 0.0)
        inside = inside & (at.x < size.x) & (at.y < size.y) & (at.z < size.z)
        if any_lane(inside):
            cell = (floor(at.x) * size.y + floor(at.y)) * size.z + floor(at.z)
            store(table.cells, slot, select(inside, cell + 1.0, 0.0))
            store(table.local, slot, local)
            for lane in range(LANES):  # Without a branch, which could not be predicted.
                index = np.uint32(table.cells[np.uint32(slot), lane])
                table.found[np.uint32(count)] = slot * LANES + lane
                count += starts[index] != starts[np.uint32(index + 1)]
    return count


@inline
def _add_overlaps(table: _Table, body: int, beads: Indices, count: int) -> None:
    grids, local = table.grids, table.local
    for entry in table.found[:count]:
        slot, lane = np.uint32(entry // LANES), np.uint32(entry % LANES)
        cell = np.uint32(grids.first_cell[body] + np.uint32(table.cells[slot, lane]))
        centre = vector(local[slot, 0, lane], local[slot, 1, lane], local[slot, 2, lane])
        total, radius = load(table.sums, lane), table.radii[np.uint32(beads[slot])]
        for row in range(grids.starts[cell], grids.starts[np.uint32(cell + 1)]):
            distance = length(load_triple(grids.centres, row) - centre)
            overlap = maximum(load(grids.radii, row) + radius - distance, 0.0)
            total += overlap * overlap
        store(table.sums, lane, total)


@kernel
def _evaluate(table: _Table, scene: Scene, scope: int) -> None:
    table = opened(table)
    for lane in range(LANES):
        store(table.sums, lane, 0.0)
    for pair in members(table.scopes, scope):
        body, others = table.pairs[pair, 0], members(table.beads, table.pairs[pair, 1])
        for first in range(0, len(others), _AT_ONCE):
            beads = others[first : first + _AT_ONCE]
            _add_overlaps(table, body, beads, _look_up(table, scene, body, beads))
    for neighbour in range(LANES):
        for lane in range(LANES):
            scene.energy[CONTACTS, lane] += 0.5 * table.stiffness * table.sums[lane, neighbour]


class _Grid(NamedTuple):
    corner: Values
    shape: NDArray[np.intp]
    spacing: float
    rows_per_cell: NDArray[np.intp]
    spheres: Rows
    """(rows, 4, LANES): centres and radii."""


def _grid(centres: Values, radii: Values, largest: float) -> _Grid:
    """List per cell the beads that a bead of the largest radius could touch from there."""
    margin = radii.max() + largest
    corner, extent = centres.min(axis=0) - margin, np.ptp(centres, axis=0) + 2 * margin
    spacing = max(_CELL * largest, float(extent.prod() / _MOST_CELLS) ** (1 / 3))
    shape = np.ceil(extent / spacing).astype(np.intp)
    middles = corner + spacing * (np.indices(tuple(shape)).reshape(3, -1).T + 0.5)
    near = KDTree(middles, balanced_tree=False).sparse_distance_matrix(
        KDTree(centres), margin + spacing * np.sqrt(3) / 2, output_type="ndarray"
    )
    near = np.sort(near, order="i")
    outside = np.maximum(abs(middles[near["i"]] - centres[near["j"]]) - spacing / 2, 0)
    near = near[np.linalg.norm(outside, axis=1) < radii[near["j"]] + largest]
    cell, bead = near["i"] + 1, near["j"]
    counts = np.bincount(cell, minlength=len(middles) + 1)
    needed = -(-counts // LANES)
    rank = np.arange(len(cell)) - (np.cumsum(counts) - counts)[cell]
    row = (np.cumsum(needed) - needed)[cell] + rank // LANES
    spheres = np.zeros((needed.sum(), 4, LANES), np.float32)
    spheres[:, :3] = _NOWHERE
    spheres[row, :, rank % LANES] = np.column_stack([centres, radii])[bead]
    return _Grid(corner, shape, spacing, needed, spheres)


class SoftSpheres(Prior):
    """`radii` has one entry per point of the tree, and zero for a point that takes no room."""

    def __init__(self, tree: Tree, radii: Values, stiffness: float) -> None:
        self.stiffness, self.radii = float(stiffness), radii.astype(np.float32)
        self.frames = np.flatnonzero(np.diff(tree.starts)).astype(np.int32)
        self.beads = [own[radii[own] > 0] for own in map(tree.carried_by, self.frames)]
        by_size = np.argsort([-len(own) for own in self.beads], kind="stable")
        self.pairs = np.array(list(combinations(by_size, 2)), np.int32)
        local = tree.local[np.argsort(tree.atoms)].astype(float)
        grids = [_grid(local[own], radii[own], radii.max()) for own in self.beads]
        spheres = np.concatenate([grid.spheres for grid in grids])
        per_cell = [grid.rows_per_cell for grid in grids]
        self.grids = _Grids(
            np.array([grid.corner for grid in grids], np.float32),
            np.array([grid.shape for grid in grids], np.float32),
            np.array([1 / grid.spacing for grid in grids], np.float32),
            np.cumsum([0, *map(len, per_cell)], dtype=np.int32),
            np.cumsum(np.concatenate([[0], *per_cell]), dtype=np.int32),
            rows(len(spheres), 3),
            rows(len(spheres)),
        )
        self.grids.centres[:], self.grids.radii[:] = spheres[:, :3], spheres[:, 3]

    def term(self, reach: Reach) -> Term:
        one_bead = np.array([own[0] for own in self.beads])
        table = _Table(
            reach.by_points(each_row(one_bead[self.pairs])),
            self.pairs,
            self.frames,
            as_lists(self.beads),
            self.radii,
            self.grids,
            self.stiffness,
            local=rows(_AT_ONCE, 3),
            cells=rows(_AT_ONCE),
            found=np.zeros(_AT_ONCE * LANES + 1, np.int32),
            sums=rows(LANES),
        )
        return Term(_evaluate, table)
