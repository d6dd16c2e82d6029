"""A stand-in for loose upper limits, to fold with.

Limits of 7–9 Å, as are usual for deuterated proteins, are met by wrong folds as long as atoms may
overlap. But protons that give an NOE are close whatever the limit says, and that does pick the
fold. The limits as given take over once the atoms have their full size.
"""

from dataclasses import replace

import numpy as np

from ensemblage.model.build import build_likelihoods
from ensemblage.model.observations import Distances, Measurements
from ensemblage.model.posterior import Posterior

LOOSE = (6.5, 10.0)
"""Å. A set is loose if most limits lie here. Longer ones are no NOEs: PREs, say, or cross-links."""
NOE_REACH = 5.0
"""Å"""
_EMPHASIS = 2.0  # Loose sets are sparse too, and would melt at the strengths that suit the others.


def _tight(data: Measurements) -> Measurements:
    if not isinstance(data, Distances) or data.model != "bounds":
        return data
    noe = (data.upper <= LOOSE[1]) & ~(data.lower >= NOE_REACH)
    if np.average(noe & (data.upper > LOOSE[0]), weights=data.weight) <= 0.5:
        return data
    upper = np.where(noe, np.minimum(data.upper, NOE_REACH), data.upper)
    return replace(data, upper=upper, weight=data.weight * _EMPHASIS)


def tightened(posterior: Posterior) -> Posterior | None:
    """Return None if no data set is loose."""
    problem = replace(posterior.problem, datasets=tuple(map(_tight, posterior.problem.datasets)))
    if problem.datasets == posterior.problem.datasets:
        return None
    return Posterior(problem, posterior.tree, posterior.priors, build_likelihoods(problem))
