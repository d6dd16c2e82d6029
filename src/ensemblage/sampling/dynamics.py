"""Torsion-angle dynamics with the chain's true inertia, in time linear in its size.

Each rigid group is a ball at its pivot. A step lets every ball keep its momentum, adds the
forces, and finds the joint velocities that come closest (Featherstone's articulated-body
recursion). That needs no Coriolis terms, and stays stable at long steps. It serves annealing
only: it is not reversible, so it samples no known distribution.
"""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import invoke
from ensemblage.lanes.functions import maximum, minimum, wrap
from ensemblage.lanes.geometry import add_to, cross, dot, origin, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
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
    vector,
)
from ensemblage.model.posterior import Batch, EnergyCall
from ensemblage.model.workspace import WITH_GRADIENT, Workspace
from ensemblage.molecule.kinematics import Pose, axis_and_pivot, new_pose, place
from ensemblage.molecule.tree import Tree

BALL_INERTIA = 6.0
"""Å², for a mass of 1. Like a sphere of radius 4 Å, so that small groups do not spin too fast."""
BEAD_DIAMETER = 6.5
"""Å: trace atoms closer than this repel while the chain is too hot for its atoms to."""
_NEAREST_BEAD = 3  # Along the chain. Closer ones are held apart by bonds.
# Joints, and a time step, beyond which steps are corrected. Small proteins pack better without.
_LONG_CHAIN, _LONG_STEP = 900, 0.1
SPEED_LIMIT = 4.0
"""In thermal speeds, per joint. It takes the violence out of the overlaps of a random chain."""
_FASTEST_HEATING = 1.1  # The factor on speeds in one step, which keeps a start from rest gentle.

# A spatial inertia is rows of three 3×3 blocks (turning, mixed, moving); a momentum follows it.
_TURNING, _MIXED, _MOVING, _MOMENTUM, _BODY = 0, 3, 6, 9, 11


class _Work(NamedTuple):
    bodies: LaneArray32
    """(frames, _BODY, 3): articulated inertia and momentum, about the origin."""
    velocities: LaneArray32
    """(frames, 2, 3): angular velocity, and the velocity of the pivot."""
    couplings: LaneArray32
    """(joints, 2, 3): the momentum that unit speed of a joint gives its articulated body."""
    inverse_inertia: LaneArray32
    impulses: LaneArray32
    skeleton: Tree
    moved: Pose
    """The tree without its atoms, and its frames after the step."""
    omega_bias: LaneArray32
    """(joints), one number each: adds omega_bias × cos(angle) to the energy."""
    beads: Indices
    """(beads, 2): an atom, and the frame that carries it."""
    bead_positions: LaneArray32
    bead_forces: LaneArray32


@inline
def _motion(tree: Tree, frames: LaneArray32, joint: int) -> tuple[Triple, Triple]:
    """Return the angular velocity, and the velocity at the origin, of a joint at unit speed."""
    axis, pivot = axis_and_pivot(frames, joint)
    return (origin(), axis) if tree.slides[joint] else (axis, cross(pivot, axis))


@inline
def _times(matrix: LaneArray32, row: int, v: Triple) -> Triple:
    x, y, z = load_triple(matrix, row), load_triple(matrix, row + 1), load_triple(matrix, row + 2)
    return vector(dot(x, v), dot(y, v), dot(z, v))


@inline
def _transposed_times(matrix: LaneArray32, row: int, v: Triple) -> Triple:
    x, y, z = load_triple(matrix, row), load_triple(matrix, row + 1), load_triple(matrix, row + 2)
    return x * v.x + y * v.y + z * v.z


@inline
def _hand_up(bodies: LaneArray32, source: int, target: int, left: Triple, right: Triple) -> None:
    """Add a block of a child's inertia to its parent's, less the outer product left × rightᵀ."""
    add_to(bodies, target, load_triple(bodies, source) - right * left.x)
    add_to(bodies, target + 1, load_triple(bodies, source + 1) - right * left.y)
    add_to(bodies, target + 2, load_triple(bodies, source + 2) - right * left.z)


@kernel
def _set_balls(frames: LaneArray32, work: _Work) -> None:
    bodies = work.bodies
    for frame in range(len(frames)):
        row, centre = _BODY * frame, load_triple(frames, 4 * frame + 3)
        diagonal = squared(centre) + BALL_INERTIA
        store(bodies, row + _TURNING, vector(diagonal, 0.0, 0.0) - centre * centre.x)
        store(bodies, row + _TURNING + 1, vector(0.0, diagonal, 0.0) - centre * centre.y)
        store(bodies, row + _TURNING + 2, vector(0.0, 0.0, diagonal) - centre * centre.z)
        store(bodies, row + _MIXED, vector(0.0, -centre.z, centre.y))
        store(bodies, row + _MIXED + 1, vector(centre.z, 0.0, -centre.x))
        store(bodies, row + _MIXED + 2, vector(-centre.y, centre.x, 0.0))
        store(bodies, row + _MOVING, vector(1.0, 0.0, 0.0))
        store(bodies, row + _MOVING + 1, vector(0.0, 1.0, 0.0))
        store(bodies, row + _MOVING + 2, vector(0.0, 0.0, 1.0))
        spin = load_triple(work.velocities, 2 * frame)
        velocity = load_triple(work.velocities, 2 * frame + 1)
        store(bodies, row + _MOMENTUM, spin * BALL_INERTIA + cross(centre, velocity))
        store(bodies, row + _MOMENTUM + 1, velocity)


@kernel
def _push_beads(positions: LaneArray32, work: _Work, impulse: float) -> None:
    """Add to the balls' momenta what a repulsion of (1 − d²/d₀²)² between beads gives."""
    places, forces = work.bead_positions, work.bead_forces
    for bead in range(len(places)):
        store(places, bead, load_triple(positions, work.beads[bead, 0]))
        store(forces, bead, origin())
    for bead in range(len(places)):
        here, force = load_triple(places, bead), load_triple(forces, bead)
        for other in range(bead + _NEAREST_BEAD, len(places)):
            apart = here - load_triple(places, other)
            overlap = BEAD_DIAMETER**2 - squared(apart)
            if any_lane(overlap > 0.0):
                push = apart * maximum(overlap, 0.0)
                force += push
                add_to(forces, other, -push)
        force *= 4 * impulse / BEAD_DIAMETER**4
        row = _BODY * work.beads[bead, 1] + _MOMENTUM
        add_to(work.bodies, row, cross(here, force))
        add_to(work.bodies, row + 1, force)


@kernel
def _sweep_inward(tree: Tree, workspace: Workspace, work: _Work, time_step: float) -> None:
    bodies = work.bodies
    for joint in range(len(tree.parent) - 1, -1, -1):
        row, above = _BODY * (joint + 1), _BODY * tree.parent[joint]
        spin, drift = _motion(tree, workspace.pose.frames, joint)
        angular = _times(bodies, row + _TURNING, spin) + _times(bodies, row + _MIXED, drift)
        linear = _transposed_times(bodies, row + _MIXED, spin) + _times(
            bodies, row + _MOVING, drift
        )
        # Rounding must not take the inertia below what the joint's own ball contributes.
        least = 1.0 if tree.slides[joint] else BALL_INERTIA
        inverse = 1.0 / maximum(dot(spin, angular) + dot(drift, linear), least)
        moment = load_triple(bodies, row + _MOMENTUM)
        momentum = load_triple(bodies, row + _MOMENTUM + 1)
        torque = load(workspace.pose.circle, 2 * joint) * work.omega_bias[joint]
        torque -= load(workspace.joint_gradient, joint)
        impulse = dot(spin, moment) + dot(drift, momentum) + torque * time_step
        store(work.couplings, 2 * joint, angular)
        store(work.couplings, 2 * joint + 1, linear)
        store(work.inverse_inertia, joint, inverse)
        store(work.impulses, joint, impulse)
        _hand_up(bodies, row + _TURNING, above + _TURNING, angular, angular * inverse)
        _hand_up(bodies, row + _MIXED, above + _MIXED, angular, linear * inverse)
        _hand_up(bodies, row + _MOVING, above + _MOVING, linear, linear * inverse)
        add_to(bodies, above + _MOMENTUM, moment - angular * (impulse * inverse))
        add_to(bodies, above + _MOMENTUM + 1, momentum - linear * (impulse * inverse))


@inline
def _thermostat(work: _Work, temperature: float) -> Lanes:
    """Cap each joint's impulse, and return the factor that nudges them all to the temperature."""
    twice_kinetic = broadcast(1e-12)
    for joint in range(len(work.impulses)):
        inverse = load(work.inverse_inertia, joint)
        limit = SPEED_LIMIT * sqrt(temperature / inverse)
        impulse = minimum(maximum(load(work.impulses, joint), -limit), limit)
        store(work.impulses, joint, impulse)
        twice_kinetic += impulse * impulse * inverse
    return minimum(sqrt(sqrt(temperature * len(work.impulses) / twice_kinetic)), _FASTEST_HEATING)


@inline
def _true_motion(
    workspace: Workspace, work: _Work, joint: int, time_step: float
) -> tuple[Triple, Triple]:
    """Return the spin and the velocity with which a joint's frame has really moved in this step.

    Long turns do not add up linearly, and the errors of hundreds of joints throw the end of a large
    protein about by ångströms. Told where their parent has gone, the next joints absorb them.
    """
    place(work.skeleton, workspace.state, work.moved, joint, joint + 1)
    row, frames, moved, turn = 4 * joint + 4, workspace.pose.frames, work.moved.frames, origin()
    for axis in range(row, row + 3):
        turn += cross(load_triple(frames, axis), load_triple(moved, axis))
    shift = load_triple(moved, row + 3) - load_triple(frames, row + 3)
    return turn * (0.5 / time_step), shift * (1 / time_step)


@kernel
def _sweep_outward(
    tree: Tree, workspace: Workspace, work: _Work, temperature: float, time_step: float
) -> None:
    corrected = len(tree.parent) > _LONG_CHAIN and time_step > _LONG_STEP
    frames, velocities = workspace.pose.frames, work.velocities
    factor = _thermostat(work, temperature)
    for joint in range(len(tree.parent)):
        above = tree.parent[joint]
        spin = load_triple(velocities, 2 * above)
        drift = load_triple(velocities, 2 * above + 1)
        drift -= cross(spin, load_triple(frames, 4 * above + 3))
        carried = dot(load_triple(work.couplings, 2 * joint), spin)
        carried += dot(load_triple(work.couplings, 2 * joint + 1), drift)
        speed = (load(work.impulses, joint) * factor - carried) * load(work.inverse_inertia, joint)
        value = load(workspace.state, joint) + speed * time_step
        store(workspace.state, joint, value if tree.slides[joint] else wrap(value))
        if corrected:
            spin, drift = _true_motion(workspace, work, joint, time_step)
        else:
            own_spin, own_drift = _motion(tree, frames, joint)
            spin += own_spin * speed
            drift += own_drift * speed + cross(spin, load_triple(frames, 4 * joint + 7))
        store(velocities, 2 * joint + 2, spin)
        store(velocities, 2 * joint + 3, drift)


@kernel
def _run(
    energy: EnergyCall,
    workspace: Workspace,
    tree: Tree,
    work: _Work,
    steps: int,
    temperature: float,
    time_step: float,
    bead_repulsion: float,
) -> None:
    for _ in range(steps):
        invoke(energy[0], energy[1], workspace, WITH_GRADIENT)
        _set_balls(workspace.pose.frames, work)
        if bead_repulsion > 0:
            _push_beads(workspace.pose.positions, work, bead_repulsion * time_step)
        _sweep_inward(tree, workspace, work, time_step)
        _sweep_outward(tree, workspace, work, temperature, time_step)


class Dynamics:
    """Moves one batch, starting from rest."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        tree, atoms = batch.posterior.tree, batch.posterior.problem.molecule.trace_atoms
        frame_of = np.searchsorted(tree.starts, np.argsort(tree.atoms), side="right") - 1
        self.omega_bias = np.zeros(tree.size, np.float32)
        """Per joint, in kT: half of what it costs to be at 0° rather than at 180°."""
        self._work = _Work(
            bodies=rows(tree.size + 1, _BODY, 3),
            velocities=rows(tree.size + 1, 2, 3),
            couplings=rows(tree.size, 2, 3),
            inverse_inertia=rows(tree.size),
            impulses=rows(tree.size),
            skeleton=tree._replace(starts=np.zeros_like(tree.starts)),
            moved=new_pose(tree, len(tree.atoms)),
            omega_bias=self.omega_bias,
            beads=np.array([atoms, frame_of[atoms]], np.int32).T.copy(),
            bead_positions=rows(len(atoms), 3),
            bead_forces=rows(len(atoms), 3),
        )

    def run(
        self, steps: int, temperature: float, time_step: float, bead_repulsion: float = 0
    ) -> None:
        """Temperature is in units of the posterior's own; a ball moves √T Å in unit time.

        `bead_repulsion` is the height, in kT, of a soft repulsion between residues.
        """
        batch, numbers = self.batch, map(float, (temperature, time_step, bead_repulsion))
        _run(batch.energy, batch.workspace, batch.posterior.tree, self._work, steps, *numbers)
