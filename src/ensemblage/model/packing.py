"""Hydrophobic side chains attract each other.

With repulsion alone, entropy swells a structure until its upper bounds hold it back. This is the
least that counters it: up to three sites per apolar side chain, and a shallow well between any two.
Only residues that restraints hold take part, so that a free tail does not stick to the surface.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import maximum, minimum
from ensemblage.lanes.geometry import add_to, origin, squared
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, accumulate, any_lane, broadcast, load_triple
from ensemblage.model.term import Prior, Term
from ensemblage.model.workspace import (
    CONTACTS,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)
from ensemblage.molecule.molecule import Molecule

DEPTH = 0.9
"""kT, of the well between two sites."""
WELL = (4.0, 7.0)
"""Å within which it is flat, and beyond which it vanishes."""

SITES = {
    "ALA": ("CB",),
    "CYS": ("SG",),
    "ILE": ("CG2", "CD1"),
    "LEU": ("CD1", "CD2"),
    "MET": ("CG", "CE"),
    "PHE": ("CG", "CE1", "CE2"),
    "PRO": ("CG",),
    "THR": ("CG2",),
    "TRP": ("CG", "CE3", "CZ2"),
    "TYR": ("CG", "CZ"),
    "VAL": ("CG1", "CG2"),
}
_MOST_PAIRS = 6.0  # Per site, in close packing. Counting down from it keeps the energy positive.


class _Table(NamedTuple):
    scopes: RaggedIndices
    atoms: Indices
    residues: Indices


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    positions, depth = workspace.pose.positions, DEPTH * workspace.strength[CONTACTS]
    moved, rate = members(table.scopes, scope), 1 / (WELL[1] ** 2 - WELL[0] ** 2)
    if depth == 0 or len(moved) == 0:
        return
    for site in range(moved[0], moved[-1] + 1):
        position, total, slope = load_triple(positions, table.atoms[site]), broadcast(0.0), origin()
        for other in range(len(table.atoms)):
            if moved[0] <= other <= site or abs(table.residues[other] - table.residues[site]) < 2:
                continue
            apart = position - load_triple(positions, table.atoms[other])
            if not any_lane(squared(apart) < WELL[1] ** 2):
                continue
            x = minimum(maximum((WELL[1] ** 2 - squared(apart)) * rate, 0.0), 1.0)
            total += x * x * (3.0 - 2.0 * x)
            if scope == WITH_GRADIENT:
                along = apart * (x * (1.0 - x) * (12 * rate * depth))
                slope += along
                add_to(workspace.position_gradient, table.atoms[other], -along)
        accumulate(workspace.energy, CONTACTS, (_MOST_PAIRS - total) * depth)
        if scope == WITH_GRADIENT:
            add_to(workspace.position_gradient, table.atoms[site], slope)


class Packing(Prior):
    def __init__(self, molecule: Molecule, held: NDArray[np.bool_]) -> None:
        found = [
            atoms[name]
            for index, atoms in enumerate(molecule.residue_atoms)
            for name in SITES.get(molecule.parents[index] or "", ())
            if held[index] and name in atoms
        ]
        self.atoms = np.array(found, np.int32)
        self.residues = molecule.residue_of[self.atoms]

    def term(self, reach: MoveFootprint) -> Term:
        scopes = reach.by_points(each_row(self.atoms[:, None]))
        return Term(_evaluate, _Table(scopes, self.atoms, self.residues))
