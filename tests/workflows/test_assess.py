import json

import mrcfile
import numpy as np
import pytest
from ensembles import docked, draw, modes, tumbled, two_samples
from scipy.spatial.distance import pdist

import ensemblage
from ensemblage.cli.main import main
from ensemblage.formats.ensembles.coordinates import read_models


def run(*arguments):
    return main(["assess", *map(str, arguments)])


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def save(folder, a, b, **arrays):
    for name, models in zip("AB", (a, b), strict=True):
        np.savez(folder / f"{name}.npz", coordinates=models, **arrays)
    return folder / "A.npz", folder / "B.npz"


def assert_like_sampcon(ours, theirs, name, *, precisions):
    for table in ("ChiSquare_Grid_Stats", "Cluster_Population", "KS_Test"):
        found, expected = (np.loadtxt(f / f"{name}.{table}.txt") for f in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=1e-5, strict=True)
    lists = [
        {f.name: f.read_text() for f in folder.glob("cluster.*.txt")} for folder in (ours, theirs)
    ]
    assert lists[0] == lists[1] != {}
    lines = [(f / f"{name}.Sampling_Precision_Stats.txt").read_text() for f in (ours, theirs)]
    assert lines[0].splitlines()[2:] == lines[1].splitlines()[2:]
    if precisions:
        for file in ("Cluster_Precision", "Score_Hist_A"):
            assert len({(f / f"{name}.{file}.txt").read_text() for f in (ours, theirs)}) == 1


def centre_of_mass(path):
    with mrcfile.open(path, permissive=True) as file:
        values, origin, voxel = file.data.T, file.header.origin.tolist(), file.voxel_size.x
        points = origin + voxel * np.indices(values.shape).reshape(3, -1).T
        centre = np.average(points, axis=0, weights=values.ravel())
        spread = np.average(np.square(points - centre).sum(axis=1), weights=values.ravel())
        return centre, np.sqrt(spread), values.sum() * voxel**3


def test_the_preset_reproduces_sampcon_on_actin(data, tmp_path):
    folder = data / "ensembles/actin"
    options = [
        "--preset",
        "sampcon",
        "--align",
        "--step",
        0.1,
        "--name",
        "actin",
        "--out",
        tmp_path,
    ]
    ranges = ["--densities", folder / "published/density_ranges.txt"]
    assert run(folder / "ensemble.npz", *options, *ranges) == 0
    assert_like_sampcon(tmp_path, folder / "imp2.24_align", "actin", precisions=True)
    assert len(summary(tmp_path)["thresholds"]) == 79
    for name in ("LPD_Actin.mrc", "Sample_B/LPD_Tropomysin.mrc"):
        with pytest.warns(RuntimeWarning, match="machine stamp"):
            expected = centre_of_mass(folder / "imp2.24_align/cluster.0" / name)
        centre, spread, mass = centre_of_mass(tmp_path / "cluster.0" / name)
        assert np.abs(centre - expected[0]).max() < 5  # theirs drift by a part of a voxel
        assert (spread, mass) == pytest.approx(expected[1:], rel=0.06)


def test_the_preset_reproduces_sampcon_on_1avx_without_its_fault(data, tmp_path):
    ligand, sample, score = docked(data, "1AVX")
    a, b = sample == 0, sample == 1
    options = {"preset": "sampcon", "step": 2.5, "name": "x", "out": tmp_path}
    found = ensemblage.assess(ligand[a], ligand[b], scores=(score[a], score[b]), **options)
    assert_like_sampcon(tmp_path, data / "ensembles/docked/1AVX_imp2.24", "x", precisions=False)
    assert found.clusters[0].precision == pytest.approx(6.083, abs=1e-3)
    assert found.summary()["precision_by_rule"] == pytest.approx(
        {"paper": 17.936, "sampcon": 7.936}, abs=1e-3
    )


def test_the_preset_reproduces_sampcon_on_the_toy(data, tmp_path):
    theirs = data / "ensembles/toy/imp2.24"
    frames = np.load(data / "ensembles/toy/modeling/all_frames.npz")["coordinates"]
    runs, frame = np.loadtxt(theirs / "model_ids_scores.txt", int, skiprows=1, usecols=(1, 3)).T
    files = save(tmp_path, *(frames[50 * i + frame[runs == i + 1]] for i in range(2)))
    scores = ["--scores", theirs / "scoresA.txt", theirs / "scoresB.txt"]
    options = ["--preset", "sampcon", "--align", "--step", 0.5, "--name", "test"]
    run(*files, *scores, *options, "--out", tmp_path / "out")
    assert_like_sampcon(tmp_path / "out", theirs, "test", precisions=True)


def test_rmf_files_and_their_published_matrix_agree(data, tmp_path):
    folder, options = data / "ensembles/actin_ssrl", ["--preset", "sampcon", "--step", 1]
    files = [folder / f"selected_models_{name}.rmf3" for name in "AB"]
    matrix = ["--distances", folder / "Distances_Matrix.data.npy", "--sizes", 384, 144]
    expected = np.loadtxt(folder / "actin.ChiSquare_Grid_Stats.txt")
    for name, source in {"models": [*files, "--align"], "matrix": matrix}.items():
        run(*source, *options, "--out", tmp_path / name)
        found = np.loadtxt(tmp_path / name / "ensemble.ChiSquare_Grid_Stats.txt")
        np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.fixture
def dimer(tmp_path):
    """A core with two copies on it, labelled at random, in random frames far from the origin."""
    rng = np.random.default_rng(0)
    core, unit = modes(rng, 2, beads=10)
    samples = []
    for _ in "AB":
        copies = np.stack([draw(rng, unit[None] + x, [1], 200, noise=1) for x in (15, 35)], axis=1)
        copies = np.array([rng.permutation(pair) for pair in copies]).reshape(200, 20, 3)
        models = np.hstack([draw(rng, core[None], [1], 200, noise=0.1), copies])
        samples.append(tumbled(rng, models) + 700)
    labels = {"component": ["core"] * 10 + ["../arm"] * 20, "copy": [0] * 20 + [1] * 10}
    return save(tmp_path, *samples, **labels, first_residue=np.tile(np.arange(1, 11), 3))


@pytest.mark.parametrize("options", [[], ["--align-on", "core"]])
def test_copies_are_relabelled_and_maps_lie_on_the_centre(dimer, tmp_path, options):
    out = tmp_path / "out"
    assert run(*dimer, *options, "--out", out) == 0
    found = summary(out)
    assert found["matched_copies"] == [2] and found["model_precision"] < 1.5
    assert found["component_precisions"]["core"] < 0.5 * found["component_precisions"]["../arm"]
    centre = read_models(out / "cluster.0/centre.cif")[0]
    for chain, label in {"core": "core", "../arm.0": "_._arm.0", "../arm.1": "_._arm.1"}.items():
        for part in ("", "Sample_A", "Sample_B"):
            place, _, mass = centre_of_mass(out / "cluster.0" / part / f"LPD_{label}.mrc")
            expected = centre.coord[centre.chain_id == chain].mean(axis=0)
            assert np.abs(place - expected).max() < (0.3 if chain == "core" else 1.2)
            assert mass == pytest.approx(1100, rel=1e-3)


def test_selection_and_unmatched_copies(dimer):
    assert ensemblage.assess(*dimer, select="core:1-8").sampling_precision < 0.3
    assert ensemblage.assess(*dimer, match_copies=False).model_precision > 5


def test_folders_of_pdb_files_of_a_homodimer(tmp_path):
    rng = np.random.default_rng(0)
    chains = modes(rng, 2, beads=5) + np.array([[[0]], [[40]]])
    for sample in "AB":
        (tmp_path / sample).mkdir()
        for number in range(60):
            model = rng.permutation(chains + rng.normal(size=(2, 5, 3)) * [[[0.2]], [[1]]])
            lines = [
                f"ATOM      1  CA  GLY {chain}{residue:4}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
                for chain, points in zip("XY", model, strict=True)
                for residue, (x, y, z) in enumerate(points, start=1)
            ]
            (tmp_path / sample / f"{number}.pdb").write_text("".join(lines))
    folders = tmp_path / "A", tmp_path / "B"
    fine, coarse = sorted(ensemblage.assess(*folders, align=False).component_precisions.values())
    assert 0.3 < fine < 0.7 and 1.5 < coarse < 3.5
    ensemblage.assess(*folders, preset="sampcon", out=tmp_path / "out")
    listed = (tmp_path / "out/Identities_B.txt").read_text().splitlines()
    assert listed[10] == f"{tmp_path}/B/10.pdb 70"


@pytest.mark.parametrize("residues", [1, 10, 1 / 3])
def test_copies_without_residue_numbers_are_matched(dimer, tmp_path, residues):
    a, b = (dict(np.load(file)) for file in dimer)
    labels = {"component": a["component"], "copy": a["copy"], "residues_per_bead": [residues] * 30}
    found = ensemblage.assess(*save(tmp_path, a["coordinates"], b["coordinates"], **labels))
    assert found.summary()["matched_copies"] == [2] and found.model_precision < 1.5


@pytest.mark.parametrize("method", ["SOLUTION NMR", "NMR, 20 STRUCTURES", "ELECTRON MICROSCOPY"])
def test_nmr_ensembles_in_nearly_one_frame_are_superposed(tmp_path, method):
    files = tmp_path / "A.pdb", tmp_path / "B.pdb"
    for file, models, shift in zip(files, two_samples(0, [1], [1], 100), (0, 1), strict=True):
        lines = [f"EXPDTA    {method}"]
        for model in models + shift:
            lines += [
                f"ATOM      1  CA  GLY A{residue:4}    {x:8.3f}{y:8.3f}{z:8.3f}"
                for residue, (x, y, z) in enumerate(model, start=1)
            ] + ["ENDMDL"]
        file.write_text("\n".join(lines))
    found = ensemblage.assess(*files)
    assert found.exhaustive == ("they are NMR structures" in found.notes[0]) == ("NMR" in method)


def test_a_lone_column_that_is_asked_for_by_name_is_not_the_score(tmp_path):
    files = save(tmp_path, *two_samples(0, [1], [1], 30), score=np.arange(30))
    tables = tmp_path / "a.txt", tmp_path / "b.txt"
    for table in tables:
        table.write_text("Depth\n" + "7\n" * 30)
    found = ensemblage.assess(*files, scores=tables, columns="depth").quantities
    assert (found["score"].values[0].max(), found["depth"].values[0].max()) == (29, 7)


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    files, out = save(tmp_path, *two_samples(0, [0.5, 0.5], [0.5, 0.5], 200)), tmp_path / "out"
    assert run(*files, "--out", out) == 0 and (out / "cluster.1/centre.cif").exists()
    (out / "cluster.0/mine.txt").write_text("keep")
    assert run(*files, "--out", out, "--threshold", 30) == 0
    assert not (out / "cluster.1").exists() and (out / "cluster.0/mine.txt").exists()
    assert len((out / "cluster.0/members.csv").read_text().splitlines()) == 401
    assert run(*files[::-1], "--out", out) == 2


def test_a_failed_test_exits_with_3_and_says_why(tmp_path, capsys):
    files = save(tmp_path, *two_samples(0, [0.8, 0.2], [0.2, 0.8], 200))
    assert run(*files, "--out", tmp_path / "out") == 3
    assert summary(tmp_path / "out")["exhaustive"] is False
    assert "2 separate modes" in capsys.readouterr().out


def test_columns_of_a_score_table_and_a_matrix_sized_by_it(tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "d.npy", pdist(rng.normal(size=(250, 30))))
    tables = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for table, count, depth in zip(tables, (150, 100), (0, 3), strict=True):
        values = rng.normal([0, depth], size=(count, 2))
        np.savetxt(table, values, delimiter=",", header="score,Depth", comments="")
    given = {"distances": tmp_path / "d.npy", "scores": tables}
    assert ensemblage.assess(**given).exhaustive
    assert ensemblage.assess(**given, sizes=np.array([150, 100])).sizes == (150, 100)
    assert ensemblage.assess(**given, columns=["depth"]).failed == ["other_quantities"]


def test_correlated_models_are_noticed_and_thinned(data):
    ligand, sample, _ = docked(data, "1AVX")
    samples = ligand[sample == 0], ligand[sample == 1]
    assert any("--thin auto" in note for note in ensemblage.assess(*samples).notes)
    thinned = ensemblage.assess(*samples, thin="auto")
    assert sum(thinned.sizes) < len(ligand) / 2
    np.testing.assert_array_equal(
        thinned.structures.coordinates[-2], samples[1][thinned.origins[1][-2]]
    )


def test_bad_input_exits_with_2_and_writes_nothing(dimer, tmp_path, capsys):
    a, b = dimer
    arrays, other, scores = dict(np.load(b)), tmp_path / "other.npz", tmp_path / "scores.txt"
    scores.write_text("1\n2\n")
    np.save(tmp_path / "scores.npy", np.arange(200))
    (tmp_path / "none").mkdir()
    cases = {
        "200 models but 2 score values": ({}, [a, b, "--scores", tmp_path / "scores.npy", scores]),
        "is given twice": ({}, [a, b, "--scores", scores, scores]),
        "is core.0:1 in sample A and core.0:2": ({"first_residue": np.arange(2, 32)}, [a, other]),
        "not NaN": ({"coordinates": arrays["coordinates"] * np.nan}, [a, other]),
        "sample A has no scores": ({"score": np.ones(200)}, [a, other]),
        "the sample is empty": ({}, [a, tmp_path / "none"]),
        "did you mean 'core'": ({}, [a, b, "--select", "cor"]),
        "two independent runs": ({}, [a, a]),
        "two samples are needed": ({}, [a]),
        "must be a positive number": ({}, [a, b, "--step", 0]),
        "GB of memory": ({}, [a, b, "--memory", 0.0001]),
    }
    for message, (changes, arguments) in cases.items():
        np.savez(other, **arrays | changes)
        assert run(*arguments, "--out", tmp_path / "out") == 2
        assert message in capsys.readouterr().err
        assert not list(tmp_path.glob("out/*"))


def test_folders_of_anneal_alone_and_in_pairs(tmp_path):
    (tmp_path / "p.seq").write_text("ALA\n" * 6)
    limits = [f"{i} ALA HA {i + 3} ALA H {3.3 + i / 10}" for i in (1, 2, 3)]
    (tmp_path / "p.upl").write_text("\n".join(limits))
    given = {"sequence": tmp_path / "p.seq", "models": 32, "keep": 24, "effort": 0.1, "threads": 1}
    first, _ = (
        ensemblage.anneal(tmp_path / "p.upl", tmp_path / name, seed=seed, **given)
        for seed, name in enumerate("AB")
    )
    both = ensemblage.assess(tmp_path / "A", tmp_path / "B")
    assert both.sizes == (24, 24) and both.structures.superposed and len(both.beads) == 6
    rows = first.summary["energy_ordered"][:24]
    order = np.argsort([row["chain"] for row in rows])
    assert both.quantities["score"].values[0].tolist() == [rows[i]["energy"] for i in order]
    carbons = np.array(first.ensemble.molecule.atom_names) == "CA"
    expected = first.ensemble.models[order][:, carbons]
    np.testing.assert_array_equal(both.structures.coordinates[:24], expected)
    assert run(tmp_path / "A", "--out", tmp_path / "out") in (0, 3)
    assert summary(tmp_path / "out")["sizes"] == [12, 12]


def test_maps_that_differ_only_by_counting_noise_pass_with_a_note():
    few = [ensemblage.assess(*two_samples(seed, [1], [1], 10, beads=3)) for seed in range(8)]
    noisy = [found for found in few if found.clusters[0].density_correlation < 0.95]
    assert noisy and all(found.exhaustive for found in few)
    assert all("random halves" in " ".join(found.notes) for found in noisy)


def test_maps_of_few_models_fail_if_no_random_halves_differ_as_much():
    a, b = two_samples(0, [1], [1], 10)
    b[:, :, 0] += 0.5
    found = ensemblage.assess(a, b, align=False)
    assert found.failed == ["densities"] and found.clusters[0].density_correlation > 1 - 3 / 10
