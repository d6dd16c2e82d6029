"""What the posterior needs from a prior or a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.observations import Measurements
from ensemblage.model.residuals import Array, Residuals
from ensemblage.model.workspace import MoveFootprint

Values = NDArray[np.float64]


class Term(NamedTuple):
    """A kernel `(table, scene, scope)` that adds energy to a workspace, and the table it reads."""

    kernel: Callable[..., None]
    table: Any


class Prior(ABC):
    """A part of the prior. Its energy is never negative, as Tsallis tempering requires."""

    has_gradient = True

    @abstractmethod
    def term(self, reach: MoveFootprint) -> Term:
        """Make the term for one batch of replicas, with scratch space of its own."""


class Likelihood(ABC):
    """A forward model and an error model for data sets, with the nuisance parameters they share.

    `parameters` is (len(initial), replicas) and `predicted` is (restraints of all the data sets,
    replicas). Parameters are stored on whatever scale suits the model; `report` names them.
    """

    datasets: tuple[Measurements, ...]
    initial: Values
    """Values that are fit to start annealing from."""
    has_gradient = True
    """Whether its kernel adds the gradient when the scope asks for it."""

    @abstractmethod
    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        """Make a term that reads `parameters`, fills `predicted`, and adds the misfit."""

    @abstractmethod
    def normalisation(self, parameters: LaneArray32) -> Values:
        """Return per replica the rest of −ln(likelihood): what no coordinate affects."""

    @abstractmethod
    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        """Update `parameters` so as to preserve their prior × likelihood**exponent."""

    @abstractmethod
    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        """Return per data set its parameters by name, in users' units; one must be `sigma`."""

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        """Compare with the data. Any likelihood that `infer` samples must be able to."""
        raise NotImplementedError

    def calculated(self, parameters: LaneArray32, predicted: LaneArray32) -> Array:
        """Return what the replicas predict, in users' units."""
        return self.residuals(parameters, predicted).calculated

    def deviations(self, predicted: LaneArray32, calculated: Array) -> Array:
        """Return how far `calculated` lies from each value, or beyond its limits."""
        observed = np.concatenate([vars(data)["value"] for data in self.datasets])
        return abs(calculated - observed[:, None])

    def q_factors(self, predicted: LaneArray32) -> Values | None:
        """Return (data sets, replicas), for data whose fit is customarily given as a Q factor."""
        return None

    def point_estimates(self, parameters: LaneArray32) -> list[dict[str, float]]:
        """Return per data set any figures that are made from all draws together."""
        return [{} for _ in self.datasets]

    def outlier_probabilities(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        """Return (restraints, replicas), with NaN where the model allows no outliers."""
        return np.full_like(predicted, np.nan)
