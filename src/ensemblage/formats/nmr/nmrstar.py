"""NMR-STAR 3: the assembly, and distance, angle and coupling restraints."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePath
from typing import get_args

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.assembly import Assembly, locate, read_assembly
from ensemblage.formats.nmr.nef import atom_name
from ensemblage.formats.nmr.records import (
    AtomPattern,
    BondRecord,
    Convention,
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Kind,
    Records,
    Restraint,
    RestraintList,
    Selection,
    Shift,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.shifts import shift, shift_list
from ensemblage.formats.nmr.star import Frame, Row
from ensemblage.formats.nmr.star_rows import (
    factor,
    grouped,
    optional_number,
    potential_of,
    require_two_sides,
    required,
    restraints_of,
    symmetry_note,
    under_potential,
    value_and_error,
    with_limits,
)

Atom = Callable[[Row, str, Source], Selection]
"""Reads the atom whose tags end in a suffix such as "_1"."""

_UNREAD = {
    "atom_chem_shift": ("chemical shifts", "shifts are not restraints"),
    "peak": ("peaks", "peak lists are read from NEF, XEASY and ARIA files only"),
    "peak_row_format": ("peaks", "peak lists are read from NEF, XEASY and ARIA files only"),
}
_OTHER_RESTRAINTS = re.compile(r"\w+_constraint|rdc|homonucl_noe|floating_chirality")
_LOST = re.compile(r"\w+_(conv|parse)_err")
_LOST_REASON = "the file says that they were lost in its conversion from "
# The other types that the dictionary lists are covalent bonds, or bonds to a metal.
_NOT_COVALENT = re.compile(r"hydrogen|salt|ionic", re.IGNORECASE)
_NEF_NAME = re.compile(r"[A-Z\d][xy]%?$")


def read_nmrstar(frames: list[Frame], file: str) -> Records:
    """Return the records of an NMR-STAR file's saveframes."""
    # Version 3.0 prefixes the tags that later versions leave bare.
    for frame in frames:
        for rows in frame.loops.values():
            if rows and any(tag.startswith("label_") for tag in rows[0]):
                rows[:] = [{tag.removeprefix("label_"): row[tag] for tag in row} for row in rows]
    assembly = read_assembly(frames, file)
    molecule = Records(tuple(assembly.values()))
    lists = (part for frame in frames for part in _read_frame(frame, assembly, file))
    return fields.joined([molecule, *_bonds(frames, assembly, file), *lists, _lost(frames, file)])


def _bonds(frames: list[Frame], assembly: Assembly, file: str) -> Iterator[Records]:
    """Read the bonds of the assembly, and those that each copy of an entity has within it."""
    members = [row for frame in frames for row in frame.rows("entity_assembly")]
    rows = [row for frame in frames for row in frame.rows("bond")]
    rows += [
        row | dict.fromkeys(("entity_assembly_id_1", "entity_assembly_id_2"), member.get("id", "1"))
        for frame in frames
        for row in frame.rows("entity_bond")
        for member in members
        if member.get("entity_id") == frame.tags.get("id")
    ]
    places: dict[object, int] = {
        (each.chain, each.number, each.insertion): i for i, each in enumerate(assembly.values())
    }
    for index, row in enumerate(rows, 1):
        source = Source(file, entry=f"bond {row.get('id', index)}")
        if _NOT_COVALENT.match(row.get("type", "")):
            reason = "they are not covalent, and give no distance to restrain"
            yield Records(skipped=(Skipped(source, f"{row['type'].lower()} bonds", reason),))
            continue
        ends = [_atom(assembly, "iupac", row, side, source)[0] for side in ("_1", "_2")]
        first, second = sorted(ends, key=lambda end: end.name or "")
        step = places.get(second[:3], second.number or 0) - places.get(first[:3], first.number or 0)
        if row.get("type", "na") == "na" and _is_like_hydrogen_bond(first, second):
            reason = "they have no type, and their atoms are those of a hydrogen bond"
            yield Records(skipped=(Skipped(source, "bonds", reason),))
        elif (first.name, second.name, first.chain, step) != ("C", "N", second.chain, 1):
            yield Records(links=(BondRecord(source, *ends),))


def _is_like_hydrogen_bond(*ends: AtomPattern) -> bool:
    polar = all((end.name or "").startswith(("N", "O")) for end in ends)
    return polar or any(fields.is_proton((end,)) for end in ends)


def _lost(frames: list[Frame], file: str) -> Records:
    """Count the restraints that the PDB's converter could not carry over."""
    listed = (row for frame in frames for row in frame.rows("constraint_file"))
    names = [row.get("constraint_filename", "") for row in listed]
    entries = (frame.tags["entry_id"] for frame in frames if "entry_id" in frame.tags)
    names += (f"{entry[3:]}.mr" for entry in entries if entry.startswith("rr_"))
    original = next((name for name in names if PurePath(name).suffix == ".mr"), "the original .mr")
    notes = []
    for frame in frames:
        for category, rows in frame.loops.items():
            if rows and _LOST.fullmatch(category):
                # A restraint has a row for each of its alternatives.
                lost = {row.get("parse_file_constraint_id", i) for i, row in enumerate(rows)}
                what = "distance restraints" if "dist_" in category else "restraints"
                source = Source(file, entry=f"list {frame.name}")
                notes.append(Skipped(source, what, _LOST_REASON + original, len(lost)))
    return Records(skipped=tuple(notes))


def refuse_if_gutted(records: Records) -> None:
    """Refuse a file that has lost most of its distances, or of all its restraints, in conversion.

    What is left is no sample of the data: it lacks whole residues, atom types or chains.
    """
    notes = [note for note in records.skipped if note.reason.startswith(_LOST_REASON)]
    for what, kinds in (("distance restraints", ("distance",)), ("restraints", get_args(Kind))):
        lost = sum(note.count for note in notes if note.what.endswith(what))
        kept = sum(len(each.restraints) for each in records.lists if each.kind in kinds)
        if lost > kept:
            raise InputError(
                f"{notes[0].source.file}: it says that {lost:,} of its {lost + kept:,} {what} were "
                f"lost in conversion. Give {notes[0].reason.removeprefix(_LOST_REASON)} in its "
                "place, which `ensemblage fetch --form original` downloads."
            )


def _read_frame(frame: Frame, assembly: Assembly, file: str) -> Iterator[Records]:
    name = re.sub(r"^nef_\w+?_list_", "", frame.name)
    source = Source(file, entry=f"list {name}")
    for category, rows in frame.loops.items():
        note = None
        if rows and (category in _LOOPS or category == "dist_constraint"):
            yield _restraint_list(frame, category, name, assembly, source)
        elif category in _UNREAD:
            if category == "atom_chem_shift":
                yield shift_list(source, name, "iupac", rows, partial(_shift, assembly, source))
            note = _UNREAD[category]
        elif _OTHER_RESTRAINTS.fullmatch(category):
            note = ("rows", f"the loop _{category} is not supported")
        if note and rows:
            yield Records(skipped=(Skipped(source, *note, len(rows)),))


def _restraint_list(
    frame: Frame, category: str, name: str, assembly: Assembly, source: Source
) -> Records:
    rows = frame.rows(category)
    declared = frame.tags.get("constraint_type", "")
    if declared.lower() == "symmetry":
        return symmetry_note(rows, "id" if "id" in rows[0] else _tree_tag(rows), source)
    potential = potential_of(frame, declared)
    # Translation from NEF turns HBx into HB2, and only the author's names keep the doubt.
    from_nef = frame.name.startswith("nef_") or any(
        _NEF_NAME.search(row.get(tag, ""))
        for row in rows
        for tag in ("auth_atom_id_1", "auth_atom_name_1")
    )
    convention: Convention = "nef" if from_nef else "iupac"
    atom = partial(_atom, assembly, convention)
    notes: list[Skipped] = []
    kind: Kind = "distance"
    if category == "dist_constraint":
        restraints: tuple[Restraint, ...] = tuple(_tree(frame, atom, potential, source))
    else:
        kind, read_row = _LOOPS[category]
        if category == "coupling_constant":
            others = [row for row in rows if not row.get("code", "3").startswith("3")]
            reason = "they are not three-bond couplings"
            notes += [Skipped(source, "couplings", reason, len(others))] if others else []
            rows = [row for row in rows if row.get("code", "3").startswith("3")]
        for row in rows:
            if row.get("member_logic_code", "").upper() == "AND":
                row.setdefault("combination_id", "all")
        tags = ("id", "combination_id")
        restraints = tuple(
            restraints_of(rows, tags, partial(read_row, atom, potential), source, notes)
        )
    origin = fields.suggested_origin(f"{declared} {name}") if kind == "distance" else None
    medium = name if kind == "rdc" else None
    found = RestraintList(source, name, kind, convention, restraints, origin, potential, medium)
    return Records(lists=(found,) if restraints else (), skipped=tuple(notes))


def _atom(
    assembly: Assembly, convention: Convention, row: Row, side: str, source: Source
) -> Selection:
    from_author = row.get(f"auth_atom_name{side}") or row.get(f"auth_atom_id{side}")
    if from_author and (convention == "nef" or f"atom_id{side}" not in row):
        name = atom_name(from_author)
    else:
        name = required(row, f"atom_id{side}", source).upper()
    return (locate(assembly, row, side, source)._replace(name=name),)


def _shift(assembly: Assembly, source: Source, row: Row) -> Shift:
    (atom,) = _atom(assembly, "iupac", row, "", source)
    value, code = required(row, "val", source), row.get("ambiguity_code")
    if code not in (None, "1", "2", "3"):
        raise InputError(f"{source}: the shift may belong to any of several unrelated atoms")
    return shift(atom, value, row.get("val_err"), assigned=code == "1")


def _distance_of(
    pairs: list[tuple[Selection, Selection]], potential: str | None, row: Row, source: Source
) -> DistanceRestraint:
    target = "target_val" if "target_val" in row else "distance_val"
    tags = (target, "distance_lower_bound_val", "distance_upper_bound_val")
    row = under_potential(row, potential, tags)
    value, lower, upper = (optional_number(row, tag, source) for tag in tags)
    volume = abs(optional_number(row, "intensity_val", source) or 0) or None
    return fields.distance(
        source, pairs, value, lower, upper, factor(row, "weight", source), volume
    )


def _distance(atom: Atom, potential: str | None, row: Row, source: Source) -> DistanceRestraint:
    return _distance_of(
        [(atom(row, "_1", source), atom(row, "_2", source))], potential, row, source
    )


def _tree_tag(rows: list[Row]) -> str:
    old_tag = "dist_constraint_tree_id"
    return old_tag if old_tag in rows[0] else "tree_node_member_constraint_id"


def _tree(
    frame: Frame, atom: Atom, potential: str | None, source: Source
) -> Iterator[DistanceRestraint]:
    """The older form: each node of a restraint's tree is an alternative with two members."""
    rows = frame.rows("dist_constraint")
    values = grouped(frame.rows("dist_constraint_value"), "constraint_id", source)
    for identifier, members in grouped(rows, _tree_tag(rows), source).items():
        where = source._replace(entry=f"{source.entry}, restraint {identifier}")
        pairs = []
        for node in grouped(members, "tree_node_member_node_id", where).values():
            sides = [
                tuple(atom(row, "", where)[0] for row in side)
                for side in grouped(node, "constraint_tree_node_member_id", where).values()
            ]
            if len(sides) != 2:
                raise InputError(f"{where}: a distance needs two members, not {len(sides)}")
            pairs.append((sides[0], sides[1]))
        yield _distance_of(pairs, potential, values.get(identifier, [{}])[0], where)


def _atoms(atom: Atom, row: Row, count: int, source: Source) -> tuple[Selection, ...]:
    return tuple(atom(row, f"_{position + 1}", source) for position in range(count))


def _dihedral(atom: Atom, potential: str | None, row: Row, source: Source) -> DihedralRestraint:
    tags = ("angle_target_val", "angle_lower_bound_val", "angle_upper_bound_val")
    target, lower, upper = (optional_number(row, tag, source) for tag in tags)
    spread = optional_number(row, "angle_target_val_err", source)
    atoms, weight = _atoms(atom, row, 4, source), factor(row, "weight", source)
    dihedral = DihedralRestraint(source, atoms, target=target, weight=weight)
    return with_limits(dihedral, potential, spread, lower, upper)


def _measured(
    potential: str | None, row: Row, tags: tuple[str, ...], source: Source
) -> tuple[float, float | None]:
    value, error, lower, upper = (optional_number(row, tag, source) for tag in tags)
    require_two_sides(potential, value, lower, upper, source)
    return value_and_error(value, error, lower, upper, source)


def _dipolar(atom: Atom, potential: str | None, row: Row, source: Source) -> DipolarRestraint:
    value, error = ("rdc_val", "rdc_val_err")
    if "target_value" in row:
        value, error = ("target_value", "target_value_uncertainty")
    return DipolarRestraint(
        source,
        _atoms(atom, row, 2, source),
        *_measured(potential, row, (value, error, "rdc_lower_bound", "rdc_upper_bound"), source),
        scale=factor(row, "rdc_val_scale_factor", source),
        weight=factor(row, "weight", source),
    )


def _three_bond(atom: Atom, potential: str | None, row: Row, source: Source) -> CouplingRestraint:
    tags = tuple(f"coupling_constant_{end}" for end in ("val", "err", "lower_bound", "upper_bound"))
    return CouplingRestraint(
        source, _atoms(atom, row, 4, source), *_measured(potential, row, tags, source)
    )


def _coupling(atom: Atom, potential: str | None, row: Row, source: Source) -> CouplingRestraint:
    tags = ("val", "val_err", "val_min", "val_max")
    return CouplingRestraint(
        source, _atoms(atom, row, 2, source), *_measured(potential, row, tags, source)
    )


_LOOPS: dict[str, tuple[Kind, Callable[[Atom, str | None, Row, Source], Restraint]]] = {
    "gen_dist_constraint": ("distance", _distance),
    "torsion_angle_constraint": ("dihedral", _dihedral),
    "rdc_constraint": ("rdc", _dipolar),
    "j_three_bond_constraint": ("j_coupling", _three_bond),
    "coupling_constant": ("j_coupling", _coupling),
}
