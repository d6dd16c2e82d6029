"""A molecule: residues, atoms in standard geometry, and the torsions between its rigid groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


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


class Link(NamedTuple):
    """A covalent or metal bond besides those of the sequence. Residues are given by index."""

    first_residue: int
    first_atom: str
    second_residue: int
    second_atom: str


class Torsion(NamedTuple):
    """A hinge. Turning the far group about the middle two atoms raises their dihedral."""

    name: str
    """phi, psi, omega (the bond before the residue), chi1 to chi6, pucker, or rotor.

    A rotor is any other hinge: in a modified residue, or next to a link, a metal or a gap.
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
