"""Points that restraints name beside atoms: centroids, and atoms of unknown stereo-assignment.

Whether a prochiral pair's names are swapped is sampled like any other unknown. It is stored as
an angle, 0 or π, so that the moves which turn torsions serve it too.
"""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.geometry import add_to, origin
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Mask, Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    absolute,
    broadcast,
    load,
    load_triple,
    select,
    store,
)
from ensemblage.model.workspace import RaggedIndices, Workspace, members


class Sites(NamedTuple):
    scopes: RaggedIndices
    first_point: int
    straight: RaggedIndices
    swapped: RaggedIndices
    switch: Indices
    """Per site, the row of the state that chooses between its two sets of atoms, or −1."""


@inline
def _is_swapped(sites: Sites, state: LaneArray32, site: int) -> Mask:
    angle = load(state, sites.switch[site]) if sites.switch[site] >= 0 else broadcast(0.0)
    return absolute(angle) > np.pi / 2


@inline
def _centroid(positions: LaneArray32, atoms: Indices) -> Triple:
    total = origin()
    for atom in atoms:
        total += load_triple(positions, atom)
    return total * (1 / max(len(atoms), 1))


@kernel
def place_sites(sites: Sites, workspace: Workspace, scope: int) -> None:
    positions = workspace.pose.positions
    for site in members(sites.scopes, scope):
        straight = _centroid(positions, members(sites.straight, site))
        swapped = _centroid(positions, members(sites.swapped, site))
        chosen = select(_is_swapped(sites, workspace.state, site), swapped, straight)
        store(positions, sites.first_point + site, chosen)


@kernel
def pass_gradient_to_atoms(sites: Sites, workspace: Workspace) -> None:
    for site in range(len(sites.switch)):
        swapped, atoms = _is_swapped(sites, workspace.state, site), members(sites.straight, site)
        slope = load_triple(workspace.position_gradient, sites.first_point + site) * (
            1 / len(atoms)
        )
        for atom in atoms:
            add_to(workspace.position_gradient, atom, select(swapped, origin(), slope))
        for atom in members(sites.swapped, site):
            add_to(workspace.position_gradient, atom, select(swapped, slope, origin()))
