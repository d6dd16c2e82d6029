"""Chains, symmetry, links, protons and peptide bonds, and the project file that sets them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from workflows.nmr_entries import PEPTIDE, assign, names, noe, pairs, prepared

from ensemblage.exceptions import InputError
from ensemblage.restraints.project import read_project

ONE = {"noe.tbl": noe("2 HA", "3 HN")}
AMIDES = (2, 3, 4, 6, 7, 8, 9, 10, 11, 12)


def links(problem):
    """Return the bonds between residues that are not neighbours in one chain."""
    molecule = problem.molecule
    found = (b for b in molecule.bonds if abs(int(molecule.residue_of[b] @ [1, -1])) > 1)
    return {" ".join(sorted(names(problem, bond))) for bond in found}


def within(chain, upper=5.0):
    return "".join(noe(f"{chain} 1 HA", f"{chain} {number} HN", upper) for number in AMIDES)


def test_copies_of_a_measurement_share_its_weight(tmp_path):
    between = noe("A 2 HA", "B 9 HA") + noe("B 2 HA", "A 9 HA") + noe("A 4 HA", "B 4 HA")
    problem = prepared(tmp_path, {"noe.tbl": within("A") + within("B") + between}).problem
    assert problem.symmetric_chains == (("A", "B"),)
    assert problem.datasets[0].weight.tolist() == [0.5] * 22 + [1.0]


def test_restraints_for_one_chain_need_no_copy(tmp_path):
    between = "".join(noe("A 2 HA", f"B {number} HN") for number in AMIDES)
    problem = prepared(tmp_path, {"noe.tbl": within("A") + between}).problem
    assert problem.symmetric_chains == (("A", "B"),)
    assert problem.datasets[0].weight.tolist() == [1.0] * 20


def test_chains_with_their_own_values_are_not_symmetric(tmp_path):
    files = {"noe.tbl": within("A") + within("B", 4.0)}
    with pytest.raises(InputError, match="not symmetric copies"):
        prepared(tmp_path, files)
    problem = prepared(tmp_path, files, project='molecule.copies = ["A", "B"]').problem
    assert problem.symmetric_chains == ()
    assert set(problem.datasets[0].weight) == {1.0}


def test_restraints_without_a_chain_are_ambiguous_between_copies(tmp_path):
    files = ONE | {"phi.tbl": assign("1 C", "2 N", "2 CA", "2 C", 1, -60, 20, 2)}
    problem = prepared(tmp_path, files, project='molecule.copies = ["A", "B"]').problem
    assert pairs(problem) == [{"A2 HA A3 H", "A2 HA B3 H"}, {"A3 H B2 HA", "B2 HA B3 H"}]
    assert [data.weight.tolist() for data in problem.datasets] == [[0.5, 0.5]] * 2


def test_a_stray_chain_code_does_not_make_a_dimer(tmp_path):
    with pytest.raises(InputError, match="line 11: the molecule has no chain B"):
        prepared(tmp_path, {"noe.tbl": within("A") + noe("B 2 HA", "A 3 HN")})


def test_linkers_separate_cyana_chains(tmp_path):
    files = {"a.upl": "1 ALA HA 8 LEU HA 4.0\n"}
    problem = prepared(tmp_path, files, "ALA GLY SER PL LL2 LP VAL LEU").problem
    assert [residue.chain for residue in problem.molecule.residues] == list("AAABB")


@pytest.mark.parametrize(
    ("text", "project", "expected"),
    [
        (noe("3 SG", "10 SG", 2.1), None, {"A10 SG A3 SG"}),
        (noe("3 SG", "10 SG", 3.9), None, set()),
        (assign("3 CB", "3 SG", "10 SG", "10 CB", 1, -90, 20, 2), None, {"A10 SG A3 SG"}),
        ("", "molecule.disulfides = [[3, 10]]", {"A10 SG A3 SG"}),
        ("", 'molecule.links = [["A:3 SG", "10 sg"]]', {"A10 SG A3 SG"}),
        (assign("1 N", "12 C", 1.33, 0.05, 0.05), None, {"A1 N A12 C"}),
        (assign("12 C", "1 N", "1 CA", "1 C", 1, -60, 20, 2), None, {"A1 N A12 C"}),
        ("", "molecule.cyclic = true", {"A1 N A12 C"}),
    ],
)
def test_links(tmp_path, text, project, expected):
    result = prepared(tmp_path, {"noe.tbl": ONE["noe.tbl"] + text}, project=project)
    assert links(result.problem) == expected
    assert not any(each["skipped"] for each in result.lists)


def test_the_only_two_oxidised_cysteines_are_bonded(tmp_path):
    assert links(prepared(tmp_path, ONE, PEPTIDE.replace("CYS", "CYSS")).problem) == {
        "A10 SG A3 SG"
    }


def test_a_zinc_that_cyana_keeps_in_a_cysteine_becomes_a_residue(tmp_path):
    lines = "3 CYSZ ZN 3 CYSZ SG 2.35\n3 CYSZ ZN 10 CYS SG 2.35\n3 CYSZ ZN 8 HIS ND1 2.1\n"
    problem = prepared(tmp_path, {"zinc.upl": lines}).problem
    assert links(problem) == {"A13 ZN A3 SG", "A10 SG A13 ZN", "A13 ZN A8 ND1"}


@pytest.mark.parametrize("protons", [["HD1"], ["HE2"], ["HD1", "HE2"]])
def test_histidine_has_the_protons_that_were_seen(tmp_path, protons):
    files = {"noe.tbl": "".join(noe(f"8 {name}", "2 HA") for name in protons)}
    atoms = prepared(tmp_path, files).problem.molecule.residue_atoms[7]
    assert sorted({"HD1", "HE2"} & atoms.keys()) == protons


@pytest.mark.parametrize(
    ("files", "sequence", "project", "cis"),
    [
        ({}, PEPTIDE, None, None),
        ({}, PEPTIDE.replace("PRO", "cPRO"), None, True),
        ({}, PEPTIDE, "molecule.cis = [5]", True),
        ({}, PEPTIDE.replace("PRO", "cPRO"), 'molecule.trans = ["A:5"]', False),
        ({"w.aco": "5 PRO OMEGA -10 10\n"}, PEPTIDE, None, True),
        ({"w.tbl": assign("4 CA", "4 C", "5 N", "5 CA", 1, 180, 10, 2)}, PEPTIDE, None, False),
        ({"w.tbl": assign("4 O", "4 C", "5 N", "5 CA", 1, 180, 10, 2)}, PEPTIDE, None, True),
        ({"w.tbl": assign("4 CA", "4 C", "5 N", "5 CA", 1, 90, 100, 2)}, PEPTIDE, None, None),
    ],
)
def test_prolines_are_left_to_the_data_unless_something_settles_them(
    tmp_path, files, sequence, project, cis
):
    residues = prepared(tmp_path, ONE | files, sequence, project).problem.molecule.residues
    assert [residue.cis for residue in residues] == [False] * 4 + [cis] + [False] * 7


def test_an_unknown_residue_is_named_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"protein.seq, line 7: PHEX is not a residue"):
        prepared(tmp_path, ONE, PEPTIDE.replace("PHE", "PHEX"))


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        ('residues = ["1-4"]', 3),
        ('ranges = ["long"]', 7),
        ("leave_out = [1, 10]", 8),
    ],
)
def test_selections(tmp_path, setting, kept):
    result = prepared(tmp_path, {"noe.tbl": within("A")}, project=f"[data.noe]\n{setting}")
    assert (len(result.problem.datasets[0]), result.lists[0]["skipped"]) == (kept, 10 - kept)


@pytest.mark.parametrize(
    ("project", "message"),
    [
        ("[molecule\n", "not valid TOML.*line 1"),
        ("[molecule]\ncylic = true", 'did you mean "cyclic"'),
        ("cyclic = true", r"belongs under \[molecule\]"),
        ('[data.noe]\nmodel = "tagret"', 'expected one of "target"'),
        ("[data.noe]\noffset = true", "expected a whole number"),
        ("[data]\noffset = 1", "must stand under"),
        ("[data.noes]\nuse = false", 'did you mean "noe"'),
        ("[data.noe]\nuse = false", "no usable restraints"),
        ("[data.noe]\nleave_out = [7]", "leave_out names 7"),
        ("molecule.disulfides = [[3]]", "of 2 items"),
        ("molecule.disulfides = [[3, 4]]", "CYS for A:LEU4"),
        ("molecule.cis = [50]", "no residue 50"),
        ("molecule.cis = [5]\nmolecule.trans = [5]", "both cis and trans"),
        ("molecule.symmetric = true", "no two chains"),
        ("peaks = true", "no assigned peaks"),
    ],
)
def test_mistakes_in_the_project_file_are_explained(tmp_path, project, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        prepared(tmp_path, ONE, project=project)


def test_a_project_file_may_be_saved_on_windows(tmp_path):
    (tmp_path / "p.toml").write_bytes(b"\xef\xbb\xbf[molecule]\r\ncyclic = true\r\n")
    assert read_project(tmp_path / "p.toml").cyclic is True


KEYS = [f"molecule.{key}" for key in ("first_residue", "copies", "cyclic", "cis", "disulfides")]
KEYS += [f"molecule.{key}" for key in ("links", "forms", "symmetric")] + ["data", "data.noe"]
KEYS += [f"data.noe.{key}" for key in ("offset", "chains", "model", "residues", "ranges", "names")]
WORDS = ["3", "-1", "true", "1.5", '""', '"A"', '"B"', '"3 SG"', '"9 XX"', '"2-9"', '"link"']
VALUES = st.recursive(
    st.sampled_from([*WORDS, '{ 8 = "HIS+" }', '{ 3 = "XQZW" }', "{ A = 1 }"]),
    lambda inner: st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]"),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2))
def test_no_project_file_raises_anything_but_our_error(tmp_path_factory, settings):
    project = "\n".join(f"{key} = {value}" for key, value in settings.items())
    try:
        result = prepared(tmp_path_factory.mktemp("project"), ONE, project=project)
    except InputError as error:
        assert "project" in str(error)
    else:
        assert result.problem.datasets
