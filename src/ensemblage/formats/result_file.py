"""result.npz: a finished calculation's molecule, restraints and draws, under their names.

It holds what `open_run` and `export` need, so that neither reads the inputs again nor depends on
the statistical model of the version that made it. Arrays are named "group/name"; the member
"facts" is JSON. Nothing is pickled.
"""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import (
    AtomPattern,
    Records,
    Shift,
    ShiftList,
    Source,
    StereoAssignment,
)
from ensemblage.model.observations import (
    Measurements,
    Problem,
    Site,
)
from ensemblage.molecule.molecule import Closure, Molecule, Residue, SwappablePair, Torsion

NAME = "result.npz"
FORMAT_VERSION = 1

Groups = dict[str, dict[str, NDArray[Any]]]


class Contents(NamedTuple):
    facts: dict[str, Any]
    groups: Groups


def write_result(path: Path, problem: Problem, facts: Mapping[str, Any], groups: Groups) -> None:
    """Write a problem, further JSON values and groups of arrays."""
    groups = dict(groups)
    molecule, groups["molecule"] = _split(problem.molecule)
    molecule["residues"] = [vars(residue) for residue in problem.molecule.residues]
    datasets = []
    for index, data in enumerate(problem.datasets):
        row, groups[f"dataset {index}"] = _split(data)
        datasets.append(row | {"kind": data.kind})
    described = {"format": FORMAT_VERSION, "molecule": molecule, "datasets": datasets}
    described |= {"sites": problem.sites, "symmetric_chains": problem.symmetric_chains}
    text = json.dumps(described | dict(facts), default=lambda number: number.item())
    members: dict[str, Any] = {"facts": np.frombuffer(text.encode(), np.uint8)}
    for group, arrays in groups.items():
        members |= {f"{group}/{name}": array for name, array in arrays.items()}
    with path.open("wb") as file:
        np.savez_compressed(file, **members)


def _split(record: Any) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    stored = (each.name for each in fields(record) if each.metadata.get("stored", True))
    values = {name: getattr(record, name) for name in stored}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    return {name: value for name, value in values.items() if name not in arrays}, arrays


def read_result(path: Path) -> Contents:
    groups: Groups = {}
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as members:
            facts = json.loads(members["facts"].tobytes())
            version = facts["format"]
            for member in members.files:
                group, _, name = member.partition("/")
                if name:
                    groups.setdefault(group, {})[name] = members[member]
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: the file is damaged, or is not a result") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: its format is version {version}, and this ensemblage reads up to version "
            f"{FORMAT_VERSION}; upgrade ensemblage"
        )
    return Contents(facts, groups)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _rebuilt(kind: Any, values: Mapping[str, Any]) -> Any:
    """A field that a later version adds takes its default, and one that it drops is passed over."""
    names = {each.name for each in fields(kind)}
    return kind(**{name: _frozen(value) for name, value in values.items() if name in names})


def stored_molecule(contents: Contents) -> Molecule:
    values = contents.facts["molecule"] | contents.groups["molecule"]
    values["residues"] = [_rebuilt(Residue, each) for each in values["residues"]]
    for name, row in (("torsions", Torsion), ("closures", Closure), ("pairings", SwappablePair)):
        values[name] = [row(*_frozen(each)) for each in values[name]]
    return _rebuilt(Molecule, values)


def stored_problem(
    contents: Contents, molecule: Molecule, class_of: Callable[[str], type[Measurements]]
) -> Problem:
    """Return the problem, given the class of each kind of data set.

    Early results hold only the weights of a user's own data sets, which are then left out.
    """
    facts = contents.facts
    datasets = tuple(
        _rebuilt(class_of(row["kind"]), row | arrays)
        for index, row in enumerate(facts["datasets"])
        if (arrays := contents.groups[f"dataset {index}"]).keys() != {"weight"}
    )
    sites = tuple(Site(*_frozen(each)) for each in facts["sites"])
    return Problem(molecule, datasets, sites, _frozen(facts["symmetric_chains"]))


def stored_shifts(contents: Contents) -> Records:
    """Return the chemical shifts and stereo declarations of the input files, as they were read."""
    shifts = tuple(
        ShiftList(
            Source(*source),
            name,
            convention,
            tuple(Shift(AtomPattern(*atom), *rest) for atom, *rest in rows),
            unread,
        )
        for source, name, convention, rows, unread in _frozen(contents.facts.get("shifts", []))
    )
    stereo = tuple(
        StereoAssignment(Source(*source), tuple(AtomPattern(*atom) for atom in atoms))
        for source, atoms in _frozen(contents.facts.get("stereo", []))
    )
    return Records(shifts=shifts, stereo=stereo)
