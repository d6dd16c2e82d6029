"""Read any mixture of restraint and sequence files into one set of records."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import cyana, fields, limits, xeasy
from ensemblage.formats.nmr.context import assemble
from ensemblage.formats.nmr.lower_limits import with_lower_limits
from ensemblage.formats.nmr.meanings import judge_tables
from ensemblage.formats.nmr.nmrstar import refuse_if_gutted
from ensemblage.formats.nmr.recognise import is_restraint_file, read_file
from ensemblage.formats.nmr.records import (
    DistanceRestraint,
    Records,
    RestraintList,
    Skipped,
    Source,
    ValueRestraint,
)
from ensemblage.formats.nmr.sequence_choice import ON_THE_MOLECULE, choose_sequence
from ensemblage.formats.nmr.tables import Tables
from ensemblage.formats.text import read_text

_PASSED_OVER = {
    re.compile(r"cycle\d"): "they are CYANA's intermediate results",
    re.compile(r"\.(log|out|ovw|noa|inp|py|pml|tcl|sh|bak|old|orig)$|~$"): (
        "they are logs, scripts or backups"
    ),
}

Readers = Mapping[str, Callable[[str, str], tuple[RestraintList, ...]]]
"""By the ending of a file's name, what makes lists from its text and its name."""


def read_files(
    paths: Iterable[Path | str],
    sequence: Path | str | None = None,
    meanings: Mapping[str, str] | None = None,
    readers: Readers | None = None,
) -> Records:
    """Read files or folders, recognised by content. `sequence` overrides any sequence in them.

    `meanings` is the project file's `tables`, which says what the tables in doubt hold.
    `readers` take the files that are known by their names instead.
    """
    files: dict[Path, Tables] = {}
    notes: list[Skipped] = []
    given, readers = list(map(Path, paths)), readers or {}
    for path in given:
        contents = (
            _read_folder(path, readers, notes) if path.is_dir() else {path: _read(path, readers)}
        )
        for file, found in contents.items():
            refuse_if_gutted(found.records)
            found.records = replace(found.records, files=((str(file), " + ".join(found.formats)),))
            files.setdefault(file.resolve(), found)
        count = sum(len(each.restraints) for read in files.values() for each in read.records.lists)
        count += sum(len(read.entries) + len(read.rows) for read in files.values())
        limits.require_at_most(count, limits.MOST_RESTRAINTS, "restraints in all", path)
    tables = list(files.values())
    _add_tables(tables, meanings or {})
    molecule = choose_sequence(tables, None if sequence is None else Path(sequence))
    for residue in molecule.sequence[:1]:
        count = len(molecule.sequence)
        limits.require_at_most(count, limits.MOST_RESIDUES, "residues", residue.source.file)
    parts = [_without_molecule(found.records) for found in tables]
    whole = fields.joined([molecule, *parts, *_spectra(tables), Records(skipped=tuple(notes))])
    whole = replace(whole, files=tuple(dict.fromkeys(whole.files)))
    if not (whole.lists or whole.sequence or whole.stereo):
        reasons = "".join(f"\n  {note}" for note in whole.skipped[:10])
        names = ", ".join(map(str, given)) or "no files were given"
        raise InputError(f"{names}: no usable restraints and no sequence{reasons}")
    return _without_double_counting(_with_unique_names(with_lower_limits(whole)))


def _add_tables(tables: list[Tables], chosen: Mapping[str, str]) -> None:
    """Judge the rows of all files together, as lower limits are known by their upper ones."""
    meanings = judge_tables([row for found in tables for row in found.rows], chosen)
    for found in tables:
        notes: list[Skipped] = []
        lists = assemble(found.entries + cyana.interpret(found.rows, meanings, notes))
        found.records = fields.joined([Records(lists=lists, skipped=tuple(notes)), found.records])


def _without_molecule(records: Records) -> Records:
    """Notes on residues and bonds matter only in the file whose sequence is chosen."""
    notes = tuple(note for note in records.skipped if note.what not in ON_THE_MOLECULE)
    return replace(records, sequence=(), links=(), skipped=notes)


def _read(path: Path, readers: Readers) -> Tables:
    if not (reader := readers.get(fields.suffix(path.name))):
        return read_file(path)
    lists = reader(read_text(path), str(path))
    if not (lists and all(found.restraints for found in lists)):
        raise InputError(f"{path}: holds no restraints")
    for each in (each for found in lists for each in found.restraints):
        if isinstance(each, ValueRestraint) and not math.isfinite(each.value):
            raise InputError(f"{each.source}: {each.value} is no measurement")
    return Tables(Records(lists=lists), [lists[0].kind])


def _read_folder(folder: Path, readers: Readers, notes: list[Skipped]) -> dict[Path, Tables]:
    found = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        reasons = [why for pattern, why in _PASSED_OVER.items() if pattern.search(path.name)]
        if not path.is_file():
            reasons = ["only the files directly in a folder are read"]
        try:
            if not reasons:
                found[path] = _read(path, readers)
        except InputError as error:
            if not isinstance(error, fields.UnrecognisedError) and (
                fields.suffix(path.name) in readers or is_restraint_file(path)
            ):
                raise
            reasons = [str(error).removeprefix(str(path)).lstrip(":, ")]
        notes.extend(Skipped(Source(str(path)), "files", reason) for reason in reasons[:1])
    return found


def _spectra(tables: list[Tables]) -> list[Records]:
    """Resolve XEASY peaks by the .prot table of the same name, or else by the only one."""
    shifts = {fields.stem(each.records.files[0][0]): each.shifts for each in tables if each.shifts}
    only = next(iter(shifts.values()), None)
    if any(other != only for other in shifts.values()):
        only = None
    return [
        xeasy.resolve(spectrum, shifts.get(fields.stem(spectrum.source.file), only))
        for each in tables
        for spectrum in each.spectra
    ]


def _with_unique_names(records: Records) -> Records:
    kinds: dict[str, set[str]] = {}
    for found in records.lists:
        kinds.setdefault(found.name, set()).add(found.kind)
    counts: Counter[str] = Counter()
    taken = set()
    lists = []
    for found in records.lists:
        base = name = f"{found.name}_{found.kind}" if len(kinds[found.name]) > 1 else found.name
        while name in taken:
            counts[base] += 1
            name = f"{base}_{counts[base] + 1}"
        taken.add(name)
        # A medium that is named after its list must not become another list's by accident.
        medium = name if found.medium == found.name else found.medium
        lists.append(replace(found, name=name, medium=medium))
    return replace(records, lists=tuple(lists))


def _may_derive_from_peaks(found: RestraintList) -> bool:
    return found.origin not in ("peaks", *fields.LINK_ORIGINS) and any(
        isinstance(each, DistanceRestraint) and fields.is_proton_pair(each)
        for each in found.restraints
    )


def _without_double_counting(records: Records) -> Records:
    if not any(map(_may_derive_from_peaks, records.lists)):
        return records
    spare = tuple(found for found in records.lists if found.origin == "peaks")
    reason = "the distance restraints may derive from them, and would be counted twice"
    notes = (Skipped(each.source, "assigned peaks", reason, len(each.restraints)) for each in spare)
    return replace(
        records,
        lists=tuple(found for found in records.lists if found.origin != "peaks"),
        spare_peaks=spare,
        skipped=records.skipped + fields.tally(notes),
    )
