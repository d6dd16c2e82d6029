"""The draws of an `infer` run as an ensemble, from its run.db alone."""

from pathlib import Path

import numpy as np

from ensemblage.assessment.cores import find_cores
from ensemblage.assessment.structures import Structures
from ensemblage.assessment.superpose import superpose_on_mean
from ensemblage.assessment.thinning import autocorrelation_times, thinned
from ensemblage.errors import InputError
from ensemblage.formats import run_store
from ensemblage.formats.ensembles.atoms import choose_atoms
from ensemblage.formats.ensembles.ensemble import Beads, Ensemble
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.tree import Tree


def read_run(path: Path, atoms: str) -> Ensemble:
    """Return the draws that the results rest on, thinned by their autocorrelation time.

    The score is minus the log posterior. The first half of the runs is sample 0, the rest sample 1.
    """
    with run_store.opened(path) as store:
        span, table = store.fact("analysed"), store.arrays("atoms")
        if not span or not span[1]:
            raise InputError(f"{path}: the run has no draws yet")
        traces = [store.trace(run, *span) for run in range(store.fact("settings")["runs"])]
        tree = Tree(**store.arrays("tree"))
    named = {"component": "chain", "first_residue": "number", "residue_name": "name"}
    named |= {"atom_name": "atom_name", "element": "element"}
    every_atom = Beads.of(len(tree.atoms), **{key: table[name] for key, name in named.items()})
    kept, beads = choose_atoms(every_atom, atoms)

    first, second = np.array_split(np.arange(len(traces)), 2)
    states = [np.concatenate([traces[run].states for run in half]) for half in (first, second)]
    scores = [
        -np.concatenate([traces[run].log_posterior for run in half]) for half in (first, second)
    ]
    sizes = len(scores[0]), len(scores[1])
    # The tree's root is an arbitrary group, so the frame is that of the well-defined part.
    models = coordinates(tree, np.concatenate(states), kept)
    models = superpose_on_mean(models, subset=next(iter(find_cores(models)), None))[0]
    structures = Structures.from_samples(models[: sizes[0]], models[sizes[0] :])
    times = autocorrelation_times(structures, sizes, [(scores[0], scores[1])])
    chosen = np.concatenate([thinned(sizes[0], times[0]), sizes[0] + thinned(sizes[1], times[1])])
    columns = {"score": np.concatenate(scores)[chosen], "sample": (chosen >= sizes[0]).astype(int)}
    return Ensemble(models[chosen].astype(np.float32), beads, columns, (path,), in_solution=True)
