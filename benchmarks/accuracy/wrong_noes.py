"""Reassign long-range NOEs at random, and tell which of them the true fold cannot meet."""

from dataclasses import replace

import numpy as np

from ensemblage.analysis.goodness import first_copies
from ensemblage.model.observations import Distances
from ensemblage.model.sequence_separation import RANGES, point_residues, range_classes
from ensemblage.workflows.simulation.generators import summed_distances

SHARE = 0.1
IMPOSSIBLE_BY = 2.0
"""Å beyond its upper limit, or else its target, in every model from the untouched data."""
_LONG = RANGES.index("long")


def _ends(pairs, residue_of):
    """Return the points on either side of a restraint's first assignment."""
    own = pairs[(residue_of[pairs] == residue_of[pairs[0]]).all(axis=1)]
    return np.unique(own[:, 0]), np.unique(own[:, 1])


def _reassigned(problem, data, rng):
    molecule, residue_of = problem.molecule, point_residues(problem.molecule, problem.sites)
    pairs, copies = np.split(data.pairs, data.starts[1:-1]), first_copies(problem, data)
    distant = range_classes(molecule, residue_of[data.pairs], data.starts) >= _LONG
    candidates = np.unique(copies[distant])
    signals = [end for index in candidates for end in _ends(pairs[index], residue_of)]
    wrong = rng.choice(candidates, round(SHARE * len(candidates)), replace=False)
    for index in wrong:
        kept, old = (_ends(pairs[index], residue_of)[side] for side in rng.permutation(2))
        for other in (signals[each] for each in rng.permutation(len(signals))):
            new = np.array([(first, second) for first in kept for second in other], np.int32)
            far = range_classes(molecule, residue_of[new], np.array([0, len(new)]))[0] >= _LONG
            if far and residue_of[other[0]] != residue_of[old[0]]:
                break
        for copy in np.flatnonzero(copies == index):
            pairs[copy] = new
    starts = np.cumsum([0, *map(len, pairs)], dtype=np.int32)
    return replace(data, pairs=np.vstack(pairs), starts=starts), np.isin(copies, wrong)


def reassign(problem, seed):
    """Give a share of the long-range NOEs one other partner, from among those of the rest.

    Return the new problem, and which rows of its restraints.csv were changed.
    """
    rng = np.random.default_rng(seed)
    datasets, changed = zip(
        *(
            _reassigned(problem, data, rng)
            if isinstance(data, Distances) and data.model != "link"
            else (data, np.zeros(len(data), bool))
            for data in problem.datasets
        ),
        strict=True,
    )
    return replace(problem, datasets=datasets), np.concatenate(changed)


def impossible(problem, models, numbers):
    """Mark the distances between residues of these numbers that are far too long in every model."""
    molecule = problem.molecule
    sites = [models[:, list(site.atoms)].mean(axis=1, keepdims=True) for site in problem.sites]
    points = np.concatenate([models, *sites], axis=1)
    ordered = np.array([residue.number in numbers for residue in molecule.residues])
    ordered = ordered[point_residues(molecule, problem.sites)]
    marks = []
    for data in problem.datasets:
        marks.append(np.zeros(len(data), bool))
        if isinstance(data, Distances):
            least = np.min([summed_distances(each, data.pairs, data.starts) for each in points], 0)
            limit = np.where(np.isnan(data.upper), data.target, data.upper)
            held = np.logical_and.reduceat(ordered[data.pairs].all(axis=1), data.starts[:-1])
            marks[-1] = held & (least > limit + IMPOSSIBLE_BY)
    return np.concatenate(marks)
