"""Weighted RMSD between blocks of models, as one matrix product and a vectorised rotation solve.

Models are stored as float32 deviations from their mean structure, after superposition if there is
any. Rounding errors then scale with the spread of the ensemble, not with the size of the molecule
or its distance from the origin. Pairs too close for that are multiplied again in float64.

The beads of a rigid body span only four dimensions of the space of beads, however many there are.
Where models are made of such bodies, the products run over a basis of that smaller space.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ensemblage.exhaustiveness.distances import Indices, batches, evenly_spaced
from ensemblage.exhaustiveness.overlap import (
    MAX_NEWTON_STEPS,
    ROOT_TOLERANCE,
    collinear_overlap,
    invariants,
    is_collinear,
    newton_step,
)
from ensemblage.exhaustiveness.superpose import Floats, superpose
from ensemblage.lanes.jit import inline, kernel

# Float32 products err by up to 1.5e-6 of the two squared deviations. An RMSD above this multiple
# of their sum (in 1/Å) is therefore right to 0.0004 Å.
TRUSTED_RMSD = 2e-3
_CHUNK = 64  # pairs solved together; they share the count of Newton steps
_DOUBTFUL = -1.0
_PROBE = 96  # models that stand for the ensemble in choosing the origin, basis and float type
_OUTSIDE_BASIS = 5e-5  # Å; a model may lose this much to the basis, which is float32 rounding


@inline
def _root_or_doubt(squared: float, spread: float) -> np.float32:
    floor = TRUSTED_RMSD * spread
    root = np.sqrt(np.float32(squared if squared > 0 else 0.0))
    return np.float32(_DOUBTFUL) if root < floor else root


@kernel
def _fixed_rmsds(
    products: Floats, rows: Floats, columns: Floats, caution: float, out: NDArray[np.float32]
) -> None:
    for i in range(len(rows)):
        own = rows[i]
        for j in range(len(columns)):
            spread = own + columns[j]
            out[i, j] = _root_or_doubt(spread - 2.0 * products[i, j], caution * spread)


@kernel
def _superposed_rmsds(
    products: Floats,
    rows: Floats,
    columns: Floats,
    caution: float,
    work: Floats,
    out: NDArray[np.float32],
) -> None:
    """Solve `products` (chunk, 3, row, chunk, 3 × column), given the models' moments.

    Flat indices at constant distances let LLVM prove that the arrays do not overlap.
    """
    n = _CHUNK
    for i in range(len(rows)):
        r = rows[i]
        own = (r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10])
        for chunk in range(len(columns)):
            x = products[i // n, 0, i % n, chunk]
            y = products[i // n, 1, i % n, chunk]
            z = products[i // n, 2, i % n, chunk]
            c = columns[chunk]
            for j in range(n):
                covariance = (
                    own[0] + c[j] + x[j],
                    own[1] + c[3 * n + j] + x[n + j],
                    own[2] + c[6 * n + j] + x[2 * n + j],
                    own[3] + c[n + j] + y[j],
                    own[4] + c[4 * n + j] + y[n + j],
                    own[5] + c[7 * n + j] + y[2 * n + j],
                    own[6] + c[2 * n + j] + z[j],
                    own[7] + c[5 * n + j] + z[n + j],
                    own[8] + c[8 * n + j] + z[2 * n + j],
                )
                work[2 * n + j], work[3 * n + j], work[4 * n + j] = invariants(covariance)
            collinear = False
            for j in range(n):
                work[j] = work[n + j] = 0.5 * (own[9] + c[9 * n + j])  # the root if MSD were 0
                collinear |= is_collinear(work[2 * n + j], work[4 * n + j])
            for _ in range(MAX_NEWTON_STEPS):
                moving = False
                for j in range(n):
                    step = newton_step(
                        work[j], work[n + j], work[2 * n + j], work[3 * n + j], work[4 * n + j]
                    )
                    work[j] -= step
                    work[n + j] = step
                    moving |= step > ROOT_TOLERANCE * work[j]
                if not moving:
                    break
            for j in range(n if collinear else 0):
                if is_collinear(work[2 * n + j], work[4 * n + j]):
                    work[j] = collinear_overlap(work[2 * n + j], work[4 * n + j])
            result = out[i, chunk * n :]
            for j in range(n):
                squared = own[9] + c[9 * n + j] - 2 * work[j]
                result[j] = _root_or_doubt(squared, caution * (own[10] + c[10 * n + j]))


def _small_basis(models: Floats) -> Floats | None:
    """Find orthonormal columns that span the rows of `models` (models, 3, beads), if few do."""
    rows = models.reshape(-1, models.shape[-1])
    spectrum = np.linalg.eigvalsh(rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows)
    rank = max(1, int(np.sum(spectrum > _OUTSIDE_BASIS**2 * len(models) / 4)))
    if rank > 0.75 * len(spectrum):
        return None
    return np.linalg.svd(rows, full_matrices=False).Vh[:rank].T


class Rmsd:
    """RMSDs among `coordinates` (models, beads, 3); beads of zero weight are ignored."""

    def __init__(self, coordinates: Floats, weights: Floats, *, superposed: bool) -> None:
        self.count = len(coordinates)
        self._superposed = superposed
        beads = np.flatnonzero(weights)
        shares = weights[beads] / weights.sum()
        probe = evenly_spaced(self.count, _PROBE)
        some = coordinates[probe].take(beads, axis=1).astype(np.float64)
        mean = (superpose(some, some[0], shares) if superposed else some).mean(axis=0)
        centre = shares @ mean

        def scaled(models: Floats) -> Floats:
            models = superpose(models, mean, shares) if superposed else models
            return (models - centre).transpose(0, 2, 1) * np.sqrt(shares)

        origin = (mean - centre).T * np.sqrt(shares)
        for basis in (_small_basis(np.concatenate([scaled(some), origin[None]])), None):
            parts = batches(self.count, coordinates.shape[1])
            models = (coordinates[part].take(beads, axis=1).astype(np.float64) for part in parts)
            if self._store(map(scaled, models), origin, basis):
                break

        # Tight modes far apart would send nearly every block round twice.
        doubtful = np.triu(self._solve(probe, probe, np.float32) < 0, 1).sum()
        self._dtype = np.float64 if doubtful > len(probe) // 8 else np.float32

    def _store(self, parts: Iterable[Floats], origin: Floats, basis: Floats | None) -> bool:
        """Keep the deviations from `origin`; give up if a model does not fit the basis."""
        origin = origin if basis is None else origin @ basis
        chunks = -(-self.count // _CHUNK)
        self._deviations = np.zeros((chunks, 3, _CHUNK, origin.shape[1]), np.float32)
        # Per model: its share of a pair's covariance (9), its squared size, its squared deviation.
        self._moments = np.empty((self.count, 11))
        done = 0
        for models in parts:
            if basis is not None:
                whole = models.reshape(-1, len(basis))
                models = (whole @ basis).reshape(len(models), 3, -1)
                lost = (whole - models.reshape(len(whole), -1) @ basis.T).reshape(len(models), -1)
                if np.linalg.norm(lost, axis=1).max() > _OUTSIDE_BASIS:
                    return False
            indices = done + np.arange(len(models))
            done += len(models)
            rounded = (models - origin).astype(np.float32).astype(np.float64)
            self._deviations[indices // _CHUNK, :, indices % _CHUNK] = rounded
            half = rounded @ origin.T + 0.5 * origin @ origin.T
            spread = np.einsum("mib,mib->m", rounded, rounded)
            size = 2 * np.trace(half, axis1=1, axis2=2) + spread
            self._moments[indices] = np.column_stack([half.reshape(-1, 9), size, spread])
        return True

    def block(self, rows: Indices, columns: Indices) -> NDArray[np.float32]:
        """Return the RMSD of each of the models `rows` from each of the models `columns`.

        A single pair is worked out to the last digit.
        """
        single = len(rows) == len(columns) == 1
        result = self._solve(rows, columns, np.float64 if single else self._dtype)
        if result.min() < 0:
            result[rows[:, None] == columns] = 0
            doubtful = result < 0
            if doubtful.any():
                i, j = np.flatnonzero(doubtful.any(axis=1)), np.flatnonzero(doubtful.any(axis=0))
                result[np.ix_(i, j)] = self._solve(rows[i], columns[j], np.float64)
        return result

    def _solve(self, rows: Indices, columns: Indices, dtype: DTypeLike) -> NDArray[np.float32]:
        solve = self._solve_superposed if self._superposed else self._solve_fixed
        return solve(rows, columns, dtype, float(dtype == np.float32))

    def _solve_fixed(
        self, rows: Indices, columns: Indices, dtype: DTypeLike, caution: float
    ) -> NDArray[np.float32]:
        left, right = (
            self._deviations[side // _CHUNK, :, side % _CHUNK].reshape(len(side), -1)
            for side in (rows, columns)
        )
        products = np.matmul(left, right.T, dtype=dtype)
        out = np.empty(products.shape, np.float32)
        _fixed_rmsds(products, self._moments[rows, 10], self._moments[columns, 10], caution, out)
        return out

    def _solve_superposed(
        self, rows: Indices, columns: Indices, dtype: DTypeLike, caution: float
    ) -> NDArray[np.float32]:
        left, right = _whole_chunks(rows), _whole_chunks(columns)
        products = np.matmul(self._panel(left), self._panel(right).T, dtype=dtype)
        out = np.empty((len(rows), right.size), np.float32)
        _superposed_rmsds(
            products.reshape(len(left), 3, _CHUNK, len(right), -1),
            self._moments[rows],
            np.ascontiguousarray(self._moments[right].transpose(0, 2, 1)).reshape(len(right), -1),
            caution,
            np.empty(5 * _CHUNK),
            out,
        )
        return out[:, : len(columns)]

    def _panel(self, chunks: Indices) -> NDArray[np.float32]:
        """Return models as rows (chunk, axis, model), without a copy if they are stored so."""
        first = chunks[0, 0] // _CHUNK
        if (chunks.ravel() == np.arange(first * _CHUNK, first * _CHUNK + chunks.size)).all():
            panel = self._deviations[first : first + len(chunks)]
        else:
            chunk, place = np.divmod(chunks[:, None, :], _CHUNK)
            panel = self._deviations[chunk, np.arange(3)[:, None], place]
        return panel.reshape(-1, panel.shape[-1])


def _whole_chunks(models: Indices) -> Indices:
    """Arrange indices as (chunks, _CHUNK), repeating some to fill the last."""
    spare = -len(models) % _CHUNK
    return (np.append(models, models[:1].repeat(spare)) if spare else models).reshape(-1, _CHUNK)
