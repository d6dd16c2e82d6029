"""Density maps as MRC files."""

from pathlib import Path

import mrcfile
import numpy as np
from numpy.typing import NDArray


def write_map(
    path: Path, values: NDArray[np.float32], origin: NDArray[np.floating], voxel: float
) -> None:
    """Write `values` (x, y, z). As viewers read it, the origin is the first voxel's centre."""
    with mrcfile.new(path, np.ascontiguousarray(values.T), overwrite=True) as file:
        file.voxel_size = voxel
        file.header.origin = tuple(origin.tolist())
        file.header.label[0] = "Localisation density, in Da per cubic angstrom"  # not the time


def enclosing_level(path: Path, share: float) -> float:
    """Return the contour of a map that encloses this share of its mass."""
    values = np.sort(mrcfile.read(path), axis=None)[::-1]
    mass = np.cumsum(values, dtype=np.float64)
    return float(values[np.searchsorted(mass, share * mass[-1])])
