"""Restraint potentials in ångströms: flat-bottomed, soft-square and fitted (Nilges 2008, 4.1–4.2).

All three are one curve with different constants. The fourth potential, the log-harmonic one, is
the posterior's own likelihood in `distances`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ensemblage.lanes.jit import inline
from ensemblage.lanes.types import Lanes
from ensemblage.model.term import Values


class SoftSquare(NamedTuple):
    """X-PLOR's soft-square curve of an error, the model's distance minus the target, in Å.

    With x = error − centre, the energy in kT is weight·x² from −switch_below to switch_above.
    Beyond each it is a + b/|x| + slope·|x|, with the a and b that keep it smooth.
    """

    centre: float
    weight: float
    switch_below: float
    switch_above: float
    """Both positive."""
    slope_below: float
    slope_above: float
    """In kT/Å, far out; neither is negative."""

    def energy(self, errors: ArrayLike) -> Values:
        """Evaluate the curve in double precision, with the formula that the kernel compiles."""
        x = np.asarray(errors, float) - self.centre
        under, over = np.maximum(-x - self.switch_below, 0), np.maximum(x - self.switch_above, 0)
        return np.asarray(_curve.py_func(self, x, under, over)[0])  # type: ignore[attr-defined]


@inline
def _curve(shape: SoftSquare, x: Lanes, under: Lanes, over: Lanes) -> tuple[Lanes, Lanes]:
    """Return the energy and its slope at x, which lies `under` or `over` the switches, or 0."""
    inner = x + under - over
    # How much of the slope at each switch is left, and by how much it exceeds the asymptote's.
    left_below = shape.switch_below / (shape.switch_below + under)
    left_above = shape.switch_above / (shape.switch_above + over)
    extra_below = 2 * shape.weight * shape.switch_below - shape.slope_below
    extra_above = 2 * shape.weight * shape.switch_above - shape.slope_above
    energy = shape.weight * inner * inner
    energy += under * (shape.slope_below + extra_below * left_below)
    energy += over * (shape.slope_above + extra_above * left_above)
    slope = 2 * shape.weight * inner + extra_below * (1.0 - left_below * left_below)
    return energy, slope - extra_above * (1.0 - left_above * left_above)
