"""What the data suggest about the molecule without proving it, for the user to confirm."""

from collections.abc import Iterator

from ensemblage.model.observations import Distances, Problem
from ensemblage.model.ranges import point_residues
from ensemblage.workflows.preparation.ledger import listed

_LONGEST_PEPTIDE = 40
"""Residues. The ends of larger proteins often touch without being joined."""


def advice(problem: Problem) -> Iterator[str]:
    molecule = problem.molecule
    residues, atoms = molecule.residues, molecule.residue_atoms
    residue_of = point_residues(molecule, problem.sites).tolist()
    names = [*molecule.atom_names, *(molecule.atom_names[site.atoms[0]] for site in problem.sites)]
    pairs = {
        (first, second)
        for data in problem.datasets
        if isinstance(data, Distances)
        for first, second in data.pairs.tolist()
    }
    thiols = {i for i, residue in enumerate(residues) if residue.name == "CYS" and "HG" in atoms[i]}
    close = {
        (min(ends), max(ends))
        for pair in pairs
        if thiols.issuperset(ends := [residue_of[point] for point in pair])
        and abs(ends[0] - ends[1]) > 1
        and any(names[point].startswith("HB") for point in pair)
    }
    if close:
        partners = listed(f"{residues[i].label}–{residues[j].label}" for i, j in sorted(close))
        yield (
            f"Cysteines are taken as reduced, though NOEs join {partners}. If there are "
            "disulfides, name them in a project file."
        )
    polymer = [residue for residue in residues if residue.name != "ZN"]
    chains = dict.fromkeys(residue.chain for residue in polymer)
    if len(chains) == 1 and len(polymer) <= _LONGEST_PEPTIDE and "H2" in atoms[0]:
        yield "The peptide is taken as linear; `cyclic = true` in a project file joins its ends."
    joined = {
        frozenset(residues[each[point]].chain for point in pair)
        for each, some in ((residue_of, pairs), (molecule.residue_of, molecule.bonds.tolist()))
        for pair in (some if len(chains) > 1 else ())
    }
    lone = [chain for chain in chains if not any(chain in j and len(j) > 1 for j in joined)]
    if len(chains) > 1 and lone:
        yield f"No distance ties chain {listed(lone)} to another, so its place is not determined."
