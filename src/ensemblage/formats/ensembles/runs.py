"""Our own results as ensembles: the draws of `infer`, and the kept models of `anneal`."""

import json
from pathlib import Path

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.cores import find_cores
from ensemblage.exhaustiveness.structures import Structures
from ensemblage.exhaustiveness.superpose import superpose_on_mean
from ensemblage.exhaustiveness.thinning import autocorrelation_times, thinned
from ensemblage.formats import result_file, run_store
from ensemblage.formats.ensembles.atoms import choose_atoms
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.tree import Tree


def read_run(path: Path, atoms: str) -> BeadEnsemble:
    """Return the draws that the results rest on, thinned by their autocorrelation time.

    The score is minus the log posterior. The first half of the runs is sample 0, the rest sample 1.
    """
    with run_store.opened(path) as store:
        if store.fact("command") == "dock":
            raise InputError(f"{path} holds the runs of `dock`; assess its A.npz and B.npz instead")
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
    return BeadEnsemble(
        models[chosen].astype(np.float32), beads, columns, (path,), in_solution=True
    )


def read_annealed(folder: Path, atoms: str) -> BeadEnsemble:
    """Return the kept models in the order of their calculation, with their energies as scores.

    Each was annealed on its own, so the first half is sample 0 and the rest sample 1.
    """
    path = folder / result_file.NAME
    contents = result_file.read_result(path)
    if "draws" in contents.groups:
        raise InputError(f"{folder} lacks {run_store.NAME}, which holds the runs of `infer`")
    models, molecule = contents.groups["ensemble"]["models"], result_file.stored_molecule(contents)
    try:
        rows = json.loads((folder / "summary.json").read_bytes())["energy_ordered"]
        chains, energies = np.array([(r["chain"], r["energy"]) for r in rows[: len(models)]]).T
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder}: summary.json is not that of a finished `anneal`") from None
    residues = [molecule.residues[index] for index in molecule.residue_of]
    every_atom = Beads.of(
        len(residues),
        component=[residue.chain for residue in residues],
        first_residue=[residue.number for residue in residues],
        residue_name=[residue.name for residue in residues],
        atom_name=molecule.atom_names,
        element=molecule.elements,
    )
    kept, beads = choose_atoms(every_atom, atoms)
    order, samples = np.argsort(chains), 2 * np.arange(len(models)) // len(models)
    columns = {"score": energies[order], "sample": samples}
    return BeadEnsemble(models[order][:, kept], beads, columns, (path,), in_solution=True)
