"""Tests 1 and 2: convergence of the best score, and similarity of the two distributions."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from ensemblage.exhaustiveness.homogeneity import SIGNIFICANCE
from ensemblage.exhaustiveness.superpose import Floats

LARGE_KS_STATISTIC = 0.3  # the paper's medium effect size
SUBSETS = 10  # of 10%, 20%, … of the models
# The best score has settled if the last fifth of the models gained less than this many standard
# deviations of the scores. A thousand normal scores gain 0.06.
SETTLED_GAIN = 0.1
HISTOGRAM_BINS = 40


@dataclass(frozen=True)
class QuantityTests:
    """Tests 1 and 2 on one number per model. The lowest value is the best."""

    values: tuple[Floats, Floats]
    subset_sizes: list[int]
    best_mean: Floats  # of the best value in a random subset of each size
    best_sd: Floats
    converged: bool
    d: float
    p: float

    @property
    def similar(self) -> bool:
        return self.p > SIGNIFICANCE or self.d < LARGE_KS_STATISTIC

    def summary(self) -> dict[str, Any]:
        edges = np.histogram_bin_edges(np.concatenate(self.values), HISTOGRAM_BINS)
        curve = zip(self.subset_sizes, self.best_mean.tolist(), self.best_sd.tolist(), strict=True)
        return {
            "best": [{"models": size, "mean": mean, "sd": sd} for size, mean, sd in curve],
            "converged": self.converged,
            "ks": {"d": self.d, "p": self.p},
            "similar": self.similar,
            "histogram": {
                "edges": edges.tolist(),
                "counts": [np.histogram(values, edges)[0].tolist() for values in self.values],
            },
        }


def best_of_subset(ascending: Floats, size: int) -> tuple[float, float]:
    """Return the mean and standard deviation of the least value over all subsets of one size.

    The paper draws a few subsets at random; the order statistics give the limit exactly.
    """
    remaining = np.arange(len(ascending), 0, -1)
    all_left_out = np.cumprod(np.maximum(remaining - size, 0) / remaining)
    chances = -np.diff(all_left_out, prepend=1.0)
    mean = ascending[0] + chances @ (ascending - ascending[0])
    return float(mean), float(np.sqrt(chances @ (ascending - mean) ** 2))


def compare_quantity(a: Floats, b: Floats) -> QuantityTests:
    """Run tests 1 and 2 on a quantity's values in the two samples."""
    ascending = np.sort(np.concatenate([a, b]))
    sizes = [max(1, len(ascending) * part // SUBSETS) for part in range(1, SUBSETS + 1)]
    means, sds = np.transpose([best_of_subset(ascending, size) for size in sizes])
    converged = means[-3] - means[-1] <= SETTLED_GAIN * ascending.std()
    with warnings.catch_warnings(action="ignore"):  # on turning to the asymptotic distribution
        test = ks_2samp(a, b)
    return QuantityTests(
        (a, b), sizes, means, sds, bool(converged), float(test.statistic), float(test.pvalue)
    )
