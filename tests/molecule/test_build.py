from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from molecule.structures import atoms, deposited, neighbours, peptide, triples
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ensemblage.exceptions import InputError
from ensemblage.molecule.amino_acid_geometry import BACKBONES
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.measure import angles, dihedrals, lengths
from ensemblage.molecule.molecule import Residue

ALL = " ".join(["GLY", *BACKBONES, "GLY"])
PLANAR = {
    "ASN": ["CB CG ND2 HD21"],
    "GLN": ["CG CD NE2 HE21"],
    "ARG": ["CD NE CZ NH1", "NE CZ NH1 HH11", "NE CZ NH2 HH21"],
}


@pytest.mark.parametrize(
    ("path", "convention"),
    [
        ("ubq_1d3z/nmr_1d3z.pdb.gz", "iupac"),
        ("hewl_1e8l/nmr_1e8l_model1.pdb", "iupac"),
        ("msrb_2kzn/nmr_2kzn.pdb.gz", "iupac"),
        ("gb1/xplornih_model.pdb", "xplor"),
    ],
)
def test_every_centre_has_the_hand_and_names_of_deposited_models(data, path, convention):
    molecule, theirs = deposited(data / "nmr" / path, convention=convention)
    # The order of a methyl's three protons means nothing, and differs between entries.
    centres = [
        around
        for around in neighbours(molecule)
        if len(around) == 4 and sum(molecule.elements[atom] == "H" for atom in around) < 3
    ]
    tetrahedral = len(centres)
    for i, residue in enumerate(molecule.residues):
        centres += [atoms(molecule, i, names) for names in PLANAR.get(residue.name, [])]
    agreement = np.cos(dihedrals(molecule.coordinates, centres) - dihedrals(theirs, centres))
    assert np.isnan(agreement).mean() < 0.02
    assert np.nanmin(agreement[:tetrahedral]) > 0.9
    assert np.nanmin(agreement[tetrahedral:]) > 0  # 1D3Z twists two guanidinium groups by over 50°


def test_lengths_and_angles_are_those_of_crystal_structures(data):
    errors = defaultdict(list)
    for path in (
        "hewl_1e8l/xray_4lzt.pdb",
        "sor77_2juw/xray_2qti.pdb",
        "mbp_1ezp/xray_1ez9.pdb.gz",
    ):
        molecule, theirs = deposited(data / "nmr" / path)
        for measure, paths in ((lengths, molecule.bonds), (angles, triples(molecule))):
            differences = measure(molecule.coordinates, paths) - measure(theirs, paths)
            for row, difference in zip(paths, differences, strict=True):
                if np.isfinite(difference) and all(molecule.elements[a] != "H" for a in row):
                    residue = molecule.residues[molecule.residue_of[row[1]]].name
                    errors[residue, *(molecule.atom_names[a] for a in row)].append(difference)
    bias = {key: abs(np.mean(values)) for key, values in errors.items() if len(values) >= 8}
    stretches = [value for key, value in bias.items() if len(key) == 3]
    bends = np.degrees([value for key, value in bias.items() if len(key) == 4])
    assert len(stretches) > 130 and len(bends) > 180
    assert np.mean(stretches) < 0.005 and max(stretches) < 0.03
    assert np.mean(bends) < 0.6 and max(bends) < 3


def test_hydrogens_stand_at_nuclear_distances():
    molecule = peptide(ALL)
    expected = {"C": 1.09, "N": 1.02, "O": 0.97, "S": 1.34}
    bonds = [bond for bond in molecule.bonds if molecule.elements[bond[1]] == "H"]
    assert len(bonds) == molecule.elements.count("H")
    assert lengths(molecule.coordinates, bonds) == pytest.approx(
        [expected[molecule.elements[a]] for a, _ in bonds]
    )


@pytest.mark.parametrize("name", ["HIS", "PHE", "TRP", "TYR"])
def test_aromatic_rings_are_planar_and_closed(name):
    molecule = peptide(name)
    ring = [a for n, a in molecule.residue_atoms[0].items() if n[1:2] in ("G", "D", "E", "Z", "H")]
    points = molecule.coordinates[ring]
    assert np.linalg.svd(points - points.mean(axis=0))[1][2] < 1e-9
    bonds = [b for b in molecule.bonds if all(a in ring and molecule.elements[a] != "H" for a in b)]
    assert lengths(molecule.coordinates, bonds) == pytest.approx(1.38, abs=0.065)


@pytest.mark.parametrize("name", ["PHE", "TYR"])
def test_a_ring_flip_exchanges_the_halves_of_its_pairing(name):
    molecule = peptide(name)
    (ring,) = (pairing for pairing in molecule.pairings if pairing.kind == "ring")
    middles = (molecule.coordinates[list(ring.first)] + molecule.coordinates[list(ring.second)]) / 2
    beta, gamma = molecule.coordinates[atoms(molecule, 0, "CB CG")]
    assert np.abs(np.cross(middles - beta, gamma - beta)).max() < 0.002


def test_proline_is_closed_and_its_pucker_carries_only_the_gamma_methylene():
    molecule = peptide("ALA PRO ALA")
    assert lengths(molecule.coordinates, atoms(molecule, 1, "CD N")) == pytest.approx(
        1.474, abs=0.005
    )
    (pucker,) = (torsion for torsion in molecule.torsions if torsion.name == "pucker")
    assert list(pucker.atoms) == atoms(molecule, 1, "CA CB CD CG")
    assert np.flatnonzero(molecule.group_of == pucker.far).tolist() == atoms(
        molecule, 1, "CG HG2 HG3"
    )
    assert set(molecule.group_of[atoms(molecule, 1, "CA CB CD")]) == {pucker.near}


def test_torsions_have_their_iupac_names_and_atoms():
    molecule = peptide("TYR ILE ARG")
    named = {
        (t.residue, t.name): " ".join(molecule.atom_names[a] for a in t.atoms)
        for t in molecule.torsions
    }
    assert sorted(name for i, name in named if i == 0) == ["chi1", "chi2", "chi6", "psi"]
    assert sorted(name for i, name in named if i == 2) == [
        "chi1",
        "chi2",
        "chi3",
        "chi4",
        "omega",
        "phi",
        "psi",
    ]
    assert named[0, "chi6"] == "CE1 CZ OH HH"
    assert named[1, "chi2"] == "CA CB CG1 CD1"
    assert (named[1, "omega"], named[1, "phi"], named[1, "psi"]) == (
        "CA C N CA",
        "C N CA C",
        "N CA C N",
    )
    assert named[2, "psi"] == "N CA C OXT"


@pytest.mark.parametrize(("cis", "distance"), [(False, 3.80), (None, 3.80), (True, 2.95)])
def test_alpha_carbons_across_a_peptide_bond(cis, distance):
    molecule = build_molecule([Residue("A", 1, "ALA"), Residue("A", 2, "PRO", cis=cis)])
    pair = [molecule.atom_index(i, "CA") for i in (0, 1)]
    assert lengths(molecule.coordinates, pair) == pytest.approx(distance, abs=0.03)


def test_ubiquitin_has_its_known_formula(data):
    molecule, _ = deposited(data / "nmr/ubq_1d3z/nmr_1d3z.pdb.gz")
    assert Counter(molecule.elements) == {"C": 378, "H": 629, "N": 105, "O": 118, "S": 1}


def test_protonation_follows_added_and_removed():
    def protons(name, **form):
        return set(build_molecule([Residue("A", 1, name, **form)]).atom_names) & {
            "HD1",
            "HE2",
            "HG",
        }

    assert protons("HIS") == {"HD1"}
    assert protons("HIS", added=("HE2",)) == {"HD1", "HE2"}
    assert protons("HIS", added=("HE2",), removed=("HD1",)) == {"HE2"}
    assert (protons("GLU"), protons("GLU", added=("HE2",))) == (set(), {"HE2"})
    assert (protons("CYS"), protons("CYS", removed=("HG",))) == ({"HG"}, set())


def test_caps_replace_the_charged_termini():
    molecule = peptide("ACE ALA NME")
    assert Counter(molecule.elements) == {"C": 6, "H": 12, "N": 2, "O": 2}
    assert [t.name for t in molecule.torsions] == ["omega", "phi", "psi", "omega"]
    assert molecule.parents == (None, "ALA", None)
    assert list(peptide("ALA NH2").residue_atoms[1]) == ["N", "HN1", "HN2"]


def test_a_gap_parts_the_chain_without_charging_its_ends():
    molecule = build_molecule([Residue("A", 1, "ALA"), Residue("A", 9, "ALA", gap=True)])
    assert "OXT" not in molecule.residue_atoms[0] and "H" in molecule.residue_atoms[1]
    assert (np.diff(molecule.residue_of[molecule.bonds]) == 0).all()


@pytest.mark.parametrize(
    ("residues", "message"),
    [
        ([], "no residues"),
        ([Residue("A", 1, "ALA"), Residue("A", 1, "GLY")], "2 residues numbered 1"),
        ([Residue("A", 1, "ALA", added=("HE2",))], "A:ALA1.*cannot add atom HE2"),
        ([Residue("A", 1, "LEU", removed=("CB",))], "A:LEU1.*cannot remove atom CB"),
        ([Residue("A", 1, "ALA"), Residue("A", 2, "ACE")], "A:ACE2 is a cap"),
    ],
)
def test_impossible_sequences_are_refused(residues, message):
    with pytest.raises(InputError, match=message):
        build_molecule(residues)


UNUSUAL = ["DPR", "DVA", "DTH", "MSE", "HYP", "AIB", "MLE", "PCA", "SEP", "NAL"]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*BACKBONES, *UNUSUAL]), st.booleans(), st.sampled_from("....|-")
        ),
        min_size=1,
        max_size=12,
    )
)
def test_groups_form_a_forest_whose_hinges_keep_every_bond_length(sequence):
    residues, chain = [], 0
    for i, (name, cis, joint) in enumerate(sequence):
        chain += joint == "|"
        residues.append(Residue(str(chain), i, name, cis=cis, gap=joint == "-"))
    molecule = build_molecule(residues)
    groups, group_of = molecule.group_of.max() + 1, molecule.group_of
    edges = np.array([(t.near, t.far) for t in molecule.torsions])
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(groups, groups))
    bodies = 1 + sum(joint != "." for _, _, joint in sequence[1:])
    assert connected_components(graph, directed=False)[0] == bodies == groups - len(edges)

    # An atom on a hinge's axis is fixed in both groups; a bond is rigid if a group fixes both ends.
    fixed_in = [{group} for group in group_of.tolist()]
    for torsion in molecule.torsions:
        for atom in torsion.atoms[1:3]:
            fixed_in[atom] |= {torsion.near, torsion.far}
    assert all(fixed_in[a] & fixed_in[b] for a, b in molecule.bonds)
    assert all(
        t.near in fixed_in[t.atoms[0]] and t.far in fixed_in[t.atoms[3]] for t in molecule.torsions
    )
    assert lengths(molecule.coordinates, molecule.bonds) == pytest.approx(1.48, abs=0.52)
    assert (np.diff(molecule.residue_of) >= 0).all()
    assert sum(map(len, molecule.residue_atoms)) == len(molecule.atom_names)
    assert len(molecule.pairing_halves) == sum(2 * len(p.first) for p in molecule.pairings)
