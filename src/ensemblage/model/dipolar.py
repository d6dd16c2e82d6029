"""Residual dipolar couplings: Gaussian about D = scale · uᵀSu, with one tensor S per medium.

S is in Hz of the medium's reference set, and is stored as five coefficients of harmonics that are
orthonormal on the sphere. Equal, independent priors on them favour no orientation.
"""

from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from ensemblage.lanes.calls import opened
from ensemblage.lanes.geometry import add_to, dot, squared
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import (
    Indices,
    Rows,
    Sums,
    accumulate,
    load,
    load_triple,
    rows,
    spread,
    sqrt,
    store,
    vector,
)
from ensemblage.model.nuisance import draw_linear, draw_sigma, normal_prior
from ensemblage.model.observations import DipolarCouplings
from ensemblage.model.residuals import Residuals, gaussian_tail
from ensemblage.model.scene import (
    ORIENTATIONS,
    WITH_GRADIENT,
    Lists,
    Reach,
    Scene,
    each_row,
    members,
)
from ensemblage.model.term import Likelihood, Term, Values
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

_ELEMENTS = 5
_COLUMNS = _ELEMENTS + 1  # The harmonics, then the measurement.
_SCALES, _SIGMAS = slice(_ELEMENTS, None, 2), slice(_ELEMENTS + 1, None, 2)
_SMALLEST_SIZE = 0.01  # Hz, so that a set of zeros still has a range for σ.
_AXIAL, _MIXED = 5**0.5 / 2, 15**0.5 / 2
_CORE = 1e-6  # Å², so that coincident atoms stay finite.


class _Table(NamedTuple):
    scopes: Lists
    atoms: Indices
    dataset: Indices
    flexible: np.ndarray
    amplitude: Rows
    weight: Rows
    parameters: Rows
    """The tensor, then a scale and a σ per data set."""
    predicted: Rows
    columns: Rows


@kernel
def _evaluate(table: _Table, scene: Scene, scope: int) -> None:
    table = opened(table)
    positions, parameters, columns = scene.pose.positions, table.parameters, table.columns
    axial, rhombic = load(parameters, 0) * _AXIAL, load(parameters, 1) * _MIXED
    xy, xz = load(parameters, 2) * _MIXED, load(parameters, 3) * _MIXED
    yz = load(parameters, 4) * _MIXED
    by_x, by_y = vector(rhombic - axial, xy, xz), vector(xy, -rhombic - axial, yz)
    by_z = vector(xz, yz, 2.0 * axial)
    for restraint in members(table.scopes, scope):
        first, second = table.atoms[restraint, 0], table.atoms[restraint, 1]
        apart = load_triple(positions, first) - load_triple(positions, second)
        inverse = 1.0 / sqrt(squared(apart) + _CORE)
        u, size, power = apart * inverse, spread(table.amplitude[restraint]), 2.0
        if table.flexible[restraint]:
            size, power = size * inverse * inverse * inverse, 5.0
        row = _COLUMNS * restraint
        store(columns, row, size * _AXIAL * (3.0 * u.z * u.z - 1.0))
        store(columns, row + 1, size * _MIXED * (u.x * u.x - u.y * u.y))
        store(columns, row + 2, size * (2 * _MIXED) * u.x * u.y)
        store(columns, row + 3, size * (2 * _MIXED) * u.x * u.z)
        store(columns, row + 4, size * (2 * _MIXED) * u.y * u.z)
        own = _ELEMENTS + 2 * table.dataset[restraint]
        size, sigma = size * load(parameters, own), load(parameters, own + 1)
        image = (by_x * u.x + by_y * u.y + by_z * u.z) * size
        coupling = dot(image, u)
        store(table.predicted, restraint, coupling)
        error = coupling - load(columns, row + _ELEMENTS)
        pull = error * (scene.strength[ORIENTATIONS] * table.weight[restraint]) / (sigma * sigma)
        accumulate(scene.energy, ORIENTATIONS, 0.5 * pull * error)
        if scope == WITH_GRADIENT:
            slope = (image * 2.0 - u * (coupling * power)) * (pull * inverse)
            add_to(scene.by_position, first, slope)
            add_to(scene.by_position, second, -slope)


@kernel
def _add_moments(columns: Rows, dataset: Indices, weight: Rows, moments: Sums) -> None:
    """Sum the products of the columns, per data set, into (sets, columns, columns)."""
    for restraint in range(len(dataset)):
        for i in range(_COLUMNS):
            weighted = load(columns, _COLUMNS * restraint + i) * weight[restraint]
            for j in range(_COLUMNS):
                cell = (_COLUMNS * dataset[restraint] + i) * _COLUMNS + j
                accumulate(moments, cell, weighted * load(columns, _COLUMNS * restraint + j))


def tensors(parameters: Rows | Values) -> Values:
    """Return S as (replicas, 3, 3), from the first five rows."""
    axial, rhombic, xy, xz, yz = parameters[:_ELEMENTS] * np.array([[_AXIAL]] + [[_MIXED]] * 4)
    matrix = [[rhombic - axial, xy, xz], [xy, -rhombic - axial, yz], [xz, yz, 2 * axial]]
    return np.moveaxis(np.array(matrix), 2, 0)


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


class Alignment(Likelihood):
    """All the data sets of one medium. `predicted` holds the couplings, in Hz as in the files."""

    def __init__(self, datasets: list[DipolarCouplings], molecule: Molecule) -> None:
        self.datasets = tuple(datasets)
        self.reference = _reference(datasets, molecule)
        self.atoms = np.concatenate([data.atoms for data in datasets]).astype(np.int32, order="C")
        self.value = np.concatenate([data.value for data in datasets])
        self.weight = np.concatenate([data.weight for data in datasets], dtype=np.float32)
        self.dataset = np.repeat(np.arange(len(datasets), dtype=np.int32), [*map(len, datasets)])
        factors = [distance_factors(data.atoms, molecule) for data in datasets]
        self.flexible, self.amplitude = map(np.concatenate, zip(*factors, strict=True))
        self.counts = np.bincount(self.dataset, self.weight)
        self.squares = np.bincount(self.dataset, self.weight * self.value**2)
        self.sizes = np.maximum(np.sqrt(self.squares / self.counts), _SMALLEST_SIZE)
        ratios = self.sizes / self.sizes[self.reference]
        self.prior = normal_prior([0.0] * _ELEMENTS, TENSOR_DEVIATION * self.sizes[self.reference])
        self.scale_precision = (SCALE_DEVIATION * ratios) ** -2
        self.initial = np.append(np.zeros(_ELEMENTS), np.column_stack([ratios, self.sizes]))
        # A Gibbs step needs five numbers per restraint, where `predicted` has room for one.
        self._columns_of: WeakValueDictionary[int, Rows] = WeakValueDictionary()

    def term(self, reach: Reach, parameters: Rows, predicted: Rows) -> Term:
        columns = self._columns_of[predicted.ctypes.data] = rows(len(self.value), _COLUMNS)
        columns[:, _ELEMENTS] = self.value[:, None]
        table = _Table(
            reach.by_points(each_row(self.atoms)),
            self.atoms,
            self.dataset,
            self.flexible,
            self.amplitude.astype(np.float32),
            self.weight,
            parameters,
            predicted,
            columns,
        )
        return Term(_evaluate, table)

    def normalisation(self, parameters: Rows) -> Values:
        return self.counts @ np.log(np.sqrt(2 * np.pi) * parameters[_SIGMAS].astype(float))

    def resample(
        self, parameters: Rows, predicted: Rows, exponent: Values, rng: np.random.Generator
    ) -> None:
        moments = np.zeros((len(self.counts), _COLUMNS, _COLUMNS, LANES))
        _add_moments(self._columns_of[predicted.ctypes.data], self.dataset, self.weight, moments)
        precision = exponent / np.square(parameters[_SIGMAS], dtype=float)
        stretch = np.ones((len(self.counts), _COLUMNS, LANES))
        stretch[:, :_ELEMENTS] = parameters[_SCALES, None]
        system = np.einsum("sir,sijr,sjr->rij", stretch * precision[:, None], moments, stretch)
        tensor = draw_linear(np.linalg.cholesky(system + self.prior), rng)[:, :_ELEMENTS].T

        projected = np.einsum("ir,sijr->sjr", tensor, moments[:, :_ELEMENTS])
        square, overlap = (projected[:, :_ELEMENTS] * tensor).sum(axis=1), projected[:, _ELEMENTS]
        own = (
            np.array([square[self.reference], overlap[self.reference]]) * precision[self.reference]
        )
        factor = self._draw_factor(tensor, parameters[_SCALES], own[0], own[1], rng)
        square, overlap = square * factor**2, overlap * factor
        variance = 1 / (square * precision + self.scale_precision[:, None])
        scales = overlap * precision * variance + np.sqrt(variance) * rng.standard_normal(
            square.shape
        )
        scales[self.reference] = 1
        parameters[:_ELEMENTS], parameters[_SCALES] = tensor * factor, scales

        chi_squared = self.squares[:, None] + scales * (scales * square - 2 * overlap)
        relative = (exponent * chi_squared / self.sizes[:, None] ** 2).ravel()
        shares = draw_sigma(np.outer(self.counts, exponent).ravel(), relative, SIGMA_RANGE, rng)
        parameters[_SIGMAS] = shares.reshape(-1, LANES) * self.sizes[:, None]

    def _draw_factor(
        self,
        tensor: Values,
        scales: Rows,
        square: Values,
        overlap: Values,
        rng: np.random.Generator,
    ) -> Values:
        """Draw a factor, of either sign, for the tensor, by which the other scales are divided.

        That changes only the fit of the reference set. Without this step the other sets would hold
        the tensor at its present size and sign against it.
        """
        variance = 1 / (square + self.prior[0, 0] * np.square(tensor).sum(axis=0))
        factor = overlap * variance + np.sqrt(variance) * rng.standard_normal(LANES)
        # What that proposal leaves out: the Jacobian, and the priors of the scales.
        energy = self.scale_precision @ np.square(scales) - self.scale_precision[self.reference]
        gain = (_ELEMENTS - len(scales)) * np.log(abs(factor)) + energy * (1 - factor**-2) / 2
        return np.where(-gain < rng.standard_exponential(LANES), factor, 1.0)

    def residuals(self, parameters: Rows, predicted: Rows) -> Residuals:
        misfit, sigmas = predicted - self.value[:, None], parameters[_SIGMAS][self.dataset]
        return Residuals(predicted.copy(), misfit, gaussian_tail(misfit, sigmas))

    def report(self, parameters: Rows) -> list[dict[str, Values]]:
        """Give the size of Da, whose sign jumps at a rhombicity of 2/3; `axial` gives the sign."""
        axial, rhombicity = axial_and_rhombicity(np.linalg.eigvalsh(tensors(parameters)))
        shared = {"abs_Da": abs(axial), "rhombicity": rhombicity}
        scales, sigmas = parameters[_SCALES].astype(float), parameters[_SIGMAS].astype(float)
        return [
            {"sigma": sigma, **(shared if index == self.reference else {"scale": scales[index]})}
            for index, sigma in enumerate(sigmas)
        ]

    def axial(self, parameters: Rows) -> float:
        """Return the signed Da of the reference set, from the mean principal values of draws."""
        return float(axial_and_rhombicity(np.linalg.eigvalsh(tensors(parameters)).mean(axis=0))[0])

    def q_factors(self, predicted: Rows) -> Values:
        """Return (sets, replicas): the root mean square of the errors over that of the data."""
        errors = self.weight[:, None] * (predicted - self.value[:, None]) ** 2
        sums = np.add.reduceat(errors, np.searchsorted(self.dataset, range(len(self.counts))))
        return np.sqrt(sums / self.counts[:, None]) / self.sizes[:, None]


def likelihoods(datasets: list[DipolarCouplings], molecule: Molecule) -> list[Likelihood]:
    """Give each medium its own tensor."""
    media = dict.fromkeys(data.medium for data in datasets)
    return [
        Alignment([data for data in datasets if data.medium == medium], molecule)
        for medium in media
    ]
