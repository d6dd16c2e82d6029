"""The clusters that count at one threshold: members, precision, centre and densities."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ensemblage.exhaustiveness.density import Localisation
from ensemblage.exhaustiveness.distances import ForEach, Indices, Metric, distances_to, tiles
from ensemblage.exhaustiveness.homogeneity import Counts
from ensemblage.exhaustiveness.scan import Level
from ensemblage.exhaustiveness.settings import Conventions
from ensemblage.exhaustiveness.structures import Models, Structures, fluctuation, metric_of
from ensemblage.exhaustiveness.superpose import Floats

TESTED_SHARE = 0.1  # of all models; test 4 applies to such clusters, and to the largest
LEAST_CORRELATION = 0.95
# The maps of n fair draws from each sample fall short of a correlation of 1 by about 1.6/n, and
# hardly ever by this over n. So any cluster but the largest is a major one only from 60 draws up.
COUNTING_NOISE = 3.0
SHUFFLES = 99  # of a cluster's models between the samples, for a permutation test at p = 0.01
_ROUNDING = 1e-4  # of a correlation; a shuffle that only repeats the samples must not count


@dataclass(frozen=True)
class Cluster:
    """Models are numbered from 0, sample A first."""

    threshold: float
    centre: int
    members: Indices  # ascending
    sizes: tuple[int, int]
    needed_correlation: float | None  # None if test 4 does not apply
    precision: float = np.nan
    centre_coordinates: Floats | None = None  # in the frame of the densities
    resolution: float | None = None
    density_correlation: float | None = None  # of all selected beads that move
    map_correlations: dict[str, float] = field(default_factory=dict)

    def falls_short(self, correlation: float | None) -> bool:
        """Tell whether a correlation of this cluster's maps fails test 4."""
        needed = self.needed_correlation
        return needed is not None and correlation is not None and correlation < needed

    def summary(self) -> dict[str, Any]:
        return {
            "sizes": list(self.sizes),
            "precision": self.precision,
            "density_correlation": self.density_correlation,
            "map_correlations": self.map_correlations,
            "resolution": self.resolution,
            "centre": self.centre,
            "needed_correlation": self.needed_correlation,
        }


def least_by_chance(sizes: Counts | tuple[int, int]) -> float:
    """Return the correlation that the maps of so many fair draws hardly ever fall below."""
    return float(1 - COUNTING_NOISE * np.mean(1 / np.asarray(sizes)))


def _needed_correlation(sizes: Counts, total: int, *, largest: bool) -> float | None:
    if largest:
        return LEAST_CORRELATION
    if sizes.sum() >= TESTED_SHARE * total:
        return min(LEAST_CORRELATION, least_by_chance(sizes))
    return None


def counted_clusters(level: Level, rules: Conventions) -> list[Cluster]:
    """List the clusters that test 3 counts, largest first."""
    labels, centres = level.clustering
    return [
        Cluster(
            level.row.threshold,
            int(centres[index]),
            np.flatnonzero(labels == index),
            tuple(level.table[index].tolist()),
            _needed_correlation(level.table[index], len(labels), largest=rank == 0),
        )
        for rank, index in enumerate(np.flatnonzero(level.table.min(axis=1) >= rules.least_members))
    ]


def equivalent_fluctuation(metric: Metric, models: Indices) -> float:
    """Return the RMSF from distances alone, which is exact if they are Euclidean."""
    sides, total = tiles(models), 0.0
    for index, rows in enumerate(sides):
        for columns in sides[index:]:
            squares = np.square(metric.block(rows, columns), dtype=np.float64).sum()
            total += squares / 2 if columns is rows else squares
    return float(np.sqrt(total) / len(models))


def _from_centre(cluster: Cluster, metric: Metric) -> float:
    distances = distances_to(metric, cluster.members, np.array([cluster.centre]))
    return float(distances.sum(dtype=np.float64) / (len(cluster.members) - 1))


def localise(cluster: Cluster, placed: Floats, masses: Floats, rules: Conventions) -> Localisation:
    """Prepare the densities of a cluster, given its members as `Structures.placed` returns them."""
    resolution = rules.resolution or cluster.threshold
    return Localisation(placed, cluster.sizes[0], masses, resolution, rules)


def _is_counting_noise(
    cluster: Cluster, placed: Floats, masses: Floats, beads: Indices, rules: Conventions
) -> bool:
    """Tell whether maps fail test 4 with so few models that random halves of them do worse."""
    found = cluster.density_correlation
    if found is None or not cluster.falls_short(found) or found < least_by_chance(cluster.sizes):
        return False
    rng = np.random.default_rng(0)
    shuffled = (localise(cluster, rng.permutation(placed), masses, rules) for _ in range(SHUFFLES))
    return any(each.densities(beads).correlation < found - _ROUNDING for each in shuffled)


def _with_densities(
    cluster: Cluster, structures: Structures, frame: Floats, rules: Conventions
) -> Cluster:
    (centre,) = structures.placed(np.array([cluster.centre]), frame)
    placed = structures.placed(cluster.members, centre)
    localisation = localise(cluster, placed, structures.masses, rules)
    # A fixed receptor would agree with itself, and hide a ligand that does not.
    selected = (structures.weights > 0) & (structures.masses > 0)
    moving = selected & ~structures.still
    beads = np.flatnonzero(moving if moving.any() else structures.masses)
    overall = localisation.densities(beads).correlation
    correlations = {
        name: overall
        if np.array_equal(mask, moving)
        else localisation.densities(np.flatnonzero(mask)).correlation
        for name, mask in structures.maps.items()
    }
    cluster = replace(
        cluster,
        precision=fluctuation(placed, structures.weights),
        centre_coordinates=centre,
        resolution=localisation.resolution(beads),
        density_correlation=overall,
        map_correlations=correlations,
    )
    if _is_counting_noise(cluster, placed, structures.masses, beads, rules):
        return replace(cluster, needed_correlation=least_by_chance(cluster.sizes))
    return cluster


def describe_clusters(
    level: Level, models: Models, rules: Conventions, for_each: ForEach
) -> list[Cluster]:
    """Measure the counted clusters. Structures are put in the frame of the largest's centre."""
    clusters = counted_clusters(level, rules)
    metric = metric_of(models)

    def describe(cluster: Cluster) -> Cluster:
        if isinstance(models, Structures):
            frame = models.coordinates[clusters[0].centre]
            cluster = _with_densities(cluster, models, frame, rules)
        else:
            cluster = replace(cluster, precision=equivalent_fluctuation(metric, cluster.members))
        if rules.precision_from_centre:
            cluster = replace(cluster, precision=_from_centre(cluster, metric))
        return cluster

    return for_each(describe, clusters)
