import itertools

import numpy as np
import pytest
from ensembles import tumbled, two_samples
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform
from scipy.spatial.transform import Rotation

from ensemblage.exhaustiveness import symmetric_rmsd
from ensemblage.exhaustiveness.linear_assignment import assign
from ensemblage.exhaustiveness.pairs import all_pairs
from ensemblage.exhaustiveness.rmsd import Rmsd
from ensemblage.exhaustiveness.superpose import rmsd, superpose
from ensemblage.exhaustiveness.symmetric_rmsd import MatchedRmsd

seeds = st.integers(0, 2**31)


def by_svd(models, weights, superposed):
    models = models.astype(float)
    rows = [
        rmsd(superpose(models, m, weights) if superposed else models, m, weights) for m in models
    ]
    return squareform(np.array(rows), checks=False)


def hard_cases():
    rng = np.random.default_rng(0)
    shape, line = rng.normal(size=(60, 3)) * 40, np.linspace(0, 90, 60)[:, None] * [1, 0, 0]
    noise = rng.normal(size=(70, 60, 3))
    bodies = np.hstack([tumbled(rng, np.tile(part, (70, 1, 1))) for part in np.split(shape, 2)])
    stray = np.tile(bodies, (2, 1, 1))
    stray[3] += noise[0]  # the probe does not see it
    return {
        "far from the origin": tumbled(rng, shape + noise) + 1e6,
        "nearly identical": tumbled(rng, shape + 1e-3 * noise).astype(np.float32),
        "tight modes far apart": shape * rng.choice([-1, 1], (70, 1, 1)) + 0.01 * noise,
        "repeats": np.repeat(30 * noise[:35], 2, axis=0),
        "one repeat in many": np.vstack([30 * noise, 30 * noise[:1]]),
        "collinear": tumbled(rng, line * rng.uniform(0.99, 1.01, (70, 1, 1))),
        "flat": tumbled(rng, (shape + noise) * [1, 1, 0]),
        "two beads": 10 * noise[:, :2],
        "one bead": 10 * noise[:, :1],
        "rigid bodies": bodies.astype(np.float32),
        "rigid bodies and a stray": stray,
        "several tiles": rng.normal(size=(300, 5, 3)),
    }


@pytest.mark.parametrize("superposed", [False, True])
@pytest.mark.parametrize("case", hard_cases())
def test_within_a_thousandth_of_an_angstrom_of_float64(case, superposed):
    models = hard_cases()[case]
    weights = np.random.default_rng(1).uniform(0.5, 10, models.shape[1])
    found = all_pairs(Rmsd(models, weights, superposed=superposed), threads=2)
    np.testing.assert_allclose(found, by_svd(models, weights, superposed), atol=1e-3, rtol=1e-6)


def test_beads_of_zero_weight_do_not_count():
    models, _ = two_samples(0, [1], [1], 20)
    weights = (np.arange(20) % 3).astype(float)
    found = all_pairs(Rmsd(models, weights, superposed=True))
    kept = weights > 0
    np.testing.assert_allclose(found, by_svd(models[:, kept], weights[kept], True), atol=1e-5)


def test_matches_a_published_matrix(data):
    folder = data / "ensembles/actin_ssrl"
    models = np.load(folder / "ensemble.npz")["coordinates"]
    found = all_pairs(Rmsd(models, np.ones(699), superposed=True))
    np.testing.assert_allclose(found, np.load(folder / "Distances_Matrix.data.npy"), atol=1e-3)


@given(seeds, st.integers(1, 12), st.booleans())
def test_assignment_agrees_with_scipy(seed, size, ties):
    gains = np.random.default_rng(seed).normal(size=(size, size))
    gains = gains.round() if ties else gains
    choice = np.empty(size, np.intp)
    assign(gains.ravel(), size, choice, np.empty((3, size)), np.empty((3, size), np.intp))
    assert sorted(choice) == list(range(size))
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert gains[np.arange(size), choice].sum() == pytest.approx(best)


@settings(max_examples=10)
@given(seeds, st.booleans())
def test_matching_equals_trying_every_relabelling(seed, superposed):
    models = np.random.default_rng(seed).normal(size=(5, 14, 3)) * 10
    groups = [np.array([[0, 1], [4, 5], [2, 3]]), np.array([[6, 9, 10], [7, 8, 11]])]
    weights = np.array([1, 2, 1, 2, 1, 2, 3, 3, 0, 0, 1, 1, 5, 1.0])
    expected = np.full((5, 5), np.inf)
    for orders in itertools.product(*(itertools.permutations(group) for group in groups)):
        relabelled = models.copy()
        for group, order in zip(groups, orders, strict=True):
            relabelled[:, group] = models[:, np.array(order)]
        for row, model in zip(expected, models, strict=True):
            moved = superpose(relabelled, model, weights) if superposed else relabelled
            np.minimum(row, rmsd(moved, model, weights), out=row)
    metric = MatchedRmsd(models, weights, groups, superposed=superposed)
    np.testing.assert_allclose(all_pairs(metric), squareform(expected, checks=False), atol=1e-4)
    moved = metric.relabel(models, models[0])
    moved = superpose(moved, models[0], weights) if superposed else moved
    np.testing.assert_allclose(rmsd(moved, models[0], weights), expected[0], atol=1e-4)


def ring(rng, copies, beads, count, shift):
    unit = rng.normal(size=(beads, 3)) * 4 + [4 * copies, 0, 0]
    turns = Rotation.from_rotvec(np.arange(copies)[:, None] * [0, 0, 2 * np.pi / copies])
    units = unit @ turns.as_matrix() + shift * rng.normal(size=(count, copies, 1, 3))
    shuffled = np.array([rng.permutation(model) for model in units])
    groups = [np.arange(copies * beads).reshape(copies, beads)]
    return units.reshape(count, -1, 3), tumbled(rng, shuffled.reshape(count, -1, 3)), groups


@pytest.mark.parametrize("beads", [1, 6])
def test_the_search_finds_the_best_of_all_relabellings_of_a_ring(monkeypatch, beads):
    _, models, groups = ring(np.random.default_rng(0), 7, beads, 8, shift=2)
    searched = all_pairs(MatchedRmsd(models, np.ones(7 * beads), groups, superposed=True))
    monkeypatch.setattr(symmetric_rmsd, "MAX_ENUMERATED", 10**4)
    tried = all_pairs(MatchedRmsd(models, np.ones(7 * beads), groups, superposed=True))
    np.testing.assert_allclose(searched, tried, atol=1e-4)


def test_sixteen_shuffled_copies_do_no_worse_than_their_true_labels():
    ordered, models, groups = ring(np.random.default_rng(1), 16, 4, 8, shift=1)
    found = all_pairs(MatchedRmsd(models, np.ones(64), groups, superposed=True))
    assert (found <= by_svd(ordered, None, True) + 1e-4).all()
