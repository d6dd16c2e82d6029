"""Building test molecules, and laying deposited coordinates onto them."""

from itertools import combinations

import gemmi
import numpy as np

from ensemblage.molecule.build import build_molecule, unsupported_reason
from ensemblage.molecule.molecule import Link, Residue
from ensemblage.molecule.names import select_atoms


def peptide(sequence, *links):
    residues = [Residue("A", i + 1, name) for i, name in enumerate(sequence.split())]
    return build_molecule(residues, [Link(*link) for link in links])


def atoms(molecule, residue, names):
    return [molecule.atom_index(residue, name) for name in names.split()]


def neighbours(molecule):
    table = [[] for _ in molecule.atom_names]
    for first, second in molecule.bonds.tolist():
        table[first].append(second)
        table[second].append(first)
    return table


def triples(molecule):
    return np.array(
        [
            (first, centre, second)
            for centre, around in enumerate(neighbours(molecule))
            for first, second in combinations(around, 2)
        ]
    )


def deposited(path, links=(), cis=(), convention="iupac"):
    """Our molecule for a file's first model, and the file's coordinates (NaN where it has none).

    Links and cis peptides are given by residue number.
    """
    structure = gemmi.read_structure(str(path))
    structure.remove_alternative_conformations()
    found = [(c.name, r) for c in structure[0] for r in c if not unsupported_reason(r.name)]
    residues = [Residue(c, r.seqid.num, r.name, cis=r.seqid.num in cis) for c, r in found]
    at = {residue.number: i for i, residue in enumerate(residues)}
    molecule = build_molecule(residues, [Link(at[i], a, at[j], b) for i, a, j, b in links])
    coordinates = np.full_like(molecule.coordinates, np.nan)
    for i, (_, residue) in enumerate(found):
        for atom in residue:
            chosen = select_atoms(molecule, i, atom.name, convention)
            if chosen and len(chosen.atoms) == 1:
                coordinates[chosen.atoms[0]] = atom.pos.tolist()
    return molecule, coordinates
