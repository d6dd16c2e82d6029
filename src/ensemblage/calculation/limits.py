"""How large a molecule the calculations take. They are refused before anything is built."""

from ensemblage.exceptions import InputError
from ensemblage.model.observations import Problem
from ensemblage.runtime.memory import memory_budget, require_memory

MOST_TORSIONS = 10_000
"""About 2,000 residues. SQLite could not store a larger mass matrix."""
MOST_COVARIANCE_ATOMS = 16_000
"""About 1,000 residues, for a file of 9 GB."""

_MATRICES = (6, 4)  # In float64, of torsions by torsions: those of each run, and temporaries.
_BYTES_PER_ATOM, _BYTES_PER_RESTRAINT = 48, 12  # Of one minimised model, with working copies.


def require_calculable(problem: Problem, *, covariance: bool) -> None:
    torsions, atoms = len(problem.molecule.torsions), len(problem.molecule.atom_names)
    if torsions > MOST_TORSIONS:
        raise InputError(
            f"the molecule has {torsions:,} torsions, and the limit is {MOST_TORSIONS:,}"
        )
    if covariance and atoms > MOST_COVARIANCE_ATOMS:
        raise InputError(
            f"the molecule has {atoms:,} atoms, and the limit for --covariance is "
            f"{MOST_COVARIANCE_ATOMS:,}"
        )


def require_room_for_runs(problem: Problem, runs: int) -> None:
    torsions = len(problem.molecule.torsions)
    needed = 8 * torsions**2 * (_MATRICES[0] * runs + _MATRICES[1])
    what = f"{runs} runs of {torsions:,} torsions"
    require_memory(needed, memory_budget(), what, "ask for fewer --runs, or find more memory")


def require_room_for_models(problem: Problem, models: int) -> None:
    each = _BYTES_PER_ATOM * len(problem.molecule.atom_names)
    each += _BYTES_PER_RESTRAINT * sum(map(len, problem.datasets))
    require_memory(models * each, memory_budget(), f"{models:,} models", "ask for fewer --models")
