"""The potentials and the weights, against finite differences and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model.likelihood_checks import batch_of, check_gradient, check_scopes, energy, peptide
from scipy import integrate, optimize

from ensemblage.lanes.types import LANES
from ensemblage.model.observations import Distances
from ensemblage.model.posterior import Batch
from ensemblage.model.potentials import SoftSquare
from ensemblage.model.weights import weigh
from ensemblage.model.workspace import WITH_GRADIENT

MOLECULE = peptide()
FITTED = SoftSquare(0.1, 2.0, 0.5, 0.4, 3.0, 0.5)
POTENTIALS = ["log-harmonic", "flat-bottom", "soft-square", FITTED]
COUNT = 12
RNG = np.random.default_rng(0)
PAIRS = (RNG.integers(0, 100, (COUNT, 1)) + np.array([0, 25])).astype(np.int32)
TARGETS = RNG.uniform(4, 8, COUNT)


def restraints(model="target"):
    starts, limits = np.arange(COUNT + 1, dtype=np.int32), (0.8 * TARGETS, 1.2 * TARGETS)
    weight = np.resize([1, 1, 0.5], COUNT)
    return Distances("noe", ("",) * COUNT, weight, model, PAIRS, starts, TARGETS, *limits)


def weighted_batch(potential, weighting, weight=None, data=None):
    plain = batch_of(MOLECULE, data or restraints())
    batch = Batch(weigh(plain.posterior, potential, weighting, weight))
    joints = plain.posterior.tree.size
    batch.workspace.state[:joints] = plain.workspace.state[:joints]
    return batch


def settled_energy(batch):
    batch.evaluate()
    batch.resample_nuisance(RNG)
    return energy(batch) + batch.normalisation()


def lengths(batch):
    batch.evaluate()
    points = batch.workspace.pose.positions.astype(float)
    return np.linalg.norm(points[PAIRS[:, 0]] - points[PAIRS[:, 1]], axis=1)


@given(st.floats(0.1, 10), st.floats(0.1, 2), st.floats(0, 10), st.floats(0, 20))
def test_the_tails_have_the_form_of_xplor(weight, switch, slope, beyond):
    b = (slope - 2 * weight * switch) * switch**2
    a = weight * switch**2 - b / switch - slope * switch
    x = switch + beyond
    above = SoftSquare(0.3, weight, 1, switch, 1, slope).energy(0.3 + x)
    below = SoftSquare(0.3, weight, switch, 1, slope, 1).energy(0.3 - x)
    assert [above, below] == pytest.approx([a + b / x + slope * x] * 2)


@pytest.mark.parametrize("potential", POTENTIALS)
def test_gradients_and_local_energies(potential):
    check_scopes(weighted_batch(potential, "fixed", 2.0))
    check_gradient(weighted_batch(potential, "fixed", 2.0))


def test_energies_equal_their_formulas():
    data = restraints()
    found = lengths(weighted_batch("flat-bottom", "fixed", 3.0))
    excess = abs(found - np.clip(found, data.lower[:, None], data.upper[:, None]))
    expected = {
        "log-harmonic": 1.5 * np.log(found / TARGETS[:, None]) ** 2,
        "flat-bottom": 1.5 * excess**2,
        "soft-square": 1.5 * np.where(excess < 0.5, excess**2, excess - 0.25),
        FITTED: 1.5 * FITTED.energy(found - TARGETS[:, None]) / FITTED.weight,
    }
    for potential, each in expected.items():
        assert energy(weighted_batch(potential, "fixed", 3.0)) == pytest.approx(
            data.weight @ each, rel=1e-3
        )


def test_a_fitted_potential_takes_the_calibration_of_least_energy():
    (likelihood,) = weighted_batch(FITTED, "joint").posterior.likelihoods
    found = TARGETS[:, None] * np.random.default_rng(1).lognormal(-0.2, 0.15, (COUNT, LANES))

    def misfit(gamma):
        return restraints().weight @ FITTED.energy(gamma * found - TARGETS[:, None])

    least = np.min([misfit(gamma) for gamma in np.linspace(0.5, 2, 3001)], axis=0)
    gamma = np.exp(likelihood.potential.log_calibration(np.log(found)))
    assert misfit(gamma) == pytest.approx(least, abs=0.02)


def test_targets_without_limits_get_the_customary_ones():
    bare = replace(restraints(), lower=np.full(COUNT, np.nan), upper=np.full(COUNT, np.nan))
    (likelihood,) = weighted_batch("flat-bottom", "joint", data=bare).posterior.likelihoods
    assert likelihood.potential.upper == pytest.approx(TARGETS + TARGETS**2 / 8)


def log_normaliser(potential, model, sigma):
    """Integrate each restraint's density numerically."""
    data = restraints(model)
    if potential == "log-harmonic":
        width, shoulders = np.log(1.5) * (model == "bounds"), np.sqrt(2 * np.pi) * sigma
    elif potential == "flat-bottom":
        width, shoulders = data.upper - data.lower, np.sqrt(2 * np.pi) * sigma
    else:

        def density(x):
            return np.exp(-FITTED.energy(x + FITTED.centre) / (2 * FITTED.weight * sigma**2))

        edges = [-100, -10, -0.5, 0, 0.4, 10, 100]
        width = 0
        shoulders = sum(integrate.quad(density, *edges[i : i + 2])[0] for i in range(6))
    return np.sum(data.weight * np.log(width + shoulders))


@pytest.mark.parametrize(
    ("potential", "model", "chi_squared"),
    [
        ("log-harmonic", "target", 0.3),
        ("log-harmonic", "bounds", 0.02),
        ("log-harmonic", "bounds", 0.0),
        ("flat-bottom", "target", 0.4),
        (FITTED, "target", 2.0),
    ],
)
def test_weights_against_quadrature(potential, model, chi_squared):
    def solve(weighting):
        batch = weighted_batch(potential, weighting, data=restraints(model))
        (likelihood,) = batch.posterior.likelihoods
        return likelihood.potential.sigma_range, *np.ravel(
            likelihood.solve(np.array([chi_squared]))
        )

    def misfit(sigma):
        return chi_squared / (2 * sigma**2) + log_normaliser(potential, model, sigma)

    limits, sigma, marginal = solve("marginal")
    nodes, shares = np.polynomial.legendre.leggauss(60)
    low, high = np.log(limits)
    sigmas = np.exp(low + (high - low) * (nodes + 1) / 2)
    masses = np.exp([-misfit(each) for each in sigmas]) * shares * (high - low) / 2
    assert marginal == pytest.approx(-np.log(masses.sum()), abs=2e-3)
    assert sigma**-2 == pytest.approx(masses @ sigmas**-2 / masses.sum(), rel=1e-3)

    best = optimize.minimize_scalar(lambda each: misfit(each) + np.log(each), bounds=limits)
    assert solve("joint")[1:] == pytest.approx((best.x, best.fun), rel=3e-3, abs=5e-3)
    assert solve("update")[1] == pytest.approx(np.clip(np.sqrt(chi_squared / 10), *limits))
    if (potential, model) == ("log-harmonic", "target"):  # Section 5.2, with n = 10.
        assert [sigma**-2, best.x**-2] == pytest.approx([10 / 0.3, 11 / 0.3], rel=1e-3)


@pytest.mark.parametrize("potential", POTENTIALS)
def test_the_marginal_weight_gives_the_gradient_of_the_marginal_energy(potential):
    batch, step = weighted_batch(potential, "marginal"), 3e-3
    settled_energy(batch)
    batch.evaluate(WITH_GRADIENT)
    gradient, start = batch.workspace.joint_gradient.copy(), batch.workspace.state.copy()
    ends = []
    for sign in (1, -1):
        size = np.linalg.norm(gradient, axis=0)
        batch.workspace.state[: len(gradient)] = (
            start[: len(gradient)] + sign * step * gradient / size
        )
        ends.append(settled_energy(batch))
    assert len(size) == LANES
    assert (ends[0] - ends[1]) / (2 * step) == pytest.approx(size, rel=0.02)
