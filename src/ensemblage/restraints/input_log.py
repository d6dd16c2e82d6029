"""The account of what became of every restraint, and of every decision that was taken."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ensemblage.formats.nmr.records import Source
from ensemblage.text import counted


class UnmatchedError(Exception):
    """A restraint names something that the molecule lacks."""


class UnusableError(Exception):
    """A restraint is understood but not used. The message ends the sentence "skipped, as …"."""


class Fault(NamedTuple):
    """Something that stops a calculation until the user settles it."""

    source: Source
    reason: str

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


def by_reason(faults: Sequence[Fault]) -> list[str]:
    """Return a line for the first fault of each reason, with a count of the others."""
    counts = Counter(fault.reason for fault in faults)
    return [
        f"{fault}" + f" (and {count - 1:,} more like it)" * (count > 1)
        for fault in faults
        if (count := counts.pop(fault.reason, 0))
    ]


@dataclass
class InputLog:
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    """What would probably mend the faults."""
    skipped: defaultdict[str, defaultdict[str, list[Source]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    """By list and reason."""
    unmatched: Counter[str] = field(default_factory=Counter)
    """By list, the restraints that are faults."""
    pairs: int = 0
    """Of atoms, in all the restraints so far."""

    def skip(self, list_name: str, source: Source, reason: str) -> None:
        self.skipped[list_name][reason].append(source)

    def omissions(self) -> list[str]:
        """Return a sentence for each list and reason."""
        return [
            f"{name}: skipped {counted(len(sources), 'restraint')}, as {reason} "
            f"({'first at ' if len(sources) > 1 else ''}{sources[0]})."
            for name, reasons in self.skipped.items()
            for reason, sources in reasons.items()
        ]
