"""Two independent runs, advanced side by side until their good models pass the tests.

They are tested at fixed iterations, so the result depends on neither speed nor interruptions.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.docking.diagnosis import why_none_is_good
from ensemblage.docking.job import DockingJob
from ensemblage.docking.options import DockOptions
from ensemblage.docking.runs import DockingRuns, RunCounts
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.distances import distances_to, evenly_spaced
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.exhaustiveness.protocol import run_protocol
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.stopping import (
    LEAST_INDEPENDENT,
    MOST_MODELS,
    Progress,
    judge_progress,
)
from ensemblage.exhaustiveness.structures import Structures
from ensemblage.exhaustiveness.thinning import (
    LANDMARKS,
    autocorrelation_time,
    autocorrelation_times,
    thinned,
)
from ensemblage.formats import run_store
from ensemblage.formats.ensembles.atoms import molecule_names
from ensemblage.formats.ensembles.selection import describe_part, identical_copies
from ensemblage.lanes.vector import LaneArray32, LaneArray64
from ensemblage.results.independent_runs import IndependentRuns
from ensemblage.runtime.executor import Executor
from ensemblage.runtime.output import Stopwatch
from ensemblage.sampling.docking import WARM_UP, TierDraws, by_tier

FIRST_CHECK = 3 * WARM_UP
FIRST_MODELS = 500  # per run, that are tested first if a precision was asked for
GROWTH = 1.5  # of the iterations, from one convergence check to the next
PATIENCE = 10_000  # iterations without one good model: 20 million moves of each body
_TRACED_BEADS = 6  # per chain; enough to follow a rigid body


class GoodModels(NamedTuple):
    """Good models of one run."""

    states: LaneArray32
    scores: LaneArray64


@dataclass(frozen=True)
class Outcome:
    progress: Progress
    samples: list[GoodModels]
    """Thinned, as they were assessed."""
    draws: list[list[TierDraws]]
    """Per run and tier."""
    runs: list[RunCounts]
    cut_short: bool
    stopwatch: Stopwatch
    """Of this process and of those that it continued."""


def most_models(options: DockOptions) -> int:
    """Per run. If fewer were asked for and leave doubts, they grow to a number that cannot."""
    return max(options.models, 2 * MOST_MODELS)


def structures(job: DockingJob, samples: list[GoodModels], chosen: NDArray[np.intp]) -> Structures:
    """Place some of the beads. Only those that move count in the RMSD, and get maps."""
    beads, moving = job.beads[chosen], job.moving[chosen]
    weights, every = beads.residues_per_bead * moving, np.arange(len(beads))
    a, b = (job.posterior.place(sample.states, chosen) for sample in samples)
    copies = [group for group in identical_copies(beads, weights) if moving[group].all()]
    masks = {name: np.isin(every, own) for name, own in molecule_names(beads).items()}
    return replace(
        Structures.from_samples(a, b, weights=weights, masses=beads.masses, copies=copies),
        radii=beads.radii,
        components={n: beads.component == n for n in dict.fromkeys(beads.component.tolist())},
        maps={name: mask for name, mask in masks.items() if moving[mask].any()},
        alignment="The first body was held, and the RMSD covers the others as they stand.",
        frame=describe_part(beads, ~moving) or None,
        compared=describe_part(beads, moving),
    )


def _good(draws: TierDraws) -> GoodModels:
    """Join the chains end to end, so that one that is stuck shows as a long memory."""
    inside = draws.inside.T
    return GoodModels(draws.states.transpose(1, 0, 2)[inside], draws.scores.T[inside])


def _shared_time(draws: TierDraws, features: LaneArray32) -> float:
    """Return the draws per independent one that the means over all chains imply.

    Chains trade models, so each may forget quickly what the run as a whole remembers.
    """
    iterations, chains = draws.inside.shape
    if not draws.inside.all():
        return 1.0
    means = features.reshape(chains, iterations, -1).mean(axis=0, dtype=float)
    shares = means.var(axis=0) / np.maximum(features.var(axis=0, dtype=float), 1e-12)
    return float(chains * (shares * [autocorrelation_time(series) for series in means.T]).max())


def _memories(
    job: DockingJob, samples: list[GoodModels], draws: list[TierDraws]
) -> tuple[float, float]:
    """Return each run's autocorrelation time, in draws."""
    chains = [own for own in job.beads.molecules().values() if job.moving[own].any()]
    traced = np.concatenate([own[evenly_spaced(len(own), _TRACED_BEADS)] for own in chains])
    models, scores = structures(job, samples, traced), (samples[0].scores, samples[1].scores)
    every = np.arange(sum(models.sizes))
    places = distances_to(models.metric, every, evenly_spaced(len(every), LANDMARKS))
    features = np.split(np.column_stack([places, np.concatenate(scores)]), models.sizes[:1])
    times = autocorrelation_times(models, models.sizes, [scores])
    first, second = map(max, times, map(_shared_time, draws, features))
    return first, second


def _assess(
    job: DockingJob,
    samples: list[GoodModels],
    times: tuple[float, float],
    wanted: int,
    settings: Settings,
) -> tuple[Progress, list[GoodModels]]:
    independent = min(len(each.scores) / t for each, t in zip(samples, times, strict=True))
    # Equal sizes, so that a cluster needs the same share of each run.
    most = min(wanted, independent)
    kept = [thinned(len(each.scores), 1, most) for each in samples]
    samples = [GoodModels(s.states[k], s.scores[k]) for s, k in zip(samples, kept, strict=True)]
    models = structures(job, samples, np.arange(len(job.beads)))
    found = run_protocol(models, models.sizes, {SCORE: [s.scores for s in samples]}, settings)
    return judge_progress(found, times, independent), samples


def _doubting(progress: Progress, arrivals: int) -> Progress:
    """Withhold a pass while the confined chains may merely have stayed where they began."""
    if arrivals >= LEAST_INDEPENDENT:
        return progress
    reason = (
        f"In one run, free replicas have reached the good models afresh {arrivals} times; "
        f"{LEAST_INDEPENDENT} are needed to trust that no separate mode was missed."
    )
    verdict, reasons = "Sampling is not exhaustive yet.", [reason, *progress.reasons]
    return replace(progress, status="not yet", verdict=verdict, reasons=reasons)


def sample(
    job: DockingJob,
    settings: Settings,
    folder: Path,
    stopwatch: Stopwatch,
    tell: Callable[[str], None],
) -> Outcome:
    """Continue the folder's runs until the tests pass, cannot pass, or a limit is met."""
    model = job.posterior.bodies, job.posterior.links.data, job.criterion, job.options
    # Each draw holds sixteen good models, so this many leave room for correlation between them.
    most_draws, path = 2 * (most_models(job.options) // 4), folder / run_store.NAME
    with (
        Executor(settings.threads, DockingRuns, *model, most_draws, settings.seed) as executor,
        run_store.opened(path) as store,
    ):
        runs = IndependentRuns(executor, store, stopwatch, time.monotonic() + job.options.max_time)
        runs.begin()
        outcome = _sample(job, runs, settings, tell)
    if isinstance(outcome, str):
        path.unlink()  # The user will mend the inputs, and expect to use the same folder.
        raise InputError(outcome)
    return outcome


def _sample(
    job: DockingJob, runs: IndependentRuns, settings: Settings, tell: Callable[[str], None]
) -> Outcome | str:
    """Return the good models, or else why there are none."""
    options, limit = job.options, job.options.iterations or math.inf
    wanted = min(options.models, FIRST_MODELS) if settings.precision else options.models
    wanted = runs.stopping_state.get("wanted", wanted)
    check = runs.stopping_state.get("next_check", FIRST_CHECK)
    status = "continuing the stored runs" if any(runs.iterations) else "warming up"
    while True:
        runs.stopping_state = {"next_check": check, "wanted": wanted}
        target = int(min(check, limit))
        tell(f"Sampling to iteration {target:,}: {status}")
        runs.advance_to(target)
        counts = [RunCounts.of(checkpoint) for checkpoint in runs.checkpoints]
        reached, draws = min(runs.iterations), [by_tier(trace.states) for trace in runs.traces()]
        last = target >= limit or reached < target
        samples = [_good(tiers[-1]) for tiers in draws]
        sizes = [len(each.scores) for each in samples]
        if min(sizes):
            times = _memories(job, samples, [tiers[-1] for tiers in draws])
            independent = int(min(size / t for size, t in zip(sizes, times, strict=True)))
            arrivals = min(run.arrivals for run in counts)
            status = f"{independent:,} of {wanted:,} independent good models a run"
            if last or (independent >= wanted and arrivals >= LEAST_INDEPENDENT):
                tell(f"Testing the good models of {reached:,} iterations")
                progress, samples = _assess(job, samples, times, wanted, settings)
                # More models make finer clusters count, so only all of them rule a target out.
                settled = progress.exhaustive or (progress.stop and wanted >= options.models)
                if last or settled:
                    short = len(samples[0].scores) < wanted
                    progress = _doubting(progress, arrivals)
                    return Outcome(progress, samples, draws, counts, short, runs.stopwatch)
                wanted = min(2 * wanted, most_models(options))
                status = "not exhaustive yet"
        elif last or (target >= PATIENCE and not max(sizes)):
            tell("Testing why there are no good models")
            return why_none_is_good(job, draws, reached, settings.seed, cut_short=last)
        else:
            status = "no good models yet"
        check = int(GROWTH * check)
