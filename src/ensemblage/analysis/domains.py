"""Well-defined domains: the parts of a molecule that are each alike in all models."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ensemblage.exhaustiveness.cores import SMALLEST_DOMAIN, find_cores, fluctuations
from ensemblage.exhaustiveness.superpose import Floats, superpose, superpose_on_mean
from ensemblage.model.observations import Distances, Indices, Problem
from ensemblage.model.sequence_separation import RANGES, point_residues, range_classes

RIGID_SPREAD = 1.0
"""Å of the trace's r.m.s. fluctuation that a further domain may have in its own frame."""
ATTACHED_SPREAD = 2.0
"""Å, likewise, in the frame of an earlier domain, up to which it is a part of that one."""
LEAST_WELL_DEFINED = 1 / 3
"""The share of the residues that must be well defined to judge convergence by them alone."""

_MOST_CUTS = 50
_MARGIN = 2  # Residues beside a domain that it still holds in place.


def find_domains(trace: Floats) -> list[NDArray[np.bool_]]:
    """Return masks over the trace atoms of (models, residues, 3), the best defined first."""
    domains: list[NDArray[np.bool_]] = []
    for core in find_cores(trace):
        for domain in domains:
            if _spread(trace, core, frame=domain) <= ATTACHED_SPREAD:
                domain |= core
                break
        else:
            # Scattered leftovers can superpose well by chance.
            stretch = ndimage.binary_erosion(core, np.ones(SMALLEST_DOMAIN)).any()
            if not domains or (stretch and _spread(trace, core, frame=core) <= RIGID_SPREAD):
                domains.append(core)
    return domains


def split_at_hinge(trace: Floats) -> list[NDArray[np.bool_]]:
    """Cut the chain where its two parts come out most rigid, and return the domains of each."""
    count = trace.shape[1]
    if count < 2 * SMALLEST_DOMAIN:
        return []
    cuts = np.unique(np.linspace(SMALLEST_DOMAIN, count - SMALLEST_DOMAIN, _MOST_CUTS, dtype=int))
    sides = [(np.arange(count) < cut, np.arange(count) >= cut) for cut in cuts]
    best = min(sides, key=lambda two: sum(e.sum() * _spread(trace, e, e) ** 2 for e in two))
    domains = []
    for side in best:
        for found in find_domains(trace[:, side])[:1]:
            domains.append(np.isin(np.arange(count), np.flatnonzero(side)[found]))
    return sorted(domains, key=lambda each: -each.sum())


def _spread(trace: Floats, points: NDArray[np.bool_], frame: NDArray[np.bool_]) -> float:
    reference = np.zeros(trace.shape[1:])
    reference[frame] = superpose_on_mean(trace[:, frame])[1]
    moved = superpose(trace, reference, subset=frame)
    return float(np.sqrt(np.square(fluctuations(moved[:, points])).mean()))


def _long_range_contacts(problem: Problem) -> tuple[Indices, Indices]:
    """Return the residue pairs of long-range and inter-chain distances, and their restraints."""
    residue_of = point_residues(problem.molecule, problem.sites)
    pairs, owners, count = [np.zeros((0, 2), np.int32)], [np.zeros(0, np.int32)], 0
    for data in problem.datasets:
        if isinstance(data, Distances):
            ends, sizes = residue_of[data.pairs], np.diff(data.starts)
            distant = range_classes(problem.molecule, ends, data.starts) >= RANGES.index("long")
            pairs.append(ends[np.repeat(distant, sizes)])
            owners.append(count + np.repeat(np.arange(distant.sum()), sizes[distant]))
            count += distant.sum()
    return np.concatenate(pairs), np.concatenate(owners)


def within_domains(problem: Problem, domains: Sequence[NDArray[np.int32]]) -> NDArray[np.bool_]:
    """Mark the long-range distances that can lie in one domain, or just beside it."""
    pairs, owners = _long_range_contacts(problem)
    inside = np.zeros(len(pairs), bool)
    for domain in domains:
        near = np.add.outer(domain, np.arange(-_MARGIN, _MARGIN + 1))
        inside |= np.isin(pairs, near).all(axis=1)
    return np.bincount(owners, inside) > 0
