"""NEF and NMR-STAR, read and written."""

from dataclasses import replace
from datetime import datetime

import pytest
from gemmi import cif

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.nef_writer import write_nef
from ensemblage.formats.nmr.read import read_files

MALFORMED = """\
save_nef_nmr_meta_data
_nef_nmr_meta_data.sf_category nef_nmr_meta_data
loop_
_nef_program_script.program_name
_nef_program_script.script_name
CYANA my script.cya
stop_
save_
"""


def test_nef(read, samples):
    records = read({"a.nef": samples["a.nef"]})
    assert [residue[1:] for residue in records.sequence] == [
        ("A", -1, "HIS", "", ("-HD1", "+HE2"), "start", None),
        ("A", 0, "PRO", "", (), "middle", True),
        ("A", 0, "LEU", "B", (), "end", None),
    ]
    (found,) = records.lists
    assert (found.name, found.origin, found.potential) == ("noe", "noe", "log-harmonic")
    assert [pair[1][0].name for pair in found.restraints[0].alternatives] == ["HDx%", "HBy"]


@pytest.mark.parametrize("opening", ["", "# comment\n", f"data_x\n{MALFORMED}", MALFORMED])
def test_flaws_outside_the_data_do_not_matter(read, samples, content, opening):
    flawed = samples["a.nef"].replace("data_nef_test\n", opening)
    assert content(read({"a.nef": flawed})) == content(read({"a.nef": samples["a.nef"]}))


@pytest.mark.parametrize("value", ["0", "-2.75", "nan", "2,75"])
def test_a_bad_distance_names_its_list_and_restraint(read, samples, value):
    text = samples["a.nef"].replace("2.75 3.50", f"{value} .")
    with pytest.raises(InputError, match=r"a\.nef, list noe, restraint 2: the target"):
        read({"a.nef": text})


def test_combinations(data):
    records = read_files([data / "formats/nef/Commented_Example_v1_1.nef"])
    bonds = records.lists[1].restraints
    # Restraint 3 is one bond of two distances; 4 is either of two such bonds.
    assert [(len(each.alternatives), each.upper) for each in bonds[2:]] == [
        (1, 2.7),
        (1, 3.7),
        (2, 2.7),
        (2, 3.7),
    ]
    assert any("choice of atoms or of ranges" in note.reason for note in records.skipped)


def test_nmrstar_takes_the_authors_numbers(read, samples):
    records = read({"a.str": samples["a.str"]})
    assert [residue.number for residue in records.sequence] == [41, 42, 43]
    assert [str(atom) for atom in records.links[0][1:]] == ["A 41 SG", "A 43 SG"]
    distances, couplings = records.lists
    assert str(distances.restraints[0].alternatives[0][0][0]) == "A 42 MB"
    assert [each.value for each in couplings.restraints] == [7.5]


@pytest.mark.parametrize(
    "name", ["formats/nef/Commented_Example_v1_1.nef", "nmr/casd_2l9r/2l9r.nef.gz"]
)
def test_written_nef_round_trips(data, tmp_path, content, name):
    records = read_files([data / name])
    path = tmp_path / "out.nef"
    write_nef(path, records, comment="Simulated\nsave_")
    again = read_files([path])
    assert content(again)[1:] == content(records)[1:]
    for before, after in zip(records.sequence, again.sequence, strict=True):
        assert after[1:] == before._replace(linking=before.linking or after.linking)[1:]
    assert [each.name for each in again.lists] == [each.name for each in records.lists]
    assert len({each.medium for each in again.lists}) == len({e.medium for e in records.lists})
    frames = [item.frame.name for item in cif.read(str(path)).sole_block()]
    assert frames[:3] == [
        "nef_nmr_meta_data",
        "nef_molecular_system",
        f"nef_chemical_shift_list_{records.shifts[0].name}",
    ]
    assert [each.shifts for each in again.shifts] == [each.shifts for each in records.shifts]


def test_a_fixed_date_fixes_the_file(read, samples, tmp_path):
    records = read({"a.nef": samples["a.nef"]})
    for name in "ab":
        write_nef(tmp_path / name, records, created=datetime(2020, 1, 1))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_the_writer_refuses_what_nef_would_misstate(read, samples, tmp_path):
    records = read({name: samples[name] for name in ("a.seq", "noe.tbl")})
    with pytest.raises(InputError, match="xplor atom names"):
        write_nef(tmp_path / "out", records)
    angles = read({"pred.tab": samples["pred.tab"]}).lists
    with pytest.raises(InputError, match="not given by four atoms"):
        write_nef(tmp_path / "out", replace(records, lists=angles))
