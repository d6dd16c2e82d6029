"""One independent docking run: replica exchange over the posterior, and over its good part.

Good models may be one in ten thousand of the posterior. So there are three tiers of sixteen lanes:
ladders of tempered posteriors, the posterior confined to nearly good models, and the posterior
confined to good ones. A lane whose model would do for the next tier trades places with one there:
a replica exchange that is always accepted, since the two densities are proportional. The last tier
supplies the draws, and the others give separate modes their weights.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32, LaneArray64
from ensemblage.model.complexes import JOINTS, Complex
from ensemblage.sampling import ladder
from ensemblage.sampling.rigid_moves import GoodModelCriterion, RigidMoves

WARM_UP = 400
"""Iterations, after which the steps and the ladder are frozen."""
DISCARDED = 1 / 5
"""The share of a run that is left out as its beginning, once that is longer than the warm-up."""
ACCEPTANCE = 0.3
LINKS_AT_THE_TOP = 2.0
"""The hottest replica feels this many links' worth of the data, which lets any body go free."""
COLDEST_TOP = 0.4
"""The exponent of the hottest replica at most: Viswanath's temperature of 2.5."""
NEARLY = (1.6, 3.0)
"""A factor on the distance, and kT on the score, that put the middle tier about halfway."""

_RESPACINGS = (50, 100, 200, 300)  # iterations
_FIRST_STEP = 3.0  # Å
_GAIN = 0.3  # of the logarithm of a step, per unit of acceptance
_ALL = np.arange(LANES)


class TierDraws(NamedTuple):
    """Of one tier. All are (iterations, chains, …)."""

    states: LaneArray32
    scores: LaneArray64
    inside: NDArray[np.bool_]
    """Whether the model is one of its tier's. A chain's first ones may not be."""
    eligible: NDArray[np.bool_]
    """Whether it would do for the next tier."""


def random_states(posterior: Complex, count: int, rng: np.random.Generator) -> LaneArray32:
    """Draw (count, joints) from the prior, but for excluded volume."""
    bodies = count * (posterior.bodies.count - 1)
    places = rng.standard_normal((bodies, 3))
    places /= np.linalg.norm(places, axis=1, keepdims=True)
    places *= 0.999 * posterior.radius * rng.random((bodies, 1)) ** (1 / 3)
    angles = Rotation.from_quat(rng.standard_normal((bodies, 4))).as_euler("ZYX")
    return np.hstack([places, angles]).reshape(count, -1).astype(np.float32)


def first_heats(posterior: Complex) -> LaneArray64:
    """Return rungs enough to reach the top, in a number that divides the lanes."""
    ends = posterior.bodies.body_of[posterior.links.data.pairs]
    between = np.repeat(np.arange(len(posterior.links.data)), np.diff(posterior.links.data.starts))
    links = len(np.unique(between[ends[:, 0] != ends[:, 1]])) / (posterior.bodies.count - 1)
    exponent = min(COLDEST_TOP, LINKS_AT_THE_TOP / max(links, 1))
    top = math.log(exponent) / math.log(ladder.HOTTEST_EXPONENT)
    # Twice what a Gaussian would need: bodies come apart over a narrow range of heats.
    needed = 2 * top / ladder.first_heats(2, JOINTS * (posterior.bodies.count - 1))[1]
    return np.linspace(0, top, min(LANES, 2 ** max(2, math.ceil(math.log2(needed)))))


class DockingRun:
    """Call `advance` repeatedly. At least `kept` iterations are remembered, evenly spaced."""

    def __init__(
        self,
        posterior: Complex,
        criterion: GoodModelCriterion,
        rng: np.random.Generator,
        kept: int = 2048,
    ) -> None:
        self.posterior, self.rng, self.kept = posterior, rng, kept
        nearly = criterion._replace(
            max_distance=criterion.max_distance * NEARLY[0],
            max_score=criterion.max_score + NEARLY[1],
        )
        anything = criterion._replace(needed=0, max_score=math.inf)
        self.tiers = [RigidMoves(posterior, each) for each in (anything, nearly, criterion)]
        for tier in self.tiers:
            tier.state[: posterior.tree.size] = random_states(posterior, LANES, rng).T
        self.heats = first_heats(posterior)
        self.holders = np.arange(LANES).reshape(-1, len(self.heats))
        """Per ladder and rung, the lane of the first tier that holds it."""
        self.steps = np.full((len(self.tiers[0].tries), len(self.heats) + 2), _FIRST_STEP)
        """Per turn, for each rung and then the two other tiers."""
        self.iteration = self.round_trips = 0
        self.arrivals = np.zeros(2, int)
        """The models that each tier has handed to the next since warm-up. A replica counts again
        only after the hottest rung, and a confined model after it has been ineligible."""
        self._levels = ladder.tempering(self.heats, "power")
        self._swaps, self._energies = np.zeros(len(self.heats) - 1), np.zeros((2, LANES))
        self._headings, self._rungs = np.zeros(LANES, int), np.zeros(LANES, int)
        self._delivered = np.zeros((len(self.tiers), LANES), bool)
        self._stride = 1
        self._records: list[tuple[int, list[TierDraws]]] = []

    @property
    def moves(self) -> int:
        """Count the moves of bodies that were tried."""
        per_lane = int(self.tiers[0].tries[: len(self.posterior.groups.arms)].sum())
        return len(self.tiers) * LANES * per_lane * self.iteration

    def advance(self) -> None:
        """Move every lane, and let them trade places."""
        (replicas, nearly, good), rungs = self.tiers, self._rungs
        rungs[self.holders] = np.arange(len(self.heats))
        # A replica may be free or bound, and its rung's step suits only what most are.
        bound = self.rng.random(LANES) < 1 / 3
        replicas.sweep(self.steps[:, np.where(bound, -2, rungs)], self._levels[0, rungs], self.rng)
        nearly.sweep(self.steps[:, -2, None], 1.0, self.rng)
        good.sweep(self.steps[:, -1, None], 1.0, self.rng)
        eligible = [replicas.meets(nearly.criterion), nearly.meets(good.criterion), good.inside > 0]
        if self.iteration % self._stride == 0:
            self._record(eligible)
        if self.iteration < WARM_UP:
            self._tune_steps(~bound)
        # The tiers take turns, since a trade leaves their distances stale.
        tier = self.iteration % 2
        self._trade(tier, _ALL if tier else self.holders[:, 0], eligible[tier])
        self._exchange()
        self.iteration += 1
        if self.iteration in _RESPACINGS:
            self._respace()

    def draws(self) -> list[TierDraws]:
        """Return each tier's, without the run's beginning; of the ladders, the coldest rung's."""
        end = self.iteration
        first = max(WARM_UP, DISCARDED * end) if end >= 2 * WARM_UP else end // 2
        tiers = zip(*(each for at, each in self._records if at >= first), strict=True)
        return [TierDraws(*map(np.array, zip(*tier, strict=True))) for tier in tiers]

    def _record(self, eligible: list[NDArray[np.bool_]]) -> None:
        chains = self.holders[:, 0], _ALL, _ALL
        draws = [
            TierDraws(tier.state.T[lanes], tier.scores[lanes], tier.inside[lanes] > 0, fit[lanes])
            for tier, lanes, fit in zip(self.tiers, chains, eligible, strict=True)
        ]
        self._records.append((self.iteration, draws))
        if len(self._records) > 2 * self.kept:
            self._records, self._stride = self._records[::2], 2 * self._stride

    def _trade(self, tier: int, lanes: NDArray[np.intp], eligible: NDArray[np.bool_]) -> None:
        outer, inner, delivered = self.tiers[tier], self.tiers[tier + 1], self._delivered[tier]
        chosen = eligible[lanes]
        givers, takers = lanes[chosen], self.rng.permutation(LANES)[: len(lanes)][chosen]
        if tier:  # A cold replica that flickers about the limit has not left its mode.
            delivered &= eligible
        fresh, delivered[givers] = ~delivered[givers], True
        self.arrivals[tier] += np.count_nonzero(fresh) * (self.iteration >= WARM_UP)
        self._delivered[tier + 1, takers[fresh]] = False
        found = outer.state[:, givers]
        started = inner.inside[takers] > 0  # The others are yet to find a model, and take a copy.
        outer.state[:, givers[started]] = inner.state[:, takers[started]]
        outer.scores[givers[started]] = inner.scores[takers[started]]
        inner.state[:, takers] = found

    def _exchange(self) -> None:
        self._energies[1], parity = self.tiers[0].scores, self.iteration % 2
        shape = len(self.holders), ladder.SWEEPS, len(self.heats)
        for holders, allowed in zip(self.holders, self.rng.exponential(size=shape), strict=True):
            ladder.exchange(self._energies, self._levels, holders, parity, allowed, self._swaps)
        coldest, hottest = self.holders[:, 0], self.holders[:, -1]
        if self.iteration >= WARM_UP:
            self.round_trips += int(np.count_nonzero(self._headings[coldest] < 0))
        self._delivered[0, hottest] = False
        self._headings[coldest] = 1
        self._headings[hottest] = -abs(self._headings[hottest])

    def _tune_steps(self, counted: NDArray[np.bool_]) -> None:
        excess = [tier.accepted - ACCEPTANCE for tier in self.tiers]
        by_rung = (excess[0] * counted)[:, self.holders].mean(axis=1)
        self.steps *= np.exp(_GAIN * np.column_stack([by_rung, *np.mean(excess[1:], axis=2)]))
        groups = len(self.posterior.groups.arms)
        self.steps[:groups] = np.minimum(self.steps[:groups], 2 * self.posterior.radius)
        # Steps out of a parameter's range count as accepted, so these would grow for ever.
        self.steps[groups:] = np.minimum(self.steps[groups:], _FIRST_STEP)

    def _respace(self) -> None:
        since = max([0, *(each for each in _RESPACINGS if each < self.iteration)])
        acceptance = self._swaps / (len(self.holders) * (self.iteration - since))
        spaced = ladder.respace(self.heats, acceptance)
        self.heats = spaced * (self.heats[-1] / spaced[-1])
        self._levels = ladder.tempering(self.heats, "power")
        self._swaps[:] = 0
