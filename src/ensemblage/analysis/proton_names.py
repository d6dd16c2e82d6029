"""Name the hydrogens and prochiral methyl groups of models by where they are.

Programs disagree on these names, and files break their own rules; handedness does neither.
"""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from ensemblage.molecule.measure import lengths, unit
from ensemblage.molecule.molecule import Molecule

_LONGEST_BOND = 2.0  # Å. Longer ones in the standard conformation are links that are still open.
_LONGEST_PROTON_BOND = 1.45  # Å, a little over S–H.

Coordinates = NDArray[np.float64]


def name_by_geometry(
    molecule: Molecule, coordinates: Coordinates, protons: Mapping[int, NDArray[np.floating]]
) -> int:
    """Fill in the hydrogens of (models, atoms, 3), and return how many had to be built.

    `protons` holds for each residue the positions (models, any number, 3) that the models have.
    """
    heavy: list[list[int]] = [[] for _ in molecule.atom_names]
    light: list[list[int]] = [[] for _ in molecule.atom_names]
    known = np.isfinite(coordinates[0, :, 0])
    closed = lengths(molecule.coordinates, molecule.bonds) < _LONGEST_BOND
    for bond in molecule.bonds[closed].tolist():
        for atom, other in (bond, bond[::-1]):
            (light if molecule.elements[other] == "H" else heavy)[atom].append(other)
    _mend_branches(molecule, coordinates, heavy)
    built = 0
    for residue, given in protons.items():
        parents = [atom for atom in molecule.residue_atoms[residue].values() if known[atom]]
        if not parents:
            continue
        apart = np.linalg.norm(given[0, :, None] - coordinates[0, parents], axis=2)
        owners = np.where(apart.min(axis=1) < _LONGEST_PROTON_BOND, apart.argmin(axis=1), -1)
        for place, parent in enumerate(parents):
            around = [atom for atom in heavy[parent] if known[atom]]
            complete = len(around) == len(heavy[parent])
            if len(around) == 1:
                around += [atom for atom in heavy[around[0]] if atom != parent and known[atom]]
            if not light[parent] or len(around) < 2:
                continue
            found = given[:, owners == place][:, :3]
            if complete or found.size:
                path = [parent, *around[:2]]
                offsets = molecule.coordinates[light[parent]] - molecule.coordinates[parent]
                local = offsets @ _axes(molecule.coordinates[path]).T
                ideal = coordinates[:, parent, None] + local @ _axes(coordinates[:, path])
                coordinates[:, light[parent]] = _nearest(ideal, found)
                built += max(len(light[parent]) - found.shape[1], 0)
    return built


def _axes(points: Coordinates) -> Coordinates:
    """Return axes as rows, from an atom and two others. The first bisects their angle."""
    first, second = (unit(points[..., k, :] - points[..., 0, :]) for k in (1, 2))
    x, y = unit(first + second), unit(first - second)
    return np.stack([x, y, np.cross(x, y)], axis=-2)


def _nearest(ideal: Coordinates, found: NDArray[np.floating]) -> Coordinates:
    """Replace ideal positions by the found ones, paired off in each model as closely as can be."""
    wanted, have = ideal.shape[1], found.shape[1]
    if not have:
        return ideal
    # Indices past the found ones leave a place ideal.
    orders = np.array(list(permutations(range(max(wanted, have)), wanted)))
    options = np.where((orders < have)[..., None], found[:, orders % have], ideal[:, None])
    best = np.square(options - ideal[:, None]).sum(axis=(2, 3)).argmin(axis=1)
    return options[np.arange(len(ideal)), best]


def _mend_branches(molecule: Molecule, coordinates: Coordinates, heavy: list[list[int]]) -> None:
    """Exchange the methyl carbons of valine and leucine where their names have the wrong hand."""
    for kind, (first, *_), (second, *_) in molecule.pairings:
        if kind != "prochiral" or molecule.elements[first] != "C" or len(heavy[first]) != 1:
            continue
        (centre,) = heavy[first]
        arms = [first, second, *(atom for atom in heavy[centre] if atom not in (first, second))][:3]
        with np.errstate(invalid="ignore"):
            hands = [
                np.linalg.det(points[..., arms, :] - points[..., [centre], :])
                for points in (molecule.coordinates, coordinates)
            ]
        wrong = np.flatnonzero(hands[0] * hands[1] < 0)[:, None]
        coordinates[wrong, [first, second]] = coordinates[wrong, [second, first]]
