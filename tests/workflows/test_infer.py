import io
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import gemmi
import numpy as np
import pytest
from jobs import INTERRUPTED, NO_TIME, draws
from systems import chains, shaped

import ensemblage
from ensemblage.analysis import goodness
from ensemblage.cli.main import main
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.superpose import rmsd, superpose
from ensemblage.formats.model_files import as_atoms, as_cif
from ensemblage.runtime.locking import locked

SIGMA, CALIBRATION = 0.15, 1.1
TRUTH = shaped(chains("AEVLAKAFSA"))


@pytest.fixture(scope="module")
def restraints(tmp_path_factory):
    """NOEs of a short helix, under a chain name and numbers of the user's own."""
    folder = tmp_path_factory.mktemp("helix")
    atoms = as_atoms(TRUTH, TRUTH.coordinates[None], np.zeros(len(TRUTH.atom_names)))
    atoms.chain_id[:], atoms.res_id = "Q", atoms.res_id + 40
    as_cif(atoms, "helix").write(folder / "helix.cif")
    options = {"sigma": SIGMA, "calibration": CALIBRATION, "completeness": 1.0}
    ensemblage.simulate(folder / "helix.cif", folder / "data", seed=1, **options)
    return folder / "data" / "data.nef"


@pytest.fixture(scope="module")
def finished(restraints, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    return out, ensemblage.infer(restraints, out, seed=1, threads=2, covariance=True)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)


def test_the_structure_and_the_noise_are_recovered(finished):
    out, result = finished
    summary = summary_of(out)
    assert summary == result.summary
    assert summary["converged"] and summary["assessment"]["exhaustive"]
    assert summary["rhat_max"] <= 1.05 and summary["ess_min"] >= 200
    assert summary["round_trips"] > 0
    (data,) = summary["datasets"]
    for name, truth in (("sigma", SIGMA), ("gamma", CALIBRATION)):
        assert abs(data[name]["mean"] - truth) < 3 * data[name]["sd"] < 0.3 * truth
        assert data[name]["interval"][0] < data[name]["mean"] < data[name]["interval"][1]
    carbons = TRUTH.trace_atoms
    mean, truth = result.ensemble.mean[carbons], TRUTH.coordinates[carbons]
    assert rmsd(superpose(mean[None], truth), truth) < 0.5


def test_the_files_hold_what_they_promise(finished):
    out, result = finished
    structure = gemmi.read_structure(str(out / "ensemble.cif"))
    assert len(structure) == 20
    assert [(r.seqid.num, r.name) for r in structure[0]["Q"]][:2] == [(41, "ALA"), (42, "GLU")]
    assert [site.atom.name for site in structure[0].all()] == list(TRUTH.atom_names)
    models = np.array([[site.atom.pos.tolist() for site in model.all()] for model in structure])
    fitted = models[:, result.ensemble.fitted]
    assert np.argmin([rmsd(superpose(fitted, each), each).sum() for each in fitted]) == 0
    assert rmsd(fitted, fitted.mean(axis=0)) == pytest.approx(
        rmsd(superpose(fitted, fitted.mean(axis=0)), fitted.mean(axis=0)), abs=0.01
    )

    covariance = np.load(out / "covariance.npy")
    carbon = TRUTH.trace_atoms[3]
    own = slice(3 * carbon, 3 * carbon + 3)
    expected = np.cov(result.ensemble.models[:, carbon].T, bias=True)
    np.testing.assert_allclose(covariance[own, own], expected, atol=1e-5)
    mean = gemmi.read_structure(str(out / "mean.cif"))[0]
    b_factors = [site.atom.b_iso for site in mean.all()]
    variances = covariance.diagonal().reshape(-1, 3).sum(axis=1)
    np.testing.assert_allclose(b_factors, 8 * np.pi**2 / 3 * variances, atol=0.02)


def test_a_run_can_be_assessed(finished):
    assessment = ensemblage.assess(finished[0]).summary()
    assert assessment["superposed"] and assessment["exhaustive"]
    assert assessment["ks"]["d"] < 0.3


def test_interruptions_and_threads_do_not_change_the_draws(restraints, finished, tmp_path):
    arguments = ["infer", str(restraints), "--out", str(tmp_path), "--threads", "1"]
    stored = 0
    for stop, iteration in ((signal.SIGKILL, 130), (signal.SIGINT, 330), (signal.SIGKILL, 530)):
        command = [sys.executable, INTERRUPTED, str(stop.value), str(iteration), *arguments]
        ended = subprocess.run([*command, "--seed", "1"], capture_output=True)
        assert ended.returncode == (-9 if stop == signal.SIGKILL else 130)
        assert b"Traceback" not in ended.stderr
        assert stored < (stored := len(draws(tmp_path)))
    assert main(arguments) == 0
    assert draws(tmp_path) == draws(finished[0])
    assert (tmp_path / "ensemble.cif").read_bytes() == (finished[0] / "ensemble.cif").read_bytes()


def test_spare_threads_go_to_batches_and_do_not_change_the_draws(restraints, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "ensemblage.results.independent_runs.IndependentRuns.out_of_time",
        lambda independent_runs: min(independent_runs.iterations) >= 100,
    )
    for threads in (1, 4):
        out = tmp_path / str(threads)
        ensemblage.infer(restraints, out, seed=1, runs=2, replicas=32, threads=threads)
    assert draws(tmp_path / "1") == draws(tmp_path / "4") != []


def test_out_of_time_is_said_and_can_be_continued(restraints, finished, tmp_path, capsys):
    arguments = ["infer", str(restraints), "--out", str(tmp_path), "--seed", "1", "--runs", "2"]
    assert main([*arguments, "--max-time", str(NO_TIME)]) == 3
    assert "NOT CONVERGED" in capsys.readouterr().out
    summary = summary_of(tmp_path)
    assert not summary["converged"] and summary["reasons"]
    assert len(gemmi.read_structure(str(tmp_path / "ensemble.cif"))) == 20
    assert main(arguments) == 0
    assert draws(tmp_path) == draws(finished[0])


def test_a_precision_finer_than_the_posterior_is_said_to_be_out_of_reach(
    restraints, finished, tmp_path
):
    out = shutil.copytree(finished[0], tmp_path / "copy")
    assessment = ensemblage.infer(restraints, out, precision=0.02).summary["assessment"]
    assert assessment["status"] == "broader" and not assessment["exhaustive"]
    assert ensemblage.infer(restraints, out, precision=1.5).summary["assessment"]["exhaustive"]


def test_other_inputs_settings_and_folders_are_refused(restraints, finished, tmp_path, capsys):
    out = shutil.copytree(finished[0], tmp_path / "copy")
    other = tmp_path / "other.nef"
    other.write_text(restraints.read_text() + "\n# changed\n")

    def refusal(file, folder, *options):
        assert main(["infer", str(file), "--out", str(folder), *options]) == 2
        return capsys.readouterr().err

    assert "other inputs" in refusal(other, out)
    assert "seed = 1, not 2" in refusal(restraints, out, "--seed", "2")
    assert "prior = statistical" in refusal(restraints, out, "--prior", "repulsion")
    assert "--overwrite" in refusal(restraints, tmp_path)
    assert "runs must be" in refusal(restraints, tmp_path / "new", "--runs", "1")
    with locked(out):
        assert "in use" in refusal(restraints, out)
    assert draws(out) == draws(finished[0])

    with closing(sqlite3.connect(out / "run.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "run.db: its format is version 99" in refusal(restraints, out)
    (out / "run.db").write_bytes((finished[0] / "run.db").read_bytes()[:50_000])
    assert "run.db" in refusal(restraints, out)


def test_results_that_cannot_be_carried_on_are_not_replaced(restraints, finished, tmp_path):
    out = shutil.copytree(finished[0], tmp_path / "copy")
    (out / "summary.json").write_text(json.dumps(summary_of(out) | {"command": "anneal"}))
    with pytest.raises(InputError, match="results of `anneal`"):
        ensemblage.infer(restraints, out)
    shutil.copy(finished[0] / "summary.json", out)
    (out / "run.db").unlink()
    with pytest.raises(InputError, match="cannot be carried on"):
        ensemblage.infer(restraints, out, prior="repulsion", max_time=NO_TIME)
    assert summary_of(out) == summary_of(finished[0])


def test_overwriting_spares_inputs_and_unrelated_files(restraints, finished, tmp_path, capsys):
    out = shutil.copytree(finished[0], tmp_path / "copy")
    arguments = ["--out", str(out), "--overwrite", "--max-time", str(NO_TIME)]
    model = (out / "ensemble.cif").read_bytes()
    assert main(["infer", str(restraints), "--sequence", f"{out}/ensemble.cif", *arguments]) == 2
    assert "ensemble.cif is an input" in capsys.readouterr().err
    assert (out / "ensemble.cif").read_bytes() == model

    for name in ("notes.txt", ".lock"):
        (out / name).write_text("mine")
    assert main(["infer", str(restraints), *arguments]) == 3
    assert "without --overwrite" in capsys.readouterr().out
    assert [(out / name).read_text() for name in ("notes.txt", ".lock")] == ["mine", "mine"]
    assert not (out / "covariance.npy").exists()


def test_hopeless_requests_are_refused_before_any_work(restraints, tmp_path):
    shutil.copy(restraints, tmp_path)
    with pytest.raises(InputError, match="is an input"):
        ensemblage.infer(tmp_path, tmp_path, overwrite=True, max_time=NO_TIME)
    with pytest.raises(InputError, match="is a file"):
        ensemblage.infer(restraints, tmp_path / restraints.name)
    with pytest.raises(InputError, match="precision"):
        ensemblage.infer(restraints, tmp_path / "out", precision=np.inf, max_time=NO_TIME)
    assert [path.name for path in tmp_path.iterdir()] == [restraints.name]


def test_a_failed_rewrite_leaves_no_verdict(restraints, finished, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    out = shutil.copytree(finished[0], tmp_path / "copy")
    with monkeypatch.context() as patch:
        patch.setattr(goodness, "write_restraints", full)
        assert main(["infer", str(restraints), "--out", str(out)]) == 2
    assert not (out / "summary.json").exists()

    # This also shows that a terminal without σ or ≤ is no obstacle.
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "latin-1"))
    assert main(["infer", str(restraints), "--out", str(out)]) == 0
    assert draws(out) == draws(finished[0])


def test_a_renamed_input_carries_on_only_if_it_means_the_same(tmp_path):
    sequence, angles, limits = (tmp_path / name for name in ("p.seq", "p.aco", "first.upl"))
    sequence.write_text("ALA 1\nGLU\nVAL\nLEU\nALA\n")
    angles.write_text("2 GLU PHI -80 -40\n")
    limits.write_text("1 ALA HA 4 LEU H 4.0\n2 GLU HA 5 ALA H 4.0\n")

    def infer(*files):
        return ensemblage.infer(files, tmp_path / "out", seed=np.int64(1), max_time=NO_TIME)

    infer(sequence, angles, limits)
    limits = limits.rename(tmp_path / "second.upl")
    assert infer(sequence, angles, limits).summary["seed"] == 1
    with pytest.raises(InputError, match="another order"):
        infer(sequence, limits, angles)
    with pytest.raises(InputError, match="modelled these inputs differently"):
        infer(sequence, angles, limits.rename(tmp_path / "second.lol"))


def test_a_single_residue_converges(tmp_path):
    (tmp_path / "p.seq").write_text("LEU 1\n")
    (tmp_path / "p.upl").write_text("1 LEU HA 1 LEU QD1 3.0\n")
    result = ensemblage.infer(tmp_path / "p.upl", sequence=tmp_path / "p.seq", seed=1, runs=2)
    assert result.summary["objections"] == ["prior"]
    assert result.summary["assessment"]["sampling_precision"] > 0.1


def first_row(text, change):
    """Apply a change to the fields of the first restraint."""
    lines = text.splitlines()
    tags = [line.split(".")[1].strip() for line in lines if "_nef_distance_restraint." in line]
    index = next(
        i for i, line in enumerate(lines) if len(line.split()) == len(tags) and "Q" in line.split()
    )
    lines[index] = " ".join((dict(zip(tags, lines[index].split(), strict=True)) | change).values())
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "Dear colleague,\nthe spectra are ready.\n", "bad.nef"),
        (lambda text: text.replace("VAL", "VQX"), "VQX"),
        (lambda text: first_row(text, {"atom_name_1": "HZ9"}), "restraint 1"),
        (lambda text: first_row(text, {"sequence_code_2": "99"}), "restraint 1"),
        (lambda text: first_row(text, {"target_value": "0"}), "restraint 1"),
        (lambda text: first_row(text, {"target_value": "-2.5"}), "restraint 1"),
    ],
)
def test_bad_input_is_named(restraints, tmp_path, capsys, spoil, named):
    (tmp_path / "bad.nef").write_text(spoil(restraints.read_text()))
    assert main(["infer", str(tmp_path / "bad.nef"), "--out", str(tmp_path / "out")]) == 2
    message = capsys.readouterr().err
    assert "bad.nef" in message and named in message
    assert not (tmp_path / "out").exists()
