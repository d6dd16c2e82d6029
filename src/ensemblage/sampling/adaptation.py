"""What a run learns about its moves: which jumps lead to another basin, and which moves matter.

A blind jump of several angles rarely lands in a basin. The difference between two basins that
the run's replicas have visited usually does, so those differences become proposals: leaps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.posterior import Posterior
from ensemblage.model.term import Values

CROSSING = np.radians(70)
"""A change of an angle that counts as having reached another basin."""

_LEAPS = 32  # Per move; each is stored with its opposite.
_BASINS = 12  # At most, per move.
_FLIP_PRIORITY = 50.0  # Flips move the backbone, which is what convergence is judged by.
_CLOSURE_COST = 40  # In atoms moved: the time that closing a window takes.
_OVERHEAD = 4  # In atoms moved: the time that any evaluation takes.
_HOPELESS = 0.005  # Crossings per turn, below which a move is given ever less time, not more.
_HOT_WEIGHT = 0.25  # A basin seen only on hot rungs may yet be the best one.
_FORGOTTEN = 0.95  # Beyond this, snapshots are too far apart to tell how fast an angle mixes.
_CURIOSITY = 0.3  # The share of time for moves whatever their record, to find new basins.


class MoveTuning(NamedTuple):
    leaps: LaneArray32
    """(angles of all moves, 2 × leaps); NaN for a move that knows of only one basin."""
    turns: Values
    """How often each move should be tried, scaled so that one round moves one atom."""
    give: LaneArray32
    """Per angle of all moves: how readily it should yield to close the chain after a flip."""


class MoveStatistics(NamedTuple):
    """What a run has seen."""

    states: LaneArray32
    """(size, snapshots, replicas)."""
    cold: NDArray[np.bool_]
    """(snapshots, replicas): whether a replica was in the colder half of the ladder."""
    turns: Values
    """Taken by each move."""
    crossings: Values
    """Made by each move, for each of its angles."""
    changes: Values
    """Of basin, by any means, for each row of the state."""


def move_costs(posterior: Posterior) -> Values:
    costs = np.diff(posterior.reach.points.starts) + float(_OVERHEAD)
    costs[: len(posterior.moves.ends)] += _CLOSURE_COST
    return costs


def initial_tuning(posterior: Posterior) -> MoveTuning:
    costs = move_costs(posterior)
    leaps = np.full((len(posterior.moves.rows.items), 2 * _LEAPS), np.nan, np.float32)
    return MoveTuning(leaps, 1 / (costs * max(len(costs), 1)), posterior.moves.give.copy())


def learn(posterior: Posterior, record: MoveStatistics, rng: np.random.Generator) -> MoveTuning:
    lessons, lists = initial_tuning(posterior), posterior.moves.rows
    # A flip is told by the two torsions that it cranks; its neighbours have flips of their own.
    cranked = posterior.moves.crank != 0
    flip = np.arange(len(cranked)) < lists.starts[len(posterior.moves.ends)]
    telling, known = cranked | ~flip, np.zeros(len(cranked), bool)
    for entries in map(slice, lists.starts[:-1], lists.starts[1:]):
        angles = record.states[lists.items[entries]].reshape(len(telling[entries]), -1).T
        centres, shares, play = _find_basins(angles, telling[entries])
        if len(centres) > 1:
            lessons.give[entries] = np.sqrt(play * lessons.give[entries])
            lessons.leaps[entries], known[entries] = _choose_leaps(centres, shares, rng), True

    # Angles that differ between two cold replicas need mixing; how fast they mix shows in how
    # much a replica forgets from one snapshot to the next. Jumps there and back do not count.
    apart = _apart(record.states.reshape(len(record.states), -1), rng) + 1 / record.cold.size
    needs = (_apart(record.states[:, record.cold], rng) + _HOT_WEIGHT * apart)[lists.items]
    needs *= telling * known * np.where(flip, _FLIP_PRIORITY, 1)
    lasting = changed_basin(record.states[:, 1:], record.states[:, :-1]).mean(axis=(1, 2))
    forgotten = np.minimum((lasting + 0.5 / record.cold.size) / apart, _FORGOTTEN)
    flux = (-apart * np.log1p(-forgotten))[lists.items]
    crossings, turns = record.crossings + 0.5, np.repeat(record.turns + 1, np.diff(lists.starts))
    own = crossings / np.maximum(record.changes[lists.items], crossings)
    needs *= np.minimum(crossings / turns / _HOPELESS, 1) ** 2
    if not needs.any():
        return lessons
    budget = float(record.turns @ move_costs(posterior))
    wanted = _share_out(posterior, needs, own * flux / turns, (1 - own) * flux, budget)
    return lessons._replace(turns=_CURIOSITY * lessons.turns + (1 - _CURIOSITY) * wanted)


def _apart(states: LaneArray32, rng: np.random.Generator) -> Values:
    """Estimate, per row of (size, count), the chance that two states lie in different basins."""
    return changed_basin(states, states[:, rng.permutation(states.shape[1])]).mean(axis=1)


def _choose_leaps(centres: LaneArray32, shares: Values, rng: np.random.Generator) -> LaneArray32:
    # Square roots give rare basins more than their share, as they are the slow ones to refill.
    chances = np.sqrt(np.outer(shares, shares)) * np.tri(len(shares), k=-1)
    levels = (np.arange(_LEAPS) + rng.random()) / _LEAPS * chances.sum()
    differences = _wrap(centres[:, None] - centres).reshape(chances.size, -1)
    chosen = differences[np.searchsorted(chances.cumsum(), levels)]
    return np.vstack([chosen, -chosen]).T


def _share_out(
    posterior: Posterior, needs: Values, rates: Values, otherwise: Values, budget: float
) -> Values:
    """Choose turns that minimise Σ need / (rate × turns + crossings by other means) at a cost."""
    costs, starts = move_costs(posterior), posterior.moves.rows.starts
    scale = np.sqrt(needs / (rates * np.repeat(costs, np.diff(starts))))

    def turns(log_multiplier: float) -> Values:
        per_angle = np.exp(log_multiplier) * scale - otherwise / rates
        return np.maximum.reduceat(np.maximum(per_angle, 0), starts[:-1])

    budget = max(budget, 1)
    return turns(optimize.brentq(lambda log: turns(log) @ costs - budget, -50, 50)) / budget


def changed_basin(before: LaneArray32, after: LaneArray32) -> NDArray[np.bool_]:
    return np.cos(after - before) < np.cos(CROSSING)


def _wrap(angles: LaneArray32) -> LaneArray32:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _find_basins(
    angles: LaneArray32, telling: NDArray[np.bool_]
) -> tuple[LaneArray32, Values, Values]:
    """Cluster (count, angles) greedily by the `telling` ones.

    Return the centres, their populations, and each angle's typical distance from its centre.
    """
    centres: list[LaneArray32] = []
    points, sizes, offsets = np.exp(1j * angles), [], [np.ones((1, len(telling)))]
    while len(points) and len(centres) < _BASINS:
        keys = points[:, telling]
        seeds = keys[:: 1 + len(keys) // 24]
        near = ((seeds[:, None] * keys.conj()).real > np.cos(CROSSING)).all(axis=2)
        centre = keys[near[near.sum(axis=1).argmax()]].mean(axis=0)
        inside = (abs(np.angle(keys * centre.conj())) < CROSSING).all(axis=1)
        if inside.sum() < 2:
            break
        centres.append(np.angle(points[inside].mean(axis=0)))
        sizes.append(inside.sum())
        offsets.append(np.angle(points[inside] * np.exp(-1j * centres[-1])))
        points = points[~inside]
    return np.array(centres), np.array(sizes) / len(angles), abs(np.vstack(offsets)).mean(axis=0)
