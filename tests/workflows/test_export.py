"""Opening and exporting results, with every file read back by another library."""

import csv
import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import gemmi
import h5netcdf
import mdtraj
import numpy as np
import pynmrstar
import pytest
from systems import chains, shaped
from workflows.wwpdb_count import dihedral_violations, distance_violations, per_model, read_places

import ensemblage
from ensemblage.cli.main import main
from ensemblage.deposition.restraints import restraint_records
from ensemblage.deposition.shifts import shift_lists
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.superpose import rmsd
from ensemblage.formats import result_file
from ensemblage.formats.model_files import as_atoms, as_cif
from ensemblage.formats.nmr.nef_writer import write_nef
from ensemblage.formats.nmr.records import Records
from ensemblage.molecule.measure import dihedrals
from ensemblage.publication.methods import methods
from ensemblage.publication.table import statistics
from ensemblage.restraints.prepare import InputOptions, prepare
from ensemblage.workflows.anneal import anneal
from ensemblage.workflows.assess import assess
from ensemblage.workflows.infer import infer

SEQUENCE = "AEVLAKAFSA"
NAME = "=<b>noe\"&$_{1}'"
PROT = """\
1 8.25 0.01 H 42
2 2.10 0.01 HB2 42
3 1.95 0.01 HB3 42
4 999.000 0.0 QB 42
5 0.91 0.02 QG1 43
6 0.85 0.02 QG2 43
7 1.61 0.0 HB2 44
8 1.52 0.0 HB3 44
9 1.565 0.0 QB 44
10 1.40 0.01 QB 45
11 7.2 0.01 QD 48
12 120.5 0.1 N 60
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A CYANA folder for a helix, with noisy limits and the halves of every pair exchanged."""
    folder, rng = tmp_path_factory.mktemp("cyana"), np.random.default_rng(1)
    truth = shaped(chains(SEQUENCE))
    names = [
        (truth.residues[i], name)
        for i, name in zip(truth.residue_of, truth.atom_names, strict=True)
    ]
    other = {"HB2": "HB3", "HB3": "HB2"}
    protons = [
        (atom, f"{residue.number + 40} {residue.name} {other.get(name, name)}")
        for atom, (residue, name) in enumerate(names)
        if name in ("H", "HA") or (name in other and residue.name != "ALA")
    ]
    lines = [
        f"{first} {second} {length * rng.lognormal(0.02, 0.08):.2f}\n"
        for a, first in protons
        for b, second in protons
        if a < b and 2 < (length := np.linalg.norm(truth.coordinates[a] - truth.coordinates[b])) < 5
    ]
    (folder / f"{NAME}.upl").write_text("".join(lines))
    angles = (f"{r.number + 40} {r.name} PHI -70 -55\n" for r in truth.residues[1:])
    (folder / "angles.aco").write_text("".join(angles))
    (folder / "helix.seq").write_text(
        "".join(f"{r.name} {r.number + 40}\n" for r in truth.residues)
    )
    (folder / "helix.prot").write_text(PROT)
    (folder / "stereo.cya").write_text('atom stereo "QG1 QG2 43"\n')
    return folder


@pytest.fixture(scope="module")
def inferred(inputs, tmp_path_factory):
    copy, out = tmp_path_factory.mktemp("copy") / "inputs", tmp_path_factory.mktemp("inferred")
    result = infer(shutil.copytree(inputs, copy), out, seed=1, threads=2)
    shutil.rmtree(copy)
    (out / "run.db").unlink()
    assert result.converged
    return ensemblage.open_run(out), result


@pytest.fixture(scope="module")
def exported(inferred):
    return ensemblage.export(inferred[0].folder, formats="all", draws=50, title="A 'helix'; α")


@pytest.fixture(scope="module")
def annealed(inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("annealed")
    anneal(inputs, out, models=16, keep=4, effort=0.3, seed=1, threads=1)
    return out


def edited(folder, copy, **changes):
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("export"))
    summary = json.loads((copy / "summary.json").read_text())
    (copy / "summary.json").write_text(json.dumps(summary | changes))
    return copy


def test_a_run_opens_without_its_inputs_and_gives_what_infer_returned(inferred):
    run, result = inferred
    assert run.summary == result.summary and len(run) == result.summary["draws"]
    np.testing.assert_array_equal(run.parameters[NAME]["sigma"], result.parameters[NAME]["sigma"])
    draws = run.coordinates(len(result.ensemble.models))
    np.testing.assert_allclose(draws, result.ensemble.models, atol=2e-3)
    for name, column in result.restraints.items():
        np.testing.assert_array_equal(run.restraints[name], column)
    torsion = next(
        each for each in run.molecule.torsions if (each.residue, each.name) == (3, "chi1")
    )
    measured = np.degrees(dihedrals(run.coordinates(), torsion.atoms))[:, 0]
    difference = (run.torsions["A:LEU44 chi1"].ravel() - measured + 180) % 360 - 180
    assert abs(difference).max() < 0.05
    written = gemmi.read_structure(str(run.folder / "ensemble.cif"))
    points = [[site.atom.pos.tolist() for site in model.all()] for model in written]
    np.testing.assert_allclose(run.structures().coord, points, atol=1e-4)


def test_the_table_is_the_same_in_every_form_and_keeps_names_as_text(inferred):
    run, _ = inferred
    rows = run.summary["statistics"]
    with (run.folder / "statistics.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))[: len(rows)]
    assert [row["name"] for row in table] == [row["name"] for row in rows]
    assert {row["name"]: row["value"] for row in table}["Posterior draws"] == str(len(run))
    assert [r["value"].replace(",", "") for r in table] == [
        r["value"].replace(",", "") for r in rows
    ]
    text, latex = ((run.folder / f"statistics.{end}").read_text("utf-8") for end in ("txt", "tex"))
    assert all(re.search(f"{re.escape(r['name'])} +{re.escape(r['value'])}\n", text) for r in rows)
    assert latex.isascii() and r"=$<$b$>$noe''\&\$\_\{1\}'" in latex
    assert (run.folder / "methods.txt").read_text("utf-8").strip() == run.summary["methods"]
    values = {row["name"]: row["value"] for row in rows}
    assert values["Dihedral angles, φ"] == "9"
    assert values["NOE distances"] == str((run.restraints["kind"] == "distance").sum())
    trajectory = mdtraj.load(str(run.folder / "ensemble.cif"))
    atoms = np.flatnonzero(run.contents.groups["ensemble"]["fitted"])
    pairs = [mdtraj.rmsd(trajectory[:i], trajectory[i], 0, atoms) for i in range(1, 20)]
    mean = float(values["Pairwise RMSD, N, Cα, C (Å; 20 models)"].split()[0])
    assert mean == pytest.approx(10 * np.concatenate(pairs).mean(), abs=0.006)


def test_the_paragraph_and_the_footnotes_describe_the_model_that_was_used(inferred, annealed):
    sampled, minimised = inferred[0].summary, ensemblage.open_run(annealed).summary
    assert "slack_share" in sampled["datasets"][0]
    for words in ("at least 0.05", "a hump in place of the flat top", "Each NOE and dihedral"):
        assert words in sampled["methods"] and words not in minimised["methods"]
    assert "Each dihedral could be an outlier" in minimised["methods"]
    pairs = len(sampled["stereo_assignments"])
    assert f"stereo-assignment of {pairs} prochiral pairs" in sampled["methods"]
    assert f"backbone of {minimised['compared_residues'][0]}" in minimised["methods"]
    notes = " ".join(sampled["statistics_notes"])
    assert "σ of angles lies near its floor of 4" in notes and "centre" not in notes


def test_what_qualifies_a_result_reaches_its_table_and_paragraph(inferred):
    run, _ = inferred
    first, *rest = run.summary["datasets"]
    noes = run.summary["violations"]["noe"] | {"per_model": [0, 0, 3.5], "fraction_large": 0.02}
    summary = run.summary | {
        "datasets": [first | {"goodness_of_fit": {"passed": False}}, *rest],
        "unmixed_torsions": [{}] * 7,
        "violations": run.summary["violations"] | {"noe": noes},
        "outliers": [{}] * 2,
    }
    values = {row["name"]: row["value"] for row in statistics(summary, run.problem)}
    assert values["Torsions with R-hat over 1.05"] == "7"
    assert values["Data sets that fail predictive checks"].endswith(" of 2")
    paragraph = methods(summary, run.problem)
    for words in ("on 7 torsion angles", "3.50 NOE limits (2.00%)", "2 NOEs had", "approximate"):
        assert words in paragraph


def test_a_dyana_peptide_s_disulfides_pseudoatoms_and_omegas_are_told(data, tmp_path):
    files = [data / f"formats/cyana/1brv_1model.{end}" for end in ("seq", "upl", "aco")]
    (project := tmp_path / "project.toml").write_text(
        "[molecule]\ndisulfides = [[176, 182]]\nreduced = true\n"
    )
    inputs, out = InputOptions(project=project), tmp_path / "out"
    options = {"models": 16, "keep": 4, "effort": 0.3, "seed": 1, "threads": 1}
    summary = anneal(files, out, inputs=inputs, **options).summary
    assert (
        "disulfides: A:CYS176–A:CYS182; unbonded cysteines: A:CYS173, A:CYS186"
        in summary["methods"]
    )
    assert "pseudoatoms at the centre" in " ".join(summary["statistics_notes"])
    values = {row["name"]: row["value"] for row in summary["statistics"]}
    assert values["Dihedral angles, ω"] == str(files[2].read_text().count("OMEGA"))
    notes = ensemblage.export(out, unconverged=True).notes
    assert not any("taken as reduced" in each for each in notes), "the user has said that they are"
    assert any("taken as linear" in each for each in notes)


def test_the_coordinates_read_back_with_their_categories(inferred, exported):
    run, path = inferred[0], exported.folder / "coordinates.cif"
    structure, block = gemmi.read_structure(str(path)), gemmi.cif.read(str(path))[0]
    assert path.read_text().isascii() and structure.info["_struct.title"] == "A 'helix'; alpha"
    assert gemmi.one_letter_code(structure.entities[0].full_sequence) == SEQUENCE
    assert [(r.seqid.num, r.label_seq) for r in structure[0]["A"]] == [
        (i + 40, i) for i in range(1, 11)
    ]
    points = [[site.atom.pos.tolist() for site in model.all()] for model in structure]
    np.testing.assert_allclose(points, run.models, atol=6e-4)
    assert block.find_value("_pdbx_nmr_ensemble.conformers_submitted_total_number") == "20"
    assert block.find_value("_pdbx_nmr_representative.selection_criteria") == "medoid"
    assert "posterior" in block.find_value("_pdbx_nmr_refine.details")
    assert set(block.find_values("_pdbx_nmr_software.name")) == {"ensemblage"}


@pytest.mark.parametrize("command", ["inferred", "annealed"])
def test_the_table_counts_violations_as_the_wwpdb_will(request, tmp_path, command):
    result = request.getfixturevalue(command)
    run = result[0] if command == "inferred" else ensemblage.open_run(result)
    notes = ensemblage.export(run.folder, tmp_path).notes
    assert not any("statistics table" in note for note in notes)
    nef, places = tmp_path / "nmr_data.nef", read_places(tmp_path / "coordinates.cif")
    rows = [(row["name"], row["value"]) for row in run.summary["statistics"]]
    for kind, count in (("distance", distance_violations), ("dihedral", dihedral_violations)):
        beyond, ours = count(nef, places), run.summary["violations"][kind]
        assert ours["per_model"] == per_model(beyond, kind) and ours["largest"] == beyond.max()
        tabled = [value for name, value in rows if re.match(f"{kind.title()}s.*per model", name)]
        assert tabled == [f"{each:.2f}" for each in per_model(beyond, kind)]
        column = run.restraints["violation"][run.restraints["kind"] == kind]
        np.testing.assert_allclose(column, beyond.mean(axis=1))
    assert run.summary["violations"]["distance"]["per_model"][0] > 0
    assert np.nansum(run.restraints["deassigned"]) == run.summary["datasets"][0]["deassigned"]


def test_export_says_if_a_stored_table_counted_otherwise(annealed, tmp_path):
    found = ensemblage.open_run(annealed).summary["violations"]
    changed = found | {"distance": found["distance"] | {"per_model": [99, 9, 0]}}
    notes = ensemblage.export(edited(annealed, tmp_path / "run", violations=changed)).notes
    (note,) = (each for each in notes if "statistics table" in each)
    assert ", ".join(f"{each:.2f}" for each in found["distance"]["per_model"]) in note


def test_shifts_follow_the_choice_of_x_and_y(exported):
    entry = pynmrstar.Entry.from_file(str(exported.folder / "nmr_data.nef"))
    (loop,) = entry.get_loops_by_category("nef_chemical_shift")
    shifts = {
        f"{a} {b}": float(c) for a, b, c in loop.get_tag(["sequence_code", "atom_name", "value"])
    }
    assert shifts == {
        **{"42 H": 8.25, "42 HBy": 2.10, "42 HBx": 1.95, "43 HG1%": 0.91, "43 HG2%": 0.85},
        **{"44 HBy": 1.61, "44 HBx": 1.52, "45 HB%": 1.40, "48 HD%": 7.2},
    }
    assert any("1 shift on residues that the models lack (60 N)" in n for n in exported.notes)


def test_draws_read_back(inferred, exported):
    run, folder = inferred[0], exported.folder
    draws = mdtraj.load(folder / "draws.dcd", top=folder / "topology.pdb")
    np.testing.assert_allclose(10 * draws.xyz, run.coordinates(50), atol=1e-4)
    assert rmsd(10 * mdtraj.load(folder / "models.pdb").xyz, run.models).max() < 1e-3
    with h5netcdf.File(folder / "draws.nc") as file:
        posterior = file["posterior"]
        assert posterior["sigma"].dimensions == ("chain", "draw", "sigma_dataset")
        column = [name.decode() for name in posterior["sigma_dataset"][:]].index(NAME)
        np.testing.assert_array_equal(
            posterior["sigma"][..., column], run.parameters[NAME]["sigma"]
        )
        np.testing.assert_array_equal(file["sample_stats"]["lp"][:], run.log_posterior)
        omega = [name.endswith(b"omega") for name in posterior["torsion_name"][:]]
        assert posterior["torsion"][:][..., omega].std(axis=(0, 1)).max() < 10


def test_a_chain_s_name_stays_text(tmp_path):
    chain, truth = "=a';$(x)", shaped(chains("AEVLAKA"))
    atoms = as_atoms(truth, truth.coordinates[None], np.zeros(len(truth.atom_names)))
    as_cif(atoms, "helix").write(tmp_path / "helix.cif")
    ensemblage.simulate(tmp_path / "helix.cif", tmp_path / "data", seed=1)
    nef = tmp_path / "data" / "data.nef"
    nef.write_text(re.sub(r"(?<= )A(?= )", lambda _: chain, nef.read_text()))
    anneal(nef, tmp_path / "run", models=3, keep=3, effort=0.2, seed=1)
    exported = ensemblage.export(tmp_path / "run", formats="all", unconverged=True)
    folder = exported.folder
    assert gemmi.read_structure(str(folder / "coordinates.cif"))[0][0].name == chain
    assert prepare(folder / "nmr_data.nef").problem.molecule.residues[0].chain == chain
    assert gemmi.read_structure(str(folder / "models.pdb"))[0][0].name == "A"
    assert f"In PDB files and viewer scripts, chain {chain} is called A." in exported.notes
    assert not any("$(x)" in (folder / name).read_text() for name in ("view.pml", "view.cxc"))
    assert f"\"'{chain}:" in (tmp_path / "run" / "statistics.csv").read_text("utf-8")


@pytest.mark.parametrize("title", ["_t 'a' b", "#1", "loop_", "Data_set", ";x", "$x", "?"])
def test_a_title_stays_text(annealed, tmp_path, title):
    ensemblage.export(annealed, tmp_path, title=title)
    block = gemmi.cif.read(str(tmp_path / "coordinates.cif")).sole_block()
    assert gemmi.cif.as_string(block.find_value("_struct.title")).strip() == title


def test_the_command_writes_the_deposition_set_and_spares_edits(annealed, tmp_path, capsys):
    run = str(edited(annealed, tmp_path / "run"))
    folder = Path(run, "export")
    assert main(["export", run]) == 0
    assert {p.name for p in folder.iterdir()} == {"coordinates.cif", "nmr_data.nef", "summary.json"}
    assert "'lowest energy'" in (folder / "coordinates.cif").read_text()
    assert main(["export", run, "--format", "pdb", "pymol"]) == main(["export", run]) == 0
    (folder / "coordinates.cif").write_text("edited")
    assert main(["export", run]) == 2 and (folder / "coordinates.cif").read_text() == "edited"
    assert "is not as `export` left it" in capsys.readouterr().err
    assert main(["export", run, "--overwrite"]) == 0 and (folder / "view.pml").exists()


def test_another_calculation_s_files_do_not_linger(inferred, annealed, tmp_path):
    ensemblage.export(annealed, tmp_path, formats="pdb")
    (tmp_path / "mine.txt").write_text("kept")
    with pytest.raises(InputError, match="did not make from these inputs"):
        ensemblage.export(inferred[0].folder, tmp_path)
    ensemblage.export(inferred[0].folder, tmp_path, overwrite=True)
    assert not (tmp_path / "models.pdb").exists() and (tmp_path / "mine.txt").exists()


def test_an_unconverged_run_is_refused_or_marked(inputs, tmp_path, capsys):
    anneal(inputs, tmp_path, models=2, keep=2, effort=0.2, seed=1)
    assert "NO: do not rely" in (tmp_path / "statistics.txt").read_text("utf-8")
    assert (tmp_path / "methods.txt").read_text("utf-8").startswith("NOT CONVERGED")
    assert main(["export", str(tmp_path)]) == 2 and not (tmp_path / "export").exists()
    assert "Fewer than 3 models" in capsys.readouterr().err
    assert main(["export", str(tmp_path), "--format", "all", "--unconverged"]) == 3
    for name in ("coordinates.cif", "nmr_data.nef", "models.pdb", "view.pml", "view.cxc"):
        assert "NOT CONVERGED" in (tmp_path / "export" / name).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--draws", "5"], "holds 4 draws"),
        (["--format", "arviz"], "not posterior draws"),
        (["--out", "{run}", "--overwrite"], "would spoil"),
        (["--sequence", "{inputs}/helix.seq"], "takes no --sequence"),
        (["--shifts", "{inputs}/helix.seq"], "no chemical shifts"),
        (["--shifts", "{run}/moved.prot"], "is it numbered otherwise"),
    ],
)
def test_bad_requests_are_named_and_write_nothing(
    inputs, annealed, tmp_path, capsys, arguments, message
):
    run = edited(annealed, tmp_path / "run")
    (run / "moved.prot").write_text(re.sub(r"\d+$", lambda n: f"{int(n[0]) + 2}", PROT, flags=re.M))
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    assert main(["export", str(run), *(a.format(run=run, inputs=inputs) for a in arguments)]) == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def test_what_is_no_finished_run_is_named(annealed, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no finished result"):
        ensemblage.open_run(tmp_path)
    with pytest.raises(InputError, match="results of `kalman`"):
        ensemblage.export(edited(annealed, tmp_path / "kalman", command="kalman"))
    cut = edited(annealed, tmp_path / "cut") / "result.npz"
    cut.write_bytes(cut.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        ensemblage.open_run(cut.parent)
    monkeypatch.setattr(result_file, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="upgrade ensemblage"):
        ensemblage.open_run(annealed)


def restraints_of(problem):
    atoms, found = len(problem.molecule.atom_names), Counter()
    points = [*range(atoms), *problem.sites]
    for data in problem.datasets:
        if data.kind == "distance":
            groups = np.split(data.pairs, data.starts[1:-1])
            ends = [frozenset(frozenset([points[a], points[b]]) for a, b in g) for g in groups]
            numbers = [data.lower, data.upper, *[data.target] * (data.model == "target")]
        else:
            ends = list(map(tuple, data.atoms))
            is_angle = data.kind == "dihedral"
            numbers = np.degrees([data.centre, data.half_width]) if is_angle else [data.value]
        rows = np.nan_to_num(np.column_stack([*numbers, data.weight])).round(4).tolist()
        model = getattr(data, "model", data.kind)
        found.update((model, len(data), *each) for each in zip(ends, map(tuple, rows), strict=True))
    return found


@pytest.mark.parametrize(
    "files",
    [
        "nmr/ubq_1d3z/1d3z.mr.gz nmr/ubq_1d3z/sequence.seq",
        "nmr/sor77_2juw/2juw.nef.gz",
        "nmr/tfiiia_2hgh/2hgh.upl nmr/tfiiia_2hgh/sequence.seq",
        "nmr/avbd11_6qeu/6qeu.mr.gz nmr/avbd11_6qeu/sequence.seq",
    ],
    ids=["couplings", "dimer", "zinc", "disulfides"],
)
def test_real_restraints_round_trip(data, tmp_path, files):
    first = prepare(
        [data / name for name in files.split()], InputOptions(leave_out_unsupported=True)
    )
    shifts = shift_lists(first.problem.molecule, first.records, [], [])
    write_nef(tmp_path / "out.nef", replace(restraint_records(first.problem, []), shifts=shifts))
    second = prepare(tmp_path / "out.nef")
    assert restraints_of(second.problem) == restraints_of(first.problem)
    before, after = first.problem.molecule, second.problem.molecule
    assert after.atom_names == before.atom_names
    assert set(map(frozenset, after.bonds.tolist())) == set(map(frozenset, before.bonds.tolist()))
    then, now = ([{*each.shifts} for each in p.records.shifts] for p in (first, second))
    assert now == then


def test_shifts_from_nmr_star_and_talos(data):
    path = data / "nmr/sfti_6nox/6nox.str.gz"
    (found,) = shift_lists(prepare(path).problem.molecule, Records(), [path], [])
    shifts = {f"{each.atom.number} {each.atom.name}": each[1:3] for each in found.shifts}
    assert shifts["1 HAx"] == (4.212, 0.008) and shifts["2 HB%"] == (3.145, 0.012)
    assert shifts["2 CA"] == (55.386, None)
    molecule = chains("MNLTVNGKPSTVDGAESLNVTELLSALKVAQAEYVTVELNGEVLEREAFDATTVKDGDAVEFLYFM")
    path = data / "formats/talos/shifts_input_gmr137.tab"
    (found,) = shift_lists(molecule, Records(), [path], [])
    assert {f"{each.atom}": each.value for each in found.shifts}["A 2 ASN H"] == 9.645


def test_an_assessment_is_exported_only_if_it_passed_or_when_asked(tmp_path, capsys):
    rng = np.random.default_rng(0)
    shape = rng.normal(0, 10, (12, 3))
    for name in "AB":
        np.savez(tmp_path / f"{name}.npz", coordinates=shape + rng.normal(0, 1, (150, 12, 3)))
    assess(tmp_path / "A.npz", tmp_path / "B.npz", out=tmp_path / "found", seed=1)
    passed = edited(tmp_path / "found", tmp_path / "passed", exhaustive=True)
    assert main(["export", str(passed), "--title", "Twelve beads"]) == 0
    assert "Twelve beads" in (passed / "export" / "ensemble.cif").read_text()
    assert "Not known" in capsys.readouterr().out
    assert main(["export", str(passed), "--format", "pdb"]) == 2
    failed = edited(tmp_path / "found", tmp_path / "failed", exhaustive=False)
    assert main(["export", str(failed)]) == 2 and not (failed / "export").exists()
    assert main(["export", str(failed), "--unconverged"]) == 3
