"""Every move, and replica exchange as a whole, against posteriors that quadrature gives."""

from functools import cache

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.transform import Rotation
from systems import chains, frozen, shaped, targets

from ensemblage.lanes.types import LANES
from ensemblage.model.bodies import SEPARATION, FreeBodies
from ensemblage.model.build import build_likelihoods
from ensemblage.model.contacts import find_contacts
from ensemblage.model.distances import CALIBRATION_RANGE, SIGMA_RANGE
from ensemblage.model.observations import Problem, Site
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.repulsion import Repulsion
from ensemblage.model.torsion_densities import VonMisesMixture
from ensemblage.model.torsion_prior import TorsionPrior
from ensemblage.model.workspace import GEOMETRY, PRIOR_KINDS, TORSIONS
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.tree import build_tree
from ensemblage.sampling import adaptation
from ensemblage.sampling.gibbs import Gibbs
from ensemblage.sampling.hmc import Hamiltonian, HamiltonianMonteCarlo
from ensemblage.sampling.mass_matrix import factorise_masses
from ensemblage.sampling.metropolis import MetropolisSweep
from ensemblage.sampling.replica_exchange import Move
from ensemblage.sampling.run import BLOCK, MOVES, WARM_UP, ReplicaExchangeRun

GRID = (np.arange(120) + 0.5) / 120 * 2 * np.pi - np.pi


def wells(means, kappa, shares):
    count = len(means)
    return VonMisesMixture(
        np.log(shares), np.radians(means)[:, None], np.full((count, 1), kappa), np.zeros(count)
    )


@cache
def leucine(kappa):
    """Two torsions with repulsion, six NOEs, and two rotamers of unequal weight."""
    molecule = frozen(shaped(chains("ALAAA"), {"phi": -120, "psi": 130}), (1, "chi1"), (1, "chi2"))
    data = targets(
        molecule,
        *((1, "H", 1, "HG", 3.4), (1, "HA", 1, "CD1", 3.1), (1, "HA", 1, "CD2", 3.9)),
        *((2, "H", 1, "HG", 4.2), (1, "H", 1, "HB2", 2.5), (1, "HA", 1, "HB3", 3.0)),
    )
    problem, tree = Problem(molecule, (data,)), build_tree(molecule)
    rotamers = TorsionPrior(TORSIONS, [([0], wells([-65, 180], kappa, [0.35, 0.65]))])
    return Posterior(
        problem, tree, [Repulsion(find_contacts(molecule)), rotamers], build_likelihoods(problem)
    )


def on_grid(posterior):
    """Return per grid point its angles, the prior's energy, and ln(observed/calculated)."""
    batch, data = Batch(posterior), posterior.problem.datasets[0]
    angles = np.array(np.meshgrid(GRID, GRID, indexing="ij"), np.float32).reshape(2, -1)
    prior = []
    for some in np.split(angles, angles.shape[1] // LANES, axis=1):
        batch.workspace.state[:2] = some
        batch.evaluate()
        prior.extend(batch.workspace.energy[:PRIOR_KINDS].sum(axis=0))
    models = coordinates(posterior.tree, angles.T).astype(float)
    return angles, np.array(prior), np.log(data.target / lengths(models, data.pairs))


def features(angles):
    """Return the population of a rotamer, and the first two harmonics of both torsions."""
    waves = [wave(order * angles) for order in (1, 2) for wave in (np.sin, np.cos)]
    return np.vstack([np.cos(angles[0] - np.radians(-65)) > 0.5, *waves])


def check_means(draws, expected, resolution):
    """Compare (independent series, features), whose error must be small enough to matter."""
    error = stats.sem(draws, axis=0)
    assert error.max() < resolution
    assert (abs(draws.mean(axis=0) - expected) < 4.5 * error + 1e-3).all()


def in_blocks(draws):
    """Turn (steps, features, lanes) into the means of five stretches of each lane."""
    return np.hstack([block.mean(axis=0) for block in np.array_split(np.array(draws), 5)]).T


def mover(name, batch, rng):
    posterior = batch.posterior
    if name == "hmc":
        hamiltonian = Hamiltonian(batch)
        metric = factorise_masses(np.array([[12.0, 3.0], [3.0, 6.0]]))
        return lambda: hamiltonian.move(metric, rng.uniform(0.2, 0.6, LANES), 12, rng)
    metropolis, learnt = MetropolisSweep(batch), adaptation.initial_tuning(posterior).basin_offsets
    if name == "basin offsets":
        learnt[:] = rng.uniform(-np.pi, np.pi, learnt.shape)
        learnt[:, 1::2] = -learnt[:, ::2]
    order = np.arange(len(posterior.moves.rows.starts) - 1, dtype=np.int32)
    bases = metropolis.fit_bases()
    return lambda: metropolis.sweep(order, bases, learnt, rng)


@pytest.mark.parametrize("name", ["hmc", "metropolis", "basin offsets"])
@pytest.mark.parametrize(("exponent", "beta", "q"), [(1, 1, 1), (0.5, 0.8, 1.1)])
def test_each_move_samples_the_tempered_posterior(name, exponent, beta, q):
    posterior, rng = leucine(kappa=3), np.random.default_rng(1)
    angles, prior, ratios = on_grid(posterior)
    prior = prior if q == 1 else q / (q - 1) * np.log1p((q - 1) * prior)
    sigma = posterior.likelihoods[0].initial[0]
    weights = special.softmax(-beta * prior - exponent * (ratios**2).sum(axis=1) / (2 * sigma**2))
    expected = features(angles) @ weights
    assert 0.1 < expected[0] < 0.9

    batch = Batch(posterior)
    batch.workspace.state[:2] = np.radians([[-65], [170]])
    batch.workspace.tempering[:] = [[exponent], [beta], [q]]
    move, draws = mover(name, batch, rng), []
    for _ in range(4100):
        move()
        draws.append(features(batch.workspace.state[:2]))
    check_means(in_blocks(draws[100:]), expected, resolution=0.02)


@pytest.mark.parametrize(("scheme", "replicas", "kappa"), [("power", 16, 40), ("tsallis", 32, 12)])
def test_a_run_samples_structure_error_and_calibration_together(scheme, replicas, kappa):
    # With no torsion moves and a barrier of κ/2 in kT, only the ladder can weigh the two rotamers.
    posterior = leucine(kappa)
    angles, prior, ratios = on_grid(posterior)
    edges = np.geomspace(*SIGMA_RANGE, 201)
    sigma, count = np.sqrt(edges[1:] * edges[:-1])[:, None], ratios.shape[1]
    ends = (np.log(CALIBRATION_RANGE)[:, None, None] - ratios.mean(axis=1)) * count**0.5 / sigma
    joint = np.exp(-prior - count * ratios.var(axis=1) / (2 * sigma**2)) * sigma ** (1 - count)
    joint *= np.diff(special.ndtr(ends), axis=0)[0]
    joint /= joint.sum()
    expected = [*features(angles) @ joint.sum(axis=0), np.log(sigma[:, 0]) @ joint.sum(axis=1)]
    assert 0.1 < expected[0] < 0.9

    moves = Gibbs, HamiltonianMonteCarlo
    run = ReplicaExchangeRun(posterior, replicas, scheme, np.random.default_rng(2), moves)
    start = np.array([np.pi, 1.0, 0.2, 0.0], np.float32)
    run.start(lambda: False, np.tile(start[:, None], replicas))
    states = np.concatenate([run.advance().states for _ in range(8800 // BLOCK)])[WARM_UP:].T
    draws = np.vstack([features(states[:2]), np.log(states[2])])
    check_means(draws.reshape(len(draws), 20, -1).mean(axis=2).T, expected, resolution=0.04)
    assert run.ladder.round_trips > 50


class Drift(Move):
    """No valid move, but one with state of its own, on which every later draw depends."""

    name, stored = "drift", ("angle",)
    angle = 0.0

    def step(self, index, rungs, rng):
        self.batches[index].workspace.state[0] += self.angle * rng.random(LANES)

    def observe(self, sampler):
        self.angle += 1e-3

    def adapt(self, sampler, window):
        self.angle /= len(window)


@pytest.mark.parametrize("blocks", [0, 1, 2, 41])
def test_a_run_with_a_new_move_is_restored_exactly(blocks):
    runs = [
        ReplicaExchangeRun(leucine(3), 32, "power", np.random.default_rng(1), (*MOVES, Drift))
        for _ in range(2)
    ]
    first, second = runs
    first.start(lambda: False, np.tile(np.float32([np.pi, 1.0, 0.2, 0.0])[:, None], 32))
    for _ in range(blocks):
        first.advance()
    checkpoint, second.rng.bit_generator.state = first.checkpoint(), first.rng.bit_generator.state
    expected = [first.advance() for _ in range(3)]
    second.restore(checkpoint)
    np.testing.assert_equal([second.advance() for _ in range(3)], expected)
    np.testing.assert_equal(second.checkpoint(), first.checkpoint())
    assert second.moves[-1].angle > 0


def test_stereo_swaps_have_their_posterior_probability():
    molecule = frozen(shaped(chains("AGA")), (2, "psi"))
    (pairing,) = [i for i, each in enumerate(molecule.pairings) if each.kind == "prochiral"]
    _, first, second = molecule.pairings[pairing]
    data = targets(molecule, (1, "H", 1, "HA2", 2.7))
    distances = lengths(
        molecule.coordinates, np.array([[data.pairs[0, 0], *first], [data.pairs[0, 0], *second]])
    )
    data.pairs[0, 1] = len(molecule.atom_names)
    problem = Problem(molecule, (data,), (Site(first, second, pairing),))
    batch = Batch(Posterior(problem, build_tree(molecule), [], build_likelihoods(problem)))
    batch.workspace.state[2] = sigma = 0.08
    expected = special.softmax(-(np.log(2.7 / distances) ** 2) / (2 * sigma**2))[1]
    assert abs(expected - 0.5) > 0.1
    move, draws = mover("metropolis", batch, np.random.default_rng(3)), []
    for _ in range(1000):
        move()
        draws.append(np.cos(batch.workspace.state[1]) < 0)
    check_means(in_blocks(np.array(draws)[:, None]), expected, resolution=0.01)


def test_peptide_flips_keep_the_posterior_and_the_rest_of_the_chain():
    """Under independent priors exact draws are at hand, and flips must leave them exact."""
    molecule, rng = chains("GAGVGAGGAGAG"), np.random.default_rng(4)
    tree = build_tree(molecule)
    shapes = {"omega": ([180], 30, [1]), "phi": ([-80, 90], 2, [0.75, 0.25])}
    shapes |= {"psi": ([140, -30], 2, [0.3, 0.7]), "chi1": ([180], 2, [1])}
    shapes = [shapes[molecule.torsions[index].name] for index in tree.torsion]
    prior = TorsionPrior(GEOMETRY, [([joint], wells(*shape)) for joint, shape in enumerate(shapes)])
    batch = Batch(Posterior(Problem(molecule, ()), tree, [prior], []))
    metropolis, state, moves = MetropolisSweep(batch), batch.workspace.state, batch.posterior.moves
    flips = np.arange(len(moves.ends), dtype=np.int32).repeat(4)
    unlearnt = adaptation.initial_tuning(batch.posterior).basin_offsets

    def draw():
        for row, (means, kappa, shares) in zip(state, shapes, strict=True):
            row[:] = rng.vonmises(rng.choice(np.radians(means), LANES, p=shares), kappa)

    def observe():
        """Local chain shapes too: the Jacobian of a closure depends on them, not on one angle."""
        carbons = batch.coordinates(state, np.flatnonzero(np.array(molecule.atom_names) == "CA"))
        spans = [
            np.linalg.norm(carbons[:, k:] - carbons[:, :-k], axis=2).mean(axis=1) for k in (2, 3)
        ]
        batch.evaluate()
        ends = np.linalg.norm(carbons[:, 0] - carbons[:, -1], axis=1)
        return np.array(
            [*spans, batch.workspace.energy.sum(axis=0), *np.cos(state), *np.sin(state)]
        ), ends

    draw()
    bases, changes, moved = metropolis.fit_bases(), [], []
    for _ in range(600):
        draw()
        start, (before, span) = state.copy(), observe()
        tracked = metropolis.sweep(rng.permutation(flips), bases, unlearnt, rng).sum(axis=0)
        after, span_after = observe()
        np.testing.assert_allclose(tracked, after[2], atol=0.02)
        np.testing.assert_allclose(span_after, span, atol=0.01)
        changes.extend((after - before).T)
        moved.append(adaptation.changed_basin(start, state).any(axis=0))
    assert np.mean(moved) > 0.5
    check_means(np.array(changes), 0, resolution=0.05)


def test_a_free_chain_has_any_orientation_and_a_proper_place():
    molecule = frozen(chains("GA", "GA"))
    tree, rng = build_tree(molecule), np.random.default_rng(5)
    batch = Batch(Posterior(Problem(molecule, ()), tree, [FreeBodies(tree)], []))
    hamiltonian, metric = (
        Hamiltonian(batch),
        factorise_masses(np.diag([SEPARATION**-2] * 3 + [1] * 3)),
    )
    draws = []
    for _ in range(2000):
        hamiltonian.move(metric, rng.uniform(0.1, 0.3, LANES), 10, rng)
        batch.evaluate()
        *axes, place = batch.workspace.pose.frames[-1].astype(float)
        turn = Rotation.from_matrix(np.transpose(axes, (2, 0, 1))).magnitude()
        draws.append([*np.square(axes).reshape(9, -1), turn, *(place / SEPARATION) ** 2])
    expected = [1 / 3] * 9 + [np.pi / 2 + 2 / np.pi] + [1] * 3
    check_means(in_blocks(draws[20:]), expected, resolution=0.02)
