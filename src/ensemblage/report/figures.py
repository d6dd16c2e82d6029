"""The catalogue of figures, their files, and `plot`."""

import csv
import json
from collections.abc import Iterator
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ensemblage.exceptions import InputError
from ensemblage.report.folder import FIGURES
from ensemblage.report.plots import (
    errors,
    exhaustiveness,
    integrative,
    models,
    residues,
    sampling,
    style,
)
from ensemblage.report.source import Numbers, ReportSource, Summary

PLOTS = residues.PLOTS | models.PLOTS | sampling.PLOTS | exhaustiveness.PLOTS | errors.PLOTS
PLOTS |= integrative.PLOTS
SUSPECTS = "suspects"
"""The one table that has a CSV file and no figure."""

_MAY_BE_BLANK = ("chain", "first_chain", "unit")  # Texts, though they could pass for no numbers.
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def file_names() -> Iterator[str]:
    """Yield every file that a report may have in its folder of figures."""
    yield f"{SUSPECTS}.csv"
    yield from (f"{name}.{ending}" for name in PLOTS for ending in ("svg", "csv"))


def drawn(name: str, numbers: Numbers, summary: Summary) -> Figure:
    with style.styled():
        return PLOTS[name].draw(numbers, summary)


def plot(result: Any, name: str) -> Figure:
    """Return one of the report's figures, to show, change or save.

    Parameters
    ----------
    result
        A result folder, a `Run`, or what a command returned. Some figures need more than the
        returned object holds, and can be had only from the folder.
    name
        That of the figure's files in the folder `figures`.

    Examples
    --------
    >>> ensemblage.plot("hairpin", "spread").savefig("spread.png")
    """
    if name not in PLOTS:
        likely = get_close_matches(name, PLOTS) or PLOTS
        raise InputError(f"there is no figure {name!r}; try {', '.join(likely)}")
    folder = result if isinstance(result, str | PathLike) else getattr(result, "folder", None)
    if folder is None:
        source = ReportSource(
            result.summary() if callable(result.summary) else result.summary, None, result
        )
        if numbers := PLOTS[name].numbers(source):
            return drawn(name, numbers, source.summary)
        others = ", ".join(other for other, each in PLOTS.items() if each.numbers(source))
        raise InputError(
            f"this result has no figure {name!r}, only: {others or 'none'}. A result folder, "
            "which `out` names, may have more."
        )
    paths = {each: Path(folder, FIGURES, f"{each}.csv") for each in PLOTS}
    if not paths[name].is_file():
        others = ", ".join(other for other, path in paths.items() if path.is_file())
        raise InputError(f"{folder} has no figure {name!r}, only: {others or 'none'}")
    summary = json.loads(Path(folder, "summary.json").read_bytes())
    try:
        return drawn(name, read_csv(paths[name]), summary)
    except (ValueError, KeyError, csv.Error) as error:
        raise InputError(f"{paths[name]}: the file is not as the report wrote it") from error


def _cells(column: np.ndarray) -> list[Any]:
    values = column.tolist()
    if column.dtype == object:
        return ["'" * value.lstrip().startswith(_FORMULA_STARTS) + value for value in values]
    if column.dtype.kind != "f":
        return values
    return [int(x) if x.is_integer() else float(f"{x:.7g}") if x == x else "" for x in values]


def write_csv(path: Path, numbers: Numbers) -> None:
    """Write a table, with an apostrophe before any text that a spreadsheet would run."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(numbers)
        writer.writerows(zip(*map(_cells, numbers.values()), strict=True))


def read_csv(path: Path) -> Numbers:
    with path.open(encoding="utf-8-sig", newline="") as file:
        names, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    numbers = {}
    for name, cells in zip(names, zip(*rows, strict=True), strict=True):
        if any(isinstance(cell, str) and (cell or name in _MAY_BE_BLANK) for cell in cells):
            numbers[name] = np.array([cell.removeprefix("'") for cell in cells], object)
        else:
            numbers[name] = np.array([np.nan if cell == "" else cell for cell in cells], float)
    return numbers
