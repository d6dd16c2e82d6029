"""Ensembles as NumPy .npz files, and distance matrices as .npy files. Nothing is unpickled."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads, require_room

# The arrays with an entry per bead, and the kinds of value that each may hold.
_PER_BEAD = {
    "component": "USiu",
    "copy": "iuf",
    "first_residue": "iuf",
    "last_residue": "iuf",
    "residues_per_bead": "iuf",
    "radii": "iuf",
    "masses": "iuf",
    "residue_name": "US",
    "atom_name": "US",
    "element": "US",
}
_METADATA = "metadata"  # one string of JSON, with the sequences and the history
_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, MemoryError, NotImplementedError)


def _counted_residues(beads: Beads) -> NDArray[np.int64]:
    """Number each molecule's residues from 1, so that copies come out alike."""
    first = np.empty(len(beads), np.int64)
    for members in beads.molecules().values():
        lengths = beads.residues_per_bead[members]
        first[members] = 1 + (np.cumsum(lengths) - lengths).round(6)
    return first


def _counted_copies(beads: Beads) -> NDArray[np.int64]:
    """Start a new copy of a component wherever its numbering goes back to its first residue."""
    copies = np.empty(len(beads), np.int64)
    for members in beads.molecules().values():
        numbers = beads.first_residue[members]
        goes_back = np.diff(numbers, prepend=numbers[0]) < 0
        copies[members] = np.cumsum(goes_back & (numbers == numbers[0]))
    return copies


def _metadata(text: NDArray | None) -> dict[str, Any]:
    """Decode our own array of this name. Another program's is none of our concern."""
    try:
        found = json.loads(str(text))
        sequences = {
            component: {int(number): str(name) for number, name in residues.items()}
            for component, residues in found["sequences"].items()
        }
        return {"sequences": sequences, "history": dict(found["history"])}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def read_npz(path: Path, budget: int) -> BeadEnsemble:
    """Read `coordinates`, the arrays that describe beads, and any with one number per model."""
    try:
        with np.load(path, allow_pickle=False) as file:
            require_room(sum(entry.file_size for entry in file.zip.infolist()), budget, path)
            arrays = {name: np.asarray(file[name]) for name in file.files}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: not a readable .npz file of plain arrays ({error})") from None
    coordinates = arrays.pop("coordinates", None)
    if coordinates is None:
        raise InputError(f"{path}: no array is named 'coordinates'; it has {', '.join(arrays)}")
    if coordinates.size == 0:
        raise InputError(f"{path}: the sample is empty")
    if coordinates.ndim != 3 or coordinates.shape[2] != 3 or coordinates.dtype.kind not in "iuf":
        raise InputError(
            f"{path}: 'coordinates' must be numbers of shape (models, beads, 3), "
            f"not {coordinates.dtype} of shape {coordinates.shape}"
        )
    models, beads, _ = coordinates.shape
    metadata = _metadata(arrays.pop(_METADATA, None))
    known = {name: arrays.pop(name) for name in _PER_BEAD if name in arrays}
    for name, values in known.items():
        kind = values.dtype.kind
        usable = values.shape == (beads,) and kind in _PER_BEAD[name]
        if not usable or (kind == "f" and not np.isfinite(values).all()):
            raise InputError(f"{path}: '{name}' must have one value for each of the {beads} beads")
    columns = {
        "score" if name.lower() in ("score", "scores") else name: values
        for name, values in arrays.items()
    }
    for name in {"score", "sample"} & set(columns):
        if columns[name].shape != (models,):
            raise InputError(f"{path}: there are {models} models but {columns[name].size} {name}s")
    columns = {name: values for name, values in columns.items() if values.shape == (models,)}
    if "first_residue" in known and "copy" not in known:
        known["copy"] = _counted_copies(Beads.of(beads, **known))
    if not {"first_residue", "last_residue"} & set(known):
        known["first_residue"] = _counted_residues(Beads.of(beads, **known))
    return BeadEnsemble(coordinates, Beads.of(beads, **known), columns, (path,), **metadata)


def write_npz(path: Path, ensemble: BeadEnsemble) -> None:
    """Write what `read_npz` reads."""
    arrays: dict[str, Any] = {name: getattr(ensemble.beads, name) for name in _PER_BEAD}
    arrays |= ensemble.columns
    arrays[_METADATA] = json.dumps({"sequences": ensemble.sequences, "history": ensemble.history})
    with path.open("wb") as file:
        np.savez(file, coordinates=ensemble.coordinates, **arrays)


def read_npy(path: Path) -> NDArray:
    """Map one array from disk, so that a large distance matrix takes no memory."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except _DAMAGE as error:
        raise InputError(f"{path}: not a readable .npy file of numbers ({error})") from None
