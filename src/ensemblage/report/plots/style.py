"""What all figures share: colours, margins, users' names, and the way to SVG."""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ensemblage.report.source import Numbers, ReportSource, Summary

# Okabe and Ito's colours, which stay apart under all common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, YELLOW, BLACK = "#56b4e9", "#cc79a7", "#f0e442", "#1c2530"
GREY, PALE = "#6b7785", "#e6eaee"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, YELLOW, BLACK)

HALF, FULL = 4.4, 9.0
"""Inches: two figures of the first width, or one of the second, span the page."""

_GROUPS = (
    "axes",
    "figure",
    "font",
    "legend",
    "lines",
    "patch",
    "savefig",
    "text",
    "xtick",
    "ytick",
)
# A user's own matplotlibrc must not reach a report: `text.usetex` would run names through TeX.
_STYLE: dict[Any, Any] = {
    **{key: value for key, value in dict.items(rcParamsDefault) if key.split(".")[0] in _GROUPS},
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # Left to itself, matplotlib measures every tick to place a title.
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "ensemblage",
    "svg.image_inline": True,
}
_RASTER_DPI = 200  # Of clouds of points, which as vectors would take megabytes.


class Plot(NamedTuple):
    """One figure. `numbers` gives None where a result has nothing for it."""

    title: str
    caption: str
    numbers: Callable[[ReportSource], Numbers | None]
    draw: Callable[[Numbers, Summary], Figure]


class _ShownFigure(Figure):
    """A figure that a notebook displays whether or not pyplot was ever imported."""

    def _repr_svg_(self) -> str:
        return as_svg(self)


@contextmanager
def styled() -> Iterator[None]:
    with rc_context(_STYLE):
        yield


def as_svg(figure: Figure) -> str:
    """Return the same text for the same figure."""
    text = io.StringIO()
    with styled(), warnings.catch_warnings():
        # Text stays text in the SVG, so the reader's fonts draw what matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(text, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    return text.getvalue()


def literal(name: str, most: int = 30) -> str:
    """Make a user's name fit to draw: short, legal in XML, and never read as mathtext."""
    name = "".join(each if each.isprintable() else " " for each in name)
    if len(name) > most:
        name = f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"
    return name.replace("$", r"\$")


def panels(
    rows: int,
    across: int,
    size: tuple[float, float],
    margins: tuple[float, float, float, float] = (0.7, 0.15, 0.32, 0.5),
    gaps: tuple[float, float] = (0.7, 0.2),
    count: int | None = None,
) -> tuple[Figure, list[Axes]]:
    """Lay out axes, with the margins (left, right, top, bottom) and gaps in inches.

    Matplotlib's layout engines would double the time that a report takes.
    """
    figure, (left, right, top, bottom) = _ShownFigure(size), margins
    width = (size[0] - left - right - (across - 1) * gaps[0]) / across
    height = (size[1] - top - bottom - (rows - 1) * gaps[1]) / rows
    grid = figure.add_gridspec(
        rows,
        across,
        left=left / size[0],
        right=1 - right / size[0],
        top=1 - top / size[1],
        bottom=bottom / size[1],
        wspace=gaps[0] / width,
        hspace=gaps[1] / height,
    )
    return figure, [figure.add_subplot(grid[index]) for index in range(count or rows * across)]


def panel(width: float = HALF, height: float = 3.2) -> tuple[Figure, Axes]:
    figure, (axes,) = panels(1, 1, (width, height))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, axes


def small_multiples(count: int) -> tuple[Figure, list[Axes]]:
    """Lay out histograms whose heights need no scale."""
    across = 4 if count > 4 else min(count, 2)
    rows = math.ceil(count / across)
    size = (FULL, 1.55 * rows + 0.1) if count > 4 else (HALF, 3.2)
    figure, found = panels(rows, across, size, (0.3, 0.3, 0.42, 0.3), (0.45, 0.72), count)
    for axes in found:
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    return figure, found


def legend_above(axes: Axes, across: int = 6) -> None:
    """Put the legend where it hides no data."""
    spacing = {"columnspacing": 1.1, "handlelength": 1.3, "handletextpad": 0.5, "borderpad": 0}
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1.03), ncols=across, borderaxespad=0, **spacing
    )


def logarithmic(axis: Axis) -> None:
    """Label a logarithmic axis in plain numbers, which spares the loading of mathtext."""
    axis.set_major_locator(LogLocator(numticks=8))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def colour(index: int) -> str:
    return SERIES[index % len(SERIES)]
