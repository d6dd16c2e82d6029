"""Small molecules and posteriors that several test modules share."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ensemblage.model.observations import Distances
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import dihedrals
from ensemblage.molecule.molecule import Residue
from ensemblage.molecule.residue_names import ONE_LETTER
from ensemblage.molecule.tree import build_tree

HELIX = {"phi": -62, "psi": -42, "omega": 180, "chi1": -65, "pucker": 145}


def chains(*sequences, links=(), cis=False):
    residues = [
        Residue(chain, number, ONE_LETTER[code], cis=cis if code == "P" else False)
        for chain, sequence in zip("ABCD", sequences, strict=False)
        for number, code in enumerate(sequence, 1)
    ]
    return build_molecule(residues, links)


def angles_of(molecule, points):
    return dihedrals(points, np.array([torsion.atoms for torsion in molecule.torsions]))


def joint_values(molecule, tree, degrees=HELIX):
    """Set torsions by name, or by (residue index, name); any other is 180°."""
    values = np.zeros(tree.size, np.float32)
    values[tree.joints_of_torsions()] = np.radians(
        [degrees.get((t.residue, t.name), degrees.get(t.name, 180)) for t in molecule.torsions]
    )
    return values


def shaped(molecule, degrees=HELIX):
    tree = build_tree(molecule)
    points = coordinates(tree, joint_values(molecule, tree, degrees)[None])[0]
    return replace(molecule, coordinates=points.astype(float))


def frozen(molecule, *free):
    """Lock every torsion but those given as (residue index, name)."""
    locked = [t for t in molecule.torsions if (t.residue, t.name) not in free]
    size = (molecule.group_of.max() + 1,) * 2
    ends = np.array([(torsion.near, torsion.far) for torsion in locked]).T
    _, merged = connected_components(coo_array((np.ones(len(locked)), ends), size))
    torsions = tuple(
        t._replace(near=int(merged[t.near]), far=int(merged[t.far]))
        for t in molecule.torsions
        if t not in locked
    )
    return replace(molecule, group_of=merged[molecule.group_of], torsions=torsions)


def targets(molecule, *restraints):
    """Make lognormal distances from (residue index, atom, residue index, atom, Å)."""
    pairs = [(molecule.atom_index(*row[:2]), molecule.atom_index(*row[2:4])) for row in restraints]
    count, lengths = len(pairs), np.array([row[4] for row in restraints])
    blank = np.full(count, np.nan)
    starts = np.arange(count + 1)
    return Distances(
        "noe",
        ("",) * count,
        np.ones(count),
        "target",
        np.array(pairs),
        starts,
        lengths,
        blank,
        blank,
    )
