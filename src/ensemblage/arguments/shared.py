"""The arguments that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from ensemblage.arguments.signatures import PYTHON_ONLY
from ensemblage.restraints.options import DEFAULT_OPTIONS, Files, InputOptions

Options = TypeVar("Options")


def silent(status: str) -> None:
    """Show no progress."""


def part_of(arguments: object, kind: type[Options]) -> Options:
    """Return on their own the arguments that are the fields of `kind`."""
    declared: Any = kind
    return kind(**{each.name: getattr(arguments, each.name) for each in fields(declared)})


@dataclass(frozen=True, kw_only=True)
class Seeded:
    seed: int | None = None
    """Makes the result repeatable."""
    overwrite: bool = False
    """Replace other results in the folder."""


@dataclass(frozen=True, kw_only=True)
class Computing(Seeded):
    threads: int | None = None
    """By default, all the cores that this process may use."""


@dataclass(frozen=True, kw_only=True)
class Calculating(Computing):
    progress: Callable[[str], None] = field(default=silent, metadata=PYTHON_ONLY)
    """A function, such as print, that is called with a line on how far the calculation is."""


@dataclass(frozen=True)
class ReadingRestraints(InputOptions):
    files: Files
    """Restraint and sequence files, or a folder of them, in any known format."""
    inputs: InputOptions = field(default=DEFAULT_OPTIONS, kw_only=True, metadata=PYTHON_ONLY)
    """The options on reading the files, as one object. One that is given by name prevails."""

    def __post_init__(self) -> None:
        named = {name: each for name, each in vars(part_of(self, InputOptions)).items() if each}
        merged = replace(self.inputs, **named)
        vars(self).update(vars(merged), inputs=merged)
