"""Bounding spheres around short runs of a list of atoms, so that a search can skip far ones."""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.functions import maximum
from ensemblage.lanes.geometry import origin, squared
from ensemblage.lanes.jit import inline
from ensemblage.lanes.types import Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    any_lane,
    broadcast,
    load,
    load_triple,
    rows,
    sqrt,
    store,
)

_RUN = 7  # Atoms in a sphere.
_MARGIN = 0.01  # Å, so that rounding never hides an atom that is within reach.


class Spheres(NamedTuple):
    atoms: Indices
    centres: LaneArray32
    reaches: LaneArray32
    """Squared, and from the centre."""
    near: Indices
    """What `find_near` fills: places in `atoms`."""


def new_spheres(atoms: Indices) -> Spheres:
    count, near = -(-len(atoms) // _RUN), np.zeros(len(atoms), np.int32)
    return Spheres(np.ascontiguousarray(atoms), rows(count, 3), rows(count), near)


@inline
def enclose(spheres: Spheres, positions: LaneArray32, reach: float) -> None:
    """Prepare to find the atoms within `reach` of any point."""
    for sphere in range(len(spheres.reaches)):
        atoms = spheres.atoms[_RUN * sphere : _RUN * (sphere + 1)]
        centre, extent = origin(), broadcast(0.0)
        for atom in atoms:
            centre += load_triple(positions, atom)
        centre *= 1 / len(atoms)
        for atom in atoms:
            extent = maximum(extent, squared(load_triple(positions, atom) - centre))
        extent = sqrt(extent) + (reach + _MARGIN)
        store(spheres.centres, sphere, centre)
        store(spheres.reaches, sphere, extent * extent)


@inline
def find_near(spheres: Spheres, point: Triple) -> int:
    """List in order the atoms that may be within reach in some lane, and return their count."""
    count = 0
    for sphere in range(len(spheres.reaches)):
        apart = squared(load_triple(spheres.centres, sphere) - point)
        if any_lane(apart < load(spheres.reaches, sphere)):
            for place in range(_RUN * sphere, min(_RUN * (sphere + 1), len(spheres.atoms))):
                spheres.near[count] = place
                count += 1
    return count
