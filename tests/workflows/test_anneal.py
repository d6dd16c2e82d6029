"""`anneal` and `cross-validate`, from files to files."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sampling.helix import BACKBONE, HELIX, MOLECULE, noes

import ensemblage
from ensemblage.calculation.agreement import judge_agreement
from ensemblage.calculation.annealing_energy import choose_energy
from ensemblage.cli.main import main
from ensemblage.exhaustiveness.superpose import rmsd, superpose
from ensemblage.formats.potential import write_potential
from ensemblage.model.observations import Problem
from ensemblage.model.potentials import SoftSquare
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.molecule import Residue
from ensemblage.paper_methods.test_sets import assign_folds
from ensemblage.restraints.options import InputOptions
from ensemblage.workflows import nmr_job
from ensemblage.workflows.anneal import anneal, anneal_problem
from ensemblage.workflows.cross_validate import cross_validate_problem, find_elbow

FITTED = SoftSquare(0, 2, 0.5, 0.5, 2, 1)


@pytest.fixture
def files(tmp_path):
    def atom(index):
        return f"(resid {MOLECULE.residue_of[index] + 1} and name {MOLECULE.atom_names[index]})"

    (data,) = noes().datasets
    lines = [
        f"assign {atom(first)} {atom(second)} {target:.3f} 1.0 0.6\n"
        for (first, second), target in zip(data.pairs, data.target, strict=True)
    ]
    (tmp_path / "noe.tbl").write_text("".join(lines))
    (tmp_path / "helix.seq").write_text(
        "".join(f"{r.name} {r.number}\n" for r in MOLECULE.residues)
    )
    return [tmp_path / "noe.tbl", tmp_path / "helix.seq"]


def run(command, files, out, *options):
    return main([command, *map(str, [*files, "--out", out, *options])])


def error_of(models):
    return rmsd(superpose(models[:, BACKBONE], HELIX[BACKBONE]), HELIX[BACKBONE]).mean()


def test_the_statistics_do_not_need_a_folder(files, tmp_path):
    options = {"models": 16, "keep": 4, "effort": 0.1, "seed": 1}
    kept, written = anneal(files, **options), anneal(files, tmp_path / "out", **options)
    assert kept.summary["statistics"] == written.summary["statistics"] != []
    assert kept.summary["methods"] + "\n" == (tmp_path / "out/methods.txt").read_text()


def test_a_few_wrong_dihedrals_are_outliers_and_leave_the_rest_their_weight(
    files, tmp_path, capsys
):
    rows = [
        f"{r.number} {r.name} {name} {centre - 10} {centre + 10}\n"
        for r in MOLECULE.residues[1:-1]
        for name, centre in (("PHI", -62), ("PSI", 100 if r.number in (4, 8) else -43))
    ]
    (angles := tmp_path / "angles.aco").write_text("".join(rows))
    options = "--seed", 1, "--models", 32, "--threads", 1
    run("anneal", [*files, angles], tmp_path / "robust", *options)
    assert "Probable outliers: 2 of 20 dihedrals" in capsys.readouterr().out
    run("anneal", [*files, angles], tmp_path / "plain", *options, "--errors", "plain")
    assert "Probable outliers" not in capsys.readouterr().out
    robust, plain = (ensemblage.open_run(tmp_path / name) for name in ("robust", "plain"))
    assert robust.summary["datasets"][1]["sigma"]["mean"] < 7
    assert plain.summary["datasets"][1]["sigma"]["mean"] > 20
    assert error_of(robust.models) < 0.4
    table, listed = robust.restraints, robust.summary["outliers"]
    wrong = table["observed"].round() == 100
    assert {row["restraint"] for row in listed} == set(table["restraint"][wrong])
    assert [row["misfit"] for row in listed] == pytest.approx([133, 133], abs=20)
    assert (table["outlier_probability"][wrong] > 0.99).all()
    assert np.isnan(table["outlier_probability"][table["kind"] == "distance"]).all()
    assert (plain.summary["outliers"], plain.summary["outlier_candidates"]) == ([], 0)
    assert "Probable outliers: 2 of 20 dihedrals" in (robust.folder / "report.html").read_text(
        "utf-8"
    )


def test_the_command_with_its_defaults(files, tmp_path, capsys):
    out = tmp_path / "out"
    assert run("anneal", files, out, "--seed", 1, "--covariance") == 0
    assert "not a posterior uncertainty" in capsys.readouterr().out
    written = {"ensemble.cif", "mean.cif", "covariance.npy", "report.html", "summary.json"}
    assert written <= {path.name for path in out.iterdir()}
    summary = json.loads((out / "summary.json").read_bytes())
    energies = [chain["energy"] for chain in summary["energy_ordered"]]
    assert (len(energies), summary["structure"]["models"]) == (100, 20)
    assert energies == sorted(energies)
    assert sum(summary["assessment"]["sizes"]) == 40
    row = summary["datasets"][0]
    assert row["sigma"]["mean"] == pytest.approx(0.1, rel=0.2)
    assert row["weight"]["mean"] == pytest.approx(row["rms_work"] ** -2, rel=0.01)


@pytest.mark.parametrize(
    ("potential", "options"),
    [
        ("log-harmonic", {"weighting": "update"}),
        ("flat-bottom", {"weighting": "joint"}),
        ("soft-square", {"weight": 10.0}),
        ("fitted", {"weighting": "fixed"}),
    ],
)
def test_every_potential_finds_the_helix(files, tmp_path, potential, options):
    if potential == "fitted":
        write_potential(potential := tmp_path / "fitted.json", FITTED._asdict())
    result = ensemblage.anneal(files, potential=potential, models=16, seed=0, **options)
    assert result.converged
    assert error_of(result.ensemble.models) < 0.6
    if fixed := {"soft-square": 10, tmp_path / "fitted.json": 4}.get(potential):
        assert result.summary["datasets"][0]["weight"]["mean"] == pytest.approx(fixed)


def test_a_fitted_potential_does_not_mind_the_calibration():
    (data,) = noes().datasets
    problem = replace(noes(), datasets=(replace(data, target=1.3 * data.target),))
    result = anneal_problem(problem, choose_energy(FITTED, None, None), models=16)
    assert error_of(result.ensemble.models) < 0.6


@pytest.mark.parametrize(
    ("kept", "near", "words"),
    [(4, 1, "Only 1 of the 4"), (20, 9, "10 must"), (2, 2, "too few"), (20, 10, None)],
)
def test_the_verdict_claims_only_what_was_shown(kept, near, words):
    rng = np.random.default_rng(0)
    models = (
        HELIX + rng.normal(0, 1.2, (kept, *HELIX.shape)) * (np.arange(kept) >= near)[:, None, None]
    )
    reasons = judge_agreement(noes(), models, np.arange(kept)).reasons
    assert words in reasons[0] if words else not reasons


def test_a_dipeptide_is_annealed_without_the_four_tests(files):
    files[0].write_text("assign (resid 1 and name HA) (resid 2 and name H) 3.0 1.0 1.0\n")
    files[1].write_text("LYS 1\nALA 2\n")
    assert ensemblage.anneal(files, effort=0.2, seed=0).summary["assessment"] is None


def test_a_great_weight_fits_limits_more_closely():
    (data,) = noes().datasets
    limits = replace(data, model="bounds", upper=1.15 * data.target)
    problem = replace(noes(), datasets=(limits,))
    energies = (choose_energy("log-harmonic", None, weight) for weight in (200, 4000))
    usual, great = (anneal_problem(problem, each, models=16).summary for each in energies)
    assert great["datasets"][0]["rms_work"] < usual["datasets"][0]["rms_work"]


def test_threads_do_not_change_the_models():
    one, three = (anneal_problem(noes(), models=40, effort=0.2, threads=n) for n in (1, 3))
    assert np.array_equal(one.models, three.models)
    assert len(np.unique(one.models[:, -1, 0])) == 40


def test_data_that_fix_no_fold_do_not_converge(files, tmp_path):
    files[0].write_text("assign (resid 1 and name HA) (resid 2 and name H) 4.0 2.2 1.0\n")
    files[1].write_text("".join(f"SER {n}\n" for n in range(1, 31)))
    assert run("anneal", files, tmp_path / "out", "--models", 32, "--seed", 0) == 3


def test_results_are_replaced_only_by_the_same_or_on_request(files, tmp_path, capsys):
    out, quick = tmp_path / "out", ["--models", 16, "--effort", 0.3]
    run("anneal", files, out, *quick)
    first = (out / "ensemble.cif").read_bytes()
    assert run("anneal", files, out, *quick, "--weight", 5) == 2
    assert "another weight" in capsys.readouterr().err
    assert run("anneal", files, out, *quick) == 0
    assert (out / "ensemble.cif").read_bytes() == first
    assert run("anneal", files, out, *quick, "--weight", 5, "--overwrite") == 0
    assert (out / "ensemble.cif").read_bytes() != first


def test_a_rerun_loses_neither_a_covariance_nor_another_version(files, tmp_path, monkeypatch):
    out, quick = tmp_path / "out", ["--models", 3, "--effort", 0.1]
    run("anneal", files, out, *quick, "--covariance")
    assert run("anneal", files, out, *quick) == 2
    assert (out / "covariance.npy").exists()
    monkeypatch.setattr(nmr_job, "__version__", "later")
    assert run("anneal", files, out, *quick, "--covariance") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": 0}, "number of models"),
        ({"keep": 101}, "cannot keep"),
        ({"weight": float("nan")}, "weight must be"),
        ({"weighting": "fixed"}, "needs a weight"),
        ({"weighting": "joint", "weight": 3.0}, "finds the weight itself"),
        ({"potential": "harmonic"}, "none of log-harmonic"),
    ],
)
def test_bad_settings(files, options, message):
    with pytest.raises(ensemblage.InputError, match=message):
        ensemblage.anneal(files, **options)


def test_repeats_of_a_distance_share_a_fold():
    names = ["ALA", "PHE", "LEU", "SER", "ALA"]
    molecule = build_molecule([Residue(c, i + 1, n) for c in "AB" for i, n in enumerate(names)])
    repeats = [
        [((0, "HA"), (3, "HB2")), ((3, "HB3"), (0, "HA")), ((5, "HA"), (8, "HB2"))],
        [((1, "HD1"), (2, "HD11")), ((1, "HD2"), (2, "HD23"))],
        [((0, "HA"), (3, "HA"))],
    ]
    pairs = np.array([[molecule.atom_index(*a) for a in pair] for some in repeats for pair in some])
    data = replace(noes().datasets[0], pairs=pairs, starts=np.arange(7))
    problem = Problem(molecule, (data, data), symmetric_chains=(("A", "B"),))
    for seed in range(5):
        first, second = assign_folds(problem, [data, data], 3, np.random.default_rng(seed))
        assert np.array_equal(first, second)
        assert list(first) == list(np.repeat(first[[0, 3, 5]], [3, 2, 1]))
        assert set(first) == {0, 1, 2}


def test_the_elbow_is_the_run_about_the_minimum():
    elbow = find_elbow(2.0 ** np.arange(7), np.array([1.05, 1.5, 1.09, 1.0, 1.02, 1.2, 1.3]))
    assert (elbow["weight"], elbow["region"], elbow["least_rms_cv_at"]) == (4, [4, 16], 8)


def test_cross_validation_recovers_the_noise(files, tmp_path):
    options = ["--weights", 1, 100, 3000, "--folds", 5, "--models", 4, "--seed", 0]
    assert run("cross-validate", files, tmp_path / "out", *options) == 0
    summary = json.loads((tmp_path / "out/summary.json").read_bytes())
    work, cv = np.array([[row["rms_work"], row["rms_cv"]] for row in summary["scan"]]).T
    assert list(work) == sorted(work, reverse=True)
    assert (cv[1:] > work[1:]).all()
    assert cv[1] == pytest.approx(0.1, rel=0.2)
    assert sum(summary["test_set_sizes"]) == len(noes().datasets[0])
    assert summary["bayesian"]["weight"] == pytest.approx(100, rel=0.4)
    assert summary["bayesian"]["in_elbow"]


@pytest.mark.parametrize(
    ("limit", "weights", "words"), [(None, [1, 2], "missed the elbow"), (30.0, [1, 9], "no elbow")]
)
def test_no_elbow_is_named_where_none_was_seen(limit, weights, words):
    (data,) = noes().datasets
    if limit:
        data = replace(data, model="bounds", upper=np.full(len(data), limit))
    problem = replace(noes(), datasets=(data,))
    found = cross_validate_problem(problem, weights=weights, folds=2, models=2, effort=0.3)
    assert words in found.summary["verdict"]


def test_a_test_set_exerts_no_force():
    problem, settings = noes(), {"weights": [10, 100], "folds": 2, "models": 2, "effort": 0.2}
    (data,) = problem.datasets
    (folds,) = assign_folds(problem, [data], 2, np.random.default_rng([0, 1]))
    spoilt = replace(data, target=np.where(folds == 0, 2 * data.target, data.target))
    spoilt = replace(problem, datasets=(spoilt,))
    first, second = (cross_validate_problem(each, **settings).models for each in (problem, spoilt))
    assert np.array_equal(first[:, :2], second[:, :2])
    assert not np.array_equal(first[:, 2:], second[:, 2:])


def test_an_input_is_never_overwritten(files, tmp_path):
    out = tmp_path / "out"
    ensemblage.anneal(files, out=out, models=16, keep=4, seed=1)
    before, options = (
        (out / "ensemble.cif").read_bytes(),
        InputOptions(sequence=out / "ensemble.cif"),
    )
    assert b"SOLUTION NMR" in before
    with pytest.raises(ensemblage.InputError, match="is an input"):
        ensemblage.anneal(files[0], out=out, inputs=options, overwrite=True)
    assert (out / "ensemble.cif").read_bytes() == before
