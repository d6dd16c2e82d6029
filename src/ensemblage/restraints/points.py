"""Number the points that distances run between: atoms first, then sites."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ensemblage.model.observations import Site
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.names import AtomSelection, exchanged
from ensemblage.restraints.resolved import ResolvedRestraint

Pairs = tuple[tuple[int, ...], ...]


def pair_set(pairs: Iterable[Sequence[int]]) -> Pairs:
    """Return each pair once, in order, and none of a point with itself."""
    return tuple(sorted({(a, b) if a < b else (b, a) for a, b in pairs if a != b}))


class Points:
    """Gives equal sites the same number, so that restraints can be compared by their numbers."""

    def __init__(self, molecule: Molecule) -> None:
        self.molecule = molecule
        self.atom_count = len(molecule.atom_names)
        self.sites = [Site((atom,)) for atom in range(self.atom_count)]
        self._numbers = {(site.atoms, -1): number for number, site in enumerate(self.sites)}

    def point(self, atoms: tuple[int, ...], pairing: int = -1) -> int:
        """Return the centre of some atoms, which float with a pairing if one is given."""
        if (atoms, pairing) not in self._numbers:
            swapped = sorted(exchanged(self.molecule, AtomSelection(atoms, pairing=pairing)))
            self._numbers[atoms, pairing] = len(self.sites)
            self.sites.append(Site(atoms, tuple(swapped), pairing) if pairing >= 0 else Site(atoms))
        return self._numbers[atoms, pairing]

    def residue(self, point: int) -> int:
        return int(self.molecule.residue_of[self.sites[point].atoms[0]])

    def pairings(self, pairs: Pairs) -> set[int]:
        sites, count = self.sites, self.atom_count
        if len(sites) == count:
            return set()
        return {sites[point].pairing for pair in pairs for point in pair if point >= count} - {-1}

    def swapped(self, pairs: Pairs, pairing: int) -> Pairs:
        def swap(point: int) -> int:
            site = self.sites[point]
            return self.point(site.swapped, pairing) if site.pairing == pairing else point

        return pair_set((swap(a), swap(b)) for a, b in pairs)

    def fixed(self, pairs: Pairs, pairings: set[int]) -> Pairs:
        def fix(point: int) -> int:
            site = self.sites[point]
            return self.point(site.atoms) if site.pairing in pairings else point

        return pair_set((fix(a), fix(b)) for a, b in pairs)

    def normalised(self, pairs: Pairs) -> Pairs:
        """Write HBx-or-HBy as plain atoms, and let HB% float along with an HBx beside it."""
        pairings = self.pairings(pairs)
        if not pairings:
            return pairs
        halves = self.molecule.pairing_halves

        def join(point: int) -> int:
            pairing = halves.get(point, (-1, 0))[0]
            return self.point((point,), pairing) if pairing in pairings else point

        pairs = pair_set((join(a), join(b)) for a, b in pairs)
        return self.fixed(pairs, {each for each in pairings if self.swapped(pairs, each) == pairs})


def fix_indifferent_pairings(entries: Sequence[ResolvedRestraint], points: Points) -> None:
    """Drop the swaps that change nothing, as when CYANA has made the limits symmetric."""
    touching = defaultdict(list)
    for entry in entries:
        for pairing in points.pairings(entry.points):
            touching[pairing].append(entry)
    written = {(e.list_name, e.points, e.values) for some in touching.values() for e in some}
    indifferent = {
        pairing
        for pairing, some in touching.items()
        if all((e.list_name, points.swapped(e.points, pairing), e.values) in written for e in some)
    }
    for pairing in sorted(indifferent):
        for entry in touching[pairing]:
            entry.points = points.fixed(entry.points, {pairing})


def keep_used_sites(entries: Sequence[ResolvedRestraint], points: Points) -> tuple[Site, ...]:
    """Renumber the sites that the entries still use, in an order that no file's order affects."""
    count = points.atom_count
    used = {point for entry in entries for pair in entry.points for point in pair if point >= count}
    ordered = sorted(used, key=points.sites.__getitem__)
    number = {point: index for index, point in enumerate(ordered, count)}
    for entry in entries if used else ():
        entry.points = pair_set((number.get(a, a), number.get(b, b)) for a, b in entry.points)
    return tuple(points.sites[point] for point in ordered)
