import numpy as np
import pytest
from complexes import blob, energies, make_complex, placed
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ensemblage.lanes.types import LANES
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.workspace import (
    CONTACTS,
    DISTANCES,
    FIRST_LOCAL,
    GEOMETRY,
    WITH_GRADIENT,
    members,
)
from ensemblage.sampling.docking import random_states

LINKS = [[(0, 75)], [(3, 80), (3, 160), (1, 2)], [(90, 150)], [(4, 5)], [(165, 7)]]


def crowded(seed, radii=(2.0, 3.5)):
    """Three bodies that run deep into each other, with more beads than are looked up at once."""
    rng = np.random.default_rng(seed)
    bodies = [blob(rng, count, 8, radii) for count in (70, 80, 20)]
    posterior = make_complex(bodies, LINKS, radius=25)
    batch = Batch(posterior)
    batch.workspace.state[:12] = random_states(posterior, LANES, rng).T
    batch.workspace.state[12:] = rng.uniform([1, 0.01], [12, 0.49], (LANES, 2)).T
    batch.workspace.state[12, 0] = 4  # The two balls are then of one size.
    return posterior, batch, rng


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([(2.0, 3.5), (0.5, 9.0), (1.0, 1.1)]))
def test_energies_equal_the_plain_sums(seed, radii):
    posterior, batch, _ = crowded(seed, radii)
    batch.evaluate()
    states = batch.workspace.state.T
    overlap, misfit, distances = energies(posterior, states)
    assert overlap.max() > 0
    assert batch.workspace.energy[CONTACTS] == pytest.approx(overlap, rel=1e-4, abs=1e-4)
    assert batch.workspace.energy[DISTANCES] == pytest.approx(misfit, abs=1e-3)
    assert pytest.approx(distances, abs=1e-3) == batch.nuisance[0][2].T
    assert posterior.distances(states) == pytest.approx(distances, abs=1e-3)
    every = np.arange(len(posterior.bodies.points))
    assert posterior.place(states, every) == pytest.approx(placed(posterior, states), abs=1e-3)


def test_terms_without_a_gradient_are_refused_where_one_is_needed():
    posterior, batch, _ = crowded(1)
    with pytest.raises(NotImplementedError, match="SoftSpheres, Enclosure, CrosslinkLikelihood"):
        batch.evaluate(WITH_GRADIENT)
    with pytest.raises(NotImplementedError, match="CrosslinkLikelihood"):
        Posterior(posterior.problem, posterior.tree, [], posterior.likelihoods)


def test_each_scope_holds_all_that_its_move_changes():
    posterior, batch, rng = crowded(1)
    groups, state = posterior.groups, batch.workspace.state

    def energy(scope):
        batch.evaluate(scope)
        return batch.workspace.energy.sum(axis=0)

    sets = [members(groups.bodies, group).tolist() for group in range(len(groups.arms))]
    assert sorted(sets) == [[1], [1, 2], [2]]
    for index, moved in enumerate([*sets, []]):
        whole, local = energy(1), energy(FIRST_LOCAL + index)
        for body in moved:
            state[6 * body - 6 : 6 * body] = random_states(posterior, LANES, rng).T[:6]
        if not moved:
            state[12:] *= 0.8
        assert energy(FIRST_LOCAL + index) - local == pytest.approx(energy(1) - whole, abs=2e-3)


def test_the_wall_stands_at_the_radius():
    _, batch, _ = crowded(2)
    batch.workspace.state[6:9, :2] = np.outer([0.6, 0, -0.8], [24.99, 25.01])
    batch.evaluate()
    assert np.flatnonzero(batch.workspace.energy[GEOMETRY] > 1e10).tolist() == [1]


@pytest.mark.parametrize("case", ["1AVX", "1I2M"])
def test_scores_equal_those_of_imp(data, case):
    poses = np.load(data / f"ensembles/docked/{case}.npz")
    bodies = [
        np.column_stack([poses[f"{x}_xyz"], poses[f"{x}_radii"]]) for x in ("receptor", "ligand")
    ]
    links = [[(a, len(bodies[0]) + b)] for a, b in poses["xlink_bead_indices"]]
    posterior = make_complex(bodies, links, stiffness=0.03, radius=100)
    batch, (held, moved), some = Batch(posterior), posterior.bodies.centres, slice(0, 3200, 200)
    turns = Rotation.from_quat(poses["quat_wxyz"][some], scalar_first=True)
    batch.workspace.state[:3] = (turns.apply(moved) + poses["translation"][some] - held).T
    batch.workspace.state[3:6] = turns.as_euler("ZYX").T
    batch.evaluate()
    assert batch.workspace.energy.sum(axis=0) == pytest.approx(poses["score"][some], abs=1e-4)
