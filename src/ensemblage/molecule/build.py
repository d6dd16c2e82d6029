"""Join residues into a molecule of rigid groups."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ensemblage.exceptions import InputError
from ensemblage.molecule.amino_acid_geometry import ROTOR
from ensemblage.molecule.components import METALS, unsupported_reason
from ensemblage.molecule.covalent_restraints import Skeleton, covalent_closures, metal_closures
from ensemblage.molecule.measure import Vector
from ensemblage.molecule.molecule import Closure, Link, Molecule, Residue, SwappablePair, Torsion
from ensemblage.molecule.residue_variants import residue_variants
from ensemblage.molecule.templates import JOINED, ResidueVariant, Template, template

__all__ = ["build_molecule", "unsupported_reason"]

_BODY_SPACING = 40.0  # Å between the starts of chains, which keeps extended ones apart

Bond = tuple[int, int]
TorsionAtoms = tuple[str, int, tuple[int, ...]]


def build_molecule(residues: Sequence[Residue], links: Sequence[Link] = ()) -> Molecule:
    """Neighbours in `residues` with the same chain name are joined by peptide bonds.

    Each link takes away the atoms that it displaces. In `coordinates` the links are still open.
    """
    variants, links = residue_variants(residues, links)
    templates = [
        _template(residue, variant) for residue, variant in zip(residues, variants, strict=True)
    ]
    atoms = [(i, name) for i, t in enumerate(templates) for name in t.elements]
    index = {atom: k for k, atom in enumerate(atoms)}
    index |= {(i, "CA"): index[i, "CH3"] for i, r in enumerate(residues) if r.name == "ACE"}

    def find(i: int, *names: str) -> tuple[int, ...]:
        return tuple(index[i + {"-": -1, "+": 1}.get(n[0], 0), n.lstrip("+-")] for n in names)

    bonds: list[Bond] = []
    torsions: list[TorsionAtoms] = []
    pairings = []
    for i, t in enumerate(templates):
        bonds += [(find(i, a)[0], find(i, b)[0]) for a, b in t.bonds]
        torsions += [(name, i, find(i, *four)) for name, four in t.torsions]
        pairings += [SwappablePair(kind, find(i, *a), find(i, *b)) for kind, a, b in t.pairings]
    elements = tuple(element for t in templates for element in t.elements.values())
    skeleton = Skeleton(elements, _chain_up(variants, templates), [[] for _ in atoms])
    for a, b in bonds:
        skeleton.neighbours[a].append(b)
        skeleton.neighbours[b].append(a)

    closures: list[Closure] = []
    link_bonds = [(index[i, first], index[j, second]) for i, first, j, second in links]
    ligands = defaultdict(list)
    for (i, first, j, second), (a, b) in zip(links, link_bonds, strict=True):
        if elements[b] in METALS:
            ligands[b].append(a)
        else:
            cis = any(atom == "N" and residues[k].cis for k, atom in ((i, first), (j, second)))
            closures += covalent_closures(skeleton, a, b, cis)
    carried: list[Bond] = []
    for metal, around in ligands.items():
        # On a ligand the metal needs one torsion at most; alone it would need a body's six joints.
        anchor = next((atom for atom in around if _can_carry(skeleton, atom, carried)), None)
        closures += metal_closures(skeleton, metal, around, anchor)
        if anchor is not None:
            skeleton.coordinates[metal] = skeleton.vacancy(
                anchor, skeleton.bond_length(anchor, metal)
            )
            carried.append((anchor, metal))
            if len(skeleton.neighbours[anchor]) == 1:
                torsions.append((ROTOR, atoms[anchor][0], (*skeleton.path_to(anchor), metal)))

    group_of = _rigid_groups(skeleton, bonds + carried, torsions)
    between_groups = [
        Torsion(
            name, i, (a, b, c, d), int(group_of[b]), int(group_of[d if name == "pucker" else c])
        )
        for name, i, (a, b, c, d) in torsions
    ]
    return Molecule(
        residues=tuple(residues),
        atom_names=tuple(name for _, name in atoms),
        elements=elements,
        residue_of=np.array([i for i, _ in atoms], dtype=np.int32),
        group_of=group_of,
        coordinates=skeleton.coordinates,
        bonds=np.array(bonds + link_bonds, dtype=np.int32).reshape(-1, 2),
        torsions=tuple(between_groups),
        closures=tuple(closures),
        pairings=tuple(pairings),
        parents=tuple(t.parent for t in templates),
        mirrored=tuple(t.mirrored for t in templates),
    )


def _template(residue: Residue, variant: ResidueVariant) -> Template:
    try:
        return template(variant)
    except InputError as error:
        raise InputError(f"{residue.label}: {error}") from None


def _chain_up(variants: list[ResidueVariant], templates: list[Template]) -> Vector:
    blocks, bodies = [], 0
    origin, axes = np.zeros(3), np.eye(3)
    for variant, t in zip(variants, templates, strict=True):
        if variant.before not in JOINED:
            origin, axes = np.array([0, 0, _BODY_SPACING * bodies]), np.eye(3)
            bodies += 1
        blocks.append(origin + t.coordinates @ axes)
        origin, axes = origin + t.exit[0] @ axes, t.exit[1] @ axes
    return np.concatenate(blocks)


def _can_carry(skeleton: Skeleton, atom: int, carried: list[Bond]) -> bool:
    bare = all(skeleton.elements[other] != "H" for other in skeleton.neighbours[atom])
    return bare and all(atom != anchor for anchor, _ in carried)


def _rigid_groups(
    skeleton: Skeleton, bonds: list[Bond], torsions: list[TorsionAtoms]
) -> NDArray[np.int32]:
    """What stays connected once every torsion is cut."""
    cut = {frozenset(atoms[1:3]) for name, _, atoms in torsions if name != "pucker"}
    struts = []
    for name, _, (_, beta, delta, gamma) in torsions:
        if name == "pucker":  # CD leaves both its ring neighbours and stays with CB and CA.
            ring = [a for a in skeleton.neighbours[delta] if skeleton.elements[a] == "N"]
            cut |= {frozenset((delta, atom)) for atom in (gamma, *ring)} | {
                frozenset((beta, gamma))
            }
            struts.append((beta, delta))
    rigid = np.array([b for b in bonds if frozenset(b) not in cut] + struts, dtype=np.int32)
    size = len(skeleton.elements)
    graph = coo_array((np.ones(len(rigid)), tuple(rigid.reshape(-1, 2).T)), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(np.int32)
