"""Read a sample of models from a file of any supported kind, or from a folder of such files."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.formats import result_file, run_store
from ensemblage.formats.ensembles.arrays import read_npy, read_npz
from ensemblage.formats.ensembles.atoms import choose_atoms, read_particles
from ensemblage.formats.ensembles.ensemble import (
    BeadEnsemble,
    Beads,
    require_room,
    require_same_beads,
)
from ensemblage.formats.ensembles.periodic import make_whole, refuse_torn
from ensemblage.formats.ensembles.rmf import read_rmf
from ensemblage.formats.ensembles.runs import read_annealed, read_run
from ensemblage.formats.ensembles.trajectories import read_trajectory
from ensemblage.runtime.memory import memory_budget
from ensemblage.runtime.output import earlier_record

# A file's kind by its first bytes. A DCD file starts with a record length of 4 or 8 bytes.
_SIGNATURES = {
    "rmf": rb"Obj\x01",
    "npz": rb"PK",
    "npy": rb"\x93NUMPY",
    "dcd": rb"(.{4}|.{8})CORD",
    "xtc": rb"\x00\x00\x07\xcb",
    "run": rb"SQLite format 3",
    "hdf5": rb"\x89HDF",
}
# In a folder, names tell the models from the logs and scores beside them.
_MODEL_FILE = re.compile(
    r"[^.].*\.(rmf[3z]?|npz|dcd|xtc|(pdb|ent|cif|mmcif)(\.gz)?)", re.IGNORECASE
)


def file_kind(path: Path) -> str:
    """Name a file's format by its first bytes, or return "text"."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not start:
        raise InputError(f"{path}: the file is empty")
    return next((k for k, magic in _SIGNATURES.items() if re.match(magic, start, re.S)), "text")


def in_numeric_order(path: Path) -> list[tuple[int, str]]:
    """Sort names so that run2 comes before run10."""
    return [(int(n or -1), rest) for n, rest in re.findall(r"(\d*)(\D*)", path.name, re.ASCII)]


def from_array(coordinates: np.ndarray, name: str) -> BeadEnsemble:
    """Wrap bare coordinates."""
    if coordinates.size == 0:
        raise InputError(f"{name} is empty")
    if coordinates.ndim != 3 or coordinates.shape[2] != 3:
        raise InputError(f"{name} has shape {coordinates.shape}, not (models, beads, 3)")
    return BeadEnsemble(coordinates, Beads.of(coordinates.shape[1]))


@dataclass(frozen=True)
class Reader:
    """How files become beads."""

    topology: Path | None = None  # for DCD and XTC: any other kind of file, with the same atoms
    resolution: float = 1.0  # for RMF3: residues per bead
    atoms: str = "trace"  # for PDB and mmCIF: a key of ATOM_CHOICES
    budget: int = field(default_factory=memory_budget)  # bytes

    def read(self, path: Path) -> BeadEnsemble:
        """Read a file, or a folder's files in the numeric order of their names."""
        found = self._read_folder(path) if path.is_dir() else self._read_file(path)
        if not found.beads.radii.any():  # beads of coarse-grained models need not be bonded
            refuse_torn(found.coordinates, found.beads, path)
        return found

    def _read_folder(self, path: Path) -> BeadEnsemble:
        # The models of `dock` are in files of their own.
        if (path / run_store.NAME).is_file() and earlier_record(path).get("command") != "dock":
            return self._read_file(path / run_store.NAME)
        if (path / result_file.NAME).is_file() and (path / "summary.json").is_file():
            return read_annealed(path, self.atoms)
        files = [each for each in path.iterdir() if _MODEL_FILE.fullmatch(each.name)]
        # Beside rmfs/ lie only the starting models.
        if (path / "rmfs").is_dir() or (
            not files and [*path.glob("*/rmfs"), *path.glob("*/*/rmfs")]
        ):
            raise InputError(
                f"{path} holds PMI runs; choose their good models first, with `ensemblage select`"
            )
        if self.topology:
            files = [file for file in files if not file.samefile(self.topology)]
        if not files:
            raise InputError(f"{path}: the sample is empty; the folder has no files of models")
        if len(kinds := {file_kind(file): file.name for file in files}) > 1:
            examples = " and ".join(sorted(kinds.values()))
            raise InputError(f"{path}: the folder mixes kinds of files, such as {examples}")
        files.sort(key=in_numeric_order)
        first = self._read_file(files[0])
        parts, size = [first], first.coordinates.nbytes
        for file in files[1:]:
            part = self._read_file(file)
            require_same_beads(first.beads, part.beads, (str(files[0]), str(file)))
            parts.append(replace(part, beads=first.beads))
            size += part.coordinates.nbytes
            require_room(size, self.budget, path)
        shared = [name for name in first.columns if all(name in part.columns for part in parts)]
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in shared}
        coordinates = np.concatenate([part.coordinates for part in parts])
        return replace(first, coordinates=coordinates, columns=columns, files=tuple(files))

    @cached_property
    def _topology(self) -> Beads | None:
        return self._read_whole(self.topology).beads if self.topology else None

    def _read_file(self, path: Path) -> BeadEnsemble:
        kind = file_kind(path)
        if kind == "run":
            return read_run(path, self.atoms)
        if kind in ("dcd", "xtc") and self._topology:
            kept, beads = choose_atoms(self._topology, self.atoms)
            coordinates, boxes = read_trajectory(path, kind, len(self._topology), kept, self.budget)
            found = BeadEnsemble(coordinates, beads, files=(path,), boxes=boxes)
        else:
            found = self._read_whole(path)
            if kind == "text":
                kept, beads = choose_atoms(found.beads, self.atoms)
                found = replace(found, coordinates=found.coordinates[:, kept], beads=beads)
        if found.boxes is None:
            return found
        was_wrapped = make_whole(found.coordinates, found.boxes, found.beads)
        # In a PDB file the box may as well be that of a map, whose frame does mean something.
        return replace(found, boxes=None, in_solution=was_wrapped or kind != "text")

    def _read_whole(self, path: Path) -> BeadEnsemble:
        match file_kind(path):
            case "rmf":
                return read_rmf(path, self.budget, self.resolution)
            case "npz":
                return read_npz(path, self.budget)
            case "npy":
                require_room(path.stat().st_size, self.budget, path)
                return replace(from_array(read_npy(path), str(path)), files=(path,))
            case "text":
                return read_particles(path, self.budget)
            case "hdf5":
                raise InputError(f"{path}: HDF5 files are not read; save the models as RMF3")
        raise InputError(f"{path}: a trajectory needs --topology, a PDB or mmCIF file of its atoms")
