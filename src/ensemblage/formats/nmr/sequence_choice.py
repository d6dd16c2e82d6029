"""Which sequence stands when several files give one."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.recognise import read_file
from ensemblage.formats.nmr.records import Records, SequenceResidue, Skipped, Source
from ensemblage.formats.nmr.tables import Tables
from ensemblage.molecule.residue_names import ONE_LETTER, without_variant

# Where files differ in their sequence, the lowest rank wins; other formats have rank 0.
_SEQUENCE_RANK = {"PDB": 1, "mmCIF": 1, "FASTA": 2}
ON_THE_MOLECULE = ("residues", "declared disulfides")
"""What the notes on a file's molecule count."""


def _identity(residue: SequenceResidue) -> tuple[int, str, str]:
    return residue.number, residue.insertion, without_variant(residue.name)


def choose_sequence(tables: list[Tables], named: Path | None) -> Records:
    """Return the sequence, with the links and cis peptides that any file declares for it."""
    ranked = [
        (_SEQUENCE_RANK.get(each.formats[0], 0), each.records)
        for each in tables
        if each.records.sequence
    ]
    files: tuple[tuple[str, str], ...] = ()
    if named is not None:
        found = read_file(named)
        if not found.records.sequence:
            raise InputError(f"{named}: the file holds no sequence")
        ranked.append((-1, found.records))
        files = ((str(named), " + ".join(found.formats)),)
    if not ranked:
        return Records(links=tuple(link for each in tables for link in each.records.links))
    ranked.sort(key=lambda candidate: candidate[0])
    file = ranked[0][1].sequence[0].source.file
    # The molecule of a NEF or NMR-STAR file may bring numbers, further chains and ligands.
    if whole := next((each for _, each in ranked if each.lists), None):
        ranked = [(rank, _completed(each, whole) if rank <= 0 else each) for rank, each in ranked]
    best_rank, best = ranked[0]
    _check_distinct(best.sequence)
    notes = [note for note in best.skipped if note.what in ON_THE_MOLECULE]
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


def _completed(part: Records, whole: Records) -> Records:
    """If `part` is some whole chains of `whole`, put it in their place there."""
    own, others = (
        [residue for residue in each.sequence if residue.linking != "dummy"]
        for each in (part, whole)
    )
    if len(own) < len(part.sequence):
        return part  # Its linkers say where its chains end.
    edges = {0, len(others)} | {
        index
        for index, (before, after) in enumerate(pairwise(others), 1)
        if before.chain != after.chain or after.name[:3] not in ONE_LETTER.values()
    }
    compared = slice(None) if part.numbered else slice(2, None)
    for start in sorted(edge for edge in edges if edge + len(own) in edges):
        pairs = list(zip(own, others[start:], strict=False))
        if all(_identity(mine)[compared] == _identity(theirs)[compared] for mine, theirs in pairs):
            if part.numbered and len(own) == len(others):
                return part
            if part.links and any(
                mine[1:3] != theirs[1:3]
                for mine, theirs in pairs
                if mine.chain or not part.numbered
            ):
                return part  # Its links would lose their residues.
            others[start : start + len(own)] = [
                mine._replace(chain=theirs.chain, number=theirs.number, insertion=theirs.insertion)
                for mine, theirs in pairs
            ]
            return replace(part, sequence=tuple(others), numbered=True)
    return part


def _check_distinct(sequence: tuple[SequenceResidue, ...]) -> None:
    seen = set()
    for residue in sequence:
        place = (residue.chain, residue.number, residue.insertion)
        if place in seen:
            code = f"{residue.number}{residue.insertion}"
            raise InputError(f"{residue.source}: residue number {code} occurs twice in one chain")
        seen.add(place)
