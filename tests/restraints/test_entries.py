"""The real entries: they prepare, add up, and agree between formats."""

import numpy as np
import pytest
from workflows.nmr_entries import entry, names

from ensemblage.exceptions import InputError
from ensemblage.model.observations import Distances
from ensemblage.restraints.options import InputOptions
from ensemblage.restraints.prepare import prepare

MODELS = {
    "target": "avbd11_6qeu ubq_1d3z",
    "bounds": "casd_2l9r hr3102a_2krk mrr110b_2k5v sgr145_2kw5 "
    "casd_2loj ci2_3ci2 csr4_2jr2 dhr29b_2kpu enhd_2jwt gb1 hewl_1e8l mbp_1ezp msrb_2kzn "
    "sfti_6nox sor77_2juw tfiiia_2hgh this_2k5p tudor_4a4e ubq_1g6j ygdr_2jn0",
}
WITH_LIGANDS = ("tfiiia_2hgh", "tudor_4a4e")


@pytest.mark.parametrize(("name", "model"), [(n, m) for m in MODELS for n in MODELS[m].split()])
def test_entry_prepares_and_every_restraint_is_accounted_for(data, name, model):
    row, files, options = entry(data, name, leave_out_unsupported=name in WITH_LIGANDS)
    result = prepare(files, options)
    distances = [each for each in result.problem.datasets if isinstance(each, Distances)]
    assert max(distances, key=len).model == model
    for found in result.lists:
        assert found["read"] == found["used"] + found["merged"] + found["skipped"]
    read = sum(found["read"] for found in result.lists if found["kind"] == "distance")
    assert read == int(row["noe"]) + int(row["other_distances"])
    if name not in (*WITH_LIGANDS, "avbd11_6qeu"):
        links = [each for each in result.summary()["datasets"] if each["model"] == "link"]
        # The table counts as NOEs two limits from an amide proton to a carbonyl carbon in 2JR2.
        expected = int(row["other_distances"]) + 2 * (name == "csr4_2jr2")
        assert sum(each["read"] for each in links) == expected
    assert bool(result.problem.symmetric_chains) == (name in ("csr4_2jr2", "sor77_2juw"))


def test_the_papers_distances_are_measurements(data):
    (noes,) = prepare([data / "nmr/ubq_1d3z/noe1444.nef"]).problem.datasets
    assert (noes.model, len(noes), len(noes.pairs)) == ("target", 1444, 4563)


@pytest.mark.parametrize(("name", "word"), [("tfiiia_2hgh", "nucleotide"), ("tudor_4a4e", "2MR")])
def test_nucleic_acids_and_ligands_are_refused_by_name(data, name, word):
    with pytest.raises(InputError, match=f"(?s){word}.*--leave-out-unsupported"):
        prepare(*entry(data, name)[1:])


def test_zinc_fingers_are_bonded_from_their_restraints(data):
    molecule = prepare(*entry(data, "tfiiia_2hgh", leave_out_unsupported=True)[1:]).problem.molecule
    zinc = [atom for atom, element in enumerate(molecule.elements) if element == "ZN"]
    assert [np.count_nonzero(molecule.bonds == atom) for atom in zinc] == [4, 4, 4]


def restraints(problem):
    """Describe a problem without its names, order, labels or stereo-assignments."""
    found = set()
    for data in problem.datasets:
        for i, weight in enumerate(data.weight):
            if isinstance(data, Distances):
                atoms = frozenset(
                    frozenset(name.rstrip("~") for name in names(problem, pair))
                    for pair in data.pairs[data.starts[i] : data.starts[i + 1]]
                )
                values, kind = [data.target[i], data.lower[i], data.upper[i]], data.model
            else:
                atoms, kind = tuple(names(problem, data.atoms[i])), data.kind
                values = (
                    [data.centre[i], data.half_width[i]] if kind == "dihedral" else data.value[i]
                )
            found.add((kind, atoms, str(np.round(values, 3)), weight))
    return found


@pytest.mark.parametrize(
    ("name", "other", "needs_sequence"),
    [
        ("hewl_1e8l", "nmr/hewl_1e8l/1e8l_mr.str.gz", False),
        ("dhr29b_2kpu", "formats/nmrstar/2kpu_from_nef.str.gz", False),
        ("dhr29b_2kpu", "formats/nef/2kpu_ARIA.nef", False),
        ("sor77_2juw", "formats/xplor/2juw_dimer.mr.gz", True),
    ],
)
def test_two_formats_give_the_same_problem(data, name, other, needs_sequence):
    first = prepare(*entry(data, name)[1:]).problem
    sequence = data / "nmr" / name / "sequence.seq" if needs_sequence else None
    second = prepare([data / other], InputOptions(sequence=sequence)).problem
    assert first.molecule.atom_names == second.molecule.atom_names
    assert first.symmetric_chains == second.symmetric_chains
    assert restraints(first) == restraints(second)


def test_ubiquitin_is_the_same_in_xplor_and_nmr_star(data):
    first = restraints(prepare(*entry(data, "ubq_1d3z")[1:]).problem)
    second = restraints(prepare([data / "nmr/ubq_1d3z/1d3z_mr.str.gz"]).problem)
    shared = ("target", "link", "dihedral")  # The NMR-STAR file has no scalar couplings.
    assert {each for each in first if each[0] in shared} == {e for e in second if e[0] in shared}


def test_a_dimer_needs_its_sequence_only_once(data, tmp_path):
    lines = (data / "nmr/sor77_2juw/sequence.seq").read_text().splitlines()
    (tmp_path / "one.seq").write_text("\n".join(line.split()[0] for line in lines[1:81]))
    files = [data / "formats/xplor/2juw_dimer.mr.gz"]
    problem = prepare(files, InputOptions(sequence=tmp_path / "one.seq")).problem
    assert problem.symmetric_chains == (("A", "B"),)
    assert (len(problem.datasets[0]), problem.datasets[0].weight.sum()) == (1362, 681)


def test_a_wrong_numbering_is_named_and_never_left_out(data, tmp_path):
    _, files, options = entry(data, "gb1")
    residues = [line.split()[0] for line in options.sequence.read_text().splitlines()[1:]]
    (tmp_path / "late.seq").write_text("\n".join(f"{r} {i}" for i, r in enumerate(residues, 4)))
    with pytest.raises(InputError, match="offset = 3 under"):
        prepare(files, InputOptions(sequence=tmp_path / "late.seq", leave_out_unmatched=True))
    (tmp_path / "p.toml").write_text('[data."*"]\noffset = 3')
    shifted = prepare(
        files, InputOptions(sequence=tmp_path / "late.seq", project=tmp_path / "p.toml")
    )
    expected = prepare(files, options).problem.datasets[0].pairs
    assert np.array_equal(shifted.problem.datasets[0].pairs, expected)
    assert tmp_path / "p.toml" in shifted.paths


def test_a_sequence_without_numbers_takes_those_of_the_restraints(data, tmp_path):
    _, files, options = entry(data, "ci2_3ci2")
    residues = [line.split()[0] for line in options.sequence.read_text().splitlines()[1:]]
    (tmp_path / "bare.seq").write_text("\n".join(residues))
    problem = prepare(files, InputOptions(sequence=tmp_path / "bare.seq")).problem
    assert problem.molecule.residues[0].number == 20


@pytest.mark.parametrize(("name", "centres"), [("ubq_1g6j", True), ("tfiiia_2hgh", False)])
def test_pseudoatoms_are_centres_only_where_the_limits_were_corrected(data, name, centres):
    problem = prepare(*entry(data, name, leave_out_unsupported=True)[1:]).problem
    assert any(len(site.atoms) > 1 for site in problem.sites) == centres


def test_peaks_become_intensities(data):
    folder = data / "formats/aria_xml"
    options = InputOptions(sequence=folder / "xray_1lfo.pdb", leave_out_unsupported=True)
    datasets = prepare([folder / "2ju3_lfabp.mr.gz"], options).summary()["datasets"]
    assert [each["model"] for each in datasets].count("intensity") == 4


def test_peaks_replace_their_restraints_and_never_join_them(data, tmp_path):
    files = [data / "formats/nef/aria2_run1_it8.nef.gz"]
    (tmp_path / "p.toml").write_text("peaks = true")
    for options, expected in (
        (InputOptions(), {"target"}),
        (InputOptions(project=tmp_path / "p.toml"), {"intensity"}),
    ):
        datasets = prepare(files, options).problem.datasets
        assert {each.model for each in datasets if isinstance(each, Distances)} == expected


def test_a_model_given_as_the_sequence_closes_its_cycle(data):
    folder = data / "nmr/sfti_6nox"
    options = InputOptions(sequence=folder / "nmr_6nox.cif.gz")
    molecule = prepare([folder / "6nox.str.gz"], options).problem.molecule
    bonds = {frozenset(bond) for bond in molecule.bonds.tolist()}
    assert {molecule.atom_index(0, "N"), molecule.atom_index(13, "C")} in bonds
    assert {molecule.atom_index(2, "SG"), molecule.atom_index(10, "SG")} in bonds


def test_one_list_with_and_without_stereo_assignments_is_refused(data):
    folder = data / "nmr/sgr145_2kw5"
    with pytest.raises(InputError, match="would count twice"):
        prepare([folder / "2kw5.mr.gz", folder / "2kw5.nef.gz"])
