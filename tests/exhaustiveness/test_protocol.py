import json
import re
from collections import Counter

import numpy as np
import pytest
from ensembles import docked, draw, modes, tumbled, two_samples
from scipy.spatial.distance import pdist

from ensemblage import InputError
from ensemblage.exhaustiveness import pairs
from ensemblage.exhaustiveness.density import Localisation
from ensemblage.exhaustiveness.distances import DistanceMatrix
from ensemblage.exhaustiveness.frame import choose_frame
from ensemblage.exhaustiveness.protocol import assess_arrays, run_protocol
from ensemblage.exhaustiveness.settings import PRESETS, Settings
from ensemblage.exhaustiveness.structures import Structures

TRIALS = 20


def test_one_mixture_passes_at_its_cluster_scale():
    mixture = [0.5, 0.3, 0.2]
    results = [assess_arrays(*two_samples(seed, mixture, mixture, 500)) for seed in range(TRIALS)]
    assert sum(r.exhaustive and r.sampling_precision < 2 for r in results) >= 0.9 * TRIALS


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [([0.8, 0.2], [0.2, 0.8], "unequal modes"), ([0.9, 0.1], [1, 0], "one-sided cluster")],
)
def test_what_the_papers_rule_lets_through_is_caught(first, second, kind):
    for seed in range(5):
        found = assess_arrays(*two_samples(seed, first, second, 300))
        assert found.sampling_precision is not None and not found.exhaustive
        assert kind in [each.kind for each in found.imbalances if each.decisive]


def test_modes_are_told_apart_without_maps_and_when_they_are_long():
    rng = np.random.default_rng(0)
    a, b = (
        np.column_stack([rng.uniform(0, 30, 400), 4 * (rng.random(400) < share)]).tolist()
        for share in (0.8, 0.2)
    )
    found = assess_arrays(a, b, distance=lambda p, q: abs(p[0] - q[0]) + abs(p[1] - q[1]))
    assert found.failed == ["balance"] and "2 separate modes" in " ".join(found.reasons)


@pytest.mark.parametrize(
    ("shift", "scale", "exhaustive"), [(0, 1, True), (1, 1, False), (0, 1.3, False)]
)
def test_one_blob_in_many_dimensions(shift, scale, exhaustive):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        (shape,), sd = modes(rng, 1, beads=100), 0.15 * rng.lognormal(0, 0.5, (100, 1))
        a = shape + sd * rng.normal(size=(200, 100, 3))
        b = shape + sd * (shift * rng.normal(size=(100, 3)) + scale * rng.normal(size=a.shape))
        found = assess_arrays(tumbled(rng, a), tumbled(rng, b))
        assert found.exhaustive == exhaustive and found.structures.superposed
        if exhaustive:
            rmsf = np.sqrt(3 * np.mean(sd**2))
            assert found.model_precision == pytest.approx(rmsf, rel=0.03)
            assert found.spread == pytest.approx([rmsf * 2**0.5] * 3, rel=0.03)
            assert found.single_cluster and any("single cluster" in note for note in found.notes)


def test_the_default_keeps_a_frame_that_means_something():
    rng = np.random.default_rng(0)
    receptor, ligand = modes(rng, 2)
    a, b = (draw(rng, ligand[None], [1], 150) for _ in "ab")
    fixed = np.tile(receptor, (150, 1, 1))
    pinned = [tumbled(rng, x - x[:, :1], reach=0) for x in (a, b)]
    cases = {
        "never move": [np.hstack([fixed, tumbled(rng, x)]) for x in (a, b)],
        "one shape": [tumbled(rng, fixed), tumbled(rng, fixed)],
        "seem to share": [a, b + np.array([4, 0, 0])],
        "share no frame": [tumbled(rng, a), tumbled(rng, b)],
        "share no frame;": [a, tumbled(rng, b.reshape(1, -1, 3)).reshape(b.shape)],
        "share no frame; ": pinned,
    }
    for reason, samples in cases.items():
        found = assess_arrays(*samples)
        assert reason in found.summary()["alignment"]
        assert found.structures.superposed == ("no frame" in reason)
        assert found.exhaustive or "no frame" not in reason
    assert not assess_arrays(*cases["seem to share"]).exhaustive


@pytest.mark.parametrize(("first", "second"), [([0.9, 0.1], [0.1, 0.9]), ([0.1] * 10, [0.1] * 10)])
def test_the_default_keeps_poses_that_recur_in_both_samples(first, second):
    rng = np.random.default_rng(0)
    poses = tumbled(rng, modes(rng, 1).repeat(len(first), axis=0))
    found = assess_arrays(draw(rng, poses, first, 300), draw(rng, poses, second, 300))
    assert not found.structures.superposed and found.model_precision > 10
    assert first == second or not found.exhaustive


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 0.05, 0.05)])
def test_the_default_finds_no_frame_in_centred_models_turned_at_random(shape):
    for rng in map(np.random.default_rng, range(10)):
        (model,) = modes(rng, 1) * shape
        models = tumbled(rng, draw(rng, (model - model.mean(axis=0))[None], [1], 100), reach=0)
        assert choose_frame(Structures.from_samples(models[:50], models[50:]), None).superposed


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("step", [8, 100])
def test_a_coarse_step_does_not_hide_unequal_modes(preset, step):
    samples = two_samples(0, [0.8, 0.2], [0.2, 0.8], 200)
    found = assess_arrays(*samples, settings=Settings(preset, step=step))
    assert "balance" in found.failed and len(found.thresholds) <= 2


def test_one_model_far_away_does_not_hide_unequal_modes():
    a, b = two_samples(0, [0.8, 0.2], [0.2, 0.8], 200)
    a[7] += 1e4
    found = assess_arrays(a, b, align=False)
    assert found.sampling_precision < 8 and "balance" in found.failed


def test_seven_models_in_a_mode_that_the_other_sample_lacks_fail():
    a, b = two_samples(0, [1], [1], 100)
    a[::15] += modes(np.random.default_rng(1), 1) / 2
    assert assess_arrays(a, b, align=True).failed == ["balance"]


def test_chance_clumps_along_a_line_are_seldom_taken_for_modes():
    draws = (np.random.default_rng(seed).normal(size=(200, 1)) for seed in range(TRIALS))
    found = [run_protocol(DistanceMatrix(pdist(x)), (100, 100), {}, Settings()) for x in draws]
    assert sum(each.exhaustive for each in found) >= 0.9 * TRIALS


def test_the_largest_cluster_and_the_major_ones_need_a_correlation_of_095():
    def needed(first, count):
        found = assess_arrays(*two_samples(1, first, first, count), settings=Settings(threshold=2))
        return [cluster.needed_correlation for cluster in found.clusters]

    assert needed([0.5, 0.3, 0.2], 400) == [0.95] * 3
    assert needed([0.6, 0.4], 60) == [0.95, pytest.approx(1 - 3 / 24, abs=0.03)]


def test_the_interval_reaches_down_to_the_last_threshold_that_fails():
    found = assess_arrays(*two_samples(0, [1], [1], 300), settings=Settings(step=1))
    assert found.precision_interval == (found.scan.least, found.sampling_precision)


def test_scores_and_other_quantities_decide():
    samples, rng = two_samples(0, [1], [1], 200), np.random.default_rng(1)
    alike, apart = rng.normal(size=(2, 200)), rng.normal([[0], [1.5]], size=(2, 200))
    assert assess_arrays(*samples, scores=alike).exhaustive
    assert assess_arrays(*samples, scores=apart).failed == ["score_distributions"]
    assert assess_arrays(*samples, quantities={"depth": apart}).failed == ["other_quantities"]
    summary = json.loads(json.dumps(assess_arrays(*samples).summary(), allow_nan=False))
    assert summary["ks"] is None and summary["tests"]["best_score"] == "not run"
    assert list(summary["quantities"]) == ["radius of gyration"]


def test_a_target_precision_and_a_chosen_threshold():
    samples = two_samples(0, [0.5, 0.5], [0.5, 0.5], 300)
    assert assess_arrays(*samples, settings=Settings(precision=2)).exhaustive
    assert assess_arrays(*samples, settings=Settings(precision=0.5)).failed == ["target_precision"]
    plain, coarse = (
        assess_arrays(*samples),
        assess_arrays(*samples, settings=Settings(threshold=50)),
    )
    assert len(plain.clusters) == 2 and [c.sizes for c in coarse.clusters] == [(300, 300)]
    assert coarse.thresholds == plain.thresholds


@pytest.mark.parametrize("preset", PRESETS)
def test_a_step_beyond_the_range_and_samples_too_small_to_pass(preset):
    a, b = two_samples(0, [1], [1], 40)
    assert assess_arrays(a, b, settings=Settings(preset, step=100)).sampling_precision > 100
    found = assess_arrays(a[:5], b[:1], settings=Settings(preset))
    assert found.sampling_precision is None and not found.exhaustive and not found.clusters


def test_any_models_with_any_distance():
    rng, calls = np.random.default_rng(0), Counter()
    words = ["".join(rng.choice(list(rng.choice(["ab", "xy"])), 12)) for _ in range(300)]

    def differing_letters(first, second):
        calls["made"] += 1
        return sum(map(str.__ne__, first, second))

    found = assess_arrays(words[:150], words[150:], distance=differing_letters)
    assert found.exhaustive and found.tests["densities"] is None
    assert calls["made"] <= 300 * 299 // 2 + 1
    for cluster in found.clusters:
        assert len({words[i][0] in "ab" for i in cluster.members}) == 1


def test_cluster_precision_is_the_rmsf_by_either_route():
    a, b = two_samples(0, [0.5, 0.5], [0.5, 0.5], 150)
    weights = np.linspace(1, 9, 20)
    found = assess_arrays(a, b, weights=weights, align=False)
    flat = (np.vstack([a, b]) * np.sqrt(weights / weights.sum())[:, None]).reshape(300, -1)
    generic = assess_arrays(flat[:150], flat[150:], distance=lambda p, q: np.linalg.norm(p - q))
    assert (found.scan.least, found.scan.greatest) == pytest.approx(np.sort(pdist(flat))[[0, -1]])
    for cluster, twin in zip(found.clusters, generic.clusters, strict=True):
        expected = np.sqrt(flat[cluster.members].var(axis=0).sum())
        assert (cluster.precision, twin.precision) == pytest.approx((expected, expected))


def test_one_byte_a_pair_and_threads_change_nothing():
    samples = two_samples(0, [0.6, 0.4], [0.6, 0.4], 400)
    kept = assess_arrays(*samples, align=True).summary()
    tight = Settings(memory=(3 * 800 * 20 * 24 + pairs.pair_bytes(800, 2)) / 1e9, threads=2)
    assert assess_arrays(*samples, align=True, settings=tight).summary() == kept
    with pytest.raises(InputError, match="GB of memory"):
        assess_arrays(*samples, settings=Settings(memory=0.001))


def test_the_interval_shows_how_unsure_the_precision_of_1avx_is(data):
    ligand, sample, _ = docked(data, "1AVX")
    found = assess_arrays(ligand[sample == 0], ligand[sample == 1], settings=Settings(step=2.5))
    low, high = found.precision_interval
    assert found.sampling_precision == pytest.approx(17.936, abs=1e-3) and low < 13 < 17 < high < 23


def test_the_interval_of_independent_draws_in_many_clusters_is_not_inflated():
    even = np.full(12, 1 / 12)
    found = [assess_arrays(*two_samples(seed, even, even, 1000, beads=10)) for seed in range(3)]
    assert all(each.precision_interval[1] < 3 for each in found if each.sampling_precision < 2)
    assert any(each.sampling_precision < 2 for each in found)


def test_a_density_is_the_sum_of_gaussians():
    rng = np.random.default_rng(0)
    models, masses = rng.normal(size=(10, 3, 3)) * [8, 4, 2] + 500, np.array([100, 200, 700.0])
    found = Localisation(models, 4, masses, 6.0, PRESETS["paper"]).densities(np.arange(3))
    points = found.origin + found.voxel * np.moveaxis(np.indices(found.pooled.shape), 0, -1)
    variance = (6 / 2.3548) ** 2
    squares = np.square(points[..., None, None, :] - models).sum(axis=-1)
    each = np.exp(-squares / (2 * variance)) @ masses / (2 * np.pi * variance) ** 1.5
    a, b = each[..., :4].mean(axis=-1), each[..., 4:].mean(axis=-1)
    np.testing.assert_allclose(found.values, [a, b], atol=0.08 * a.max())
    assert found.pooled.sum() * found.voxel**3 == pytest.approx(1000, rel=1e-4)
    expected = np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
    assert found.correlation == pytest.approx(expected, abs=0.01)


def bad_inputs():
    a, b = two_samples(0, [1], [1], 30)
    broken, rng = b.copy(), np.random.default_rng(0)
    broken[7, 3, 1] = np.nan
    return {
        "30 models but 29 score values": (a, b, {"scores": (np.ones(30), np.ones(29))}),
        "the score of model 0": (a, b, {"scores": (np.ones(30), np.full(30, np.nan))}),
        "A has 20 beads and sample B has 19": (a, b[:, 1:], {}),
        "sample B: bead 3 of model 7": (a, broken, {}),
        "sample A is empty": (a[:0], b, {}),
        "share 30 identical models": (a, a[::-1], {}),
        "the same models": (a, tumbled(rng, a).round(3), {}),
        "the same models, as": (a[:, 0, 0], a[:, 0, 0], {"distance": lambda p, q: abs(p - q)}),
        "do not differ as compared": (
            tumbled(rng, a[:1].repeat(30, 0)),
            tumbled(rng, a[:1].repeat(20, 0)),
            {"align": True},
        ),
        "weights must be 20 numbers": (a, b, {"weights": -np.ones(20)}),
        "one copy only": (a, b, {"copies": [[[0, 1], [1, 2]]]}),
        "more than 2000 thresholds": (a, b, {"settings": Settings(step=1e-6)}),
    }


@pytest.mark.parametrize("message", bad_inputs())
def test_bad_input_names_its_cause(message):
    a, b, options = bad_inputs()[message]
    with pytest.raises(InputError, match=re.escape(message)):
        assess_arrays(a, b, **options)
