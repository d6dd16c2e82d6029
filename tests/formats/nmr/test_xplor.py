from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import AtomPattern
from ensemblage.formats.nmr.selections import Tokens, read_selection

PAIR = "assign (resid 1 and name HA) (resid 2 and name HN)"
PHI = "assign (resid 1 and name C)(resid 2 and name N)(resid 2 and name CA)(resid 2 and name C)"


def rdc(axis, residue, value):
    axes = "".join(f"(resid {axis} and name {name})" for name in ("OO", "Z", "X", "Y"))
    return f"assign {axes}(resid {residue} and name N)(resid {residue} and name HN) {value} 0.5\n"


def test_distance_with_aria_fields_alternatives_and_comments(read):
    text = """noe nres=100 class all ASSI { 7 {* nested *} }
      (( segid "   A" and resid "9 " and name "HB# ")) ! remark
      (atom B -2 HN)
      3.5 1.7 0.5 peak 7 weight 0.5E+00 volume 0.2E-02 ppm1 4.1 ppm2 8.2
    OR { 7} (resi 9 and name HA) (residue 4A and name HN)
    end
    """
    (found,) = read({"a.tbl": text}).lists
    (restraint,) = found.restraints
    assert restraint.alternatives == (
        ((AtomPattern("A", 9, name="HB#"),), (AtomPattern("B", -2, name="HN"),)),
        ((AtomPattern(None, 9, name="HA"),), (AtomPattern(None, 4, "A", name="HN"),)),
    )
    assert restraint[2:] == (3.5, 1.8, 4.0, 0.5, 0.002, None)


def test_zero_with_a_positive_margin_is_an_upper_limit(read):
    (restraint,) = read({"a.tbl": f"{PAIR} 0.0 0.0 5.0\n"}).lists[0].restraints
    assert (restraint.target, restraint.lower, restraint.upper) == (None, 0, 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{PAIR} 0 0 0", "must be positive"),
        (f"{PAIR} -3 1 5", "must be positive"),
        (f"{PAIR} 3 1", "2 selections and 2 numbers"),
        (f"{PAIR} 3,5 1,0 0,5", "cannot|numbers"),
        (f"{PHI} 1.0 -60.0", "4 selections and 2 numbers"),
        (PAIR.replace("assign", "asign") + " 3 1 1", "cannot read"),
        ("assign (name HA within 5) (name HN) 3 1 1", "unexpected 'WITHIN'"),
        ("{ never closed", "never closed"),
        ("assign " + "(" * 10_000, "nests deeper"),
        ("assign (" + "not " * 10_000, "nests deeper"),
        ("assign (" + "(name H* or name *A) and " * 50, "more terms than the limit"),
    ],
    ids=lambda value: value[:60],
)
def test_faults_name_file_and_line(read, line, message):
    with pytest.raises(InputError, match=f"a.tbl, line 2: .*({message})"):
        read({"a.tbl": f"{PAIR} 3 1 1\n{line}\n{PAIR} 4 1 1\n"})


def test_kind_follows_from_shape(read):
    text = f"{PHI} $k 170 20 2\ncoefficients 7.1 -1.4 1.6 -60\n{PHI} 8.5 0.5\n{rdc(500, 2, -8.25)}"
    angles, couplings, dipolar = read({"a.tbl": text}).lists
    assert angles.restraints[0][4:7] == (170, 150, 190)
    assert couplings.restraints[0][2:4] == (8.5, 0.5)
    assert couplings.karplus == (7.1, -1.4, 1.6, -60)
    assert [str(atom) for (atom,) in dipolar.restraints[0].atoms] == ["2 N", "2 HN"]


def test_media_that_reuse_an_axis_residue_are_not_mixed(read):
    first, second = rdc(500, 2, 1.5) + rdc(500, 3, 2.5), rdc(500, 2, -7) + rdc(500, 3, 9)
    for files in ({"a.tbl": f"! gel\n{first}! phage\n{second}"}, {"a.tbl": first, "b.tbl": second}):
        assert len({each.medium for each in read(files).lists}) == 2


def test_relaxation_rates_are_not_taken_for_couplings(read):
    records = read({"a.tbl": f"dani\n{rdc(500, 2, 9.5)}end\n{PAIR} 3 1 1\n"})
    assert [each.kind for each in records.lists] == ["distance"]
    assert "relaxation anisotropy" in records.skipped[0].reason


def test_a_heading_on_hydrogen_bonds_does_not_claim_later_noes(read):
    bond = "assign (resid 1 and name O) (resid 5 and name HN) 2.0 0.2 0.3"
    lists = read({"a.tbl": f"! H-bonds (residues 1 to 5)\n{bond}\n{PAIR} 3 1 1\n"}).lists
    assert [each.origin for each in lists] == ["hbond", None]


ATOMS = list(product("AB", range(1, 5), ("HA", "HB1", "HB2", "CA")))


def where(test):
    return {atom for atom in ATOMS if test(*atom)}


LEAVES = [
    ("segid A", where(lambda chain, number, name: chain == "A")),
    ("segid B", where(lambda chain, number, name: chain == "B")),
    ("resid 2", where(lambda chain, number, name: number == 2)),
    ("resid 1:3", where(lambda chain, number, name: number <= 3)),
    ("resid 3 : 4", where(lambda chain, number, name: number >= 3)),
    ("name HA", where(lambda chain, number, name: name == "HA")),
    ("name HB*", where(lambda chain, number, name: name in ("HB1", "HB2"))),
    ("name *A", where(lambda chain, number, name: name in ("HA", "CA"))),
    ("hydrogen", where(lambda chain, number, name: name != "CA")),
]


def compounds(parts):
    return st.one_of(
        st.builds(lambda a: (f"not {a[0]}", set(ATOMS) - a[1]), parts),
        st.builds(lambda a, b: (f"({a[0]} and {b[0]})", a[1] & b[1]), parts, parts),
        st.builds(
            lambda a, b, c: (f"({a[0]} or {b[0]} and {c[0]})", a[1] | (b[1] & c[1])),
            *[parts] * 3,
        ),
    )


def selected(patterns):
    def matches(pattern, chain, number, name):
        last = pattern.last_number or pattern.number
        return (
            pattern.chain in (None, chain)
            and (pattern.number is None or pattern.number <= number <= last)
            and fnmatchcase(name, pattern.name or "*")
        )

    return {
        atom
        for pattern in patterns
        for atom in set(ATOMS) - selected(pattern.excluded)
        if matches(pattern, *atom)
    }


@settings(max_examples=300)
@given(st.recursive(st.sampled_from(LEAVES), compounds, max_leaves=10))
def test_selections_agree_with_set_algebra(expression):
    text, atoms = expression
    assert selected(read_selection(Tokens(f"({text})"))) == atoms
