"""Tell what each of CYANA's tables holds, since limits, couplings and shifts have rows alike.

The project file decides first, and then the atoms and values of the rows with the extension of
their file. A heading never decides against the rows: where they allow both what it says and
something else, the file is refused with the line for the project file that settles it.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import PurePath
from statistics import median

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.cyana import Measurement, Row, measurement
from ensemblage.formats.nmr.records import Source

MEANINGS = {
    "upper": "upper limits",
    "lower": "lower limits",
    "both": "lower and upper limits",
    "coupling": "scalar couplings",
    "rdc": "RDCs",
    "unused": "something else",
}
"""What a project file may call a table."""
_OF_SUFFIX = {
    ".upl": "upper",
    ".lol": "lower",
    ".cco": "coupling",
    ".rdc": "rdc",
    ".dip": "rdc",
    ".pcs": "pcs",
}

# Lengths, in Å.
_CLOSEST_PROTONS = 1.8
_CONTACT_IN_NM = 0.15  # From here up to the shortest bond, a limit is more likely one in nm.
_CONTACT = 2.0  # Lower limits that only keep protons apart go up to this.
_SHORT_HYDROGEN_BOND = (1.8, 2.7)  # From H and from N to O. Upper limits leave more room.
_LONGEST_LINK = 4.0  # The longest lower limit of a hydrogen bond, a disulfide or a metal site.
_LONGEST_BOND = (0.9, 2.6)  # What a limit on atoms one or two bonds apart would be.
_LONGEST_LIMIT = 9.9  # Of an NOE. A second number beyond this may be a weight.
_FARTHEST_VICINAL = 3.1  # Protons three bonds apart, when trans.
_FARTHEST_ALPHA_AMIDE = 3.7  # Hα and the next residue's amide proton.
_LOOSEST_CLASS = 6.5  # No class of NOEs between an amide and its own Hα is looser.
_TYPICAL_COUPLING = 4.0  # Hz. Helices have the smallest ³J(HN,Hα), of about this.
_LARGEST_SHIFT = 1.0  # ppm. Most pseudocontact shifts of a list are smaller, and most RDCs in Hz,
_SMALLEST_RDC = 2.0  # Hz, larger than this.
_LARGEST_HETERONUCLEAR_NOE = 1.1  # In theory 0.85; the rest is for noise.
_LEAST_RDC_ERROR = 0.1  # Hz. Errors of shifts are smaller.
# Rows in succession that all undercut another limit of their atoms. A second spectrum's do not.
_LONG_RUN = 20
_SHORT_RUN = 5
_NEARLY_ALL = 0.8
_MOST_CLASSES = 8  # Absent NOEs give lower limits in a few classes; more values are calibrated.
_MOST_SHOWN = 5  # Tables in doubt, in one message.

_POSITIONS = {"": 0, "N": 0, "A": 1, "B": 2, "G": 3, "D": 4, "E": 5, "Z": 6}
_COUPLED = {("H", "N"), ("CA", "HA"), ("C", "CA"), ("CA", "CB"), ("C", "N"), ("C", "H")}

Table = list[Measurement]
Limits = Mapping[frozenset[object], list[float]]
"""All the limits on each pair of atoms."""


class _DoubtError(Exception):
    """The rows allow each of the meanings that are its arguments."""


def judge_tables(rows: Sequence[Row], chosen: Mapping[str, str]) -> dict[Source, str]:
    """Return what each row is: a key of MEANINGS, or "pcs". Angles need no judging.

    `chosen` is the project file's `tables`.
    """
    tables = list(_tables(rows))
    _check_choices(tables, chosen)
    doubts: dict[Source, tuple[str, ...]] = {}
    meanings: dict[Source, str] = {}

    def settle(table: Table, judge: Callable[[Table], Mapping[Source, str]]) -> None:
        try:
            meanings.update(judge(table))
        except _DoubtError as doubt:
            doubts[table[0].source] = (*doubt.args, "unused")

    for table in tables:
        settle(table, lambda table: _all(table, _choice(table, chosen) or _kind(table)))
    tables = [each for each in tables if meanings.get(each[0].source) in ("upper", "limits")]
    everywhere = _limits([row for table in tables for row in table])
    for _, same_file in groupby(tables, key=lambda table: table[0].source.file):
        own = list(same_file)
        lower = _evident_lower_limits([row for table in own for row in table], everywhere)
        sides = partial(_sides, lower=lower, limits=everywhere)
        for table in own:
            if not _choice(table, chosen):
                settle(table, sides)
    if doubts:
        raise InputError("\n".join(map(_question, list(doubts.items())[:_MOST_SHOWN])))
    return meanings


def _tables(rows: Sequence[Row]) -> Iterator[Table]:
    def key(row: Row) -> tuple[object, ...]:
        where = row.source.file, row.context.part
        if row.form == "atom":  # Only their sizes tell these apart, so comments must not cut them.
            return row.form, where, row.context.role, len(row.words)
        # Limits have at most a weight beside them, so RDCs can follow them without a heading.
        return row.form, where, row.context.block, len(row.words) > 8

    for (form, *_), table in groupby(rows, key):
        if form not in ("angle", "orientation"):
            yield list(map(measurement, table))


def _all(table: Table, meaning: str) -> dict[Source, str]:
    return {row.source: meaning for row in table}


def _names(source: Source) -> tuple[str, str]:
    """Return the project file's names for the table that starts here, and for its whole file."""
    name = PurePath(source.file).name
    return f"{name}:{source.line}", name


def _choice(table: Table, chosen: Mapping[str, str]) -> str | None:
    return next((chosen[name] for name in _names(table[0].source) if name in chosen), None)


def _check_choices(tables: list[Table], chosen: Mapping[str, str]) -> None:
    names = [_names(table[0].source) for table in tables]
    for name in chosen.keys() - {name for both in names for name in both}:
        known = ", ".join(first for first, _ in names[:_MOST_SHOWN]) or "none"
        raise InputError(
            f"the project file's `tables` names {name}, but no table of CYANA's limits or "
            f"couplings starts there; the first tables are: {known}"
        )
    for table in tables:
        choice = _choice(table, chosen)
        if (table[0].row.form == "atom" and choice not in (None, "rdc", "unused")) or (
            choice == "both" and min(len(row.numbers) for row in table) < 2
        ):
            raise InputError(
                f"{table[0].source}: these rows lack the columns of {MEANINGS[choice or '']}, "
                "which the project file calls them"
            )


def _question(doubt: tuple[Source, tuple[str, ...]]) -> str:
    source, options = doubt
    name = json.dumps(_names(source)[0], ensure_ascii=False)
    lines = "".join(f'\n  tables.{name} = "{option}"' for option in options)
    return (
        f"{source}: the rows from here do not show whether they are "
        f"{' or '.join(MEANINGS[option] for option in options)}. Put one of these lines at the top "
        f"of a project file (--project):{lines}"
    )


def _declared(table: Table) -> str | None:
    """Return what the extension says: the file's own, or that of a deposition's part."""
    own, part = map(fields.suffix, (table[0].source.file, table[0].row.context.part))
    return _OF_SUFFIX.get(own) or _OF_SUFFIX.get(part)


def _kind(table: Table) -> str:
    """Return a table's meaning, or "limits" if it remains to tell upper from lower ones."""
    form, declared = table[0].row.form, _declared(table)
    if form == "atom":
        return _shifts_or_rdcs(table, declared)
    if form == "pair" and declared in ("upper", "lower"):
        if all(map(_is_contact_and_limit, table)):
            return "both"
        return "limits" if declared == "lower" else "upper"
    if declared in ("upper", "lower") and form == "vicinal":
        raise InputError(f"{table[0].source}: cannot read this row as a limit: it lacks a residue")
    if declared == "coupling":
        if 2 * sum(map(_may_be_coupled, table)) < len(table):
            raise _DoubtError("coupling", "upper")
        return declared
    if coupling := _coupling(table, declared):
        return coupling
    if form != "pair":
        raise _DoubtError("upper", "coupling", "rdc")
    return "both" if _has_both_limits(table) else "limits"


def _shifts_or_rdcs(table: Table, declared: str | None) -> str:
    """CYANA writes a pseudocontact shift as DYANA does an RDC: one atom, a value and an error."""
    heading = table[0].row.context.role
    values = [row.value for row in table]
    size, error = median(map(abs, values)), median(row.numbers[1] for row in table)
    with_tensor = len(table[0].numbers) > 3  # DYANA's RDCs have no such column.
    bonds = all(row.names[0] in ("H", "HA") for row in table)
    if declared == "pcs" or len(table[0].numbers) > 4 or not bonds:
        return "pcs"
    if size < _LARGEST_SHIFT and error < _LEAST_RDC_ERROR:
        if "rdc" not in (declared, heading) and (with_tensor or heading == "pcs"):
            return "pcs"
    elif (declared == "rdc" and heading != "pcs") or (
        heading in (None, "rdc", "upper", "lower")
        and not with_tensor
        and size >= _SMALLEST_RDC
        and min(values) < 0 < max(values)
        and not 0 < error < _LEAST_RDC_ERROR
    ):
        return "rdc"
    raise _DoubtError("rdc")


def _coupling(table: Table, declared: str | None) -> str | None:
    """Return which kind of coupling rows of two atoms are, or None if they are distances."""
    heading = table[0].row.context.role
    values = [row.value for row in table]
    near = all(row.separation <= 1 for row in table)
    signed = sum(value < 0 for value in values) > len(values) / 10
    with_tensor = all(len(row.numbers) > 3 for row in table)
    if all(map(_is_dipolar_pair, table)):
        if declared or with_tensor:
            return "rdc"
        shortest, longest = _LONGEST_BOND
        if table[0].row.form == "pair" and shortest < min(values) <= max(values) <= _LONGEST_LIMIT:
            if max(values) > longest or heading in ("coupling", "relaxation"):
                raise _DoubtError("rdc", "upper")
        elif _may_be_other_than_rdcs(table):
            raise _DoubtError("rdc")
        else:
            return "rdc"
    vicinal = all(map(_may_be_coupled, table))
    if declared == "rdc" and (signed or near):
        return "rdc"
    if signed and vicinal and heading == "coupling":
        return "coupling"
    if signed and (with_tensor or (near and sum(value < 0 for value in values) > 1)):
        return "rdc"
    with_errors = all(len(row.numbers) > 1 and row.numbers[1] < row.value for row in table)
    if all(row.separation == 0 and _is_amide_alpha(row) for row in table):
        varied = len(set(values)) > 2
        large = max(values) > _LOOSEST_CLASS
        if (large and (varied or with_errors)) or (
            varied and with_errors and median(values) > _TYPICAL_COUPLING
        ):
            return "coupling"
        if len(set(values)) > _MOST_CLASSES and median(values) > _TYPICAL_COUPLING:
            raise _DoubtError("coupling", "upper")
    if vicinal and heading == "coupling":
        if min(values) < _CLOSEST_PROTONS or max(values) > _LONGEST_LIMIT:
            return "coupling"
        raise _DoubtError("coupling", "upper")
    if declared == "rdc" or with_tensor:
        raise _DoubtError("rdc", "upper")
    return None


def _is_dipolar_pair(row: Measurement) -> bool:
    """Whether the atoms are those of a backbone RDC, whose distance is fixed and not measured."""
    stems = tuple(sorted(name.rstrip("123#*") for name in row.names))
    return stems in _COUPLED and row.separation == (stems in (("C", "N"), ("C", "H")))


def _may_be_other_than_rdcs(table: Table) -> bool:
    """Relaxation rates and one-bond couplings have one sign, and ¹⁵N NOEs stay under 1."""
    heading, values = table[0].row.context.role, [row.value for row in table]
    amides = all(set(row.names) == {"H", "N"} for row in table)
    like_noes = amides and median(values) > 0 and max(values) <= _LARGEST_HETERONUCLEAR_NOE
    if min(values) < 0 < max(values) and not like_noes:
        return False
    return heading in ("coupling", "relaxation") or (heading != "rdc" and len(table) >= _SHORT_RUN)


def _is_amide_alpha(row: Measurement) -> bool:
    return {_position(name) for name in row.names} == {0, 1} and row.protons


def _position(proton: str) -> int:
    """Count the bonds from the backbone's nitrogen to the atom that carries a proton."""
    return _POSITIONS.get(re.sub(r"^\d?(QQ|[HQM])", "", proton)[:1], -2)


def _is_vicinal(row: Measurement) -> bool:
    first, second = map(_position, row.names)
    return row.protons and row.separation == 0 and abs(first - second) == 1


def _may_be_coupled(row: Measurement) -> bool:
    return _is_vicinal(row) if row.protons else row.separation <= 1


def _is_contact_and_limit(row: Measurement) -> bool:
    """Whether the numbers are such as 1.8 and 5.0. No NOE has the first for its upper limit."""
    return row.protons and len(row.numbers) > 1 and row.value <= _CONTACT < row.numbers[1]


def _has_both_limits(table: Table) -> bool:
    """Whether the second number is an upper limit, and not a weight."""
    if not all(row.numbers[1:2] >= row.numbers[:1] for row in table):
        return False
    if all(map(_is_contact_and_limit, table)):
        return True
    is_weight = any(
        row.numbers[1] > max(_LONGEST_LIMIT, 3 * row.value) or _exceeds_reach(row) for row in table
    )
    return not is_weight and len({row.numbers[1] for row in table}) > 1


def _limits(rows: Table) -> Limits:
    limits = defaultdict(list)
    for row in rows:
        if row.value > 0:
            limits[row.pair].append(row.value)
    return limits


def _undercuts(row: Measurement, limits: Limits) -> bool:
    return row.value < max(limits.get(row.pair, [0.0]))


def _evident_lower_limits(rows: Table, everywhere: Limits) -> set[Source]:
    """Find the rows of a file that are lower limits, whatever stands above or between them."""
    rows = [row for row in rows if row.value > 0]
    own, lower = _limits(rows), set[Source]()
    parts = (list(part) for _, part in groupby(rows, lambda row: row.row.context.part))
    free = [row for part in parts if _declared(part) != "upper" for row in part]
    runs = [list(run) for below, run in groupby(free, lambda row: _undercuts(row, own)) if below]
    long = [row for run in runs if len(run) >= _LONG_RUN for row in run]
    # Of two calibrations of one list, either is the tighter here and there.
    if len(long) >= _NEARLY_ALL * sum(map(len, runs)):
        lower.update(row.source for row in long)
    for row in (row for run in runs for row in run):
        if row.value <= (_CONTACT if row.protons else _LONGEST_LINK):
            lower.add(row.source)
    for row in free:
        if _is_contact(row) and _undercuts(row, everywhere) and row.value >= fields.SHORTEST:
            lower.add(row.source)
    for close, grouped in groupby(rows, key=lambda row: row.protons and row.value <= _CONTACT):
        run = list(grouped)
        values = {row.value for row in run}
        if close and len(run) >= _SHORT_RUN and not _CONTACT_IN_NM < max(values) < fields.SHORTEST:
            alone = _declared(run) != "upper" and len(values) <= 3
            if alone or 2 * sum(_undercuts(row, own) for row in run) > len(run):
                lower.update(row.source for row in run)
    return lower


def _is_contact(row: Measurement) -> bool:
    """Whether a limit is about as close as its protons, or its donor and acceptor, can come."""
    if row.protons:
        return row.value <= _CONTACT
    elements = sorted(name.lstrip("123")[0] for name in row.names)
    is_polar = elements[0] in "HNO" and elements[1] in "NO"
    return is_polar and row.value <= _SHORT_HYDROGEN_BOND[elements[0] != "H"]


def _sides(table: Table, lower: set[Source], limits: Limits) -> dict[Source, str]:
    """Tell the upper limits of a table from its lower ones."""
    declared, heading = _declared(table), table[0].row.context.role
    rows = [row for row in table if row.value > 0 and row.source not in lower]
    noes = [row for row in rows if row.protons]
    undercutting = sum(_undercuts(row, limits) for row in noes)
    if declared == "lower":
        if any(_exceeds_reach(row) for row in noes) and not any(
            _undercuts(row, limits) for row in table
        ):
            raise _DoubtError("upper", "lower")
        return _all(table, "lower")
    if declared != "upper" and heading != "lower":
        # A whole list of shorter limits may as well be a second calibration.
        apart = [row for row in table if row.protons and row.value > 0]
        is_list = len(apart) >= _LONG_RUN and len({row.value for row in apart}) > _MOST_CLASSES
        if is_list and all(_undercuts(row, limits) for row in apart):
            raise _DoubtError("upper", "lower")
    elif declared != "upper" and (2 * undercutting > len(noes) or not _are_noes(noes)):
        # A row that is the longer of two on the same atoms is the upper limit of the other.
        longer = {r.source for r in rows if min(limits[r.pair]) < r.value == max(limits[r.pair])}
        rows = [row for row in rows if row.source not in longer]
        if not all(
            _is_contact(row) or (not row.protons and _undercuts(row, limits)) for row in rows
        ):
            raise _DoubtError("upper", "lower")
        lower = lower | {row.source for row in rows}
    sides, side = {}, "upper"
    for row in table:
        if row.value:  # A limit of zero continues the restraint above.
            side = "lower" if row.source in lower else "upper"
        sides[row.source] = side
    return sides


def _exceeds_reach(row: Measurement) -> bool:
    """Whether covalent geometry keeps the protons closer than this, so it is no lower limit."""
    if _is_vicinal(row):
        return row.value > _FARTHEST_VICINAL
    (first,), (second,) = row.atoms
    in_order = row.names[:: 1 if (first.number or 0) < (second.number or 0) else -1]
    return row.separation == 1 and in_order == ("HA", "H") and row.value > _FARTHEST_ALPHA_AMIDE


def _are_noes(rows: Table) -> bool:
    """Whether limits that undercut no others can only be the upper limits of NOEs."""
    values = [row.value for row in rows]
    calibrated = len(set(values)) > _MOST_CLASSES and _CONTACT < median(values) <= _LOOSEST_CLASS
    return calibrated or any(map(_exceeds_reach, rows))
