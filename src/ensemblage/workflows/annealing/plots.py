"""The energy-ordered RMSD plot and the cross-validation plot, drawn from summary.json."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ensemblage.workflows.output import whole_file

_REST, _CHOSEN = "#7b8794", "#b3261e"


def save_svg(figure: Figure, path: Path) -> None:
    """Write the same bytes for the same figure."""
    style = {"svg.hashsalt": "ensemblage", "svg.fonttype": "none"}
    with whole_file(path) as scratch, rc_context(style):  # type: ignore[arg-type]
        figure.savefig(scratch, format="svg", metadata={"Date": None})


def energy_ordered_figure(summary: Mapping[str, Any]) -> Figure:
    chains, kept = summary["energy_ordered"], summary["acceptance"]["kept"]
    energy, rmsd = np.array([[each["energy"], each["rmsd_to_lowest"]] for each in chains]).T
    ranks = np.arange(1, len(chains) + 1)
    figure = Figure((6.5, 4.6))
    margins = {"left": 0.12, "right": 0.97, "top": 0.97, "hspace": 0.08}
    above, below = figure.subplots(2, sharex=True, gridspec_kw=margins)
    for axes, values in ((above, rmsd), (below, energy - energy[0])):
        axes.plot(ranks[:kept], values[:kept], ".", color=_CHOSEN, label="Kept")
        axes.plot(ranks[kept:], values[kept:], ".", color=_REST, label="Left out")
    above.set(ylabel="RMSD to the lowest (Å)", ylim=0)
    above.legend(frameon=False, loc="upper left")
    below.set(xlabel="Rank by energy", ylabel="Energy above the lowest (kT)")
    return figure


def cross_validation_figure(summary: Mapping[str, Any]) -> Figure:
    scan, bayesian = summary["scan"], summary["bayesian"]
    weights = [row["weight"] for row in scan]
    figure = Figure((6.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(*summary["elbow"]["region"], color=_REST, alpha=0.15, label="Elbow region")
    axes.plot(weights, [row["rms_work"] for row in scan], "o-", color=_REST, label="Working set")
    errors = [row["rms_cv_error"] for row in scan]
    axes.errorbar(weights, [row["rms_cv"] for row in scan], errors, None, "ko-", label="Test set")
    axes.axvline(bayesian["weight"], color=_CHOSEN, label="Bayesian weight")
    axes.set(xscale="log", xlabel="Weight", ylabel=f"RMS ({summary['unit']})", ylim=0)
    axes.legend(frameon=False)
    return figure
