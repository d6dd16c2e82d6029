"""Pictures of an error distribution, as in Figures 4 and 6 of Nilges 2008."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemblage.model.potentials import SoftSquare
from ensemblage.model.term import Values
from ensemblage.workflows.annealing.plots import save_svg
from ensemblage.workflows.errors_fits import Sample, fit_normal, histogram, negative_log_density

ERROR_LABEL = "Reference − measured distance (Å)"

_DATA, _FIT = "#9aa5b1", "#b3261e"
_BINS_PER_DEVIATION = 4


def draw_normal_fit(axes: Axes, values: Values, weight: Values, name: str) -> None:
    """Draw a histogram and its normal curve. The axis is logarithmic, to show the tails."""
    normal = fit_normal(values, weight)
    width = normal.sd / _BINS_PER_DEVIATION
    centres, density = histogram(values, weight, width)
    edges = np.append(centres - width / 2, centres[-1] + width / 2)
    axes.stairs(density, edges, fill=True, color=_DATA, label="Data")
    grid = np.linspace(edges[0] - normal.sd, edges[-1] + normal.sd, 200)
    axes.plot(grid, np.exp(normal.log_density(grid)), color=_FIT, label=name)
    limits = (density[density > 0].min() / 3, 8 * density.max())
    axes.set(yscale="log", ylim=limits, ylabel="Density")
    axes.legend(frameon=False, ncols=2, loc="upper center")


def draw_potential(axes: Axes, calibrated: Sample, potential: SoftSquare) -> None:
    centres, density = histogram(calibrated.errors, calibrated.weight)
    energies = -np.log(density[density > 0])
    axes.plot(centres[density > 0], energies, ".", color="#52606d", ms=4, label="Data")
    grid = np.linspace(centres[0] - 0.3, centres[-1] + 0.3, 200)
    axes.plot(grid, negative_log_density(potential, grid), color=_FIT, label="Soft-square fit")
    limits = (energies.min() - 0.5, energies.max() + 2.5)
    axes.set(xlabel="γ × reference − measured distance (Å)", ylabel="−ln(density)", ylim=limits)
    axes.legend(frameon=False, ncols=2, loc="upper center")


def write_plot(path: Path, sample: Sample, calibrated: Sample, potential: SoftSquare) -> None:
    figure = Figure((11, 3.4), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    draw_normal_fit(left, sample.errors, sample.weight, "Gaussian")
    draw_normal_fit(middle, -sample.log_ratios, sample.weight, "Lognormal")
    left.set_xlabel(ERROR_LABEL)
    middle.set_xlabel("ln(reference / measured distance)")
    draw_potential(right, calibrated, potential)
    save_svg(figure, path)
