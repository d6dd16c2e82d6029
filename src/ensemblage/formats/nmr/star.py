"""STAR syntax, through pynmrstar, and the logic of rows that NEF and NMR-STAR share."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import pynmrstar

from ensemblage.errors import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import (
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Restraint,
    Selection,
    Skipped,
    Source,
)

Row = dict[str, str]
"""Values by lower-case tag. Nulls are left out."""

_NULLS = (".", "?", "", None)
# The words that open blocks, frames and loops. Text fields are matched so as to be passed over.
_STRUCTURE = re.compile(
    r"^;[^\n]*+(?:\n(?!;)[^\n]*+)*+\n;|^[ \t]*+(?P<word>data_\S*+|save_\S*+|loop_(?!\S))",
    re.MULTILINE | re.IGNORECASE,
)
_FIRST_TAG = re.compile(r"^[ \t]*_(\w+)\.", re.MULTILINE)
_MOLECULES = ("nef_molecular_system", "assembly")

# It warns of empty loops, which are harmless, and would print that if no handler were set.
logging.getLogger("pynmrstar").addHandler(logging.NullHandler())


class Frame(NamedTuple):
    """A saveframe: its own tags, and the rows of its loops by lower-case category."""

    name: str
    category: str
    tags: Row
    loops: dict[str, list[Row]]

    def rows(self, category: str) -> list[Row]:
        return self.loops.get(category, [])


def read_frames(text: str, source: Source, *, is_nef: bool) -> tuple[list[Frame], list[Skipped]]:
    """Parse STAR text that begins at `source`. Return its frames, and notes on other blocks.

    NEF asks that only the first of its data blocks be read. Later ones that bring no molecule of
    their own can only be meant for the same, and are read too.
    """
    marks = [mark for mark in _STRUCTURE.finditer(text) if mark["word"]]
    blocks: list[tuple[int, list[list[int]]]] = [(0, [])]
    """Where each starts, and for each of its frames where that and its loops start, and its end."""
    is_open = False
    for mark in marks:
        word = mark["word"].lower()
        if is_open:
            blocks[-1][1][-1].append(mark.start())
            if word not in ("loop_", "save_"):
                where = _line(source, text, mark.start())
                raise InputError(f"{where}: the saveframe above has no closing `save_`")
            is_open = word == "loop_"
        elif word.startswith("data_"):
            blocks.append((mark.start(), []))
        elif is_open := word.startswith("save_") and word != "save_":
            blocks[-1][1].append([mark.start()])
        elif blocks[-1][1]:
            raise InputError(f"{_line(source, text, mark.start())}: `{word}` is in no saveframe")
    frames: list[Frame] = []
    notes = []
    for start, spans in blocks[0 if blocks[0][1] else 1 :]:
        owners = (_FIRST_TAG.search(text, span[0], span[-1]) for span in spans)
        categories = {owner[1].lower() for owner in owners if owner}
        if not categories or any(each.startswith("nef_") for each in categories) != is_nef:
            reason = f"they hold no {'NEF' if is_nef else 'NMR-STAR'} saveframes"
        elif categories.intersection(_MOLECULES) and any(f.category in _MOLECULES for f in frames):
            reason = "they describe a molecule of their own; give each as a file if they are wanted"
        else:
            frames += filter(None, (_frame(text, span, source) for span in spans))
            continue
        notes.append(Skipped(_line(source, text, start), "data blocks", reason))
    return frames, notes


def _line(source: Source, text: str, position: int) -> Source:
    return source._replace(line=(source.line or 1) + text.count("\n", 0, position))


def _frame(text: str, span: list[int], source: Source) -> Frame | None:
    """Parse each loop by itself, as the BMRB's files repeat loops, which pynmrstar refuses."""
    head = text[span[0] : span[1]]
    # Several programs write this frame, which holds no data, with a malformed loop.
    if head.split(maxsplit=1)[0].lower() == "save_nef_nmr_meta_data":
        return None
    tags: Row = {}
    loops: dict[str, list[Row]] = {}
    for start, end in list(pairwise(span))[1:] or [(span[1], span[1])]:
        try:
            (frame,) = pynmrstar.Entry.from_string(f"data_x\n{head}{text[start:end]}save_\n")
        except (ValueError, KeyError, IndexError, TypeError) as error:
            where = _line(source, text, start if start < end else span[0])
            fault = re.sub(r"\s*Error detected on line.*", "", str(error), flags=re.DOTALL)
            raise InputError(
                f"{where}: truncated or malformed STAR syntax in what starts here: {fault[:400]}"
            ) from None
        tags |= _row([tag.lower() for tag, _ in frame.tags], [value for _, value in frame.tags])
        for loop in frame:
            names = [tag.lower() for tag in loop.tags]
            rows = loops.setdefault((loop.category or "").lower().lstrip("_"), [])
            rows += (_row(names, row) for row in loop.data)
    return Frame(frame.name, tags.get("sf_category", "").lower(), tags, loops)


def _row(tags: list[str], values: list[str]) -> Row:
    return {tag: value for tag, value in zip(tags, values, strict=False) if value not in _NULLS}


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
        options: dict[str | int, list[Restraint]] = {}
        for index, row in enumerate(members):
            options.setdefault(row.get(tags[1], index), []).append(read_row(row, where))
        if len({len(option) for option in options.values()}) > 1:
            reason = "their alternatives combine unequal numbers of terms"
            notes.append(Skipped(where, "restraints", reason))
            continue
        # (a and b) or (c and d) implies (a or c) and (b or d), so this never claims too much.
        for terms in zip(*options.values(), strict=True):
            if (either := _either(terms, notes)) is not None:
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
