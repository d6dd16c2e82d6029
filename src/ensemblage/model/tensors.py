"""Traceless symmetric tensors, in which RDCs and pseudocontact shifts are linear.

A tensor S is stored as five coefficients of harmonics that are orthonormal on the sphere. Equal,
independent priors on them favour no orientation.
"""

import numpy as np

from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    LaneArray64,
    accumulate,
    load,
    store,
    vector,
)
from ensemblage.model.term import Values

ELEMENTS = 5
COLUMNS = ELEMENTS + 1
"""Of a measurement in the linear system: the harmonics, then its value."""

_AXIAL, _MIXED = 5**0.5 / 2, 15**0.5 / 2


@inline
def load_tensor(parameters: LaneArray32) -> tuple[Triple, Triple, Triple]:
    """Return the rows of S, from the first five parameters."""
    axial, rhombic = load(parameters, 0) * _AXIAL, load(parameters, 1) * _MIXED
    xy, xz = load(parameters, 2) * _MIXED, load(parameters, 3) * _MIXED
    yz = load(parameters, 4) * _MIXED
    by_x, by_y = vector(rhombic - axial, xy, xz), vector(xy, -rhombic - axial, yz)
    return by_x, by_y, vector(xz, yz, 2.0 * axial)


@inline
def store_harmonics(columns: LaneArray32, row: int, u: Triple, size: Lanes) -> None:
    """Store what multiplies each coefficient in size · uᵀSu, for a unit vector u."""
    store(columns, row, size * _AXIAL * (3.0 * u.z * u.z - 1.0))
    store(columns, row + 1, size * _MIXED * (u.x * u.x - u.y * u.y))
    store(columns, row + 2, size * (2 * _MIXED) * u.x * u.y)
    store(columns, row + 3, size * (2 * _MIXED) * u.x * u.z)
    store(columns, row + 4, size * (2 * _MIXED) * u.y * u.z)


@kernel
def add_moments(
    columns: LaneArray32, dataset: Indices, weights: LaneArray32, moments: LaneArray64
) -> None:
    """Sum the products of the columns, per data set, into (sets, columns, columns)."""
    for restraint in range(len(dataset)):
        for i in range(COLUMNS):
            weighted = load(columns, COLUMNS * restraint + i) * load(weights, restraint)
            for j in range(COLUMNS):
                cell = (COLUMNS * dataset[restraint] + i) * COLUMNS + j
                accumulate(moments, cell, weighted * load(columns, COLUMNS * restraint + j))


def tensors(parameters: LaneArray32 | Values) -> Values:
    """Return S as (replicas, 3, 3), from the first five rows."""
    axial, rhombic, xy, xz, yz = parameters[:ELEMENTS] * np.array([[_AXIAL]] + [[_MIXED]] * 4)
    matrix = [[rhombic - axial, xy, xz], [xy, -rhombic - axial, yz], [xz, yz, 2 * axial]]
    return np.moveaxis(np.array(matrix), 2, 0)
