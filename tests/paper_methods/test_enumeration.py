import numpy as np
import pytest
from complexes import blob, criterion, energies, make_complex
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ensemblage.paper_methods import enumeration
from ensemblage.paper_methods.enumeration import Enumerator, make_grid, uniform_rotations

LINKS = [[(0, 5)], [(7, 1), (2, 8)], [(3, 6)], [(4, 8), (0, 1)], [(5, 6)]]
ROUNDING = 1e-3


@pytest.fixture(scope="module")
def brute_force():
    rng = np.random.default_rng(4)
    posterior = make_complex([blob(rng, 5, 6), blob(rng, 4, 5)], LINKS, stiffness=0.5, radius=21)
    grid = make_grid(posterior, 70, 3.7)
    poses = np.indices((len(grid.angles), 13, 13, 13)).reshape(4, -1).T - [0, 6, 6, 6]
    poses = poses[np.linalg.norm(3.7 * poses[:, 1:], axis=1) <= 21]
    parameters = np.tile([2, 0.25], (len(poses), 1))
    states = np.hstack([3.7 * poses[:, 1:], grid.angles[poses[:, 0]], parameters])
    return posterior, grid, poses, energies(posterior, states)


@pytest.mark.parametrize(("needed", "score"), [(4, np.inf), (3, np.inf), (0, 6.5), (3, 7.0)])
def test_pruning_keeps_exactly_what_brute_force_does(brute_force, needed, score, monkeypatch):
    monkeypatch.setattr(enumeration, "_AT_ONCE", 500)  # so that the work is broken off and resumed
    posterior, grid, poses, (overlap, misfit, distances) = brute_force

    def good(margin):
        kept = ((distances[:, :4] < 11 + margin).sum(axis=1) >= needed) & (overlap <= 2 + margin)
        kept &= (overlap > max(-margin, 0) ** 2) & (overlap + misfit <= score + margin)
        return set(map(tuple, poses[kept].tolist()))

    enumerator = Enumerator(posterior, grid, criterion(4, needed, 11.0, score), np.array([2, 0.25]))
    candidates = np.vstack(list(enumerator.candidates(np.arange(len(grid.angles)))))
    found = enumerator.good(candidates, 2)[0].tolist()
    assert len(found) == len(set(map(tuple, found))) > 100
    assert good(-ROUNDING) <= set(map(tuple, found)) <= good(ROUNDING)
    assert len(good(ROUNDING) - good(-ROUNDING)) < 0.01 * len(found)
    assert len(candidates) < len(poses) / 3


def test_rotations_are_evenly_spread_at_the_step():
    rotations = uniform_rotations(12)
    tree = KDTree(np.vstack([rotations.as_quat(), -rotations.as_quat()]))

    def degrees(chords):
        return np.degrees(4 * np.arcsin(chords / 2))

    anywhere = Rotation.from_quat(np.random.default_rng(0).normal(size=(20_000, 4)))
    assert degrees(tree.query(anywhere.as_quat())[0]).max() < 1.1 * 12
    neighbours = degrees(tree.query(rotations.as_quat(), 2)[0][:, 1])
    assert 0.5 * 12 < neighbours.min() < np.median(neighbours) < 12
