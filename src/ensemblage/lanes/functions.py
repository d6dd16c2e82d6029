"""Elementary functions of lanes, as series that reach float32 precision."""

import math

from ensemblage.lanes.jit import inline
from ensemblage.lanes.types import Lanes
from ensemblage.lanes.vector import absolute, binary_exponent, floor, power_of_two, select

_LN2 = math.log(2)
_ROOT2 = math.sqrt(2)


@inline
def maximum(first: Lanes, second: Lanes) -> Lanes:
    return select(first > second, first, second)


@inline
def minimum(first: Lanes, second: Lanes) -> Lanes:
    return select(first < second, first, second)


@inline
def log(x: Lanes) -> Lanes:
    """Natural logarithm of a positive number, by ln m = 2 artanh((m − 1)/(m + 1))."""
    exponent = binary_exponent(x * _ROOT2)
    mantissa = x * power_of_two(-exponent)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    zz = z * z
    return exponent * _LN2 + z * (2.0 + zz * (2 / 3 + zz * (2 / 5 + zz * (2 / 7))))


@inline
def exp(x: Lanes) -> Lanes:
    """Exponential; arguments below −60 count as −60, which keeps products clear of denormals."""
    x = maximum(x, -60.0)
    exponent = floor(x * (1 / _LN2) + 0.5)
    r = x - exponent * _LN2
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return (1.0 + r * (1.0 + r * (0.5 + r * series))) * power_of_two(exponent)


@inline
def wrap(angle: Lanes) -> Lanes:
    """Bring an angle into −π…π."""
    return angle - floor(angle * (1 / math.tau) + 0.5) * math.tau


@inline
def sincos(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Sine and cosine, from the series of half the angle."""
    h = wrap(angle) * 0.5
    hh = h * h
    sine = 1 / 120 + hh * (-1 / 5040 + hh * (1 / 362880 + hh * (-1 / 39916800)))
    sine = h + h * hh * (-1 / 6 + hh * sine)
    cosine = -1 / 720 + hh * (1 / 40320 + hh * (-1 / 3628800 + hh * (1 / 479001600)))
    cosine = 1.0 + hh * (-0.5 + hh * (1 / 24 + hh * cosine))
    return 2.0 * sine * cosine, (cosine - sine) * (cosine + sine)


@inline
def arctan2(y: Lanes, x: Lanes) -> Lanes:
    """The angle of the point (x, y), from the series about 0 or π/4, whichever is nearer."""
    low, high = minimum(absolute(x), absolute(y)), maximum(absolute(x), absolute(y))
    diagonal = low > high * (_ROOT2 - 1)
    t = select(diagonal, low - high, low) / maximum(select(diagonal, low + high, high), 1e-30)
    tt = t * t
    series = -1 / 7 + tt * (1 / 9 + tt * (-1 / 11 + tt * (1 / 13)))
    angle = t + t * tt * (-1 / 3 + tt * (1 / 5 + tt * series)) + select(diagonal, math.pi / 4, 0.0)
    angle = select(absolute(y) > absolute(x), math.pi / 2 - angle, angle)
    angle = select(x < 0.0, math.pi - angle, angle)
    return select(y < 0.0, -angle, angle)
