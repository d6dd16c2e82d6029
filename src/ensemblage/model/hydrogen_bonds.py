"""Backbone hydrogen bonds: an amide proton pays a price unless it points at a carbonyl oxygen.

The price stops at zero, so that a proton gains nothing from a second partner and the chain
nothing from collapsing. Only residues that restraints hold take part. The others are taken to be in
water, which is as good a partner; the price would curl them into helices that no data show.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import maximum, minimum
from ensemblage.lanes.geometry import add_to, dot, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    accumulate,
    any_lane,
    broadcast,
    load_triple,
    sqrt,
)
from ensemblage.model.spheres import Spheres, enclose, find_near, new_spheres
from ensemblage.model.term import Prior, Term
from ensemblage.model.workspace import (
    CONTACTS,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    as_ragged,
    members,
)
from ensemblage.molecule.molecule import Molecule

PRICE = 3.5
"""kT, of a proton with no partner."""
REACH = (3.0, 1.9)
"""Å from H to O at which a bond begins to count, and counts in full."""
DONOR_COSINES = (0.2, 1.0)
"""Likewise, of the angle between N→H and H→O."""
ACCEPTOR_COSINES = (-0.3, 0.5)
"""Likewise, of the angle between C→O and O→H."""

_NEAREST_PARTNER = 2  # Residues from the donor, at least.


class _Table(NamedTuple):
    scopes: RaggedIndices
    donors: Indices
    """Rows of (N, H, residue)."""
    acceptors: Indices
    """Rows of (C, O, residue)."""
    oxygens: Spheres
    partners: Indices


@inline
def _ramp(value: Lanes, ends: tuple[float, float]) -> tuple[Lanes, Lanes]:
    """Rise smoothly from 0 to 1 between two ends; also return the slope."""
    rate = 1 / (ends[1] - ends[0])
    x = minimum(maximum((value - ends[0]) * rate, 0.0), 1.0)
    return x * x * (3.0 - 2.0 * x), x * (1.0 - x) * (6 * rate)


@inline
def _direction(positions: LaneArray32, tail: int, head: int) -> tuple[Triple, Lanes]:
    arrow = load_triple(positions, head) - load_triple(positions, tail)
    size = sqrt(squared(arrow) + 1e-6)
    return arrow * (1.0 / size), size


@inline
def _bond(
    positions: LaneArray32, donor: Indices, acceptor: Indices
) -> tuple[Lanes, Triple, Triple, Triple]:
    """Return a bond's quality from 0 to 1, and its gradients by N→H, H→O and C→O."""
    amide, amide_length = _direction(positions, donor[0], donor[1])
    bridge, distance = _direction(positions, donor[1], acceptor[1])
    carbonyl, carbonyl_length = _direction(positions, acceptor[0], acceptor[1])
    aim, lean = dot(amide, bridge), -dot(carbonyl, bridge)
    near, near_slope = _ramp(distance, REACH)
    aimed, aim_slope = _ramp(aim, DONOR_COSINES)
    leaning, lean_slope = _ramp(lean, ACCEPTOR_COSINES)
    by_aim, by_lean = near * aim_slope * leaning, near * aimed * lean_slope
    sideways = (amide - bridge * aim) * by_aim - (carbonyl + bridge * lean) * by_lean
    return (
        near * aimed * leaning,
        (bridge - amide * aim) * (by_aim / amide_length),
        bridge * (near_slope * aimed * leaning) + sideways * (1.0 / distance),
        (bridge + carbonyl * lean) * (-by_lean / carbonyl_length),
    )


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    positions, price = workspace.pose.positions, PRICE * workspace.strength[CONTACTS]
    if price == 0 or len(members(table.scopes, scope)) == 0:
        return
    enclose(table.oxygens, positions, REACH[0])
    for donor in table.donors:
        proton, count, bonded = load_triple(positions, donor[1]), 0, broadcast(0.0)
        for index in table.oxygens.near[: find_near(table.oxygens, proton)]:
            acceptor = table.acceptors[index]
            close = any_lane(squared(load_triple(positions, acceptor[1]) - proton) < REACH[0] ** 2)
            if close & (abs(acceptor[2] - donor[2]) >= _NEAREST_PARTNER):
                table.partners[count] = index
                count += 1
                bonded += _bond(positions, donor, acceptor)[0]
        wanting = maximum(1.0 - bonded, 0.0)
        accumulate(workspace.energy, CONTACTS, wanting * wanting * price)
        pull = wanting * (-2 * price)
        for index in table.partners[: count if scope == WITH_GRADIENT else 0]:
            acceptor = table.acceptors[index]
            _, by_amide, by_bridge, by_carbonyl = _bond(positions, donor, acceptor)
            add_to(workspace.position_gradient, donor[0], by_amide * -pull)
            add_to(workspace.position_gradient, donor[1], (by_amide - by_bridge) * pull)
            add_to(workspace.position_gradient, acceptor[0], by_carbonyl * -pull)
            add_to(workspace.position_gradient, acceptor[1], (by_bridge + by_carbonyl) * pull)


class HydrogenBonds(Prior):
    def __init__(self, molecule: Molecule, held: NDArray[np.bool_]) -> None:
        def with_residues(pairs: Indices) -> Indices:
            residues = molecule.residue_of[pairs[:, 0]]
            return np.column_stack([pairs, residues])[held[residues]]

        self.donors = with_residues(molecule.backbone_donors)
        self.acceptors = with_residues(molecule.backbone_acceptors)

    def term(self, reach: MoveFootprint) -> Term:
        # Bonds do not add up pair by pair, so a move that reaches any of them evaluates them all.
        atoms = np.vstack([self.donors, self.acceptors])[:, :2].ravel()
        scopes, partners = (
            reach.by_points(as_ragged([atoms])),
            np.zeros(len(self.acceptors), np.int32),
        )
        oxygens = new_spheres(self.acceptors[:, 1])
        return Term(_evaluate, _Table(scopes, self.donors, self.acceptors, oxygens, partners))
