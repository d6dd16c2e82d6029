"""From the values of a tree's joints to coordinates, and from forces back to the joints."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.functions import sincos
from ensemblage.lanes.geometry import add_to, cross, dot, origin
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Triple
from ensemblage.lanes.vector import LaneArray32, load, load_triple, rows, store
from ensemblage.molecule.tree import Tree


class Pose(NamedTuple):
    """A tree set in space, once per lane."""

    frames: LaneArray32
    """(joints + 1, 4, 3): three axes and an origin."""
    circle: LaneArray32
    """(joints, 2): the sine and cosine of each joint's value."""
    positions: LaneArray32
    """(points, 3): atoms first."""


def new_pose(tree: Tree, points: int) -> Pose:
    """Allocate a pose, with the root and its atoms already in their fixed places."""
    pose = Pose(rows(tree.size + 1, 4, 3), rows(tree.size, 2), rows(points, 3))
    pose.frames[0, range(3), range(3)] = 1
    pose.positions[tree.atoms[: tree.starts[1]]] = tree.local[: tree.starts[1], :, None]
    return pose


@inline
def axis_and_pivot(frames: LaneArray32, joint: int) -> tuple[Triple, Triple]:
    return load_triple(frames, 4 * joint + 6), load_triple(frames, 4 * joint + 7)


@inline
def _combine(x: Triple, y: Triple, z: Triple, weights: LaneArray32) -> Triple:
    return x * weights[0] + y * weights[1] + z * weights[2]


@kernel
def place(tree: Tree, values: LaneArray32, pose: Pose, first: int, last: int) -> None:
    """Set the frames and atoms that joints `first` to `last` − 1 carry."""
    frames = pose.frames
    for joint in range(first, last):
        sine, cosine = sincos(load(values, joint))
        store(pose.circle, 2 * joint, sine)
        store(pose.circle, 2 * joint + 1, cosine)
    for joint in range(first, last):
        above, fixed = 4 * tree.parent[joint], tree.placement[joint]
        x, y = load_triple(frames, above), load_triple(frames, above + 1)
        z = load_triple(frames, above + 2)
        pivot = load_triple(frames, above + 3) + _combine(x, y, z, fixed[3])
        x, y, z = (
            _combine(x, y, z, fixed[0]),
            _combine(x, y, z, fixed[1]),
            _combine(x, y, z, fixed[2]),
        )
        if tree.slides[joint]:
            pivot += z * load(values, joint)
        else:
            sine, cosine = load(pose.circle, 2 * joint), load(pose.circle, 2 * joint + 1)
            x, y = x * cosine + y * sine, y * cosine - x * sine
        store(frames, 4 * joint + 4, x)
        store(frames, 4 * joint + 5, y)
        store(frames, 4 * joint + 6, z)
        store(frames, 4 * joint + 7, pivot)
        for slot in range(tree.starts[joint + 1], tree.starts[joint + 2]):
            store(pose.positions, tree.atoms[slot], pivot + _combine(x, y, z, tree.local[slot]))


def coordinates(
    tree: Tree, values: LaneArray32, atoms: NDArray[np.intp] | None = None
) -> LaneArray32:
    """Return (count, atoms, 3) for rows (count, at least joints) of the joints' values."""
    chosen = np.arange(len(tree.atoms)) if atoms is None else atoms
    pose, batch = new_pose(tree, len(tree.atoms)), rows(tree.size)
    result = np.empty((len(values), len(chosen), 3), np.float32)
    for first in range(0, len(values), LANES):
        some = values[first : first + LANES, : tree.size]
        batch[:, : len(some)] = some.T
        place(tree, batch, pose, 0, tree.size)
        result[first : first + LANES] = pose.positions[chosen, :, : len(some)].transpose(2, 0, 1)
    return result


@kernel
def pull_back(
    tree: Tree,
    pose: Pose,
    position_gradient: LaneArray32,
    wrenches: LaneArray32,
    joint_gradient: LaneArray32,
) -> None:
    """Add to `joint_gradient` what `position_gradient` implies, in one sweep to the root.

    `wrenches` is (joints + 1, 2, 3) of scratch; it must start as zeros, and is left so.
    """
    for joint in range(len(tree.parent) - 1, -1, -1):
        frame, above = joint + 1, tree.parent[joint]
        force, torque = load_triple(wrenches, 2 * frame), load_triple(wrenches, 2 * frame + 1)
        store(wrenches, 2 * frame, origin())
        store(wrenches, 2 * frame + 1, origin())
        for slot in range(tree.starts[frame], tree.starts[frame + 1]):
            slope = load_triple(position_gradient, tree.atoms[slot])
            force += slope
            torque += cross(load_triple(pose.positions, tree.atoms[slot]), slope)
        axis, pivot = axis_and_pivot(pose.frames, joint)
        along = dot(axis, force if tree.slides[joint] else torque - cross(pivot, force))
        store(joint_gradient, joint, load(joint_gradient, joint) + along)
        if above:
            add_to(wrenches, 2 * above, force)
            add_to(wrenches, 2 * above + 1, torque)
