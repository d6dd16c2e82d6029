"""The torsion moves that carry a molecule over barriers which dynamics rarely crosses.

A move adds to each of a few angles an offset from a set that is symmetric about zero, and some
noise, so it is its own reverse. There are three sorts: a side chain, with its ring flips and
stereo swaps; a residue of a tail; and the flip of a peptide plane, after which the neighbouring
torsions are adjusted so that the rest of the molecule stays where it was.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ensemblage.lanes.vector import Indices, LaneArray32
from ensemblage.model.observations import Problem
from ensemblage.model.workspace import FIRST_LOCAL, MoveFootprint, RaggedIndices, as_ragged
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.tree import Tree

LARGEST_PIVOT = 120
"""Atoms. Pivots are for tails; swinging more than this about one bond never succeeds."""


class _Style(NamedTuple):
    """How one angle takes part in a move, in degrees."""

    offsets: tuple[int, ...] = (0,) * 8
    noise: float = 0
    """The widest that a try may get, either way."""
    crank: float = 0
    """Times one number from −1 to 1 that the whole move shares."""
    compliance: float = 0
    """How readily it yields to close the chain again."""


_STAGGERED = _Style((0, 0, 0, 0, 120, 120, -120, -120), 35)
_FLAT = _Style((0, 0, 0, 0, 180, 180, 90, -90), 45)
_HALF_TURN = _Style((0, 0, 0, 0, 180, 180, 180, 180))
_PUCKER = _Style((70, -70) * 4, 15)
_PIVOT = _Style((0, 0, 0, 180, 60, -60, 150, -150), 35)
_OUTER, _INNER, _OMEGA = (
    _Style(noise=15, compliance=10),
    _Style(noise=30, compliance=18),
    _Style(noise=8, compliance=6),
)
_FAR = _Style(noise=6, compliance=7)
_FLIP = (
    *((-2, "phi", _FAR), (-2, "psi", _FAR), (-1, "omega", _OMEGA)),
    *((-1, "phi", _OUTER), (-1, "psi", _OUTER), (0, "omega", _OMEGA), (0, "phi", _INNER)),
    (0, "psi", _Style(noise=30, crank=180, compliance=18)),
    (1, "omega", _OMEGA),
    (1, "phi", _Style(noise=30, crank=-180, compliance=18)),
    *((1, "psi", _INNER), (2, "omega", _OMEGA), (2, "phi", _OUTER), (2, "psi", _OUTER)),
    *((3, "omega", _OMEGA), (3, "phi", _FAR), (3, "psi", _FAR)),
)
"""The torsions around the peptide bond that follows residue 0."""

WINDOW = len(_FLIP)
_CRANKED_PHI = 9
_RING_PHI = _Style(noise=12, compliance=8)


class Moves(NamedTuple):
    rows: RaggedIndices
    """Per move, the rows of the state that it changes. Move m has the scope FIRST_LOCAL + m."""
    offsets: LaneArray32
    noise: LaneArray32
    crank: LaneArray32
    compliance: LaneArray32
    """These four, in radians, follow `rows.items`."""
    ends: Indices
    """(flips, 2): the frames that must keep their relation. Flips are the first moves."""


class _Move(NamedTuple):
    styles: dict[int, _Style]
    """By row of the state, in increasing order."""
    frames: list[int]
    """Those that move."""


def find_moves(
    problem: Problem, tree: Tree, switches: Indices
) -> tuple[Moves, MoveFootprint, Indices]:
    """Return the moves, what they reach, and per scope the span of joints to place anew.

    `switches` gives each site's row of the state.
    """
    molecule = problem.molecule
    flips = list(_flips(molecule, tree))
    moves = [move for move, _ in flips] + list(_rotamers_and_pivots(problem, tree, switches))
    sites_of_row, sites_of_atom = defaultdict(list), defaultdict(list)
    for point, site in enumerate(problem.sites, len(molecule.atom_names)):
        sites_of_row[switches[point - len(molecule.atom_names)]].append(point)
        for atom in site.atoms + site.swapped:
            sites_of_atom[atom].append(point)
    spans, points = [(0, tree.size)] * FIRST_LOCAL, []
    for move in moves:
        joints = [frame - 1 for frame in move.frames] + [r for r in move.styles if r < tree.size]
        spans.append((min(joints), max(joints) + 1) if joints else (0, 0))
        atoms = [atom for frame in move.frames for atom in tree.carried_by(frame).tolist()]
        sites = {point for atom in atoms for point in sites_of_atom[atom]}
        points.append(sorted([*atoms, *sites.union(*(sites_of_row[row] for row in move.styles))]))
    styles = [style for move in moves for style in move.styles.values()]
    offsets, noise, crank, compliance = (
        np.radians([style[field] for style in styles]).astype(np.float32) for field in range(4)
    )
    rows = as_ragged(list(move.styles) for move in moves)
    ends = np.array([ends for _, ends in flips], np.int32).reshape(-1, 2)
    table = Moves(rows, offsets.reshape(-1, 8), noise, crank, compliance, ends)
    return table, MoveFootprint(as_ragged(points), rows), np.array(spans, np.int32)


def _below(tree: Tree, joint: int) -> set[int]:
    return set(range(joint + 1, tree.end[joint] + 1))


def _rotamers_and_pivots(problem: Problem, tree: Tree, switches: Indices) -> Iterator[_Move]:
    molecule = problem.molecule
    neighbours = np.bincount(molecule.bonds.ravel(), minlength=len(molecule.atom_names))
    side_chains: dict[int, dict[int, _Style]] = defaultdict(dict)
    pivots: dict[int, dict[int, _Style]] = defaultdict(dict)
    joints = tree.joints_of_torsions().tolist()
    for torsion, kind, joint in zip(molecule.torsions, molecule.torsion_kinds, joints, strict=True):
        in_tail = tree.starts[tree.end[joint] + 1] - tree.starts[joint + 1] <= LARGEST_PIVOT
        if kind == "pucker":
            side_chains[torsion.residue][joint] = _PUCKER
        elif kind == "side chain":
            planar = 3 in neighbours[list(torsion.atoms[1:3])]
            side_chains[torsion.residue][joint] = _FLAT if planar else _STAGGERED
        elif in_tail and kind != "peptide":
            pivots[torsion.residue][joint] = _PIVOT
        elif in_tail and molecule.residues[torsion.residue].cis is None:
            pivots[torsion.residue][joint] = _HALF_TURN
    for site, row in zip(problem.sites, switches.tolist(), strict=True):
        if row >= 0:
            side_chains[molecule.residue_of[site.atoms[0]]][row] = _HALF_TURN
    for styles in [*side_chains.values(), *pivots.values()]:
        frames = set().union(*(_below(tree, row) for row in styles if row < tree.size))
        yield _Move(dict(sorted(styles.items())), sorted(frames))


def _flips(molecule: Molecule, tree: Tree) -> Iterator[tuple[_Move, tuple[int, int]]]:
    names = [(torsion.residue, torsion.name) for torsion in molecule.torsions]
    joint_of = dict(zip(names, tree.joints_of_torsions().tolist(), strict=True))
    for residue in range(len(molecule.residues)):
        path = [joint_of.get((residue + shift, name), -1) for shift, name, _ in _FLIP]
        if -1 in path:
            continue
        chosen = [
            _RING_PHI if name == "phi" and molecule.parents[residue + shift] == "PRO" else style
            for shift, name, style in _FLIP
        ]
        if chosen[_CRANKED_PHI] is _RING_PHI:
            continue
        styles = dict(sorted(zip(path, chosen, strict=True)))
        first, last = sorted([path[0], path[-1]])
        if last + 1 in _below(tree, first):
            frames = _below(tree, first) - _below(tree, last)
            yield _Move(styles, sorted(frames)), (tree.parent[first], last + 1)
        else:  # The window holds the root, which stays put while everything else moves.
            frames = set().union(*(_below(tree, joint) for joint in path))
            yield _Move(styles, sorted(frames)), (first + 1, last + 1)
