"""The disagreements that test 3 cannot see.

It drops a cluster that only one sample found, and it passes once a cluster swallows two modes,
whatever their populations. Both are looked for at every threshold.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc
from scipy.stats import hypergeom

from ensemblage.exhaustiveness.clustering import Clustering
from ensemblage.exhaustiveness.distances import evenly_spaced
from ensemblage.exhaustiveness.homogeneity import LARGE_CRAMERS_V, SIGNIFICANCE, Counts, chi_square
from ensemblage.exhaustiveness.pairs import Bits
from ensemblage.exhaustiveness.settings import Conventions
from ensemblage.exhaustiveness.superpose import Floats

# Per threshold. Neighbouring thresholds repeat much the same test, and fair samples then fail
# about one time in a hundred over the whole scan.
BEYOND_CHANCE = 0.002
# A separated mode is the same one at every threshold that shows it. One that a sample lacks
# altogether needs only the significance of test 3.
SCARCE_MODE_CHANCE = 0.01
ONE_SIDED_RATIO = 3.0  # between a group's shares of the two samples
# Shares of the sample that has more. A chain lingers, so that a smaller clump may be one visit.
LEAST_CLUSTER_SHARE = 0.02
LEAST_MODE_SHARE = 0.05
# Share of its members' neighbours that a separated mode may have outside. A ball cut from an even
# spread has 25% outside in one dimension, and more in more.
MOST_LEAK = 0.1
_MOST_PARTS = 40  # clusters that are examined as parts of modes
_WITNESSES = 48  # members whose neighbours stand for a cluster's


class Imbalance(NamedTuple):
    """Groups of models that the samples fill unequally."""

    kind: Literal["one-sided cluster", "one-sided remainder", "unequal modes"]
    threshold: float
    sizes: list[list[int]]  # (groups, 2)
    centres: list[int]  # a model at the heart of each group, where it has one
    p: float
    decisive: bool  # too large to be chance

    def summary(self) -> dict[str, Any]:
        return self._asdict()


class Modes(NamedTuple):
    """Groups of clusters that have next to no neighbours outside, at one threshold."""

    table: Counts  # (modes, 2)
    centres: list[int]


def separated_modes(
    bits: Bits, clustering: Clustering, table: Counts, sizes: tuple[int, int]
) -> Modes:
    """Join the large clusters that are linked by neighbours; keep the groups that stand apart."""
    shares = (table / sizes).max(axis=1, initial=0)
    parts = np.flatnonzero((shares >= LEAST_MODE_SHARE / 5) & (table.sum(axis=1) >= 5))
    parts = parts[:_MOST_PARTS]
    if not parts.size:
        return Modes(table[:0], [])
    links, totals = np.zeros((len(parts), len(parts))), np.zeros(len(parts))
    for index, part in enumerate(parts):
        members = np.flatnonzero(clustering.labels == part)
        witnesses = members[evenly_spaced(len(members), _WITNESSES)]
        rows = np.unpackbits(bits[witnesses].view(np.uint8), 1, sum(sizes), "little")
        neighbours = rows.sum(axis=0, dtype=np.uint8)
        neighbours[witnesses] -= 1
        counts = np.bincount(clustering.labels + 1, neighbours) * len(members) / len(witnesses)
        links[index], totals[index] = counts[parts + 1], counts.sum()
    count, group = connected_components(links > MOST_LEAK / 2 * totals[:, None], directed=False)
    joined = np.arange(count)[:, None] == group
    inside, joined_table = np.diagonal(joined @ links @ joined.T), joined @ table[parts]
    apart = inside >= (1 - MOST_LEAK) * (joined @ totals)
    kept = apart & ((joined_table / sizes).max(axis=1) >= LEAST_MODE_SHARE)
    return Modes(
        joined_table[kept], clustering.centres[parts[joined[kept].argmax(axis=1)]].tolist()
    )


def _one_sided(table: Counts, sizes: tuple[int, int]) -> tuple[Floats, Floats]:
    """Return each group's greater share (0 unless it is one-sided), and Fisher's two-sided p."""
    shares = table / sizes
    greater = shares.max(axis=1)
    one_sided = greater >= ONE_SIDED_RATIO * shares.min(axis=1)
    p = np.ones(len(table))
    for index in np.flatnonzero(one_sided):
        side = int(shares[index].argmin())
        tail = hypergeom.cdf(table[index, side], sum(sizes), sizes[side], table[index].sum())
        p[index] = min(1.0, 2 * tail)
    return greater * one_sided, p


def _one_sided_clusters(
    threshold: float,
    table: Counts,
    centres: list[int],
    sizes: tuple[int, int],
    chance: float | Floats,
) -> list[Imbalance]:
    shares, p = _one_sided(table, sizes)
    decisive = (shares >= LEAST_CLUSTER_SHARE) & (p < chance)
    return [
        Imbalance(
            "one-sided cluster",
            threshold,
            [table[i].tolist()],
            [centres[i]],
            float(p[i]),
            bool(decisive[i]),
        )
        for i in np.flatnonzero(shares)
    ]


def among_modes(threshold: float, modes: Modes, sizes: tuple[int, int]) -> list[Imbalance]:
    """Compare the populations of separated modes."""
    # At a fine threshold, a clump that passes for a mode could have formed anywhere among the rest.
    places = (1 - modes.table.sum() / sum(sizes)) / LEAST_MODE_SHARE
    if len(modes.table) > 1 and modes.table.sum(axis=0).all():
        statistic, freedom = chi_square(modes.table)
        p = float(chdtrc(freedom, statistic))
        if p < BEYOND_CHANCE / (1 + places) and statistic >= LARGE_CRAMERS_V**2 * sum(sizes):
            table = modes.table.tolist()
            return [Imbalance("unequal modes", threshold, table, modes.centres, p, True)]
    chance = np.where(modes.table.all(axis=1), SCARCE_MODE_CHANCE, SIGNIFICANCE)
    chance /= max(1, len(modes.table) - 1) + places
    found = _one_sided_clusters(threshold, modes.table, modes.centres, sizes, chance)
    return [each for each in found if each.decisive]


def outside_the_table(
    threshold: float,
    clustering: Clustering,
    table: Counts,
    sizes: tuple[int, int],
    rules: Conventions,
) -> list[Imbalance]:
    """Examine what test 3 leaves out: each dropped cluster, and all such models together."""
    counted = table.min(axis=1) >= rules.least_members
    sizeable = table.max(axis=1) >= rules.least_members
    dropped, chance = sizeable & ~counted, BEYOND_CHANCE / max(1, sizeable.sum())
    centres = clustering.centres[dropped].tolist()
    found = _one_sided_clusters(threshold, table[dropped], centres, sizes, chance)
    remainder = (sizes - table[counted].sum(axis=0))[None]
    (share,), (p,) = _one_sided(remainder, sizes)
    if share >= LEAST_MODE_SHARE and p < BEYOND_CHANCE:
        sized = remainder.tolist()
        found.append(Imbalance("one-sided remainder", threshold, sized, [], float(p), True))
    return found
