"""Replica exchange: a ladder of tempered posteriors, and swaps between neighbouring rungs.

Replicas stay in their lanes and trade rungs, so that no coordinates are copied.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.vector import LaneArray64
from ensemblage.model.choices import Scheme
from ensemblage.model.evaluation import temper
from ensemblage.sampling.checkpoint import Resumable

HOTTEST_EXPONENT = 0.05
HOTTEST_Q = 1.1
SWAP_ACCEPTANCE = 0.55
"""Wider spacing reaches a hotter top, but replicas then take too long to come back down: on real
proteins, 0.6 makes ten times the round trips of 0.4, and 0.2 makes none."""
SWEEPS = 5
"""Of alternately even and odd pairs, per exchange. An odd number keeps replicas' momentum."""

_DECAY = -np.log(HOTTEST_EXPONENT)
_MEASURABLE_ACCEPTANCE = (0.05, 0.95)  # Beyond these, a window is too short to tell the spacing.


def tempering(positions: LaneArray64, scheme: Scheme) -> LaneArray64:
    """Return (λ, β, q) for ladder positions from 0, the posterior, to 1, the hottest allowed."""
    exponent, ones = np.exp(-_DECAY * positions), np.ones_like(positions)
    if scheme == "power":
        return np.array([exponent, exponent, ones])
    return np.array([exponent, ones, 1 + (HOTTEST_Q - 1) * positions**2])


def gaussian_spacing(dimensions: int) -> float:
    """Return the spacing at which a Gaussian of that many dimensions has SWAP_ACCEPTANCE.

    Its energy has the variance d/2, and a swap is accepted with erfc(Δln λ · √(d/2) / 2).
    """
    return float(2 * special.erfcinv(SWAP_ACCEPTANCE) / np.sqrt(dimensions / 2) / _DECAY)


class Ladder(Resumable):
    """The rungs, and which replica is on which. Spare replicas fill further copies of the ladder.

    The hottest rung moves with the spacing, unless `fixed_top` holds it where it begins.
    """

    name = "ladder"
    stored = (
        "positions",
        "replica_at_rung",
        "directions",
        "round_trips",
        "coldest_rung",
        "swap_acceptance",
    )

    def __init__(
        self, positions: LaneArray64, replicas: int, scheme: Scheme, *, fixed_top: bool = False
    ) -> None:
        self.positions, self.scheme, self.fixed_top = positions, scheme, fixed_top
        self.replica_at_rung = np.arange(replicas)
        """From cold to hot, for one copy after another."""
        self.directions = np.zeros(replicas, np.intp)
        """Per replica: 1 since it held the coldest rung, −1 since it went on to the hottest."""
        self.round_trips = 0
        self.swap_acceptance = np.zeros(len(positions) - 1)
        """Per pair of rungs, summed over copies and the iterations since the last respacing."""
        self._derive()
        self.coldest_rung = self.rung_of_replica.copy()
        """The coldest that each replica has reached since this was last set."""

    def _derive(self) -> None:
        self.tempering = tempering(self.positions, self.scheme)
        self.copies = self.replica_at_rung.reshape(-1, len(self.positions))
        """A view of `replica_at_rung`, as (copies, rungs)."""
        self.rung_of_replica = np.argsort(self.replica_at_rung) % len(self.positions)

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        super().restore(checkpoint)
        self._derive()

    def exchange(
        self, energies: LaneArray64, parity: int, rng: np.random.Generator, count_trips: bool
    ) -> None:
        """Swap replicas, given each one's −ln(prior) and −ln(likelihood)."""
        variates = rng.standard_exponential((len(self.copies), SWEEPS, len(self.positions)))
        _swap(energies, self.tempering, self.copies, parity, variates, self.swap_acceptance)
        trips = _follow(self.copies, self.rung_of_replica, self.coldest_rung, self.directions)
        self.round_trips += trips if count_trips else 0

    def respace(self, iterations: int) -> None:
        """Move the rungs toward equal acceptance, which maximises the rate of round trips."""
        acceptance = self.swap_acceptance / (len(self.copies) * iterations)
        acceptance = np.clip(acceptance, *_MEASURABLE_ACCEPTANCE)
        ratios = special.erfcinv(SWAP_ACCEPTANCE) / special.erfcinv(acceptance)
        # Half a step, since the acceptances are noisy while replicas are still settling.
        spaced = np.cumsum([0, *np.diff(self.positions) * np.sqrt(ratios)])
        spaced /= max(1, spaced[-1])
        self.positions = spaced * (self.positions[-1] / spaced[-1]) if self.fixed_top else spaced
        self.swap_acceptance[:] = 0
        self._derive()


@inline
def _energy(energies: LaneArray64, replica: int, tempering: LaneArray64, rung: int) -> float:
    return temper(energies[0, replica], energies[1, replica], tempering, rung)[0]


@kernel
def _swap(
    energies: LaneArray64,
    tempering: LaneArray64,
    copies: NDArray[np.intp],
    parity: int,
    exponential_variates: LaneArray64,
    acceptance: LaneArray64,
) -> None:
    """Accept each swap with min(1, exp(−ΔE)), that is, if ΔE is below an exponential variate."""
    for copy, replica_at_rung in enumerate(copies):
        for sweep in range(SWEEPS):
            for rung in range((parity + sweep) % 2, len(replica_at_rung) - 1, 2):
                cold, hot, above = replica_at_rung[rung], replica_at_rung[rung + 1], rung + 1
                rise = _energy(energies, hot, tempering, rung)
                rise -= _energy(energies, cold, tempering, rung)
                rise += _energy(energies, cold, tempering, above) - _energy(
                    energies, hot, tempering, above
                )
                acceptance[rung] += np.exp(-max(rise, 0.0)) * 2 / SWEEPS
                if rise < exponential_variates[copy, sweep, rung]:
                    replica_at_rung[rung], replica_at_rung[above] = hot, cold


@kernel
def _follow(
    copies: NDArray[np.intp],
    rung_of_replica: NDArray[np.intp],
    coldest_rung: NDArray[np.intp],
    directions: NDArray[np.intp],
) -> int:
    """Note where the replicas now are, and return the round trips that they have just ended."""
    trips = 0
    for replica_at_rung in copies:
        for rung, replica in enumerate(replica_at_rung):
            rung_of_replica[replica] = rung
            coldest_rung[replica] = min(coldest_rung[replica], rung)
        coldest, hottest = replica_at_rung[0], replica_at_rung[-1]
        trips += directions[coldest] < 0
        directions[coldest] = 1
        directions[hottest] = -abs(directions[hottest])
    return trips
