"""The priors against brute force, and the gradient of a whole posterior against differences."""

import numpy as np
import pytest
from model.likelihood_checks import check_scopes
from scipy import special
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from systems import angles_of, chains, targets

from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_posterior
from ensemblage.model.contacts import THIRD_NEIGHBOUR_SCALE, find_contacts
from ensemblage.model.observations import Problem
from ensemblage.model.planarity import Planarity
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.repulsion import STIFFNESS
from ensemblage.model.torsion_densities import backbone_density, rotamer_density
from ensemblage.model.workspace import CONTACTS, GEOMETRY, PRIOR_KINDS, TORSIONS, WITH_GRADIENT
from ensemblage.molecule.measure import dihedrals
from ensemblage.molecule.molecule import Link
from ensemblage.sampling.annealing import randomise

EVERY_RESIDUE = "ACDEFGHIKLMNPQRSTVWY"


def random_batch(problem, prior="statistical"):
    batch = Batch(build_posterior(problem, prior))
    randomise(batch, np.random.default_rng(0))
    batch.evaluate()
    return batch


def dimer():
    links = [Link(1, "SG", 6, "SG"), Link(10, "SG", 15, "SG")]
    molecule = chains("ACKPFLCRG", "ACKPFLCRG", links=links, cis=None)
    data = targets(molecule, (0, "HA", 5, "HG", 4), (2, "H", 16, "HA", 3), (4, "HZ", 8, "H", 5))
    return Problem(molecule, (data,), symmetric_chains=(("A", "B"),))


def test_repulsion_finds_every_pair_that_brute_force_does():
    molecule = chains(EVERY_RESIDUE * 2, "GAWK")
    batch, count = random_batch(Problem(molecule, ())), len(molecule.atom_names)
    graph = coo_array((np.ones(len(molecule.bonds)), molecule.bonds.T), (count, count))
    bonds_apart = shortest_path(graph, directed=False)
    models = batch.coordinates(batch.workspace.state).astype(float)
    distances = np.array([cdist(model, model) for model in models])
    radii = find_contacts(molecule).radii.astype(float)
    limits = np.add.outer(radii, radii) * np.where(bonds_apart == 3, THIRD_NEIGHBOUR_SCALE, 1)
    repel = (bonds_apart > 2) & (np.ptp(distances, axis=0) > 1e-3)
    expected = STIFFNESS * (np.maximum(limits**2 - distances**2, 0) ** 2)[:, repel].sum(axis=1) / 2
    assert expected.min() > 100
    np.testing.assert_allclose(batch.workspace.energy[CONTACTS], expected, rtol=1e-4)


def test_torsion_priors_follow_their_densities():
    molecule = chains("GKG")
    batch = random_batch(Problem(molecule, ()))
    angles = angles_of(molecule, batch.coordinates(batch.workspace.state).astype(float))
    column = {f"{t.name} {t.residue}": angles[:, i] for i, t in enumerate(molecule.torsions)}

    def log_density(mixture, names):
        offsets = np.column_stack([column[name] for name in names])[:, None] - mixture.mean
        logs = mixture.log_weight + (mixture.kappa * np.cos(offsets)).sum(axis=2)
        return special.logsumexp(logs + mixture.coupling * np.sin(offsets[..., :2]).prod(axis=2), 1)

    expected = -log_density(backbone_density("general"), ["phi 1", "psi 1"])
    expected -= log_density(backbone_density("glycine"), ["phi 2", "psi 2"])
    expected -= log_density(rotamer_density("LYS"), [f"chi{n} 1" for n in (1, 2, 3, 4)])
    assert np.ptp(expected) > 3
    assert np.ptp(batch.workspace.energy[TORSIONS] - expected) < 2e-3
    omegas = angles[:, [torsion.name == "omega" for torsion in molecule.torsions]]
    stiffness = np.radians(6) ** -2
    expected = stiffness * (1 + np.cos(omegas)).sum(axis=1)
    np.testing.assert_allclose(batch.workspace.energy[GEOMETRY], expected, atol=2e-3)


def test_the_plain_prior_has_no_statistical_terms():
    batch = random_batch(Problem(chains("GKVFG"), ()), "repulsion")
    assert not batch.workspace.energy[TORSIONS].any()


@pytest.mark.parametrize("kind", [CONTACTS, TORSIONS, GEOMETRY, slice(None)])
@pytest.mark.parametrize("q", [1, 1.01])
def test_tempered_gradient_matches_finite_differences(kind, q):
    batch, step = random_batch(dimer()), 1e-3
    workspace = batch.workspace
    workspace.strength[:] = 0
    workspace.strength[kind] = 1
    workspace.tempering[:] = np.linspace([1, 0.3, q], [0.2, 1, q], LANES).T
    exponent, beta, _ = workspace.tempering

    def energy():
        batch.evaluate()
        prior = workspace.energy[:PRIOR_KINDS].sum(axis=0)
        assert prior.min() >= 0
        prior = prior if q == 1 else q / (q - 1) * np.log1p((q - 1) * prior)
        return beta * prior + exponent * workspace.energy[PRIOR_KINDS:].sum(axis=0)

    batch.evaluate(WITH_GRADIENT)
    gradient, numeric = workspace.joint_gradient.copy(), []
    for row in workspace.state[: batch.posterior.tree.size]:
        row += step
        above = energy()
        row -= 2 * step
        numeric.append((above - energy()) / (2 * step))
        row += step
    size = abs(gradient).max(axis=0)
    np.testing.assert_allclose(gradient / size, numeric / size, atol=5e-3)


def test_local_moves_see_all_the_energy_that_they_change():
    check_scopes(random_batch(dimer()))


def cycles():
    links = [Link(0, "N", 6, "C"), Link(1, "NZ", 4, "CG")]
    return Problem(chains("GKAADAG", links=links), ())


def test_amides_that_close_rings_are_held_flat():
    problem = cycles()
    posterior = build_posterior(problem)
    planarity = [each for each in posterior.priors if isinstance(each, Planarity)]
    batch = Batch(Posterior(problem, posterior.tree, planarity, []))
    randomise(batch, np.random.default_rng(0))
    joints = batch.workspace.state[: posterior.tree.size]

    def energies(states):
        models = batch.coordinates(states).astype(float)

        def flat(deviation, *atoms):
            four = [problem.molecule.atom_index(*atom) for atom in atoms]
            return (np.sin(dihedrals(models, [four])[:, 0]) / np.radians(deviation)) ** 2 / 2

        return sum(
            flat(6, (i, alpha), (i, carbon), (j, nitrogen), (j, chain))
            + flat(3, (j, nitrogen), (i, alpha), (i, carbon), (i, oxygen))
            + flat(3, (i, carbon), (j, chain), (j, nitrogen), (j, proton))
            for i, alpha, carbon, oxygen, j, nitrogen, chain, proton in (
                (6, "CA", "C", "O", 0, "N", "CA", "H"),
                (4, "CB", "CG", "OD1", 1, "NZ", "CE", "HZ1"),
            )
        )

    batch.evaluate(WITH_GRADIENT)
    np.testing.assert_allclose(batch.workspace.energy[GEOMETRY], energies(joints), rtol=1e-3)
    steps = 1e-3 * np.eye(len(joints), dtype=np.float32)[:, :, None]
    numeric = np.array([energies(joints + step) - energies(joints - step) for step in steps]) / 2e-3
    errors = abs(batch.workspace.joint_gradient - numeric).max(axis=0) / abs(numeric).max(axis=0)
    assert np.median(errors) < 2e-3
    check_scopes(random_batch(problem))
