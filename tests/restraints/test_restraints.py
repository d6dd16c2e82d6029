"""Matching, merging and sorting, on files small enough to work out by eye."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from workflows.nmr_entries import assign, names, noe, pairs, prepared, rdc, written

from ensemblage.exceptions import InputError
from ensemblage.restraints.heuristics.targets import judge_targets
from ensemblage.restraints.prepare import prepare, prepare_leniently

PHI = ("1 C", "2 N", "2 CA", "2 C")


def test_xplor_names_are_assigned_and_hb1_is_hb3(tmp_path):
    problem = prepared(tmp_path, {"noe.tbl": noe("4 HB1", "2 HN")}).problem
    assert pairs(problem) == [{"A2 H A4 HB3"}]


def test_the_project_file_can_let_names_float(tmp_path):
    text = noe("4 HB1", "2 HN") + noe("7 HD1", "2 HN") + noe("4 HB#", "3 HN")
    problem = prepared(
        tmp_path, {"noe.tbl": text}, project='data.noe.stereo = "unassigned"'
    ).problem
    assert pairs(problem) == [{"A2 H A4 HB3~"}, {"A2 H A7 HD1"}, {"A3 H A4 HB2", "A3 H A4 HB3"}]
    (site,) = problem.sites
    assert names(problem, site.swapped) == ["A4 HB2"]


def test_cyana_names_float_unless_declared_or_symmetric(tmp_path):
    lines = ["4 LEU HB2 2 ALA H 4.0", "3 CYS HB2 2 ALA H 4.0"]
    lines += ["7 PHE HB2 2 ALA H 4.0", "7 PHE HB3 2 ALA H 4.0"]
    files = {"a.upl": "\n".join(lines) + "\n", "stereo.cya": 'atom stereo "HB2 HB3 3"\n'}
    problem = prepared(tmp_path, files).problem
    assert pairs(problem) == [{"A2 H A4 HB2~"}, {"A2 H A3 HB2"}, {"A2 H A7 HB2"}, {"A2 H A7 HB3"}]


def test_an_xplor_table_with_iupac_names_is_recognised(tmp_path):
    text = "".join(noe(f"{number} HB3", "2 HN") for number in (3, 4, 7)) + noe("6 HA1", "2 HN")
    result = prepared(tmp_path, {"noe.tbl": text})
    assert result.lists[0]["names"] == "dyana"
    assert pairs(result.problem)[3] == {"A2 H A6 HA2"}


def test_pairs_count_once_and_no_atom_pairs_with_itself(tmp_path):
    result = prepared(tmp_path, {"noe.tbl": noe("4 HB#", "4 HB#") + noe("2 HA", "2 HA")})
    assert pairs(result.problem) == [{"A4 HB2 A4 HB3"}]
    assert len(result.problem.datasets[0].pairs) == 1
    assert any("to itself" in note and "line 2" in note for note in result.notes)


def test_repeats_take_the_geometric_mean_and_the_tightest_limits(tmp_path):
    files = {
        "a.tbl": assign("2 HA", "4 HN", 2.0, 0.2, 3.0),
        "b.tbl": assign("4 HN", "2 HA", 4.5, 2.0, 1.0) * 2,
    }
    result = prepared(tmp_path, files, project='data."*".model = "target"')
    (data,) = result.problem.datasets
    assert (data.target[0], data.lower[0], data.upper[0]) == pytest.approx((3.0, 2.5, 5.0))
    assert [(each["used"], each["merged"]) for each in result.lists] == [(1, 0), (0, 2)]


def test_links_leave_the_noes_and_small_lists_are_pooled(tmp_path):
    text = noe("2 HA", "4 HN") + noe("2 O", "6 HN", 2.3) + noe("3 SG", "10 SG", 2.1)
    result = prepared(tmp_path, {"a.tbl": text, "b.tbl": noe("2 HA", "7 HN")})
    found = {data.name: (data.model, len(data)) for data in result.problem.datasets}
    assert found == {"a": ("bounds", 2), "hydrogen bonds": ("link", 1), "disulfides": ("link", 1)}


def test_zero_weights_are_skipped_and_others_ignored(tmp_path):
    lines = [noe("2 HA", f"{n} HN").replace("\n", f" weight {w}\n") for n, w in ((3, 0), (4, 5))]
    result = prepared(tmp_path, {"noe.tbl": "".join(lines)})
    assert result.problem.datasets[0].weight.tolist() == [1.0]
    assert all(any(word in note for note in result.notes) for word in ("zero", "ignored"))


def test_every_unmatched_restraint_is_listed_with_its_line(tmp_path):
    text = noe("2 HA", "3 HN") + noe("2 HZ", "3 HN") + noe("40 HA", "3 HN")
    arguments = written(tmp_path, {"noe.tbl": text})
    assert [fault.source.line for fault in prepare_leniently(*arguments).faults] == [2, 3]
    with pytest.raises(InputError, match=r"noe.tbl, line 2: A:ALA2 has no atom HZ"):
        prepare(*arguments)
    result = prepared(tmp_path, {"noe.tbl": text}, leave_out_unmatched=True)
    assert (result.lists[0]["used"], result.lists[0]["skipped"]) == (1, 2)


def test_a_stray_restraint_is_forgiven_only_in_a_deposition(tmp_path):
    text = noe("2 HA", "3 HN") * 600 + noe("2 HZ", "3 HN")
    assert prepared(tmp_path, {"1abc.mr": text}).lists[0]["skipped"] == 1
    for files in ({"noe.tbl": text}, {"1abc.mr": text + noe("2 HZ", "4 HN")}):
        with pytest.raises(InputError, match="HZ"):
            prepared(tmp_path, files)


def test_named_angles_and_their_repeats(tmp_path):
    aco = "2 ALA PHI -80 -40\n1 MET PHI -80 -40\n9 VAL CHI1 150 210\n"
    wide, other = assign(*PHI, 1, 300, 50, 2), assign(*PHI, 1, -30, 20, 2)
    result = prepared(tmp_path, {"a.aco": aco, "b.tbl": wide + other})
    first, second = result.problem.datasets
    assert names(result.problem, first.atoms[0]) == [f"A{each}" for each in PHI]
    assert names(result.problem, first.atoms[1])[3] == "A9 CG1"
    assert np.degrees([first.centre, first.half_width]).round().tolist() == [[-60, -180], [20, 30]]
    assert np.degrees(second.centre) == pytest.approx([-30])
    assert result.lists[0]["skipped"] == 1


def test_couplings_find_their_path_and_split_by_curve(tmp_path):
    lines = "2 ALA H 2 ALA HA 7.5 0.5\n6 GLY H 6 GLY HA2 5.5 0.5\n9 VAL HA 9 VAL HB 9.5 0.5\n"
    problem = prepared(tmp_path, {"j.cco": lines}).problem
    assert [data.value.tolist() for data in problem.datasets] == [[7.5, 5.5], [9.5]]
    assert names(problem, problem.datasets[0].atoms[0]) == ["A2 H", "A2 N", "A2 CA", "A2 HA"]


def test_rdcs_split_by_bond_type_and_a_repeated_list_merges(tmp_path):
    def table(scale, *bonds):
        return "".join(rdc(f"{n} {a}", f"{n} {b}", scale * n) for a, b in bonds for n in (2, 3, 4))

    both = table(1, ("N", "HN"), ("CA", "HA"))
    files = {"a.tbl": both, "copy.tbl": both, "gel.tbl": table(-2, ("N", "HN"))}
    datasets = prepared(tmp_path, files).problem.datasets
    assert [len(data) for data in datasets] == [3, 3, 3]
    assert datasets[0].medium == datasets[1].medium != datasets[2].medium
    assert datasets[2].value.tolist() == [-4, -6, -8]


@given(st.permutations(range(6)))
def test_the_order_of_restraints_does_not_change_them(tmp_path_factory, order):
    ends = ["4 HB1", "4 HB2", "4 HD1#", "9 HG1#", "4 HB1", "7 HD#"]
    files = {"noe.tbl": "".join(noe(ends[i], "2 HN", 3.0 + i / 2) for i in order)}
    folder = tmp_path_factory.mktemp("order")
    problem = prepared(folder, files, project='data.noe.stereo = "unassigned"').problem
    found = dict(zip(problem.datasets[0].upper.tolist(), pairs(problem), strict=True))
    assert sorted(found) == [3.0, 3.5, 4.0, 4.5, 5.5]
    assert (found[3.0], len(problem.sites)) == ({"A2 H A4 HB3~"}, 8)


VALUES = np.random.default_rng(0).uniform(2.2, 5.4, 400).round(2)
FLOOR, NONE = np.full(400, 1.8), np.full(400, np.nan)
CLASSES = np.resize([2.5, 3.0, 4.0], 400)
CAPPED = np.minimum(VALUES, 5.0)
MIXED = np.where(np.arange(400) < 100, 1.8, VALUES)


@pytest.mark.parametrize(
    ("target", "lower", "upper", "measured"),
    [
        (VALUES, FLOOR, 1.25 * VALUES, True),
        (VALUES.round(1), FLOOR, 1.25 * VALUES, True),
        (VALUES, NONE, NONE, True),
        (VALUES, VALUES, VALUES, True),
        (VALUES, VALUES - VALUES**2 / 8, VALUES + VALUES**2 / 8, True),
        (VALUES, 0.8 * VALUES, 1.2 * VALUES, True),
        (FLOOR, FLOOR, VALUES, False),
        (FLOOR + 0.2, FLOOR, VALUES, False),
        (VALUES, FLOOR, VALUES, False),
        ((FLOOR + VALUES) / 2, FLOOR, VALUES, False),
        (CLASSES, FLOOR, CLASSES + VALUES / 4, False),
        (NONE, VALUES, NONE, False),
        (VALUES[:5], FLOOR[:5], VALUES[:5] + 1, False),
        (CAPPED, 0.8 * CAPPED, 1.1 * CAPPED, CAPPED < 5),
        (CAPPED, FLOOR, 1.1 * CAPPED, False),
        (MIXED, FLOOR, VALUES + 1, MIXED > 1.8),
    ],
)
def test_which_targets_are_measurements(target, lower, upper, measured):
    verdict = judge_targets(target, lower, upper, declared=False)
    assert (verdict.measured == measured).all()
    assert bool(verdict.reasons) != bool(np.all(measured))
