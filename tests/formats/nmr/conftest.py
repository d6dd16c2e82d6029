"""Small files of every format, written for these tests, and a way to read text as files."""

import gzip

import pytest

from ensemblage.formats.nmr.read import read_files
from ensemblage.formats.nmr.records import Source

NEF = """\
data_nef_test
save_nef_molecular_system
_nef_molecular_system.sf_category nef_molecular_system
_nef_molecular_system.sf_framecode nef_molecular_system
loop_
_nef_sequence.chain_code
_nef_sequence.sequence_code
_nef_sequence.residue_name
_nef_sequence.linking
_nef_sequence.residue_variant
_nef_sequence.cis_peptide
A -1 HIS start -HD1,+HE2 .
A 0 PRO middle . true
A 0B LEU end . .
stop_
save_
save_nef_distance_restraint_list_noe
_nef_distance_restraint_list.sf_category nef_distance_restraint_list
_nef_distance_restraint_list.sf_framecode nef_distance_restraint_list_noe
_nef_distance_restraint_list.potential_type log-harmonic
loop_
_nef_distance_restraint.restraint_id
_nef_distance_restraint.restraint_combination_id
_nef_distance_restraint.chain_code_1
_nef_distance_restraint.sequence_code_1
_nef_distance_restraint.atom_name_1
_nef_distance_restraint.chain_code_2
_nef_distance_restraint.sequence_code_2
_nef_distance_restraint.atom_name_2
_nef_distance_restraint.target_value
_nef_distance_restraint.upper_limit
1 . A -1 HA A 0B HDx% 3.25 4.50
1 . A -1 HA A 0B HBy 3.25 4.50
2 . A 0 HA A 0B H 2.75 3.50
stop_
save_
"""

NMRSTAR = """\
data_test
save_assembly
_Assembly.Sf_category assembly
loop_
_Entity_assembly.ID
_Entity_assembly.Entity_ID
_Entity_assembly.Asym_ID
1 1 A
stop_
loop_
_Bond.Comp_index_ID_1
_Bond.Atom_ID_1
_Bond.Comp_index_ID_2
_Bond.Atom_ID_2
1 SG 3 SG
stop_
save_
save_peptide
_Entity.Sf_category entity
_Entity.ID 1
loop_
_Entity_comp_index.ID
_Entity_comp_index.Comp_ID
1 CYS
2 ALA
3 CYS
stop_
save_
save_noe
_Gen_dist_constraint_list.Sf_category general_distance_constraints
loop_
_Gen_dist_constraint.ID
_Gen_dist_constraint.Comp_index_ID_1
_Gen_dist_constraint.Auth_seq_ID_1
_Gen_dist_constraint.Atom_ID_1
_Gen_dist_constraint.Comp_index_ID_2
_Gen_dist_constraint.Auth_seq_ID_2
_Gen_dist_constraint.Atom_ID_2
_Gen_dist_constraint.Distance_upper_bound_val
1 2 42 MB 3 43 H 4.25
stop_
save_
save_couplings
_Coupling_constant_list.Sf_category coupling_constants
loop_
_Coupling_constant.ID
_Coupling_constant.Code
_Coupling_constant.Comp_index_ID_1
_Coupling_constant.Atom_ID_1
_Coupling_constant.Comp_index_ID_2
_Coupling_constant.Atom_ID_2
_Coupling_constant.Val
1 3JHNHA 2 H 2 HA 7.5
2 1JNH 2 H 2 N 93.0
stop_
save_
"""

SAMPLES = {
    "a.nef": NEF,
    "a.str": NMRSTAR,
    "noe.tbl": """\
assign (resid 1 and name HA) (resid 2 and name HN) 3.00 1.20 0.50
assign (segid "   A" and resid 2 and name HB#)
       ((resid 5 and name HA) or (resid 6 and name HA)) 4.00 2.20 1.25
assign (resid 3 and name HA) (resid 9 and name HN) 3.50 1.70 0.75
""",
    "angles.tbl": """\
assign (resid 1 and name C) (resid 2 and name N)
       (resid 2 and name CA) (resid 2 and name C) 1.0 -60.0 20.0 2
assign (resid 2 and name C) (resid 3 and name N)
       (resid 3 and name CA) (resid 3 and name C) 1.0 5.0 8.0 2
""",
    "a.upl": """\
 1 ALA HA    2 GLY H    3.25
 2 GLY QA   14 LEU QQD  5.50
 2 GLY QA   15 VAL QG1  0.00
13 LYS+ HA  14 LEU H    2.75
""",
    "a.aco": " 2 GLY PHI -80.0 -40.0\n 2 GLY PSI 150.0 -150.0\n14 LEU CHI1 -90.0 -30.5\n",
    "a.rdc": """\
# Orientation Magnitude Rhombicity ORI residue number
1 5.39 0.63 200
2 7.55 0.28 210
2 GLY H 2 GLY N -8.17 0.50 1.00 1
3 ILE H 3 ILE N  8.27 0.50 1.00 1
2 GLY H 2 GLY N 15.52 0.70 1.00 2
""",
    "pred.tab": """\
VARS RESID RESNAME PHI PSI DPHI DPSI DIST S2 COUNT CLASS
FORMAT %4d %s %8.3f %8.3f %8.3f %8.3f %8.3f %5.3f %2d %s
1 M 9999.000 9999.000 0.000 0.000 0.000 0.000 0 None
2 N -104.000 136.000 15.000 4.000 39.063 0.801 10 Good
3 L -121.000 142.000 19.000 12.000 21.721 0.834 10 Strong
""",
    "a.peaks": """\
# Number of dimensions 3
1 4.10 120.00 8.20 1 U 1.500E+05 0.000E+00 e 0 HA.1 N.2 H.2
   HB.1 N.2 H.2
2 8.20 120.00 8.20 1 U 9.000E+06 0.000E+00 e 0 H.2 N.2 H.2
3 1.20 121.00 8.30 1 U 2.500E+04 0.000E+00 e 0 QB.4 N.3 H.3
""",
    "a.seq": "GLY 11 SER cPRO\nCYSS HIS+ CYSS\nPL 51 LL2 LP\nALA 111\nlink SG 14 SG 16\n",
    "a.fasta": ">peptide\nMKVLA\nGH\n",
}


@pytest.fixture(scope="session")
def samples():
    return SAMPLES


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read files given as {name: text or bytes}."""
    folder = tmp_path_factory.mktemp("files")

    def read(files, **options):
        for name, content in files.items():
            raw = content.encode() if isinstance(content, str) else content
            (folder / name).write_bytes(gzip.compress(raw) if name.endswith(".gz") else raw)
        named = options.pop("sequence", None)
        paths = [folder / name for name in files if name != named]
        return read_files(paths, named and folder / named)

    return read


@pytest.fixture(scope="session")
def content():
    """What records say, apart from where they say it."""

    def placeless(items):
        return [item._replace(source=Source("")) for item in items]

    def content(records):
        lists = [(each.kind, each.origin, placeless(each.restraints)) for each in records.lists]
        return placeless(records.sequence), placeless(records.links), lists

    return content
