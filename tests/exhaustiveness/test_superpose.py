import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ensemblage.exhaustiveness.superpose import fit, rmsd, superpose, superpose_on_mean


@given(st.integers(0, 2**31))
def test_agrees_with_scipy_and_never_mirrors(seed):
    rng = np.random.default_rng(seed)
    models, weights = rng.normal(size=(4, 9, 3)), rng.uniform(0.1, 5, 9)
    reference = models[0] * [1, 1, -1]
    np.testing.assert_allclose(np.linalg.det(fit(models, reference, weights).rotations), 1)
    found = rmsd(superpose(models, reference, weights), reference, weights)
    for model, value in zip(models, found, strict=True):
        centred = [x - np.average(x, axis=0, weights=weights) for x in (reference, model)]
        _, root_sum = Rotation.align_vectors(*centred, weights=weights)
        np.testing.assert_allclose(value, root_sum / np.sqrt(weights.sum()), atol=1e-9)


def test_points_outside_the_subset_ride_along():
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(8, 3))
    model = reference.copy()
    model[6:] += 5
    moved = Rotation.random(rng=rng).apply(model) + 30
    np.testing.assert_allclose(superpose(moved[None], reference, subset=range(6))[0], model)


def test_the_mean_is_a_fixed_point():
    rng = np.random.default_rng(1)
    shapes = rng.normal(size=(12, 3)) * 5 + rng.normal(size=(20, 12, 3))
    moved, mean = superpose_on_mean(shapes @ Rotation.random(20, rng=rng).as_matrix())
    np.testing.assert_allclose(superpose(moved, mean), moved, atol=1e-4)
