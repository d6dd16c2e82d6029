"""The rows of the table, from the figures of summary.json."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ensemblage.analysis.deposited_restraints import violation_notes
from ensemblage.analysis.objections import LABELS, sampling_converged
from ensemblage.exhaustiveness.convergence import LARGEST_RHAT
from ensemblage.model import dihedrals, distances, outliers
from ensemblage.model.observations import Dihedrals, Problem
from ensemblage.molecule.polymer_types import TORSION_SYMBOLS
from ensemblage.publication.outliers import outliers_by_kind
from ensemblage.publication.topology import topology

Summary = Mapping[str, Any]
Rows = Iterator[tuple[str, str]]

_NEAR_FLOOR = 2  # Deviations within which a floor, not the data, has shaped the posterior of σ.
_RANGES = {
    "intra-residue": "NOEs, intra-residue",
    "sequential": "NOEs, sequential (i to i + 1)",
    "medium": "NOEs, medium range (i to i + 2, 3, 4)",
    "long": "NOEs, long range (i to i + 5 and beyond)",
    "inter-chain": "NOEs, between chains",
}
FURTHER_CHI = "χ2 and beyond"
_COUNTED = {
    "j_coupling": "Scalar couplings",
    "rdc": "Residual dipolar couplings",
    "custom": "Other measurements",
}
_LOGARITHMIC = {"intensity": "ln intensity", "lognormal": "ln value"}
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
    if any(row["kind"] == "rdc" for row in summary["datasets"]):
        notes.append("Q is rms(error)/rms(coupling), of couplings used in the calculation.")
    notes += [
        f"σ of {row['name']} lies near its floor of {floor:g}, which limits how small it can be."
        for row in summary["datasets"]
        if (floor := _floor(row))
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


def _floor(row: Mapping[str, Any]) -> float | None:
    """Return the least σ of a set of limits, which unlike measured values can all be met."""
    if row["kind"] == "dihedral":
        return math.degrees(dihedrals.SIGMA_RANGE[0])
    if row["model"] not in ("bounds", "link"):
        return None
    robust = "outlier_share" in row
    return (outliers.LIMITS_SIGMA_RANGE if robust else distances.BOUNDS_SIGMA_RANGE)[0]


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


def noe_sets(summary: Summary) -> list[dict[str, Any]]:
    return [r for r in summary["datasets"] if r["kind"] == "distance" and r["model"] != "link"]


def angle_counts(problem: Problem) -> Counter[str]:
    """Count the dihedral restraints by symbol, such as φ, then further χ and "other" angles."""
    molecule, counts = problem.molecule, Counter[str]()
    for data in problem.datasets:
        for bond in data.atoms[:, 1:3] if isinstance(data, Dihedrals) else ():
            within = len(set(molecule.residue_of[bond])) == 1
            side_chain = within and not molecule.main_chain[bond].any()
            counts[molecule.torsion_symbol(*bond) or (FURTHER_CHI if side_chain else "other")] += 1
    return counts


def _restraints(summary: Summary, problem: Problem) -> Rows:
    datasets, noes = summary["datasets"], noe_sets(summary)
    if noes:
        yield "NOE distances", f"{sum(row['count'] for row in noes):,}"
        for key, name in _RANGES.items():
            count = sum(row["ranges"][key] for row in noes)
            if count or key != "inter-chain":
                yield name, f"{count:,}"
    for row in datasets:
        if row["model"] == "link":
            yield f"Distances for {row['name']}", f"{row['count']:,}"
    if angles := angle_counts(problem):
        yield "Dihedral angles", f"{angles.total():,}"
        for name in (*TORSION_SYMBOLS, FURTHER_CHI, "other"):
            if angles[name]:
                yield f"Dihedral angles, {name}", f"{angles[name]:,}"
    for kind, name in _COUNTED.items():
        if count := sum(row["count"] for row in datasets if row["kind"] == kind):
            yield name, f"{count:,}"
    total = sum(row["count"] for row in datasets)
    yield "All restraints", f"{total:,}"
    if problem.symmetric_chains:
        independent = sum(row["independent"] for row in datasets)
        yield "All restraints, without symmetric copies", f"{independent:,.0f}"
    yield "Restraints per residue", f"{total / len(problem.molecule.residues):.1f}"
    if unused := sum(each["skipped"] + each["unmatched"] for each in summary["lists"]):
        yield "In the files but not used", f"{unused:,}"


def _violations(summary: Summary) -> Rows:
    for kind, unit, decimals in (("distance", " Å", 2), ("dihedral", "°", 1)):
        if not (found := summary["violations"].get(kind)):
            continue
        (small, medium, large), name = found["bins"], f"{kind.title()}s"
        sizes = (f"{small:g}–{medium:g}", f"{medium:g}–{large:g}", f"over {large:g}")
        for size, count in zip(sizes, found["per_model"], strict=True):
            yield f"{name}, {size}{unit}, per model", f"{count:.2f}"
        yield f"{name}, over {small:g}{unit} in every model", f"{found['consistently_violated']:,}"
        yield f"{name}, largest ({unit.strip()})", f"{found['largest']:.{decimals}f}"
        yield f"{name}, rms ({unit.strip()})", f"{found['rms']:.{decimals + 1}f}"


def _errors(summary: Summary) -> Rows:
    for row in summary["datasets"]:
        plain = "ln distance" if row["kind"] == "distance" else row["unit"]
        unit = _LOGARITHMIC.get(row["model"], plain)
        yield f"σ of {row['name']}" + f" ({unit})" * bool(unit), _with_sd(row["sigma"])
    for row in summary["datasets"]:
        if "q_factor" in row:
            yield f"Q of {row['name']}", _with_sd(row["q_factor"], 3)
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
