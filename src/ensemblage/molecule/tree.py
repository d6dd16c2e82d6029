"""A molecule as a rooted tree of rigid groups, each hung from its parent by one joint.

A joint is a hinge about, or a slide along, the z axis of its own frame. The first body is held
at its central group. Every other body hangs from that by three slides and three hinges.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.molecule.measure import dihedrals
from ensemblage.molecule.molecule import Molecule

_AXES = np.eye(3)
BODY, SWIVEL = -1, -2
"""In place of a torsion's index: a joint of a further body, or one that turns the first."""
TILT = 4
"""Of a free body's six joints, the one whose cosine is the Jacobian of its Euler angles."""


class Tree(NamedTuple):
    """Joints in depth-first order. Joint j carries frame j + 1; frame 0 is the fixed root."""

    parent: NDArray[np.int32]
    """Per joint, the frame that it hangs from."""
    slides: NDArray[np.bool_]
    placement: NDArray[np.float32]
    """(joints, 4, 3): its axes and origin in the parent's frame while its value is zero."""
    end: NDArray[np.int32]
    """Joint j moves what joints j to end[j] − 1 carry."""
    atoms: NDArray[np.int32]
    starts: NDArray[np.int32]
    """Frame f carries atoms[starts[f]:starts[f + 1]]."""
    local: NDArray[np.float32]
    """(atoms, 3): the coordinates of `atoms` in their frames."""
    torsion: NDArray[np.int32]
    """Per joint, the index of the torsion whose dihedral is its value; or BODY or SWIVEL."""

    @property
    def size(self) -> int:
        return len(self.parent)

    def joints_of_torsions(self) -> NDArray[np.intp]:
        """Invert `torsion`."""
        return np.argsort(self.torsion)[np.count_nonzero(self.torsion < 0) :]

    def joints_of_bodies(self) -> NDArray[np.intp]:
        """Return (bodies − 1, 6): three slides, then three hinges."""
        return np.flatnonzero(self.torsion == BODY).reshape(-1, 6)

    def carried_by(self, frame: int) -> NDArray[np.int32]:
        return self.atoms[self.starts[frame] : self.starts[frame + 1]]


class _Joint(NamedTuple):
    parent: int
    group: int
    torsion: int
    slides: bool
    value: float
    axis: NDArray[np.float64]
    origin: NDArray[np.float64]


Neighbours = list[list[tuple[int, int]]]


def build_tree(molecule: Molecule, *, swivel: bool = False) -> Tree:
    """Root each body at its centre, which halves the lever arms, and express it in local frames.

    With `swivel`, the first body turns on three hinges instead of being held.
    """
    joints = _lay_out_joints(molecule, swivel)
    axes = np.array([_AXES] + [_axes_about(joint.axis) for joint in joints[1:]])
    origins = np.array([joint.origin for joint in joints])
    placement = np.zeros((len(joints) - 1, 4, 3))
    for frame, joint in enumerate(joints[1:], 1):
        cosine, sine = np.cos(joint.value), np.sin(joint.value)
        turn_back = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
        at_zero = np.vstack([turn_back @ axes[frame], joint.origin - origins[joint.parent]])
        placement[frame - 1] = at_zero @ axes[joint.parent].T
        if joint.slides:  # A body's centre stands on the root's while its slides are zero.
            placement[frame - 1, 3] = 0

    frame_of_group = {joint.group: frame for frame, joint in enumerate(joints)}
    frame_of = np.array([frame_of_group[group] for group in molecule.group_of.tolist()])
    atoms = np.argsort(frame_of, kind="stable")
    local = np.einsum("aij,aj->ai", axes[frame_of], molecule.coordinates - origins[frame_of])
    end = np.arange(len(joints))
    for frame in range(len(joints) - 1, 0, -1):
        end[joints[frame].parent] = max(end[joints[frame].parent], end[frame])
    return Tree(
        parent=np.array([joint.parent for joint in joints[1:]], np.int32),
        slides=np.array([joint.slides for joint in joints[1:]], np.bool_),
        placement=placement.astype(np.float32),
        end=end[1:].astype(np.int32),
        atoms=atoms.astype(np.int32),
        starts=np.searchsorted(frame_of[atoms], np.arange(len(joints) + 1)).astype(np.int32),
        local=local[atoms].astype(np.float32),
        torsion=np.array([joint.torsion for joint in joints[1:]], np.int32),
    )


def _lay_out_joints(molecule: Molecule, swivel: bool) -> list[_Joint]:
    """List the root and then every joint, as they stand in the molecule's own conformation."""
    points = molecule.coordinates
    sizes = np.bincount(molecule.group_of)
    neighbours: Neighbours = [[] for _ in sizes]
    for index, torsion in enumerate(molecule.torsions):
        neighbours[torsion.near].append((torsion.far, index))
        neighbours[torsion.far].append((torsion.near, index))
    values = dihedrals(points, np.array([t.atoms for t in molecule.torsions], int).reshape(-1, 4))

    joints: list[_Joint] = []
    frame_of_group: dict[int, int] = {}
    for seed in np.flatnonzero(sizes).tolist():
        if seed in frame_of_group:
            continue
        root = _central_group(seed, neighbours, sizes)
        # Small branches first, so that a stretch of backbone and its side chains lie together.
        carried = _carried(root, neighbours, sizes)
        for group, _, _ in _descend(root, neighbours):
            neighbours[group].sort(key=lambda neighbour: -carried[neighbour[0]])
        centre = points[molecule.group_of == root].mean(axis=0)
        if joints:
            for index, axis in enumerate(_AXES[[0, 1, 2, 2, 1, 0]]):
                parent, group = len(joints) - 1 if index else 0, root if index == 5 else -1
                joints.append(_Joint(parent, group, BODY, index < 3, 0, axis, centre))
        else:
            joints.append(_Joint(0, root, BODY, False, 0, _AXES[2], centre))
            for index, axis in enumerate(_AXES if swivel else []):
                joints.append(_Joint(index, root, SWIVEL, False, 0, axis, centre))
        frame_of_group[root] = len(joints) - 1
        for group, above, index in _descend(root, neighbours)[1:]:
            torsion = molecule.torsions[index]
            tail, head = points[list(torsion.atoms[1:3])][:: 1 if group == torsion.far else -1]
            frame_of_group[group] = len(joints)
            joints.append(
                _Joint(frame_of_group[above], group, index, False, values[index], head - tail, head)
            )
    return joints


def _descend(root: int, neighbours: Neighbours) -> list[tuple[int, int, int]]:
    """List (group, the group above it, the torsion between them), depth first."""
    order, pending = [], [(root, -1, -1)]
    while pending:
        group, above, torsion = pending.pop()
        order.append((group, above, torsion))
        pending += [(below, group, index) for below, index in neighbours[group] if below != above]
    return order


def _central_group(seed: int, neighbours: Neighbours, sizes: NDArray[np.intp]) -> int:
    """Find the group from which no branch holds more than half of its body's atoms."""
    carried = _carried(seed, neighbours, sizes)
    heavy = [g for g, _, _ in _descend(seed, neighbours) if 2 * carried[g] > carried[seed]]
    return heavy[-1]


def _carried(root: int, neighbours: Neighbours, sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Count the atoms in and below each group."""
    carried = sizes.copy()
    for group, above, _ in _descend(root, neighbours)[:0:-1]:
        carried[above] += carried[group]
    return carried


def _axes_about(axis: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return right-handed unit axes, as rows, with z along `axis`."""
    z = axis / np.linalg.norm(axis)
    x = _AXES[np.argmin(abs(z))]
    x = (x - (x @ z) * z) / np.sqrt(1 - (x @ z) ** 2)
    return np.array([x, np.cross(z, x), z])
