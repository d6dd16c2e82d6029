"""How given coordinates fit a problem's data, by the likelihoods that sampling uses.

The nuisance parameters are drawn from their posterior given each model in turn.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.stereo_labels import Flags, alternatives, best_swaps
from ensemblage.datatypes.registry import data_type
from ensemblage.lanes.calls import Call, invoke
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32, rows
from ensemblage.model.build import ErrorsName, build_likelihoods
from ensemblage.model.observations import Measurements, Problem
from ensemblage.model.term import Likelihood, Values
from ensemblage.model.workspace import (
    ENERGY_ONLY,
    KINDS,
    MoveFootprint,
    Workspace,
    as_ragged,
)
from ensemblage.molecule.kinematics import Pose

_WARM_UP = 50  # Gibbs steps; the slowest, a Metropolis walk in ln σ, settles within 20.
_DRAWS = 1000  # In all, which gives a mean to 3% of the posterior's spread.
VIOLATION_DECIMALS = 2  # The wwPDB rounds to 0.01 Å or 0.01° before it counts.


class DatasetFit(NamedTuple):
    data: Measurements
    """The restraints whose atoms all have coordinates."""
    parameters: dict[str, Values]
    """Draws of the nuisance parameters by name, pooled over the models."""
    calculated: Values
    """(restraints, models), in the unit of the data type."""
    misfit: NDArray[np.floating]
    """Likewise: how far each lies beyond its limits, or from its value if it has none."""
    outlier_probability: Values
    """Likewise, with NaN where the error model allows no outliers."""
    draws: LaneArray32
    """(the likelihood's parameters, draws, models), as it stores them."""
    q_factor: Values | None = None
    """Per model, for RDCs and pseudocontact shifts."""
    violations: Values | None = None
    """(restraints, models), rounded: what is counted in the wwPDB's bins."""
    deassigned: Flags | None = None
    """Per restraint, whether `violations` takes both halves of a prochiral pair in place of one."""


def fit_models(
    problem: Problem, coordinates: NDArray[np.floating], seed: int = 0, errors: ErrorsName = "plain"
) -> list[DatasetFit | None]:
    """Fit (models, atoms, 3), with NaN for missing atoms. A data set with nothing left is None.

    In each model, unassigned prochiral pairs and aromatic rings take the labels that fit best.
    Robust `errors` allow outliers among the dihedrals, couplings and RDCs.
    """
    straight, swapped, _ = points = alternatives(problem, coordinates, rings=True)
    present = np.isfinite((straight + swapped).sum(axis=(1, 2)))
    kept = [_with_atoms(data, present) for data in problem.datasets]
    problem = replace(problem, datasets=tuple(filter(None, kept)))
    likelihoods = build_likelihoods(problem, errors)
    if not likelihoods:
        return [None] * len(kept)
    workspace = _workspace(len(present))
    terms = [_Evaluator(likelihood, workspace) for likelihood in likelihoods]
    rng = np.random.default_rng(seed)
    models = len(coordinates)
    # A few models are repeated across the lanes, which then all yield draws.
    repeats = max(LANES // models, 1)
    draws = -(-_DRAWS // (models * repeats))
    batches: list[list[DatasetFit]] = []
    for first in range(0, models, LANES):
        count = min(LANES, models - first)
        batch = slice(first, first + count)
        some = points._replace(straight=straight[..., batch], swapped=swapped[..., batch])
        positions = np.nan_to_num(some.positions(best_swaps(problem, some)))
        workspace.pose.positions[:] = positions[..., np.arange(LANES) % count]
        batches.append([f for term in terms for f in term.fit(count, repeats, draws, rng)])
    fits = {id(parts[0].data): _joined(parts) for parts in zip(*batches, strict=True)}
    return [fits.get(id(data)) for data in kept]


def add_sites(
    rows: Sequence[dict[str, Any]],
    problem: Problem,
    models: NDArray[np.floating],
    seed: int,
    errors: ErrorsName = "plain",
) -> None:
    """Add to the data sets' rows what lies in the frame of the models, which must be final."""
    for row, data in zip(rows, problem.datasets, strict=True):
        if (datatype := data_type(data.kind)).has_site:
            alone = replace(problem, datasets=(data,))
            for fit in filter(None, fit_models(alone, models, seed, errors)):
                row |= datatype.in_frame(fit.data, problem.molecule, models, fit.draws)


def _joined(parts: Sequence[DatasetFit]) -> DatasetFit:
    first, q_factors = parts[0], [part.q_factor for part in parts if part.q_factor is not None]
    misfit = np.hstack([part.misfit for part in parts])
    return DatasetFit(
        first.data,
        {name: np.hstack([part.parameters[name] for part in parts]) for name in first.parameters},
        np.hstack([part.calculated for part in parts]),
        misfit,
        np.hstack([part.outlier_probability for part in parts]),
        np.concatenate([part.draws for part in parts], axis=2),
        np.hstack(q_factors) if q_factors else None,
        misfit.astype(float).round(VIOLATION_DECIMALS) if first.data.has_limits else None,
    )


def _with_atoms(data: Measurements, present: NDArray[np.bool_]) -> Measurements:
    points, starts = data.points()
    return data.take(np.logical_and.reduceat(present[points], starts[:-1]))


def _workspace(points: int) -> Workspace:
    return Workspace(
        state=rows(1),
        pose=Pose(rows(1, 4, 3), rows(1, 2), rows(points, 3)),
        position_gradient=rows(points, 3),
        joint_gradient=rows(1),
        energy=rows(KINDS, dtype=np.float64),
        strength=np.ones(KINDS, np.float32),
        tempering=np.ones((3, LANES)),
    )


@kernel
def _predict(term: tuple[int, int], workspace: Workspace, scope: int) -> None:
    invoke(term[0], term[1], workspace, scope)


class _Evaluator:
    """One likelihood, bound to a workspace whose positions are set from outside."""

    def __init__(self, likelihood: Likelihood, workspace: Workspace) -> None:
        self.likelihood, self.workspace = likelihood, workspace
        self.parameters = rows(len(likelihood.initial))
        self.parameters[:] = likelihood.initial[:, None]
        self.predicted = rows(sum(map(len, likelihood.datasets)))
        nothing = as_ragged([])
        term = likelihood.term(MoveFootprint(nothing, nothing), self.parameters, self.predicted)
        self._call = Call(*term, workspace, 0)

    def predict(self) -> LaneArray32:
        _predict(self._call.addresses, self.workspace, ENERGY_ONLY)
        return self.predicted

    def fit(
        self, count: int, repeats: int, draws: int, rng: np.random.Generator
    ) -> list[DatasetFit]:
        likelihood, parameters = self.likelihood, self.parameters
        parameters[:] = likelihood.initial[:, None]
        self.predict()
        states, (mean, outliers) = [], np.zeros((2, *self.predicted.shape), np.float32)
        for step in range(-_WARM_UP, draws):
            likelihood.resample(parameters, self.predicted, np.ones(LANES), rng)
            if step >= 0:
                states.append(parameters[:, : count * repeats].copy())
                # A prediction may depend on the parameters, as an RDC does on its tensor.
                mean += likelihood.calculated(parameters, self.predict()) / draws
                outliers += likelihood.outlier_probabilities(parameters, self.predicted)
        reports = likelihood.report(np.hstack(states))
        q_factors, misfit = likelihood.q_factors(mean), likelihood.deviations(self.predicted, mean)
        edges = np.cumsum([len(data) for data in likelihood.datasets])[:-1]
        return [
            DatasetFit(
                data,
                report,
                calculated[:, :count],
                np.split(misfit, edges)[index][:, :count],
                np.split(outliers / draws, edges)[index][:, :count],
                np.hstack(states).reshape(len(parameters), -1, count),
                None if q_factors is None else q_factors[index, :count],
            )
            for index, (data, report, calculated) in enumerate(
                zip(likelihood.datasets, reports, np.split(mean, edges), strict=True)
            )
        ]
