"""Test 4: localisation densities, and their correlation between the samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.distances import Indices
from ensemblage.exhaustiveness.settings import Conventions
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.lanes.jit import kernel

MAX_VOXELS = 2**21  # 8 MB a map; past this the resolution is made coarser
REACH = 3.5  # standard deviations; the Gaussian holds 99.9% of its mass within
_STRETCH = 2048  # voxels blurred at once, which stay in the cache


class Densities(NamedTuple):
    """Mean mass per Å³ in each sample. Voxel (i, j, k) is centred on origin + voxel × (i, j, k)."""

    values: NDArray[np.float32]  # (2, x, y, z)
    sizes: tuple[int, int]
    origin: Floats
    voxel: float

    @property
    def pooled(self) -> NDArray[np.float32]:
        """The density of both samples together."""
        shares = np.array(self.sizes, np.float32) / sum(self.sizes)
        return shares[0] * self.values[0] + shares[1] * self.values[1]

    @property
    def correlation(self) -> float:
        """The overlap about zero, as Chimera's `measure correlation` gives it."""
        flat = self.values.reshape(2, -1)
        (first, both), (_, second) = (flat @ flat.T).astype(float)
        return min(1.0, float(both / np.sqrt(first * second)))


@kernel
def _deposit(
    models: Floats, beads: Indices, masses: Floats, origin: Floats, voxel: float, out: Floats
) -> None:
    """Share each bead's mass among the eight voxels around it, which keeps its centre."""
    for model in models:
        for bead in beads:
            x = (model[bead, 0] - origin[0]) / voxel
            y = (model[bead, 1] - origin[1]) / voxel
            z = (model[bead, 2] - origin[2]) / voxel
            for i in range(int(x), int(x) + 2):
                for j in range(int(y), int(y) + 2):
                    share = masses[bead] * (1 - abs(x - i)) * (1 - abs(y - j))
                    for k in range(int(z), int(z) + 2):
                        out[i, j, k] += share * (1 - abs(z - k))


@kernel
def _convolve(source: Floats, taps: Floats, stride: int, out: Floats) -> None:
    """Blur a flattened map along the axis with this stride. Its margins must be empty."""
    reach = len(taps) // 2 * stride
    for start in range(0, len(out), _STRETCH):
        stop = min(start + _STRETCH, len(out))
        for i in range(start, stop):
            out[np.uint64(i)] = 0
        for tap in range(len(taps)):
            shift, weight = tap * stride - reach, taps[tap]
            first = max(start, -shift)
            values, sums = source[first + shift :], out[first:]
            for i in range(min(stop, len(out) - shift) - first):
                sums[i] += weight * values[i]


class Localisation:
    """The densities of any beads of one cluster, whose models share a frame, sample A first."""

    def __init__(
        self, models: Floats, first_size: int, masses: Floats, resolution: float, rules: Conventions
    ) -> None:
        self._samples, self._masses = np.split(models, [first_size]), masses
        self._low, self._high = models.min(axis=0), models.max(axis=0)
        # In voxels². Sharing among voxels spreads each bead by a variance of 1/6 already.
        variance = (rules.blur * rules.voxels_per_resolution) ** 2 - 1 / 6
        self._margin = int(np.ceil(REACH * np.sqrt(variance)))
        taps = np.exp(-0.5 * np.arange(-self._margin, self._margin + 1) ** 2 / variance)
        self._taps = (taps / taps.sum()).astype(np.float32)
        self._voxels_per_resolution = rules.voxels_per_resolution
        self._resolution = resolution

    def _box(self, beads: Indices, voxel: float) -> tuple[Floats, Indices]:
        first = np.floor(self._low[beads].min(axis=0).astype(float) / voxel) - self._margin
        last = np.ceil(self._high[beads].max(axis=0).astype(float) / voxel) + self._margin
        return first * voxel, last - first + 1

    def resolution(self, beads: Indices) -> float:
        """Return the resolution asked for, or the finest at which these beads fit in a map."""
        resolution = self._resolution
        while self._box(beads, resolution / self._voxels_per_resolution)[1].prod() > MAX_VOXELS:
            resolution *= 1.05
        return resolution

    def densities(self, beads: Indices) -> Densities:
        """Blur the beads' positions in each sample."""
        voxel = self.resolution(beads) / self._voxels_per_resolution
        origin, shape = self._box(beads, voxel)
        values = np.empty((2, *shape.astype(int)), np.float32)
        for models, density in zip(self._samples, values, strict=True):
            masses, total = self._masses / (len(models) * voxel**3), np.zeros(density.shape)
            _deposit(models, beads, masses, origin, voxel, total)
            spare, result = total.astype(np.float32).ravel(), density.ravel()
            _convolve(spare, self._taps, 1, result)
            _convolve(result, self._taps, density.shape[2], spare)
            _convolve(spare, self._taps, density[0].size, result)
        return Densities(values, (len(self._samples[0]), len(self._samples[1])), origin, voxel)
