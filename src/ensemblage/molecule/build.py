"""Join residues into a molecule of rigid groups."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ensemblage.molecule.molecule import AtomPairing, Link, Molecule, Residue, Torsion
from ensemblage.molecule.templates import Peptide, template


def build_molecule(residues: Sequence[Residue], links: Sequence[Link] = ()) -> Molecule:
    """Neighbours in `residues` with the same chain name are joined by peptide bonds."""
    if links:
        raise NotImplementedError("links")
    peptides: list[Peptide] = [None] * (len(residues) + 1)
    for i in range(1, len(residues)):
        if residues[i].chain == residues[i - 1].chain:
            peptides[i] = "cis" if residues[i].cis else "trans"
    templates = [template(r.name, peptides[i], peptides[i + 1]) for i, r in enumerate(residues)]
    atoms = [(i, name) for i, t in enumerate(templates) for name in t.elements]
    index = {atom: k for k, atom in enumerate(atoms)}

    def find(i: int, name: str) -> int:
        return index[i + {"-": -1, "+": 1}.get(name[0], 0), name.lstrip("+-")]

    blocks, bonds, hinges, pairings = [], [], [], []
    for i, t in enumerate(templates):
        if not peptides[i]:
            origin, axes = (
                np.array([0.0, 0.0, 40.0 * len({r.chain for r in residues[:i]})]),
                np.eye(3),
            )
        blocks.append(origin + t.coordinates @ axes)
        origin, axes = origin + t.exit[0] @ axes, t.exit[1] @ axes
        bonds += [(find(i, a), find(i, b)) for a, b in t.bonds]
        hinges += [(name, i, tuple(find(i, a) for a in four)) for name, four in t.torsions]
        for kind, *halves in t.pairings:
            pairings.append(AtomPairing(kind, *(tuple(find(i, a) for a in h) for h in halves)))
    cut = {(b, c) for _, _, (_, b, c, _) in hinges}
    for name, i, (_, b, c, d) in hinges:
        if name == "pucker":
            cut |= {(b, d), (d, c)}
            if peptides[i]:
                cut.add((c, find(i, "N")))
    rigid = [bond for bond in bonds if bond not in cut]
    rigid += [(b, c) for name, _, (_, b, c, _) in hinges if name == "pucker"]
    graph = coo_array((np.ones(len(rigid)), np.transpose(rigid)), shape=(len(atoms),) * 2)
    group_of = connected_components(graph, directed=False)[1].astype(np.int32)
    torsions = [
        Torsion(
            name, i, (a, b, c, d), int(group_of[b]), int(group_of[d if name == "pucker" else c])
        )
        for name, i, (a, b, c, d) in hinges
    ]
    return Molecule(
        tuple(residues),
        tuple(name for _, name in atoms),
        tuple(element for t in templates for element in t.elements.values()),
        np.array([i for i, _ in atoms], dtype=np.int32),
        group_of,
        np.concatenate(blocks),
        np.array(bonds, dtype=np.int32),
        tuple(torsions),
        (),
        tuple(pairings),
    )
