import numpy as np
import pytest
from biotite.structure import info
from molecule.structures import atoms, neighbours, peptide, triples

from ensemblage.exceptions import InputError
from ensemblage.molecule.build import unsupported_reason
from ensemblage.molecule.measure import angles, dihedrals, lengths
from ensemblage.molecule.residue_names import MIRROR_IMAGES

MODIFIED = """MSE SEP TPO PTR TYS HYP AIB PCA NLE ORN SAR MLE DHA ALY M3L CGU NAL CIR HIC 4FW DPP
L4R 0EH G8M"""


@pytest.mark.filterwarnings("ignore:The coordinates are missing")
@pytest.mark.parametrize("name", [*MODIFIED.split(), *MIRROR_IMAGES.values()])
def test_atoms_bonds_and_hands_are_the_dictionary_s(name):
    molecule, entry = peptide(f"GLY {name} GLY"), info.residue(name)
    entry = entry[(entry.element != "H") & (entry.atom_name != "OXT")]
    ours = np.array(atoms(molecule, 1, " ".join(entry.atom_name)))
    points, bonds = molecule.coordinates[ours], entry.bonds.as_array()[:, :2]
    inside = {frozenset(bond) for bond in molecule.bonds.tolist() if set(bond) <= set(ours)}
    assert inside == set(map(frozenset, ours[bonds].tolist()))
    assert lengths(points, bonds) == pytest.approx(lengths(entry.coord, bonds), abs=0.1)
    for centre, atom in enumerate(ours):
        around = entry.bonds.get_bonds(centre)[0]
        twins = any(pairing.first[0] in ours[around] for pairing in molecule.pairings)
        if len(around) == 3 and len(neighbours(molecule)[atom]) == 4 and not twins:
            improper = [centre, *around]
            assert dihedrals(points, improper) * dihedrals(entry.coord, improper) > 0
    narrowest = 85 if name == "G8M" else 88  # It has a cyclobutane ring.
    assert np.degrees(angles(molecule.coordinates, triples(molecule))).min() > narrowest


@pytest.mark.parametrize(("name", "image"), MIRROR_IMAGES.items())
def test_a_d_residue_has_the_negative_torsions_of_its_parent(name, image):
    left, right = peptide(f"GLY {name} GLY"), peptide(f"GLY {image} GLY")
    assert (right.parents[1], right.mirrored[1], left.mirrored[1]) == (name, True, False)
    first, second = (
        dihedrals(m.coordinates, [t.atoms for t in m.torsions if t.residue == 1])
        for m in (left, right)
    )
    assert np.cos(first + second) == pytest.approx(1)


def test_prochiral_names_of_a_d_residue_follow_iupac_s_sense_of_rotation():
    molecule = peptide("DLE")
    for one, two in (("CA CB CG CD1", "CA CB CG CD2"), ("N CA CB CG", "N CA CB HB2")):
        turns = dihedrals(molecule.coordinates, [atoms(molecule, 0, one), atoms(molecule, 0, two)])
        assert np.degrees(turns[1] - turns[0]) % 360 == pytest.approx(120, abs=5)


def test_shared_atoms_keep_the_parent_s_geometry():
    shared = "N CA C CB CG CD1 CD2 CE1 CE2 CZ OH"
    modified, parent = (m.coordinates[atoms(m, 0, shared)] for m in map(peptide, ("PTR", "TYR")))
    assert modified == pytest.approx(parent, abs=1e-6)


def test_a_parent_is_named_only_where_the_backbone_is_the_same():
    assert peptide("MSE HYP AIB MLE").parents == ("MET", "PRO", None, None)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("DA", "nucleotide"),
        ("U", "nucleotide"),
        ("ATP", "ligand"),
        ("BAL", "not an α-amino acid"),
        ("NOSUCH", "not a residue"),
    ],
)
def test_other_residues_are_refused_by_name(name, reason):
    assert reason in unsupported_reason(name)
    with pytest.raises(InputError, match=f"A:{name}2.*{reason}"):
        peptide(f"ALA {name}")
