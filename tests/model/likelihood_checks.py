"""What every likelihood must pass, on a small peptide in random conformations."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import stats

from ensemblage.lanes.calls import Call
from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_likelihoods
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Batch, Posterior, _call
from ensemblage.model.workspace import ENERGY_ONLY, FIRST_LOCAL, WITH_GRADIENT, members
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.molecule import Residue
from ensemblage.molecule.residue_names import ONE_LETTER
from ensemblage.molecule.tree import build_tree


@cache
def peptide(sequence="MKVFLGEPTIDA"):
    return build_molecule(
        [Residue("A", i + 1, ONE_LETTER[code]) for i, code in enumerate(sequence)]
    )


def batch_of(molecule, *datasets, sites=(), seed=0, errors="plain"):
    """Return a batch with no prior, and another random conformation in each lane."""
    problem = Problem(molecule, datasets, sites)
    batch = Batch(Posterior(problem, build_tree(molecule), [], build_likelihoods(problem, errors)))
    joints, rng = batch.posterior.tree.joints_of_torsions(), np.random.default_rng(seed)
    batch.workspace.state[joints] = rng.uniform(-np.pi, np.pi, (len(joints), LANES))
    batch.evaluate()
    return batch


def points_of(batch, lane=0):
    return batch.workspace.pose.positions[:, :, lane].astype(float)


def random_points(molecule, seed=0):
    return points_of(batch_of(molecule, seed=seed))


def energy(batch, scope=ENERGY_ONLY):
    batch.evaluate(scope)
    return batch.workspace.energy.sum(axis=0)


def reweighted(data, seed=0):
    return replace(data, weight=np.random.default_rng(seed).choice([0.5, 1.0], len(data)))


def check_gradient(batch, step=2e-3):
    """Compare with central differences along every joint, tempered differently in each lane."""
    batch.workspace.tempering[0] = exponent = np.linspace(0.2, 1, LANES)
    batch.evaluate(WITH_GRADIENT)
    gradient, numeric = batch.workspace.joint_gradient.copy(), []
    for row in batch.workspace.state[: batch.posterior.tree.size]:
        start = row.copy()
        row[:] = start + step
        above = energy(batch)
        row[:] = start - step
        numeric.append(exponent * (above - energy(batch)) / (2 * step))
        row[:] = start
    size = abs(gradient).max(axis=0)
    assert size.min() > 0.1
    np.testing.assert_allclose(gradient / size, numeric / size, atol=3e-3)


def check_scopes(batch):
    """Each local move must change its own scope's energy by as much as it changes the whole."""
    rng, largest, moves = np.random.default_rng(1), 0, batch.posterior.moves.rows
    # The first moves are peptide flips, whose scopes hold only once the chain is closed again.
    for move in range(len(batch.posterior.moves.ends), len(moves.starts) - 1):
        rows = members.py_func(moves, move)
        whole, part = energy(batch), energy(batch, FIRST_LOCAL + move)
        batch.workspace.state[rows] = rng.uniform(-np.pi, np.pi, (len(rows), LANES))
        local = energy(batch, FIRST_LOCAL + move) - part
        change = energy(batch) - whole
        np.testing.assert_allclose(local, change, atol=1e-3 + 1e-4 * whole.max())
        largest = max(largest, abs(change).max())
    assert largest > 1


def check_strength(batch, kind):
    whole = energy(batch)
    batch.workspace.strength[kind] = 0.25
    assert whole.min() > 0
    np.testing.assert_allclose(energy(batch), whole / 4, rtol=1e-5)
    np.testing.assert_allclose(batch.workspace.energy[kind], whole / 4, rtol=1e-5)
    check_gradient(batch)


class Fixed:
    """The one likelihood of some data sets, evaluated on the same coordinates in every lane."""

    def __init__(self, molecule, points, *datasets, errors="plain"):
        self.batch = batch = batch_of(molecule, *datasets, errors=errors)
        ((self.likelihood, self.parameters, self.predicted),) = batch.nuisance
        term = self.likelihood.term(batch.posterior.reach, self.parameters, self.predicted)
        self._term = Call(*term, batch.workspace, 0)
        batch.workspace.pose.positions[:] = points[:, :, None]
        self.energy()

    def energy(self):
        """Return −ln(likelihood) in full."""
        self.batch.workspace.energy[:] = 0
        _call(self._term.addresses, self.batch.workspace, ENERGY_ONLY)
        return self.batch.workspace.energy.sum(axis=0) + self.batch.normalisation()

    def sample(self, steps, exponent=1.0, thin=1, seed=0):
        """Return (parameters, steps × LANES) of Gibbs sampling, after a warm-up."""
        rng, draws, exponents = np.random.default_rng(seed), [], np.full(LANES, exponent)
        for _ in range(30 + steps * thin):
            self.likelihood.resample(self.parameters, self.predicted, exponents, rng)
            draws.append(self.parameters.copy())
        return np.hstack(draws[30::thin])


def check_distribution(draws, grid, log_density):
    """Test nearly independent draws against an unnormalised density on an even grid."""
    density = np.exp(log_density - log_density.max())
    cumulative = np.cumsum(np.append(0, density[1:] + density[:-1]))
    assert (
        stats.kstest(draws, lambda x: np.interp(x, grid, cumulative / cumulative[-1])).pvalue > 1e-3
    )


def check_covers(draws, truth, width):
    """The 99.9% interval must hold the truth, and be narrow enough for that to mean something."""
    low, high = np.quantile(draws, [0.0005, 0.9995])
    assert low < truth < high
    assert high - low < width
