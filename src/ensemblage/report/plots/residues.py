"""Figures along the sequence: spread, fit, restraints and contacts."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.model.observations import Distances, Problem
from ensemblage.model.sequence_separation import RANGES, point_residues, range_classes
from ensemblage.report.plots import style
from ensemblage.report.plots.style import BLUE, FULL, GREY, HALF, RED, Plot
from ensemblage.report.source import Numbers, ReportSource, Structure, Summary, columns, taken

if TYPE_CHECKING:
    from ensemblage.molecule.molecule import Molecule

CONTACT = 8.0
"""Å between Cβ atoms, as in CASP."""

_CONTACT_PAIRS = 10**8  # Distances measured for a contact map, which take about a second.
_CONTACT_MODELS = 100
_MOST_PIXELS = 400  # Along a contact map. Beyond, each shows the largest of a block of residues.
_MOST_NAMED_CHAINS = 12
_HEIGHT = 2.5  # Inches.
_RANGE_COLOURS = ("#c3cad2", style.SKY, BLUE, style.BLACK, style.ORANGE)


def _residues(molecule: "Molecule", prefix: str = "") -> Numbers:
    rows = [
        {"chain": each.chain, "number": each.number, "insertion": each.insertion, "name": each.name}
        for each in molecule.residues
    ]
    return {prefix + name: column for name, column in columns(rows).items()}


def _number_axis(axis: Axis, chains: NDArray[Any], numbers: NDArray[Any], most: int) -> list[Any]:
    """Put residues at 0, 1, … under their own numbers. Return each chain's name, start and size."""
    step = next((s for s in (1, 2, 5, 10, 20, 50, 100, 200) if len(numbers) / s <= most), 500)
    places: list[int] = []
    for place in np.flatnonzero(numbers % step == 0).tolist() or [0]:
        if not places or place - places[-1] >= 0.6 * step:
            places.append(place)
    axis.set_ticks(places, [f"{numbers[place]:.0f}" for place in places])
    sizes = [(chain, len(list(members))) for chain, members in groupby(chains)]
    starts = np.cumsum([0] + [size for _, size in sizes])
    return [(chain, start, size) for (chain, size), start in zip(sizes, starts, strict=False)]


def _name_chains(axes: Axes, chains: list[Any], height: float, anchor: str) -> None:
    for chain, start, size in chains if len(chains) > 1 else ():
        if start:
            axes.axvline(start - 0.5, color=GREY, lw=0.6)
        if len(chains) <= _MOST_NAMED_CHAINS:
            place, frame = (start + size / 2, height), axes.get_xaxis_transform()
            axes.text(*place, style.literal(chain, 10), transform=frame, ha="center", va=anchor)


def _along(numbers: Numbers, label: str) -> tuple[Figure, Axes, Floats]:
    """Return axes along the sequence, and the edges of the residues' bars."""
    figure, axes = style.panel(FULL, _HEIGHT)
    edges = np.arange(len(numbers["chain"]) + 1) - 0.5
    _name_chains(axes, _number_axis(axes.xaxis, numbers["chain"], numbers["number"], 16), 1, "top")
    axes.set(xlim=edges[[0, -1]], xlabel="Residue", ylabel=label)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, axes, edges


def _spread(source: ReportSource) -> Numbers | None:
    if not (structure := source.structure) or structure.spread is None:
        return None
    molecule, trace = structure.molecule, structure.trace_atoms
    spread = np.full(len(molecule.residues), np.nan)
    spread[molecule.residue_of[trace]] = structure.spread[trace]
    return _residues(molecule) | {"spread": spread, "well_defined": structure.defined.astype(int)}


def _draw_spread(numbers: Numbers, _: Summary) -> Figure:
    figure, axes, edges = _along(numbers, "Cα spread (Å)")
    spread, defined = numbers["spread"], numbers["well_defined"] > 0
    for shown, colour, name in ((defined, BLUE, "Well"), (~defined, style.ORANGE, "Not well")):
        heights = np.where(shown, np.nan_to_num(spread), 0)
        axes.stairs(heights, edges, fill=True, color=colour, label=f"{name} defined")
    if np.nanmax(spread) > 8 * np.nanmedian(spread) > 0:  # A free tail would flatten the core.
        axes.set_yscale("function", functions=(lambda y: np.sqrt(abs(y)), np.square))
        ticks = [tick for tick in (0.2, 1, 2, 5, 10, 20, 50) if tick > np.nanmax(spread) / 60]
        axes.set_yticks([0, *ticks], ["0", *map(str, ticks)])
        axes.set_ylabel("Cα spread (Å, root scale)")
    axes.set_ylim(0, 1.15 * np.nanmax(spread) or 1)
    style.legend_above(axes)
    return figure


def _residue_fit(source: ReportSource) -> Numbers | None:
    if not (rows := source.summary.get("residue_fit")) or not source.structure:
        return None
    names = ("restraints", "rms_score", "expected_outliers", "outliers")
    return _residues(source.structure.molecule) | columns(rows, *names)


def _draw_residue_fit(numbers: Numbers, _: Summary) -> Figure:
    figure, axes, edges = _along(numbers, "RMS normal score")
    scores = np.nan_to_num(numbers["rms_score"])
    axes.stairs(scores, edges, fill=True, color=style.SKY, label="Misfit")
    axes.axhline(1, color=style.BLACK, ls="--", lw=0.9, label="Expected")
    if (flagged := np.flatnonzero(numbers["outliers"])).size:
        axes.plot(flagged, scores[flagged] + 0.12, "v", color=RED, label="Has a probable outlier")
    axes.set_ylim(0, 1.2 * max(scores.max(), 1))
    style.legend_above(axes)
    return figure


def _violations(source: ReportSource) -> Numbers | None:
    table, structure = source.restraints, source.structure
    if not (table and structure and "violation" in table):
        return None
    table = taken(table, (table["kind"] == "distance") & np.isfinite(table["violation"]))
    if not table["kind"].size:
        return None
    molecule = structure.molecule
    first, second = (molecule.residue_of[table[f"{end}_atom"]] for end in ("first", "second"))
    totals = np.bincount(first, table["violation"], len(molecule.residues))
    totals += np.bincount(second, table["violation"] * (first != second), len(totals))
    return _residues(molecule) | {"violation": totals}


def _draw_violations(numbers: Numbers, _: Summary) -> Figure:
    figure, axes, edges = _along(numbers, "Summed violation (Å)")
    axes.stairs(numbers["violation"], edges, fill=True, color=RED)
    axes.set_ylim(0, max(1.15 * numbers["violation"].max(), 0.5))
    return figure


def _distances(problem: Problem) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """Return each distance's two residues, its range, and whether it names no others."""
    molecule, found = problem.molecule, []
    residue_of = point_residues(molecule, problem.sites)
    for data in problem.datasets:
        if isinstance(data, Distances):
            pairs, starts = np.sort(residue_of[data.pairs], axis=1), data.starts[:-1]
            same = np.minimum.reduceat(pairs, starts) == np.maximum.reduceat(pairs, starts)
            found.append((pairs[starts], range_classes(molecule, pairs, data.starts), same.all(1)))
    empty = np.zeros((0, 2), int), np.zeros(0, int), np.zeros(0, bool)
    ends, ranges, certain = map(np.concatenate, zip(empty, *found, strict=True))
    return ends, ranges, certain


def _counts(source: ReportSource) -> Numbers | None:
    if not (problem := source.problem):
        return None
    ends, ranges, certain = _distances(problem)
    if not certain.any():
        return None
    (first, second), ranges = ends[certain].T, ranges[certain]
    counts = np.zeros((len(RANGES), len(problem.molecule.residues)), int)
    np.add.at(counts, (ranges, first), 1)
    np.add.at(counts, (ranges, second), first != second)
    return _residues(problem.molecule) | dict(zip(RANGES, counts, strict=True))


def _draw_counts(numbers: Numbers, _: Summary) -> Figure:
    figure, axes, edges = _along(numbers, "Distance restraints")
    below = np.zeros(len(edges) - 1)
    for name, colour in zip(RANGES, _RANGE_COLOURS, strict=True):
        if numbers[name].any():
            above = below + numbers[name]
            axes.stairs(above, edges, baseline=below, fill=True, color=colour, label=name)
            below = above
    axes.set_ylim(0, 1.15 * below.max())
    style.legend_above(axes)
    return figure


def _in_contact(structure: Structure) -> Floats:
    """Return the share of the models in which each pair of residues touches."""
    atoms = structure.molecule.contact_atoms
    models = structure.some_models(min(_CONTACT_MODELS, _CONTACT_PAIRS // len(atoms) ** 2))
    counts = np.zeros((len(atoms), len(atoms)), np.float32)
    for points in models[:, atoms].astype(np.float32):
        squares = np.square(points).sum(axis=1)
        counts += squares[:, None] + squares - 2 * points @ points.T < CONTACT**2
    return counts / len(models)


def _contacts(source: ReportSource) -> Numbers | None:
    if not (problem := source.problem):
        return None
    ends, _, certain = _distances(problem)
    size = len(problem.molecule.residues)
    counts = np.zeros((size, size), np.int32)
    np.add.at(counts, tuple(ends[certain].T), 1)
    shares = _in_contact(source.structure) if source.structure else np.full((1, 1), np.nan)
    if not (counts.any() or source.structure):
        return None
    # The diagonal is always listed, which gives the table every residue in order.
    first, second = np.nonzero(np.triu((counts > 0) | (shares > 0) | np.eye(size, dtype=bool)))
    return (
        {"first_index": first, "second_index": second}
        | taken(_residues(problem.molecule, "first_"), first)
        | taken(_residues(problem.molecule, "second_"), second)
        | {"restraints": counts[first, second]}
        | {"share_in_contact": np.broadcast_to(shares, counts.shape)[first, second]}
    )


def _draw_contacts(numbers: Numbers, _: Summary) -> Figure:
    first, second = (numbers[f"{end}_index"].astype(int) for end in ("first", "second"))
    own = taken(numbers, first == second)
    size, modelled = len(own["restraints"]), np.isfinite(numbers["share_in_contact"]).any()
    figure, (axes,) = style.panels(1, 1, (HALF, 4.6), (0.7, 0.3, 0.7, 0.5))
    block = -(-size // _MOST_PIXELS)
    side = -(-size // block) * block - 0.5
    extent = (-0.5, side, -0.5, side)
    most = max(numbers["restraints"].max(), 2)
    layers: list[tuple[Any, ...]] = [
        ("restraints", (second, first), ("#f0b54d", "#7a2e00"), LogNorm(1, most), [1, most]),
        ("share_in_contact", (first, second), ("#e3f1fa", "#004b76"), None, [0, 1]),
    ]
    for index, (name, cells, ends, norm, ticks) in enumerate(layers[: 1 + modelled]):
        image = np.full((-(-size // block),) * 2, np.nan, np.float32)
        values = np.where(numbers[name] > 0, numbers[name], np.nan)
        np.fmax.at(image, (cells[0] // block, cells[1] // block), values)
        colours = LinearSegmentedColormap.from_list(name, ends, 32)
        shown = axes.imshow(
            image, colours, norm, interpolation="none", origin="lower", extent=extent
        )
        shown.set_clim(*ticks)
        bar = figure.colorbar(
            shown,
            figure.add_axes((0.17 + 0.42 * index, 0.925, 0.33, 0.018)),
            orientation="horizontal",
        )
        bar.set_ticks(ticks, labels=[f"{tick:.0f}" for tick in ticks])
        bar.minorticks_off()
        bar.ax.set_title(("Restraints (above)", "Share in contact (below)")[index], pad=3)
    for axis in (axes.yaxis, axes.xaxis):
        chains = _number_axis(axis, own["first_chain"], own["first_number"], 8)
    _name_chains(axes, chains, 1, "bottom")
    for _chain, start, _size in chains[1:]:
        axes.axhline(start - 0.5, color=GREY, lw=0.6)
    axes.spines[:].set_visible(True)
    axes.set(xlabel="Residue", ylabel="Residue")
    return figure


PLOTS = {
    "spread": Plot(
        "Spread by residue",
        "The root-mean-square distance of each Cα from its mean place, once the models are "
        "superposed on the largest well-defined domain.",
        _spread,
        _draw_spread,
    ),
    "residue_fit": Plot(
        "Fit by residue",
        "The misfits of the restraints that name each residue, as normal scores under the error "
        "model. Far above 1 suggests local motion or a wrong assignment.",
        _residue_fit,
        _draw_residue_fit,
    ),
    "violations": Plot(
        "Violations by residue",
        "How far each residue's distances lie beyond the limits in the files, summed over the "
        "restraints and averaged over the models. An ambiguous one counts for its closest pair.",
        _violations,
        _draw_violations,
    ),
    "restraint_counts": Plot(
        "Restraints by residue",
        "By separation in sequence. Those that could join several pairs of residues are left out.",
        _counts,
        _draw_counts,
    ),
    "contacts": Plot(
        "Contact map",
        "Above the diagonal, the restraints that join just these two residues. Below it, if there "
        f"are models, the share (of at most {_CONTACT_MODELS}) in which their "
        f"Cβ atoms lie within {CONTACT:g} Å.",
        _contacts,
        _draw_contacts,
    ),
}
