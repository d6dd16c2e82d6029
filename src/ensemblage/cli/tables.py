"""Terminal tables of what was read from NMR files, and of how models fit it."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ensemblage.datatypes.registry import data_type, violation_group
from ensemblage.publication.outliers import count_outliers, outliers_by_kind
from ensemblage.text import counted, short_paths, with_space

_WORST_SHOWN = 3  # Per data set with limits; summary.json holds more.
_OUTLIERS_SHOWN = 5  # Per kind of data.
_PIPED_WIDTH = 200
_COUNTS = ("read", "used", "merged", "skipped", "unmatched")
_SUBJECT = re.compile(r"([^\s,]+?)(?::|,(?= line | list | spectrum )) (.*)", re.DOTALL)

Summary = Mapping[str, Any]


def _console() -> Console:
    # Names come from users' files, so nothing in them may be read as markup.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def _table(words: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = [Column(name, overflow="fold") for name in words]
    columns += [Column(name, justify="right", overflow="fold") for name in figures]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(*map(str, row))
    if table.row_count:
        _console().print(table, "")


def show_reading(summary: Summary) -> None:
    """Print the molecule, the lists, the data sets and the notes."""
    chains = summary["molecule"]["chains"]
    sizes = (f"chain {chain}, {counted(size, 'residue')}" for chain, size in chains.items())
    print(f"Molecule: {'; '.join(sizes)}\n")
    lists = ([r["name"], r["kind"], *(r[key] for key in _COUNTS)] for r in summary["lists"])
    _table(("List", "kind"), _COUNTS, lists)
    datasets = (
        [row["name"], row["model"], row["count"], *row.get("ranges", {}).values()]
        for row in summary["datasets"]
    )
    _table(("Data set", "model"), ("count", "intra", "seq", "medium", "long", "inter"), datasets)
    show_notes(summary["notes"])


def show_notes(notes: Iterable[str]) -> None:
    """Print the general notes, and then those on each list or file under its name."""
    sections: dict[str, list[str]] = {"": []}
    for note in notes:
        subject, rest = about.groups() if (about := _SUBJECT.fullmatch(note)) else ("", note)
        sections.setdefault(subject, []).append(rest)
    width = _console().width
    for subject, sentences in sections.items():
        indent = "  " if subject else ""
        if subject:
            print(subject)
        for sentence in sentences:
            lines = textwrap.wrap(sentence, max(width - 4, 40), break_on_hyphens=False)
            print(f"{indent}- " + f"\n{indent}  ".join(lines))


def topology_in_brief(summary: Summary) -> str:
    rows = (row for row in summary["statistics"] if row["section"] == "Molecule")
    return "; ".join(f"{row['name'].lower()}: {row['value']}" for row in rows)


def show_fit(summary: Summary) -> None:
    """Print each data set's error and violations, and the worst restraints and residues."""
    print(f"\nFit of {summary['models']} model{'s' * (summary['models'] != 1)}\n")
    fitted = [row for row in summary["datasets"] if row["evaluated"]]
    figures = ("σ", "rms", "Q", "small", "medium", "large", "largest")
    _table(("Data set",), figures, map(_fit_row, fitted))
    show_figures(summary)
    for name, found in summary["violations"].items():
        datatype, noun = violation_group(name)
        if name != "distance":
            print(
                f"Per model, {found['fraction_large']:.2%} of {found['restraints']:,} {noun} are "
                "violated by over {2:g}{unit} (small: over {0:g}; medium: over {1:g}).".format(
                    *found["bins"], unit=with_space(datatype.unit)
                )
            )
    print()
    files = [row["file"] for row in summary["lists"]]
    worst = (
        [
            *short_paths([each["restraint"]], files),
            *(f"{each[key]:.2f} {row['unit']}" for key in ("mean", "largest")),
        ]
        for row in fitted
        for each in row["worst"][: _WORST_SHOWN if "violations" in row else 1]
    )
    _table(("Worst restraints",), ("mean", "largest"), worst)
    if residues := summary["worst_residues"]:
        named = (f"{each['residue']} {each['violation']:.2f} Å" for each in residues)
        print(f"Worst residues, by their summed distance violations: {', '.join(named)}")


def show_figures(summary: Summary) -> None:
    """Print what is inferred for only some types of data, such as a metal's site."""
    for row in summary["datasets"]:
        for name, figure in data_type(row["kind"]).figures(row):
            print(f"{name}: {figure}")


def show_outliers(summary: Summary) -> None:
    """Count the probable outliers, and name the first of each kind."""
    if kinds := outliers_by_kind(summary):
        print(f"Probable outliers: {count_outliers(kinds)}")
    sign = "+" if summary["command"] == "infer" else ""  # Annealed models' misfits are sizes.
    for each in (each for kind in kinds for each in kind.found[:_OUTLIERS_SHOWN]):
        misfit = f"{each['misfit']:{sign}.1f}{with_space(each['unit'])}"
        print(f"  {each['restraint']} ({each['outlier_probability']:.0%}, off by {misfit})")


def _fit_row(row: Summary) -> list[str]:
    sigma, unit = row["sigma"], row["unit"]
    logarithmic = data_type(row["kind"]).sigma_unit(row) != unit
    cells = [
        row["name"],
        f"{sigma['mean']:.3g} ± {sigma['sd']:.2g}" + f" {unit}" * (not logarithmic),
        f"{row['rms_misfit']:.3g} {unit}",
        f"{row['q_factor']['mean']:.3f}" if "q_factor" in row else "",
    ]
    if found := row.get("violations"):
        cells += [
            *(f"{count:.1f}" for count in found["per_model"]),
            f"{found['largest']:.2f} {unit}",
        ]
    return cells
