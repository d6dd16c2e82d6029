"""Whether the kept models of `anneal` agree with the best one, domain by domain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.domains import LEAST_WELL_DEFINED, split_at_hinge, within_domains
from ensemblage.analysis.ensemble import find_residue_domains
from ensemblage.exhaustiveness.superpose import Floats, rmsd, superpose
from ensemblage.model.observations import Problem

SAME_FOLD = 1.5
"""Å of backbone RMSD to the lowest-energy model, within which a chain counts as converged."""
OTHER_FOLD = 3.0
"""Å, likewise, beyond which a kept model is another answer and not a variant of the same."""
FEWEST_KEPT = 3
SMALLEST_FOLD = 20
"""Well-defined residues that stand for a molecule, however long its disordered tails are."""
MOST_LOOSE_CONTACTS = 0.3
"""The share of long-range restraints that may lie outside the domains on which models agree."""

_FEWEST_LOOSE_CONTACTS = 5
_LEAST_RIGID = 0.75  # The share of the residues that rigid domains must hold to blame a hinge.
_ADVICE = (
    "The data may be too sparse to fix the fold, or the search too short; more --effort or "
    "--models would tell."
)


class Agreement(NamedTuple):
    domains: list[NDArray[np.int32]]
    """The well-defined residues. If the models have converged, they agree on each."""
    compared: list[NDArray[np.int32]]
    """The domains, or all residues if those are too few to stand for the molecule."""
    rmsds: Floats
    """Of every chain to the best, in the compared domain where it is largest."""
    reasons: list[str]
    """Why the models have not converged."""


def judge_agreement(problem: Problem, chains: Floats, kept: NDArray[np.intp]) -> Agreement:
    """Compare (chains, atoms, 3), of which `kept` are the lowest in energy, the best first."""
    molecule, trace = problem.molecule, problem.molecule.trace_atoms
    usual = _judge(problem, chains, kept, find_residue_domains(molecule, chains[kept]))
    if not usual.reasons or len(usual.compared) > 1:
        return usual
    # A hinge that bends only a little leaves the whole looking like one loose domain.
    (whole,) = usual.compared
    parts = split_at_hinge(chains[kept][:, trace[np.isin(molecule.residue_of[trace], whole)]])
    hinged = _judge(problem, chains, kept, [whole[each] for each in parts])
    rigid = sum(map(len, hinged.compared)) >= _LEAST_RIGID * len(whole)
    return hinged if len(hinged.compared) > 1 and rigid and not hinged.reasons else usual


def _judge(
    problem: Problem, chains: Floats, kept: NDArray[np.intp], domains: list[NDArray[np.int32]]
) -> Agreement:
    molecule = problem.molecule
    every = molecule.residue_of[molecule.trace_atoms]

    def to_best(residues: NDArray[np.int32]) -> Floats:
        backbones = chains[:, molecule.backbone(residues)]
        return rmsd(superpose(backbones, backbones[kept[0]]), backbones[kept[0]])

    def enough(some: list[NDArray[np.int32]]) -> bool:
        return sum(map(len, some)) >= min(LEAST_WELL_DEFINED * len(every), SMALLEST_FOLD)

    if enough(agreed := [each for each in domains if not _disagreement(to_best(each)[kept])]):
        domains = agreed
    compared = domains if enough(domains) else [every]
    rmsds = np.max([to_best(each) for each in compared], axis=0)
    reasons = _disagreement(rmsds[kept])
    loose = ~within_domains(problem, compared)
    if loose.sum() > max(MOST_LOOSE_CONTACTS * len(loose), _FEWEST_LOOSE_CONTACTS):
        reasons.append(
            f"{loose.sum():,} of the {len(loose):,} long-range restraints join parts that the kept "
            "models place differently, so the fold was not reproduced."
        )
    return Agreement(domains, compared, rmsds, [*reasons, _ADVICE] if reasons else [])


def _disagreement(rmsds: Floats) -> list[str]:
    kept, near = len(rmsds), (rmsds <= SAME_FOLD).sum()
    if kept < FEWEST_KEPT:
        return [f"Fewer than {FEWEST_KEPT} models were kept, too few to show agreement."]
    if rmsds.max() > OTHER_FOLD:
        return [
            f"The kept models lie up to {rmsds.max():.1f} Å from the lowest-energy one, over "
            f"{OTHER_FOLD:g} Å."
        ]
    if near < (needed := max(FEWEST_KEPT, -(-kept // 2))):
        return [f"Only {in_words(rmsds)}, and {needed} must."]
    return []


def in_words(rmsds: Floats) -> str:
    return (
        f"{(rmsds <= SAME_FOLD).sum()} of the {len(rmsds)} kept models, the best included, lie "
        f"within {SAME_FOLD:g} Å of the best"
    )
