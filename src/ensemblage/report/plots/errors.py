"""Pictures of an error distribution, as in Figures 4 and 6 of Nilges 2008."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemblage.report.plots import style
from ensemblage.report.plots.style import Plot
from ensemblage.report.source import Numbers, ReportSource, Summary

if TYPE_CHECKING:
    from ensemblage.model.potentials import SoftSquare
    from ensemblage.model.term import Values
    from ensemblage.paper_methods.error_fits import DistanceErrors, ErrorDistribution

ERROR_LABEL = "Reference − measured distance (Å)"

_BINS_PER_DEVIATION = 4


def _normal_fit(values: "Values", weight: "Values") -> Numbers:
    # The fits bring SciPy's optimisers with them, which no other report should wait for.
    from ensemblage.paper_methods.error_fits import fit_normal, histogram

    normal = fit_normal(values, weight)
    width = normal.sd / _BINS_PER_DEVIATION
    centres, density = histogram(values, weight, width)
    bins = {"from": centres - width / 2, "to": centres + width / 2}
    return bins | {"density": density, "fitted_density": np.exp(normal.log_density(centres))}


def _potential_fit(calibrated: "DistanceErrors", potential: "SoftSquare") -> Numbers:
    from ensemblage.paper_methods.error_fits import histogram, negative_log_density

    centres, density = histogram(calibrated.errors, calibrated.weight)
    energies = -np.log(np.where(density > 0, density, np.nan))
    fitted = negative_log_density(potential, centres)
    return {"error": centres, "energy": energies, "fitted_energy": fitted}


def _show_normal(axes: Axes, numbers: Numbers, name: str) -> None:
    density, edges = numbers["density"], np.append(numbers["from"], numbers["to"][-1])
    axes.stairs(density, edges, fill=True, color=style.SKY, label="Data")
    centres = (numbers["from"] + numbers["to"]) / 2
    axes.plot(centres, numbers["fitted_density"], color=style.BLACK, label=name)
    limits = (density[density > 0].min() / 3, 8 * density.max())
    axes.set(yscale="log", ylim=limits, ylabel="Density")
    style.logarithmic(axes.yaxis)
    axes.legend(frameon=False, ncols=2, loc="upper center")


def _show_potential(axes: Axes, numbers: Numbers) -> None:
    errors, energies = numbers["error"], numbers["energy"]
    axes.plot(errors, energies, ".", color=style.BLUE, ms=4, label="Data")
    axes.plot(errors, numbers["fitted_energy"], color=style.BLACK, label="Soft-square fit")
    limits = (np.nanmin(energies) - 0.5, np.nanmax(energies) + 2.5)
    axes.set(xlabel="γ × reference − measured distance (Å)", ylabel="−ln(density)", ylim=limits)
    axes.legend(frameon=False, ncols=2, loc="upper center")


def draw_normal_fit(axes: Axes, values: "Values", weight: "Values", name: str) -> None:
    """Draw a histogram and its normal curve. The axis is logarithmic, to show the tails."""
    _show_normal(axes, _normal_fit(values, weight), name)


def draw_potential(axes: Axes, calibrated: "DistanceErrors", potential: "SoftSquare") -> None:
    _show_potential(axes, _potential_fit(calibrated, potential))


def _of(fit: Callable[["ErrorDistribution"], Numbers]) -> Callable[[ReportSource], Numbers | None]:
    return lambda source: fit(source.result) if source.command == "errors" else None


def _normal_figure(numbers: Numbers, name: str, label: str) -> Figure:
    figure, axes = style.panel()
    _show_normal(axes, numbers, name)
    axes.set_xlabel(label)
    return figure


def _potential_figure(numbers: Numbers, _: Summary) -> Figure:
    figure, axes = style.panel()
    _show_potential(axes, numbers)
    return figure


PLOTS = {
    "gaussian": Plot(
        "Errors against a Gaussian",
        "The density is on a logarithmic scale, to show the tails.",
        _of(lambda found: _normal_fit(found.sample.errors, found.sample.weight)),
        lambda numbers, _: _normal_figure(numbers, "Gaussian", ERROR_LABEL),
    ),
    "lognormal": Plot(
        "Errors against a lognormal",
        "The same errors as logarithms of ratios, which is how infer treats them.",
        _of(lambda found: _normal_fit(-found.sample.log_ratios, found.sample.weight)),
        lambda numbers, _: _normal_figure(
            numbers, "Lognormal", "ln(reference / measured distance)"
        ),
    ),
    "potential": Plot(
        "The fitted potential",
        "In kT, once each data set's calibration γ is taken out. potential.json holds this curve.",
        _of(lambda found: _potential_fit(found.calibrated, found.potential)),
        _potential_figure,
    ),
}
