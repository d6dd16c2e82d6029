"""The posterior of a complex of rigid bodies: the usual tree, with no torsions.

The first body is held. Body b ≥ 1 has the rows 6(b − 1) to 6b − 1 of the state: the place of its
centre relative to the first body's, then its turns about z, y and x. σ and ψ come last.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.vector import Indices, LaneArray32
from ensemblage.model.crosslinks import CrosslinkLikelihood
from ensemblage.model.observations import Problem
from ensemblage.model.pose_prior import Enclosure
from ensemblage.model.posterior import Posterior
from ensemblage.model.soft_spheres import SoftSpheres
from ensemblage.model.term import Prior, Values
from ensemblage.model.workspace import MoveFootprint, RaggedIndices, as_ragged
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.tree import build_tree

JOINTS = 6  # per body


@dataclass(frozen=True, eq=False)
class RigidBodies:
    """Points in the frames of their files: beads, then the ends of links, which take no room."""

    points: Values
    radii: Values
    body_of: Indices

    @property
    def count(self) -> int:
        return int(self.body_of.max()) + 1

    @cached_property
    def centres(self) -> Values:
        return np.array([self.points[self.body_of == b].mean(axis=0) for b in range(self.count)])

    @cached_property
    def offsets(self) -> Values:
        """Of each point from the centre of its body."""
        return self.points - self.centres[self.body_of]


class MovingGroups(NamedTuple):
    """The sets of bodies that move as one. Group g has the scope FIRST_LOCAL + g."""

    bodies: RaggedIndices
    pivots: RaggedIndices
    """Points of the group, about which it may turn without stretching one link at least."""
    body_of: Indices
    offsets: LaneArray32
    arms: LaneArray32
    """Per group, the Å that a radian moves its points."""


def _sets_of_bodies(bodies: RigidBodies, pairs: Indices) -> list[tuple[int, ...]]:
    """List each body, and each linked pair; and for the held body's turn, all but those."""
    moving = set(range(1, bodies.count))
    linked = sorted({tuple(sorted(set(pair))) for pair in bodies.body_of[pairs].tolist()})
    sets = [(body,) for body in range(bodies.count)] + linked
    moved = [tuple(sorted(moving - set(each))) if 0 in each else each for each in sets]
    return list(dict.fromkeys(filter(None, moved)))


def _groups(bodies: RigidBodies, pairs: Indices) -> MovingGroups:
    sets, pivots, arms = _sets_of_bodies(bodies, pairs), [], []
    spans = np.square(bodies.offsets).sum(axis=1)
    for chosen in sets:
        own = np.isin(bodies.body_of, chosen)
        crossing = pairs[own[pairs].sum(axis=1) == 1]
        central = np.flatnonzero(own)[spans[own].argmin()]
        pivots.append(np.union1d(crossing[own[crossing]], [central]))
        arms.append(max(np.sqrt(spans[own].mean() * len(chosen)), 1.0))
    offsets, body_of = bodies.offsets.astype(np.float32), bodies.body_of.astype(np.int32)
    return MovingGroups(
        as_ragged(sets), as_ragged(pivots), body_of, offsets, np.array(arms, np.float32)
    )


class Complex(Posterior):
    """Rigid bodies under cross-links and excluded volume, in a ball of `radius` Å."""

    def __init__(
        self, bodies: RigidBodies, links: CrosslinkLikelihood, stiffness: float, radius: float
    ) -> None:
        count, nothing = len(bodies.points), np.zeros((0, 2), np.int32)
        molecule = Molecule(
            residues=(),
            atom_names=("",) * count,
            elements=("",) * count,
            residue_of=np.zeros(count, np.int32),
            group_of=bodies.body_of,
            coordinates=bodies.points,
            bonds=nothing,
            torsions=(),
            closures=(),
            pairings=(),
        )
        tree = build_tree(molecule)
        priors: list[Prior] = [SoftSpheres(tree, bodies.radii, stiffness), Enclosure(tree, radius)]
        super().__init__(Problem(molecule, links.datasets), tree, priors, [links], gradient=False)
        self.bodies, self.links, self.radius = bodies, links, radius
        self.groups = _groups(bodies, links.data.pairs)

        # One scope per group, and a last one for σ and ψ, which reaches only the links.
        sets = np.split(self.groups.bodies.items, self.groups.bodies.starts[1:-1])
        joints = [tree.joints_of_bodies()[each - 1].ravel().tolist() for each in sets]
        points = [np.flatnonzero(np.isin(bodies.body_of, each)).tolist() for each in sets]
        points.append(np.flatnonzero(bodies.radii == 0).tolist())
        self.reach = MoveFootprint(as_ragged(points), as_ragged([*joints, []]))
        spans = [(min(own), max(own) + 1) for own in joints]
        self.spans = np.vstack([self.spans, spans, (0, 0)]).astype(np.int32)
        self.sites = self.sites._replace(scopes=self.reach.by_points(as_ragged([])))

    def place(self, states: LaneArray32, points: NDArray[np.intp]) -> LaneArray32:
        """Return (count, points, 3) for states (count, size), in the first body's own frame."""
        placed = coordinates(self.tree, states, points)
        placed += self.bodies.centres[0].astype(np.float32)
        return placed

    def distances(self, states: LaneArray32) -> LaneArray32:
        """Return (count, links): the distance of each link's nearest pair."""
        data = self.links.data
        ends = self.place(states, data.pairs.ravel().astype(np.intp))
        apart = np.linalg.norm(ends[:, ::2] - ends[:, 1::2], axis=2)
        return np.minimum.reduceat(apart, data.starts[:-1], axis=1)
