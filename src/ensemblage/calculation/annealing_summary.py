"""What `anneal` reports of its chains: their fit, their agreement and their weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.calculation.agreement import SAME_FOLD
from ensemblage.calculation.annealed_models import AnnealedModels
from ensemblage.datatypes.distance import VIOLATIONS
from ensemblage.exhaustiveness.protocol import assess_arrays
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.distances import Bounded, Lognormal
from ensemblage.model.posterior import Posterior
from ensemblage.model.term import Values
from ensemblage.model.weights import Weighted
from ensemblage.sampling.isomers import peptide_bonds

LARGE_VIOLATION = VIOLATIONS.bins[-1]
FEWEST_TO_ASSESS = 10
"""Models from each half: the tests count no smaller cluster."""

_FEWEST_FOR_SHAPE = 3  # Trace atoms. Fewer look alike in every conformation, once superposed.
_PARTS = ("contacts", "torsions", "geometry", "distances", "angles", "orientations")


def violations(weighted: Posterior, chains: AnnealedModels) -> Values | None:
    """Return (restraints, chains): the Å by which distances exceed the files' limits, if any."""
    found = []
    for likelihood, predicted in zip(weighted.likelihoods, chains.predicted, strict=True):
        if isinstance(likelihood, Weighted | Lognormal | Bounded):
            data = likelihood.data
            if data.has_limits:
                lengths = np.exp(predicted)
                beyond = np.fmax(data.lower[:, None] - lengths, lengths - data.upper[:, None])
                found.append(np.fmax(beyond, 0))
    return np.vstack(found) if found else None


def energy_ordered(
    chains: AnnealedModels, order: NDArray[np.intp], rmsds: Floats, beyond: Values | None
) -> list[dict[str, Any]]:
    """List the chains from the lowest energy up. The first of them are those of ensemble.cif."""
    return [
        {
            "chain": chain + 1,
            "energy": chains.energy[chain],
            "rmsd_to_lowest": rmsds[chain],
            "large_violations": None if beyond is None else sum(beyond[:, chain] > LARGE_VIOLATION),
            "largest_violation": None if beyond is None else beyond[:, chain].max(),
            "energy_parts": dict(zip(_PARTS, chains.parts[:, chain].round(2), strict=True)),
        }
        for chain in order
    ]


def acceptance(kept: NDArray[np.intp], rmsds: Floats, beyond: Values | None) -> dict[str, Any]:
    """Count by the classical criterion, which is reported but selects nothing, and by RMSD."""
    clean = None if beyond is None else beyond.max(axis=0) <= LARGE_VIOLATION
    return {
        "chains": len(rmsds),
        "kept": len(kept),
        "violation_limit": LARGE_VIOLATION,
        "without_violations": None if clean is None else clean.sum(),
        "kept_without_violations": None if clean is None else clean[kept].sum(),
        "rmsd_limit": SAME_FOLD,
        "near_lowest": (rmsds <= SAME_FOLD).sum(),
        "kept_near_lowest": (rmsds[kept] <= SAME_FOLD).sum(),
        "largest_kept_rmsd": rmsds[kept].max(),
    }


def assess_halves(points: Floats, energy: Values, keep: int, seed: int) -> dict[str, Any] | None:
    """Compare the good models of the first half of the chains with those of the second.

    One energy cuts off both, so that each has about `keep`. A cut of its own for each half would
    make their scores differ by more than the test of scores allows for.
    """
    # In the order of calculation, which the test of score convergence must not find sorted.
    good = np.sort(np.argsort(energy)[: max(2 * keep, 3 * FEWEST_TO_ASSESS)])
    a, b = good[good < len(energy) // 2], good[good >= len(energy) // 2]
    if min(len(a), len(b)) < FEWEST_TO_ASSESS or points.shape[1] < _FEWEST_FOR_SHAPE:
        return None
    scores, settings = (energy[a], energy[b]), Settings(seed=seed)
    found = assess_arrays(points[a], points[b], scores=scores, align=True, settings=settings)
    return found.summary()


def weighted_sets(
    weighted: Posterior, chains: AnnealedModels
) -> list[tuple[Weighted, LaneArray32, LaneArray32]]:
    """Return each set of NOEs with the chains' parameters and predictions for it."""
    sets = zip(weighted.likelihoods, weighted.parameter_rows, chains.predicted, strict=True)
    return [
        (each, chains.states[span], ln) for each, span, ln in sets if isinstance(each, Weighted)
    ]


def weights(weighted: Posterior, kept: AnnealedModels) -> dict[str, dict[str, Any]]:
    """Return by data set the weight that the kept models ended with, and their RMS_work."""
    found = {}
    for likelihood, parameters, predicted in weighted_sets(weighted, kept):
        weight, data = likelihood.report(parameters)[0]["weight"], likelihood.data
        squares = np.average(likelihood.squares(parameters, predicted), 0, data.weight)
        found[data.name] = {
            "weight": {"mean": weight.mean(), "sd": weight.std()},
            "rms_work": np.sqrt(squares.mean()),
            "potential_unit": likelihood.potential.unit,
        }
    return found


def cis_peptides(weighted: Posterior, kept: AnnealedModels) -> list[dict[str, Any]]:
    """Give the share of the kept models in which each bond that was left to the data is cis."""
    joints, residues, cis = peptide_bonds(weighted)
    named = weighted.problem.molecule.residues
    return [
        {"residue": named[residue].label, "share": np.mean(np.cos(kept.states[joint]) > 0)}
        for joint, residue in zip(joints[np.isnan(cis)], residues[np.isnan(cis)], strict=True)
    ]
