"""Taking hold of a result folder: starting its run.db, or checking that it can be continued."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ensemblage.errors import InputError
from ensemblage.formats import run_store
from ensemblage.formats.run_store import RunStore
from ensemblage.model.posterior import Posterior
from ensemblage.version import __version__
from ensemblage.workflows.output import claim_folder, whole_file

_RESULTS = (
    "summary.json",
    "ensemble.cif",
    "mean.cif",
    "covariance.npy",
    "restraints.csv",
    "report.html",
)
_ADVICE = "choose another --out, or pass --overwrite to start afresh"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system lets go of the lock if this one is killed."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout:
        raise InputError(f"{folder} is in use by another ensemblage process") from None


def stored_settings(
    folder: Path, inputs: list[dict[str, str]], asked: Mapping[str, Any], *, overwrite: bool
) -> dict[str, Any] | None:
    """Return the settings of the run to continue, or None if a new one is to be made."""
    path = folder / run_store.NAME
    if overwrite or not path.exists():
        claim_folder(folder, "infer", inputs, overwrite=overwrite)
        return None
    with run_store.opened(path) as store:
        earlier, settings = store.fact("inputs"), store.fact("settings")
    if [each["sha256"] for each in earlier] != [each["sha256"] for each in inputs]:
        names = ", ".join(each["name"] for each in earlier)
        raise InputError(f"{path} was computed from other inputs ({names}); {_ADVICE}")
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
    facts = {"version": __version__, "inputs": inputs, "settings": dict(settings)}
    path = folder / run_store.NAME
    with whole_file(path) as scratch:
        for stale in (scratch, Path(f"{scratch}-journal")):
            stale.unlink(missing_ok=True)
        with run_store.created(scratch, paths) as store:
            store.commit(facts, {"tree": posterior.tree._asdict(), "atoms": atoms})
        for name in (*_RESULTS, path.name, f"{path.name}-journal"):
            (folder / name).unlink(missing_ok=True)


def require_same_model(folder: Path, store: RunStore, posterior: Posterior) -> None:
    """Refuse to add to draws that another version of the program laid out differently."""
    tree, checkpoint = store.arrays("tree"), store.arrays("run 1")
    same = np.array_equal(tree["torsion"], posterior.tree.torsion)
    same &= np.array_equal(tree["atoms"], posterior.tree.atoms)
    if checkpoint:
        same &= len(checkpoint["states"]) == posterior.size
        same &= len(checkpoint["leaps"]) == len(posterior.moves.rows.items)
    if not same:
        raise InputError(
            f"{folder / run_store.NAME} was computed by ensemblage {store.fact('version')}, which "
            f"modelled these inputs differently; {_ADVICE}"
        )
