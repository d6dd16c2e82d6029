"""Redraw Figures 2 to 7 of Nilges, Habeck and Rieping 2008, and measure the paper's claims.

    python -m benchmarks.paper.figures DATA_FOLDER OUT_FOLDER [--models 16] [--inferred FOLDER]

The data folder holds nmr/ and top8000/. Calculations are kept in the output folder, so a rerun
only redraws; delete a .json file there to repeat one.

The paper's SH3, Tudor, BPTI, IL-4 and PH sets are not available. 150 of ubiquitin's distances
stand in for SH3; MrR110B for Tudor and BPTI; HR3102A for IL-4; SgR145 for PH; and the pooled
errors of four proteins for the trajectory of BPTI. Ramachandran and clash counts replace WhatCheck.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import rcParams
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

from benchmarks.paper.calculations import Study
from ensemblage.paper_methods.error_fits import DECISIVE
from ensemblage.report.plots.errors import ERROR_LABEL, draw_normal_fit, draw_potential
from ensemblage.report.plots.style import as_svg

NOISES = (0.0, 0.5, 1.0, 1.5)
"""Å, either way."""
FITTED_WEIGHTS = np.exp2(np.arange(-3.0, 5)).tolist()
LOG_HARMONIC_WEIGHTS = np.exp2(np.arange(1.0, 9)).tolist()
POTENTIALS = ("flat-bottom", "log-harmonic", "fitted")
AGREEMENT = 0.2
"""The share by which two weights may differ and still agree: 10% in σ."""
BEFORE_TAIL = 70
"""The ordered residues of ubiquitin."""
BLUE, RED, GREY = "#1f5fa8", "#b3261e", "#52606d"


def titled(name, result):
    return name + ("" if result["converged"] else ", not converged")


def logarithmic(axes, low, high):
    ticks = [tick for tick in (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10) if tick >= low]
    axes.set(yscale="log", ylim=(low, high))
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])


def figure_2(full, sparse):
    figure = Figure((6.5, 3.4))
    axes = figure.subplots()
    for found, colour in ((full, BLUE), (sparse, RED)):
        label = titled(f"Ubiquitin, {found['count']:,} distances", found)
        axes.stairs(
            *np.histogram(found["sigma"], 30, density=True),
            fill=True,
            alpha=0.65,
            color=colour,
            label=label,
        )
    axes.set(xlabel="Error σ of the lognormal model", ylabel="Posterior density")
    axes.legend()
    return figure


def figure_3(full, sparse):
    figure = Figure((9, 4.4))
    traces = [np.array(each["trace"][:BEFORE_TAIL]) for each in (sparse, full)]
    centre = traces[1].mean(axis=0)
    view = np.linalg.svd(traces[1] - centre)[2].T
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, found, trace in zip(panels, (sparse, full), traces, strict=True):
        residues = np.arange(1, len(trace) + 1)
        along = np.linspace(1, len(trace), 25 * len(trace))
        points = CubicSpline(residues, (trace - centre) @ view)(along)
        widths = np.interp(along, residues, found["profile"][:BEFORE_TAIL])
        order = np.argsort(points[:, 2])
        discs = EllipseCollection(
            *(widths[order], widths[order], 0),
            units="xy",
            offsets=points[order, :2],
            offset_transform=axes.transData,
            array=along[order],
            cmap="viridis",
            rasterized=True,
        )
        axes.add_collection(discs)
        axes.update_datalim(
            np.vstack([points[:, :2] + side * widths[:, None] for side in (-0.6, 0.6)])
        )
        title = titled(f"{found['count']:,} distances", found)
        axes.set(
            title=f"{title}\nbackbone spread {found['backbone']:.2f} Å", xlabel="Å", aspect="equal"
        )
        axes.autoscale_view()
    figure.colorbar(discs, ax=panels, label="Residue", shrink=0.7)
    figure.supxlabel(
        "Ubiquitin without its tail. The tube is as wide as the RMSD of Cα about its mean.",
        fontsize="medium",
    )
    return figure


def figure_4(study):
    figure = Figure((9.5, 5.6))
    panels = {"All but ubiquitin, pooled": study.pooled_without(study.ubiquitin)} | study.errors
    for axes, letter, (name, found) in zip(
        figure.subplots(2, 3).flat, "abcdef", panels.items(), strict=True
    ):
        draw_potential(axes, found.calibrated, found.potential)
        axes.set(
            title=f"({letter}) {name}, n = {len(found.sample.weight):,}",
            xlim=(-4, 6),
            ylim=(-0.5, 8.5),
        )
        axes.label_outer()
        axes.get_legend().remove()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def draw_scores(axes, places, rows, labels):
    """Draw means over models, with their standard errors."""
    for (key, label), colour, line in zip(labels.items(), (BLUE, RED), ("o-", "s:"), strict=False):
        means, errors = np.array([mean_and_error(row[key]) for row in rows]).T
        errors = [row.get(f"{key}_error", error) for row, error in zip(rows, errors, strict=True)]
        axes.errorbar(places, means, errors, fmt=line, color=colour, ms=4, label=label)
    if len(labels) > 1:
        axes.set_ylim(0, 1.3 * axes.get_ylim()[1])
        axes.legend(ncols=2, loc="upper center")


def draw_fit_and_rmsds(top, bottom, places, rows):
    draw_scores(top, places, rows, {"rms_work": "Working set", "rms_cv": "Test set"})
    draw_scores(bottom, places, rows, {"to_crystal": "To the crystal", "to_mean": "To the mean"})
    top.set_ylabel("RMS misfit (Å)")
    bottom.set_ylabel("Backbone RMSD (Å)")


def figure_5(rows):
    figure = Figure((6, 5))
    top, bottom = figure.subplots(2, sharex=True)
    draw_fit_and_rmsds(top, bottom, NOISES, rows)
    top.set_title(
        f"Ubiquitin, fitted potential at a constant weight of {rows[0]['weight']['mean']:.2g} Å⁻²"
    )
    bottom.set(xlabel="Uniform noise added to the distances (± Å)", xticks=NOISES)
    return figure


def figure_6(study):
    figure = Figure((8, 5.6))
    columns = figure.subplots(2, 2).T
    for (top, bottom), name, letters in zip(
        columns, ("Ubiquitin", "MrR110B"), ("ac", "bd"), strict=True
    ):
        sample = study.errors[name].sample
        # Intensities are d⁻⁶, calibrated to the same geometric mean as the crystal's.
        logs = -6 * (sample.log_ratios - sample.log_ratios.mean())
        draw_normal_fit(top, logs, sample.weight, "Lognormal")
        draw_normal_fit(bottom, sample.errors, sample.weight, "Gaussian")
        top.set(title=f"({letters[0]}) {name}", xlabel="ln(measured / reference intensity)")
        bottom.set(title=f"({letters[1]}) {name}", xlabel=ERROR_LABEL)
    return figure


def figure_7(found):
    figure = Figure((6, 8))
    top, favoured, clashes, bottom = panels = figure.subplots(
        4, sharex=True, height_ratios=[3, 2, 2, 3]
    )
    rows, weights = found["scan"], [row["weight"] for row in found["scan"]]
    draw_fit_and_rmsds(top, bottom, weights, rows)
    for axes, key, label in (
        (favoured, "favoured", "Ramachandran\nfavoured (%)"),
        (clashes, "clashes", "Clashes per\n1,000 atoms"),
    ):
        draw_scores(axes, weights, rows, {key: label})
        axes.set_ylabel(label)
    for axes in panels:
        axes.axvspan(*found["elbow"]["region"], color=GREY, alpha=0.12, lw=0)
        axes.axvline(
            found["bayesian"]["n_over_chi_squared"],
            color=GREY,
            ls="--",
            lw=1,
            ymax=0.8 if axes in (top, bottom) else 1,
        )
    top.set_title("Ubiquitin, fitted potential\nshaded: the elbow region; dashed: n/χ²")
    logarithmic(bottom, 0.1, 30)
    bottom.set(xscale="log", xlabel="Weight (Å⁻²)")
    bottom.set_xticks(weights, [f"{weight:g}" for weight in weights])
    bottom.minorticks_off()
    return figure


def figure_methods(methods):
    figure = Figure((7.5, 3.4))
    axes = figure.subplots()
    residues = np.arange(1, len(methods["infer"]["profile"]) + 1)
    for (name, found), colour in zip(methods.items(), (BLUE, RED, "#d98e04"), strict=True):
        axes.plot(residues, found["profile"], color=colour, label=name)
    axes.plot(
        residues,
        methods["infer"]["crystal_profile"],
        ".",
        color=GREY,
        label="crystal to infer's mean",
    )
    axes.set(xlabel="Residue of ubiquitin", ylabel="RMSD of Cα about its mean (Å)")
    logarithmic(axes, 0.03, 10)
    axes.legend(ncols=4, loc="upper left")
    return figure


def mean_and_error(values):
    values = np.ravel(values)
    return values.mean(), values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0.0


def shown(values):
    return "{:.2f} ± {:.2f}".format(*mean_and_error(values))


def is_less(first, second):
    """Say whether one set of models scores clearly below another."""
    (low, low_error), (high, high_error) = mean_and_error(first), mean_and_error(second)
    if abs(high - low) < DECISIVE * np.hypot(low_error, high_error):
        return "unclear"
    return "holds" if low < high else "FAILS"


def table(title, header, rows):
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")


def claim_potentials(study):
    rows = []
    for protein in study.proteins:
        flat, *others = (study.annealed(protein, name)["to_crystal"] for name in POTENTIALS)
        rows.append(
            [protein.label, shown(flat), *(f"{shown(e)} {is_less(e, flat)}" for e in others)]
        )
    title = (
        "Claim: other potentials come closer to the crystal than flat-bottomed ones (Å per model)"
    )
    table(title, ["Protein", *POTENTIALS], rows)


def claim_weights(study, scans, inferred):
    rows = []
    for name, found in scans.items():
        weight = study.annealed(study.ubiquitin, name, "update")["weight"]["mean"]
        low, high = found["elbow"]["region"]
        region = f"{low:g} to {high:g}" + " or more" * found["elbow"]["open_above"]
        rows.append([name, f"{weight:.3g}", region, "holds" if low <= weight <= high else "FAILS"])
    table("Claim: n/χ² lies in the elbow", ["Potential", "n/χ²", "Elbow region", "Verdict"], rows)
    weight = study.annealed(study.ubiquitin, "log-harmonic", "update")["weight"]["mean"]
    draws = np.array(inferred["sigma"]) ** -2.0
    verdict = "holds" if abs(weight / draws.mean() - 1) < AGREEMENT else "FAILS"
    row = [f"{weight:.1f}", f"{draws.mean():.1f} ± {draws.std():.1f}", verdict]
    title = f"Claim: n/χ² agrees with the weight from `infer`, within {AGREEMENT:.0%}"
    table(title, ["n/χ²", titled("infer", inferred), "Verdict"], [row])


def claim_noise(rows):
    verdict = is_less(rows[0]["to_mean"], rows[-1]["to_mean"])
    table(
        f"Claim: spread grows with noise at constant weight. From least to most noise: {verdict}",
        ["Noise (± Å)", *NOISES],
        [
            [label, *(shown(row[key]) for row in rows)]
            for key, label in (("to_mean", "To the mean (Å)"), ("to_crystal", "To the crystal (Å)"))
        ],
    )


def claim_lognormal(study):
    verdicts, rows = {"lognormal": "holds", "gaussian": "FAILS", "neither": "unclear"}, []
    for name, found in study.errors.items():
        fit = found.summary
        gain = "{mean:+.3f} ± {standard_error:.3f}".format(**fit["lognormal_gain"])
        figures = [f"{fit['lognormal'][key]:.2f}" for key in ("gamma", "sigma")]
        rows.append([name, fit["evaluated"], *figures, gain, verdicts[fit["better"]]])
    title = (
        "Claim: lognormal fits the errors better than Gaussian (gain in ln likelihood per distance)"
    )
    table(title, ["Protein", "Distances", "γ", "σ", "Gain", "Verdict"], rows)


def compare_methods(methods):
    rows = []
    for name, found in methods.items():
        profiles = [each["profile"][:BEFORE_TAIL] for each in (found, methods["infer"])]
        figures = [found[key] for key in ("backbone", "heavy", "mean_to_crystal")]
        rows.append([name, *(f"{each:.2f}" for each in (*figures, np.corrcoef(profiles)[0, 1]))])
    header = ["Method", "Backbone", "Heavy atoms", "Mean to crystal", "Correlation with infer"]
    table("Spread about the mean in ubiquitin, residues 1–70 (Å)", header, rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--models", type=int, default=96, help="annealed per point (default 96)")
    parser.add_argument("--inferred", type=Path, help="a result of `infer` on noe1444.nef")
    parser.add_argument("--max-time", type=float, default=1800, help="seconds for each `infer`")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    if options.models < 4:
        parser.error("--models must be at least 4")
    study = Study(options.data, options.out, options.models, options.threads)
    ubiquitin = study.ubiquitin
    full = study.inferred(ubiquitin, options.max_time, options.inferred)
    sparse = study.inferred(study.sparse, options.max_time)
    methods = {"infer": full, "anneal": study.annealed(ubiquitin, "log-harmonic", models=100)}
    methods["kalman"] = study.filtered(ubiquitin)
    scans = {
        "log-harmonic": study.cross_validated(ubiquitin, "log-harmonic", LOG_HARMONIC_WEIGHTS),
        "fitted": study.cross_validated(ubiquitin, "fitted", FITTED_WEIGHTS),
    }
    noisy = [study.with_noise(noise) for noise in NOISES]

    rcParams.update(
        {"figure.constrained_layout.use": True, "legend.frameon": False, "font.size": 9}
    )
    for name, figure in {
        "figure_2": figure_2(full, sparse),
        "figure_3": figure_3(full, sparse),
        "figure_4": figure_4(study),
        "figure_5": figure_5(noisy),
        "figure_6": figure_6(study),
        "figure_7": figure_7(scans["fitted"]),
        "methods": figure_methods(methods),
    }.items():
        figure.savefig(options.out / f"{name}.png", dpi=100)
        (options.out / f"{name}.svg").write_text(as_svg(figure), "utf-8")
    compare_methods(methods)
    claim_potentials(study)
    claim_weights(study, scans, full)
    claim_noise(noisy)
    claim_lognormal(study)


if __name__ == "__main__":
    main()
