"""The reports of `infer`, `anneal`, `cross-validate`, `kalman`, `check` and `errors`."""

from ensemblage.report.blocks import MOST_ROWS, Block, Figures, Page, Prose, fixed, outcome, table
from ensemblage.report.labels import number
from ensemblage.report.pages import restraints as shared
from ensemblage.report.pages.samples import length, tests_section
from ensemblage.report.source import ReportSource, Summary
from ensemblage.text import counted, listed

_MOST_NAMED = 4  # Data sets that fail their checks.
_MOST_UNMATCHED = 5
_LOOK = "Check the suspect restraints under “Fit” against the spectra, the first ones most of all."
_INFER = "For an uncertainty that you will publish, use `infer`."
_EXPORT = "To deposit the ensemble or open it elsewhere, run `ensemblage export` on this folder."


def infer(source: ReportSource) -> Page:
    summary = source.summary
    converged, tests = summary["converged"], summary["assessment"]
    page = Page("good" if converged else "bad", summary["verdict"])
    page.facts = shared.precision_facts(summary["structure"]) | {
        "Sampling precision (Cα)": length(tests, tests["sampling_precision"]),
        "Largest R-hat, torsions aside": f"{summary['rhat_max']:.3f}"
        if summary["rhat_max"]
        else "∞",
        "Fewest effective draws": number(round(summary["ess_min"] or 0)),
    }
    page.concerns = [*summary["reasons"], *shared.molecule_concerns(source)]
    page.concerns += _posterior_concerns(summary) + shared.data_concerns(summary)
    if converged:
        page.advice = [_LOOK] * bool(summary["outliers"] or shared.data_concerns(summary))
        page.advice += ["Take the statistics and the methods from “For a paper”, below.", _EXPORT]
    else:
        page.advice = _remedies(
            summary,
            "Run the same command again, without `--overwrite`. It carries on where it stopped, "
            "and `--max-time` gives it longer.",
        )
    page.sections = shared.model_sections(source) | {
        "Parameters": [Figures(["sigma", "nuisance"]), shared.parameters_table(summary)],
        "Sampling": _sampling(summary),
        "Exhaustiveness": tests_section(tests, "Samples A and B are the two halves of the runs."),
        "For a paper": shared.paper_section(summary),
        "Data": shared.data_section(summary),
    }
    return page


def _remedies(summary: Summary, unconverged: str) -> list[str]:
    remedies = {
        "not converged": unconverged,
        "misfit": _LOOK,
        "missing bond": "Say in a project file whether the bond exists, and calculate again.",
        "prior": "Look under “Data” for restraints that were not read, or add more.",
    }
    closing = "Until then, take nothing below as a result, the precision least of all."
    return [*(remedies[each] for each in summary["objections"]), closing]


def _posterior_concerns(summary: Summary) -> list[str]:
    lines = shared.outlier_concerns(summary)
    if not summary["converged"]:  # The rest would only describe the sampler.
        return lines
    lines += shared.domain_concerns(summary["structure"])
    lines += shared.cis_concerns(summary, "probability")
    failed = [row for row in summary["datasets"] if row["goodness_of_fit"]["passed"] is False]
    lines += [
        f"In {row['name']}, {row['goodness_of_fit']['verdict']}. Its error model is only "
        "approximate, and so is the stated precision."
        for row in failed[:_MOST_NAMED]
    ]
    if rest := failed[_MOST_NAMED:]:
        lines.append(f"The error model also fails for {listed(row['name'] for row in rest)}.")
    if unmixed := summary["unmixed_torsions"]:
        lines.append(
            f"The runs disagree on {counted(len(unmixed), 'torsion')}, whose populations are "
            f"therefore uncertain: {listed(each['name'] for each in unmixed)}."
        )
    if not summary["round_trips"]:
        lines.append("No replica has been to the hottest level and back.")
    return lines


def _sampling(summary: Summary) -> list[Block]:
    def mixing(title: str, rows: list[Summary], note: str = "") -> Block:
        cells = (
            [
                row["name"],
                fixed(row["rhat"], 3) if row["rhat"] else "∞",
                round(row["ess"] or 0),
            ]
            for row in rows
        )
        return table(title, ("Quantity", "R-hat", "ESS"), cells, note)

    runs = summary["runs"]
    trips = ", ".join(f"{run['round_trips']:,}" for run in runs)
    stereo = (
        [
            row["residue"],
            " / ".join(row["atoms"]),
            fixed(row["probability_swapped"]),
        ]
        for row in summary["stereo_assignments"]
    )
    return [
        Prose(
            f"{len(runs)} independent runs of {min(run['iterations'] for run in runs):,} "
            f"iterations gave {summary['draws']:,} draws. Round trips of replicas, by run: {trips}."
        ),
        Figures(["traces", "replicas"]),
        mixing(
            "The slowest quantities",
            summary["slowest_quantities"],
            f"Of {summary['quantities_tested']:,} tested. ESS is the effective number of draws.",
        ),
        mixing("Torsions that have not mixed", summary["unmixed_torsions"]),
        table("Stereo-assignments", ("Residue", "Atoms", "Probability of a swap"), stereo),
    ]


def anneal(source: ReportSource) -> Page:
    summary = source.summary
    converged, counts = summary["converged"], summary["acceptance"]
    page = Page("good" if converged else "bad", summary["verdict"])
    page.facts = shared.precision_facts(summary["structure"]) | {
        "Models kept": "{kept:,} of {chains:,}".format(**counts),
        f"Within {counts['rmsd_limit']:g} Å of the best": "{near_lowest:,} of {chains:,}".format(
            **counts
        ),
    }
    page.concerns = list(summary["reasons"])
    page.concerns += shared.molecule_concerns(source)
    page.concerns += shared.domain_concerns(summary["structure"]) * converged
    page.concerns += shared.cis_concerns(summary, "share") + shared.outlier_concerns(summary)
    page.concerns += shared.data_concerns(summary)
    page.concerns.append(summary["caveat"].replace("`", ""))
    page.advice = [_LOOK] * bool(summary.get("outliers") or shared.data_concerns(summary))
    page.advice += [_INFER]
    page.advice += [_EXPORT]
    if not converged:
        page.advice = _remedies(summary, "Anneal again with more `--effort` or `--models`.")
    page.sections = shared.model_sections(source) | {
        "Annealing": [Figures(["energy_rmsd"])],
        "For a paper": shared.paper_section(summary),
        "Data": shared.data_section(summary),
    }
    return page


def cross_validate(source: ReportSource) -> Page:
    summary = source.summary
    elbow, bayesian = summary["elbow"], summary["bayesian"]
    page = Page("bad" if summary["reasons"] else "neutral", summary["verdict"])
    page.concerns = summary["reasons"] + shared.data_concerns(summary)
    page.facts = {
        "Elbow region": " to ".join(f"{weight:.4g}" for weight in elbow["region"]),
        "Bayesian weight": f"{bayesian['weight']:.4g}",
        "Its RMS on the test sets": number(bayesian["rms_cv"]),
    }
    if summary["reasons"]:
        page.advice = ["Run `anneal`, which lists the restraints that the models miss."]
    elif bayesian["in_elbow"]:
        page.advice = ["Let `anneal` and `infer` set the weight themselves, as they do by default."]
    else:
        page.concerns.insert(0, "A fixed weight predicts the test sets better than the Bayesian.")
        page.advice = [
            f"Compare `anneal --weight {elbow['least_rms_cv_at']:.4g}` with its default."
        ]
    low, high = elbow["region"]
    rows = (
        [
            row["weight"],
            *(fixed(row[key], 4) for key in ("rms_work", "rms_cv", "rms_cv_error")),
            "Bayesian" if row is bayesian else "elbow region" * (low <= row["weight"] <= high),
        ]
        for row in sorted([*summary["scan"], bayesian], key=lambda row: row["weight"])
    )
    head = ("Weight", "Working set", "Test set", "Its standard error", "Note")
    page.sections = {
        "Scan": [
            Figures(["cross_validation"]),
            table(f"RMS misfit ({summary['unit']})", head, rows),
        ],
        "Data": shared.data_section(summary),
    }
    return page


def kalman(source: ReportSource) -> Page:
    summary = source.summary
    page = Page("good" if summary["converged"] else "bad", summary["verdict"])
    page.facts = shared.precision_facts(summary) | {
        "Backbone RMSD between starts": f"{summary['backbone_rmsd_between_starts']:.2f} Å"
    }
    page.concerns = (
        summary["problems"] + shared.molecule_concerns(source) + shared.data_concerns(summary)
    )
    page.concerns.append(summary["assumptions"].replace("`", ""))
    page.advice = [_INFER]
    keys = ("energy", "backbone_rmsd_to_first", "chi_squared_per_measurement")
    starts = (
        [
            index,
            *(fixed(start[key]) for key in keys),
            outcome(not start["divergence"], ("settled", start["divergence"])),
        ]
        for index, start in enumerate(summary["starts"], 1)
    )
    head = ("Start", "Energy (kT)", "RMSD to the first (Å)", "χ² per measurement", "Outcome")
    page.sections = shared.model_sections(source) | {
        "Filter": [table("Independent starts", head, starts), Figures(["sweeps"])],
        "Data": shared.data_section(summary),
    }
    return page


def check(source: ReportSource) -> Page:
    summary = source.summary
    unmatched = shared.without_paths(summary, summary["unmatched"])
    page = Page("good" if summary["usable"] else "bad", summary["verdict"])
    page.facts = {
        "Restraints": shared.restraint_count(summary),
        "Data sets": number(len(summary["datasets"])),
        "Residues": number(sum(summary["molecule"]["chains"].values())),
    }
    if "models" in summary:
        # Usable files are no endorsement of the models.
        page.status = "neutral" if summary["usable"] else "bad"
        page.facts["Models"] = number(summary["models"])
        if noes := summary["violations"].get("noe"):
            page.facts["NOEs violated by over 0.5 Å"] = f"{noes['fraction_large']:.2%}"
    page.concerns = unmatched[:_MOST_UNMATCHED] + shared.molecule_concerns(source)
    page.concerns += shared.data_concerns(summary)
    page.advice = shared.without_paths(summary, summary["hints"])
    if summary["usable"]:
        page.advice += [_LOOK] * any(
            each["per_model"][-1] for each in summary.get("violations", {}).values()
        )
        page.advice.append("Give the same files to `ensemblage infer`, or for speed to `anneal`.")
    elif not page.advice:
        page.advice.append("Correct the files or the sequence, and check them again.")
    faults = table(
        "What does not match",
        ["Restraint and cause"],
        ([each] for each in unmatched),
        "summary.json has them all." * (len(unmatched) > MOST_ROWS),
    )
    page.sections = shared.model_sections(source) | {
        "Data": [faults, *shared.data_section(summary, *["contacts"] * (not source.structure))]
    }
    return page


def errors(source: ReportSource) -> Page:
    summary = source.summary
    gaussian, lognormal, curve = (summary[key] for key in ("gaussian", "lognormal", "soft_square"))
    page = Page("neutral", summary["verdict"], concerns=shared.data_concerns(summary))
    page.facts = {
        "Distances compared": number(summary["evaluated"]),
        "Lognormal σ": number(lognormal["sigma"]),
        "Calibration γ": number(lognormal["gamma"]),
        "Gaussian σ": f"{number(gaussian['sd'])} Å",
    }
    page.advice = [
        "To anneal with the fitted curve, pass potential.json to `anneal --potential`.",
        "It was fitted to this reference, so judge it on another protein.",
    ]
    fits = (
        ("Gaussian", "reference − measured = {mean:.2f} ± {sd:.2f} Å", gaussian),
        ("Lognormal", "γ {gamma:.3f}, σ {sigma:.3f}", lognormal),
        ("Soft-square", "once calibrated: centre {centre:.2f} Å, weight {weight:.3g} kT/Å²", curve),
    )
    rows = ([name, words.format(**fit), fit["log_likelihood"]] for name, words, fit in fits)
    page.sections = {
        "Errors": [
            Figures(["gaussian", "lognormal", "potential"]),
            table("Fits", ("Curve", "Constants", "ln(likelihood) per distance"), rows),
        ],
        "Data": shared.data_section(summary),
    }
    return page
