"""Outliers among dihedrals, couplings and RDCs."""

from dataclasses import replace

import numpy as np
import pytest
from model import likelihood_checks as checks
from scipy import special, stats

from ensemblage.lanes.types import LANES
from ensemblage.model import dihedrals, dipolar
from ensemblage.model.karplus_curves import possible_curves
from ensemblage.model.mixture import SHARE_RANGE, GaussianMixture, Inliers, tamed
from ensemblage.model.observations import Measurements
from ensemblage.model.workspace import ANGLES, ORIENTATIONS
from ensemblage.molecule import measure
from ensemblage.workflows.simulation import generators

SHORT, LONG = checks.peptide(), checks.peptide("MKVFLEQTIDAS" * 6)
POINTS = checks.random_points(LONG)
TENSOR = generators.random_tensor(-10, 0.3, np.random.default_rng(0))
KARPLUS = (7.5, -1.2, 1.2)
KINDS = ("dihedral", "j_coupling", "rdc")


def simulated(kind, molecule=LONG, count=None):
    """Return sound data sets that one likelihood covers."""
    points, rng = checks.random_points(molecule), np.random.default_rng(2)

    def atoms(names):
        return generators.named_atoms(molecule, names)[:count]

    if kind == "dihedral":
        torsions = np.vstack([atoms("-C N CA C"), atoms("N CA CB CG")])[:count]
        return [generators.dihedral_ranges(points, torsions, 0.2, np.radians(6), rng)]
    if kind == "j_coupling":
        return [generators.scalar_couplings(points, atoms("H N CA HA"), KARPLUS, 0.4, rng)]
    return [
        generators.dipolar_couplings(points, atoms(names), scale * TENSOR, abs(scale), rng)
        for names, scale in (("N H", 1), ("CA HA", -2))
    ]


def spoilt(data, wrong, by):
    field = "centre" if data.kind == "dihedral" else "value"
    values = getattr(data, field).copy()
    values[wrong] += by
    return replace(data, **{field: values})


def batch_with(kind):
    """Random conformations, in which restraints fall on both sides of the mixture."""
    datasets = [checks.reweighted(data) for data in simulated(kind, SHORT)]
    batch = checks.batch_of(SHORT, *datasets, errors="robust")
    ((likelihood, parameters, predicted),) = batch.nuisance
    if kind == "rdc":
        parameters[:5] = np.random.default_rng(0).normal(0, 5, (5, LANES))
        parameters[likelihood.errors.sigma_rows] /= 2
    parameters[-len(datasets) :] = np.linspace(0.01, 0.15, LANES)
    batch.evaluate()
    chances = likelihood.outlier_probabilities(parameters, predicted)
    assert chances.min() < 0.05 and chances.max() > 0.95
    return batch


@pytest.mark.parametrize("kind", KINDS)
def test_gradient_scopes_and_strength(kind):
    checks.check_gradient(batch_with(kind), step=1e-3)
    checks.check_scopes(batch_with(kind))
    checks.check_strength(batch_with(kind), ORIENTATIONS if kind == "rdc" else ANGLES)


@pytest.mark.parametrize("half_width", [0, 20, 100, 180])
@pytest.mark.parametrize("sigma", [4, 25, 90])
def test_a_dihedral_s_density_tail_and_probability_match_quadrature(half_width, sigma):
    torsion = np.array([SHORT.torsions[0].atoms], np.int32)
    data = replace(simulated("dihedral", SHORT, 1)[0], atoms=torsion)
    data = replace(data, centre=np.zeros(1), half_width=np.radians([half_width]))
    batch = checks.batch_of(SHORT, data, errors="robust")
    ((likelihood, parameters, predicted),) = batch.nuisance
    parameters[:] = [[np.radians(sigma)], [0.1]]
    step, found = 2 * np.pi / 960, []
    angles = step * (np.arange(960) + 0.5) - np.pi
    for lanes in angles.reshape(-1, LANES):
        batch.workspace.state[batch.posterior.tree.joints_of_torsions()[0]] = lanes
        density = np.exp(-checks.energy(batch) - batch.normalisation())
        tail = likelihood.residuals(parameters, predicted).tail[0]
        found.append([density, tail, likelihood.outlier_probabilities(parameters, predicted)[0]])
    density, tail, outlier = np.hstack(found)
    assert density.sum() * step == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(outlier * density, 0.1 / (2 * np.pi), rtol=1e-3)
    beyond = angles < -np.radians(half_width)
    below = (np.cumsum(density) - density / 2) * step
    np.testing.assert_allclose(tail[beyond], 2 * below[beyond], atol=1e-3)


def outlier_size(data):
    values = tamed(data.value)
    if data.kind == "j_coupling":
        return abs(values).max()
    return np.sqrt(np.average(values**2, weights=data.weight))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_value_s_density_tail_and_probability_are_those_of_the_mixture(kind):
    batch = batch_with(kind)
    ((likelihood, parameters, predicted),) = batch.nuisance
    calculated, _, tails = likelihood.residuals(parameters, predicted)
    chances = likelihood.outlier_probabilities(parameters, predicted)
    expected = 0
    for index, report in enumerate(likelihood.report(parameters)):
        data, own = likelihood.datasets[index], likelihood.dataset == index
        share, value = report["outlier_share"], data.value[:, None]
        narrow = stats.norm(calculated[own], report["sigma"])
        broad = stats.cauchy(0, outlier_size(data))
        density = (1 - share) * narrow.pdf(value) + share * broad.pdf(value)
        below = (1 - share) * narrow.cdf(value) + share * broad.cdf(value)
        expected -= data.weight @ np.log(density)
        np.testing.assert_allclose(chances[own], share * broad.pdf(value) / density, atol=1e-4)
        np.testing.assert_allclose(tails[own], 2 * np.minimum(below, 1 - below), atol=1e-5)
    np.testing.assert_allclose(checks.energy(batch) + batch.normalisation(), expected, rtol=1e-5)


@pytest.mark.parametrize("exponent", [1.0, 0.3])
def test_a_dihedral_s_error_and_share_match_quadrature(exponent):
    data = checks.reweighted(spoilt(*simulated("dihedral", count=30), [1, 5, 9], [0.5, 1, 2]))
    fixed = checks.Fixed(LONG, POINTS, data, errors="robust")
    draws = np.log(fixed.sample(60, exponent, thin=5))
    grids = [np.linspace(*np.log(ends), 160) for ends in (dihedrals.SIGMA_RANGE, SHARE_RANGE)]
    sigma, share = (np.exp(each)[..., None] for each in np.ix_(*grids))
    offset = np.angle(np.exp(1j * (measure.dihedrals(POINTS, data.atoms) - data.centre)))
    arc, excess = 1 - data.half_width / np.pi, np.maximum(abs(offset) - data.half_width, 0)
    kappa = (arc / sigma) ** 2
    inlier = np.exp(kappa * (np.cos(excess / arc) - 1)) / (1 - arc + arc * special.i0e(kappa))
    density = np.exp(exponent * np.log((1 - share) * inlier + share) @ data.weight)
    for axis in range(2):
        marginal = np.trapezoid(density, axis=1 - axis)
        checks.check_distribution(draws[axis], grids[axis], np.log(marginal))


class Level(GaussianMixture):
    """Values about one unknown level with a standard normal prior. σ and the share are held."""

    term = report = None

    def misfits(self, parameters, predicted):
        return np.square(parameters[1] - self.value[:, None], dtype=np.float32) / 2

    def resample(self, parameters, predicted, exponent, rng):
        inliers, proposal = Inliers(self, parameters, predicted, exponent, rng), parameters.copy()
        precisions = inliers.weights * exponent / parameters[0] ** 2
        variance = 1 / (1 + precisions.sum(axis=0))
        proposal[1] = rng.normal(self.value @ precisions * variance, np.sqrt(variance))
        inliers.offer(proposal)


@pytest.mark.parametrize("exponent", [1.0, 0.3])
def test_choosing_inliers_preserves_the_tempered_posterior(exponent):
    """Sparse data that disagree, where leaving out the Metropolis test would show."""
    values, weight = np.array([-0.8, 0.5, 0.7]), np.array([2.0, 0.5, 0.5])
    data = Measurements("", ("",) * 3, weight)
    level = Level([data], values, [1.0], [0.3, 0], [0], [(0.1, 1)], outliers=True)
    parameters = np.repeat(np.float32([[0.3], [0], [0.15]]), LANES, axis=1)
    predicted, rng, draws = np.zeros((3, LANES), np.float32), np.random.default_rng(0), []
    for _ in range(6000):
        level.resample(parameters, predicted, np.full(LANES, exponent), rng)
        draws.append(parameters[1].copy())
    grid = np.linspace(-6, 6, 2001)
    density = 0.85 * stats.norm(grid[:, None], 0.3).pdf(values) + 0.15 * stats.cauchy.pdf(values)
    log_density = exponent * np.log(density) @ weight - grid**2 / 2
    checks.check_distribution(np.ravel(draws[100::60]), grid, log_density)


def check_against_importance_sampling(draws, log_posterior):
    """Compare the quantiles of draws with those that a broad, heavy-tailed cover of them gives."""
    cover = stats.multivariate_t(draws.mean(axis=1), 1.5 * np.cov(draws), df=4, seed=0)
    points = cover.rvs(200_000)
    weights = special.softmax(log_posterior(*points.T[..., None]) - cover.logpdf(points))
    assert 1 / np.square(weights).sum() > 3000
    for own, others in zip(draws, points.T, strict=True):
        levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
        found = weights @ (others[:, None] < np.quantile(own, levels))
        np.testing.assert_allclose(found, levels, atol=0.03)


def log_likelihood(data, calculated, log_sigma, log_share, sigma_range):
    """Return it per point, with the flat priors of ln σ and ln f."""
    sigma, share = (np.exp(np.clip(each, -20, 20)) for each in (log_sigma, log_share))
    within = (sigma > sigma_range[0]) & (sigma < sigma_range[1])
    within &= (share > SHARE_RANGE[0]) & (share < SHARE_RANGE[1])
    share = np.minimum(share, 0.5)
    density = (1 - share) * np.exp(-(((data.value - calculated) / sigma) ** 2) / 2) / sigma
    density /= np.sqrt(2 * np.pi)
    density += share * stats.cauchy(0, outlier_size(data)).pdf(data.value)
    return np.where(within[:, 0], np.log(density) @ data.weight, -np.inf)


@pytest.mark.parametrize("exponent", [1.0, 0.4])
def test_a_karplus_curve_is_drawn_from_its_tempered_posterior(exponent):
    wrong = [0, 3, 6, 9], [1.3, 1.6, 2.0, 6.0]
    data = checks.reweighted(spoilt(*simulated("j_coupling", count=30), *wrong))
    fixed = checks.Fixed(LONG, POINTS, data, errors="robust")
    sigma, *coefficients, _, share = fixed.sample(400, exponent, thin=3)
    ((curve, _),) = possible_curves(data, LONG)
    cosine = np.cos(measure.dihedrals(POINTS, data.atoms))

    def log_posterior(a, b, c, *errors):
        prior = stats.norm(curve.coefficients, curve.deviation).logpdf(np.hstack([a, b, c]))
        calculated, ends = (a * cosine + b) * cosine + c, fixed.likelihood.sigma_range
        return prior.sum(axis=1) + exponent * log_likelihood(data, calculated, *errors, ends)

    draws = np.array([*coefficients, np.log(sigma), np.log(share)], float)
    check_against_importance_sampling(draws, log_posterior)


@pytest.mark.parametrize("exponent", [1.0, 0.5])
def test_a_tensor_and_scale_are_drawn_from_their_tempered_posterior(exponent):
    amide, carbon = simulated("rdc", count=36)
    sets = checks.reweighted(spoilt(amide, [0, 3, 6], [3, 4, 12])), spoilt(carbon, [1, 2], 8)
    draws = checks.Fixed(LONG, POINTS, *sets, errors="robust").sample(400, exponent, thin=3)
    sizes = [outlier_size(data) for data in sets]
    bonds = [measure.unit(POINTS[data.atoms[:, 0]] - POINTS[data.atoms[:, 1]]) for data in sets]
    harmonics = [np.einsum("ni,kij,nj->kn", u, dipolar.tensors(np.eye(5)), u) for u in bonds]

    def log_posterior(*parameters):
        tensor, scale, errors = np.hstack(parameters[:5]), parameters[5], parameters[6:]
        total = stats.norm(0, dipolar.TENSOR_DEVIATION * sizes[0]).logpdf(tensor).sum(axis=1)
        total += stats.norm(0, dipolar.SCALE_DEVIATION * sizes[1] / sizes[0]).logpdf(scale[:, 0])
        for i, factor in enumerate((1, scale)):
            ends, calculated = sizes[i] * np.array(dipolar.SIGMA_RANGE), tensor @ harmonics[i]
            total += exponent * log_likelihood(sets[i], factor * calculated, *errors[i::2], ends)
        return total

    draws = np.vstack([draws[[0, 1, 2, 3, 4, 7]], np.log(draws[[6, 8, 9, 10]])], dtype=float)
    check_against_importance_sampling(draws, log_posterior)


def fitted(datasets, errors):
    """Return the first set's mean parameters, the mean of all rows, and who is an outlier."""
    fixed = checks.Fixed(LONG, POINTS, *datasets, errors=errors)
    draws = fixed.sample(30)
    means = {name: each.mean() for name, each in fixed.likelihood.report(draws)[0].items()}
    chances = fixed.likelihood.outlier_probabilities(fixed.parameters, fixed.predicted)
    return means, draws.mean(axis=1), np.flatnonzero(chances.mean(axis=1) > 0.5).tolist()


@pytest.mark.parametrize(
    ("kind", "by"),
    [
        ("dihedral", [1.2, -2, 3, 1.5, -1]),
        ("j_coupling", [4, -4, 5, -5, 6]),
        ("j_coupling", [4, -4, 70, -999, 1e6]),
        ("rdc", [15, -20, 25, -12, 30]),
        ("rdc", [15, -20, 200, -999, 1e6]),
    ],
)
def test_planted_errors_are_flagged_and_leave_the_rest_as_it_was(kind, by):
    first, *rest = simulated(kind)
    wrong = [3, 17, 30, 44, 58]
    clean, clean_rows, none = fitted([first, *rest], "robust")
    found, rows, flagged = fitted([spoilt(first, wrong, by), *rest], "robust")
    plain, _, _ = fitted([spoilt(first, wrong, by), *rest], "plain")
    assert (none, flagged) == ([], wrong)
    assert found["sigma"] == pytest.approx(clean["sigma"], rel=0.15)
    assert plain["sigma"] > 2 * clean["sigma"]
    assert found["outlier_share"] == pytest.approx(len(wrong) / len(first), abs=0.02)
    assert clean["outlier_share"] < 0.015 and "outlier_share" not in plain
    coefficients = {"dihedral": [], "j_coupling": [1, 2, 3], "rdc": [0, 1, 2, 3, 4, 7]}[kind]
    np.testing.assert_allclose(rows[coefficients], clean_rows[coefficients], atol=0.15)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_every_restraint_pulls_until_the_errors_are_fitted(kind):
    datasets = simulated(kind, SHORT)
    plain, robust = (checks.batch_of(SHORT, *datasets, errors=each) for each in ("plain", "robust"))
    np.testing.assert_allclose(checks.energy(robust), checks.energy(plain), rtol=1e-2)
