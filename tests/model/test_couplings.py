from dataclasses import replace

import numpy as np
import pytest
from model import likelihood_checks as checks
from scipy import special, stats

from ensemblage.model.couplings import Karplus
from ensemblage.model.karplus_curves import PUBLISHED, possible_curves
from ensemblage.model.workspace import ANGLES
from ensemblage.molecule.measure import dihedrals
from ensemblage.workflows.simulation.generators import named_atoms, scalar_couplings

MOLECULE = checks.peptide("MKVFLEQTIDAS" * 6)
POINTS = checks.random_points(MOLECULE)
PHI = named_atoms(MOLECULE, "-C N CA C")
AMIDE = named_atoms(MOLECULE, "H N CA HA")


def simulated(atoms, coefficients=(7.5, -1.2, 1.2), sigma=0.5, phase=0):
    rng = np.random.default_rng(3)
    return scalar_couplings(POINTS, atoms, coefficients, sigma, rng, np.radians(phase))


@pytest.fixture
def batch():
    molecule = checks.peptide()
    atoms = np.vstack([named_atoms(molecule, "H N CA HA"), named_atoms(molecule, "N CA CB CG")])
    data = replace(checks.reweighted(simulated(PHI[: len(atoms)])), atoms=atoms)
    batch = checks.batch_of(replace(molecule, mirrored=(False, True) * 6), data)
    batch.nuisance[0][1][-1] = np.linspace(-3, 3, 16)
    return batch


def test_gradient(batch):
    checks.check_gradient(batch)


def test_scopes(batch):
    checks.check_scopes(batch)


def test_strength(batch):
    checks.check_strength(batch, ANGLES)


def test_density_is_a_normalised_gaussian():
    data = checks.reweighted(simulated(PHI))
    fixed = checks.Fixed(MOLECULE, POINTS, data)
    fixed.parameters[:] = np.array([[0.7, 6.0, -1.0, 2.0, 0.4]]).T
    cosine = np.cos(dihedrals(POINTS, PHI) + 0.4)
    mean = 6 * cosine**2 - cosine + 2
    expected = -data.weight @ stats.norm(mean, 0.7).logpdf(data.value)
    np.testing.assert_allclose(fixed.energy(), expected, rtol=1e-4)
    predicted = fixed.likelihood.couplings(fixed.parameters, fixed.predicted)
    np.testing.assert_allclose(predicted[:, 0], mean, atol=1e-3)


@pytest.mark.parametrize(("atoms", "exponent"), [(AMIDE[:3], 1), (AMIDE, 0.1), (PHI[:5], 0.6)])
def test_resample_matches_quadrature(atoms, exponent):
    """Integrate the coefficients out in the space of the data, then sum over σ and the curves."""
    data = checks.reweighted(simulated(atoms))
    fixed = checks.Fixed(MOLECULE, POINTS, data)
    draws = fixed.sample(60, exponent, thin=15)
    grid = np.linspace(*np.log(fixed.likelihood.sigma_range), 150)
    curves, shares = possible_curves(data, MOLECULE), exponent * data.weight
    logs, means, variances = np.zeros((3, len(curves), len(grid)))
    for k, (curve, odds) in enumerate(curves):
        design = np.vander(np.cos(dihedrals(POINTS, atoms) + np.radians(curve.phase)), 3)
        centre, spread = design @ curve.coefficients, curve.deviation**2
        for i, log_sigma in enumerate(grid):
            covariance = spread * design @ design.T + np.diag(np.exp(2 * log_sigma) / shares)
            logs[k, i] = stats.multivariate_normal(centre, covariance).logpdf(data.value)
            logs[k, i] += np.log(odds) + (len(data) - shares.sum()) * log_sigma
            gain = np.linalg.solve(covariance, spread * design[:, 0])
            means[k, i] = curve.coefficients[0] + gain @ (data.value - centre)
            variances[k, i] = spread * (1 - gain @ design[:, 0])
    checks.check_distribution(np.log(draws[0]), grid, special.logsumexp(logs, axis=0))
    mass = special.softmax(logs)
    values = np.linspace(-40, 40, 2000)
    density = stats.norm(means.ravel(), np.sqrt(variances.ravel())).pdf(values[:, None])
    checks.check_distribution(draws[1], values, np.log(density @ mass.ravel() + 1e-300))
    phases = np.array([curve.phase for curve, _ in curves])
    for phase in set(phases):
        found = np.mean(np.rint(np.degrees(draws[4])) == phase)
        assert found == pytest.approx(mass[phases == phase].sum(), abs=0.05)


@pytest.mark.parametrize(
    ("names", "truth", "phase"),
    [
        ("H N CA HA", (8.0, -1.0, 0.8), 0),
        ("HA CA N H", (8.0, -1.0, 0.8), 0),
        ("-C N CA C", (8.0, -1.0, 0.8), -60),
        ("-C N CA C", (4.0, -1.2, 0.1), 180),
        ("-C N CA C", (1.6, -0.7, 0.2), -120),
        ("N CA CB CG", (2.5, -1.0, 0.5), -120),
        ("HA CA C O", (-3.0, 1.0, 5.0), 0),
    ],
)
def test_recovers_the_curve(names, truth, phase):
    sigma = 0.06 * abs(np.array(truth)).sum()
    data = simulated(named_atoms(MOLECULE, names), truth, sigma, phase)
    fixed = checks.Fixed(MOLECULE, POINTS, data)
    draws = fixed.sample(200)
    (report,) = fixed.likelihood.report(draws)
    for name, value in zip(("sigma", "A", "B", "C"), (sigma, *truth), strict=True):
        checks.check_covers(report[name], value, width=4 * sigma)
    assert np.mean(fixed.likelihood.phase(draws) == phase) > 0.99


def test_a_mirror_image_has_the_same_couplings():
    mirror = replace(MOLECULE, mirrored=(True,) * len(MOLECULE.residues))
    data = simulated(PHI, phase=-60)
    plain, mirrored = checks.Fixed(MOLECULE, POINTS, data), checks.Fixed(mirror, -POINTS, data)
    np.testing.assert_allclose(mirrored.sample(2), plain.sample(2), atol=1e-3)
    np.testing.assert_allclose(mirrored.energy(), plain.energy(), rtol=1e-3)


def test_starts_from_the_published_curve_only_if_the_nuclei_are_named():
    published = np.array(PUBLISHED["H N CA HA"].coefficients)
    data = simulated(AMIDE[:, ::-1])
    np.testing.assert_array_equal(Karplus(data, MOLECULE).initial[1:4], published)
    negated = replace(data, value=-data.value)
    np.testing.assert_array_equal(Karplus(negated, MOLECULE).initial[1:4], -published)
    assert not Karplus(simulated(PHI), MOLECULE).initial[1:3].any()


@pytest.mark.parametrize("count", [1, 3, 70])
def test_sigma_keeps_moving_on_exact_data(count):
    data = simulated(AMIDE[:count], sigma=0)
    draws = checks.Fixed(MOLECULE, POINTS, data).sample(30)
    assert np.isfinite(draws).all()
    assert draws[0].min() > 0.029 * data.value.max()
    assert len(set(draws[0])) > 0.8 * draws.shape[1]
