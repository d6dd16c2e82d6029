"""A molecule as the archive sees it: polymers, ions, and bonds that no sequence implies."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from biotite.structure.io.pdbx import CIFCategory

from ensemblage.assessment.superpose import Floats
from ensemblage.molecule.components import METALS
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Molecule

Row = dict[str, Any]

_PARTNER_ITEMS = (
    *(f"{scheme}_{part}_id" for scheme in ("label", "auth") for part in ("asym", "seq", "comp")),
    "label_atom_id",
)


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


def connections(molecule: Molecule, model: Floats, sites: CIFCategory) -> dict[str, Sequence[Row]]:
    """Return the mmCIF tables of the further bonds, with the atoms named as in `atom_site`."""
    names, rows = {item: sites[item].as_array(str) for item in _PARTNER_ITEMS}, list[Row]()
    for number, bond in enumerate(further_bonds(molecule), 1):
        kind = bond_kind(molecule, bond)
        row: Row = {"id": f"{kind}{number}", "conn_type_id": kind}
        for partner, atom in zip(("ptnr1", "ptnr2"), bond, strict=True):
            row |= {f"{partner}_{item}": column[atom] for item, column in names.items()}
            insertion = molecule.residues[molecule.residue_of[atom]].insertion
            row[f"pdbx_{partner}_PDB_ins_code"] = insertion or "?"
            row[f"{partner}_symmetry"] = "1_555"
        rows.append(row | {"pdbx_dist_value": f"{lengths(model, bond)[0]:.3f}"})
    kinds = dict.fromkeys(row["conn_type_id"] for row in rows)
    return {"struct_conn": rows, "struct_conn_type": [{"id": kind} for kind in kinds]}


def categories(tables: Mapping[str, Sequence[Row]]) -> dict[str, CIFCategory]:
    """Tables without rows are left out."""
    return {
        name: CIFCategory({item: [str(row[item]) for row in rows] for item in rows[0]})
        for name, rows in tables.items()
        if rows
    }
