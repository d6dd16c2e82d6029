"""A molecule's models as mmCIF, and their covariance as a NumPy file."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from biotite.structure import AtomArrayStack, get_residue_starts
from biotite.structure.io import pdbx
from biotite.structure.io.pdbx import CIFCategory
from numpy.typing import NDArray

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.formats.cif import cif_text
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymers import bond_kind, further_bonds
from ensemblage.runtime.output import whole_file

_ROWS_AT_ONCE = 1024  # Of a covariance that is being written, which can take gigabytes.


def write_covariance(folder: Path, side: int, rows: Callable[[slice], Floats] | None) -> None:
    """Write covariance.npy from its float32 rows, if any, and remove an earlier one."""
    path = folder / "covariance.npy"
    path.unlink(missing_ok=True)
    if rows:
        # Not through a memory map: on a full disk, that kills the process without a word.
        with whole_file(path) as scratch, scratch.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (side, side)}
            np.lib.format.write_array_header_1_0(file, header)
            for first in range(0, side, _ROWS_AT_ONCE):
                file.write(rows(slice(first, first + _ROWS_AT_ONCE)).tobytes())


def as_atoms(molecule: Molecule, models: Floats, spread: Floats) -> AtomArrayStack:
    """Return biotite's form, with the spread as a B factor of 8π²/3 times its square."""
    atoms = AtomArrayStack(*models.shape[:2])
    residues = [molecule.residues[index] for index in molecule.residue_of]
    atoms.coord = models.astype(np.float32).round(3)
    for name, values in {
        "chain_id": [residue.chain for residue in residues],
        "res_id": [residue.number for residue in residues],
        "ins_code": [residue.insertion for residue in residues],
        "res_name": [residue.name for residue in residues],
        "hetero": [
            r.name != molecule.parents[i]
            for r, i in zip(residues, molecule.residue_of, strict=True)
        ],
        "atom_name": molecule.atom_names,
        "element": molecule.elements,
        "occupancy": np.ones(len(residues)),
        "b_factor": (8 * np.pi**2 / 3 * np.square(spread, dtype=float)).round(2),
    }.items():
        atoms.set_annotation(name, np.array(values))
    return atoms


def atom_site(atoms: AtomArrayStack, **labels: NDArray) -> CIFCategory:
    """Return the table of all models. `labels` are further columns, with a value per atom."""
    file = pdbx.CIFFile()
    pdbx.set_structure(file, atoms)
    table = file.block["atom_site"]
    table.update({item: np.tile(values, len(atoms)) for item, values in labels.items()})
    return table


def as_cif(atoms: AtomArrayStack, name: str) -> pdbx.CIFFile:
    tables = {
        "atom_site": atom_site(atoms, label_seq_id=_places(atoms)),
        "exptl": CIFCategory({"entry_id": name, "method": "SOLUTION NMR"}),
    }
    return pdbx.CIFFile({name: pdbx.CIFBlock(tables)})


def _places(atoms: AtomArrayStack) -> NDArray[np.intp]:
    """Return each atom's residue number, raised where needed to be positive and increasing.

    mmCIF asks that of `label_seq_id`; the user's own numbers stay in `auth_seq_id`.
    """
    starts, places = get_residue_starts(atoms, add_exclusive_stop=True), []
    last: dict[str, int] = {}
    for chain, number in zip(atoms.chain_id[starts[:-1]], atoms.res_id[starts[:-1]], strict=True):
        last[chain] = max(number, last.get(chain, 0) + 1)
        places.append(last[chain])
    return np.repeat(places, np.diff(starts))


def write_cif(path: Path, file: pdbx.CIFFile) -> None:
    """Write a file that appears only once it is complete."""
    with whole_file(path) as scratch:
        scratch.write_text(cif_text(file), encoding="utf-8")


Row = dict[str, Any]


_PARTNER_ITEMS = (
    *(f"{scheme}_{part}_id" for scheme in ("label", "auth") for part in ("asym", "seq", "comp")),
    "label_atom_id",
)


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
