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

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import maximum
from ensemblage.lanes.geometry import dot, length
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    any_lane,
    floor,
    load,
    load_triple,
    rows,
    select,
    store,
    vector,
)
from ensemblage.model.term import Prior, Term, Values
from ensemblage.model.workspace import (
    CONTACTS,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    as_ragged,
    each_row,
    members,
)
from ensemblage.molecule.tree import Tree

_CELL = 0.8  # Of the largest radius. Finer cells list fewer beads, but overflow the cache.
_MOST_CELLS = 2**22  # Per body. Float32 must count them exactly.
_NOWHERE = 1e6  # Å; where the beads lie that fill up a row.
_SLOTS = 64  # Beads that are looked up before their neighbours are visited.
_PLACES = _SLOTS * LANES


class _Grids(NamedTuple):
    corner: LaneArray32
    shape: LaneArray32
    """These two are (bodies, 3)."""
    per_length: LaneArray32
    first_cell: Indices
    """A body's first cell is empty, and stands for all that lies outside its grid."""
    first_rows: Indices
    """Per cell, where its neighbours begin among the spheres; 0 if it has none."""
    spheres: LaneArray32
    """(rows, 4): centres and radii."""
    continues: NDArray[np.uint8]
    """Per row, whether the next belongs to the same cell."""


class _Work(NamedTuple):
    """A slot holds one bead, in all lanes."""

    local: LaneArray32
    radii: LaneArray32
    cells: LaneArray32
    whole_cells: Indices
    listed: NDArray[np.int64]
    """Each is row × _PLACES + slot × LANES + lane."""
    sums: LaneArray32


class _Table(NamedTuple):
    scopes: RaggedIndices
    pairs: Indices
    """The body whose grid is used, and the one whose beads are looked up in it."""
    frames: Indices
    beads: RaggedIndices
    radii: LaneArray32
    grids: _Grids
    stiffness: float
    work: _Work


@inline
def _locate(table: _Table, workspace: Workspace, body: int, beads: Indices) -> int:
    """Put in the slots those beads that any replica has within a body's grid, and count them."""
    grids, work, frames, frame = (
        table.grids,
        table.work,
        workspace.pose.frames,
        4 * table.frames[body],
    )
    x, y = load_triple(frames, frame), load_triple(frames, frame + 1)
    z, origin = load_triple(frames, frame + 2), load_triple(frames, frame + 3)
    corner = vector(grids.corner[body, 0], grids.corner[body, 1], grids.corner[body, 2])
    size = vector(grids.shape[body, 0], grids.shape[body, 1], grids.shape[body, 2])
    slot = 0
    for bead in beads:
        offset = load_triple(workspace.pose.positions, bead) - origin
        local = vector(dot(offset, x), dot(offset, y), dot(offset, z))
        at = (local - corner) * grids.per_length[body]
        inside = (at.x > 0.0) & (at.y > 0.0) & (at.z > 0.0)
        inside = inside & (at.x < size.x) & (at.y < size.y) & (at.z < size.z)
        cell = (floor(at.x) * size.y + floor(at.y)) * size.z + floor(at.z)
        store(work.cells, slot, select(inside, cell + 1.0, 0.0))
        store(work.local, slot, local)
        work.radii[np.uint64(slot)] = table.radii[np.uint64(bead)]
        slot += any_lane(inside)
    return slot


# These two have no branch that depends on a pose, since none could be predicted. Unsigned indices
# spare the test for negative ones.
@inline
def _list_rows(first_rows: Indices, work: _Work, slots: int) -> int:
    """List the first row of neighbours for each slot and lane that has any, and count them."""
    for place in range(slots * LANES):  # On its own, this loop is vectorised.
        work.whole_cells[np.uint64(place)] = np.int32(work.cells[np.uint64(place)])
    count = 0
    for place in range(slots * LANES):
        first = first_rows[np.uint32(work.whole_cells[np.uint64(place)])]
        work.listed[np.uint64(count)] = first * _PLACES + place
        count += first != 0
    return count


@inline
def _add_overlaps(grids: _Grids, work: _Work, count: int) -> None:
    """Visit the listed rows. One that has a sequel lists it in turn."""
    spheres, local, done = grids.spheres, work.local, 0
    while done < count:
        listed, done = work.listed[done:count], count
        for entry in listed:
            row = entry // _PLACES
            slot, lane = np.uint32(entry // LANES % _SLOTS), np.uint32(entry % LANES)
            x = load(spheres, 4 * row) - local[slot, 0, lane]
            y = load(spheres, 4 * row + 1) - local[slot, 1, lane]
            z = load(spheres, 4 * row + 2) - local[slot, 2, lane]
            touching = load(spheres, 4 * row + 3) + work.radii[slot]
            overlap = maximum(touching - length(vector(x, y, z)), 0.0)
            store(work.sums, lane, load(work.sums, lane) + overlap * overlap)
            work.listed[np.uint64(count)] = entry + _PLACES
            count += grids.continues[np.uint64(row)]


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    grids, work = table.grids, table.work
    for lane in range(LANES):
        store(work.sums, lane, 0.0)
    for pair in members(table.scopes, scope):
        body, others = table.pairs[pair, 0], members(table.beads, table.pairs[pair, 1])
        first_rows = grids.first_rows[grids.first_cell[body] :]
        for first in range(0, len(others), _SLOTS):
            slots = _locate(table, workspace, body, others[first : first + _SLOTS])
            _add_overlaps(grids, work, _list_rows(first_rows, work, slots))
    for lane in range(LANES):
        total = np.float32(0)
        for neighbour in range(LANES):
            total += work.sums[lane, neighbour]
        workspace.energy[CONTACTS, lane] += 0.5 * table.stiffness * total


class _Grid(NamedTuple):
    corner: Values
    shape: NDArray[np.intp]
    spacing: float
    rows_per_cell: NDArray[np.intp]
    spheres: LaneArray32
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
    near = near[np.argsort(near["i"], kind="stable")]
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

    has_gradient = False

    def __init__(self, tree: Tree, radii: Values, stiffness: float) -> None:
        self.stiffness, self.radii = float(stiffness), radii.astype(np.float32)
        self.frames = np.flatnonzero(np.diff(tree.starts)).astype(np.int32)
        self.beads = [own[radii[own] > 0] for own in map(tree.carried_by, self.frames.tolist())]
        by_size = np.argsort([-len(own) for own in self.beads], kind="stable")
        self.pairs = np.array(list(combinations(by_size, 2)), np.int32)
        local = tree.local[np.argsort(tree.atoms)].astype(float)
        grids = [_grid(local[own], radii[own], radii.max()) for own in self.beads]
        counts = np.concatenate([grid.rows_per_cell for grid in grids])
        ends, self.most_rows = 1 + np.cumsum(counts), int(counts.max())
        spheres, continues = rows(ends[-1], 4), np.ones(ends[-1], np.uint8)
        np.concatenate([grid.spheres for grid in grids], out=spheres[1:])
        continues[ends - 1] = 0
        self.grids = _Grids(
            np.array([grid.corner for grid in grids], np.float32),
            np.array([grid.shape for grid in grids], np.float32),
            np.array([1 / grid.spacing for grid in grids], np.float32),
            np.cumsum([0, *(len(grid.rows_per_cell) for grid in grids)], dtype=np.int32),
            np.where(counts, ends - counts, 0).astype(np.int32),
            spheres,
            continues,
        )

    def term(self, reach: MoveFootprint) -> Term:
        one_bead = np.array([own[0] for own in self.beads])
        table = _Table(
            reach.by_points(each_row(one_bead[self.pairs])),
            self.pairs,
            self.frames,
            as_ragged(self.beads),
            self.radii,
            self.grids,
            self.stiffness,
            _Work(
                local=rows(_SLOTS, 3),
                radii=np.zeros(_SLOTS, np.float32),
                cells=rows(_SLOTS).ravel(),
                whole_cells=np.zeros(_PLACES, np.int32),
                listed=np.zeros(_PLACES * self.most_rows + 1, np.int64),
                sums=rows(LANES),
            ),
        )
        return Term(_evaluate, table)
