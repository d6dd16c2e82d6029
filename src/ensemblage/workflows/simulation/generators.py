"""Data of every type from coordinates, with exactly the errors that the likelihoods assume.

What is observed never depends on the noise, and no noisy value is clipped. Choosing NOEs by their
noisy distance instead would keep the errors that shorten, and so bias both σ and the calibration.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import special
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ensemblage.model.couplings import karplus
from ensemblage.model.observations import (
    Couplings,
    Dihedrals,
    DipolarCouplings,
    Distances,
    Indices,
    Values,
)
from ensemblage.molecule.measure import dihedrals, lengths, unit
from ensemblage.molecule.molecule import Molecule

Protons = tuple[int, ...]

BOUND_MARGIN = 2.0
"""Standard deviations by which an upper bound exceeds the noisy distance: 2.3% are violated."""

_SLOWLY_EXCHANGING = ("H", "HD21", "HD22", "HE21", "HE22", "HN1", "HN2")
_SLOWLY_EXCHANGING_IN = (("ARG", "HE"), ("TRP", "HE1"))


def resonances(molecule: Molecule) -> list[Protons]:
    """Group the protons that give one signal: a methyl, or the two sides of a flipping ring.

    Hydroxyl, thiol, amine, guanidinium and imidazole protons exchange with water too fast to see.
    """
    groups: dict[object, list[int]] = defaultdict(list)
    carriers = _carriers(molecule)
    counts = np.bincount(list(carriers.values()))
    opposite = {
        atom: pair
        for kind, first, second in molecule.pairings
        for pair in zip(first, second, strict=True)
        for atom in pair
        if kind == "ring"
    }
    for proton, carrier in sorted(carriers.items()):
        name, parent = molecule.atom_names[proton], molecule.parents[molecule.residue_of[proton]]
        slow = name in _SLOWLY_EXCHANGING or (parent, name) in _SLOWLY_EXCHANGING_IN
        if molecule.elements[carrier] == "C" or (molecule.elements[carrier] == "N" and slow):
            groups[carrier if counts[carrier] == 3 else opposite.get(proton, proton)].append(proton)
    return [tuple(group) for group in groups.values()]


def _carriers(molecule: Molecule) -> dict[int, int]:
    both_ways = np.vstack([molecule.bonds, molecule.bonds[:, ::-1]]).tolist()
    return {atom: other for atom, other in both_ways if molecule.elements[atom] == "H"}


def contacts(molecule: Molecule, points: Values, cutoff: float) -> list[tuple[Protons, Protons]]:
    """List the pairs of signals whose r⁻⁶-summed distance is within `cutoff`.

    Pairs that no torsion can move say nothing of the structure and are left out, as are those with
    an atom whose position is NaN.
    """
    groups = [each for each in resonances(molecule) if np.isfinite(points[list(each)]).all()]
    protons = np.array([proton for group in groups for proton in group], np.intp)
    owner = np.repeat(np.arange(len(groups)), [*map(len, groups)])
    # A sum over two methyls, nine pairs, can be this much shorter than the nearest of them.
    near = KDTree(points[protons]).query_pairs(cutoff * 9 ** (1 / 6), output_type="ndarray")
    found = [
        (groups[first], groups[second])
        for first, second in np.unique(np.sort(owner[near]), axis=0).tolist()
        if molecule.group_of[groups[first][0]] != molecule.group_of[groups[second][0]]
    ]
    distances = summed_distances(points, *_laid_out(found))
    return [pair for pair, distance in zip(found, distances, strict=True) if distance <= cutoff]


def _laid_out(signals: Sequence[tuple[Protons, Protons]]) -> tuple[Indices, Indices]:
    pairs = np.array([pair for ends in signals for pair in product(*ends)], np.int32).reshape(-1, 2)
    return pairs, np.cumsum([0, *(len(a) * len(b) for a, b in signals)], dtype=np.int32)


def summed_distances(points: Values, pairs: Indices, starts: Indices) -> Values:
    return np.add.reduceat(lengths(points, pairs) ** -6, starts[:-1]) ** (-1 / 6)


def _labelled(name: str, count: int) -> tuple[str, tuple[str, ...], Values]:
    return name, tuple(f"{name} {number + 1}" for number in range(count)), np.ones(count)


def noes(
    points: Values,
    signals: Sequence[tuple[Protons, Protons]],
    sigma: float,
    calibration: float,
    rng: np.random.Generator,
) -> Distances:
    """Return distances that are lognormal about `calibration` times the true ones."""
    pairs, starts = _laid_out(signals)
    errors = rng.lognormal(0, sigma, len(signals))
    target = calibration * summed_distances(points, pairs, starts) * errors
    none = np.full(len(signals), np.nan)
    labels = _labelled("simulated_noe", len(signals))
    return Distances(*labels, "target", pairs, starts, target, none, none)


def as_upper_bounds(data: Distances, sigma: float) -> Distances:
    """Widen noisy distances into bounds, as a spectroscopist would, and forget the distances."""
    upper = data.target * np.exp(BOUND_MARGIN * sigma)
    return replace(data, model="bounds", upper=upper, target=np.full(len(data), np.nan))


def as_intensities(data: Distances, unit: float = 1e6) -> Distances:
    """Convert distances to `unit` · d⁻⁶, whose σ is six times theirs."""
    return replace(data, model="intensity", target=unit * data.target**-6)


def dihedral_ranges(
    points: Values, atoms: Indices, half_width: float, sigma: float, rng: np.random.Generator
) -> Dihedrals:
    """Return ranges that miss the true angles by von Mises shoulders. Angles are in radians."""
    share = 1 - half_width / np.pi
    kappa = (share / sigma) ** 2
    shoulders = share * rng.vonmises(0, kappa, len(atoms))
    shoulder_area = 2 * np.pi * share * special.i0e(kappa)
    inside = rng.random(len(atoms)) * (2 * half_width + shoulder_area) < 2 * half_width
    flat = rng.uniform(-half_width, half_width, len(atoms))
    centre = dihedrals(points, atoms) + np.where(
        inside, flat, shoulders + np.sign(shoulders) * half_width
    )
    centre = (centre + np.pi) % (2 * np.pi) - np.pi
    labels = _labelled("simulated_dihedral", len(atoms))
    return Dihedrals(*labels, atoms, centre, np.full(len(atoms), half_width))


def scalar_couplings(
    points: Values,
    atoms: Indices,
    coefficients: Sequence[float],
    sigma: float,
    rng: np.random.Generator,
    phase: float = 0.0,
) -> Couplings:
    """Return couplings in Hz about the Karplus curve (A, B, C) of the dihedral plus `phase`."""
    value = rng.normal(karplus(dihedrals(points, atoms) + phase, *coefficients), sigma)
    return Couplings(*_labelled("simulated_j", len(atoms)), atoms, value)


def random_tensor(axial: float, rhombicity: float, rng: np.random.Generator) -> Values:
    """Return an alignment tensor in Hz with this Da and R, in a uniformly random orientation."""
    axes = Rotation.from_quat(rng.standard_normal(4)).as_matrix()
    return axes * (axial * np.array([1.5 * rhombicity - 1, -1.5 * rhombicity - 1, 2])) @ axes.T


def dipolar_couplings(
    points: Values,
    atoms: Indices,
    tensor: Values,
    sigma: float,
    rng: np.random.Generator,
    medium: str = "simulated_rdc",
) -> DipolarCouplings:
    """Return couplings in Hz about uᵀSu, for pairs of one bond type and so of one length."""
    bonds = unit(points[atoms[:, 0]] - points[atoms[:, 1]])
    value = np.vecdot(bonds @ tensor, bonds) + rng.normal(0, sigma, len(atoms))
    return DipolarCouplings(*_labelled(medium, len(atoms)), medium, atoms, value)


def named_atoms(molecule: Molecule, names: str) -> Indices:
    """Return the atoms of every residue that has them all, as in "H N CA HA" or "-C N"."""
    bonded = {frozenset(bond) for bond in molecule.bonds.tolist()}
    found = []
    for index, atoms in enumerate(molecule.residue_atoms):
        before = molecule.residue_atoms[index - 1]
        if frozenset((before.get("C"), atoms.get("N"))) in bonded:
            atoms = atoms | {f"-{name}": atom for name, atom in before.items()}
        if all(name in atoms for name in names.split()):
            found.append([atoms[name] for name in names.split()])
    return np.array(found, np.int32).reshape(-1, len(names.split()))
