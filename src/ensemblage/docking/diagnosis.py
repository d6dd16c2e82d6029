"""Why a docking found no good models: too little sampling, the excluded volume, or the links.

A link that the best models violate need not be false. Bodies that interlock cannot reach their pose
through a stiff excluded volume, so a short run with a softer one is tried before a link is blamed.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ensemblage.docking.crosslinks import listing
from ensemblage.docking.job import DockingJob, build_complex
from ensemblage.docking.pose_summary import pooled, satisfied_links
from ensemblage.lanes.vector import LaneArray32
from ensemblage.sampling.docking import DockingRun, TierDraws
from ensemblage.sampling.rigid_moves import RigidBodyMove

SOFTER = (0.03, 0.003)  # kT/Å²: Viswanath's, and one that lets whole domains cross
TRIAL_ITERATIONS = 200
# Of the sum of two radii. For residues that is 3.6 Å, about the closest that Cα atoms come.
CLASH = 0.6
_RELAXING_STEP = 0.5  # Å


class _OutOfTimeError(Exception):
    pass


class _Trials:
    """Short runs that ask only whether the links can be satisfied. They share half of the time."""

    def __init__(self, job: DockingJob, seed: int | None) -> None:
        self.job, self.rng = job, np.random.default_rng(seed)
        self.criterion = job.criterion._replace(max_score=math.inf)
        self.deadline = time.monotonic() + job.options.max_time / 2

    def _check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise _OutOfTimeError

    def good_states(self, stiffness: float) -> LaneArray32 | None:
        """Return (size, LANES), if some lanes hold good models at this stiffness."""
        own, options = self.job.posterior, replace(self.job.options, stiffness=stiffness)
        posterior = build_complex(own.bodies, own.links.data, options)
        run = DockingRun(posterior, self.criterion, self.rng)
        run.start()
        while run.iteration < TRIAL_ITERATIONS:
            self._check_time()
            run.advance()
        return run.tiers[-1].state if run.tiers[-1].inside.any() else None

    def relax_without_clash(self, states: LaneArray32, stiffness: float) -> bool:
        """Stiffen good models by degrees, and tell whether one stays good and loses its clashes."""
        job, moves = self.job, RigidBodyMove(self.job.posterior, self.criterion)
        moves.state[:] = states
        for exponent in np.geomspace(stiffness / job.options.stiffness, 1, TRIAL_ITERATIONS):
            self._check_time()
            moves.batch.workspace.tempering[:2] = exponent
            moves.sweep(_RELAXING_STEP, self.rng)
        good = np.ascontiguousarray(moves.state.T[moves.inside > 0])
        models = job.posterior.place(good, np.arange(len(job.beads)))
        return not all(_has_clash(job, model) for model in models)


def _has_clash(job: DockingJob, model: LaneArray32) -> bool:
    radii, body_of = job.beads.radii, job.posterior.bodies.body_of
    a, b = KDTree(model).query_pairs(2 * CLASH * radii.max(), output_type="ndarray").T
    near = np.linalg.norm(model[a] - model[b], axis=1) < CLASH * (radii[a] + radii[b])
    return bool((near & (body_of[a] != body_of[b])).any())


def _violated(job: DockingJob, satisfied: np.ndarray) -> str:
    criterion, counts, total = job.criterion, satisfied.sum(axis=1), satisfied.shape[1]
    shares = satisfied[counts == (most := counts.max())].mean(axis=0)
    worst = [job.links[criterion.links[i]] for i in np.argsort(shares)[: total - most]]
    return (
        f" The best satisfy {most} of the {total} links below {criterion.max_distance:g} Å, and"
        f" {criterion.needed} are needed; they mostly violate {listing(worst)}. Check those and"
        " --max-distance, or allow for false links with"
        f" --satisfied {most * 100 // total / 100:g}."
    )


def _cause(job: DockingJob, iterations: int, violated: str, seed: int | None) -> str:
    """Try the links without the obstacles, and pass on `violated` only if they may be at fault."""
    trials, own = _Trials(job, seed), job.options.stiffness
    if iterations < TRIAL_ITERATIONS and trials.good_states(own) is not None:
        return f" A trial of {TRIAL_ITERATIONS} iterations satisfies the links."
    for stiffness in (each for each in SOFTER if each < own):
        if (states := trials.good_states(stiffness)) is None:
            continue
        if trials.relax_without_clash(states, stiffness):
            return (
                " The links can be satisfied without a clash, but the excluded volume bars the way"
                f" to such poses, as it does where bodies interlock. Give --stiffness {stiffness:g}"
                ", with which a short trial reached them."
            )
        return violated + (
            f" A trial with --stiffness {stiffness:g} satisfied the links only with bodies that"
            " clash; use that if they may change shape as they bind."
        )
    return violated


def why_none_is_good(
    job: DockingJob,
    draws: Sequence[Sequence[TierDraws]],
    iterations: int,
    seed: int | None,
    *,
    cut_short: bool,
) -> str:
    """Say how near the best models came, and what to change."""
    criterion, none = job.criterion, not any(tiers[-1].inside.any() for tiers in draws)
    text = f"no good models {'at all' if none else 'in one of the two runs'} "
    text += f"after {iterations:,} iterations within a radius of {job.posterior.radius:g} Å."
    text += " A larger --max-time or --iterations may find some." * cut_short
    satisfied = np.vstack([satisfied_links(job, pooled(draws, tier)) for tier in range(3)])
    too_few = none and satisfied.sum(axis=1).max() < criterion.needed
    if too_few or math.isinf(criterion.max_score):
        try:
            text += _cause(job, iterations, _violated(job, satisfied) if too_few else "", seed)
        except _OutOfTimeError:
            text += " There was no time to test whether the links or --stiffness are the cause."
    if none and math.isfinite(criterion.max_score):
        best = min(tier.scores.min() for tiers in draws for tier in tiers)
        text += f" The best score was {best:.2f}; --max-score is {criterion.max_score:g}."
    return text
