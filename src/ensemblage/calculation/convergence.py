"""The stopping rule: do the independent runs agree?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from ensemblage.analysis.domains import LEAST_WELL_DEFINED, find_domains, within_domains
from ensemblage.datatypes.registry import data_type
from ensemblage.exhaustiveness.convergence import (
    LARGEST_RHAT,
    SMALLEST_ESS,
    Mixing,
    diagnose,
    diagnose_distances,
)
from ensemblage.exhaustiveness.cores import find_cores
from ensemblage.exhaustiveness.stopping import Progress, check_exhaustive
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.formats.run_store import Trace
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Posterior
from ensemblage.molecule.kinematics import coordinates
from ensemblage.sampling.run import WARM_UP

_MOST_LISTED = 10
_FEWEST_TIES = 3  # Long-range restraints between two domains. Fewer leave them free to turn.
_FEWEST_FOR_SHAPE = 3  # Trace atoms. Fewer look alike in every conformation, once superposed.


@dataclass(frozen=True)
class Convergence:
    names: list[str]
    mixing: Mixing
    """Of the quantities that were tested, which are all of them if the verdict is a pass."""
    domains: list[NDArray[np.int32]]
    """Residues. Only the distances within one domain count."""
    warmed_up: bool
    exhaustiveness: Progress | None
    """Of a domain that fails, or else of the one with the coarsest precision."""

    @property
    def converged(self) -> bool:
        agreed = self.warmed_up and self.mixing.passed.all()
        return bool(agreed and self.exhaustiveness and self.exhaustiveness.stop)

    @property
    def reasons(self) -> list[str]:
        """Why sampling has not converged."""
        found = [] if self.warmed_up else ["The runs have not finished their warm-up."]
        rhat, ess = self.mixing
        if rhat.max() > LARGEST_RHAT:
            name = self.names[rhat.argmax()]
            found.append(
                f"The runs disagree on {name}: R-hat is {rhat.max():.3f}, above {LARGEST_RHAT}."
            )
        if ess.min() < SMALLEST_ESS:
            name = self.names[ess.argmin()]
            found.append(
                f"There are {ess.min():.0f} effective draws of {name}; {SMALLEST_ESS} are needed."
            )
        if self.exhaustiveness and not self.exhaustiveness.stop:
            found += self.exhaustiveness.reasons
        return found

    def summary(self) -> dict[str, Any]:
        rhat, ess = self.mixing
        return {
            "rhat_max": rhat.max(),
            "ess_min": ess.min(),
            "quantities_tested": len(self.names),
            "slowest_quantities": [
                {"name": self.names[index], "rhat": rhat[index], "ess": ess[index]}
                for index in np.lexsort([-rhat, ess])[:_MOST_LISTED]
            ],
            "assessment": self.exhaustiveness and self.exhaustiveness.summary(),
        }


def check_convergence(
    posterior: Posterior, traces: list[Trace], precision: float | None, *, final: bool
) -> Convergence:
    """Test the runs' draws. Unless this is `final`, tests after a failed one are skipped."""
    molecule = posterior.problem.molecule
    names, values = _scalars(posterior, traces)
    scalars = diagnose(values)
    warmed_up = bool(traces[0].iterations[0] >= WARM_UP)

    atoms = molecule.trace_atoms
    points = np.array([coordinates(posterior.tree, trace.states, atoms) for trace in traces])
    domains, residues = _compared_domains(posterior.problem, points), molecule.residue_of[atoms]

    scalars_passed = warmed_up and bool(scalars.passed.all())
    pairs = np.vstack([each[np.transpose(np.triu_indices(len(each), 1))] for each in domains])
    pairs, distances = diagnose_distances(points, pairs, others_passed=scalars_passed)
    labels = [molecule.residues[index].label for index in residues]
    names += [f"the {molecule.trace_label} distance {labels[i]}–{labels[j]}" for i, j in pairs]
    mixing = Mixing(*map(np.concatenate, zip(scalars, distances, strict=True)))

    def exhaustive(domain: NDArray[np.intp]) -> Progress:
        shapes = points[:, :, domain]
        if len(domain) < _FEWEST_FOR_SHAPE:
            shapes = np.array([coordinates(posterior.tree, trace.states) for trace in traces])
        halves = np.array_split(np.arange(len(traces)), 2)
        first, second = (np.concatenate(shapes[half]) for half in halves)
        scores = [-values[half, :, 0].ravel() for half in halves]
        return check_exhaustive(
            first, second, scores=(scores[0], scores[1]), precision=precision, align=True
        )

    worst = None
    if final or (scalars_passed and mixing.passed.all()):
        tested = map(exhaustive, domains)
        worst = max(tested, key=lambda each: (not each.stop, each.sampling_precision or np.inf))
    return Convergence(names, mixing, [residues[each] for each in domains], warmed_up, worst)


def _compared_domains(problem: Problem, points: Floats) -> list[NDArray[np.intp]]:
    """Group the trace atoms of (runs, draws, residues, 3) that are well defined in any one run.

    Pooling the runs would blur, and so excuse, the very places where they differ. Domains are
    judged apart only if every run finds them apart and the data hardly tie them together.
    """
    count = points.shape[2]
    counted = np.any([np.zeros(count), *(core for run in points for core in find_cores(run))], 0)
    if counted.mean() < LEAST_WELL_DEFINED:
        return [np.arange(count)]
    found = [np.flatnonzero(each) for run in points for each in find_domains(run)]
    residues = problem.molecule.residue_of[problem.molecule.trace_atoms]
    # An alignment tensor relates the orientation of any two domains.
    oriented = any(data_type(data.kind).orients for data in problem.datasets)

    def joined(first: NDArray[np.intp], second: NDArray[np.intp]) -> bool:
        if oriented or np.isin(first, second).any():
            return True
        apart = within_domains(problem, [residues[first], residues[second]])
        together = within_domains(problem, [residues[np.union1d(first, second)]])
        return bool(together.sum() - apart.sum() >= _FEWEST_TIES)

    _, group = connected_components(np.array([[joined(a, b) for a in found] for b in found]))
    members, groups = np.concatenate(found), np.repeat(group, [*map(len, found)])
    nearest = groups[abs(np.subtract.outer(np.arange(count), members)).argmin(axis=1)]
    return [np.flatnonzero(counted & (nearest == each)) for each in np.unique(group)]


def _scalars(posterior: Posterior, traces: list[Trace]) -> tuple[list[str], Floats]:
    """Return the log posterior and the nuisance parameters, as (runs, draws, quantities)."""
    columns = {"the log posterior": np.concatenate([trace.log_posterior for trace in traces])}
    reports = posterior.report(np.concatenate([trace.states for trace in traces]).T)
    for data, report in zip(posterior.problem.datasets, reports, strict=True):
        columns |= {f"{name} of {data.name}": draws for name, draws in report.items()}
    return list(columns), np.column_stack(list(columns.values())).reshape(
        len(traces), -1, len(columns)
    )
