"""Wildcards, chain codes and classes on a molecule, and the hints when they do not match."""

import numpy as np
import pytest
from workflows.nmr_entries import assign, noe, pairs, prepared, written

from ensemblage.formats.nmr.read import read_files
from ensemblage.restraints.options import InputOptions
from ensemblage.restraints.prepare import prepare_leniently

SEQUENCE = "ALA THR VAL SER LEU GLY"
DROP = "--leave-out-unmatched"


def partners(result):
    """The atoms of the first distance, other than its last."""
    return sorted(pair.split()[1] for pair in pairs(result.problem)[0])


# As CNS 1.3 selects them, but for the last, which it would find empty.
@pytest.mark.parametrize(
    ("atom", "expected"),
    [
        ("2 HG%", "HG1"),
        ("2 HG+", "HG1"),
        ("2 HG%%", "HG21 HG22 HG23"),
        ("2 HG#", "HG1 HG21 HG22 HG23"),
        ("2 H%", "H HA HB"),
        ("2 C%", "CA CB"),
        ("4 H%1", "HB3"),
        ("3 HG%", "HG11 HG12 HG13 HG21 HG22 HG23"),
    ],
)
def test_xplors_wildcards(tmp_path, atom, expected):
    assert partners(prepared(tmp_path, {"a.tbl": noe(atom, "6 HN")}, SEQUENCE)) == expected.split()


@pytest.mark.parametrize(("other", "count"), [("5 HD%", 4), ("4 HBx", 4), ("4 HB3", 1)])
def test_a_table_with_nefs_names_has_nefs_wildcards(tmp_path, other, count):
    text = noe("2 HG%", "6 HN") + noe(other, "6 HN") + noe("5 HB3", "6 HN")
    assert len(partners(prepared(tmp_path, {"a.tbl": text}, SEQUENCE))) == count


@pytest.mark.parametrize("group", ["name HB#", "(name HB1 or name HB2)"])
def test_a_class_can_ask_for_centres(tmp_path, group):
    statement = f"assign (resid 4 and {group}) (resid 6 and name HN) 4 2 1\n"
    text = f"noe class a\n{statement}average a center end\n"
    assert partners(prepared(tmp_path, {"a.tbl": text}, SEQUENCE)) == ["HB2+HB3"]


@pytest.mark.parametrize(("name", "fits"), [("NALA", True), ("ALAC", True), ("SER", False)])
def test_a_librarys_variant_is_the_same_residue(tmp_path, name, fits):
    files = {"a.upl": f"1 {name} HA 2 THR H 4.0\n2 THR HA 3 VAL H 3.0\n"}
    assert (not prepare_leniently(*written(tmp_path, files, SEQUENCE)).faults) == fits


def two_chains(tmp_path, text, first="ALA GLY SER ALA", second="LEU VAL ILE TRP"):
    rows = [
        f"{name} {number} {chain}\n"
        for chain, names in (("A", first), ("B", second))
        for number, name in enumerate(names.split(), 1)
    ]
    files, _ = written(tmp_path, {"a.tbl": text, "two.seq": "".join(rows)}, None)
    return prepare_leniently(files[:1], InputOptions(sequence=files[1]))


def test_haddocks_ambiguous_restraints(tmp_path):
    others = " or ".join(f"(resid {number} and segid B)" for number in range(1, 21))
    text = f"assign (resid 2 and segid A) ({others}) 2.0 2.0 0.0\n"
    problem = two_chains(tmp_path, text, "ARG " * 3, "LYS " * 30).problem
    (data,) = problem.datasets
    sizes = np.bincount(problem.molecule.residue_of)
    assert (len(data.pairs), data.upper[0]) == (sizes[1] * sizes[3:23].sum(), 2)


@pytest.mark.parametrize(("first", "second"), [("PEP", "UBIQ"), ("UBIQ", "PEP")])
def test_atom_names_decide_which_chain_a_segid_is(tmp_path, first, second):
    result = two_chains(tmp_path, noe(f"{first} 2 HN", f"{second} 4 HE1"))
    assert pairs(result.problem) == [{"A2 H B4 HE1"}]


def test_wildcards_in_segids(tmp_path):
    result = two_chains(tmp_path, noe("% 2 HN", "B 4 HE1") + noe("A* 1 HA", "B 4 HE1"))
    assert pairs(result.problem) == [{"A2 H B4 HE1", "B2 H B4 HE1"}, {"A1 HA B4 HE1"}]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (noe("PEP 2 HN", "UBIQ 3 HN"), 'chains = { "PEP" = "A" }'),
        (noe("2 HN", "B 3 HN"), 'chains = { "" = "A" }'),
        (noe("A 2 HN", "B 3 HN") + noe("A 2 HN", "B 30 HN") * 10, "too many for slips"),
    ],
)
def test_no_hint_drops_restraints_that_are_merely_mislabelled(tmp_path, text, hint):
    hints = " ".join(two_chains(tmp_path, text).hints)
    assert hint in hints
    assert DROP not in hints


def test_a_zinc_under_another_number_is_not_to_be_dropped(tmp_path):
    text = assign("2 SG", "4 ZN", 2.3, 0.1, 0.1) + assign("3 SG", "40 ZN", 2.3, 0.1, 0.1)
    (hint,) = prepare_leniently(*written(tmp_path, {"a.tbl": text}, "ALA CYS CYS ZN")).hints
    assert "A:ZN4" in hint


@pytest.mark.parametrize(("zinc", "is_free"), [("40 ZN", False), ("4 ZN", False), ("1 CA", True)])
def test_only_a_zinc_that_no_restraint_names_is_called_free(tmp_path, zinc, is_free):
    result = prepare_leniently(*written(tmp_path, {"a.tbl": noe("2 SG", zinc)}, "ALA CYS CYS ZN"))
    assert any("--leave-out" in hint for hint in result.hints) == is_free
    assert ("free ion" in result.faults[0].reason) == is_free


def test_the_option_is_suggested_only_where_it_would_work(tmp_path):
    files = {"a.tbl": noe("2 HA", "6 HN") + noe("2 HZ", "6 HN")}
    assert DROP in prepare_leniently(*written(tmp_path, files, SEQUENCE)).hints[0]
    project = "[data.a]\nleave_out_unmatched = false\n"
    assert not prepare_leniently(*written(tmp_path, files, SEQUENCE, project)).hints


def model(sulfurs, disulfides, ligands=()):
    """A PDB file of cysteines 1, 2… with their sulfurs at these x, and a zinc on the ligands."""
    lines = [f"SSBOND   1 CYS A{i:5}    CYS A{j:5}" for i, j in disulfides]
    lines += [f"LINK         SG  CYS A{i:4}                ZN    ZN A  90" for i in ligands]
    atoms = [("SG", "CYS", i, x) for i, x in enumerate(sulfurs, 1)] + [("ZN", "ZN", 90, 0)]
    lines += [
        f"ATOM  {i:5}  {name:3} {residue:>3} A{i:4}    {x:8.3f}{0:8.3f}{0:8.3f}"
        for name, residue, i, x in atoms
    ]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (model([0, 2.9, 4.9], [(1, 2), (2, 3)]), [(2, 3)]),
        (model([0, 2.0, 4.6, 6.6], [(2, 3), (1, 2), (3, 4)]), [(1, 2), (3, 4)]),
        (model([0, 9.0], [(1, 2)]), [(1, 2)]),
        (model([-1, 1], [(1, 2)], ligands=(1, 2)), [(1, 90), (2, 90)]),
    ],
)
def test_a_sulfur_keeps_the_bond_that_the_model_has(tmp_path, text, expected):
    (tmp_path / "a.pdb").write_text(text)
    records = read_files([], tmp_path / "a.pdb")
    assert [(link.first.number, link.second.number) for link in records.links] == expected
    left_out = sum(note.count for note in records.skipped)
    assert left_out == text.count("SSBOND") + text.count("LINK") - len(expected)
