"""Notice a table that was cut off in its last line, where 3.25 would pass as 3.2."""

import re

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.fields import COMMENT
from ensemblage.formats.nmr.records import Source

# Lines that the last one is compared with, enough to reach across one RDC statement.
_LOOK_BACK = 12


def check_ending(text: str, file: str) -> None:
    """Refuse a file that stops without a line end, in a line that is a stump of those above."""
    *earlier, last = text.rsplit("\n", _LOOK_BACK + 1)[-_LOOK_BACK - 1 :]
    if not last.strip() or COMMENT.search(" " + last):
        return
    outline, outlines = _outline(last), [_outline(line) for line in earlier]
    is_stump = outline not in outlines and any(each.startswith(outline) for each in outlines)
    if (is_stump and "0" in outline) or "assign".startswith(last.strip().lower()):
        source = Source(file, text.count("\n") + 1)
        raise InputError(
            f"{source}: the file seems truncated, as it stops in a line shorter than those above; "
            "if the line is whole, end it with a line break"
        )


def _outline(line: str) -> str:
    """Reduce a line to its pattern of words, numbers and decimal places."""
    bare = re.sub(r"(?<![\w.])[A-Za-z][^\s()]*", "a", COMMENT.sub("", line))
    return re.sub(r"\s", "", re.sub(r"\d", "0", re.sub(r"(?<![\w.+-])[-+]?\d+", "0,", bare)))
