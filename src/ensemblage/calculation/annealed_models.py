"""Anneal and minimise independent chains, a batch at a time, on any number of threads and ranks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.potentials import SIGMA
from ensemblage.model.term import Values
from ensemblage.model.weights import Weighted
from ensemblage.runtime.executor import Executor, Shared
from ensemblage.sampling.annealing import Stop, continued, cool, fold, minimise

Result = TypeVar("Result")

_STIFFEST = 1.5  # How far below the typical σ may start before the schedule's steps are too long.


class AnnealedModels(NamedTuple):
    """Minimised chains. The last axis of each array runs over them."""

    states: LaneArray32
    energy: Values
    """All that was minimised, in kT."""
    parts: Values
    """By kind of energy, without the normalisation of the likelihoods."""
    predicted: list[LaneArray32]
    """Per likelihood."""

    def take(self, chosen: np.ndarray | slice) -> "AnnealedModels":
        predicted = [each[:, chosen] for each in self.predicted]
        return AnnealedModels(
            self.states[:, chosen], self.energy[chosen], self.parts[:, chosen], predicted
        )


def joined(batches: Sequence[AnnealedModels]) -> AnnealedModels:
    states, energy, parts, predicted = zip(*batches, strict=True)
    each_set = [np.hstack(each) for each in zip(*predicted, strict=True)]
    return AnnealedModels(np.hstack(states), np.hstack(energy), np.hstack(parts), each_set)


def finish(batch: Batch, rng: np.random.Generator, stop: Stop, effort: float) -> AnnealedModels:
    """Cool and minimise folded chains."""
    # A fixed weight is there from the first, long steps; an inferred one grows as they shorten.
    ratios = [
        each.potential.typical_sigma / parameters[SIGMA].min()
        for each, parameters, _ in batch.nuisance
        if isinstance(each, Weighted)
    ]
    substeps = max(max(ratios, default=0) / _STIFFEST, 1.0)
    cool(batch, rng, stop, effort, substeps)
    minimise(batch, rng, stop, substeps)
    workspace = batch.workspace
    energy = workspace.energy.sum(axis=0) + batch.normalisation()
    return AnnealedModels(
        workspace.state, energy, workspace.energy, [each for _, _, each in batch.nuisance]
    )


def anneal_batch(
    posterior: Posterior, weighted: Posterior, rng: np.random.Generator, stop: Stop, effort: float
) -> AnnealedModels:
    """Every potential starts from a log-harmonic fold, whose pull fades with the distance.

    A harmonic wall would snap a random chain shut, with no time to find its topology.
    """
    return finish(continued(weighted, fold(posterior, rng, stop, effort)), rng, stop, effort)


def run_jobs(
    executor: Executor[Shared],
    job: Callable[[Shared, int, np.random.Generator, Stop], Result],
    count: int,
    seed: int,
    done: Callable[[int], None],
) -> list[Result]:
    """Give each job a random stream of its own, so that where it runs does not affect it."""
    done(0)
    streams = np.random.default_rng(seed).spawn(count)
    return executor.map(partial(_unpacked, job), enumerate(streams), done=done)


def _unpacked(job: Callable[..., Result], shared: Any, item: tuple[Any, ...], stop: Stop) -> Result:
    return job(shared, *item, stop)
