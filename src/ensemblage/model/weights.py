"""Four ways to set the weight w = 1/σ² on a potential while minimising (Nilges 2008, section 5).

fixed     The user's value.
update    w = n/χ².
joint     The minimum of Eq. 18: χ²/2σ² + ln Z(σ) + ln σ.
marginal  σ is integrated out of Eq. 18. The energy that remains has the gradient of χ²/2 times the
          mean of 1/σ² given the structure, so that mean is the weight. The energy is concave in
          χ², so any step that descends at a weight held fixed descends on it too.

Z(σ) is the potential's true normaliser, so a restraint that lies well inside its limits says little
about σ. The rule n/χ² counts it in full, and so overweights limits.
"""

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.choices import Weighting
from ensemblage.model.distances import Bounded, Lognormal
from ensemblage.model.posterior import Posterior
from ensemblage.model.potentials import (
    LOG_CALIBRATION,
    SIGMA,
    LogHarmonic,
    PotentialChoice,
    potential_for,
)
from ensemblage.model.term import Likelihood, Term, Values
from ensemblage.model.workspace import MoveFootprint

_REST = 2  # The row that holds what completes χ²/2σ² to the energy that is minimised.
_KNOTS = 64  # Of the spline through ln Z(σ).
_NODES = 2048  # In ln σ: closer than the posterior of 100,000 restraints is wide.


class Weighted(Likelihood):
    """A potential whose σ follows a rule instead of being drawn. Its calibration is the best."""

    def __init__(self, potential: LogHarmonic, weighting: Weighting, weight: float | None) -> None:
        self.potential, self.weighting = potential, weighting
        self.data, self.datasets = potential.data, (potential.data,)
        self.initial = np.array([potential.typical_sigma if weight is None else weight**-0.5, 0, 0])
        knots = np.geomspace(*potential.sigma_range, _KNOTS)
        self._log_normaliser = CubicSpline(np.log(knots), potential.log_normaliser(knots))
        self._nodes = np.geomspace(*potential.sigma_range, _NODES)
        self._at_nodes = self._log_normaliser(np.log(self._nodes))
        # A rule of Simpson's order, since the integrand is cut off wherever σ presses on its range.
        rule = np.r_[3 / 8, 7 / 6, 23 / 24, np.ones(_NODES - 6), 23 / 24, 7 / 6, 3 / 8]
        self._log_spacing = np.log(rule * np.log(self._nodes[1] / self._nodes[0]))

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        return self.potential.term(reach, parameters, predicted)

    def squares(self, parameters: LaneArray32, predicted: LaneArray32) -> Values:
        """Return the terms of χ², (restraints, replicas)."""
        return self.potential.squares(predicted + parameters[LOG_CALIBRATION].astype(float))

    def normalisation(self, parameters: LaneArray32) -> Values:
        return parameters[_REST].astype(float)

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        parameters[LOG_CALIBRATION] = self.potential.log_calibration(predicted)
        if self.weighting != "fixed":
            chi_squared = self.data.weight @ self.squares(parameters, predicted)
            sigma, energy = self.solve(chi_squared)
            parameters[SIGMA], parameters[_REST] = sigma, energy - chi_squared / (2 * sigma**2)

    def solve(self, chi_squared: Values) -> tuple[Values, Values]:
        """Return σ and the energy of the data by which models are ranked."""
        if self.weighting == "update":
            count = self.data.weight.sum()
            sigma = np.clip(np.sqrt(chi_squared / count), *self.potential.sigma_range)
            return sigma, chi_squared / (2 * sigma**2) + self._log_normaliser(np.log(sigma))
        energies = np.outer(chi_squared, 0.5 / self._nodes**2) + self._at_nodes
        if self.weighting == "joint":
            energies += np.log(self._nodes)
            return self._nodes[energies.argmin(axis=1)], energies.min(axis=1)
        logs = self._log_spacing - energies
        mean_weight = special.softmax(logs, axis=1) @ self._nodes**-2
        return mean_weight**-0.5, -special.logsumexp(logs, axis=1)

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        sigma = parameters[SIGMA].astype(float)
        return [{"sigma": sigma, "weight": sigma**-2}]


def weigh(
    posterior: Posterior, choice: PotentialChoice, weighting: Weighting, weight: float | None = None
) -> Posterior:
    """Return the posterior with a potential on its NOEs. All else stays as `infer` has it."""
    likelihoods = []
    for each in posterior.likelihoods:
        potential = potential_for(each, choice) if isinstance(each, Lognormal | Bounded) else None
        likelihoods.append(Weighted(potential, weighting, weight) if potential else each)
    return Posterior(posterior.problem, posterior.tree, posterior.priors, likelihoods)
