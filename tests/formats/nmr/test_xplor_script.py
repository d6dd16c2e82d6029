"""XPLOR's commands, and the valid statements that make no restraint here."""

from collections import Counter

import pytest

from ensemblage.exceptions import InputError


def assign(*parts):
    """Write "3 HA" as a selection, and anything else as it is."""
    words = [
        "(resid {} and name {})".format(*part.split()) if isinstance(part, str) else str(part)
        for part in parts
    ]
    return f"assign {' '.join(words)}\n"


def rows(*parts):
    """Three statements, on residues 3, 8 and 13."""
    return "".join(
        assign(*(part.format(n) if isinstance(part, str) else part for part in parts))
        for n in (3, 8, 13)
    )


NOE = assign("1 HA", "2 HN", 3.0, 1.2, 0.5)
PHI = assign("1 C", "2 N", "2 CA", "2 C", 1, -60, 20, 2)
AXES = [f"500 {name}" for name in ("OO", "Z", "X", "Y")]
RDC = assign(*AXES, "2 N", "2 HN", -8.5, 0.5)


def used(records):
    return Counter(
        each.kind for each in records.lists for restraint in each.restraints if restraint.weight
    )


@pytest.mark.parametrize("name", ["a.tbl", "a.mr"])
@pytest.mark.parametrize(
    ("text", "count", "reason"),
    [
        (rows("1 C", "{} N", "{} CA", "{} C", "9 N", 55.3, 29.1), 3, "carbon shift"),
        (assign(*AXES, "3 HN", 0.25, 0.1), 1, "pseudocontact"),
        (rows(*AXES, "500 OO", "{} HN", 0.25, 0.1), 3, "pseudocontact"),
        (rows(*AXES, "90 CA", "{} HN", 0.25, 0.1), 3, "pseudocontact"),
        (assign(*AXES, "90 TB", "3 HN", 0.25, 0.1), 1, "pseudocontact"),
        (f"xpcs\nnres=9\n{rows(*AXES, '{} HN', 0.25, 0.1)}end\n", 3, "pseudocontact"),
        (assign("90 O1", "3 HN", 12.5, 1.0), 1, "paramagnetic relaxation"),
        (rows("90 HB#", "{} HN", 12.5, 1.0), 3, "paramagnetic relaxation"),
        (f"pmag\n{rows('90 O1', '{} HN', 12.5, 1.0, 0.5)}end\n", 3, "paramagnetic relaxation"),
        (
            assign("90 O1", "3 HN")[:-1] + " SUM 0.5\n" + assign("91 O1", "3 HN", 12.5, 1.0, 0.5),
            2,
            "paramagnetic relaxation",
        ),
        (rows("{} N", "{} HN", -4.1, 0.2), 3, "axis-free"),
        (rows("1 N", "1 HN", "{} N", "{} HN", 70, 20, 110, 20), 3, "two bond vectors"),
        (rows("{} N", "{} HN", "1 O"), 3, "hydrogen-bond geometry"),
        ("assign (acc and resi 4 and name O) (don and resi 9 and name HN) -0.8\n", 1, "database"),
        (rows(*AXES, "1 C", "{} N", "{} HN", 30.0, 1.0), 3, "shift anisotropy"),
        ("collapse\nassign (resid 1:50) 100.0 9.8\nend\n", 1, "radius of gyration"),
        ("assign (name HA around 5) (bondedto (name N)) 3 1 1\n", 1, "`around`"),
        ("assign (attr store1 < 7.2)\n (point (0 0 1) cut 3) 3 1 1\n", 1, "`attr`"),
        ("assign (resid $i and name HA) (resid 2 and name HN) 3 1 1\n", 1, "variable"),
        (f"if ($stage = 2) then\n{NOE}end if\n", 1, "`if`"),
        (
            f"noe class s\n{assign('1 CA', '9 CA', 0, 0, 0) * 2}potential s symm end\n",
            2,
            "symmetry",
        ),
        (f"xdip sign false\n{RDC}end\n", 1, "signs are unknown"),
        ("constraints fix ((resid 1:5 and name OO)\n or (not hydrogen)) end\n", 1, "fixed atoms"),
        (
            "restraints plane\ngroup selection=(resid 1 and name C*) weight=2 end\nend\n",
            1,
            "planes",
        ),
        ("observed (resid 3 and name HA1)\n  (resid 3 and name HA2) 3.9 4.1\n", 1, "proton shift"),
        ("vector do (charge=0.0) (resid 3 and name N)\n", 1, "selected atoms"),
        ("patch DISU reference=1=(resid 3) reference=2=(resid 9) end\n", 1, "patches"),
        ("igroup interaction (name CA) (all) weights * 1 vdw 0.1 end end\n", 1, "selected atoms"),
        ("coor fit selection=(name CA and resid 1:9) end\n", 1, "selected atoms"),
        ("noe nres=100 den=3 ceiling 1000 end\n", 1, "settings"),
        ("@more.tbl\n", 1, "included"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_valid_statements_are_listed_and_leave_the_rest_usable(read, name, text, count, reason):
    for whole in (NOE + text + NOE, NOE * 2 + text):
        records = read({name: whole})
        assert used(records) == {"distance": 2}
        assert sum(note.count for note in records.skipped if reason in note.reason) == count


@pytest.mark.parametrize(
    ("text", "distances"),
    [
        (f"noe class off\n{NOE}class on\n{NOE * 2}scale off 0 end\n", 2),
        (f"noe class a1\n{NOE}class a2\n{NOE}class b\n{NOE}end\nnoe\nscale a# 0.0\nend\n", 1),
        (f"class off\n{NOE}class on\n{NOE}scale * 0\nscale on 50\n", 1),
        (f"evaluate ($k = 0)\nnoe class off\n{NOE}class on\n{NOE}scale off $k end\n", 1),
        # As in CNS 1.3, a scale does not reach a class that is yet to be named.
        (f"noe scale late 0 class late\n{NOE}end\n", 1),
        (f"noe\n{NOE * 2}reset\n{NOE}end\n", 1),
    ],
)
def test_classes_that_are_switched_off(read, text, distances):
    assert used(read({"a.tbl": text + PHI})) == {"distance": distances, "dihedral": 1}


def test_a_weight_of_zero_stays_in_its_own_term(read):
    text = f"restraints dihedral scale=0\n{PHI}end\nsani class a force 0\n{RDC}class b\n{RDC}{NOE}"
    assert used(read({"a.tbl": text})) == {"rdc": 1, "distance": 1}


def test_a_heading_that_names_a_term_does_not_claim_other_statements(read):
    text = f"Ramachandran\n{PHI}HBDA\n{NOE}DANI\nset echo=off end\n{RDC.replace('-', '')}"
    assert used(read({"a.mr": text})) == {"dihedral": 1, "distance": 1}


def test_loops_and_variables_are_filled_in(read):
    text = """evaluate ($d = 3.5)
    for $chain in ( A "B" ) loop copies
      assign (segid $chain and resid 1 and name HA) (segid $chain and resid 2 and name HN) $d 1 1
    end loop copies
    """
    restraints = read({"a.tbl": text + NOE}).lists[0].restraints
    found = [(each.alternatives[0][1][0].chain, each.upper) for each in restraints]
    assert found == [("A", 4.5), ("B", 4.5), (None, 3.5)]


@pytest.mark.parametrize(("numbers", "upper"), [("6.0 0.1 0.1", None), ("6.0 4.2 0.0", 6)])
def test_arias_placeholder_is_no_distance(read, numbers, upper):
    text = "".join(f"{assign('1 HA', f'{n} HN')} {numbers} volume {n}e3\n" for n in (2, 3, 4))
    (found,) = read({"a.tbl": text}).lists
    assert (found.origin == "peaks") == (upper is None)
    assert [each[4:7] for each in found.restraints] == [(upper, 1, n * 1e3) for n in (2, 3, 4)]


def test_an_or_may_repeat_the_distance(read):
    (restraint,) = read({"a.tbl": NOE + NOE.replace("assign", "or")}).lists[0].restraints
    assert (len(restraint.alternatives), restraint.upper) == (2, 3.5)


@pytest.mark.parametrize(
    ("code", "numbers"), [("1%", range(10, 20)), ("2+", range(20, 30)), ("1#", [1, *range(10, 20)])]
)
def test_wildcards_in_residue_numbers(read, code, numbers):
    (restraint,) = read({"a.tbl": assign(f"{code} HA", "2 HN", 3, 1, 1)}).lists[0].restraints
    spans = (range(each.number, each.last_number + 1) for each in restraint.alternatives[0][0])
    assert [number for span in spans for number in span if number < 100] == list(numbers)


@pytest.mark.parametrize(
    "text",
    [
        assign("1 O", "5 HN", 2.0, 0.2, 0.3) + assign("2 O", "6 HN", 2.0, 0.2),
        PHI + assign("2 C", "3 N", "3 CA"),
        PHI + assign("2 C", "3 N", "3 CA", "3 C", 1),
        NOE + "assign (name HA around 5 (name HN) 3 1 1\n",
    ],
)
def test_a_stump_does_not_pass_as_another_term(read, text):
    with pytest.raises(InputError, match=r"line 2: .*truncated"):
        read({"a.tbl": text})


def test_a_file_whose_distances_mostly_cannot_be_evaluated_is_refused(read):
    text = NOE + PHI + "assign (store1) (store2) 3 1 1\n" * 11
    with pytest.raises(InputError, match="line 3: 11 of the file's 12 distances"):
        read({"a.tbl": text})
