"""The wwPDB's classes of distance restraints, by how far apart in sequence their atoms lie."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ensemblage.model.observations import Distances, Indices, Problem, Site
from ensemblage.molecule.molecule import Molecule

RANGES = ("intra-residue", "sequential", "medium", "long", "inter-chain")
LONGEST_NOE = 10.0
"""Å: the loosest limit of an NOE between two protons. A longer one tells of no contact."""
_SEPARATIONS = (1, 2, 5)  # At which sequential, medium and long range begin.
_HELD_BEYOND = 2  # Residues. NOEs between closer ones are seen in random coils too.


def point_residues(molecule: Molecule, sites: Sequence[Site]) -> Indices:
    """Return the residue of every atom, and then of every site."""
    return np.append(molecule.residue_of, molecule.residue_of[[site.atoms[0] for site in sites]])


def range_classes(molecule: Molecule, residue_pairs: Indices, starts: Indices) -> Indices:
    """Return an index into RANGES per restraint. An ambiguous one takes its shortest range."""
    chains = np.array([residue.chain for residue in molecule.residues])
    # Residues that a gap leaves out still count towards the separation.
    numbers = np.array([residue.number for residue in molecule.residues])
    gaps = np.array([residue.gap for residue in molecule.residues])
    places = np.cumsum(np.where(gaps, np.maximum(np.diff(numbers, prepend=0), 2), 1))
    first, second = residue_pairs.T
    classes = np.digitize(abs(places[first] - places[second]), _SEPARATIONS)
    classes[chains[first] != chains[second]] = RANGES.index("inter-chain")
    return np.minimum.reduceat(classes, starts[:-1]).astype(np.int32)


def restrained_residues(problem: Problem) -> NDArray[np.bool_]:
    """Mark the residues that a restraint puts in contact with a distant one, and single gaps."""
    held = np.zeros(len(problem.molecule.residues), bool)
    residue_of = point_residues(problem.molecule, problem.sites)
    for data in problem.datasets:
        if isinstance(data, Distances):
            ends = residue_of[data.pairs]
            separation = np.minimum.reduceat(abs(ends[:, 0] - ends[:, 1]), data.starts[:-1])
            measured = data.model == "target"
            length = data.target if measured else np.where(data.upper > 0, data.upper, data.target)
            contact = (length <= LONGEST_NOE) | (data.model == "intensity")
            held[ends[np.repeat(contact & (separation > _HELD_BEYOND), np.diff(data.starts))]] = (
                True
            )
    held[1:-1] |= held[:-2] & held[2:]
    return held
