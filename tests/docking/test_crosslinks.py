"""From a table's names and numbers to residues, before any sampling."""

import numpy as np
import pytest

from ensemblage.docking.job import prepare
from ensemblage.docking.options import DockOptions
from ensemblage.exceptions import InputError

LYSINES = (5, 18, 23, 41, 60, 72, 77, 95)
ACIDS = (9, 14, 30, 36, 52, 66, 83, 90)


def body(path, chain, filler, numbers=range(1, 101)):
    names = dict.fromkeys(LYSINES, "LYS") | dict.fromkeys(ACIDS, "GLU")
    points = np.random.default_rng(1).uniform(0, 12, (101, 3))
    path.write_text(
        "".join(
            f"ATOM  {n:5}  CA  {names.get(n, filler)} {chain}{n:4}    "
            + "{:8.3f}{:8.3f}{:8.3f}\n".format(*points[n])
            for n in numbers
        )
    )
    return path


@pytest.fixture
def prepared(tmp_path):
    first, second = body(tmp_path / "one.pdb", "A", "ALA"), body(tmp_path / "two.pdb", "B", "SER")

    def make(rows, files=(first, second), **options):
        lines = ["prot1,res1,prot2,res2", *(",".join(map(str, row)) for row in rows)]
        (tmp_path / "links.csv").write_text("\n".join(lines))
        return prepare(files, tmp_path / "links.csv", DockOptions(**options))

    return make


def numbers(job, side):
    return [int(end.chain.numbers[end.place]) for k in job.links for end in [k.pairs[0][side]]]


@pytest.mark.parametrize("shift", [1, -1, 23])
@pytest.mark.parametrize("options", [{}, {"max_distance": 30, "skip_missing": True}])
def test_a_table_in_another_numbering_is_refused_and_can_be_shifted(prepared, shift, options):
    rows = [("A", number + shift, "B", number) for number in LYSINES]
    with pytest.raises(InputError, match=f"8 of the 8 .* of A become .* --offset A={-shift};"):
        prepared(rows, **options)
    job = prepared(rows, offset=(f"a={-shift}",), **options)
    assert numbers(job, 0) == numbers(job, 1) == list(LYSINES)
    assert job.criterion.max_distance == 30


def test_an_offset_of_zero_keeps_the_numbers_and_a_mistyped_one_is_refused(prepared):
    rows = [("A", number + 1, "B", number) for number in LYSINES]
    assert numbers(prepared(rows, offset=("A=0",)), 0) == [number + 1 for number in LYSINES]
    for entry, message in (("C=1", "the table names A, B"), ("A=one", "takes NAME=NUMBER")):
        with pytest.raises(InputError, match=message):
            prepared(rows, offset=(entry,))


def test_contacts_are_seldom_doubted(prepared):
    rng = np.random.default_rng(1)
    for count in (1, 2, 3, 5, 8, 12, 20, 40):
        ends = rng.integers(2, 101, (count, 2))
        rows = [("A", a, "B", b) for a, b in [*ends, (2, 2), (3, 3)]]
        assert prepared(rows).criterion.max_distance == 12


def test_no_distance_is_guessed_for_other_linkers(prepared):
    acidic = [("A", number, "B", number) for number in ACIDS]
    mixed = acidic + [("A", number, "B", number) for number in LYSINES]
    for rows, message in ((acidic, "16 of the 16 .* acidic"), (mixed, "16 of the 32 .* lysines")):
        with pytest.raises(InputError, match=f"{message}.*--max-distance"):
            prepared(rows)
        assert prepared(rows, max_distance=25).criterion.max_distance == 25


def test_a_link_under_two_names_counts_once(prepared):
    job = prepared([("A", 5, "B", 18), ("two", 18, "one", 5), ("A", 23, "B", 5)])
    assert [link.record.line for link in job.links] == [2, 4]
    assert any("(line 3), which joins the same residues" in note for note in job.notes)


def test_copies_that_lack_a_residue_or_are_held_are_named(prepared, tmp_path):
    one, two = tmp_path / "one.pdb", tmp_path / "two.pdb"
    short = body(tmp_path / "short.pdb", "B", "SER", range(10, 101))
    rows = [("A", 5, "B", 5), ("A", 18, "B", 18)]
    job = prepared(rows, (one, two, short))
    assert [len(link.pairs) for link in job.links] == [1, 2]
    assert [note[:21] for note in job.notes if "cop" in note] == ["Some copies lack B:5,"]
    assert any("held copy of B" in note for note in prepared(rows, (two, one, two)).notes)


def test_the_published_tables_are_contacts(data):
    for folder in (data / "docking").glob("*/"):
        files = [folder / f"{folder.name}_{side}_u.pdb" for side in "rl"]
        job = prepare(files, folder / f"{folder.name}.xlinks", DockOptions())
        assert job.criterion.max_distance == 12


@pytest.mark.parametrize("second", [range(61, 101), range(55, 101)])
@pytest.mark.parametrize(("name", "options"), [("P", {"protein": ("P=n,c",)}), ("A", {})])
def test_the_domains_of_one_chain_are_not_copies(prepared, tmp_path, second, name, options):
    files = (
        body(tmp_path / "n.pdb", "A", "ALA", range(1, 61)),
        body(tmp_path / "c.pdb", "A", "ALA", second),
    )
    message = rf"n:A \(residues 1 to 60\) and c:A .* both called {name}.* not copies"
    with pytest.raises(InputError, match=message):
        prepared([(name, 41, name, 72)], files, **options)
    notes = " ".join(prepared([("n", 41, "c", 72)], files).notes)
    assert ("nothing keeps its ends together" in notes) == (second[0] > 60)
