"""Taking hold of a result folder: starting its run.db, or checking that it can be continued."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.formats import run_store
from ensemblage.formats.run_store import RunStore
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray64
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.results.independent_runs import new_store
from ensemblage.runtime.output import SUMMARY, earlier_record

RESULTS = (
    SUMMARY,
    "ensemble.cif",
    "mean.cif",
    "covariance.npy",
    "restraints.csv",
    "result.npz",
    "statistics.txt",
    "statistics.csv",
    "statistics.tex",
    "methods.txt",
    "report.html",
)
_ADVICE = "choose another --out, or pass --overwrite to start afresh"
_SAME_ENERGY = 1e-3  # Relative. Another processor rounds differently, but by far less.


def stored_settings(
    folder: Path, inputs: list[dict[str, str]], asked: Mapping[str, Any], *, overwrite: bool
) -> dict[str, Any] | None:
    """Return the settings of the run to continue, or None if a new one is to be made."""
    if overwrite:
        return None
    path = folder / run_store.NAME
    command = earlier_record(folder).get("command")
    if command and not (command == "infer" and path.exists()):
        raise InputError(
            f"{folder} holds results of `{command}` that cannot be carried on; {_ADVICE}"
        )
    if not path.exists():
        return None
    with run_store.opened(path) as store:
        earlier, settings = store.fact("inputs"), store.fact("settings")
    then, now = ([each["sha256"] for each in files] for files in (earlier, inputs))
    if then != now:
        which = "these inputs in another order" if sorted(then) == sorted(now) else "other inputs"
        names = ", ".join(each["name"] for each in earlier)
        raise InputError(f"{path} was computed from {which} ({names}); {_ADVICE}")
    for name, value in asked.items():
        if settings.get(name) != value:
            raise InputError(
                f"{path} was computed with {name} = {settings.get(name)}, not {value}; {_ADVICE}"
            )
    return settings


def create_store(
    folder: Path,
    paths: tuple[Path, ...],
    inputs: list[dict[str, str]],
    settings: Mapping[str, Any],
    posterior: Posterior,
) -> None:
    """Replace whatever run the folder held. The tree and atoms make the draws self-contained."""
    molecule = posterior.problem.molecule
    residues = [molecule.residues[index] for index in molecule.residue_of]
    atoms = {
        name: np.array([getattr(residue, name) for residue in residues])
        for name in ("chain", "number", "insertion", "name")
    }
    atoms |= {"atom_name": np.array(molecule.atom_names), "element": np.array(molecule.elements)}
    facts = {"inputs": inputs, "settings": settings, "energies": _energies(posterior)}
    new_store(folder, facts, paths, {"tree": posterior.tree._asdict(), "atoms": atoms}, RESULTS)


def _energies(posterior: Posterior) -> LaneArray64:
    """Sum each kind of energy over some arbitrary but fixed conformations."""
    batch, joints = Batch(posterior), posterior.tree.size
    batch.workspace.state[:joints] = np.pi * np.sin(np.arange(joints * LANES)).reshape(
        joints, LANES
    )
    batch.evaluate()
    return batch.workspace.energy.sum(axis=1)


def require_same_model(folder: Path, store: RunStore, posterior: Posterior) -> None:
    """Refuse to add to draws of another posterior. The inputs' checksums cannot rule that out."""
    tree, checkpoint = store.arrays("tree"), store.checkpoint(0)
    same = np.array_equal(tree["torsion"], posterior.tree.torsion)
    same &= np.array_equal(tree["atoms"], posterior.tree.atoms)
    same &= np.allclose(store.fact("energies") or np.nan, _energies(posterior), _SAME_ENERGY)
    if checkpoint:
        same &= len(checkpoint["sampler.states"]) == posterior.size
        same &= len(checkpoint["torsions.basin_offsets"]) == len(posterior.moves.rows.items)
    if not same:
        raise InputError(
            f"{folder / run_store.NAME} (ensemblage {store.fact('version')}) modelled these inputs "
            f"differently: a file's name now means something else, or the program has changed; "
            f"{_ADVICE}"
        )
