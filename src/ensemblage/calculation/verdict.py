"""The verdict on a structure, which covers its sampling, its fit, its data and its bonds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.ensemble import Ensemble, residue_ranges, superpose_ensemble
from ensemblage.analysis.misses import (
    Misses,
    information,
    misfit_reasons,
    misfit_remarks,
    prior_reasons,
)
from ensemblage.analysis.objections import Objection, verdict_keys
from ensemblage.calculation.bond_trials import missing_bonds
from ensemblage.model.posterior import Posterior
from ensemblage.molecule.molecule import Molecule
from ensemblage.restraints.open_bonds import OpenBonds


def judge_result(
    posterior: Posterior,
    ensemble: Ensemble,
    domains: Sequence[NDArray[np.int32]],
    missed: Sequence[Misses],
    open_bonds: OpenBonds,
    unconverged: Sequence[str],
    passed: str,
) -> tuple[dict[str, Any], Ensemble]:
    """Return the verdict's keys of summary.json, and the ensemble as it may be presented.

    `domains` are what convergence was judged on, and `unconverged` says why it failed, if it did.
    The headline `passed` stands if nothing objects.
    """
    molecule, residues = ensemble.molecule, np.concatenate(domains)
    reasons, ensemble, unfounded = judge_data(posterior, ensemble, residues, missed, open_bonds)
    remarks = [passed, *_shape(ensemble), *unfounded, *misfit_remarks(missed)]
    summary = verdict_keys({"not converged": unconverged, **reasons}, " ".join(remarks))
    summary["compared_domains"] = [residue_ranges(molecule, each) for each in domains]
    summary["compared_residues"] = residue_ranges(molecule, np.sort(residues))
    return summary, ensemble


def judge_data(
    posterior: Posterior,
    ensemble: Ensemble,
    residues: NDArray[np.int32],
    missed: Sequence[Misses],
    open_bonds: OpenBonds,
) -> tuple[dict[Objection, Sequence[str]], Ensemble, list[str]]:
    """Return what speaks against the models as a structure of these residues.

    Also return the ensemble without the domains that only the prior orders, and a remark on each.
    """
    molecule, counts = ensemble.molecule, information(posterior, missed)
    misfit, prior = misfit_reasons(posterior.problem, missed), prior_reasons(counts, residues)
    reasons: dict[Objection, Sequence[str]] = {
        "misfit": misfit,
        "missing bond": missing_bonds(open_bonds, molecule, ensemble.models),
        # Restraints that are missed carry no information either, but they are not too few.
        "prior": [] if misfit else prior,
    }
    founded, remarks = [], []
    for domain in ensemble.domains:
        if prior or prior_reasons(counts, domain):
            ranges = ", ".join(residue_ranges(molecule, domain))
            remarks.append(f"The order of {ranges} comes from the prior, not from the data.")
        else:
            founded.append(domain)
    return (
        reasons,
        superpose_ensemble(molecule, ensemble.models, founded) if remarks else ensemble,
        remarks,
    )


def over_domains(molecule: Molecule, domains: Sequence[NDArray[np.int32]]) -> str:
    ranges = "; ".join(", ".join(residue_ranges(molecule, each)) for each in domains)
    return f"domain by domain ({ranges})" if len(domains) > 1 else f"over {ranges}"


def _shape(ensemble: Ensemble) -> list[str]:
    if not ensemble.domains:
        return ["No residues are well defined."]
    remarks = []
    if len(ensemble.domains) > 1:
        remarks.append("The relative orientation of the domains is not determined.")
    defined, residues = sum(map(len, ensemble.domains)), len(ensemble.molecule.trace_atoms)
    if defined < residues / 2:
        remarks.append(f"Only {defined} of the {residues} residues are well defined.")
    return remarks
