"""The syntax of RMF3: an Avro container of nodes, typed keys, static values and frames."""

import json
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import fastavro
import numpy as np
from numpy.typing import NDArray

from ensemblage.errors import InputError
from ensemblage.formats.ensembles.ensemble import require_room

# Keys of the category "physics" that place beads, and the floats in each.
MOVING = {"coordinates": 3, "translation": 3, "rotation": 4}
_CATEGORIES = ("physics", "sequence", "alternatives")
_DAMAGE = (ValueError, EOFError, IndexError, KeyError, TypeError, OverflowError, zlib.error)


class Node(NamedTuple):
    name: str
    kind: int
    parents: list[int]


class Vectors(NamedTuple):
    """The values of one key in one frame."""

    nodes: NDArray[np.int32]
    values: NDArray[np.float32]  # (nodes, 3 or 4)


@dataclass
class Records:
    """What a file holds. A frame's value overrides the static one, in that frame only."""

    nodes: dict[int, Node] = field(default_factory=dict)
    static: dict[str, dict[int, Any]] = field(default_factory=dict)  # by key name, then node
    first_frame: dict[str, dict[int, Any]] = field(default_factory=dict)
    frames: list[dict[str, Vectors]] = field(default_factory=list)  # the MOVING keys


def _as_bytes(schema: Any) -> Any:
    """Declare vectors as the 12 or 16 bytes that they are, which NumPy then takes in bulk."""
    if isinstance(schema, list):
        return [_as_bytes(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("name") in ("Vector3", "Vector4"):
        return {"type": "fixed", "name": schema["name"], "size": 4 * len(schema["fields"])}
    return {key: _as_bytes(value) for key, value in schema.items()}


@lru_cache(maxsize=4)
def _schema(text: str) -> Any:
    return fastavro.parse_schema(_as_bytes(json.loads(text)))


@lru_cache(maxsize=2)  # the single-frame files of a folder all begin with the same block
def _decode(schema: str, block: bytes, count: int) -> list[Any]:
    stream = BytesIO(block)
    return [fastavro.schemaless_reader(stream, _schema(schema), None) for _ in range(count)]


def _each_record(path: Path) -> Iterator[Any]:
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
            yield from _decode(schema, block.bytes_.getvalue(), block.num_records)


def _values(record: Any, names: dict[tuple[str, int], str]) -> Iterator[tuple[str, list[Any]]]:
    """Yield the name and the node-value pairs of each key. Key numbers are per type of value."""
    for section, entries in record["data"].items():
        for entry in entries:
            key, pairs = entry.values()  # the fields' names differ between sections
            if name := names.get((section.removesuffix("_data").upper(), key)):
                yield name, pairs


def _vectors(pairs: list[Any], width: int) -> Vectors:
    values = np.frombuffer(b"".join([pair["value"] for pair in pairs]), "<f4")
    return Vectors(np.array([pair["id"] for pair in pairs], np.int32), values.reshape(-1, width))


def read_records(path: Path, budget: int) -> Records:
    """Read the keys that describe and place beads."""
    found, size = Records(), 0
    categories: dict[int, str] = {}
    names: dict[tuple[str, int], str] = {}
    try:
        for record in _each_record(path):
            is_frame = "producer" not in record["info"]
            categories |= {c["id"]: c["name"] for c in record["info"].get("categories", ())}
            for key in record["keys"]:
                if categories.get(key["category"]) in _CATEGORIES:
                    names[key["type"], key["id"]] = key["name"]
            for node in record["nodes"]:
                earlier = found.nodes.get(node["id"], Node(node["name"], node["type"], []))
                found.nodes[node["id"]] = earlier._replace(
                    parents=earlier.parents + node["parents"]
                )
            frame = {}
            for name, pairs in _values(record, names):
                if is_frame and name in MOVING:
                    frame[name] = _vectors(pairs, MOVING[name])
                    size += frame[name].nodes.nbytes + frame[name].values.nbytes
                if not (is_frame and found.frames):
                    values = (found.first_frame if is_frame else found.static).setdefault(name, {})
                    values.update(tuple(pair.values()) for pair in pairs)
            if is_frame:
                found.frames.append(frame)
                require_room(size, budget, path)
    except InputError:
        raise
    except (*_DAMAGE, MemoryError, StopIteration) as error:
        raise InputError(f"{path}: not an RMF3 file, or a damaged one ({error})") from None
    return found
