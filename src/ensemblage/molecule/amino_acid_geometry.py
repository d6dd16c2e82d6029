"""The heavy atoms of the 20 amino acids, with the mean geometry of protein crystal structures.

Lengths and angles are the means that Biopython tabulates from a survey of the PDB
(`Bio.PDB.ic_data`), adjusted by at most 0.3° where that makes a ring symmetric. Proline's ring is
fitted to the Top8000 (Hintze et al. 2016, Proteins 84:1177; CC BY 4.0). The dihedrals that turn are
merely a starting conformation.
"""

from typing import NamedTuple

import numpy as np

ROTOR = "rotor"
"""The name of a torsion that has no counterpart in a standard residue within a chain."""


class InternalCoordinate(NamedTuple):
    """An atom, placed from its parent, its parent's parent and the parent of that."""

    name: str
    parent: str
    length: float
    """In Å."""
    angle: float
    dihedral: float
    """In degrees, as is the angle."""
    hydrogens: str = ""
    """Their names, in IUPAC's order, separated by spaces."""
    torsion: str = ""
    """The name of this atom's dihedral, if it turns."""
    element: str = ""
    """Where it is not the name's first letter."""
    pyramidal: bool = False
    """Whether two hydrogens at the end of a branch are staggered, and not planar."""


class Backbone(NamedTuple):
    c_n: float
    n_ca: float
    ca_c: float
    c_n_ca: float
    n_ca_c: float
    ca_c_o: float
    ca_cb: float = 0.0
    n_ca_cb: float = 0.0
    cb_ca_c: float = 0.0

    @property
    def beta_offset(self) -> float:
        """How far, in degrees, CB trails C about the N–CA bond of an L residue."""
        a, b, between = np.radians([self.n_ca_c, self.n_ca_cb, self.cb_ca_c])
        cosine = (np.cos(between) - np.cos(a) * np.cos(b)) / (np.sin(a) * np.sin(b))
        return float(np.degrees(np.arccos(cosine)))


BACKBONES = {
    "ALA": Backbone(1.331, 1.461, 1.526, 121.4, 111.1, 120.5, 1.526, 110.4, 110.3),
    "ARG": Backbone(1.330, 1.461, 1.525, 121.5, 111.0, 120.5, 1.531, 110.6, 110.1),
    "ASN": Backbone(1.331, 1.460, 1.526, 121.6, 111.5, 120.4, 1.532, 110.5, 110.3),
    "ASP": Backbone(1.331, 1.461, 1.527, 121.6, 111.0, 120.5, 1.532, 110.6, 110.1),
    "CYS": Backbone(1.330, 1.460, 1.524, 121.5, 110.9, 120.5, 1.529, 110.5, 109.9),
    "GLN": Backbone(1.332, 1.461, 1.526, 121.5, 111.1, 120.5, 1.531, 110.6, 110.1),
    "GLU": Backbone(1.330, 1.461, 1.526, 121.5, 111.2, 120.4, 1.532, 110.6, 110.1),
    "GLY": Backbone(1.329, 1.455, 1.517, 121.4, 113.1, 120.5),
    "HIS": Backbone(1.331, 1.460, 1.524, 121.6, 111.1, 120.4, 1.532, 110.5, 110.1),
    "ILE": Backbone(1.330, 1.460, 1.526, 121.6, 109.8, 120.5, 1.546, 111.4, 110.4),
    "LEU": Backbone(1.330, 1.460, 1.525, 121.5, 110.9, 120.4, 1.531, 110.5, 110.0),
    "LYS": Backbone(1.330, 1.461, 1.526, 121.6, 111.1, 120.5, 1.531, 110.5, 110.1),
    "MET": Backbone(1.330, 1.461, 1.525, 121.4, 111.0, 120.4, 1.531, 110.6, 110.0),
    "PHE": Backbone(1.330, 1.460, 1.525, 121.6, 110.8, 120.5, 1.533, 110.6, 110.1),
    "PRO": Backbone(1.341, 1.467, 1.526, 120.3, 112.6, 120.2, 1.533, 103.3, 110.9),
    "SER": Backbone(1.330, 1.460, 1.525, 121.5, 111.2, 120.5, 1.530, 110.5, 109.9),
    "THR": Backbone(1.330, 1.460, 1.526, 121.5, 110.7, 120.5, 1.541, 111.2, 109.7),
    "TRP": Backbone(1.331, 1.460, 1.525, 121.5, 110.9, 120.5, 1.533, 110.6, 110.0),
    "TYR": Backbone(1.330, 1.460, 1.524, 121.6, 110.9, 120.5, 1.533, 110.6, 110.0),
    "VAL": Backbone(1.330, 1.460, 1.526, 121.6, 109.8, 120.5, 1.546, 111.5, 110.4),
}

BETA_HYDROGENS = {"ALA": "HB1 HB2 HB3", "ILE": "HB", "THR": "HB", "VAL": "HB"}

SIDE_CHAINS = {
    "ALA": (),
    "ARG": (
        InternalCoordinate("CG", "CB", 1.521, 113.9, -65, "HG2 HG3", "chi1"),
        InternalCoordinate("CD", "CG", 1.522, 111.7, 180, "HD2 HD3", "chi2"),
        InternalCoordinate("NE", "CD", 1.461, 111.7, 180, "HE", "chi3"),
        InternalCoordinate("CZ", "NE", 1.331, 124.7, 180, "", "chi4"),
        InternalCoordinate("NH1", "CZ", 1.329, 120.6, 0, "HH11 HH12"),
        InternalCoordinate("NH2", "CZ", 1.327, 119.7, 180, "HH21 HH22"),
    ),
    "ASN": (
        InternalCoordinate("CG", "CB", 1.516, 112.6, -65, "", "chi1"),
        InternalCoordinate("OD1", "CG", 1.233, 120.9, -40, "", "chi2"),
        InternalCoordinate("ND2", "CG", 1.328, 116.5, 140, "HD21 HD22"),
    ),
    "ASP": (
        InternalCoordinate("CG", "CB", 1.520, 113.0, -65, "", "chi1"),
        InternalCoordinate("OD1", "CG", 1.251, 119.2, -20, "", "chi2"),
        InternalCoordinate("OD2", "CG", 1.251, 118.1, 160),
        InternalCoordinate("HD2", "OD2", 0.97, 110.0, 180),
    ),
    "CYS": (
        InternalCoordinate("SG", "CB", 1.808, 113.9, -65, "", "chi1"),
        InternalCoordinate("HG", "SG", 1.34, 96.0, 180, "", "chi2"),
    ),
    "GLN": (
        InternalCoordinate("CG", "CB", 1.523, 113.9, -65, "HG2 HG3", "chi1"),
        InternalCoordinate("CD", "CG", 1.518, 112.7, 180, "", "chi2"),
        InternalCoordinate("OE1", "CD", 1.234, 120.9, -20, "", "chi3"),
        InternalCoordinate("NE2", "CD", 1.328, 116.4, 160, "HE21 HE22"),
    ),
    "GLU": (
        InternalCoordinate("CG", "CB", 1.522, 113.9, -65, "HG2 HG3", "chi1"),
        InternalCoordinate("CD", "CG", 1.522, 113.3, 180, "", "chi2"),
        InternalCoordinate("OE1", "CD", 1.252, 119.0, -10, "", "chi3"),
        InternalCoordinate("OE2", "CD", 1.252, 118.1, 170),
        InternalCoordinate("HE2", "OE2", 0.97, 110.0, 180),
    ),
    "GLY": (),
    "HIS": (
        InternalCoordinate("CG", "CB", 1.496, 113.6, -65, "", "chi1"),
        InternalCoordinate("ND1", "CG", 1.378, 122.6, -70, "HD1", "chi2"),
        InternalCoordinate("CD2", "CG", 1.355, 131.2, 110, "HD2"),
        InternalCoordinate("CE1", "ND1", 1.323, 109.2, 180, "HE1"),
        InternalCoordinate("NE2", "CD2", 1.374, 107.2, 180, "HE2"),
    ),
    "ILE": (
        InternalCoordinate("CG1", "CB", 1.533, 110.4, -62, "HG12 HG13", "chi1"),
        InternalCoordinate("CG2", "CB", 1.531, 110.7, -62 - 123.2, "HG21 HG22 HG23"),
        InternalCoordinate("CD1", "CG1", 1.520, 114.0, 170, "HD11 HD12 HD13", "chi2"),
    ),
    "LEU": (
        InternalCoordinate("CG", "CB", 1.530, 116.3, -65, "HG", "chi1"),
        InternalCoordinate("CD1", "CG", 1.524, 110.4, 175, "HD11 HD12 HD13", "chi2"),
        InternalCoordinate("CD2", "CG", 1.524, 110.6, 175 + 122.9, "HD21 HD22 HD23"),
    ),
    "LYS": (
        InternalCoordinate("CG", "CB", 1.522, 114.0, -65, "HG2 HG3", "chi1"),
        InternalCoordinate("CD", "CG", 1.524, 111.6, 180, "HD2 HD3", "chi2"),
        InternalCoordinate("CE", "CD", 1.522, 111.6, 180, "HE2 HE3", "chi3"),
        InternalCoordinate("NZ", "CE", 1.493, 111.8, 180, "HZ1 HZ2 HZ3", "chi4"),
    ),
    "MET": (
        InternalCoordinate("CG", "CB", 1.521, 113.9, -65, "HG2 HG3", "chi1"),
        InternalCoordinate("SD", "CG", 1.806, 112.7, 180, "", "chi2"),
        InternalCoordinate("CE", "SD", 1.786, 100.6, 75, "HE1 HE2 HE3", "chi3"),
    ),
    "PHE": (
        InternalCoordinate("CG", "CB", 1.504, 113.8, -65, "", "chi1"),
        InternalCoordinate("CD1", "CG", 1.389, 120.6, 95, "HD1", "chi2"),
        InternalCoordinate("CD2", "CG", 1.389, 120.6, -85, "HD2"),
        InternalCoordinate("CE1", "CD1", 1.391, 120.8, 180, "HE1"),
        InternalCoordinate("CE2", "CD2", 1.391, 120.8, 180, "HE2"),
        InternalCoordinate("CZ", "CE1", 1.384, 119.64, 0, "HZ"),
    ),
    # The flat ring midway between the two puckers, which its torsion then bends. The angle at CB is
    # that of CG unfolded about CB–CD, and so is wider than the 104.3° of a puckered ring.
    "PRO": (
        InternalCoordinate("CG", "CB", 1.494, 111.1, 2, "HG2 HG3"),
        InternalCoordinate("CD", "CG", 1.506, 105.3, 0, "HD2 HD3"),
    ),
    "SER": (
        InternalCoordinate("OG", "CB", 1.417, 110.8, 62, "", "chi1"),
        InternalCoordinate("HG", "OG", 0.97, 109.0, 180, "", "chi2"),
    ),
    "THR": (
        InternalCoordinate("OG1", "CB", 1.432, 109.3, -60, "", "chi1"),
        InternalCoordinate("CG2", "CB", 1.525, 111.1, -60 - 120.6, "HG21 HG22 HG23"),
        InternalCoordinate("HG1", "OG1", 0.97, 109.0, 180, "", "chi2"),
    ),
    "TRP": (
        InternalCoordinate("CG", "CB", 1.499, 114.0, -65, "", "chi1"),
        InternalCoordinate("CD1", "CG", 1.368, 127.0, 100, "HD1", "chi2"),
        InternalCoordinate("CD2", "CG", 1.433, 126.6, -80),
        InternalCoordinate("NE1", "CD1", 1.375, 110.1, 180, "HE1"),
        InternalCoordinate("CE2", "CD2", 1.413, 107.2, 180),
        InternalCoordinate("CE3", "CD2", 1.401, 133.9, 0, "HE3"),
        InternalCoordinate("CZ2", "CE2", 1.397, 122.4, 180, "HZ2"),
        InternalCoordinate("CH2", "CZ2", 1.372, 117.5, 0, "HH2"),
        InternalCoordinate("CZ3", "CH2", 1.404, 121.5, 0, "HZ3"),
    ),
    "TYR": (
        InternalCoordinate("CG", "CB", 1.511, 113.7, -65, "", "chi1"),
        InternalCoordinate("CD1", "CG", 1.392, 120.9, 95, "HD1", "chi2"),
        InternalCoordinate("CD2", "CG", 1.392, 120.9, -85, "HD2"),
        InternalCoordinate("CE1", "CD1", 1.389, 121.1, 180, "HE1"),
        InternalCoordinate("CE2", "CD2", 1.389, 121.1, 180, "HE2"),
        InternalCoordinate("CZ", "CE1", 1.382, 119.6, 0),
        InternalCoordinate("OH", "CZ", 1.377, 119.8, 180),
        InternalCoordinate("HH", "OH", 0.97, 110.0, 180, "", "chi6"),
    ),
    "VAL": (
        InternalCoordinate("CG1", "CB", 1.527, 110.8, 175, "HG11 HG12 HG13", "chi1"),
        InternalCoordinate("CG2", "CB", 1.526, 110.5, 175 + 122.9, "HG21 HG22 HG23"),
    ),
}

RING_BONDS = {
    "HIS": (("CE1", "NE2"),),
    "PHE": (("CE2", "CZ"),),
    "PRO": (("CD", "N"),),
    "TRP": (("NE1", "CE2"), ("CE3", "CZ3")),
    "TYR": (("CE2", "CZ"),),
}

# Absent unless asked for: the acids are charged, and histidine is neutral with HD1, as in NEF.
OPTIONAL_PROTONS = {"ASP": ("HD2",), "GLU": ("HE2",), "HIS": ("HE2",)}
