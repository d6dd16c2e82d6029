"""Chemical shifts, which no calculation uses but a deposition needs.

A row that cannot be read is counted and passed over, so that it cannot hold up a calculation.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import (
    AtomPattern,
    Convention,
    Records,
    Shift,
    ShiftList,
    Source,
)

Row = TypeVar("Row")

_UNASSIGNED = 999.0  # ppm. XEASY writes this, and TALOS 9999, where there is no shift.


def shift(atom: AtomPattern, value: str, error: str | None, *, assigned: bool) -> Shift:
    """Make a shift from its words. An error of zero is no error."""
    nowhere = Source("")
    spread = fields.number(error, nowhere, "error") if error and fields.is_number(error) else 0
    return Shift(atom, fields.number(value, nowhere, "shift"), abs(spread) or None, assigned)


def shift_list(
    source: Source, name: str, names: Convention, rows: Iterable[Row], read: Callable[[Row], Shift]
) -> Records:
    rows, found = list(rows), []
    for row in rows:
        with suppress(InputError):
            found.append(read(row))
    known = tuple(each for each in found if abs(each.value) < _UNASSIGNED)
    unread = len(rows) - len(found)
    if not (known or unread):
        return Records()
    return Records(shifts=(ShiftList(source, name, names, known, unread),))
