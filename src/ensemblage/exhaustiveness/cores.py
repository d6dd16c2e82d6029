"""Which points of an ensemble are well defined: those that superpose tightly, in any domain."""

import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.superpose import Floats, superpose

SPREAD_LIMITS = (1.0, 3.0)
"""Å. A core holds the points that spread at most twice its median, but within these limits."""
SMALLEST_DOMAIN = 8

_MOST_MODELS = 100
_TRIMMED = 0.1  # The share of a core that one round may drop.
_PARTS = (2, 3, 5)  # Into which the points are cut for further starts.
_MUCH_LARGER = 1.5  # The factor by which a core from such a start must beat the first.

Core = tuple[NDArray[np.bool_], float]
"""A mask over the points, and the limit on their spread."""


def fluctuations(models: Floats) -> Floats:
    """Return each point's root-mean-square distance from its mean place."""
    return np.sqrt(np.square(models - models.mean(axis=0)).sum(axis=2).mean(axis=0))


def find_cores(models: Floats) -> list[NDArray[np.bool_]]:
    """Return masks over the points of (models, points, 3): the main core, then further domains.

    The list is empty if nothing is well defined.
    """
    models = models[:: -(-len(models) // _MOST_MODELS)]
    cores: list[NDArray[np.bool_]] = []
    left, limits = np.ones(models.shape[1], bool), SPREAD_LIMITS
    smallest = min(SMALLEST_DOMAIN, models.shape[1])
    while found := _best_core(models, left, limits, smallest):
        core, limit = found
        cores.append(core)
        left, limits = left & ~core, (limit, limit)
    return cores


def _best_core(
    models: Floats, allowed: NDArray[np.bool_], limits: tuple[float, float], smallest: int
) -> Core | None:
    """Trimming from all points can end between two domains, so also start from parts of them."""
    found = _trim(models, allowed, allowed, limits, smallest)
    size, loosest = (found[0].sum(), found[1]) if found else (0, limits[1])
    least = _MUCH_LARGER * max(size, 2 * smallest)
    if allowed.sum() < least:
        return found
    for part in (e for count in _PARTS for e in np.array_split(np.flatnonzero(allowed), count)):
        other = _trim(models, np.isin(np.arange(len(allowed)), part), allowed, limits, smallest)
        if other and other[0].sum() >= least and other[1] <= loosest:
            found, least = other, other[0].sum() + 1
    return found


def _trim(
    models: Floats,
    start: NDArray[np.bool_],
    allowed: NDArray[np.bool_],
    limits: tuple[float, float],
    smallest: int,
) -> Core | None:
    core, mean = start.copy(), models[0]
    while core.sum() >= max(smallest, 1):
        for _ in range(2):
            moved = superpose(models, mean, subset=core)
            mean = moved.mean(axis=0)
        spread = fluctuations(moved)
        limit = float(np.clip(2 * np.median(spread[core]), *limits))
        if spread[core].max() <= limit:
            return allowed & (spread <= limit), limit
        core &= (spread <= limit) | (spread < np.quantile(spread[core], 1 - _TRIMMED))
    return None
