"""Notice restraints in text that is not read, so that they are never passed over as prose."""

import re
from contextlib import suppress
from pathlib import Path

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import Records, Skipped, Source
from ensemblage.formats.text import read_text

_FLAGS = re.MULTILINE | re.IGNORECASE
_FOREIGN = {
    "AMBER": re.compile(r"^[ \t]*&(?:rst|align|noeexp)\b", _FLAGS),
    "DISCOVER": re.compile(r"^[ \t]*\d+:\S{1,9}_-?\d+\w?:\S{1,9}[ \t]+\d+:", _FLAGS),
    "GROMACS": re.compile(r"^[ \t]*\[ *(?:distance|dihedral|orientation)_restraints *\]", _FLAGS),
    "Rosetta": re.compile(r"^[ \t]*(?:AtomPair|AmbiguousNMRDistance)[ \t]+\w+[ \t]+\d", _FLAGS),
}
_GAP = r"[\s,;:|\"'.]{1,20}"
_PROTON = r"\d?[HQM][A-Z]{0,2}\d{0,2}[#*%]?"
_RESIDUE = rf"(?:[A-Z]?-?\d{{1,4}}(?:{_GAP}[A-Z]{{3,4}}[+-]?)?|[A-Z]{{3}}(?:{_GAP})?\d{{1,4}})"
# Two protons with their residues and then a number, however they are separated.
_NOE = re.compile(rf"(?<![\w.])(?:{_RESIDUE}{_GAP}{_PROTON}{_GAP}){{2}}\d", re.IGNORECASE)
# An XPLOR selection, or a row of angles.
_OTHER = re.compile(
    rf"\([^()]{{0,40}}\bresid?\w* +-?\d[^()]{{0,40}}\bname\b"
    rf"|(?<![\w.]){_RESIDUE}{_GAP}(?:PHI|PSI|CHI\d){_GAP}-?\d",
    re.IGNORECASE,
)
_STAR_RESTRAINTS = re.compile(r"^[ \t]*_(?:nef_\w+_restraint|\w+_constraint)\.", _FLAGS)
_NOE_NAME = re.compile(r"[nr]oe|upl|dist|ambig|peaks|\brst\b", re.IGNORECASE)
# In XPLOR's form, or as Sparky labels a peak.
_OTHER_NOE = re.compile(
    r"name +[HQ][^()]{0,40}\)\s*\([^()]{0,80}name +[HQ]|\b[A-Z]{1,3}\d+H\w{0,4}-[A-Z]{1,3}\d+H",
    re.IGNORECASE,
)
_LONGEST_ROW = 300  # Characters that are looked at.

NOE_LINES = "lines like NOEs"
"""What notes call the lines that are passed over, if they seem to be NOEs."""


def foreign_program(text: str) -> tuple[str, int] | None:
    """Return the program whose unsupported restraints a text holds, and the line of the first."""
    for program, form in _FOREIGN.items():
        if found := form.search(text):
            return program, text.count("\n", 0, found.start()) + 1
    return None


def foreign_fault(text: str, file: str) -> str:
    """Return the refusal of a file that holds such restraints, or else an empty string."""
    program, line = foreign_program(text) or ("", 0)
    return program and f"{Source(file, line)}: {program} restraints are not supported"


def is_like_noe(line: str) -> bool:
    return _NOE.search(line[:_LONGEST_ROW]) is not None


def first_restraint(text: str) -> tuple[int, str] | None:
    """If most lines of a text look like restraints, return the first with its number."""
    lines = [
        (number, line.strip()[:_LONGEST_ROW])
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and line.lstrip()[0] not in "#!"
    ]
    alike = [each for each in lines if is_like_noe(each[1]) or _OTHER.search(each[1])]
    return alike[0] if 2 * len(alike) >= len(lines) > 0 else None


def holds_restraints(text: str) -> bool:
    """Whether a text is a restraint file, however damaged, and not notes or a script."""
    return bool(foreign_program(text) or _STAR_RESTRAINTS.search(text) or first_restraint(text))


def _may_hold_noes(path: Path) -> bool:
    """Judge a file that was passed over, or the files directly in such a folder."""
    for each in [path, *path.glob("*")]:
        if _NOE_NAME.search(each.name):
            return True
        with suppress(InputError):
            text = read_text(each) if each.is_file() else ""
            if _OTHER_NOE.search(text) or any(map(is_like_noe, text.split("\n"))):
                return True
    return False


def foreign_notes(records: Records) -> list[Skipped]:
    """Return the notes on restraints in the forms of other programs."""
    kinds = [f"{program} restraints" for program in _FOREIGN]
    return [note for note in records.skipped if note.what in kinds]


def unread_noes(records: Records) -> list[Skipped]:
    """Return the notes on whatever was passed over and may hold NOEs."""
    return foreign_notes(records) + [
        note
        for note in records.skipped
        if note.what in (NOE_LINES, "peaks")
        or (note.what == "files" and _may_hold_noes(Path(note.source.file)))
    ]
