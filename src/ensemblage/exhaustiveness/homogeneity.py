"""Test 3: do the samples fill the clusters in proportion, and from which threshold on?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ensemblage.exhaustiveness.clustering import Clustering
from ensemblage.exhaustiveness.settings import Conventions
from ensemblage.exhaustiveness.superpose import Floats

SIGNIFICANCE = 0.05
LARGE_CRAMERS_V = 0.1
LEAST_POPULATION = 80.0  # per cent

BOOTSTRAP_REPLICATES = 400
BOOTSTRAP_BLOCKS = 25  # of consecutive models per sample: long enough to keep a chain's memory
# Test 3 rejects 5% of fair samples, so a 90% interval would often reach to where all modes merge.
INTERVAL_LEVEL = 0.8

Counts = NDArray[np.int64]


class Row(NamedTuple):
    """The paper's three criteria at one threshold."""

    threshold: float
    p: float
    cramers_v: float
    population: float  # per cent of the models that are in counted clusters
    clusters: int = 0  # that count


def members_by_group(clustering: Clustering, groups: NDArray[np.intp]) -> Counts:
    """Count the members (clusters, groups), given each model's group."""
    shape = len(clustering.centres) + 1, int(groups.max()) + 1
    cells = (clustering.labels.astype(np.intp) + 1) * shape[1] + groups
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[1:]


def chi_square(tables: NDArray, yates: bool = False) -> tuple[Floats, Counts]:
    """Return χ² and its degrees of freedom for tables (..., clusters, 2), skipping empty rows."""
    sizes, samples = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    expected = sizes * samples / np.maximum(samples.sum(axis=-1, keepdims=True), 1)
    freedom = np.count_nonzero(sizes, axis=(-2, -1)) - 1
    correction = 0.5 * (yates & (np.asarray(freedom) == 1))[..., None, None]
    excess = np.maximum(np.abs(tables - expected) - correction, 0)
    return (excess**2 / np.where(expected > 0, expected, 1)).sum(axis=(-2, -1)), freedom


def criteria(tables: Counts, total: int | Counts, rules: Conventions) -> tuple[NDArray, ...]:
    """Return p, V, the population and the counted clusters of tables (..., clusters, 2)."""
    tables = tables * (tables.min(axis=-1, keepdims=True) >= rules.least_members)
    statistic, freedom = chi_square(tables, rules.yates)
    p = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistic), freedom + 1.0)
    v = np.where(freedom > 0, np.sqrt(statistic / total), np.abs(freedom))
    return p, v, tables.sum(axis=(-2, -1)) * 100.0 / total, freedom + 1


def judge(threshold: float, table: Counts, total: int, rules: Conventions) -> Row:
    """Apply the three criteria to the members (clusters, 2) of one clustering."""
    p, v, population, clusters = criteria(table, total, rules)
    return Row(float(threshold), float(p), float(v), float(population), int(clusters))


def passes(p: NDArray, v: NDArray, population: NDArray, *, lenient: bool) -> NDArray[np.bool_]:
    """Say which thresholds (last axis, ascending) pass."""
    if not lenient:
        return (p > SIGNIFICANCE) & (v < LARGE_CRAMERS_V) & (population >= LEAST_POPULATION)
    no_later_dip = np.minimum.accumulate(population[..., ::-1], axis=-1)[..., ::-1]
    return ((p > SIGNIFICANCE) | (v < LARGE_CRAMERS_V)) & (no_later_dip > LEAST_POPULATION)


def passing_rows(rows: Sequence[Row], *, lenient: bool = False) -> NDArray[np.bool_]:
    """Say which rows of a table pass."""
    _, p, v, population, _ = np.transpose(rows)
    return passes(p, v, population, lenient=lenient)


def sampling_precision(rows: Sequence[Row], *, lenient: bool = False) -> float | None:
    """Return the smallest threshold that passes, or None."""
    passing = passing_rows(rows, lenient=lenient)
    return rows[int(passing.argmax())].threshold if passing.any() else None


def _chance_part(observed: Floats, replicates: Floats) -> Floats:
    """Return the part of a table's imbalance that the scatter of its replicates accounts for.

    A replicate has its own noise on top of that in the table. Left in, it would double χ².
    """
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    statistic = float(chi_square(observed)[0])
    noise = float(chi_square(replicates)[0].mean()) - statistic
    real = np.sqrt(np.clip(1 - noise / statistic, 0, 1)) if statistic else 0.0
    return (1 - real) * (observed - expected)


def precision_interval(
    thresholds: Floats,
    clusterings: Sequence[Clustering],
    sizes: tuple[int, int],
    rules: Conventions,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Bootstrap the sampling precision; the upper limit is infinite where no threshold passes.

    Blocks of consecutive models are drawn with replacement within each sample. The clusters stay
    as they are, and only their populations vary.
    """
    counts = [min(size, BOOTSTRAP_BLOCKS) for size in sizes]
    blocks = [np.arange(size) * count // size for size, count in zip(sizes, counts, strict=True)]
    draws = [rng.multinomial(n, np.full(n, 1 / n), BOOTSTRAP_REPLICATES) for n in counts]
    totals = sum(drawn @ np.bincount(block) for drawn, block in zip(draws, blocks, strict=True))
    groups = np.concatenate([blocks[0], counts[0] + blocks[1]])
    columns = []
    for clustering in clusterings:
        members = members_by_group(clustering, groups)
        members = members[members.sum(axis=1) >= rules.least_members].astype(float)
        halves = zip(draws, np.split(members, counts[:1], axis=1), strict=True)
        tables = np.stack([drawn @ half.T for drawn, half in halves], axis=-1)
        observed = np.add.reduceat(members, [0, counts[0]], axis=1)
        counted = observed.min(axis=1) >= rules.least_members
        if counted.sum() > 1:
            tables[:, counted] -= _chance_part(observed[counted], tables[:, counted])
        columns.append(criteria(tables, totals, rules)[:3])
    passing = passes(*np.transpose(columns, (1, 2, 0)), lenient=rules.lenient)
    first = np.where(passing.any(axis=1), passing.argmax(axis=1), len(thresholds))
    tail = (1 - INTERVAL_LEVEL) / 2
    low, high = np.quantile(first, [tail, 1 - tail], method="nearest")
    # Passing begins somewhere after the last threshold that failed.
    edges = [0.0, *thresholds.tolist(), np.inf]
    return edges[low], edges[high + 1]
