"""`check`, the fit of models to data, and the mapping of models onto a molecule."""

import json

import numpy as np
import pytest
from workflows.nmr_entries import entry, noe, prepared, written

import ensemblage
from ensemblage.analysis.fit import fit_models
from ensemblage.analysis.model_mapping import map_models, read_onto
from ensemblage.analysis.violations import summarise_fits
from ensemblage.cli.main import main
from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.molecule.measure import dihedrals, lengths
from ensemblage.restraints.prepare import prepare

WITH_MODELS = """casd_2l9r casd_2loj ci2_3ci2 csr4_2jr2 dhr29b_2kpu enhd_2jwt gb1 hewl_1e8l
hr3102a_2krk mrr110b_2k5v msrb_2kzn sfti_6nox sor77_2juw this_2k5p ubq_1d3z ubq_1g6j ygdr_2jn0"""


@pytest.mark.parametrize("name", WITH_MODELS.split())
def test_deposited_models_meet_their_noes(data, name):
    _, files, options = entry(data, name)
    (models,) = (data / "nmr" / name).glob("xplornih*" if name == "gb1" else "nmr_*")
    summary = ensemblage.check(files, models=models, inputs=options).summary
    assert summary["usable"]
    assert summary["violations"]["noe"]["fraction_large"] <= 0.002
    assert all(row["evaluated"] >= row["count"] - 1 for row in summary["datasets"])


def fit_summary(problem, models):
    return summarise_fits(problem, models, fit_models(problem, models))


@pytest.fixture(scope="module")
def ubiquitin(data):
    problem = prepare(*entry(data, "ubq_1d3z")[1:]).problem
    return problem, read_onto(problem.molecule, data / "nmr/ubq_1d3z/nmr_1d3z.pdb.gz").coordinates


def test_wrong_methylene_names_would_be_seen(data, ubiquitin):
    problem, coordinates = ubiquitin
    wrong = coordinates.copy()
    for kind, first, second in problem.molecule.pairings:
        if kind == "prochiral":
            wrong[:, [*first, *second]] = coordinates[:, [*second, *first]]
    assert fit_summary(problem, wrong[:1])["violations"]["noe"]["fraction_large"] > 0.02


def test_the_fit_agrees_with_direct_calculation(ubiquitin):
    problem, coordinates = ubiquitin
    fits = {fit.data.name: fit for fit in fit_models(problem, coordinates[:1])}
    model, noes = coordinates[0], fits["1d3z_noe"]
    summed = np.add.reduceat(lengths(model, noes.data.pairs) ** -6, noes.data.starts[:-1])
    assert noes.calculated[:, 0] == pytest.approx(summed ** (-1 / 6), rel=1e-3)
    ratios = np.log(noes.data.target * summed ** (1 / 6))
    assert noes.parameters["sigma"].mean() == pytest.approx(ratios.std(), rel=0.01)
    assert noes.parameters["sigma"].std() == pytest.approx(
        ratios.std() / np.sqrt(2 * len(ratios)), rel=0.15
    )
    angles = fits["1d3z_dihedral"]
    off = np.angle(np.exp(1j * (dihedrals(model, angles.data.atoms) - angles.data.centre)))
    assert angles.misfit[:, 0] == pytest.approx(np.degrees(abs(off)), abs=0.05)
    amides = fits["1d3z_rdc_501 N-H"]
    bonds = model[amides.data.atoms[:, 0]] - model[amides.data.atoms[:, 1]]
    x, y, z = bonds.T / np.linalg.norm(bonds, axis=1)
    design = np.column_stack([x * x - z * z, y * y - z * z, x * y, x * z, y * z])
    best = np.sqrt(np.linalg.lstsq(design, amides.data.value)[1][0] / (amides.data.value**2).sum())
    # The tensor is shared with the other bond types, so it fits these a little less well.
    assert best <= amides.q_factor[0] <= 1.3 * best


def test_sigma_of_the_papers_distances(data):
    folder = data / "nmr/ubq_1d3z"
    for models, sigma in (("nmr_1d3z.pdb.gz", 0.154), ("xray_1ubq.pdb", 0.176)):
        (row,) = ensemblage.check(folder / "noe1444.nef", models=folder / models).summary[
            "datasets"
        ]
        assert row["sigma"]["mean"] == pytest.approx(sigma, abs=0.004)


def test_violations_are_binned_per_model(tmp_path):
    molecule = prepared(tmp_path, {"noe.tbl": noe("2 HA", "3 HN")}).problem.molecule
    atoms = [[molecule.atom_index(1, "HA"), molecule.atom_index(i, "H")] for i in (3, 5, 6, 7)]
    limits = lengths(molecule.coordinates, atoms) - [0.05, 0.15, 0.3, 0.7]
    text = "".join(
        noe("2 HA", f"{n} HN", round(u, 3)) for n, u in zip((4, 6, 7, 8), limits, strict=True)
    )
    # In the extended chain they are too long to be taken for NOEs unasked.
    problem = prepared(tmp_path, {"noe.tbl": text}, project='data.noe.model = "bounds"').problem
    # More models than lanes; the shrunken ones violate nothing.
    models = np.array([molecule.coordinates] * 10 + [0.8 * molecule.coordinates] * 30)
    summary = fit_summary(problem, models)
    found = summary["violations"]["noe"]
    assert found["per_model"] == [0.25, 0.25, 0.25]
    assert (found["violated"], found["consistently_violated"]) == (3, 0)
    assert found["largest"] == pytest.approx(0.7, abs=0.005)
    assert "line 4" in summary["datasets"][0]["worst"][0]["restraint"]
    assert summary["worst_residues"][0]["residue"] == "A:ALA2"


def test_each_model_takes_its_own_best_swap(tmp_path):
    project = 'data.noe.stereo = "unassigned"'
    problem = prepared(tmp_path, {"noe.tbl": noe("4 HD1#", "4 HA", 1.9)}, project=project).problem
    molecule = problem.molecule
    first, second = molecule.pairings[problem.sites[0].pairing][1:]
    models = np.array([molecule.coordinates] * 2)
    models[1, [*first, *second]] = models[0, [*second, *first]]
    alpha = molecule.atom_index(3, "HA")
    sums = [
        sum(lengths(models[0], [[alpha, h] for h in half[1:]]) ** -6) for half in (first, second)
    ]
    assert max(sums) > 2 * min(sums)
    (fit,) = fit_models(problem, models)
    assert fit.calculated[0] == pytest.approx([max(sums) ** (-1 / 6)] * 2, rel=1e-3)


def test_mapping_needs_no_names_numbers_or_order(data, ubiquitin):
    problem, expected = ubiquitin
    stack = read_models(data / "nmr/ubq_1d3z/nmr_1d3z.pdb.gz")
    stack.atom_name[stack.element == "H"] = "HX"
    valines = (stack.res_name == "VAL") & np.isin(stack.atom_name, ["CG1", "CG2"])
    stack.atom_name[valines] = stack.atom_name[valines][::-1]
    stack = stack[:, (stack.res_id < 30) | (stack.res_id > 33)]
    stack.res_id[:] += np.where(stack.res_id < 30, 100, 500)
    stack.chain_id[:] = "Q"
    coordinates, notes = map_models(problem.molecule, stack, "models")
    missing = np.isin(problem.molecule.residue_of, range(29, 33))
    assert np.isnan(coordinates[:, missing]).all()
    assert coordinates[:, ~missing] == pytest.approx(expected[:, ~missing])
    assert any("lack 4 residues" in note for note in notes)
    row = fit_summary(problem, coordinates[:1])["datasets"][0]
    assert 0 < row["evaluated"] < len(problem.datasets[0])


def test_missing_hydrogens_are_built_where_they_belong(data, ubiquitin):
    problem, expected = ubiquitin
    stack = read_models(data / "nmr/ubq_1d3z/nmr_1d3z.pdb.gz")
    coordinates, _ = map_models(problem.molecule, stack[:, stack.element != "H"], "models")
    fixed = np.isin(problem.molecule.atom_names, ["H", "HA", "HA2", "HA3", "HD21", "HD3", "HG3"])
    fixed &= [problem.molecule.residues[i].name != "LEU" for i in problem.molecule.residue_of]
    assert (
        np.linalg.norm(coordinates - expected, axis=2)[:, fixed].max() < 0.4
    )  # Twins are 1.7 Å apart.


def test_models_of_another_protein_are_refused(data, ubiquitin):
    with pytest.raises(InputError, match="no chain of these models"):
        read_onto(ubiquitin[0].molecule, data / "nmr/gb1/xray_1pgb.pdb")


def test_the_command_lists_every_fault_and_still_writes_its_summary(tmp_path, capsys):
    text = noe("2 HA", "3 HN") + "".join(noe("2 HZ", f"{number} HN") for number in range(6, 13))
    files, options = written(tmp_path, {"[b]noe.tbl": text})
    arguments = ["check", str(files[0]), "--sequence", str(options.sequence)]
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 2
    output = capsys.readouterr()
    assert output.err.count("has no atom HZ") == 1
    assert "(and 6 more like it)" in output.err
    assert "[b]noe" in output.out.partition("Data set")[0]
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert not summary["usable"]
    assert summary["datasets"][0]["ranges"]["sequential"] == 1
    assert main([*arguments, "--leave-out-unmatched"]) == 0


def test_the_command_reports_a_fit(data, tmp_path, capsys):
    folder = data / "nmr/msrb_2kzn"
    models = ["--models", str(folder / "nmr_2kzn.pdb.gz")]
    assert main(["check", str(folder / "2kzn.nef"), *models, "--out", str(tmp_path)]) == 0
    assert "Worst residues" in capsys.readouterr().out
    summary = json.loads((tmp_path / "summary.json").read_text())
    found = [(row["kind"], row["count"]) for row in summary["datasets"]]
    assert found == [("distance", 607), ("dihedral", 235), ("rdc", 85)]
    assert all(row["sigma"]["mean"] > row["sigma"]["sd"] > 0 for row in summary["datasets"])
    assert [each["name"] for each in summary["inputs"]] == ["2kzn.nef", "nmr_2kzn.pdb.gz"]
