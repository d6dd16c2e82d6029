"""Cluster centres and maps from a result folder, made small enough for a page."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import mrcfile
import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.formats.ensembles.atoms import read_model
from ensemblage.molecule.polymer_types import TRACE_ATOMS
from ensemblage.results.assessment import MAPS, MODELS

MOST_CLUSTERS = 6
MOST_BEADS = 60_000
"""In all the models that are shown. The first centre is thinned if it alone has more."""
MOST_MEMBERS = 10
MOST_MAPS = 120
MOST_VOXELS = 1_500_000
"""Of all the maps together. With a byte for each sample, they add at most 4 MB to the page."""
FAINTEST = 0.04
"""Of a map's maximum. Its margins are cut off up to here, below the viewer's lowest contour."""

_LARGEST_MEMBERS_FILE = 2**28  # Bytes. To read more for ten models is not worth the wait.


class Density(NamedTuple):
    name: str
    values: NDArray[np.uint8]
    """(2, x, y, z): samples A and B on one scale."""
    origin: Floats
    voxel: float
    coarsened: bool


class ClusterView(NamedTuple):
    """The centre's beads, or its trace atoms, and the maps of the two samples."""

    positions: Floats
    radii: Floats
    molecules: NDArray[np.str_]
    residues: NDArray[np.int64]
    stride: int
    """One bead in so many is kept."""
    map_of: NDArray[np.intp]
    """The first map that covers each bead, or −1."""
    members: Floats
    """(models, beads, 3), evenly spaced through the cluster."""
    maps: list[Density]


def read_clusters(folder: Path, summary: dict[str, Any]) -> list[ClusterView]:
    """Read the largest clusters. An assessment of distances alone has none to show."""
    if MAPS not in summary.get("files", ()):
        return []
    maps = json.loads((folder / MAPS).read_bytes())[:MOST_MAPS]
    beads = len(_centre(folder / "cluster.0/centre.cif")[0])
    count = max(min(MOST_CLUSTERS, MOST_MAPS // len(maps), MOST_BEADS // beads), 1)
    count = min(count, len(summary["clusters"]))
    members, voxels = MOST_BEADS // (count * beads) - 1, MOST_VOXELS // (count * len(maps))
    views = []
    for place in (folder / f"cluster.{index}" for index in range(count)):
        shown, *centre = _centre(place / "centre.cif")
        models = _members(place / MODELS, shown, min(members, MOST_MEMBERS))
        densities = [_density(place, each["file"], each["name"], voxels) for each in maps]
        map_of = np.full(len(shown), -1)
        for index, each in reversed(list(enumerate(maps))):
            map_of[np.searchsorted(np.ravel(each["beads"]), shown, "right") % 2 == 1] = index
        views.append(ClusterView._make([*centre, map_of, models, densities]))
    return views


def _members(path: Path, beads: NDArray[np.intp], most: int) -> Floats:
    if most < 1 or path.stat().st_size > _LARGEST_MEMBERS_FILE:
        return np.zeros((0, len(beads), 3))
    with np.load(path, allow_pickle=False) as file:
        models = file["coordinates"]
    return models[:: -(-len(models) // most), beads]


def _centre(path: Path) -> tuple[Any, ...]:
    """Return the beads to show, and their positions, radii, molecules, residues and stride."""
    positions, beads = read_model(path)
    kept = np.isin(beads.atom_name, TRACE_ATOMS)
    shown = np.flatnonzero(kept | ~kept.any())
    stride = -(-len(shown) // MOST_BEADS)
    shown = shown[::stride]
    beads = beads[shown]
    return shown, positions[shown], beads.radii, beads.component, beads.first_residue, stride


def _density(place: Path, file_name: str, name: str, most: int) -> Density:
    samples = []
    for sample in "AB":
        with mrcfile.open(place / f"Sample_{sample}" / file_name) as file:
            samples.append(file.data.T)
            origin, voxel = np.array(file.header.origin.tolist()), float(file.voxel_size.x)
    return shrunk(name, np.array(samples), origin, voxel, most)


def shrunk(name: str, values: Floats, origin: Floats, voxel: float, most: int) -> Density:
    """Cut the empty margins from (2, x, y, z), and average blocks until `most` voxels remain."""
    filled = (values >= FAINTEST * values.max(axis=(1, 2, 3), keepdims=True)).any(axis=0)
    spans = [np.flatnonzero(filled.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    low, high = np.array([[max(span[0] - 1, 0), span[-1] + 2] for span in spans]).T
    values = values[:, low[0] : high[0], low[1] : high[1], low[2] : high[2]]
    shape, block = np.array(values.shape[1:]), 1
    while (-(-shape // block) + 2).prod() > most and block < shape.max():
        block += 1
    # An empty block on each side closes every surface.
    values = np.pad(values, [(0, 0), *((block, block + -size % block) for size in shape)])
    for axis in (1, 2, 3):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], block), axis)
    levels = np.rint(255 * values / values.max()).astype(np.uint8)
    first = origin + voxel * (low - block + (block - 1) / 2)
    return Density(name, levels, first, voxel * block, block > 1)
