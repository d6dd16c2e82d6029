"""The fit of draws whose structure is the truth and whose nuisance parameters are sampled."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from systems import chains, joint_values, shaped

from ensemblage.analysis.goodness import first_copies, goodness_of_fit, write_restraints
from ensemblage.analysis.predictive_checks import normal_scores
from ensemblage.cli.tables import show_outliers
from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_likelihoods
from ensemblage.model.observations import Problem
from ensemblage.model.outliers import allow_outliers
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.tree import build_tree
from ensemblage.workflows.simulation import generators

MOLECULE = shaped(chains("AEVLAKAFSAMKELIRQAYDLVKN"))
TREE = build_tree(MOLECULE)
JOINTS = joint_values(MOLECULE, TREE)
JOINTS += np.random.default_rng(0).normal(0, 0.15, TREE.size).astype(np.float32)
POINTS = coordinates(TREE, JOINTS[None])[0].astype(float)
SIGNALS = generators.contacts(MOLECULE, POINTS, 5.0)
EXACT = generators.noes(POINTS, SIGNALS, 0, 1, np.random.default_rng(0))
TORSIONS = np.array([torsion.atoms for torsion in MOLECULE.torsions], np.int32)
RESIDUES = MOLECULE.residue_of[EXACT.pairs[EXACT.starts[:-1]]]


def sampled(*datasets, robust=False):
    problem = Problem(MOLECULE, datasets)
    likelihoods = build_likelihoods(problem, "robust" if robust else "plain")
    likelihoods = [allow_outliers(each) if robust else each for each in likelihoods]
    batch, rng = Batch(Posterior(problem, TREE, [], likelihoods)), np.random.default_rng(1)
    batch.workspace.state[: TREE.size] = JOINTS[:, None]
    states = []
    for _ in range(100):
        batch.evaluate()
        batch.resample_nuisance(rng)
        states.append(batch.workspace.state.T.copy())
    batch.evaluate()
    return batch, np.vstack(states[70::10])[:-3]  # Not a whole number of batches.


def judged(*datasets, robust=False):
    batch, states = sampled(*datasets, robust=robust)
    return goodness_of_fit(batch.posterior, states, 0)


def with_errors(errors):
    return replace(EXACT, target=EXACT.target * np.exp(errors))


def shoulders(rng, sigma, width):
    """Bounds of one logarithmic width, placed as their likelihood assumes."""
    count = len(EXACT)
    inside = rng.random(count) < width / (width + np.sqrt(2 * np.pi) * sigma)
    outside = rng.normal(0, sigma, count)
    place = np.where(inside, rng.uniform(0, width, count), outside + width * (outside > 0))
    lower = EXACT.target * np.exp(-place)
    return replace(EXACT, model="link", lower=lower, upper=lower * np.exp(width))


def faithful(rng):
    amides = np.tile(generators.named_atoms(MOLECULE, "N H"), (8, 1))
    couplings = np.tile(generators.named_atoms(MOLECULE, "H N CA HA"), (8, 1))
    wrong = rng.random(len(EXACT)) < 0.08
    return (
        with_errors(rng.normal(0.1, np.where(wrong, 0.9, 0.12))),
        generators.dihedral_ranges(POINTS, np.tile(TORSIONS, (4, 1)), 0.3, 0.25, rng),
        shoulders(rng, 0.1, 0.4),
        generators.scalar_couplings(POINTS, couplings, (7.0, -1.4, 1.6), 0.6, rng),
        generators.dipolar_couplings(POINTS, amides, generators.random_tensor(9, 0.3, rng), 1, rng),
    )


def test_every_error_model_turns_its_own_data_into_standard_normals():
    rng = np.random.default_rng(2)
    batch, _ = sampled(*faithful(rng), robust=True)
    for likelihood, parameters, predicted in batch.nuisance:
        scores = normal_scores(likelihood.residuals(parameters, predicted), rng)
        assert scores.shape == (len(predicted), LANES)
        assert stats.kstest(scores[:, 0], "norm").pvalue > 1e-3
        assert scores.std() == pytest.approx(1, abs=0.06)


def test_data_from_the_model_pass():
    results = [judged(*faithful(np.random.default_rng(seed)), robust=True) for seed in range(6)]
    # At 1% false alarms, one of 30 data sets fails a quarter of the time, and two seldom.
    assert sum(row["passed"] for result in results for row in result.datasets) >= 29
    scores = [row["rms_score"] for result in results for row in result.residues]
    assert np.median(scores) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("size", lambda noise, rng: 14 * noise),
        ("tails", lambda noise, rng: 0.08 * rng.standard_t(3, len(noise))),
        ("skew", lambda noise, rng: rng.gamma(4, 0.05, len(noise))),
        ("trend", lambda noise, rng: noise - 0.2 * np.log(EXACT.target / 3.5)),
        ("residues", lambda noise, rng: noise * np.where((RESIDUES == 7).any(axis=1), 2.5, 1)),
        ("bias", lambda noise, rng: noise + rng.normal(0, 0.025, 24)[RESIDUES].sum(axis=1)),
        ("range", lambda noise, rng: noise * np.where(np.ptp(RESIDUES, axis=1) > 1, 1.6, 1)),
    ],
)
def test_each_check_catches_its_own_fault(check, spoil):
    rng = np.random.default_rng(3)
    result = judged(with_errors(spoil(rng.normal(0, 0.1, len(EXACT)), rng)))
    (row,) = result.datasets
    assert row["checks"][check]["p"] < row["threshold"] and row["passed"] is False
    if check == "residues":
        assert max(result.residues, key=lambda row: row["rms_score"])["residue"] == "A:PHE8"


def test_a_few_wrong_angles_fail_and_a_short_list_is_not_judged():
    rng = np.random.default_rng(4)
    data = generators.dihedral_ranges(POINTS, TORSIONS, 0.3, 0.1, rng)
    few = generators.dihedral_ranges(POINTS, TORSIONS[:5], 0.3, 0.1, rng)
    data.centre[:3] += 2
    result = judged(data, few)
    assert [row["passed"] for row in result.datasets] == [False, None]
    table, true = result.restraints, np.degrees(generators.dihedrals(POINTS, TORSIONS))
    turns = (table["calculated"][: len(data)] - true) / 360
    np.testing.assert_allclose(turns, turns.round(), atol=1e-5)
    nearest = np.clip(table["calculated"], table["lower"], table["upper"])
    np.testing.assert_allclose(table["misfit"], table["calculated"] - nearest, atol=1e-2)


def test_planted_outliers_are_named_worst_first():
    errors = np.random.default_rng(5).normal(0, 0.08, len(EXACT))
    planted = [10, 200, 333]
    errors[planted] = -0.7, -1.5, 0.9
    data = with_errors(errors)
    result = judged(data, robust=True)
    table, listed = result.restraints, result.summary()["outliers"]
    assert {row["restraint"] for row in listed} == {data.labels[index] for index in planted}
    assert np.all(np.diff([abs(row["misfit"]) for row in listed]) < 0)
    np.testing.assert_allclose(table["calculated"], EXACT.target, rtol=1e-3)
    np.testing.assert_allclose(table["misfit"], EXACT.target - data.target, atol=0.15)
    named = sum(len(set(RESIDUES[index])) for index in planted)
    assert sum(row["outliers"] for row in result.residues) == named
    assert judged(data).summary()["outlier_candidates"] == 0


def test_wrong_angles_and_couplings_are_named_in_their_own_units(capsys):
    *_, couplings, dipolar = faithful(rng := np.random.default_rng(6))
    angles = generators.dihedral_ranges(POINTS, TORSIONS, 0.3, 0.03, rng)
    angles.centre[3] += 3
    couplings.value[5] += 6
    dipolar.value[7] -= 20
    datasets = angles, couplings, dipolar
    result = judged(*datasets, robust=True)
    summary = result.summary()
    assert [(row["kind"], row["restraint"], row["unit"]) for row in summary["outliers"]] == [
        ("dihedral", angles.labels[3], "°"),
        ("j_coupling", couplings.labels[5], "Hz"),
        ("rdc", dipolar.labels[7], "Hz"),
    ]
    assert [row["misfit"] for row in summary["outliers"][1:]] == pytest.approx([-6, 20], rel=0.2)
    assert summary["outlier_candidates"] == sum(map(len, datasets))
    assert all(row["passed"] for row in result.datasets[1:])
    rows = [{"kind": data.kind, "count": len(data), "outlier_share": {}} for data in datasets]
    show_outliers(summary | {"command": "infer", "datasets": rows})
    heading, *named = capsys.readouterr().out.splitlines()
    assert f"1 of {len(angles)} dihedrals, 1 of {len(couplings)} J couplings, 1 of" in heading
    assert [line[-3:-1].lstrip("0123456789") for line in named] == ["°", "Hz", "Hz"]


def test_symmetric_copies_count_once():
    dimer = chains("AEV", "AEV")
    half = len(dimer.atom_names) // 2
    pairs = np.array([[1, 20], [half + 1, half + 20], [1, half + 20], [20, half + 1], [2, 9]])
    data = replace(
        EXACT,
        labels=("",) * 5,
        weight=np.array([0.5, 0.5, 0.5, 0.5, 1]),
        pairs=pairs,
        starts=np.arange(6),
    )
    assert first_copies(Problem(dimer, (data,)), data).tolist() == [0, 0, 2, 2, 4]


def test_text_stays_text_in_the_spreadsheet(tmp_path):
    labels = ("=1+1", " @SUM(A1)", "-2+3", 'Å, "quoted"\nline', *EXACT.labels[4:])
    data = replace(with_errors(0.1 * np.sin(np.arange(len(EXACT)))), name="+x", labels=labels)
    table = judged(data).restraints
    write_restraints(tmp_path, table)
    with (tmp_path / "restraints.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    expected = ["'=1+1", "' @SUM(A1)", "'-2+3", *labels[3:]]
    assert [row["restraint"] for row in rows] == expected
    assert (rows[0]["dataset"], rows[0]["outlier_probability"]) == ("'+x", "")
    np.testing.assert_allclose([float(row["misfit"]) for row in rows], table["misfit"], rtol=1e-4)
