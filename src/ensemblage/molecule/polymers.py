"""A molecule as the archive sees it: polymers, ions, and bonds that no sequence implies."""

from itertools import pairwise

from ensemblage.molecule.components import METALS
from ensemblage.molecule.molecule import Molecule


def polymers(molecule: Molecule) -> dict[str, list[int]]:
    """Return each chain's residues, without its ions."""
    found: dict[str, list[int]] = {}
    for index, residue in enumerate(molecule.residues):
        if residue.name not in METALS:
            found.setdefault(residue.chain, []).append(index)
    return found


def further_bonds(molecule: Molecule) -> list[tuple[int, int]]:
    """Return the atoms of each bond between residues, other than a chain's own peptide bonds."""
    peptides = {
        frozenset([molecule.residue_atoms[i].get("C"), molecule.residue_atoms[j].get("N")])
        for chain in polymers(molecule).values()
        for i, j in pairwise(chain)
    }
    return [
        (first, second)
        for first, second in molecule.bonds.tolist()
        if molecule.residue_of[first] != molecule.residue_of[second]
        and {first, second} not in peptides
    ]


def bond_kind(molecule: Molecule, bond: tuple[int, int]) -> str:
    """Return the bond's `conn_type_id`."""
    elements = {molecule.elements[atom] for atom in bond}
    return "metalc" if elements & set(METALS) else "disulf" if elements == {"S"} else "covale"
