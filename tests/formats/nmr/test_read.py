"""Sequences, folders, and what holds for every format."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.read import read_files


def test_cyana_sequence(read, samples):
    records = read({"a.seq": samples["a.seq"]})
    assert [each.number for each in records.sequence] == [*range(11, 17), 51, 52, 53, 111]
    assert [each.name for each in records.sequence if each.cis] == ["PRO"]
    assert [each.name for each in records.sequence if each.linking] == ["PL", "LL2", "LP"]
    assert [str(atom) for atom in records.links[0][1:]] == ["14 SG", "16 SG"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("MET LYS\nVAL\n", [(None, 1, "MET"), (None, 2, "LYS"), (None, 3, "VAL")]),
        ("5 MET\n6 LYS\n", [(None, 5, "MET"), (None, 6, "LYS")]),
        ("MET -1 A\nLYS 0 A\nMET -1 B\n", [("A", -1, "MET"), ("A", 0, "LYS"), ("B", -1, "MET")]),
        ("MET A4 LYS\nGLY B4\n", [("A", 4, "MET"), ("A", 5, "LYS"), ("B", 4, "GLY")]),
        (">1XYZ_1|Chains A, C[auth B]|x\nW\n", [("A", 1, "TRP"), ("B", 1, "TRP")]),
        (">one\nm\n>two\nK*\n", [("A", 1, "MET"), ("B", 1, "LYS")]),
        (">DNA\nACG\n", [(None, 1, "DA"), (None, 2, "DC"), (None, 3, "DG")]),
    ],
)
def test_forms_of_sequence(read, text, expected):
    assert [each[1:4] for each in read({"file": text}).sequence] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": the file is empty"),
        ("Dear colleague,\nthe data follow.\n", ": holds no restraints or sequence"),
        ("! only a comment\n", ": holds no restraints or sequence"),
        ("MET 1\nLYS 2\nVAL 2\n", ", line 3: residue number 2 occurs twice"),
        ("GLY 11 SER mutant\nVAL ALA\n", ", line 1: 'MUTANT' is not a residue name"),
        (">x\nMKV\nAXG\n", ", line 3: 'X' is not the code"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=f"file{message}"):
        read({"file": text})


def test_sequences_that_disagree_need_a_choice(read, samples):
    files = {"a.seq": "MET LYS\n", "b.seq": "MET VAL\n", "a.upl": samples["a.upl"]}
    with pytest.raises(InputError, match="different sequences"):
        read(files)
    records = read(files, sequence="b.seq")
    assert records.sequence[1].name == "VAL"
    assert [note.what for note in records.skipped] == ["sequences"]


def test_a_named_sequence_keeps_the_links_of_the_restraint_file(read, samples):
    files = {"a.str": samples["a.str"], "a.seq": "GLY 40 A\nCYS 41 A\nALA 42 A\nCYS 43 A\n"}
    records = read(files, sequence="a.seq")
    assert (len(records.sequence), len(records.links)) == (4, 1)


def test_a_folder_lists_what_it_passes_over(tmp_path, samples):
    files = {name: samples[name] for name in ("a.seq", "a.upl", "a.aco", "a.fasta")}
    others = {"cycle1.upl": samples["a.upl"], "notes.txt": "To do\n", "calc.log": samples["a.upl"]}
    for name, text in (files | others).items():
        (tmp_path / name).write_text(text)
    records = read_files([tmp_path, tmp_path / "a.upl"])
    assert [each.name for each in records.lists] == ["a_dihedral", "a_distance"]
    assert records.sequence[0].number == 11
    passed = {note.source.file for note in records.skipped if note.what == "files"}
    assert passed == {str(tmp_path / name) for name in others}
    (tmp_path / "a.upl").write_text(samples["a.upl"][:-9])
    with pytest.raises(InputError, match=r"a\.upl, line 4"):
        read_files([tmp_path])


VARIATIONS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
    "no last line end": str.rstrip,
    "latin-1 comment": lambda text: f"# Güntert, Å\n{text}".encode("latin-1"),
    "upper": str.upper,
    "lower": str.lower,
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_ordinary_variations_give_the_same_records(read, samples, content, variation):
    for name, text in samples.items():
        if variation == "lower" and name.endswith((".nef", ".str")):
            continue  # In STAR, chains "a" and "A" are different chains.
        varied = read({f"{name}.gz": VARIATIONS[variation](text)})
        assert content(varied) == content(read({name: text})), name


def test_a_title_line_changes_nothing(read, samples, content):
    for name, text in samples.items():
        if name != "a.fasta":
            titled = read({name: f"Restraints of my protein, final version\n{text}"})
            assert content(titled) == content(read({name: text})), name


@pytest.mark.parametrize(
    "name", ["noe.tbl", "angles.tbl", "a.upl", "a.aco", "a.rdc", "pred.tab", "a.peaks"]
)
def test_a_table_cut_anywhere_in_its_last_line_is_refused(read, samples, name):
    text = samples[name]
    last_line = text.rindex("\n", 0, -1) + 1
    for end in range(last_line + 1, len(text) - 1):
        with pytest.raises(InputError, match=name):
            read({name: text[:end]})


@pytest.mark.parametrize("name", ["a.nef", "a.str"])
def test_star_cut_inside_a_frame_is_refused(read, samples, name):
    text = samples[name]
    for end in range(1, len(text)):
        if not text[:end].rstrip().endswith("\nsave_"):
            with pytest.raises(InputError, match=name):
                read({name: text[:end]})


PDB = """\
SSBOND   1 CYS A    1    CYS A    2                          1555   1555  2.00
ATOM      1  C   CYS A   1       0.000   0.000   0.000  1.00  0.00           C
ATOM      2  N   CYS A   2       1.330   0.000   0.000  1.00  0.00           N
ATOM      3  C   CYS A   2       3.000   0.000   0.000  1.00  0.00           C
ATOM      4  N   GLY A   7      12.000   0.000   0.000  1.00  0.00           N
HETATM    5  O   HOH A  50      20.000   0.000   0.000  1.00  0.00           O
"""
MMCIF = """\
data_x
loop_
_atom_site.group_PDB
_atom_site.type_symbol
_atom_site.label_atom_id
_atom_site.label_alt_id
_atom_site.label_comp_id
_atom_site.label_asym_id
_atom_site.label_seq_id
_atom_site.pdbx_PDB_ins_code
_atom_site.Cartn_x
_atom_site.Cartn_y
_atom_site.Cartn_z
_atom_site.pdbx_PDB_model_num
ATOM C C . CYS A 1 ? 0.0 0.0 0.0 1
ATOM N N . CYS A 2 ? 1.3 0.0 0.0 1
"""
XML = """\
<spectrum name="n"><peak number="1"><volume value="2.5"/>
<proton1><assignment><atom residue="3" name="H"/></assignment></proton1>
<proton2><assignment><atom residue="2" name="HA"/></assignment></proton2>
</peak></spectrum>
"""


def test_a_gap_in_a_model_is_a_break(read):
    records = read({"a.pdb": PDB})
    assert [(each.number, each.linking) for each in records.sequence] == [
        (1, ""),
        (2, "break"),
        (7, ""),
    ]
    assert len(read({"a.cif": MMCIF}).sequence) == 2


def test_a_model_keeps_its_whole_segids_and_residue_names_and_its_disulfide(read):
    bond, *atoms = PDB.replace(" A ", "   ").splitlines()
    lines = [f"{line[:72].replace('GLY ', 'HIST')}PROT" for line in atoms]
    records = read({"a.pdb": "\n".join([bond, *lines])})
    assert [(each.chain, each.name) for each in records.sequence] == [
        *[("PROT", "CYS")] * 2,
        ("PROT", "HIST"),
    ]
    assert [end[:2] for link in records.links for end in link[1:]] == [("PROT", 1), ("PROT", 2)]


@pytest.mark.parametrize(("second", "chains"), [(" B ", "AAABBB"), (" A ", "AAA")])
def test_concatenated_files_are_chains_or_else_models(read, second, chains):
    records = read({"a.pdb": f"{PDB}END\n{PDB.replace(' A ', second)}END\n"})
    assert "".join(each.chain for each in records.sequence) == chains


def test_only_the_first_model_need_be_sound(read):
    records = read({"a.pdb": f"MODEL        1\n{PDB}ENDMDL\nMODEL        2\n{PDB[:-40]}"})
    assert len(records.sequence) == 3


@pytest.mark.parametrize("text", [PDB[:-40], f"MODEL        1\n{PDB}"], ids=["line", "model"])
def test_a_truncated_model_is_refused(read, text):
    with pytest.raises(InputError, match=r"a\.pdb.*truncated"):
        read({"a.pdb": text})


def test_a_wide_character_at_the_end_of_a_coordinate_is_refused(read):
    lines = [
        f"{line[:53]}²{line[54:]}" if line.startswith("ATOM") else line for line in PDB.split("\n")
    ]
    with pytest.raises(InputError, match="line 2: not an atom record"):
        read({"a.pdb": "\n".join(lines)})


SCRAPS = [*"(){}!#\"'.;$-=:>\n \0é²٣", "0", "-1", "1e999", "9" * 5000, "nan", "or", "not", "save_"]
SCRAPS += ["loop_", "stop_", "data_x", "assign", "link", "END", "<spectrum", "\nVARS RESID\n", ""]


@settings(max_examples=1500)
@given(st.data())
def test_damaged_files_raise_only_input_errors(read, samples, choices):
    texts = samples | {"a.pdb": PDB, "a.cif": MMCIF, "a.xml": XML}
    name = choices.draw(st.sampled_from(sorted(texts)))
    text = texts[name]
    for _ in range(choices.draw(st.integers(1, 4))):
        start = choices.draw(st.integers(0, len(text)))
        end = start + choices.draw(st.sampled_from([0, 1, 2, 5, 30, 1000]))
        text = text[:start] + choices.draw(st.sampled_from(SCRAPS)) + text[end:]
    try:
        records = read({name: text})
    except InputError as error:
        assert name in str(error)
    else:
        assert all(found.restraints for found in records.lists)
