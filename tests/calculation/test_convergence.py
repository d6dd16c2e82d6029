"""The stopping rule, on runs whose draws are made to order."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from systems import HELIX, chains, joint_values, targets

from ensemblage.calculation.convergence import check_convergence
from ensemblage.calculation.posterior_summary import torsions
from ensemblage.exhaustiveness.cores import find_cores
from ensemblage.formats.run_store import Trace
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.molecule.kinematics import coordinates
from ensemblage.sampling.run import WARM_UP

MOLECULE = chains("A" * 24)
POSTERIOR = build_posterior(Problem(MOLECULE, ()))
LOOP = HELIX | {(19, "psi"): 140, (20, "phi"): -100, (20, "psi"): 130}


def run(seed, shape=HELIX, memory=1, first=WARM_UP, count=600):
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 0.02, (count // memory, POSTERIOR.size)).repeat(memory, axis=0)
    states = (joint_values(MOLECULE, POSTERIOR.tree, shape) + noise).astype(np.float32)
    return Trace(first + np.arange(count), rng.normal(size=count), states)


def test_runs_that_agree_have_converged():
    verdict = check_convergence(POSTERIOR, [run(0), run(1)], None, final=False)
    assert verdict.converged and not verdict.reasons
    assert len(verdict.names) == 1 + 24 * 23 // 2


def test_runs_stuck_in_different_loops_have_not():
    traces = [run(0), run(1, LOOP)]
    states = np.array([trace.states for trace in traces])
    pooled = coordinates(POSTERIOR.tree, np.concatenate(states), MOLECULE.trace_atoms)
    assert not find_cores(pooled)[0][-3:].any(), "pooling would excuse the loop"
    verdict = check_convergence(POSTERIOR, traces, None, final=True)
    assert not verdict.converged
    assert "The runs disagree on the Cα distance" in verdict.reasons[0]
    unmixed = {each["name"] for each in torsions(POSTERIOR, states)["unmixed_torsions"]}
    assert unmixed == {"A:ALA20 psi", "A:ALA21 phi", "A:ALA21 psi"}


def test_domains_on_a_linker_are_judged_apart_unless_restraints_tie_them():
    molecule = chains("A" * 50)
    ties = targets(molecule, *((i, "HA", 49 - i, "HA", 4.0) for i in range(3)))
    linker = [23 <= each.residue < 27 and each.name != "omega" for each in molecule.torsions]
    for datasets, converged in (((), True), ((ties,), False)):
        posterior, rng = build_posterior(Problem(molecule, datasets)), np.random.default_rng(0)
        tree, traces = posterior.tree, []
        for _ in range(2):
            states = rng.normal(0, 0.01, (600, posterior.size)).astype(np.float32)
            states[:, : tree.size] += joint_values(molecule, tree)
            slow = rng.uniform(-3, 3, (12, sum(linker))).repeat(50, axis=0)
            states[:, tree.joints_of_torsions()[linker]] = slow
            traces.append(Trace(WARM_UP + np.arange(600), rng.normal(size=600), states))
        verdict = check_convergence(posterior, traces, None, final=True)
        assert (verdict.converged, len(verdict.domains)) == (converged, 1 + converged)


def test_runs_in_mirror_image_folds_have_not():
    # Glycines make exact mirror images, in which every distance and energy is the same.
    molecule = chains("G" * 24)
    posterior = build_posterior(Problem(molecule, ()))
    helix, rng = joint_values(molecule, posterior.tree, HELIX), np.random.default_rng(0)

    def trace(hand):
        states = (hand * helix + rng.normal(0, 0.02, (600, posterior.size))).astype(np.float32)
        return Trace(WARM_UP + np.arange(600), rng.normal(size=600), states)

    assert check_convergence(posterior, [trace(1), trace(1)], None, final=True).converged
    assert not check_convergence(posterior, [trace(1), trace(-1)], None, final=True).converged
    assert not check_convergence(
        posterior, [trace(hand) for hand in (1, -1, 1, -1)], None, final=True
    ).converged


@pytest.mark.parametrize(
    ("options", "reason"), [({"memory": 12}, "effective draws"), ({"first": 100}, "warm-up")]
)
def test_agreement_alone_is_not_enough(options, reason):
    verdict = check_convergence(POSTERIOR, [run(0, **options), run(1, **options)], None, final=True)
    assert not verdict.converged
    assert any(reason in each for each in verdict.reasons)


def test_a_second_domain_is_well_defined_and_a_linker_is_not():
    rng = np.random.default_rng(0)
    models = rng.normal(0, 8, (60, 3)) + rng.normal(0, 0.2, (50, 60, 3))
    models[:, 34:40] += rng.normal(0, 4, (50, 6, 3))
    models[:, 40:] += rng.normal(0, 6, (50, 1, 3))
    assert [np.flatnonzero(core).tolist() for core in find_cores(models)] == [
        list(range(34)),
        list(range(40, 60)),
    ]


@pytest.mark.parametrize("domains", [3, 4])
def test_a_few_models_of_equal_domains_give_each_domain_whole(domains):
    whole = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        shape = np.cumsum(rng.normal(0, 2.2, (50, 3)), axis=0)
        models = np.zeros((5, domains, 50, 3))
        for model in models:
            for index, turn in enumerate(Rotation.random(domains, rng)):
                start = model[index - 1, -1] + rng.normal(0, 6, 3)
                model[index] = start + turn.apply(shape + rng.normal(0, 0.2, shape.shape))
        cores = find_cores(models.reshape(5, -1, 3))
        held = np.array(cores).reshape(-1, domains, 50).sum(axis=2)
        whole.append(held.max(axis=0).min() >= 48)
    assert np.mean(whole) >= 0.95
