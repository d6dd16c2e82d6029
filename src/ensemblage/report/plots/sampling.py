"""Figures of a calculation's course: posteriors, traces, replicas, energies and weights."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ensemblage.report.labels import parameter_name
from ensemblage.report.plots import style
from ensemblage.report.plots.style import BLACK, BLUE, GREY, HALF, PALE, RED, Plot
from ensemblage.report.source import Numbers, ReportSource, Summary, columns, grouped, joined

MOST_POSTERIORS = 32
"""Panels in one figure. The table of data sets has every parameter."""
MOST_TRACED = 600
"""Draws of each run, about one to a pixel."""

_BINS = 24
_TAIL = 0.002  # Left off each end of a histogram, lest one far draw squeeze the rest.


def _posteriors(source: ReportSource, *, errors: bool) -> Numbers | None:
    chosen = [
        (data, name, draws)
        for data, named in source.parameters.items()
        for name, draws in named.items()
        if (name == "sigma") == errors
    ]
    parts = []
    for data, name, draws in chosen[:MOST_POSTERIORS]:
        edges = np.histogram_bin_edges(np.quantile(draws.astype(float), [_TAIL, 1 - _TAIL]), _BINS)
        for run, own in enumerate(draws, 1):
            density = np.histogram(own, edges)[0] / (len(own) * np.diff(edges))
            bins = {"from": edges[:-1], "to": edges[1:], "density": density}
            parts.append({"dataset": data, "parameter": name, "run": run} | bins)
    return joined(parts)


def _draw_posteriors(numbers: Numbers, summary: Summary) -> Figure:
    rows = {row["name"]: row for row in summary["datasets"]}
    found = grouped(numbers, "dataset", "parameter")
    figure, panels = style.small_multiples(len(found))
    for axes, ((data, name), table) in zip(panels, found.items(), strict=True):
        runs = list(grouped(table, "run").values())
        edges = np.append(runs[0]["from"], runs[0]["to"][-1])
        axes.stairs(np.mean([run["density"] for run in runs], 0), edges, fill=True, color=PALE)
        for index, run in enumerate(runs):
            axes.stairs(run["density"], edges, color=style.colour(index), lw=1)
        label = style.literal(parameter_name(name, rows[data]))
        axes.set_title(f"{style.literal(data, 28)}\n{label}")
    return figure


def _traces(source: ReportSource) -> Numbers | None:
    run = source.run
    if not run or run.log_posterior is None or run.iterations is None:
        return None
    shown = slice(None, None, -(-len(run.iterations) // MOST_TRACED))
    traced = {"log_posterior": run.log_posterior}
    if (sigma := source.parameters.get(_largest(source.summary), {}).get("sigma")) is not None:
        traced["sigma"] = sigma
    return joined(
        [
            {"run": index + 1, "iteration": run.iterations[shown]}
            | {name: draws[index, shown] for name, draws in traced.items()}
            for index in range(len(run.log_posterior))
        ]
    )


def _largest(summary: Summary) -> str:
    return str(max(summary["datasets"], key=lambda row: row["count"])["name"])


def _draw_traces(numbers: Numbers, summary: Summary) -> Figure:
    labels = {
        "log_posterior": "Log posterior",
        "sigma": f"σ of {style.literal(_largest(summary), 14)}",
    }
    labels = {name: label for name, label in labels.items() if name in numbers}
    figure, panels = style.panels(len(labels), 1, (style.FULL, 3.8), (0.85, 0.15, 0.32, 0.5))
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        for index, run in enumerate(grouped(numbers, "run").values()):
            look: dict[str, Any] = {"color": style.colour(index), "lw": 0.6, "alpha": 0.85}
            axes.plot(run["iteration"], run[name], label=f"Run {index + 1}", **look)
        axes.set(xlabel="Iteration", ylabel=label, xmargin=0)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.label_outer()
    style.legend_above(panels[0], len(style.SERIES))
    return figure


def _replicas(source: ReportSource) -> Numbers | None:
    runs = source.summary["runs"] if source.command == "infer" else []
    return joined(
        [
            {
                "run": index,
                "replica": np.arange(1, len(run["hmc_acceptance"]) + 1),
                "likelihood_exponent": run["likelihood_exponents"],
                "hmc_acceptance": np.array(run["hmc_acceptance"], float),
                "swap_acceptance": np.array([*run["swap_acceptance"], np.nan], float),
            }
            for index, run in enumerate(runs, 1)
            if run["hmc_acceptance"]
        ]
    )


def _draw_replicas(numbers: Numbers, _: Summary) -> Figure:
    labels = {
        "likelihood_exponent": "Likelihood exponent",
        "swap_acceptance": "Swaps accepted",
        "hmc_acceptance": "HMC moves accepted",
    }
    figure, panels = style.panels(1, len(labels), (style.FULL, 2.6))
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        for index, run in enumerate(grouped(numbers, "run").values()):
            places = run["replica"] + 0.5 * (name == "swap_acceptance")
            axes.plot(places, run[name], ".-", color=style.colour(index), label=f"Run {index + 1}")
        axes.set(
            xlabel="Replica, from the coldest", ylabel=label, ylim=(0, 1.04), yticks=[0, 0.5, 1]
        )
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    style.legend_above(panels[0], len(style.SERIES))
    return figure


def _energies(source: ReportSource) -> Numbers | None:
    if not (chains := source.summary.get("energy_ordered")):
        return None
    ranks = np.arange(1, len(chains) + 1)
    kept = (ranks <= source.summary["acceptance"]["kept"]).astype(int)
    return {"rank": ranks, "kept": kept} | columns(chains, "chain", "energy", "rmsd_to_lowest")


def _draw_energies(numbers: Numbers, _: Summary) -> Figure:
    figure, (left, right) = style.panels(1, 2, (style.FULL, 3), (0.7, 0.15, 0.32, 0.5), (0.9, 0))
    ranks, kept = numbers["rank"], numbers["kept"] > 0
    shown = {
        "RMSD to the lowest (Å)": numbers["rmsd_to_lowest"],
        "Energy above the lowest (kT)": numbers["energy"] - numbers["energy"][0],
    }
    for axes, (label, values) in zip((left, right), shown.items(), strict=True):
        axes.plot(ranks[kept], values[kept], "o", color=BLUE, label="Kept", clip_on=False)
        axes.plot(ranks[~kept], values[~kept], "x", color=GREY, label="Left out")
        axes.set(xlabel="Rank by energy", ylabel=label, ylim=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.legend_above(left)
    return figure


def _scan(source: ReportSource) -> Numbers | None:
    return columns(source.summary["scan"]) if source.command == "cross-validate" else None


def _draw_scan(numbers: Numbers, summary: Summary) -> Figure:
    figure, axes = style.panel(style.FULL, 3.6)
    weights = numbers["weight"]
    axes.axvspan(*summary["elbow"]["region"], color=PALE, label="Elbow region")
    axes.plot(weights, numbers["rms_work"], "s--", color=GREY, label="Working set")
    axes.errorbar(
        weights, numbers["rms_cv"], numbers["rms_cv_error"], fmt="o-", color=BLACK, label="Test set"
    )
    axes.axvline(summary["bayesian"]["weight"], color=RED, label="Bayesian weight")
    axes.set(xscale="log", xlabel="Weight", ylabel=f"RMS ({summary['unit']})", ylim=0)
    style.logarithmic(axes.xaxis)
    ticks = weights[:: -(-len(weights) // 12)]
    axes.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
    style.legend_above(axes)
    return figure


def _sweeps(source: ReportSource) -> Numbers | None:
    starts = source.summary["starts"] if source.command == "kalman" else []
    return joined(
        [
            {"start": index, "sweep": np.arange(len(shifts)) + 1, "shift": np.array(shifts, float)}
            for index, start in enumerate(starts, 1)
            if (shifts := start["shifts"])
        ]
    )


def _draw_sweeps(numbers: Numbers, _: Summary) -> Figure:
    figure, axes = style.panel(HALF)
    for index, ((start,), own) in enumerate(grouped(numbers, "start").items()):
        label = f"Start {start:.0f}" if index < 4 else None
        axes.plot(own["sweep"], own["shift"], ".-", color=style.colour(index), label=label)
    axes.set(xlabel="Sweep", ylabel="Shift of the mean (standard deviations)", ylim=0)
    style.legend_above(axes)
    return figure


_BY_RUN = (
    "Grey is all runs together, and each line is one run; they should coincide. Beyond "
    f"{MOST_POSTERIORS} parameters, see the table."
)

PLOTS = {
    "sigma": Plot(
        "Posterior of each error σ",
        f"The error of each data set, which sets its weight. {_BY_RUN}",
        lambda source: _posteriors(source, errors=True),
        _draw_posteriors,
    ),
    "nuisance": Plot(
        "Posteriors of the other nuisance parameters",
        f"Calibrations, shares of outliers and of slack limits, Karplus curves and tensors. "
        f"{_BY_RUN}",
        lambda source: _posteriors(source, errors=False),
        _draw_posteriors,
    ),
    "traces": Plot(
        "Traces",
        f"The draws that the results rest on, thinned to at most {MOST_TRACED} a run. The runs "
        "should overlap, and none should drift.",
        _traces,
        _draw_traces,
    ),
    "replicas": Plot(
        "Replica exchange",
        "Swaps are with the next replica up. A rate near zero anywhere cuts the ladder in two.",
        _replicas,
        _draw_replicas,
    ),
    "energy_rmsd": Plot(
        "Chains in order of energy",
        "If the lowest-energy fold was found again and again, the RMSD stays low beyond the kept "
        "chains.",
        _energies,
        _draw_energies,
    ),
    "cross_validation": Plot(
        "Cross-validation of the weight",
        "A higher weight always fits the working set better. Beyond the elbow it no longer helps "
        "to predict the NOEs that were left out. Bars are standard errors over the test sets.",
        _scan,
        _draw_scan,
    ),
    "sweeps": Plot(
        "Settling of the filter",
        "How far the mean still wanted to move after each sweep through the data.",
        _sweeps,
        _draw_sweeps,
    ),
}
