"""NMR-STAR 3: the assembly, and distance, angle and coupling restraints."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from ensemblage.errors import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.assembly import Assembly, locate, read_assembly
from ensemblage.formats.nmr.nef import atom_name
from ensemblage.formats.nmr.records import (
    Convention,
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Kind,
    Link,
    Records,
    Restraint,
    RestraintList,
    Selection,
    Shift,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.shifts import shift, shift_list
from ensemblage.formats.nmr.star import (
    Frame,
    Row,
    factor,
    grouped,
    optional_number,
    required,
    restraints_of,
    value_and_error,
)

Atom = Callable[[Row, str, Source], Selection]
"""Reads the atom whose tags end in a suffix such as "_1"."""

_UNREAD = {
    "atom_chem_shift": ("chemical shifts", "shifts are not restraints"),
    "peak": ("peaks", "peak lists are read from NEF, XEASY and ARIA files only"),
    "peak_row_format": ("peaks", "peak lists are read from NEF, XEASY and ARIA files only"),
}
_OTHER_RESTRAINTS = re.compile(r"\w+_constraint|rdc|homonucl_noe|floating_chirality")
_LOST = re.compile(r"\w+_conv_err")
_NEF_NAME = re.compile(r"[A-Z\d][xy]%?$")


def read_nmrstar(frames: list[Frame], file: str) -> Records:
    """Return the records of an NMR-STAR file's saveframes."""
    # Version 3.0 prefixes the tags that later versions leave bare.
    for frame in frames:
        for rows in frame.loops.values():
            if rows and any(tag.startswith("label_") for tag in rows[0]):
                rows[:] = [{tag.removeprefix("label_"): row[tag] for tag in row} for row in rows]
    assembly = read_assembly(frames, file)
    links = []
    for frame in frames:
        for index, row in enumerate(frame.rows("bond"), 1):
            source = Source(file, entry=f"bond {index}")
            ends = (_atom(assembly, "iupac", row, side, source)[0] for side in ("_1", "_2"))
            links.append(Link(source, *ends))
    molecule = Records(tuple(assembly.values()), tuple(links))
    lists = (part for frame in frames for part in _read_frame(frame, assembly, file))
    return fields.joined([molecule, *lists])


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
        elif _LOST.fullmatch(category):
            note = ("restraints", "the file says that they were lost in its conversion")
        elif _OTHER_RESTRAINTS.fullmatch(category):
            note = ("rows", f"the loop _{category} is not supported")
        if note and rows:
            yield Records(skipped=(Skipped(source, *note, len(rows)),))


def _restraint_list(
    frame: Frame, category: str, name: str, assembly: Assembly, source: Source
) -> Records:
    rows = frame.rows(category)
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
        restraints: tuple[Restraint, ...] = tuple(_tree(frame, atom, source))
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
        restraints = tuple(restraints_of(rows, tags, partial(read_row, atom), source, notes))
    declared = frame.tags.get("constraint_type", "")
    origin = fields.suggested_origin(f"{declared} {name}") if kind == "distance" else None
    potential = frame.tags.get("potential_type")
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
    pairs: list[tuple[Selection, Selection]], row: Row, source: Source
) -> DistanceRestraint:
    target = "target_val" if "target_val" in row else "distance_val"
    tags = (target, "distance_lower_bound_val", "distance_upper_bound_val")
    value, lower, upper = (optional_number(row, tag, source) for tag in tags)
    volume = abs(optional_number(row, "intensity_val", source) or 0) or None
    return fields.distance(
        source, pairs, value, lower, upper, factor(row, "weight", source), volume
    )


def _distance(atom: Atom, row: Row, source: Source) -> DistanceRestraint:
    return _distance_of([(atom(row, "_1", source), atom(row, "_2", source))], row, source)


def _tree(frame: Frame, atom: Atom, source: Source) -> Iterator[DistanceRestraint]:
    """The older form: each node of a restraint's tree is an alternative with two members."""
    rows = frame.rows("dist_constraint")
    old_tag = "dist_constraint_tree_id"
    tag = old_tag if old_tag in rows[0] else "tree_node_member_constraint_id"
    values = grouped(frame.rows("dist_constraint_value"), "constraint_id", source)
    for identifier, members in grouped(rows, tag, source).items():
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
        yield _distance_of(pairs, values.get(identifier, [{}])[0], where)


def _atoms(atom: Atom, row: Row, count: int, source: Source) -> tuple[Selection, ...]:
    return tuple(atom(row, f"_{position + 1}", source) for position in range(count))


def _dihedral(atom: Atom, row: Row, source: Source) -> DihedralRestraint:
    tags = ("angle_target_val", "angle_lower_bound_val", "angle_upper_bound_val")
    target, lower, upper = (optional_number(row, tag, source) for tag in tags)
    atoms, weight = _atoms(atom, row, 4, source), factor(row, "weight", source)
    dihedral = DihedralRestraint(source, atoms, target=target, weight=weight)
    return fields.with_range(dihedral, lower, upper)


def _measured(row: Row, tags: tuple[str, ...], source: Source) -> tuple[float, float | None]:
    value, error, lower, upper = (optional_number(row, tag, source) for tag in tags)
    return value_and_error(value, error, lower, upper, source)


def _dipolar(atom: Atom, row: Row, source: Source) -> DipolarRestraint:
    value, error = ("rdc_val", "rdc_val_err")
    if "target_value" in row:
        value, error = ("target_value", "target_value_uncertainty")
    return DipolarRestraint(
        source,
        _atoms(atom, row, 2, source),
        *_measured(row, (value, error, "rdc_lower_bound", "rdc_upper_bound"), source),
        scale=factor(row, "rdc_val_scale_factor", source),
        weight=factor(row, "weight", source),
    )


def _three_bond(atom: Atom, row: Row, source: Source) -> CouplingRestraint:
    tags = tuple(f"coupling_constant_{end}" for end in ("val", "err", "lower_bound", "upper_bound"))
    return CouplingRestraint(source, _atoms(atom, row, 4, source), *_measured(row, tags, source))


def _coupling(atom: Atom, row: Row, source: Source) -> CouplingRestraint:
    tags = ("val", "val_err", "val_min", "val_max")
    return CouplingRestraint(source, _atoms(atom, row, 2, source), *_measured(row, tags, source))


_LOOPS: dict[str, tuple[Kind, Callable[[Atom, Row, Source], Restraint]]] = {
    "gen_dist_constraint": ("distance", _distance),
    "torsion_angle_constraint": ("dihedral", _dihedral),
    "rdc_constraint": ("rdc", _dipolar),
    "j_three_bond_constraint": ("j_coupling", _three_bond),
    "coupling_constant": ("j_coupling", _coupling),
}
