"""What the protocol found, and the verdict that follows from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensemblage.exhaustiveness.clusters import Cluster
from ensemblage.exhaustiveness.homogeneity import Row, passing_rows
from ensemblage.exhaustiveness.imbalance import Imbalance
from ensemblage.exhaustiveness.scan import Scan
from ensemblage.exhaustiveness.scores import QuantityTests
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.structures import Structures

SCORE = "score"
_NEARLY_ALL = 0.9  # of the models in counted clusters; the rest may be the fringe of the same mode
GYRATION = "radius of gyration"  # measured unasked, so it advises and does not decide


class Spread(NamedTuple):
    """RMS distance between two models."""

    within_a: float
    within_b: float
    between: float


@dataclass(frozen=True)
class Findings:
    """The four tests of Viswanath 2017 on two samples. Models are numbered from 0, A first."""

    settings: Settings
    sizes: tuple[int, int]
    structures: Structures | None  # None if only distances were given
    quantities: dict[str, QuantityTests]  # tests 1 and 2, on SCORE and others
    scan: Scan  # test 3
    sampling_precision: float | None  # None if no threshold passes
    precision_interval: tuple[float, float] | None
    imbalances: list[Imbalance]
    tested_clusters: list[Cluster]  # at the sampling precision, for test 4
    clusters: list[Cluster]  # the same, unless another threshold was asked for
    model_precision: float
    spread: Spread
    component_precisions: dict[str, float | None]

    @property
    def thresholds(self) -> list[Row]:
        return self.scan.rows

    @property
    def single_cluster(self) -> bool:
        """Whether test 3 passed with one cluster, or nearly so, and compared no populations."""
        sizes = [len(cluster.members) for cluster in self.tested_clusters]
        return bool(sizes) and sizes[0] >= _NEARLY_ALL * sum(sizes)

    @property
    def coarser_failures(self) -> list[float]:
        """The thresholds above the sampling precision that fail test 3."""
        passing = passing_rows(self.thresholds, lenient=self.settings.conventions.lenient)
        failing = np.maximum.accumulate(passing) & ~passing
        return [row.threshold for row, fails in zip(self.thresholds, failing, strict=True) if fails]

    @property
    def dissimilar_clusters(self) -> list[Cluster]:
        """The clusters that fail test 4."""
        return [each for each in self.tested_clusters if each.falls_short(each.density_correlation)]

    @property
    def largest_bead_diameter(self) -> float | None:
        if self.structures is None or self.structures.radii is None:
            return None
        return float(2 * self.structures.radii[self.structures.weights > 0].max())

    @property
    def tests(self) -> dict[str, bool | None]:
        """Whether each condition holds; None if it was not tested. The first only advises."""
        score, mapped = self.quantities.get(SCORE), self.structures and self.tested_clusters
        others = [q.similar for name, q in self.quantities.items() if name not in (SCORE, GYRATION)]
        precision, target = self.sampling_precision, self.settings.precision
        return {
            "best_score": score.converged if score else None,
            "score_distributions": score.similar if score else None,
            "cluster_populations": precision is not None,
            "densities": not self.dissimilar_clusters if mapped else None,
            "balance": not any(each.decisive for each in self.imbalances),
            "other_quantities": all(others) if others else None,
            "target_precision": None if target is None else (precision or math.inf) <= target,
        }

    @property
    def failed(self) -> list[str]:
        """The names in `tests` that keep the sampling from being exhaustive."""
        return [name for name, ok in self.tests.items() if ok is False and name != "best_score"]

    @property
    def exhaustive(self) -> bool:
        """Whether the samples agree: necessary for exhaustive sampling, not sufficient."""
        return not self.failed
