from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from ensemblage.exceptions import InputError
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Batch
from ensemblage.model.workspace import WITH_GRADIENT
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.measure import dihedrals
from ensemblage.molecule.molecule import Link, Residue
from ensemblage.paper_methods.linearisation import Linearisation
from ensemblage.workflows.simulation import generators as make

NAMES = ("CYS", "LYS", "VAL", "PHE", "PRO", "GLY", "LEU", "CYS")
MOLECULE = build_molecule(
    [Residue("A", number, name) for number, name in enumerate(NAMES, 1)], [Link(0, "SG", 7, "SG")]
)


def dataset(kind):
    rng, points = np.random.default_rng(0), MOLECULE.coordinates
    noes = make.noes(points, make.contacts(MOLECULE, points, 5.0), 0.2, 1.1, rng)
    tensor = make.random_tensor(10, 0.3, rng)
    return {
        "target": [noes],
        "intensity": [make.as_intensities(noes)],
        "bounds": [make.as_upper_bounds(noes, 0.02)],
        "dihedral": [
            make.dihedral_ranges(points, make.named_atoms(MOLECULE, "-C N CA C"), 0.05, 0.1, rng)
        ],
        "j_coupling": [
            make.scalar_couplings(
                points, make.named_atoms(MOLECULE, "H N CA HA"), (7, -1.4, 1.6), 1, rng
            )
        ],
        "rdc": [
            make.dipolar_couplings(points, make.named_atoms(MOLECULE, pair), tensor, 1, rng)
            for pair in ("N H", "CA HA")
        ],
    }[kind]


def evaluated(datasets):
    """Return a batch near the conformation that made the data, alike in all lanes."""
    posterior, rng = build_posterior(Problem(MOLECULE, tuple(datasets))), np.random.default_rng(1)
    batch = Batch(posterior)
    angles = dihedrals(MOLECULE.coordinates, [torsion.atoms for torsion in MOLECULE.torsions])
    batch.workspace.state[posterior.tree.joints_of_torsions()] = rng.normal(angles, 0.08)[:, None]
    for _ in range(5):
        batch.evaluate()
        batch.resample_nuisance(rng)
    batch.workspace.state[:] = batch.workspace.state[:, :1]
    batch.evaluate(WITH_GRADIENT)
    return batch


@pytest.mark.parametrize("kind", ["target", "intensity", "bounds", "dihedral", "j_coupling", "rdc"])
def test_the_filter_feels_the_gradient_of_the_posterior(kind):
    datasets = [replace(data, weight=np.linspace(0.5, 1, len(data))) for data in dataset(kind)]
    batch = evaluated(datasets)
    view = Linearisation(batch.posterior, batch.workspace.state[:, 0])
    prior, found = view(view.start)
    pulls = (found.value - np.clip(found.value, found.lower, found.upper)) / found.deviation**2
    data, count = slice(sum(map(len, datasets))), batch.posterior.tree.size
    springs = found.lower == found.upper
    springs[data] = False
    # The open disulfide is far out on the linear wings, which the filter does not follow.
    pulls[springs] /= np.sqrt(1 + (pulls * found.deviation)[springs] ** 2 / 9)
    slope = np.linalg.solve(prior.covariance, view.start - prior.mean) + pulls @ found.jacobian
    assert springs.any()
    assert np.count_nonzero(pulls[data.stop :]) > springs.sum()
    misses = np.linalg.norm(slope[:count] - batch.workspace.joint_gradient[:, 0])
    rounding = 1e-3 * np.linalg.norm(slope)
    assert misses < rounding + 0.05 * np.linalg.norm(pulls[data] @ found.jacobian[data, :count])


def test_a_prior_without_a_rule_enters_by_its_slope_and_curvature():
    batch = evaluated(dataset("target"))
    posterior, joints = batch.posterior, slice(batch.posterior.tree.size)
    view = Linearisation(posterior, batch.workspace.state[:, 0])
    before, found = view(view.start)
    contacts = slice(len(posterior.problem.datasets[0]), -len(MOLECULE.closures))
    pulls = np.minimum(found.value - found.lower, 0)[contacts] / found.deviation[contacts] ** 2
    novel = SimpleNamespace(term=posterior.priors[0].term, has_gradient=True)
    posterior.priors = [*posterior.priors, novel]
    after, _ = Linearisation(posterior, batch.workspace.state[:, 0])(view.start)
    first, second = (np.linalg.solve(c, view.start - mean) for mean, c in (before, after))
    expected = pulls @ found.jacobian[contacts, joints]
    assert np.linalg.norm((second - first)[joints] - expected) < 0.01 * np.linalg.norm(expected)
    assert np.trace(after.covariance) < np.trace(before.covariance)


def test_a_data_type_without_a_rule_is_refused_by_name():
    batch = evaluated(dataset("target"))
    posterior = batch.posterior
    known = posterior.likelihoods[0]
    members = {
        name: getattr(known, name) for name in ("datasets", "initial", "term", "has_gradient")
    }
    posterior.likelihoods = [type("Novel", (), members)()]
    with pytest.raises(InputError, match=known.datasets[0].name):
        Linearisation(posterior, batch.workspace.state[:, 0])
