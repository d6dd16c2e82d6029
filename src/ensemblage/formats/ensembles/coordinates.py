"""Atomic models from PDB and mmCIF files, with the author's chain names and residue numbers."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import count, product
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from biotite import DeserializationError, InvalidFileError
from biotite.structure import AtomArray, AtomArrayStack, infer_elements
from biotite.structure.io.pdbx import CIFBlock, CIFCategory, CIFFile
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.text import read_text
from ensemblage.molecule.polymer_types import TRACE_ATOMS

MAX_BYTES = 2**31  # 25 million atom records, such as 10,000 models of a 150-residue protein

_MOST_LACKING = 0.2  # The share of the atoms. A model that lacks more is cut short, or another.

WATERS = frozenset({"HOH", "WAT", "DOD", "H2O", "SOL", "TIP", "TIP3"})
_TRACE = frozenset({*TRACE_ATOMS, "C4*", "BB"})  # The old name of C4', and Martini's bead.
_CIF_ITEM = re.compile(r"^\s*_(atom_site|ihm_sphere_obj_site)\.", re.MULTILINE | re.IGNORECASE)


class _Atom(NamedTuple):
    """What a record says of an atom, apart from its position. Most are biotite's annotations."""

    chain_id: str
    res_id: int
    ins_code: str
    res_name: str
    atom_name: str
    element: str
    hetero: bool
    altloc: str
    segment: str  # or, in mmCIF, the chain's label_asym_id

    def __str__(self) -> str:
        return f"{self.chain_id} {self.res_name} {self.res_id}{self.ins_code} {self.atom_name}"


class _Model(NamedTuple):
    atoms: tuple[_Atom, ...]
    positions: NDArray[np.float32]
    ends: tuple[int, ...] = ()  # the number of atoms before each TER record


def read_models(
    path: Path | str, *, name_chains: bool = False, common_atoms: bool = False
) -> AtomArrayStack:
    """Read all models of a PDB or mmCIF file, which may be gzipped.

    Atoms are matched between models by name and come in the order of the first model. Of
    alternate locations, each residue keeps its first. A chain without a name takes its segment's,
    or else is "". Hydrogens and waters that some models lack are left out, with a warning; any
    other difference between models is an error, unless `common_atoms` lets a few other atoms go
    too. With `name_chains`, every polymer gets a name of its own, even if the file gives it none.
    """
    path = Path(path)
    text = read_text(path, MAX_BYTES)
    return stack_models(
        text, cif_block(text, path), path, name_chains=name_chains, common_atoms=common_atoms
    )


def stack_models(
    text: str,
    block: CIFBlock | None,
    path: Path,
    *,
    name_chains: bool = False,
    common_atoms: bool = False,
) -> AtomArrayStack:
    """Do what `read_models` does, given the text of the file and its `cif_block`."""
    models = _pdb_models(text, path) if block is None else _cif_models(block, path, name_chains)
    return _stack(_named(models, path, name_chains), path, _MOST_LACKING if common_atoms else 0)


def first_model(text: str, block: CIFBlock | None, path: Path) -> AtomArray:
    """Like `stack_models`, but whatever the later models hold."""
    if block is None:
        # Without ENDMDL, only comparing what END records divide shows that it is models.
        models = _pdb_models(text.partition("\nENDMDL")[0], path)
    else:
        models = _cif_models(block, path, False, most=1)
    with warnings.catch_warnings(action="ignore"):
        return _stack(_named(models, path, False), path, 0)[0]


def _named(models: list[_Model], path: Path, name_chains: bool) -> list[_Model]:
    if not models:
        raise InputError(f"{path}: no atoms found; expected a PDB or mmCIF file")
    rename = cache(_with_distinct_chains if name_chains else _with_blank_chains)
    return [each._replace(atoms=rename(each.atoms, each.ends)) for each in models]


def _with_blank_chains(atoms: tuple[_Atom, ...], _: tuple[int, ...]) -> tuple[_Atom, ...]:
    return tuple(a._replace(chain_id=a.segment) if a.chain_id in ("", ".") else a for a in atoms)


def _with_distinct_chains(atoms: tuple[_Atom, ...], ends: tuple[int, ...]) -> tuple[_Atom, ...]:
    """Tell polymers apart by their chains, by their segments, and if unnamed by TER records."""
    traced = [row for row, atom in enumerate(atoms) if atom.atom_name in _TRACE and not atom.hetero]
    segments = defaultdict(set)
    for row in traced:
        segments[atoms[row].chain_id].add(atoms[row].segment)
    # CHARMM and VMD give many segments one chain. Docking programs keep numbers in those columns.
    split = {c for c, own in segments.items() if len(own) > 1 and all(s[:1].isalpha() for s in own)}
    blank = ("", ".") if segments.keys() <= {"."} else ("",)

    def name_of(atom: _Atom) -> str:
        if atom.chain_id in split and atom.segment in segments.keys() - {atom.chain_id}:
            return atom.chain_id + atom.segment  # the segment's name is another chain's
        return atom.segment if atom.chain_id in split or atom.chain_id in blank else atom.chain_id

    names = list(map(name_of, atoms))
    # Ions and ligands after a TER record stay with the polymer before them.
    first_traced = np.searchsorted(traced, ends)
    starts = {i: end for end, i in zip(ends, first_traced, strict=True) if 0 < i < len(traced)}
    parts = np.searchsorted(list(starts.values()), np.arange(len(atoms)), "right").tolist()
    taken = set(names)
    letters = ("".join(name) for size in count(1) for name in product(ascii_uppercase, repeat=size))
    free = (name for name in letters if name not in taken)
    given: defaultdict[int, str] = defaultdict(free.__next__)
    return tuple(
        atom if name and name == atom.chain_id else atom._replace(chain_id=name or given[part])
        for atom, name, part in zip(atoms, names, parts, strict=True)
    )


def cif_block(text: str, path: Path) -> CIFBlock | None:
    """Return the data block with the coordinates, or None if the text is not mmCIF."""
    if not _CIF_ITEM.search(text):
        return None
    if not re.search(r"^data_", text, re.MULTILINE):
        text = "data_unnamed\n" + text
    try:
        blocks = CIFFile.deserialize(text).values()
        found = [block for block in blocks if {"atom_site", "ihm_sphere_obj_site"} & set(block)]
    except (DeserializationError, InvalidFileError) as error:
        raise InputError(f"{path}: not valid mmCIF ({error})") from error
    if len(found) != 1:
        raise InputError(f"{path}: expected one data block with coordinates, found {len(found)}")
    return found[0]


def cif_table(block: CIFBlock, name: str, path: Path) -> CIFCategory:
    """Parse one category."""
    try:
        return block[name]
    except KeyError:
        raise InputError(f"{path}: there is no _{name} table") from None
    except DeserializationError as error:
        raise InputError(f"{path}: the _{name} table is damaged or cut short") from error


def cif_column(table: CIFCategory, *names: str) -> NDArray[np.str_]:
    """Return each row's value in the first of the columns that has one, or else ""."""
    values = np.full(table.row_count, "")
    spelling = {name.lower(): name for name in table}
    for name in names:
        if name.lower() in spelling and (values == "").any():
            column = table[spelling[name.lower()]].as_array(str)
            values = np.where((values == "") & (column != ".") & (column != "?"), column, values)
    return values


def cif_numbers(table: CIFCategory, dtype: type, path: Path, *names: str) -> NDArray:
    """Return a column that must hold numbers."""
    try:
        return cif_column(table, *names).astype(dtype)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: _{table.name}.{names[0]} must hold numbers ({error})") from None


def _cif_chains(table: CIFCategory) -> NDArray[np.str_]:
    """Return the author's chains. Beside other names, "." and "?" are names too."""
    for name in ("auth_asym_id", "label_asym_id"):
        for column in (table[key].as_array(str) for key in table if key.lower() == name):
            if len(set(column)) > 1 or column[0] not in ".?":
                return column
    return np.full(table.row_count, "")


def cif_positions(table: CIFCategory, path: Path) -> NDArray[np.float32]:
    """Return the Cartesian coordinates of a table of atoms or spheres."""
    return np.stack([cif_numbers(table, np.float32, path, f"Cartn_{x}") for x in "xyz"], axis=1)


def rows_by_model(labels: NDArray) -> list[NDArray[np.intp]]:
    """Group the rows of a table by model, in order of first appearance."""
    _, first, model = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first[model], kind="stable")
    return np.split(order, np.flatnonzero(np.diff(model[order])) + 1)


def atom_columns(table: CIFCategory, path: Path, odd_names: bool) -> dict[str, NDArray]:
    """Return what each row of `atom_site` says of its atom. With `odd_names`, "." is a chain."""
    chains = _cif_chains(table) if odd_names else cif_column(table, "auth_asym_id", "label_asym_id")
    return {
        "chain_id": chains,
        "res_id": cif_numbers(table, np.int64, path, "auth_seq_id", "label_seq_id", "id"),
        "ins_code": cif_column(table, "pdbx_PDB_ins_code"),
        "res_name": cif_column(table, "auth_comp_id", "label_comp_id"),
        "atom_name": cif_column(table, "auth_atom_id", "label_atom_id"),
        "element": np.char.upper(cif_column(table, "type_symbol")),
        "hetero": cif_column(table, "group_PDB") == "HETATM",
        "altloc": cif_column(table, "label_alt_id"),
        "segment": cif_column(table, "label_asym_id"),
    }


def _cif_models(
    block: CIFBlock, path: Path, odd_names: bool, most: int | None = None
) -> list[_Model]:
    table = cif_table(block, "atom_site", path)
    columns, positions = atom_columns(table, path, odd_names), cif_positions(table, path)
    models: list[_Model] = []
    for rows in rows_by_model(cif_column(table, "ihm_model_id", "pdbx_PDB_model_num"))[:most]:
        atoms = tuple(map(_Atom, *(columns[name][rows].tolist() for name in _Atom._fields)))
        same = models and atoms == models[-1].atoms
        models.append(_Model(models[-1].atoms if same else atoms, positions[rows]))
    return models


def _residue_number(field: str) -> int:
    """Decode hybrid-36, in which 9999 is followed by A000 to ZZZZ and then by a000 to zzzz."""
    if not re.fullmatch(r"[A-Z][0-9A-Z]{3}|[a-z][0-9a-z]{3}", field):
        return int(field)
    upper_case_before = 26 * 36**3 if field[0].islower() else 0
    return 10_000 + upper_case_before + int(field, 36) - int("A000", 36)


def _pdb_atom(line: str) -> _Atom:
    # Docking programs and old entries keep other things in the columns of segment and element.
    element = line[76:78].strip().upper()
    return _Atom(
        chain_id=line[21].strip(),
        res_id=_residue_number(line[22:26]),
        ins_code=line[26].strip(),
        res_name=line[17:21].strip(),  # CYANA's and CHARMM's names fill a fourth column
        atom_name=line[12:16].strip(),
        element=element if element.isalpha() and element[0] in line[12:16].upper() else "",
        hetero=line.startswith("HETATM"),
        altloc=line[16].strip(),
        segment=line[72:76].strip(),
    )


def _pdb_models(text: str, path: Path) -> list[_Model]:
    """Read by column: biotite's reader needs the same atom order, and a three-letter residue."""
    models: list[_Model] = []
    known: dict[str, _Atom] = {}
    atoms: list[_Atom] = []
    positions: list[tuple[float, float, float]] = []
    ends: list[int] = []
    numbered = False
    for number, line in enumerate([*text.replace("\xa0", " ").split("\n"), "END"], start=1):
        record = line[:6].upper()
        if record == "HETATM" or (record[:5] == "ATOM " and record[5:].strip() in "0123456789"):
            try:
                if len(line) < 54:
                    raise ValueError
                positions.append((float(line[30:38]), float(line[38:46]), float(line[46:54])))
                label = line[12:27] + line[72:76]
                atoms.append(known.get(label) or known.setdefault(label, _pdb_atom(line)))
            except ValueError:
                hint = "; is the file truncated?" if len(line) < 54 else ""
                raise InputError(
                    f"{path}, line {number}: not an atom record with a residue number in columns "
                    f"23-26 and coordinates in columns 31-54{hint}"
                ) from None
        elif record.strip() == "TER":
            ends.append(len(atoms))
        elif record.strip() in ("MODEL", "ENDMDL", "END"):
            numbered |= record.strip() != "END"
            if atoms:
                models.append(_Model(tuple(atoms), np.array(positions, np.float32), tuple(ends)))
                atoms, positions, ends = [], [], []
    return models if numbered else _with_chain_files_joined(models)


def _with_chain_files_joined(parts: list[_Model]) -> list[_Model]:
    """Files that were concatenated are models of one molecule, unless they share no residue."""

    def residues(model: _Model) -> Iterator[tuple]:
        return ((atom.chain_id or atom.segment, atom.res_id) for atom in model.atoms)

    models = parts[:1]
    for part in parts[1:]:
        last = models[-1]
        if part.atoms[0] != last.atoms[0] and set(residues(last)).isdisjoint(residues(part)):
            ends = (*last.ends, *(len(last.atoms) + end for end in part.ends))
            positions = np.vstack([last.positions, part.positions])
            models[-1] = _Model(last.atoms + part.atoms, positions, ends)
        else:
            models.append(part)
    return models


def _rows_by_name(atoms: tuple[_Atom, ...], where: str) -> dict[tuple, int]:
    """Key the atoms of one model so that they can be found in another."""
    rows: dict[tuple, int] = {}
    locations: dict[tuple, str] = {}
    repeats: Counter[tuple] = Counter()
    for row, atom in enumerate(atoms):
        residue = atom[:3]
        if atom.altloc and locations.setdefault(residue, atom.altloc) != atom.altloc:
            continue
        name = re.sub(r"^(\d)(.+)", r"\2\1", atom.atom_name)  # 1HB is HB1
        key = (*residue, atom.res_name, name)
        repeats[key] += 1
        # Solvent numbers wrap around in large boxes, and ligands may repeat an atom's name.
        if repeats[key] > 1 and not (atom.hetero or atom.res_name in WATERS):
            raise InputError(
                f"{where}: atom {str(atom).strip()} appears twice; "
                "chains need names of their own, and models need MODEL records"
            )
        rows[(*key, repeats[key])] = row
    return rows


def _element(atom: _Atom) -> str:
    if atom.element:
        return atom.element
    if atom.atom_name == atom.res_name and len(atom.atom_name) <= 2:  # an ion: CA is calcium
        return atom.atom_name.upper()
    if atom.atom_name.startswith("Q"):  # CYANA's pseudo-atoms
        return ""
    with warnings.catch_warnings(action="ignore"):
        return str(infer_elements([atom.atom_name])[0])


def _stack(models: list[_Model], path: Path, tolerance: float) -> AtomArrayStack:
    layouts: dict[tuple[_Atom, ...], list[int]] = {}
    for index, model in enumerate(models):
        layouts.setdefault(model.atoms, []).append(index)
    tables = {
        atoms: _rows_by_name(atoms, f"{path}, model {indices[0] + 1}")
        for atoms, indices in layouts.items()
    }
    first = tables[models[0].atoms]
    shared = [key for key in first if all(key in table for table in tables.values())]
    left_out = set()
    heavy: dict[tuple, str] = {}
    for atoms, table in tables.items():
        for key in sorted(table.keys() - shared, key=table.__getitem__):
            atom = atoms[table[key]]
            if _element(atom) not in ("H", "D", "") and atom.res_name not in WATERS:
                lacking = next(layouts[other][0] for other in tables if key not in tables[other])
                heavy.setdefault(
                    key,
                    f"atom {str(atom).strip()} is in model {layouts[atoms][0] + 1} "
                    f"but not in model {lacking + 1}",
                )
            left_out.add(key)
    if heavy:
        example = next(iter(heavy.values()))
        common = sum(_element(models[0].atoms[first[key]]) not in ("H", "D", "") for key in shared)
        if len(heavy) > tolerance * (len(heavy) + common):
            raise InputError(f"{path}: {example}")
        message = f"left out the atoms that some models lack ({len(left_out)}); {example}"
        warnings.warn(f"{path}: {message}", stacklevel=2)
    elif left_out:
        message = f"{path}: left out {len(left_out)} hydrogens or waters that some models lack"
        warnings.warn(message, stacklevel=2)

    stack = AtomArrayStack(len(models), len(shared))
    for atoms, indices in layouts.items():
        table = tables[atoms]
        rows = np.array([table[key] for key in shared], np.intp)
        for index in indices:
            stack.coord[index] = models[index].positions[rows]
    kept = [models[0].atoms[first[key]] for key in shared]
    for field in _Atom._fields[:-2]:
        values = [_element(atom) if field == "element" else getattr(atom, field) for atom in kept]
        stack.set_annotation(field, np.array(values))
    for model_index, atom_index, _ in np.argwhere(~np.isfinite(stack.coord))[:1]:
        raise InputError(
            f"{path}, model {model_index + 1}: a coordinate of atom "
            f"{str(kept[atom_index]).strip()} is not a finite number"
        )
    return stack
