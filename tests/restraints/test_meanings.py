"""Rows decide what a table holds, whatever is written above them."""

import re

import numpy as np
import pytest
from workflows.nmr_entries import PEPTIDE, assign, noe, prepared

from ensemblage.exceptions import InputError
from ensemblage.model.sequence_separation import restrained_residues
from ensemblage.restraints.heuristics.long_limits import LONG_LIMITS

NAMES = dict(enumerate(PEPTIDE.split(), 1))
AMIDES = (2, 3, 4, 6, 7, 8, 9, 10, 11, 12)


def row(first, second, *numbers):
    """Write a row of CYANA's from atoms such as "3 HA"; with `second` empty, it has one atom."""
    atoms = (each.split() for each in (first, second) if each)
    words = [f"{number} {NAMES[int(number)]} {name}" for number, name in atoms]
    return " ".join([*words, *map(str, numbers)]) + "\n"


def contacts(values):
    ends = [(i, j) for i in AMIDES for j in AMIDES if j > i + 1 and i != 6]
    return "".join(row(f"{i} HA", f"{j} H", f"{v:.2f}") for (i, j), v in zip(ends, values))  # noqa: B905


def sets(result):
    return {
        (getattr(data, "model", data.kind), data.name): len(data)
        for data in result.problem.datasets
    }


def kinds(result):
    return [(data.kind, len(data)) for data in result.problem.datasets]


def limits(result):
    found = [data for data in result.problem.datasets if data.kind == "distance"]
    pairs = np.nan_to_num(np.hstack([[data.lower, data.upper] for data in found]))
    return sorted(map(tuple, pairs.T.tolist()))


def offered(folder, files):
    """Return the lines for a project file that the refusal prints, by the word they end in."""
    with pytest.raises(InputError, match="do not show whether") as error:
        prepared(folder, files)
    return {
        word: line for line, word in re.findall(r'(?m)^  (tables.* "(\w+)")$', str(error.value))
    }


LOCAL = row("2 HA", "3 H", 2.5) + row("3 H", "3 HA", 3.5) + row("2 HA", "9 H", 5.0)
CALIBRATED = contacts(np.linspace(3, 5.4, 25))
HEADINGS = [
    "# NOEs; a lower bound of 1.8 A is implied",
    "Lower limits",
    "# Hydrogen bonds",
    "! zinc site",
    "# copied from restraints file 2: old.lol",
    "# checked against the J-couplings",
    "# refined with RDCs and pseudocontact shifts",
]


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("rows", [LOCAL, CALIBRATED], ids=["local", "calibrated"])
def test_no_heading_changes_upper_limits(tmp_path, heading, rows):
    plain = prepared(tmp_path, {"a.mr": rows})
    headed = prepared(tmp_path, {"a.mr": f"{heading}\n{rows}"})
    assert (sets(headed), limits(headed)) == (sets(plain), limits(plain))
    assert not any(lower for lower, _ in limits(headed))
    is_overruled = any("mention lower" in note for note in headed.notes)
    assert is_overruled == bool(re.search("(?i)lower|lol", heading))


def test_a_comment_on_every_row_changes_nothing(tmp_path):
    rows = LOCAL + row("4 H", "4 HA", 7.0) + row("7 HA", "8 H", 2.0) + row("3 CA", "4 CA", 4.5)
    plain = prepared(tmp_path, {"a.txt": rows})
    assert limits(prepared(tmp_path, {"a.txt": rows.replace("\n", "\n# next\n")})) == limits(plain)
    assert [upper for _, upper in limits(plain)] == [2.0, 2.5, 3.5, 4.5, 5.0, 7.0]


def test_a_heading_of_lower_limits_does_not_reach_the_noes_below(tmp_path):
    text = f"# Hydrogen bonds, lower limits\n{row('2 O', '6 H', 1.8)}# Distances\n{LOCAL}"
    assert limits(prepared(tmp_path, {"a.mr": text})) == [(0, 2.5), (0, 3.5), (0, 5), (1.8, 0)]


@pytest.mark.parametrize("heading", ["", "# lower limits\n", "# recalibrated; lower bound 1.8\n"])
def test_a_tighter_list_in_another_file_is_asked_about(tmp_path, heading):
    files = {"a.txt": CALIBRATED, "b.txt": heading + contacts(np.linspace(2.5, 4.9, 25))}
    line = offered(tmp_path, files)["lower"]
    assert np.diff(limits(prepared(tmp_path, files, project=line))) == pytest.approx(0.5)


def test_weak_rdcs_are_rdcs(tmp_path):
    text = "".join(row(f"{i} N", f"{i} H", f"{1.3 * np.sin(i):.2f}", 1.0) for i in AMIDES)
    assert kinds(prepared(tmp_path, {"a.txt": text})) == [("rdc", 10)]


def test_a_comment_makes_no_lower_limits_of_tight_hydrogen_bonds(tmp_path):
    text = "# no lower limits\n" + row("2 O", "6 H", 1.9) + row("2 O", "6 N", 2.8)
    line = offered(tmp_path, {"a.txt": text})["upper"]
    assert limits(prepared(tmp_path, {"a.txt": text}, project=line)) == [(0, 1.9), (0, 2.8)]


@pytest.mark.parametrize("name", ["a.txt", "a.upl", "a.lol"])
@pytest.mark.parametrize("lower", [1.8, 2.0])
def test_a_contact_and_a_longer_number_are_both_limits(tmp_path, name, lower):
    text = "".join(row("2 HA", f"{i} H", lower, 5.0) for i in AMIDES[3:])
    assert set(limits(prepared(tmp_path, {name: text}))) == {(lower, 5.0)}


def test_weights_make_no_lower_limits_that_the_bonds_forbid(tmp_path):
    text = row("3 H", "3 HA", 3.5, 5.0) + row("2 HA", "9 H", 4.0, 8.0)
    assert limits(prepared(tmp_path, {"a.txt": text})) == [(0, 3.5), (0, 4.0)]


@pytest.mark.parametrize(
    "values",
    [np.linspace(-0.3, 0.85, 10), np.linspace(8, 15, 10), np.linspace(-95, -92, 10)],
    ids=["heteronuclear NOEs", "relaxation rates", "one-bond couplings"],
)
def test_other_measurements_on_amides_are_not_taken_for_rdcs(tmp_path, values):
    text = "".join(row(f"{i} N", f"{i} H", v, 0.02) for i, v in zip(AMIDES, values, strict=True))
    files = {"a.upl": LOCAL, "b.txt": text}
    line = offered(tmp_path, files)["unused"]
    assert kinds(prepared(tmp_path, files, project=line)) == [("distance", 3)]
    assert kinds(prepared(tmp_path, {"b.rdc": text})) == [("rdc", 10)]


def test_a_list_calibrated_twice_has_no_lower_limits(tmp_path):
    tighter = np.linspace(3, 5.4, 32) + np.where(np.arange(32) >= 12, -0.1, 0.1)
    text = contacts(np.linspace(3, 5.4, 32)) + contacts(tighter)
    assert not any(lower for lower, _ in limits(prepared(tmp_path, {"a.mr": text})))


def test_the_printed_lines_settle_a_table_in_doubt(tmp_path):
    files = {"a.upl": LOCAL, "my rows.txt": "# lower limits\n" + row("4 HA", "11 H", 4.5)}
    lines = offered(tmp_path, files)
    assert lines["lower"] == 'tables."my rows.txt:2" = "lower"'
    found = {word: limits(prepared(tmp_path, files, project=line)) for word, line in lines.items()}
    assert set(found["lower"]) - set(found["unused"]) == {(4.5, 0)}
    assert set(found["upper"]) - set(found["unused"]) == {(0, 4.5)}
    with pytest.raises(InputError, match=r"names my rows\.txt:9, but no table"):
        prepared(tmp_path, files, project='tables."my rows.txt:9" = "lower"')


def test_small_couplings_under_their_heading_are_asked_about(tmp_path):
    files = {
        "a.txt": "# J-couplings\n" + "".join(row(f"{i} H", f"{i} HA", 4.5) for i in AMIDES[:3])
    }
    line = offered(tmp_path, files)["coupling"]
    assert kinds(prepared(tmp_path, files, project=line)) == [("j_coupling", 3)]


def test_weights_beside_disulfide_limits_are_no_upper_limits(tmp_path):
    text = row("3 SG", "10 SG", 2.1, 50.0) + row("3 SG", "10 CB", 3.1, 5.0)
    assert limits(prepared(tmp_path, {"a.mr": text})) == [(0, 2.1), (0, 3.1)]


@pytest.mark.parametrize("heading", ["", "# RDC refinement\n"])
def test_limits_between_carbons_are_no_rdcs(tmp_path, heading):
    text = heading + "".join(row(f"{i} CA", f"{i + 1} CA", 7.0) for i in range(1, 5))
    assert kinds(prepared(tmp_path, {"a.txt": text})) == [("distance", 4)]


def test_limits_in_the_columns_of_rdcs_are_asked_about(tmp_path):
    files = {"a.txt": "2 CA 9 CA 7.0\n3 CA 10 CA 8.0\n"}
    line = offered(tmp_path, files)["upper"]
    assert limits(prepared(tmp_path, files, project=line)) == [(0, 7), (0, 8)]
    for files in (
        {"a.rdc": CALIBRATED},
        {"a.cco": CALIBRATED},
        {"a.lol": LOCAL},
        {"a.txt": row("2 CA", "2 CB", 4.0) + row("2 C", "3 N", 5.0)},
    ):
        assert "upper" in offered(tmp_path, files)


def one_atom(scale, *rest, name="H"):
    return "".join(row(f"{i} {name}", "", f"{scale * np.sin(i):.3f}", *rest) for i in AMIDES)


@pytest.mark.parametrize(
    "files",
    [
        {"tag.txt": "1 30.5 0.25 100\n" + one_atom(0.3, 0.02, 1, 1)},
        {"tag.txt": one_atom(3, 0.2, 1, 1) + one_atom(3, 0.2, 1, 1, name="N")},
    ],
)
def test_pseudocontact_shifts_under_another_name_are_listed_as_unused(tmp_path, files):
    result = prepared(tmp_path, {"a.upl": LOCAL} | files)
    assert kinds(result) == [("distance", 3)]
    assert any("pseudocontact shifts" in note and "not used" in note for note in result.notes)


def test_one_atom_rows_are_rdcs_only_if_their_sizes_say_so(tmp_path):
    assert kinds(prepared(tmp_path, {"a.txt": one_atom(12, 0.8)})) == [("rdc", 10)]
    for files in (
        {"a.rdc": one_atom(0.3, 0.02)},
        {"a.txt": "# PCS\n" + one_atom(5, 0.2)},
        {"a.txt": one_atom(5, 0.2, 1, 1)},
        {"a.rdc": "# PCS\n" + one_atom(3, 0.02, 1, 1)},
    ):
        line = offered(tmp_path, files)["rdc"]
        assert kinds(prepared(tmp_path, files, project=line)) == [("rdc", 10)]


@pytest.mark.parametrize("name", ["a.cco", "a.txt"])
def test_dyanas_couplings_name_their_residue_once(tmp_path, name):
    text = "".join(f"{i} {NAMES[i]} HN HA {4 + i / 2} 0.5\n" for i in AMIDES[:3])
    (data,) = prepared(tmp_path, {name: text}).problem.datasets
    assert (data.kind, data.value.tolist()) == ("j_coupling", [5.0, 5.5, 6.0])


def test_a_limit_that_lost_a_residue_is_no_coupling(tmp_path):
    with pytest.raises(InputError, match="line 4"):
        prepared(tmp_path, {"a.upl": LOCAL + "4 LEU H HA 3.0\n"})


@pytest.mark.parametrize("heading", ["! H-bonds", "! disulfides", "! zinc"])
def test_a_heading_makes_no_long_distance_a_link(tmp_path, heading):
    long = "".join(assign(f"{i} HN", "3 SG", 14.0, 2.0, 2.0) for i in (8, 9, 11))
    text = f"{heading}\n{noe('2 O', '6 HN', 2.3)}{long}{noe('2 CA', '9 CB', 3.9)}"
    found = {name: count for (_, name), count in sets(prepared(tmp_path, {"a.tbl": text})).items()}
    assert (found.pop("hydrogen bonds"), found.pop(LONG_LIMITS), *found.values()) == (1, 3, 1)


def test_a_limit_to_a_carbonyl_carbon_joins_only_a_hydrogen_bond_that_exists(tmp_path):
    text = noe("2 O", "6 HN", 2.3) + noe("2 C", "6 N", 4.6) + noe("4 C", "11 N", 4.6)
    text += noe("7 N", "8 N", 3.5)
    found = sets(prepared(tmp_path, {"a.tbl": text}))
    assert found == {("link", "hydrogen bonds"): 2, ("bounds", "a"): 2}


@pytest.mark.parametrize("numbers", [(20, 20, 0), (4, 2.2, 16), (0, 0, 20)])
def test_long_limits_do_not_join_the_noes(tmp_path, numbers):
    long = "".join(assign("1 CB", f"{i} HN", *numbers) for i in (9, 11, 12))
    result = prepared(tmp_path, {"a.upl": CALIBRATED, "pre.tbl": long})
    assert sets(result) == {("bounds", "a"): 25, ("link", LONG_LIMITS): 3}


@pytest.mark.parametrize(("limit", "held"), [(4.0, True), (100.0, False)])
def test_only_contacts_switch_on_attraction(tmp_path, limit, held):
    text = "".join(row(f"{i - 3} HA", f"{i} H", limit) for i in (4, 7, 10))
    problem = prepared(tmp_path, {"a.upl": text}).problem
    assert (len(problem.datasets[0]), restrained_residues(problem).any()) == (3, held)


def test_a_limit_longer_than_the_chain_is_set_aside(tmp_path):
    result = prepared(tmp_path, {"a.upl": LOCAL + row("7 HA", "8 H", 35) + row("1 HA", "12 H", 25)})
    assert [upper for _, upper in limits(result)] == [2.5, 3.5, 5.0, 25.0]
    assert any("decimal point" in note and "line 4" in note for note in result.notes)


@pytest.mark.parametrize(
    ("group", "limit", "centres"),
    [("4 QD1", 5.2, False), ("4 QD1", 7.0, False), ("4 QB", 5.2, False), ("4 QB", 7.0, True)],
)
def test_pseudoatoms_are_centres_only_if_their_limits_carry_corrections(
    tmp_path, group, limit, centres
):
    text = contacts([3.5] * 12) + "".join(row(group, f"{i} H", limit) for i in AMIDES)
    sites = prepared(tmp_path, {"a.upl": text}).problem.sites
    assert any(len(site.atoms) > 1 for site in sites) == centres
