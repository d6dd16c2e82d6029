import numpy as np
import pytest
from molecule.structures import atoms, deposited, neighbours, peptide

from ensemblage.exceptions import InputError
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Link, Residue


def misfits(closures, coordinates):
    """In standard deviations."""
    first, second, distance, deviation = map(np.array, zip(*closures, strict=True))
    return np.abs(lengths(coordinates, np.transpose([first, second])) - distance) / deviation


def test_disulfide_closures_fit_lysozyme_at_atomic_resolution(data):
    bridges = [(i, "SG", j, "SG") for i, j in ((6, 127), (30, 115), (64, 80), (76, 94))]
    molecule, theirs = deposited(data / "nmr/hewl_1e8l/xray_4lzt.pdb", bridges)
    assert len(molecule.closures) == 16
    assert misfits(molecule.closures, theirs).max() < 2
    assert "HG" not in molecule.residue_atoms[5]


def test_a_cycle_has_no_termini_and_fits_its_deposited_model(data):
    molecule, theirs = deposited(data / "nmr/sfti_6nox/nmr_6nox.cif.gz", [(14, "C", 1, "N")])
    assert not {"H1", "H2", "H3", "OXT"} & set(molecule.atom_names)
    assert len(molecule.closures) == 9
    assert misfits(molecule.closures, theirs).max() < 2


@pytest.mark.parametrize("first", ["ALA", "PRO", "DVA", "SAR"])
@pytest.mark.parametrize("cis", [False, True])
def test_a_closed_peptide_bond_has_the_geometry_of_an_ordinary_one(first, cis):
    head, tail = Residue("A", 1, first, cis=cis), Residue("A", 3, "LEU")
    cycle = build_molecule([head, Residue("A", 2, "GLY"), tail], [Link(0, "N", 2, "C")])
    chain = build_molecule([Residue("A", 2, "GLY"), tail, head])
    same = [
        chain.residue_atoms[(2, 0, 1)[i]].get(name, 0)
        for i, name in zip(cycle.residue_of, cycle.atom_names, strict=True)
    ]
    assert misfits(cycle.closures, chain.coordinates[same]).max() < 1.5


def test_zinc_fingers_fit_their_deposited_model(data):
    path = data / "nmr/tfiiia_2hgh/nmr_2hgh_2models.cif.gz"
    fingers = {191: (107, 112, 125, 129), 192: (137, 142, 155, 159), 193: (164, 170, 183, 188)}
    links = [
        (number, atom, zinc, "ZN")
        for zinc, numbers in fingers.items()
        for number, atom in zip(numbers, ("SG", "SG", "NE2", "NE2"), strict=True)
    ]
    molecule, theirs = deposited(path, links)
    assert np.sqrt(np.mean(misfits(molecule.closures, theirs) ** 2)) < 1.5
    assert molecule.group_of.max() == len(molecule.torsions)  # one body
    zinc = molecule.elements.index("ZN")
    ligands = neighbours(molecule)[zinc]
    assert len(ligands) == 4
    assert lengths(molecule.coordinates, [ligands[0], zinc]) == pytest.approx(2.33)


def test_a_metal_takes_the_place_of_protons():
    molecule = peptide(
        "HIS CYS HIS ZN", (3, "ZN", 0, "ND1"), (1, "SG", 3, "ZN"), (2, "NE2", 3, "ZN")
    )
    ring_protons = [{"HD1", "HE2"} & set(molecule.residue_atoms[i]) for i in (0, 2)]
    assert ring_protons == [{"HE2"}, {"HD1"}]
    assert "HG" not in molecule.residue_atoms[1] and "OXT" in molecule.residue_atoms[2]


@pytest.mark.parametrize("removed", [(), ("OE2",)])
def test_a_lactam_loses_water_and_can_turn_both_halves(removed):
    residues = [Residue("A", 1, "LYS"), Residue("A", 2, "GLU", removed=removed)]
    molecule = build_molecule(residues, [Link(0, "NZ", 1, "CD")])
    assert set(peptide("LYS GLU").atom_names) - set(molecule.atom_names) == {"HZ2", "HZ3", "OE2"}
    axes = [list(torsion.atoms[1:3]) for torsion in molecule.torsions]
    assert atoms(molecule, 0, "CE NZ") in axes and atoms(molecule, 1, "CG CD") in axes
    assert len(molecule.closures) == 9


def test_a_thioether_frees_the_methyl_that_it_joins():
    molecule = peptide("DAL GLY CYS", (0, "CB", 2, "SG"))
    assert atoms(molecule, 0, "CA CB") in [list(t.atoms[1:3]) for t in molecule.torsions]
    assert len(neighbours(molecule)[molecule.atom_index(0, "CB")]) == 4
    assert molecule.closures[0].distance == pytest.approx(1.81, abs=0.03)


def test_repeated_links_and_bonds_of_the_sequence_count_once():
    once = peptide("CYS CYS", (0, "SG", 1, "SG"))
    again = peptide("CYS CYS", (0, "SG", 1, "SG"), (1, "SG", 0, "SG"), (1, "N", 0, "C"))
    assert again.closures == once.closures and again.atom_names == once.atom_names


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([(0, "SG", 1, "SG")], "A:ALA2.*no heavy atom SG"),
        ([(0, "SG", 9, "SG")], "outside the sequence"),
        ([(0, "SG", 0, "SG")], "two residues"),
        ([(0, "SG", 2, "SG"), (0, "SG", 3, "SG")], "A:CYS1 SG is in two"),
        ([(1, "C", 3, "SG")], "A:ALA2.*no room"),
        ([(1, "CB", 4, "ZN")], "nitrogen, oxygen or sulfur"),
    ],
)
def test_impossible_links_are_refused(links, message):
    with pytest.raises(InputError, match=message):
        peptide("CYS ALA CYS CYS ZN", *links)
