"""Read any mixture of restraint and sequence files into one set of records."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ensemblage.errors import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.nef import read_nef
from ensemblage.formats.nmr.records import Records
from ensemblage.formats.nmr.star import read_frames
from ensemblage.formats.text import read_text


def read_files(paths: Iterable[Path | str], sequence: Path | str | None = None) -> Records:
    """Read files, recognised by their content. `sequence` overrides any sequence in them."""
    parts = []
    for path in map(Path, [*([sequence] if sequence else []), *paths]):
        text = read_text(path)
        if not text.strip():
            raise InputError(f"{path}: the file is empty")
        if "_nef_" not in text:
            raise InputError(f"{path}: not a restraint or sequence file in a known format")
        records = read_nef(read_frames(text, str(path)), str(path))
        parts.append(replace(records, files=((str(path), "NEF"),)))
    whole = fields.joined(parts)
    return replace(
        whole,
        lists=tuple(each for each in whole.lists if each.origin != "peaks"),
        spare_peaks=tuple(each for each in whole.lists if each.origin == "peaks"),
    )
