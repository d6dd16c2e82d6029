"""Read any mixture of restraint and sequence files into one set of records."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ensemblage.errors import InputError
from ensemblage.formats.nmr import fields, xeasy
from ensemblage.formats.nmr.lower_limits import with_lower_limits
from ensemblage.formats.nmr.recognise import read_file
from ensemblage.formats.nmr.records import (
    DistanceRestraint,
    Records,
    RestraintList,
    SequenceResidue,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.tables import Tables

# In a folder, a fault in a file with one of these extensions is an error; others are passed over.
_INPUT_SUFFIXES = {
    *(".nef", ".str", ".mr", ".tbl", ".upl", ".lol", ".aco", ".rdc", ".dip", ".cco"),
    *(".tab", ".peaks", ".prot", ".seq", ".fasta"),
}
_PASSED_OVER = {
    re.compile(r"cycle\d"): "they are CYANA's intermediate results",
    re.compile(r"\.(log|out|ovw|noa|inp|bak|old|orig)$|~$"): "they are logs, scripts or backups",
}
# Where files differ in their sequence, the lowest rank wins; other formats have rank 0.
_SEQUENCE_RANK = {"PDB": 1, "mmCIF": 1, "FASTA": 2}


def read_files(paths: Iterable[Path | str], sequence: Path | str | None = None) -> Records:
    """Read files or folders, recognised by content. `sequence` overrides any sequence in them."""
    files: dict[Path, Tables] = {}
    notes: list[Skipped] = []
    given = list(map(Path, paths))
    for path in given:
        contents = _read_folder(path, notes) if path.is_dir() else {path: read_file(path)}
        for file, found in contents.items():
            found.records = replace(found.records, files=((str(file), " + ".join(found.formats)),))
            files.setdefault(file.resolve(), found)
    tables = list(files.values())
    molecule = _choose_sequence(tables, None if sequence is None else Path(sequence))
    parts = [replace(found.records, sequence=(), links=()) for found in tables]
    whole = fields.joined([molecule, *parts, *_spectra(tables), Records(skipped=tuple(notes))])
    whole = replace(whole, files=tuple(dict.fromkeys(whole.files)))
    if not (whole.lists or whole.sequence or whole.stereo):
        reasons = "".join(f"\n  {note}" for note in whole.skipped[:10])
        names = ", ".join(map(str, given)) or "no files were given"
        raise InputError(f"{names}: no usable restraints and no sequence{reasons}")
    return _without_double_counting(_with_unique_names(with_lower_limits(whole)))


def _read_folder(folder: Path, notes: list[Skipped]) -> dict[Path, Tables]:
    found = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        reasons = [why for pattern, why in _PASSED_OVER.items() if pattern.search(path.name)]
        if not path.is_file():
            reasons = ["only the files directly in a folder are read"]
        try:
            if not reasons:
                found[path] = read_file(path)
        except InputError as error:
            is_input = fields.suffix(path.name) in _INPUT_SUFFIXES
            if is_input and not isinstance(error, fields.UnrecognisedError):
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


def _identity(residue: SequenceResidue) -> tuple[int, str, str]:
    return residue.number, residue.insertion, residue.name[:3]


def _choose_sequence(tables: list[Tables], named: Path | None) -> Records:
    """Return the sequence, with the links and cis peptides that any file declares for it."""
    ranked = [
        (_SEQUENCE_RANK.get(each.formats[0], 0), each.records)
        for each in tables
        if each.records.sequence
    ]
    files: tuple[tuple[str, str], ...] = ()
    notes: list[Skipped] = []
    if named is not None:
        found = read_file(named)
        if not found.records.sequence:
            raise InputError(f"{named}: the file holds no sequence")
        ranked.append((-1, found.records))
        files = ((str(named), " + ".join(found.formats)),)
        if not any(Path(each.records.files[0][0]).samefile(named) for each in tables):
            notes = [note for note in found.records.skipped if note.what == "residues"]
    if not ranked:
        return Records(links=tuple(link for each in tables for link in each.records.links))
    ranked.sort(key=lambda candidate: candidate[0])
    best_rank, best = ranked[0]
    _check_distinct(best.sequence)
    file = best.sequence[0].source.file
    real = [_identity(residue) for residue in best.sequence if residue.linking != "dummy"]
    present = set(real)
    links = {frozenset(link[1:]): link for link in best.links}
    declared: dict[tuple[str | None, tuple[int, str, str]], SequenceResidue] = {}
    for rank, other in ranked[1:]:
        source = Source(other.sequence[0].source.file)
        theirs = [_identity(residue) for residue in other.sequence if residue.linking != "dummy"]
        if theirs != real and rank == best_rank:
            raise InputError(
                f"{file} and {source} give different sequences; name the right one with --sequence"
            )
        if theirs != real:
            notes.append(Skipped(source, "sequences", f"they differ from that of {file}"))
        # A model's bonds and cis peptides are results of a calculation, not input to this one.
        if rank == 0 and present.issuperset(theirs):
            links = {frozenset(link[1:]): link for link in other.links} | links
            declared |= {(residue.chain, _identity(residue)): residue for residue in other.sequence}
        elif other.links:
            reason = f"the molecule is taken from {file}"
            notes.append(Skipped(source, "covalent links", reason, len(other.links)))
    residues = []
    for residue in best.sequence:
        twin = declared.get((residue.chain, _identity(residue)), residue)
        residues.append(
            residue._replace(
                variant=residue.variant or twin.variant,
                linking=residue.linking or twin.linking,
                cis=twin.cis if residue.cis is None else residue.cis,
            )
        )
    return Records(
        tuple(residues),
        tuple(links.values()),
        skipped=tuple(notes),
        files=files,
        numbered=best.numbered,
    )


def _check_distinct(sequence: tuple[SequenceResidue, ...]) -> None:
    seen = set()
    for residue in sequence:
        place = (residue.chain, residue.number, residue.insertion)
        if place in seen:
            code = f"{residue.number}{residue.insertion}"
            raise InputError(f"{residue.source}: residue number {code} occurs twice in one chain")
        seen.add(place)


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
