"""The prior that the chains of a symmetric oligomer are alike, as equalities of trace distances.

Distances within each copy match those within the next. In a dimer, each distance from one chain
to the other also matches its reverse, which makes the two-fold axis (Nilges 1993). Symmetry holds
for the average structure, so disordered residues, which no restraint holds, are left free.
"""

from itertools import pairwise

import numpy as np

from ensemblage.model.observations import Problem
from ensemblage.model.sequence_separation import restrained_residues
from ensemblage.model.springs import Springs
from ensemblage.model.term import Prior
from ensemblage.model.workspace import GEOMETRY

ASYMMETRY = 0.5
"""Å: the deviation of the difference between two distances that symmetry relates."""

_PARTNERS = (1 / 7, 1 / 3)  # Each residue is compared with those this far along the chain.


def symmetry_priors(problem: Problem) -> list[Prior]:
    molecule, springs = problem.molecule, []
    trace = molecule.trace_atoms
    chains = np.array([residue.chain for residue in molecule.residues])[molecule.residue_of[trace]]
    for group in problem.symmetric_chains:
        copies = np.array([trace[chains == chain] for chain in group])
        copies = copies[:, restrained_residues(problem)[molecule.residue_of[copies]].any(axis=0)]
        for share in _PARTNERS:
            partners = np.roll(copies, 1 + int(share * copies.shape[1]), axis=1)
            for one, other in pairwise(range(len(group))):
                springs.append([copies[one], partners[one], copies[other], partners[other]])
            if len(group) == 2:
                springs.append([copies[0], partners[1], copies[1], partners[0]])
    if not springs:
        return []
    atoms = np.hstack(springs).T
    return [Springs(GEOMETRY, atoms, np.zeros(len(atoms)), np.full(len(atoms), ASYMMETRY))]
