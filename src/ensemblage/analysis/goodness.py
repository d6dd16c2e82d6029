"""How posterior draws fit the data: per restraint, per residue and per data set.

Every draw is judged with its own errors, calibrations and stereo assignments.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ensemblage.analysis.fit import DatasetFit
from ensemblage.analysis.predictive_checks import DatasetPattern, normal_scores, predictive_checks
from ensemblage.datatypes.registry import DATA_TYPES, data_type
from ensemblage.lanes.types import LANES
from ensemblage.model.observations import Measurements, Problem
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.residuals import Array, Residuals
from ensemblage.model.sequence_separation import RANGES, point_residues
from ensemblage.runtime.output import write_table

FILE = "restraints.csv"
DRAWS = 256
"""Enough to give a probability to 0.03."""
OUTLIER_ABOVE = 0.5

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Goodness:
    restraints: Columns
    """The columns of restraints.csv, in the order of the problem's data sets."""
    datasets: list[dict[str, Any]]
    """The predictive checks of each."""
    residues: list[dict[str, Any]]

    def summary(self) -> dict[str, Any]:
        return outlier_summary(self.restraints) | {"residue_fit": self.residues}


def outlier_summary(restraints: Columns) -> dict[str, Any]:
    """List the probable outliers, and count the restraints that could have been."""
    probability = restraints["outlier_probability"]
    flagged = np.flatnonzero(probability > OUTLIER_ABOVE)
    # Many are certain. Among those of one kind, the furthest off come first.
    kinds = np.array([list(DATA_TYPES).index(kind) for kind in restraints["kind"][flagged]])
    order = np.lexsort([-abs(restraints["misfit"][flagged]), kinds, -probability[flagged].round(2)])
    names = ("dataset", "kind", "restraint", "outlier_probability", "calculated", "misfit", "unit")
    return {
        "outliers": [{name: restraints[name][index] for name in names} for index in flagged[order]],
        "outlier_candidates": np.isfinite(probability).sum(),
    }


def goodness_of_fit(posterior: Posterior, states: Array, seed: int) -> Goodness:
    """Judge posterior draws (count, size)."""
    problem, rng = posterior.problem, np.random.default_rng(seed)
    found = {id(data): rest for data, *rest in _evaluated(posterior, states)}
    tables, checks = [], []
    totals = np.zeros((4, len(problem.molecule.residues)))
    for data in problem.datasets:
        *arrays, outliers = found.pop(id(data))
        residuals, outliers = Residuals(*arrays), outliers.mean(axis=1, dtype=float)
        scores, pattern = normal_scores(residuals, rng), _pattern(problem, data, residuals)
        tables.append(_table(data, pattern, residuals, outliers))
        once = np.unique(first_copies(problem, data))
        checks.append(predictive_checks(scores[once], _part(pattern, once), rng))
        each = [np.ones(len(data)), np.square(scores).mean(axis=1), np.nan_to_num(outliers)]
        totals += np.array([*each, outliers > OUTLIER_ABOVE]) @ pattern.residues.T
    residues = [
        {
            "residue": residue.label,
            "restraints": int(count),
            "rms_score": round(np.sqrt(squares / count), 3) if count else None,
            "expected_outliers": round(expected, 3),
            "outliers": int(flagged),
        }
        for residue, count, squares, expected, flagged in zip(
            problem.molecule.residues, *totals, strict=True
        )
    ]
    return Goodness(_joined(tables), checks, residues)


def fitted_restraints(problem: Problem, fits: Sequence[DatasetFit | None]) -> Columns:
    """Return the columns for models that are not draws, and so give no tail probabilities."""
    tables = []
    for fit in filter(None, fits):
        blank = np.full(len(fit.data), np.nan)
        residuals = Residuals(fit.calculated, fit.misfit, np.full_like(fit.misfit, np.nan))
        outliers = fit.outlier_probability.mean(axis=1, dtype=float)
        table = _table(fit.data, _pattern(problem, fit.data, residuals), residuals, outliers)
        tables.append(table | {"tail_probability": blank})
    return _joined(tables)


def _joined(tables: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _evaluated(posterior: Posterior, states: Array) -> Iterator[tuple[Any, ...]]:
    """Yield each data set, then its residuals and outlier probabilities (restraints, draws)."""
    batch = Batch(posterior)
    blocks: list[list[Array]] = [[] for _ in batch.nuisance]
    for first in range(0, len(states), LANES):
        chosen = states[first : first + LANES]
        batch.workspace.state[:] = chosen[np.arange(LANES) % len(chosen)].T
        batch.evaluate()
        for block, (likelihood, parameters, predicted) in zip(blocks, batch.nuisance, strict=True):
            outliers = likelihood.outlier_probabilities(parameters, predicted)
            stacked = np.array([*likelihood.residuals(parameters, predicted), outliers], np.float32)
            block.append(stacked[..., : len(chosen)])
    for likelihood, block in zip(posterior.likelihoods, blocks, strict=True):
        edges = np.cumsum([len(data) for data in likelihood.datasets])[:-1]
        parts = np.split(np.concatenate(block, axis=2), edges, axis=1)
        yield from ((data, *part) for data, part in zip(likelihood.datasets, parts, strict=True))


def _pattern(problem: Problem, data: Measurements, residuals: Residuals) -> DatasetPattern:
    molecule, (items, starts) = problem.molecule, data.points()
    residue_of = point_residues(molecule, problem.sites)
    shape = (len(data), len(molecule.residues))
    named = sparse.csr_array((np.ones(len(items)), residue_of[items], starts), shape, copy=True)
    residues = (named.T.tocsr() > 0).astype(float)
    datatype = data_type(data.kind)
    trend = datatype.trend_variable(data, residuals.calculated)
    return DatasetPattern(residues, datatype.ranges(data, problem), *trend)


def _part(pattern: DatasetPattern, chosen: NDArray[np.intp]) -> DatasetPattern:
    ranges = None if pattern.ranges is None else pattern.ranges[chosen]
    calculated = None if pattern.calculated is None else pattern.calculated[chosen]
    return DatasetPattern(pattern.residues[:, chosen], ranges, calculated, pattern.unit)


def first_copies(problem: Problem, data: Measurements) -> NDArray[np.intp]:
    """Give each restraint the first of its copies in a symmetric oligomer; they share an error."""
    molecule, (items, starts) = problem.molecule, data.points()
    atoms = np.append(np.arange(len(molecule.atom_names)), [s.atoms[0] for s in problem.sites])
    _, firsts, chain_of = np.unique(
        [molecule.residues[index].chain for index in molecule.residue_of],
        return_index=True,
        return_inverse=True,
    )
    seen: dict[object, int] = {}
    copies = np.arange(len(data))
    for index in np.flatnonzero(data.weight < 1).tolist():
        own = atoms[items[starts[index] : starts[index + 1]]].astype(int)
        key = frozenset(own - firsts[chain_of[own]]), len(set(chain_of[own]))
        copies[index] = seen.setdefault(key, index)
    return copies


def _table(
    data: Measurements, pattern: DatasetPattern, residuals: Residuals, outliers: Array
) -> Columns:
    datatype, (calculated, misfit, tail) = data_type(data.kind), residuals
    observed, lower, upper = datatype.observed(data)
    calculated = datatype.comparable(data, calculated)

    def text(words: Any) -> NDArray[np.object_]:
        return np.broadcast_to(np.array(words, object), len(data))

    return {
        "dataset": text(data.name),
        "restraint": text(data.labels),
        "kind": text(data.kind),
        "range": text("" if pattern.ranges is None else np.array(RANGES)[pattern.ranges]),
        "unit": text(datatype.unit_of(data)),
        "observed": observed,
        "lower": lower,
        "upper": upper,
        "calculated": calculated.mean(axis=1, dtype=float),
        "calculated_sd": calculated.std(axis=1, dtype=float),
        "misfit": misfit.mean(axis=1, dtype=float),
        "tail_probability": np.where(misfit == 0, 1, tail).mean(axis=1, dtype=float),
        "outlier_probability": outliers,
    }


def write_restraints(folder: Path, columns: Columns) -> None:
    write_table(folder / FILE, columns, zip(*columns.values(), strict=True))
