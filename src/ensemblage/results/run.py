"""`open_run`: the result of `infer` or `anneal` as arrays and biotite structures."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from biotite.structure import AtomArray, AtomArrayStack, BondList
from numpy.typing import NDArray

from ensemblage.analysis.ensemble import evenly
from ensemblage.analysis.ramachandran import Ramachandran, ramachandran
from ensemblage.datatypes.registry import data_type
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.superpose import Floats, superpose
from ensemblage.formats import result_file
from ensemblage.formats.model_files import as_atoms
from ensemblage.formats.result_file import Contents
from ensemblage.model.observations import Problem
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import dihedrals
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.tree import Tree

COMMANDS = ("infer", "anneal")
_DRAWS_AT_ONCE = 256  # Superposing takes several float64 copies of what it is given.


class Run:
    """A finished calculation. Make one with `open_run`.

    Arrays of draws have the shape (runs, draws), which is ArviZ's (chain, draw). The kept models
    of `anneal` count as one run, the lowest energy first; they are not posterior draws.
    `len(run)` is the number of draws, over all runs.
    """

    folder: Path
    summary: dict[str, Any]
    """What summary.json holds."""
    contents: Contents
    """What result.npz holds, as stored."""

    def __init__(self, folder: Path, summary: dict[str, Any], contents: Contents) -> None:
        self.folder, self.summary, self.contents = folder, summary, contents
        self._ensemble, self._draws = contents.groups["ensemble"], contents.groups.get("draws", {})

    def __repr__(self) -> str:
        return f"<Run of {self.command} in {self.folder}: {self.summary['verdict']}>"

    def __len__(self) -> int:
        return self._draws["log_posterior"].size if self._draws else len(self.models)

    @property
    def command(self) -> str:
        return str(self.summary["command"])

    @property
    def converged(self) -> bool:
        return bool(self.summary["converged"])

    @cached_property
    def molecule(self) -> Molecule:
        """Residues, atom names and bonds, in the order of every array of atoms here."""
        return result_file.stored_molecule(self.contents)

    @cached_property
    def problem(self) -> Problem:
        """The restraints as the calculation used them, by atom index."""
        return result_file.stored_problem(
            self.contents, self.molecule, lambda kind: data_type(kind).measurements
        )

    @property
    def models(self) -> Floats:
        """(models, atoms, 3) in Å: those of ensemble.cif, the representative first."""
        return self._ensemble["models"]

    @property
    def spread(self) -> Floats:
        """(atoms,) in Å: each atom's root-mean-square distance from its mean place."""
        return self._ensemble["spread"]

    @property
    def domains(self) -> NDArray[np.int32]:
        """(residues,): 1 if superposed on, 2… in further well-defined domains, 0 if ill defined."""
        return self._ensemble["domains"]

    @property
    def mean(self) -> AtomArray:
        """The average structure. It does not have standard geometry."""
        return self._with_atoms(self._ensemble["mean"][None])[0]

    def coordinates(self, count: int | None = None) -> Floats:
        """Return (count, atoms, 3) in Å, superposed as `models` are.

        The draws are evenly spaced through one run after another. By default they are all there
        are, in the order of `log_posterior.ravel()`.
        """
        return np.concatenate(list(self.blocks(count)))

    def blocks(self, count: int | None = None) -> Iterator[Floats]:
        """Yield `coordinates(count)` in parts, for more draws than memory holds."""
        if count is not None and not 1 <= count <= len(self):
            raise InputError(f"{self.folder} holds {len(self):,} draws, so cannot give {count:,}")
        chosen = evenly(len(self), count or len(self))
        parts = np.split(chosen, range(_DRAWS_AT_ONCE, len(chosen), _DRAWS_AT_ONCE))
        return map(self._placed, parts)

    def structures(self, count: int | None = None) -> AtomArrayStack:
        """Return the models of ensemble.cif, or else `coordinates(count)`, with bonds."""
        return self._with_atoms(self.models if count is None else self.coordinates(count))

    @cached_property
    def torsions(self) -> dict[str, Floats]:
        """(runs, draws) in degrees from −180 to 180, under names such as "A:ILE3 phi"."""
        residues, torsions = self.molecule.residues, self.molecule.torsions
        if self._draws:
            radians = self._draws["joints"][..., self._tree.joints_of_torsions()]
        else:
            radians = dihedrals(self.models, [each.atoms for each in torsions])[None]
        found: dict[str, Floats] = {}
        for index, each in enumerate(torsions):
            name = f"{residues[each.residue].label} {each.name}"
            if each.name == "rotor" or name in found:
                name += " " + "-".join(self.molecule.atom_names[atom] for atom in each.atoms)
            found[name] = (np.degrees(radians[..., index]) + 180) % 360 - 180
        return found

    @cached_property
    def ramachandran(self) -> Ramachandran:
        """φ and ψ of `models`, each pair rated as favoured, allowed or an outlier."""
        return ramachandran(self.molecule, self.models)

    @cached_property
    def parameters(self) -> dict[str, dict[str, Floats]]:
        """(runs, draws) of σ and the like, by data set and name. Empty for `anneal`."""
        found: dict[str, dict[str, Floats]] = {}
        for index, (data, name) in enumerate(self.contents.facts.get("parameters", ())):
            found.setdefault(data, {})[name] = self._draws["parameters"][index]
        return found

    @property
    def log_posterior(self) -> Floats | None:
        """(runs, draws), up to a constant. None for `anneal`."""
        return self._draws.get("log_posterior")

    @property
    def iterations(self) -> NDArray[np.int64] | None:
        """(draws,): the iteration of each draw; the warm-up is left out. None for `anneal`."""
        return self._draws.get("iterations")

    @cached_property
    def restraints(self) -> dict[str, NDArray[Any]]:
        """A table with a row per restraint, which `pandas.DataFrame` takes as it is.

        It has the columns of restraints.csv, with NaN where they do not apply. `violation` (the
        mean), `largest_violation` and `violated_models` compare `models` with the limits as they
        are deposited, as the statistics table does. `deassigned` is 1 for distances that are
        deposited with both halves of a prochiral pair (HB% for HBx).
        `first_atom` and `second_atom` index the atoms by which to draw the restraint: of an
        ambiguous distance, the closest pair in the first model.
        """
        facts, numbers = self.contents.facts, self.contents.groups["restraints"]
        return {
            name: numbers[name] if name in numbers else np.array(facts["texts"][name], object)
            for name in facts["columns"]
        }

    @cached_property
    def _tree(self) -> Tree:
        return Tree(*(self.contents.groups["tree"][name] for name in Tree._fields))

    def _placed(self, chosen: NDArray[np.intp]) -> Floats:
        if not self._draws:
            return self.models[chosen]
        points = coordinates(self._tree, self._draws["joints"].reshape(len(self), -1)[chosen])
        moved = superpose(points, self._ensemble["mean"], subset=self._ensemble["fitted"])
        return moved.astype(np.float32)

    def _with_atoms(self, models: Floats) -> AtomArrayStack:
        atoms = as_atoms(self.molecule, models, self.spread)
        atoms.bonds = BondList(atoms.array_length(), self.molecule.bonds)
        return atoms


def read_summary(folder: Path) -> dict[str, Any]:
    """Return the summary.json of any command's result."""
    path = folder / "summary.json"
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that --out named")
    if not path.is_file():
        raise InputError(f"{folder} has no summary.json, so it holds no finished result")
    try:
        summary = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: the file is damaged ({error})") from error
    if not isinstance(summary, dict) or not isinstance(summary.get("command"), str):
        raise InputError(f"{path}: this is not a summary of ensemblage")
    return summary


def open_run(folder: Path | str) -> Run:
    """Open the result of `infer` or `anneal`. Check its `converged` before you rely on it.

    Parameters
    ----------
    folder
        The result folder. Only its summary.json and result.npz are read.

    Examples
    --------
    >>> run = ensemblage.open_run("hairpin")
    >>> print(run.converged, run.coordinates(100).shape)
    """
    folder = Path(folder)
    summary = read_summary(folder)
    if (command := summary["command"]) not in COMMANDS:
        raise InputError(f"{folder} holds results of `{command}`, not of `infer` or `anneal`")
    if not (folder / result_file.NAME).is_file():
        raise InputError(f"{folder} lacks {result_file.NAME}; the same `{command}` again writes it")
    return Run(folder, summary, result_file.read_result(folder / result_file.NAME))
