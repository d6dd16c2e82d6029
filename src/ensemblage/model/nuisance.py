"""Draws of nuisance parameters from their conditionals, cut to their physical ranges.

Every function draws once per replica. Scale parameters have Jeffreys' prior, flat in ln σ.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ensemblage.model.term import Values

Range = tuple[float, float]

_METROPOLIS_STEPS = 3


def draw_normal(mean: Values, deviation: Values, within: Range, rng: np.random.Generator) -> Values:
    """Invert the distribution function in logarithms, so that a far tail works too."""
    low, high = (within[0] - mean) / deviation, (within[1] - mean) / deviation
    side = np.where(low + high > 0, -1.0, 1.0)
    log_low = special.log_ndtr(np.minimum(side * low, side * high))
    log_high = special.log_ndtr(np.maximum(side * low, side * high))
    share = rng.random(len(mean))
    level = log_high + np.log1p(share * np.expm1(log_low - log_high))
    return np.clip(mean + side * deviation * special.ndtri_exp(level), *within)


def draw_sigma(
    count: Values, chi_squared: Values, within: Range, rng: np.random.Generator
) -> Values:
    """Draw σ of Gaussian errors: σ⁻² ~ Gamma(count/2, rate χ²/2), both already tempered."""
    shape, rate = count / 2, np.maximum(chi_squared, 1e-30) / 2
    low, high = special.gammainc(shape, rate / np.square(within[::-1])[:, None])
    precision = special.gammaincinv(shape, low + rng.random(len(rate)) * (high - low)) / rate
    # Where the range lies too far out in a tail to resolve, all its mass is at the nearer end.
    resolved = (high > low) & (precision > 0)
    return np.clip(np.where(resolved, precision, shape / rate) ** -0.5, *within)


def update_sigma(
    sigma: Values,
    energy: Callable[[Values], Values],
    count: Values,
    within: Range,
    rng: np.random.Generator,
) -> Values:
    """Take Metropolis steps in ln σ where no conjugate form exists.

    `energy` is the tempered −ln(likelihood), and `count` the tempered number of restraints.
    """
    current = energy(sigma)
    for _ in range(_METROPOLIS_STEPS):
        # Anything from all of the restraints to none may bear on σ, so try steps of every size.
        step = (1 + count) ** (-0.5 * rng.random(len(sigma)))
        proposal = sigma * np.exp(step * rng.standard_normal(len(sigma)))
        proposed = energy(proposal)
        accept = proposed - current < rng.standard_exponential(len(sigma))
        accept &= (proposal >= within[0]) & (proposal <= within[1])
        sigma, current = np.where(accept, proposal, sigma), np.where(accept, proposed, current)
    return sigma
