import json
from xml.etree import ElementTree

import numpy as np
import pytest
from biotite.structure import from_template
from biotite.structure.io.dcd import DCDFile
from biotite.structure.io.pdb import PDBFile
from biotite.structure.io.xtc import XTCFile
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import ensemblage
from ensemblage.cli.main import main
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.formats.potential import read_potential
from ensemblage.model.potentials import SoftSquare
from ensemblage.paper_methods import error_fits as fits
from ensemblage.paper_methods import reference_distances
from ensemblage.workflows.simulation import generators

CURVE = SoftSquare(-0.2, 2.5, 0.4, 0.8, 3.0, 1.2)


def sample(kind, count=3000):
    rng = np.random.default_rng(0)
    reference = rng.uniform(2.5, 5.5, count)
    noisy = {
        "gaussian": rng.normal(reference, 0.5),
        "lognormal": reference * rng.lognormal(0.05, 0.2, count),
    }
    return fits.DistanceErrors(noisy[kind], reference, np.ones(count))


@pytest.mark.parametrize("kind", ["gaussian", "lognormal"])
def test_the_distribution_that_made_the_data_wins_with_the_likelihoods_of_scipy(kind):
    observed, reference, _ = made = sample(kind)
    found = fits.compare(made)
    assert found["better"] == kind
    normal, log = found["gaussian"], found["lognormal"]
    gaussian = stats.norm(reference - normal["mean"], normal["sd"])
    lognormal = stats.lognorm(log["sigma"], scale=log["gamma"] * reference)
    assert normal["log_likelihood"] == pytest.approx(gaussian.logpdf(observed).mean())
    assert log["log_likelihood"] == pytest.approx(lognormal.logpdf(observed).mean())


@given(st.floats(0.1, 10))
def test_the_comparison_is_the_same_in_any_unit(unit):
    observed, reference, weight = made = sample("lognormal", 200)
    scaled = fits.compare(fits.DistanceErrors(unit * observed, unit * reference, weight))
    assert scaled["lognormal_gain"] == pytest.approx(fits.compare(made)["lognormal_gain"])


@pytest.mark.parametrize(
    "curve", [CURVE, SoftSquare(0, 1000, 0.05, 1, 0.1, 50), SoftSquare(1, 0.05, 1, 1, 0.1, 0.1)]
)
def test_the_density_of_a_curve_integrates_to_one(curve):
    x = np.arange(-300, 300, 0.002)
    assert integrate.trapezoid(np.exp(-fits.negative_log_density(curve, x)), x) == pytest.approx(
        1, 1e-3
    )


def test_a_curve_is_recovered_from_draws_of_it():
    x = np.arange(-15, 15, 0.001)
    cumulative = np.exp(-CURVE.energy(x)).cumsum()
    errors = np.interp(np.random.default_rng(0).random(10000), cumulative / cumulative[-1], x)
    found, shown = fits.fit_soft_square(errors, np.ones(len(errors))), np.linspace(-2, 2.5, 10)
    np.testing.assert_allclose(found.energy(shown), CURVE.energy(shown), atol=0.25)


def test_the_histogram_is_that_of_numpy():
    made = sample("gaussian")
    centres, density = fits.histogram(made.errors, made.weight)
    edges = np.append(centres - 0.05, centres[-1] + 0.05)
    np.testing.assert_allclose(density, np.histogram(made.errors, edges, density=True)[0])


@pytest.fixture(scope="module")
def ubiquitin(data):
    return data / "nmr/ubq_1d3z"


@pytest.fixture(scope="module")
def against_ensemble(ubiquitin):
    return ensemblage.error_distribution(
        ubiquitin / "noe1444.nef", models=ubiquitin / "nmr_1d3z.pdb.gz"
    )


def test_the_command_recovers_simulated_noise(ubiquitin, tmp_path):
    model, out = ubiquitin / "xray_1ubq.pdb", tmp_path / "errors"
    ensemblage.simulate(model, out=tmp_path, sigma=0.2, calibration=1.2, dihedrals=True, seed=1)
    assert main(["errors", str(tmp_path / "data.nef"), f"--models={model}", f"--out={out}"]) == 0
    summary = json.loads((out / "summary.json").read_text())
    assert summary["lognormal"]["sigma"] == pytest.approx(0.2, abs=0.01)
    assert summary["lognormal"]["gamma"] == pytest.approx(1.2, abs=0.02)
    assert summary["better"] == "lognormal"
    assert "left out" in summary["notes"][-1]
    # Targets that are too long are this data set's affair, and must not move the potential.
    assert abs(SoftSquare(**read_potential(out / "potential.json")).centre) < 0.2
    assert ElementTree.parse(out / "figures/potential.svg").getroot().tag.endswith("svg")


def test_intensities_are_calibrated_to_the_reference():
    points = np.random.default_rng(0).normal(0, 3, (50, 3))
    signals = [((index,), (index + 1,)) for index in range(49)]
    exact = generators.noes(points, signals, 0, 1, np.random.default_rng(0))
    found = reference_distances._sample(generators.as_intensities(exact), exact.target)
    np.testing.assert_allclose(found.observed, exact.target)


def save_trajectory(folder, kind, stack):
    topology, frames = PDBFile(), {"dcd": DCDFile, "xtc": XTCFile}[kind]()
    topology.set_structure(stack[0])
    topology.write(folder / "topology.pdb")
    frames.set_coord(stack.coord)
    frames.write(folder / f"frames.{kind}")
    return {"models": folder / f"frames.{kind}", "topology": folder / "topology.pdb"}


@pytest.mark.parametrize("kind", ["dcd", "xtc"])
def test_a_trajectory_gives_what_its_frames_give(
    ubiquitin, against_ensemble, tmp_path, monkeypatch, kind
):
    monkeypatch.setattr(reference_distances, "_FRAMES_AT_ONCE", 4)
    stack = read_models(ubiquitin / "nmr_1d3z.pdb.gz")
    water = stack[:, 3:4].copy()
    water.res_name[:], water.res_id[:], water.chain_id[:] = "WAT", 500, "W"
    files = save_trajectory(tmp_path, kind, water + stack)
    found = ensemblage.error_distribution(ubiquitin / "noe1444.nef", **files)
    assert found.summary["models"] == len(stack) > 4
    np.testing.assert_allclose(found.sample.reference, against_ensemble.sample.reference, atol=0.02)


def test_pooling_counts_every_restraint(ubiquitin, against_ensemble, tmp_path):
    crystal = ensemblage.error_distribution(
        ubiquitin / "noe1444.nef", models=ubiquitin / "xray_1ubq.pdb"
    )
    pooled = ensemblage.pool_errors([crystal, against_ensemble], out=tmp_path)
    assert pooled.summary["evaluated"] == 2 * 1444
    means = [each.summary["gaussian"]["mean"] for each in (crystal, against_ensemble)]
    assert pooled.summary["gaussian"]["mean"] == pytest.approx(np.mean(means))
    assert SoftSquare(**read_potential(tmp_path / "potential.json")) == pooled.potential


def test_refusals(ubiquitin, tmp_path):
    def refused(words, files=ubiquitin / "noe1444.nef", **options):
        with pytest.raises(ensemblage.InputError, match=words):
            ensemblage.error_distribution(files, **options)

    crystal, stack = ubiquitin / "xray_1ubq.pdb", read_models(ubiquitin / "nmr_1d3z.pdb.gz")
    refused("no chain", models=ubiquitin.parent / "gb1/xray_1pgb.pdb")
    bounds = [ubiquitin.parent / "gb1" / name for name in ("noe.tbl", "sequence.seq")]
    refused("bounds have no error", bounds, models=crystal)
    refused("only for DCD", models=crystal, topology=crystal)
    refused("a fit needs 100", **save_trajectory(tmp_path, "dcd", stack[:, stack.res_id < 8]))
    torn = stack.coord.copy()
    torn[2, stack.res_id > 70] += 60
    files = save_trajectory(tmp_path, "dcd", from_template(stack[0], torn))
    refused("frame 3.*periodic", **files)
    refused("--topology", models=files["models"])
    refused("the topology 6", models=files["models"], topology=crystal)
