"""Choose which half of each prochiral pair, and which side of each ring, bears which label.

Positions are (points, 3, models): the atoms, then the sites.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ensemblage.datatypes.distance import DISTANCE
from ensemblage.model import distances
from ensemblage.model.dihedrals import INITIAL_SIGMA
from ensemblage.model.observations import Dihedrals, Distances, Indices, Problem, Values
from ensemblage.molecule.measure import dihedrals

Flags = NDArray[np.bool_]

_MOST_SWEEPS = 10


class Alternatives(NamedTuple):
    """The positions of all points under either labelling."""

    straight: Values
    swapped: Values
    pairing: Indices
    """Per point, the pairing that chooses between the two, or −1."""

    def positions(self, swaps: Flags) -> Values:
        """Place the points, given (pairings, models) or, for all models alike, (pairings, 1)."""
        floats = np.flatnonzero(self.pairing >= 0)
        positions = self.straight.copy()
        chosen = swaps[self.pairing[floats], None]
        positions[floats] = np.where(chosen, self.swapped[floats], self.straight[floats])
        return positions


def alternatives(problem: Problem, models: NDArray[np.floating], *, rings: bool) -> Alternatives:
    """Place the points of (models, atoms, 3). With `rings`, aromatic rings may turn over too."""
    atoms = models.transpose(1, 2, 0).astype(float)
    straight = np.concatenate([atoms, np.zeros((len(problem.sites), *atoms.shape[1:]))])
    swapped, pairing = straight.copy(), np.full(len(straight), -1, np.int32)
    for index, (kind, first, second) in enumerate(problem.molecule.pairings):
        if rings and kind == "ring":
            swapped[[*first, *second]], pairing[[*first, *second]] = atoms[[*second, *first]], index
    for point, site in enumerate(problem.sites, len(atoms)):
        straight[point] = atoms[list(site.atoms)].mean(axis=0)
        swapped[point] = atoms[list(site.swapped or site.atoms)].mean(axis=0)
        pairing[point] = site.pairing
    return Alternatives(straight, swapped, pairing)


def summed_distances(data: Distances, positions: Values, chosen: Flags | None = None) -> Values:
    """Return (restraints, models) in Å, of all restraints or the chosen ones."""
    pairs, sizes = data.pairs, np.diff(data.starts)
    if chosen is not None:
        pairs, sizes = pairs[np.repeat(chosen, sizes)], sizes[chosen]
    squares = np.square(positions[pairs[:, 0]] - positions[pairs[:, 1]]).sum(axis=1)
    with np.errstate(divide="ignore"):  # Atoms may coincide in somebody's models.
        return np.add.reduceat(squares**-3, np.cumsum(sizes) - sizes) ** (-1 / 6)


def angle_violations(data: Dihedrals, positions: Values) -> Values:
    """Return by how many radians each angle (restraints, models) lies outside its range."""
    offset = dihedrals(positions.transpose(2, 0, 1), data.atoms).T - data.centre[:, None]
    return np.maximum(abs((offset + np.pi) % (2 * np.pi) - np.pi) - data.half_width[:, None], 0)


class _DistanceCosts:
    """The squared misfits of the data set's likelihood, in units of a typical σ."""

    def __init__(self, data: Distances, problem: Problem) -> None:
        (likelihood,) = DISTANCE.likelihoods([data], problem.molecule, outliers=False)
        assert isinstance(likelihood, distances.Lognormal | distances.Bounded)
        self.data, self.likelihood = data, likelihood
        self.points, self.starts = data.points()
        self.log_calibration: Values | float = 0.0

    def calibrate(self, positions: Values) -> None:
        if isinstance(self.likelihood, distances.Lognormal):
            excess = self._excess(positions, np.ones(len(self.data), bool))
            self.log_calibration = np.average(excess, axis=0, weights=self.data.weight)

    def _excess(self, positions: Values, chosen: Flags) -> Values:
        limits = self.likelihood.log_lower[chosen, None], self.likelihood.log_upper[chosen, None]
        lengths = np.log(summed_distances(self.data, positions, chosen).clip(np.finfo(float).eps))
        return lengths - np.clip(lengths, *limits)

    def __call__(self, positions: Values, chosen: Flags) -> Values:
        excess = self._excess(positions, chosen) - self.log_calibration
        return np.square(excess / self.likelihood.initial[0])


class _AngleCosts:
    """Likewise. Of the labels, only those of rings can change an angle."""

    def __init__(self, data: Dihedrals) -> None:
        self.data = data
        self.points, self.starts = data.atoms.ravel(), 4 * np.arange(len(data) + 1)

    def calibrate(self, positions: Values) -> None:
        """Angles have no calibration."""

    def __call__(self, positions: Values, chosen: Flags) -> Values:
        return np.square(angle_violations(self.data, positions)[chosen] / INITIAL_SIGMA)


def best_swaps(problem: Problem, points: Alternatives, common: Flags | None = None) -> Flags:
    """Swap pairs one at a time while that improves the fit, and return (pairings, models).

    Given a start (pairings, 1) in `common`, all models must share their labels.
    """
    count = len(problem.molecule.pairings)
    swaps = np.zeros((count, points.straight.shape[2]), bool) if common is None else common.copy()
    terms = [
        _DistanceCosts(data, problem) if isinstance(data, Distances) else _AngleCosts(data)
        for data in problem.datasets
        if isinstance(data, Distances | Dihedrals)
    ]
    # Per term, (pairings, restraints): whether the restraint names the pair.
    names = [_incidence(points.pairing[term.points], term.starts, count) for term in terms]
    rounds = _unrelated(names, count)

    def costs(pairings: Sequence[int]) -> Values:
        positions = points.positions(swaps)
        total = np.zeros((len(pairings), positions.shape[2]))
        for term, named in zip(terms, names, strict=True):
            if (chosen := named[pairings].sum(axis=0) > 0).any():
                total += named[pairings][:, chosen] @ term(positions, chosen)
        return total if common is None else total.sum(axis=1, keepdims=True)

    for _ in range(_MOST_SWEEPS):
        earlier = swaps.copy()
        for term in terms:
            term.calibrate(points.positions(swaps))
        for pairings in rounds:
            before = costs(pairings)
            swaps[pairings] ^= True
            swaps[pairings] ^= costs(pairings) >= before
        if (swaps == earlier).all():
            break
    return swaps


def _incidence(pairings: Indices, starts: NDArray[np.integer], count: int) -> sparse.csr_array:
    table = (np.ones(len(pairings)), pairings % (count + 1), starts)
    named = sparse.csr_array(table, shape=(len(starts) - 1, count + 1)).T.tocsr()
    return (named[:count] > 0).astype(float)


def _unrelated(names: Sequence[sparse.csr_array], count: int) -> list[list[int]]:
    """Group the pairings so that no two of a group share a restraint, and all can swap at once."""
    shared = sum((named @ named.T for named in names), sparse.csr_array((count, count)))
    groups: dict[int, list[int]] = {}
    group_of: dict[int, int] = {}
    for pairing, others in enumerate(shared.tolil().rows):
        if others:
            taken = {group_of.get(other) for other in others}
            group_of[pairing] = next(each for each in range(len(others) + 1) if each not in taken)
            groups.setdefault(group_of[pairing], []).append(pairing)
    return list(groups.values())
