"""Distances between models: what the protocol asks of a metric, and those that are not RMSDs."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from ensemblage.exceptions import InputError

Indices = NDArray[np.intp]
Distance = Callable[[Any, Any], float]
ForEach = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

TILE = 256  # models a side: a multiple of 64 bits, and a tile's products stay in the cache
_BATCH_POINTS = 2**16  # beads handled at once in float64, which keeps temporaries in the cache


class Metric(Protocol):
    """Distances among `count` models, a block at a time. Blocks may be asked for in threads."""

    count: int

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]: ...


def evenly_spaced(count: int, most: int) -> Indices:
    """Pick at most `most` of `count` indices, spread evenly."""
    kept = min(count, most)
    return np.arange(kept) * count // max(kept, 1)


def batches(count: int, points: int) -> Iterator[slice]:
    """Split `count` models of so many points into batches of bounded size."""
    size = max(1, _BATCH_POINTS // points)
    return (slice(start, start + size) for start in range(0, count, size))


def tiles(indices: Indices) -> list[Indices]:
    """Cut indices into the sides of tiles."""
    return [indices[start : start + TILE] for start in range(0, len(indices), TILE)]


def distances_to(metric: Metric, models: Indices, targets: Indices) -> NDArray[np.float32]:
    """Return the distances (models, targets) from any number of models to a few."""
    return np.hstack([metric.block(targets, side) for side in tiles(models)]).T


_libraries = cache(ThreadpoolController)


@contextmanager
def workers(threads: int) -> Iterator[ForEach]:
    """Yield a parallel `map`. Tiles are the unit of work, so BLAS keeps to one thread."""
    with _libraries().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(threads)
        try:
            yield lambda function, items: list((pool.map if threads > 1 else map)(function, items))
        finally:
            pool.shutdown(cancel_futures=True)


def _require_distances(values: NDArray) -> None:
    if not (values.min() >= 0 and values.max() <= np.finfo(np.float32).max):
        raise InputError("distances must be finite (not NaN) and not negative")


class DistanceMatrix:
    """A condensed matrix, in the order of `scipy.spatial.distance.pdist`, or a square one."""

    def __init__(self, values: ArrayLike) -> None:
        values = np.asarray(values)
        if values.dtype.kind not in "fiu" or values.size == 0:
            raise InputError("the distance matrix must hold numbers")
        _require_distances(values)
        if values.ndim == 2 and values.shape[0] == values.shape[1] > 1:
            slack = 1e-3 * values.max()  # float32 RMSD programs are this far from symmetric
            rows = [values[i, i + 1 :] for i in range(len(values))]
            if values.diagonal().max() > 10 * slack or not all(
                np.allclose(row, values[i + 1 :, i], atol=slack) for i, row in enumerate(rows)
            ):
                raise InputError("a square distance matrix must be symmetric, with a zero diagonal")
            values = np.concatenate(rows)
        self.count = (1 + math.isqrt(1 + 8 * values.size)) // 2
        if values.ndim != 1 or self.count * (self.count - 1) != 2 * values.size:
            raise InputError(
                f"an array of shape {values.shape} is neither a square distance matrix "
                "nor a condensed one, which has n(n-1)/2 entries"
            )
        self._values = values

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]:
        low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        values = self._values[low * (2 * self.count - low - 3) // 2 + high - 1]
        return np.where(low == high, 0, values).astype(np.float32)


class DistanceFunction:
    """Any models, under the user's own function of two of them. It is taken to be symmetric."""

    def __init__(self, models: Sequence[Any], distance: Distance) -> None:
        self.count, self._models, self._distance = len(models), models, distance

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]:
        models, diagonal = self._models, np.array_equal(rows, columns)
        values = np.zeros((len(rows), len(columns)), np.float32)
        for i, row in enumerate(rows.tolist()):
            start = i + 1 if diagonal else 0
            others = columns[start:].tolist()
            values[i, start:] = [self._distance(models[row], models[other]) for other in others]
        _require_distances(values)
        return values + values.T if diagonal else values


class Subset:
    """Some of the models of a metric."""

    def __init__(self, metric: Metric, kept: Indices) -> None:
        self.count, self._metric, self._kept = len(kept), metric, kept

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]:
        return self._metric.block(self._kept[rows], self._kept[columns])
