import json

import numpy as np
import pytest
from ensembles import modes, two_samples
from scipy.signal import lfilter

from ensemblage import check_exhaustive
from ensemblage.exhaustiveness.protocol import assess_arrays
from ensemblage.exhaustiveness.thinning import autocorrelation_time


def chain(rng, memory, *shape):
    """Normal draws of unit variance with an autocorrelation time of (1 + memory)/(1 − memory)."""
    noise = rng.normal(size=(shape[0] + 500, *shape[1:]))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[500:]


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_autocorrelation_time_of_a_known_process(memory):
    series = chain(np.random.default_rng(0), memory, 100_000)
    assert autocorrelation_time(series) == pytest.approx((1 + memory) / (1 - memory), rel=0.1)


def test_a_slow_chain_is_thinned_and_passes_only_when_long():
    rng = np.random.default_rng(0)
    a, b = modes(rng, 1) + 0.3 * np.stack([chain(rng, 0.9, 8000, 20, 3) for _ in "ab"])
    short, long = check_exhaustive(a[:400], b[:400], align=True), check_exhaustive(a, b, align=True)
    assert short.status == "not yet" and not short.stop and "independent draws" in short.reasons[0]
    assert long.status == "exhaustive" and long.stop
    assert all(10 < time < 30 for time in long.autocorrelation_times)
    assert json.loads(json.dumps(short.summary(), allow_nan=False))["exhaustive"] is False


def test_not_yet_is_told_from_broader():
    a, b = two_samples(0, [1], [1], 300)  # pairs are 1.2 Å apart, and more draws get no closer
    assert check_exhaustive(a, b, precision=1.5).status == "exhaustive"
    broader = check_exhaustive(a, b, precision=0.5)
    assert broader.status == "broader" and broader.stop and not broader.exhaustive

    rng = np.random.default_rng(0)  # along a line, more draws do reach a finer precision
    a, b = modes(rng, 1) + rng.uniform(0, 10, (2, 1500, 1, 1)) * np.array([1, 0, 0])
    assert check_exhaustive(a[:150], b[:150], precision=0.3, align=False).status == "not yet"
    assert check_exhaustive(a, b, precision=0.4, align=False).status == "exhaustive"


def test_repeated_looks_do_not_manufacture_a_pass():
    """The runs differ for good, 60:40 against 40:60; the plain tests pass at some look."""
    looks, fooled, guarded = range(30, 400, 50), 0, 0
    for seed in range(8):
        a, b = two_samples(seed, [0.6, 0.4], [0.4, 0.6], 400, beads=6, apart=12)
        fooled += any(assess_arrays(a[:n], b[:n], align=False).exhaustive for n in looks)
        guarded += any(check_exhaustive(a[:n], b[:n], align=False).stop for n in looks[2:])
    assert fooled >= 4 and guarded == 0


def test_runs_that_agree_stop_with_a_distance_of_their_own():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(2, 400)) + 20 * (rng.random((2, 400)) < 0.3)).tolist()
    found = check_exhaustive(a, b, scores=(a, b), distance=lambda p, q: abs(p - q))
    assert found.exhaustive and found.sampling_precision < 3


def test_a_few_strays_of_one_run_may_be_a_mode():
    a, b = two_samples(0, [1], [1], 130)
    a[[9, 40, 77, 101, 120]] += modes(np.random.default_rng(1), 5) / 2
    assert assess_arrays(a, b, align=True).exhaustive
    found = check_exhaustive(a, b, align=True)
    assert found.status == "not yet" and "only one run has found" in " ".join(found.reasons)


def test_a_sampler_goes_on_while_its_largest_cluster_has_noisy_maps():
    shares = [0.25] * 4
    progress = check_exhaustive(*two_samples(11, shares, shares, 110))
    assert progress.assessment.exhaustive and progress.status == "not yet"
    assert "a difference in the densities" in " ".join(progress.reasons)
