"""The rigid parts of a system, found from the coordinates of its models alone.

A part is a mask over the beads. Rigid bodies keep their distances to within rounding. Where there
are none, as after a flexible refinement, molecules stand in for them if their shapes vary much
less than the place of a partner does.
"""

import numpy as np

from ensemblage.exhaustiveness.cores import fluctuations
from ensemblage.exhaustiveness.distances import Indices, evenly_spaced
from ensemblage.exhaustiveness.structures import Mask
from ensemblage.exhaustiveness.superpose import Floats, superpose

ROUNDING = 0.05  # Å; a fixed distance varies by up to 0.035 Å in XTC, the coarsest format
# Å from a straight line. Torsion-space programs pin a residue's first atoms, which is no frame.
LEAST_WIDTH = 1.5
FOLDED = 3.0  # Å; the RMSF that most beads of a folded molecule stay under
LOOSE = 3.0  # a bead moves if its RMSF is over FOLDED, and over this multiple of the frame's
# A rigid body has so many residues, or such a share of all. Rings and cofactors have neither.
LEAST_RESIDUES, LEAST_SHARE = 8, 0.1

_SEEDS = 200  # beads from which bodies are sought; any body with 0.5% of the residues holds one
_ANCHORS = 6  # beads; four fix a place, and the rest guard against anchors in one plane
_SCREENING_MODELS = 4  # these rule out most beads, before all models are looked at
_REFITS = 3


def width(points: Floats) -> float:
    """Return the RMS distance of points from the line through them."""
    if len(points) < 3:
        return 0.0
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return float(np.sqrt(np.sum(spread[1:] ** 2) / len(points)))


def at_rest(models: Floats) -> Mask:
    """Mark the beads that are at one place in all models, to within rounding."""
    return np.ptp(models, axis=0).max(axis=1) < ROUNDING


def _at_fixed_distance(models: Floats, beads: Indices, anchor: int) -> Indices:
    for some in (models[evenly_spaced(len(models), _SCREENING_MODELS)], models):
        distances = np.linalg.norm(some[:, beads] - some[:, [anchor]], axis=2)
        beads = beads[np.ptp(distances, axis=0) < ROUNDING]
    return beads


def _body_of(models: Floats, seed: int) -> Mask:
    """Find the beads at fixed distances from `seed`, and from anchors spread among themselves."""
    beads, anchor = np.arange(models.shape[1]), seed
    to_anchors = np.full(len(beads), np.inf)
    for _ in range(_ANCHORS):
        beads = _at_fixed_distance(models, beads, anchor)
        distances = np.linalg.norm(models[0, beads] - models[0, anchor], axis=1)
        to_anchors[beads] = np.minimum(to_anchors[beads], distances)
        anchor = int(beads[to_anchors[beads].argmax()])
        if len(beads) < 3:
            break
    return np.isin(np.arange(models.shape[1]), beads)


def rigid_bodies(models: Floats, weights: Floats) -> list[Mask]:
    """Find the parts that have one shape in all `models`. `weights` are residues per bead."""
    bodies, seen = [], np.zeros(len(weights), bool)
    least = min(LEAST_RESIDUES, LEAST_SHARE * weights.sum())
    seeds = np.searchsorted(np.cumsum(weights), (np.arange(_SEEDS) + 0.5) / _SEEDS * weights.sum())
    for seed in np.unique(seeds).tolist():
        if not seen[seed]:
            body = _body_of(models, seed)
            if weights[body].sum() >= least and width(models[0, body]) > LEAST_WIDTH:
                bodies.append(body)
                seen |= body
    return bodies


def steady_beads(spread: Floats, fitted: Mask, molecules: Indices) -> tuple[Mask, bool]:
    """Mark the beads that stay with the `fitted` ones, given each bead's RMSF in their frame.

    Also tell whether some molecule moves as a whole. Ions do not count.
    """
    steady = spread <= max(FOLDED, LOOSE * float(np.median(spread[fitted])))
    sizes = np.bincount(molecules)
    moves = np.bincount(molecules, steady) <= sizes / 2
    return steady & ~moves[molecules], bool((moves & (sizes >= 3)).any())


def _spread_about(models: Floats, weights: Floats, part: Mask) -> Floats:
    """Return each bead's RMSF after superposition on `part`, less its tails and loops."""
    core = part
    for _ in range(_REFITS):
        spread = fluctuations(superpose(models, models[0], weights, core))
        core = part & (spread <= 2 * np.median(spread[part]))
    return spread


def is_folded(models: Floats, weights: Floats, part: Mask) -> bool:
    """Tell whether a part keeps its shape well enough to be a frame."""
    own, every = models[:, part], np.ones(part.sum(), bool)
    if width(own[0]) <= LEAST_WIDTH:
        return False
    return bool(np.median(_spread_about(own, weights[part], every)) <= FOLDED)


def folded_units(models: Floats, weights: Floats, molecules: Indices) -> list[Mask]:
    """Group the folded molecules that move as one. There are none if the whole complex does."""
    units, seen = [], np.zeros(len(weights), bool)
    for molecule in np.argsort(-np.bincount(molecules, weights), kind="stable"):
        unit = molecules == molecule
        if seen[unit].any() or not is_folded(models, weights, unit):
            continue
        # Far molecules seem to move in the frame of one, and join once nearer ones are fitted.
        while True:
            steady, others_move = steady_beads(
                _spread_about(models, weights, unit), unit, molecules
            )
            if not others_move:
                return []
            if not (steady & ~unit).any():
                break
            unit = unit | steady
        if steady.any():
            units.append(steady)
            seen |= steady
    return units
