"""Figures of the models themselves: their backbone angles, and what they predict."""

from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ensemblage.datatypes.registry import data_type
from ensemblage.report.labels import kind_name
from ensemblage.report.plots import style
from ensemblage.report.plots.style import BLACK, BLUE, GREY, ORANGE, RED, Plot
from ensemblage.report.source import Numbers, ReportSource, Summary, grouped, taken

MOST_RAMACHANDRAN_MODELS = 20

_MOST_VECTOR_POINTS = 2500
_MOST_KINDS = 6


def _angles(source: ReportSource) -> Numbers | None:
    if not (structure := source.structure):
        return None
    from ensemblage.analysis.ramachandran import RATINGS, ramachandran

    models, molecule = structure.some_models(MOST_RAMACHANDRAN_MODELS), structure.molecule
    found = ramachandran(molecule, models)
    model, place = np.nonzero(np.isfinite(found.phi + found.psi))
    if not model.size:
        return None
    residues = found.residues[place]
    stride = -(-len(structure.models) // MOST_RAMACHANDRAN_MODELS)
    return {
        "model": model * stride + 1,
        "residue": np.array([each.label for each in molecule.residues], object)[residues],
        "class": found.classes[model, place].astype(object),
        "well_defined": (structure.defined[residues] | ~structure.defined.any()).astype(int),
        "phi": found.phi[model, place].round(1),
        "psi": found.psi[model, place].round(1),
        "rating": np.array(RATINGS, object)[found.ratings[model, place]],
    }


def _draw_angles(numbers: Numbers, _: Summary) -> Figure:
    from ensemblage.analysis.ramachandran import outlines

    figure, (axes,) = style.panels(1, 1, (style.HALF, 4.6), (0.7, 0.3, 0.7, 0.5))
    for line in outlines("general", "favoured"):
        axes.plot(*line.T, color=GREY, lw=0.9)
    for line in outlines("general", "allowed"):
        axes.plot(*line.T, color=GREY, lw=0.7, ls=":")
    outlier, loose = numbers["rating"] == "outlier", numbers["well_defined"] == 0
    glycine, dense = numbers["class"] == "glycine", len(outlier) > _MOST_VECTOR_POINTS
    for chosen, marker, size, colour, label in (
        (loose, "o", 2.5, ORANGE, "Not well defined"),
        (~loose & ~outlier & ~glycine, "o", 2.5, BLUE, "Well defined"),
        (~loose & ~outlier & glycine, "^", 3, style.SKY, "Glycine"),
        (~loose & outlier, "X", 6, BLACK, "Outlier"),
    ):
        if chosen.any():
            look: dict[str, Any] = {"ms": size, "mew": 0, "color": colour, "rasterized": dense}
            axes.plot(numbers["phi"][chosen], numbers["psi"][chosen], marker, label=label, **look)
    ticks = range(-180, 181, 90)
    axes.set(xlim=(-180, 180), ylim=(-180, 180), xticks=ticks, yticks=ticks, aspect=1)
    axes.set(xlabel="φ (°)", ylabel="ψ (°)")
    axes.spines[:].set_visible(True)
    style.legend_above(axes, 2)
    return figure


def _agreement(source: ReportSource) -> Numbers | None:
    if not (table := source.restraints):
        return None
    measured = [
        row["name"] for row in source.summary["datasets"] if data_type(row["kind"]).is_measured(row)
    ]
    chosen = np.isin(table["dataset"], np.array(measured, object))
    names = ("dataset", "kind", "unit", "observed", "calculated")
    return {name: table[name][chosen] for name in names} if chosen.any() else None


def _draw_agreement(numbers: Numbers, _: Summary) -> Figure:
    found = dict(islice(grouped(numbers, "kind", "unit").items(), _MOST_KINDS))
    size = (style.HALF if len(found) == 1 else style.FULL, 3.2)
    figure, panels = style.panels(1, len(found), size)
    for axes, ((kind, unit), table) in zip(panels, found.items(), strict=True):
        table = taken(table, np.isfinite(table["observed"]))
        look: dict[str, Any] = {"ms": 2.5, "mew": 0, "alpha": 0.6, "color": BLUE}
        dense = len(table["observed"]) > _MOST_VECTOR_POINTS
        axes.plot(table["observed"], table["calculated"], "o", rasterized=dense, **look)
        ends = [table["observed"].min(), table["observed"].max()]
        axes.plot(ends, ends, color=RED, lw=1)
        name = kind_name(kind)
        unit = f" ({style.literal(unit, 12)})" if unit else ""
        axes.set(
            title=name[0].upper() + name[1:], xlabel=f"Observed{unit}", ylabel=f"Calculated{unit}"
        )
        axes.locator_params(nbins=5)
    return figure


PLOTS = {
    "ramachandran": Plot(
        "Ramachandran plot",
        f"Of at most {MOST_RAMACHANDRAN_MODELS} models. The lines bound MolProbity's favoured and "
        "allowed regions for a general residue; outliers are judged by their own residue's class.",
        _angles,
        _draw_angles,
    ),
    "agreement": Plot(
        "Calculated against observed",
        "Means over the models, for data that are measured values and not just limits. Distances "
        "are as the files give them, before calibration.",
        _agreement,
        _draw_agreement,
    ),
}
