"""The panels of Figure 3 of Viswanath 2017."""

from collections.abc import Callable
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from ensemblage.report.plots import style
from ensemblage.report.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, RED, Plot
from ensemblage.report.source import Numbers, ReportSource, Summary, columns, grouped, joined, taken

MOST_BARS = 12
CONTOUR = 1 / 3
"""Of a map's maximum, as in the paper."""

_MOST_QUANTITIES = 16
_MOST_DOTS = 500
_FEW_MODELS = 300  # Too few to fill all the bins of a summary's histogram.


def _tests(summary: Summary) -> Summary:
    return ReportSource(summary).assessment or {}


def _unit(summary: Summary) -> str:
    """A matrix of distances comes without a unit."""
    return "" if _tests(summary)["alignment"] is None else " Å"


def _score_label(summary: Summary) -> str:
    return {"infer": "−log posterior", "anneal": "energy"}.get(summary["command"], "score")


def _best_score(tests: Summary) -> Numbers | None:
    score = tests["quantities"].get("score")
    return score and columns(score["best"])


def _draw_best_score(numbers: Numbers, summary: Summary) -> Figure:
    figure, axes = style.panel()
    axes.errorbar(
        numbers["models"], numbers["mean"], numbers["sd"], fmt="o-", color=BLUE, capsize=2
    )
    axes.set(xlabel="Models", ylabel=f"Best {_score_label(summary)}", xlim=0)
    return figure


def _histograms(tests: Summary, *, score: bool) -> Numbers | None:
    parts = []
    for name, found in tests["quantities"].items():
        if (name == "score") == score:
            edges, counts = (np.array(found["histogram"][key]) for key in ("edges", "counts"))
            merged = 1 if counts.sum() > _FEW_MODELS else 4
            a, b = np.add.reduceat(counts, np.arange(0, counts.shape[1], merged), axis=1)
            edges = np.append(edges[:-1:merged], edges[-1])
            parts.append({"quantity": name, "from": edges[:-1], "to": edges[1:], "A": a, "B": b})
    return joined(parts[:_MOST_QUANTITIES])


def _compare(axes: Axes, numbers: Numbers) -> None:
    edges = np.append(numbers["from"], numbers["to"][-1])
    a, b = (100 * numbers[sample] / numbers[sample].sum() for sample in "AB")
    axes.stairs(a, edges, fill=True, color=ORANGE, alpha=0.6, label="Sample A")
    axes.stairs(b, edges, color=BLUE, lw=1.4, label="Sample B")


def _ks(summary: Summary, name: str) -> str:
    return "D = {d:.2f}, p = {p:.2g}".format(**_tests(summary)["quantities"][name]["ks"])


def _draw_scores(numbers: Numbers, summary: Summary) -> Figure:
    figure, axes = style.panel()
    _compare(axes, numbers)
    label = f"{_score_label(summary).capitalize()} ({_ks(summary, 'score')})"
    axes.set(xlabel=label, ylabel="Share of the sample (%)")
    style.legend_above(axes)
    return figure


def _draw_quantities(numbers: Numbers, summary: Summary) -> Figure:
    found = grouped(numbers, "quantity")
    figure, panels = style.small_multiples(len(found))
    for axes, ((name,), table) in zip(panels, found.items(), strict=True):
        _compare(axes, table)
        axes.set_title(f"{style.literal(name, 26)}\n{_ks(summary, name)}")
    return figure


def _draw_thresholds(numbers: Numbers, summary: Summary) -> Figure:
    from ensemblage.exhaustiveness.homogeneity import (
        LARGE_CRAMERS_V,
        LEAST_POPULATION,
        SIGNIFICANCE,
    )

    figure, axes = style.panel()
    for values, limit, marker, colour, label in (
        (numbers["p"], SIGNIFICANCE, "o", RED, "p"),
        (numbers["cramers_v"], LARGE_CRAMERS_V, "s", BLUE, "Cramér's V"),
        (numbers["population"] / 100, LEAST_POPULATION / 100, "^", GREEN, "Population"),
    ):
        axes.plot(numbers["threshold"], values, marker, ms=3.5, color=colour, label=label)
        axes.axhline(limit, color=colour, ls=":", lw=1)
    if (precision := _tests(summary)["sampling_precision"]) is not None:
        axes.axvline(precision, color=BLACK, ls="--", lw=1, label="Precision")
    unit = " (Å)" * bool(_unit(summary))
    axes.set(xlabel=f"Clustering threshold{unit}", ylabel="Value", ylim=(-0.04, 1.04))
    style.legend_above(axes)
    return figure


def _populations(tests: Summary) -> Numbers | None:
    return joined(
        [
            {"cluster": index, "A": a, "B": b, "precision": each["precision"]}
            for index, each in enumerate(tests["clusters"])
            for a, b in [each["sizes"]]
        ]
    )


def _draw_populations(numbers: Numbers, summary: Summary) -> Figure:
    figure, axes = style.panel()
    shown, sizes = taken(numbers, slice(MOST_BARS)), _tests(summary)["sizes"]
    places, tallest = shown["cluster"], np.zeros(len(shown["cluster"]))
    for sample, size, shift, colour in zip("AB", sizes, (-0.19, 0.19), (ORANGE, BLUE), strict=True):
        shares = 100 * shown[sample] / size
        axes.bar(places + shift, shares, 0.38, color=colour, label=f"Sample {sample}")
        tallest = np.maximum(tallest, shares)
    crowded = len(places) > MOST_BARS // 2
    for place, height, precision in zip(places, tallest, shown["precision"], strict=True):
        words = f"{precision:.3g}{_unit(summary)}"
        look: dict[str, Any] = {
            "ha": "center",
            "va": "bottom",
            "color": GREY,
            "rotation": 90 * crowded,
        }
        axes.annotate(words, (place, height), (0, 2), textcoords="offset points", **look)
    axes.set(xlabel="Cluster", ylabel="Share of the sample (%)", xticks=places)
    axes.set(
        xlim=(-0.7, max(places[-1], 2) + 0.7), ylim=(0, tallest.max() * (1.12 + 0.13 * crowded))
    )
    style.legend_above(axes)
    return figure


def _outlines(source: ReportSource) -> Numbers | None:
    if not (clusters := source.clusters):
        return None
    # Look along the axis in which the largest cluster is thinnest.
    depth = int(np.ptp(clusters[0].positions, axis=0).argmin())
    plane = np.delete(np.arange(3), depth)
    parts: list[dict[str, Any]] = []
    for index, cluster in enumerate(clusters):
        if (bare := cluster.positions[cluster.map_of < 0][:, plane].round(2)).size:
            x, y = bare[:: -(-len(bare) // _MOST_DOTS)].T
            labels = {"cluster": index, "map": "", "sample": "centre"}
            parts.append(labels | {"line": len(parts), "across": x, "up": y})
        for density in cluster.maps:
            for sample, values in zip("AB", density.values, strict=True):
                shadow = np.pad(values.max(axis=depth).astype(float), 1).T
                for line in contour_generator(z=shadow).lines(CONTOUR * shadow.max()):
                    x, y = (density.origin[plane] + density.voxel * (np.asarray(line) - 1)).T
                    labels = {"cluster": index, "map": density.name, "sample": sample}
                    parts.append(
                        labels | {"line": len(parts), "across": x.round(2), "up": y.round(2)}
                    )
    return joined(parts)


def _draw_outlines(numbers: Numbers, summary: Summary) -> Figure:
    found = grouped(numbers, "cluster")
    across = min(len(found), 3)
    rows = -(-len(found) // across)
    size = (style.HALF, 3.4) if across == 1 else (style.FULL, 2.7 * rows + 0.6)
    figure, panels = style.panels(rows, across, size, (0.7, 0.15, 0.6, 0.5), (0.5, 0.6), len(found))
    looks: dict[str, Any] = {
        "A": {"color": ORANGE, "alpha": 0.55, "lw": 0},
        "B": {"color": BLUE, "fill": False, "lw": 0.9},
    }
    limits = [(numbers[name].min(), numbers[name].max()) for name in ("across", "up")]
    for axes, ((cluster,), table) in zip(panels, found.items(), strict=True):
        for (sample,), own in grouped(table, "sample").items():
            points = np.column_stack([own["across"], own["up"]])
            if sample not in looks:
                axes.plot(*points.T, ".", color="#aab4be", mew=0, zorder=0)
                continue
            codes = np.where(np.diff(own["line"], prepend=-1), Path.MOVETO, Path.LINETO)
            axes.add_artist(PathPatch(Path(points, codes), **looks[sample]))
        axes.update_datalim(np.transpose(limits))  # One scale and frame for all clusters.
        axes.autoscale_view()
        axes.set_aspect("equal", "datalim")
        axes.locator_params(nbins=4)
        correlation = summary["clusters"][int(cluster)]["density_correlation"]
        axes.set_title(f"Cluster {cluster:.0f}, correlation {correlation:.3f}")
    panels[(rows - 1) * across].set(xlabel="Å", ylabel="Å")
    handles = [Patch(label=f"Sample {name}", **look) for name, look in looks.items()]
    figure.legend(handles=handles, loc="upper left", ncols=2)
    return figure


def _of(numbers: Callable[[Summary], Numbers | None]) -> Callable[[ReportSource], Numbers | None]:
    return lambda source: numbers(source.assessment) if source.assessment else None


PLOTS = {
    "best_score": Plot(
        "Test 1: the best score",
        "The mean and standard deviation of the best score among so many models. It should level "
        "off.",
        _of(_best_score),
        _draw_best_score,
    ),
    "scores": Plot(
        "Test 2: the distributions of scores",
        "They pass if the Kolmogorov–Smirnov test gives p > 0.05 or D < 0.3.",
        _of(lambda tests: _histograms(tests, score=True)),
        _draw_scores,
    ),
    "thresholds": Plot(
        "Test 3: the sampling precision",
        "The least threshold at which p and the clustered share of the models are above their "
        "dotted lines, and V is below its own.",
        _of(lambda tests: columns(tests["thresholds"]) if tests["thresholds"] else None),
        _draw_thresholds,
    ),
    "populations": Plot(
        "Cluster populations",
        f"Each cluster's precision stands above its bars. At most {MOST_BARS} are drawn.",
        _of(_populations),
        _draw_populations,
    ),
    "densities": Plot(
        "Test 4: localisation densities",
        "The outline of each map in the largest clusters, at a third of its maximum, seen along "
        "one axis. The two samples should coincide. Grey dots are beads that have no map.",
        _outlines,
        _draw_outlines,
    ),
    "quantities": Plot(
        "Other quantities",
        "Compared as the scores are. Sample A is filled, and sample B is the line.",
        _of(lambda tests: _histograms(tests, score=False)),
        _draw_quantities,
    ),
}
