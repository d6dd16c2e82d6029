"""Assigned NOESY spectra in ARIA's XML."""

from xml.etree import ElementTree

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.peaks import Peak, peak_list
from ensemblage.formats.nmr.records import AtomPattern, Records, Selection, Source


def read_spectrum(element: str, source: Source) -> Records:
    """Read one <spectrum> element. Without a document type it can define no entities."""
    try:
        spectrum = ElementTree.fromstring(element)
    except ElementTree.ParseError as error:
        line = (source.line or 1) + error.position[0] - 1
        raise InputError(f"{source._replace(line=line)}: truncated or malformed XML") from None
    name = spectrum.get("name") or fields.stem(source.file)
    peaks = []
    for peak in spectrum.iterfind("peak"):
        where = Source(source.file, entry=f"spectrum {name}, peak {peak.get('number')}")
        first, second = (_atoms(peak, axis, where) for axis in ("proton1", "proton2"))
        volume, height = (_value(peak, tag, where) for tag in ("volume", "intensity"))
        peaks.append(Peak(where, [(first, second)] if first and second else [], volume, height))
    return peak_list(source, name, "iupac", peaks)


def _atoms(peak: ElementTree.Element, axis: str, source: Source) -> Selection:
    return tuple(
        AtomPattern(
            atom.get("segid", "").strip() or None,
            *fields.residue_code(atom.get("residue", "").strip(), source),
            name=atom.get("name", "").strip().upper(),
        )
        for atom in peak.iterfind(f"{axis}/assignment/atom")
    )


def _value(peak: ElementTree.Element, tag: str, source: Source) -> float | None:
    element = peak.find(tag)
    word = "" if element is None else element.get("value", "").strip()
    return fields.number(word, source, tag) if word else None
