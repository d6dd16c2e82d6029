"""The jumps that carry a molecule over barriers which dynamics rarely crosses.

A move adds an offset to each of a few angles, drawn from a set that is symmetric about zero, and
some noise. The proposal is therefore its own reverse.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ensemblage.lanes.vector import Indices, Rows
from ensemblage.model.observations import Problem
from ensemblage.model.scene import FIRST_LOCAL, Lists, Reach, as_lists
from ensemblage.molecule.tree import Tree

LARGEST_PIVOT = 120
"""Atoms. Backbone jumps are for tails; swinging more than this about one bond never succeeds."""


class _Style(NamedTuple):
    offsets: tuple[int, ...]
    noise: float
    """Both in degrees; the noise is the widest that a try may get, either way."""


_STAGGERED = _Style((0, 0, 0, 0, 120, 120, -120, -120), 35)
_FLAT = _Style((0, 0, 0, 0, 180, 180, 90, -90), 45)
_HALF_TURN = _Style((0, 0, 0, 0, 180, 180, 180, 180), 0)
_PUCKER = _Style((70, -70) * 4, 15)
_BACKBONE = _Style((0, 0, 0, 180, 60, -60, 150, -150), 35)


class Moves(NamedTuple):
    rows: Lists
    """Per move, the rows of the state that it changes. Move m has the scope FIRST_LOCAL + m."""
    offsets: Rows
    noise: Rows
    """These two, in radians, follow `rows.items`."""


def find_moves(problem: Problem, tree: Tree, switches: Indices) -> tuple[Moves, Reach, Indices]:
    """Make one move per side chain, stereo swaps included, and one per residue of a tail.

    `switches` gives each site's row of the state. Also returns what the moves reach, and per scope
    the span of joints to place anew.
    """
    molecule = problem.molecule
    neighbours = np.bincount(molecule.bonds.ravel(), minlength=len(molecule.atom_names))
    styles: dict[tuple[int, bool], dict[int, _Style]] = defaultdict(dict)
    for torsion, joint in zip(molecule.torsions, tree.joints_of_torsions().tolist(), strict=True):
        moved = tree.moved_atoms(joint)
        if torsion.name == "pucker":
            styles[torsion.residue, True][joint] = _PUCKER
        elif torsion.name.startswith("chi"):
            planar = 3 in neighbours[list(torsion.atoms[1:3])]
            styles[torsion.residue, True][joint] = _FLAT if planar else _STAGGERED
        elif len(moved) <= LARGEST_PIVOT and torsion.name != "omega":
            styles[torsion.residue, False][joint] = _BACKBONE
        elif len(moved) <= LARGEST_PIVOT and molecule.residues[torsion.residue].cis is None:
            styles[torsion.residue, False][joint] = _HALF_TURN
    sites_of_row, sites_of_atom = defaultdict(list), defaultdict(list)
    for index, site in enumerate(problem.sites):
        point = len(molecule.atom_names) + index
        for atom in site.atoms + site.swapped:
            sites_of_atom[atom].append(point)
        if site.pairing >= 0:
            styles[molecule.residue_of[site.atoms[0]], True][switches[index]] = _HALF_TURN
            sites_of_row[switches[index]].append(point)

    spans, points, joints = [(0, tree.size)] * FIRST_LOCAL, [], []
    for move in styles.values():
        joints.append([row for row in move if row < tree.size])
        spans.append((min(joints[-1]), tree.end[joints[-1]].max()) if joints[-1] else (0, 0))
        atoms = {atom for joint in joints[-1] for atom in tree.moved_atoms(joint).tolist()}
        sites = {point for atom in atoms for point in sites_of_atom[atom]}
        points.append(
            sorted(atoms | sites | {point for row in move for point in sites_of_row[row]})
        )
    in_order = [style for move in styles.values() for style in move.values()]
    moves = Moves(
        as_lists(list(move) for move in styles.values()),
        np.radians([style.offsets for style in in_order], dtype=np.float32).reshape(-1, 8),
        np.radians([style.noise for style in in_order], dtype=np.float32),
    )
    return moves, Reach(as_lists(points), as_lists(joints)), np.array(spans, np.int32)
