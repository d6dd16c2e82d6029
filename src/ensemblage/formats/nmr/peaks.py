"""Which peaks of a NOESY can serve as intensities, whatever format they came in."""

from typing import NamedTuple

from ensemblage.formats.nmr.records import (
    Convention,
    DistanceRestraint,
    Records,
    RestraintList,
    Selection,
    Skipped,
    Source,
)


class Peak(NamedTuple):
    """A peak and the pairs of protons that it is assigned to, if any."""

    source: Source
    pairs: list[tuple[Selection, Selection]]
    volume: float | None
    height: float | None = None


def peak_list(source: Source, name: str, convention: Convention, peaks: list[Peak]) -> Records:
    """Return the assigned cross peaks as a list of intensities, and notes on the others."""
    restraints, notes = [], []
    for peak in peaks:
        # The sign is one of phase: folded peaks are negative.
        volume, height = (abs(value) if value else None for value in (peak.volume, peak.height))
        if not peak.pairs:
            notes.append(Skipped(peak.source, "peaks", "they are not assigned to two protons"))
        elif any(first == second for first, second in peak.pairs):
            notes.append(Skipped(peak.source, "peaks", "they lie on the diagonal"))
        elif volume is None and height is None:
            notes.append(Skipped(peak.source, "peaks", "they have no volume or height"))
        else:
            pairs = tuple(dict.fromkeys(peak.pairs))
            restraints.append(DistanceRestraint(peak.source, pairs, volume=volume, height=height))
    found = RestraintList(source, name, "distance", convention, tuple(restraints), "peaks")
    return Records(lists=(found,) if restraints else (), skipped=tuple(notes))
