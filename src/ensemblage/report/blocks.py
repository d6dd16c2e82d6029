"""The parts of a page. All their strings are plain text, which the template escapes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ensemblage.report.labels import number
from ensemblage.text import with_space

MOST_ROWS = 500


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """What it sorts by, if not by its text."""
    tone: Literal["", "good", "bad", "heading"] = ""
    detail: str = ""
    """A second, smaller line."""
    shows: int | None = None
    """The line in the 3D view that it leads to."""


class Table(NamedTuple):
    title: str
    head: Sequence[str]
    numeric: list[bool]
    rows: list[list[Cell]]
    note: str
    sortable: bool
    kind: str = "table"


class Figures(NamedTuple):
    """Those of these that the result has."""

    names: Sequence[str]
    kind: str = "figures"


class Prose(NamedTuple):
    text: str
    title: str = ""
    kind: str = "prose"


class Items(NamedTuple):
    title: str
    lines: Sequence[str]
    kind: str = "items"


class Viewer(NamedTuple):
    scene: dict[str, Any]
    caption: str
    kind: str = "viewer"


Block = Table | Figures | Prose | Items | Viewer | None


@dataclass
class Page:
    status: Literal["good", "bad", "neutral"]
    """Good only means that the command's own tests were passed."""
    verdict: str
    facts: dict[str, str] = field(default_factory=dict)
    concerns: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    sections: dict[str, list[Block]] = field(default_factory=dict)


def _cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if value is None or isinstance(value, str):
        return Cell(value or "")
    return Cell(text, float(value)) if (text := number(value)) else Cell("")


def table(
    title: str,
    head: Sequence[str],
    rows: Iterable[Sequence[Any]],
    note: str = "",
    *,
    sortable: bool = True,
) -> Table | None:
    """Make a table of texts, numbers and cells, without the columns that are empty."""
    rows = list(rows)
    if len(rows) > MOST_ROWS:
        note = f"The first {MOST_ROWS} of {len(rows):,} rows. {note}"
    cells = [[_cell(value) for value in row] for row in rows[:MOST_ROWS]]
    kept = [index for index in range(len(head)) if any(row[index].text for row in cells)]
    if not kept:
        return None
    numeric = [any(row[index].value is not None for row in cells) for index in kept]
    cells = [[row[index] for index in kept] for row in cells]
    return Table(title, [head[i] for i in kept], numeric, cells, note, sortable and len(cells) > 2)


def fixed(value: float | None, digits: int = 2, unit: str = "") -> Cell:
    """Show a number to so many decimals, so that a column lines up."""
    if value is None or not math.isfinite(value):
        return Cell("")
    return Cell(f"{value:.{digits}f}".replace("-", "−") + with_space(unit), value)


def share(value: float | None) -> Cell:
    return Cell("") if value is None else Cell(f"{value:.1%}", value)


def outcome(passed: bool | None, words: tuple[str, str] = ("passed", "failed")) -> Cell:
    if passed is None:
        return Cell("not run")
    return Cell(f"✓ {words[0]}", tone="good") if passed else Cell(f"✗ {words[1]}", tone="bad")
