from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model import likelihood_checks as checks
from scipy import special, stats
from scipy.spatial.transform import Rotation

from ensemblage.datatypes.rdc import RDC
from ensemblage.model import dipolar
from ensemblage.model.workspace import ORIENTATIONS
from ensemblage.molecule.measure import lengths, unit
from ensemblage.workflows.simulation.generators import dipolar_couplings, named_atoms, random_tensor

MOLECULE = checks.peptide("MKVFLEQTIDAS" * 6)
POINTS = checks.random_points(MOLECULE)
TENSOR = random_tensor(-10, 0.3, np.random.default_rng(0))


def simulated(names, scale=1.0, sigma=1.0, count=None, molecule=MOLECULE, tensor=TENSOR):
    points = POINTS if molecule is MOLECULE else checks.random_points(molecule)
    atoms = named_atoms(molecule, names)[:count]
    rng = np.random.default_rng(list(names.encode()))
    return dipolar_couplings(points, atoms, scale * tensor, sigma, rng)


@pytest.fixture
def batch():
    molecule = checks.peptide()
    types = ("N H", "-C H", "H HA", "CB HB2")
    batch = checks.batch_of(
        molecule, *(checks.reweighted(simulated(t, molecule=molecule)) for t in types)
    )
    batch.nuisance[0][1][:5] = np.random.default_rng(0).normal(0, 5, (5, 16))
    return batch


def test_gradient(batch):
    checks.check_gradient(batch)


def test_scopes(batch):
    checks.check_scopes(batch)


def test_strength(batch):
    checks.check_strength(batch, ORIENTATIONS)


def test_density_is_a_normalised_gaussian_and_only_flexible_pairs_feel_their_length():
    sets = [checks.reweighted(simulated(names)) for names in ("N H", "-C H", "H HA")]
    points = POINTS * 1.1
    fixed = checks.Fixed(MOLECULE, points, *sets)
    scales, sigmas = (1, -0.3, 0.5), (2, 3, 4)
    fixed.parameters[:] = np.append([1, -2, 3, 4, -5], np.transpose([scales, sigmas]))[:, None]
    tensor, expected, q_factors = dipolar.tensors(fixed.parameters)[0], 0, []
    for data, scale, sigma in zip(sets, scales, sigmas, strict=True):
        bonds = unit(points[data.atoms[:, 0]] - points[data.atoms[:, 1]])
        mean = scale * np.einsum("ni,ij,nj->n", bonds, tensor, bonds)
        if data is sets[2]:
            mean *= (dipolar.TYPICAL_DISTANCE / lengths(points, data.atoms)) ** 3
        expected -= data.weight @ stats.norm(mean, sigma).logpdf(data.value)
        q_factors.append(
            np.sqrt(data.weight @ (mean - data.value) ** 2 / (data.weight @ data.value**2))
        )
    np.testing.assert_allclose(fixed.energy(), expected, rtol=2e-3)
    np.testing.assert_allclose(
        fixed.likelihood.q_factors(fixed.predicted)[:, 0], q_factors, rtol=2e-3
    )


@given(st.lists(st.floats(-3, 3), min_size=3, max_size=3))
def test_the_prior_favours_no_orientation(rotation):
    """A rotation must act on the five coefficients as an orthogonal matrix."""
    basis, turn = dipolar.tensors(np.eye(5)), Rotation.from_rotvec(rotation).as_matrix()
    turned = turn @ basis @ turn.T
    action, residual, *_ = np.linalg.lstsq(basis.reshape(5, 9).T, turned.reshape(5, 9).T)
    np.testing.assert_allclose(residual, 0, atol=1e-12)
    np.testing.assert_allclose(action @ action.T, np.eye(5), atol=1e-12)


def harmonics(data):
    bonds = unit(POINTS[data.atoms[:, 0]] - POINTS[data.atoms[:, 1]])
    return np.einsum("ni,kij,nj->nk", bonds, dipolar.tensors(np.eye(5)), bonds)


@pytest.mark.parametrize(("count", "exponent"), [(6, 1.0), (12, 0.4)])
def test_resample_matches_quadrature(count, exponent):
    """Integrate the tensor out in the space of the data, then sum over the scale and both σ."""
    sets = simulated("N H", 1, 5, count + 1), simulated("CA HA", -2, 10, count)
    sets = replace(sets[0], weight=np.append(0.5, np.ones(count))), sets[1]
    draws = checks.Fixed(MOLECULE, POINTS, *sets).sample(40, exponent, thin=50)
    sizes = [np.sqrt(np.average(data.value**2, weights=data.weight)) for data in sets]
    deviation = dipolar.SCALE_DEVIATION * sizes[1] / sizes[0]
    scales = np.linspace(-4, 4, 160) * deviation
    log_sigmas = [np.linspace(*np.log(size * np.array(dipolar.SIGMA_RANGE)), 24) for size in sizes]
    value, shares = (
        np.concatenate([getattr(data, key) for data in sets]) for key in ("value", "weight")
    )
    grid = np.stack(np.meshgrid(*log_sigmas, indexing="ij"), axis=-1)
    log_sigma = np.repeat(grid, [*map(len, sets)], axis=-1)
    noise = np.eye(len(value)) * (np.exp(2 * log_sigma) / (exponent * shares))[..., None]
    logs, first, second = [], *map(harmonics, sets)
    for scale in scales:
        design = np.vstack([first, scale * second]) * dipolar.TENSOR_DEVIATION * sizes[0]
        covariance = noise + design @ design.T
        misfit = np.linalg.solve(covariance, value) @ value + np.linalg.slogdet(covariance)[1]
        logs.append(log_sigma @ (1 - exponent * shares) - (misfit + (scale / deviation) ** 2) / 2)
    logs, ends = np.array(logs), np.array([0.5, *[1] * 22, 0.5])
    checks.check_distribution(
        draws[7], scales, special.logsumexp(logs, (1, 2), np.outer(ends, ends))
    )
    checks.check_distribution(
        np.log(draws[6]), log_sigmas[0], special.logsumexp(logs, (0, 2), ends)
    )
    marginal = special.logsumexp(logs, (0, 1), ends[:, None])
    checks.check_distribution(np.log(draws[8]), log_sigmas[1], marginal)


def test_recovers_tensor_scales_and_errors():
    sets = simulated("CA HA", -2.1, 2.5), simulated("N H", 1, 1.2), simulated("-C N", 0.12, 0.2)
    fixed = checks.Fixed(MOLECULE, POINTS, *sets)
    draws = fixed.sample(300)
    carbon, amide, carbonyl = fixed.likelihood.report(draws)
    checks.check_covers(amide["abs_Da"], 10, width=1.5)
    checks.check_covers(amide["rhombicity"], 0.3, width=0.15)
    checks.check_covers(carbon["scale"], -2.1, width=0.5)
    checks.check_covers(carbonyl["scale"], 0.12, width=0.03)
    for report, sigma in ((carbon, 2.5), (amide, 1.2), (carbonyl, 0.2)):
        checks.check_covers(report["sigma"], sigma, width=sigma)
    assert fixed.likelihood.axial(draws) == pytest.approx(-10, abs=0.6)
    np.testing.assert_allclose(dipolar.tensors(draws).mean(axis=0), TENSOR, atol=1)


def test_other_bond_types_cannot_hold_the_tensor_at_the_wrong_sign():
    others = [simulated(names, -1) for names in ("CA HA", "CA C", "-C N", "CA CB")]
    fixed = checks.Fixed(MOLECULE, POINTS, simulated("N H", count=12), *others)
    assert (fixed.likelihood.initial[5::2] > 0).all()
    amide, *rest = fixed.likelihood.report(fixed.sample(20))
    assert amide["sigma"].max() < 5
    assert all((report["scale"] < 0).all() for report in rest)


def test_reports_are_continuous_where_the_sign_of_da_jumps():
    tensor = random_tensor(10, 2 / 3, np.random.default_rng(1))
    fixed = checks.Fixed(MOLECULE, POINTS, simulated("N H", tensor=tensor))
    draws = fixed.sample(100)
    signed = dipolar.axial_and_rhombicity(np.linalg.eigvalsh(dipolar.tensors(draws)))[0]
    assert signed.min() < -9 < 9 < signed.max()
    assert np.ptp(fixed.likelihood.report(draws)[0]["abs_Da"]) < 1.5


def test_each_medium_has_its_own_tensor():
    amide, carbon = simulated("N H"), simulated("CA HA")
    found = RDC.likelihoods([amide, replace(amide, medium="gel"), carbon], MOLECULE, False)
    assert [len(each.datasets) for each in found] == [2, 1]


@pytest.mark.parametrize(("count", "scale"), [(1, 1), (3, 1), (70, 1), (70, 0)])
def test_sigma_keeps_moving_on_exact_data(count, scale):
    data = simulated("N H", scale, sigma=0, count=count)
    fixed = checks.Fixed(MOLECULE, POINTS, data)
    draws = fixed.sample(30)
    assert all(np.isfinite(each).all() for each in fixed.likelihood.report(draws)[0].values())
    assert draws[6].min() > 0.049 * np.sqrt(np.mean(data.value**2))
    assert len(set(draws[6])) > 0.8 * draws.shape[1]
