"""One residue in standard geometry, as its protonation, neighbours and links shape it."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.molecule import hydrogens
from ensemblage.molecule.amino_acid_geometry import ROTOR, InternalCoordinate
from ensemblage.molecule.components import CAPS, METALS
from ensemblage.molecule.measure import Vector, frame
from ensemblage.molecule.modified import residue_topology
from ensemblage.molecule.residue_builder import (
    ResidueBuilder,
    SwappableNames,
    TorsionAtoms,
    find_swappable_pairs,
    find_torsions,
    place_atoms,
    place_hydrogens,
    pucker_ring,
)
from ensemblage.molecule.residue_topology import ResidueTopology, standard_topology

End = Literal["trans", "cis", "open", "free"]
"""A peptide bond; the shape of one whose other half is not in the tree; or a charged terminus."""
JOINED = ("trans", "cis")

PEPTIDE_ANGLE = 116.7  # degrees, CA–C–N
# Degrees, CA–C–N and C–N–CA: a cis peptide opens both to part its α carbons.
CIS_ANGLES = 119.0, 127.0
PUCKER = 35.0  # degrees that proline's CG lies out of the plane of its ring
_EXTENDED_PSI = 135.0


class ResidueVariant(NamedTuple):
    """All that decides a residue's atoms and geometry."""

    name: str
    before: End
    after: End
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    linked: frozenset[str] = frozenset()
    """Atoms that make room for a covalent link."""
    coordinating: frozenset[str] = frozenset()
    """Atoms that make room for a metal."""


class Template(NamedTuple):
    """Names that start with - or + are atoms of the previous or next residue."""

    elements: dict[str, str]
    """The residue's own atoms, in order."""
    coordinates: Vector
    """The previous carbonyl carbon is the origin, and the axes are those of its peptide bond."""
    exit: tuple[Vector, Vector]
    """The origin and axes of the next residue."""
    bonds: list[tuple[str, str]]
    torsions: list[TorsionAtoms]
    pairings: list[SwappableNames]
    parent: str | None = None
    mirrored: bool = False


@lru_cache(maxsize=1024)
def template(variant: ResidueVariant) -> Template:
    if variant.name in METALS:
        return Template(
            {variant.name: variant.name}, np.zeros((1, 3)), (np.zeros(3), np.eye(3)), [], [], []
        )
    if variant.name in CAPS:
        topology, z_matrix = standard_topology("GLY")._replace(parent=None), _cap_z_matrix(variant)
    else:
        topology = residue_topology(variant.name)
        z_matrix = _z_matrix(topology, variant)
    builder = place_atoms(z_matrix, topology)
    if variant.before == "free":
        builder.remove("-C")
        builder.remove("-N")
    place_hydrogens(builder, z_matrix)
    if topology.puckers:
        pucker_ring(builder, -PUCKER if topology.mirrored else PUCKER)
    _protonate(builder, topology, variant)
    for atom in sorted(variant.linked | variant.coordinating):
        _make_room(builder, atom, variant)
    origin, axes = np.zeros(3), np.eye(3)
    if variant.after in JOINED:
        alpha = "CH3" if variant.name == "ACE" else "CA"
        origin = builder.points["C"]
        axes = frame(builder.points[alpha], origin, builder.points["+N"])
    present = set(builder.elements)
    present |= {"-CA", "-C"} if variant.before in JOINED else set()
    present |= {"+N"} if variant.after in JOINED else set()
    return Template(
        builder.elements,
        np.array([builder.points[atom] for atom in builder.elements]),
        (origin, axes),
        [bond for bond in builder.bonds if bond[0] in present and bond[1] in builder.elements],
        find_torsions(builder, present),
        find_swappable_pairs(builder),
        topology.parent,
        topology.mirrored,
    )


def _z_matrix(topology: ResidueTopology, variant: ResidueVariant) -> list[InternalCoordinate]:
    shape, psi = topology.backbone, _EXTENDED_PSI
    in_ring = any("N" in bond for bond in topology.rings)
    on_nitrogen = [row.name for row in topology.z_matrix if row.parent == "N"]
    on_nitrogen += [first for first, second in topology.rings if second == "N"]
    acylated = any(
        s.parent in on_nitrogen and s.element == "O" and s.length < 1.3 for s in topology.z_matrix
    )
    if variant.before != "free":
        amide = "" if on_nitrogen else "H"
    else:
        amide = "H" if acylated else "H2 H3" if on_nitrogen else "H1 H2 H3"
    # Some side chains in the dictionary have taken these names.
    taken = {name for row in topology.z_matrix for name in (row.name, *row.hydrogens.split())}
    taken.update(topology.alpha_hydrogens.split())
    if taken.intersection(amide.split()):
        amide = amide.replace("H", "HT")
    c_n_ca, omega = (CIS_ANGLES[1], 0.0) if variant.before == "cis" else (shape.c_n_ca, 180.0)
    # Any ring through N but proline's has no prior to hold its nitrogen planar, so it is rigid.
    phi_turns = variant.before != "free" and (
        not in_ring or (topology.puckers and topology.parent == "PRO")
    )
    z_matrix = [
        InternalCoordinate("N", "-C", shape.c_n, PEPTIDE_ANGLE, 0, amide),
        InternalCoordinate("CA", "N", shape.n_ca, c_n_ca, omega, topology.alpha_hydrogens, "omega"),
        InternalCoordinate(
            "C", "CA", shape.ca_c, shape.n_ca_c, topology.phi, "", "phi" if phi_turns else ""
        ),
    ]
    free = variant.after == "free"
    z_matrix.append(
        InternalCoordinate("O", "C", *((1.25, 117.5) if free else (1.233, shape.ca_c_o)), psi + 180)
    )
    for row in topology.z_matrix:
        if row.parent == "N":
            row = row._replace(angle=180 - c_n_ca / 2, dihedral=row.dihedral + omega)
        z_matrix.append(row)
    if free:
        return [
            *z_matrix,
            InternalCoordinate("OXT", "C", 1.25, 117.5, psi, "", "psi"),
            InternalCoordinate("HXT", "OXT", 0.97, 110, 180),
        ]
    return [*z_matrix, _next_nitrogen(variant, psi)._replace(torsion="psi")]


def _next_nitrogen(variant: ResidueVariant, dihedral: float) -> InternalCoordinate:
    return InternalCoordinate(
        "+N", "C", 1.33, CIS_ANGLES[0] if variant.after == "cis" else PEPTIDE_ANGLE, dihedral
    )


def _cap_z_matrix(variant: ResidueVariant) -> list[InternalCoordinate]:
    """Pieces of a glycine. The acetyl group hangs from a nitrogen that is no atom."""
    if variant.name == "ACE":
        return [
            InternalCoordinate("-N", "-C", 1.33, PEPTIDE_ANGLE, 0),
            InternalCoordinate("CH3", "-N", 1.46, 121.5, 180, "H1 H2 H3"),
            InternalCoordinate("C", "CH3", 1.51, 111.0, 180),
            InternalCoordinate("O", "C", 1.233, 121.0, 0),
            _next_nitrogen(variant, 180),
        ]
    if variant.name == "NH2":
        return [InternalCoordinate("N", "-C", 1.328, PEPTIDE_ANGLE, 0, "HN1 HN2")]
    return [
        InternalCoordinate("N", "-C", 1.33, PEPTIDE_ANGLE, 0, "HN1"),
        InternalCoordinate(
            "C", "N", 1.455, 121.5, 0 if variant.before == "cis" else 180, "H1 H2 H3", "omega"
        ),
    ]


def _protonate(builder: ResidueBuilder, topology: ResidueTopology, variant: ResidueVariant) -> None:
    if unknown := sorted(variant.added - set(builder.elements)):
        raise InputError(f"cannot add atom {unknown[0]}")
    added = variant.added
    if topology.parent == "HIS" and "ND1" in variant.linked | variant.coordinating:
        added |= {"HE2"}  # The ring's proton moves to the free nitrogen.
    for atom in {*topology.optional, "HXT"} - added:
        builder.remove(atom)
    for atom in sorted(variant.removed):
        if atom not in builder.elements:
            if atom.startswith("H") or atom == "OXT":
                continue  # Already gone, as a terminal atom is within a chain.
            raise InputError(f"cannot remove atom {atom}, which it does not have")
        if len(builder.heavy(atom)) > 1 or atom in ("N", "O"):
            raise InputError(f"cannot remove atom {atom}, which holds the residue together")
        builder.remove(atom)


def _make_room(builder: ResidueBuilder, atom: str, variant: ResidueVariant) -> None:
    """Take away what a new bond to this atom displaces, unless the variant already lacks it."""
    if builder.elements.get(atom, "H") == "H":
        raise InputError(f"has no heavy atom {atom} to link")
    if (atom == "N" and variant.before == "open") or (atom == "C" and variant.after == "open"):
        return
    element, protons = builder.elements[atom], builder.protons(atom)
    ends = [
        o
        for o in builder.heavy(atom)
        if builder.elements.get(o) in ("N", "O") and len(builder.heavy(o)) == 1
    ]
    near = [
        gone for gone in variant.removed if gone in builder.points and gone not in builder.elements
    ]
    vacant = any(np.linalg.norm(builder.points[gone] - builder.points[atom]) < 1.6 for gone in near)
    if (
        element == "N"
        and len(protons) > 1
        and atom in variant.linked
        and len(builder.heavy(atom)) == 1
    ):
        # An amine becomes an amide, with one proton in its plane.
        path = [builder.points[other] for other in builder.path_to(atom)]
        builder.points[protons[0]] = hydrogens.terminal(path, 1, hydrogens.BOND_LENGTHS["N"], True)[
            0
        ]
        leaving = protons[1:]
    elif vacant:
        leaving = []
    elif element == "C" and not protons:
        if len(ends) < 2:
            raise InputError(f"has no room for another bond at {atom}")
        leaving = ends[-1:]  # An acid or amide becomes a carbonyl.
    else:
        leaving = protons[-1:]
    for gone in leaving:
        builder.remove(gone)
    if (protons := builder.protons(atom)) and len(builder.heavy(atom)) == 1:
        builder.torsions.append((ROTOR, (*builder.path_to(atom), protons[0])))
