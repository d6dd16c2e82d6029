"""Parts of a system: selections as typed, imp-sampcon's range and symmetry files, and copies."""

import ast
import re
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.atoms import molecule_names
from ensemblage.formats.ensembles.ensemble import Beads
from ensemblage.formats.text import MEGABYTE, read_text

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

_RANGE = re.compile(r"\s*(-?\d+)\s*(?:[-–]\s*(-?\d+)\s*)?")
_VARIABLE = "density_custom_ranges"
_MOST_LISTED = 20  # component names in a message
_MOST_RANGES = 6  # of one molecule, in a message


class Part(NamedTuple):
    """A component, perhaps as `name.copy`, or "" for all; and perhaps a range of its residues."""

    molecule: str
    residues: tuple[int, int] | None = None


def parse_selection(text: str) -> list[Part]:
    """Read `name`, `name.copy`, `name:first-last` or `:first-last`, or several with commas."""
    parts: list[Part] = []
    for item in filter(None, map(str.strip, text.split(","))):
        molecule, colon, numbers = item.rpartition(":")
        found = _RANGE.fullmatch(numbers)
        if found and (colon or (parts and parts[-1].residues)):  # as in A:1-10,20-30
            molecule = molecule.strip() if colon else parts[-1].molecule
            parts.append(Part(molecule, (int(found[1]), int(found[2] or found[1]))))
        else:
            parts.append(Part(item))
    if not parts:
        raise InputError("a selection is empty; write it as name, name.copy or name:first-last")
    return parts


def _molecule(beads: Beads, name: str, default_copy: int | None, where: str) -> Mask:
    known = list(dict.fromkeys(beads.component.tolist()))
    component, _, copy = name.rpartition(".")
    if name in known or not name:
        mask = (beads.component == name) | (not name)
        return mask if default_copy is None else mask & (beads.copy == default_copy)
    if component in known and copy.isdecimal():
        mask = (beads.component == component) & (beads.copy == int(copy))
        if not mask.any():
            raise InputError(f"{where}: {component} has no copy {copy}; copies count from 0")
        return mask
    spellings = {each.lower(): each for each in known}
    close = get_close_matches(name.lower(), spellings, 1)
    hint = f"did you mean {spellings[close[0]]!r}? " if close else ""
    listed = ", ".join(known[:_MOST_LISTED]) + ", …" * (len(known) > _MOST_LISTED)
    raise InputError(f"{where}: there is no component {name!r}; {hint}The models have {listed}")


def select(
    beads: Beads, parts: Iterable[Part], where: str, default_copy: int | None = None
) -> Mask:
    """Mark the beads that overlap any part. A name alone means all copies, or `default_copy`."""
    chosen = np.zeros(len(beads), bool)
    for name, residues in parts:
        mask = _molecule(beads, name, default_copy, where)
        first, last = residues or (-np.inf, np.inf)
        inside = mask & (beads.last_residue >= first) & (beads.first_residue <= last)
        if first > last or not inside.any():
            raise InputError(f"{where}: {name or 'the system'} has no residues {first} to {last}")
        chosen |= inside
    return chosen


def describe_part(beads: Beads, mask: Mask) -> str:
    """Name some beads by their molecules and residues, as a selection would."""
    items = []
    for name, members in molecule_names(beads).items():
        edges = np.flatnonzero(np.diff(mask[members], prepend=0, append=0)).reshape(-1, 2)
        first, last = beads.first_residue[members], beads.last_residue[members]
        ranges = [f"{first[start:stop].min()}-{last[start:stop].max()}" for start, stop in edges]
        if mask[members].all():
            items.append(name)
        elif len(ranges) > _MOST_RANGES:
            items.append(
                f"{beads.residues_per_bead[members] @ mask[members]:.0f} residues of {name}"
            )
        elif ranges:
            items.append(f"{name}:{','.join(ranges)}")
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + f" and {more} more" * (more > 0)


def _part(entry: Any, where: str) -> Part:
    match entry:
        case str(name) | [str(name)]:
            return Part(name)
        case [first, last, str(name)] if _RANGE.fullmatch(f"{first}-{last}"):
            return Part(name, (int(first), int(last)))
        case [first, last, str(name), int(copy)]:  # as PMI writes it
            return _part([first, last, f"{name}.{copy}"], where)
    raise InputError(f"{where}: {entry!r} is neither 'name' nor (first, last, 'name')")


def read_ranges(path: Path) -> dict[str, list[Part]]:
    """Read `density_custom_ranges = {label: [part, …]}` as data. The file is never run."""
    text = read_text(path, MEGABYTE).translate(str.maketrans("“”‘’\xa0", "\"\"'' "))
    ranges: Any = {}
    line = 1
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(re.sub(r"^[ \t]+", "", text, flags=re.MULTILINE)).body
        for statement in statements:
            line = statement.lineno
            match statement:
                case ast.Assign([ast.Name(name)], value) if name == _VARIABLE:
                    ranges = ast.literal_eval(value)
                case ast.Assign([ast.Subscript(ast.Name(name), key)], value) if name == _VARIABLE:
                    ranges[ast.literal_eval(key)] = ast.literal_eval(value)
                case ast.Expr(ast.Dict() as value):
                    ranges = ast.literal_eval(value)
                case _:
                    raise ValueError
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(
            f"{path}, line {getattr(error, 'lineno', None) or line}: expected only {_VARIABLE} = "
            "{'label': ['name', (first, last, 'name'), …]}, with plain values; the file is not run"
        ) from None
    if not isinstance(ranges, dict) or not ranges or not all(ranges.values()):
        raise InputError(f"{path}: {_VARIABLE} must map labels to lists that are not empty")
    return {
        str(label): [_part(e, str(path)) for e in (each if isinstance(each, list) else [each])]
        for label, each in ranges.items()
    }


def read_symmetry(path: Path, beads: Beads) -> list[Indices]:
    """Read one group of interchangeable units a line; a unit is `name.copy[/name.copy…]`."""
    groups = []
    for number, line in enumerate(read_text(path, MEGABYTE).splitlines(), start=1):
        where = f"{path}, line {number}"
        words = re.findall(r"[^\s,;\"]+", re.sub(r"\s*/\s*", "/", line.partition("#")[0]))
        units = [
            np.concatenate([np.flatnonzero(_molecule(beads, n, 0, where)) for n in word.split("/")])
            for word in words
        ]
        if len(units) == 1 or len({len(unit) for unit in units}) > 1:
            counts = ", ".join(str(len(unit)) for unit in units)
            raise InputError(f"{where}: a group needs two or more units of one size, not {counts}")
        if units:
            groups.append(np.array(units))
    if not groups:
        raise InputError(f"{path}: there are no groups of copies in the file")
    return groups


def identical_copies(beads: Beads, weights: NDArray[np.floating]) -> list[Indices]:
    """Group the copies of a component, or chains of one sequence, that are selected alike."""
    kinds: dict[tuple, list[Indices]] = {}
    for (component, _), members in beads.molecules().items():
        own = beads[members]
        identity: tuple = (component, *own.first_residue, *own.last_residue)
        if not set(own.residue_name) & {"", "UNK", "BEA"}:
            identity = (*own.residue_name, *own.atom_name)
        kinds.setdefault((identity, *weights[members]), []).append(members)
    return [np.array(units) for units in kinds.values() if len(units) > 1]
