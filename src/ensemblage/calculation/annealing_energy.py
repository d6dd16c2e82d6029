"""The user's choice of potential, weight, errors and effort, checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from ensemblage.exceptions import InputError
from ensemblage.formats.potential import read_potential
from ensemblage.model.build import build_likelihoods
from ensemblage.model.choices import ErrorsName, Weighting
from ensemblage.model.observations import Distances
from ensemblage.model.posterior import Posterior
from ensemblage.model.potentials import WALLS, PotentialChoice, SoftSquare
from ensemblage.model.weights import Weighted, weigh

WEIGHT_RANGE = (1e-3, 1e5)
EFFORT_RANGE = (0.1, 100.0)
_NAMES = ("log-harmonic", *WALLS)


def require_within(name: str, value: float, limits: tuple[float, float]) -> None:
    if not limits[0] <= value <= limits[1]:
        raise InputError(f"{name} must be from {limits[0]:g} to {limits[1]:g}, got {value}")


@dataclass(frozen=True)
class AnnealingEnergy:
    """What is minimised, where it may differ from the posterior. Make one with `choose_energy`."""

    potential: PotentialChoice
    weighting: Weighting
    weight: float | None
    paths: tuple[Path, ...]
    """The file of a fitted potential."""
    errors: ErrorsName
    """Whether dihedrals, couplings and RDCs may be outliers."""

    def settings(self) -> dict[str, object]:
        potential = self.potential
        shown = potential._asdict() if isinstance(potential, SoftSquare) else potential
        return {
            "potential": shown,
            "weighting": self.weighting,
            "weight": self.weight,
            "errors": self.errors,
        }

    def apply(self, posterior: Posterior) -> tuple[Posterior, list[str]]:
        """Return what to minimise, and notes on the NOEs that the choice does not reach."""
        likelihoods = build_likelihoods(posterior.problem, self.errors)
        posterior = Posterior(posterior.problem, posterior.tree, posterior.priors, likelihoods)
        weighted = weigh(posterior, self.potential, self.weighting, self.weight)
        reached = [each.datasets[0] for each in weighted.likelihoods if isinstance(each, Weighted)]
        missed = [
            data.name
            for data in posterior.problem.datasets
            if isinstance(data, Distances) and data.model != "link" and data not in reached
        ]
        if missed and not reached:
            raise InputError(
                f"a fitted potential needs measured distances, and {', '.join(missed)} has only "
                'limits; `model = "target"` in a project file takes its targets as measurements'
            )
        if not reached and (self.potential, self.weighting) != ("log-harmonic", "marginal"):
            raise InputError("the potential and the weight apply to NOEs, and there are none")
        return weighted, [
            f"{name}: it has no measured distances for the fitted potential, so its limits keep "
            "their log-harmonic walls and inferred error."
            for name in missed
        ]


def choose_energy(
    potential: str | Path | SoftSquare,
    weighting: Weighting | None,
    weight: float | None,
    errors: ErrorsName = "robust",
) -> AnnealingEnergy:
    """A weight implies "fixed". A fitted potential with no weight has its own as the fixed one."""
    paths: tuple[Path, ...] = ()
    if not isinstance(potential, SoftSquare) and potential not in _NAMES:
        paths = (Path(potential),)
        if not paths[0].exists():
            names = ", ".join(_NAMES)
            raise InputError(f"the potential '{potential}' is no file, and none of {names}")
        potential = SoftSquare(**read_potential(paths[0]))
    weighting = weighting or ("marginal" if weight is None else "fixed")
    if weighting not in get_args(Weighting):
        raise InputError(f"the weighting must be one of {', '.join(get_args(Weighting))}")
    if errors not in get_args(ErrorsName):
        raise InputError(f"errors must be {' or '.join(get_args(ErrorsName))}, got {errors!r}")
    if weight is not None:
        require_within("the weight", weight, WEIGHT_RANGE)
        if weighting != "fixed":
            raise InputError(f"the weighting '{weighting}' finds the weight itself; give no weight")
    elif weighting == "fixed":
        if not isinstance(potential, SoftSquare):
            raise InputError("the weighting 'fixed' needs a weight")
        weight = 2 * potential.weight
    return AnnealingEnergy(potential, weighting, weight, paths, errors)  # type: ignore[arg-type]
