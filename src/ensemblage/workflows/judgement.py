"""The verdict on a structure, which covers its sampling, its fit, its data and its bonds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.model.posterior import Posterior
from ensemblage.molecule.molecule import Molecule
from ensemblage.workflows.annealing.bond_trials import missing_bonds
from ensemblage.workflows.checking.misses import (
    Misses,
    information,
    misfit_reasons,
    misfit_remarks,
    prior_reasons,
)
from ensemblage.workflows.objections import LABELS, Objection, headline
from ensemblage.workflows.preparation.open_bonds import OpenBonds
from ensemblage.workflows.structures import Ensemble, alpha_carbons, gather, residue_ranges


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
    molecule = ensemble.molecule
    reasons: dict[Objection, Sequence[str]] = {
        "not converged": unconverged,
        "misfit": misfit_reasons(posterior.problem, missed),
        "missing bond": missing_bonds(open_bonds, molecule, ensemble.models),
        "prior": prior_reasons(information(posterior, missed), np.concatenate(domains)),
    }
    if reasons["prior"]:  # Whatever order the models have, the data did not define it.
        ensemble = gather(molecule, ensemble.models, [])
    objections = [each for each in LABELS if reasons[each]]
    remarks = [passed, *_shape(ensemble), *misfit_remarks(missed)]
    summary: dict[str, Any] = {"converged": not objections, "objections": objections}
    summary["verdict"] = headline(objections) if objections else " ".join(remarks)
    summary["reasons"] = [reason for each in objections for reason in reasons[each]]
    summary["compared_domains"] = [residue_ranges(molecule, each) for each in domains]
    summary["compared_residues"] = residue_ranges(molecule, np.sort(np.concatenate(domains)))
    return summary, ensemble


def over_domains(molecule: Molecule, domains: Sequence[NDArray[np.int32]]) -> str:
    ranges = "; ".join(", ".join(residue_ranges(molecule, each)) for each in domains)
    return f"domain by domain ({ranges})" if len(domains) > 1 else f"over {ranges}"


def _shape(ensemble: Ensemble) -> list[str]:
    if not ensemble.domains:
        return ["No residues are well defined."]
    remarks = []
    if len(ensemble.domains) > 1:
        remarks.append("The relative orientation of the domains is not determined.")
    defined, residues = sum(map(len, ensemble.domains)), len(alpha_carbons(ensemble.molecule))
    if defined < residues / 2:
        remarks.append(f"Only {defined} of the {residues} residues are well defined.")
    return remarks
