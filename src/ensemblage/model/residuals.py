"""Each restraint's misfit, and how unusual its error model finds it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.floating]


class Residuals(NamedTuple):
    """Each is (restraints, replicas)."""

    calculated: Array
    """In Å, degrees or Hz."""
    misfit: Array
    """Likewise: calculated less observed, once calibrated; for a range, less its nearer end."""
    tail: Array
    """The chance of a misfit larger than this, of either sign; within a range, of any at all."""


def gaussian_tail(misfit: Array, sigma: Array, top: Array | float = 0.0) -> Array:
    """Return the tail of a density that is flat over the width `top`, with Gaussian shoulders."""
    shoulders = np.sqrt(2 * np.pi) * sigma
    return special.erfc(abs(misfit) / (np.sqrt(2) * sigma)) * shoulders / (shoulders + top)
