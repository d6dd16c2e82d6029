"""What the reports on NMR data share: what was read, and how the models fit it."""

import math
from typing import Any

from ensemblage.datatypes.registry import data_type, violation_group
from ensemblage.publication.outliers import count_outliers, outliers_by_kind
from ensemblage.report.blocks import (
    Block,
    Cell,
    Figures,
    Items,
    Prose,
    Table,
    fixed,
    outcome,
    table,
)
from ensemblage.report.labels import kind_name, number, parameter_name
from ensemblage.report.scenes import structure_viewer
from ensemblage.report.source import ReportSource, Summary
from ensemblage.report.suspects import find_suspects, suspects_table
from ensemblage.restraints.warnings import standing_advice
from ensemblage.text import counted, listed, short_paths, with_space

_COUNTS = ("read", "used", "merged", "skipped", "unmatched")


def without_paths(summary: Summary, sentences: list[str]) -> list[str]:
    return short_paths(sentences, {row["file"] for row in summary.get("lists", ())})


def restraint_count(summary: Summary) -> str:
    return number(sum(row["count"] for row in summary["datasets"]))


def precision_facts(structure: Summary) -> dict[str, str]:
    first, *_ = structure["well_defined"] or [["all"]]
    return {
        "Backbone RMSD to the mean": f"{structure['backbone_rmsd_to_mean']:.2f} Å",
        "Heavy-atom RMSD to the mean": f"{structure['heavy_atom_rmsd_to_mean']:.2f} Å",
        "Residues that these RMSDs cover": ", ".join(first),
    }


def domain_concerns(structure: Summary) -> list[str]:
    if not (domains := structure["well_defined"]):
        return ["No residues are well defined: the data do not fix a fold."]
    further = "; ".join(map(", ".join, domains[1:]))
    words = (
        f"Well defined in themselves, but not in their place beside the first domain: {further}."
    )
    return [words] * bool(further)


def molecule_concerns(source: ReportSource) -> list[str]:
    """An undeclared disulfide or cycle makes sound restraints look wrong, so it is named first."""
    lines = standing_advice(source.problem, source.summary) if source.problem else []
    return [line.replace("`", "") for line in lines]


def data_concerns(summary: Summary) -> list[str]:
    """Say what was left out, and what the models violate."""
    lines = []
    for key, how in (("unmatched", "do not match the molecule"), ("skipped", "were skipped")):
        if count := sum(row[key] for row in summary.get("lists", ())):
            lines.append(f"Restraints that {how}: {count:,}. “Data”, below, says why.")
    subject = "The model violates" if summary.get("models") == 1 else "A model violates on average"
    for name, found in summary.get("violations", {}).items():
        datatype, noun = violation_group(name)
        unit = with_space(datatype.unit)
        if name != "distance" and found["per_model"][-1]:
            lines.append(
                f"{subject} {number(found['per_model'][-1], 2)} of the "
                f"{found['restraints']:,} {noun} by over {found['bins'][-1]:g}{unit}. The largest "
                f"violation is {number(found['largest'])}{unit}."
            )
    return lines


def outlier_concerns(summary: Summary) -> list[str]:
    if not (kinds := [kind for kind in outliers_by_kind(summary) if kind.found]):
        return []
    (worst,) = without_paths(summary, [summary["outliers"][0]["restraint"]])
    return [f"Probable outliers: {count_outliers(kinds)}. The most probable is {worst}."]


def cis_concerns(summary: Summary, key: str) -> list[str]:
    found = [each for each in summary["cis_peptides"] if each[key] > 0.5]
    named = listed(f"{each['residue']} ({each[key]:.0%})" for each in found)
    return [f"The peptide bond is mostly cis before {named}; check the ¹³C shifts."] * bool(found)


def model_sections(source: ReportSource) -> dict[str, list[Block]]:
    """Return the sections on the structure and on its fit."""
    suspects, summary = find_suspects(source), source.summary
    listing: Block = suspects_table(source, suspects) if suspects else None
    if source.restraints and not suspects:
        listing = Prose("No restraint stands out from the rest.", "Suspect restraints")
    return {
        "Structure": [
            structure_viewer(source, suspects),
            Figures(["spread", "contacts", "ramachandran"] if source.structure else []),
        ],
        "Fit": [
            _fits(summary),
            _violations(summary),
            Figures(["residue_fit", "violations", "agreement"]),
            listing,
        ],
    }


def _estimate(found: Summary | None) -> Cell:
    if not found or found["mean"] is None:
        return Cell("")
    if not (sd := found.get("sd")):
        return Cell(number(found["mean"]), found["mean"])
    digits = min(max(-math.floor(math.log10(sd / 2)), 0), 5)
    return Cell(f"{found['mean']:.{digits}f} ± {sd:.{digits}f}", found["mean"])


def _fits(summary: Summary) -> Table | None:
    def row(data: Summary) -> list[Any]:
        checks, unit = data.get("goodness_of_fit", {}), data.get("unit", "")
        model = outcome(checks["passed"], ("fits", checks["verdict"])) if checks else None
        misfit = data.get("rms_misfit")
        rms = None if misfit is None else Cell(number(misfit) + with_space(unit), misfit)
        figures = (_estimate(data.get(name)) for name in ("sigma", "weight", "q_factor"))
        return [
            data["name"],
            kind_name(data["kind"]),
            data["count"],
            *figures,
            rms,
            model,
        ]

    head = ("Data set", "Kind", "Count", "σ", "Weight", "Q", "RMS misfit", "Error model")
    fitted = [data for data in summary["datasets"] if "sigma" in data]
    units = dict.fromkeys(
        f"{unit} for {kind_name(data['kind'])}"
        for data in fitted
        if (unit := data_type(data["kind"]).sigma_unit(data))
    )
    note = f"The unit of σ is {', '.join(units)}." * bool(units)
    return table("Data sets", head, list(map(row, fitted)), note)


def _violations(summary: Summary) -> Table | None:
    groups, rows, classes = summary.get("violations", {}), [], {}
    for name, found in groups.items():
        if name == "distance" and found == groups.get("noe"):
            continue
        datatype, noun = violation_group(name)
        title = "All distances" if name == "distance" else noun[0].upper() + noun[1:]
        unit = with_space(datatype.unit)
        largest = Cell(number(found["largest"]) + unit, found["largest"])
        counts = (fixed(count, 1) for count in found["per_model"])
        rows.append([title, found["restraints"], *counts, largest, found["consistently_violated"]])
        classes[datatype.kind] = "over {:g}, {:g} and {:g}".format(*found["bins"]) + unit
    head = ("Restraints", "Count", "Small", "Medium", "Large", "Largest", "In every model")
    note = f"The wwPDB's classes: {', or '.join(classes.values())}."
    return table("Violations per model", head, rows, note, sortable=False)


def parameters_table(summary: Summary) -> Table | None:
    rows = [
        [
            data["name"],
            parameter_name(name, data),
            found["mean"],
            *found["interval"],
            fixed(found["rhat"], 3),
            found["ess"] and round(found["ess"]),
        ]
        for data in summary["datasets"]
        for name, found in data.items()
        if isinstance(found, dict) and "interval" in found
    ]
    tail = (1 - summary["interval_probability"]) / 2
    head = ("Data set", "Parameter", "Mean", f"{tail:.0%}", f"{1 - tail:.0%}", "R-hat", "ESS")
    return table("Posterior means and intervals", head, rows)


def paper_section(summary: Summary) -> list[Block]:
    rows, section = [], None
    for row in summary.get("statistics", ()):
        if row["section"] != section:
            rows.append([Cell(section := row["section"], tone="heading"), ""])
        rows.append([row["name"], row["value"]])
    note = "Also in statistics.txt, statistics.csv and statistics.tex."
    return [
        table("Structure statistics", ("Statistic", "Value"), rows, note, sortable=False),
        Items("Footnotes to the table", summary.get("statistics_notes", [])),
        Prose(summary["methods"], "Methods (also in methods.txt)")
        if "methods" in summary
        else None,
    ]


def data_section(summary: Summary, *figures: str) -> list[Block]:
    chains = summary.get("molecule", {}).get("chains", {})
    sizes = "; ".join(f"chain {name}, {counted(size, 'residue')}" for name, size in chains.items())
    lists = (
        [row["name"], kind_name(row["kind"]), *(row[key] for key in _COUNTS)]
        for row in summary.get("lists", ())
    )
    return [
        Prose(f"The molecule: {sizes}.") if sizes else None,
        table("Lists in the files", ("List", "Kind", *map(str.capitalize, _COUNTS)), lists),
        Figures(["restraint_counts", *figures]),
        Items("Notes on the reading", without_paths(summary, summary.get("notes", []))),
    ]
