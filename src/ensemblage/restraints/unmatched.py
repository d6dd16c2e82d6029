"""Decide what becomes of restraints that name atoms which the molecule lacks."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ensemblage.formats.nmr.fields import suffix
from ensemblage.formats.nmr.records import Source
from ensemblage.molecule.components import unsupported_reason
from ensemblage.restraints.heuristics.offsets import Offset, likely_offset
from ensemblage.restraints.input_log import Fault, InputLog, UnmatchedError
from ensemblage.restraints.list_conventions import Reading
from ensemblage.restraints.residue_index import MislabelledError, ResidueIndex

MOST_STRAY = 0.002
"""The share of a PDB deposition's XPLOR restraints that may select nothing.

XPLOR warns of an empty selection and goes on, so such slips stay in the archive, having had no
effect on the structure. A wrong sequence or numbering leaves far more.
"""
_MOST_SLIPS = 10, 0.2  # So many, and such a share of a list, mean that it is for another molecule.


class Mismatch(NamedTuple):
    source: Source
    error: UnmatchedError


def settle_unmatched(
    mismatches: Mapping[Reading, list[Mismatch]],
    layout: ResidueIndex,
    leave_out: bool,
    input_log: InputLog,
) -> None:
    """Record each as a fault or as skipped, and suggest a remedy."""
    read, failed = Counter[str](), Counter[str]()
    for reading, found in mismatches.items():
        read[reading.found.source.file] += len(reading.restraints)
        failed[reading.found.source.file] += len(found)
    remedies: list[str] = []
    can_go = False
    for reading, found in mismatches.items():
        name, choices, file = reading.name, reading.choices, reading.found.source.file
        offset = likely_offset(reading.patterns, layout) if found else None
        mislabelled = [e.remedy for _, e in found if isinstance(e, MislabelledError)]
        archived = suffix(file) == ".mr" and reading.found.convention == "xplor"
        stray = archived and failed[file] <= MOST_STRAY * read[file]
        chosen = choices.leave_out_unmatched
        # Under a wrong numbering, the restraints that happen to match are the harmful ones.
        if (leave_out if chosen is None else chosen) and not (offset and choices.offset is None):
            for source, error in found:
                lacking = "they name atoms that the molecule lacks"
                unclear = "their chain or residue number does not identify their atoms"
                input_log.skip(
                    name, source, unclear if isinstance(error, MislabelledError) else lacking
                )
        elif stray and chosen is None and not offset and not mislabelled:
            for source, error in found:
                input_log.skip(name, source, f"{error}, and XPLOR passes over an empty selection")
        elif found:
            input_log.faults += (Fault(source, str(error)) for source, error in found)
            input_log.unmatched[name] = len(found)
            remedies += [_shift(reading, offset)] if offset else mislabelled
            if not (offset or mislabelled):
                remedies += _other_molecule(reading, len(found), layout)
            can_go |= chosen is None
    # The option drops the unmatched restraints of every list, so one doubt speaks against it.
    if can_go and not remedies:
        remedies = ["--leave-out-unmatched goes on without the unmatched restraints."]
    input_log.hints += dict.fromkeys(remedies)


def _shift(reading: Reading, offset: Offset) -> str:
    return (
        f"{reading.name}: its residue numbers seem to be off by {-offset.shift:+}. With "
        f'offset = {offset.shift + (reading.choices.offset or 0)} under [data."{reading.name}"] in '
        f"a project file, {offset.matched:.0%} of its names match, against "
        f'{offset.matched_now:.0%} now; [data."*"] shifts every list.'
    )


def _other_molecule(reading: Reading, count: int, layout: ResidueIndex) -> list[str]:
    """Warn of a list with too many mismatches for slips. A ligand's private names explain them."""
    fewest, share = _MOST_SLIPS
    total = len(reading.restraints)
    has_ligand = any(unsupported_reason(residue.name) for residue in layout.residues)
    if count < max(fewest, share * total) or has_ligand:
        return []
    return [
        f"{reading.name}: {count:,} of its {total:,} restraints do not match, too many for slips. "
        "Check the sequence, its numbering and its chains, as the rest may match only by chance."
    ]
