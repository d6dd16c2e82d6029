"""Tell a file's format from its content, and hand it to the reader of that format."""

import re
from pathlib import Path

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields, limits, sequences, unread
from ensemblage.formats.nmr.nef import read_nef
from ensemblage.formats.nmr.nmrstar import read_nmrstar
from ensemblage.formats.nmr.records import Records, Skipped, Source
from ensemblage.formats.nmr.star import keywords, read_frames
from ensemblage.formats.nmr.tables import Tables, read_tables
from ensemblage.formats.text import read_text

_INPUT_SUFFIXES = {
    *(".nef", ".str", ".mr", ".tbl", ".upl", ".lol", ".aco", ".rdc", ".dip", ".cco"),
    *(".tab", ".peaks", ".prot", ".seq", ".fasta"),
}
_FLAGS = re.MULTILINE | re.IGNORECASE
_STAR_START = re.compile(r"^[ \t]*(?:data_|save_\S)", _FLAGS)
_STAR_BLOCK = re.compile(r"[ \t]*data_", _FLAGS)
_STAR_FRAME = re.compile(r"^[ \t]*save_", _FLAGS)
_STAR_TAG = re.compile(r"^[ \t]*_(\w+)\.sf_category\b", _FLAGS)
_NOT_COMMENT = re.compile(r"^[ \t]*[^\s#]", _FLAGS)
_MMCIF = re.compile(r"^[ \t]*_(?:atom_site|entry)\.", _FLAGS)
_ATOM = re.compile(r"^(?:ATOM  |HETATM)[ \d]{4}\d .{18}[ \d-]{3}\d\.\d{3}", re.MULTILINE)
_PDB_HEADER = re.compile(r"\A(?:\s*\n)?(?:\*[A-Z][^\n]*\n)+")
_ATOM_NAME_TABLE = re.compile(r"^[ \t]*Entry H atom name", _FLAGS)
_KNOWN = "NEF, NMR-STAR, XPLOR, CYANA, TALOS, XEASY, ARIA, FASTA, PDB or mmCIF"


def read_file(path: Path) -> Tables:
    """Read one file of any known format."""
    text, file = read_text(path), str(path)
    if not text.strip():
        raise fields.UnrecognisedError(f"{file}: the file is empty")
    notes = []
    # The PDB wraps what was deposited in a header and a table of atom names.
    if table := _ATOM_NAME_TABLE.search(text):
        source = Source(file, text.count("\n", 0, table.start()) + 1)
        notes.append(Skipped(source, "tables of atom names", "they hold no restraints"))
        text = text[: table.start()]
    if header := _PDB_HEADER.match(text):
        text = _blanked(text, 0, header.end())
    deposited = bool(header) or fields.suffix(file) == ".mr"
    found = _read_content(text, file, deposited)
    if not found.formats:
        raise _refusal(text, file, found.fault)
    found.records = fields.joined([found.records, Records(skipped=tuple(notes))])
    return found


def _refusal(text: str, file: str, fault: str) -> InputError:
    """Say why nothing was read. Restraints, or a restraint file's name, make that damage."""
    if foreign := unread.foreign_fault(text, file):
        return InputError(foreign)
    if fault and fields.suffix(file) in _INPUT_SUFFIXES:
        return InputError(fault)
    if first := unread.first_restraint(text):
        return InputError(f"{Source(file, first[0])}: cannot read {first[1][:80]!r} as a restraint")
    return fields.UnrecognisedError(f"{file}: holds no restraints or sequence in {_KNOWN} form")


def is_restraint_file(path: Path) -> bool:
    """Whether a file in a folder is input by its name or its content, so that faults matter."""
    if fields.suffix(path.name) in _INPUT_SUFFIXES:
        return True
    try:
        return unread.holds_restraints(read_text(path))
    except InputError:
        return False


def _blanked(text: str, start: int, end: int) -> str:
    return text[:start] + "\n" * text.count("\n", start, end) + text[end:]


def _read_content(text: str, file: str, deposited: bool) -> Tables:
    if start := _STAR_START.search(text):
        if _STAR_FRAME.search(text) or not _MMCIF.search(text):
            return _read_star(text, start.start(), file, deposited)
        return _read_coordinates(text, file, "mmCIF")
    if not deposited:
        if _ATOM.search(text):
            return _read_coordinates(text, file, "PDB")
        if sequences.is_fasta(text):
            return Tables(sequences.read_fasta(text, file), ["FASTA"])
    found = read_tables(text, file, deposited=deposited)
    if not (found.formats or found.fault) and sequences.is_seq(text):
        records = sequences.read_seq(text, file)
        return Tables(records, ["sequence"] if records.sequence else [])
    return found


def _read_coordinates(text: str, file: str, name: str) -> Tables:
    # biotite takes longer to import than most restraint files take to read.
    from ensemblage.formats.nmr.coordinates import read_mmcif, read_pdb

    return Tables((read_pdb if name == "PDB" else read_mmcif)(text, file), [name])


def _read_star(text: str, start: int, file: str, deposited: bool) -> Tables:
    """Read STAR saveframes, and any tables that a concatenation puts before or after them."""
    limits.require_at_most(text.count("\n"), limits.MOST_LINES, "lines", file)
    frames = [mark for mark in keywords(text, start) if mark["word"].lower().startswith("save_")]
    source = Source(file, text.count("\n", 0, start) + 1)
    rest = _NOT_COMMENT.search(text, frames[-1].end()) if frames and not deposited else None
    is_closed = frames and frames[-1]["word"].lower() == "save_"
    if not is_closed or (rest and not _STAR_BLOCK.match(text, rest.start())):
        raise InputError(f"{file}: the file ends before a closing `save_`; is it truncated?")
    end = frames[-1].end() if deposited else len(text)
    found = read_tables(_blanked(text, start, end), file, deposited=deposited)
    owners = [owner.lower() for owner in _STAR_TAG.findall(text, start, end)]
    if owners:
        is_nef = any(owner.startswith("nef_") for owner in owners)
        parsed, notes = read_frames(text[start:end], source, is_nef=is_nef)
        records = (read_nef if is_nef else read_nmrstar)(parsed, file)
        records = fields.joined([records, Records(skipped=tuple(notes))])
        found.formats.append("NEF" if is_nef else "NMR-STAR")
    else:
        reason = "they are neither NEF nor NMR-STAR 3; version 2.1 holds no restraints"
        if not found.formats:
            raise fields.UnrecognisedError(f"{source}: the saveframes cannot be read: {reason}")
        count = sum(frame["word"].lower() != "save_" for frame in frames)
        records = Records(skipped=(Skipped(source, "saveframes", reason, count),))
    found.records = fields.joined([found.records, records])
    return found
