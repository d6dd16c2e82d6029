"""The `assign` statements of XPLOR, CNS and ARIA. Their kind follows from their shape."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from statistics import median
from typing import NamedTuple

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.context import Context, TableRestraint
from ensemblage.formats.nmr.records import (
    AtomPattern,
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Selection,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.selections import (
    Tokens,
    UnsupportedSelectionError,
    XplorSyntaxError,
    read_selection,
)
from ensemblage.formats.nmr.xplor_terms import TERMS, Shape, terms_of

_ARIA_FIELDS = ("PEAK", "SPEC", "WEIG", "VOLU", "PPM1", "PPM2", "HPM1", "HPM2", "CV")
# In Hz. No three-bond coupling has such an error; an angle that lost a number often looks so.
_LARGEST_COUPLING_ERROR = 10.0
# In Hz. A typical "error" above this, beside values from 0 to 180, is an azimuth in degrees.
_LARGEST_DIPOLAR_ERROR = 45.0
# Statements of one odd shape in succession. So many are another term's table, and no slip.
_FEWEST_OF_A_TERM = 3
# Fewer distances than this that cannot be read leave a file usable, whatever their share.
_FEWEST_LOST = 10
_WIDEST_PLACEHOLDER = 0.5  # Å. One range this narrow cannot hold peaks of all intensities.
_NEAR = 2  # Residues. Couplings to atoms other than protons are not measured over more.
_NUCLEI = "HCNSPFQM123"  # The initials of the atoms and groups whose couplings are measured.
_SUMMED_RATE = "paramagnetic relaxation restraints are not supported"
_PSEUDOCONTACT = "pseudocontact shifts are read only from a file named .pcs or .npc"


@dataclass(eq=False)
class RestraintClass:
    """XPLOR's class of restraints. Commands further down the file may still change it."""

    term: str = ""
    """The energy term that was open, if any."""
    name: str = "NIL"
    selections: int | None = None
    zeros: set[str] = field(default_factory=set)
    """The factors of its energy that are zero."""
    centred: bool = False
    obstacle: str | None = None
    """Why its restraints cannot be used."""


class Statement(NamedTuple):
    """One `assign`, with the selections of each `or` that follows it."""

    source: Source
    context: Context
    options: list[list[Selection]]
    numbers: list[str]
    extras: dict[str, str]
    obstacles: list[str]
    """Why it cannot be evaluated here, though it is valid."""
    group: RestraintClass = RestraintClass()

    @property
    def shape(self) -> Shape:
        return len(self.options[0]), len(self.numbers)


def read_statement(
    text: str, position: int, source: Source, context: Context, symbols: Mapping[str, str]
) -> tuple[Statement, int]:
    """Read the `assign` at `position`; return it and the position after it."""
    statement = Statement(source, context, [[]], [], {}, [])
    try:
        tokens = Tokens(text, position, symbols)
        tokens.take()
        while _continue(statement, tokens):
            pass
    except XplorSyntaxError as error:
        raise InputError(f"{source}: {error}") from None
    if any(len(option) != len(statement.options[0]) for option in statement.options):
        raise InputError(f"{source}: an `or` is incomplete; is the file truncated?")
    count = len(statement.numbers) // 3
    if 1 < count <= len(statement.options) and statement.numbers == statement.numbers[:3] * count:
        del statement.numbers[3:]  # Each `or` may repeat the distance.
    # A dihedral's force constant is a setting of the program, so its value need not be known.
    if any(word.startswith("$") for word in statement.numbers[statement.shape == (4, 4) :]):
        statement.obstacles.append("they use a variable that their file does not set to a number")
    return statement, tokens.position


def _continue(statement: Statement, tokens: Tokens) -> bool:
    """Take the next part of a statement, if it has one."""
    word = tokens.next
    if word.startswith("("):
        if statement.numbers and len(statement.options) == 1:
            return False
        start = tokens.start
        try:
            statement.options[-1].append(read_selection(tokens))
        except UnsupportedSelectionError as error:
            tokens.skip_brackets(start)
            statement.options[-1].append((AtomPattern(),))
            statement.obstacles.append(str(error))
    elif fields.is_number(word) or word.startswith("$"):
        # Numbers on a new line, after a full set, belong to whatever table comes next.
        complete = statement.shape in ((2, 3), (4, 4), (6, 3))
        if complete and tokens.starts_line:
            return False
        statement.numbers.append(tokens.take())
    elif word == "OR":
        tokens.take()
        if tokens.next in ("ASSI", "ASSIGN"):
            tokens.take()
        statement.options.append([])
    elif (word[:4] in _ARIA_FIELDS and statement.numbers and tokens.precedes_number) or (
        word == "SUM" and statement.shape == (2, 0) and tokens.precedes_number
    ):
        tokens.take()
        statement.extras[word[:4]] = tokens.value(word)
    else:
        return False
    return True


def interpret(
    statements: list[Statement], notes: list[Skipped], *, deposited: bool
) -> list[TableRestraint]:
    """Return the restraints that statements make, and add notes on those that make none."""
    _mark_summed_rates(statements)
    centres = _paramagnetic_centres(statements)
    blocks = [
        list(block)
        for _, block in groupby(statements, lambda s: (s.context.block, s.shape, s.group.term))
    ]
    uncalibrated = _uncalibrated(statements)
    entries, unread = [], []
    for index, block in enumerate(blocks):
        reason = _other_term(block) or _odd_shape(blocks, index, deposited=deposited)
        for statement in block:
            # Xplor-NIH lets the four axes of an RDC stay empty.
            axes = 4 if statement.shape[0] == 6 else 0
            options = [option for option in statement.options if all(option[axes:])]
            why = reason or statement.group.obstacle or next(iter(statement.obstacles), None)
            if why:
                is_lost = not reason and why in statement.obstacles and why != _SUMMED_RATE
                unread += [statement] * (is_lost and statement.shape == (2, 3))
            elif not options:
                why = "a selection is empty or contradicts itself, so it matches no atom"
            elif len(options) > 1 and statement.shape[0] != 2:
                why = "they offer a choice of atoms or of ranges"
            elif axes and _is_pseudocontact(options[0], centres):
                why = _PSEUDOCONTACT
            if why:
                notes.append(Skipped(statement.source, "XPLOR restraints", why))
            else:
                is_peak = "VOLU" in statement.extras and statement.context.part in uncalibrated
                entries.append(_entry(statement._replace(options=options), is_peak=is_peak))
    distances = sum(isinstance(each.restraint, DistanceRestraint) for each in entries)
    if len(unread) > max(distances, _FEWEST_LOST):
        raise InputError(
            f"{unread[0].source}: {len(unread):,} of the file's {len(unread) + distances:,} "
            f"distances cannot be used, as {unread[0].obstacles[0]}"
        )
    return entries


def _mark_summed_rates(statements: list[Statement]) -> None:
    """A rate that is summed over a label's conformers ends in a statement like a distance's."""
    for before, statement in zip([None, *statements], statements, strict=False):
        if "SUM" in statement.extras or (before and "SUM" in before.extras):
            statement.obstacles.insert(0, _SUMMED_RATE)


def _uncalibrated(statements: list[Statement]) -> set[str]:
    """Find the tables of peaks that ARIA has yet to calibrate, all at one distance: 6.0 0.1 0.1."""
    peaks: dict[str, list[Statement]] = {}
    for each in statements:
        if "VOLU" in each.extras and each.shape == (2, 3) and not each.obstacles:
            peaks.setdefault(each.context.part, []).append(each)
    return {
        part
        for part, rows in peaks.items()
        if len({tuple(each.numbers) for each in rows}) == 1
        and len({each.extras["VOLU"] for each in rows}) >= _FEWEST_OF_A_TERM
        and sum(fields.number(word, rows[0].source, "distance") for word in rows[0].numbers[1:])
        <= _WIDEST_PLACEHOLDER
    }


def _other_term(block: list[Statement]) -> str | None:
    """Say which unsupported term statements of one shape belong to, if that is certain."""
    first = block[0]
    if first.group.term and not TERMS[first.group.term].supported:
        return f"{TERMS[first.group.term].what} restraints are not supported"
    if first.shape[1] != 3 and all(each.obstacles for each in block) and terms_of(first.shape):
        return first.obstacles[0]
    match first.shape:
        case (6, 2) if first.context.role == "relaxation" and not any(
            each.numbers[0].startswith("-") for each in block
        ):
            return "their heading and their signs show relaxation ratios, not dipolar couplings"
        case (6, 3) if _are_polar_angles(block):
            return "their numbers are the polar angles of bonds, not dipolar couplings"
        case (4, 2 | 4) if all(_are_two_vectors(each.options[0]) for each in block):
            return "they restrain the angle between two bond vectors, which is not supported"
    return None


def _odd_shape(blocks: list[list[Statement]], index: int, *, deposited: bool) -> str | None:
    """Name the terms that have a shape which no supported one has. A slip is an error."""
    block = blocks[index]
    shape = block[0].shape
    terms = terms_of(shape)
    if any(term.supported for term in terms):
        return None
    beside = [other[-1] for other in blocks[max(index - 1, 0) : index]]
    beside += [other[0] for other in blocks[index + 1 : index + 2]]
    is_last = index == len(blocks) - 1
    is_stump = len(block) < _FEWEST_OF_A_TERM and any(
        _is_stump_of(block[-1], other, is_last=is_last) for other in beside
    )
    if not terms or is_stump or (shape[0] == 2 and _may_be_distances(block, deposited)):
        raise _misshapen(block[0])
    kinds = " or ".join(term.what for term in terms)
    return f"{_described(shape)} is the form of {kinds} restraints, which are not supported"


def _described(shape: Shape) -> str:
    selections, numbers = shape
    atoms = f"{selections} selection" + "s" * (selections != 1)
    return f"{atoms} with {numbers or 'no'} number" + "s" * (numbers != 1)


def _is_stump_of(statement: Statement, other: Statement, *, is_last: bool) -> bool:
    """Whether a statement looks like its neighbour with the end cut off."""
    if not any(term.supported for term in terms_of(other.shape)):
        return False
    if statement.shape[0] != other.shape[0]:
        return is_last and statement.shape[0] < other.shape[0] and not statement.numbers
    return statement.shape[0] != 2 or _is_noe(statement) == _is_noe(other)


def _is_noe(statement: Statement) -> bool:
    return all(map(fields.is_proton, statement.options[0]))


def _may_be_distances(block: list[Statement], deposited: bool) -> bool:
    """Whether pairs of atoms with too few numbers are likelier distances than rates or RDCs."""
    many, noes = len(block) >= _FEWEST_OF_A_TERM, any(map(_is_noe, block))
    if many and not noes and (deposited or not block[0].numbers):
        return False
    ends = {tuple(each.options[0]) for each in block}
    from_labels = any(
        len(set(side)) <= max(len(ends) / _FEWEST_OF_A_TERM, 1) for side in zip(*ends, strict=True)
    )
    along_bonds = not noes and all(_residues_apart(*pair) <= 1 for pair in ends)
    is_clear = not noes or len(ends) >= _FEWEST_OF_A_TERM
    return not (block[0].numbers and is_clear and (from_labels or along_bonds))


def _residues_apart(first: Selection, second: Selection) -> float:
    if not (first and second) or first[0].number is None or second[0].number is None:
        return float("inf")
    return abs(first[0].number - second[0].number)


def _are_two_vectors(atoms: list[Selection]) -> bool:
    names = [selection[0].name if selection else None for selection in atoms]
    return names[:2] == names[2:] and sum(map(fields.is_proton, atoms[:2])) == 1


def _paramagnetic_centres(statements: list[Statement]) -> set[Selection]:
    """Find the atoms, other than protons, that are "coupled" to several distant residues."""
    pairs = {
        tuple(each.options[0][4:])
        for each in statements
        if each.shape[0] == 6 and _residues_apart(*each.options[0][4:]) > _NEAR
    }
    counts = Counter(end for pair in pairs for end in pair if not fields.is_proton(end))
    return {end for end, count in counts.items() if count > 1}


def _is_pseudocontact(atoms: list[Selection], centres: set[Selection]) -> bool:
    """Xplor-NIH writes a pseudocontact shift as an RDC between the metal and the nucleus."""
    origin = atoms[0][0] if atoms[0] and _residues_apart(*atoms[4:]) > _NEAR else None
    return any(
        end in centres
        or (end[0].name or "X")[0] not in _NUCLEI
        or (origin is not None and origin.number is not None and end[0][:2] == origin[:2])
        for end in atoms[4:]
    )


def _misshapen(statement: Statement) -> InputError:
    selections, numbers = statement.shape
    return InputError(
        f"{statement.source}: this `assign` has {selections} selections and {numbers} numbers, "
        "but a distance has 2 and 3, and a dihedral 4 and 4; is it truncated or mistyped?"
    )


def _are_polar_angles(block: list[Statement]) -> bool:
    if any(each.obstacles for each in block):
        return False
    polar = [fields.number(each.numbers[0], each.source, "coupling") for each in block]
    azimuths = [fields.number(each.numbers[1], each.source, "error") for each in block]
    varied = len(set(azimuths)) > len(azimuths) / 2 > 1
    in_range = min(polar) >= 0 and max(polar) <= 180
    return varied and in_range and median(azimuths) > _LARGEST_DIPOLAR_ERROR


def _entry(statement: Statement, *, is_peak: bool) -> TableRestraint:
    source, atoms = statement.source, tuple(statement.options[0])
    context, weight = statement.context, 0.0 if statement.group.zeros else 1.0
    if statement.shape == (2, 3):
        distance = _distance(statement)
        if is_peak:
            distance = distance._replace(target=None, lower=None, upper=None)
        context = context._replace(centred=True) if statement.group.centred else context
        return TableRestraint(
            context, distance if weight else distance._replace(weight=0.0), "xplor"
        )
    if statement.shape == (4, 4):
        dihedral = _dihedral(statement)
        return TableRestraint(
            context, dihedral if weight else dihedral._replace(weight=0.0), "xplor"
        )
    value, *errors = (fields.number(word, source, "coupling") for word in statement.numbers)
    error = sum(errors) / len(errors) if errors else None
    if len(atoms) == 6:
        axis = atoms[0][0].number if atoms[0] else None
        error = max(errors, default=None)
        dipolar = DipolarRestraint(source, atoms[4:], value, error, weight=weight)
        return TableRestraint(context, dipolar, "xplor", "" if axis is None else str(axis))
    if not all(0 <= each <= _LARGEST_COUPLING_ERROR for each in errors):
        raise _misshapen(statement)
    return TableRestraint(context, CouplingRestraint(source, atoms, value, error, weight), "xplor")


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
    is_off = not force.startswith("$") and fields.number(force, source, "force constant") == 0
    atoms = tuple(statement.options[0])
    dihedral = DihedralRestraint(source, atoms, target=centre, weight=0.0 if is_off else 1.0)
    return fields.with_range(dihedral, centre - abs(spread), centre + abs(spread))
