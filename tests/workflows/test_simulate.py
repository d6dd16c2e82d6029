import json
import re

import numpy as np
import pytest
from biotite.structure import AtomArray
from biotite.structure.io.pdb import PDBFile
from hypothesis import given
from hypothesis import strategies as st
from model import likelihood_checks as checks

import ensemblage
from ensemblage.cli.main import main
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.formats.nmr.read import read_files
from ensemblage.molecule.measure import dihedrals
from ensemblage.restraints.prepare import prepare
from ensemblage.simulation.truth import read_truth
from ensemblage.workflows.simulation import generators

MOLECULE = checks.peptide("MKVFLGEPTIDAWNRYSH")
NAMES = np.array(MOLECULE.atom_names)
IS_PROTON = np.array(MOLECULE.elements) == "H"


def write_model(path, keep=slice(None), names=NAMES):
    atoms = AtomArray(len(NAMES))
    atoms.coord, atoms.atom_name = MOLECULE.coordinates, names
    atoms.element, atoms.res_id = np.array(MOLECULE.elements), MOLECULE.residue_of + 1
    atoms.res_name = np.array([MOLECULE.residues[index].name for index in MOLECULE.residue_of])
    return save(path, atoms[keep])


def save(path, atoms):
    file = PDBFile()
    file.set_structure(atoms)
    file.write(path)
    return path


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model.pdb")


def run(model, out, *options):
    return main(["simulate", str(model), "--out", str(out), *map(str, options)])


def test_signals():
    def of(number):
        groups = generators.resonances(MOLECULE)
        return {" ".join(NAMES[list(g)]) for g in groups if MOLECULE.residue_of[g[0]] == number - 1}

    assert of(16) == {"H", "HA", "HB2", "HB3", "HD1 HD2", "HE1 HE2"}
    assert of(9) == {"H", "HA", "HB", "HG21 HG22 HG23"}
    assert of(1) == {"HA", "HB2", "HB3", "HG2", "HG3", "HE1 HE2 HE3"}
    assert {"HD21", "HD22"} < of(14)
    assert not any("HZ" in signal or "HH" in signal for signal in of(2) | of(15))


@given(st.floats(2, 8))
def test_contacts_match_brute_force(cutoff):
    points, groups = MOLECULE.coordinates, generators.resonances(MOLECULE)
    shares = np.array([np.isin(range(len(points)), group) for group in groups])
    squares = np.square(points[:, None] - points).sum(axis=2) + np.eye(len(points))
    close = np.argwhere(np.triu(shares @ squares**-3 @ shares.T >= cutoff**-6, 1))
    expected = [(groups[i], groups[j]) for i, j in close]
    movable = [(a, b) for a, b in expected if MOLECULE.group_of[a[0]] != MOLECULE.group_of[b[0]]]
    assert generators.contacts(MOLECULE, points, cutoff) == movable


def test_exact_data_match_the_model_by_name(model, tmp_path):
    options = "--sigma 0 --calibration 1.2 --completeness 1 --rdcs 2 --rdc-sigma 0 --dihedrals"
    assert run(model, tmp_path / "out", *options.split(), "--dihedral-sigma", 0.1, "--seed", 1) == 0
    path = tmp_path / "out" / "data.nef"
    assert path.read_text(encoding="utf-8").startswith("# SIMULATED")
    summary = json.loads((tmp_path / "out" / "summary.json").read_bytes())
    lists = read_files([path]).lists
    assert [len(each.restraints) for each in lists] == [
        each["count"] for each in summary["datasets"]
    ]
    noes, angles, *media = lists

    def points(selection):
        (atom,) = selection
        named = [re.fullmatch(atom.name.replace("%", r"\d+"), name) is not None for name in NAMES]
        return MOLECULE.coordinates[named & (MOLECULE.residue_of == atom.number - 1)]

    for restraint in noes.restraints:
        ((first, second),) = restraint.alternatives
        spans = np.linalg.norm(points(first)[:, None] - points(second), axis=2)
        assert restraint.target == pytest.approx(1.2 * (spans**-6).sum() ** (-1 / 6), abs=0.004)
    for restraint in angles.restraints:
        (angle,) = dihedrals(np.vstack([*map(points, restraint.atoms)]), range(4))
        assert np.cos(angle - np.radians(restraint.target)) > np.cos(np.radians(0.6))
    assert media[0].medium != media[1].medium
    for medium, described in zip(media, summary["datasets"][2:], strict=True):
        tensor = np.array(described["true"]["tensor"])
        np.testing.assert_allclose(np.linalg.eigvalsh(tensor), [-14.5, -5.5, 20])
        for restraint in medium.restraints:
            (bond,) = np.subtract(*map(points, restraint.atoms))
            assert restraint.value == pytest.approx(bond @ tensor @ bond / (bond @ bond), abs=0.06)


def test_inference_recovers_the_noise_from_the_file_despite_a_tight_cutoff(data, tmp_path):
    options = {"sigma": 0.25, "calibration": 1.1, "cutoff": 3.5, "completeness": 1, "seed": 1}
    made = ensemblage.simulate(data / "nmr/ubq_1d3z/xray_1ubq.pdb", tmp_path, **options)
    problem = prepare([tmp_path / "data.nef"]).problem
    assert problem.molecule.atom_names == made.problem.molecule.atom_names
    (noes,) = problem.datasets
    assert (noes.model, len(noes), problem.sites) == ("target", len(made.problem.datasets[0]), ())
    fixed = checks.Fixed(problem.molecule, made.coordinates, noes)
    (report,) = fixed.likelihood.report(fixed.sample(200))
    checks.check_covers(report["sigma"], 0.25, width=0.04)
    checks.check_covers(report["gamma"], 1.1, width=0.06)


def test_upper_bounds_are_violated_as_often_as_stated(model, tmp_path):
    out = tmp_path / "out"
    made = ensemblage.simulate(model, out, upper_bounds=True, cutoff=10, completeness=1, seed=1)
    (bounds,) = made.problem.datasets
    true = generators.summed_distances(made.coordinates, bounds.pairs, bounds.starts)
    assert np.mean(true > bounds.upper) == pytest.approx(0.023, abs=0.01)
    restraints = read_files([out / "data.nef"]).lists[0].restraints
    assert {(each.target, each.lower) for each in restraints} == {(None, None)}
    np.testing.assert_allclose([each.upper for each in restraints], bounds.upper, atol=1e-3)


def test_completeness_and_further_types_leave_the_noes_alone(model):
    plain = ensemblage.simulate(model, completeness=0.3, seed=5)
    more = ensemblage.simulate(model, completeness=0.3, seed=5, dihedrals=True, rdcs=1)
    described = plain.summary["datasets"][0]
    assert described["count"] == round(0.3 * described["true"]["candidates"])
    np.testing.assert_array_equal(plain.problem.datasets[0].target, more.problem.datasets[0].target)


def test_a_seed_repeats_and_other_data_are_not_overwritten(model, tmp_path, capsys):
    out = tmp_path / "out"
    assert run(model, out, "--seed", 1) == 0
    first = (out / "data.nef").read_bytes()
    assert run(model, out, "--seed", 1) == 0
    assert run(model, out, "--seed", 2) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (out / "data.nef").read_bytes() == first
    assert run(model, out, "--seed", 2, "--overwrite") == 0
    assert (out / "data.nef").read_bytes() != first


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--sigma", "nan", "--sigma must be"),
        ("--completeness", 50, "from 0 to 1"),
        ("--completeness", 0, "no restraints"),
        ("--cutoff", 1000, "--cutoff must be"),
        ("--model-number", 2, "no model 2"),
    ],
)
def test_bad_settings_are_refused(model, tmp_path, capsys, option, value, message):
    assert run(model, tmp_path / "out", option, value) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_file_without_a_protein_is_refused(tmp_path, capsys):
    assert run(write_model(tmp_path / "trace.pdb", NAMES == "CA"), tmp_path / "out") == 2
    assert "trace.pdb: there are no amino acids" in capsys.readouterr().err


def test_hydrogens_are_built_where_the_model_has_none(tmp_path):
    truth = read_truth(write_model(tmp_path / "heavy.pdb", ~IS_PROTON))
    seen = np.concatenate(generators.resonances(MOLECULE))
    errors = np.linalg.norm(truth.points - MOLECULE.coordinates, axis=1)[seen]
    in_proline = MOLECULE.residue_of[seen] == 7  # Its ring folds without moving all its protons.
    assert errors[~in_proline].max() < 0.1
    assert errors[in_proline].max() < 0.5


def test_names_of_protons_and_prochiral_methyls_do_not_matter(tmp_path):
    other = {"H": "HN", "HB2": "HB3", "HB3": "2HB", "HA3": "HA1", "HD21": "HD22", "HD22": "HD21"}
    names = np.array([other.get(name, name) for name in NAMES])
    valine = [MOLECULE.atom_index(2, name) for name in ("CG1", "CG2")]
    names[valine] = names[valine[::-1]]
    truth = read_truth(write_model(tmp_path / "renamed.pdb", names=names))
    np.testing.assert_allclose(truth.points, MOLECULE.coordinates, atol=1e-3)
    assert not truth.notes


def test_missing_residues_and_side_chains_give_no_data(tmp_path):
    tip = (MOLECULE.residue_of == 1) & np.isin(NAMES, ["CE", "NZ"])
    path = write_model(tmp_path / "gaps.pdb", ~IS_PROTON & ~tip & (MOLECULE.residue_of != 9))
    made = ensemblage.simulate(
        path, tmp_path / "out", completeness=1, dihedrals=True, rdcs=1, seed=1
    )
    assert any("lacks 2 heavy atoms" in note for note in made.summary["notes"])
    noes, angles, couplings = made.problem.datasets
    assert all(np.isfinite(each).all() for each in (noes.target, angles.centre, couplings.value))
    sequence = read_files([tmp_path / "out" / "data.nef"]).sequence
    assert [each.number for each in sequence if each.linking == "break"] == [9]


def test_built_hydrogens_match_a_deposited_model_by_name(data, tmp_path):
    model = read_models(data / "nmr/dhr29b_2kpu/nmr_2kpu.pdb.gz")[0]
    truth = read_truth(save(tmp_path / "heavy.pdb", model[model.element != "H"]))
    molecule = truth.molecule
    deposited = dict(zip(zip(model.res_id, model.atom_name, strict=True), model.coord, strict=True))
    single = [group[0] for group in generators.resonances(molecule) if len(group) == 1]
    keys = [
        (molecule.residues[molecule.residue_of[a]].number, molecule.atom_names[a]) for a in single
    ]
    errors = np.linalg.norm(truth.points[single] - [deposited[key] for key in keys], axis=1)
    amide = np.array([name in ("HD21", "HD22", "HE21", "HE22") for _, name in keys])
    assert errors[~amide].max() < 0.2  # Deposited models disagree on which amide proton is which.


def test_cycle_disulfide_and_cis_peptide_come_from_the_geometry(data, tmp_path):
    ensemblage.simulate(data / "nmr/sfti_6nox/nmr_6nox.cif.gz", tmp_path, seed=1)
    records = read_files([tmp_path / "data.nef"])
    assert [each.number for each in records.sequence if each.cis] == [8]
    links = {frozenset((end.number, end.name) for end in link[1:]) for link in records.links}
    assert links == {frozenset({(3, "SG"), (11, "SG")}), frozenset({(1, "N"), (14, "C")})}
