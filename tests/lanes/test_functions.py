from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ensemblage.lanes.calls import Call, addresses, dereference, invoke
from ensemblage.lanes.functions import arctan2, exp, log, sincos
from ensemblage.lanes.geometry import cross, length
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import absolute, load, load_triple, rows, store

MODEST = st.integers(-20_000, 20_000).map(lambda count: count / 1024)


@kernel
def tabulate(values, out):
    x, y = load(values, 0), load(values, 1)
    sine, cosine = sincos(x)
    store(out, 0, sine)
    store(out, 1, cosine)
    store(out, 2, exp(x))
    store(out, 3, log(absolute(x) + 1e-9))
    store(out, 4, arctan2(y, x))
    store(out, 5, length(cross(load_triple(values, 0), load_triple(values, 1))))


@given(arrays(np.float32, (6, LANES), elements=MODEST))
def test_functions_match_numpy(values):
    out = rows(6)
    tabulate(values, out)
    x, y = values.astype(float)[:2]
    np.testing.assert_allclose(out[:2], [np.sin(x), np.cos(x)], atol=2e-6)
    np.testing.assert_allclose(out[2], np.exp(x), rtol=2e-6)
    np.testing.assert_allclose(out[3], np.log(abs(x) + 1e-9), rtol=3e-7, atol=3e-7)
    np.testing.assert_allclose(out[4], np.arctan2(y, x), atol=1e-6)
    area = np.linalg.norm(np.cross(values[:3].T, values[3:].T), axis=1)
    np.testing.assert_allclose(out[5], area, rtol=1e-5, atol=1e-3)


class Scaled(NamedTuple):
    factor: float
    values: np.ndarray


@kernel
def add_scaled(table, out, row):
    table = dereference(table)
    store(out, row, load(out, row) + table.factor * load(table.values, 0))


@kernel
def call_all(calls, out):
    for index in range(len(calls)):
        invoke(calls[index, 0], calls[index, 1], out, len(out) - 1)


def test_bound_calls_see_their_own_tables():
    out, values = rows(2), np.arange(LANES, dtype=np.float32)
    calls = [Call(add_scaled, Scaled(factor, values), out, 0) for factor in (2.0, 10.0)]
    call_all(addresses(calls), out)
    np.testing.assert_array_equal(out, [0 * values, 12 * values])
