"""A methods paragraph that says what this calculation did, and no more."""

from collections.abc import Iterator, Sequence

from ensemblage.analysis.objections import sampling_converged
from ensemblage.datatypes.distance import noe_sets
from ensemblage.datatypes.registry import data_type, rows_by_type
from ensemblage.exhaustiveness.convergence import LARGEST_RHAT
from ensemblage.model.mixture import SHARE_RANGE
from ensemblage.model.observations import Problem
from ensemblage.model.outliers import LIMITS_SIGMA_RANGE
from ensemblage.publication.outliers import outliers_by_kind
from ensemblage.publication.table import Summary, compared, misfitting_sets
from ensemblage.publication.topology import topology
from ensemblage.text import counted

_PRIORS = {
    "statistical": "steric repulsion, Ramachandran and rotamer densities fitted to the Top8000 "
    "set (Hintze et al. 2016; Williams et al. 2018), and terms for hydrogen bonds and packing",
    "repulsion": "steric repulsion, with wells for peptide bonds and proline rings",
}
_WEIGHTINGS = {
    "marginal": "weights set from the data, with the error σ integrated out",
    "joint": "weights set from the data, by minimising jointly with the error σ",
    "update": "weights updated from the data as n/χ²",
    "fixed": "a fixed weight",
}


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def methods(summary: Summary, problem: Problem) -> str:
    middle = _sampling(summary) if summary["command"] == "infer" else _annealing(summary)
    return " ".join([*_model(summary, problem), *middle, *_result(summary), *_fit(summary)])


def _model(summary: Summary, problem: Problem) -> Iterator[str]:
    datasets, settings = summary["datasets"], summary["settings"]
    counts: dict[str, int] = {}
    for datatype, some in rows_by_type(datasets):
        counts |= datatype.methods_counts(some)
    data = _listed([f"{count:,} {noun}" for noun, count in counts.items() if count])
    if not summary["converged"]:
        yield summary["verdict"]
        yield from summary["reasons"]
    yield (
        f"Structures were calculated with ensemblage {summary['version']} (seed {summary['seed']}) "
        f"from {data}, in torsion-angle space with standard bond lengths and angles."
    )
    if unused := sum(each["skipped"] + each["unmatched"] for each in summary["lists"]):
        yield f"This leaves out {counted(unused, 'restraint')} of the input files."
    yield from _chemistry(summary, problem)
    yield f"The prior comprised {_PRIORS[settings['prior']]}."
    for chains in summary["molecule"]["symmetric_chains"]:
        yield f"Chains {_listed(chains)} were restrained to be symmetric copies."
    # An annealing potential takes the place of the NOEs' likelihood.
    replaced = noe_sets(summary["datasets"]) if summary["command"] == "anneal" else []
    rows = [row for row in datasets if row not in replaced]
    if clauses := [data_type(row["kind"]).methods_clause(row) for row in rows]:
        yield f"In the likelihood, {'; '.join(dict.fromkeys(clauses))}."
    if any(row["model"] == "bounds" and "outlier_share" in row for row in rows):
        yield f"The σ of NOE limits was at least {LIMITS_SIGMA_RANGE[0]:g} in ln(distance)."
    if any("slack_share" in row for row in rows):
        yield (
            "An inferred share of the limits was taken to hold its distance well inside, with a "
            "hump in place of the flat top."
        )
    if nouns := [kind.noun for kind in outliers_by_kind(summary)]:
        yield (
            f"Each {_listed(nouns)} could be an outlier; the share of outliers was inferred for "
            f"each data set, up to {SHARE_RANGE[1]:.0%}."
        )


def _chemistry(summary: Summary, problem: Problem) -> Iterator[str]:
    molecule = problem.molecule
    parts = (f"{name.lower()}: {value}" for name, value in topology(summary, molecule))
    yield f"The covalent structure was as follows: {'; '.join(parts)}."
    floating = {site.pairing for site in problem.sites} - {-1}
    if count := sum(molecule.pairings[each].kind == "prochiral" for each in floating):
        pairs = counted(count, "prochiral pair")
        yield f"The stereo-assignment of {pairs} was left to the calculation."


def _sampling(summary: Summary) -> Iterator[str]:
    settings = summary["settings"]
    iterations = min(run["iterations"] for run in summary["runs"])
    yield (
        "The joint posterior of the structure and of each data set's error σ (inferential "
        "structure determination; Nilges et al. 2008) was sampled by replica-exchange Hamiltonian "
        f"Monte Carlo, in {settings['runs']} independent runs of {settings['replicas']} replicas "
        f"and {iterations:,} iterations, each started from its own annealed random chains."
    )
    if sampling_converged(summary):
        yield (
            f"Over {summary['draws']:,} draws, R-hat was at most {summary['rhat_max']:.3f} and the "
            f"effective sample size at least {summary['ess_min']:,.0f} (both as defined by "
            "Vehtari et al. 2021) for the log posterior, the nuisance parameters and the Cα "
            f"distances within {compared(summary)}."
        )
        if (precision := summary["assessment"]["sampling_precision"]) is not None:
            yield (
                f"The independent samples agreed at a sampling precision of {precision:.2f} Å "
                "(Viswanath et al. 2017)."
            )
        if unmixed := summary["unmixed_torsions"]:
            yield (
                f"The runs still disagreed on {counted(len(unmixed), 'torsion angle')} (R-hat over "
                f"{LARGEST_RHAT})."
            )
    yield (
        f"The ensemble consists of {summary['models']} evenly spaced draws, neither minimised nor "
        "selected by energy; the first is their medoid."
    )


def _annealing(summary: Summary) -> Iterator[str]:
    settings, accepted = summary["settings"], summary["acceptance"]
    if noe_sets(summary["datasets"]):
        weighting = _WEIGHTINGS[settings["weighting"]]
        if settings["weight"] is not None:
            weighting += f" of {settings['weight']:g}"
        if isinstance(potential := settings["potential"], str):
            yield f"NOEs had a {potential} potential and {weighting}."
        else:
            yield f"Measured NOE distances had a potential fitted to errors, and {weighting}."
    yield (
        f"Of {accepted['chains']:,} models annealed from random chains and minimised, the "
        f"{accepted['kept']:,} of lowest energy were kept; {accepted['kept_near_lowest']:,} of "
        f"these lie within {accepted['rmsd_limit']:g} Å of the best, which is the first, over the "
        f"backbone of {compared(summary)}."
    )


def _result(summary: Summary) -> Iterator[str]:
    structure = summary["structure"]
    where = "No residues are well defined; over all of them, the"
    if structure["well_defined"]:
        where = f"Over the well-defined residues {', '.join(structure['well_defined'][0])}, the"
    meaning = ""
    if summary["command"] == "anneal":
        meaning = ", which shows how repeatable the minimisation is and is not an uncertainty"
    yield (
        f"{where} RMSD to the mean is {structure['backbone_rmsd_to_mean']:.2f} Å for the backbone "
        f"and {structure['heavy_atom_rmsd_to_mean']:.2f} Å for heavy atoms{meaning}."
    )
    further = zip(
        structure["well_defined"][1:], summary["geometry"]["further_domain_rmsds"], strict=True
    )
    for ranges, value in further:
        yield (
            f"Residues {', '.join(ranges)} form a domain of their own, with a backbone RMSD of "
            f"{value:.2f} Å; its orientation relative to the first is not determined."
        )


def _fit(summary: Summary) -> Iterator[str]:
    """A precision must not be quoted without the misfit that qualifies it."""
    if (noes := summary["violations"].get("noe")) and (large := noes["per_model"][-1]):
        yield (
            f"A model violates on average {large:.2f} NOE limits ({noes['fraction_large']:.2%}) by "
            f"over {noes['bins'][-1]:g} Å."
        )
    if found := [counted(len(k.found), k.noun) for k in outliers_by_kind(summary) if k.found]:
        yield f"{_listed(found)} had an outlier probability over 0.5."
    if failed := misfitting_sets(summary):
        yield (
            f"The error model failed its posterior predictive checks for {len(failed)} of the "
            f"{counted(len(summary['datasets']), 'data set')}, so the precision is approximate."
        )
