"""The figures by which an ensemble's fit is reported, as they stand in summary.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.fit import DatasetFit, has_limits, points_of
from ensemblage.model.observations import Distances, Problem, Values
from ensemblage.model.sequence_separation import RANGES, point_residues, range_classes

BINS = {"distance": (0.1, 0.2, 0.5), "dihedral": (1.0, 10.0, 20.0)}
"""Where the wwPDB's small, medium and large violations begin, in Å and in degrees."""
UNITS = {"distance": "Å", "dihedral": "°", "j_coupling": "Hz", "rdc": "Hz"}
_MOST_LISTED = 10


def summarise_fits(
    problem: Problem, coordinates: NDArray[np.floating], fits: Sequence[DatasetFit | None]
) -> dict[str, Any]:
    """Describe how (models, atoms, 3) fit a problem. `datasets` follows the problem's order."""
    distances = [fit for fit in fits if fit and isinstance(fit.data, Distances)]
    limited = [fit for fit in distances if has_limits(fit.data)]
    groups = {
        "noe": [limit_violations(f) for f in limited if getattr(f.data, "model") != "link"],  # noqa: B009
        "distance": [fit.violations for fit in distances if fit.violations is not None],
        "dihedral": [limit_violations(fit) for fit in fits if fit and fit.data.kind == "dihedral"],
    }
    return {
        "models": len(coordinates),
        "datasets": [_dataset(problem, fit) if fit else {"evaluated": 0} for fit in fits],
        "violations": {
            name: count_violations(np.vstack(group), "distance" if name == "noe" else name)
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
    data = fit.data
    misfit = limit_violations(fit) if has_limits(data) else fit.misfit
    row: dict[str, Any] = {"evaluated": len(data)}
    row |= {name: _spread(draws) for name, draws in fit.parameters.items()}
    if fit.q_factor is not None:
        row["q_factor"] = _spread(fit.q_factor)
    row |= {"unit": UNITS[data.kind], "rms_misfit": float(np.sqrt(np.mean(misfit**2)))}
    means, least = misfit.mean(axis=1), 0.0
    if has_limits(data):
        row["violations"], least = count_violations(misfit, data.kind), BINS[data.kind][0]
    if isinstance(data, Distances) and has_limits(data):
        residues = point_residues(problem.molecule, problem.sites)[data.pairs]
        classes = range_classes(problem.molecule, residues, data.starts)
        counts = np.bincount(classes, (misfit > least).any(axis=1), len(RANGES))
        row["violations"]["violated_by_range"] = dict(zip(RANGES, map(int, counts), strict=True))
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


def count_violations(misfit: Values, kind: str) -> dict[str, Any]:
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
        "rms": float(np.sqrt(np.mean(misfit**2))),
    }


def _worst_residues(problem: Problem, fits: Sequence[DatasetFit]) -> list[dict[str, Any]]:
    """Add each violated distance's mean violation to every residue that it names."""
    molecule = problem.molecule
    residue_of = point_residues(molecule, problem.sites)
    totals, counts = np.zeros((2, len(molecule.residues)))
    for fit in fits:
        (items, starts), misfit = points_of(fit.data), limit_violations(fit)
        for index in np.flatnonzero(misfit.max(axis=1) > BINS["distance"][0]):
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
