from dataclasses import replace

import numpy as np
import pytest
from model import likelihood_checks as checks
from scipy import special, stats

from ensemblage.model.distances import BOUNDS_SIGMA_RANGE, CALIBRATION_RANGE, SIGMA_RANGE
from ensemblage.model.observations import Distances, Site
from ensemblage.model.workspace import DISTANCES
from ensemblage.workflows.simulation import generators

MOLECULE = checks.peptide()
POINTS = checks.random_points(MOLECULE)
SIGNALS = generators.contacts(MOLECULE, POINTS, 9.0)
ATOMS = len(MOLECULE.atom_names)
MODELS = ("target", "intensity", "bounds", "link")


def simulated(model, count=None, sigma=0.15, calibration=1.0):
    rng = np.random.default_rng(4)
    signals = [SIGNALS[index] for index in rng.permutation(len(SIGNALS))[:count]]
    data = generators.noes(POINTS, signals, sigma, calibration, rng)
    if model == "intensity":
        return generators.as_intensities(data)
    if model == "bounds":
        return generators.as_upper_bounds(data, sigma / 3)
    if model == "link":
        return replace(data, model="link", lower=0.9 * data.target, upper=1.1 * data.target)
    return data


def with_sites(model):
    """Restrain a centroid, and both halves of each prochiral pair, among ordinary atoms."""
    sites = [Site(tuple(MOLECULE.atom_index(2, f"HG1{k}") for k in "123"))]
    for index, (kind, first, second) in enumerate(MOLECULE.pairings):
        if kind == "prochiral":
            sites += [Site(first, second, index), Site(second, first, index)]
    data = checks.reweighted(simulated(model, 80))
    pairs = data.pairs.copy()
    for index, site in enumerate(sites):
        distant = np.linalg.norm(POINTS - POINTS[site.atoms[0]], axis=1).argmax()
        pairs[data.starts[index]] = ATOMS + index, distant if index else ATOMS + len(sites) - 1
    batch = checks.batch_of(MOLECULE, replace(data, pairs=pairs), sites=tuple(sites))
    swaps = batch.workspace.state[batch.posterior.tree.size :][: len(batch.posterior.pairings)]
    swaps[:] = np.random.default_rng(0).choice([0, np.pi, -np.pi], swaps.shape)
    return batch


@pytest.mark.parametrize("model", MODELS)
def test_gradient(model):
    checks.check_gradient(with_sites(model), step=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_scopes(model):
    checks.check_scopes(with_sites(model))


def test_strength():
    checks.check_strength(with_sites("target"), DISTANCES)


def test_sums_over_atoms_centroids_and_swapped_halves():
    batch = with_sites("target")
    batch.evaluate()
    posterior, (data,) = batch.posterior, batch.posterior.problem.datasets
    for lane in range(4):
        points = list(checks.points_of(batch, lane)[:ATOMS])
        swaps = batch.workspace.state[posterior.tree.size :, lane]
        for site in posterior.problem.sites:
            swapped = site.pairing >= 0 and swaps[posterior.pairings.index(site.pairing)] != 0
            points.append(
                np.mean([points[a] for a in (site.swapped if swapped else site.atoms)], 0)
            )
        expected = [
            sum(np.linalg.norm(points[a] - points[b]) ** -6 for a, b in pairs) ** (-1 / 6)
            for pairs in np.split(data.pairs, data.starts[1:-1])
        ]
        np.testing.assert_allclose(np.exp(batch.nuisance[0][2][:, lane]), expected, atol=5e-3)


@pytest.mark.parametrize("model", ["target", "intensity"])
def test_measurements_are_lognormal_with_the_reported_parameters(model):
    """The likelihood is a density of ln(distance), which is ln(intensity) over −6."""
    data, power = checks.reweighted(simulated(model, 60)), 1 if model == "target" else -6
    fixed = checks.Fixed(MOLECULE, POINTS, data)
    fixed.parameters[:] = [[0.25], [0.1]]
    report = {key: value[0] for key, value in fixed.likelihood.report(fixed.parameters)[0].items()}
    median = report["gamma"] * generators.summed_distances(POINTS, data.pairs, data.starts) ** power
    density = stats.norm(np.log(median), report["sigma"]).pdf(np.log(data.target)) * abs(power)
    np.testing.assert_allclose(fixed.energy(), -data.weight @ np.log(density), atol=0.05)


@pytest.mark.parametrize(
    ("model", "target", "lower", "upper"),
    [
        ("target", 3.0, np.nan, np.nan),
        ("bounds", np.nan, np.nan, 5.0),
        ("bounds", np.nan, 2.5, 3.5),
        ("bounds", np.nan, 4.0, np.nan),
        ("link", np.nan, 1.5, 2.0),
        ("link", np.nan, 2.0, 2.0),
    ],
)
def test_density_integrates_to_one(model, target, lower, upper):
    """It depends only on ln(distance) less the place of the bounds, so the distance may sweep."""
    pair, limits = np.array([[0, 1]]), np.array([[target], [lower], [upper]])
    data = Distances("", ("",), np.ones(1), model, pair, np.arange(2), *limits)
    fixed = checks.Fixed(MOLECULE, np.zeros_like(POINTS), data)
    grid, energies = np.linspace(-0.7, 5.7, 960), []
    for lanes in grid.reshape(-1, 16):
        fixed.batch.workspace.pose.positions[1, 0] = np.exp(lanes)
        energies += list(fixed.energy())
    assert np.trapezoid(np.exp(np.negative(energies)), grid) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("count", "exponent", "calibration"), [(3, 1, 1), (40, 1, 1.2), (40, 0.05, 1), (40, 1, 2.1)]
)
def test_lognormal_resample_matches_quadrature(count, exponent, calibration):
    data = checks.reweighted(simulated("target", count, calibration=calibration))
    sigma, log_gamma = checks.Fixed(MOLECULE, POINTS, data).sample(60, exponent, thin=6)
    ratios = np.log(data.target / generators.summed_distances(POINTS, data.pairs, data.starts))
    log_sigmas = np.linspace(*np.log(SIGMA_RANGE), 200)
    log_gammas = np.linspace(*np.log(CALIBRATION_RANGE), 500)
    each = stats.norm(log_gammas[:, None], np.exp(log_sigmas)[:, None, None]).logpdf(ratios)
    joint = exponent * each @ data.weight
    checks.check_distribution(np.log(sigma), log_sigmas, special.logsumexp(joint, axis=1))
    checks.check_distribution(log_gamma, log_gammas, special.logsumexp(joint, axis=0))


@pytest.mark.parametrize("model", ["bounds", "link"])
@pytest.mark.parametrize(("count", "exponent"), [(3, 1), (100, 1), (100, 0.1)])
def test_bounds_resample_matches_quadrature(model, count, exponent):
    fixed = checks.Fixed(MOLECULE, POINTS, checks.reweighted(simulated(model, count)))
    sigma, log_gamma = fixed.sample(60, exponent, thin=10)
    assert not log_gamma.any()
    assert list(fixed.likelihood.report(fixed.parameters)[0]) == ["sigma"]
    grid, energies = np.linspace(*np.log(BOUNDS_SIGMA_RANGE), 320), []
    for lanes in grid.reshape(-1, 16):
        fixed.parameters[0] = np.exp(lanes)
        energies += list(fixed.energy())
    checks.check_distribution(np.log(sigma), grid, -exponent * np.array(energies))


@pytest.mark.parametrize(("model", "power", "unit"), [("target", 1, 1), ("intensity", -6, 1e6)])
def test_recovers_sigma_and_calibration(model, power, unit):
    fixed = checks.Fixed(MOLECULE, POINTS, simulated(model, calibration=1.1))
    (report,) = fixed.likelihood.report(fixed.sample(200))
    checks.check_covers(report["sigma"] / abs(power), 0.15, width=0.03)
    checks.check_covers((report["gamma"] / unit) ** (1 / power), 1.1, width=0.05)


def test_recovers_the_sigma_of_bounds():
    data, rng = simulated("target", sigma=0), np.random.default_rng(5)
    half, sigma, count = 0.1, 0.08, len(data)
    inside = rng.random(count) < 2 * half / (2 * half + np.sqrt(2 * np.pi) * sigma)
    beyond = rng.normal(0, sigma, count)
    offset = np.where(inside, rng.uniform(-half, half, count), beyond + half * np.sign(beyond))
    lower, upper = data.target * np.exp([offset - half, offset + half])
    fixed = checks.Fixed(MOLECULE, POINTS, replace(data, model="link", lower=lower, upper=upper))
    checks.check_covers(fixed.sample(200)[0], sigma, width=0.03)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("count", [3, 300])
def test_sigma_keeps_moving_on_exact_data(model, count):
    draws = checks.Fixed(MOLECULE, POINTS, simulated(model, count, sigma=0)).sample(40, thin=30)[0]
    assert draws.min() >= np.float32(0.02)
    assert len(set(draws)) > 0.8 * len(draws)
