"""Impossible and gutted data are not usable, and the printed remedies work."""

import numpy as np
import pytest
from workflows.nmr_entries import PEPTIDE, assign, noe, prepared, rdc, written

import ensemblage
from ensemblage.cli.check import check
from ensemblage.exceptions import InputError
from ensemblage.restraints.prepare import prepare

NOES = "2 ALA HA 4 LEU H {}\n7 PHE HA 9 VAL H {}\n3 CYS HA 8 HIS H {}\n"
GOOD = NOES.format(4.5, 3.5, 5.0)
ANGLES = "2 ALA PHI -80 -40\n3 CYS PSI 100 160\n"
PHI = ("1 C", "2 N", "2 CA", "2 C")
AMBER = " &rst\n  iat=33, 43, r1=1.3, r2=1.8, r3=3.2, r4=3.7,\n /\n"
PEAKS = "1 4.1 8.2 1 U 1.5E+05 0.0 e 0 7 9\n"


def remedy(files, options, cause):
    """Check that every command refuses for this cause, and return the line that is offered."""
    checked = ensemblage.check(files, inputs=options)
    assert not checked.usable
    assert check(files, inputs=options) == 2
    with pytest.raises(InputError, match=cause):
        prepare(files, options)
    return checked.summary["hints"][-1].rpartition("\n")[2]


@pytest.mark.parametrize(
    "files",
    [
        {"a.upl": NOES.format(0.45, 0.35, 0.5)},
        {"a.txt": NOES.format(0.45, 0.35, 0.5)},
        {"a.tbl": "".join(assign("2 HA", f"{i} HN", 0.3, 0.12, (i - 2) / 20) for i in (3, 4, 6))},
    ],
)
def test_distances_in_nm(tmp_path, files):
    line = remedy(*written(tmp_path, files), "line 1: .* in nm")
    (data,) = prepared(tmp_path, files, project=line).problem.datasets
    assert 3.5 <= data.upper.min() < data.upper.max() == pytest.approx(5.0)


@pytest.mark.parametrize(
    ("files", "centre", "half_width"),
    [
        ({"a.aco": "2 ALA PHI -1.396 -0.698\n"}, -60, 20),
        ({"a.aco": "2 ALA PSI 2.618 -2.967\n"}, 170, 20),
        ({"a.tbl": assign(*PHI, 1, -1.047, 0.349, 2)}, -60, 20),
    ],
)
def test_angles_in_radians(tmp_path, files, centre, half_width):
    line = remedy(*written(tmp_path, files), "line 1: .* in radians")
    (data,) = prepared(tmp_path, files, project=line).problem.datasets
    assert np.degrees([*data.centre, *data.half_width]) == pytest.approx([centre, half_width], 1e-3)


def test_a_cis_peptide_and_an_open_limit_are_no_slips(tmp_path):
    open_limits = assign("2 HA", "9 HN", 5, 0, 500) + noe("1 HA", "12 HN", 999)
    files = {"a.aco": "5 PRO OMEGA -1 1\n", "a.tbl": noe("2 HA", "4 HN") + open_limits}
    assert len(prepared(tmp_path, files).problem.datasets) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.upl", NOES.format(4.5, 357, 5.0)),
        ("a.upl", NOES.format(4.5, 0.357, 5.0)),
        ("a.tbl", noe("2 HA", "4 HN") + assign("1 HA", "12 HN", 35, 1, 1) + noe("2 HA", "8 HN")),
        ("a.tbl", noe("2 HA", "4 HN") + assign("2 HA", "7 HN", 357, 1, 1) + noe("2 HA", "8 HN")),
        (
            "a.cco",
            "".join(f"{r} HN HA {j}\n" for r, j in (("2 ALA", 7), ("3 CYS", 75), ("4 LEU", 5))),
        ),
        ("a.tbl", "".join(rdc(f"{i} N", f"{i} HN", d) for i, d in ((2, 5), (3, -817), (4, -8)))),
    ],
)
def test_a_misplaced_decimal_point(tmp_path, name, text):
    line = remedy(*written(tmp_path, {name: text}), f"{name}, line 2: ")
    assert len(prepared(tmp_path, {name: text}, project=line).problem.datasets[0]) == 2


@pytest.mark.parametrize("text", ["2 ALA PHI -154.9 -1049\n", assign(*PHI, 1, -1549, 25, 2)])
def test_an_angle_that_lost_its_decimal_point(tmp_path, text):
    with pytest.raises(InputError, match=r"line 1: .*decimal point"):
        prepared(tmp_path, {"a.txt": text})


def test_a_lower_limit_that_the_chain_cannot_meet(tmp_path):
    with pytest.raises(InputError, match="line 1: the chain cannot hold these atoms 18 Å apart"):
        prepared(tmp_path, {"a.lol": "2 ALA CA 4 LEU CA 18\n"})


def test_talos_predictions_in_radians(tmp_path):
    text = "VARS RESID RESNAME PHI PSI DPHI DPSI CLASS\n2 A -1.1 -0.7 0.1 0.1 Good\n"
    with pytest.raises(InputError, match=r"line 2: .*radians"):
        prepared(tmp_path, {"pred.tab": text})


def folder(tmp_path, files):
    (tmp_path / "in").mkdir(exist_ok=True)
    _, options = written(tmp_path / "in", {"a.aco": ANGLES} | files)
    return [tmp_path / "in"], options


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NOES.format(4.5, "3,5", 5.0), "line 2: cannot read"),
        (NOES.format("4,5", "3,5", "5,0"), "line 1: cannot read"),
        (GOOD.replace(" ", ","), "line 1: cannot read"),
        (noe("2 HA", "4 HN") + noe("2 HA", "7 HN")[:-12] + "\n", "line 2"),
        (ANGLES + AMBER, "line 3: AMBER"),
        ("# NOEs\n" + AMBER, "line 2: AMBER"),
        ("[ distance_restraints ]\n10 16 1 0 1 0.0 0.3 0.4 1.0\n", "line 1: GROMACS"),
    ],
)
def test_a_folder_does_not_hide_a_restraint_file_that_cannot_be_read(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"x\.dat, {message}"):
        prepare(*folder(tmp_path, {"x.dat": text, "a.upl": GOOD}))


def test_notes_that_quote_a_restraint_are_passed_over(tmp_path):
    notes = f"Removed today:\n{NOES.format(4, '3,5', 5)}as they were\nviolated in\nall runs\n"
    assert (
        len(prepare(*folder(tmp_path, {"notes.txt": notes, "a.upl": GOOD})).problem.datasets) == 2
    )


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"cycle7.upl": GOOD}, "cycle7.upl: .*intermediate"),
        ({"noe.upl.bak": GOOD}, "backups"),
        ({"protein.old": noe("2 HA", "4 HN")}, "backups"),
        ({"c13.list": "Assignment w1 w2\nA2HA-L4H 4.1 8.2\n"}, "c13.list"),
        ({"noe.upl": ""}, "empty"),
        ({"noesy.xlsx": "PK\3\4\0\0"}, "noesy.xlsx"),
        ({"a.peaks": PEAKS}, r"\.prot"),
        ({"b.mr": "2 ALA O 6 GLY H 2.0\n" + AMBER}, "line 2: AMBER"),
        ({"b.mr": GOOD + AMBER * 7}, "AMBER.*few other NOEs"),
        ({"b.mr": ANGLES + "NOEs\n" + GOOD.replace(" ", ";")}, "line 4: lines like NOEs"),
        ({"b.upl": NOES.format(*["4.0 0"] * 3)}, "every NOE of b is skipped"),
    ],
)
def test_angles_are_not_usable_once_the_noes_are_lost(tmp_path, files, cause):
    paths, options = folder(tmp_path, files)
    line = remedy(paths, options, cause)
    _, options = written(tmp_path, {}, PEPTIDE, project=line)
    assert "dihedral" in [data.kind for data in prepare(paths, options).problem.datasets]


def test_angles_alone_are_usable_and_a_sequence_alone_is_not(tmp_path):
    paths, options = folder(tmp_path, {"README": "Angles from TALOS.\n"})
    assert check(paths, inputs=options) == 0
    assert check([options.sequence]) == 2


@pytest.mark.parametrize("factor", [10, 100])
def test_noes_that_are_all_too_long_have_one_fault(tmp_path, factor):
    local = "2 ALA HA 3 CYS H {}\n3 CYS HA 4 LEU H {}\n7 PHE HA 8 HIS H {}\n1 {} HA 12 {} H {}\n"
    first, *_, last = PEPTIDE.split()
    text = local.format(2.5 * factor, 3 * factor, 3.5 * factor, first, last, 3 * factor)
    with pytest.raises(InputError, match=r"^[^\n]*line 1: .* throughout; are the [^\n]*$"):
        prepared(tmp_path, {"a.upl": text})


def test_cross_links_in_nm(tmp_path):
    files = {"a.tbl": "".join(assign("1 CA", f"{i} CA", 2.5, 2.5, 0) for i in (10, 11, 12))}
    line = remedy(*written(tmp_path, files), "line 1: .* in nm")
    (data,) = prepared(tmp_path, files, project=line).problem.datasets
    assert data.upper.tolist() == [25] * 3


@pytest.mark.parametrize(
    ("statement", "lower"),
    [
        (assign("1 CA", "12 CA", 20, 0.5, 0.5), 19.5),
        ("".join(assign(f"{i} HN", f"{i + 1} HN", 2 + i / 2, 0, 99) for i in (2, 3, 7)), 5.5),
        (assign("1 HA", "12 HN", 200, 195, 0), 5),
        (assign("1 HA", "12 HN", 4, 2.2, 500), 1.8),
    ],
)
def test_long_limits_that_are_meant_may_stand_among_noes(tmp_path, statement, lower):
    text = noe("2 HA", "4 HN") + noe("7 HA", "9 HN") + statement
    datasets = prepared(tmp_path, {"a.tbl": text}).problem.datasets
    assert max(data.lower.max() for data in datasets) == pytest.approx(lower)


def test_notes_and_viewers_scripts_do_not_refuse_their_folder(tmp_path):
    (tmp_path / "view.pml").write_text("distance d, (resi 2 and name HA), (resi 4 and name H)\n")
    (tmp_path / "notes.txt").write_text("resid 7 is broadened\n")
    _, options = written(tmp_path, {"a.upl": GOOD})
    assert len(prepare([tmp_path], options).problem.datasets[0]) == 3


def test_force_field_parameters_do_not_refuse_their_table(tmp_path):
    text = (
        "parameter\n bond (name SG)(name ZN) 500 2.3\n angle (name SG)(name ZN)(name SG) 70 109\n"
    )
    result = prepared(tmp_path, {"a.tbl": f"{text}end\n{noe('2 HA', '4 HN')}"})
    assert len(result.problem.datasets[0]) == 1
    assert any("XPLOR statements (2) not used" in note for note in result.notes)
