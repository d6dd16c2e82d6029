"""Pick the vectors, or the statistics, out of the data of an RMF3 record.

A general Avro decoder makes two Python objects for every bead in every frame, which costs several
times the whole assessment. This steps over the same encoding and copies the floats.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.formats.ensembles.stat_lines import copy_cell
from ensemblage.lanes.jit import inline, kernel

Bytes = NDArray[np.uint8]

_INTEGER, _TEXT = 0, -1  # any other kind of value is so many bytes
# A record's data is these sections in turn, each an array of (key, array of (node, value)).
SECTIONS = {
    "int_data": (_INTEGER, False),  # the kind of value, and whether it is an array of them
    "float_data": (4, False),
    "string_data": (_TEXT, False),
    "vector3_data": (12, False),
    "vector4_data": (16, False),
    "ints_data": (_INTEGER, True),
    "floats_data": (4, True),
    "strings_data": (_TEXT, True),
    "vector3s_data": (12, True),
    "vector4s_data": (16, True),
}
SCALARS = ("INT", "FLOAT", "STRING")  # the types of the first three sections
_LAYOUT = np.array(list(SECTIONS.values()))


class Vectors(NamedTuple):
    """The values of one key."""

    nodes: NDArray[np.int32]
    values: NDArray[np.float32]  # (nodes, 3 or 4)


@inline
def _integer(data: Bytes, at: int) -> tuple[int, int]:
    """Read a zigzag varint. Past the end it gives 0, which closes every open array."""
    value = 0
    for shift in range(0, 63, 7):
        if at >= len(data):
            break
        value |= np.int64(data[at] & 127) << shift  # type: ignore[assignment]
        at += 1
        if data[at - 1] < 128:
            return (value >> 1) ^ -(value & 1), at
    return 0, len(data) + 1


@inline
def _next_item(data: Bytes, at: int, left: int) -> tuple[int, int]:
    """Count off an array's next item; return the items left in its block, or -1 at its end."""
    if at > len(data):
        return -1, at
    if left <= 0:
        left, at = _integer(data, at)
        if left < 0:  # the block's size in bytes follows
            left, at = -left, _integer(data, at)[1]
    return left - 1, at


@inline
def _skip(data: Bytes, at: int, kind: int) -> int:
    if kind > 0:
        return at + kind
    value, at = _integer(data, at)
    return at + min(abs(value), len(data)) if kind == _TEXT else at


@kernel
def _scan(
    data: Bytes, at: int, layout: NDArray, labels: NDArray[np.int32], values: Bytes
) -> tuple[int, int]:
    """Fill in each vector's (width, key, node) and bytes. Return their count and the data's end."""
    found = 0
    for section in range(len(layout)):
        kind, is_array = layout[section, 0], layout[section, 1]
        keys, at = _next_item(data, at, 0)
        while keys >= 0:
            key, at = _integer(data, at)
            nodes, at = _next_item(data, at, 0)
            while nodes >= 0:
                node, at = _integer(data, at)
                if is_array:
                    items, at = _next_item(data, at, 0)
                    while items >= 0:
                        items, at = _next_item(data, _skip(data, at, kind), items)
                else:
                    if kind >= 12 and at + kind <= len(data):
                        labels[found, 0], labels[found, 1], labels[found, 2] = kind // 4, key, node
                        for byte in range(kind):
                            values[found, byte] = data[at + byte]
                        found += 1
                    at = _skip(data, at, kind)
                nodes, at = _next_item(data, at, nodes)
            keys, at = _next_item(data, at, keys)
    return found, at


def scan_vectors(block: bytes, start: int) -> tuple[dict[tuple[str, int], Vectors], int]:
    """Return the vectors in the data at `start`, by type and key, and where that data ends."""
    most = (len(block) - start) // 12 + 1
    labels, values = np.empty((most, 3), np.int32), np.empty((most, 16), np.uint8)
    count, end = _scan(np.frombuffer(block, np.uint8), start, _LAYOUT, labels, values)
    if end > len(block):
        raise ValueError("a record runs past the end of its block")
    changes = np.flatnonzero((labels[1:count, :2] != labels[:count][:-1, :2]).any(axis=1)) + 1
    vectors = {}
    for first, last in pairwise([0, *changes.tolist(), count] if count else []):
        width, key, _ = labels[first].tolist()
        floats = values[first:last].view("<f4")[:, :width]
        vectors[f"VECTOR{width}", key] = Vectors(labels[first:last, 2].copy(), floats.copy())
    return vectors, end


@kernel
def _scan_root(
    data: Bytes, layout: NDArray, columns: NDArray, cells: Bytes, starts: NDArray
) -> None:
    """Copy the root's strings into their cells, and note where each of its numbers starts."""
    at = 0
    for section in range(len(columns)):
        kind = layout[section, 0]
        keys, at = _next_item(data, at, 0)
        while keys >= 0:
            key, at = _integer(data, at)
            column = columns[section, key] if 0 <= key < columns.shape[1] else -1
            nodes, at = _next_item(data, at, 0)
            while nodes >= 0:
                node, at = _integer(data, at)
                end = _skip(data, at, kind)
                if node == 0 and column >= 0 and end <= len(data):
                    if kind == _TEXT:
                        cells[column] = 0
                        copy_cell(data, _integer(data, at)[1], end, cells[column])
                    else:
                        starts[section, column] = at
                nodes, at = _next_item(data, end, nodes)
            keys, at = _next_item(data, at, keys)


@kernel
def _integer_at(data: Bytes, at: int) -> int:
    return _integer(data, at)[0]


def scan_root(data: bytes, columns: NDArray[np.int64], cells: NDArray[np.bytes_]) -> None:
    """Put the root's values in `cells`, as text. `columns` (SCALARS, keys) says where, or is -1."""
    array, starts = np.frombuffer(data, np.uint8), np.full((2, len(cells)), -1)
    _scan_root(array, _LAYOUT, columns, cells[:, None].view(np.uint8), starts)
    for section, column in np.argwhere(starts >= 0).tolist():
        at = starts[section, column]
        value = np.frombuffer(data, "<f4", 1, at)[0] if section else _integer_at(array, at)
        cells[column] = str(value)
