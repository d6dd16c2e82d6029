"""The rows of the table, from the figures of summary.json."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ensemblage.analysis.deposited_restraints import violation_notes
from ensemblage.analysis.objections import LABELS, sampling_converged
from ensemblage.datatypes.registry import DATA_TYPES, data_type, rows_by_type, violation_scale
from ensemblage.exhaustiveness.convergence import LARGEST_RHAT
from ensemblage.model.observations import Problem
from ensemblage.publication.outliers import outliers_by_kind
from ensemblage.publication.topology import topology
from ensemblage.text import with_space

Summary = Mapping[str, Any]
Rows = Iterator[tuple[str, str]]

_NEAR_FLOOR = 2  # Deviations within which a floor, not the data, has shaped the posterior of σ.
_RATINGS = {"favoured": "favoured", "allowed": "allowed", "outlier": "outliers"}


def statistics(summary: Summary, problem: Problem) -> list[dict[str, str]]:
    """Return rows of a section, a name and a value, all as they are to be printed."""
    models = f"{summary['models']:,} model{'s' * (summary['models'] != 1)}"
    sections = {
        "Calculation": _calculation(summary),
        "Molecule": topology(summary, problem.molecule),
        "Restraints": _restraints(summary, problem),
        f"Violations of limits ({models})": _violations(summary),
        "Errors of the data": _errors(summary),
        "Precision": _precision(summary, models),
        f"Geometry ({models})": _geometry(summary),
    }
    return [
        {"section": section, "name": name, "value": value}
        for section, rows in sections.items()
        for name, value in rows
    ]


def footnotes(summary: Summary, problem: Problem) -> list[str]:
    """Return the definitions without which the table could mislead."""
    sampled = summary["command"] == "infer"
    notes = [
        "± is a standard deviation: of the posterior for σ, and otherwise over the models.",
        "Restraints are counted after merging repeats; an ambiguous one takes its shortest range.",
        " ".join(violation_notes(summary, problem)),
        "Ramachandran regions are MolProbity's (Top8000). Clashes are overlaps of 0.4 Å or more "
        "outside hydrogen bonds, with Probe's radii; they approximate MolProbity's clashscore.",
    ]
    if summary["settings"]["prior"] == "statistical":
        notes.append(
            "The torsion prior is fitted to the same Top8000 data, so the Ramachandran figures "
            "are not an independent validation."
        )
    notes += filter(None, (each.wording.footnote for each, _ in rows_by_type(summary["datasets"])))
    notes += [
        f"σ of {row['name']} lies near its floor of {floor:g}, which limits how small it can be."
        for row in summary["datasets"]
        if (floor := data_type(row["kind"]).sigma_floor(row))
        and row["sigma"]["mean"] - _NEAR_FLOOR * row["sigma"]["sd"] < floor
    ]
    if not sampled:
        return [
            *notes,
            "σ is that of the minimised models, which fit their data better than the true "
            "structure does. Their spread is repeatability, not uncertainty.",
        ]
    return [
        *notes,
        "R-hat and the effective sample size cover the log posterior, the nuisance parameters and "
        f"the Cα distances within {compared(summary)}, and not the torsions.",
        "The models are posterior draws, neither minimised nor chosen by energy. Their RMSD is a "
        "precision under the stated model, not an accuracy.",
    ]


def compared(summary: Summary) -> str:
    """Name the residues on which convergence was judged."""
    domains = [", ".join(ranges) for ranges in summary["compared_domains"]]
    return f"each domain ({'; '.join(domains)})" if len(domains) > 1 else domains[0]


def misfitting_sets(summary: Summary) -> list[str]:
    """Name the data sets that fail their posterior predictive checks."""
    rows = summary["datasets"]
    return [row["name"] for row in rows if row.get("goodness_of_fit", {}).get("passed") is False]


def _with_sd(figure: Mapping[str, float], decimals: int | None = None) -> str:
    """By default, give the deviation two digits, and the mean as many decimals."""
    if decimals is None:
        size = max(figure["sd"], abs(figure["mean"]) / 100) or 1
        decimals = max(1 - math.floor(math.log10(size)), 0)
    return f"{figure['mean']:.{decimals}f} ± {figure['sd']:.{decimals}f}"


def _figure(value: float | None, form: str) -> str:
    return "not available" if value is None else format(value, form)


def _calculation(summary: Summary) -> Rows:
    converged = "yes, domain by domain" if len(summary["compared_domains"]) > 1 else "yes"
    if not summary["converged"]:
        converged = "the sampling did, but" if sampling_converged(summary) else "NO:"
        converged += " do not rely on these figures"
    yield "Converged", converged
    if others := [LABELS[each] for each in summary["objections"] if each != "not converged"]:
        yield "Warning", "; ".join(others)
    if summary["command"] == "anneal":
        yield "Models calculated", f"{summary['acceptance']['chains']:,}"
        yield "Models kept, by lowest energy", f"{summary['models']:,}"
        return
    yield "Independent runs", f"{len(summary['runs'])}"
    yield "Posterior draws", f"{summary['draws']:,}"
    yield "Largest R-hat", _figure(summary["rhat_max"], ".3f")
    yield "Smallest effective sample size", _figure(summary["ess_min"], ",.0f")
    yield f"Torsions with R-hat over {LARGEST_RHAT}", f"{len(summary['unmixed_torsions']):,}"
    if (assessment := summary["assessment"]) and assessment["exhaustive"]:
        yield "Sampling precision (Å)", _figure(assessment["sampling_precision"], ".2f")


def _restraints(summary: Summary, problem: Problem) -> Rows:
    datasets = summary["datasets"]
    for datatype, rows in rows_by_type(datasets):
        yield from ((name, f"{count:,}") for name, count in datatype.table_counts(rows, problem))
    total = sum(row["count"] for row in datasets)
    yield "All restraints", f"{total:,}"
    if problem.symmetric_chains:
        independent = sum(row["independent"] for row in datasets)
        yield "All restraints, without symmetric copies", f"{independent:,.0f}"
    yield "Restraints per residue", f"{total / len(problem.molecule.residues):.1f}"
    if unused := sum(each["skipped"] + each["unmatched"] for each in summary["lists"]):
        yield "In the files but not used", f"{unused:,}"


def _violations(summary: Summary) -> Rows:
    for kind, datatype in DATA_TYPES.items():
        if not (found := summary["violations"].get(kind)):
            continue
        unit, decimals = with_space(datatype.unit), violation_scale(kind).decimals
        (small, medium, large), plural = found["bins"], datatype.wording.plural
        name = plural[0].upper() + plural[1:]
        sizes = (f"{small:g}–{medium:g}", f"{medium:g}–{large:g}", f"over {large:g}")
        for size, count in zip(sizes, found["per_model"], strict=True):
            yield f"{name}, {size}{unit}, per model", f"{count:.2f}"
        yield f"{name}, over {small:g}{unit} in every model", f"{found['consistently_violated']:,}"
        yield f"{name}, largest ({unit.strip()})", f"{found['largest']:.{decimals}f}"
        yield f"{name}, rms ({unit.strip()})", f"{found['rms']:.{decimals + 1}f}"


def _errors(summary: Summary) -> Rows:
    for row in summary["datasets"]:
        unit = data_type(row["kind"]).sigma_unit(row)
        yield f"σ of {row['name']}" + f" ({unit})" * bool(unit), _with_sd(row["sigma"])
    for row in summary["datasets"]:
        if "q_factor" in row:
            yield f"Q of {row['name']}", _with_sd(row["q_factor"], 3)
        yield from data_type(row["kind"]).figures(row)
    for kind in outliers_by_kind(summary):
        name = f"{kind.noun[0].upper()}{kind.noun[1:]}s"
        yield f"{name} that are probably outliers", f"{len(kind.found):,}"
    if failed := misfitting_sets(summary):
        yield (
            "Data sets that fail predictive checks",
            f"{len(failed)} of {len(summary['datasets'])}",
        )


def _precision(summary: Summary, models: str) -> Rows:
    structure, geometry = summary["structure"], summary["geometry"]
    first, *further = structure["well_defined"] or [["none; RMSDs are over all"]]
    yield "Well-defined residues", ", ".join(first)
    over = f"{structure['models']:,} draws" if summary["command"] == "infer" else models
    atoms = {"backbone": "N, Cα, C", "heavy_atom": "heavy atoms"}
    for key, name in atoms.items():
        yield f"RMSD to the mean, {name} (Å; {over})", f"{structure[f'{key}_rmsd_to_mean']:.2f}"
    for key, name in atoms.items():
        if figure := geometry[f"pairwise_{key}_rmsd"]:
            yield f"Pairwise RMSD, {name} (Å; {models})", _with_sd(figure, 2)
    domains = zip(further, geometry["further_domain_rmsds"], strict=True)
    for number, (ranges, value) in enumerate(domains, 2):
        yield f"Well-defined residues of domain {number}", ", ".join(ranges)
        yield f"RMSD to the mean of domain {number}, N, Cα, C (Å)", f"{value:.2f}"


def _geometry(summary: Summary) -> Rows:
    for key, part in (("well_defined", "well-defined residues"), ("all", "all residues")):
        if found := summary["geometry"].get(key):
            for rating, name in _RATINGS.items():
                if found[rating]:
                    yield f"Ramachandran {name}, {part} (%)", _with_sd(found[rating], 1)
            yield f"Clashes per 1,000 atoms, {part}", _with_sd(found["clashes"], 1)
    yield "Bond lengths and angles", "fixed at standard values"
