"""Writing result.npz, which `open_run` reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.ensemble import Ensemble
from ensemblage.analysis.fit import DatasetFit
from ensemblage.analysis.goodness import Columns
from ensemblage.analysis.violations import limit_violations
from ensemblage.datatypes.registry import data_type, violation_scale
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.formats import result_file
from ensemblage.formats.result_file import Groups
from ensemblage.formats.run_store import Trace
from ensemblage.model.observations import Problem
from ensemblage.molecule.tree import Tree
from ensemblage.restraints.prepared import Prepared
from ensemblage.runtime.output import whole_file

Parameters = Mapping[str, Mapping[str, Floats]]


def store_result(
    folder: Path,
    prepared: Prepared,
    ensemble: Ensemble,
    written: NDArray[np.intp],
    fits: Sequence[DatasetFit | None],
    restraints: Columns,
    sampled: tuple[Tree, Sequence[Trace], Parameters] | None = None,
) -> None:
    """Store the `written` models of an ensemble, their `fits`, and the draws behind them."""
    problem, models = prepared.problem, ensemble.models[written]
    columns = restraints | _violations(problem, fits) | _ends(problem, models[0])
    texts = {name: each.tolist() for name, each in columns.items() if each.dtype == object}
    facts: dict[str, Any] = {"columns": list(columns), "texts": texts}
    facts |= {"shifts": prepared.records.shifts, "stereo": prepared.records.stereo}
    domains = np.zeros(len(problem.molecule.residues), np.int32)
    for number, residues in enumerate(ensemble.domains, 1):
        domains[residues] = number
    groups: Groups = {
        "restraints": {name: each for name, each in columns.items() if name not in texts},
        "ensemble": {
            "models": models,
            "mean": ensemble.mean,
            "spread": ensemble.spread,
            "fitted": ensemble.fitted,
            "domains": domains,
        },
    }
    if sampled:
        tree, traces, parameters = sampled
        groups["tree"] = tree._asdict()
        groups["draws"] = {
            "iterations": traces[0].iterations,
            "log_posterior": np.array([trace.log_posterior for trace in traces]),
            "joints": np.array([trace.states[:, : tree.size] for trace in traces]),
        }
        # Users' names go into the JSON, since not every text can name a member of the archive.
        facts["parameters"] = [[data, name] for data, named in parameters.items() for name in named]
        groups["draws"]["parameters"] = np.array(
            [draws for named in parameters.values() for draws in named.values()]
        )
    with whole_file(folder / result_file.NAME) as scratch:
        result_file.write_result(scratch, problem, facts, groups)


def _violations(problem: Problem, fits: Sequence[DatasetFit | None]) -> Columns:
    blocks = []
    for data, fit in zip(problem.datasets, fits, strict=True):
        block = np.full((4, len(data)), np.nan)
        if fit and data.has_limits:
            beyond = limit_violations(fit)
            violated = beyond > violation_scale(data.kind).bins[0]
            block[:3] = beyond.mean(axis=1), beyond.max(axis=1), violated.sum(axis=1)
        if fit and fit.deassigned is not None:
            block[3] = fit.deassigned
        blocks.append(block)
    names = ("violation", "largest_violation", "violated_models", "deassigned")
    return dict(zip(names, np.hstack(blocks), strict=True))


def _ends(problem: Problem, model: Floats) -> Columns:
    """Choose two atoms by which to draw each restraint."""
    atom_of = np.array([*range(len(model)), *(site.atoms[0] for site in problem.sites)])
    ends = np.vstack(
        [data_type(data.kind).drawn_atoms(data, atom_of, model) for data in problem.datasets]
    )
    return {"first_atom": ends[:, 0], "second_atom": ends[:, 1]}
