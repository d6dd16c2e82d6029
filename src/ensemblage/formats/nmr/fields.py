"""Numbers, residue codes and limits, checked in the same way whichever format they come from."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import (
    DihedralRestraint,
    DistanceRestraint,
    Records,
    Selection,
    Skipped,
    Source,
)

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?"
RESIDUE_CODE = re.compile(r"([-+]?\d{1,9})([A-Za-z]?)", re.ASCII)
# `#` is also a wildcard, but then it follows an atom's name.
COMMENT = re.compile(r"(?:!|(?:(?<=\s)|(?<=\.\d)|(?<=\.\d\d))#).*")
_NUMBER = re.compile(NUMBER, re.ASCII)
# Sums such as d + d⁺ are rounded to this many decimals, so that they equal a limit written out.
DECIMALS = 6
SHORTEST = 0.9
"""Å: no two atoms are closer, bonded or not."""
LONGEST_LINK = 5.2
"""Å: the loosest limit that helps to hold a hydrogen bond, a disulfide or a metal site."""
_WIDEST_ANGLE = 720.0  # Degrees. Ranges are written up to one turn beyond ±360°.

_PROTON = re.compile(r"\d?H|Q|M[A-F]|MG\d|MZ")
LINK_ORIGINS = ("hbond", "disulfide", "metal")
_ORIGINS = {
    "hbond": re.compile(r"(?<![a-z])(h(ydrogen)?[-_ .]?bo?nd|hbs?(?![a-z])|hbda)"),
    "disulfide": re.compile(r"disul[fp]|(?<![a-z])(s-?s[-_ ]?bond|disu(?![a-z]))"),
    "metal": re.compile(r"(?<![a-z])(zinc|zn|metal)(?![a-z])"),
    "noe": re.compile(r"(?<![a-z])[nr]oe"),
}


class UnrecognisedError(InputError):
    """A file is in no known format, as opposed to a faulty file of a known one."""


def is_number(word: str) -> bool:
    """Whether a word is a number as Fortran programs write them."""
    return _NUMBER.fullmatch(word) is not None


def number(word: str, source: Source, what: str) -> float:
    """Return a finite number."""
    if is_number(word) and math.isfinite(value := float(word.lower().replace("d", "e"))):
        return value
    raise InputError(f"{source}: the {what} must be a number, not {word[:40]!r}")


def residue_code(word: str, source: Source) -> tuple[int, str]:
    """Split a code such as 24B into its number and insertion code."""
    if match := RESIDUE_CODE.fullmatch(word):
        return int(match[1]), match[2].upper()
    raise InputError(f"{source}: {word[:40]!r} is not a residue number")


def is_proton(selection: Selection) -> bool:
    """Whether a selection names protons or their pseudoatom."""
    return all(_PROTON.match(pattern.name or "H") for pattern in selection[:1])


def is_proton_pair(restraint: DistanceRestraint) -> bool:
    """Whether a distance is between protons or their pseudoatoms, as an NOE is."""
    return all(map(is_proton, restraint.alternatives[0]))


def suffix(file: str) -> str:
    """Return a file's extension in lower case, looking past .gz."""
    return PurePath(file.lower().removesuffix(".gz")).suffix


def stem(file: str) -> str:
    """Return a file's name without its folder, its extension or .gz."""
    return PurePath(PurePath(file).name.removesuffix(".gz")).stem


def suggested_origin(words: str) -> str | None:
    """Return the origin of distances that a name or heading points to, if it points to one."""
    found = [origin for origin, pattern in _ORIGINS.items() if pattern.search(words.lower())]
    return found[0] if len(found) == 1 else None


def distance(
    source: Source,
    alternatives: Iterable[tuple[Selection, Selection]],
    target: float | None,
    lower: float | None,
    upper: float | None,
    weight: float = 1.0,
    volume: float | None = None,
) -> DistanceRestraint:
    """Return a distance restraint, refusing limits that no distance can meet."""
    if target == 0 and not lower and upper:
        target = None  # XPLOR's way to write an upper limit alone, which converters keep.
    for what, value in (("target distance", target), ("upper limit", upper)):
        if value is not None and value <= 0:
            raise InputError(f"{source}: the {what} is {value:g} Å; it must be positive")
    if lower is not None and lower < 0:
        raise InputError(f"{source}: the lower limit is {lower:g} Å; it must not be negative")
    if target is None and upper is None and lower is None:
        raise InputError(f"{source}: the restraint has no distance")
    if lower is not None and upper is not None and lower > upper:
        raise InputError(f"{source}: the lower limit, {lower:g} Å, exceeds the upper, {upper:g} Å")
    return DistanceRestraint(source, tuple(alternatives), target, lower, upper, weight, volume)


def with_range(
    dihedral: DihedralRestraint, lower: float | None, upper: float | None
) -> DihedralRestraint:
    """Give a dihedral its limits. A range such as 150 to -150 passes through 180°."""
    if lower is None or upper is None:
        if dihedral.target is None:
            raise InputError(f"{dihedral.source}: the angle has neither a target nor two limits")
        _check_angle(dihedral.target, dihedral.source)
        return dihedral
    if upper - lower < 360:
        _check_angle(max(lower, upper, key=abs), dihedral.source)
    width = min(upper - lower, 360.0) if upper >= lower else (upper - lower) % 360.0
    return dihedral._replace(lower=round(lower, DECIMALS), upper=round(lower + width, DECIMALS))


def _check_angle(angle: float, source: Source) -> None:
    if abs(angle) > _WIDEST_ANGLE:
        raise InputError(f"{source}: {angle:g}° is no torsion angle; was a decimal point lost?")


def tally(notes: Iterable[Skipped]) -> tuple[Skipped, ...]:
    """Add up the notes of each file that say the same thing."""
    merged: dict[tuple[str, str, str], Skipped] = {}
    for note in notes:
        key = (note.source.file, note.what, note.reason)
        first = merged.get(key)
        merged[key] = first._replace(count=first.count + note.count) if first else note
    return tuple(merged.values())


def joined(parts: Iterable[Records]) -> Records:
    """Put records end to end. The first sequence stands."""
    parts = list(parts)
    whole = next((part for part in parts if part.sequence), Records())
    return replace(
        whole,
        links=tuple(link for part in parts for link in part.links),
        lists=tuple(each for part in parts for each in part.lists),
        spare_peaks=tuple(each for part in parts for each in part.spare_peaks),
        stereo=tuple(each for part in parts for each in part.stereo),
        shifts=tuple(each for part in parts for each in part.shifts),
        skipped=tally(note for part in parts for note in part.skipped),
        files=tuple(file for part in parts for file in part.files),
    )
