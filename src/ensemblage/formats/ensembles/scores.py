"""Score files: one number a line, or a table with a row per model and a line of column names."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.text import read_text

SCORE_NAMES = ("score", "scores", "total_score", "totalscore", "energy")
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?|nan|inf(inity)?)", re.I | re.A)
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")

_SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|[A-Z/0]+[!?])\s*($|[,;\t])")  # no comment
# What programs write for a score that they lack, or a number that has been damaged.
_NO_NUMBER = re.compile(
    r"n\.?/?a\.?|<na>|null|none|missing|fail(ed)?|error|--?|\?|\*+|#\S+"
    r"|[-+−]?\d*[.,]\d.*|[-−]\d.*",
    re.I,
)
_UNIT = re.compile(r"|[(\[].*|[-=_]{3,}|k_?b?t|reu|a\.?u\.?|ev|.*(kcal|kj|mol|unit|arb).*", re.I)

Row = tuple[int, list[str]]  # the number of a line, and its cells


def column_key(name: str) -> str:
    """Spell a column's name so that case, spaces and hyphens do not matter."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _cells(line: str, separator: str | None) -> list[str]:
    words = line.split()
    any_blanks = "\t" not in line or all(map(_NUMBER.fullmatch, words))
    if separator is None or (separator == "\t" and any_blanks):
        return [word.strip('"') for word in words]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]


def _is_data(row: list[str], width: int) -> bool:
    """Tell a row of the table from a title or the names, which may hold a number too."""
    numbers = [bool(_NUMBER.fullmatch(cell)) for cell in row]
    return (all(numbers) and bool(row)) or (len(row) == width and any(numbers))


def _all_dashes(row: list[str]) -> bool:
    return len(row) > 1 and set(row) <= {"-", ""}


def _is_units(row: list[str], column: int) -> bool:
    return _all_dashes(row) or bool(_UNIT.fullmatch(row[column] if column < len(row) else ""))


def _is_model(row: list[str], readable: list[str]) -> bool:
    """Tell a row without a number from a title, by its likeness to a readable row."""
    own, usual = (re.sub(r"\d+", "0", each[0]) if each else "" for each in (row, readable))
    if len(readable) > 1 and "0" in own and own == usual:
        return True
    return (
        len(row) == len(readable)
        and not _all_dashes(row)
        and any(
            _NO_NUMBER.fullmatch(cell) and _NUMBER.fullmatch(number)
            for cell, number in zip(row, readable, strict=True)
        )
    )


def _first_row(rows: list[list[str]], start: int) -> int:
    """Extend a table upwards from its first readable row, over rows whose score is unreadable."""
    readable = rows[start]
    for above in reversed(range(start)):
        named = [i for i, cell in enumerate(rows[above]) if column_key(cell) in SCORE_NAMES]
        if named:  # under the names, only a line of units is not a model's
            under = range(above + 1, start) if len(rows[above]) == len(readable) else ()
            return next((i for i in under if not _is_units(rows[i], named[0])), start)
        if above == start - 1 and _is_model(rows[above], readable):
            start = above
    return start


def _split(path: Path) -> tuple[list[Row], list[Row]]:
    """Return the lines above the table, and its rows."""
    numbered = enumerate(read_text(path).splitlines(), start=1)
    lines = [(n, line) for n, line in numbered if line.strip().strip(",;\t `")]
    body = [
        (n, line)
        for n, line in lines
        if not re.match(r"\s*#", line) or _SPREADSHEET_ERROR.match(line)
    ]
    last = body[-1][1].strip() if body else ""
    separator = next((mark for mark in ";\t," if mark in last), None)
    rows = [(n, _cells(re.split(r"\s#", line)[0], separator)) for n, line in body]
    widths = Counter(len(row) for _, row in reversed(rows))
    width = max(widths, key=widths.__getitem__, default=0)
    start = next((i for i, (_, row) in enumerate(rows) if _is_data(row, width)), None)
    if start is None:
        raise InputError(f"{path}: there are no scores in the file")
    start = _first_row([row for _, row in rows], start)
    for number, row in rows[start:]:
        if len(row) != width:
            raise InputError(f"{path}, line {number}: {len(row)} values where {width} are due")
    above = [(n, _cells(line.lstrip("# "), separator)) for n, line in lines if n < rows[start][0]]
    return above, rows[start:]


class ScoreTable:
    """The columns of a score file, converted when they are asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            above, self._rows = _split(path)
        except csv.Error as error:
            raise InputError(f"{path}: not a table of numbers ({error})") from None
        first_line, first_row = self._rows[0]
        self._filled = [i for i in range(len(first_row)) if any(row[i] for _, row in self._rows)]
        headers = [
            [column_key(name) for name in row]
            for _, row in reversed(above)
            if self._filled[-1] < len(row) <= len(first_row)
        ]
        # A line of units may stand between the names and the numbers.
        self.names = max(headers, key=lambda row: not set(row).isdisjoint(SCORE_NAMES), default=[])
        if len(self._filled) == 2 and not self.names and self._holds_labels(self._filled[0]):
            del self._filled[0]
        if len(self._filled) > 1 and not self.names:
            raise InputError(
                f"{path}, line {first_line}: there are {len(self._filled)} columns and no line of "
                "names; give one number a line with a decimal point, or name a column 'score'"
            )

    def _holds_labels(self, index: int) -> bool:
        """Tell whether a column only names the models, or counts them from 0 or 1."""
        cells = [row[index] for _, row in self._rows]
        counts = any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))
        return counts or not any(map(_NUMBER.fullmatch, cells))

    def column(self, name: str) -> NDArray[np.float64] | None:
        """Return a named column, if the table has it."""
        key = column_key(name)
        return self._numbers(self.names.index(key)) if key in self.names else None

    def scores(self, but: Iterable[str] = ()) -> NDArray[np.float64] | None:
        """Return the column named like a score, or the only one unless `but` has its name."""
        if len(self._filled) == 1 and set(self.names).isdisjoint(map(column_key, but)):
            return self._numbers(self._filled[0])
        return next((self.column(name) for name in SCORE_NAMES if name in self.names), None)

    def _numbers(self, index: int) -> NDArray[np.float64]:
        values = np.empty(len(self._rows))
        spelling = str.maketrans(",−dD", ".-ee")
        commas = [row[index] for _, row in self._rows if "," in row[index]]
        ambiguous = all(map(_THOUSANDS.fullmatch, commas))
        for place, (number, row) in enumerate(self._rows):
            cell, where = row[index], f"{self._path}, line {number}"
            values[place] = float(cell.translate(spelling)) if _NUMBER.fullmatch(cell) else np.nan
            if not np.isfinite(values[place]):
                raise InputError(f"{where}: {cell[:40]!r} is not a finite number")
            if ambiguous and "," in cell:
                raise InputError(f"{where}: the comma in {cell} may mark thousands; use a point")
        return values
