"""Soft repulsion between atoms, k(d₀² − d²)², found afresh at every step.

A neighbour list does not pay in torsion space, where some atom moves an ångström at each step.
Instead, atoms form small blocks and blocks form segments, and bounding spheres rule out first
segments, then blocks, then single atoms. A test passes if it passes in any lane. Each stage first
marks its list and then drops the failures: a branch could not be predicted, and appending as it
goes would make every test wait for the one before.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import maximum, minimum
from ensemblage.lanes.geometry import add_to, length, origin, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    accumulate,
    any_lane,
    broadcast,
    load,
    load_triple,
    rows,
    store,
)
from ensemblage.model.contacts import Contacts, squared_limits
from ensemblage.model.term import Prior, Term
from ensemblage.model.workspace import (
    CONTACTS,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    members,
)

STIFFNESS = 0.7
"""k, in kT/Å⁴."""

_SEGMENT = 6  # Blocks in a segment: about three residues.


class _Table(NamedTuple):
    scopes: RaggedIndices
    contacts: Contacts
    centres: LaneArray32
    extents: LaneArray32
    """Bounding spheres: those of the blocks, then those of the segments."""
    segments: Indices
    partners: Indices
    candidates: Indices
    """The lists of the three stages."""
    passed: NDArray[np.uint8]
    own: LaneArray32
    """The positions of the block in hand, side by side."""


@inline
def _within(first: Triple, second: Triple, distance: Lanes) -> bool:
    return any_lane(squared(first - second) < distance * distance)


@inline
def _enclose_blocks(table: _Table, positions: LaneArray32, first: int, last: int) -> None:
    contacts, blocks = table.contacts, len(table.contacts.sizes)
    for block in range(first, last):
        atoms = contacts.atoms[block, : contacts.sizes[block]]
        centre = origin()
        for atom in atoms:
            centre += load_triple(positions, atom)
        centre *= 1 / len(atoms)
        extent = broadcast(0.0)
        for atom in atoms:
            out = length(load_triple(positions, atom) - centre) + contacts.radii[atom]
            extent = maximum(extent, out)
        store(table.centres, block, centre)
        store(table.extents, block, extent)
    for segment in range(first // _SEGMENT, (last - 1) // _SEGMENT + 1):
        low, high = segment * _SEGMENT, min((segment + 1) * _SEGMENT, blocks)
        centre = origin()
        for block in range(low, high):
            centre += load_triple(table.centres, block)
        centre *= 1 / (high - low)
        extent = broadcast(0.0)
        for block in range(low, high):
            out = length(load_triple(table.centres, block) - centre) + load(table.extents, block)
            extent = maximum(extent, out)
        store(table.centres, blocks + segment, centre)
        store(table.extents, blocks + segment, extent)


@inline
def _keep_passed(entries: Indices, passed: NDArray[np.uint8], count: int) -> int:
    kept = np.uint64(0)
    for index in range(count):
        entries[kept] = entries[index]
        kept += passed[index]
    return int(kept)


@inline
def _keep_touching(table: _Table, spheres: Indices, count: int, block: int) -> int:
    centre, extent = load_triple(table.centres, block), load(table.extents, block)
    for index in range(count):
        other, other_extent = (
            load_triple(table.centres, spheres[index]),
            load(table.extents, spheres[index]),
        )
        table.passed[index] = _within(centre, other, extent + other_extent)
    return _keep_passed(spheres, table.passed, count)


@inline
def _find_partners(table: _Table, block: int, first: int) -> int:
    """List the blocks that touch this one, except those from `first` up to it: they are done."""
    blocks = len(table.contacts.sizes)
    lowest = blocks + (0 if first else block // _SEGMENT)
    for index in range(len(table.extents) - lowest):
        table.segments[index] = lowest + index
    count = np.uint64(0)
    for sphere in table.segments[
        : _keep_touching(table, table.segments, len(table.extents) - lowest, block)
    ]:
        for member in range(_SEGMENT):
            other = (sphere - blocks) * _SEGMENT + member
            table.partners[count] = other
            count += np.uint64((other < first) | ((block <= other) & (other < blocks)))
    return _keep_touching(table, table.partners, int(count), block)


@inline
def _find_candidates(table: _Table, positions: LaneArray32, block: int, partners: int) -> int:
    """List the atoms of the partners that reach into the block's sphere."""
    contacts, count = table.contacts, 0
    centre, extent = load_triple(table.centres, block), load(table.extents, block)
    for other in table.partners[:partners]:
        for slot in range(contacts.sizes[other]):
            atom = contacts.atoms[other, slot]
            table.candidates[count] = atom
            reach = extent + contacts.radii[atom]
            table.passed[count] = _within(centre, load_triple(positions, atom), reach)
            count += 1
    return _keep_passed(table.candidates, table.passed, count)


@inline
def _keep_overlapping(table: _Table, positions: LaneArray32, block: int, count: int) -> int:
    """Keep the candidates that overlap one of the block's atoms."""
    size = table.contacts.sizes[block]
    for index in range(count):
        other = table.candidates[index]
        position, limits = (
            load_triple(positions, other),
            squared_limits(table.contacts, block, other),
        )
        clearance = broadcast(0.0)
        for slot in range(size):
            apart = load_triple(table.own, slot) - position
            gap = apart.x * apart.x - limits[slot] + apart.y * apart.y + apart.z * apart.z
            clearance = minimum(gap, clearance)
        table.passed[index] = any_lane(clearance < 0.0)
    return _keep_passed(table.candidates, table.passed, count)


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    contacts, positions = table.contacts, workspace.pose.positions
    moved, stiffness = (
        members(table.scopes, scope),
        np.float32(STIFFNESS) * workspace.strength[CONTACTS],
    )
    if len(moved) == 0 or stiffness == 0:
        return
    first, last = moved[0], moved[-1] + 1
    _enclose_blocks(table, positions, first, last)
    for block in range(first, last):
        atoms = contacts.atoms[block, : contacts.sizes[block]]
        for slot in range(len(atoms)):
            store(table.own, slot, load_triple(positions, atoms[slot]))
        count = _find_candidates(table, positions, block, _find_partners(table, block, first))
        total = broadcast(0.0)
        for other in table.candidates[: _keep_overlapping(table, positions, block, count)]:
            position, limits = load_triple(positions, other), squared_limits(contacts, block, other)
            slope = origin()
            for slot in range(len(atoms)):
                apart = load_triple(table.own, slot) - position
                overlap = maximum(limits[slot] - squared(apart), 0.0)
                total += overlap * overlap
                if scope == WITH_GRADIENT:
                    along = apart * (overlap * 4.0 * stiffness)
                    slope += along
                    add_to(workspace.position_gradient, atoms[slot], -along)
            if scope == WITH_GRADIENT:
                add_to(workspace.position_gradient, other, slope)
        accumulate(workspace.energy, CONTACTS, total * stiffness)


class Repulsion(Prior):
    """The paper's prior: atoms may not overlap, and nothing attracts them."""

    def __init__(self, contacts: Contacts) -> None:
        self.contacts = contacts

    def term(self, reach: MoveFootprint) -> Term:
        contacts = self.contacts
        blocks, width = contacts.atoms.shape
        atoms, spheres = len(contacts.radii), blocks + -(-blocks // _SEGMENT)
        in_blocks = contacts.atoms[np.arange(width) < contacts.sizes[:, None]]
        starts = np.cumsum([0, *contacts.sizes], dtype=np.int32)
        table = _Table(
            scopes=reach.by_points(RaggedIndices(in_blocks.astype(np.int32), starts)),
            contacts=contacts,
            centres=rows(spheres, 3),
            extents=rows(spheres),
            segments=np.zeros(spheres, np.uint32),
            partners=np.zeros(blocks + _SEGMENT, np.uint32),
            candidates=np.zeros(atoms, np.uint32),
            passed=np.zeros(atoms + _SEGMENT, np.uint8),
            own=rows(width, 3),
        )
        return Term(_evaluate, table)
