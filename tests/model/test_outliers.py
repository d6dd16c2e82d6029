from dataclasses import replace

import numpy as np
import pytest
from model.likelihood_checks import (
    check_covers,
    check_distribution,
    check_gradient,
    check_scopes,
    check_strength,
    energy,
    peptide,
    random_points,
    reweighted,
)
from scipy import special, stats

from ensemblage.lanes.types import LANES
from ensemblage.model.bound_distribution import SLACK_RANGE
from ensemblage.model.build import build_likelihoods
from ensemblage.model.distances import CALIBRATION_RANGE, SIGMA_RANGE
from ensemblage.model.observations import Problem
from ensemblage.model.outliers import (
    LIMITS_SIGMA_RANGE,
    SHARE_RANGE,
    WIDTH_RANGE,
    WithOutliers,
    allow_outliers,
)
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.workspace import DISTANCES
from ensemblage.molecule.tree import build_tree
from ensemblage.workflows.simulation import generators

MOLECULE = peptide()
POINTS = random_points(MOLECULE)
SIGNALS = generators.contacts(MOLECULE, POINTS, 6.0)
KINDS = ("target", "bounds")


def observed(kind, errors):
    """Cycle through the true distances, with these errors in their logarithm."""
    count = len(errors)
    signals = [SIGNALS[index % len(SIGNALS)] for index in range(count)]
    data = generators.noes(POINTS, signals, 0, 1, np.random.default_rng(0))
    exact, noisy = np.log(data.target), replace(data, target=data.target * np.exp(errors))
    if kind == "bounds":
        noisy = replace(generators.as_upper_bounds(noisy, 0.03), lower=noisy.target * 0.7)
    return noisy, exact


def mixed_errors(count, share, seed=0):
    rng = np.random.default_rng(seed)
    wrong = rng.random(count) < share
    return rng.normal(0, np.where(wrong, 0.9, 0.1)), wrong


def robust(data):
    return WithOutliers(*build_likelihoods(Problem(MOLECULE, (data,))))


def in_lanes(*values):
    return np.array([np.broadcast_to(each, LANES) for each in values], np.float32)


def batch_with(data, share=0.05):
    posterior = Posterior(Problem(MOLECULE, (data,)), build_tree(MOLECULE), [], [robust(data)])
    batch = Batch(posterior)
    size = posterior.tree.size
    batch.workspace.state[:size] = np.random.default_rng(0).uniform(-np.pi, np.pi, (size, LANES))
    calibration, slack = (0.05, 0) if data.model == "target" else (0, 0.5 * (share > 0))
    batch.nuisance[0][1][:] = in_lanes(
        np.linspace(0.1, 0.25, LANES), calibration, share, 0.8, slack
    )
    batch.evaluate()
    return batch


def components(likelihood, log_distances, sigma, calibration, share, width, slack):
    """Return ln(weight × density) of being an inlier and an outlier, with restraints last."""
    lower, upper = likelihood.plain.log_lower, likelihood.plain.log_upper
    slack = slack * (upper - lower >= 0.2)
    scaled = log_distances + calibration
    excess = scaled - np.clip(scaled, lower, upper)
    inlier, outlier = (
        np.log(weight / (upper - lower + np.sqrt(2 * np.pi) * scale)) - (excess / scale) ** 2 / 2
        for weight, scale in (((1 - share) * (1 - slack), sigma), (share, width))
    )
    hump = stats.beta.logpdf(scaled, 4, 3, lower, upper - lower + 1e-9)
    return np.logaddexp(inlier, hump + np.log((1 - share) * slack + 1e-300)), outlier


@pytest.mark.parametrize("kind", KINDS)
def test_energy_and_probabilities_are_those_of_the_mixture(kind):
    data = reweighted(observed(kind, mixed_errors(200, 0.1)[0])[0])
    batch = batch_with(data)
    ((likelihood, parameters, predicted),) = batch.nuisance
    inlier, outlier = components(likelihood, predicted.T, *parameters[..., None].astype(float))
    expected = -np.logaddexp(inlier, outlier) @ data.weight
    np.testing.assert_allclose(energy(batch) + batch.normalisation(), expected, atol=0.02)
    found = likelihood.outlier_probabilities(parameters, predicted)
    np.testing.assert_allclose(found.T, special.expit(outlier - inlier), atol=1e-4)
    assert found.min() < 0.05 and found.max() > 0.95


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0, 0.05])
def test_gradient_scopes_and_strength(kind, share):
    data = reweighted(observed(kind, mixed_errors(200, 0.1)[0])[0])
    check_gradient(batch_with(data, share), step=1e-3)
    check_scopes(batch_with(data, share))
    if share == 0:  # As in annealing, which alone changes the strength.
        check_strength(batch_with(data, share), DISTANCES)


@pytest.mark.parametrize("kind", KINDS)
def test_the_density_and_its_tail_match_quadrature(kind):
    data, exact = observed(kind, np.zeros(1))
    likelihood, parameters = robust(data), in_lanes(0.15, 0, 0.1, 0.7, 0.4)
    grid, step = np.linspace(exact[0] - 6, exact[0] + 6, 250 * LANES, retstep=True)
    blocks = grid.astype(np.float32).reshape(-1, 1, LANES)
    density = np.exp(-np.concatenate([likelihood._energy(parameters, each) for each in blocks]))
    assert density.sum() * step == pytest.approx(1, abs=1e-4)
    tails = np.hstack([likelihood.residuals(parameters, each).tail for each in blocks])[0]
    beyond = grid > likelihood.plain.log_upper[0]
    above = (np.cumsum(density[::-1])[::-1] - density / 2) * step
    np.testing.assert_allclose(tails[beyond], 2 * above[beyond], atol=1e-3)


def sample(likelihood, log_distances, steps, exponent=1.0, thin=1):
    rng, parameters, draws = np.random.default_rng(1), in_lanes(*likelihood.initial), []
    for _ in range(200 + steps * thin):
        likelihood.resample(parameters, in_lanes(*log_distances), np.full(LANES, exponent), rng)
        draws.append(parameters.copy())
    return np.hstack(draws[200::thin])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("exponent", [1.0, 0.3])
def test_resampling_matches_quadrature(kind, exponent):
    data, exact = observed(kind, mixed_errors(30, 0.15, seed=3)[0])
    likelihood, measured = robust(reweighted(data)), kind == "target"
    draws = sample(likelihood, exact, 40, exponent, thin=25)
    draws[[0, 2, 3]] = np.log(draws[[0, 2, 3]])
    ranges = SIGMA_RANGE if measured else LIMITS_SIGMA_RANGE, CALIBRATION_RANGE
    ranges += SHARE_RANGE, WIDTH_RANGE
    sizes = 70 if measured else 40, 121 if measured else 1, 20, 8
    grids = [np.linspace(*np.log(ends), size) for ends, size in zip(ranges, sizes, strict=True)]
    grids.append(np.zeros(1) if measured else np.linspace(*SLACK_RANGE, 20))
    if not measured:
        grids[1] = np.zeros(1)
        assert not draws[1].any()
    sigma, calibration, share, width, slack = (each[..., None] for each in np.ix_(*grids))
    sigma, share, width = map(np.exp, (sigma, share, width))
    parts = components(likelihood, exact, sigma, calibration, share, width, slack)
    density = np.exp(exponent * np.logaddexp(*parts) @ likelihood.plain.data.weight)
    for axis in range(4) if measured else (0, 2, 3, 4):
        marginal = np.moveaxis(density, axis, 0)
        while marginal.ndim > 1:
            marginal = np.trapezoid(marginal) if marginal.shape[-1] > 1 else marginal[..., 0]
        check_distribution(draws[axis], grids[axis], np.log(marginal + 1e-300))


def test_a_planted_share_is_recovered():
    errors, wrong = mixed_errors(2000, 0.06)
    data, exact = observed("target", errors + 0.1)
    likelihood = robust(data)
    draws = sample(likelihood, exact, 100)
    (report,) = likelihood.report(draws)
    check_covers(report["outlier_share"], 0.06, 0.06)
    check_covers(report["outlier_sigma"], 0.9, 0.6)
    check_covers(report["sigma"], 0.1, 0.02)
    check_covers(report["gamma"], np.exp(0.1), 0.03)
    chances = likelihood.outlier_probabilities(draws[:, -LANES:].copy(), in_lanes(*exact))
    assert chances[abs(errors) > 0.5].min() > 0.9
    assert wrong[chances.mean(axis=1) > 0.5].mean() > 0.9


@pytest.mark.parametrize("slack", [0.0, 0.4])
def test_a_planted_share_of_slack_limits_is_recovered(slack):
    rng, count, sigma = np.random.default_rng(4), 3000, 0.08
    shoulder = abs(rng.normal(0, sigma, count))
    outside = rng.random(count) > 1 / (1 + np.sqrt(2 * np.pi) * sigma)
    place = np.where(outside, rng.choice([-shoulder, 1 + shoulder], axis=0), rng.random(count))
    place = np.where(rng.random(count) < slack, rng.beta(4, 3, count), place)
    data, lower = observed("bounds", np.zeros(count))[0], np.full(count, 2.0)
    likelihood = robust(replace(data, lower=lower, upper=np.e * lower))
    (report,) = likelihood.report(sample(likelihood, np.log(lower) + place, 50))
    assert report["slack_share"].mean() == pytest.approx(slack, abs=0.07)


def test_limits_that_hug_the_distances_show_no_slack():
    data, exact = observed("bounds", np.zeros(500))
    likelihood = robust(replace(data, lower=np.full(500, np.nan)))
    (report,) = likelihood.report(sample(likelihood, exact, 50))
    assert report["slack_share"].mean() < 0.03


def test_links_are_never_outliers():
    data = observed("bounds", np.zeros(5))[0]
    noes, links = build_likelihoods(Problem(MOLECULE, (data, replace(data, model="link"))))
    assert isinstance(allow_outliers(noes), WithOutliers)
    assert allow_outliers(links) is links
