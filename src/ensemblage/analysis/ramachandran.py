"""Backbone angles, rated by MolProbity's Top8000 contours (Williams et al. 2018).

parameters/trace_ramachandran.py traces the contours. They come from the same crystal structures as
the default torsion prior, so they do not judge a result made with that prior independently.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.molecule.measure import dihedrals
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymers import ramachandran_atoms

RATINGS = ("favoured", "allowed", "outlier")


class Ramachandran(NamedTuple):
    """Amino acids that have both angles. All but `residues` are (models, residues)."""

    residues: NDArray[np.intp]
    """Indices into the molecule's."""
    phi: Floats
    psi: Floats
    """In degrees. A D form is rated as its mirror image."""
    classes: NDArray[np.str_]
    """general, glycine, isoleucine_valine, pre_proline, trans_proline or cis_proline."""
    ratings: NDArray[np.intp]
    """Indices into RATINGS."""


@cache
def _regions() -> dict[str, Any]:
    return json.loads((files(__package__) / "ramachandran.json").read_bytes())["regions"]


def outlines(name: str, region: Literal["favoured", "allowed"]) -> list[Floats]:
    """Return closed lines of (φ, ψ) around a class's region. They reach a little beyond ±180°."""
    return [np.array(line) for line in _regions()[name][region]]


def _inside(lines: list[Floats], phi: Floats, psi: Floats) -> NDArray[np.bool_]:
    """A point is inside if an odd number of edges pass to its left."""
    order, crossings = np.argsort(psi), np.zeros(len(psi), int)
    starts, ends = np.vstack([x[:-1] for x in lines]), np.vstack([x[1:] for x in lines])
    spans = np.searchsorted(psi[order], np.sort([starts[:, 1], ends[:, 1]], axis=0)).T
    for edge in np.flatnonzero(spans[:, 0] < spans[:, 1]):
        (x, y), (across, up) = starts[edge], ends[edge] - starts[edge]
        level = order[slice(*spans[edge])]
        crossings[level] += x + (psi[level] - y) * across / up < phi[level]
    return crossings % 2 == 1


def rate(name: str, phi: Floats, psi: Floats) -> NDArray[np.intp]:
    """Return indices into RATINGS for angles from −180° to 180° of one class of residues."""
    favoured = _inside(outlines(name, "favoured"), phi, psi)
    return np.where(favoured, 0, 2 - _inside(outlines(name, "allowed"), phi, psi))


def ramachandran(molecule: Molecule, models: Floats) -> Ramachandran:
    """Measure and rate (models, atoms, 3)."""
    atoms, parents = ramachandran_atoms(molecule), molecule.parents
    residues = [index for index in atoms if parents[index]]
    paths = np.array([atoms[index] for index in residues], int).reshape(-1, 6)
    following = molecule.residue_of[paths[:, -1]]
    names = [_class(parents[i], parents[j]) for i, j in zip(residues, following, strict=True)]
    omega, phi, psi = (np.degrees(dihedrals(models, paths[:, i : i + 4])) for i in range(3))
    classes = np.tile(np.array(names, str), (len(models), 1))
    classes[(classes == "trans_proline") & (abs(omega) < 90)] = "cis_proline"
    hand = np.array([-1 if molecule.mirrored[index] else 1 for index in residues])
    ratings = np.zeros(classes.shape, np.intp)
    for name in np.unique(classes):
        chosen = classes == name
        ratings[chosen] = rate(name, (hand * phi)[chosen], (hand * psi)[chosen])
    return Ramachandran(np.array(residues, np.intp), phi, psi, classes, ratings)


def _class(parent: str | None, following: str | None) -> str:
    if parent in ("GLY", "PRO"):
        return "glycine" if parent == "GLY" else "trans_proline"
    if following == "PRO":
        return "pre_proline"
    return "isoleucine_valine" if parent in ("ILE", "VAL") else "general"
