"""Two samples of structures, and how they are compared: weights, frame and identical copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.distances import Indices, Metric, batches, evenly_spaced
from ensemblage.exhaustiveness.rmsd import Rmsd
from ensemblage.exhaustiveness.superpose import Floats, superpose
from ensemblage.exhaustiveness.symmetric_rmsd import MatchedRmsd

Mask = NDArray[np.bool_]

STILL = 0.005  # Å; a bead that moves less has only been rounded, as to a PDB file's decimals
MAX_COORDINATE = 1e9  # Å; only a simulation that blew up gets there


@dataclass(frozen=True)
class Structures:
    """The models of sample A followed by those of sample B. Make one with `from_samples`."""

    coordinates: Floats  # (models, beads, 3), in Å
    sizes: tuple[int, int]
    weights: Floats  # in the RMSD; zero outside the selection
    masses: Floats  # in densities
    radii: Floats | None = None
    copies: Sequence[Indices] = ()  # groups (units, beads per unit) that may swap places
    components: Mapping[str, Mask] = field(default_factory=dict)  # each gets its own precision
    maps: Mapping[str, Mask] = field(default_factory=dict)  # each gets its own densities
    superposed: bool = False  # each pair is superposed before its RMSD is taken
    alignment: str = "Models were compared as they stand."
    held: Mask | None = None  # selected beads that do not move, and so have lost their weights
    frame: str | None = None  # names the part on which all models are superposed
    compared: str | None = None  # names the beads in the RMSD, if a frame has decided them

    @classmethod
    def from_samples(
        cls,
        a: ArrayLike,
        b: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        masses: ArrayLike | None = None,
        copies: Sequence[ArrayLike] = (),
    ) -> "Structures":
        """Check and join two arrays (models, beads, 3)."""
        first, second = _checked_sample(a, "A"), _checked_sample(b, "B")
        beads = first.shape[1]
        if second.shape[1] != beads:
            raise InputError(f"sample A has {beads} beads and sample B has {second.shape[1]}")
        weights = _per_bead(weights, beads, "weights")
        return cls(
            np.concatenate([first, second]),
            (len(first), len(second)),
            weights,
            _per_bead(masses, beads, "masses") if masses is not None else weights,
            copies=_checked_copies(copies, weights),
        )

    def keeping(self, a: Indices, b: Indices) -> "Structures":
        """Keep the models with these indices in each sample."""
        coordinates = self.coordinates[np.concatenate([a, self.sizes[0] + b])]
        return replace(self, coordinates=coordinates, sizes=(len(a), len(b)))

    @property
    def matched_copies(self) -> list[Indices]:
        """The groups of copies that are in the selection, all alike."""
        weights = [self.weights[group] for group in self.copies]
        pairs = zip(self.copies, weights, strict=True)
        return [group for group, own in pairs if own.any() and (own == own[0]).all()]

    @cached_property
    def metric(self) -> Metric:
        if copies := self.matched_copies:
            return MatchedRmsd(self.coordinates, self.weights, copies, superposed=self.superposed)
        return Rmsd(self.coordinates, self.weights, superposed=self.superposed)

    @cached_property
    def still(self) -> Mask:
        """The beads that are at the same place in all models."""
        return np.ptp(self.coordinates, axis=0).max(axis=1) < STILL

    def placed(self, models: Indices, reference: Floats) -> Floats:
        """Return models as they are compared with `reference`: relabelled, then superposed."""
        result = self.coordinates[models]
        if self.matched_copies and isinstance(self.metric, MatchedRmsd):
            result = self.metric.relabel(result, reference)
        if self.superposed:
            for part in batches(*result.shape[:2]):
                result[part] = superpose(result[part], reference, self.weights)
        return result

    def radii_of_gyration(self) -> Floats:
        """Return the weighted radius of gyration of each model's selection."""
        shares, radii = self.weights / self.weights.sum(), np.empty(len(self.coordinates))
        for part in batches(*self.coordinates.shape[:2]):
            centred = self.coordinates[part] - (shares @ self.coordinates[part])[:, None]
            radii[part] = np.sqrt(np.einsum("mbi,mbi->mb", centred, centred) @ shares)
        return radii

    def probe(self, most: int) -> "Structures":
        """Keep at most so many evenly spaced models of each sample."""
        return self.keeping(*(evenly_spaced(size, most) for size in self.sizes))


Models = Structures | Metric


def metric_of(models: Models) -> Metric:
    """Return the distances among structures, or among models known by nothing else."""
    return models.metric if isinstance(models, Structures) else models


def fluctuation(models: Floats, weights: Floats) -> float:
    """Return the weighted RMSF of models about their mean, as they stand."""
    mean, squares = models.mean(axis=0, dtype=np.float64), np.zeros(len(weights))
    for part in batches(*models.shape[:2]):
        deviations = models[part] - mean
        squares += np.einsum("mbi,mbi->b", deviations, deviations)
    return float(np.sqrt(squares @ weights / (len(models) * weights.sum())))


def _checked_sample(models: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(models)
        array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"sample {name} is not an array (models, beads, 3) of numbers") from None
    if array.size == 0:
        raise InputError(f"sample {name} is empty")
    if array.ndim != 3 or array.shape[2] != 3:
        raise InputError(
            f"sample {name} has shape {array.shape}, not (models, beads, 3); "
            "models that are not structures need a distance function"
        )
    if not -MAX_COORDINATE < array.min() <= array.max() < MAX_COORDINATE:
        model, bead, axis = np.argwhere(~(np.abs(array) < MAX_COORDINATE))[0]
        raise InputError(
            f"sample {name}: bead {bead} of model {model} (counting from 0) has the coordinate "
            f"{array[model, bead, axis]}; coordinates must be finite, not NaN"
        )
    return array


def _per_bead(values: ArrayLike | None, beads: int, name: str) -> Floats:
    array = np.ones(beads) if values is None else np.asarray(values, np.float64)
    if array.shape != (beads,) or not (array.min() >= 0 and 0 < array.sum() < np.inf):
        raise InputError(f"the {name} must be {beads} numbers, none negative and not all zero")
    return array


def _checked_copies(copies: Sequence[ArrayLike], weights: Floats) -> list[Indices]:
    groups = [np.asarray(group, np.intp) for group in copies]
    if any(group.ndim != 2 or len(group) < 2 or not group.size for group in groups):
        raise InputError("a group of copies must be two or more equally long lists of beads")
    beads = np.concatenate([np.empty(0, np.intp), *groups], axis=None)
    if len(np.intersect1d(beads, np.arange(len(weights)))) != len(beads):
        raise InputError("the beads of copies must exist, and each may be in one copy only")
    if any((weights[group] != weights[group[0]]).any() for group in groups):
        raise InputError("copies that may swap places must be selected and weighted alike")
    return groups
