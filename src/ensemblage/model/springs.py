"""Springs on distances and on differences of distances: covalent links, and symmetry."""

from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.geometry import add_to, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes, Triple
from ensemblage.lanes.vector import Indices, LaneArray32, accumulate, load_triple, sqrt
from ensemblage.model.term import Prior, Term, Values
from ensemblage.model.workspace import (
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)

_CORE = 1e-6  # Å², so that a distance of zero has a gradient.


class _Table(NamedTuple):
    scopes: RaggedIndices
    kind: int
    atoms: Indices
    rest: LaneArray32
    deviation: LaneArray32


@inline
def _span(positions: LaneArray32, first: int, second: int) -> tuple[Lanes, Triple]:
    apart = load_triple(positions, first) - load_triple(positions, second)
    distance = sqrt(squared(apart) + _CORE)
    return distance, apart * (1.0 / distance)


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    strength = workspace.strength[table.kind]
    for spring in members(table.scopes, scope):
        atoms = table.atoms[spring]
        distance, direction = _span(workspace.pose.positions, atoms[0], atoms[1])
        other_distance, other_direction = _span(workspace.pose.positions, atoms[2], atoms[3])
        strain = (distance - other_distance - table.rest[spring]) / table.deviation[spring]
        # Harmonic for small strains and linear for large, which a random chain starts with.
        softened = sqrt(1.0 + strain * strain * (1 / 9))
        accumulate(workspace.energy, table.kind, (softened - 1.0) * (9 * strength))
        if scope == WITH_GRADIENT:
            pull = strain / softened * (strength / table.deviation[spring])
            add_to(workspace.position_gradient, atoms[0], direction * pull)
            add_to(workspace.position_gradient, atoms[1], direction * -pull)
            add_to(workspace.position_gradient, atoms[2], other_direction * -pull)
            add_to(workspace.position_gradient, atoms[3], other_direction * pull)


class Springs(Prior):
    """Holds |a − b| − |c − d| at `rest` for each row (a, b, c, d); c = d for a plain distance."""

    def __init__(self, kind: int, atoms: Indices, rest: Values, deviation: Values) -> None:
        self.kind, self.atoms = kind, atoms.astype(np.int32, order="C")
        self.rest, self.deviation = rest.astype(np.float32), deviation.astype(np.float32)

    def term(self, reach: MoveFootprint) -> Term:
        scopes = reach.by_points(each_row(self.atoms))
        return Term(_evaluate, _Table(scopes, self.kind, self.atoms, self.rest, self.deviation))
