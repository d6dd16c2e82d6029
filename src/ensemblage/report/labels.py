"""Numbers and the names of parameters, as a reader expects to see them."""

import math

from ensemblage.datatypes.base import Row
from ensemblage.datatypes.registry import data_type

_PARAMETERS = {
    "sigma": "σ",
    "gamma": "calibration γ",
    "outlier_share": "share of outliers",
    "slack_share": "share of slack limits",
    "outlier_sigma": "σ of outliers",
    "abs_Da": "|Da| (Hz)",
    "abs_delta_chi_ax": "|Δχax| (10⁻³² m³)",
    "abs_delta_chi_rh": "|Δχrh| (10⁻³² m³)",
    "metal_to_centroid": "metal to centroid (Å)",
    "q_factor": "Q",
    **{name: f"Karplus {name} (Hz)" for name in "ABC"},
}


def kind_name(kind: str) -> str:
    return data_type(kind).wording.plural


def parameter_name(name: str, dataset: Row) -> str:
    unit = data_type(dataset["kind"]).sigma_unit(dataset) if name == "sigma" else ""
    return _PARAMETERS.get(name, name.replace("_", " ")) + f" ({unit})" * bool(unit)


def number(value: float | None, digits: int = 3) -> str:
    """Write a figure to so many significant digits, but a whole number in full."""
    if value is None or not math.isfinite(value):
        return ""
    whole = value == round(value) or abs(value) >= 10**digits - 1
    text = f"{value:,.0f}" if whole and abs(value) < 1e12 else f"{value:#.{digits}g}".rstrip(".")
    return "0" if value == 0 else text.replace("-", "−")


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
