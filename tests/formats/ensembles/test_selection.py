import numpy as np
import pytest

from ensemblage import InputError
from ensemblage.exhaustiveness.pairs import all_pairs
from ensemblage.exhaustiveness.rmsd import Rmsd
from ensemblage.exhaustiveness.symmetric_rmsd import MatchedRmsd
from ensemblage.formats.ensembles.ensemble import Beads
from ensemblage.formats.ensembles.read import Reader
from ensemblage.formats.ensembles.scores import ScoreTable
from ensemblage.formats.ensembles.selection import (
    Part,
    identical_copies,
    parse_selection,
    read_ranges,
    read_symmetry,
    select,
)

BEADS = Beads.of(
    6,
    component=["Nup1"] * 4 + ["p.1"] * 2,
    copy=[0, 0, 1, 1, 0, 0],
    first_residue=[1, 11, 1, 11, -3, 5],
    last_residue=[10, 20, 10, 20, 4, 5],
)


def saved(tmp_path, text):
    (tmp_path / "file.txt").write_text(text)
    return tmp_path / "file.txt"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nup1", [0, 1, 2, 3]),
        ("Nup1.1:10-11", [2, 3]),
        ("p.1", [4, 5]),
        ("p.1.0:-3--1, Nup1.0:15", [1, 4]),
        ("Nup1.0:1-2,12-13", [0, 1]),
        (":5", [0, 2, 5]),
    ],
)
def test_selections(text, expected):
    assert np.flatnonzero(select(BEADS, parse_selection(text), "here")).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [("NUP1", "did you mean 'Nup1'"), ("Nup1.2", "no copy 2"), ("Nup1:30-40", "no residues 30")],
)
def test_selections_of_nothing_are_errors(text, message):
    with pytest.raises(InputError, match=message):
        select(BEADS, parse_selection(text), "here")


def test_range_files_are_data(tmp_path):
    text = "# maps\n density_custom_ranges = {\n 'a': ['x', (1, '9', 'y.1')],\n}\n"
    text += "density_custom_ranges['b'] = [(2, 3, 'y', 0)]"
    expected = {"a": [Part("x"), Part("y.1", (1, 9))], "b": [Part("y.0", (2, 3))]}
    assert read_ranges(saved(tmp_path, text)) == expected
    marker = tmp_path / "ran"
    with pytest.raises(InputError, match="line 2"):
        read_ranges(saved(tmp_path, f"\ndensity_custom_ranges = open({str(marker)!r}, 'w')"))
    assert not marker.exists()


@pytest.mark.parametrize(
    ("suffix", "file", "superposed", "matched", "unmatched"),
    [
        ("", "ambiguity", False, [7.3509, 17.4773, 18.8342], [7.3509, 17.4773, 18.8342]),
        ("", "ambiguity", True, [5.5773, 16.0134, 15.9477], [5.5773, 16.3825, 16.1204]),
        ("complex", "ambiguitycomplex1", False, 0, 336.3424),
        ("complex", "ambiguitycomplex1", True, 0, 43.5773),
        ("complex", "ambiguitycomplex2", False, 0, 336.3424),
        ("complex", "ambiguitycomplex2", True, 0, 43.5773),
    ],
)
def test_the_toy_copies_give_the_rmsds_of_imp_2_24(
    data, suffix, file, superposed, matched, unmatched
):
    folder = data / "ensembles/toy"
    a, c = (Reader().read(folder / f"Sampled{name}{suffix}.rmf3") for name in "AC")
    models, weights = np.vstack([a.coordinates, c.coordinates]), np.ones(len(a.beads))
    copies = read_symmetry(folder / f"{file}.txt", a.beads)
    found = all_pairs(MatchedRmsd(models, weights, copies, superposed=superposed))
    np.testing.assert_allclose(found, matched, atol=1e-3)
    found = all_pairs(Rmsd(models, weights, superposed=superposed))
    np.testing.assert_allclose(found, unmatched, atol=1e-3)


def test_copies_are_found_and_unequal_ones_refused(data, tmp_path):
    assert [g.tolist() for g in identical_copies(BEADS, np.ones(6))] == [[[0, 1], [2, 3]]]
    assert not identical_copies(BEADS, np.array([1, 1, 0, 0, 1, 1]))
    dimer = Reader().read(data / "nmr/sor77_2juw/nmr_2juw.pdb.gz").beads
    assert [g.shape for g in identical_copies(dimer, np.ones(len(dimer)))] == [(2, len(dimer) // 2)]
    with pytest.raises(InputError, match="line 2: a group needs two or more units of one size"):
        read_symmetry(saved(tmp_path, "\nNup1.0/p.1.0 Nup1.1"), BEADS)


@pytest.mark.parametrize(
    "text",
    [
        "-1.5\n20\n",
        "# run 1\n\n -1.5e0 \r\n2.0D1\r\n\r\n",
        "Total score\n-1.5\n20",
        "model,,score\nn,,kT\n0,,-1.5\n1,,20",
        "model;score\n;(kcal/mol)\nm1;-1.5\nm2;20",
        "model,score\n-,-\nm1,-1.5\nm2,20",
        "1AVX\n-1.5\n20",
        "name,energy,error\na,-1.5,1\nb,20,1",
        "Run 1\n-1.5\n20",
        "0 -1.5\n1 20",
        "a.pdb\t-1.5\nb.pdb\t20",
        '"score"\n"1" -1.5\n"2" 20',
        "Scores of 2 models\nmodel,Total Score,\n0,-1.5,\n,,\n1,20,",
        'file;"score"\na.pdb;-1,5\nb.pdb;20',
        "# frame score rg\n0 -1.5 7\n1\t20 8",
    ],
)
def test_score_files_as_people_save_them(tmp_path, text):
    assert ScoreTable(saved(tmp_path, text)).scores().tolist() == [-1.5, 20]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("score\n", "no scores"),
        ("1\nnan\n", "line 2: 'nan' is not a finite"),
        ("1\noops\n2", "line 2: 'oops'"),
        ("model,score\nm1,n/a\nm2,2\nm3,3", "line 2: 'n/a'"),
        ("model,score\nfirst,crashed\nsecond,oops\nthird,3", "line 2: 'crashed'"),
        ("model,score\nm1,\nm2,2\nm3,3", "line 2: ''"),
        ("model score\nm1\nm2 2\nm3 3", "line 2: 1 values where 2"),
        ("Run 1\nscore\noops\n2\n3", "line 3: 'oops'"),
        ("m1.pdb crashed\nm2.pdb 2\nm3.pdb 3", "line 1: 'crashed'"),
        ("NA\n2\n3", "line 1: 'NA'"),
        ("-1.5.2\n2\n3", "line 1: '-1.5.2'"),
        ("#N/A\n2\n3", "line 1: '#N/A'"),
        ("1\n#DIV/0!\n3", "line 2: '#DIV/0!'"),
        ("7 1.5\n3 2.5", "2 columns and no line of names"),
        ("id;score\n1;1,234", "may mark thousands"),
    ],
)
def test_unclear_score_files_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ScoreTable(saved(tmp_path, text)).scores()
