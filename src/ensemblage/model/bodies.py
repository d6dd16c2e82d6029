"""The prior on where further chains lie: any orientation alike, and not arbitrarily far away."""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import log, maximum
from ensemblage.lanes.geometry import squared
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, accumulate, load, store, vector
from ensemblage.model.term import Prior, Term
from ensemblage.model.workspace import (
    GEOMETRY,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)
from ensemblage.molecule.tree import TILT, Tree

SEPARATION = 50.0
"""Å: the deviation of a Gaussian on each body's place, without which the posterior is improper."""


class _Table(NamedTuple):
    scopes: RaggedIndices
    joints: Indices


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    state, joint_gradient, strength = (
        workspace.state,
        workspace.joint_gradient,
        workspace.strength[GEOMETRY],
    )
    for body in members(table.scopes, scope):
        slide, tilt = table.joints[body, 0], table.joints[body, TILT]
        shift = vector(load(state, slide), load(state, slide + 1), load(state, slide + 2))
        sine, cosine = (
            load(workspace.pose.circle, 2 * tilt),
            load(workspace.pose.circle, 2 * tilt + 1),
        )
        # Euler angles are uniform over rotations under a density of |cos(tilt)|.
        jacobian = maximum(cosine * cosine, 1e-12)
        energy = squared(shift) * (0.5 / SEPARATION**2) - 0.5 * log(jacobian)
        accumulate(workspace.energy, GEOMETRY, energy * strength)
        if scope == WITH_GRADIENT:
            for joint in range(slide, slide + 3):
                slope = load(state, joint) * (strength / SEPARATION**2)
                store(joint_gradient, joint, load(joint_gradient, joint) + slope)
            store(
                joint_gradient,
                tilt,
                load(joint_gradient, tilt) + sine * cosine / jacobian * strength,
            )


class FreeBodies(Prior):
    def __init__(self, tree: Tree) -> None:
        self.joints = tree.joints_of_bodies().astype(np.int32)

    def term(self, reach: MoveFootprint) -> Term:
        return Term(_evaluate, _Table(reach.by_joints(each_row(self.joints)), self.joints))
