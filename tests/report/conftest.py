"""Small real results of every kind, whose names would do harm if they did not stay text."""

import numpy as np
import pytest
from ensembles import two_samples
from reports import CHAIN, COMPONENT, DATASET, FILE
from systems import chains, shaped

import ensemblage
from ensemblage.formats.model_files import as_atoms, as_cif


@pytest.fixture(scope="session")
def helix(tmp_path_factory):
    """A model, and NOEs so noisy that some are violated."""
    folder, truth = tmp_path_factory.mktemp("helix"), shaped(chains("AEVLAKAFSAGA"))
    atoms = as_atoms(truth, truth.coordinates[None], np.zeros(len(truth.atom_names)))
    atoms.chain_id[:], atoms.res_id = "QQQ", atoms.res_id + 40
    as_cif(atoms, "helix").write(folder / "helix.cif")
    ensemblage.simulate(folder / "helix.cif", folder / "made", seed=1, completeness=1.0, sigma=0.35)
    text = (folder / "made/data.nef").read_text().replace("QQQ", CHAIN)
    assert "list_simulated_noe" in text
    (folder / FILE).write_text(text.replace("list_simulated_noe", f"list_{DATASET}"))
    return folder / FILE, folder / "helix.cif"


@pytest.fixture(scope="session")
def inferred(helix, tmp_path_factory):
    out = tmp_path_factory.mktemp("inferred")
    return out, ensemblage.infer(helix[0], out, seed=1, threads=1)


@pytest.fixture(scope="session")
def annealed(helix, tmp_path_factory):
    out = tmp_path_factory.mktemp("annealed")
    return out, ensemblage.anneal(helix[0], out, models=16, seed=1, threads=1, keep=5)


@pytest.fixture(scope="session")
def assessed(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("assessed"), np.random.default_rng(1)
    component = np.repeat([COMPONENT, "plain"], 10)
    for name, models in zip("AB", two_samples(1, [0.7, 0.3], [0.7, 0.3], 200), strict=True):
        columns = {"score": rng.normal(size=200), DATASET.replace("/", ""): rng.normal(size=200)}
        np.savez(folder / f"{name}.npz", coordinates=models, component=component, **columns)
    samples, out = (folder / "A.npz", folder / "B.npz"), folder / "out"
    return out, ensemblage.assess(*samples, columns=list(columns)[1:], out=out, seed=1, threads=1)


@pytest.fixture(scope="session")
def docked(data, tmp_path_factory):
    folder, out = data / "docking/1SYX", tmp_path_factory.mktemp("docked")
    bodies = [folder / "1SYX_r_u.pdb", folder / "1SYX_l_u.pdb"]
    options = {"models": 200, "resolution": 5, "angle_step": 30.0, "grid_step": 3.0, "seed": 1}
    links = folder / "1SYX.xlinks"
    return out, ensemblage.dock(bodies, crosslinks=links, out=out, enumerate=True, **options)
