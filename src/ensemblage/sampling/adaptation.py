"""Tuning the Metropolis moves of torsions: which offsets to propose, and which moves to attempt.

A blind step in several angles rarely lands in a basin. The difference between two basins that the
run's replicas have visited usually does, so those differences become proposals: basin offsets.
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
EXPLORATION_FRACTION = 0.3
"""The share of time that goes to all moves alike, whatever their record, to find new basins."""
MIN_CROSSING_RATE = 0.005
"""Crossings per attempt, below which a move is given ever less time, not more."""

_OFFSETS = 32  # Per move; each is stored with its opposite.
_MOST_BASINS = 12  # Per move.
_CLUSTER_SEEDS = 24  # Snapshots that are tried as the centre of each basin.
_FLIP_PRIORITY = 50.0  # Flips move the backbone, which is what convergence is judged by.
_CLOSURE_COST = 40  # In atoms moved: the time that closing a window takes.
_EVALUATION_COST = 4  # In atoms moved: the time that any evaluation takes.
_HOT_WEIGHT = 0.25  # A basin seen only on hot rungs may yet be the best one.
_MOST_DECORRELATION = 0.95  # Beyond this, snapshots are too far apart to tell a rate of mixing.
_PSEUDOCOUNT = 0.5  # Crossings added to those seen (Jeffreys' prior), so that no rate is zero.
_LOG_MULTIPLIER_RANGE = (-50, 50)  # Wide enough to bracket any budget.


class MoveTuning(NamedTuple):
    basin_offsets: LaneArray32
    """(angles of all moves, 2 × offsets); NaN for a move that knows of only one basin."""
    attempt_rates: Values
    """How often each move is attempted, scaled so that together they move one atom."""
    compliance: LaneArray32
    """Per angle of all moves: how readily it should yield to close the chain after a flip."""


class MoveStatistics(NamedTuple):
    """What a run has seen."""

    snapshots: LaneArray32
    """States, (size, snapshots, replicas)."""
    is_cold: NDArray[np.bool_]
    """(snapshots, replicas): whether a replica was in the colder half of the ladder."""
    attempts: Values
    """Of each move."""
    crossings: Values
    """Made by each move, for each of its angles."""
    basin_changes: Values
    """By any means, for each row of the state."""


def move_costs(posterior: Posterior) -> Values:
    costs = np.diff(posterior.reach.points.starts) + float(_EVALUATION_COST)
    costs[: len(posterior.moves.ends)] += _CLOSURE_COST
    return costs


def initial_tuning(posterior: Posterior) -> MoveTuning:
    """Give every move the same time."""
    costs = move_costs(posterior)
    offsets = np.full((len(posterior.moves.rows.items), 2 * _OFFSETS), np.nan, np.float32)
    return MoveTuning(offsets, 1 / (costs * max(len(costs), 1)), posterior.moves.compliance.copy())


def tune(posterior: Posterior, seen: MoveStatistics, rng: np.random.Generator) -> MoveTuning:
    """Find each move's basins, and give most time to the moves whose basins exchange slowest."""
    tuning, rows = initial_tuning(posterior), posterior.moves.rows
    # A flip's basin is told by the two torsions that it cranks; the others have flips of their own.
    in_flip = np.arange(len(rows.items)) < rows.starts[len(posterior.moves.ends)]
    is_indicator = (posterior.moves.crank != 0) | ~in_flip
    multimodal = np.zeros(len(rows.items), bool)
    for own in map(slice, rows.starts[:-1], rows.starts[1:]):
        angles = seen.snapshots[rows.items[own]].reshape(own.stop - own.start, -1).T
        centres, populations, basin_widths = _find_basins(angles, is_indicator[own])
        if len(centres) > 1:
            tuning.compliance[own] = np.sqrt(basin_widths * tuning.compliance[own])
            tuning.basin_offsets[own] = _choose_offsets(centres, populations, rng)
            multimodal[own] = True

    # An angle matters by the probability D that two replicas, above all cold ones, differ in basin.
    pooled = seen.snapshots.reshape(len(seen.snapshots), -1)
    diversity = _diversity(pooled, rng) + 1 / seen.is_cold.size
    cold_diversity = _diversity(seen.snapshots[:, seen.is_cold], rng)
    weights = (cold_diversity + _HOT_WEIGHT * diversity)[rows.items]
    weights *= np.where(is_indicator & multimodal, np.where(in_flip, _FLIP_PRIORITY, 1), 0)
    crossings = seen.crossings + _PSEUDOCOUNT
    attempts = np.repeat(seen.attempts + 2 * _PSEUDOCOUNT, np.diff(rows.starts))
    weights *= np.minimum(crossings / attempts / MIN_CROSSING_RATE, 1) ** 2
    if not weights.any():
        return tuning
    flux = _flux(seen, diversity)[rows.items]
    own_share = crossings / np.maximum(seen.basin_changes[rows.items], crossings)
    budget = float(seen.attempts @ move_costs(posterior))
    best = _allot(posterior, weights, own_share * flux / attempts, (1 - own_share) * flux, budget)
    rates = EXPLORATION_FRACTION * tuning.attempt_rates + (1 - EXPLORATION_FRACTION) * best
    return tuning._replace(attempt_rates=rates)


def _diversity(states: LaneArray32, rng: np.random.Generator) -> Values:
    """Estimate, per row of (size, count), the probability that two states differ in basin."""
    return changed_basin(states, states[:, rng.permutation(states.shape[1])]).mean(axis=1)


def _flux(seen: MoveStatistics, diversity: Values) -> Values:
    """Return D·k per row: the lasting changes of basin from one snapshot to the next.

    An angle that relaxes at the rate k is in another basin at the next snapshot with the
    probability D(1 − exp(−k)). Unlike a count of crossings, that ignores steps there and back.
    """
    changed = changed_basin(seen.snapshots[:, 1:], seen.snapshots[:, :-1]).mean(axis=(1, 2))
    decorrelation = (changed + _PSEUDOCOUNT / seen.is_cold.size) / diversity
    return -diversity * np.log1p(-np.minimum(decorrelation, _MOST_DECORRELATION))


def _choose_offsets(
    centres: LaneArray32, populations: Values, rng: np.random.Generator
) -> LaneArray32:
    """Draw pairs of basins by systematic sampling, and return their differences both ways."""
    # Square roots give rare basins more than their share, as they are the slow ones to refill.
    weights = np.sqrt(np.outer(populations, populations)) * np.tri(len(populations), k=-1)
    quantiles = (np.arange(_OFFSETS) + rng.random()) / _OFFSETS * weights.sum()
    differences = _wrap(centres[:, None] - centres).reshape(weights.size, -1)
    chosen = differences[np.searchsorted(weights.cumsum(), quantiles)]
    return np.vstack([chosen, -chosen]).T


def _allot(
    posterior: Posterior, weights: Values, gains: Values, other_flux: Values, budget: float
) -> Values:
    """Return the attempts n, per unit of budget, that minimise Σ w / (g·n + other flux).

    With the flux g per attempt and the cost c, a Lagrange multiplier μ for Σ c·n = budget gives
    n = μ √(w / (g·c)) − other flux / g. A move gets the most that any of its angles asks for.
    """
    costs, starts = move_costs(posterior), posterior.moves.rows.starts
    scale = np.sqrt(weights / (gains * np.repeat(costs, np.diff(starts))))

    def attempts(log_multiplier: float) -> Values:
        per_angle = np.exp(log_multiplier) * scale - other_flux / gains
        return np.maximum.reduceat(np.maximum(per_angle, 0), starts[:-1])

    budget = max(budget, 1)
    root = optimize.brentq(lambda log: attempts(log) @ costs - budget, *_LOG_MULTIPLIER_RANGE)
    return attempts(root) / budget


def changed_basin(before: LaneArray32, after: LaneArray32) -> NDArray[np.bool_]:
    return np.cos(after - before) < np.cos(CROSSING)


def _wrap(angles: LaneArray32) -> LaneArray32:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _find_basins(
    angles: LaneArray32, is_indicator: NDArray[np.bool_]
) -> tuple[LaneArray32, Values, Values]:
    """Cluster (count, angles) greedily by the indicator angles.

    Return the centres, their populations, and each angle's typical distance from its centre.
    """
    centres: list[LaneArray32] = []
    points, sizes, offsets = np.exp(1j * angles), [], [np.ones((1, len(is_indicator)))]
    while len(points) and len(centres) < _MOST_BASINS:
        keys = points[:, is_indicator]
        seeds = keys[:: 1 + len(keys) // _CLUSTER_SEEDS]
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
