"""The tables of CYANA and DYANA (limits, angles, couplings) and Rosetta's table of RDCs."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from ensemblage.errors import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.context import Context, Entry
from ensemblage.formats.nmr.records import (
    AtomPattern,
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
    "bond": re.compile(rf"{_RESIDUE} H[NA]?(?:{_NUMBER}){{2,4}}"),
    "angle": re.compile(
        rf"{_RESIDUE} (?:PHI|PSI|OMEGA|CHI\d*|ALPHA|BETA|GAMMA|DELTA|EPSI\w*|ZETA|NU\d|PPA)"
        rf"(?:{_NUMBER}){{2,3}}(?: TYPE ?= ?\d)?(?: OR)?"
    ),
    "rosetta": re.compile(rf"{_CODE} {_BACKBONE} {_CODE} {_BACKBONE}{_NUMBER}"),
    "orientation": re.compile(rf"\d{{1,2}}{_NUMBER}{_NUMBER} \d+"),
}
_ROLE_OF_SUFFIX = {".upl": "upper", ".lol": "lower", ".cco": "coupling", ".rdc": "rdc"}
# In Å. Protons come no closer, so limits that are all this short can only be lower ones.
_CONTACT = 2.0
# In Hz or Å. An amide and its own alpha proton are never this far apart.
_LARGE_COUPLING = 6.5
# In Å, the longest lower limit of a hydrogen bond, a disulfide or a metal site.
_LONGEST_LINK = 4.0
# Rows in succession that all undercut another limit of their atoms. A second spectrum's do not.
_LONG_RUN = 20
# In Å. A second number beyond this is a weight, not an upper limit.
_LONGEST_LIMIT = 9.9
# Automatic assignment keeps about twenty for one peak.
ALTERNATIVE_LIMIT = 1000


class Row(NamedTuple):
    """A line of a table."""

    source: Source
    context: Context
    form: str
    words: list[str]


class _Pair(NamedTuple):
    row: Row
    atoms: tuple[Selection, Selection]
    numbers: list[float]

    @property
    def protons(self) -> bool:
        return self.row.words[2][0] in "HQM" and self.row.words[5][0] in "HQM"


def form_of(line: str) -> str | None:
    """Return the kind of table that a line belongs to, if any."""
    return next((form for form, pattern in _FORMS.items() if pattern.fullmatch(line)), None)


@lru_cache(maxsize=2**16)
def atom(code: str, residue_name: str | None, name: str | None) -> Selection:
    """Return the atom of a residue number, to which CYANA may prefix a chain, as in A12."""
    chain = code[0] if code[0].isalpha() else None
    number, insertion = fields.residue_code(code.removeprefix(chain or ""), Source(code))
    return (AtomPattern(chain, number, insertion, residue_name, name),)


def interpret(rows: list[Row], notes: list[Skipped]) -> list[Entry]:
    """Return the restraints of a file's rows. Lower limits are still apart from upper ones."""
    entries: list[Entry] = []
    tables: list[tuple[str, list[_Pair]]] = []
    # Limits have at most a weight beside them, so a table of RDCs can follow without a heading.
    for (_, form, _), grouped in groupby(
        rows,
        key=lambda row: (row.context.block, row.form, row.form == "pair" and len(row.words) > 8),
    ):
        if form == "pair":
            pairs = list(map(_pair, grouped))
            tables.append((_role(pairs), pairs))
        elif form == "angle":
            entries.extend(_angles(list(grouped), notes))
        elif form != "orientation":
            entries.extend(map(_bond, grouped))
    longest: dict[frozenset[Selection], float] = {}
    for pair in (pair for role, pairs in tables if role in ("upper", "limits") for pair in pairs):
        atoms = frozenset(pair.atoms)
        longest[atoms] = max(longest.get(atoms, 0.0), pair.numbers[0])
    for role, pairs in tables:
        roles = _limit_roles(pairs, longest) if role == "limits" else [role] * len(pairs)
        for pair, its_role in zip(pairs, roles, strict=True):
            _add_pair(entries, pair, its_role)
    return entries


def _pair(row: Row) -> _Pair:
    numbers = [fields.number(word, row.source, "value") for word in row.words[6:]]
    return _Pair(row, (atom(*row.words[:3]), atom(*row.words[3:6])), numbers)


def _role(pairs: list[_Pair]) -> str:
    """Tell limits from couplings: their rows look alike, so the file's name decides if it can."""
    context = pairs[0].row.context
    if named := _ROLE_OF_SUFFIX.get(fields.suffix(context.part)):
        return named
    values = [pair.numbers[0] for pair in pairs]
    names = [{pair.row.words[2], pair.row.words[5]} for pair in pairs]
    protons = [pair.protons for pair in pairs]
    near = all(abs((a.number or 0) - (b.number or 0)) <= 1 for _, ((a,), (b,)), _ in pairs)
    backbone = all(re.fullmatch(_BACKBONE, name) for both in names for name in both)
    amide_alpha = near and backbone and all(protons)
    if (near and context.role == "coupling") or (amide_alpha and max(values) > _LARGE_COUPLING):
        return "coupling"
    if (near and backbone and not any(protons)) or all(len(pair.numbers) > 3 for pair in pairs):
        return "rdc"
    if near and sum(value < 0 for value in values) > max(1, len(values) / 10):
        return "rdc"
    seconds = [pair.numbers[1] for pair in pairs if len(pair.numbers) > 1]
    rising = sum(pair.numbers[1:2] >= pair.numbers[:1] for pair in pairs) == len(pairs)
    if rising and min(seconds) < min(max(seconds), _LONGEST_LIMIT):
        return "both"
    in_contact = any(protons) and 0 < max(values) <= _CONTACT
    return "lower" if context.role == "lower" or in_contact else "limits"


def _limit_roles(pairs: list[_Pair], longest: dict[frozenset[Selection], float]) -> list[str]:
    """Find the rows of a .lol file that was joined to its .upl, before or after it."""

    def undercuts(pair: _Pair) -> bool:
        return pair.numbers[0] < longest[frozenset(pair.atoms)]

    roles = []
    for below, grouped in groupby(pairs, key=undercuts):
        run = list(grouped)
        is_table = sum(pair.numbers[0] > 0 for pair in run) >= _LONG_RUN
        for pair in run:
            # An NOE may just be listed twice.
            short = 0 < pair.numbers[0] <= (_CONTACT if pair.protons else _LONGEST_LINK)
            roles.append("lower" if below and (is_table or short) else "upper")
    return roles


def _add_pair(entries: list[Entry], pair: _Pair, role: str) -> None:
    (source, context, _, _), atoms, (value, *rest) = pair
    if role in ("rdc", "coupling"):
        error, weight = rest[0] if rest else None, rest[1] if len(rest) > 1 else 1.0
        tensor = f"{rest[2]:g}" if len(rest) > 2 and role == "rdc" else ""
        kind = DipolarRestraint if role == "rdc" else CouplingRestraint
        entries.append(
            Entry(context, kind(source, atoms, value, error, weight=weight), "cyana", tensor)
        )
        return
    last = entries[-1].restraint if entries else None
    if role == "upper" and value == 0 and isinstance(last, DistanceRestraint) and last.upper:
        if len(last.alternatives) >= ALTERNATIVE_LIMIT:
            raise InputError(f"{source}: more alternatives than the limit of {ALTERNATIVE_LIMIT}")
        longer = last._replace(alternatives=(*last.alternatives, atoms))
        entries[-1] = entries[-1]._replace(restraint=longer)
        return
    lower, upper = (value, None) if role == "lower" else (None, value)
    if role == "both":
        lower, upper, rest = value, rest[0], []
    restraint = fields.distance(source, [atoms], None, lower, upper, rest[0] if rest else 1.0)
    entries.append(Entry(context, restraint, "cyana"))


def _bond(row: Row) -> Entry:
    """An RDC in DYANA's form, which names only the proton, or in Rosetta's."""
    words, source = row.words, row.source
    if row.form == "rosetta":
        atoms = (atom(words[0], None, words[1]), atom(words[2], None, words[3]))
        value = fields.number(words[4], source, "coupling")
        return Entry(row.context, DipolarRestraint(source, atoms, value), "iupac")
    atoms = (atom(*words[:3]), atom(*words[:2], "CA" if words[2] == "HA" else "N"))
    value, error, *rest = (fields.number(word, source, "coupling") for word in words[3:])
    dipolar = DipolarRestraint(source, atoms, value, error, weight=rest[0] if rest else 1.0)
    return Entry(row.context, dipolar, "cyana", f"{rest[1]:g}" if len(rest) > 1 else "")


def _angles(table: list[Row], notes: list[Skipped]) -> list[Entry]:
    entries = []
    # A row that ends in OR is an alternative to the other rows of its angle.
    choices = {tuple(row.words[:3]) for row in table if row.words[-1] == "OR"}
    for source, context, _, words in table:
        if tuple(words[:3]) in choices:
            notes.append(Skipped(source, "angle ranges", "they offer a choice of ranges"))
            continue
        numbers = [word for word in words[3:6] if fields.is_number(word)]
        lower, upper, *weight = (fields.number(word, source, "angle") for word in numbers)
        (residue,) = atom(words[0], words[1], None)
        dihedral = DihedralRestraint(source, (), residue, words[2], weight=(*weight, 1.0)[0])
        entries.append(Entry(context, fields.with_range(dihedral, lower, upper), "cyana"))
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
