"""All pairs of models: computed once in tiles, then asked which are neighbours at a threshold.

The upper triangle is kept in strips of TILE rows. Small jobs keep the distances. Large ones keep
one byte a pair, the number of thresholds that the distance reaches, which loses nothing that
clustering needs.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.distances import (
    TILE,
    DistanceMatrix,
    ForEach,
    Indices,
    Metric,
    tiles,
    workers,
)
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.lanes.jit import inline, kernel
from ensemblage.runtime.executor import Executor
from ensemblage.runtime.memory import require_memory
from ensemblage.runtime.threads import Stop

Bits = NDArray[np.uint64]

# Up to so many models the distances are kept (0.8 GB). Beyond, the thresholds must be fixed before
# the pairs are computed, so they come from the range among about this many models' worth of tiles.
MAX_KEPT_MODELS = 20_000
MAX_LEVELS = 255
FEWEST_SPREAD = 2048  # models; the pairs of fewer take less time than sending them to other ranks
_WORDS = TILE // 64  # in a row of a tile of bits
_CELLS = 4096  # of the look-up table from distance to level
_PACKED_ROWS = 8  # compared and packed at once, so that the booleans stay in the cache


class Extremes(NamedTuple):
    """The least and greatest distance among some pairs, and the pair with the least."""

    least: float
    closest: tuple[int, int]
    greatest: float


def _merge(parts: list[Extremes]) -> Extremes:
    return min(parts)._replace(greatest=max(part.greatest for part in parts))


def _extremes(block: NDArray[np.float32], rows: Indices, columns: Indices) -> Extremes:
    greatest = float(block.max())
    if rows[0] == columns[0]:
        block = np.where(np.tri(len(rows), dtype=bool), np.float32(np.inf), block)
    i, j = divmod(int(block.argmin()), len(columns))
    return Extremes(float(block[i, j]), (int(rows[i]), int(columns[j])), greatest)


class _Pass(NamedTuple):
    """What is done with the tiles of the upper triangle."""

    keep: Callable[[NDArray[np.float32]], NDArray] | None = np.asarray
    """Turns a tile into what is kept of it."""
    stride: int = 1
    """Only every so many tiles are computed."""


def _strip(metric: Metric, item: tuple[int, _Pass], stop: Stop) -> tuple[NDArray, Extremes]:
    start, (keep, stride) = item
    sides, found, kept = tiles(np.arange(start, metric.count)), [], []
    for columns in sides[::stride]:
        block = metric.block(sides[0], columns)
        found.append(_extremes(block, sides[0], columns))
        if columns[0] == start:  # rounding may differ between (i, j) and (j, i)
            block = np.triu(block, 1) + np.triu(block, 1).T
        if keep:
            kept.append(keep(block))
        if stop():
            break
    return np.hstack(kept or [np.empty(0)]), _merge(found)


def _same(metric: Metric) -> Metric:
    return metric


def _each_strip(executor: Executor[Metric], how: _Pass) -> tuple[tuple[NDArray, ...], Extremes]:
    metric = executor.shared
    items = [(start, how) for start in range(0, metric.count, TILE)]
    strips, parts = zip(*executor.map(_strip, items), strict=True)
    found = _merge(list(parts))
    # Thresholds count from the least distance, so its rounding error would shift them all.
    return strips, found._replace(least=metric.block(*np.array(found.closest)[:, None]).item())


def all_pairs(metric: Metric, threads: int = 1) -> NDArray[np.float32]:
    """Return the condensed distance matrix, in the order of `scipy.spatial.distance.pdist`."""
    with workers(threads) as for_each:
        starts = range(0, metric.count, TILE)
        strips = for_each(lambda start: _strip(metric, (start, _Pass()), lambda: False)[0], starts)
    return np.concatenate([row[i + 1 :] for strip in strips for i, row in enumerate(strip)])


@kernel
def _count_reached(
    values: NDArray[np.float32],
    limits: NDArray[np.float32],
    table: NDArray[np.uint8],
    scale: np.float32,
    out: NDArray[np.uint8],
) -> None:
    """Count the `limits` (ascending, the last infinite) that each value reaches."""
    for i in range(len(values)):
        level = np.uint64(table[np.uint32(min(values[i] * scale, np.float32(_CELLS - 1)))])
        while values[i] >= limits[level]:
            level += np.uint64(1)
        out[i] = level


def _levels(
    limits: NDArray[np.float32], table: NDArray[np.uint8], scale: np.float32, block: NDArray
) -> NDArray[np.uint8]:
    levels = np.empty(block.shape, np.uint8)
    _count_reached(block.ravel(), limits, table, scale, levels.ravel())
    return levels


@inline
def _exchange_corners(tile: Bits, width: int, mask: int) -> None:
    """Swap the off-diagonal corners of every square of 2 × `width` bits."""
    span, shift = width * _WORDS, np.uint64(width)
    for start in range(0, TILE * _WORDS, 2 * span):
        square = tile[start:]
        for low in range(span):
            swap = ((square[low] >> shift) ^ square[low + span]) & np.uint64(mask)
            square[low] ^= swap << shift
            square[low + span] ^= swap


@kernel
def _mirror(bits: Bits, strip: int, tile: Bits) -> None:
    """Copy a strip's tiles to their places below the diagonal."""
    for other in range(strip + 1, len(bits) // TILE):
        for i in range(TILE):
            row = bits[strip * TILE + i, other * _WORDS :]
            for word in range(_WORDS):
                tile[i * _WORDS + word] = row[word]
        _exchange_corners(tile, 32, 0x00000000FFFFFFFF)
        _exchange_corners(tile, 16, 0x0000FFFF0000FFFF)
        _exchange_corners(tile, 8, 0x00FF00FF00FF00FF)
        _exchange_corners(tile, 4, 0x0F0F0F0F0F0F0F0F)
        _exchange_corners(tile, 2, 0x3333333333333333)
        _exchange_corners(tile, 1, 0x5555555555555555)
        for i in range(TILE):  # squares of 64 bits are transposed, and now change places
            row = bits[other * TILE + i, strip * _WORDS :]
            for word in range(_WORDS):
                row[word] = tile[(64 * word + i % 64) * _WORDS + i // 64]


def _exclusive_limits(thresholds: Floats, inclusive: bool) -> NDArray[np.float32]:
    """Return the least float32 distances that are not neighbours."""
    limits = thresholds.astype(np.float32)
    neighbours = limits <= thresholds if inclusive else limits < thresholds
    return np.where(neighbours, np.nextafter(limits, np.float32(np.inf)), limits)


def pair_bytes(count: int, width: int = 1) -> int:
    """Return the memory for all pairs at `width` bytes each, and for one matrix of bits."""
    return count * (count + TILE) // 2 * width + (count + TILE) ** 2 // 8


class PairTable:
    """The neighbours of every model, at the thresholds that `choose(least, greatest)` returns."""

    def __init__(
        self,
        metric: Metric,
        choose: Callable[[float, float], Floats],
        *,
        inclusive: bool,
        budget: int,
        for_each: ForEach,
        threads: int = 1,
    ) -> None:
        count = metric.count
        require_memory(pair_bytes(count), budget, f"the pairs of {count:,} models")
        keep_distances = count <= MAX_KEPT_MODELS and pair_bytes(count, 4) <= budget
        self._for_each = for_each
        stride = math.ceil((count / MAX_KEPT_MODELS) ** 2)
        spread = count >= FEWEST_SPREAD and not isinstance(metric, DistanceMatrix)
        with Executor(threads, _same, metric, spread=spread) as executor:
            strips, found = _each_strip(
                executor, _Pass() if keep_distances else _Pass(None, stride)
            )
            self.thresholds = choose(found.least, found.greatest)
            self._limits: NDArray = _exclusive_limits(self.thresholds, inclusive)
            if not keep_distances:
                strips, found = _each_strip(executor, self._by_levels(count))
        self._strips, self.least, self.greatest = strips, found.least, found.greatest
        self._bits = np.zeros((len(strips) * TILE, len(strips) * _WORDS), np.uint64)

    def _by_levels(self, count: int) -> _Pass:
        if len(self.thresholds) > MAX_LEVELS:
            raise InputError(
                f"{len(self.thresholds)} thresholds are too many for {count:,} models; "
                f"choose a step that gives at most {MAX_LEVELS}"
            )
        limits = np.append(self._limits, np.float32(np.inf))
        scale = np.float32(_CELLS / max(limits[-2], 1e-30))
        # Each cell starts from the level of the cell before it, which is safe against rounding.
        table = np.searchsorted(limits, (np.arange(_CELLS) - 1) / scale).astype(np.uint8)
        self._limits = np.arange(1, len(limits), dtype=np.uint8)
        return _Pass(partial(_levels, limits, table, scale))

    def neighbours(self, level: int) -> Bits:
        """Return the matrix of bits for `thresholds[level]`. The next call overwrites it."""
        limit, packed = self._limits[level], self._bits.view(np.uint8)

        def fill(index: int) -> None:
            strip, start = self._strips[index], index * TILE
            size = max(_PACKED_ROWS, 2**18 // strip.shape[1])
            for row in range(0, len(strip), size):
                part = np.packbits(strip[row : row + size] < limit, axis=1, bitorder="little")
                packed[start + row :, start // 8 :][: len(part), : part.shape[1]] = part
            _mirror(self._bits, index, np.empty(TILE * _WORDS, np.uint64))

        self._for_each(fill, range(len(self._strips)))
        return self._bits
