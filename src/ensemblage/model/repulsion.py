"""Soft repulsion between atoms, k(d₀² − d²)², found afresh at every step.

A neighbour list does not pay in torsion space, where some atom moves an ångström at each step.
Instead, atoms form small blocks and blocks form segments, and bounding spheres rule out first
segments, then blocks, then single atoms. A test passes if it passes in any lane. Each stage
appends its survivors to a list without branching, since such branches cannot be predicted.
"""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import opened
from ensemblage.lanes.functions import maximum
from ensemblage.lanes.geometry import add_to, length, origin, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import (
    Indices,
    Rows,
    accumulate,
    any_lane,
    load,
    load_triple,
    rows,
    spread,
    store,
)
from ensemblage.model.contacts import Contacts
from ensemblage.model.scene import CONTACTS, WITH_GRADIENT, Lists, Reach, Scene, members
from ensemblage.model.term import Prior, Term

STIFFNESS = 0.7
"""k, in kT/Å⁴."""

_SEGMENT = 6  # Blocks in a segment: about three residues.


class _Table(NamedTuple):
    scopes: Lists
    contacts: Contacts
    centres: Rows
    extents: Rows
    """Bounding spheres: those of the blocks, then those of the segments."""
    near: Indices
    partners: Indices
    candidates: Indices
    touching: Indices
    limits: Rows


@inline
def _within(first: Triple, second: Triple, distance: Lanes) -> bool:
    return any_lane(squared(first - second) < distance * distance)


@inline
def _enclose_blocks(table: _Table, positions: Rows, first: int, last: int) -> None:
    contacts, blocks = table.contacts, len(table.contacts.sizes)
    for block in range(first, last):
        atoms = contacts.atoms[block, : contacts.sizes[block]]
        centre = origin()
        for atom in atoms:
            centre += load_triple(positions, atom)
        centre *= 1 / len(atoms)
        extent = spread(0.0)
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
        extent = spread(0.0)
        for block in range(low, high):
            out = length(load_triple(table.centres, block) - centre) + load(table.extents, block)
            extent = maximum(extent, out)
        store(table.centres, blocks + segment, centre)
        store(table.extents, blocks + segment, extent)


@inline
def _find_partners(table: _Table, block: int, first: int) -> int:
    """List the blocks that touch this one, except those from `first` up to it: they are done."""
    centres, extents, blocks = table.centres, table.extents, len(table.contacts.sizes)
    centre, extent = load_triple(centres, block), load(extents, block)
    near = 0
    for sphere in range(blocks + (0 if first else block // _SEGMENT), len(extents)):
        table.near[near] = sphere - blocks
        near += _within(centre, load_triple(centres, sphere), extent + load(extents, sphere))
    count = 0
    for segment in table.near[:near]:
        for other in range(segment * _SEGMENT, min((segment + 1) * _SEGMENT, blocks)):
            table.partners[count] = other
            close = _within(centre, load_triple(centres, other), extent + load(extents, other))
            count += close & ((other >= block) | (other < first))
    return count


@inline
def _find_contacts(table: _Table, positions: Rows, block: int, partners: int) -> int:
    """List the overlapping pairs of atoms between a block and its partners."""
    contacts = table.contacts
    centre, extent = load_triple(table.centres, block), load(table.extents, block)
    candidates = 0
    for other in table.partners[:partners]:
        rule = contacts.rules[block, other]
        for slot in range(contacts.sizes[other]):
            atom = contacts.atoms[other, slot]
            table.candidates[candidates, 0] = atom
            table.candidates[candidates, 1] = rule * contacts.atoms.shape[1] + slot
            close = _within(centre, load_triple(positions, atom), extent + contacts.radii[atom])
            candidates += close
    count = 0
    for slot in range(contacts.sizes[block]):
        atom = contacts.atoms[block, slot]
        position, radius = load_triple(positions, atom), contacts.radii[atom]
        for index in range(candidates):
            other = table.candidates[index, 0]
            limit = (radius + contacts.radii[other]) * contacts.scales[
                table.candidates[index, 1], slot
            ]
            limit *= limit
            table.touching[count, 0], table.touching[count, 1] = atom, other
            table.limits[count] = limit
            count += any_lane(squared(position - load_triple(positions, other)) < limit)
    return count


@kernel
def _evaluate(table: _Table, scene: Scene, scope: int) -> None:
    table = opened(table)
    moved, positions = members(table.scopes, scope), scene.pose.positions
    stiffness = STIFFNESS * scene.strength[CONTACTS]
    if len(moved) == 0 or stiffness == 0:
        return
    first, last = moved[0], moved[-1] + 1
    _enclose_blocks(table, positions, first, last)
    for block in range(first, last):
        total = spread(0.0)
        for pair in range(
            _find_contacts(table, positions, block, _find_partners(table, block, first))
        ):
            atom, other = table.touching[pair, 0], table.touching[pair, 1]
            apart = load_triple(positions, atom) - load_triple(positions, other)
            overlap = maximum(table.limits[pair] - squared(apart), 0.0)
            total += overlap * overlap
            if scope == WITH_GRADIENT:
                along = apart * (overlap * (4 * stiffness))
                add_to(scene.by_position, atom, -along)
                add_to(scene.by_position, other, along)
        accumulate(scene.energy, CONTACTS, total * stiffness)


class Repulsion(Prior):
    """The paper's prior: atoms may not overlap, and nothing attracts them."""

    def __init__(self, contacts: Contacts) -> None:
        self.contacts = contacts

    def term(self, reach: Reach) -> Term:
        contacts = self.contacts
        blocks, width = contacts.atoms.shape
        atoms, spheres = len(contacts.radii), blocks + -(-blocks // _SEGMENT)
        in_blocks = contacts.atoms[np.arange(width) < contacts.sizes[:, None]]
        starts = np.cumsum([0, *contacts.sizes], dtype=np.int32)
        # Each list has room for everything, and for the one entry written past its end.
        table = _Table(
            scopes=reach.by_points(Lists(in_blocks, starts)),
            contacts=contacts,
            centres=rows(spheres, 3),
            extents=rows(spheres),
            near=np.zeros(spheres + 1, np.int32),
            partners=np.zeros(blocks + 1, np.int32),
            candidates=np.zeros((atoms + 1, 2), np.int32),
            touching=np.zeros((width * atoms + 1, 2), np.int32),
            limits=np.zeros(width * atoms + 1, np.float32),
        )
        return Term(_evaluate, table)
