"""PMI's statistics, one row a frame: stat files of both formats, and those kept in an RMF3 file.

A stat file's header holds its author's whole environment, so no message quotes it.
"""

import ast
import gzip
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader, FileIO
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.rmf_records import each_statistics
from ensemblage.formats.ensembles.stat_lines import (
    BLANK,
    DAMAGED,
    WHOLE,
    WIDTH,
    LineScanner,
    plain_decimals,
)
from ensemblage.formats.text import MEGABYTE

Table = NDArray[np.float64]  # (frames, fields)

TRAJECTORY, FRAME = "rmf_file", "rmf_frame_index"
LONGEST_LINE = 32 * MEGABYTE  # a header for 100,000 cross-links has 16 MB
_BATCH = 4 * MEGABYTE  # of text, or of cells, at once
_HEADER_MARK = "STAT2HEADER"
_PADDING = b" \t\r\n\0"  # a file system that loses a write leaves NULs
_NO_VALUE = (b"None", b"")


@dataclass(frozen=True)
class Statistics:
    """A file of statistics whose fields are known, and whose rows are read on demand."""

    path: Path
    fields: tuple[str, ...]
    numeric: tuple[str, ...]  # the fields that are numbers in the first frame; none without frames
    trajectory: str | None  # the RMF3 file, as the run named it
    keys: Mapping[str, bytes] | None  # how lines spell each field; None in an RMF3 file
    has_header: bool = False

    def tables(self, fields: Sequence[str]) -> Iterator[Table]:
        """Yield some distinct fields, many frames at a time. A missing value is NaN."""
        return _text_tables(self, fields) if self.keys else _rmf_tables(self.path, fields)


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (ValueError, TypeError):
        return False
    return True


def _numbers(
    cells: NDArray[np.bytes_], where: Callable[[int], str], fields: Sequence[str]
) -> Table:
    values = plain_decimals(cells)
    others = np.isnan(values)
    rest = np.where(np.isin(cells[others], _NO_VALUE), b"nan", cells[others])
    try:
        values[others] = rest.astype(np.float64)
    except ValueError:
        row, column = np.argwhere(others)[[_is_number(cell) for cell in rest].index(False)]
        raise InputError(f"{where(row)}: the value of {fields[column]} is not a number") from None
    return values


@contextmanager
def _lines(path: Path) -> Iterator[Iterator[bytes]]:
    def each(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
        mark = b"\xef\xbb\xbf"
        while line := file.readline(LONGEST_LINE):
            if len(line) == LONGEST_LINE:
                raise InputError(f"{path}: a line is longer than {LONGEST_LINE // MEGABYTE} MB")
            yield line.removeprefix(mark)
            mark = b""

    try:
        with BufferedReader(FileIO(path), MEGABYTE) as file:
            yield each(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is truncated or damaged ({error})") from None


def _constants(line: bytes) -> dict[Any, Any] | None:
    """Return a dictionary's keys, with those of its values that are plain; None if it is none."""
    try:
        found = ast.parse(line.strip(_PADDING).decode(errors="replace"), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if not isinstance(found, ast.Dict):
        return None
    return {
        key.value: value.value if isinstance(value, ast.Constant) else None
        for key, value in zip(found.keys, found.values, strict=True)
        if isinstance(key, ast.Constant)
    }


def open_stat_file(path: Path) -> Statistics | None:
    """Read the names of the fields. Return None if the file does not start like a stat file."""
    with _lines(path) as lines:
        start = list(islice((line for line in lines if line.strip(_PADDING)), 2))
    first = _constants(start[0]) if start else None
    if not first:
        return None
    has_header = _HEADER_MARK in first
    names = {k: v for k, v in first.items() if isinstance(k, int)} if has_header else {}
    names = names or {key: key for key in first if not has_header}
    keys = {name: key for key, name in names.items() if isinstance(name, str)}
    if not keys:
        return None
    spelled = {name: repr(key).strip("'\"").encode() for name, key in keys.items()}
    row = start[has_header:][:1]
    numeric: tuple[str, ...] = ()
    if row:
        (cells,), (kind,) = LineScanner(list(spelled.values())).scan(row)
        usable = [_is_number(cell) or (kind != WHOLE and not cell) for cell in cells.tolist()]
        numeric = tuple(name for name, ok in zip(keys, usable, strict=True) if ok)
    trajectory = ((row and _constants(row[0])) or {}).get(keys.get(TRAJECTORY))
    trajectory = trajectory if isinstance(trajectory, str) else None
    return Statistics(path, tuple(keys), numeric, trajectory, spelled, has_header)


def _batches(lines: Iterator[bytes], least_size: int) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += max(len(line), least_size)
        if size > _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _text_tables(source: Statistics, fields: Sequence[str]) -> Iterator[Table]:
    path, keys = source.path, source.keys or {}
    scanner = LineScanner([keys[name] for name in fields])
    done, in_header, damaged = 0, source.has_header, None
    with _lines(path) as lines:
        for batch in _batches(lines, WIDTH * len(fields)):
            cells, kinds = scanner.scan(batch)
            rows = np.flatnonzero(kinds != BLANK)
            if in_header and len(rows):
                rows, in_header = rows[1:], False
            numbers = done + rows + 1
            if damaged is None and (bad := numbers[kinds[rows] == DAMAGED]).size:
                damaged = bad[0]
            if damaged is not None and (numbers > damaged).any():
                raise InputError(
                    f"{path}, line {damaged}: not a whole dictionary of statistics; "
                    "delete the line if it is damaged"
                )
            whole = cells[rows[kinds[rows] == WHOLE]]
            yield _numbers(whole, lambda row, at=numbers: f"{path}, line {at[row]}", fields)  # type: ignore[misc]
            done += len(batch)
    if damaged is not None:
        warnings.warn(f"{path}: the last line is cut short, as by a killed run", stacklevel=2)


def open_rmf_statistics(path: Path) -> Statistics | None:
    """Read the names of the fields. Return None if the file has no frame."""
    for names, cells in each_statistics(path):
        numeric = [name for name, at in names.items() if _is_number(cells[at])]
        return Statistics(path, tuple(names), tuple(numeric), path.name, None)
    return None


def _rmf_tables(path: Path, fields: Sequence[str]) -> Iterator[Table]:
    frames, done = each_statistics(path), 0
    columns: NDArray[np.intp] | None = None
    while batch := list(islice(frames, 256)):
        if columns is None:
            columns = np.array([batch[0][0][name] for name in fields])
        cells = np.array([row[columns] for _, row in batch])
        yield _numbers(cells, lambda row, at=done: f"{path}, frame {at + row}", fields)  # type: ignore[misc]
        done += len(batch)
