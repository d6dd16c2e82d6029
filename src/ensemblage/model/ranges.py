"""The wwPDB's classes of distance restraints, by how far apart in sequence their atoms lie."""

from collections.abc import Sequence

import numpy as np

from ensemblage.model.observations import Indices, Site
from ensemblage.molecule.molecule import Molecule

RANGES = ("intra-residue", "sequential", "medium", "long", "inter-chain")
_SEPARATIONS = (1, 2, 5)  # At which sequential, medium and long range begin.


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
