"""The restraints that deserve a second look, the worst first."""

from typing import Any

import numpy as np

from ensemblage.datatypes.registry import DATA_TYPES, data_type
from ensemblage.report.blocks import Cell, Table, fixed, table
from ensemblage.report.source import Numbers, ReportSource, taken
from ensemblage.text import short_paths, with_space

OUTLIER_PROBABILITY = 0.1
TAIL_PROBABILITY = 0.01
DEVIATIONS = 3.0
"""Of the data set's RMS misfit, for couplings that have no probabilities."""
MOST_LINES = 100
"""Of distances in the 3D view."""


def find_suspects(source: ReportSource) -> Numbers | None:
    """Return their rows of the table of restraints."""
    if not (found := source.restraints):
        return None
    scales = (data_type(kind).violations for kind in found["kind"])
    limits = np.array([scale.suspect if scale else (np.nan, np.nan) for scale in scales])
    # How many times over each is suspect, by whichever rule says most.
    severity = np.fmax(found["violation"] / limits[:, 0], found["largest_violation"] / limits[:, 1])
    tails, outliers = found["tail_probability"], found["outlier_probability"]
    severity = np.fmax(severity, np.log(np.maximum(tails, 1e-30)) / np.log(TAIL_PROBABILITY))
    for row in source.summary["datasets"]:
        own = (found["dataset"] == row["name"]) & np.isnan(tails) & np.isnan(found["violation"])
        if row.get("rms_misfit"):
            severity[own] = abs(found["misfit"][own]) / (DEVIATIONS * row["rms_misfit"])
    doubt = np.where(outliers > OUTLIER_PROBABILITY, outliers.round(2), 0)
    order = np.lexsort([-np.nan_to_num(severity), -doubt])
    chosen = taken(found, order[(severity[order] > 1) | (doubt[order] > 0)])
    files = {row["file"] for row in source.summary["lists"]}
    chosen["restraint"] = np.array(short_paths(chosen["restraint"], files), object)
    return chosen if chosen["kind"].size else None


def drawn_suspects(suspects: Numbers) -> list[int]:
    """Return the rows that the 3D view shows as lines."""
    return np.flatnonzero(suspects["kind"] == "distance")[:MOST_LINES].tolist()


def suspects_table(source: ReportSource, suspects: Numbers) -> Table | None:
    lines = {row: line for line, row in enumerate(drawn_suspects(suspects)) if source.structure}
    bounds = {r["name"] for r in source.summary["datasets"] if r["model"] in ("bounds", "link")}
    several = len(source.summary["datasets"]) > 1

    def row(index: int) -> list[Any]:
        found = {name: column[index] for name, column in suspects.items()}
        place, _, atoms = found["restraint"].rpartition(": ")
        place, unit = f"{found['dataset']} · " * several + place, found["unit"]
        found["lower"] = np.nan if unit == "Å" and found["lower"] <= 0 else found["lower"]
        lower, upper = (fixed(found[end], 1 if unit == "°" else 2) for end in ("lower", "upper"))
        limits = f"{lower.text} to {upper.text}" if lower.text and upper.text else ""
        limits = (
            limits or "≤ " * bool(upper.text) + upper.text + "≥ " * bool(lower.text) + lower.text
        )
        return [
            Cell(atoms, detail=place, shows=lines.get(index)),
            fixed(found["outlier_probability"]),
            fixed(found["tail_probability"], 3),
            None if found["dataset"] in bounds else found["observed"],
            Cell(limits * (lower != upper), upper.value),
            fixed(found["calculated"], 2, unit),
            *(fixed(found[name]) for name in ("violation", "largest_violation")),
            found["violated_models"],
        ]

    head = ("Restraint", "Outlier prob.", "Tail prob.", "Observed", "Limits", "Calculated")
    if source.command == "infer":
        rest = (
            f"any restraint with a tail probability under {TAIL_PROBABILITY:g}, as a few sound "
            "ones will have by chance"
        )
    else:
        rest = f"values without limits that are off by over {DEVIATIONS:g} times their set's RMS"
    if source.summary.get("outlier_candidates"):
        rest += f"; and any with an outlier probability over {OUTLIER_PROBABILITY:g}"
    rules = ", and ".join(
        "{} violated by over {:g}{unit} on average or {:g}{unit} in any model".format(
            each.wording.plural, *each.violations.suspect, unit=with_space(each.unit)
        )
        for each in DATA_TYPES.values()
        if each.violations
    )
    note = f"Listed are {rules}; also {rest}. All are in figures/suspects.csv."
    rows = map(row, range(len(suspects["kind"])))
    return table("Suspect restraints", (*head, "Mean viol.", "Largest", "In models"), rows, note)
