import numpy as np
import pytest
from model.likelihood_checks import check_distribution
from scipy import stats

from ensemblage.model.nuisance import (
    draw_linear,
    draw_normal,
    draw_sigma,
    normal_prior,
    update_sigma,
)

DRAWS = 3000
RANGE = (0.02, 1.0)


@pytest.mark.parametrize(
    ("mean", "deviation"), [(0, 1), (0.5, 0.01), (5, 0.1), (-40, 0.3), (0, 1e3)]
)
def test_draw_normal(mean, deviation):
    rng = np.random.default_rng(0)
    draws = draw_normal(np.full(DRAWS, mean), np.full(DRAWS, deviation), (-1, 2), rng)
    exact = stats.truncnorm((-1 - mean) / deviation, (2 - mean) / deviation, mean, deviation)
    assert stats.kstest(draws, exact.cdf).pvalue > 1e-3


def energy(sigma, count, misfit):
    return count * (np.log(sigma) + misfit**2 / (2 * sigma**2))


@pytest.mark.parametrize("count", [0.01, 3, 70, 1444])
@pytest.mark.parametrize("misfit", [0, 0.002, 0.02, 0.2, 1.1, 1.8, 3])
def test_draw_sigma(count, misfit):
    rng = np.random.default_rng(0)
    draws = draw_sigma(np.full(DRAWS, count), np.full(DRAWS, count * misfit**2), RANGE, rng)
    grid = np.linspace(*np.log(RANGE), 400_000)
    check_distribution(np.log(draws), grid, -energy(np.exp(grid), count, misfit))


def test_a_great_misfit_never_gives_a_small_sigma():
    """Somewhere along the way, the range's share of the distribution falls to rounding error."""
    misfit = np.linspace(1.2, 3, 20_000)
    draws = draw_sigma(np.full(len(misfit), 70.0), 70 * misfit**2, RANGE, np.random.default_rng(0))
    assert draws.min() > 0.7


@pytest.mark.parametrize(("count", "misfit"), [(0.1, 0.2), (3, 0), (70, 0.2), (70, 2)])
def test_update_sigma(count, misfit):
    rng, sigma = np.random.default_rng(0), np.full(DRAWS, 0.1)
    for _ in range(200):
        sigma = update_sigma(sigma, lambda s: energy(s, count, misfit), count, RANGE, rng)
    grid = np.linspace(*np.log(RANGE), 20_000)
    check_distribution(np.log(sigma), grid, -energy(np.exp(grid), count, misfit))


def test_draw_linear():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(4, 3))
    design, value = columns[:, :2], columns[:, 2]
    factor = np.linalg.cholesky(columns.T @ columns + normal_prior([3, -1], 0.5))
    draws = draw_linear(np.tile(factor, (20_000, 1, 1)), rng)
    covariance = np.linalg.inv(design.T @ design + 4 * np.eye(2))
    mean = covariance @ (design.T @ value + 4 * np.array([3, -1]))
    np.testing.assert_allclose(draws.mean(axis=0), [*mean, -1], atol=0.012)
    np.testing.assert_allclose(np.cov(draws[:, :2].T), covariance, atol=0.007)
