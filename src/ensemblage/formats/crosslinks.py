"""Tables of cross-links, under the column names of IMP, xiNET, xiVIEW, xQuest and XlinkX."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ensemblage.exceptions import InputError
from ensemblage.formats.crosslink_ids import Row, group_by_id
from ensemblage.formats.text import MEGABYTE, read_text

MAX_BYTES = 64 * MEGABYTE
MAX_PAIRS = 100_000  # of residues; the largest studies of one complex report a few thousand

# What a name may be, in order of preference, once it has lost its case, punctuation and side.
_PROTEIN = (
    *("protein", "prot", "proteins", "proteinname", "chain", "subunit", "molecule"),
    *("accession", "proteinaccession"),
)
_RESIDUE = (
    *("abspos", "absolutepos", "seqpos", "proteinscrosslinkpositions", "leadingproteinposition"),
    *("inprotein", "residuenumber", "resnum", "resid", "residue", "res", "position", "pos"),
    *("site", "linkpos"),
)
# MS Annika's "In protein A" is the linked residue, but its "A in protein" starts the peptide.
_NOT_RESIDUES = ("ainprotein", "binprotein")
_SIDES = (("1", "a", "alpha", "from"), ("2", "b", "beta", "to"))
_ID = ("uniqueid", "xluniqueid", "id", "xlid", "linkid")
_IS_DECOY = ("decoy", "isdecoy")
_LINKER = ("linker", "crosslinker", "xlinker")
_NUMBER = re.compile(r"(-?\d{1,9})(?:[.,]00?)?([A-Za-z]?)", re.ASCII)
_NOTHING = ("", "-", "n/a", "#n/a", "na", "nan")
_DECOY = ("true", "yes", "y", "t", "1", "1.0", "td", "dt", "dd", "decoy")
_TARGET = ("false", "no", "n", "f", "0", "0.0", "tt", "target", *_NOTHING)
_SEPARATORS = ",;\t|"
_NEEDED = ("protein1", "protein2", "residue1", "residue2")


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
    linker: str = ""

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
    names: list[str]
    separator: str


class _LackingColumnError(InputError):
    """A line names some of the columns that are needed, but not all."""


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().strip("'“”‘’") for cell in cells]


def _header(line: str) -> _Columns | None:
    """Recognise a line of names. Spaces separate them only where nothing else does."""
    line = line.lstrip("# ")
    splits = {separator: _cells(line, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda each: len(splits[each]))
    separator = separator if len(splits[separator]) >= len(_NEEDED) - 1 else " "
    cells = _cells(line, separator)
    names = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in cells]
    known = set(names) - set(_NOT_RESIDUES)

    def find(stems: tuple[str, ...], marks: tuple[str, ...] = ("",)) -> int | None:
        spellings = (each for s in stems for mark in marks for each in (s + mark, mark + s))
        found = next((each for each in spellings if each in known), None)
        if found and names.count(found) > 1:
            raise InputError(f"two columns are named {cells[names.index(found)]!r}")
        return None if found is None else names.index(found)

    needed = [find(stems, side) for stems in (_PROTEIN, _RESIDUE) for side in _SIDES]
    if len(places := [at for at in needed if at is not None]) < 2:
        return None
    if lacking := [name for name, at in zip(_NEEDED, needed, strict=True) if at is None]:
        present = ", ".join(repr(cells[at]) for at in places)
        raise _LackingColumnError(f"the columns include {present}, but no {' or '.join(lacking)}")
    proteins, residues = places[:2], places[2:]
    peptides = [
        find(("peppos",), side) if "linkpos" in names[at] else None
        for at, side in zip(residues, _SIDES, strict=True)
    ]
    decoys = [at for side in (("",), *_SIDES) if (at := find(_IS_DECOY, side)) is not None]
    return _Columns(
        proteins, residues, peptides, decoys, find(_ID), find(_LINKER), names, separator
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
    last, width = max(columns.proteins + columns.residues), len(columns.names)
    if len(row) <= last or any(row[width:]):
        raise InputError(f"{len(row)} values stand under {width} names")
    row += [""] * (width - len(row))
    if all(row[at[1]].lower() in _NOTHING for at in (columns.proteins, columns.residues)):
        return []
    first, second = _ends(row, columns, 0), _ends(row, columns, 1)
    if len(first) * len(second) > MAX_PAIRS:
        raise InputError(f"a link may have at most {MAX_PAIRS:,} alternatives")
    return list(product(first, second))


def _lines(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:8])) + (" and more" if len(numbers) > 8 else "")
    return f"line{'s' * (len(numbers) > 1)} {listed}"


def _has_residue(line: str, columns: _Columns) -> bool:
    with suppress(csv.Error):
        row = _cells(line, columns.separator)
        return any(_NUMBER.match(row[at]) for at in columns.residues if at < len(row))
    return False


def _is_title(line: str, columns: _Columns) -> bool:
    """Tell the next table's title from a damaged last row of this one."""
    filled = [cell for cell in line.split(columns.separator) if cell.strip()]
    return (columns.separator == " " or len(filled) == 1) and not _has_residue(line, columns)


def _is_link(line: str, columns: _Columns) -> bool:
    with suppress(InputError, csv.Error):
        return bool(_pairs(_cells(line, columns.separator), columns))
    return False


def _joined_tables(path: Path) -> Iterator[tuple[_Columns, list[tuple[int, str]]]]:
    """Cut a file at each line of names, and leave out comments and the title above each."""
    columns, lines, lacking = None, list[tuple[int, str]](), ""
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), start=1):
        # A joined file may bring its byte order mark along.
        line, header = line.replace("\xa0", " ").lstrip("\ufeff"), None
        comment = line.lstrip('" \t').startswith("#")
        try:
            if columns is None or comment or not _has_residue(line, columns):
                header = _header(line)
        except _LackingColumnError as error:
            lacking = f", line {number}: {error}"
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if header is None:
            lines += [(number, line)] * bool(line.strip(f'{_SEPARATORS} "') and not comment)
            continue
        titles = []
        while lines and (columns is None or _is_title(lines[-1][1], columns)):
            titles.append(lines.pop())
        if stray := [at for at, text in titles if _is_link(text, header)]:
            raise InputError(f"{path}, line {min(stray)}: a link stands above the line of names")
        if columns:
            yield columns, lines
        columns, lines = header, []
    if columns is None:
        raise InputError(
            f"{path}{lacking or ': no line names the columns'}; a table of cross-links needs "
            "protein1, residue1, protein2 and residue2, or names like them (prot1, res1, AbsPos1, "
            "LinkPos1, chain1, Accession A)"
        )
    yield columns, lines


def _merged(
    links: list[Crosslink], ids: dict[int, str], columns: _Columns, noted: dict[str, list[int]]
) -> list[Crosslink]:
    """Join the rows of one table that are alternatives. `ids` are by line."""
    by_line = {link.line: link for link in links}
    by_linker: dict[str, list[Row]] = defaultdict(list)
    for link in (link for link in links if link.line in ids):
        residues = [(first.residue, second.residue) for first, second in link.pairs]
        by_linker[link.linker.upper()].append(Row(link.line, ids[link.line], residues))
    for rows in by_linker.values():
        assert columns.identifier is not None
        found = group_by_id(rows, declared=columns.names[columns.identifier] != "id")
        noted["the ids begin again, as in joined tables"] += found.restarts
        if found.names_experiment:
            noted["the ids do not tell links apart, so each row is a link"] += ids
        for first, *others in found.links:
            noted["rows that repeat an id are alternatives"] += [row.line for row in others]
            link, more = by_line[first.line], [by_line.pop(row.line) for row in others]
            pairs = tuple(pair for each in (link, *more) for pair in each.pairs)
            by_line[first.line] = link._replace(pairs=pairs)
    return list(by_line.values())


def read_crosslinks(path: Path) -> CrosslinkTable:
    """Read a link a row. Rows of one table that share a link's id are its alternatives."""
    found, total = [], 0
    noted: dict[str, list[int]] = defaultdict(list)  # lines, by what became of them
    for columns, lines in _joined_tables(path):
        own, ids = [], {}
        for number, line in lines:
            try:
                row = _cells(line, columns.separator)
                pairs = _pairs(row, columns)
                decoy = bool(pairs) and _is_decoy([row[at] for at in columns.decoys])
            except (InputError, csv.Error) as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            if (total := total + len(pairs)) > MAX_PAIRS:
                raise InputError(f"{path}: more than the limit of {MAX_PAIRS:,} pairs of residues")
            if decoy or not pairs:
                noted["left out decoys" if pairs else "left out mono-links"].append(number)
                continue
            identifier, linker = (
                "" if at is None or row[at].lower() in _NOTHING else row[at]
                for at in (columns.identifier, columns.linker)
            )
            own.append(Crosslink(number, tuple(pairs), linker))
            if identifier:
                ids[number] = identifier
        try:
            found += _merged(own, ids, columns, noted)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    links: dict[frozenset, Crosslink] = {}
    for link in found:
        distinct = {frozenset(pair): pair for pair in link.pairs}
        link = link._replace(pairs=tuple(distinct.values()))
        if links.setdefault(frozenset(distinct), link) is not link:
            noted["left out repeats of earlier links"].append(link.line)
    if not links:
        raise InputError(f"{path}: there are no cross-links under the line of names")
    notes = [f"{path.name}: {what}, {_lines(sorted({*at}))}." for what, at in noted.items() if at]
    if len(named := sorted({link.linker.upper() for link in found} - {""})) > 1:
        notes.append(f"{path.name} names the linkers {', '.join(named)}; all get the same length.")
    return CrosslinkTable(path, list(links.values()), notes)
