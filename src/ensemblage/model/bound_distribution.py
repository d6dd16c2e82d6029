"""Where within its limits a distance tends to lie.

A flat top says that a distance is as likely to touch its upper limit as to lie well inside. Real
limits are set with room to spare, and entropy swells a structure that ignores this. So a share of
the restraints, which is inferred, follows a hump instead: Beta(4, 3) in the position t between
the limits' logarithms. Limits that hug the true distances leave that share near zero.
"""

import numpy as np

from ensemblage.lanes.functions import maximum, minimum
from ensemblage.lanes.jit import inline
from ensemblage.lanes.types import Lanes
from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.distances import FAR_DISTANCE

SLACK_RANGE = (0.0, 0.65)
"""Of the share. The rest keeps the cost of lying at a limit below 1.5 kT, however tidy the set."""

_NARROWEST = 0.2  # Of ln(upper/lower). Closer limits are a measurement, not a cautious bound.


def hump_rates(log_lower: LaneArray32, log_upper: LaneArray32) -> LaneArray32:
    """Return dt/d(ln distance), or 0 for a restraint that has no hump."""
    width = log_upper - log_lower
    roomy = (width >= _NARROWEST) & (log_upper < np.log(FAR_DISTANCE))
    return roomy / np.maximum(width, _NARROWEST)


@inline
def hump(above_lower: Lanes, rate: float) -> tuple[Lanes, Lanes]:
    """Return the density of ln(distance) at a height above the lower limit, and its slope."""
    t = minimum(maximum(above_lower * rate, 0.0), 1.0)
    common = t * t * (1.0 - t) * (60 * rate)
    return common * t * (1.0 - t), common * (3.0 - 5.0 * t) * rate
