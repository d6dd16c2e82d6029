"""The `assign` statements of XPLOR, CNS and ARIA. Their kind follows from their shape."""

from itertools import groupby
from statistics import median
from typing import NamedTuple

from ensemblage.errors import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.context import Context, Entry
from ensemblage.formats.nmr.records import (
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Selection,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.selections import Tokens, XplorSyntaxError, read_selection

# Terms whose statements have no likelihood here, by the four letters that XPLOR reads.
OTHER_TERMS = {
    "DANI": "relaxation anisotropy",
    "DCSA": "shift anisotropy",
    "HBDA": "hydrogen-bond geometry",
    "HBDB": "hydrogen-bond geometry",
    "PMAG": "paramagnetic relaxation",
    "RAMA": "torsion database",
    "VEAN": "vector angle",
    "XANG": "paramagnetic angle",
    "XCCR": "cross-correlation rate",
    "XPCS": "pseudocontact shift",
}
_ARIA_FIELDS = ("PEAK", "SPEC", "WEIG", "VOLU", "PPM1", "PPM2", "HPM1", "HPM2", "CV")
# In Hz. No three-bond coupling has such an error; an angle that lost a number often looks so.
_LARGEST_COUPLING_ERROR = 10.0
# In Hz. A typical "error" above this, beside values from 0 to 180, is an azimuth in degrees.
_LARGEST_DIPOLAR_ERROR = 45.0
# Statements of one odd shape in succession. So many are another term's table, and no slip.
_FEWEST_OF_A_TERM = 3


class Statement(NamedTuple):
    """One `assign`, with the selections of each `or` that follows it."""

    source: Source
    context: Context
    options: list[list[Selection]]
    numbers: list[str]
    extras: dict[str, str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.options[0]), len(self.numbers)


def read_statement(
    text: str, position: int, source: Source, context: Context
) -> tuple[Statement, int]:
    """Read the `assign` at `position`; return it and the position after it."""
    statement = Statement(source, context, [[]], [], {})
    try:
        tokens = Tokens(text, position)
        tokens.take()
        while _continue(statement, tokens):
            pass
    except XplorSyntaxError as error:
        raise InputError(f"{source}: {error}") from None
    if any(len(option) != len(statement.options[0]) for option in statement.options):
        raise InputError(f"{source}: an `or` is incomplete; is the file truncated?")
    return statement, tokens.position


def _continue(statement: Statement, tokens: Tokens) -> bool:
    """Take the next part of a statement, if it has one."""
    word = tokens.next
    if word.startswith("("):
        if statement.numbers and len(statement.options) == 1:
            return False
        statement.options[-1].append(read_selection(tokens))
    elif fields.is_number(word) or word.startswith("$"):
        # Numbers on a new line, after a full set, belong to whatever table comes next.
        complete = statement.shape in ((2, 3), (4, 4), (6, 3))
        if complete and tokens.starts_line:
            return False
        statement.numbers.append(tokens.take())
    elif word == "OR":
        tokens.take()
        statement.options.append([])
    elif word[:4] in _ARIA_FIELDS and statement.numbers and tokens.precedes_number:
        tokens.take()
        statement.extras[word[:4]] = tokens.value(word)
    else:
        return False
    return True


def interpret(statements: list[Statement], notes: list[Skipped], *, deposited: bool) -> list[Entry]:
    """Return the restraints that statements make, and add notes on those that make none."""
    entries = []
    for _, grouped in groupby(statements, key=lambda each: (each.context.block, each.shape)):
        block = list(grouped)
        is_tail = block[-1] is statements[-1] is not statements[0]
        reason = _reason_to_skip(block, is_tail=is_tail, deposited=deposited)
        for statement in block:
            # Xplor-NIH lets the four axes of an RDC stay empty.
            axes = 4 if statement.shape[0] == 6 else 0
            options = [option for option in statement.options if all(option[axes:])]
            if reason or not options:
                why = reason or "a selection is empty or contradicts itself, so it matches no atom"
                notes.append(Skipped(statement.source, "XPLOR restraints", why))
            elif len(options) > 1 and statement.shape[0] != 2:
                why = "they offer a choice of atoms or of ranges"
                notes.append(Skipped(statement.source, "XPLOR restraints", why))
            else:
                entries.append(_entry(statement._replace(options=options)))
    return entries


def _reason_to_skip(block: list[Statement], *, is_tail: bool, deposited: bool) -> str | None:
    """Say why statements of one shape are not read. A shape that no term has is an error."""
    first = block[0]
    if first.context.term:
        return f"{OTHER_TERMS[first.context.term]} restraints are not supported"
    unknown = "no supported term has {} selections and {} numbers".format(*first.shape)
    match first.shape:
        case (6, 2) if first.context.role == "relaxation" and not any(
            each.numbers[0].startswith("-") for each in block
        ):
            return "their heading and their signs show relaxation ratios, not dipolar couplings"
        case (6, 3) if _are_polar_angles(block):
            return "their numbers are the polar angles of bonds, not dipolar couplings"
        case (2, 3) | (4, 2 | 3 | 4) | (6, 1 | 2 | 3):
            return None
        case (3, 0) | (1 | 5 | 7 | 8, 1 | 2 | 3 | 4) | (6, 4 | 6) if not (
            is_tail and len(block) == 1
        ):
            return unknown
        # Paramagnetic rates, order parameters and the like. Between protons they would be NOEs.
        case (2, 0 | 1 | 2) | (4, 0) if (
            deposited
            and len(block) >= _FEWEST_OF_A_TERM
            and not any(all(map(fields.is_proton, each.options[0])) for each in block)
        ):
            return unknown
    raise _misshapen(first)


def _misshapen(statement: Statement) -> InputError:
    selections, numbers = statement.shape
    return InputError(
        f"{statement.source}: this `assign` has {selections} selections and {numbers} numbers, "
        "but a distance has 2 and 3, and a dihedral 4 and 4; is it truncated or mistyped?"
    )


def _are_polar_angles(block: list[Statement]) -> bool:
    polar = [fields.number(each.numbers[0], each.source, "coupling") for each in block]
    azimuths = [fields.number(each.numbers[1], each.source, "error") for each in block]
    varied = len(set(azimuths)) > len(azimuths) / 2 > 1
    in_range = min(polar) >= 0 and max(polar) <= 180
    return varied and in_range and median(azimuths) > _LARGEST_DIPOLAR_ERROR


def _entry(statement: Statement) -> Entry:
    source, atoms = statement.source, tuple(statement.options[0])
    if statement.shape == (2, 3):
        return Entry(statement.context, _distance(statement), "xplor")
    if statement.shape == (4, 4):
        return Entry(statement.context, _dihedral(statement), "xplor")
    value, *errors = (fields.number(word, source, "coupling") for word in statement.numbers)
    error = sum(errors) / len(errors) if errors else None
    if len(atoms) == 6:
        axis = atoms[0][0].number if atoms[0] else None
        tensor = "" if axis is None else str(axis)
        dipolar = DipolarRestraint(source, atoms[4:], value, max(errors, default=None))
        return Entry(statement.context, dipolar, "xplor", tensor)
    if not all(0 <= each <= _LARGEST_COUPLING_ERROR for each in errors):
        raise _misshapen(statement)
    return Entry(statement.context, CouplingRestraint(source, atoms, value, error), "xplor")


def _distance(statement: Statement) -> DistanceRestraint:
    source = statement.source
    target, minus, plus = (fields.number(word, source, "distance") for word in statement.numbers)
    volume = fields.number(statement.extras.get("VOLU", "0"), source, "volume")
    return fields.distance(
        source,
        [(first, second) for first, second in statement.options],
        target,
        max(round(target - minus, fields.DECIMALS), 0.0),
        round(target + plus, fields.DECIMALS),
        fields.number(statement.extras.get("WEIG", "1"), source, "weight"),
        abs(volume) or None,
    )


def _dihedral(statement: Statement) -> DihedralRestraint:
    source, (force, *angles, _) = statement.source, statement.numbers
    centre, spread = (fields.number(word, source, "angle") for word in angles)
    # The force constant is a setting of the program, often a variable, unless 0 turns it off.
    is_off = not force.startswith("$") and fields.number(force, source, "force constant") == 0
    atoms = tuple(statement.options[0])
    dihedral = DihedralRestraint(source, atoms, target=centre, weight=0.0 if is_off else 1.0)
    return fields.with_range(dihedral, centre - abs(spread), centre + abs(spread))
