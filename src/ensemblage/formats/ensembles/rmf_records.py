"""The syntax of RMF3: an Avro container of nodes, typed keys, static values and frames."""

import json
import warnings
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import fastavro
import numpy as np
from fastavro.schema import SchemaParseException
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.ensemble import require_room
from ensemblage.formats.ensembles.rmf_vectors import (
    SCALARS,
    SECTIONS,
    Vectors,
    scan_root,
    scan_vectors,
)
from ensemblage.formats.ensembles.stat_lines import WIDTH

# Keys of the category "physics" that place beads, and the floats in each.
MOVING = {"coordinates": 3, "translation": 3, "rotation": 4}
_CATEGORIES = (
    "physics",
    "sequence",
    "alternatives",
    "provenance",
    "IMP restraint",
    "IMP restraint files",
)
_STATISTICS = "stat"  # the category in which PMI keeps them, on the root
_MOST_KEYS = 10**6
_DAMAGE = (
    ValueError,
    EOFError,
    IndexError,
    KeyError,
    TypeError,
    OverflowError,
    StopIteration,
    zlib.error,
)


class Node(NamedTuple):
    name: str
    kind: int
    parents: list[int]


class _Record(NamedTuple):
    head: Any  # whether it is a frame, and the nodes and keys that it adds
    vectors: dict[tuple[str, int], Vectors]
    data: bytes  # all its values, still encoded
    schema: str


@dataclass
class RmfRecords:
    """What a file holds. A frame's value overrides the static one, in that frame only."""

    nodes: dict[int, Node] = field(default_factory=dict)
    static: dict[str, dict[int, Any]] = field(default_factory=dict)  # by key name, then node
    first_frame: dict[str, dict[int, Any]] = field(default_factory=dict)
    frames: list[dict[str, Vectors]] = field(default_factory=list)  # the MOVING keys


@lru_cache(maxsize=4)
def _schemas(text: str) -> tuple[Any, Any]:
    """Split the schema of a record into its head and its data."""
    whole = json.loads(text)
    *head, data = whole["fields"]
    if [section["name"] for section in data["type"]["fields"]] != list(SECTIONS):
        raise ValueError("its schema is not that of RMF3")
    return fastavro.parse_schema(whole | {"fields": head}), fastavro.parse_schema(data["type"])


@lru_cache(maxsize=2)  # the single-frame files of a folder all begin with the same block
def _split_block(schema: str, block: bytes, count: int) -> list[_Record]:
    stream, records = BytesIO(block), []
    for _ in range(count):
        head = fastavro.schemaless_reader(stream, _schemas(schema)[0], None)
        start = stream.tell()
        vectors, end = scan_vectors(block, start)
        records.append(_Record(head, vectors, stream.read(end - start), schema))
    return records


@lru_cache(maxsize=2)
def _all_values(schema: str, data: bytes) -> dict[tuple[str, int], dict[int, Any]]:
    """Decode values by type, key and node. Keys are numbered separately for each type."""
    sections: Any = fastavro.schemaless_reader(BytesIO(data), _schemas(schema)[1], None)
    return {
        (section.removesuffix("_data").upper(), key): dict(tuple(p.values()) for p in pairs)
        for section, entries in sections.items()
        for key, pairs in (entry.values() for entry in entries)  # the fields' names vary
    }


def _each_record(path: Path) -> Iterator[_Record]:
    with path.open("rb") as file:
        blocks = fastavro.block_reader(file)
        schema = blocks.metadata["avro.schema"]
        while True:
            try:
                block: Any = next(blocks, None)
            except (ValueError, EOFError):
                if file.read(1):
                    raise
                message = f"{path} is cut short, as by a killed run; its whole frames were read"
                warnings.warn(message, stacklevel=2)
                return
            if block is None:
                return
            yield from _split_block(schema, block.bytes_.getvalue(), block.num_records)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, SchemaParseException, MemoryError) as error:
        raise InputError(f"{path}: not an RMF3 file, or a damaged one ({error})") from None


def each_statistics(path: Path) -> Iterator[tuple[dict[str, int], NDArray[np.bytes_]]]:
    """Yield, for each frame, the place of each statistic and the text of all their values."""
    categories: dict[int, str] = {}
    names: dict[str, int] = {}
    columns, static = np.full((len(SCALARS), 0), -1), np.zeros(0, f"S{WIDTH}")
    with _reporting_damage(path):
        for head, _, data, _ in _each_record(path):
            categories |= {each["id"]: each["name"] for each in head["info"].get("categories", ())}
            keys = [k for k in head["keys"] if categories.get(k["category"]) == _STATISTICS]
            if keys := [k for k in keys if k["type"] in SCALARS and 0 <= k["id"] < _MOST_KEYS]:
                more = max(0, 1 + max(key["id"] for key in keys) - columns.shape[1])
                columns = np.pad(columns, ((0, 0), (0, more)), constant_values=-1)
                for key in keys:
                    place = names.setdefault(key["name"], len(names))
                    columns[SCALARS.index(key["type"]), key["id"]] = place
                static = np.append(static, np.zeros(len(names) - len(static), static.dtype))
            is_frame = "producer" not in head["info"]
            cells = static.copy() if is_frame else static
            scan_root(data, columns, cells)
            if is_frame:
                yield names, cells


def read_records(path: Path, budget: int, wanted: Container[int] | None = None) -> RmfRecords:
    """Read the keys that describe and place beads, in all frames or the `wanted` ones."""
    found, size, count = RmfRecords(), 0, 0
    categories: dict[int, str] = {}
    names: dict[tuple[str, int], str] = {}
    with _reporting_damage(path):
        for head, vectors, data, schema in _each_record(path):
            is_frame = "producer" not in head["info"]
            categories |= {each["id"]: each["name"] for each in head["info"].get("categories", ())}
            for key in head["keys"]:
                if categories.get(key["category"]) in _CATEGORIES:
                    names[key["type"], key["id"]] = key["name"]
            for node in head["nodes"]:
                name, kind, parents = found.nodes.get(node["id"], (node["name"], node["type"], []))
                found.nodes[node["id"]] = Node(name, kind, parents + node["parents"])
            if not (is_frame and count):
                values = found.first_frame if is_frame else found.static
                for key, by_node in _all_values(schema, data).items():
                    if key in names:
                        values.setdefault(names[key], {}).update(by_node)
            count += is_frame
            if is_frame and (wanted is None or count - 1 in wanted):
                frame = {names[k]: each for k, each in vectors.items() if names.get(k) in MOVING}
                found.frames.append(frame)
                size += sum(each.nodes.nbytes + each.values.nbytes for each in frame.values())
                require_room(size, budget, path)
    return found
