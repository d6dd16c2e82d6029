"""DCD and XTC trajectories, which hold coordinates only and so need a topology."""

from pathlib import Path

import numpy as np
from biotite.structure.io.dcd import DCDFile
from biotite.structure.io.xtc import XTCFile
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.ensemble import require_room
from ensemblage.formats.ensembles.periodic import are_boxes

_POINTS_AT_ONCE = 2**20


def read_trajectory(
    path: Path, kind: str, particles: int, kept: NDArray[np.intp], budget: int
) -> tuple[NDArray[np.float32], NDArray[np.floating] | None]:
    """Return the positions in Å of the `kept` among the topology's `particles`, and any boxes."""
    reader = {"dcd": DCDFile, "xtc": XTCFile}[kind]
    parts, boxes, size = [], [], 0
    try:
        for frames, box, _ in reader.read_iter(path, stack_size=_POINTS_AT_ONCE // particles + 1):
            if frames.shape[1] != particles:
                raise InputError(
                    f"{path}: the frames have {frames.shape[1]} atoms, and the topology {particles}"
                )
            parts.append(frames[:, kept])
            boxes.append(box)
            size += parts[-1].nbytes
            require_room(size, budget, path)
    except (OSError, RuntimeError, AssertionError) as error:
        raise InputError(f"{path}: the {kind.upper()} file is damaged ({error})") from None
    if not parts:
        raise InputError(f"{path}: the sample is empty; the file has no frames")
    return np.concatenate(parts), np.concatenate(boxes) if all(map(are_boxes, boxes)) else None


def write_dcd(path: Path, coordinates: NDArray[np.floating]) -> None:
    """Write models (frames, particles, 3), in Å."""
    file = DCDFile()
    file.set_coord(np.ascontiguousarray(coordinates, np.float32))
    file.write(path)
