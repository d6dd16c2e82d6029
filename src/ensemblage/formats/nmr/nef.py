"""The NMR Exchange Format, version 1.1: sequence, links, restraints and assigned NOESY peaks."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import cast, get_args

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.peaks import Peak, peak_list
from ensemblage.formats.nmr.records import (
    AtomPattern,
    BondRecord,
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Kind,
    Linking,
    Records,
    Restraint,
    RestraintList,
    Selection,
    SequenceResidue,
    Shift,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.shifts import shift, shift_list
from ensemblage.formats.nmr.star import Frame, Row
from ensemblage.formats.nmr.star_rows import (
    UNASSIGNED,
    UnusedRowError,
    assigned_residue,
    factor,
    grouped,
    optional_number,
    potential_of,
    require_two_sides,
    required,
    restraints_of,
    said,
    symmetry_note,
    under_potential,
    value_and_error,
    with_limits,
)

# Frames that hold no measurement, so that leaving them unread needs no note.
_BOOKKEEPING = ("nef_nmr_meta_data", "nef_peak_restraint_links")
_TRUTH = {"true": True, "false": False, "": None}


def read_nef(frames: list[Frame], file: str) -> Records:
    """Return the records of a NEF file's saveframes."""
    return fields.joined(_read_frame(frame, file) for frame in frames)


def _read_frame(frame: Frame, file: str) -> Records:
    name = re.sub(f"(?i)^{re.escape(frame.category)}_", "", frame.name)
    source = Source(file, entry=f"list {name}")
    if frame.category == "nef_molecular_system":
        return _molecular_system(frame, file)
    if frame.category in _LISTS:
        return _restraint_list(frame, name, source)
    if frame.category == "nef_nmr_spectrum":
        return _spectrum(frame, name, source)
    if frame.category in _BOOKKEEPING:
        return Records()
    if frame.category == "nef_chemical_shift_list":
        rows = frame.rows("nef_chemical_shift")
        note = Skipped(source, "chemical shifts", "shifts are not restraints", len(rows))
        found = shift_list(source, name, "nef", rows, lambda row: _shift(row, source))
        return replace(found, skipped=(note,) if rows else ())
    reason = f"{frame.category or 'a frame without sf_category'} is not part of NEF 1.1"
    return Records(skipped=(Skipped(Source(file, entry=frame.name), "saveframes", reason),))


def _molecular_system(frame: Frame, file: str) -> Records:
    residues = []
    for index, row in enumerate(frame.rows("nef_sequence"), 1):
        source = Source(file, entry=f"sequence, row {index}")
        number, insertion = fields.residue_code(required(row, "sequence_code", source), source)
        linking = row.get("linking", "").lower().replace("nonlinear", "single")  # As in NEF 1.0
        if linking not in get_args(Linking):
            raise InputError(f"{source}: {linking!r} is not a linking that NEF knows")
        cis = row.get("cis_peptide", "").lower()
        if cis not in _TRUTH:
            raise InputError(f"{source}: cis_peptide must be true or false, not {cis!r}")
        variant = row.get("residue_variant", "").upper().replace(",", " ").split()
        residues.append(
            SequenceResidue(
                source,
                row.get("chain_code"),
                number,
                required(row, "residue_name", source).upper(),
                insertion,
                tuple(variant),
                cast(Linking, linking),
                _TRUTH[cis],
            )
        )
    links = []
    for index, row in enumerate(frame.rows("nef_covalent_links"), 1):
        source = Source(file, entry=f"covalent link {index}")
        links.append(BondRecord(source, *_atom(row, 1, source), *_atom(row, 2, source)))
    return Records(sequence=tuple(residues), links=tuple(links))


@lru_cache(maxsize=4096)
def atom_name(name: str) -> str:
    """Upper case, but for the x or y that stands for a digit of unknown stereo-assignment."""
    return re.sub(r"(?<=[A-Z'\d])[XY](?=[%*]?$|\d$)", lambda end: end[0].lower(), name.upper())


def _atom(row: Row, position: int | str, source: Source) -> Selection:
    chain, residue_name, name = (
        row.get(f"{tag}_{position}") for tag in ("chain_code", "residue_name", "atom_name")
    )
    # CcpNmr numbers the chains and atoms that it has not assigned after an @ or a #.
    if name is None or "@" in name or (chain or "").startswith(("@", "#")):
        raise UnusedRowError(source, UNASSIGNED)
    return (
        AtomPattern(
            chain,
            *assigned_residue(row.get(f"sequence_code_{position}"), source),
            residue_name and residue_name.upper(),
            atom_name(name),
        ),
    )


def _shift(row: Row, source: Source) -> Shift:
    (atom,) = _atom({f"{tag}_1": value for tag, value in row.items()}, 1, source)
    return shift(atom, required(row, "value", source), row.get("value_uncertainty"), assigned=True)


def _limits(row: Row, source: Source) -> tuple[float | None, float | None]:
    return optional_number(row, "lower_limit", source), optional_number(row, "upper_limit", source)


def _distance(potential: str | None, row: Row, source: Source) -> DistanceRestraint:
    row = under_potential(row, potential, ("target_value", "lower_limit", "upper_limit"))
    return fields.distance(
        source,
        [(_atom(row, 1, source), _atom(row, 2, source))],
        optional_number(row, "target_value", source),
        *_limits(row, source),
        factor(row, "weight", source),
    )


def _dihedral(potential: str | None, row: Row, source: Source) -> DihedralRestraint:
    target = optional_number(row, "target_value", source)
    dihedral = DihedralRestraint(
        source,
        tuple(_atom(row, position, source) for position in (1, 2, 3, 4)),
        target=target,
        weight=factor(row, "weight", source),
    )
    spread = optional_number(row, "target_value_uncertainty", source)
    return with_limits(dihedral, potential, spread, *_limits(row, source))


def _dipolar(potential: str | None, row: Row, source: Source) -> DipolarRestraint:
    value = optional_number(row, "target_value", source)
    require_two_sides(potential, value, *_limits(row, source), source)
    return DipolarRestraint(
        source,
        (_atom(row, 1, source), _atom(row, 2, source)),
        *value_and_error(
            value,
            optional_number(row, "target_value_uncertainty", source),
            *_limits(row, source),
            source,
        ),
        scale=factor(row, "scale", source),
        weight=factor(row, "weight", source),
    )


def _scalar(_potential: str | None, row: Row, source: Source) -> CouplingRestraint:
    return CouplingRestraint(
        source,
        tuple(_atom(row, position, source) for position in (1, 2, 3, 4)),
        fields.number(required(row, "target_value", source), source, "coupling"),
        optional_number(row, "target_value_uncertainty", source),
        factor(row, "weight", source),
    )


_LISTS: dict[str, tuple[Kind, Callable[[str | None, Row, Source], Restraint]]] = {
    "nef_distance_restraint_list": ("distance", _distance),
    "nef_dihedral_restraint_list": ("dihedral", _dihedral),
    "nef_rdc_restraint_list": ("rdc", _dipolar),
    # NEF 1.1 has no list of scalar couplings, but lets a program add frames under its own name.
    "ensemblage_j_coupling_restraint_list": ("j_coupling", _scalar),
}


def _restraint_list(frame: Frame, name: str, source: Source) -> Records:
    kind, read_row = _LISTS[frame.category]
    rows = frame.rows(frame.category.removesuffix("_list"))
    notes: list[Skipped] = []
    tags = ("restraint_id", "restraint_combination_id")
    origin = said(frame, "restraint_origin")
    if origin == "symmetry":
        return symmetry_note(rows, "restraint_id", source)
    potential = potential_of(frame, origin)
    restraints = tuple(restraints_of(rows, tags, partial(read_row, potential), source, notes))
    if not restraints:
        return Records(skipped=tuple(notes) or (Skipped(source, "lists", "they are empty"),))
    if kind == "distance":
        origin = fields.suggested_origin(origin or name) or origin
    medium = _medium(frame, name) if kind == "rdc" else None
    found = RestraintList(source, name, kind, "nef", restraints, origin, potential, medium)
    return Records(lists=(found,), skipped=tuple(notes))


def _medium(frame: Frame, name: str) -> str:
    """Lists share a medium only if they name the same tensor residue, of the same shape."""
    if "tensor_sequence_code" not in frame.tags:
        return name
    tags = ("tensor_chain_code", "tensor_sequence_code", "tensor_rhombicity")
    return " ".join(["tensor", *(frame.tags[tag] for tag in tags if tag in frame.tags)])


def _spectrum(frame: Frame, name: str, source: Source) -> Records:
    rows = grouped(frame.rows("nef_peak"), "peak_id", source)
    protons = [
        row.get("dimension_id", "")
        for row in frame.rows("nef_spectrum_dimension")
        if row.get("axis_code", "").upper() == "1H"
    ]
    transfers = {
        row.get("transfer_type", "").lower()
        for row in frame.rows("nef_spectrum_dimension_transfer")
    }
    titles = " ".join([name, frame.tags.get("experiment_type", "")]).lower()
    if len(protons) != 2 or not ("through-space" in transfers or "noe" in titles):
        note = Skipped(source, "peaks", "the spectrum is not a NOESY of two proton axes", len(rows))
        return Records(skipped=(note,) if rows else ())
    peaks = []
    for identifier, members in rows.items():
        where = source._replace(entry=f"{source.entry}, peak {identifier}")
        try:
            pairs = [
                (_atom(row, protons[0], where), _atom(row, protons[1], where)) for row in members
            ]
        except UnusedRowError:
            pairs = []
        volume, height = (optional_number(members[0], tag, where) for tag in ("volume", "height"))
        peaks.append(Peak(where, pairs, volume, height))
    return peak_list(source, name, "nef", peaks)
