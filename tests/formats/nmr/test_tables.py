"""CYANA, TALOS and XEASY tables."""

import pytest

from ensemblage.exceptions import InputError

BONDS = "3 ILE H 15 LEU O {}\n3 ILE N 15 LEU O {}\n"


def limits(found):
    return [(each.lower, each.upper) for each in found.restraints]


def test_zero_continues_a_restraint_and_lower_limits_find_their_pair(read, samples):
    lower = "14 LEU QQD 2 GLY QA 2.00\n2 GLY QA 15 VAL QG1 0.00\n1 ALA HA 9 GLY H 5.00\n"
    paired, alone = read({"a.upl": samples["a.upl"], "a.lol": lower}).lists
    assert limits(paired) == [(None, 3.25), (2.0, 5.5), (None, 2.75)]
    assert [str(pair[1][0]) for pair in paired.restraints[1].alternatives] == [
        "14 LEU QQD",
        "15 VAL QG1",
    ]
    assert limits(alone) == [(5.0, None)]


@pytest.mark.parametrize("heading", ["# Restraints file 2: x.lol", "Lower limits", "# second part"])
def test_lower_limits_within_a_concatenation(read, heading):
    text = BONDS.format("2.0", "3.0") + heading + "\n" + BONDS.format("1.8", "2.7")
    (found,) = read({"a.mr": text}).lists
    assert limits(found) == [(1.8, 2.0), (2.7, 3.0)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.upl": BONDS.format("0.00", "3.0")}, "a.upl, line 1: the upper limit is 0"),
        ({"a.upl": BONDS.format("2.0", "-3.0")}, "a.upl, line 2: the upper limit is -3"),
        ({"a.upl": BONDS.format("2.0", "3,0")}, "a.upl, line 2: cannot read"),
        ({"a.upl": BONDS.format("2,0", "3,0")}, "a.upl, line 1: cannot read"),
        ({"a.upl": BONDS.format("", "3.0")}, "a.upl, line 1: cannot read"),
        (
            {"a.upl": BONDS.format("2.0", "3.0"), "a.lol": BONDS.format("1.8", "3.5")},
            "a.lol, line 2: .*exceeds.*a.upl, line 2",
        ),
    ],
)
def test_faults_name_file_and_line(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


def test_dyanas_short_form(read, content):
    short = " 1 ALA\n  HA 2 GLY H 3.25\n  QB 2 GLY H 4.00\n 2 GLY\n  H 3 ILE H 3.00\n"
    full = "1 ALA HA 2 GLY H 3.25\n1 ALA QB 2 GLY H 4.00\n2 GLY H 3 ILE H 3.00\n"
    assert content(read({"a.upl": short})) == content(read({"a.upl": full}))


def test_angle_ranges_may_pass_through_180(read, samples):
    (found,) = read({"a.aco": samples["a.aco"]}).lists
    assert limits(found) == [(-80, -40), (150, 210), (-90, -30.5)]
    assert [each.angle for each in found.restraints] == ["PHI", "PSI", "CHI1"]


def test_alternative_ranges_are_not_imposed_together(read, samples):
    records = read({"a.aco": samples["a.aco"] + "14 LEU CHI1 150.0 210.0 OR\n"})
    assert [each.angle for each in records.lists[0].restraints] == ["PHI", "PSI"]
    assert records.skipped[0].count == 2


def test_or_joins_a_row_to_the_next_whatever_its_angle(read):
    rows = [
        "20 ALA PHI -175.0  75.0 5.00E-01 type=2",
        "20 ALA PHI -255.0 -25.0 5.00E-01 type=2 OR",
        "20 ALA PSI   25.0  55.0 5.00E-01 type=2",
        "21 ASP PSI  -75.0 185.0 5.00E-01 type=2",
    ]
    records = read({"a.aco": "\n".join(rows) + "\n"})
    assert [each.source.line for each in records.lists[0].restraints] == [1, 4]
    assert records.skipped[0].count == 2


@pytest.mark.parametrize("name", ["a.rdc", "a.txt"])
def test_rdcs_by_orientation(read, samples, name):
    first, second = read({name: samples["a.rdc"]}).lists
    assert first.medium != second.medium
    assert [each[2:4] for each in first.restraints] == [(-8.17, 0.5), (8.27, 0.5)]


@pytest.mark.parametrize("name", ["a.cco", "a.txt"])
def test_scalar_couplings(read, name):
    (found,) = read({name: "2 GLN H 2 GLN HA 9.1 0.5\n3 ILE H 3 ILE HA 4.2 0.5\n"}).lists
    assert (found.kind, found.restraints[1].value) == ("j_coupling", 4.2)


def test_stereo_declarations(read):
    records = read({"a.cya": 'atom stereo "HB2 HB3 4 7"\natom stereo "QD1 61" # leucine\n'})
    assert [[str(atom) for atom in each.atoms] for each in records.stereo] == [
        ["4 HB2", "4 HB3"],
        ["7 HB2", "7 HB3"],
        ["61 QD1"],
    ]


def test_talos_ranges(read, samples):
    records = read({"pred.tab": samples["pred.tab"]})
    assert limits(records.lists[0]) == [(-134, -74), (116, 156), (-159, -83), (118, 166)]
    assert str(records.lists[0].restraints[0].residue) == "2 ASN"
    assert [note.count for note in records.skipped] == [1]


NUMBERED = "1 4.1 8.2 1 U -1.5E+05 0.0 e 0 7 9\n 8 9\n2 4.1 8.0 1 U 2.0E+05 0.0 e 0 7 0\n"
SHIFTS = "7 4.100 0.000 HA 1\n8 4.100 0.000 HB 1\n9 8.200 0.000 H 2\n"


def test_peaks_by_number_and_by_name_agree(read, samples):
    by_number = read({"a.peaks": NUMBERED, "other.prot": SHIFTS})
    (peak,) = by_number.lists[0].restraints
    assert peak[1:] == read({"a.peaks": samples["a.peaks"]}).lists[0].restraints[0][1:]
    assert (len(peak.alternatives), peak.volume) == (2, 1.5e5)


def test_peaks_with_the_wrong_shift_table(read):
    with pytest.raises(InputError, match=r"a\.peaks, line 1: atom 9 is not in"):
        read({"a.peaks": NUMBERED, "a.prot": SHIFTS.replace("9 8.2", "10 8.2")})


def test_peaks_give_way_to_noes_but_not_to_hydrogen_bonds(read, samples):
    peaks = {"a.peaks": samples["a.peaks"]}
    assert len(read(peaks | {"a.upl": samples["a.upl"]}).spare_peaks) == 1
    assert not read(peaks | {"a.upl": BONDS.format("2.0", "3.0")}).spare_peaks


def test_a_tocsy_gives_no_distances(read, samples):
    with pytest.raises(InputError, match="not a NOESY"):
        read({"hcch-tocsy.peaks": samples["a.peaks"]})
