"""The stopping rule: do the independent runs agree?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.assessment.convergence import (
    LARGEST_RHAT,
    SMALLEST_ESS,
    Mixing,
    diagnose,
    diagnose_distances,
)
from ensemblage.assessment.cores import find_cores
from ensemblage.assessment.stopping import Progress, check_exhaustive
from ensemblage.assessment.superpose import Floats
from ensemblage.formats.run_store import Trace
from ensemblage.model.posterior import Posterior
from ensemblage.molecule.kinematics import coordinates
from ensemblage.sampling.run import WARM_UP
from ensemblage.workflows.structures import alpha_carbons

LEAST_WELL_DEFINED = 1 / 3
"""Where a smaller share of the residues is well defined, the runs must agree on all of them."""

_MOST_LISTED = 10
_FEWEST_FOR_SHAPE = 3  # Cα atoms. Fewer look alike in every conformation, once superposed.


@dataclass(frozen=True)
class Verdict:
    names: list[str]
    mixing: Mixing
    """Of the quantities that were tested, which are all of them if the verdict is a pass."""
    residues: NDArray[np.int32]
    """Those whose distances count."""
    warmed_up: bool
    exhaustiveness: Progress | None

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
                f"The runs disagree on {name}: R-hat is {rhat.max():.2f}, above {LARGEST_RHAT}."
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
            "converged": self.converged,
            "reasons": self.reasons,
            "rhat_max": rhat.max(),
            "ess_min": ess.min(),
            "quantities_tested": len(self.names),
            "slowest_quantities": [
                {"name": self.names[index], "rhat": rhat[index], "ess": ess[index]}
                for index in np.lexsort([-rhat, ess])[:_MOST_LISTED]
            ],
            "assessment": self.exhaustiveness and self.exhaustiveness.summary(),
        }


def judge(
    posterior: Posterior, traces: list[Trace], precision: float | None, *, final: bool
) -> Verdict:
    """Test the runs' draws. Unless this is `final`, tests after a failed one are skipped."""
    molecule = posterior.problem.molecule
    names, values = _scalars(posterior, traces)
    scalars = diagnose(values)
    warmed_up = bool(traces[0].iterations[0] >= WARM_UP)

    carbons = alpha_carbons(molecule)
    points = np.array([coordinates(posterior.tree, trace.states, carbons) for trace in traces])
    # Pooling the runs would blur, and so excuse, the very places where they differ.
    counted = np.any(
        [np.zeros(len(carbons)), *(core for run in points for core in find_cores(run))], axis=0
    )
    counted |= counted.mean() < LEAST_WELL_DEFINED
    points, residues = points[:, :, counted], molecule.residue_of[carbons[counted]]

    hopeful = warmed_up and bool(scalars.passed.all())
    pairs = np.transpose(np.triu_indices(len(residues), 1))
    pairs, distances = diagnose_distances(points, pairs, hopeful=hopeful)
    labels = [molecule.residues[index].label for index in residues]
    names += [f"the Cα distance {labels[first]}–{labels[second]}" for first, second in pairs]
    mixing = Mixing(*map(np.concatenate, zip(scalars, distances, strict=True)))

    exhaustiveness = None
    if final or (hopeful and mixing.passed.all()):
        if len(residues) < _FEWEST_FOR_SHAPE:
            points = np.array([coordinates(posterior.tree, trace.states) for trace in traces])
        halves = np.array_split(np.arange(len(traces)), 2)
        first, second = (np.concatenate(points[half]) for half in halves)
        scores = [-values[half, :, 0].ravel() for half in halves]
        exhaustiveness = check_exhaustive(
            first, second, scores=(scores[0], scores[1]), precision=precision, align=True
        )
    return Verdict(names, mixing, residues, warmed_up, exhaustiveness)


def _scalars(posterior: Posterior, traces: list[Trace]) -> tuple[list[str], Floats]:
    """Return the log posterior and the nuisance parameters, as (runs, draws, quantities)."""
    columns = {"the log posterior": np.concatenate([trace.log_posterior for trace in traces])}
    reports = posterior.report(np.concatenate([trace.states for trace in traces]).T)
    for data, report in zip(posterior.problem.datasets, reports, strict=True):
        columns |= {f"{name} of {data.name}": draws for name, draws in report.items()}
    return list(columns), np.column_stack(list(columns.values())).reshape(
        len(traces), -1, len(columns)
    )
