"""Refuse a numeric option that is out of its range."""

import math
from collections.abc import Mapping

from ensemblage.exceptions import InputError


def require_ranges(options: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Check the attributes that `ranges` names. One that is None was not given."""
    for name, (low, high) in ranges.items():
        if (value := getattr(options, name)) is not None and not low <= value <= high:
            span = f"from {low:g} to {high:g}" if high < math.inf else f"at least {low:g}"
            raise InputError(f"--{name.replace('_', '-')} must be {span}, got {value}")
