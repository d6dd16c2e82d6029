"""Stop a sampler once its sampling is exhaustive.

The four tests pass when they find no difference, so a sampler that keeps asking is sooner or later
told yes. Here a pass must also rule a large difference out, at a confidence that grows with the
number of models in such a way that the errors of all looks together stay small.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, chndtr, ndtri

from ensemblage.exhaustiveness.distances import Distance
from ensemblage.exhaustiveness.findings import GYRATION
from ensemblage.exhaustiveness.homogeneity import LEAST_POPULATION, SIGNIFICANCE, chi_square
from ensemblage.exhaustiveness.messages import length, on_noisy_maps
from ensemblage.exhaustiveness.protocol import (
    Pair,
    as_models,
    checked_sizes,
    checked_values,
    run_protocol,
    with_scores,
)
from ensemblage.exhaustiveness.result import Assessment
from ensemblage.exhaustiveness.scores import LARGE_KS_STATISTIC
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.thinning import autocorrelation_times, keeping, thinned

LEAST_INDEPENDENT = 100  # models per run; a mode of 5% is then missed once in 170 times
MOST_MODELS = 1500  # per run that are compared, which bounds the cost of a look
RULED_OUT_V = 0.2  # Cramér's V of populations 60:40 against 40:60
RULED_OUT_MODE = 0.1  # share of one run in a mode that the other lacks
# The error allowed to a look at the least size. It falls as 1/k² over the k-th doubling, and
# looking without pause costs about five looks a doubling, so the sum is about 4%.
FIRST_ERROR = 0.005
# Per cent at the least size, falling with its square root: how far the population that a long run
# would reach may exceed the one projected from a short run.
_PROJECTION_SLACK = 30.0

Status = Literal["exhaustive", "not yet", "broader"]


@dataclass(frozen=True)
class Progress:
    """Whether to stop. "broader" means that more sampling will not reach the target precision."""

    status: Status
    verdict: str
    reasons: list[str]  # why the status is not "exhaustive"
    autocorrelation_times: tuple[float, float]  # in draws
    assessment: Assessment  # of the thinned draws

    @property
    def stop(self) -> bool:
        return self.status != "not yet"

    @property
    def exhaustive(self) -> bool:
        return self.status == "exhaustive"

    @property
    def sampling_precision(self) -> float | None:
        return self.assessment.sampling_precision

    def summary(self) -> dict[str, Any]:
        """Return the assessment's summary under this, the stricter, verdict."""
        return self.assessment.summary() | {
            "exhaustive": self.exhaustive,
            "status": self.status,
            "verdict": self.verdict,
            "reasons": self.reasons,
            "autocorrelation_times": list(self.autocorrelation_times),
        }


def _may_hide_a_mode(found: Assessment, error: float) -> bool:
    """Tell whether one run's strays, outside the counted clusters, could be a thinly drawn mode."""
    least, sizes = found.settings.conventions.least_members, np.array(found.sizes)
    for row, _, table, _ in found.scan.levels:
        strays = sizes - table[table.min(axis=1) >= least].sum(axis=0)
        one_sided = strays[::-1] == 0  # the fringe that both runs share is gone by then
        plausible = bdtr(strays, sizes, RULED_OUT_MODE) > error
        if row.threshold >= (found.sampling_precision or math.inf) and any(one_sided & plausible):
            return True
    return False


def _doubts(found: Assessment, independent: float) -> list[str]:
    """List the large differences that these samples are too small to rule out."""
    if independent < LEAST_INDEPENDENT:
        return [f"A run has {int(independent)} independent draws; {LEAST_INDEPENDENT} are needed."]
    error = FIRST_ERROR / (1 + math.log2(independent / LEAST_INDEPENDENT)) ** 2
    margin = -ndtri(error) * math.sqrt(sum(1 / size for size in found.sizes) / 4)
    doubts = [
        f"There are too few draws to rule out a large difference in the {name}."
        for name, tests in found.quantities.items()
        if name != GYRATION and tests.similar and tests.d + margin >= LARGE_KS_STATISTIC
    ]
    tables = [level.modes.table for level in found.scan.levels]
    tables.append(np.array([cluster.sizes for cluster in found.tested_clusters]))
    if found.tests["balance"] and any(
        chndtr(*chi_square(table), RULED_OUT_V**2 * sum(found.sizes)) > error
        for table in tables
        if len(table) > 1
    ):
        doubts.append("There are too few draws to rule out a large difference in populations.")
    if found.tests["balance"] and _may_hide_a_mode(found, error):
        doubts.append("There are too few draws to rule out a mode that only one run has found.")
    if on_noisy_maps(found):
        doubts.append("There are too few draws to rule out a difference in the densities.")
    return doubts


def _out_of_reach(found: Assessment, target: float) -> bool:
    """Tell whether even MOST_MODELS draws a run would fail at the target for want of neighbours."""
    level, count = found.scan.at(target), sum(found.sizes)
    if min(found.sizes) >= MOST_MODELS:  # so many clusters that V cannot be small count as well
        return level.row.population < LEAST_POPULATION or level.row.p > SIGNIFICANCE
    # Half the size of a cluster that would count then, to err towards going on.
    members = level.table.sum(axis=1)
    promising = members >= found.settings.conventions.least_members * count / (2 * MOST_MODELS)
    slack = _PROJECTION_SLACK * math.sqrt(2 * LEAST_INDEPENDENT / count)
    return bool(100 * members[promising].sum() / count + slack < LEAST_POPULATION)


def judge_progress(found: Assessment, times: tuple[float, float], independent: float) -> Progress:
    doubts, target = _doubts(found, independent), found.settings.precision
    if not doubts and found.exhaustive:
        return Progress("exhaustive", found.verdict, [], times, found)
    agree = not doubts and found.failed == ["target_precision"]
    if agree and target and _out_of_reach(found, target):
        verdict = (
            f"The posterior is broader than {length(found, target)}: the runs agree, but only at "
            f"{length(found, found.sampling_precision or math.inf)}, and their models are too "
            "scattered to gather in a few clusters of the radius asked for."
        )
        return Progress("broader", verdict, found.reasons, times, found)
    verdict = "Sampling is not exhaustive yet."
    return Progress("not yet", verdict, doubts + found.reasons, times, found)


def check_exhaustive(
    a: Any,
    b: Any,
    *,
    scores: Pair | None = None,
    precision: float | None = None,
    distance: Distance | None = None,
    weights: ArrayLike | None = None,
    copies: Sequence[ArrayLike] = (),
    align: bool | None = None,
    settings: Settings | None = None,
) -> Progress:
    """Say whether two independent runs may stop. Call it as often as you like; it keeps no state.

    Parameters
    ----------
    a
        One run's draws so far, after warm-up and in the order drawn: (models, beads, 3) in Å. They
        are thinned here.
    b
        Those of the other run.
    scores
        An array for each run. Lower is better.
    precision
        Stop only once sampling is exhaustive at this precision, in Å, or the models prove broader.
    distance
        A function of two models, in place of the RMSD. A run is then a sequence of anything.
    weights
        The weight of each bead in the RMSD.
    copies
        For each set of interchangeable units, the bead indices of each unit.
    align
        Whether to superpose the models. By default that is decided from them.
    settings
        The conventions and thresholds of the four tests.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> a, b = rng.normal(0, 8, (12, 3)) + rng.normal(0, 0.5, (2, 200, 12, 3))
    >>> print(ensemblage.check_exhaustive(a, b, precision=5.0).stop)
    """
    settings = settings or Settings(per_component=False)
    settings = replace(settings, precision=settings.precision if precision is None else precision)
    sizes = checked_sizes((len(a), len(b)))
    values = {name: checked_values(name, v, sizes) for name, v in with_scores(scores, None).items()}
    models = as_models(a, b, distance, weights, copies, align, settings)
    times = autocorrelation_times(models, sizes, values.values())
    kept = [thinned(n, time, MOST_MODELS) for n, time in zip(sizes, times, strict=True)]
    models = keeping(models, sizes, *kept)
    quantities = {name: (pair[0][kept[0]], pair[1][kept[1]]) for name, pair in values.items()}
    found = run_protocol(models, (len(kept[0]), len(kept[1])), quantities, settings)
    return judge_progress(found, times, min(n / time for n, time in zip(sizes, times, strict=True)))
