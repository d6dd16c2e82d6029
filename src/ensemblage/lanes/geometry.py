"""Three-vectors of lanes."""

from ensemblage.lanes.jit import inline
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import LaneArray32, load_triple, sqrt, store, vector


@inline
def origin() -> Triple:
    return vector(0.0, 0.0, 0.0)


@inline
def dot(a: Triple, b: Triple) -> Lanes:
    return a.x * b.x + a.y * b.y + a.z * b.z


@inline
def cross(a: Triple, b: Triple) -> Triple:
    return vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@inline
def squared(a: Triple) -> Lanes:
    return dot(a, a)


@inline
def length(a: Triple) -> Lanes:
    return sqrt(dot(a, a))


@inline
def add_to(array: LaneArray32, index: int, value: Triple) -> None:
    store(array, index, load_triple(array, index) + value)
