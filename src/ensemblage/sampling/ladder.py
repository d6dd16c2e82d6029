"""Replica exchange: a ladder of tempered posteriors, and swaps between neighbouring rungs.

Replicas stay in their lanes and trade rungs, so that no coordinates are copied.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.vector import LaneArray64
from ensemblage.model.choices import Scheme
from ensemblage.model.evaluation import temper

HOTTEST_EXPONENT = 0.05
HOTTEST_Q = 1.1
SWAP_ACCEPTANCE = 0.55
"""Wider spacing reaches a hotter top, but replicas then take too long to come back down: on real
proteins, 0.6 makes ten times the round trips of 0.4, and 0.2 makes none."""
SWEEPS = 5
"""Of alternately even and odd pairs, per exchange. An odd number keeps replicas' momentum."""

_DECAY = -np.log(HOTTEST_EXPONENT)


def tempering(heats: LaneArray64, scheme: Scheme) -> LaneArray64:
    """Return (λ, β, q) for heats from 0, the posterior, to 1, the hottest allowed."""
    exponent, ones = np.exp(-_DECAY * heats), np.ones_like(heats)
    if scheme == "power":
        return np.array([exponent, exponent, ones])
    return np.array([exponent, ones, 1 + (HOTTEST_Q - 1) * heats**2])


def first_heats(replicas: int, dimensions: int) -> LaneArray64:
    """Space the rungs as a Gaussian of that many dimensions would need."""
    spacing = 2 * special.erfcinv(SWAP_ACCEPTANCE) / np.sqrt(dimensions / 2) / _DECAY
    return np.linspace(0, min(1, spacing * (replicas - 1)), replicas)


def respace(heats: LaneArray64, acceptance: LaneArray64) -> LaneArray64:
    """Move the rungs toward equal acceptance, which maximises the rate of round trips."""
    ratios = special.erfcinv(SWAP_ACCEPTANCE) / special.erfcinv(np.clip(acceptance, 0.05, 0.95))
    # Half a step, since the acceptances are noisy while replicas are still settling.
    spaced = np.cumsum([0, *np.diff(heats) * np.sqrt(ratios)])
    return spaced / max(1, spaced[-1])


@inline
def _energy(energies: LaneArray64, replica: int, levels: LaneArray64, rung: int) -> float:
    return temper(energies[0, replica], energies[1, replica], levels, rung)[0]


@kernel
def exchange(
    energies: LaneArray64,
    levels: LaneArray64,
    holders: NDArray[np.intp],
    parity: int,
    allowances: LaneArray64,
    accepted: LaneArray64,
) -> None:
    """Swap the replicas that hold the rungs, given their prior's and likelihood's energies.

    `allowances` is (sweeps, rungs) of exponential random numbers. `accepted` gains each pair's
    chance of a swap.
    """
    for sweep in range(len(allowances)):
        for rung in range((parity + sweep) % 2, len(holders) - 1, 2):
            cold, hot = holders[rung], holders[rung + 1]
            rise = _energy(energies, hot, levels, rung) - _energy(energies, cold, levels, rung)
            rise += _energy(energies, cold, levels, rung + 1) - _energy(
                energies, hot, levels, rung + 1
            )
            accepted[rung] += np.exp(-max(rise, 0.0)) * 2 / len(allowances)
            if rise < allowances[sweep, rung]:
                holders[rung], holders[rung + 1] = hot, cold
