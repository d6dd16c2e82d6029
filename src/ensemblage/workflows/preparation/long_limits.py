"""Distances beyond the reach of an NOE: from spin labels or cross-links, or no limits at all."""

from collections.abc import Sequence

import numpy as np

from ensemblage.model.ranges import LONGEST_NOE
from ensemblage.workflows.preparation.entries import Entry
from ensemblage.workflows.preparation.ledger import Ledger, counted
from ensemblage.workflows.preparation.points import Points
from ensemblage.workflows.preparation.readings import ARIA_WIDTH

LONG_LIMITS = "limits beyond NOE reach"
"""The name of their data set."""
_GROUP_CORRECTIONS = 3.0  # Å: what an NOE's limit may have gained for groups of protons.
_ROUNDING = 0.2  # Å, of ARIA's limits.
_CONTACT = 2.5  # Å. A lower limit up to this only keeps the atoms apart.
_OFF_CENTRE = 3.5  # Å: the farthest that a group's centre, or its other label, is from one atom.


def is_long(entry: Entry, points: Points) -> bool:
    """Whether a distance is too long to be an NOE."""
    target, lower, upper = (value or 0.0 for value in entry.values)
    sites = [points.sites[point] for point in entry.points[0]]
    protons = all(points.molecule.elements[site.atoms[0]] == "H" for site in sites)
    groups = len(entry.points) > 1 or any(len(site.atoms) > 1 for site in sites)
    reach = LONGEST_NOE + _GROUP_CORRECTIONS * (protons and groups)
    # ARIA's upper limits grow with the square of the target, which is what was measured.
    if protons and abs(upper - target - ARIA_WIDTH * target**2) < _ROUNDING:
        upper = target
    return bool(max(target, lower, upper) > reach)


def keep_long_limits(long: Sequence[Entry], list_size: int, points: Points, ledger: Ledger) -> None:
    """Give a list's long distances a set of their own, and set aside those that limit nothing.

    A list that has nothing else keeps them, so that a calculation can sample the prior.
    """
    name = long[0].list_name
    vacuous = set(_vacuous(long, points))
    if len(vacuous) == list_size:
        ledger.notes.append(
            f"{name}: no conformation can exceed these limits, so they say nothing."
        )
        vacuous = set()
    elif kept := len(long) - len(vacuous):
        ledger.notes.append(
            f"{name}: the limits of {counted(kept, 'restraint')} lie beyond the reach of an NOE, "
            "and are used as plain limits in a data set of their own."
        )
    for entry in long:
        if entry in vacuous:
            reason = "no conformation can exceed their limits, which may have lost a decimal point"
            ledger.skip(name, entry.source, reason)
        else:
            entry.model, entry.dataset = "link", LONG_LIMITS


def _vacuous(entries: Sequence[Entry], points: Points) -> list[Entry]:
    """Return the restraints whose upper limit is longer than the path of bonds between its ends."""
    # Few files have long limits, and SciPy takes longer to import than most take to read.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    molecule, count = points.molecule, points.atom_count
    first, second = molecule.bonds.T
    lengths = np.linalg.norm(molecule.coordinates[first] - molecule.coordinates[second], axis=1)
    bonds = coo_array((lengths, (first, second)), shape=(count, count)).tocsr()
    vacuous = []
    for entry in entries:
        _, lower, upper = entry.values
        if upper and (lower or 0) <= _CONTACT:
            # A sum over several pairs is shorter than any one of them.
            start, end = (points.sites[point].atoms[0] for point in entry.points[0])
            slack = _OFF_CENTRE * sum(point >= count for point in entry.points[0])
            if dijkstra(bonds, directed=False, indices=start, limit=upper)[end] + slack <= upper:
                vacuous.append(entry)
    return vacuous
