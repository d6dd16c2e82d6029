"""Closing the chain after a local move, so that everything outside its window stays put.

Six conditions fix the far end of a window relative to the near end. Newton's method meets them
by moving the window's torsions within a six-dimensional subspace that does not depend on the
state. The move then changes volume by the ratio of two determinants, and it has a reverse
wherever the same iteration, run backwards, returns to the start.
"""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.functions import maximum, minimum
from ensemblage.lanes.geometry import cross, dot, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    absolute,
    any_lane,
    broadcast,
    load,
    load_triple,
    rows,
    select,
    store,
    vector,
)
from ensemblage.model.moves import WINDOW
from ensemblage.model.workspace import Workspace
from ensemblage.molecule.kinematics import axis_and_pivot, place
from ensemblage.molecule.tree import Tree

_ITERATIONS = 8
_LONGEST_STEP = 0.6  # Radians. Longer Newton steps wander off to distant solutions.
_TOLERANCE = 5e-5  # Å and radians: a few times the rounding of float32 frames.
_CONDITIONS = 6
_COLUMNS = _CONDITIONS + 1


class LoopClosure(NamedTuple):
    """Scratch space."""

    target: LaneArray32
    """The far end's axes and origin, as the near end sees them."""
    twists: LaneArray32
    """(WINDOW, 6): how each torsion turns and shifts the far end."""
    system: LaneArray32
    steps: LaneArray32


class Window(NamedTuple):
    joints: Indices
    ends: Indices
    """The near and the far frame."""
    basis: LaneArray32
    """(WINDOW, 6): the subspace within which the joints close it."""
    closure: LoopClosure


def new_closure() -> LoopClosure:
    return LoopClosure(rows(4, 3), rows(WINDOW, 6), rows(_CONDITIONS, _COLUMNS), rows(WINDOW))


@inline
def _seen_from(frames: LaneArray32, frame: int, v: Triple) -> Triple:
    x, y = load_triple(frames, 4 * frame), load_triple(frames, 4 * frame + 1)
    return vector(dot(x, v), dot(y, v), dot(load_triple(frames, 4 * frame + 2), v))


@inline
def _far_end(frames: LaneArray32, ends: Indices, part: int) -> Triple:
    value = load_triple(frames, 4 * ends[1] + part)
    if part == 3:
        value -= load_triple(frames, 4 * ends[0] + 3)
    return _seen_from(frames, ends[0], value)


@kernel
def aim(workspace: Workspace, window: Window) -> None:
    """Take the present relation between the window's ends as the one to restore."""
    for part in range(4):
        store(window.closure.target, part, _far_end(workspace.pose.frames, window.ends, part))


@kernel
def find_twists(
    tree: Tree, workspace: Workspace, joints: Indices, ends: Indices, closure: LoopClosure
) -> None:
    """Place the window's joints, and measure how each would move the far end."""
    frames = workspace.pose.frames
    for joint in joints:
        place(tree, workspace.state, workspace.pose, joint, joint + 1)
    far = load_triple(frames, 4 * ends[1] + 3)
    for slot in range(WINDOW):
        joint = joints[slot]
        axis, pivot = axis_and_pivot(frames, joint)
        if not joint < ends[1] <= tree.end[joint]:  # This joint carries the near end instead.
            axis = -axis
        store(closure.twists, 2 * slot, _seen_from(frames, ends[0], axis))
        store(closure.twists, 2 * slot + 1, _seen_from(frames, ends[0], cross(axis, far - pivot)))


@inline
def _set_up(workspace: Workspace, ends: Indices, basis: LaneArray32, closure: LoopClosure) -> Lanes:
    """Fill the linear system for a Newton step, and return the squared gap."""
    frames, system = workspace.pose.frames, closure.system
    turn, mismatch = vector(0.0, 0.0, 0.0), broadcast(0.0)
    for part in range(3):
        have, want = _far_end(frames, ends, part), load_triple(closure.target, part)
        turn += cross(have, want) * 0.5
        mismatch += squared(have - want)
    shift = load_triple(closure.target, 3) - _far_end(frames, ends, 3)
    for row, gap in enumerate((turn.x, turn.y, turn.z, shift.x, shift.y, shift.z)):
        store(system, _COLUMNS * row + _CONDITIONS, gap)
        for column in range(_CONDITIONS):
            total = broadcast(0.0)
            for slot in range(WINDOW):
                total += load(closure.twists, _CONDITIONS * slot + row) * basis[slot, column]
            store(system, _COLUMNS * row + column, total)
    return mismatch + squared(shift)


@inline
def _eliminate(system: LaneArray32) -> Lanes:
    """Leave the solution in the last column, and return the determinant.

    The matrix is near the identity wherever a move has a chance, so there is no pivoting.
    """
    determinant = broadcast(1.0)
    for pivot in range(_CONDITIONS):
        diagonal = load(system, _COLUMNS * pivot + pivot)
        determinant *= diagonal
        for column in range(pivot + 1, _COLUMNS):
            value = load(system, _COLUMNS * pivot + column) / diagonal
            for row in range(_CONDITIONS):
                entry = load(system, _COLUMNS * row + column)
                entry -= value * load(system, _COLUMNS * row + pivot)
                store(system, _COLUMNS * row + column, value if row == pivot else entry)
    return determinant


@kernel
def close(tree: Tree, workspace: Workspace, window: Window, out: LaneArray32) -> None:
    """Close the window. `out` gets the size of the determinant, or 0 where that failed."""
    joints, ends, basis, closure = window
    for iteration in range(_ITERATIONS + 1):
        find_twists(tree, workspace, joints, ends, closure)
        gap = _set_up(workspace, ends, basis, closure)
        determinant = absolute(_eliminate(closure.system))
        closed = gap < _TOLERANCE**2
        store(out, 0, select(closed, determinant, 0.0))
        if iteration == _ITERATIONS or not any_lane(~closed):
            return
        longest = broadcast(0.0)
        for slot in range(WINDOW):
            step = broadcast(0.0)
            for column in range(_CONDITIONS):
                step += load(closure.system, _COLUMNS * column + _CONDITIONS) * basis[slot, column]
            store(closure.steps, slot, step)
            longest = maximum(absolute(step), longest)
        damping = minimum(_LONGEST_STEP / longest, 1.0)
        for slot in range(WINDOW):
            step = load(closure.steps, slot) * damping
            usable = ~closed & (absolute(step) < 2 * _LONGEST_STEP)
            store(
                workspace.state,
                joints[slot],
                load(workspace.state, joints[slot]) + select(usable, step, 0.0),
            )


def closing_basis(twists: LaneArray32, compliance: LaneArray32) -> LaneArray32:
    """Return the subspace (WINDOW, 6) that closes a typical window with the least strain."""
    weighted = twists * np.square(compliance, dtype=float)[:, None]
    return (weighted @ np.linalg.pinv(twists.T @ weighted)).astype(np.float32)
