import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemblage.exceptions import InputError
from ensemblage.formats.crosslinks import read_crosslinks

CLEAN = ["A:96–B:70", "A:184A–B:-2"]


def read(folder, text):
    path = folder / "links.csv"
    path.write_bytes(text.encode())
    return read_crosslinks(path)


@pytest.mark.parametrize(
    "text",
    [
        "res1,prot1,res2,prot2\n96,A,70,B\n184A,A,-2,B\n",
        "\ufeffsep=;\r\nMy links;;;\r\n;;;\r\nProtein 1;Residue 1;Protein 2;Residue 2\r\n"
        'A;96,0;B;70\r\n;;;\r\n"A";184a;B ;−2\r\n',
        "Chain_A\tPosition A\tChain_B\tPosition B\tScore\rA\t96\tB\t70.0\t1\rA\t184A\tB\t-2\r",
        "# prot1 res1 prot2 res2\n  A  96  B  70\n# A 1 B 1\nA 184A B -2",
        "AbsPos1,AbsPos2,Protein1,Protein2,LinkPos1,LinkPos2\n96,70,A,B,1,1\n184A,-2,A,B,2,2\n",
        "Protein1,PepPos1,LinkPos1,Protein2,PepPos2,LinkPos2\nA,90,7,B,70,1\nA,,184A,B,,-2\n",
        "prot1,res1,prot2,res2\nA,96,B,70\nprot1,res1,prot2,res2\nA,184A,B,-2\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    table = read(tmp_path, text)
    assert (list(map(str, table.links)), table.notes) == (CLEAN, [])


def test_ambiguity_by_id_and_by_semicolon(tmp_path):
    text = (
        "id,protein1,pos1,protein2,pos2\n7,A,1,B,2\n8,A;C,3;4,B,5;6\n7,A,1,D,2\n,A,9,B,9\n,A,8,B,8"
    )
    table = read(tmp_path, text)
    assert table.notes == ["links.csv: rows that repeat an id are alternatives, line 4."]
    assert [str(link) for link in table.links] == [
        "A:1–B:2 or A:1–D:2",
        "A:3–B:5 or A:3–B:6 or C:4–B:5 or C:4–B:6",
        "A:9–B:9",
        "A:8–B:8",
    ]


def test_what_is_left_out_is_named(tmp_path):
    rows = "A,1,B,2,FALSE,DSS\nB,2,A,1,FALSE,DSS\nA,3,B,4,TRUE,DSS\nA,5,,,,DSS\nA,6,B,7,,EDC"
    table = read(tmp_path, "prot1,res1,prot2,res2,Decoy2,linker\n" + rows)
    assert [link.line for link in table.links] == [2, 6]
    for words in ("decoys, line 4", "mono-links, line 5", "earlier links, line 3", "DSS, EDC"):
        assert words in " ".join(table.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,96,B,70\n", "no line names the columns"),
        ("prot1,res1,prot2,res2\n\n", "no cross-links"),
        ("prot1,res1,prot2,res2\nA,96,B\n", "line 2: 3 values stand under 4 names"),
        ("prot1,res1,prot2,res2\nA,1,096,B,70\n", "line 2: 5 values"),
        ("prot1;res1;prot2;res2\nA;1.000;B;70\n", "line 2: '1.000' is not a residue number"),
        ("prot1,res1,prot2,res2\nA,96,B,\n", "line 2: '' is not a residue number"),
        ("prot1,res1,prot2,res2\nA;B,1;2;3,B,4\n", "one protein for each"),
        ("prot1,res1,prot2,res2,res2\nA,1,B,2,3\n", "line 1: two columns are named 'res2'"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(st.text(st.sampled_from('AB12,;"\n\t -.#'), max_size=40))
def test_any_rows_give_links_or_a_message(tmp_path_factory, rows):
    try:
        links = read(tmp_path_factory.getbasetemp(), "prot1,res1,prot2,res2\n" + rows).links
    except InputError as error:
        assert "links.csv" in str(error)
    else:
        assert all(end.protein for link in links for pair in link.pairs for end in pair)


def test_decoys_are_known_by_any_usual_mark_and_never_guessed(tmp_path):
    head = "res1,prot1,res2,prot2,decoy\n96,A,70,B,TT\n"
    assert len(read(tmp_path, head + "9,A,7,B,TD\n8,A,7,B,decoy\n5,A,7,B,\n").links) == 2
    with pytest.raises(InputError, match="line 3: a decoy column holds 'WAHR'"):
        read(tmp_path, head + "9,A,7,B,WAHR\n")


def with_ids(ids, rows=None, name="id"):
    """A table whose rows have no residue in common, unless they are given."""
    rows = rows or [f"A,{10 + i},B,{500 + i}" for i in range(len(ids))]
    lines = (f"{row},{each}\n" for row, each in zip(rows, ids, strict=True))
    return f"prot1,res1,prot2,res2,{name}\n" + "".join(lines)


def sizes(table):
    return [len(link.pairs) for link in table.links]


@pytest.mark.parametrize(
    "second",
    [
        "prot1,res1,prot2,res2,id\nA,10,B,7,1\nA,11,B,8,2\n",
        "\ufeffprot1,res1,prot2,res2,id\r\nA,10,B,7,1\r\nA,11,B,8,2\r\n",
        "# prot1,res1,prot2,res2,id\nA,10,B,7,1\nA,11,B,8,2\n",
        "\nsep=;\nSecond replicate;;\nID;Protein 2;Pos 2;Protein 1;Pos 1\n1;B;7;A;10\n2;B;8;A;11",
    ],
)
def test_a_line_of_names_begins_new_ids_even_where_residues_recur(tmp_path, second):
    table = read(tmp_path, with_ids("12") + second)
    assert list(map(str, table.links)) == ["A:10–B:500", "A:11–B:501", "A:10–B:7", "A:11–B:8"]


@pytest.mark.parametrize("name", ["id", "UniqueID"])
@pytest.mark.parametrize(
    ("ids", "note"),
    [
        ("123123", "begin again, as in joined tables, line 5"),
        ("1212", "each row is a link"),
        ("1234512", "begin again"),
        ("2574579", "begin again"),
        ([f"XL{n}" for n in [*range(1, 13), *range(1, 13), *range(1, 5)]], "lines 14, 26"),
        ("312231", "each row is a link"),
        (["exp1"] * 11, "each row is a link"),
        ("111222333", "each row is a link"),
        ("abaabbab", "each row is a link"),
    ],
)
def test_ids_that_begin_again_or_name_experiments_merge_nothing(tmp_path, ids, note, name):
    table = read(tmp_path, with_ids(ids, name=name))
    assert sizes(table) == [1] * len(ids) and note in " ".join(table.notes)


def test_joined_tables_keep_their_own_alternatives(tmp_path):
    rows = ["A,1,B,2", "A,1,B,3", "A,4,B,5", "A,6,B,7", "A,1,B,9", "A,10,B,11", "C,10,B,11"]
    assert sizes(read(tmp_path, with_ids("1123122", rows))) == [2, 1, 1, 1, 2]


def test_an_experiment_whose_links_form_one_network_is_not_one_link(tmp_path):
    rows = [f"A,{10 + i // 2},B,{500 + (i + 1) // 2}" for i in range(20)]
    assert sizes(read(tmp_path, with_ids(["run"] * 20, rows))) == [1] * 20


def test_an_experiment_whose_links_share_a_lysine_is_not_taken_for_one_link(tmp_path):
    ids, rows = ["DSS"] * 4, [f"A,10,B,{residue}" for residue in (5, 50, 90, 130)]
    with pytest.raises(InputError, match=r"lines 2 to 5 all have the id 'DSS'.*experiment"):
        read(tmp_path, with_ids(ids, rows))
    assert sizes(read(tmp_path, with_ids(ids, rows, "experiment"))) == [1] * 4
    assert sizes(read(tmp_path, with_ids(ids, rows, "UniqueID"))) == [4]


def test_alternatives_among_sites_copies_and_paralogues(tmp_path):
    sites = [f"A,{a},B,{b}" for a in (1, 2, 3, 4) for b in (11, 12, 13, 14)]
    assert sizes(read(tmp_path, with_ids("1" * 16, sites))) == [16]
    assert sizes(read(tmp_path, with_ids("11", ["A,5,B,9", "B,5,A,9"]))) == [2]
    assert sizes(read(tmp_path, with_ids("1223"))) == [1, 2, 1]
    assert sizes(read(tmp_path, with_ids("1122", name="UniqueID"))) == [2, 2]


def test_one_id_under_two_linkers_is_two_links(tmp_path):
    table = read(tmp_path, with_ids(["1,DSS", "1,EDC"], ["A,1,B,2", "A,1,B,3"], "id,linker"))
    assert [link.linker for link in table.links] == ["DSS", "EDC"]


@pytest.mark.parametrize("ids", ["1122", "12341", "11111111234"])
def test_ids_that_the_rows_do_not_explain_are_refused(tmp_path, ids):
    with pytest.raises(InputError, match=r"lines 2 and \d have the id '1' .*UniqueID.*experiment"):
        read(tmp_path, with_ids(ids))
    assert sizes(read(tmp_path, with_ids(ids, name="experiment"))) == [1] * len(ids)


def test_no_link_is_taken_for_a_title(tmp_path):
    with pytest.raises(InputError, match="line 1: a link stands above the line of names"):
        read(tmp_path, "A,1,B,2,1\n" + with_ids("12"))
    with pytest.raises(InputError, match="line 4: 'K7' is not a residue"):
        read(tmp_path, with_ids("12") + "A,K7,B,K9,3\n" + with_ids("12"))


def test_exports_of_search_engines(tmp_path, data):
    xlinkx = read_crosslinks(data.parent / "cases/integrative/xlinkx-cause/links.txt")
    assert [(str(link), link.linker) for link in xlinkx.links] == [("Cas9:49–Cas9:152", "DSSO")]
    # MS Annika counts its positions within the peptide.
    names = "Accession A\tPosition A\tIn protein A\tAccession B\tPosition B\tIn protein B\n"
    assert str(read(tmp_path, names + "P\t1\t49\tQ\t7\t152\n").links[0]) == "P:49–Q:152"


@pytest.mark.parametrize(
    ("names", "lacking"),
    [
        (["Sequence A", "Position A", "Sequence B", "Position B"], "protein1 or protein2"),
        (["Accession A", "A in protein", "Accession B", "B in protein"], "residue1 or residue2"),
    ],
)
def test_a_missing_column_is_named(tmp_path, names, lacking):
    with pytest.raises(InputError, match=f"line 1: the columns include .* but no {lacking};"):
        read(tmp_path, "\t".join(f'"{name}"' for name in names) + "\nK\t1\tK\t2\n")
