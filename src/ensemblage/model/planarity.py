"""Keep an amide or ester flat where it closes a ring.

Within a chain the torsion tree does that. A link is held by distances instead, and a distance
hardly changes when an atom leaves the plane.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import sincos
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import Indices, LaneArray32, accumulate
from ensemblage.model.dihedral_angle import add_gradient, dihedral
from ensemblage.model.residue_priors import OMEGA_DEVIATION
from ensemblage.model.term import Prior, Term
from ensemblage.model.workspace import (
    GEOMETRY,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)
from ensemblage.molecule.molecule import Molecule

IMPROPER_DEVIATION = 3.0
"""Degrees by which the carbonyl carbon and the amide nitrogen may be pyramidal."""


class _Table(NamedTuple):
    scopes: RaggedIndices
    atoms: Indices
    kappa: LaneArray32


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    for index in members(table.scopes, scope):
        angle, gradient = dihedral(workspace.pose.positions, table.atoms[index])
        # κ sin²θ / 2 has wells at 0° and 180°; the link's distances choose between them.
        sine, cosine = sincos(angle)
        torque = sine * (workspace.strength[GEOMETRY] * table.kappa[index])
        accumulate(workspace.energy, GEOMETRY, 0.5 * torque * sine)
        if scope == WITH_GRADIENT:
            add_gradient(workspace.position_gradient, table.atoms[index], gradient, torque * cosine)


class Planarity(Prior):
    """Holds the dihedral of each row of four atoms flat, to a deviation in degrees."""

    def __init__(self, atoms: Indices, deviation: LaneArray32) -> None:
        self.atoms = atoms.astype(np.int32, order="C")
        self.kappa = (np.radians(deviation) ** -2).astype(np.float32)

    def term(self, reach: MoveFootprint) -> Term:
        scopes = reach.by_points(each_row(self.atoms))
        return Term(_evaluate, _Table(scopes, self.atoms, self.kappa))


def planarity_priors(molecule: Molecule) -> list[Prior]:
    rows = list(_flat_dihedrals(molecule))
    return [Planarity(*map(np.array, zip(*rows, strict=True)))] if rows else []


def _flat_dihedrals(molecule: Molecule) -> Iterator[tuple[tuple[int, int, int, int], float]]:
    def others(atom: int, partner: int) -> list[int]:
        bonded = molecule.bonds[(molecule.bonds == atom).any(axis=1)].ravel().tolist()
        return [each for each in bonded if each not in (atom, partner)]

    held = {frozenset(closure[:2]) for closure in molecule.closures}
    for bond in (bond for bond in molecule.bonds.tolist() if frozenset(bond) in held):
        for carbon, partner in (bond, bond[::-1]):
            around = sorted(others(carbon, partner), key=molecule.elements.__getitem__)
            if [molecule.elements[atom] for atom in (carbon, *around)] != ["C", "C", "O"]:
                continue
            (alpha, oxygen), beyond = around, others(partner, carbon)
            yield (alpha, carbon, partner, beyond[0]), OMEGA_DEVIATION
            yield (partner, alpha, carbon, oxygen), IMPROPER_DEVIATION
            if len(beyond) == 2:
                yield (carbon, beyond[0], partner, beyond[1]), IMPROPER_DEVIATION
