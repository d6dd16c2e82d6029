"""The structure that data are simulated from: a model's own atoms, under IUPAC names.

Peptide bonds, disulfides and stereo names are all taken from the geometry, so it does not matter
which convention the file follows or what it declares.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from biotite.structure import AtomArray, filter_solvent, get_residue_count, residue_iter
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.formats.nmr.limits import MOST_RESIDUES, require_at_most
from ensemblage.molecule import hydrogens
from ensemblage.molecule.build import build_molecule, unsupported_reason
from ensemblage.molecule.measure import Vector, dihedrals
from ensemblage.molecule.molecule import Link, Molecule, Residue
from ensemblage.molecule.names import canonical_residue, select_atoms

# Å: each lies between the bond's length and the closest that unbonded atoms come.
_LONGEST_PEPTIDE_BOND = 2.0
_LONGEST_DISULFIDE = 2.5
_LONGEST_BOND_TO_HYDROGEN = 1.4
_CAPS = ("ACE", "NH2", "NME")
_ABSENT = np.full(3, np.nan)


@dataclass(frozen=True, eq=False)
class Truth:
    molecule: Molecule
    links: tuple[Link, ...]
    points: Vector
    """(atoms, 3) in Å; NaN for atoms that the model lacks and that cannot be built."""
    notes: tuple[str, ...]


def read_truth(path: Path, model_number: int = 1) -> Truth:
    """Take the protein chains of one model, and build the hydrogens that it lacks."""
    models = read_models(path)
    if not 1 <= model_number <= len(models):
        raise InputError(f"{path}: there is no model {model_number}; the file has {len(models)}")
    model = models[model_number - 1]
    model = model[~filter_solvent(model)]
    require_at_most(get_residue_count(model), MOST_RESIDUES, "residues", path)
    parts = list(residue_iter(model)) if len(model) else []
    kept = [atoms for atoms in parts if _is_protein(atoms)]
    if not kept:
        raise InputError(f"{path}: there are no amino acids with N, CA and C atoms")
    others = Counter(str(atoms.res_name[0]) for atoms in parts if not _is_protein(atoms))
    notes = [
        f"left out, as not whole amino acids: {count} {name}" for name, count in others.items()
    ]
    residues, links = _connect(kept)
    try:
        molecule = build_molecule(residues, links)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    points = np.full((len(molecule.atom_names), 3), np.nan)
    is_proton = np.array(molecule.elements) == "H"
    for index, atoms in enumerate(kept):
        for name, point in zip(atoms.atom_name.tolist(), atoms.coord, strict=True):
            found = select_atoms(molecule, index, name, "iupac")
            if found and len(found.atoms) == 1 and not is_proton[found.atoms[0]]:
                points[found.atoms[0]] = point
    names = np.array(molecule.atom_names)
    if lacking := np.count_nonzero(np.isnan(points[~is_proton & (names != "OXT"), 0])):
        notes.append(f"the model lacks {lacking} heavy atoms; no data depend on them")
    heavy: list[list[int]] = [[] for _ in names]
    protons: dict[int, list[int]] = defaultdict(list)
    for atom, other in np.vstack([molecule.bonds, molecule.bonds[:, ::-1]]).tolist():
        (protons if is_proton[other] else heavy)[atom].append(other)
    _name_branches(molecule, heavy, points)
    given = model.coord[np.isin(model.element, ("H", "D"))]
    if built := _place_protons(molecule, heavy, protons, given, points):
        notes.append(f"built {built} hydrogens on the model's heavy atoms")
    return Truth(molecule, tuple(links), points, tuple(notes))


def _is_protein(atoms: AtomArray) -> bool:
    name = canonical_residue(str(atoms.res_name[0])).name
    whole = name in _CAPS or {"N", "CA", "C"} <= set(atoms.atom_name)
    return whole and unsupported_reason(name) is None


def _point(atoms: AtomArray, name: str) -> Vector:
    return next(iter(atoms.coord[atoms.atom_name == name]), _ABSENT)


def _connect(parts: list[AtomArray]) -> tuple[list[Residue], list[Link]]:
    def bonded(before: int, after: int) -> bool:
        span = np.linalg.norm(_point(parts[before], "C") - _point(parts[after], "N"))
        return bool(span < _LONGEST_PEPTIDE_BOND)

    def is_cis(before: int, after: int) -> bool:
        path = ((before, "CA"), (before, "C"), (after, "N"), (after, "CA"))
        omega = dihedrals([_point(parts[index], name) for index, name in path], range(4))
        return bool(abs(omega[0]) < np.pi / 2)

    residues: list[Residue] = []
    chains: dict[str, list[int]] = defaultdict(list)
    for index, atoms in enumerate(parts):
        chain, form = str(atoms.chain_id[0]) or "A", canonical_residue(str(atoms.res_name[0]))
        follows = bool(residues) and residues[-1].chain == chain
        gap = follows and not bonded(index - 1, index)
        cis = follows and not gap and is_cis(index - 1, index)
        number, insertion = int(atoms.res_id[0]), str(atoms.ins_code[0])
        residues.append(Residue(chain, number, form.name, insertion, *form[1:3], cis, gap))
        chains[chain].append(index)
    links = []
    for first, last in ((each[0], each[-1]) for each in chains.values()):
        if bonded(last, first):
            links.append(Link(last, "C", first, "N"))
            residues[first] = replace(residues[first], cis=is_cis(last, first))
    sulfurs = [(i, _point(atoms, "SG")) for i, atoms in enumerate(parts) if "SG" in atoms.atom_name]
    for (first, here), (second, there) in combinations(sulfurs, 2):
        if np.linalg.norm(here - there) < _LONGEST_DISULFIDE:
            links.append(Link(first, "SG", second, "SG"))
    return residues, links


def _name_branches(molecule: Molecule, heavy: list[list[int]], points: Vector) -> None:
    """Exchange the methyl carbons of a valine or leucine that are named the wrong way round."""
    for kind, (first, *_), (second, *_) in molecule.pairings:
        if kind == "prochiral" and molecule.elements[first] == "C":
            centre = heavy[first][0]
            arms = heavy[centre][:3]
            standard, own = (each[arms] - each[centre] for each in (molecule.coordinates, points))
            if np.isfinite(own).all() and len(arms) == 3 and np.linalg.det(standard @ own) < 0:
                points[[first, second]] = points[[second, first]]


def _place_protons(
    molecule: Molecule,
    heavy: list[list[int]],
    protons: dict[int, list[int]],
    given: Vector,
    points: Vector,
) -> int:
    """Give each heavy atom the model's protons around it, or else build them. Count the built."""
    present = np.flatnonzero(np.isfinite(points[:, 0]))
    own = defaultdict(list)
    for point, distance, nearest in zip(given, *KDTree(points[present]).query(given), strict=True):
        if distance < _LONGEST_BOND_TO_HYDROGEN:
            own[present[nearest]].append(point)
    count = 0
    for carrier, atoms in protons.items():
        placed = _built(molecule, heavy, carrier, len(atoms), points)
        standard = _built(molecule, heavy, carrier, len(atoms), molecule.coordinates)
        complete = bool(np.isfinite(placed).all())
        if complete and len(atoms) > 1:
            placed = placed[_matched(molecule.coordinates[atoms], standard)]
        if len(own[carrier]) == len(atoms) and (complete or len(atoms) == 1):
            placed = np.array(own[carrier])[_matched(np.nan_to_num(placed), np.array(own[carrier]))]
        elif complete:
            count += len(atoms)
        points[atoms] = placed
    return count


def _matched(wanted: Vector, offered: Vector) -> np.ndarray:
    return linear_sum_assignment(cdist(wanted, offered))[1]


def _built(
    molecule: Molecule, heavy: list[list[int]], carrier: int, count: int, points: Vector
) -> Vector:
    element, around = molecule.elements[carrier], heavy[carrier]
    length = hydrogens.BOND_LENGTHS.get(element, hydrogens.OTHER_LENGTH)
    if len(around) > 1:
        return hydrogens.between(points[carrier], list(points[around]), count, length)
    behind = [atom for atom in heavy[around[0]] if atom != carrier] if around else []
    if count == 1 or not behind:  # Heavy atoms do not say which way a hydroxyl points.
        return np.tile(_ABSENT, (count, 1))
    path = list(points[[behind[0], around[0], carrier]])
    return hydrogens.terminal(path, count, length, planar=count == 2)
