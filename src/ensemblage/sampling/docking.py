"""One independent docking run: replica exchange over the posterior, and over its good part.

Good models may be one in ten thousand of the posterior. So there are three tiers of sixteen lanes:
ladders of tempered posteriors, the posterior confined to nearly good models, and the posterior
confined to good ones. A lane whose model would do for the next tier trades places with one there:
a replica exchange that is always accepted, since the two densities are proportional. The last tier
supplies the draws, and the others give separate modes their weights.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32, LaneArray64
from ensemblage.model.complexes import JOINTS, Complex
from ensemblage.runtime.threads import Stop
from ensemblage.sampling.checkpoint import Resumable
from ensemblage.sampling.ladder import HOTTEST_EXPONENT, Ladder, gaussian_spacing
from ensemblage.sampling.replica_exchange import Draws, MapBatches, ReplicaExchange, Schedule
from ensemblage.sampling.rigid_moves import GoodModelCriterion, RigidBodyMove

WARM_UP = 400
"""Iterations, after which the step sizes and the ladder are frozen."""
SCHEDULE = Schedule((50, 100, 200, 300), WARM_UP)
LINKS_AT_THE_TOP = 2.0
"""The hottest replica feels this many links' worth of the data, which lets any body go free."""
COLDEST_TOP = 0.4
"""The exponent of the hottest replica at most: Viswanath's temperature of 2.5."""
NEARLY = (1.6, 3.0)
"""A factor on the distance, and kT on the score, that put the middle tier about halfway."""

_FEWEST_RUNGS = 4
_INSIDE_BALL = 0.999  # Of the radius, so that float32 cannot round a starting place out of it.
_ALL_LANES = np.arange(LANES)
_ONE_RUNG = np.zeros(LANES, np.intp)


class TierDraws(NamedTuple):
    """Of one tier. All are (iterations, chains, …)."""

    states: LaneArray32
    scores: LaneArray64
    inside: NDArray[np.bool_]
    """Whether the model is one of its tier's. A chain's first ones may not be."""
    eligible: NDArray[np.bool_]
    """Whether it would do for the next tier."""


def draw_type(posterior: Complex) -> np.dtype[Any]:
    """Return the record of one chain. A draw holds each ladder's coldest, and then two tiers."""
    types = ("<f4", (posterior.size,)), "<f8", "?", "?"
    return np.dtype(list(zip(TierDraws._fields, types, strict=True)))


def by_tier(draws: NDArray[np.void]) -> list[TierDraws]:
    """Unpack the records of (iterations, chains)."""
    tiers = np.split(draws, [-2 * LANES, -LANES], axis=1)
    return [TierDraws(*(tier[name].copy() for name in TierDraws._fields)) for tier in tiers]


def random_states(posterior: Complex, count: int, rng: np.random.Generator) -> LaneArray32:
    """Draw (count, joints) from the prior, but for excluded volume."""
    bodies = count * (posterior.bodies.count - 1)
    places = rng.standard_normal((bodies, 3))
    places /= np.linalg.norm(places, axis=1, keepdims=True)
    places *= _INSIDE_BALL * posterior.radius * rng.random((bodies, 1)) ** (1 / 3)
    angles = Rotation.from_quat(rng.standard_normal((bodies, 4))).as_euler("ZYX")
    return np.hstack([places, angles]).reshape(count, -1).astype(np.float32)


def _ladder_positions(posterior: Complex) -> LaneArray64:
    """Return rungs enough to reach the top, in a number that divides the lanes."""
    ends = posterior.bodies.body_of[posterior.links.data.pairs]
    between = np.repeat(np.arange(len(posterior.links.data)), np.diff(posterior.links.data.starts))
    links = len(np.unique(between[ends[:, 0] != ends[:, 1]])) / (posterior.bodies.count - 1)
    exponent = min(COLDEST_TOP, LINKS_AT_THE_TOP / max(links, 1))
    top = math.log(exponent) / math.log(HOTTEST_EXPONENT)
    # Twice what a Gaussian would need: bodies come apart over a narrow range of temperatures.
    needed = 2 * top / gaussian_spacing(JOINTS * (posterior.bodies.count - 1))
    return np.linspace(0, top, min(LANES, max(_FEWEST_RUNGS, 2 ** math.ceil(math.log2(needed)))))


class _ConfinedTier(RigidBodyMove):
    """No sampler holds its lanes, so it stores them itself."""

    stored = (*RigidBodyMove.stored, "states")

    def __init__(self, name: str, posterior: Complex, criterion: GoodModelCriterion) -> None:
        super().__init__(posterior, criterion)
        self.name = name

    @property
    def states(self) -> LaneArray32:
        return self.state

    @states.setter
    def states(self, states: LaneArray32) -> None:
        self.state[:] = states


class DockingRun(Resumable):
    """The sampler, and the two confined tiers. Call `start` or `restore`, and then `advance`."""

    name, stored = "tiers", ("arrivals", "delivered", "body_moves")

    def __init__(
        self, posterior: Complex, criterion: GoodModelCriterion, rng: np.random.Generator
    ) -> None:
        self.posterior, self.rng = posterior, rng
        relaxed = criterion._replace(
            max_distance=criterion.max_distance * NEARLY[0],
            max_score=criterion.max_score + NEARLY[1],
        )
        ladder = Ladder(_ladder_positions(posterior), LANES, "power", fixed_top=True)
        nearly = _ConfinedTier("nearly_good", posterior, relaxed)
        anything = criterion._replace(needed=0, max_score=math.inf)
        free = RigidBodyMove(posterior, anything, len(ladder.positions), bound=nearly)
        self.tiers = free, nearly, _ConfinedTier("good", posterior, criterion)
        self.batches = free.batches
        self.sampler = ReplicaExchange(self.batches, [free], ladder, SCHEDULE, rng)
        self.arrivals = np.zeros(2, int)
        """The models that each tier has handed to the next since warm-up. A replica counts again
        only after the hottest rung, and a confined model after it has been ineligible."""
        self.delivered = np.zeros((len(self.tiers), LANES), bool)
        """Per tier and lane, whether its model has been counted as an arrival."""
        self.body_moves = 0
        """All that were tried."""
        tries = int(free.tries[: len(posterior.groups.arms)].sum())
        self._moves_per_iteration = len(self.tiers) * LANES * tries
        self._draw_type = draw_type(posterior)

    @property
    def iteration(self) -> int:
        return self.sampler.iteration

    def parts(self) -> Iterable[Resumable]:
        return self.sampler, *self.tiers[1:]

    def start(self, stop: Stop = lambda: False) -> None:
        for tier in self.tiers:
            states = random_states(self.posterior, LANES, self.rng)
            tier.state[: self.posterior.tree.size] = states.T

    def advance(self, map_batches: MapBatches = map) -> Draws:
        """Make one iteration: move every lane, and let them trade places."""
        sampler, (free, nearly, good) = self.sampler, self.tiers
        sampler.move([self.rng], map_batches)
        for confined in (nearly, good):
            confined.step(0, _ONE_RUNG, self.rng)
            if sampler.warming_up:
                confined.tune()
        self.body_moves += self._moves_per_iteration
        coldest = sampler.ladder.copies[:, 0]
        eligible = [free.meets(nearly.criterion), nearly.meets(good.criterion), good.inside > 0]
        draw = self._draw(coldest, eligible)
        # The tiers take turns, since a trade leaves their distances stale.
        tier = self.iteration % 2
        self._trade(tier, _ALL_LANES if tier else coldest, eligible[tier])
        sampler.energies[1] = free.scores
        sampler.exchange()
        self.delivered[0, sampler.ladder.copies[:, -1]] = False
        return draw

    def _draw(self, coldest: NDArray[np.intp], eligible: list[NDArray[np.bool_]]) -> Draws:
        chains = np.empty(len(coldest) + 2 * LANES, self._draw_type)
        free, nearly, good = self.tiers
        chains["states"] = np.concatenate([free.state[:, coldest], nearly.state, good.state], 1).T
        chains["scores"] = np.concatenate([free.scores[coldest], nearly.scores, good.scores])
        chains["inside"] = np.concatenate([free.inside[coldest], nearly.inside, good.inside])
        chains["eligible"] = np.concatenate([eligible[0][coldest], *eligible[1:]])
        return Draws(-chains["scores"][:1], chains[None])

    def _trade(self, tier: int, lanes: NDArray[np.intp], eligible: NDArray[np.bool_]) -> None:
        outer, inner, delivered = self.tiers[tier], self.tiers[tier + 1], self.delivered[tier]
        chosen = eligible[lanes]
        givers, takers = lanes[chosen], self.rng.permutation(LANES)[: len(lanes)][chosen]
        if tier:  # A cold replica that flickers about the limit has not left its mode.
            delivered &= eligible
        fresh, delivered[givers] = ~delivered[givers], True
        if not self.sampler.warming_up:
            self.arrivals[tier] += np.count_nonzero(fresh)
        self.delivered[tier + 1, takers[fresh]] = False
        found = outer.state[:, givers]
        started = inner.inside[takers] > 0  # The others are yet to find a model, and take a copy.
        outer.state[:, givers[started]] = inner.state[:, takers[started]]
        outer.scores[givers[started]] = inner.scores[takers[started]]
        inner.state[:, takers] = found
