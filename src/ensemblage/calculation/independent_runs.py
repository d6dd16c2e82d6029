"""The independent runs of `infer`."""

import numpy as np

from ensemblage.calculation.sampling_settings import Sampling
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.results.independent_runs import DISCARDED, STRETCH, LocalRuns
from ensemblage.sampling.run import WARM_UP, ReplicaExchangeRun

MOST_DRAWS = 2400
"""Per run. Beyond that, draws are thinned, so that a long run's store grows only slowly."""


class PosteriorRuns(LocalRuns):
    def __init__(self, problem: Problem, sampling: Sampling, threads: int) -> None:
        super().__init__(sampling.runs, sampling.seed, threads)
        self.posterior = build_posterior(problem, sampling.prior, sampling.errors)
        self.sampling = sampling

    def new_run(self, rng: np.random.Generator) -> ReplicaExchangeRun:
        replicas, scheme = self.sampling.replicas, self.sampling.tempering
        return ReplicaExchangeRun(self.posterior, replicas, scheme, rng)

    def analysed_span(self, end: int) -> tuple[int, int, int]:
        first = max(WARM_UP, int(DISCARDED * end)) if end >= WARM_UP + STRETCH else end // 2
        return first, end, 1 << ((end - first - 1) // MOST_DRAWS).bit_length()
