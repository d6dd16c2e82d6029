"""Threshold clustering (Daura 1999) on a matrix of neighbour bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.pairs import Bits
from ensemblage.lanes.jit import inline, kernel

ALONE = -1  # the label of a model that is left without neighbours


class Clustering(NamedTuple):
    """Clusters of two or more models, numbered from the largest."""

    labels: NDArray[np.int32]  # (models,)
    centres: NDArray[np.int32]  # (clusters,)


@inline
def _count_bits(word: np.uint64) -> np.uint64:
    """LLVM knows this sum of halves, and emits the machine's own instruction for it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@inline
def _priority(bits: Bits, free: Bits, model: int) -> int:
    """Order models by their unclustered neighbours, then by lowest index."""
    row, total = bits[model], np.uint64(0)
    for word in range(len(free)):
        total += _count_bits(row[word] & free[word])
    return (int(np.int64(total)) << 32) | (0x7FFFFFFF - model)


@inline
def _sift_down(heap: NDArray[np.int64], size: int, place: int, value: int) -> None:
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= value:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = value


@kernel
def _take_clusters(
    bits: Bits,
    free: Bits,
    heap: NDArray[np.int64],
    labels: NDArray[np.int32],
    centres: NDArray[np.int32],
) -> int:
    """Counts only fall, so a stale one is an upper bound and only the leader needs recounting."""
    size = left = len(labels)
    for model in range(size - 1, -1, -1):
        _sift_down(heap, size, model, _priority(bits, free, model))
    found = 0
    while left > 0 and heap[0] >> 32 > 1:
        model = 0x7FFFFFFF - (heap[0] & 0x7FFFFFFF)
        if labels[model] != ALONE:
            size -= 1
            _sift_down(heap, size, 0, heap[size])
            continue
        priority = _priority(bits, free, model)
        if priority < heap[0]:
            _sift_down(heap, size, 0, priority)
            continue
        for word in range(len(free)):
            members = bits[model, word] & free[word]
            free[word] ^= members
            while members:
                below = members - np.uint64(1)
                labels[64 * word + np.int64(_count_bits(~members & below))] = found
                members &= below
        left -= priority >> 32
        centres[found] = model
        found += 1
    return found


def cluster(bits: Bits, count: int) -> Clustering:
    """Repeatedly take the model with the most unclustered neighbours, and those neighbours."""
    labels, centres = np.full(count, ALONE, np.int32), np.empty(count, np.int32)
    free = np.full(bits.shape[1], np.iinfo(np.uint64).max, np.uint64)
    found = _take_clusters(bits, free, np.empty(count, np.int64), labels, centres)
    return Clustering(labels, centres[:found].copy())
