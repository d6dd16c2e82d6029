"""Thin chains by their autocorrelation time, since the tests assume independent models."""

from collections.abc import Collection, Iterable

import numpy as np
from scipy.stats import rankdata

from ensemblage.exhaustiveness.distances import Indices, Subset, distances_to, evenly_spaced
from ensemblage.exhaustiveness.structures import Models, Structures, metric_of
from ensemblage.exhaustiveness.superpose import Floats

LANDMARKS = 12  # models; the distances to them place every model, whatever the metric
_AXES = 3  # principal axes of those distances, where the slow motions show


def autocorrelation_time(series: Floats) -> float:
    """Return the integrated time, at least 1, by Geyer's (1992) initial monotone sequence."""
    centred = series - series.mean()
    if not centred.any():
        return 1.0
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(series))) ** 2)
    pairs = covariance[: len(series) // 2 * 2].reshape(-1, 2).sum(axis=1) / covariance[0]
    return max(1.0, float(2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum() - 1))


def _chain_time(to_landmarks: Floats, quantities: Iterable[Floats]) -> float:
    if not np.ptp(to_landmarks, axis=0).any():  # a chain that never moved
        return float(len(to_landmarks))
    # A landmark is far closer to itself than to any other model, and would get an axis of its own.
    places = np.maximum(to_landmarks, np.quantile(to_landmarks, 0.02, axis=0))
    axes, spreads, _ = np.linalg.svd(places - places.mean(axis=0), full_matrices=False)
    motions = (axes * spreads).T[:_AXES]
    return max(autocorrelation_time(rankdata(series)) for series in [*motions, *quantities])


def autocorrelation_times(
    models: Models, sizes: tuple[int, int], quantities: Collection[tuple[Floats, Floats]]
) -> tuple[float, float]:
    """Return each sample's longest autocorrelation time, among its motions and quantities."""
    landmarks = evenly_spaced(sum(sizes), LANDMARKS)
    places = distances_to(metric_of(models), np.arange(sum(sizes)), landmarks)
    first, second = (
        _chain_time(run, [pair[side] for pair in quantities])
        for side, run in enumerate(np.split(places, sizes[:1]))
    )
    return first, second


def keeping(models: Models, sizes: tuple[int, int], a: Indices, b: Indices) -> Models:
    """Keep the models with these indices in each sample."""
    if isinstance(models, Structures):
        return models.keeping(a, b)
    return Subset(models, np.concatenate([a, sizes[0] + b]))


def thinned(count: int, interval: float, most: float = np.inf) -> Indices:
    """Pick models at least `interval` apart on average, ending with the last."""
    return count - 1 - evenly_spaced(count, max(1, int(min(count / interval, most))))[::-1]
