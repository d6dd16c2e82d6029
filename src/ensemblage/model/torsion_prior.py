"""Priors on torsions, each a mixture of von Mises densities over up to four of them.

Peptide bonds and proline rings are part of the covalent geometry. Ramachandran and rotamer
densities stand in for the local energy that a bare repulsion lacks.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import exp, log, maximum
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes
from ensemblage.lanes.vector import Indices, LaneArray32, accumulate, broadcast, load, rows, store
from ensemblage.model.term import Prior, Term
from ensemblage.model.torsion_densities import VonMisesMixture
from ensemblage.model.workspace import (
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)

_WIDTH = 4  # Shorter mixtures repeat their first torsion, with a concentration of zero.

# Columns of a component's row. Each torsion has cos μ, sin μ and κ.
_LOG_WEIGHT, _COUPLING, _FIRST_TORSION = 0, 1, 2


class _Table(NamedTuple):
    scopes: RaggedIndices
    kind: int
    joints: Indices
    widths: Indices
    starts: Indices
    components: LaneArray32
    logs: LaneArray32
    slopes: LaneArray32


@inline
def _offset(
    circle: LaneArray32, joint: int, component: LaneArray32, slot: int
) -> tuple[Lanes, Lanes, float]:
    """Return sin(θ − μ), cos(θ − μ) and κ."""
    column = _FIRST_TORSION + 3 * slot
    sine, cosine = load(circle, 2 * joint), load(circle, 2 * joint + 1)
    mean_cosine, mean_sine = component[column], component[column + 1]
    return (
        sine * mean_cosine - cosine * mean_sine,
        cosine * mean_cosine + sine * mean_sine,
        component[column + 2],
    )


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    circle, strength = workspace.pose.circle, workspace.strength[table.kind]
    for mixture in members(table.scopes, scope):
        joints, width = table.joints[mixture], table.widths[mixture]
        components = table.components[table.starts[mixture] : table.starts[mixture + 1]]
        peak = broadcast(-np.inf)
        for index in range(len(components)):
            component = components[index]
            sine0, cosine0, kappa0 = _offset(circle, joints[0], component, 0)
            sine1, cosine1, kappa1 = _offset(circle, joints[1], component, 1)
            coupling = component[_COUPLING]
            value = component[_LOG_WEIGHT] + kappa0 * cosine0 + kappa1 * cosine1
            value += coupling * sine0 * sine1
            store(table.slopes, _WIDTH * index, kappa0 * sine0 - coupling * cosine0 * sine1)
            store(table.slopes, _WIDTH * index + 1, kappa1 * sine1 - coupling * sine0 * cosine1)
            for slot in range(2, width):
                sine, cosine, kappa = _offset(circle, joints[slot], component, slot)
                value += kappa * cosine
                store(table.slopes, _WIDTH * index + slot, kappa * sine)
            store(table.logs, index, value)
            peak = maximum(peak, value)
        total = broadcast(0.0)
        for index in range(len(components)):
            share = exp(load(table.logs, index) - peak)
            store(table.logs, index, share)
            total += share
        accumulate(workspace.energy, table.kind, -strength * (peak + log(total)))
        for slot in range(width if scope == WITH_GRADIENT else 0):
            slope = broadcast(0.0)
            for index in range(len(components)):
                slope += load(table.logs, index) * load(table.slopes, _WIDTH * index + slot)
            joint = joints[slot]
            store(
                workspace.joint_gradient,
                joint,
                load(workspace.joint_gradient, joint) + slope * (strength / total),
            )


class TorsionPrior(Prior):
    """Independent mixtures, each given with the joints that it is over."""

    def __init__(self, kind: int, mixtures: list[tuple[list[int], VonMisesMixture]]) -> None:
        self.kind = kind
        self.joints = np.array([(joints + joints[:1] * 3)[:_WIDTH] for joints, _ in mixtures])
        self.widths = np.array([len(joints) for joints, _ in mixtures], np.int32)
        packed = [_pack(mixture) for _, mixture in mixtures]
        self.starts = np.cumsum([0, *map(len, packed)], dtype=np.int32)
        self.components = np.concatenate(packed, dtype=np.float32)

    def term(self, reach: MoveFootprint) -> Term:
        longest = np.diff(self.starts).max()
        table = _Table(
            reach.by_joints(each_row(self.joints)),
            self.kind,
            self.joints.astype(np.int32),
            self.widths,
            self.starts,
            self.components,
            rows(longest),
            rows(longest, _WIDTH),
        )
        return Term(_evaluate, table)


def _pack(mixture: VonMisesMixture) -> np.ndarray:
    """Lay the components out in rows, scaled so that the density never exceeds 1."""
    count, width = mixture.mean.shape
    per_torsion = np.zeros((count, _WIDTH, 3))
    per_torsion[:, :width] = np.dstack([np.cos(mixture.mean), np.sin(mixture.mean), mixture.kappa])
    # A coupling lifts a component above its value at the mean only if it makes it bimodal.
    lift = np.maximum(abs(mixture.coupling) - np.sqrt(mixture.kappa[:, :2].prod(axis=1)), 0)
    ceiling = special.logsumexp(mixture.log_weight + mixture.kappa.sum(axis=1) + lift)
    columns = [mixture.log_weight - ceiling, mixture.coupling, per_torsion.reshape(count, -1)]
    return np.column_stack(columns)
