"""The dihedral angle of any four points, and its gradient, for kernels."""

from ensemblage.lanes.functions import arctan2
from ensemblage.lanes.geometry import add_to, cross, dot, squared
from ensemblage.lanes.jit import inline
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import Indices, LaneArray32, load_triple, sqrt

_CORE = 1e-6  # Å⁴, so that three points in a line have a finite gradient.


@inline
def dihedral(positions: LaneArray32, atoms: Indices) -> tuple[Lanes, tuple[Triple, Triple, Triple]]:
    """Return the angle with IUPAC's sign, and its gradient in the form `add_gradient` takes."""
    second, third = load_triple(positions, atoms[1]), load_triple(positions, atoms[2])
    first_bond = second - load_triple(positions, atoms[0])
    axis = third - second
    last_bond = load_triple(positions, atoms[3]) - third
    near, far = cross(first_bond, axis), cross(axis, last_bond)
    axis_squared = squared(axis) + _CORE
    axis_length = sqrt(axis_squared)
    by_first = near * (-axis_length / (squared(near) + _CORE))
    by_last = far * (axis_length / (squared(far) + _CORE))
    # The middle atoms take what leaves no net force or torque.
    lever = (by_last * dot(last_bond, axis) - by_first * dot(first_bond, axis)) * (1 / axis_squared)
    return arctan2(axis_length * dot(first_bond, far), dot(near, far)), (by_first, lever, by_last)


@inline
def add_gradient(
    position_gradient: LaneArray32,
    atoms: Indices,
    gradient: tuple[Triple, Triple, Triple],
    slope: Lanes,
) -> None:
    """Add the gradient of an energy whose derivative by the angle is `slope`."""
    by_first, lever, by_last = gradient
    add_to(position_gradient, atoms[0], by_first * slope)
    add_to(position_gradient, atoms[1], (lever - by_first) * slope)
    add_to(position_gradient, atoms[2], (lever + by_last) * -slope)
    add_to(position_gradient, atoms[3], by_last * slope)
