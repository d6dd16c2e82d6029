"""What the data suggest about the molecule without proving it, for the user to confirm."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ensemblage.model.observations import Distances, Problem
from ensemblage.model.sequence_separation import point_residues
from ensemblage.restraints.open_bonds import LONGEST_PEPTIDE
from ensemblage.text import listed


def molecule_warnings(
    problem: Problem, *, cysteines: bool = True, termini: bool = True
) -> Iterator[str]:
    """Yield sentences on disulfides, cycles and chains that nothing holds.

    Those on cysteines and termini are left out once the files or the user have settled them.
    """
    molecule = problem.molecule
    residues, atoms = molecule.residues, molecule.residue_atoms
    tables = [data.pairs for data in problem.datasets if isinstance(data, Distances)]
    if problem.datasets and not tables:
        yield "There are no distances, and angles and couplings alone seldom determine a fold."
    pairs = np.concatenate([np.zeros((0, 2), np.int32), *tables])
    ends = np.sort(point_residues(molecule, problem.sites)[pairs])
    names = [*molecule.atom_names, *(molecule.atom_names[site.atoms[0]] for site in problem.sites)]
    thiol = np.array(
        [r.name == "CYS" and "HG" in own for r, own in zip(residues, atoms, strict=True)]
    )
    beta = np.char.startswith(names, "HB")[pairs].any(axis=1)
    close = np.unique(ends[thiol[ends].all(axis=1) & (ends[:, 1] - ends[:, 0] > 1) & beta], axis=0)
    if cysteines and len(close):
        partners = listed(f"{residues[i].label}–{residues[j].label}" for i, j in close)
        yield (
            f"Cysteines are taken as reduced, though NOEs join {partners}. If there are "
            "disulfides, name them in a project file."
        )
    polymer = [residue for residue in residues if not residue.is_ion]
    chains = dict.fromkeys(residue.chain for residue in polymer)
    if termini and len(chains) == 1 and len(polymer) <= LONGEST_PEPTIDE and "H2" in atoms[0]:
        yield "The peptide is taken as linear; `cyclic = true` in a project file joins its ends."
    chain_of = np.array([residue.chain for residue in residues])
    ties = chain_of[np.concatenate([ends, molecule.residue_of[molecule.bonds]])]
    lone = sorted(chains.keys() - ties[ties[:, 0] != ties[:, 1]].ravel().tolist())
    if len(chains) > 1 and lone:
        yield f"No distance ties chain {listed(lone)} to another, so its place is not determined."


def standing_advice(problem: Problem, summary: Mapping[str, Any]) -> list[str]:
    """Return the advice that a result's notes gave, to repeat it where it will be seen."""
    return [line for line in molecule_warnings(problem) if line in summary["notes"]]
