"""The mass matrix of HMC, learnt in warm-up and shared by all the replicas of a run.

It is the covariance of the gradient, which equals the mean Hessian of the energy. Unlike the
covariance of the draws, that is not inflated by their lying in several basins.

A full matrix costs the square of the joints. In a large molecule only the backbone keeps one, and
each side chain a small block of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, LaneArray32, broadcast, load, store
from ensemblage.molecule.tree import Tree

PANEL = 4
"""Rows of a matrix that are multiplied together, which keeps the multipliers busy."""
LARGEST_DENSE = 700
"""Joints. Blocks need a sixth more steps, and at this size make a step that much cheaper."""

_LONGEST_SIDE_CHAIN = 6  # Joints.


class Panels(NamedTuple):
    """A matrix as strips of PANEL rows, without the zeros at either end of a strip."""

    values: LaneArray32
    starts: Indices
    first_column: Indices


class MassMatrix(NamedTuple):
    """A triangular W with WWᵀ the inverse mass matrix. Momenta are kept whitened by it."""

    forward: Panels
    transposed: Panels
    order: Indices
    """The joint of each row of W."""


def mass_blocks(tree: Tree) -> Indices:
    """Label the joints. The mass matrix couples only those that have the same label."""
    labels = np.zeros(tree.size, np.int32)
    if tree.size > LARGEST_DENSE:
        for joint in range(tree.size - 1, -1, -1):
            if tree.end[joint] - joint <= _LONGEST_SIDE_CHAIN:
                labels[joint : tree.end[joint]] = joint + 1
    return labels


def factorise_masses(masses: NDArray[np.float64], labels: Indices | None = None) -> MassMatrix:
    labels = np.zeros(len(masses), np.int32) if labels is None else labels
    order = np.argsort(labels, kind="stable").astype(np.int32)
    blocks = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    roots = (linalg.cholesky(masses[np.ix_(block, block)]) for block in blocks)
    factor = linalg.block_diag(*(linalg.solve_triangular(r, np.eye(len(r))) for r in roots))
    return MassMatrix(_as_panels(factor), _as_panels(factor.T), order)


def _as_panels(matrix: NDArray[np.float64]) -> Panels:
    padded = np.pad(matrix, ((0, -len(matrix) % PANEL), (0, 0)))
    strips, first_columns = [], []
    for strip in padded.reshape(-1, PANEL, len(matrix)):
        used = np.flatnonzero(strip.any(axis=0))
        strips.append(strip[:, used[0] : used[-1] + 1].T)
        first_columns.append(used[0])
    return Panels(
        np.ascontiguousarray(np.concatenate(strips), np.float32),
        np.cumsum([0, *map(len, strips)], dtype=np.int32),
        np.array(first_columns, np.int32),
    )


@kernel
def multiply(matrix: Panels, vector: LaneArray32, product: LaneArray32) -> None:
    """Set `product`, which must have a whole number of panels of rows."""
    for panel in range(len(matrix.first_column)):
        first = second = third = fourth = broadcast(0.0)
        values = matrix.values[matrix.starts[panel] : matrix.starts[panel + 1]]
        start = matrix.first_column[panel]
        for column in range(len(values)):
            factor = load(vector, start + column)
            first += factor * values[column, 0]
            second += factor * values[column, 1]
            third += factor * values[column, 2]
            fourth += factor * values[column, 3]
        store(product, PANEL * panel, first)
        store(product, PANEL * panel + 1, second)
        store(product, PANEL * panel + 2, third)
        store(product, PANEL * panel + 3, fourth)
