"""The tables of CYANA and DYANA (limits, angles, couplings) and Rosetta's table of RDCs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.context import Context, TableRestraint
from ensemblage.formats.nmr.records import (
    AtomPattern,
    Convention,
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Selection,
    Skipped,
    Source,
    StereoAssignment,
)

_CODE = r"[A-Z]?-?[0-9]{1,9}[A-Z]?"
_RESIDUE = rf"{_CODE} \d?[A-Z][A-Z0-9+-]{{0,5}}"
_NAME = r"\d?[A-Z][A-Z0-9'\"*#%+]{0,5}"
_NUMBER = rf" {fields.NUMBER}"
_BACKBONE = r"(?:HN?|N|CA?|CB|HA[123#*]?|QA)"
# Each is matched against a line in upper case, with single blanks and no comment.
_FORMS = {
    "pair": re.compile(rf"{_RESIDUE} {_NAME} {_RESIDUE} {_NAME}(?:{_NUMBER}){{1,5}}"),
    "angle": re.compile(
        rf"{_RESIDUE} (?:PHI|PSI|OMEGA|CHI\d*|ALPHA|BETA|GAMMA|DELTA|EPSI\w*|ZETA|NU\d|PPA)"
        rf"(?:{_NUMBER}){{2,3}}(?: TYPE ?= ?\d)?(?: OR)?"
    ),
    # DYANA's RDC, which names only the proton, or a pseudocontact shift of any nucleus.
    "atom": re.compile(
        rf"{_RESIDUE} (?:H[NA]?(?:{_NUMBER}){{2,3}}|(?=[HQCN]){_NAME}(?:{_NUMBER}){{4,5}})"
    ),
    # DYANA's scalar coupling within a residue. Shift tables have an element in the second place.
    "vicinal": re.compile(rf"{_RESIDUE} {_NAME} [HQ][A-Z]\d?(?:{_NUMBER}){{1,3}}"),
    "rosetta": re.compile(rf"{_CODE} {_BACKBONE} {_CODE} {_BACKBONE}(?:{_NUMBER}){{1,2}}"),
    "orientation": re.compile(rf"\d{{1,2}}{_NUMBER}{_NUMBER} \d+"),
}
_NOT_USED = {
    "pcs": ("pseudocontact shifts", "they are read only from a file named .pcs or .npc"),
    "unused": ("rows", "the project file leaves their table out"),
}
# Automatic assignment keeps about twenty for one peak.
ALTERNATIVE_LIMIT = 1000


class Row(NamedTuple):
    """A line of a table."""

    source: Source
    context: Context
    form: str
    words: list[str]


class Measurement(NamedTuple):
    """A row that gives a limit, a coupling or a shift."""

    row: Row
    source: Source
    atoms: tuple[Selection, Selection]
    numbers: list[float]
    value: float
    names: tuple[str, ...]
    """Of the two atoms, with H for HN."""
    protons: bool
    separation: int
    """In residues."""
    pair: frozenset[object]
    """Equal for rows on the same atoms."""


def form_of(line: str) -> str | None:
    """Return the kind of table that a line belongs to, if any."""
    return next((form for form, pattern in _FORMS.items() if pattern.fullmatch(line)), None)


@lru_cache(maxsize=2**16)
def atom(code: str, residue_name: str | None, name: str | None) -> Selection:
    """Return the atom of a residue number, to which CYANA may prefix a chain, as in A12."""
    chain = code[0] if code[0].isalpha() else None
    number, insertion = fields.residue_code(code.removeprefix(chain or ""), Source(code))
    return (AtomPattern(chain, number, insertion, residue_name, name),)


def measurement(row: Row) -> Measurement:
    """Return the atoms and numbers of a row in any form but an angle's or an orientation's."""
    words = row.words
    match row.form:
        case "pair":
            atoms, rest = (atom(*words[:3]), atom(*words[3:6])), words[6:]
        case "vicinal":
            atoms, rest = (atom(*words[:3]), atom(*words[:2], words[3])), words[4:]
        case "rosetta":
            atoms = atom(words[0], None, words[1]), atom(words[2], None, words[3])
            rest = words[4:]
        case _:
            atoms = atom(*words[:3]), atom(*words[:2], "CA" if words[2] == "HA" else "N")
            rest = words[3:]
    numbers = [fields.number(word, row.source, "value") for word in rest]
    (first,), (second,) = atoms
    names = tuple("H" if end.name == "HN" else end.name or "" for end in (first, second))
    protons = all(map(fields.is_proton, atoms))
    separation = abs((first.number or 0) - (second.number or 0))
    pair = frozenset[object](zip((first[:3], second[:3]), names, strict=True))
    return Measurement(
        row, row.source, atoms, numbers, numbers[0], names, protons, separation, pair
    )


def interpret(
    rows: list[Row], meanings: Mapping[Source, str], notes: list[Skipped]
) -> list[TableRestraint]:
    """Return the restraints of a file's rows. Lower limits are still apart from upper ones."""
    entries: list[TableRestraint] = []
    for (_, form), table in groupby(rows, key=lambda row: (row.context.block, row.form)):
        if form == "angle":
            entries.extend(_angles(list(table), notes))
        elif form != "orientation":
            for row in table:
                if (meaning := meanings[row.source]) in _NOT_USED:
                    notes.append(Skipped(row.source, *_NOT_USED[meaning]))
                    continue
                if meaning == "upper" and row.context.role == "lower" and not row.context.has_rows:
                    reason = "they mention lower limits, but the rows below are upper limits"
                    notes.append(Skipped(row.source, "headings", reason))
                _add(entries, measurement(row), meaning)
    return entries


def _add(entries: list[TableRestraint], measured: Measurement, meaning: str) -> None:
    (source, context, form, _), atoms, (value, *rest) = (
        measured.row,
        measured.atoms,
        measured.numbers,
    )
    convention: Convention = "iupac" if form == "rosetta" else "cyana"
    if meaning in ("rdc", "coupling"):
        error, weight = rest[0] if rest else None, rest[1] if len(rest) > 1 else 1.0
        tensor = f"{rest[2]:g}" if len(rest) > 2 and meaning == "rdc" else ""
        kind = DipolarRestraint if meaning == "rdc" else CouplingRestraint
        coupling = kind(source, atoms, value, error, weight=weight)
        entries.append(TableRestraint(context, coupling, convention, tensor))
        return
    last = entries[-1].restraint if entries else None
    if meaning == "upper" and value == 0 and isinstance(last, DistanceRestraint) and last.upper:
        if len(last.alternatives) >= ALTERNATIVE_LIMIT:
            raise InputError(f"{source}: more alternatives than the limit of {ALTERNATIVE_LIMIT}")
        longer = last._replace(alternatives=(*last.alternatives, atoms))
        entries[-1] = entries[-1]._replace(restraint=longer)
        return
    lower, upper = (value, None) if meaning == "lower" else (None, value)
    if meaning == "both":
        lower, upper, rest = value, rest[0], []
    restraint = fields.distance(source, [atoms], None, lower, upper, rest[0] if rest else 1.0)
    entries.append(TableRestraint(context, restraint, convention))


def _angles(table: list[Row], notes: list[Skipped]) -> list[TableRestraint]:
    entries = []
    # OR at the end of a row offers the next row, often of another angle, as an alternative.
    offers = [row.words[-1] == "OR" for row in table]
    # With no row after it, it can only mean the other rows of its own angle.
    dangling = table[-1].words[:3] if offers[-1] else None
    for index, (source, context, _, words) in enumerate(table):
        if any(offers[max(index - 1, 0) : index + 1]) or words[:3] == dangling:
            notes.append(Skipped(source, "angle ranges", "they offer a choice of ranges"))
            continue
        numbers = [word for word in words[3:6] if fields.is_number(word)]
        lower, upper, *weight = (fields.number(word, source, "angle") for word in numbers)
        (residue,) = atom(words[0], words[1], None)
        dihedral = DihedralRestraint(source, (), residue, words[2], weight=(*weight, 1.0)[0])
        entries.append(TableRestraint(context, fields.with_range(dihedral, lower, upper), "cyana"))
    return entries


def stereo_assignments(words: str, source: Source) -> list[StereoAssignment]:
    """Read what follows `atom stereo`: atom names, then the numbers of their residues."""
    names: list[str] = []
    found: list[StereoAssignment] = []
    after_number = False
    for word in words.upper().replace('"', " ").replace(",", " ").split():
        if is_number := re.fullmatch(_CODE, word) is not None:
            atoms = tuple(atom(word, None, name)[0] for name in names)
            found.extend([StereoAssignment(source, atoms)] if atoms else [])
        else:
            names = [word] if after_number else [*names[-3:], word]
        after_number = is_number
    return found
