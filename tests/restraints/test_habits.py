"""The habits of depositors and of their programs, each of which was once misread or refused."""

import numpy as np
import pytest
from workflows.nmr_entries import PEPTIDE, assign, entry, noe, pairs, prepared, rdc, written

from ensemblage.cli.tables import show_notes
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.read import read_files
from ensemblage.molecule.residue_names import ONE_LETTER
from ensemblage.restraints.options import InputOptions
from ensemblage.restraints.prepare import prepare, prepare_leniently

NOES = "2 ALA HA 4 LEU H 4.5\n7 PHE HA 9 VAL H 3.5\n"
UPPER = "2 ALA O 6 GLY H 2.0\n2 ALA O 6 GLY N 3.0\n"
LOWER = "2 ALA O 6 GLY H 1.8\n2 ALA O 6 GLY N 2.7\n"
PHI = assign("1 C", "2 N", "2 CA", "2 C", 1, -60, 20, 2)
AMIDES = (2, 3, 4, 6, 7, 8)


def limits(result):
    found = (data for data in result.problem.datasets if data.kind == "distance")
    return sorted(
        pair for data in found for pair in zip(np.nan_to_num(data.lower), data.upper, strict=True)
    )


@pytest.mark.parametrize(
    "text",
    [
        NOES + UPPER + LOWER,
        NOES + LOWER + UPPER,
        f"lower limits\n{LOWER}NOE restraints\n{NOES}{UPPER}",
    ],
)
def test_lower_limits_are_found_wherever_they_were_pasted(tmp_path, text):
    result = prepared(tmp_path, {"a.mr": text})
    assert limits(result) == [(0, 3.5), (0, 4.5), (1.8, 2.0), (2.7, 3.0)]


@pytest.mark.parametrize("order", [("upl", "lol"), ("lol", "upl")])
def test_real_limits_are_the_same_joined_as_apart(data, tmp_path, order):
    files = [data / f"formats/cyana/CopZ-in.{suffix}" for suffix in order]
    (tmp_path / "a.mr").write_text("".join(file.read_text() for file in files))
    options = InputOptions(sequence=data / "formats/cyana/CopZ-in.seq")
    assert limits(prepare([tmp_path / "a.mr"], options)) == limits(prepare(files, options))


def test_an_noe_that_is_listed_twice_has_two_upper_limits(tmp_path):
    result = prepared(tmp_path, {"a.mr": NOES + "2 ALA HA 4 LEU H 3.0\n"})
    assert limits(result) == [(0, 3.0), (0, 3.5)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a.mr", [(1.8, 5.0), (2.2, 3.5)]), ("a.upl", [(0, 1.8), (0, 2.2)])],
)
def test_two_columns_are_both_limits_unless_the_second_is_a_weight(tmp_path, name, expected):
    text = "2 ALA HA 4 LEU H 1.8 5.0\n7 PHE HA 9 VAL H 2.2 3.5\n"
    assert limits(prepared(tmp_path, {name: text})) == expected


def test_words_after_a_deposited_row_are_a_remark(tmp_path):
    result = prepared(tmp_path, {"a.mr": NOES.replace("\n", " weak, peak 12\n")})
    assert limits(result) == [(0, 3.5), (0, 4.5)]


def test_a_row_may_leave_out_the_residue_of_the_row_above(tmp_path):
    result = prepared(tmp_path, {"a.upl": "2 ALA HA 4 LEU HN 4.5\n      HN 7 PHE HZ 5.0\n"})
    assert pairs(result.problem) == [{"A2 HA A4 H"}, {"A2 H A7 HZ"}]


def test_rdcs_may_follow_limits_without_a_heading(tmp_path):
    names = PEPTIDE.split()
    rows = (f"{i} {names[i - 1]} H {i} {names[i - 1]} N {i - 4}.1 1.0 1.0 1\n" for i in AMIDES)
    datasets = prepared(tmp_path, {"a.mr": NOES + "".join(rows)}).problem.datasets
    assert [(each.kind, len(each)) for each in datasets] == [("distance", 2), ("rdc", 6)]


@pytest.mark.parametrize(
    ("other", "note"),
    [
        ("1 MET HA 4.2\n2 ALA HA 4.3\n", "lines of numbers (2)"),
        ("OBSE (resid 2 and name HA) 4.31\n", "XPLOR statements (1)"),
        ("group selection=(resid 7 and name CG) weight=100 end\n", "XPLOR statements (1)"),
        ("".join(assign(f"{i} HN", "3 SG", 12.1, 2) for i in AMIDES), "XPLOR restraints (6)"),
        ("assign (don and resid 2 and name HN) (acc and resid 8 and name O)\n" * 3, "(3)"),
        ("! T1/T2\n" + "".join(rdc(f"{i} N", f"{i} HN", 7.1) for i in AMIDES), "relaxation"),
        (" &rst iat=12,34, r3=5.0, &end\n", "AMBER restraints (1)"),
    ],
)
def test_other_tables_in_a_deposition_are_listed_and_passed_over(tmp_path, other, note):
    result = prepared(tmp_path, {"a.mr": NOES + other})
    assert [len(each) for each in result.problem.datasets] == [2]
    assert any(note in each for each in result.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 ALA HA 4 LEU H 4.5\n3 CYS HA 4 LEU 4.5\n7 PHE HA 9 VAL H 3.5\n", "line 2"),
        (assign("2 HA", "4 HN", 3, 1) * 3, "2 selections and 2 numbers"),
        (PHI + " &rst iat=12,34, r3=5.0, &end\n", "AMBER"),
        (PHI + "1:ALA_2:HA 1:LEU_4:HN 1.8 5.0 5.0 10.0 10.0 1000.0\n", "DISCOVER"),
    ],
)
def test_unread_noes_stop_a_deposition(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        prepared(tmp_path, {"a.mr": text})


@pytest.mark.parametrize("numbers", ["3.0, 1.0, 1.5", "3.0 1.0 1.5#12"])
def test_punctuation_after_an_xplor_number(tmp_path, numbers):
    text = assign("2 HA", "4 HN").replace("\n", f" {numbers}\n")
    assert limits(prepared(tmp_path, {"a.tbl": text})) == [(2.0, 4.5)]


def test_rdcs_need_no_axes_and_limits_on_either_side_are_no_values(tmp_path):
    errors = {2: (0, 100), 3: (100, 0)}
    rows = (assign(f"{i} N", f"{i} HN", 40 + i, *errors.get(i, (1, 1))) for i in AMIDES)
    text = "".join(rows).replace("assign", "assign () () () ()")
    result = prepared(tmp_path, {"a.tbl": text})
    assert [len(each) for each in result.problem.datasets] == [4]
    assert any("There are no distances" in note for note in result.notes)


def test_two_forms_of_an_entry_give_the_same_rdcs_and_count_them_once(data):
    _, (original,), options = entry(data, "ubq_1d3z")
    star = original.with_name("1d3z_mr.str.gz")
    counts = [
        sum(len(each) for each in prepare(files, options).problem.datasets if each.kind == "rdc")
        for files in ([original], [star], [original, star])
    ]
    assert counts[0] == counts[1] == counts[2]


def test_one_proton_of_a_methyl_group_means_all_three(tmp_path):
    text = "".join(noe("1 HA", f"9 {name}") for name in ("HG1#", "HG11", "HG1"))
    assert pairs(prepared(tmp_path, {"a.tbl": text}).problem) == [
        {f"A1 HA A9 HG1{digit}" for digit in "123"}
    ]


@pytest.mark.parametrize("zinc", ["101 ZN", "Z 1 ZN"])
def test_a_zinc_that_only_the_restraints_name_is_added(tmp_path, zinc):
    text = "".join(assign(f"A {atom}", zinc, 2.3, 0.1, 0.1) for atom in ("3 SG", "10 SG")) * 6
    residues = prepared(tmp_path, {"a.tbl": text}).problem.molecule.residues
    assert [each.name for each in residues] == [*PEPTIDE.split(), "ZN"]


def test_a_ligand_with_a_chain_code_is_no_second_copy(tmp_path):
    text = "".join(noe(f"A {number} HA", "B 1 HA") for number in (1, 2, 3, 4, 7)) * 3
    result = prepare_leniently(*written(tmp_path, {"a.tbl": text}))
    assert len(result.problem.molecule.residues) == len(PEPTIDE.split())
    assert {fault.reason for fault in result.faults} == {"the molecule has no chain B"}


@pytest.mark.parametrize("named", [True, False])
def test_a_sequence_of_the_protein_alone_does_not_hide_the_ligand(data, named):
    folder = data / "nmr/tudor_4a4e"
    files, sequence = [folder / "4a4e_mr.str.gz"], folder / "sequence.seq"
    arguments = (files, InputOptions(sequence=sequence)) if named else ([*files, sequence],)
    with pytest.raises(InputError, match=r"(?s)2MR is a free ligand.*--leave-out-unsupported"):
        prepare(*arguments)


def test_a_fasta_file_keeps_the_numbers_and_bonds_of_a_nef_file(data, tmp_path):
    nef = data / "formats/nef/6nbn.nef.gz"
    own = read_files([nef])
    letters = {name: letter for letter, name in ONE_LETTER.items()}
    (tmp_path / "a.fasta").write_text("".join(letters.get(r.name, "") for r in own.sequence))
    both = read_files([nef], tmp_path / "a.fasta")
    assert [each[1:] for each in both.sequence] == [each[1:] for each in own.sequence]
    assert both.links == own.links


def test_a_peptide_may_be_mostly_unusual_residues(tmp_path):
    sequence = "ACE DAL AIB DPR GLY MSE NH2"
    problem = prepared(tmp_path, {"a.tbl": noe("1 HA#", "5 HN")}, sequence).problem
    assert [each.name for each in problem.molecule.residues] == sequence.split()
    assert pairs(problem) == [{f"A1 H{digit} A5 H" for digit in "123"}]


def test_the_other_tables_of_a_talos_folder_are_passed_over(tmp_path):
    (tmp_path / "predAll.tab").write_text("VARS INDEX PHI PSI DIST\n2 -70.1 130.0 12.3\n")
    (tmp_path / "a.upl").write_text(NOES)
    assert [note.what for note in read_files([tmp_path]).skipped] == ["rows"]


def test_notes_name_files_briefly_and_stand_under_their_subject(tmp_path, capsys):
    show_notes(prepared(tmp_path, {"a.mr": "A title\n" + NOES * 2}).notes)
    output = capsys.readouterr().out
    assert str(tmp_path) not in output
    assert "\na.mr\n  - line 1: lines of text (1)" in output
    assert "\na\n  - only the limits are used" in output
