"""Deposited files: their counts, and agreement between formats of one entry."""

import csv
from collections import Counter

import pytest

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.read import read_files


def restraints(records, kind):
    return [each for found in records.lists if found.kind == kind for each in found.restraints]


def test_counts_of_every_protein_entry(data):
    with (data / "nmr/targets.tsv").open() as file:
        entries = [row for row in csv.DictReader(file, delimiter="\t") if "dna" not in row["name"]]
    assert len(entries) == 22
    for entry in entries:
        folder = data / "nmr" / entry["name"]
        paths = [folder / name for name in entry["restraint_files"].split()]
        records = read_files(paths, folder / "sequence.seq")
        expected = {
            "distance": int(entry["noe"]) + int(entry["other_distances"]),
            "dihedral": int(entry["dihedrals"]),
            "rdc": int(entry["rdcs"]),
            "j_coupling": int(entry["j_couplings"]),
        }
        if entry["name"] == "mbp_1ezp":
            (note,) = [note for note in records.skipped if "polar angles" in note.reason]
            expected["rdc"] -= note.count
        assert {kind: len(restraints(records, kind)) for kind in expected} == expected, entry[
            "name"
        ]


REFUSED = {
    "CopZ-in.prot": "name the atoms of peaks",
    "1brv_1model.prot": "name the atoms of peaks",
    "gmr137.prot": "name the atoms of peaks",
    "shifts_input_gmr137.tab": "not the prediction",
    "1brv_1model.peaks": r"no single \.prot table",
    "resort_c-ali.peaks": "not assigned",
    "resort_c-aro.peaks": "not assigned",
    "resort_n.peaks": "not assigned",
}


def test_every_sample_is_read_or_refused_for_its_reason(data):
    paths = [path for path in (data / "formats").glob("*/*") if path.name != "SOURCE.txt"]
    assert len(paths) > 70
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                read_files([path])
        else:
            records = read_files([path])
            assert records.lists or records.sequence or records.stereo, path


def test_peaks_without_volumes_are_refused_even_with_their_shifts(data):
    paths = [data / f"formats/xeasy/1brv_1model.{end}" for end in ("peaks", "prot")]
    with pytest.raises(InputError, match="no volume or height"):
        read_files(paths)


def outline(records):
    """Residues and numbers of each restraint: what no naming of hydrogens can change."""
    found = Counter()
    for each in restraints(records, "distance"):
        pairs = frozenset(
            frozenset((a.number, b.number))
            for first, second in each.alternatives
            for a in first
            for b in second
        )
        found["distance", pairs, round(each.lower or 0, 2), round(each.upper, 2)] += 1
    for each in restraints(records, "dihedral"):
        atoms = tuple((atom.number, atom.name) for (atom,) in each.atoms)
        found["dihedral", atoms, round(each.lower % 360, 1), round(each.upper - each.lower, 1)] += 1
    for each in restraints(records, "rdc"):
        found["rdc", frozenset(side[0].number for side in each.atoms), round(each.value, 3)] += 1
    return found


@pytest.mark.parametrize(
    ("first", "second", "only_in_first"),
    [
        ("nmr/ubq_1d3z/1d3z.mr.gz", "nmr/ubq_1d3z/1d3z_mr.str.gz", 0),
        ("nmr/hewl_1e8l/1e8l.mr.gz", "nmr/hewl_1e8l/1e8l_mr.str.gz", 1),
        ("nmr/msrb_2kzn/2kzn.mr.gz", "formats/nmrstar/2kzn_mr.str.gz", 0),
        ("nmr/sor77_2juw/2juw.nef.gz", "formats/xplor/2juw_dimer.mr.gz", 0),
        ("nmr/dhr29b_2kpu/2kpu.nef", "formats/nmrstar/2kpu_from_nef.str.gz", 0),
        ("nmr/dhr29b_2kpu/2kpu.nef", "formats/nef/2kpu_ARIA.nef", 0),
        ("formats/nmrstar/2jr2_mr.str.gz", "nmr/csr4_2jr2/2jr2.nef.gz", 2),
    ],
)
def test_one_entry_in_two_formats(data, first, second, only_in_first):
    one, other = (outline(read_files([data / path])) for path in (first, second))
    assert not other - one
    assert (one - other).total() == only_in_first


def test_nmrstar_made_from_nef_keeps_every_atom_name(data, content):
    nef = read_files([data / "nmr/dhr29b_2kpu/2kpu.nef"])
    star = read_files([data / "formats/nmrstar/2kpu_from_nef.str.gz"])
    assert content(nef)[0] == content(star)[0]
    assert [set(each.alternatives) for each in restraints(nef, "distance")] == [
        set(each.alternatives) for each in restraints(star, "distance")
    ]


def test_media_and_karplus_curves_are_kept_apart(data):
    lists = read_files([data / "nmr/ubq_1d3z/1d3z.mr.gz"]).lists
    assert len({each.medium for each in lists if each.kind == "rdc"}) == 2
    phases = [each.karplus[3] for each in lists if each.kind == "j_coupling"]
    assert phases == [240, 0, 120, 60, 180, -60]
    five = read_files([data / "formats/rdc_tables/1p7e_gb3_five_media.mr"]).lists
    assert [each.source.line for each in five] == [29, 249, 476, 701, 924]
    assert len({each.medium for each in five}) == 5


def test_peaks_are_never_counted_on_top_of_restraints(data):
    with_restraints = read_files([data / "formats/nef/aria2_run1_it8.nef.gz"])
    assert len(with_restraints.spare_peaks) == 2
    assert all(each.origin != "peaks" for each in with_restraints.lists)
    hydrogen_bonds_only = read_files([data / "formats/aria_xml/2ju3_lfabp.mr.gz"])
    used = sum(len(each.restraints) for each in hydrogen_bonds_only.lists if each.origin == "peaks")
    unused = sum(note.count for note in hydrogen_bonds_only.skipped if note.what == "peaks")
    assert used > 4000
    assert used + unused == 5445


def test_links_and_cis_peptides_of_deposited_models(data):
    defensin = read_files([data / "nmr/avbd11_6qeu/nmr_6qeu.cif.gz"])
    bridges = {(link.first.number, link.second.number) for link in defensin.links}
    assert bridges == {(8, 38), (15, 31), (21, 39), (49, 78), (56, 71), (63, 79)}
    assert [residue.number for residue in defensin.sequence if residue.cis] == [24]
    pdb = read_files([data / "nmr/dhr29b_2kpu/nmr_2kpu.pdb.gz"])
    assert [residue.number for residue in pdb.sequence if residue.cis] == [82]
    peptide = read_files([data / "formats/xplor/1brv.pdb"])
    assert [str(link.second) for link in peptide.links] == ["A 186 CYS SG", "A 182 CYS SG"]


def test_a_cyana_project_pairs_every_lower_limit(data):
    records = read_files([data / f"formats/cyana/2hm9.{end}" for end in ("seq", "upl", "lol")])
    (found,) = records.lists
    assert all(0 < each.lower <= each.upper for each in found.restraints)
    assert sum(len(each.alternatives) for each in found.restraints) == 1914
