import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from molecule.structures import deposited, peptide
from scipy.spatial.distance import cdist

from ensemblage.molecule.amino_acid_geometry import BACKBONES
from ensemblage.molecule.names import canonical_residue, exchanged, select_atoms

SEQUENCE = ["MET", *BACKBONES, "ALA"]
MOLECULE = peptide(" ".join(SEQUENCE))
PLACES = {name: i + 1 for i, name in enumerate(BACKBONES)} | {"first": 0, "last": 21}


def select(residue, name, convention):
    return select_atoms(MOLECULE, PLACES[residue], name, convention)


def names(indices):
    return " ".join(MOLECULE.atom_names[atom] for atom in indices)


@pytest.mark.parametrize(
    "case",
    [
        "xplor LEU HB1 HB3",
        " xplor LEU hb2 HB2",
        " xplor ALA HB1 HB1",
        " xplor GLY HA1 HA3",
        " xplor GLY HA2 HA2",
        "\n    xplor ILE HG11 HG13",
        " xplor ILE HG1# HG12 HG13",
        " xplor ILE CD CD1",
        " xplor ILE HD1 HD11",
        "\n    xplor ILE HD* HD11 HD12 HD13",
        " xplor VAL HG## HG11 HG12 HG13 HG21 HG22 HG23",
        " xplor VAL HB# HB",
        "\n    xplor PHE HD+ HD1 HD2",
        " xplor LYS HE% HE2 HE3",
        " xplor ASN HD2* HD21 HD22",
        " xplor SER HN H",
        "\n    xplor THR HG1 HG1",
        " xplor SER HG1 HG",
        " xplor first HT2 H2",
        " xplor first HT* H1 H2 H3",
        "\n    xplor first HN H1 H2 H3",
        " xplor last OT1 O",
        " xplor last OT2 OXT",
        " xplor TRP HE1 HE1",
        "\n    xplor LEU 1HB HB3",
        " iupac LEU 1HB HB2",
        " iupac LEU 2HB HB3",
        " iupac LEU 3HD1 HD13",
        "\n    dyana LEU 2HB HB2",
        " dyana LEU 3HB HB3",
        " dyana GLY HA1 HA2",
        " dyana GLY HA2 HA3",
        " cyana GLY HA2 HA2",
        "\n    cyana GLY QA HA2 HA3",
        " cyana ALA QB HB1 HB2 HB3",
        " cyana LEU QD1 HD11 HD12 HD13",
        "\n    cyana LEU QQD HD11 HD12 HD13 HD21 HD22 HD23",
        " cyana PHE QR HD1 HD2 HE1 HE2 HZ",
        "\n    cyana TYR QE HE1 HE2",
        " cyana GLN QE2 HE21 HE22",
        " cyana ILE QG1 HG12 HG13",
        " iupac ILE QG HG12 HG13",
        "\n    iupac ILE MG HG21 HG22 HG23",
        " iupac THR QG HG21 HG22 HG23",
        " iupac MET ME HE1 HE2 HE3",
        "\n    nef LEU HBx HB2",
        " nef LEU HBy HB3",
        " nef LEU HDy% HD21 HD22 HD23",
        " nef VAL CGx CG1",
        "\n    nef ASN HD2y HD22",
        " nef ILE HG1x HG12",
        " nef PHE HEx HE1",
        " nef ASP ODx OD1 OD2",
        "\n    nef ARG HH1x HH11 HH12",
        " nef ARG HHy% HH21 HH22",
        " nef first H% H1 H2 H3",
        "\n    cyana VAL QB",
        " cyana TRP QE",
        " cyana HIS QR",
        " iupac LEU MB",
        " xplor PRO HN",
        " xplor GLY HB#",
        "\n    xplor ALA OT2",
        " nef GLY HA",
        " nef GLY HBx",
    ],
)
def test_names_mean_these_atoms(case):
    convention, residue, name, *expected = case.split()
    chosen = select(residue, name, convention)
    assert (names(chosen.atoms) if chosen else None) == (" ".join(expected) or None)


def test_only_nef_and_iupac_pseudo_atoms_are_centroids():
    assert select("LEU", "QB", "nef").centroid and select("ALA", "MB", "iupac").centroid
    assert not select("LEU", "HB%", "nef").centroid and not select("LEU", "QB", "cyana").centroid


def test_halves_of_a_pairing_know_their_other_half():
    methyl = select("LEU", "HDx%", "nef")
    assert not methyl.assigned and names(exchanged(MOLECULE, methyl)) == "HD21 HD22 HD23"
    assert select("LEU", "CD2", "nef")[2:] == (methyl.pairing, True)
    assert select("LEU", "HD%", "nef").pairing == select("LEU", "HG", "nef").pairing == -1
    assert MOLECULE.pairings[select("TYR", "HD1", "nef").pairing].kind == "ring"


@given(
    st.integers(0, 21),
    st.text("HQMCBDGE123xy*#%+([\\' ", max_size=12) | st.text(max_size=6),
    st.sampled_from(["iupac", "xplor", "cyana", "dyana", "nef"]),
)
def test_any_text_selects_nothing_or_atoms_of_that_residue(residue, name, convention):
    chosen = select_atoms(MOLECULE, residue, name, convention)
    assert chosen is None or set(MOLECULE.residue_of[list(chosen.atoms)]) == {residue}


def test_deposited_xplor_restraints_hold_as_named_and_fail_when_exchanged(data):
    folder = data / "nmr/mrr110b_2k5v"
    molecule, points = deposited(folder / "nmr_2k5v.pdb.gz")
    at = {str(residue.number): i for i, residue in enumerate(molecule.residues)}
    atom = r"\(\s*resi\w*\s+(\d+)\s+and\s+name\s+([^\s()]+)\s*\)\s*"
    text = gzip.decompress((folder / "2k5v.mr.gz").read_bytes()).decode("latin-1")
    restraints = re.findall(rf"assi\w*\s*{atom}{atom}([\d.]+)\s+[\d.]+\s+([\d.]+)", text, re.I)
    assert len(restraints) == 1792

    def distance(first, second):
        return np.sum(cdist(points[list(first)], points[list(second)]) ** -6.0) ** (-1 / 6)

    broken_by_exchange = set()
    for i, one, j, two, target, above in restraints:
        first, second = (select_atoms(molecule, at[k], n, "xplor") for k, n in ((i, one), (j, two)))
        limit = float(target) + float(above) + 0.3
        assert distance(first.atoms, second.atoms) < limit + 0.2
        for name, this, other in ((one, first, second), (two, second, first)):
            swapped = exchanged(molecule, this)
            if this.pairing not in (-1, other.pairing) and distance(swapped, other.atoms) > limit:
                broken_by_exchange.add(name.upper()[:2] + str(len(swapped)))
    # Glycine, β methylenes, and the methyls of leucine and valine.
    assert {"HA1", "HB1", "HD3", "HG3"} <= broken_by_exchange


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("his+", ("HIS", ("HE2",), (), False)),
        ("HIST", ("HIS", ("HE2",), ("HD1",), False)),
        ("HSD", ("HIS", (), (), False)),
        ("Asp-", ("ASP", (), (), False)),
        ("CYSS", ("CYS", (), ("HG",), False)),
        ("cPRO", ("PRO", (), (), True)),
        ("CYS", ("CYS", (), (), False)),
        ("DPRO", ("DPR", (), (), False)),
        ("mse", ("MSE", (), (), False)),
        ("RGUA", ("G", (), (), False)),
    ],
)
def test_residue_names(name, form):
    assert canonical_residue(name) == form


def test_a_single_letter_is_an_amino_acid_only_on_request():
    assert canonical_residue("a").name == "A"
    assert canonical_residue("a", one_letter=True).name == "ALA"
