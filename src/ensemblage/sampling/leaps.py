"""What a run learns about its moves: which jumps lead to another basin, and which moves matter.

A blind jump of several angles rarely lands in a basin. The difference between two basins that
the run's replicas have visited usually does, so those differences become proposals: leaps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.vector import Rows
from ensemblage.model.posterior import Posterior

CROSSING = np.radians(70)
"""A change of an angle that counts as having reached another basin."""

_LEAPS = 32  # Per move; each is stored with its opposite.
_BASINS = 12  # At most, per move.
_FLIP_PRIORITY = 3.0  # Flips move the backbone, which is what convergence is judged by.
_CLOSURE_COST = 30  # In atoms moved: the time that closing a window takes.
_OVERHEAD = 4  # In atoms moved: the time that any evaluation takes.
_CURIOSITY = 0.3  # The share of time for moves whatever their record, to find new basins.


class Lessons(NamedTuple):
    leaps: Rows
    """(angles of all moves, 2 × leaps); NaN for a move that knows of only one basin."""
    turns: NDArray[np.float64]
    """How often each move should be tried, scaled so that one round moves one atom."""


def move_costs(posterior: Posterior) -> NDArray[np.float64]:
    costs = np.diff(posterior.reach.points.starts) + float(_OVERHEAD)
    costs[: len(posterior.moves.ends)] += _CLOSURE_COST
    return costs


def first_lessons(posterior: Posterior) -> Lessons:
    costs = move_costs(posterior)
    leaps = np.full((len(posterior.moves.rows.items), 2 * _LEAPS), np.nan, np.float32)
    return Lessons(leaps, 1 / (costs * max(len(costs), 1)))


def learn(
    posterior: Posterior,
    states: Rows,
    crossing_rates: NDArray[np.float64],
    rng: np.random.Generator,
) -> Lessons:
    """Learn from states (size, count) and from each angle's crossings per turn of its move."""
    lessons, lists = first_lessons(posterior), posterior.moves.rows
    slowness = np.zeros(len(lessons.turns))
    for move in range(len(slowness)):
        entries = slice(lists.starts[move], lists.starts[move + 1])
        # A flip is told by the two torsions that it cranks; its neighbours have flips of their own.
        cranked = posterior.moves.crank[entries] != 0
        telling = cranked if cranked.any() else ~cranked
        centres, shares = _find_basins(states[lists.items[entries]].T, telling)
        if len(centres) < 2:
            continue
        differences = _wrap(centres[:, None] - centres)
        # Square roots give rare basins more than their share, as they are the slow ones to refill.
        chances = np.sqrt(np.outer(shares, shares)) * np.tri(len(shares), k=-1)
        levels = (np.arange(_LEAPS) + rng.random()) / _LEAPS * chances.sum()
        chosen = differences.reshape(chances.size, -1)[np.searchsorted(chances.cumsum(), levels)]
        lessons.leaps[entries] = np.vstack([chosen, -chosen]).T
        apart = np.einsum("i,j,ijk->k", shares, shares, abs(differences) > CROSSING)
        slowness[move] = (apart / crossing_rates[entries])[telling].max()
    if not slowness.any():
        return lessons
    # Minimising the sum of the moves' relaxation times at a fixed cost gives this square root.
    costs = move_costs(posterior)
    wanted = np.sqrt(slowness / costs)
    wanted[: len(posterior.moves.ends)] *= _FLIP_PRIORITY
    turns = _CURIOSITY * lessons.turns + (1 - _CURIOSITY) * wanted / (wanted @ costs)
    return lessons._replace(turns=turns)


def _wrap(angles: Rows) -> Rows:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _find_basins(angles: Rows, telling: NDArray[np.bool_]) -> tuple[Rows, NDArray[np.float64]]:
    """Cluster (count, angles) greedily by the `telling` ones; return centres and populations."""
    points, centres, sizes = np.exp(1j * angles), [], []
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
        points = points[~inside]
    return np.array(centres), np.array(sizes) / len(angles)
