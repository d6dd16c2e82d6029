"""The figures by which an ensemble's fit is reported, as they stand in summary.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.fit import DatasetFit
from ensemblage.datatypes.distance import DISTANCE, VIOLATIONS
from ensemblage.datatypes.registry import DATA_TYPES, data_type, violation_group, violation_scale
from ensemblage.model.observations import Distances, Problem, Values
from ensemblage.model.sequence_separation import RANGES, point_residues

_MOST_LISTED = 10


def summarise_fits(
    problem: Problem, coordinates: NDArray[np.floating], fits: Sequence[DatasetFit | None]
) -> dict[str, Any]:
    """Describe how (models, atoms, 3) fit a problem. `datasets` follows the problem's order."""
    limited = [
        fit for fit in fits if fit and fit.data.kind == DISTANCE.kind and fit.data.has_limits
    ]
    groups = {"noe": [limit_violations(f) for f in limited if getattr(f.data, "model") != "link"]}  # noqa: B009
    groups |= {kind: [] for kind in DATA_TYPES}
    for fit in filter(None, fits):
        if fit.violations is not None:
            groups[fit.data.kind].append(fit.violations)
    return {
        "models": len(coordinates),
        "datasets": [_dataset(problem, fit) if fit else {"evaluated": 0} for fit in fits],
        "violations": {
            name: count_violations(np.vstack(group), violation_group(name)[0].kind)
            for name, group in groups.items()
            if group
        },
        "worst_residues": _worst_residues(problem, limited),
    }


def limit_violations(fit: DatasetFit) -> Values:
    """Return the violations of a data set with limits, less those of targets that have none."""
    data = fit.data
    assert fit.violations is not None
    if not isinstance(data, Distances) or data.model != "target":
        return fit.violations
    return fit.violations * np.isfinite(np.fmax(data.lower, data.upper))[:, None]


def _dataset(problem: Problem, fit: DatasetFit) -> dict[str, Any]:
    data, datatype = fit.data, data_type(fit.data.kind)
    misfit = limit_violations(fit) if data.has_limits else fit.misfit
    row: dict[str, Any] = {"evaluated": len(data)}
    row |= {name: _spread(draws) for name, draws in fit.parameters.items()}
    if fit.q_factor is not None:
        row["q_factor"] = _spread(fit.q_factor)
    row |= {"unit": datatype.unit_of(data), "rms_misfit": float(np.sqrt(np.mean(misfit**2)))}
    means, least = misfit.mean(axis=1), 0.0
    if data.has_limits:
        row["violations"] = count_violations(misfit, data.kind)
        least = violation_scale(data.kind).bins[0]
        if (classes := datatype.ranges(data, problem)) is not None:
            counts = map(int, np.bincount(classes, (misfit > least).any(axis=1), len(RANGES)))
            row["violations"]["violated_by_range"] = dict(zip(RANGES, counts, strict=True))
    if fit.deassigned is not None:
        row["deassigned"] = int(fit.deassigned.sum())
    worst = [i for i in np.argsort(-means, kind="stable") if misfit[i].max() > least]
    row["worst"] = [
        {
            "restraint": data.labels[index],
            "mean": float(means[index]),
            "largest": float(misfit[index].max()),
            "models": int((misfit[index] > least).sum()),
        }
        for index in worst[:_MOST_LISTED]
    ]
    return row


def _spread(values: Values) -> dict[str, float]:
    return {"mean": float(values.mean()), "sd": float(values.std())}


def count_violations(misfit: NDArray[np.floating], kind: str) -> dict[str, Any]:
    """Count (restraints, models) as the wwPDB's validation reports do."""
    (restraints, models), bins = misfit.shape, violation_scale(kind).bins
    _, *counts = np.bincount(np.digitize(misfit.ravel(), bins, right=True), minlength=4)
    violated = misfit > bins[0]
    return {
        "restraints": restraints,
        "bins": list(bins),
        "per_model": [int(count) / models for count in counts],
        "fraction_large": int(counts[-1]) / misfit.size,
        "violated": int(violated.any(axis=1).sum()),
        "consistently_violated": int(violated.all(axis=1).sum()),
        "largest": float(misfit.max()),
        "rms": float(np.sqrt(np.mean(misfit**2))),
    }


def _worst_residues(problem: Problem, fits: Sequence[DatasetFit]) -> list[dict[str, Any]]:
    """Add each violated distance's mean violation to every residue that it names."""
    molecule = problem.molecule
    residue_of = point_residues(molecule, problem.sites)
    totals, counts = np.zeros((2, len(molecule.residues)))
    for fit in fits:
        (items, starts), misfit = fit.data.points(), limit_violations(fit)
        for index in np.flatnonzero(misfit.max(axis=1) > VIOLATIONS.bins[0]):
            residues = np.unique(residue_of[items[starts[index] : starts[index + 1]]])
            totals[residues] += misfit[index].mean()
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
