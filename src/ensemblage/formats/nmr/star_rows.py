"""The meaning of rows that NEF and NMR-STAR share: potentials, weights and alternatives."""

import re
from collections.abc import Callable, Iterable, Iterator

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import (
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Records,
    Restraint,
    Selection,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.star import Frame, Row

UNASSIGNED = "they name a resonance that is not assigned to an atom of the molecule"


class UnusedRowError(InputError):
    """A valid row that is no restraint here."""

    def __init__(self, source: Source, reason: str) -> None:
        super().__init__(f"{source}: {reason}")
        self.reason = reason


def required(row: Row, tag: str, source: Source) -> str:
    """Return a value that must be there."""
    if tag not in row:
        raise InputError(f"{source}: {tag} is missing")
    return row[tag]


def optional_number(row: Row, tag: str, source: Source) -> float | None:
    """Return a number, or None for a null."""
    return fields.number(row[tag], source, tag) if tag in row else None


def factor(row: Row, tag: str, source: Source) -> float:
    """Return a weight or scale, which is 1 unless given."""
    return fields.number(row.get(tag, "1"), source, tag)


def grouped(rows: Iterable[Row], tag: str, source: Source) -> dict[str, list[Row]]:
    """Group rows by an identifier, in order of first appearance."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(required(row, tag, source), []).append(row)
    return groups


def assigned_residue(code: str | None, source: Source) -> tuple[int, str]:
    """Return a residue's number and insertion code. NEF lets other codes, such as @12, stand."""
    if code is None or not fields.RESIDUE_CODE.fullmatch(code):
        raise UnusedRowError(source, UNASSIGNED)
    return fields.residue_code(code, source)


def said(frame: Frame, tag: str) -> str | None:
    value = frame.tags.get(tag, "").lower()
    return value if value and value not in ("undefined", "unknown") else None


def potential_of(frame: Frame, origin: str | None) -> str | None:
    """Return a list's potential type. An NOE that was looked for in vain is a lower limit."""
    if (origin or "").lower().replace("_", " ") == "noe not seen":
        return "lower-bound-parabolic"
    potential = said(frame, "potential_type")
    return potential and re.sub("[_ ]", "-", potential)


def symmetry_note(rows: list[Row], tag: str, source: Source) -> Records:
    reason = "they make pairs of distances equal, and symmetry is found from the chains instead"
    count = len(grouped(rows, tag, source))
    return Records(skipped=(Skipped(source, "symmetry restraints", reason, count),))


def under_potential(row: Row, potential: str | None, tags: tuple[str, str, str]) -> Row:
    """Keep the values of a distance that its potential uses. `tags`: target, lower and upper.

    A target beside a single limit would pull both ways, where the file's potential is flat.
    """
    target, lower, upper = tags
    potential = potential or ""
    limit = {"lower-bound": lower, "upper-bound": upper}.get(potential[: len("lower-bound")])
    if not limit and lower in row and upper not in row:
        is_harmonic = potential.startswith(("log", "parabolic"))
        is_copy = not is_harmonic and _are_equal(row[lower], row.get(target, ""))
        limit = lower if is_copy or potential.startswith("square-well") else None
    if not limit or not (value := row.get(limit) or row.get(target)):
        return row
    if limit == lower and _are_equal(value, "0") and not potential.startswith("lower-bound"):
        return row  # It says nothing, so the target is what is meant.
    return {tag: row[tag] for tag in row.keys() - tags} | {limit: value}


def _are_equal(*words: str) -> bool:
    if not all(map(fields.is_number, words)):
        return False
    return len({fields.number(word, Source(""), "value") for word in words}) == 1


def require_two_sides(
    potential: str | None, value: float | None, lower: float | None, upper: float | None, at: Source
) -> None:
    """An angle or a coupling that is limited on one side only has no likelihood here."""
    missing = (lower is None) + (upper is None)
    if missing and ("-bound" in (potential or "") or (missing == 1 and value is None)):
        raise UnusedRowError(at, "they limit an angle or a coupling on one side only")


def with_limits(
    dihedral: DihedralRestraint,
    potential: str | None,
    spread: float | None,
    lower: float | None,
    upper: float | None,
) -> DihedralRestraint:
    """Give a dihedral its limits, or else those that the uncertainty of its target sets."""
    require_two_sides(potential, dihedral.target, lower, upper, dihedral.source)
    if lower is None and upper is None and dihedral.target is not None and spread is not None:
        lower, upper = dihedral.target - abs(spread), dihedral.target + abs(spread)
    return fields.with_range(dihedral, lower, upper)


def value_and_error(
    value: float | None,
    error: float | None,
    lower: float | None,
    upper: float | None,
    source: Source,
) -> tuple[float, float | None]:
    """Return a coupling and its error, from the limits where they are not given themselves."""
    if lower is not None and upper is not None:
        value = round((lower + upper) / 2, fields.DECIMALS) if value is None else value
        reach = max(abs(upper - value), abs(value - lower))
        error = round(reach, fields.DECIMALS) if error is None else error
    if value is None:
        raise InputError(f"{source}: the coupling has no value")
    return value, error


def restraints_of(
    rows: list[Row],
    tags: tuple[str, str],
    read_row: Callable[[Row, Source], Restraint],
    source: Source,
    notes: list[Skipped],
) -> Iterator[Restraint]:
    """Yield a loop's restraints. `tags` name the restraint and the combination of each row.

    The rows of a restraint are alternatives, but those that share a combination all hold at once.
    """
    for identifier, members in grouped(rows, tags[0], source).items():
        where = source._replace(entry=f"{source.entry}, restraint {identifier}")
        # A row of weight 0 is not to be used. A restraint without others is counted as such later.
        active = [row for row in members if not _are_equal(row.get("weight", "1"), "0")]
        options: dict[str | int, list[Restraint | UnusedRowError]] = {}
        for index, row in enumerate(active or members[:1]):
            term: Restraint | UnusedRowError
            try:
                term = read_row(row, where)
            except UnusedRowError as error:
                term = error
            except InputError:
                if active:
                    raise
                term = UnusedRowError(where, "their weight is zero")
            options.setdefault(row.get(tags[1], index), []).append(term)
        # (a and b) or (c and d) implies (a or c) and (b or d), so this never claims too much.
        for place in range(max(map(len, options.values()))):
            terms = [option[place % len(option)] for option in options.values()]
            usable = tuple(term for term in terms if not isinstance(term, UnusedRowError))
            # Without one of its alternatives, a restraint would claim too much of the others.
            if unused := [term for term in terms if isinstance(term, UnusedRowError)]:
                notes.append(Skipped(where, "restraints", unused[0].reason))
            elif (either := _either(usable, notes)) is not None:
                yield either


def _group_coupling(first: DipolarRestraint, terms: tuple[Restraint, ...]) -> Restraint | None:
    """Join rows that spell out one atom's coupling to a group, such as a methylene's protons."""
    couplings = [term for term in terms if isinstance(term, DipolarRestraint)]
    shared = set(first.atoms).intersection(*(term.atoms for term in couplings))
    if len(shared) != 1 or any(term.value != first.value for term in couplings):
        return None
    others = (side[0] for term in couplings for side in term.atoms if side not in shared)
    return first._replace(atoms=(*shared, tuple(dict.fromkeys(others))))


def _either(terms: tuple[Restraint, ...], notes: list[Skipped]) -> Restraint | None:
    first = terms[0]
    if len(terms) == 1 or len(set(terms)) == 1:
        return first
    distances = [term for term in terms if isinstance(term, DistanceRestraint)]
    if isinstance(first, DipolarRestraint) and (group := _group_coupling(first, terms)):
        return group
    if not distances:
        what = "dihedral restraints" if isinstance(first, DihedralRestraint) else "couplings"
        notes.append(Skipped(first.source, what, "they offer a choice of atoms or of ranges"))
        return None
    pairs: dict[tuple[Selection, Selection], None] = {
        pair: None for term in distances for pair in term.alternatives
    }
    merged = distances[0]._replace(alternatives=tuple(pairs))
    if len({(term.target, term.lower, term.upper) for term in distances}) == 1:
        return merged
    reason = "the alternatives of one restraint differ in their limits, so the widest are taken"
    notes.append(Skipped(first.source, "narrower distance limits", reason))
    lowers = [term.lower for term in distances if term.lower is not None]
    uppers = [term.upper for term in distances if term.upper is not None]
    targets = [term.target for term in distances if term.target is not None]
    return merged._replace(
        target=max(targets, default=None),
        lower=min(lowers, default=None),
        upper=max(uppers, default=None),
    )
