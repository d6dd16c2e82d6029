from dataclasses import replace

import numpy as np
import pytest
from model import likelihood_checks as checks
from scipy import stats

from ensemblage.model.dihedrals import SIGMA_RANGE
from ensemblage.model.observations import Dihedrals
from ensemblage.model.workspace import ANGLES
from ensemblage.molecule.measure import dihedrals
from ensemblage.workflows.simulation.generators import dihedral_ranges

MOLECULE = checks.peptide()
POINTS = checks.random_points(MOLECULE)
TORSIONS = np.array([torsion.atoms for torsion in MOLECULE.torsions], np.int32)


def simulated(half_width, sigma, atoms=TORSIONS):
    rng = np.random.default_rng(2)
    return dihedral_ranges(POINTS, atoms, np.radians(half_width), np.radians(sigma), rng)


@pytest.fixture
def batch():
    # Some are not torsions of the tree, so that every atom's share of the gradient matters.
    atoms = np.vstack([TORSIONS, [[3, 40, 80, 150], [160, 20, 120, 60]]])
    widths = np.resize(np.radians([0, 10, 40, 120, 180]), len(atoms))
    data = replace(checks.reweighted(simulated(0, 10, atoms)), half_width=widths)
    return checks.batch_of(MOLECULE, data)


def test_predicts_the_angles(batch):
    expected = dihedrals(checks.points_of(batch, 3), batch.posterior.problem.datasets[0].atoms)
    np.testing.assert_allclose(np.sin((batch.nuisance[0][2][:, 3] - expected) / 2), 0, atol=1e-5)


def test_gradient(batch):
    checks.check_gradient(batch, step=1e-3)


def test_scopes(batch):
    checks.check_scopes(batch)


def test_strength(batch):
    checks.check_strength(batch, ANGLES)


def one_restraint(centre, half_width):
    return Dihedrals(
        "", ("",), np.ones(1), TORSIONS[:1], np.array([centre]), np.array([half_width])
    )


@pytest.mark.parametrize("half_width", [0, 20, 100, 180])
@pytest.mark.parametrize("sigma", [4, 25, 90])
def test_density_integrates_to_one(half_width, sigma):
    """It depends only on the angle less the centre, so the angle may do the sweeping."""
    batch = checks.batch_of(MOLECULE, one_restraint(3.0, np.radians(half_width)))
    batch.nuisance[0][1][:] = np.radians(sigma)
    angles, energies = np.linspace(-np.pi, np.pi, 480, endpoint=False), []
    for lanes in angles.reshape(-1, 16):
        batch.workspace.state[batch.posterior.tree.joints_of_torsions()[0]] = lanes
        energies += list(checks.energy(batch) + batch.normalisation())
    assert np.exp(np.negative(energies)).mean() * 2 * np.pi == pytest.approx(1, abs=1e-4)
    inside = abs((angles - 3.0 + np.pi) % (2 * np.pi) - np.pi) < np.radians(half_width)
    np.testing.assert_allclose(np.array(energies)[inside], min(energies), atol=1e-4)
    if half_width == 0:
        expected = -stats.vonmises(np.radians(sigma) ** -2, 3.0).logpdf(angles)
        np.testing.assert_allclose(energies, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("count", "sigma", "exponent"), [(3, 1, 1), (40, 15, 1), (40, 15, 0.1)])
def test_resample_matches_quadrature(count, sigma, exponent):
    fixed = checks.Fixed(
        MOLECULE, POINTS, checks.reweighted(simulated(10, sigma, TORSIONS[:count]))
    )
    draws = np.log(fixed.sample(60, exponent, thin=10)[0])
    grid, energies = np.linspace(*np.log(SIGMA_RANGE), 320), []
    for lanes in grid.reshape(-1, 16):
        fixed.parameters[0] = np.exp(lanes)
        energies += list(fixed.energy())
    checks.check_distribution(draws, grid, -exponent * np.array(energies))


@pytest.mark.parametrize("half_width", [0, 20, 90])
def test_recovers_sigma(half_width):
    fixed = checks.Fixed(MOLECULE, POINTS, simulated(half_width, 12, np.tile(TORSIONS, (30, 1))))
    checks.check_covers(fixed.likelihood.report(fixed.sample(200))[0]["sigma"], 12, width=5)


def test_sigma_keeps_moving_when_every_restraint_is_satisfied():
    data = replace(simulated(0, 0.01), half_width=np.full(len(TORSIONS), 0.5))
    draws = checks.Fixed(MOLECULE, POINTS, data).sample(50, thin=10)[0]
    assert draws.min() >= np.float32(SIGMA_RANGE[0])
    assert len(set(draws)) > 0.8 * len(draws)
