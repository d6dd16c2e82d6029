"""One residue in standard geometry, as its protonation, neighbours and links shape it."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.molecule import hydrogens
from ensemblage.molecule.amino_acid_geometry import ROTOR, InternalCoordinate
from ensemblage.molecule.components import CAPS, METALS
from ensemblage.molecule.measure import Vector, frame
from ensemblage.molecule.modified import blueprint
from ensemblage.molecule.residue_builder import (
    Hinge,
    Pairing,
    ResidueBuilder,
    find_hinges,
    find_pairings,
    fold_ring,
    place_hydrogens,
    place_sites,
)
from ensemblage.molecule.residue_topology import ResidueTopology, standard_blueprint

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
    torsions: list[Hinge]
    pairings: list[Pairing]
    parent: str | None = None
    mirrored: bool = False


@lru_cache(maxsize=1024)
def template(form: ResidueVariant) -> Template:
    if form.name in METALS:
        return Template(
            {form.name: form.name}, np.zeros((1, 3)), (np.zeros(3), np.eye(3)), [], [], []
        )
    plan = (
        standard_blueprint("GLY")._replace(parent=None)
        if form.name in CAPS
        else blueprint(form.name)
    )
    sites = _cap_sites(form) if form.name in CAPS else _sites(plan, form)
    draft = place_sites(sites, plan)
    if form.before == "free":
        draft.remove("-C")
        draft.remove("-N")
    place_hydrogens(draft, sites)
    if plan.puckers:
        fold_ring(draft, -PUCKER if plan.mirrored else PUCKER)
    _protonate(draft, plan, form)
    for atom in sorted(form.linked | form.coordinating):
        _make_room(draft, atom, form)
    origin, axes = np.zeros(3), np.eye(3)
    if form.after in JOINED:
        alpha = "CH3" if form.name == "ACE" else "CA"
        origin = draft.points["C"]
        axes = frame(draft.points[alpha], origin, draft.points["+N"])
    present = set(draft.elements)
    present |= {"-CA", "-C"} if form.before in JOINED else set()
    present |= {"+N"} if form.after in JOINED else set()
    return Template(
        draft.elements,
        np.array([draft.points[atom] for atom in draft.elements]),
        (origin, axes),
        [bond for bond in draft.bonds if bond[0] in present and bond[1] in draft.elements],
        find_hinges(draft, present),
        find_pairings(draft),
        plan.parent,
        plan.mirrored,
    )


def _sites(plan: ResidueTopology, form: ResidueVariant) -> list[InternalCoordinate]:
    shape, psi = plan.backbone, _EXTENDED_PSI
    in_ring = any("N" in bond for bond in plan.rings)
    on_nitrogen = [site.name for site in plan.sites if site.parent == "N"]
    on_nitrogen += [first for first, second in plan.rings if second == "N"]
    acylated = any(
        s.parent in on_nitrogen and s.element == "O" and s.length < 1.3 for s in plan.sites
    )
    if form.before != "free":
        amide = "" if on_nitrogen else "H"
    else:
        amide = "H" if acylated else "H2 H3" if on_nitrogen else "H1 H2 H3"
    # Some side chains in the dictionary have taken these names.
    taken = {name for site in plan.sites for name in (site.name, *site.hydrogens.split())}
    taken.update(plan.alpha_hydrogens.split())
    if taken.intersection(amide.split()):
        amide = amide.replace("H", "HT")
    c_n_ca, omega = (CIS_ANGLES[1], 0.0) if form.before == "cis" else (shape.c_n_ca, 180.0)
    # Any ring through N but proline's has no prior to hold its nitrogen planar, so it is rigid.
    phi_turns = form.before != "free" and (not in_ring or (plan.puckers and plan.parent == "PRO"))
    sites = [
        InternalCoordinate("N", "-C", shape.c_n, PEPTIDE_ANGLE, 0, amide),
        InternalCoordinate("CA", "N", shape.n_ca, c_n_ca, omega, plan.alpha_hydrogens, "omega"),
        InternalCoordinate(
            "C", "CA", shape.ca_c, shape.n_ca_c, plan.phi, "", "phi" if phi_turns else ""
        ),
    ]
    free = form.after == "free"
    sites.append(
        InternalCoordinate("O", "C", *((1.25, 117.5) if free else (1.233, shape.ca_c_o)), psi + 180)
    )
    for site in plan.sites:
        if site.parent == "N":
            site = site._replace(angle=180 - c_n_ca / 2, dihedral=site.dihedral + omega)
        sites.append(site)
    if free:
        return [
            *sites,
            InternalCoordinate("OXT", "C", 1.25, 117.5, psi, "", "psi"),
            InternalCoordinate("HXT", "OXT", 0.97, 110, 180),
        ]
    return [*sites, _next_nitrogen(form, psi)._replace(torsion="psi")]


def _next_nitrogen(form: ResidueVariant, dihedral: float) -> InternalCoordinate:
    return InternalCoordinate(
        "+N", "C", 1.33, CIS_ANGLES[0] if form.after == "cis" else PEPTIDE_ANGLE, dihedral
    )


def _cap_sites(form: ResidueVariant) -> list[InternalCoordinate]:
    """Pieces of a glycine. The acetyl group hangs from a nitrogen that is no atom."""
    if form.name == "ACE":
        return [
            InternalCoordinate("-N", "-C", 1.33, PEPTIDE_ANGLE, 0),
            InternalCoordinate("CH3", "-N", 1.46, 121.5, 180, "H1 H2 H3"),
            InternalCoordinate("C", "CH3", 1.51, 111.0, 180),
            InternalCoordinate("O", "C", 1.233, 121.0, 0),
            _next_nitrogen(form, 180),
        ]
    if form.name == "NH2":
        return [InternalCoordinate("N", "-C", 1.328, PEPTIDE_ANGLE, 0, "HN1 HN2")]
    return [
        InternalCoordinate("N", "-C", 1.33, PEPTIDE_ANGLE, 0, "HN1"),
        InternalCoordinate(
            "C", "N", 1.455, 121.5, 0 if form.before == "cis" else 180, "H1 H2 H3", "omega"
        ),
    ]


def _protonate(draft: ResidueBuilder, plan: ResidueTopology, form: ResidueVariant) -> None:
    if unknown := sorted(form.added - set(draft.elements)):
        raise InputError(f"cannot add atom {unknown[0]}")
    added = form.added
    if plan.parent == "HIS" and "ND1" in form.linked | form.coordinating:
        added |= {"HE2"}  # The ring's proton moves to the free nitrogen.
    for atom in {*plan.optional, "HXT"} - added:
        draft.remove(atom)
    for atom in sorted(form.removed):
        if atom not in draft.elements:
            if atom.startswith("H") or atom == "OXT":
                continue  # Already gone, as a terminal atom is within a chain.
            raise InputError(f"cannot remove atom {atom}, which it does not have")
        if len(draft.heavy(atom)) > 1 or atom in ("N", "O"):
            raise InputError(f"cannot remove atom {atom}, which holds the residue together")
        draft.remove(atom)


def _make_room(draft: ResidueBuilder, atom: str, form: ResidueVariant) -> None:
    """Take away what a new bond to this atom displaces, unless the form already lacks it."""
    if draft.elements.get(atom, "H") == "H":
        raise InputError(f"has no heavy atom {atom} to link")
    if (atom == "N" and form.before == "open") or (atom == "C" and form.after == "open"):
        return
    element, protons = draft.elements[atom], draft.protons(atom)
    ends = [
        o
        for o in draft.heavy(atom)
        if draft.elements.get(o) in ("N", "O") and len(draft.heavy(o)) == 1
    ]
    near = [gone for gone in form.removed if gone in draft.points and gone not in draft.elements]
    vacant = any(np.linalg.norm(draft.points[gone] - draft.points[atom]) < 1.6 for gone in near)
    if element == "N" and len(protons) > 1 and atom in form.linked and len(draft.heavy(atom)) == 1:
        # An amine becomes an amide, with one proton in its plane.
        path = [draft.points[other] for other in draft.path_to(atom)]
        draft.points[protons[0]] = hydrogens.terminal(path, 1, hydrogens.BOND_LENGTHS["N"], True)[0]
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
        draft.remove(gone)
    if (protons := draft.protons(atom)) and len(draft.heavy(atom)) == 1:
        draft.torsions.append((ROTOR, (*draft.path_to(atom), protons[0])))
