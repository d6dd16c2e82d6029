"""Tables of cross-links, under the column names that IMP, xiNET, xiVIEW and xQuest use."""

import csv
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ensemblage.errors import InputError
from ensemblage.formats.text import MEGABYTE, read_text

MAX_BYTES = 64 * MEGABYTE
MAX_PAIRS = 100_000  # of residues; the largest studies of one complex report a few thousand

# What a name may be, in order of preference, once it has lost its case, punctuation and side.
_PROTEIN = ("protein", "prot", "proteins", "proteinname", "chain", "subunit", "molecule")
_RESIDUE = (
    *("abspos", "absolutepos", "seqpos", "proteinscrosslinkpositions", "residuenumber", "resnum"),
    *("resid", "residue", "res", "position", "pos", "site", "linkpos"),
)
_SIDES = (("1", "a", "alpha", "from"), ("2", "b", "beta", "to"))
_ID = ("uniqueid", "xluniqueid", "id", "xlid", "linkid")
_LINKER = ("linker", "crosslinker", "xlinker")
_NUMBER = re.compile(r"(-?\d{1,9})(?:[.,]00?)?([A-Za-z]?)", re.ASCII)
_NOTHING = ("", "-", "n/a", "#n/a", "na", "nan")
_DECOY = ("true", "yes", "y", "t", "1", "1.0", "td", "dt", "dd", "decoy")
_TARGET = ("false", "no", "n", "f", "0", "0.0", "tt", "target", *_NOTHING)
_SEPARATORS = ",;\t| "


class End(NamedTuple):
    protein: str
    residue: int
    insertion: str = ""

    def __str__(self) -> str:
        return f"{self.protein}:{self.residue}{self.insertion}"


class Crosslink(NamedTuple):
    line: int
    pairs: tuple[tuple[End, End], ...]
    """More than one if the link is ambiguous."""

    def __str__(self) -> str:
        return " or ".join(f"{first}–{second}" for first, second in self.pairs)


@dataclass(frozen=True)
class CrosslinkTable:
    path: Path
    links: list[Crosslink]
    notes: list[str]
    """What was left out or merged."""


class _Columns(NamedTuple):
    proteins: list[int]
    residues: list[int]
    peptides: list[int | None]
    """Where the peptide starts, if the residue is counted within it."""
    decoys: list[int]
    identifier: int | None
    linker: int | None
    width: int


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().strip("'“”‘’") for cell in cells]


def _columns(cells: list[str]) -> _Columns | None:
    """Recognise a line of names."""
    names = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in cells]

    def find(stems: tuple[str, ...], marks: tuple[str, ...] = ("",)) -> int | None:
        spellings = (each for s in stems for mark in marks for each in (s + mark, mark + s))
        found = next((each for each in spellings if each in names), None)
        if found and names.count(found) > 1:
            raise InputError(f"two columns are named {cells[names.index(found)]!r}")
        return None if found is None else names.index(found)

    proteins = [at for side in _SIDES if (at := find(_PROTEIN, side)) is not None]
    residues = [at for side in _SIDES if (at := find(_RESIDUE, side)) is not None]
    if len(proteins + residues) < 4:
        return None
    peptides = [
        find(("peppos",), side) if "linkpos" in names[at] else None
        for at, side in zip(residues, _SIDES, strict=True)
    ]
    decoys = [find(("decoy", "isdecoy"), side) for side in (("",), *_SIDES)]
    return _Columns(
        proteins,
        residues,
        peptides,
        [at for at in decoys if at is not None],
        find(_ID),
        find(_LINKER),
        len(cells),
    )


def _number(cell: str) -> tuple[int, str]:
    if not (match := _NUMBER.fullmatch(cell.strip().replace("−", "-"))):
        raise InputError(f"{cell[:40]!r} is not a residue number, such as 96 or 184A")
    return int(match[1]), match[2].upper()


def _ends(row: list[str], columns: _Columns, side: int) -> list[End]:
    """Read one end of a link, whose alternatives have semicolons between them."""
    proteins = [name.strip() for name in row[columns.proteins[side]].split(";")]
    residues = [_number(cell) for cell in row[columns.residues[side]].split(";")]
    at = columns.peptides[side]
    starts = (
        [_number(cell)[0] for cell in row[at].split(";")] if at is not None and row[at] else [1]
    )
    lengths = {len(proteins), len(residues), len(starts)}
    if len(lengths - {1}) > 1 or not all(proteins):
        raise InputError(f"end {side + 1} needs one protein for each of its residues")
    return [
        End(proteins[i % len(proteins)], number + starts[i % len(starts)] - 1, code)
        for i, (number, code) in enumerate(residues * (max(lengths) // len(residues)))
    ]


def _is_decoy(cells: list[str]) -> bool:
    for cell in cells:
        if cell.lower() not in (*_DECOY, *_TARGET):
            raise InputError(f"a decoy column holds {cell!r}, where true or false is expected")
    return any(cell.lower() in _DECOY for cell in cells)


def _pairs(row: list[str], columns: _Columns) -> list[tuple[End, End]]:
    last = max(columns.proteins + columns.residues)
    if len(row) <= last or any(row[columns.width :]):
        raise InputError(f"{len(row)} values stand under {columns.width} names")
    row += [""] * (columns.width - len(row))
    if all(row[at[1]].lower() in _NOTHING for at in (columns.proteins, columns.residues)):
        return []
    first, second = _ends(row, columns, 0), _ends(row, columns, 1)
    if len(first) * len(second) > MAX_PAIRS:
        raise InputError(f"a link may have at most {MAX_PAIRS:,} alternatives")
    return list(product(first, second))


def _header(line: str) -> tuple[_Columns, str] | None:
    for separator in _SEPARATORS:
        if columns := _columns(_cells(line.lstrip("# "), separator)):
            return columns, separator
    return None


def _lines(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:8])) + (" and more" if len(numbers) > 8 else "")
    return f"line{'s' * (len(numbers) > 1)} {listed}"


def read_crosslinks(path: Path) -> CrosslinkTable:
    """Read a link a row. Rows that share an id are the alternatives of one ambiguous link."""
    header, total = None, 0
    groups: dict[str | int, tuple[int, list[tuple[End, End]]]] = {}
    skipped: dict[str, list[int]] = {"decoys": [], "mono-links": [], "repeats of earlier links": []}
    linkers: set[str] = set()
    merged: list[int] = []
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), start=1):
        line = line.replace("\xa0", " ")
        try:
            if header is None:
                header = _header(line)
                continue
            columns, separator = header
            row = _cells(line.strip() if separator == " " else line, separator)
            if not any(row) or row[0].startswith("#") or _repeats_names(row, columns):
                continue
            pairs = _pairs(row, columns)
            decoy = bool(pairs) and _is_decoy([row[at] for at in columns.decoys])
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if (total := total + len(pairs)) > MAX_PAIRS:
            raise InputError(f"{path}: more than the limit of {MAX_PAIRS:,} pairs of residues")
        if decoy or not pairs:
            skipped["decoys" if pairs else "mono-links"].append(number)
            continue
        key = "" if columns.identifier is None else row[columns.identifier]
        merged += [number] * (key in groups)
        groups.setdefault(number if key.lower() in _NOTHING else key, (number, []))[1].extend(pairs)
        linkers.update([] if columns.linker is None else [row[columns.linker].upper()])
    if header is None:
        raise InputError(
            f"{path}: no line names the columns; a table of cross-links needs protein1, residue1, "
            "protein2 and residue2, or names like them (prot1, res1, AbsPos1, LinkPos1, chain1)"
        )
    links: dict[frozenset, Crosslink] = {}
    for number, pairs in groups.values():
        distinct = {frozenset(pair): pair for pair in pairs}
        link = Crosslink(number, tuple(distinct.values()))
        if links.setdefault(frozenset(distinct), link) is not link:
            skipped["repeats of earlier links"].append(number)
    if not links:
        raise InputError(f"{path}: there are no cross-links under the line of names")
    notes = [f"{path.name}: left out {what}, {_lines(at)}." for what, at in skipped.items() if at]
    if merged:
        notes.append(f"{path.name}: rows that repeat an id are alternatives, {_lines(merged)}.")
    if len(named := sorted(filter(None, linkers))) > 1:
        notes.append(f"{path.name} names the linkers {', '.join(named)}; all get the same length.")
    return CrosslinkTable(path, list(links.values()), notes)


def _repeats_names(row: list[str], columns: _Columns) -> bool:
    """Tell the line of names that joining two files leaves behind."""
    at = columns.residues[0]
    return len(row) > at and not _NUMBER.match(row[at]) and _columns(row) == columns
