"""What a report is made from: a result folder, the object that a command returned, or both."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.cores import find_cores, fluctuations
from ensemblage.exhaustiveness.superpose import Floats, superpose_on_mean

if TYPE_CHECKING:
    from ensemblage.model.observations import Problem
    from ensemblage.molecule.molecule import Molecule
    from ensemblage.report.densities import ClusterView
    from ensemblage.results.run import Run

Summary = dict[str, Any]
Numbers = dict[str, NDArray[Any]]
"""The columns of a table, by name."""


class Structure(NamedTuple):
    """Superposed models of a molecule. Atoms that they lack are NaN."""

    molecule: "Molecule"
    models: Floats
    mean: Floats
    spread: Floats | None
    """Each atom's root-mean-square distance from its mean place; None for a lone model."""
    defined: NDArray[np.bool_]
    """Per residue, whether it is well defined."""

    @property
    def trace_atoms(self) -> NDArray[np.intp]:
        """The trace atoms that are present."""
        return _present_trace(self.molecule, self.mean)

    def some_models(self, most: int) -> Floats:
        """Return at most so many evenly spaced models, the first among them."""
        return self.models[:: -(-len(self.models) // max(most, 1))]


@dataclass(frozen=True, eq=False)
class ReportSource:
    """Each property is None, or empty, where this kind of result has no such thing."""

    summary: Summary
    folder: Path | None = None
    result: Any = None

    @property
    def command(self) -> str:
        return str(self.summary["command"])

    @property
    def assessment(self) -> Summary | None:
        """The findings of the four tests."""
        return self.summary if "thresholds" in self.summary else self.summary.get("assessment")

    @cached_property
    def run(self) -> "Run | None":
        if self.folder is None or self.command not in ("infer", "anneal"):
            return None
        from ensemblage.results.run import open_run

        return open_run(self.folder)

    @property
    def problem(self) -> "Problem | None":
        if self.command == "check":
            return self.result.prepared.problem
        return getattr(self.run or self.result, "problem", None)

    @property
    def restraints(self) -> Numbers | None:
        """A row per restraint, as `Run.restraints` describes."""
        return getattr(self.run or self.result, "restraints", None)

    @property
    def parameters(self) -> dict[str, dict[str, Floats]]:
        """Draws (runs, draws) of the nuisance parameters, by data set and name."""
        return (self.run or self.result).parameters if self.command == "infer" else {}

    @cached_property
    def structure(self) -> Structure | None:
        result = self.result
        if run := self.run:
            spread = run.spread if len(run.models) > 1 else None
            return Structure(run.molecule, run.models, run.mean.coord, spread, run.domains > 0)
        if self.command in ("infer", "anneal"):
            found = result.ensemble
            defined = _marked(found.molecule, found.domains)
            return Structure(found.molecule, found.models, found.mean, found.spread, defined)
        if self.command == "kalman":
            spread = np.sqrt(np.trace(result.ellipsoids, axis1=1, axis2=2))
            defined = _marked(result.molecule, result.domains)
            return Structure(result.molecule, result.mean[None], result.mean, spread, defined)
        if self.command == "check" and result.models is not None:
            return _superposed(result.prepared.problem.molecule, result.models)
        return None

    @cached_property
    def clusters(self) -> list["ClusterView"]:
        """The largest clusters' centres and maps, as the folder holds them."""
        if self.folder is None or "clusters" not in self.summary:
            return []
        from ensemblage.report.densities import read_clusters

        return read_clusters(self.folder, self.summary)


def _present_trace(molecule: "Molecule", model: Floats) -> NDArray[np.intp]:
    return molecule.trace_atoms[np.isfinite(model[molecule.trace_atoms, 0])]


def _marked(molecule: "Molecule", domains: list[NDArray[np.int32]]) -> NDArray[np.bool_]:
    marks = np.zeros(len(molecule.residues), bool)
    for residues in domains:
        marks[residues] = True
    return marks


def _superposed(molecule: "Molecule", models: Floats) -> Structure | None:
    """Superpose somebody's models, which unlike ours may lack atoms."""
    trace = _present_trace(molecule, models[0])
    if not trace.size:
        return None
    if len(models) == 1:
        return Structure(molecule, models, models[0], None, _marked(molecule, []))
    cores = [trace[core] for core in find_cores(models[:, trace])]
    moved, _ = superpose_on_mean(np.nan_to_num(models), subset=cores[0] if cores else trace)
    moved[np.isnan(models)] = np.nan
    defined = _marked(molecule, [molecule.residue_of[core] for core in cores])
    return Structure(molecule, moved, moved.mean(axis=0), fluctuations(moved), defined)


def columns(rows: list[dict[str, Any]], *names: str) -> Numbers:
    """Turn rows of a summary into columns, by default all of the first row's. None is NaN."""
    found = {}
    for name in names or rows[0]:
        values = [row[name] for row in rows]
        found[name] = np.array(values, object if isinstance(values[0], str) else float)
    return found


def joined(parts: list[dict[str, Any]]) -> Numbers | None:
    """Stack tables, repeating each part's single values down its rows."""
    if not parts:
        return None
    blocks = [np.broadcast_arrays(*map(_column, part.values())) for part in parts]
    return dict(zip(parts[0], map(np.concatenate, zip(*blocks, strict=True)), strict=True))


def _column(values: Any) -> NDArray[Any]:
    array = np.atleast_1d(values)
    return array.astype(
        object if array.dtype.kind == "U" or isinstance(values, str) else array.dtype
    )


def grouped(numbers: Numbers, *names: str) -> dict[tuple[Any, ...], Numbers]:
    """Split a table by the values of some columns, in order of appearance."""
    rows: dict[tuple[Any, ...], list[int]] = {}
    for index, key in enumerate(zip(*(numbers[name].tolist() for name in names), strict=True)):
        rows.setdefault(key, []).append(index)
    return {key: taken(numbers, chosen) for key, chosen in rows.items()}


def taken(numbers: Numbers, rows: Any) -> Numbers:
    return {name: column[rows] for name, column in numbers.items()}
