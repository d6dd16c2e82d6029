"""Cluster both samples together at a series of thresholds."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.clustering import Clustering, cluster
from ensemblage.exhaustiveness.distances import ForEach, Metric, evenly_spaced
from ensemblage.exhaustiveness.homogeneity import Counts, Row, judge, members_by_group
from ensemblage.exhaustiveness.imbalance import Modes, separated_modes
from ensemblage.exhaustiveness.pairs import PairTable
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.superpose import Floats

STEPS_IN_RANGE = 30
# Where the range comes from far-apart modes or a stray model, a whole step would leap over the
# scale of the clusters. Small thresholds therefore grow by this share at most, ...
MOST_GROWTH = 0.15
FINEST_STEP = 1 / 32  # ... but by at least this share of a step, since they may start from zero
_USUAL_RANGE = 3.0  # median distances; a wider range does not make that finest step coarser
_PROBE = 64  # models whose distances give the median
MAX_THRESHOLDS = 2000
_SKIPPED = 8  # thresholds looked at within the first of the user's own steps


class Level(NamedTuple):
    """All that was found at one threshold."""

    row: Row
    clustering: Clustering
    table: Counts  # (clusters, 2)
    modes: Modes


@dataclass(frozen=True)
class Scan:
    """The levels of the grid, ascending, and the one at the user's own threshold."""

    levels: list[Level]
    chosen: Level | None
    skipped: list[Level]  # within the grid's first step; searched for modes, and not in the table
    least: float
    greatest: float

    @property
    def rows(self) -> list[Row]:
        return [level.row for level in self.levels]

    def at(self, threshold: float) -> Level:
        return next(level for level in self.levels if level.row.threshold == threshold)


def threshold_grid(least: float, greatest: float, median: float, settings: Settings) -> Floats:
    """Return the thresholds of the scan; a target precision is always among them."""
    span = greatest - least or greatest or 1.0
    step = settings.step or span / STEPS_IN_RANGE
    if (greatest - least) / step > MAX_THRESHOLDS:
        raise InputError(
            f"a step of {step:g} gives more than {MAX_THRESHOLDS} thresholds between the least "
            f"distance, {least:.3g}, and the greatest, {greatest:.3g}"
        )
    if settings.conventions.skips_least:
        # In float32, as imp-sampcon counts: that drift decides a few neighbours.
        first = np.float32(least) + np.float32(step)
        stride = float(first + np.float32(step) - first) or step
        grid = float(first) + stride * np.arange(max(1, math.ceil((greatest - first) / step)))
    elif settings.step:
        grid = least + step * np.arange((greatest - least) // step + 2)
    else:
        found = [least]
        finest = FINEST_STEP * min(step, _USUAL_RANGE * median / STEPS_IN_RANGE or step)
        while found[-1] <= greatest:
            found.append(found[-1] + min(step, max(MOST_GROWTH * found[-1], finest)))
        grid = np.array(found)
    return np.union1d(grid, [settings.precision] if settings.precision else [])


def scan(
    metric: Metric, sizes: tuple[int, int], settings: Settings, budget: int, for_each: ForEach
) -> Scan:
    """Compute all distances, and cluster at each threshold."""
    rules, count = settings.conventions, sum(sizes)
    grid: Floats = np.empty(0)
    skipped: Floats = np.empty(0)
    probe = evenly_spaced(count, _PROBE)
    median = float(np.median(metric.block(probe, probe)))

    def choose(least: float, greatest: float) -> Floats:
        nonlocal grid, skipped
        grid = threshold_grid(least, greatest, median, settings)
        if settings.step:  # which may leap over separate modes, and so hide that they differ
            top = min(least + settings.step, greatest)
            skipped = least + (top - least) * np.geomspace(1 / 20, 3 / 4, _SKIPPED)
        return np.union1d([*grid, *skipped], [settings.threshold] if settings.threshold else [])

    pairs = PairTable(
        metric,
        choose,
        inclusive=rules.inclusive,
        budget=budget,
        for_each=for_each,
        threads=settings.threads,
    )
    sample = np.repeat([0, 1], sizes)
    levels: dict[float, Level] = {}
    whole = None
    for index, threshold in enumerate(pairs.thresholds.tolist()):
        if whole and threshold != settings.threshold:  # coarser thresholds can change nothing
            levels[threshold] = whole._replace(row=whole.row._replace(threshold=threshold))
            continue
        bits = pairs.neighbours(index)
        clustering = cluster(bits, count)
        table = members_by_group(clustering, sample)
        modes = separated_modes(bits, clustering, table, sizes)
        levels[threshold] = Level(judge(threshold, table, count, rules), clustering, table, modes)
        whole = levels[threshold] if table[:1].sum() == count else None
    chosen = levels[settings.threshold] if settings.threshold else None
    listed, unlisted = ([levels[each] for each in part.tolist()] for part in (grid, skipped))
    return Scan(listed, chosen, unlisted, pairs.least, pairs.greatest)
