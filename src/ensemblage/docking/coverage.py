"""How near each good enumerated pose lies to a sampled cluster: Viswanath's Figure 4."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from scipy.special import expit

from ensemblage.docking.job import DockingJob
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.clusters import Cluster
from ensemblage.exhaustiveness.distances import batches, evenly_spaced, workers
from ensemblage.exhaustiveness.result import Assessment
from ensemblage.lanes.vector import Indices, LaneArray32
from ensemblage.model.term import Values
from ensemblage.paper_methods.enumeration import Enumerator, Grid, make_grid

MAX_CANDIDATES = 5 * 10**9  # poses left by pruning; half an hour of one core
MOST_WRITTEN = 100_000  # poses, evenly drawn from the good ones
BIN = 0.5  # Å
COVERED = 0.99  # Viswanath's least coverage
_PROBE = 200  # rotations, from which the size of the job is projected
_ROTATIONS_AT_ONCE = 512
_MOST_RELABELLINGS = 120  # of copies within the second body; any more can only bring a pose nearer


@dataclass(frozen=True)
class Enumeration:
    poses: int
    """On the grid, with the bodies near enough to touch."""
    rotations: int
    candidates: int
    """Those that pruning left."""
    good: int
    coverage: float | None
    """The share of good poses within the clustering threshold of a cluster's centre; None
    without good poses or a threshold."""
    coverage_at_precision: float | None
    """The same, unless another threshold than the sampling precision was asked for."""
    weighted_coverage: float | None
    """As `coverage`, with each pose weighted by exp(−score), as the sampler weighs it."""
    counts: NDArray[np.int64]
    """Of the RMSD to the nearest centre, in bins of BIN from zero."""
    largest_distance: float | None
    drawn: dict[str, NDArray]
    """Some of the good poses, as enumerated.npz holds them."""

    @property
    def notes(self) -> list[str]:
        """Tell a thin fringe, which any sampler leaves, from probable poses that were missed."""
        if self.coverage is None or self.weighted_coverage is None or self.coverage >= COVERED:
            return []
        return [
            f"The {1 - self.coverage:.1%} of good poses that no cluster covers hold "
            f"{1 - self.weighted_coverage:.2%} of the posterior weight of all good poses. More "
            "--models, or a coarser --threshold, let clusters reach thinner fringes."
        ]

    def summary(self) -> dict[str, Any]:
        numbers = {k: v for k, v in vars(self).items() if k not in ("counts", "drawn", "coverage")}
        edges = BIN * np.arange(len(self.counts) + 1)
        return numbers | {"histogram": {"edges": edges, "counts": self.counts}}


class _Centres:
    """RMSDs from poses of the second body to given models, without placing a bead."""

    def __init__(self, job: DockingJob, found: Assessment, clusters: Sequence[Cluster]) -> None:
        assert found.structures is not None
        bodies, weights = job.posterior.bodies, found.structures.weights
        shares, orders = weights / weights.sum(), [np.arange(len(weights))]
        for group in found.structures.matched_copies:
            relabelled = []
            for order in islice(permutations(group), _MOST_RELABELLINGS // len(orders)):
                for each in map(np.copy, orders):
                    each[group] = order
                    relabelled.append(each)
            orders = relabelled
        models = found.structures.coordinates[[cluster.centre for cluster in clusters]]
        targets = np.concatenate([models[:, order] for order in orders]) - bodies.centres[0]
        own = bodies.offsets[: len(weights)]
        self.centroid, centroids = shares @ own, shares @ targets
        own = own - self.centroid
        overlaps = np.einsum("kbi,bj->kij", targets, own * shares[:, None]).reshape(-1, 9)
        self.products = -2 * np.hstack([overlaps, centroids]).T
        self.squares = np.square(targets).sum(axis=2) @ shares + np.square(own).sum(axis=1) @ shares

    def nearest(self, grid: Grid, poses: Indices) -> Values:
        least = np.full(len(poses), np.inf)
        for part in batches(len(poses), max(len(self.squares), 12)):
            turns = grid.matrices[poses[part, 0]]
            centroids = turns @ self.centroid + grid.step * poses[part, 1:]
            squares = np.hstack([turns.reshape(-1, 9), centroids]) @ self.products + self.squares
            least[part] = squares.min(axis=1, initial=np.inf) + np.square(centroids).sum(axis=1)
        return np.sqrt(np.maximum(least, 0))


class _Tally(NamedTuple):
    candidates: int
    good: int
    covered: NDArray[np.int64]
    log_weights: Values
    """Of the good poses that are covered, and of the others."""
    counts: NDArray[np.int64]
    largest: float
    drawn: LaneArray32
    """Per pose: its four numbers, its score and its distance."""


def plan(job: DockingJob) -> tuple[Grid, float]:
    """Make the grid and project the poses that pruning will leave, refusing far too many."""
    posterior, options = job.posterior, job.options
    if posterior.bodies.count != 2:
        raise InputError(f"--enumerate takes two bodies, not {posterior.bodies.count}")
    grid = make_grid(posterior, options.angle_step, options.grid_step)
    enumerator = Enumerator(posterior, grid, job.criterion, posterior.links.initial)
    probe, projected = evenly_spaced(len(grid.angles), _PROBE), 0.0
    for poses in enumerator.candidates(probe):
        if (projected := projected + len(poses) * len(grid.angles) / len(probe)) > MAX_CANDIDATES:
            raise InputError(
                f"the links leave more than the limit of {MAX_CANDIDATES:.0e} poses to enumerate; "
                "choose a coarser --angle-step or --grid-step"
            )
    return grid, projected


def _grid_points(grid: Grid) -> int:
    """Count the translations within reach."""
    steps = grid.reach / grid.step
    squares = np.arange(-int(steps), int(steps) + 1) ** 2
    left = steps**2 - np.add.outer(squares, squares)
    return int((2 * np.sqrt(left[left >= 0]).astype(int) + 1).sum())


def _drawn(job: DockingJob, grid: Grid, drawn: LaneArray32) -> dict[str, NDArray]:
    """Express poses as x → R·x + t, from the second body's file to the first's."""
    first, second = job.posterior.bodies.centres
    turns = grid.matrices[drawn[:, 0].astype(int)]
    return {
        "quaternion": Rotation.from_matrix(turns).as_quat(scalar_first=True).astype(np.float32),
        "translation": (first + grid.step * drawn[:, 1:4] - turns @ second).astype(np.float32),
        "score": drawn[:, 4],
        "distance": drawn[:, 5],
    }


def enumerate_poses(
    job: DockingJob,
    planned: tuple[Grid, float],
    found: Assessment,
    parameters: Values,
    tell: Callable[[str], None],
) -> Enumeration:
    """Enumerate with σ and ψ at `parameters`, and compare with the clusters that were found."""
    (grid, projected), settings = planned, found.settings
    clusterings = [found.clusters, found.tested_clusters][: 1 + bool(settings.threshold)]
    centres = [_Centres(job, found, clusters) for clusters in clusterings]
    limits = [clusters[0].threshold if clusters else 0.0 for clusters in clusterings]
    span = np.linalg.norm(job.posterior.bodies.offsets, axis=1).max()
    bins = 1 + math.ceil(2 * (job.posterior.radius + span) / BIN)
    stride = max(1, int(projected / (20 * MOST_WRITTEN)))  # Bounds the memory of those drawn.

    def tally(first: int) -> _Tally:
        tell(f"Enumerating: {first / len(grid.angles):.0%} of {len(grid.angles):,} rotations")
        enumerator = Enumerator(job.posterior, grid, job.criterion, parameters)
        rotations = np.arange(first, min(first + _ROTATIONS_AT_ONCE, len(grid.angles)))
        candidates, good, largest, drawn = 0, 0, 0.0, []
        covered, counts = np.zeros(len(centres), np.int64), np.zeros(bins, np.int64)
        log_weights = np.full(2, -np.inf)
        for some in enumerator.candidates(rotations):
            poses, scores = enumerator.good(some, job.options.max_overlap)
            distances = [each.nearest(grid, poses) for each in centres]
            covered += (limits > np.array(distances).T).sum(axis=0)
            np.logaddexp.at(log_weights, (distances[0] >= limits[0]).astype(int), -scores)
            if found.clusters:
                counts += np.bincount((distances[0] / BIN).astype(int), minlength=bins)
                largest = max(largest, distances[0].max(initial=0))
            table = np.column_stack([poses, scores, distances[0]])
            drawn.append(table[-good % stride :: stride].astype(np.float32))
            candidates, good = candidates + len(some), good + len(poses)
        return _Tally(candidates, good, covered, log_weights, counts, largest, np.vstack(drawn))

    with workers(settings.threads) as for_each:
        tallies = for_each(tally, range(0, len(grid.angles), _ROTATIONS_AT_ONCE))
    good, drawn = sum(each.good for each in tallies), np.vstack([each.drawn for each in tallies])
    shares = (np.sum([each.covered for each in tallies], axis=0) / max(good, 1)).tolist()
    tested = found.sampling_precision is not None
    measured = good and (settings.threshold or tested)
    inside, outside = np.logaddexp.reduce([each.log_weights for each in tallies])
    return Enumeration(
        poses=_grid_points(grid) * len(grid.angles),
        rotations=len(grid.angles),
        candidates=sum(each.candidates for each in tallies),
        good=good,
        coverage=shares[0] if measured else None,
        coverage_at_precision=shares[-1] if good and tested else None,
        weighted_coverage=float(expit(inside - outside)) if measured else None,
        counts=np.trim_zeros(np.sum([each.counts for each in tallies], axis=0), "b"),
        largest_distance=max(each.largest for each in tallies) or None,
        drawn=_drawn(job, grid, drawn[evenly_spaced(len(drawn), MOST_WRITTEN)]) if good else {},
    )
