"""Weighted least-squares superposition of a batch of models (Kabsch 1976)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]

MEAN_TOLERANCE = 1e-5  # Å; a hundredth of the last digit of a PDB file
MEAN_ITERATIONS = 50  # ordinary ensembles need fewer than ten


class RigidMotions(NamedTuple):
    """One motion per model: x ↦ x @ rotation + translation."""

    rotations: Floats  # (models, 3, 3)
    translations: Floats  # (models, 3)

    def apply(self, models: Floats) -> Floats:
        """Move `models` (models, points, 3); the result is float64."""
        return models @ self.rotations + self.translations[:, None, :]


def _shares(count: int, weights: ArrayLike | None, subset: ArrayLike | None) -> Floats:
    """Weights that sum to one, and are zero outside the subset."""
    shares = np.zeros(count)
    chosen = slice(None) if subset is None else np.asarray(subset)
    shares[chosen] = 1.0 if weights is None else np.asarray(weights)[chosen]
    if not shares.sum() > 0:
        raise ValueError("there are no points to superpose on")
    return shares / shares.sum()


def fit(
    models: Floats,
    reference: Floats,
    weights: ArrayLike | None = None,
    subset: ArrayLike | None = None,
) -> RigidMotions:
    """Find the motions that bring `models` (models, points, 3) closest to `reference` (points, 3).

    `weights` has one value per point. `subset`, a mask or indices, names the points that count;
    the others may be NaN.
    """
    shares = _shares(models.shape[1], weights, subset)
    used = shares > 0
    if not used.all():
        models, reference, shares = models[:, used], reference[used], shares[used]
    target = shares @ reference
    # The reference is centred, so the models' own centres drop out of the covariance.
    covariances = models.transpose(0, 2, 1) @ (shares[:, None] * (reference - target))
    left, _, right = np.linalg.svd(covariances)
    left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]  # never a mirror image
    rotations = left @ right
    return RigidMotions(rotations, target - np.einsum("mi,mij->mj", shares @ models, rotations))


def superpose(
    models: Floats,
    reference: Floats,
    weights: ArrayLike | None = None,
    subset: ArrayLike | None = None,
) -> Floats:
    """Return `models` moved onto `reference`; the arguments are those of `fit`."""
    return fit(models, reference, weights, subset).apply(models)


def superpose_on_mean(
    models: Floats, weights: ArrayLike | None = None, subset: ArrayLike | None = None
) -> tuple[Floats, Floats]:
    """Superpose models on their own mean, iterated from the first. Return them and the mean."""
    mean = models[0]
    for _ in range(MEAN_ITERATIONS):
        moved = superpose(models, mean, weights, subset)
        previous, mean = mean, moved.mean(axis=0)
        if rmsd(mean, previous, weights, subset) < MEAN_TOLERANCE:
            break
    return moved, mean


def rmsd(
    models: Floats,
    reference: Floats,
    weights: ArrayLike | None = None,
    subset: ArrayLike | None = None,
) -> Floats:
    """Weighted RMSD of one model or a batch from `reference`, as they stand."""
    shares = _shares(models.shape[-2], weights, subset)
    used = shares > 0
    differences = (models - reference)[..., used, :]
    return np.sqrt(np.einsum("...pi,...pi->...p", differences, differences) @ shares[used])
