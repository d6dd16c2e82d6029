"""Files of restraint tables in any mixture, up to the PDB's concatenated .mr files.

One pass sorts the text into XPLOR statements, rows of the other tables, headings and the rest.
A plain .tbl or .upl is the simplest case.
"""

import re
from dataclasses import dataclass, field

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import aria, cyana, fields, limits, talos, unread, xeasy, xplor
from ensemblage.formats.nmr.context import Context, TableRestraint
from ensemblage.formats.nmr.ending import check_ending
from ensemblage.formats.nmr.fields import COMMENT
from ensemblage.formats.nmr.records import (
    Records,
    Selection,
    Skipped,
    Source,
    StereoAssignment,
)
from ensemblage.formats.nmr.selections import comment_end
from ensemblage.formats.nmr.xplor_script import ASSIGN, Script

# Characters in a line, other than one of XPLOR statements; no table comes near it.
LINE_LIMIT = 10_000
_LINE = re.compile(rf"\S[^\n]{{0,{LINE_LIMIT}}}")
# Prose has "(residues 3-9)" too, so a selection is known by its atom's name.
_SELECTION = re.compile(r"(?:\(\s*|\band\s+)(?:name\s+\S+\s*(?:\)|and\b|or\b|$)|atom\s)", re.I)
_REMARK = re.compile(r"[ \t]*(?:[!#].*|\{[^{}\n]*\})")
_STEREO = re.compile(r"atoms?\s+stereo\s+([^#]*)", re.IGNORECASE)
_DATA = re.compile(r"[A-Z]?-?\d+(?: |$)")
# A row of limits that its depositor has followed with words, such as "strong" or "peak 12".
_REMARKED = re.compile(r"((?:-?\d+ [A-Z]\S* [HQ]\S* ){2}\d+\.\d+) [^\d.+-][^.]*")
_TALOS_HEADER = re.compile(r"DATA (?:FIRST_RESID|SEQUENCE|PREDICTED_SS|CONFIDENCE)|FORMAT %")


@dataclass
class Tables:
    """What a file holds. Rows, peaks and shifts may need another file to mean anything."""

    records: Records = field(default_factory=Records)
    formats: list[str] = field(default_factory=list)
    entries: list[TableRestraint] = field(default_factory=list)
    """XPLOR's restraints, which join those of the `rows` in lists."""
    rows: list[cyana.Row] = field(default_factory=list)
    spectra: list[xeasy.Spectrum] = field(default_factory=list)
    shifts: dict[str, Selection] = field(default_factory=dict)
    fault: str = ""
    """For a file of no known format, the first line that looks like a faulty restraint."""


def read_tables(text: str, file: str, *, deposited: bool) -> Tables:
    """Read a file of tables. A `deposited` one may also hold reports and tables of other kinds."""
    scanner = _Scanner(text, file, deposited)
    scanner.scan()
    return scanner.finish()


class _Scanner:
    def __init__(self, text: str, file: str, deposited: bool) -> None:
        self.text, self.file, self.deposited = text, file, deposited
        self.context = Context.of_file(file)
        self.found = Tables()
        self.rows: list[cyana.Row] = []
        self.predictions: list[tuple[list[str], list[tuple[Source, list[str]]]]] = []
        self.spectra: list[Records] = []
        self.shift_rows: list[list[str]] = []
        self.stereo: list[StereoAssignment] = []
        self.notes: list[Skipped] = []
        self.script = Script(self.notes, deposited=deposited)
        self.statements = self.script.statements
        self.strays: list[tuple[Source, str]] = []
        """Lines that should have been restraints; an error once the format is certain."""
        self.table = ""
        """The kind of table that the last row belonged to, until prose ends it."""
        self.residue: list[str] = []
        """In DYANA's short form, a row leaves out its first residue if that is the one above."""
        self.title = ""
        self.line_end = 0

    def scan(self) -> None:
        position = counted = steps = 0
        number = 1
        while line := _LINE.search(self.text, position):
            number += self.text.count("\n", counted, line.start())
            counted = line.start()
            self.line_end = line.end()
            position = self._read(line, Source(self.file, number))
            limits.require_at_most(steps := steps + 1, limits.MOST_LINES, "lines", self.file)
            count = len(self.statements) + len(self.rows) + len(self.shift_rows) + len(self.strays)
            limits.require_at_most(count, limits.MOST_RESTRAINTS, "rows or restraints", self.file)

    def _read(self, line: re.Match[str], source: Source) -> int:
        """Read what begins at a line, and return where it ends."""
        text, start, content = self.text, line.start(), line[0]
        if ASSIGN.match(text, start):
            end = self.script.read_assign(text, start, source, self.context)
            self.table = ""
            # A remark beside a statement is about that statement, and is no heading.
            return remark.end() if (remark := _REMARK.match(text, end)) else end
        if content[0] == "{":
            if closed := comment_end(text, start):
                self._heading(text[start:closed])
                return closed
            self.strays.append((source, "a comment opened with { is never closed"))
            return len(text)
        if content.startswith("<spectrum"):
            closing = text.find("</spectrum>", start)
            end = len(text) if closing < 0 else closing + len("</spectrum>")
            self.spectra.append(aria.read_spectrum(text[start:end], source))
            return end
        if len(content) > LINE_LIMIT:
            self.strays.append((source, f"longer than the limit of {LINE_LIMIT} characters"))
            return len(text)
        if content[0] in "!#" or content[:6].upper() == "REMARK":
            self._heading(content)
        elif stereo := _STEREO.match(content):
            self.stereo.extend(cyana.stereo_assignments(stereo[1], source))
        elif commands := self.script.read_commands(text, start, source, self.context):
            self.context, end = commands
            self._heading(text[start:end])
            self.table = ""
            return end
        elif not content.startswith(("<!DOCTYPE", "<?xml")):
            self._line(COMMENT.sub("", content), source)
        return line.end()

    def _heading(self, heading: str) -> None:
        bare = " ".join(COMMENT.sub("", heading.lstrip("!# \t")).upper().split())
        if _SELECTION.search(heading) or cyana.form_of(bare):
            return  # A restraint that its author has commented out.
        if bare.startswith("NUMBER OF DIMENSIONS"):
            self.table, self.title = "", ""
        elif bare.startswith("SPECTRUM"):
            self.title = bare
        self.context = self.context.after_heading(heading)

    def _line(self, content: str, source: Source) -> None:
        words = content.upper().split()
        line = " ".join(words)
        if self.deposited and (remarked := _REMARKED.fullmatch(line)):
            line, words = remarked[1], remarked[1].split()
        if self.table == "talos" and _DATA.match(line):
            self.predictions[-1][1].append((source, words))
        elif words[:1] == ["VARS"] and "RESID_I" not in words:  # PALES's RDCs read as CYANA's.
            self.predictions.append((words[1:], []))
            self.table = "talos"
        elif _TALOS_HEADER.match(line):
            pass
        elif not line.isascii() or not (
            self._row(line, words, source) or self._peak(line, words, source)
        ):
            self._other(content, words, source)

    def _row(self, line: str, words: list[str], source: Source) -> bool:
        form = cyana.form_of(line)
        if form in ("pair", "angle"):
            self.residue = words[:2]
        elif not form and self.residue:
            words = self.residue + words
            form = cyana.form_of(" ".join(words))
        if form == "orientation" and self.table not in ("", "cyana"):
            return False
        if form:
            self.rows.append(cyana.Row(source, self.context, form, words))
            self.table = "" if form == "orientation" else "cyana"
            if not self.context.has_rows:
                self.context = self.context._replace(has_rows=True)
        return form is not None

    def _peak(self, line: str, words: list[str], source: Source) -> bool:
        spectra = self.found.spectra
        if peak := xeasy.PEAK.fullmatch(line):
            if self.table != "peaks":
                title = f"{fields.stem(self.context.part)} {self.title}"
                spectra.append(xeasy.Spectrum(source, title, []))
            spectra[-1].peaks.append(xeasy.numbered_peak(peak, source))
            self.table = "peaks"
        elif self.table == "peaks" and xeasy.FURTHER_ASSIGNMENT.fullmatch(line):
            last = spectra[-1].peaks[-1]
            last.assignments.append(words)
            return len(words) == last.dimensions
        elif xeasy.SHIFT.fullmatch(line):
            self.found.shifts.update([xeasy.shift_atom(words)])
            self.shift_rows.append(words)
            self.table = "shifts"
        else:
            return False
        return True

    def _other(self, content: str, words: list[str], source: Source) -> None:
        """Deal with a line that is no restraint, without letting a damaged one pass as prose."""
        is_data = _DATA.match(" ".join(words)) is not None
        if len(words) == 2 and is_data and self._opens_short_form(words):
            self.residue = words
            return
        self.residue = []
        numbers = sum(map(fields.is_number, words))
        in_rows = bool(self.table) and (numbers >= 2 or re.search(r"\d\.\d", content))
        if self.deposited and self.table == "cyana" and is_data and self._opens_other_table():
            self.table = ""
        if foreign := unread.foreign_program(content):
            self.notes.append(Skipped(source, f"{foreign[0]} restraints", "they are not supported"))
        elif (
            _SELECTION.search(content)
            or "\0" in content
            or (is_data and self.table)
            or ((in_rows or (is_data and numbers >= 2)) and not self.deposited)
        ):
            self.strays.append((source, f"cannot read {content.strip()[:80]!r} as a restraint"))
        elif unread.is_like_noe(content):
            self.notes.append(Skipped(source, unread.NOE_LINES, "their table is of no known kind"))
        elif 2 * numbers >= len(words) or is_data:
            self.notes.append(
                Skipped(source, "lines of numbers", "their table is of no known kind")
            )
        else:
            self.notes.append(Skipped(source, "lines of text", "they are titles or prose"))
            self.context = self.context.after_heading(content)
            self.table = ""

    def _next_words(self) -> list[str]:
        following = _LINE.search(self.text, self.line_end)
        return COMMENT.sub("", following[0]).upper().split() if following else []

    def _opens_short_form(self, words: list[str]) -> bool:
        return cyana.form_of(" ".join(words + self._next_words())) is not None

    def _opens_other_table(self) -> bool:
        """A damaged row stands alone among good ones."""
        following = " ".join(self._next_words())
        return _DATA.match(following) is not None and cyana.form_of(following) is None

    def finish(self) -> Tables:
        found = self.found
        present = {
            "XPLOR": self.statements,
            "Rosetta": [row for row in self.rows if row.form == "rosetta"],
            "CYANA": [row for row in self.rows if row.form not in ("rosetta", "orientation")]
            or self.stereo,
            "TALOS": self.predictions,
            "XEASY": found.spectra or found.shifts,
            "ARIA": self.spectra,
        }
        found.formats = [name for name, items in present.items() if items]
        found.fault = "{}: {}".format(*self.strays[0]) if self.strays else ""
        if found.formats:
            if found.fault:
                foreign = "" if self.deposited else unread.foreign_fault(self.text, self.file)
                raise InputError(foreign or found.fault)
            check_ending(self.text, self.file)
        found.entries = xplor.interpret(self.statements, self.notes, deposited=self.deposited)
        found.rows = self.rows
        if found.shifts:
            reason = "they are no restraints, but name the atoms of peaks and are exported"
            self.notes.append(
                Skipped(Source(self.file), "chemical shifts", reason, len(found.shifts))
            )
        own = Records(stereo=tuple(self.stereo), skipped=tuple(self.notes))
        predictions = (talos.read_talos(*table) for table in self.predictions)
        shifts = xeasy.read_shifts(self.shift_rows, self.file)
        found.records = fields.joined([own, *predictions, *self.spectra, shifts])
        return found
