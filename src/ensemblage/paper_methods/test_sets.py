"""Divide the NOEs into test sets, so that no test restraint has a repeat in the working set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ensemblage.model.observations import Distances, Problem

Folds = list[NDArray[np.intp]]
"""Per data set, the test set of each restraint."""


def _anchors(problem: Problem) -> NDArray[np.intp]:
    """Map every point to the atom that stands for all that could be one measurement with it.

    That is the heavy atom which carries a proton, the first of a prochiral or aromatic pair, and
    the first of the copies in a symmetric oligomer.
    """
    molecule = problem.molecule
    anchors = np.arange(len(molecule.atom_names))
    for atom, other in [*molecule.bonds, *molecule.bonds[:, ::-1]]:
        if molecule.elements[atom] == "H":
            anchors[atom] = other
    twins = np.arange(len(anchors))
    for pairing in molecule.pairings:
        twins[anchors[list(pairing.second)]] = anchors[list(pairing.first)]
    chains = np.array([residue.chain for residue in molecule.residues])[molecule.residue_of]
    copies = np.arange(len(anchors))
    for first, *others in problem.symmetric_chains:
        for chain in others:
            copies[chains == chain] = np.flatnonzero(chains == first)
    anchors = copies[twins[anchors]]
    return np.append(anchors, anchors[[site.atoms[0] for site in problem.sites]])


def assign_folds(
    problem: Problem, datasets: Sequence[Distances], count: int, rng: np.random.Generator
) -> Folds:
    """Deal the distinct distances of all the data sets at random into `count` test sets."""
    anchors = _anchors(problem)
    numbers: dict[frozenset[tuple[int, ...]], int] = {}
    groups = []
    for data in datasets:
        pairs = np.split(np.sort(anchors[data.pairs], axis=1), data.starts[1:-1])
        keys = (frozenset(map(tuple, each.tolist())) for each in pairs)
        groups.append([numbers.setdefault(key, len(numbers)) for key in keys])
    dealt = rng.permutation(len(numbers)) % count
    return [dealt[each] for each in groups]


def without_fold(
    problem: Problem, datasets: Sequence[Distances], folds: Folds, fold: int
) -> Problem:
    """Give a test set no weight. Its distances are then still calculated, and exert no force."""
    working = {
        id(data): replace(data, weight=data.weight * (each != fold))
        for data, each in zip(datasets, folds, strict=True)
    }
    return replace(
        problem, datasets=tuple(working.get(id(data), data) for data in problem.datasets)
    )
