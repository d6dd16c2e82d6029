"""STAR syntax, through pynmrstar: data blocks, saveframes and loops."""

import logging
import re
from itertools import pairwise
from typing import NamedTuple

import pynmrstar

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import (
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


def keywords(text: str, start: int = 0) -> list[re.Match[str]]:
    """Find the lines that open a block, a saveframe or a loop, or close a saveframe."""
    return [mark for mark in _STRUCTURE.finditer(text, start) if mark["word"]]


def read_frames(text: str, source: Source, *, is_nef: bool) -> tuple[list[Frame], list[Skipped]]:
    """Parse STAR text that begins at `source`. Return its frames, and notes on other blocks.

    NEF asks that only the first of its data blocks be read. Later ones that bring no molecule of
    their own can only be meant for the same, and are read too.
    """
    blocks: list[tuple[int, list[list[int]]]] = [(0, [])]
    """Where each starts, and for each of its frames where that and its loops start, and its end."""
    is_open = False
    for mark in keywords(text):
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
        elif blocks[-1][1] or word == "save_":
            raise InputError(f"{_line(source, text, mark.start())}: `{word}` is in no saveframe")
    if is_open:
        raise InputError(f"{source.file}: the file ends before a closing `save_`; is it truncated?")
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
            where = _line(source, text, start)
            if line := getattr(error, "line_number", None):  # Counted from the `data_x` above.
                below_head = line - 2 - head.count("\n")
                origin = _line(source, text, start if below_head >= 0 else span[1])
                where = origin._replace(line=(origin.line or 1) + below_head)
            fault = str(getattr(error, "message", error))[:400]
            raise InputError(f"{where}: truncated or malformed STAR syntax: {fault}") from None
        tags |= _row([tag.lower() for tag, _ in frame.tags], [value for _, value in frame.tags])
        for loop in frame:
            names = [tag.lower() for tag in loop.tags]
            rows = loops.setdefault((loop.category or "").lower().lstrip("_"), [])
            rows += (_row(names, row) for row in loop.data)
    return Frame(frame.name, tags.get("sf_category", "").lower(), tags, loops)


def _row(tags: list[str], values: list[str]) -> Row:
    return {tag: value for tag, value in zip(tags, values, strict=False) if value not in _NULLS}
