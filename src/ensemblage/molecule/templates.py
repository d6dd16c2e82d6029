"""One residue in standard geometry, as its neighbours in the chain shape it."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from ensemblage.molecule import hydrogens
from ensemblage.molecule.measure import Vector, frame, place
from ensemblage.molecule.survey import (
    BACKBONES,
    BETA_HYDROGENS,
    OPTIONAL_PROTONS,
    RING_BONDS,
    SIDE_CHAINS,
    Site,
)

Peptide = Literal["trans", "cis"] | None
Pairing = tuple[Literal["prochiral", "ring"], tuple[str, ...], tuple[str, ...]]


class Template(NamedTuple):
    """Names that start with - or + are atoms of the previous or next residue."""

    elements: dict[str, str]
    """The residue's own atoms, in order."""
    coordinates: Vector
    """The previous carbonyl carbon is the origin, and the axes are those of its peptide bond."""
    exit: tuple[Vector, Vector]
    """The origin and axes of the next residue."""
    bonds: list[tuple[str, str]]
    torsions: list[tuple[str, tuple[str, ...]]]
    pairings: list[Pairing]


def _sites(name: str, before: Peptide, after: Peptide) -> list[Site]:
    shape = BACKBONES[name]
    phi, psi = (-65.0, 145.0) if name == "PRO" else (-120.0, 135.0)
    if name == "PRO":
        amide = "" if before else "H2 H3"
    else:
        amide = "H" if before else "H1 H2 H3"
    c_n_ca, omega = (127.0, 0.0) if before == "cis" else (shape.c_n_ca, 180.0)
    alpha = "HA2 HA3" if name == "GLY" else "HA"
    sites = [
        Site("N", "-C", shape.c_n, 116.7, 0, amide),
        Site("CA", "N", shape.n_ca, c_n_ca, omega, alpha, "omega" if before else ""),
        Site("C", "CA", shape.ca_c, shape.n_ca_c, phi, "", "phi" if before else ""),
    ]
    if after:
        sites.append(Site("O", "C", 1.233, shape.ca_c_o, psi + 180))
    else:
        sites.append(Site("O", "C", 1.25, 117.5, psi + 180))
    if name != "GLY":
        beta = BETA_HYDROGENS.get(name, "HB2 HB3")
        sites.append(Site("CB", "CA", shape.ca_cb, shape.n_ca_cb, phi - shape.beta_offset, beta))
    sites += SIDE_CHAINS[name]
    if after:
        sites.append(Site("+N", "C", 1.33, 119.0 if after == "cis" else 116.7, psi, "", "psi"))
    else:
        sites.append(Site("OXT", "C", 1.25, 117.5, psi, "", "psi"))
    return sites


@cache
def template(name: str, before: Peptide, after: Peptide) -> Template:
    sites = _sites(name, before, after)
    points = {"-CA": np.array([-0.45, 0.89, 0]), "-C": np.zeros(3)}
    points["N"] = np.array([sites[0].length, 0, 0])
    parents = {"-C": "-CA", "N": "-C"}
    torsions: list[tuple[str, tuple[str, ...]]] = []
    for site in sites[1:]:
        parents[site.name] = c = site.parent
        a, b = parents[parents[c]], parents[c]
        points[site.name] = place(points[a], points[b], points[c], *site[2:5])
        if site.torsion:
            torsions.append((site.torsion, (a, b, c, site.name)))
    bonds = [(site.parent, site.name) for site in sites[0 if before else 1 :]]
    bonds += RING_BONDS.get(name, ())
    elements = {site.name: site.name[0] for site in sites if site.name != "+N"}
    neighbours: dict[str, list[str]] = {atom: [] for atom in points}
    for first, second in bonds:
        neighbours[first].append(second)
        neighbours[second].append(first)
    pairings: list[Pairing] = []
    for site in sites:
        names = site.hydrogens.split()
        if not names:
            continue
        around, length = neighbours[site.name], hydrogens.BOND_LENGTHS[elements[site.name]]
        if len(around) == 1:
            behind = next(atom for atom in neighbours[around[0]] if atom != site.name)
            path = [points[behind], points[around[0]], points[site.name]]
            placed = hydrogens.terminal(path, len(names), length, len(names) == 2)
        else:
            heavy = [points[atom] for atom in around]
            placed = hydrogens.between(points[site.name], heavy, len(names), length)
        points.update(zip(names, placed, strict=True))
        elements.update(dict.fromkeys(names, "H"))
        bonds += [(site.name, atom) for atom in names]
        if len(names) == 2 and not site.name.startswith("NH"):
            pairings.append(("prochiral", (names[0],), (names[1],)))
    whole = {site.name: (site.name, *site.hydrogens.split()) for site in sites}
    twins = {"VAL": ("CG1", "CG2"), "LEU": ("CD1", "CD2"), "ARG": ("NH1", "NH2")}
    if name in twins:
        pairings.append(("prochiral", whole[twins[name][0]], whole[twins[name][1]]))
    if name in ("PHE", "TYR"):
        pairings.append(("ring", whole["CD1"] + whole["CE1"], whole["CD2"] + whole["CE2"]))
    if name == "PRO":
        torsions.append(("pucker", ("CA", "CB", "CD", "CG")))
        axes = frame(points["CA"], points["CB"], points["CD"])
        cos, sin = np.cos(np.radians(35)), np.sin(np.radians(35))
        turn = axes.T @ np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ axes
        for atom in whole["CG"]:
            points[atom] = points["CB"] + (points[atom] - points["CB"]) @ turn
    for atom in OPTIONAL_PROTONS.get(name, ()):
        del elements[atom]
        bonds = [bond for bond in bonds if atom not in bond]
    ahead = points["+N" if after else "OXT"]
    return Template(
        elements,
        np.array([points[atom] for atom in elements]),
        (points["C"], frame(points["CA"], points["C"], ahead)),
        [bond for bond in bonds if bond[1] != "+N"],
        torsions,
        pairings,
    )
