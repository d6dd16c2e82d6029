"""Figures of `dock` and `select`."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ensemblage.report.plots import style
from ensemblage.report.plots.style import BLACK, BLUE, GREY, ORANGE, RED, SKY, Plot
from ensemblage.report.source import Numbers, ReportSource, Summary, columns, joined, taken

_MOST_NAMED = 40  # Links along an axis. More are numbered, as in the table.


def _links(source: ReportSource) -> Numbers | None:
    return joined(
        [
            {"link": row["label"], "satisfied": row["satisfied"], "mean": found["mean"]}
            | dict(zip(("from", "to"), found["interval"], strict=True))
            for row in (source.summary["crosslinks"] if source.command == "dock" else ())
            for found in [row["distance"]]
        ]
    )


def _draw_links(numbers: Numbers, summary: Summary) -> Figure:
    count = len(numbers["link"])
    named = count <= _MOST_NAMED
    size = (style.HALF if count <= 12 else style.FULL, 3.2 + 0.9 * named)
    figure, (axes,) = style.panels(1, 1, size, (0.7, 0.15, 0.32, 0.5 + 0.9 * named))
    places, met = np.arange(count) + 1, numbers["satisfied"] >= 0.5
    for chosen, marker, colour, label in ((met, "o", BLUE, "Mostly met"), (~met, "X", RED, "Not")):
        if chosen.any():
            own = taken(numbers, chosen)
            axes.vlines(places[chosen], own["from"], own["to"], color=colour, lw=1)
            axes.plot(places[chosen], own["mean"], marker, color=colour, label=label)
    axes.axhline(summary["max_distance"], color=BLACK, ls="--", lw=1, label="Limit")
    axes.set(ylabel="Distance (Å)", ylim=(0, 1.1 * axes.get_ylim()[1]), xlim=(0.3, count + 0.7))
    if named:
        axes.set_xticks(places, [style.literal(each, 18) for each in numbers["link"]], rotation=90)
    else:
        axes.set_xlabel("Cross-link, in the order of the table")
    style.legend_above(axes)
    return figure


def _enumeration(source: ReportSource) -> Numbers | None:
    found = source.summary.get("enumeration", {}).get("histogram")
    if not found or not any(found["counts"]):
        return None
    return joined(
        [{"from": found["edges"][:-1], "to": found["edges"][1:], "poses": found["counts"]}]
    )


def _draw_enumeration(numbers: Numbers, summary: Summary) -> Figure:
    figure, axes = style.panel()
    edges, shares = np.append(numbers["from"], numbers["to"][-1]), numbers["poses"]
    axes.stairs(100 * shares / shares.sum(), edges, fill=True, color=SKY)
    threshold = summary["cluster_threshold"]
    label = "Sampling precision" if threshold == summary["sampling_precision"] else "Threshold"
    axes.axvline(threshold, color=BLACK, ls="--", lw=1, label=f"{label}, {threshold:.3g} Å")
    axes.set(xlabel="RMSD to the nearest cluster centre (Å)", ylabel="Share of good poses (%)")
    style.legend_above(axes)
    return figure


def _frames(source: ReportSource) -> Numbers | None:
    names = ("name", "sample", "frames", "dropped", "usable", "good", "models")
    return columns(source.summary["runs"], *names) if source.command == "select" else None


def _draw_frames(numbers: Numbers, _: Summary) -> Figure:
    figure, axes = style.panel(style.FULL if len(numbers["name"]) > 12 else style.HALF)
    edges, first = np.arange(len(numbers["name"]) + 1) + 0.5, numbers["sample"] == "A"
    axes.stairs(numbers["frames"], edges, fill=True, color=style.PALE, label="Frames")
    axes.stairs(numbers["usable"], edges, color=GREY, label="Usable")
    for sample, chosen, colour in (("A", first, ORANGE), ("B", ~first, BLUE)):
        good = numbers["good"] * chosen
        axes.stairs(good, edges, fill=True, color=colour, label=f"Good ({sample})")
    axes.set(xlabel="Run, in the order of the table", ylabel="Frames", xlim=edges[[0, -1]])
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    style.legend_above(axes)
    return figure


PLOTS = {
    "crosslinks": Plot(
        "Distances of the cross-links",
        "The mean and 95% interval over the good models.",
        _links,
        _draw_links,
    ),
    "enumeration": Plot(
        "Enumerated poses against the sampled clusters",
        "A good pose on the grid that lies far from every centre is one that the clusters miss.",
        _enumeration,
        _draw_enumeration,
    ),
    "frames": Plot(
        "Frames by run",
        "Usable frames are those after equilibration that have coordinates and a score. Runs that "
        "agree yield good models at similar rates.",
        _frames,
        _draw_frames,
    ),
}
