from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from systems import HELIX, chains, joint_values

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import rows
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.sampling import mass_matrix
from ensemblage.sampling.run import ReplicaExchangeRun

MOLECULE = chains("AKFLDAVRSA")
POSTERIOR = build_posterior(Problem(MOLECULE, ()))


@pytest.mark.parametrize("largest_dense", [0, 1000])
def test_the_metric_inverts_the_blocks_of_the_masses(largest_dense, monkeypatch):
    monkeypatch.setattr(mass_matrix, "LARGEST_DENSE", largest_dense)
    rng, size = np.random.default_rng(0), POSTERIOR.tree.size
    masses, labels = (
        np.cov(rng.normal(size=(size, 4 * size))),
        mass_matrix.mass_blocks(POSTERIOR.tree),
    )
    assert (len(set(labels)) > 5) == (largest_dense == 0)
    forward, transposed, order = mass_matrix.factorise_masses(masses, labels)
    vector, whitened, product = (
        rows(size),
        rows(size + mass_matrix.PANEL),
        rows(size + mass_matrix.PANEL),
    )
    vector[:] = rng.normal(size=vector.shape)
    mass_matrix.multiply(transposed, vector[order], whitened)
    mass_matrix.multiply(forward, whitened, product)
    expected = np.linalg.solve(masses * (labels[:, None] == labels), vector)
    np.testing.assert_allclose(product[:size], expected[order], atol=1e-4)


def start(replicas):
    run = ReplicaExchangeRun(POSTERIOR, replicas, "power", np.random.default_rng(1))
    helix = joint_values(MOLECULE, POSTERIOR.tree, HELIX).astype(np.float32)
    run.start(lambda: False, np.tile(helix[:, None], replicas))
    return run


def test_trajectories_are_accepted_with_masses_in_blocks(monkeypatch):
    monkeypatch.setattr(mass_matrix, "LARGEST_DENSE", 0)
    run = start(LANES)
    for _ in range(9):
        run.advance()
    assert run.checkpoint()["hmc.step_sizes"].min() > 0.03


def test_batches_in_threads_give_the_same_draws():
    alone, shared = start(3 * LANES), start(3 * LANES)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):
            np.testing.assert_array_equal(alone.advance().states, shared.advance(pool.map).states)
