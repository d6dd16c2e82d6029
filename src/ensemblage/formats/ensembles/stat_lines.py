"""Pick values out of lines that are Python dictionaries, without running or even parsing them.

Stat files reach gigabytes, and Python's own parser takes a second for a few megabytes. This steps
over each line and copies the text of the wanted values.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.jit import inline, kernel

Bytes = NDArray[np.uint8]

WIDTH = 32  # bytes for a number; Python prints none longer than 24
BLANK, WHOLE, DAMAGED = 0, 1, 2  # what a line is

_NEWLINE, _SPACE, _BACKSLASH, _COLON, _COMMA, _SINGLE, _DOUBLE, _QUESTION = b"\n \\:,'\"?"
_BRACE, _END_BRACE, _ROUND, _END_ROUND, _SQUARE, _END_SQUARE = b"{}()[]"
_ZERO, _NINE, _POINT, _MINUS = b"09.-"
_POWERS = np.array([float(10**n) for n in range(23)])  # all that are exact in float64
_MOST_MANTISSA = 10**17  # before a further digit
_PRIME = 1099511628211  # of the 64-bit FNV hash


@inline
def _item(data: Bytes, at: int) -> tuple[int, int, int]:
    """Step over a key or value. Return the span of its content, and where the item ends.

    The content is inside any quotes, and inside a call such as np.float64(…).
    """
    start, stop, depth, wrapped = at, at, 0, False
    while data[at] != _NEWLINE:
        byte = data[at]
        if byte in (_SINGLE, _DOUBLE):
            at += 1
            start, wrapped = at, True
            while data[at] != byte:
                if data[at] == _NEWLINE:
                    return start, at, at
                at += 2 if data[at] == _BACKSLASH and data[at + 1] != _NEWLINE else 1
            stop = at
        elif byte in (_ROUND, _SQUARE, _BRACE):
            depth += 1
            start = at + 1 if byte == _ROUND and not wrapped else start
        elif depth == 0 and byte in (_COMMA, _COLON, _END_BRACE):
            break
        elif byte in (_END_ROUND, _END_SQUARE, _END_BRACE):
            depth -= 1
        elif byte <= _SPACE:
            start += start == at and not wrapped
        elif not wrapped:
            stop = at + 1
        at += 1
    return start, stop, at


@inline
def _hash(data: Bytes, start: int, stop: int) -> int:
    value = stop - start
    for at in range(start, stop):
        value = (value ^ np.int64(data[at])) * _PRIME  # type: ignore[assignment]
    return value


@kernel
def _hash_of(key: Bytes) -> int:
    return _hash(key, 0, len(key))


@inline
def _slot(hashes: NDArray[np.int64], columns: NDArray[np.int64], value: int) -> int:
    """Find a hash, or the free place for it, in an open table whose size is a power of two."""
    slot = (value ^ (value >> 29)) & (len(hashes) - 1)
    while columns[slot] >= 0 and hashes[slot] != value:
        slot = (slot + 1) & (len(hashes) - 1)
    return slot


@kernel
def _fill_table(values: NDArray[np.int64], hashes: NDArray, columns: NDArray) -> None:
    for column in range(len(values)):
        slot = _slot(hashes, columns, values[column])
        hashes[slot], columns[slot] = values[column], column


@inline
def copy_cell(data: Bytes, start: int, stop: int, cell: Bytes) -> None:
    """Copy a value's text. One too long for a number must not read as its beginning."""
    if stop - start > len(cell):
        cell[0] = _QUESTION
    else:
        for at in range(start, stop):
            cell[at - start] = data[at]


@kernel
def _scan(data: Bytes, hashes: NDArray, columns: NDArray, cells: Bytes, kinds: Bytes) -> None:
    at = 0
    for line in range(len(kinds)):
        while data[at] <= _SPACE and data[at] != _NEWLINE:
            at += 1
        kinds[line] = BLANK if data[at] == _NEWLINE else DAMAGED
        more = data[at] == _BRACE
        while more:
            start, stop, at = _item(data, at + 1)
            if data[at] != _COLON:
                break
            column = columns[_slot(hashes, columns, _hash(data, start, stop))]
            start, stop, at = _item(data, at + 1)
            if column >= 0:
                copy_cell(data, start, stop, cells[line, column])
            more = data[at] == _COMMA
            if data[at] == _END_BRACE:
                kinds[line], at = WHOLE, at + 1
        while data[at] != _NEWLINE:
            if data[at] > _SPACE:
                kinds[line] = DAMAGED
            at += 1
        at += 1


@inline
def _halves(value: float) -> tuple[float, float]:
    """Split a float into two of 26 bits, whose products are exact (Dekker 1971)."""
    scaled = (2.0**27 + 1) * value
    high = scaled - (scaled - value)
    return high, value - high


@inline
def _quotient(mantissa: int, power: float) -> float:
    """Divide as if the mantissa's last bits had not been rounded off first."""
    rounded = float(mantissa)
    guess = rounded / power
    (a, b), (c, d), product = _halves(guess), _halves(power), guess * power
    lost = ((a * c - product) + a * d + b * c) + b * d
    return guess + ((rounded - product) - lost + (mantissa - int(rounded))) / power


@kernel
def _decimals(cells: Bytes, powers: NDArray, values: NDArray[np.float64]) -> None:
    for row in range(len(cells)):
        negative = cells[row, 0] == _MINUS
        mantissa, digits, point = 0, 0, -1
        for at in range(int(negative), WIDTH):
            byte = cells[row, at]
            if _ZERO <= byte <= _NINE and mantissa < _MOST_MANTISSA:
                mantissa, digits = 10 * mantissa + (byte - _ZERO), digits + 1
            elif byte == _POINT and point < 0:
                point = digits
            else:
                places = 0 if point < 0 else digits - point
                if byte == 0 and digits and places < len(powers):
                    values[row] = (-1 if negative else 1) * _quotient(mantissa, powers[places])
                break


def plain_decimals(cells: NDArray[np.bytes_]) -> NDArray[np.float64]:
    """Convert numbers such as -12.5 as Python would, but free of the GIL. Others become NaN."""
    values = np.full(cells.size, np.nan)
    text = np.ascontiguousarray(cells, f"S{WIDTH}").view(np.uint8).reshape(-1, WIDTH)
    _decimals(text, _POWERS, values)
    return values.reshape(cells.shape)


class LineScanner:
    """Finds the values of some distinct keys, each spelled as in the file but without quotes."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._count = len(keys)
        size = 1 << (4 * len(keys)).bit_length()
        self._hashes, self._columns = np.zeros(size, np.int64), np.full(size, -1, np.int64)
        values = np.array([_hash_of(np.frombuffer(key, np.uint8)) for key in keys], np.int64)
        _fill_table(values, self._hashes, self._columns)

    def scan(self, lines: Sequence[bytes]) -> tuple[NDArray[np.bytes_], Bytes]:
        """Return the text (lines, keys), empty where a key is absent, and each line's kind."""
        text = b"".join(lines)
        data = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
        cells = np.zeros((len(lines), self._count, WIDTH), np.uint8)
        kinds = np.empty(len(lines), np.uint8)
        _scan(data, self._hashes, self._columns, cells, kinds)
        return cells.view(f"S{WIDTH}")[..., 0], kinds
