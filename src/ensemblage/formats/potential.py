"""The file that holds a soft-square potential fitted to an error distribution."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from ensemblage.exceptions import InputError
from ensemblage.formats.text import MEGABYTE, read_text

_HEADER = {
    "format": "ensemblage soft-square potential",
    "version": 1,
    "variable": "model distance minus target, in Å",
}
RANGES = {
    "centre": (-5.0, 5.0),
    "weight": (1e-3, 1e3),
    "switch_below": (1e-3, 1e2),
    "switch_above": (1e-3, 1e2),
    "slope_below": (0.0, 1e3),
    "slope_above": (0.0, 1e3),
}
"""The curve's constants, in Å and kT, and the values that make sense for distances."""


def read_potential(path: Path) -> dict[str, float]:
    """Return the constants by name, as `model.potentials.SoftSquare` takes them."""
    try:
        content = json.loads(read_text(path, MEGABYTE), parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be a potential") from None
    if not isinstance(content, dict) or content.get("format") != _HEADER["format"]:
        raise InputError(f'{path}: its "format" is not "{_HEADER["format"]}"')
    if content.get("version") != _HEADER["version"]:
        raise InputError(f'{path}: its "version" is not {_HEADER["version"]}')
    # The unit's letter does not survive every editor; the sign is what matters.
    if not str(content.get("variable")).startswith("model distance minus target"):
        raise InputError(f'{path}: its "variable" is not "{_HEADER["variable"]}"')
    return _checked(content, path)


def write_potential(path: Path, constants: Mapping[str, float]) -> None:
    """Write the constants, such as those of `SoftSquare._asdict()`."""
    content = _HEADER | _checked({name: float(value) for name, value in constants.items()}, path)
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _checked(content: Mapping[str, object], path: Path) -> dict[str, float]:
    constants = {}
    for name, (low, high) in RANGES.items():
        value = content.get(name, math.nan)
        if not isinstance(value, float) or not low <= value <= high:
            raise InputError(f'{path}: "{name}" must be a number from {low:g} to {high:g}')
        constants[name] = value
    return constants
