"""Add the table and the methods to a summary, and write them as text, CSV and LaTeX."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.ensemble import Ensemble
from ensemblage.analysis.geometry import geometry
from ensemblage.model.observations import Problem
from ensemblage.publication.methods import methods
from ensemblage.publication.table import Summary, footnotes, statistics
from ensemblage.runtime.output import plain, write_table, write_text

NAMES = ("statistics.txt", "statistics.csv", "statistics.tex", "methods.txt")

_WIDTH = 100  # Characters.
_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", '"': "''", "–": "--", "Å": r"\AA{}"},
    # After the \\ that ends a row, these two would be read as its options.
    **{"[": "{[}", "*": "{*}"},
    **{"±": r"$\pm$", "×": r"$\times$", "°": r"$^\circ$", "⁻": "$^{-}$", "⁶": "$^{6}$"},
}
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)([A-Z]+)")


def add_statistics(
    summary: dict[str, Any], problem: Problem, ensemble: Ensemble, written: NDArray[np.intp]
) -> None:
    """Complete a summary that already has its provenance."""
    summary["geometry"] = plain(geometry(ensemble, written))
    summary["statistics"] = statistics(summary, problem)
    summary["statistics_notes"] = footnotes(summary, problem)
    summary["methods"] = methods(summary, problem)


def write_statistics(folder: Path, summary: Summary) -> None:
    text, table, latex, paragraph = (folder / name for name in NAMES)
    rows = [(row["section"], row["name"], _bare(row["value"])) for row in summary["statistics"]]
    write_text(text, "\n".join(_as_text(summary)) + "\n")
    notes = [("Notes", note, "") for note in summary["statistics_notes"]]
    write_table(table, ("section", "name", "value"), rows + notes)
    write_text(latex, "\n".join(_as_latex(summary)) + "\n")
    write_text(paragraph, summary["methods"] + "\n")


def _bare(value: str) -> str:
    """Drop the commas of a count, since many a spreadsheet would read 1,444 as 1.444."""
    return value.replace(",", "") if re.fullmatch(r"[\d,]+", value) else value


def _as_text(summary: Summary) -> Iterator[str]:
    width = max(len(row["name"]) for row in summary["statistics"])
    for section, rows in groupby(summary["statistics"], itemgetter("section")):
        yield section
        yield from (f"  {row['name']:{width}}  {row['value']}" for row in rows)
        yield ""
    for note in summary["statistics_notes"]:
        yield textwrap.fill(note, _WIDTH, subsequent_indent="  ")


def latex_text(text: str) -> str:
    """Escape text. A letter that pdfLaTeX would stop at becomes its code point."""

    def letter(character: str) -> str:
        if character in _LATEX:
            return _LATEX[character]
        if character.isspace():
            return " "
        if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
            return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
        accented = "À" <= character <= "ÿ" and character not in "ÐðÞþ"
        return character if " " <= character <= "~" or accented else f"(U+{ord(character):04X})"

    return "".join(map(letter, text)).replace("}$$^{", "")


def _as_latex(summary: Summary) -> Iterator[str]:
    yield r"% Needs \usepackage{longtable}, since many data sets make more rows than a page holds."
    yield r"\begin{longtable}{p{0.64\linewidth}p{0.28\linewidth}}"
    yield r"\caption{NMR restraints and structure statistics.}\\"
    for section, rows in groupby(summary["statistics"], itemgetter("section")):
        yield rf"\hline \multicolumn{{2}}{{l}}{{\textbf{{{latex_text(section)}}}}}\\*"
        for row in rows:
            yield rf"\quad {latex_text(row['name'])} & {latex_text(row['value'])}\\"
    notes = latex_text(" ".join(summary["statistics_notes"]))
    yield rf"\hline \multicolumn{{2}}{{p{{0.92\linewidth}}}}{{\footnotesize {notes}}}"
    yield r"\end{longtable}"
