"""Write records as NEF 1.1."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from itertools import groupby, product
from pathlib import Path
from typing import Any

import pynmrstar

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import (
    AtomPattern,
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Records,
    Restraint,
    RestraintList,
    SequenceResidue,
    ShiftList,
    Source,
)
from ensemblage.version import __version__

Row = dict[str, Any]

# NEF requires a chain code, which CYANA and most XPLOR files do without.
_UNNAMED_CHAIN = "A"
# Each medium gets a tensor residue, numbered from here, by which its lists are known as one.
_FIRST_TENSOR = 9001
_ISOTOPES = {"H": 1, "C": 13, "N": 15, "F": 19, "P": 31}
_SHIFT_TAGS = ("chain_code", "sequence_code", "residue_name", "atom_name", "value")


def write_nef(
    path: Path, records: Records, *, comment: str = "", created: datetime | None = None
) -> None:
    """Write a sequence, links, shifts and lists of restraints, with IUPAC or NEF names.

    `comment` heads the file. A fixed `created` makes the file the same each time.
    """
    if not records.sequence:
        raise InputError(f"{path}: NEF needs a sequence")
    names = {(each.chain, each.number, each.insertion): each.name for each in records.sequence}
    media = list(dict.fromkeys(each.medium for each in records.lists if each.kind == "rdc"))
    # A list of shifts is mandatory, even if it is empty.
    shifts = records.shifts or (ShiftList(Source(""), "none", "nef", ()),)
    frames = [_molecular_system(records, names), *(_shift_list(each, names) for each in shifts)]
    frames += [_restraint_list(each, names, media) for each in records.lists]
    if len({frame.name.lower() for frame in frames}) < len(frames):
        raise InputError(f"{path}: two lists of one kind would have the same name")
    body = "\n".join(frame.format(skip_empty_loops=False, show_comments=False) for frame in frames)
    date = (created or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%S")
    digest = int.from_bytes(hashlib.sha256(body.encode()).digest()[:4])
    metadata = {
        "format_name": "nmr_exchange_format",
        "format_version": "1.1",
        "program_name": "ensemblage",
        "program_version": __version__,
        "creation_date": date,
        "uuid": f"ensemblage-{date}-{digest}",
    }
    heading = "".join(f"# {line}\n" for line in comment.splitlines())
    head = _frame("nef_nmr_meta_data", None, metadata).format(show_comments=False)
    path.write_text(f"{heading}data_nef_ensemblage\n\n{head}\n{body}", encoding="utf-8")


def _frame(category: str, name: str | None, tags: Row) -> pynmrstar.Saveframe:
    code = category if name is None else f"{category}_{re.sub(r'[^!-~]', '_', name)}"
    frame = pynmrstar.Saveframe.from_scratch(code, f"_{category}")
    for tag, value in {"sf_category": category, "sf_framecode": code, **tags}.items():
        frame.add_tag(tag, _word(value))
    return frame


def _loop(category: str, rows: list[Row], tags: Iterable[str] = ()) -> pynmrstar.Loop:
    loop = pynmrstar.Loop.from_scratch(f"_{category}")
    loop.add_tag(list(rows[0] if rows else tags))
    if rows:
        loop.add_data([[_word(value) for value in row.values()] for row in rows])
    return loop


def _word(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "." if value is None or value == "" else str(value)


def _molecular_system(records: Records, names: Mapping[Any, str]) -> pynmrstar.Saveframe:
    rows: list[Row] = []
    for _, grouped in groupby(records.sequence, key=lambda residue: residue.chain):
        chain = list(grouped)
        for position, residue in enumerate(chain):
            rows.append(
                {
                    "index": len(rows) + 1,
                    "chain_code": residue.chain or _UNNAMED_CHAIN,
                    "sequence_code": f"{residue.number}{residue.insertion}",
                    "residue_name": residue.name,
                    "linking": residue.linking or _linking(chain, position),
                    "residue_variant": ",".join(residue.variant),
                    "cis_peptide": residue.cis,
                }
            )
    frame = _frame("nef_molecular_system", None, {})
    frame.add_loop(_loop("nef_sequence", rows))
    if records.links:
        links = [_atom_columns(link[1:], names, link.source) for link in records.links]
        frame.add_loop(_loop("nef_covalent_links", links))
    return frame


def _linking(chain: list[SequenceResidue], position: int) -> str:
    first, last = (
        not 0 <= other < len(chain) or chain[other].linking == "dummy"
        for other in (position - 1, position + 1)
    )
    return "single" if first and last else "start" if first else "end" if last else "middle"


def _atom_columns(atoms: Iterable[AtomPattern], names: Mapping[Any, str], source: Source) -> Row:
    columns: Row = {}
    for position, atom in enumerate(atoms, 1):
        if None in (atom.number, atom.name) or atom.excluded or atom.last_number is not None:
            raise InputError(f"{source}: NEF cannot hold the selection `{atom}`")
        columns[f"chain_code_{position}"] = atom.chain or _UNNAMED_CHAIN
        columns[f"sequence_code_{position}"] = f"{atom.number}{atom.insertion}"
        columns[f"residue_name_{position}"] = atom.residue_name or names.get(atom[:3])
        columns[f"atom_name_{position}"] = atom.name
    return columns


def _shift_list(found: ShiftList, names: Mapping[Any, str]) -> pynmrstar.Saveframe:
    rows = []
    for atom, value, error, _ in found.shifts:
        columns = _atom_columns([atom], names, found.source)
        element = (atom.name or "")[:1]
        row = {tag.removesuffix("_1"): each for tag, each in columns.items()}
        row |= {"value": value, "value_uncertainty": error}
        isotope = _ISOTOPES.get(element)
        rows.append(row | {"element": element if isotope else None, "isotope_number": isotope})
    frame = _frame("nef_chemical_shift_list", found.name, {})
    frame.add_loop(_loop("nef_chemical_shift", rows, _SHIFT_TAGS))
    return frame


def _restraint_list(
    found: RestraintList, names: Mapping[Any, str], media: list[str | None]
) -> pynmrstar.Saveframe:
    if found.convention not in ("iupac", "nef"):
        raise InputError(f"{found.source}: NEF cannot hold {found.convention} atom names")
    rows: list[Row] = []
    for identifier, restraint in enumerate(found.restraints, 1):
        options, values = _options_and_values(restraint)
        for atoms in options:
            rows.append(
                {
                    "index": len(rows) + 1,
                    "restraint_id": identifier,
                    "restraint_combination_id": None,
                    **_atom_columns(atoms, names, restraint.source),
                    "weight": restraint.weight,
                    **values,
                }
            )
    tags: Row = {"potential_type": found.potential or "undefined", "restraint_origin": found.origin}
    if found.kind == "rdc" and found.medium is not None:
        tags["tensor_sequence_code"] = _FIRST_TENSOR + media.index(found.medium)
        tags["tensor_residue_name"] = "TNSR"
    category = f"{'ensemblage' if found.kind == 'j_coupling' else 'nef'}_{found.kind}_restraint"
    frame = _frame(f"{category}_list", found.name, tags)
    frame.add_loop(_loop(category, rows))
    return frame


def _options_and_values(restraint: Restraint) -> tuple[list[tuple[AtomPattern, ...]], Row]:
    """Return the atoms of each of a restraint's rows, and the numbers that the rows share."""
    options: list[tuple[AtomPattern, ...]]
    match restraint:
        case DistanceRestraint() if restraint[2:5] != (None, None, None):
            options = [atoms for pair in restraint.alternatives for atoms in product(*pair)]
        case DihedralRestraint() if restraint.atoms:
            options = list(product(*restraint.atoms))
        case CouplingRestraint() if len(restraint.atoms) == 4:
            return list(product(*restraint.atoms)), {
                "target_value": restraint.value,
                "target_value_uncertainty": restraint.error,
            }
        case DipolarRestraint():
            return list(product(*restraint.atoms)), {
                "target_value": restraint.value,
                "target_value_uncertainty": restraint.error,
                "scale": restraint.scale,
            }
        case _:
            raise InputError(
                f"{restraint.source}: NEF's restraint lists cannot hold intensities, or angles "
                "and scalar couplings that are not given by four atoms"
            )
    return options, {
        "target_value": restraint.target,
        "lower_limit": restraint.lower,
        "upper_limit": restraint.upper,
    }
