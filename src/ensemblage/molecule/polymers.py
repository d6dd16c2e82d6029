"""A molecule as the archive sees it: polymers, ions, and bonds that no sequence implies."""

from itertools import pairwise

from ensemblage.molecule.components import METALS
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymer_types import PROTEIN


def polymers(molecule: Molecule) -> dict[str, list[int]]:
    """Return each chain's residues, without its ions."""
    found: dict[str, list[int]] = {}
    for index, residue in enumerate(molecule.residues):
        if residue.polymer:
            found.setdefault(residue.chain, []).append(index)
    return found


def linkages(molecule: Molecule) -> dict[tuple[int, int], tuple[int, int]]:
    """Return the atoms of each peptide or phosphodiester bond by its two residues, in chain order.

    The bond that closes a cyclic chain is one of them.
    """
    found, names = {}, molecule.atom_names
    for first, second in [*molecule.bonds.tolist(), *molecule.bonds[:, ::-1].tolist()]:
        i, j = molecule.residue_of[[first, second]].tolist()
        polymer = molecule.residues[i].polymer
        if i != j and polymer and (names[first], names[second]) == polymer.linkage:
            found[i, j] = first, second
    return found


def further_bonds(molecule: Molecule) -> list[tuple[int, int]]:
    """Return the atoms of each bond between residues that the sequence does not imply."""
    bonds = linkages(molecule)
    implied = {
        frozenset(bonds.get(neighbours, ()))
        for chain in polymers(molecule).values()
        for neighbours in pairwise(chain)
    }
    return [
        (first, second)
        for first, second in molecule.bonds.tolist()
        if molecule.residue_of[first] != molecule.residue_of[second]
        and {first, second} not in implied
    ]


def ramachandran_atoms(molecule: Molecule) -> dict[int, tuple[int, ...]]:
    """Return six atoms for each amino acid between two peptide bonds. Each four give ω, φ and ψ."""
    bonds = linkages(molecule)
    before = {j: (i, carbon) for (i, j), (carbon, _) in bonds.items()}
    after = {i: nitrogen for (i, _), (_, nitrogen) in bonds.items()}
    found: dict[int, tuple[int, ...]] = {}
    for index in sorted(before.keys() & after):
        if molecule.residues[index].polymer is PROTEIN:
            own, previous = (molecule.residue_atoms[i] for i in (index, before[index][0]))
            far = previous.get("CA", previous.get("CH3", own["CA"]))
            found[index] = far, before[index][1], own["N"], own["CA"], own["C"], after[index]
    return found


def bond_kind(molecule: Molecule, bond: tuple[int, int]) -> str:
    """Return the bond's `conn_type_id`."""
    elements = {molecule.elements[atom] for atom in bond}
    return "metalc" if elements & set(METALS) else "disulf" if elements == {"S"} else "covale"
