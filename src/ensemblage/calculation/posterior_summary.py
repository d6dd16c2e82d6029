"""What the draws say, as the entries of summary.json."""

from typing import Any

import numpy as np

from ensemblage.exhaustiveness.convergence import LARGEST_RHAT, diagnose, diagnose_angles
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.model.posterior import Posterior
from ensemblage.sampling import ladder
from ensemblage.sampling.checkpoint import Checkpoint
from ensemblage.sampling.run import SCHEDULE

INTERVAL = 0.9
"""The posterior probability within the stated intervals, which have equal tails."""


def nuisance_parameters(posterior: Posterior, states: Floats) -> list[dict[str, Any]]:
    """Describe each data set's parameters, from states (runs, draws, size)."""
    pooled = np.concatenate(states).T
    rows: list[dict[str, Any]] = [
        {name: _describe(draws.reshape(len(states), -1)) for name, draws in report.items()}
        for report in posterior.report(pooled)
    ]
    for likelihood, span in zip(posterior.likelihoods, posterior.parameter_rows, strict=True):
        estimates = likelihood.point_estimates(pooled[span])
        for data, figures in zip(likelihood.datasets, estimates, strict=True):
            rows[posterior.problem.datasets.index(data)] |= figures
    return rows


def _describe(draws: Floats) -> dict[str, Any]:
    rhat, ess = diagnose(draws[..., None])
    return {
        "mean": draws.mean(),
        "sd": draws.std(),
        "interval": np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2]),
        "rhat": rhat[0],
        "ess": ess[0],
    }


def torsions(posterior: Posterior, states: Floats) -> dict[str, Any]:
    """Name the torsions on which the runs disagree, and say what the data left to decide."""
    molecule = posterior.problem.molecule
    angles = states[:, :, posterior.tree.joints_of_torsions()]
    rhat, ess = diagnose_angles(angles)
    names = [f"{molecule.residues[each.residue].label} {each.name}" for each in molecule.torsions]
    cis = (np.cos(angles) > 0).mean(axis=(0, 1))
    swaps = states[:, :, posterior.tree.size :][:, :, : len(posterior.pairings)]
    return {
        "unmixed_torsions": [
            {"name": names[index], "rhat": rhat[index], "ess": ess[index]}
            for index in np.argsort(-rhat, kind="stable")
            if rhat[index] > LARGEST_RHAT
        ],
        "cis_peptides": [
            {
                "residue": molecule.residues[each.residue].label,
                "probability": cis[index],
                "rhat": rhat[index],
            }
            for index, each in enumerate(molecule.torsions)
            if molecule.torsion_kinds[index] == "peptide"
            and molecule.residues[each.residue].cis is None
        ],
        "stereo_assignments": [
            {
                "residue": molecule.residues[molecule.residue_of[pairing.first[0]]].label,
                "atoms": [molecule.atom_names[half[0]] for half in (pairing.first, pairing.second)],
                "probability_swapped": (np.cos(swaps[:, :, index]) < 0).mean(),
            }
            for index, pairing in enumerate(molecule.pairings[each] for each in posterior.pairings)
        ],
    }


def replica_exchange(runs: list[Checkpoint], scheme: ladder.Scheme) -> dict[str, Any]:
    rows = []
    for run in runs:
        iteration = int(run["sampler.iteration"])
        exponents = ladder.tempering(run["ladder.positions"], scheme)
        summed = iteration - max(end for end in (0, *SCHEDULE.windows) if end <= iteration)
        rows.append(
            {
                "iterations": iteration,
                "round_trips": int(run["ladder.round_trips"]),
                "likelihood_exponents": exponents[0],
                "prior_exponents": exponents[1],
                "tsallis_q": exponents[2],
                "step_sizes": run["hmc.step_sizes"],
                "hmc_acceptance": run["hmc.acceptance"] / summed if summed else None,
                "swap_acceptance": run["ladder.swap_acceptance"] / summed if summed else None,
            }
        )
    return {"round_trips": sum(int(run["ladder.round_trips"]) for run in runs), "runs": rows}
