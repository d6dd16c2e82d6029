"""The prior of docked bodies: any pose alike, so long as it is near enough to the first body.

Unlike `FreeBodies` it has no Jacobian and no gradient. It is for moves that are their own reverse
among rotations, whatever Euler angles stand for them.
"""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.geometry import squared
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, accumulate, load, select, vector
from ensemblage.model.term import Prior, Term
from ensemblage.model.workspace import (
    GEOMETRY,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)
from ensemblage.molecule.tree import Tree

WALL = 1e20
"""kT: more than any replica can climb."""


class _Table(NamedTuple):
    scopes: RaggedIndices
    joints: Indices
    radius: float


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table, state = dereference(table), workspace.state
    for body in members(table.scopes, scope):
        slide = table.joints[body, 0]
        shift = vector(load(state, slide), load(state, slide + 1), load(state, slide + 2))
        accumulate(workspace.energy, GEOMETRY, select(squared(shift) > table.radius**2, WALL, 0.0))


class Enclosure(Prior):
    """Keeps each body's centre within `radius` Å of the first body's."""

    has_gradient = False

    def __init__(self, tree: Tree, radius: float) -> None:
        self.joints, self.radius = tree.joints_of_bodies().astype(np.int32), float(radius)

    def term(self, reach: MoveFootprint) -> Term:
        scopes = reach.by_joints(each_row(self.joints))
        return Term(_evaluate, _Table(scopes, self.joints, self.radius))
