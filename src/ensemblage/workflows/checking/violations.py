"""The figures by which an ensemble's fit is reported, as they stand in summary.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.model.fit import DatasetFit, fit_models, has_limits, points_of
from ensemblage.model.observations import Distances, Problem, Values
from ensemblage.model.ranges import RANGES, point_residues, range_classes

BINS = {"distance": (0.1, 0.2, 0.5), "dihedral": (1.0, 10.0, 20.0)}
"""Where the wwPDB's small, medium and large violations begin, in Å and in degrees."""
UNITS = {"distance": "Å", "dihedral": "°", "j_coupling": "Hz", "rdc": "Hz"}
_MOST_LISTED = 10


def fit_summary(
    problem: Problem, coordinates: NDArray[np.floating], seed: int = 0
) -> dict[str, Any]:
    """Describe how (models, atoms, 3) fit a problem. `datasets` follows the problem's order."""
    return summarise_fits(problem, coordinates, fit_models(problem, coordinates, seed))


def summarise_fits(
    problem: Problem, coordinates: NDArray[np.floating], fits: Sequence[DatasetFit | None]
) -> dict[str, Any]:
    """Like `fit_summary`, for a caller that has the result of `fit_models`."""
    limited = [fit for fit in fits if fit and has_limits(fit.data)]
    distances = [fit for fit in limited if isinstance(fit.data, Distances)]
    groups = {
        "noe": [fit for fit in distances if getattr(fit.data, "model") != "link"],  # noqa: B009
        "distance": distances,
        "dihedral": [fit for fit in limited if fit.data.kind == "dihedral"],
    }
    return {
        "models": len(coordinates),
        "datasets": [_dataset(problem, fit) if fit else {"evaluated": 0} for fit in fits],
        "violations": {
            name: _violations(np.vstack([fit.misfit for fit in group]), group[0].data.kind)
            for name, group in groups.items()
            if group
        },
        "worst_residues": _worst_residues(problem, distances),
    }


def _dataset(problem: Problem, fit: DatasetFit) -> dict[str, Any]:
    data = fit.data
    row: dict[str, Any] = {"evaluated": len(data)}
    row |= {name: _spread(draws) for name, draws in fit.parameters.items()}
    if fit.q_factor is not None:
        row["q_factor"] = _spread(fit.q_factor)
    row |= {"unit": UNITS[data.kind], "rms_misfit": float(np.sqrt(np.mean(fit.misfit**2)))}
    means, least = fit.misfit.mean(axis=1), 0.0
    if has_limits(data):
        row["violations"], least = _violations(fit.misfit, data.kind), BINS[data.kind][0]
    if isinstance(data, Distances) and has_limits(data):
        residues = point_residues(problem.molecule, problem.sites)[data.pairs]
        classes = range_classes(problem.molecule, residues, data.starts)
        counts = np.bincount(classes, (fit.misfit > least).any(axis=1), len(RANGES))
        row["violations"]["violated_by_range"] = dict(zip(RANGES, map(int, counts), strict=True))
    worst = [i for i in np.argsort(-means, kind="stable") if fit.misfit[i].max() > least]
    row["worst"] = [
        {
            "restraint": data.labels[index],
            "mean": float(means[index]),
            "largest": float(fit.misfit[index].max()),
            "models": int((fit.misfit[index] > least).sum()),
        }
        for index in worst[:_MOST_LISTED]
    ]
    return row


def _spread(values: Values) -> dict[str, float]:
    return {"mean": float(values.mean()), "sd": float(values.std())}


def _violations(misfit: Values, kind: str) -> dict[str, Any]:
    """Count (restraints, models) as the wwPDB's validation reports do."""
    restraints, models = misfit.shape
    _, *counts = np.bincount(np.digitize(misfit.ravel(), BINS[kind], right=True), minlength=4)
    violated = misfit > BINS[kind][0]
    return {
        "restraints": restraints,
        "bins": list(BINS[kind]),
        "per_model": [int(count) / models for count in counts],
        "fraction_large": int(counts[-1]) / misfit.size,
        "violated": int(violated.any(axis=1).sum()),
        "consistently_violated": int(violated.all(axis=1).sum()),
        "largest": float(misfit.max()),
    }


def _worst_residues(problem: Problem, fits: Sequence[DatasetFit]) -> list[dict[str, Any]]:
    """Add each violated distance's mean violation to every residue that it names."""
    molecule = problem.molecule
    residue_of = point_residues(molecule, problem.sites)
    totals, counts = np.zeros((2, len(molecule.residues)))
    for fit in fits:
        items, starts = points_of(fit.data)
        for index in np.flatnonzero(fit.misfit.max(axis=1) > BINS["distance"][0]):
            residues = np.unique(residue_of[items[starts[index] : starts[index + 1]]])
            totals[residues] += fit.misfit[index].mean()
            counts[residues] += 1
    return [
        {
            "residue": molecule.residues[index].label,
            "violation": float(totals[index]),
            "restraints": int(counts[index]),
        }
        for index in np.argsort(-totals, kind="stable")[:_MOST_LISTED]
        if counts[index]
    ]
