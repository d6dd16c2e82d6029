"""run.db: one SQLite file with a calculation's inputs, settings, draws and checkpoints.

Arrays are stored in NumPy's .npy form, never pickled. Draws and the checkpoints that follow them
are committed together, so a killed process loses only what it had not yet stored. SQLite does not
notice a changed byte inside a value, so each row ends in a checksum.

The file is never changed in place: a commit writes a copy, which takes its name. So no reader can
hold up a run or see half a commit, and neither locks nor the shared memory of SQLite's write-ahead
log are needed, which cluster file systems often lack.
"""

import io
import json
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ensemblage.exceptions import InputError

NAME = "run.db"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"ensm")

_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE inputs (name TEXT NOT NULL, content BLOB NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE arrays (
    owner TEXT, name TEXT, npy BLOB NOT NULL, crc INTEGER NOT NULL, PRIMARY KEY (owner, name)
);
CREATE TABLE draws (
    run INTEGER, iteration INTEGER, log_posterior REAL NOT NULL, state BLOB NOT NULL,
    crc INTEGER NOT NULL, PRIMARY KEY (run, iteration)
);
"""
_TABLES = ("facts", "inputs", "arrays", "draws")
_JOURNAL_MODE_OFFSET, _ROLLBACK_JOURNAL = 18, b"\x01\x01"  # In the header of an SQLite file.

_STORED_NAMES = {
    "sampler.iteration": "iteration",
    "sampler.states": "states",
    "ladder.positions": "heats",
    "ladder.replica_at_rung": "holders",
    "ladder.directions": "headings",
    "ladder.round_trips": "round_trips",
    "ladder.coldest_rung": "coldest_held",
    "ladder.swap_acceptance": "swaps",
    "hmc.step_sizes": "step_sizes",
    "hmc.masses": "masses",
    "hmc.gradient_products": "gradients",
    "hmc.acceptance": "hmc_acceptance",
    "torsions.closure_bases": "bases",
    "torsions.basin_offsets": "leaps",
    "torsions.attempt_rates": "turns",
    "torsions.snapshots": "remembered",
    "torsions.snapshot_is_cold": "remembered_cold",
    "torsions.attempts": "turns_taken",
    "torsions.crossings": "crossings",
    "torsions.basin_changes": "changes",
}
"""How the format spells these arrays of a checkpoint. Any other is stored under its own name."""
_CHECKPOINT_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}

Arrays = Mapping[str, Any]


class Trace(NamedTuple):
    """Draws of one run, in order."""

    iterations: NDArray[np.int64]
    log_posterior: NDArray[np.float64]
    states: NDArray[Any]
    """(draws, size)."""


class RunStore:
    """A run.db as it was when it was opened. Get one from `opened`."""

    def __init__(self, path: Path) -> None:
        self.path, self._connection = path, _connect(path, "immutable=1")

    def close(self) -> None:
        self._connection.close()

    def reopen(self) -> None:
        """Turn to the file that has since taken this one's name."""
        replaced, self._connection = self._connection, _connect(self.path, "immutable=1")
        replaced.close()

    def fact(self, name: str) -> Any:
        """Return a JSON value, or None if there is none of that name."""
        row = self._connection.execute("SELECT json FROM facts WHERE name = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def arrays(self, owner: str) -> dict[str, NDArray[Any]]:
        found = self._connection.execute("SELECT name, npy FROM arrays WHERE owner = ?", [owner])
        try:
            return {name: np.load(io.BytesIO(npy), allow_pickle=False) for name, npy in found}
        except (ValueError, EOFError) as error:
            raise sqlite3.DatabaseError(f"an array of {owner} is damaged") from error

    def checkpoint(self, run: int) -> dict[str, NDArray[Any]]:
        """Return a run's latest, which is empty if it has none."""
        arrays = self.arrays(f"run {run + 1}")
        return {_CHECKPOINT_NAMES.get(name, name): array for name, array in arrays.items()}

    def trace(self, run: int, first: int, end: int, stride: int, dtype: DTypeLike = "<f4") -> Trace:
        """Return the draws at multiples of `stride`, from `first` up to but excluding `end`."""
        found = self._connection.execute(
            "SELECT iteration, log_posterior, state FROM draws WHERE run = ? AND iteration >= ? "
            "AND iteration < ? AND iteration % ? = 0 ORDER BY iteration",
            [run, first, end, stride],
        ).fetchall()
        if len(found) != len(range(first + -first % stride, end, stride)):
            raise sqlite3.DatabaseError(f"draws of run {run + 1} are missing")
        iterations, log_posterior, states = zip(*found, strict=True)
        joined = np.frombuffer(b"".join(states), dtype).reshape(len(found), -1)
        return Trace(np.array(iterations), np.array(log_posterior), joined)

    def write_updated(
        self,
        copy: Path,
        facts: Mapping[str, Any],
        checkpoints: Mapping[int, Arrays],
        traces: Sequence[tuple[int, Trace]],
    ) -> None:
        """Write a copy that also has these facts, and each run's checkpoint and new draws."""
        arrays = {
            f"run {run + 1}": {_STORED_NAMES.get(name, name): own[name] for name in own}
            for run, own in checkpoints.items()
        }
        shutil.copyfile(self.path, copy)
        with copy.open("r+b") as file:  # A reader may have switched it to the write-ahead log.
            file.seek(_JOURNAL_MODE_OFFSET)
            file.write(_ROLLBACK_JOURNAL)
        with _writing(copy) as connection:
            _insert(connection, facts, arrays)
            draws = (  # SQLite would drop the sign of −0, which the sum does first.
                (run, int(iteration), float(log_posterior) + 0.0, state.tobytes())
                for run, trace in traces
                for iteration, log_posterior, state in zip(*trace, strict=True)
            )
            connection.executemany("REPLACE INTO draws VALUES (?, ?, ?, ?, ?)", _sealed(draws))


def _insert(
    connection: sqlite3.Connection, facts: Mapping[str, Any], arrays: Mapping[str, Arrays]
) -> None:
    texts = [(name, json.dumps(value)) for name, value in facts.items()]
    connection.executemany("REPLACE INTO facts VALUES (?, ?, ?)", _sealed(texts))
    blobs = (
        (owner, name, _as_npy(array))
        for owner, owned in arrays.items()
        for name, array in owned.items()
    )
    connection.executemany("REPLACE INTO arrays VALUES (?, ?, ?, ?)", _sealed(blobs))


def _crc(values: Iterable[Any]) -> int:
    crc = 0
    for value in values:
        crc = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), crc)
    return crc


def _sealed(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    return ((*row, _crc(row)) for row in rows)


def _intact(connection: sqlite3.Connection) -> bool:
    if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        return False
    rows = (row for table in _TABLES for row in connection.execute(f"SELECT * FROM {table}"))
    return all(_crc(row[:-1]) == row[-1] for row in rows)


def _as_npy(array: Any) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _connect(path: Path, options: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?{options}", uri=True)


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from error


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    """Write to a file that no one else knows of, and that is thrown away if this fails."""
    with _naming_errors(path), closing(_connect(path, "nolock=1")) as connection, connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        yield connection


def create(
    path: Path, inputs: Sequence[Path], facts: Mapping[str, Any], arrays: Mapping[str, Arrays]
) -> None:
    """Make a store, at a path where there is none, that holds a copy of each input file."""
    with _writing(path) as connection:
        connection.executescript(_SCHEMA)
        copies = ((each.name, each.read_bytes()) for each in inputs)
        connection.executemany("INSERT INTO inputs VALUES (?, ?, ?)", _sealed(copies))
        _insert(connection, facts, arrays)


def _roll_back(path: Path) -> None:
    """Undo the change of a program that wrote in place and was killed."""
    if Path(f"{path}-journal").exists():
        with _naming_errors(path), closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA user_version")


@contextmanager
def opened(path: Path) -> Iterator[RunStore]:
    """Open an existing store. One that is foreign, damaged or too new is an InputError."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    _roll_back(path)
    with _naming_errors(path), closing(RunStore(path)) as store:
        connection = store._connection
        if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise InputError(f"{path}: this is not a run of ensemblage")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: its format is version {version}, and this ensemblage reads up to "
                f"version {FORMAT_VERSION}; upgrade ensemblage"
            )
        if not _intact(connection):
            raise InputError(f"{path}: the file is damaged")
        yield store
