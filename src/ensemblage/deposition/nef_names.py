"""NEF's names for atoms and groups. Each is checked by reading it, so it means just these atoms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ensemblage.formats.nmr.records import AtomPattern
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.names import select_atoms

Atoms = frozenset[int]


def pattern(molecule: Molecule, residue: int, name: str) -> AtomPattern:
    found = molecule.residues[residue]
    return AtomPattern(found.chain, found.number, found.insertion, found.name, name)


def atom_pattern(molecule: Molecule, atom: int) -> AtomPattern:
    return pattern(molecule, molecule.residue_of[atom], molecule.atom_names[atom])


class Names:
    def __init__(self, molecule: Molecule) -> None:
        self.molecule = molecule
        self._groups: dict[tuple[int, bool], list[tuple[Atoms, str]]] = {}

    def groups(self, residue: int, floating: bool) -> list[tuple[Atoms, str]]:
        """Return a residue's wildcards, or its x and y names, the largest groups first."""
        if (residue, floating) not in self._groups:
            names = self.molecule.residue_atoms[residue]
            # No H% for an amino terminus, nor O%: the wwPDB would take one atom for the group.
            stems = {name[:-cut] for name in names for cut in (1, 2) if len(name) > cut + 1}
            endings = ("x", "y", "x%", "y%") if floating else ("%",)
            found: dict[Atoms, str] = {}
            # Of two names for one group, the longer is the usual: HG2% and not HG% for threonine.
            for stem in sorted(stems, key=lambda stem: (-len(stem), stem)):
                for name in (stem + ending for ending in endings):
                    chosen = select_atoms(self.molecule, residue, name, "nef")
                    if chosen and (not chosen.assigned if floating else len(chosen.atoms) > 1):
                        found.setdefault(frozenset(chosen.atoms), name)
            self._groups[residue, floating] = sorted(found.items(), key=lambda each: -len(each[0]))
        return self._groups[residue, floating]

    def cover(self, atoms: Iterable[int], floating: bool = False) -> Iterator[AtomPattern]:
        """Name atoms in as few words as will do; if `floating`, as halves of unassigned pairs."""
        by_residue: dict[int, set[int]] = defaultdict(set)
        for atom in sorted(atoms):
            by_residue[int(self.molecule.residue_of[atom])].add(atom)
        for residue, left in by_residue.items():
            for group, name in self.groups(residue, floating):
                if group <= left:
                    left -= group
                    yield pattern(self.molecule, residue, name)
            yield from (atom_pattern(self.molecule, atom) for atom in sorted(left))
