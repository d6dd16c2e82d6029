"""What makes a frame good: limits on fields, and the share of satisfied cross-links."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError

Values = NDArray[np.float64]
# As "NAME=VALUE", or a bare value where no name is needed; several of them; or a mapping.
Limits = Mapping[str, float | str] | Iterable[str | float] | str | float | None

SATISFIED = "satisfied"
_DISTANCE = re.compile(r"(CrossLinkingMassSpectrometryRestraint|ISDCrossLinkMS)_Distance_")
_LINK = re.compile(r"_\|(?:([^|]*)\|)?([^|]*)\|([^|]+)\|(-?\d+)\|([^|]+)\|(-?\d+)\|")
_TOTAL = re.compile(r"(SimplifiedModel_)?Total_Score(_.*)?")
_HIGHEST, _LOWEST = partial(np.max, axis=1), partial(np.min, axis=1)
_ROUNDING = 1e-9  # so that 9 links of 10 make up a share of 0.9, however that is computed


class CrosslinkField(NamedTuple):
    """What the name of a distance field says."""

    label: str
    identity: str  # shared by the alternatives of one restraint
    ends: tuple[str, int, str, int]


@dataclass(frozen=True)
class Measure:
    """One number a frame, from some of its fields."""

    name: str
    fields: tuple[str, ...]
    reduce: Callable[[Values], Values] = _HIGHEST


@dataclass(frozen=True)
class Criterion:
    measure: Measure
    is_upper: bool
    limit: float
    is_percentile: bool = False  # the limit is a per cent of the equilibrated frames
    wording: str = ""  # in place of the measure's name

    def holds(self, values: Values) -> NDArray[np.bool_]:
        return values <= self.limit if self.is_upper else values >= self.limit

    def __str__(self) -> str:
        return f"{self.wording or self.measure.name} {'≤' if self.is_upper else '≥'} {self.limit:g}"


def link_of(field: str) -> CrosslinkField | None:
    """Read the name of a cross-link's distance."""
    if not _DISTANCE.match(field):
        return None
    if found := _LINK.search(field):
        label, number, one, a, other, b = found.groups("")
        return CrosslinkField(
            label, number.rpartition(".")[0] or number, (one, int(a), other, int(b))
        )
    return CrosslinkField("", field, (field, 0, "", 0))


def matching(pattern: str, fields: Sequence[str], option: str) -> tuple[str, ...]:
    """Find a field by its name, or several by a pattern with *. Case matters only if it must."""
    if pattern in fields:
        return (pattern,)
    expression = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))), re.IGNORECASE)
    if found := tuple(filter(expression.fullmatch, fields)):
        return found
    close = [f for f in fields if pattern.lower() in f.lower()] or get_close_matches(
        pattern, fields
    )
    hint = f"did you mean {close[0]}? " if close else ""
    if close and link_of(close[0]):
        hint = "for cross-links, use --max-distance. "
    raise InputError(f"{option}: no numeric field is named {pattern!r}; {hint}--fields lists them")


def total_score(name: str | None, fields: Sequence[str]) -> str:
    """Find the field that ranks the models."""
    found = matching(name, fields, "--score") if name else list(filter(_TOTAL.fullmatch, fields))
    if "Total_Score" in found:
        return "Total_Score"
    if len(found) != 1:
        listed = ", ".join((found or [f for f in fields if not link_of(f)])[:10])
        raise InputError(f"name one field as the total score, with --score; there are {listed}")
    return found[0]


def pairs(limits: Limits) -> list[tuple[str, str]]:
    """Return each name, which may be empty, with the text of its value."""
    items: Any = [] if limits is None else limits
    if isinstance(items, Mapping):
        return [(str(name), str(value)) for name, value in items.items()]
    items = [items] if isinstance(items, str | int | float) else items
    parts = (str(item).rpartition("=") for item in items)
    return [(name.strip(), value.strip()) for name, _, value in parts]


def _number(text: str, option: str, form: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"{option} takes {form}, with a decimal point; got {text!r}")
    return value


def field_criteria(limits: Limits, fields: Sequence[str], *, is_upper: bool) -> list[Criterion]:
    """Read --max or --min. A limit on a pattern must hold for each field that it matches."""
    option, found = "--max" if is_upper else "--min", []
    for pattern, text in pairs(limits):
        limit, is_percentile = _number(text.removesuffix("%"), option, "FIELD=VALUE"), "%" in text
        if is_percentile and not 0 <= limit <= 100:
            raise InputError(f"{option}: a percentile is from 0% to 100%; got {text}")
        names = matching(pattern, fields, option)
        name = f"{'highest' if is_upper else 'lowest'} {pattern}" if names[1:] else names[0]
        measure = Measure(name, names, _HIGHEST if is_upper else _LOWEST)
        found.append(Criterion(measure, is_upper, limit, is_percentile))
    return found


def link_groups(fields: Sequence[str], label: str = "") -> list[list[str]]:
    """Group distances by their pair of residues, whichever the copies and the state."""
    groups = defaultdict(list)
    for field in fields:
        if (link := link_of(field)) and label in ("", link.label):
            one, a, other, b = link.ends
            groups[re.sub(r"\.\d+$", "", one), a, re.sub(r"\.\d+$", "", other), b].append(field)
    return list(groups.values())


def _share_within(distance: float, starts: NDArray[np.intp], values: Values) -> Values:
    return (np.fmin.reduceat(values, starts, axis=1) <= distance).mean(axis=1)


def _share(text: str) -> float:
    share = _number(text.removesuffix("%"), "--satisfied", "a share") / (100 if "%" in text else 1)
    if not 0 <= share <= 1:
        raise InputError(f"--satisfied takes a share from 0 to 1, or such as 90%; got {text}")
    return share


def link_criteria(distances: Limits, shares: Limits, fields: Sequence[str]) -> list[Criterion]:
    """Read --max-distance and --satisfied. A share without a label goes for all sets."""
    limits, wanted = pairs(distances), {label: _share(text) for label, text in pairs(shares)}
    if len(dict(limits)) < len(limits):
        raise InputError("--max-distance is given twice for the same cross-links")
    for label in wanted:
        if not limits or label not in ("", *dict(limits)):
            raise InputError(f"--satisfied needs a --max-distance {label and label + '='}DISTANCE")
    found = []
    for label, text in limits:
        distance = _number(text, "--max-distance", "a distance in Å")
        groups = link_groups(fields, label)
        if not groups:
            labels = sorted({link.label for link in map(link_of, fields) if link} - {""})
            known = f"; their labels are {', '.join(labels)}" if labels else ""
            which = f"no cross-links labelled {label!r}" if label else "no cross-link distances"
            raise InputError(f"--max-distance: the runs record {which}{known}")
        starts = np.cumsum([0, *map(len, groups[:-1])])
        measure = Measure(
            f"{SATISFIED}_{label}" if label else SATISFIED,
            tuple(field for group in groups for field in group),
            partial(_share_within, distance, starts),
        )
        share = wanted.get(label, wanted.get("", 1.0))
        wording = (
            f"share within {distance:g} Å of the {label and label + ' '}cross-links ({len(groups)})"
        )
        found.append(Criterion(measure, False, max(0, share - _ROUNDING), wording=wording))
    return found
