"""XEASY peak lists, and the .prot tables that say which atom each assignment number means."""

import re
from typing import NamedTuple

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import cyana, fields
from ensemblage.formats.nmr.peaks import Peak, peak_list
from ensemblage.formats.nmr.records import Records, Selection, Shift, Skipped, Source
from ensemblage.formats.nmr.shifts import shift, shift_list

_NUMBER = rf" {fields.NUMBER}"
# Number, positions, colour, type, volume; then error, method, a spare field and the assignment.
PEAK = re.compile(rf"\d+((?:{_NUMBER}){{2,4}}) \d+ [A-Z?] (\S+)(?: \S+ \S+ \S+ (.*)| \S+)?")
FURTHER_ASSIGNMENT = re.compile(r"(?:(?:\d+|-|\S+\.[A-Z]?-?\d+)(?: |$)){2,4}")
SHIFT = re.compile(rf"\d{{1,9}}{_NUMBER}{_NUMBER} [A-Z]\S* -?\d{{1,9}}(?: \S+){{0,3}}")
_NAMED = re.compile(r"([A-Z]\S*)\.([A-Z]?-?\d{1,9})")
_THROUGH_BOND = re.compile(r"tocsy|cosy|hnha|hbha|hcch|hcco", re.IGNORECASE)


class NumberedPeak(NamedTuple):
    """A peak whose assignments are still numbers."""

    source: Source
    volume: float | None
    assignments: list[list[str]]
    dimensions: int


class Spectrum(NamedTuple):
    """The peaks of one list."""

    source: Source
    title: str
    peaks: list[NumberedPeak]


def numbered_peak(match: re.Match[str], source: Source) -> NumberedPeak:
    """Return the peak of a line that matched `PEAK`."""
    dimensions = len(match[1].split())
    volume = None if match[2] == "NAN" else fields.number(match[2], source, "volume")
    assignment = (match[3] or "").split()[:dimensions]
    if 0 < len(assignment) < dimensions:
        raise InputError(f"{source}: the peak's assignment is incomplete; is the file truncated?")
    return NumberedPeak(source, volume, [assignment] if assignment else [], dimensions)


def shift_atom(words: list[str]) -> tuple[str, Selection]:
    """Return the assignment number and the atom of a line that matched `SHIFT`."""
    return words[0], cyana.atom(words[4], None, words[3])


def read_shifts(rows: list[list[str]], file: str) -> Records:
    """Return the shifts of lines that matched `SHIFT`. Only `atom stereo` assigns their pairs."""

    def read(words: list[str]) -> Shift:
        return shift(shift_atom(words)[1][0], words[1], words[2], assigned=False)

    return shift_list(Source(file), fields.stem(file), "cyana", rows, read)


def resolve(spectrum: Spectrum, atoms: dict[str, Selection] | None) -> Records:
    """Return a spectrum's intensities, given the atoms of its .prot table if there is one."""
    source, count = spectrum.source, len(spectrum.peaks)
    if _THROUGH_BOND.search(spectrum.title) and "noe" not in spectrum.title.lower():
        return Records(skipped=(Skipped(source, "peaks", "the spectrum is not a NOESY", count),))
    peaks = []
    for peak in spectrum.peaks:
        pairs = []
        for assignment in peak.assignments:
            found = []
            for word in assignment:
                if named := _NAMED.fullmatch(word):
                    found.append(cyana.atom(named[2], None, named[1]))
                elif word in ("0", "-"):
                    continue
                elif atoms is None:
                    reason = "no single .prot table says what their assignment numbers mean"
                    return Records(skipped=(Skipped(source, "peaks", reason, count),))
                elif word in atoms:
                    found.append(atoms[word])
                else:
                    raise InputError(f"{peak.source}: atom {word[:40]} is not in the .prot table")
            protons = [atom for atom in found if (atom[0].name or "")[0] in "HQM"]
            pairs.append((protons[0], protons[1]) if len(protons) == 2 else None)
        whole = [pair for pair in pairs if pair] if all(pairs) else []
        peaks.append(Peak(peak.source, whole, peak.volume))
    return peak_list(source, fields.stem(source.file), "cyana", peaks)
