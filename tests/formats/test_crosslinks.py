import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemblage.errors import InputError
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
