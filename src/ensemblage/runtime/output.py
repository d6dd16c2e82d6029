"""What goes into a result folder: checksums, whole files, tables and summary.json."""

import csv
import hashlib
import json
import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.runtime.executor import cpu_seconds, rank_count
from ensemblage.runtime.locking import SCRATCH
from ensemblage.runtime.threads import available_threads

MOST_THREADS = 1024
SUMMARY = "summary.json"
_UNFINISHED = ".unfinished.json"  # Stands in for the summary while the other files change.
_FORMULA_STARTS = ("=", "+", "-", "@")


class Stopwatch:
    """Wall and CPU seconds since it was made, on top of those of earlier processes."""

    def __init__(self, wall: float = 0.0, cpu: float = 0.0) -> None:
        self._wall_origin = time.monotonic() - wall
        self._cpu_origin = cpu_seconds() - cpu

    @property
    def wall(self) -> float:
        return time.monotonic() - self._wall_origin

    @property
    def cpu(self) -> float:
        return cpu_seconds() - self._cpu_origin


def choose_seed(seed: int | None) -> int:
    """Return the user's seed, or a fresh one that the summary will record."""
    if seed is not None and seed < 0:
        raise InputError(f"the seed must not be negative, got {seed}")
    return secrets.randbelow(2**31) if seed is None else seed


def choose_threads(threads: int | None) -> int:
    """Return the user's thread count, or the cores that this process may use, or one for a rank."""
    if threads is not None and not 1 <= threads <= MOST_THREADS:
        raise InputError(
            f"the number of threads must be at least 1 and at most {MOST_THREADS:,}, got {threads}"
        )
    return threads or (available_threads() if rank_count() == 1 else 1)


def checksums(paths: Iterable[Path]) -> list[dict[str, str]]:
    """Identify input files by name and content."""
    records = []
    for path in paths:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        records.append({"name": path.name, "sha256": digest})
    return records


def earlier_record(folder: Path) -> dict[str, Any]:
    """Return the folder's summary, or else what a command that was cut short left in its place."""
    for name in (SUMMARY, _UNFINISHED):
        with suppress(OSError, ValueError):
            if isinstance(record := json.loads((folder / name).read_bytes()), dict):
                return record
    return {}


def begin_writing(folder: Path, record: Mapping[str, Any]) -> None:
    """Withdraw summary.json, which would otherwise vouch for files that it never saw.

    `record` has at least the command and its inputs. It stays until `write_summary`, so that the
    same job may take the folder again if this process is killed.
    """
    write_text(folder / _UNFINISHED, json.dumps(plain(record)))
    (folder / SUMMARY).unlink(missing_ok=True)


def put_in_place(scratch: Path, path: Path) -> None:
    """Rename a file once it is on the disk. A network disk may prove full only then."""
    with scratch.open("ab") as file:
        os.fsync(file.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch.replace(path)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it has been written in full."""
    scratch = path.with_name(SCRATCH + path.name)
    try:
        yield scratch
        put_in_place(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _cell(value: str | float) -> str | float:
    if isinstance(value, str):
        return "'" + value if value.lstrip().startswith(_FORMULA_STARTS) else value
    return float(f"{value:.5g}") if np.isfinite(value) else ""


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[str | float]]) -> None:
    """Write CSV, with an apostrophe before any text that a spreadsheet would run."""
    # Without the byte-order mark, Excel garbles Å and any name that is not ASCII.
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)


def plain(value: Any) -> Any:
    """Convert to what strict JSON holds; NaN and infinities become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    """Write summary.json. Commands do so last, so its presence marks a complete result."""
    write_text(folder / SUMMARY, json.dumps(plain(summary), indent=1, allow_nan=False) + "\n")
    (folder / _UNFINISHED).unlink(missing_ok=True)
