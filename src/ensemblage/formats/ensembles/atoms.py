"""PDB and mmCIF files as beads: atoms, the spheres of integrative entries, and centre models."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from biotite.structure import AtomArrayStack
from biotite.structure.io.pdbx import CIFBlock, CIFFile
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.cif import as_names, cif_text
from ensemblage.formats.ensembles.coordinates import (
    MAX_BYTES,
    WATERS,
    atom_columns,
    cif_block,
    cif_column,
    cif_numbers,
    cif_positions,
    cif_table,
    rows_by_model,
    stack_models,
)
from ensemblage.formats.ensembles.ensemble import RESIDUE_MASS, BeadEnsemble, Beads
from ensemblage.formats.ensembles.periodic import pdb_boxes
from ensemblage.formats.model_files import atom_site
from ensemblage.formats.text import read_text
from ensemblage.molecule.polymer_types import BACKBONE_ATOMS, PROTEIN, TRACE_ATOMS
from ensemblage.runtime.memory import require_memory

ATOM_CHOICES = {"trace": TRACE_ATOMS, "backbone": BACKBONE_ATOMS, "heavy": ()}
_SALT = frozenset({"NA", "NA+", "SOD", "K", "K+", "POT", "CL", "CL-", "CLA"})
_ANNOTATIONS = {
    "component": "chain_id",
    "first_residue": "res_id",
    "residue_name": "res_name",
    "atom_name": "atom_name",
    "element": "element",
}
_SPHERES = "ihm_sphere_obj_site"
_NMR_METHOD = re.compile(r"^(EXPDTA|_exptl\.method) +['\"]?(SOLUTION )?NMR", re.MULTILINE)
_HEADER = 10**6  # characters, within which a file states its method
_PDB_GROWTH, _CIF_GROWTH = 5, 20  # bytes of memory for a byte of text, while it is parsed


def _as_beads(columns: Mapping[str, NDArray], radii: NDArray | float = 0) -> Beads:
    named = {field: columns[annotation] for field, annotation in _ANNOTATIONS.items()}
    return Beads.of(len(columns["res_id"]), radii=radii, **named)


def _from_atoms(stack: AtomArrayStack) -> BeadEnsemble:
    columns = {name: stack.get_annotation(name) for name in _ANNOTATIONS.values()}
    return BeadEnsemble(stack.coord, _as_beads(columns))


def _component_names(block: CIFBlock, path: Path) -> dict[str, tuple[str, int]]:
    """Map each chain of an integrative entry to its entity's name and its number as a copy."""
    if "entity" not in block or "struct_asym" not in block:
        return {}
    entity, chains = cif_table(block, "entity", path), cif_table(block, "struct_asym", path)
    names = dict(zip(*(cif_column(entity, c) for c in ("id", "pdbx_description")), strict=True))
    found, copies = {}, Counter[str]()
    for chain, kind in zip(*(cif_column(chains, c) for c in ("id", "entity_id")), strict=True):
        name = str(names.get(kind) or chain)
        found[str(chain)] = name, copies[name]
        copies[name] += 1
    return found


def _from_spheres(block: CIFBlock, path: Path) -> BeadEnsemble:
    table = cif_table(block, _SPHERES, path)
    chains = cif_column(table, "asym_id")
    first, last = (cif_numbers(table, np.int64, path, f"seq_id_{end}") for end in ("begin", "end"))
    models = rows_by_model(cif_column(table, "model_id"))
    rows = models[0]
    for number, other in enumerate(models, start=1):
        if not all(np.array_equal(column[rows], column[other]) for column in (chains, first, last)):
            raise InputError(f"{path}: model {number} does not have the spheres of model 1")
    names = _component_names(block, path)
    has_radii = (cif_column(table, "object_radius") != "").any()
    component, copy = zip(*(names.get(chain, (chain, 0)) for chain in chains[rows]), strict=True)
    beads = Beads.of(
        len(rows),
        component=component,
        copy=copy,
        first_residue=first[rows],
        last_residue=last[rows],
        radii=cif_numbers(table, float, path, "object_radius")[rows] if has_radii else 0,
    )
    return BeadEnsemble(cif_positions(table, path)[np.array(models)], beads)


def read_particles(path: Path, budget: int) -> BeadEnsemble:
    """Read all atoms and then all spheres, which is also their order in an entry's DCD file."""
    text = read_text(path, min(MAX_BYTES, budget // _PDB_GROWTH))
    block = cif_block(text, path)
    if block is not None:  # its tables are parsed only now
        require_memory(_CIF_GROWTH * len(text), budget, f"{path}: the tables", "save them as DCD")
    if block is None or _SPHERES not in block:
        found = _from_atoms(stack_models(text, block, path, name_chains=True))
        is_nmr = bool(_NMR_METHOD.search(text, 0, _HEADER))
        boxes = None if is_nmr else pdb_boxes(text, len(found.coordinates))
        return replace(found, files=(path,), in_solution=is_nmr, boxes=boxes)
    found = _from_spheres(block, path)
    if "atom_site" in block:
        atoms = _from_atoms(stack_models(text, block, path, name_chains=True))
        if len(atoms.coordinates) != len(found.coordinates):
            raise InputError(f"{path}: some models have atoms or spheres, and others do not")
        names = _component_names(block, path)
        named = [names.get(chain, (chain, 0)) for chain in atoms.beads.component]
        component, copy = map(np.array, zip(*named, strict=True))
        beads = replace(atoms.beads, component=component, copy=copy) + found.beads
        found = BeadEnsemble(np.hstack([atoms.coordinates, found.coordinates]), beads)
    return replace(found, files=(path,))


def residue_ranks(beads: Beads) -> NDArray[np.intp]:
    """Number the residues, which start where a label changes or the first atom's name recurs."""
    numbers, residue, label, opener = np.empty(len(beads), np.intp), -1, None, ""
    columns = (beads.component, beads.copy, beads.first_residue, beads.residue_name)
    for bead, (name, *own) in enumerate(zip(beads.atom_name, *columns, strict=True)):
        if own != label or name == opener:  # the latter at an insertion code
            residue, label, opener = residue + 1, own, name
        numbers[bead] = residue
    return numbers


def choose_atoms(beads: Beads, choice: str) -> tuple[NDArray[np.intp], Beads]:
    """Pick the atoms that stand for each residue, and share its weight among them.

    Water, salt and hydrogens are never used. A ligand keeps its other atoms, and spheres stay.
    """
    if choice not in ATOM_CHOICES:
        raise InputError(f"unknown choice of atoms {choice!r}; use {', '.join(ATOM_CHOICES)}")
    is_atom = beads.atom_name != ""
    if not is_atom.any():
        return np.arange(len(beads)), beads
    residue = residue_ranks(beads)
    usable = ~np.isin(beads.residue_name, list(WATERS | _SALT))
    usable &= ~np.isin(beads.element, ["H", "D"]) & ~np.char.startswith(beads.atom_name, "Q")
    named = np.isin(beads.atom_name, ATOM_CHOICES[choice])
    has_named = np.bincount(residue, named)[residue] > 0
    kept = np.flatnonzero(usable & (named | ~has_named))
    if not kept.size:
        raise InputError("the models have nothing but water, salt and hydrogens")
    share, chosen = 1 / np.bincount(residue[kept])[residue[kept]], beads[kept]
    return kept, replace(
        chosen,
        residues_per_bead=np.where(is_atom[kept], share, chosen.residues_per_bead),
        masses=np.where(is_atom[kept], RESIDUE_MASS * share, chosen.masses),
    )


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def molecule_names(beads: Beads) -> dict[str, NDArray[np.intp]]:
    """Name each molecule as users do: the component, with the copy if there are several."""
    molecules = beads.molecules()
    copies = Counter(name for name, _ in molecules)
    names = [name if copies[name] == 1 else f"{name}.{copy}" for name, copy in molecules]
    return dict(zip(_distinct(names), molecules.values(), strict=True))


def write_model(path: Path, positions: NDArray[np.floating], beads: Beads) -> None:
    """Write one model as mmCIF. A bead becomes a Cα atom, with its radius as the B factor."""
    names = _distinct("_".join(name.split()) or "_" for name in molecule_names(beads))
    atoms = AtomArrayStack(1, len(beads))
    atoms.coord = positions[None].round(3).astype(np.float32)
    for name, values in {
        "chain_id": as_names(np.array(names))[beads.molecule_numbers()],
        "res_id": beads.first_residue,
        "ins_code": np.char.strip(insertion_codes(beads), "?"),
        "res_name": np.where(beads.residue_name == "", "UNK", beads.residue_name),
        "atom_name": np.where(beads.atom_name == "", PROTEIN.trace_atom, beads.atom_name),
        "element": np.where(beads.element == "", "C", beads.element),
        "occupancy": np.ones(len(beads)),
        "b_factor": beads.radii.round(2),
    }.items():
        atoms.set_annotation(name, values)
    file = CIFFile({"centre": CIFBlock({"atom_site": atom_site(atoms)})})
    path.write_text(cif_text(file), encoding="utf-8")


def read_model(path: Path) -> tuple[NDArray[np.float32], Beads]:
    """Read back what `write_model` wrote: every row, in order, with its radius."""
    text = read_text(path, MAX_BYTES)
    table = cif_table(cif_block(text, path) or CIFBlock(), "atom_site", path)
    columns = atom_columns(table, path, odd_names=True)
    beads = _as_beads(columns, radii=cif_numbers(table, float, path, "B_iso_or_equiv"))
    return cif_positions(table, path), beads


def insertion_codes(beads: Beads) -> list[str]:
    """Tell apart the residues, or beads, that share a number."""
    seen: dict[tuple, dict[int, int]] = {}
    codes = []
    labels = zip(beads.component, beads.copy, beads.first_residue, strict=True)
    for label, residue in zip(labels, residue_ranks(beads).tolist(), strict=True):
        ranks = seen.setdefault(label, {})
        rank = ranks.setdefault(residue, len(ranks))
        codes.append(chr(ord("A") + (rank - 1) % 26) if rank else "?")
    return codes
