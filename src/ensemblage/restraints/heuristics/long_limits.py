"""Distances beyond the reach of an NOE: from spin labels or cross-links, or no limits at all."""

from collections.abc import Sequence

import numpy as np

from ensemblage.model.sequence_separation import LONGEST_NOE
from ensemblage.restraints.input_log import Fault, InputLog
from ensemblage.restraints.list_conventions import ARIA_WIDTH
from ensemblage.restraints.points import Points
from ensemblage.restraints.resolved import ResolvedRestraint
from ensemblage.text import counted

LONG_LIMITS = "limits beyond NOE reach"
"""The name of their data set."""
CONTACT = 2.5
"""Å. A lower limit up to this only keeps the atoms apart."""
_GROUP_CORRECTIONS = 3.0  # Å: what an NOE's limit may have gained for groups of protons.
_ROUNDING = 0.2  # Å, of ARIA's limits.
_OFF_CENTRE = 3.5  # Å: the farthest that a group's centre, or its other label, is from one atom.


def is_long(entry: ResolvedRestraint, points: Points) -> bool:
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


def keep_long_limits(
    long: Sequence[ResolvedRestraint], list_size: int, points: Points, input_log: InputLog
) -> None:
    """Give a list's long distances a set of their own, and set aside those that limit nothing.

    A list that has nothing else keeps them, so that a calculation can sample the prior.
    """
    name = long[0].list_name
    vacuous = set()
    for entry, reach in zip(long, _reaches(long, points), strict=True):
        target, lower, upper = (value or 0.0 for value in entry.values)
        if lower > reach:
            reason = f"the chain cannot hold these atoms {lower:g} Å apart"
            input_log.faults.append(Fault(entry.source, f"{reason}; was a decimal point lost?"))
        elif lower <= CONTACT and (upper or target) >= reach:
            vacuous.add(entry)
    if len(vacuous) == list_size:
        input_log.notes.append(
            f"{name}: no conformation can exceed these limits, so they say nothing."
        )
        vacuous = set()
    elif kept := len(long) - len(vacuous):
        input_log.notes.append(
            f"{name}: the limits of {counted(kept, 'restraint')} lie beyond the reach of an NOE, "
            "and are used as plain limits in a data set of their own."
        )
    for entry in long:
        if entry in vacuous:
            reason = "no conformation can exceed their limits, which may have lost a decimal point"
            input_log.skip(name, entry.source, reason)
        else:
            entry.model, entry.dataset = "link", LONG_LIMITS


def _reaches(entries: Sequence[ResolvedRestraint], points: Points) -> list[float]:
    """Return for each restraint a distance that it cannot exceed: that along the bonds."""
    # Few files have long limits, and SciPy takes longer to import than most take to read.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    molecule, count = points.molecule, points.atom_count
    first, second = molecule.bonds.T
    lengths = np.linalg.norm(molecule.coordinates[first] - molecule.coordinates[second], axis=1)
    bonds = coo_array((lengths, (first, second)), shape=(count, count)).tocsr()
    reaches = []
    for entry in entries:
        # A sum over several pairs is shorter than any one of them.
        start, end = (points.sites[point].atoms[0] for point in entry.points[0])
        slack = _OFF_CENTRE * sum(point >= count for point in entry.points[0])
        reaches.append(dijkstra(bonds, directed=False, indices=start)[end] + slack)
    return reaches
