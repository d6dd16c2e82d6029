"""Residual dipolar couplings: Gaussian about D = scale · uᵀSu, with one tensor S per medium.

S is in Hz of the medium's reference set.
"""

from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.geometry import add_to, dot, squared
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    LaneArray64,
    accumulate,
    broadcast,
    load,
    load_triple,
    rows,
    sqrt,
    store,
)
from ensemblage.model.mixture import Errors, GaussianMixture, Inliers, mixed, scale_of, tamed
from ensemblage.model.nuisance import draw_linear, normal_prior
from ensemblage.model.observations import DipolarCouplings, Measurements
from ensemblage.model.residuals import Residuals
from ensemblage.model.tensors import (
    COLUMNS,
    ELEMENTS,
    add_moments,
    load_tensor,
    store_harmonics,
    tensors,
)
from ensemblage.model.term import Term, Values
from ensemblage.model.workspace import (
    ORIENTATIONS,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    each_row,
    members,
)
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Molecule

SIGMA_RANGE = (0.05, 2.0)
"""As shares of a set's root mean square, so roughly Q. The first pins a bond to about 1.5°."""
TENSOR_DEVIATION = 2.0
"""The prior's, of each coefficient, in root mean squares of the reference set."""
SCALE_DEVIATION = 3.0
"""The prior's, in units of the ratio of a set's root mean square to that of the reference."""
TYPICAL_DISTANCE = 2.5
"""Å: where r⁻³ counts as 1 in a set that has no rigid pair to go by."""
FEWEST_FOR_REFERENCE = 10
"""N–H couplings are the reference, as is usual, if there are enough to fix a tensor's size."""

_SMALLEST_SIZE = 0.01  # Hz, so that a set of zeros still has a range for σ.
_CORE = 1e-6  # Å², so that coincident atoms stay finite.


class _Table(NamedTuple):
    scopes: RaggedIndices
    atoms: Indices
    dataset: Indices
    flexible: np.ndarray
    amplitude: LaneArray32
    errors: Errors
    parameters: LaneArray32
    """The tensor, then a scale and a σ per data set, then any shares of outliers."""
    predicted: LaneArray32
    columns: LaneArray32


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    positions, parameters, columns = workspace.pose.positions, table.parameters, table.columns
    by_x, by_y, by_z = load_tensor(parameters)
    dataset, scale = 0, scale_of(table.errors, parameters, 0)
    for restraint in members(table.scopes, scope):
        if table.dataset[restraint] != dataset:
            dataset = table.dataset[restraint]
            scale = scale_of(table.errors, parameters, dataset)
        first, second = table.atoms[restraint, 0], table.atoms[restraint, 1]
        apart = load_triple(positions, first) - load_triple(positions, second)
        inverse = 1.0 / sqrt(squared(apart) + _CORE)
        u, size, power = apart * inverse, broadcast(table.amplitude[restraint]), 2.0
        if table.flexible[restraint]:
            size, power = size * inverse * inverse * inverse, 5.0
        row = COLUMNS * restraint
        store_harmonics(columns, row, u, size)
        size = size * load(parameters, ELEMENTS + 2 * dataset)
        image = (by_x * u.x + by_y * u.y + by_z * u.z) * size
        coupling = dot(image, u)
        store(table.predicted, restraint, coupling)
        error = coupling - load(columns, row + ELEMENTS)
        energy, inlier = mixed(table.errors, restraint, scale, 0.5 * error * error)
        weight = workspace.strength[ORIENTATIONS] * table.errors.weight[restraint]
        accumulate(workspace.energy, ORIENTATIONS, energy * weight)
        if scope == WITH_GRADIENT:
            pull = error * inlier * scale.precision * weight
            slope = (image * 2.0 - u * (coupling * power)) * (pull * inverse)
            add_to(workspace.position_gradient, first, slope)
            add_to(workspace.position_gradient, second, -slope)


@kernel
def _misfits(
    columns: LaneArray32, dataset: Indices, parameters: LaneArray32, found: LaneArray32
) -> None:
    for restraint in range(len(dataset)):
        row, coupling = COLUMNS * restraint, broadcast(0.0)
        for i in range(ELEMENTS):
            coupling = coupling + load(columns, row + i) * load(parameters, i)
        coupling = coupling * load(parameters, ELEMENTS + 2 * dataset[restraint])
        error = coupling - load(columns, row + ELEMENTS)
        store(found, restraint, 0.5 * error * error)


def _projected(parameters: LaneArray32, moments: LaneArray64) -> tuple[Values, Values]:
    """Return per data set the weighted sums of (uᵀSu)², and of uᵀSu times the measurement."""
    tensor = parameters[:ELEMENTS].astype(float)
    projected = np.einsum("ir,sijr->sjr", tensor, moments[:, :ELEMENTS])
    return (projected[:, :ELEMENTS] * tensor).sum(axis=1), projected[:, ELEMENTS]


def axial_and_rhombicity(principal: np.ndarray) -> tuple[Values, Values]:
    """Return Da and R of D = Da[3cos²θ − 1 + (3R/2)sin²θ cos 2φ] from (..., 3) eigenvalues of S."""
    x, y, z = np.moveaxis(np.take_along_axis(principal, abs(principal).argsort(), -1), -1, 0)
    return z / 2, np.divide(2 * (x - y), 3 * z, out=np.zeros_like(z), where=z != 0)


def distance_factors(atoms: Indices, molecule: Molecule) -> tuple[np.ndarray, Values]:
    """Tell which pairs of a set can change length, and what multiplies r⁻³ (or 1, if rigid)."""
    count = len(molecule.atom_names)
    bonded = sparse.csr_array((np.ones(len(molecule.bonds)), molecule.bonds.T), (count, count))
    bonded = bonded + bonded.T + sparse.eye_array(count)
    within_two_bonds = bonded[atoms[:, 0]].multiply(bonded[atoms[:, 1]]).sum(axis=1) > 0
    rigid = within_two_bonds | np.equal(*molecule.group_of[atoms.T])
    standard = lengths(molecule.coordinates, atoms)
    unit = np.median(standard[rigid]) if rigid.any() else TYPICAL_DISTANCE
    return ~rigid, (unit / np.where(rigid, standard, 1)) ** 3


def _reference(datasets: list[DipolarCouplings], molecule: Molecule) -> int:
    def merit(index: int) -> tuple[bool, float]:
        data = datasets[index]
        amide = {molecule.elements[atom] for atom in data.atoms[0]} == {"N", "H"}
        return amide and data.weight.sum() >= FEWEST_FOR_REFERENCE, data.weight.sum()

    return max(range(len(datasets)), key=merit)


def _size(values: Values, data: Measurements) -> float:
    return max(np.sqrt(np.average(values**2, weights=data.weight)), _SMALLEST_SIZE)


class Alignment(GaussianMixture):
    """All the data sets of one medium. `predicted` holds the couplings, in Hz as in the files."""

    def __init__(
        self, datasets: list[DipolarCouplings], molecule: Molecule, *, outliers: bool = False
    ) -> None:
        self.reference = _reference(datasets, molecule)
        self.atoms = np.concatenate([data.atoms for data in datasets]).astype(np.int32, order="C")
        factors = [distance_factors(data.atoms, molecule) for data in datasets]
        self.flexible, self.amplitude = map(np.concatenate, zip(*factors, strict=True))
        sizes = np.array(
            [_size(tamed(data.value) if outliers else data.value, data) for data in datasets]
        )
        ratios = sizes / sizes[self.reference]
        self.prior = normal_prior([0.0] * ELEMENTS, TENSOR_DEVIATION * sizes[self.reference])
        self.scale_precision = (SCALE_DEVIATION * ratios) ** -2
        self._scales = slice(ELEMENTS, ELEMENTS + 2 * len(datasets), 2)
        super().__init__(
            datasets,
            np.concatenate([data.value for data in datasets]),
            sizes,
            np.append(np.zeros(ELEMENTS), np.column_stack([ratios, sizes])),
            ELEMENTS + 1 + 2 * np.arange(len(datasets)),
            np.outer(sizes, SIGMA_RANGE),
            outliers=outliers,
        )
        # A Gibbs step needs five numbers per restraint, where `predicted` has room for one.
        self._columns_of: WeakValueDictionary[int, LaneArray32] = WeakValueDictionary()

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        columns = self._columns_of[predicted.ctypes.data] = rows(len(self.value), COLUMNS)
        columns[:, ELEMENTS] = self.value[:, None]
        table = _Table(
            reach.by_points(each_row(self.atoms)),
            self.atoms,
            self.dataset,
            self.flexible,
            self.amplitude.astype(np.float32),
            self.errors,
            parameters,
            predicted,
            columns,
        )
        return Term(_evaluate, table)

    def misfits(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        found = np.empty_like(predicted)
        _misfits(self._columns_of[predicted.ctypes.data], self.dataset, parameters, found)
        return found

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        inliers = Inliers(self, parameters, predicted, exponent, rng)
        columns, sets = self._columns_of[predicted.ctypes.data], len(self.datasets)
        moments = np.zeros((sets, COLUMNS, COLUMNS, LANES))
        add_moments(columns, self.dataset, inliers.weights, moments)
        precision = exponent / np.square(parameters[self.errors.sigma_rows], dtype=float)
        moments *= precision[:, None, None]
        inliers.offer(self._with_new_tensor(parameters, moments, rng))
        if sets > 1:
            inliers.offer(self._with_new_size(parameters, moments, rng))
            inliers.offer(self._with_new_scales(parameters, moments, rng))
        self.draw_errors(parameters, inliers.misfits, exponent, rng)

    def _with_new_tensor(
        self, parameters: LaneArray32, moments: LaneArray64, rng: np.random.Generator
    ) -> LaneArray32:
        stretch, proposal = np.ones(moments[:, 0].shape), parameters.copy()
        stretch[:, :ELEMENTS] = parameters[self._scales, None]
        system = np.einsum("sir,sijr,sjr->rij", stretch, moments, stretch)
        drawn = draw_linear(np.linalg.cholesky(system + self.prior), rng)
        proposal[:ELEMENTS] = drawn[:, :ELEMENTS].T
        return proposal

    def _with_new_scales(
        self, parameters: LaneArray32, moments: LaneArray64, rng: np.random.Generator
    ) -> LaneArray32:
        (square, overlap), proposal = _projected(parameters, moments), parameters.copy()
        variance = 1 / (square + self.scale_precision[:, None])
        scales = overlap * variance + np.sqrt(variance) * rng.standard_normal(square.shape)
        scales[self.reference] = 1
        proposal[self._scales] = scales
        return proposal

    def _with_new_size(
        self, parameters: LaneArray32, moments: LaneArray64, rng: np.random.Generator
    ) -> LaneArray32:
        """Draw a factor, of either sign, for the tensor, by which the other scales are divided.

        That changes only the fit of the reference set. Without this step the other sets would hold
        the tensor at its present size and sign against it.
        """
        proposal = parameters.copy()
        tensor, scales = proposal[:ELEMENTS], proposal[self._scales]
        (square,), (overlap,) = _projected(parameters, moments[self.reference, None])
        variance = 1 / (square + self.prior[0, 0] * np.square(tensor).sum(axis=0))
        factor = overlap * variance + np.sqrt(variance) * rng.standard_normal(LANES)
        # What that proposal leaves out: the Jacobian, and the priors of the scales.
        energy = self.scale_precision @ np.square(scales) - self.scale_precision[self.reference]
        gain = (ELEMENTS - len(scales)) * np.log(abs(factor)) + energy * (1 - factor**-2) / 2
        factor = np.where(-gain < rng.standard_exponential(LANES), factor, 1.0)
        tensor *= factor
        scales /= factor
        scales[self.reference] = 1
        return proposal

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        return self.compared(parameters, predicted.copy())

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        """Give the size of Da, whose sign jumps at a rhombicity of 2/3; `axial` gives the sign."""
        axial, rhombicity = axial_and_rhombicity(np.linalg.eigvalsh(tensors(parameters)))
        shared = {"abs_Da": abs(axial), "rhombicity": rhombicity}
        scales = parameters[self._scales].astype(float)
        reports = [
            {"sigma": sigma, **(shared if index == self.reference else {"scale": scales[index]})}
            for index, sigma in enumerate(parameters[self.errors.sigma_rows].astype(float))
        ]
        return self.with_shares(parameters, reports)

    def axial(self, parameters: LaneArray32) -> float:
        """Return the signed Da of the reference set, from the mean principal values of draws."""
        return float(axial_and_rhombicity(np.linalg.eigvalsh(tensors(parameters)).mean(axis=0))[0])

    def point_estimates(self, parameters: LaneArray32) -> list[dict[str, float]]:
        found = super().point_estimates(parameters)
        found[self.reference]["Da"] = self.axial(parameters)
        return found

    def q_factors(self, predicted: LaneArray32) -> Values:
        """Return (sets, replicas): the root mean square of the errors over that of the data."""
        starts = self.errors.starts[1:-1]
        sets = zip(
            self.datasets, np.split(self.value, starts), np.split(predicted, starts), strict=True
        )
        return np.array(
            [
                np.sqrt(np.average((found - values[:, None]) ** 2, 0, data.weight))
                / _size(values, data)
                for data, values, found in sets
            ]
        )
