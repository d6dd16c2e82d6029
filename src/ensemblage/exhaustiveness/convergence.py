"""Whether independent chains agree: rank-normalised split R-hat and bulk ESS (Vehtari 2021)."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from ensemblage.exhaustiveness.superpose import Floats

LARGEST_RHAT = 1.05
SMALLEST_ESS = 200

_SUSPECTS = 48  # Distances that get the exact test first, by each of two rough measures.
_SEGMENTS = 8  # Per chain, for the rough measures.
_CHUNK = 512  # Distances held at a time.


class Mixing(NamedTuple):
    """Of several quantities. One that could not be estimated has infinite R-hat and no ESS."""

    rhat: Floats
    ess: Floats

    @property
    def passed(self) -> NDArray[np.bool_]:
        return (self.rhat <= LARGEST_RHAT) & (self.ess >= SMALLEST_ESS)


def diagnose(values: Floats) -> Mixing:
    """Diagnose (chains, draws, quantities)."""
    if values.size == 0:
        return Mixing(np.zeros(0), np.zeros(0))
    with np.errstate(all="ignore"):
        rhat = array_stats.rhat(values, chain_axis=0, draw_axis=1)
        ess = array_stats.ess(values, chain_axis=0, draw_axis=1)
    return Mixing(np.where(np.isnan(rhat), np.inf, rhat), np.nan_to_num(ess))


def diagnose_angles(angles: Floats) -> Mixing:
    """Take the worse of each angle's sine and cosine."""
    sine, cosine = diagnose(np.sin(angles)), diagnose(np.cos(angles))
    return Mixing(np.maximum(sine.rhat, cosine.rhat), np.minimum(sine.ess, cosine.ess))


def diagnose_distances(
    points: Floats, pairs: NDArray[np.intp], *, others_passed: bool
) -> tuple[NDArray[np.intp], Mixing]:
    """Diagnose distances within (chains, draws, points, 3); return the pairs tested, and how.

    The exact test is slow, so the likeliest failures go first. The others follow only if those
    pass and `others_passed`: a pass always rests on all of them.
    """
    if len(pairs) == 0:
        return pairs, diagnose(np.zeros(0))
    rough = np.hstack([_roughly(_distances(points, some)) for some in _chunks(pairs)])
    suspects = pairs[np.unique(np.argsort(-rough, axis=1)[:, :_SUSPECTS])]
    first = diagnose(_distances(points, suspects))
    if not (others_passed and first.passed.all()):
        return suspects, first
    parts = [diagnose(_distances(points, some)) for some in _chunks(pairs)]
    return pairs, Mixing(*map(np.concatenate, zip(*parts, strict=True)))


def _chunks(pairs: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    return np.array_split(pairs, -(-len(pairs) // _CHUNK))


def _distances(points: Floats, pairs: NDArray[np.intp]) -> Floats:
    apart = points.take(pairs[:, 0], axis=2) - points.take(pairs[:, 1], axis=2)
    return np.sqrt(np.einsum("cdpi,cdpi->cdp", apart, apart))


def _roughly(values: Floats) -> Floats:
    """Return the share of the variance that lies between segments, and between whole chains."""
    chains, draws, count = values.shape
    segments = min(_SEGMENTS, draws)
    means = values[:, draws % segments :].reshape(chains, segments, -1, count).mean(axis=2)
    between = [means.var(axis=(0, 1)), means.mean(axis=1).var(axis=0)]
    return np.array(between) / np.maximum(values.var(axis=(0, 1)), 1e-12)
