import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemblage.paper_methods.kalman_filter import (
    Gaussian,
    Observations,
    equivalent_measurements,
    run_filter,
    update,
)


def linear_problem(seed, unknowns, count):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(unknowns, unknowns))
    prior = Gaussian(rng.normal(size=unknowns), root @ root.T + np.eye(unknowns))
    matrix, deviation = rng.normal(size=(count, unknowns)), rng.uniform(0.1, 2, count)
    return prior, matrix, rng.normal(matrix @ rng.multivariate_normal(*prior), deviation), deviation


def least_squares(prior, matrix, observed, deviation):
    """Solve the whole system at once, with the prior as further rows."""
    whitening = np.linalg.inv(np.linalg.cholesky(prior.covariance))
    inverse = np.linalg.pinv(np.vstack([matrix / deviation[:, None], whitening]))
    return inverse @ np.append(observed / deviation, whitening @ prior.mean), inverse @ inverse.T


def viewed(prior, predict, jacobian, lower, upper, deviation):
    keys = np.arange(len(lower))
    return lambda x: (prior, Observations(keys, predict(x), jacobian(x), lower, upper, deviation))


@given(st.integers(0, 999), st.integers(1, 20), st.integers(0, 400))
def test_updates_equal_least_squares_in_any_order(seed, unknowns, count):
    prior, matrix, observed, deviation = problem = linear_problem(seed, unknowns, count)
    order = np.random.default_rng(seed).permutation(count)
    found = update(prior, matrix[order], observed[order], deviation[order] ** 2)
    for ours, exact in zip(found, least_squares(*problem), strict=True):
        np.testing.assert_allclose(ours, exact, atol=1e-8)


@given(st.integers(0, 999), st.integers(1, 20), st.integers(30, 400))
def test_the_iterated_filter_equals_least_squares_on_a_linear_problem(seed, unknowns, count):
    prior, matrix, observed, deviation = problem = linear_problem(seed, unknowns, count)
    view = viewed(prior, matrix.dot, lambda _: matrix, observed, observed, deviation)
    filtered = run_filter(view, np.full(unknowns, 5.0))
    assert filtered.divergence is None
    for ours, exact in zip(filtered.estimate, least_squares(*problem), strict=True):
        np.testing.assert_allclose(ours, exact, atol=1e-8)


@given(st.floats(-6, 6), st.floats(0.2, 3), st.sampled_from([0, 0.3, 2, np.inf]), st.floats(0.1, 2))
def test_a_range_moves_mean_and_variance_as_quadrature_says(mean, spread, width, deviation):
    x = np.linspace(-30, 30, 60001)
    log = -0.5 * ((x - mean) / spread) ** 2 - 0.5 * ((x - np.clip(x, 0, width)) / deviation) ** 2
    density = np.exp(log - log.max())
    centre = np.average(x, weights=density)
    arguments = np.array([[mean], [spread**2], [0], [width], [deviation]])
    precision, weighted = np.ravel(equivalent_measurements(*arguments))
    variance = 1 / (spread**-2 + precision)
    assert variance * (mean / spread**2 + weighted) == pytest.approx(centre, abs=1e-5)
    assert variance == pytest.approx(np.average((x - centre) ** 2, weights=density), rel=1e-4)


def test_ranges_alone_confine_a_point_as_they_do_on_a_grid():
    """At the mean no range is violated, so curvature alone would return the prior's variance, 9."""
    matrix = np.array([[1, 0], [0.5, 1], [1, -1.0]])
    lower, upper = np.array([0, -1, -np.inf]), np.array([2, 2, 2.5])
    prior = Gaussian(np.zeros(2), 9 * np.eye(2))
    view = viewed(prior, matrix.dot, lambda _: matrix, lower, upper, np.full(3, 0.2))
    mean, covariance = run_filter(view, np.zeros(2), tolerance=1e-4).estimate
    grid = np.mgrid[-5:5:0.02, -5:5:0.02].reshape(2, -1).T
    excess = grid @ matrix.T - np.clip(grid @ matrix.T, lower, upper)
    density = np.exp(-(grid**2).sum(axis=1) / 18 - (excess**2).sum(axis=1) / 0.08)
    np.testing.assert_allclose(mean, np.average(grid, 0, density), atol=0.02)
    np.testing.assert_allclose(covariance, np.cov(grid.T, aweights=density), atol=0.05)


def ranging(distances, start=(1.0, 3.0)):
    beacons = np.array([[0, 0], [10, 0], [0, 10.0]])

    def predict(x):
        return np.linalg.norm(x - beacons, axis=1)

    def jacobian(x):
        with np.errstate(invalid="ignore"):
            return (x - beacons) / predict(x)[:, None]

    prior, distances = Gaussian(np.zeros(2), 1e4 * np.eye(2)), np.array(distances)
    view = viewed(prior, predict, jacobian, distances, distances, np.full(3, 0.1))
    return run_filter(view, np.array(start), reach=5.0)


def test_distances_locate_a_point():
    filtered = ranging([5, 65**0.5, 45**0.5])
    assert filtered.divergence is None
    np.testing.assert_allclose(filtered.estimate.mean, [3, 4], atol=0.01)


def test_data_that_the_mean_no_longer_answers_to_are_divergence():
    assert "misses the data" in ranging([6.5, 6.5, 6.5]).divergence


def test_a_singular_point_is_divergence():
    assert "no longer finite" in ranging([5, 8, 7], start=(0.0, 0.0)).divergence


def test_a_mean_that_runs_away_is_divergence():
    prior, one = Gaussian(np.zeros(1), 1e6 * np.eye(1)), np.ones(1)
    wrong_way = viewed(prior, lambda x: x, lambda _: -np.eye(1), one, one, one)
    assert "still moves" in run_filter(wrong_way, np.full(1, 3.0), reach=1.0).divergence
