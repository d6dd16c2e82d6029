"""The independent runs of `infer`, and when their convergence is checked."""

import math
from collections.abc import Callable

import numpy as np

from ensemblage.calculation.convergence import Convergence, check_convergence
from ensemblage.calculation.sampling_settings import Sampling
from ensemblage.formats.run_store import Trace
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.results.independent_runs import DISCARDED, STRETCH, IndependentRuns, LocalRuns
from ensemblage.sampling.run import WARM_UP, ReplicaExchangeRun

MOST_DRAWS = 2400
"""Per run. Beyond that, draws are thinned, so that a long run's store grows only slowly."""
FIRST_CHECK = WARM_UP + 400
"""The iteration at which convergence is first checked."""
CHECK_GROWTH = 1.15
"""Of the iterations, between checks. Each costs seconds, and is another chance of a lucky pass."""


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


def sample(
    runs: IndependentRuns,
    local: PosteriorRuns,
    precision: float | None,
    progress: Callable[[str], None],
) -> tuple[list[Trace], Convergence]:
    """Advance the runs until they agree or time runs out."""
    diagnostics = ""

    def tell(iteration: int) -> None:
        if iteration == 0:
            progress(f"Annealing random chains for {local.count} independent runs")
        elif iteration < WARM_UP:
            progress(f"Warming up: {iteration} of {WARM_UP} iterations")
        else:
            progress(f"Sampling: {iteration:,} iterations{diagnostics}")

    runs.begin(tell)
    check, resumed_at = FIRST_CHECK, max(runs.iterations)
    while True:
        if check >= resumed_at:
            runs.advance_to(check, tell)
            traces, final = runs.traces(), runs.out_of_time()
            found = check_convergence(local.posterior, traces, precision, final=final)
            if found.converged or final:
                return traces, found
            diagnostics = f"; R-hat {found.mixing.rhat.max():.3f}, ESS {found.mixing.ess.min():.0f}"
        check = STRETCH * math.ceil(CHECK_GROWTH * check / STRETCH)
