import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from scipy.stats import chi2_contingency

from ensemblage import InputError
from ensemblage.exhaustiveness import pairs
from ensemblage.exhaustiveness.clustering import ALONE, cluster
from ensemblage.exhaustiveness.distances import DistanceMatrix, workers
from ensemblage.exhaustiveness.homogeneity import Row, judge, sampling_precision
from ensemblage.exhaustiveness.scores import best_of_subset, compare_quantity
from ensemblage.exhaustiveness.settings import PRESETS


def by_the_book(neighbours):
    labels, centres = np.full(len(neighbours), ALONE), []
    while True:
        free = labels == ALONE
        counts = (neighbours & free).sum(axis=1) * free
        if counts.max() < 2:
            return labels, centres
        labels[neighbours[counts.argmax()] & free] = len(centres)
        centres.append(counts.argmax())


@pytest.mark.parametrize("kept_models", [20_000, 100])
@settings(max_examples=15)
@given(seed=st.integers(0, 2**31), count=st.integers(2, 700), inclusive=st.booleans())
def test_clusters_equal_a_plain_recount(kept_models, seed, count, inclusive):
    """Points on a lattice, so that counts tie and distances fall on the thresholds."""
    distances = pdist(np.random.default_rng(seed).integers(20, size=(count, 2)), "cityblock")
    thresholds = np.array([1, 2.5, 4, 9, 50])
    with pytest.MonkeyPatch.context() as patch, workers(2) as for_each:
        patch.setattr(pairs, "MAX_KEPT_MODELS", kept_models)
        table = pairs.PairTable(
            DistanceMatrix(distances),
            lambda *_: thresholds,
            inclusive=inclusive,
            budget=10**9,
            for_each=for_each,
        )
        assert (table.least, table.greatest) == (distances.min(), distances.max())
        for level, threshold in enumerate(thresholds):
            near = np.less_equal if inclusive else np.less
            labels, centres = by_the_book(near(squareform(distances), threshold))
            found = cluster(table.neighbours(level), count)
            assert (found.labels.tolist(), found.centres.tolist()) == (labels.tolist(), centres)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2], "neither a square"),
        ([1, np.nan, 2], "not NaN"),
        ([1, -1, 2], "not negative"),
        ([[0, 1], [5, 0]], "symmetric"),
    ],
)
def test_bad_matrices_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        DistanceMatrix(values)


@pytest.mark.parametrize("preset", PRESETS)
@given(st.lists(st.tuples(st.integers(8, 60), st.integers(8, 60)), min_size=1, max_size=5))
def test_criteria_agree_with_scipy(preset, table):
    table, rules = np.array(table), PRESETS[preset]
    counted = table[table.min(axis=1) >= rules.least_members]
    p, v = (1, 0) if len(counted) else (0, 1)
    if len(counted) > 1:
        test = chi2_contingency(counted, correction=rules.yates)
        p, v = test.pvalue, np.sqrt(test.statistic / 1000)
    expected = (2.0, p, v, counted.sum() / 10, len(counted))
    assert judge(2.0, table, 1000, rules) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["1AVX", "1I2M", "1SYX", "2IDO", "7CEI"])
def test_published_tables_give_the_published_precisions(data, name):
    folder = data / "docking" / name / "published"
    rows = [Row(*row) for row in np.loadtxt(folder / f"{name}.2.5.full.prec_pval.txt")]
    published = float((folder / f"{name}.precisions.txt").read_text().split()[1])
    assert sampling_precision(rows) == pytest.approx(published, abs=0.01)


def test_the_two_rules_differ_as_documented():
    rows = [Row(1, 0.5, 0.05, 80), Row(2, 0.01, 0.05, 90), Row(3, 0.5, 0.05, 95)]
    assert (sampling_precision(rows), sampling_precision(rows, lenient=True)) == (1, 2)
    rows += [Row(4, 1, 0, 70), Row(5, 1, 0, 100)]
    assert (sampling_precision(rows), sampling_precision(rows, lenient=True)) == (1, 5)
    assert sampling_precision(rows[3:4]) is None


@pytest.mark.parametrize("size", [1, 3, 8])
def test_best_of_a_subset_equals_enumeration(size):
    values = np.sort(np.random.default_rng(0).normal(size=8))
    best = [min(subset) for subset in itertools.combinations(values, size)]
    assert best_of_subset(values, size) == pytest.approx((np.mean(best), np.std(best)))


def test_scores_of_rna_polymerase(data):
    folder = data / "ensembles/rnapolii"
    tests = compare_quantity(*(np.loadtxt(folder / f"{s}_models_clust1.txt") for s in "AB"))
    assert tests.d == pytest.approx(np.loadtxt(folder / "rnapol.KS_Test.txt")[0])
    assert tests.p == pytest.approx(5e-20, rel=0.05, abs=0) and tests.similar
    sizes, means, _ = np.loadtxt(folder / "rnapol.Top_Score_Conv.txt").T
    assert tests.subset_sizes == sizes.tolist()
    np.testing.assert_allclose(tests.best_mean, means, atol=0.4)  # theirs are 150 random subsets
