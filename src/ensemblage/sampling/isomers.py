"""What the NOEs across a proline's peptide bond say about its isomer, before anything is folded.

A folded chain cannot turn that bond over, and a hot one barely feels the one or two restraints that
tell, such as Hα–Hα. So annealing asks them first.
"""

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.types import LANES
from ensemblage.model.distances import Bounded, Lognormal
from ensemblage.model.outliers import without_outliers
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.sequence_separation import point_residues
from ensemblage.model.term import Values

_ROUNDS = 8  # Of LANES random chains: enough to find the reach of a distance over three torsions.


def peptide_bonds(posterior: Posterior) -> tuple[NDArray[np.intp], NDArray[np.intp], Values]:
    """Return each ω's joint, its residue, and 1 if it is cis, 0 if trans, or NaN if undecided."""
    molecule, tree = posterior.problem.molecule, posterior.tree
    chosen = molecule.torsions_of_kind("peptide")
    residues = np.array([molecule.torsions[index].residue for index in chosen], np.intp)
    cis = np.array([molecule.residues[residue].cis for residue in residues], float)
    return tree.joints_of_torsions()[chosen], residues, cis


def evidence_for_cis(batch: Batch, rng: np.random.Generator) -> Values:
    """Return per residue, in kT, the misfit that a trans bond before it cannot avoid, less cis's.

    Each restraint is allowed its own best conformation. This overwrites the batch's joints.
    """
    problem, state = batch.posterior.problem, batch.workspace.state
    joints = peptide_bonds(batch.posterior)[0]
    residue_of = point_residues(problem.molecule, problem.sites)
    plain = [(without_outliers(each), own, ln) for each, own, ln in batch.nuisance]
    sets = [each for each in plain if isinstance(each[0], Lognormal | Bounded)]
    evidence = np.zeros(len(problem.molecule.residues))
    for omega, sign in ((np.pi, 1), (0, -1)):
        seen: list[list[Values]] = [[] for _ in sets]
        for _ in range(_ROUNDS):
            size = batch.posterior.tree.size
            state[:size], state[joints] = rng.uniform(-np.pi, np.pi, (size, LANES)), omega
            batch.evaluate()
            for distances, (_, _, predicted) in zip(seen, sets, strict=True):
                distances.append(predicted.copy())
        for distances, (likelihood, _, _) in zip(seen, sets, strict=True):
            assert isinstance(likelihood, Lognormal | Bounded)
            reached, data = np.hstack(distances), likelihood.data
            too_far = reached.min(axis=1) - likelihood.log_upper
            gap = np.maximum(too_far, 0) / likelihood.initial[0]
            ends, firsts = residue_of[data.pairs].ravel(), 2 * data.starts[:-1]
            last = np.maximum.reduceat(ends, firsts)
            across = (last - np.minimum.reduceat(ends, firsts) == 1) & (data.weight > 0)
            np.add.at(evidence, last[across], sign * gap[across] ** 2 / 2)
    return evidence
