"""What an energy term sees: the replicas' coordinates, and where to add its share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ensemblage.lanes.jit import inline_view
from ensemblage.lanes.vector import Indices, LaneArray32, LaneArray64
from ensemblage.molecule.kinematics import Pose

# The kinds of energy, which annealing brings in at different times. Priors come first.
CONTACTS, TORSIONS, GEOMETRY, DISTANCES, ANGLES, ORIENTATIONS = range(6)
PRIOR_KINDS = 3
KINDS = 6

# Scopes. The first asks for all the energy and its gradient, the second for all the energy, and
# each later one for the energy that one local move can change.
WITH_GRADIENT, ENERGY_ONLY = 0, 1
FIRST_LOCAL = 2


class Workspace(NamedTuple):
    """One batch of replicas."""

    state: LaneArray32
    """Everything that is sampled: joints, then stereo swaps (0 or 1), then nuisance parameters."""
    pose: Pose
    position_gradient: LaneArray32
    joint_gradient: LaneArray32
    """These two gather the gradient of the energy."""
    energy: LaneArray64
    """(kinds): in kT, untempered, and without the likelihoods' normalisation."""
    strength: LaneArray32
    """One number per kind that scales its energy: all ones, except while annealing."""
    tempering: LaneArray64
    """(3): the exponent λ of the likelihood, β of the prior, and the prior's Tsallis q."""


class RaggedIndices(NamedTuple):
    """Lists of indices, end to end."""

    items: Indices
    starts: Indices


def as_ragged(lists: Iterable[Sequence[int] | Indices]) -> RaggedIndices:
    arrays = [np.asarray(each, np.int32) for each in lists]
    starts = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
    return RaggedIndices(np.concatenate([np.zeros(0, np.int32), *arrays]), starts)


@inline_view
def members(lists: RaggedIndices, index: int) -> Indices:
    return lists.items[lists.starts[index] : lists.starts[index + 1]]


@dataclass(frozen=True)
class MoveFootprint:
    """What each local move changes, from which a term works out what to evaluate for it."""

    points: RaggedIndices
    joints: RaggedIndices

    def by_points(self, needs: RaggedIndices) -> RaggedIndices:
        """Return per scope the items to evaluate, given the points that each item depends on."""
        return _affected(self.points, needs)

    def by_joints(self, needs: RaggedIndices) -> RaggedIndices:
        return _affected(self.joints, needs)


def each_row(indices: Indices) -> RaggedIndices:
    """Make a list of each row of a matrix."""
    count, width = indices.shape
    return RaggedIndices(
        indices.astype(np.int32).ravel(), np.arange(count + 1, dtype=np.int32) * width
    )


def _affected(changed: RaggedIndices, needs: RaggedIndices) -> RaggedIndices:
    width = 1 + max(changed.items.max(initial=0), needs.items.max(initial=0))

    def incidence(lists: RaggedIndices) -> sparse.csr_array:
        shape = (len(lists.starts) - 1, width)
        return sparse.csr_array((np.ones(len(lists.items)), *lists), shape=shape)

    touched = (incidence(changed) @ incidence(needs).T).sorted_indices()
    everything = np.arange(len(needs.starts) - 1, dtype=np.int32)
    return as_ragged([everything] * FIRST_LOCAL + np.split(touched.indices, touched.indptr[1:-1]))
