"""The forward model of every distance restraint: d = (Σ r⁻⁶)^(−1/6) over its pairs of atoms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.functions import log
from ensemblage.lanes.geometry import add_to, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import Indices, LaneArray32, broadcast, load, load_triple, rows, store
from ensemblage.model.observations import Distances
from ensemblage.model.workspace import MoveFootprint, RaggedIndices, Workspace, members

_CORE = 1e-3  # Å², added to r² so that coincident atoms stay finite in float32.


class PairSums(NamedTuple):
    scopes: RaggedIndices
    pairs: NDArray[np.uint32]
    starts: NDArray[np.uint32]
    totals: LaneArray32
    log_distances: LaneArray32
    """What `predict` fills."""
    slopes: LaneArray32
    """What an error model fills for `add_gradient`: its energy's derivatives by ln d."""


def pair_sums(data: Distances, reach: MoveFootprint, log_distances: LaneArray32) -> PairSums:
    pairs, starts = data.pairs.astype(np.uint32, order="C"), data.starts.astype(np.uint32)
    scopes = reach.by_points(RaggedIndices(data.pairs.ravel(), 2 * data.starts))
    return PairSums(scopes, pairs, starts, rows(len(data)), log_distances, rows(len(data)))


@inline
def _separation(positions: LaneArray32, pair: Indices) -> tuple[Triple, Lanes]:
    """Return the vector between two atoms, and r⁻²."""
    apart = load_triple(positions, pair[0]) - load_triple(positions, pair[1])
    return apart, 1.0 / (squared(apart) + _CORE)


@kernel
def predict(sums: PairSums, workspace: Workspace, scope: int) -> None:
    # Two short loops rather than one long one, so that the processor overlaps their passes.
    for restraint in members(sums.scopes, scope):
        total = broadcast(0.0)
        for pair in range(sums.starts[restraint], sums.starts[restraint + 1]):
            _, inverse = _separation(workspace.pose.positions, sums.pairs[pair])
            total += inverse * inverse * inverse
        store(sums.totals, restraint, total)
    for restraint in members(sums.scopes, scope):
        store(sums.log_distances, restraint, log(load(sums.totals, restraint)) * (-1 / 6))


@kernel
def add_gradient(sums: PairSums, workspace: Workspace) -> None:
    for restraint in range(len(sums.totals)):
        pull = load(sums.slopes, restraint) / load(sums.totals, restraint)
        for pair in range(sums.starts[restraint], sums.starts[restraint + 1]):
            apart, inverse = _separation(workspace.pose.positions, sums.pairs[pair])
            along = apart * (pull * (inverse * inverse) * (inverse * inverse))
            add_to(workspace.position_gradient, sums.pairs[pair, 0], along)
            add_to(workspace.position_gradient, sums.pairs[pair, 1], -along)
