"""The optional TOML file of choices about the molecule and each list of restraints."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_args

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.meanings import MEANINGS
from ensemblage.formats.nmr.records import AtomPattern
from ensemblage.formats.text import MEGABYTE, read_text
from ensemblage.model.sequence_separation import RANGES
from ensemblage.molecule.names import Convention

_RESIDUE = r"(?:(\w+):)?(-?\d{1,9})([A-Za-z]?)"


@dataclass(frozen=True)
class ListChoices:
    """A `[data.NAME]` table. None leaves the choice to the evidence."""

    use: bool | None = None
    offset: int | None = None
    chains: Mapping[str, str] = field(default_factory=dict)
    names: Convention | None = None
    stereo: str | None = None
    pseudoatoms: str | None = None
    model: str | None = None
    medium: str | None = None
    unit: str | None = None
    residues: tuple[AtomPattern, ...] | None = None
    ranges: tuple[str, ...] | None = None
    leave_out: tuple[int, ...] = ()
    leave_out_unmatched: bool | None = None


@dataclass(frozen=True)
class Project:
    """The top of the file, and its `[molecule]` table."""

    file: str = ""
    peaks: bool = False
    leave_out_unsupported: bool = False
    leave_out_unread: bool = False
    tables: Mapping[str, str] = field(default_factory=dict)
    first_residue: int | None = None
    copies: tuple[str, ...] = ()
    symmetric: bool | None = None
    cyclic: bool | tuple[str, ...] | None = None
    cis: tuple[AtomPattern, ...] = ()
    trans: tuple[AtomPattern, ...] = ()
    disulfides: tuple[tuple[AtomPattern, ...], ...] = ()
    oxidised: bool | tuple[AtomPattern, ...] = False
    reduced: bool | tuple[AtomPattern, ...] = False
    links: tuple[tuple[AtomPattern, ...], ...] = ()
    forms: tuple[tuple[AtomPattern, str], ...] = ()
    data: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def choices(self, name: str) -> ListChoices:
        """Merge the tables that apply to a list. Its own name overrules any pattern."""
        tables = [table for pattern, table in self.data.items() if fnmatchcase(name, pattern)]
        tables.append(self.data.get(name, {}))
        return ListChoices(**{key: value for table in tables for key, value in table.items()})

    def check_names(self, names: list[str]) -> None:
        for pattern in self.data:
            if not any(name == pattern or fnmatchcase(name, pattern) for name in names):
                raise InputError(
                    f"{self.file}: [data] names no list with {_unknown(pattern, names)}"
                )


# Each parser raises ValueError with what it expected.
Parser = Callable[[Any], Any]


def _of_type(kind: type, expected: str) -> Parser:
    def parse(value: Any) -> Any:
        if (
            type(value) is not kind
            or (isinstance(value, int) and abs(value) >= 10**9)
            or value == ""
        ):
            raise ValueError(expected)
        return value

    return parse


def _one_of(*words: str) -> Parser:
    def parse(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in words:
            raise ValueError("one of " + ", ".join(f'"{word}"' for word in words))
        return value.lower()

    return parse


def _list_of(parser: Parser, length: int | None = None) -> Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list) or length not in (None, len(value)):
            raise ValueError("a list in square brackets" + (f", of {length} items" * bool(length)))
        return tuple(map(parser, value))

    return parse


def _all_or_some(parser: Parser) -> Parser:
    return lambda value: _list_of(parser)(value) if isinstance(value, list) else _flag(value)


def _place(suffix: str, expected: str) -> Parser:
    def parse(value: Any) -> AtomPattern:
        match = re.fullmatch(_RESIDUE + suffix, str(value).strip())
        if not match:
            raise ValueError(expected)
        name, last = (match.groupdict().get(key) for key in ("name", "last"))
        if last and int(last) < int(match[2]):
            raise ValueError(expected)
        where = (match[1], int(match[2]), match[3].upper())
        return AtomPattern(*where, None, name and name.upper(), int(last) if last else None)

    return parse


_flag, _integer = _of_type(bool, "true or false"), _of_type(int, "a whole number")
_word = _of_type(str, "a name in quotes")
_residue = _place("", 'a residue such as 82 or "A:82"')
_atom = _place(r"\s+(?P<name>\S+)", 'an atom such as "3 SG" or "A:3 SG"')
_span = _place(r"(?:\s*-\s*(?P<last>-?\d{1,9}))?", 'residues such as 5, "1-70" or "A:1-70"')
_table = _of_type(dict, 'a table such as { key = "value" }')

_TOP: dict[str, Parser] = {
    "peaks": _flag,
    "leave_out_unsupported": _flag,
    "leave_out_unread": _flag,
    "tables": lambda value: {name: _one_of(*MEANINGS)(it) for name, it in _table(value).items()},
    "molecule": _table,
    "data": _table,
}
_MOLECULE: dict[str, Parser] = {
    "first_residue": _integer,
    "copies": _list_of(_word),
    "symmetric": _flag,
    "cyclic": _all_or_some(_word),
    "oxidised": _all_or_some(_residue),
    "reduced": _all_or_some(_residue),
    "cis": _list_of(_residue),
    "trans": _list_of(_residue),
    "disulfides": _list_of(_list_of(_residue, 2)),
    "links": _list_of(_list_of(_atom, 2)),
    "forms": lambda value: tuple((_residue(k), _word(v)) for k, v in _table(value).items()),
}
_LIST: dict[str, Parser] = {
    "use": _flag,
    "offset": _integer,
    "chains": lambda value: {code: _word(chain) for code, chain in _table(value).items()},
    "names": _one_of(*get_args(Convention)),
    "stereo": _one_of("assigned", "unassigned"),
    "pseudoatoms": _one_of("sum", "centre"),
    "model": _one_of("target", "bounds", "link"),
    "medium": _word,
    "unit": _one_of("angstrom", "nm", "degrees", "radians"),
    "residues": _list_of(_span),
    "ranges": _list_of(_one_of(*RANGES)),
    "leave_out": _list_of(_integer),
    "leave_out_unmatched": _flag,
}
_PLACES = {"at the top": _TOP, "under [molecule]": _MOLECULE, "under [data.NAME]": _LIST}


def read_project(path: Path) -> Project:
    """Read and validate a project file."""
    try:
        content = tomllib.loads(read_text(path, MEGABYTE))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    top = _parsed(content, _TOP, f"{path}:")
    molecule = _parsed(top.pop("molecule", {}), _MOLECULE, f"{path}: [molecule]")
    data = {}
    for name, table in top.pop("data", {}).items():
        if not isinstance(table, dict):
            raise InputError(
                f'{path}: {name} must stand under [data.NAME], or [data."*"] for every list'
            )
        data[name] = _parsed(table, _LIST, f"{path}: [data.{name}]")
    return Project(str(path), **top, **molecule, data=data)


def _parsed(table: dict[str, Any], parsers: dict[str, Parser], where: str) -> dict[str, Any]:
    parsed = {}
    for key, value in table.items():
        if key not in parsers:
            for place, others in _PLACES.items():
                if key in others:
                    raise InputError(f"{where} {key} belongs {place}")
            quote = " (a name with a dot needs quotes)" if isinstance(value, dict) else ""
            raise InputError(f"{where} there is no setting {_unknown(key, parsers)}{quote}")
        try:
            parsed[key] = parsers[key](value)
        except ValueError as error:
            raise InputError(f"{where} {key} = {value!r:.60}: expected {error}") from None
    return parsed


def _unknown(word: str, known: Iterable[str]) -> str:
    known = list(known)
    if close := get_close_matches(word, known, 1):
        return f'"{word}"; did you mean "{close[0]}"?'
    return f'"{word}"; choose from {", ".join(known)}'
