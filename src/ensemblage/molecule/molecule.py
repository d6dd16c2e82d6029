"""A molecule: residues, atoms in standard geometry, and the torsions between its rigid groups."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.molecule.components import METALS
from ensemblage.molecule.polymer_types import PolymerType, TorsionKind, polymer_type


@dataclass(frozen=True)
class Residue:
    """One residue, under the user's chain name and number."""

    chain: str
    number: int
    name: str
    """Its code in the wwPDB component dictionary."""
    insertion: str = ""
    added: tuple[str, ...] = ()
    """Protons beyond the default form, such as HE2 of histidine."""
    removed: tuple[str, ...] = ()
    cis: bool | None = False
    """Whether the peptide bond before this residue is cis; None leaves it to the data."""
    gap: bool = False
    """Whether the chain is broken before this residue."""

    @property
    def label(self) -> str:
        return f"{self.chain}:{self.name}{self.number}{self.insertion}"

    @property
    def polymer(self) -> PolymerType | None:
        """The type of its chain. An ion has none."""
        return polymer_type(self.name)

    @property
    def is_ion(self) -> bool:
        return self.name in METALS


class Link(NamedTuple):
    """A covalent or metal bond besides those of the sequence. Residues are given by index."""

    first_residue: int
    first_atom: str
    second_residue: int
    second_atom: str


class Torsion(NamedTuple):
    """A rotatable bond. Turning the far group about the middle two atoms raises their dihedral."""

    name: str
    """One of its polymer type's torsions (omega is the bond before the residue), or rotor.

    A rotor is any other torsion: in a modified residue, or next to a link, a metal or a gap.
    """
    residue: int
    atoms: tuple[int, int, int, int]
    near: int
    far: int


class Closure(NamedTuple):
    """A distance that holds a link which no tree can: a disulfide, a cycle, a metal site."""

    first: int
    second: int
    distance: float
    deviation: float
    """Its standard deviation, in Å."""


class SwappablePair(NamedTuple):
    """Two sets of atoms whose names could be exchanged, such as HB2 and HB3."""

    kind: Literal["prochiral", "ring"]
    first: tuple[int, ...]
    second: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Molecule:
    """Atoms are ordered by residue; rigid groups joined by torsions form one tree per body."""

    residues: tuple[Residue, ...]
    atom_names: tuple[str, ...]
    elements: tuple[str, ...]
    residue_of: NDArray[np.int32]
    group_of: NDArray[np.int32]
    coordinates: NDArray[np.float64]
    """(atoms, 3) in Å: one conformation with standard lengths and angles."""
    bonds: NDArray[np.int32]
    """(bonds, 2): every covalent or metal bond, those held by closures included."""
    torsions: tuple[Torsion, ...]
    closures: tuple[Closure, ...]
    pairings: tuple[SwappablePair, ...]
    parents: tuple[str | None, ...] = ()
    """Per residue, the standard amino acid whose torsion preferences it shares, if any."""
    mirrored: tuple[bool, ...] = ()
    """Per residue, whether it is a D form, whose torsions are the negatives of its parent's."""

    @cached_property
    def residue_atoms(self) -> tuple[dict[str, int], ...]:
        """For each residue, the index of each of its atoms by name."""
        tables: tuple[dict[str, int], ...] = tuple({} for _ in self.residues)
        for atom, residue in enumerate(self.residue_of.tolist()):
            tables[residue][self.atom_names[atom]] = atom
        return tables

    @cached_property
    def pairing_halves(self) -> dict[int, tuple[int, int]]:
        """For each paired atom, the index of its pairing and its half, 0 or 1. None is in two."""
        return {
            atom: (index, half)
            for index, pairing in enumerate(self.pairings)
            for half, atoms in enumerate((pairing.first, pairing.second))
            for atom in atoms
        }

    def atom_index(self, residue_index: int, name: str) -> int:
        """The atom with this IUPAC name. Raises KeyError if the residue has none."""
        return self.residue_atoms[residue_index][name]

    @cached_property
    def trace_atoms(self) -> NDArray[np.intp]:
        """The atom that stands for each residue of a chain, such as Cα. A cap has none."""
        return np.flatnonzero(self._marked(lambda polymer: (polymer.trace_atom,)))

    @property
    def trace_label(self) -> str:
        """What to call the trace atoms in a sentence."""
        polymers = (residue.polymer for residue in self.residues)
        return "/".join(dict.fromkeys(each.trace_label for each in polymers if each))

    def backbone(self, residues: NDArray[np.integer] | None = None) -> NDArray[np.bool_]:
        """Mark the atoms to superpose on, such as N, CA and C, of some residues or of all."""
        marks = self._marked(lambda polymer: polymer.backbone)
        return marks if residues is None else marks & np.isin(self.residue_of, residues)

    @cached_property
    def main_chain(self) -> NDArray[np.bool_]:
        """Marks the atoms of chains that are in no side chain or base."""
        return self._marked(lambda polymer: polymer.main_chain)

    @cached_property
    def contact_atoms(self) -> list[int]:
        """The atom that stands for each residue in a contact map, such as Cβ or glycine's Cα."""
        branches = np.flatnonzero(self._marked(lambda polymer: (polymer.branch_atom,)))
        chosen = np.array([min(atoms.values()) for atoms in self.residue_atoms])
        for better in (self.trace_atoms, branches):
            chosen[self.residue_of[better]] = better
        return chosen.tolist()

    @property
    def backbone_donors(self) -> NDArray[np.int32]:
        """(donors, 2): each heavy atom and its hydrogen."""
        return self._pairs(lambda polymer, _: polymer.donors)

    @property
    def backbone_acceptors(self) -> NDArray[np.int32]:
        """(acceptors, 2): each atom that carries an acceptor, and the acceptor."""
        return self._pairs(lambda polymer, _: polymer.acceptors)

    @cached_property
    def equivalent_atoms(self) -> list[NDArray[np.int32]]:
        """Per ring or carboxylate, the (pairs, 2) of atoms that a half turn of it exchanges."""

        def charged(polymer: PolymerType, residue: Residue) -> list[tuple[str, str]]:
            pair = polymer.equivalent_atoms.get(residue.name)
            return [pair] if pair and not residue.added else []

        rings: dict[int, list[tuple[int, int]]] = {}
        for kind, first, second in self.pairings:
            if kind == "ring":
                rings.setdefault(self.residue_of[first[0]], []).extend(
                    zip(first, second, strict=True)
                )
        return [
            *(np.array(each, np.int32) for each in rings.values()),
            *self._pairs(charged)[:, None],
        ]

    @cached_property
    def torsion_kinds(self) -> tuple[TorsionKind, ...]:
        """What each of the torsions turns."""

        def kind(torsion: Torsion) -> TorsionKind:
            polymer = self.residues[torsion.residue].polymer
            named = polymer.torsions.get(torsion.name) if polymer else None
            return named.kind if named else "rotor"

        return tuple(map(kind, self.torsions))

    def torsions_of_kind(self, kind: TorsionKind) -> list[int]:
        """Return indices into `torsions`."""
        return [index for index, each in enumerate(self.torsion_kinds) if each == kind]

    def torsion_symbol(self, first: int, second: int) -> str | None:
        """Return the symbol, such as φ, that every residue has for the torsion about this bond."""
        polymer = self.residues[self.residue_of[first]].polymer
        names = {self.atom_names[first], self.atom_names[second]}
        torsions = polymer.torsions.values() if polymer else ()
        return next((each.symbol for each in torsions if set(each.bond) == names), None)

    def _marked(self, names: Callable[[PolymerType], Collection[str]]) -> NDArray[np.bool_]:
        wanted = [names(each.polymer) if each.polymer else () for each in self.residues]
        places = zip(self.atom_names, self.residue_of.tolist(), strict=True)
        return np.array([name in wanted[residue] for name, residue in places], bool)

    def _pairs(
        self, names: Callable[[PolymerType, Residue], Iterable[tuple[str, str]]]
    ) -> NDArray[np.int32]:
        found = [
            (atoms[first], atoms[second])
            for residue, atoms in zip(self.residues, self.residue_atoms, strict=True)
            if residue.polymer
            for first, second in names(residue.polymer, residue)
            if first in atoms and second in atoms
        ]
        return np.array(found, np.int32).reshape(-1, 2)
