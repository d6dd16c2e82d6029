"""RMSD when identical copies may swap places.

A group of copies is an array (units, beads per unit) of bead indices. Matrix products give the
overlap of every unit of one model with every unit of another. In a fixed frame the best
relabelling is then an assignment problem, solved exactly. With superposition, rotation and labels
depend on each other: few relabellings are all tried, and many are searched by alternating the two
from the most promising placements of two units.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.distances import Indices, batches
from ensemblage.exhaustiveness.linear_assignment import assign
from ensemblage.exhaustiveness.overlap import (
    Matrix,
    greatest_overlap,
    inner_product,
    scaled_rotation,
)
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.lanes.jit import inline, kernel

MAX_ENUMERATED = 120  # relabellings, as of five copies; beyond, searching is cheaper
STARTS_PER_UNIT = 3  # a ring has two equally good placements per unit, one on each face
_PRODUCT_VALUES = 2**19  # overlaps held at once


class _Layout(NamedTuple):
    """Where a pair's overlaps lie: the unique beads first, then each group's square."""

    sizes: Indices  # units in each group
    row_starts: Indices  # for each unit, where its overlaps with the group's units begin
    relabellings: Indices  # (tried, units): the partner of each unit, counted within its group
    starts: int  # of the search; 0 if the relabellings are all there are


class _Scratch(NamedTuple):
    total: Floats
    rotation: Floats
    gains: Floats
    promise: Floats
    order: Indices
    reals: Floats
    integers: Indices


@inline
def _matrix(v: Floats) -> Matrix:
    return v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8]


@inline
def _sum_overlaps(overlaps: Floats, row_starts: Indices, order: Indices, total: Floats) -> None:
    for entry in range(overlaps.shape[1]):
        value = overlaps[0, entry]
        for unit in range(len(order)):
            value += overlaps[row_starts[unit] + order[unit], entry]
        total[entry] = value


@kernel
def _assign_groups(gains: Floats, layout: _Layout, scratch: _Scratch, order: Indices) -> None:
    unit = 0
    for size in layout.sizes:
        start = layout.row_starts[unit]
        assign(gains[start:], size, order[unit:], scratch.reals, scratch.integers)
        unit += size


@kernel
def _match_fixed(
    overlaps: Floats, layout: _Layout, scratch: _Scratch, best: Floats, orders: Indices
) -> None:
    """Solve `overlaps` (pairs, blocks, 1)."""
    for pair in range(len(best)):
        for block in range(overlaps.shape[1]):
            scratch.gains[block] = overlaps[pair, block, 0]
        _assign_groups(scratch.gains, layout, scratch, orders[pair])
        _sum_overlaps(overlaps[pair], layout.row_starts, orders[pair], scratch.total)
        best[pair] = scratch.total[0]


@kernel
def _climb(overlaps: Floats, layout: _Layout, scratch: _Scratch, root: float) -> float:
    """Alternate labels and rotation from `scratch.total`, until `scratch.order` stops gaining."""
    reached = -1.0
    while True:
        scaled_rotation(_matrix(scratch.total), root, scratch.rotation)
        rotation = _matrix(scratch.rotation)
        for block in range(len(overlaps)):
            scratch.gains[block] = inner_product(rotation, _matrix(overlaps[block]))
        _assign_groups(scratch.gains, layout, scratch, scratch.order)
        _sum_overlaps(overlaps, layout.row_starts, scratch.order, scratch.total)
        root = greatest_overlap(_matrix(scratch.total))
        if not root > reached:
            return root
        reached = root


@kernel
def _place_two(overlaps: Floats, size: int, placement: int, total: Floats) -> float:
    """Superpose the unique beads, and the first two units on the pair `placement`."""
    first, second = overlaps[1 + placement // size], overlaps[1 + size + placement % size]
    for entry in range(9):
        total[entry] = overlaps[0, entry] + first[entry] + second[entry]
    return greatest_overlap(_matrix(total))


@inline
def _copy(source: Indices, target: Indices) -> None:
    for unit in range(len(target)):
        target[unit] = source[unit]


@kernel
def _match_superposed(
    overlaps: Floats,
    norms: Floats,
    layout: _Layout,
    scratch: _Scratch,
    best: Floats,
    orders: Indices,
) -> None:
    """Solve `overlaps` (pairs, blocks, 9); `norms` (columns, units) are of the first group."""
    size, promise = layout.sizes[0], scratch.promise
    for pair in range(len(best)):
        own, norm = overlaps[pair], norms[pair % len(norms)]
        best[pair] = -1.0
        for order in layout.relabellings:
            _sum_overlaps(own, layout.row_starts, order, scratch.total)
            root = greatest_overlap(_matrix(scratch.total))
            if root > best[pair]:
                best[pair] = root
                _copy(order, orders[pair])
        if not layout.starts:
            continue
        for placement in range(size * size):
            first, second = divmod(placement, size)
            promise[placement] = -np.inf
            if first != second:
                root = _place_two(own, size, placement, scratch.total)
                promise[placement] = 2 * root - norm[first] - norm[second]
        for start in range(layout.starts + 1):
            if start:
                chosen = 0
                for placement in range(size * size):
                    chosen = placement if promise[placement] > promise[chosen] else chosen
                promise[chosen] = -np.inf
                root = _place_two(own, size, chosen, scratch.total)
            else:  # from the labels as they are
                _sum_overlaps(own, layout.row_starts, layout.relabellings[0], scratch.total)
                root = best[pair]
            root = _climb(own, layout, scratch, root)
            if root > best[pair]:
                best[pair] = root
                _copy(scratch.order, orders[pair])


def _layout(sizes: list[int]) -> _Layout:
    few = math.prod(map(math.factorial, sizes)) <= MAX_ENUMERATED
    each = [itertools.permutations(range(size)) if few else [range(size)] for size in sizes]
    relabellings = [list(itertools.chain(*orders)) for orders in itertools.product(*each)]
    row_starts = 1 + np.cumsum([0, *np.repeat(sizes, sizes)[:-1]])
    starts = 0 if few else min(STARTS_PER_UNIT, sizes[0] - 1) * sizes[0]
    return _Layout(np.array(sizes), row_starts, np.array(relabellings), starts)


class MatchedRmsd:
    """The least RMSD over relabellings of `copies`, whose units must have the same weights."""

    def __init__(
        self, coordinates: Floats, weights: Floats, copies: Sequence[Indices], *, superposed: bool
    ) -> None:
        self.count = len(coordinates)
        self._coordinates, self._superposed = coordinates, superposed
        self._shares = weights / weights.sum()
        self._copies = sorted(copies, key=lambda group: -weights[group[0]].sum())
        unique = np.setdiff1d(np.arange(len(weights)), np.concatenate(copies, axis=None))
        groups = [unique[None], *self._copies]
        self._groups = [group[:, weights[group[0]] > 0] for group in groups]
        self._layout = _layout([len(group) for group in self._copies])
        self._blocks = sum(len(group) ** 2 for group in groups)
        self._side = max(1, math.isqrt(_PRODUCT_VALUES // (9 * self._blocks)))

    def _units(self, models: Floats) -> list[Floats]:
        """Centre and weight models, and cut each group into (models, units, axes, values)."""
        models = models.astype(np.float64)
        centres = self._shares @ (models if self._superposed else self._coordinates[:1])
        models = (models - centres[:, None]) * np.sqrt(self._shares)[:, None]
        units = [np.ascontiguousarray(models[:, g].swapaxes(2, 3)) for g in self._groups]
        return [
            u if self._superposed else u.reshape(*u.shape[:2], 1, 3 * u.shape[3]) for u in units
        ]

    def _match(self, rows: list[Floats], columns: list[Floats]) -> tuple[Floats, Indices]:
        """Return the RMSDs (rows, columns), and the column's unit for each unit of the row."""
        shape = len(rows[0]), len(columns[0])
        parts = []
        for left, right in zip(rows, columns, strict=True):
            _, units, axes, length = left.shape
            flat = [side.reshape(len(side) * units * axes, length) for side in (left, right)]
            product = (flat[0] @ flat[1].T).reshape(shape[0], units, axes, shape[1], units, axes)
            parts.append(product.transpose(0, 3, 1, 4, 2, 5).reshape(-1, units**2, axes**2))
        overlaps = np.ascontiguousarray(np.concatenate(parts, axis=1))
        units = len(self._layout.row_starts)
        best, orders = np.empty(len(overlaps)), np.zeros((len(overlaps), units), np.intp)
        scratch = _Scratch(
            total=np.empty(9),
            rotation=np.empty(9),
            gains=np.empty(self._blocks),
            promise=np.empty(self._blocks),
            order=np.empty(units, np.intp),
            reals=np.empty((3, units)),
            integers=np.empty((3, units), np.intp),
        )
        if self._superposed:
            norms = np.ascontiguousarray(np.square(columns[1]).sum(axis=(2, 3)))
            _match_superposed(overlaps, norms, self._layout, scratch, best, orders)
        else:
            _match_fixed(overlaps, self._layout, scratch, best, orders)
        sizes = [sum(np.einsum("muav,muav->m", u, u) for u in side) for side in (rows, columns)]
        squares = np.add.outer(*sizes) - 2 * best.reshape(shape)
        return np.sqrt(np.maximum(squares, 0)), orders.reshape(*shape, units)

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]:
        """Return the RMSD of each of the models `rows` from each of the models `columns`."""
        left, right = (self._units(self._coordinates[side]) for side in (rows, columns))
        result, side = np.empty((len(rows), len(columns)), np.float32), self._side
        diagonal = np.array_equal(rows, columns)
        for i in range(0, len(rows), side):
            for j in range(i if diagonal else 0, len(columns), side):
                found, _ = self._match(
                    [u[i : i + side] for u in left], [u[j : j + side] for u in right]
                )
                result[i : i + side, j : j + side] = found
        if diagonal:
            result = np.triu(result) + np.triu(result).T
        result[rows[:, None] == columns] = 0
        return result

    def relabel(self, models: Floats, reference: Floats) -> Floats:
        """Return `models` with their copies in the order that best matches `reference`."""
        result, target = models.copy(), self._units(reference[None])
        for part in batches(len(models), max(models.shape[1], self._blocks)):
            _, (orders,) = self._match(target, self._units(models[part]))
            each = np.split(orders, np.cumsum(self._layout.sizes)[:-1], axis=1)
            which = np.arange(len(orders))[:, None, None]
            for group, order in zip(self._copies, each, strict=True):
                result[part, group] = models[part][which, group[order]]
        return result
