"""Distances between models: what the protocol asks of a metric, and those that are not RMSDs."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from ensemblage.errors import InputError

Indices = NDArray[np.intp]
Distance = Callable[[Any, Any], float]
ForEach = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

TILE = 256  # models a side: a multiple of 64 bits, and a tile's products stay in the cache
_BATCH_POINTS = 2**16  # beads handled at once in float64, which keeps temporaries in the cache


class Metric(Protocol):
    """Distances among `count` models, a block at a time. Blocks may be asked for in threads."""

    count: int

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]: ...

    def pair(self, first: int, second: int) -> float: ...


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


class DistanceMatrix:
    """A condensed matrix, in the order of `scipy.spatial.distance.pdist`, or a square one."""

    def __init__(self, values: ArrayLike) -> None:
        values = np.asarray(values)
        if values.dtype.kind not in "fiu" or values.size == 0:
            raise InputError("the distance matrix must hold numbers")
        if not (values.min() >= 0 and values.max() <= np.finfo(np.float32).max):
            raise InputError("distances must be finite and not negative")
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

    @classmethod
    def of(cls, models: Sequence[Any], distance: Distance) -> "DistanceMatrix":
        """Call `distance` once for each pair of models."""
        pairs = itertools.starmap(distance, itertools.combinations(models, 2))
        return cls(np.fromiter(pairs, np.float32, math.comb(len(models), 2)))

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]:
        low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        values = self._values[low * (2 * self.count - low - 3) // 2 + high - 1]
        return np.where(low == high, 0, values).astype(np.float32)

    def pair(self, first: int, second: int) -> float:
        return float(self.block(np.array([first]), np.array([second]))[0, 0])
