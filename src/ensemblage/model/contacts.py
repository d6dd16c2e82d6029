"""Which atoms repel each other and from how far, arranged in blocks for the repulsion kernel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ensemblage.lanes.jit import inline_view
from ensemblage.molecule.molecule import Molecule

RADII = {"C": 1.7, "N": 1.42, "O": 1.33, "S": 1.7, "H": 0.98, "ZN": 0.7}
"""Å. Below van der Waals radii, since rigid geometry cannot give way as real molecules do."""
OTHER_RADIUS = 1.7
PLANAR_CARBON_RADIUS = 1.58
POLAR_HYDROGEN_RADIUS = 0.6
"""Å. Small enough to let a hydrogen bond form."""
OPEN_SULFUR_RADIUS = 1.0
"""Å. A sulfur that has lost its proton to an ambiguous disulfide must be able to reach another."""
THIRD_NEIGHBOUR_SCALE = 0.86
"""Atoms three bonds apart come closer than others, as bond angles give way in real molecules."""

_BLOCK = 8


class Contacts(NamedTuple):
    radii: NDArray[np.float32]
    atoms: NDArray[np.uint32]
    """(blocks, width), of which the first `sizes[block]` count."""
    sizes: NDArray[np.int32]
    limits: NDArray[np.float32]
    """Distinct rows of d₀² between some atom and the slots of a block; 0 if they never repel."""
    row_of: NDArray[np.uint32]
    """(blocks, atoms)."""


@inline_view
def squared_limits(contacts: Contacts, block: int, atom: int) -> NDArray[np.float32]:
    return contacts.limits[contacts.row_of[block, atom]]


def find_contacts(molecule: Molecule) -> Contacts:
    """Leave out the pairs that covalent geometry holds: within two bonds, or mutually rigid."""
    count = len(molecule.atom_names)
    bonded = sparse.coo_array((np.ones(len(molecule.bonds)), molecule.bonds.T), (count, count))
    bonded = (bonded + bonded.T).tocsr()
    radii, blocks = _radii(molecule, bonded), _split_into_blocks(molecule, bonded)
    atoms = np.zeros((len(blocks), _BLOCK), np.uint32)
    block_of, slot_of = np.zeros((2, count), int)
    for block, members in enumerate(blocks):
        atoms[block, : len(members)] = members
        block_of[members], slot_of[members] = block, range(len(members))

    # Most rows depend only on the atom's radius. Those that bonds affect get one of their own.
    distinct, radius_class = np.unique(radii, return_inverse=True)
    common = (radii[atoms][:, None, :] + distinct[:, None]).reshape(-1, _BLOCK)
    row_of = np.add.outer(
        len(distinct) * np.arange(len(blocks)), radius_class, dtype=np.uint32, casting="unsafe"
    )
    one_bond = bonded + sparse.eye_array(count)
    in_block = sparse.csr_array((np.ones(count), (np.arange(count), block_of)))
    # Within a block, each pair must count once.
    never = one_bond @ one_bond + _mutually_rigid(molecule) + sparse.tril(in_block @ in_block.T)
    scaled = one_bond @ one_bond @ one_bond
    first, second = (never + scaled).nonzero()
    special, row = np.unique([block_of[first], second], axis=1, return_inverse=True)
    own = common[row_of[tuple(special)]]
    scale = np.where(never.tocsr()[first, second] > 0, 0, THIRD_NEIGHBOUR_SCALE)
    own[row.ravel(), slot_of[first]] *= scale
    row_of[tuple(special)] = len(common) + np.arange(len(own))
    sizes = np.array([len(members) for members in blocks], np.int32)
    return Contacts(radii, atoms, sizes, np.square(np.vstack([common, own])), row_of)


def _radii(molecule: Molecule, bonded: sparse.csr_array) -> NDArray[np.float32]:
    elements = np.char.upper(molecule.elements)
    radii = np.array([RADII.get(element, OTHER_RADIUS) for element in elements], np.float32)
    radii[(elements == "C") & (bonded.sum(axis=1) < 4)] = PLANAR_CARBON_RADIUS
    radii[(elements == "H") & (bonded @ np.isin(elements, ["N", "O"]) > 0)] = POLAR_HYDROGEN_RADIUS
    radii[(elements == "S") & (bonded.sum(axis=1) == 1)] = OPEN_SULFUR_RADIUS
    return radii


def _mutually_rigid(molecule: Molecule) -> sparse.csr_array:
    """Mark the pairs in one group, counting the atoms on a hinge's axis in both of its groups."""
    atoms, groups = list(range(len(molecule.group_of))), molecule.group_of.tolist()
    for torsion in molecule.torsions:
        atoms += 2 * torsion.atoms[1:3]
        groups += [torsion.near, torsion.near, torsion.far, torsion.far]
    membership = sparse.csr_array((np.ones(len(atoms)), (atoms, groups)))
    return membership @ membership.T


def _split_into_blocks(molecule: Molecule, bonded: sparse.csr_array) -> list[list[int]]:
    """Give each residue a backbone block, and cut its side chain into even, compact pieces."""
    hydrogen = np.array(molecule.elements) == "H"
    anchors = np.arange(len(hydrogen))
    for atom in np.flatnonzero(hydrogen):
        anchors[atom] = bonded.indices[bonded.indptr[atom]]
    parts: dict[tuple[int, bool], list[int]] = {}
    for atom in np.argsort(anchors, kind="stable").tolist():
        side = not molecule.main_chain[atom]
        parts.setdefault((molecule.residue_of[atom], side), []).append(atom)
    return [
        piece.tolist()
        for _, part in sorted(parts.items())
        for piece in np.array_split(part, -(-len(part) // _BLOCK))
    ]
