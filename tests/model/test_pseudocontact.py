"""Pseudocontact shifts against the textbook formula, finite differences and quadrature."""

import numpy as np
import pytest
from model.likelihood_checks import (
    Fixed,
    batch_of,
    check_distribution,
    check_gradient,
    check_scopes,
    check_strength,
    peptide,
    points_of,
    random_points,
    reweighted,
)
from scipy.spatial.transform import Rotation

from ensemblage.datatypes.pcs import PseudocontactShifts
from ensemblage.lanes.types import LANES
from ensemblage.model import pseudocontact
from ensemblage.model.pseudocontact import SIGMA, SITE, axial_and_rhombic
from ensemblage.model.tensors import tensors
from ensemblage.model.workspace import ORIENTATIONS

MOLECULE = peptide()
NUCLEI = np.flatnonzero(np.isin(MOLECULE.atom_names, ["H", "N", "HA", "CB", "CG"]))
AXES = Rotation.from_euler("zyz", [0.4, 1.1, -2.0]).as_matrix()


def textbook(points, site, axial, rhombic, axes=AXES):
    """In SI units and the tensor's polar angles (Bertini, Luchinat and Parigi 2002), as ppm."""
    x, y, z = ((points - site) @ axes).T * 1e-10
    r = np.sqrt(x * x + y * y + z * z)
    theta, phi = np.arccos(z / r), np.arctan2(y, x)
    angular = axial * (3 * np.cos(theta) ** 2 - 1)
    angular += 1.5 * rhombic * np.sin(theta) ** 2 * np.cos(2 * phi)
    return 1e6 * 1e-32 * angular / (12 * np.pi * r**3)


def shifts(values):
    count = len(values)
    return PseudocontactShifts("tag", ("",) * count, np.ones(count), NUCLEI[:count, None], values)


def centroid(points):
    return points[MOLECULE.trace_atoms].mean(axis=0)


def with_metal(errors="plain", offset=(14.0, -9.0, 12.0)):
    rng = np.random.default_rng(0)
    batch = batch_of(MOLECULE, reweighted(shifts(rng.normal(0, 1, len(NUCLEI)))), errors=errors)
    ((_, parameters, predicted),) = batch.nuisance
    parameters[:5], parameters[SITE] = rng.normal(0, 5, (5, LANES)), np.array(offset)[:, None]
    parameters[SIGMA + 1 :] = 0.05
    batch.evaluate()
    return batch, parameters, predicted


def test_shifts_are_those_of_the_textbook():
    batch, parameters, predicted = with_metal()
    for lane, tensor in enumerate(tensors(parameters)):
        principal, axes = np.linalg.eigh(tensor)
        (axial,), (rhombic,) = axial_and_rhombic(parameters[:, [lane]])
        assert 0 <= rhombic / axial <= 2 / 3
        points = points_of(batch, lane)
        site, axes = centroid(points) + parameters[SITE, lane], axes[:, abs(principal).argsort()]
        expected = textbook(points[NUCLEI], site, axial, rhombic, axes)
        np.testing.assert_allclose(predicted[:, lane], expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("errors", ["plain", "robust"])
def test_gradient_and_scopes(errors):
    check_gradient(with_metal(errors)[0])
    check_scopes(with_metal(errors)[0])


def test_strength():
    check_strength(with_metal()[0], ORIENTATIONS)


def test_a_nucleus_beside_the_metal_has_a_bounded_shift_and_its_gradient():
    batch, parameters, predicted = with_metal()
    for lane in range(LANES):
        points = points_of(batch, lane)
        parameters[SITE, lane] = points[NUCLEI[-1]] - centroid(points) + [1.0, 0.5, 1.0]
    check_gradient(batch, step=2e-4)
    largest = abs(np.linalg.eigvalsh(tensors(parameters))).max(axis=1)
    assert (abs(predicted) <= 1e4 * largest / (4 * np.pi * pseudocontact.CLOSEST**3)).all()


def measured(seed, noise):
    rng, points = np.random.default_rng(seed), random_points(MOLECULE, seed)
    sites = centroid(points) + rng.normal(0, 9, (100, 3))
    site = next(each for each in sites if 7 < np.linalg.norm(points - each, axis=1).min() < 10)
    values = textbook(points[NUCLEI], site, -12.0, -3.0)
    return points, site, values + rng.normal(0, noise * values.std(), len(values))


@pytest.mark.parametrize("seed", range(4))
def test_the_site_and_tensor_are_found_from_a_cold_start_despite_a_slip(seed):
    points, site, values = measured(seed, 0.01)
    values[7] = 999
    fixed = Fixed(MOLECULE, points, shifts(values), errors="robust")
    draws = fixed.sample(20)
    errors = draws[SITE].T + centroid(points) - site
    assert np.linalg.norm(errors.mean(axis=0)) < np.linalg.norm(errors.std(axis=0)) < 2.5
    axial, rhombic = axial_and_rhombic(draws)
    for found, true in ((axial, -12), (rhombic, -3)):
        assert abs(found.mean() - true) < found.std() < 4
    assert fixed.likelihood.outlier_probabilities(fixed.parameters, fixed.predicted)[7].min() > 0.99


@pytest.mark.parametrize("exponent", [1.0, 0.5])
def test_draws_of_the_site_follow_its_posterior(exponent):
    """Integrate the tensor out in closed form, and σ and two coordinates on a grid."""
    points, _, values = measured(1, 0.1)
    fixed = Fixed(MOLECULE, points, shifts(values))
    draws = fixed.sample(40, exponent, thin=15)[SITE]
    grids = [
        np.linspace(row.mean() - 6 * row.std(), row.mean() + 6 * row.std(), 41) for row in draws
    ]
    offsets = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1).reshape(-1, 3)
    apart = points[NUCLEI] - centroid(points) - offsets[:, None]
    basis = tensors(np.eye(5)) * pseudocontact.TENSOR_DEVIATION * 1e4 / (4 * np.pi)
    design = np.einsum("sni,kij,snj->snk", apart, basis, apart, optimize=True)
    design /= np.linalg.norm(apart, axis=2, keepdims=True) ** 5
    gains, vectors = np.linalg.eigh(design.mT @ design)
    overlaps = np.einsum("sk,skj->sj", values @ design, vectors)
    logs = []
    for sigma in np.sqrt(np.mean(values**2)) * np.geomspace(0.05, 0.5, 40):
        precision = exponent / sigma**2
        explained = (precision**2 * overlaps**2 / (1 + precision * gains)).sum(axis=1)
        volume = np.log1p(precision * gains).sum(axis=1)
        misfit = precision * values @ values - explained + volume
        logs.append(-misfit / 2 - exponent * len(values) * np.log(sigma))
    logs = logs - np.square(offsets / fixed.likelihood.site_deviation).sum(axis=1) / 2
    density = np.exp(logs - logs.max()).sum(axis=0).reshape(41, 41, 41)
    for axis in range(3):
        marginal = np.moveaxis(density, axis, 0).sum(axis=(1, 2))
        check_distribution(draws[axis], grids[axis], np.log(marginal + 1e-300))
