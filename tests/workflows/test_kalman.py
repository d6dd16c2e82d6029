import json

import gemmi
import numpy as np
import pytest
from biotite.structure.io.pdb import PDBFile

import ensemblage
from ensemblage.analysis.model_mapping import read_onto
from ensemblage.cli.main import main
from ensemblage.exhaustiveness.superpose import rmsd, superpose
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.paper_methods import kalman_filter as filtering
from ensemblage.workflows import kalman as workflow


@pytest.fixture(scope="module")
def helix(data, tmp_path_factory):
    """A folder with ubiquitin's helix, and data simulated from it."""
    folder = tmp_path_factory.mktemp("helix")
    atoms, file = read_models(data / "nmr/ubq_1d3z/nmr_1d3z.pdb.gz")[0], PDBFile()
    file.set_structure(atoms[(atoms.res_id >= 23) & (atoms.res_id <= 34)])
    file.write(folder / "truth.pdb")
    ensemblage.simulate(folder / "truth.pdb", out=folder / "made", dihedrals=True, seed=1)
    return folder


@pytest.fixture(scope="module")
def estimate(helix):
    return ensemblage.kalman(helix / "made/data.nef", out=helix / "out", covariance=True, seed=1)


def test_the_mean_is_as_near_the_truth_as_the_covariance_says(helix, estimate):
    assert estimate.converged
    truth = read_onto(estimate.molecule, helix / "truth.pdb").coordinates
    backbone = np.isin(estimate.molecule.atom_names, ("N", "CA", "C"))
    error = rmsd(superpose(truth[:, backbone], estimate.mean[backbone]), estimate.mean[backbone])
    spread = estimate.summary["backbone_rmsd_to_mean"]
    assert spread / 3 < error[0] < 3 * spread < 1.5
    assert estimate.summary["datasets"][0]["sigma"]["mean"] == pytest.approx(0.15, abs=0.03)


def test_gemmi_reads_the_ellipsoids_of_the_covariance(helix, estimate):
    structure = gemmi.read_structure(str(helix / "out/mean.cif"))
    atoms = [each.atom for each in structure[0].all()]
    count = len(estimate.mean)
    covariance = np.load(helix / "out/covariance.npy").reshape(count, 3, count, 3)
    read = np.array([atom.aniso.as_mat33().tolist() for atom in atoms])
    np.testing.assert_allclose(read, covariance[range(count), :, range(count)], atol=1e-4)
    np.testing.assert_allclose([atom.pos.tolist() for atom in atoms], estimate.mean, atol=1e-3)
    equivalent = 8 * np.pi**2 / 3 * np.trace(read, axis1=1, axis2=2)
    np.testing.assert_allclose([atom.b_iso for atom in atoms], equivalent, atol=0.01)
    assert (np.linalg.eigvalsh(read) > 0).all()


def test_projection_does_what_superposition_does():
    rng = np.random.default_rng(0)
    mean, fitted = rng.normal(20, 5, (30, 3)), np.arange(30) < 12
    factor = rng.normal(0, 0.01, (30, 3, 4)).astype(np.float32)
    moved = superpose(mean + np.moveaxis(factor, 2, 0), mean, subset=fitted)
    projected = workflow.without_rigid_motion(mean, factor, fitted)
    np.testing.assert_allclose(np.moveaxis(projected, 2, 0), moved - mean, atol=1e-4)


def run(helix, out, *options):
    return main(["kalman", str(helix / "made/data.nef"), "--out", str(out), "--seed=1", *options])


def test_the_command_repeats_the_function_on_any_number_of_threads(
    helix, estimate, tmp_path, capsys
):
    assert run(helix, tmp_path, "--threads=1") == 0
    assert (tmp_path / "mean.cif").read_bytes() == (helix / "out/mean.cif").read_bytes()
    assert not (tmp_path / "covariance.npy").exists()
    assert "one Gaussian mode" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "name", "value", "words"),
    [
        (filtering, "MOST_SWEEPS", 2, "diverged"),
        (workflow, "LARGEST_DISAGREEMENT", 0.01, "apart"),
        (workflow, "ANOTHER_STRUCTURE", 1e-3, "apart"),
    ],
)
def test_an_untrustworthy_result_exits_3(
    helix, tmp_path, capsys, monkeypatch, module, name, value, words
):
    monkeypatch.setattr(module, name, value)
    assert run(helix, tmp_path) == 3
    assert words in capsys.readouterr().err
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["converged"], summary["diverged"]) == (False, words == "diverged")


def test_refusals(helix, estimate, tmp_path, capsys, monkeypatch):
    assert run(helix, helix / "out") == 2
    assert (helix / "out/covariance.npy").exists()
    assert run(helix, tmp_path, "--starts=1") == 2
    (tmp_path / "thesis.txt").write_text("mine")
    assert run(helix, tmp_path) == 2
    monkeypatch.setattr(workflow, "MOST_JOINTS", 10)
    assert run(helix, tmp_path / "new") == 2
    errors = capsys.readouterr().err
    assert all(words in errors for words in ("from 2", "--overwrite", "at most 10"))
