"""Decide what becomes of restraints that name atoms which the molecule lacks."""

from collections import Counter
from collections.abc import Mapping

from ensemblage.formats.nmr.fields import suffix
from ensemblage.workflows.preparation.layout import Layout
from ensemblage.workflows.preparation.ledger import Fault, Ledger
from ensemblage.workflows.preparation.offsets import likely_offset
from ensemblage.workflows.preparation.readings import Reading

MOST_STRAY = 0.002
"""The share of a PDB deposition's XPLOR restraints that may select nothing.

XPLOR warns of an empty selection and goes on, so such slips stay in the archive, having had no
effect on the structure. A wrong sequence or numbering leaves far more.
"""


def settle_unmatched(
    faults: Mapping[Reading, list[Fault]], layout: Layout, leave_out: bool, ledger: Ledger
) -> None:
    """Record each as a fault or as skipped, and suggest a remedy."""
    read, failed = Counter[str](), Counter[str]()
    for reading, found in faults.items():
        read[reading.found.source.file] += len(reading.restraints)
        failed[reading.found.source.file] += len(found)
    shifted = False
    for reading, found in faults.items():
        name, choices, file = reading.name, reading.choices, reading.found.source.file
        offset = likely_offset(reading.patterns, layout) if found else None
        archived = suffix(file) == ".mr" and reading.found.convention == "xplor"
        stray = archived and failed[file] <= MOST_STRAY * read[file]
        chosen = choices.leave_out_unmatched
        # Under a wrong numbering, the restraints that happen to match are the harmful ones.
        if (leave_out if chosen is None else chosen) and not (offset and choices.offset is None):
            for fault in found:
                ledger.skip(name, fault.source, "they name atoms that the molecule lacks")
        elif stray and chosen is None and not offset:
            for source, reason in found:
                ledger.skip(name, source, f"{reason}, so that the depositors' program ignored it")
        elif found:
            ledger.faults += found
            ledger.unmatched[name] = len(found)
            if offset:
                shifted = True
                ledger.hints.append(
                    f"{name}: its residue numbers seem to be off by {-offset.shift:+}. With "
                    f'offset = {offset.shift + (choices.offset or 0)} under [data."{name}"] in a '
                    f"project file, {offset.matched:.0%} of its names match, against "
                    f'{offset.matched_now:.0%} now; [data."*"] shifts every list.'
                )
    if ledger.unmatched and not shifted:
        ledger.hints.append("--leave-out-unmatched goes on without the unmatched restraints.")
