"""The sampler against distributions that are known without it."""

import numpy as np
import pytest
from complexes import blob, criterion, energies, make_complex, placed, seen
from scipy.spatial.transform import Rotation
from scipy.stats import qmc

from ensemblage.model.crosslinks import PSI_RANGE, SIGMA_RANGE, Linker
from ensemblage.sampling.docking import WARM_UP, DockingRun, by_tier

ROD = np.array([[0, 0, -4, 2.5], [0, 0, 4, 2.5], [3, 0, 0, 2.0]])


def sampled(posterior, rule, iterations, seed=1):
    run = DockingRun(posterior, rule, np.random.default_rng(seed))
    run.start()
    draws = np.concatenate([run.advance().states for _ in range(iterations)])
    return run, by_tier(draws[WARM_UP:])


def flat(draws):
    return draws.states[draws.inside].astype(float)


def gap(values, nodes, weights=None):
    """Return the largest difference between two cumulative distributions."""
    order = np.argsort(nodes)
    weights = np.ones(len(nodes)) if weights is None else weights
    exact = np.interp(np.sort(values), nodes[order], np.cumsum(weights[order]) / weights.sum())
    return abs(exact - np.linspace(0, 1, len(values))).max()


def test_without_restraints_poses_are_uniform():
    # Three bodies, so that they also move together; ψ = ½ makes the link say nothing.
    bodies = [ROD, ROD * (2, 1, 2, 1), ROD]
    links = [[(3, 6)], [(0, 4)]]
    posterior = make_complex(bodies, links, stiffness=0, psi=0.5, linker=Linker(8, 0), radius=20)
    states = flat(sampled(posterior, criterion(2, 0), 1200)[1][-1])
    line = np.linspace(0, 1, 10_001)
    for pose in (states[:, :6], states[:, 6:12]):
        turns = Rotation.from_euler("ZYX", pose[:, 3:])
        # Every entry of a uniform rotation is uniform, and its angle has the density 1 − cos.
        assert max(gap(x, 2 * line - 1) for x in turns.as_matrix().reshape(-1, 9).T) < 0.02
        assert gap(turns.magnitude(), np.pi * line, 1 - np.cos(np.pi * line)) < 0.02
        assert gap(np.linalg.norm(pose[:, :3], axis=1), 20 * line, line**2) < 0.02


def test_poses_follow_a_quadrature_of_the_posterior():
    links = [[(0, 3)], [(1, 4), (2, 4)], [(2, 5)]]
    posterior = make_complex([ROD, ROD * (1, 1, 1.5, 1)], links, radius=16, stiffness=0.3, psi=0.15)
    unit = qmc.Sobol(6, seed=1).random_base2(18)
    height, around = 2 * unit[:, 1] - 1, 2 * np.pi * unit[:, 2]
    ring = np.sqrt(1 - height**2)
    places = np.array([ring * np.cos(around), ring * np.sin(around), height]) * np.cbrt(unit[:, 0])
    angles = 2 * np.pi * unit[:, 3], np.arcsin(2 * unit[:, 4] - 1), 2 * np.pi * unit[:, 5]
    nodes = np.column_stack([*16 * places, *angles, np.tile([2, 0.15], (len(unit), 1))])
    overlap, misfit, distances = energies(posterior, nodes)
    weights, good = np.exp(-overlap - misfit), (distances < 7.5).all(axis=1)

    def features(states):
        overlap, misfit, distances = energies(posterior, states)
        return [overlap + misfit, *distances.T, *placed(posterior, states)[:, 5].T]

    run, (cold, nearly, confined) = sampled(posterior, criterion(3, 3, 7.5), 2000)
    exact = features(nodes)
    for draws, kept, tolerance in ((cold, weights, 0.03), (confined, weights * good, 0.025)):
        found = features(flat(draws))
        assert max(gap(*pair, kept) for pair in zip(found, exact, strict=True)) < tolerance
        assert draws.scores[draws.inside] == pytest.approx(found[0], abs=1e-3)
    share = cold.eligible.mean() * nearly.eligible.mean()
    assert share == pytest.approx(weights @ good / weights.sum(), rel=0.08)
    assert run.sampler.ladder.round_trips > 100


def test_separate_modes_get_their_weights():
    # A point that is linked to either end of a long rod, and at one end has less room.
    rod = np.array([[-40, 0, 0, 1], [40, 0, 0, 1], [43, 0, 0, 6]])
    posterior = make_complex(
        [rod, np.array([[0, 0, 0, 1]])], [[(0, 3), (1, 3)]], radius=75, stiffness=5, psi=0.01
    )
    cube = np.indices((41,) * 3).reshape(3, -1).T * 0.4 - 8
    weights = []
    for end in posterior.bodies.offsets[:2]:
        nodes = np.column_stack([cube + end, np.tile([0, 0, 0, 2, 0.01], (len(cube), 1))])
        overlap, misfit, distances = energies(posterior, nodes)
        weights.append(np.exp(-overlap - misfit) @ (distances[:, 0] < 8))
    states = flat(sampled(posterior, criterion(1, 1, 8.0), 4000)[1][-1])
    assert 0.25 < weights[1] / sum(weights) < 0.4
    assert np.mean(states[:, 0] > 0) == pytest.approx(weights[1] / sum(weights), abs=0.035)


def test_sigma_and_psi_follow_their_quadrature():
    rng = np.random.default_rng(3)
    first = blob(rng, 14, 5)
    links = [[(i, i + 1)] for i in range(12)] + [[(0, 14)]]
    posterior = make_complex(
        [first, np.array([[0, 0, 0, 1]])], links, sigma=None, psi=None, stiffness=0, radius=0.01
    )
    sigma, psi = np.meshgrid(np.geomspace(*SIGMA_RANGE, 400), np.geomspace(*PSI_RANGE, 400))
    distances = posterior.distances(np.zeros((1, 8), np.float32))[0]
    weights = np.prod([seen(d, sigma, psi) for d in distances], axis=0).ravel()
    states = flat(sampled(posterior, criterion(0, 0), 1500)[1][0])
    assert gap(states[:, -2], sigma.ravel(), weights) < 0.04
    assert gap(states[:, -1], psi.ravel(), weights) < 0.04


def test_a_ceiling_on_the_score_confines_the_last_tier():
    posterior = make_complex([ROD, ROD], [[(0, 3)], [(1, 4)]], sigma=None, psi=None)
    cold, _, confined = sampled(posterior, criterion(2, 0, score=1.5), 900)[1]
    assert confined.inside.all()
    assert sum(energies(posterior, flat(confined))[:2]).max() < 1.5001 < np.median(cold.scores)


def test_a_replica_that_stays_in_its_mode_does_not_arrive_afresh():
    # So many links that round trips are slow, and a limit that the cold replica often crosses.
    points = np.column_stack([np.random.default_rng(1).uniform(-8, 8, (120, 3)), np.ones(120)])
    links = [[(i, 120 + i)] for i in range(120)]
    posterior = make_complex([points, points], links, psi=0.01, stiffness=0, radius=60)
    run, (cold, *_) = sampled(posterior, criterion(120, 120, 2.0), 700)
    assert 0.1 < cold.eligible.mean() < 0.99
    assert 0 < run.arrivals[0] <= run.sampler.ladder.round_trips + 16
