"""Annealing a helix from its own distances."""

from dataclasses import replace

import numpy as np
import pytest
from sampling.helix import BACKBONE, HELIX, noes
from scipy import optimize

from ensemblage.exhaustiveness.superpose import rmsd, superpose
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Distances, Problem
from ensemblage.model.posterior import Batch
from ensemblage.model.workspace import WITH_GRADIENT
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.molecule import Residue
from ensemblage.sampling.annealing import anneal, minimise
from ensemblage.sampling.folding_bounds import tightened
from ensemblage.sampling.isomers import peptide_bonds


def never():
    return False


def annealed(problem, errors="plain"):
    batch = Batch(build_posterior(problem, errors=errors))
    anneal(batch, np.random.default_rng(0), never)
    return batch


@pytest.fixture
def batch():
    return annealed(noes())


def test_chains_fold_and_end_in_the_posterior(batch):
    models = batch.coordinates(batch.workspace.state)[:, BACKBONE]
    assert np.median(rmsd(superpose(models, HELIX[BACKBONE]), HELIX[BACKBONE])) < 0.6
    assert (batch.workspace.strength == 1).all()
    assert np.median(batch.posterior.report(batch.workspace.state)[0]["sigma"]) == pytest.approx(
        0.1, rel=0.2
    )


def test_minimising_leaves_little_for_a_quasi_newton_method(batch):
    workspace, joints = batch.workspace, batch.posterior.tree.size
    hot = workspace.energy.sum(axis=0) + batch.normalisation()
    minimise(batch, np.random.default_rng(0), never)
    fall = hot - workspace.energy.sum(axis=0) - batch.normalisation()
    assert fall.min() > joints / 5  # Each joint held about half a kT.

    def first_lane(angles):
        workspace.state[:joints, 0] = angles
        batch.evaluate(WITH_GRADIENT)
        return workspace.energy[:, 0].sum(), workspace.joint_gradient[:, 0].astype(float)

    start = workspace.state[:joints, 0].astype(float)
    reached = first_lane(start)[0]
    assert reached - optimize.minimize(first_lane, start, jac=True, method="L-BFGS-B").fun < 2


@pytest.mark.parametrize("errors", ["plain", "robust"])
def test_an_noe_turns_its_proline_cis_and_no_other(errors):
    names = ["ALA", "TYR", "PRO", "GLY", "ALA", "PRO", "ALA"]
    residues = [Residue("A", i + 1, name) for i, name in enumerate(names)]
    molecule = build_molecule([replace(r, cis=None) if r.name == "PRO" else r for r in residues])
    pair = np.array([[molecule.atom_index(index, "HA") for index in (1, 2)]], np.int32)
    none, starts = np.array([np.nan]), np.arange(2, dtype=np.int32)
    # Counted once, its violation could be blamed on σ, and the prior would rightly win.
    data = Distances(
        "noe", ("",), np.full(1, 20.0), "bounds", pair, starts, none, none, np.array([3.0])
    )
    batch = annealed(Problem(molecule, (data,)), errors)
    joints, _, cis = peptide_bonds(batch.posterior)
    shares = (np.cos(batch.workspace.state[joints[np.isnan(cis)]]) > 0).mean(axis=1)
    assert shares[0] > 0.8
    assert shares[1] < 0.2


def test_only_loose_noe_limits_are_tightened():
    problem = noes()

    def tightest(limit):
        (data,) = problem.datasets
        data = replace(data, model="bounds", upper=np.full(len(data), limit))
        tight = tightened(build_posterior(replace(problem, datasets=(data,))))
        return tight and tight.problem.datasets[0].upper.max()

    assert [tightest(limit) for limit in (6.0, 8.0, 25.0)] == [None, 5.0, None]
