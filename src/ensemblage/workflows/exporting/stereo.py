"""Choose which half of each unassigned prochiral pair is called x.

To NEF the choice means nothing. But the wwPDB's validation takes x as the first atom (HB2, CD1) in
every model, and an arbitrary choice makes it report violations that the models do not have.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ensemblage.assessment.superpose import Floats
from ensemblage.formats.nmr.records import Shift, ShiftList
from ensemblage.model.observations import Distances, Problem
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.names import select_atoms
from ensemblage.workflows.structures import evenly

_MOST_MODELS = 100
_MOST_SWEEPS = 10
_OTHER_LETTER = str.maketrans("xy", "yx")


class Labels:
    """All the distances of a problem, under labels that hold for every model."""

    def __init__(self, problem: Problem, models: Floats) -> None:
        self.problem, atoms = problem, models.shape[1]
        sets = [data for data in problem.datasets if isinstance(data, Distances)]
        self.pairs = np.vstack([np.zeros((0, 2), int), *(data.pairs for data in sets)])
        sizes = np.concatenate([np.zeros(0, int), *(np.diff(data.starts) for data in sets)])
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.target, self.lower, self.upper = (
            np.concatenate([[], *(getattr(data, name) for data in sets)])[:, None]
            for name in ("target", "lower", "upper")
        )
        places = models[evenly(len(models), _MOST_MODELS)].swapaxes(0, 1)
        sides = [(site.atoms, site.swapped or site.atoms) for site in problem.sites]
        self.places = np.array(
            [[*places, *(places[list(each[i])].mean(axis=0) for each in sides)] for i in (0, 1)]
        )
        self.pairing = np.array([-1] * atoms + [site.pairing for site in problem.sites])
        self.swapped = np.zeros(len(self.pairing), int)

    def _excess(self, rows: NDArray[np.intp], *, targets: bool) -> Floats:
        """Return (restraints, models) in Å, for rows that hold all the pairs of some restraints."""
        first, second = (self.places[self.swapped[ends], ends] for ends in self.pairs[rows].T)
        chosen, starts = np.unique(self.owners[rows], return_index=True)
        lengths = np.add.reduceat(np.square(first - second).sum(axis=2) ** -3, starts) ** (-1 / 6)
        lower, upper = self.lower[chosen], self.upper[chosen]
        if targets:
            upper = np.where(np.isnan(upper), self.target[chosen], upper)
        return np.fmax(np.fmax(lower - lengths, lengths - upper), 0)

    def violated(self, by: float) -> float:
        """Count per model the limits that are missed by more than this."""
        excess = self._excess(np.arange(len(self.pairs)), targets=False)
        return float((excess > by).sum() / excess.shape[1])

    def choose(self) -> set[int]:
        """Exchange pairs one at a time while that helps, and return the pairings exchanged."""
        trials = []
        for pairings in _copies(self.problem):
            points = np.isin(self.pairing, pairings)
            touched = self.owners[points[self.pairs].any(axis=1)]
            trials.append((points, np.flatnonzero(np.isin(self.owners, touched))))
        for _ in range(_MOST_SWEEPS):
            earlier = self.swapped.copy()
            for points, rows in trials:
                before = self._excess(rows, targets=True).sum()
                self.swapped[points] ^= 1
                if self._excess(rows, targets=True).sum() >= before:
                    self.swapped[points] ^= 1
            if (self.swapped == earlier).all():
                break
        return set(self.pairing[self.swapped == 1].tolist())


def _copies(problem: Problem) -> list[list[int]]:
    """Group the floating pairings. Symmetric chains share their shifts, and so their labels."""
    molecule = problem.molecule
    original = {chain: group[0] for group in problem.symmetric_chains for chain in group}
    starts = {each.chain: index for index, each in reversed(list(enumerate(molecule.residues)))}
    groups: dict[Hashable, list[int]] = {}
    for pairing in sorted({site.pairing for site in problem.sites} - {-1}):
        atom = molecule.pairings[pairing].first[0]
        index = molecule.residue_of[atom]
        chain = molecule.residues[index].chain
        key = original.get(chain, chain), index - starts[chain], molecule.atom_names[atom]
        groups.setdefault(key, []).append(pairing)
    return list(groups.values())


def exchange_sites(problem: Problem, pairings: set[int]) -> Problem:
    sites = (
        site._replace(atoms=site.swapped, swapped=site.atoms) if site.pairing in pairings else site
        for site in problem.sites
    )
    return replace(problem, sites=tuple(sites))


def exchange_shifts(
    molecule: Molecule, lists: Sequence[ShiftList], pairings: set[int]
) -> tuple[ShiftList, ...]:
    """Rename shifts as the restraints were, so that x still means one resonance throughout."""
    index_of: dict[object, int] = {
        (each.chain, each.number, each.insertion): i for i, each in enumerate(molecule.residues)
    }

    def renamed(shift: Shift) -> Shift:
        name = shift.atom.name or ""
        found = select_atoms(molecule, index_of[shift.atom[:3]], name, "nef")
        if not found or found.assigned or found.pairing not in pairings:
            return shift
        return shift._replace(atom=shift.atom._replace(name=name.translate(_OTHER_LETTER)))

    return tuple(each._replace(shifts=tuple(map(renamed, each.shifts))) for each in lists)
