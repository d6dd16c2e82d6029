"""Draws of nuisance parameters from their conditionals, cut to their physical ranges.

Every function draws once per replica. Scale parameters have Jeffreys' prior, flat in ln σ.
"""

from collections.abc import Callable, Sequence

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
    sigma = np.sqrt(rate / np.maximum(rng.standard_gamma(shape), 1e-200))
    outside = (sigma < within[0]) | (sigma > within[1])
    if outside.any():
        sigma[outside] = _draw_cut_sigma(shape[outside], rate[outside], within, rng)
    return sigma


def _draw_cut_sigma(shape: Values, rate: Values, within: Range, rng: np.random.Generator) -> Values:
    low, high = special.gammainc(shape, rate / np.square(within[::-1])[:, None])
    share = rng.random(len(rate))
    precision = special.gammaincinv(shape, low + share * (high - low)) / rate
    # Where the range is too far out in a tail to resolve, ln σ is exponential from its nearer end.
    end = np.clip(np.sqrt(rate / shape), *within)
    slope = 2 * (shape - rate / end**2)
    resolved = (low < 1 - 1e-10) & (high > 1e-290) & np.isfinite(precision)
    with np.errstate(all="ignore"):
        sigma = np.where(resolved, precision**-0.5, end * (1 - share) ** (-1 / slope))
    return np.clip(sigma, *within)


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


def normal_prior(mean: Sequence[float], deviation: float) -> Values:
    """Return the matrix M for which independent normal priors have the energy vᵀMv/2.

    Here v is the coefficients followed by −1. Data that are linear in the coefficients add to M
    the sum of ccᵀ/σ², where c is what multiplies each of them, followed by the measurement.
    """
    columns = np.column_stack([np.eye(len(mean)), mean]) / deviation
    matrix = columns.T @ columns
    matrix[-1, -1] += 1  # A constant, which keeps the matrix positive definite at a perfect fit.
    return matrix


def draw_linear(factor: Values, rng: np.random.Generator) -> Values:
    """Draw v (replicas, size) from exp(−vᵀMv/2), given the lower Cholesky factors of M."""
    noise = rng.standard_normal(factor.shape[:2])
    noise[:, -1] = -factor[:, -1, -1]
    return np.asarray(np.linalg.solve(factor.mT, noise[..., None])[..., 0], float)
