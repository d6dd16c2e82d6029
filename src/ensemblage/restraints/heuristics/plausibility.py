"""Refuse data that no molecule could give, and data whose NOEs were all lost on the way."""

import json
from collections.abc import Iterator, Sequence
from math import floor, inf, log10, pi
from statistics import median

from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import DihedralRestraint, DistanceRestraint, Records
from ensemblage.formats.nmr.unread import foreign_notes, unread_noes
from ensemblage.model.sequence_separation import LONGEST_NOE
from ensemblage.restraints.heuristics.long_limits import CONTACT
from ensemblage.restraints.input_log import Fault, InputLog
from ensemblage.restraints.list_conventions import Reading, identifier
from ensemblage.restraints.points import Points
from ensemblage.restraints.project import Project
from ensemblage.restraints.resolved import ResolvedRestraint, grouped

_PROTON_TO_CARBON = 2.4  # Å: unbonded, they come no closer.
_BACKBONE_CARBONS = 3.3  # Å: the same for the α carbons of distant residues.
_LONGEST = 150.0  # Å: beyond any distance that NMR measures.
_TENFOLD_NOE = 18.0  # Å: the shortest NOE, if it lost its decimal point.
_NARROW = 0.1  # Of a target. Spin labels and cross-links give wider limits.
_LARGEST_COUPLING = 25.0  # Hz: three-bond couplings reach half of this.
_LARGE_RDC, _RDC_FACTOR = 100.0, 20.0  # In Hz, and in medians of its list.
_FULL_TURN = 2 * pi + 0.7  # Radians, with room for a range that runs past it.
_FEWEST = 3  # Restraints that show a unit, where one might be a slip or be meant.


def refuse_impossible(
    entries: Sequence[ResolvedRestraint],
    readings: Sequence[Reading],
    points: Points,
    input_log: InputLog,
) -> None:
    """Add a fault for a list in the wrong unit, or else for each value that is a slip."""
    lists = grouped(entries, lambda entry: entry.list_name)
    for reading in readings:
        members = lists.get(reading.name, [])
        if not members or reading.found.origin == "peaks":
            continue
        table = f"data.{json.dumps(reading.name, ensure_ascii=False)}"
        if fault := _wrong_unit(members, reading, points):
            input_log.faults.append(fault)
            unit = "nm" if reading.found.kind == "distance" else "radians"
            input_log.hints.append(_hint("To convert them", f'{table}.unit = "{unit}"'))
        elif fault := _too_long_throughout(members, points):
            input_log.faults.append(fault)
        elif slips := dict(_slips(members, points)):
            input_log.faults += [Fault(*slip) for slip in slips.items()]
            numbers = sorted({*reading.choices.leave_out, *filter(None, map(identifier, slips))})
            line = f"{table}.leave_out = {numbers}"
            input_log.hints.append(_hint("Correct them or, to go on without them", line))


def _hint(purpose: str, line: str) -> str:
    return f"{purpose}, put this line at the top of a project file (--project):\n  {line}"


def _length(entry: ResolvedRestraint) -> float:
    """Return how far apart the atoms may be. A lower limit alone is never too short."""
    target, _, upper = entry.values
    return float(upper or target or inf)


def _wrong_unit(members: list[ResolvedRestraint], reading: Reading, points: Points) -> Fault | None:
    if reading.choices.unit:
        return None
    if reading.found.kind == "distance":
        short = [entry for entry in members if _length(entry) < _closest(entry, points)]
        if 2 * len(short) > len(members):
            typical = median(map(_length, short))
            reason = f"the distances seem to be in nm, as their atoms cannot be {typical:g} Å apart"
            return Fault(short[0].source, reason)
    angles = [each for each in reading.restraints if isinstance(each, DihedralRestraint)]
    small = [each for each in angles if _is_in_radians(each)]
    # Where all ranges are narrow, some lie near 0° by chance, as ψ does in turns.
    narrow = sum(abs((each.upper or 0) - (each.lower or 0)) <= pi for each in angles)
    if 2 * len(small) > len(angles) or (len(small) >= _FEWEST and 2 * len(small) > narrow):
        reason = "the angles seem to be in radians, as their ranges are narrow and all near 0°"
        return Fault(small[0].source, reason)
    return None


def _closest(entry: ResolvedRestraint, points: Points) -> float:
    """Return a distance within which the atoms of a restraint cannot come."""
    if _are_neighbours(entry, points):
        return fields.SHORTEST
    # A sum over many pairs, as in HADDOCK's restraints, is shorter than any one of them.
    atoms = [atom for pair in entry.points for end in pair for atom in points.sites[end].atoms]
    if [points.molecule.atom_names[atom] for atom in atoms] == ["CA", "CA"]:
        return _BACKBONE_CARBONS
    return _PROTON_TO_CARBON if _elements(entry, points) == {"H", "C"} else fields.SHORTEST


def _elements(entry: ResolvedRestraint, points: Points) -> frozenset[str]:
    elements = points.molecule.elements
    return frozenset(elements[points.sites[end].atoms[0]] for end in entry.points[0])


def _are_neighbours(entry: ResolvedRestraint, points: Points) -> bool:
    first, second = map(points.residue, entry.points[0])
    return abs(first - second) <= 1


def _too_long_throughout(members: list[ResolvedRestraint], points: Points) -> Fault | None:
    """Find NOEs in pm, or all tenfold. One limit for all, such as 100 Å, is meant to be none."""
    if members[0].kind != "distance":
        return None
    near = [
        entry
        for entry in members
        if _elements(entry, points) == {"H"}
        and _are_neighbours(entry, points)
        and _length(entry) < inf
        and not CONTACT < (entry.values[1] or 0) < _TENFOLD_NOE  # An absent NOE's lower limit.
    ]
    lengths = set(map(_length, near))
    if len(lengths) < _FEWEST or min(lengths) < _TENFOLD_NOE:
        return None
    reason = f"neighbouring protons are limited to {min(lengths):g} Å or more throughout"
    return Fault(near[0].source, f"{reason}; are the distances in Å, with their decimal points?")


def _is_in_radians(angle: DihedralRestraint) -> bool:
    """A cis peptide or a flat ring is held near 0° too, but about 0° itself."""
    if angle.lower is None or angle.upper is None:
        return 0.5 < abs(angle.target or 0) <= _FULL_TURN
    lower, upper = angle.lower, angle.upper
    if upper > 180:  # A range through π was taken to run on round the circle of degrees.
        upper += 2 * pi - 360
    within = max(abs(lower), abs(upper)) <= _FULL_TURN and 0 <= upper - lower <= pi
    return within and abs(lower + upper) / 2 > 0.5


def _slips(members: list[ResolvedRestraint], points: Points) -> Iterator[Fault]:
    lost = "; was a decimal point lost?"
    kind = members[0].kind

    def sort_of(entry: ResolvedRestraint) -> frozenset[str] | None:
        """A distance between two labels is no slip for standing among NOEs."""
        return _elements(entry, points) if kind == "distance" else None

    medians = {
        sort: median(_length(each) if kind == "distance" else abs(each.values[0]) for each in some)
        for sort, some in grouped(members, sort_of).items()
    }
    for entry in members:
        value, typical = entry.values[0], medians[sort_of(entry)]
        if kind == "distance":
            if _length(entry) < fields.SHORTEST:
                yield Fault(entry.source, f"no two atoms come within {_length(entry):g} Å")
            elif huge := _huge(*entry.values):
                yield Fault(entry.source, f"{huge:g} Å is no distance that NMR measures{lost}")
            elif typical <= LONGEST_NOE and _is_narrow_and_long(*entry.values):
                yield Fault(entry.source, f"{value:g} Å is far beyond the other distances{lost}")
        elif kind == "j_coupling" and abs(value) > _LARGEST_COUPLING:
            yield Fault(entry.source, f"{value:g} Hz is no three-bond coupling{lost}")
        elif kind == "rdc" and abs(value) > max(_LARGE_RDC, _RDC_FACTOR * typical):
            yield Fault(entry.source, f"{value:g} Hz is far beyond the other RDCs{lost}")


def _is_narrow_and_long(target: float | None, lower: float | None, upper: float | None) -> bool:
    """Whether a target such as 35 for 3.5 has the margins of an NOE."""
    if not (target and lower and upper):
        return False
    return target >= _TENFOLD_NOE and upper - lower < _NARROW * target


def _huge(target: float | None, lower: float | None, upper: float | None) -> float | None:
    """Return a value such as 357 for 3.57. Limits such as 100 and 999 are meant to be no limit."""
    # Then the upper limit only fills its column, as in XPLOR's `5 0 500` and `200 195 0`.
    is_open = (lower or 0) > CONTACT
    if target and upper and upper > target:
        is_open |= round(upper - target, fields.DECIMALS) % 100 == 0
    for value in (lower, *(each for each in (target, upper) if not is_open or each != upper)):
        if value and value >= _LONGEST and 1.5 <= value / 10 ** floor(log10(value)) <= 9:
            return value
    return None


def refuse_gutted(
    entries: Sequence[ResolvedRestraint],
    readings: Sequence[Reading],
    records: Records,
    project: Project,
    input_log: InputLog,
) -> None:
    """Add a fault if the files have NOEs, and the calculation would go on without them."""
    if project.leave_out_unread or input_log.faults or not entries:
        return
    distances = [entry for entry in entries if entry.kind == "distance"]
    used = sum(entry.model != "link" for entry in distances)
    # A deposition may have its NOEs in two forms, beside restraints on chirality in one of them.
    foreign = [note for note in foreign_notes(records) if note.count > 2 * used]
    if unread := foreign if used else unread_noes(records):
        note = max(unread, key=lambda each: each.count)
        others = "few" if used else "no"
        reason = f"{note.what} ({note.count:,}) not used: {note.reason}"
        input_log.faults.append(Fault(note.source, f"{reason}; and there are {others} other NOEs"))
    elif not used:
        kept = {name for entry in distances for name in entry.read}
        for reading in readings:
            if reading.name not in kept and _has_wanted_noes(reading):
                why = max(input_log.skipped[reading.name].items(), key=lambda item: len(item[1]))[0]
                reason = (
                    f"every NOE of {reading.name} is skipped, as {why}; and there are no others"
                )
                input_log.faults.append(Fault(reading.found.source, reason))
    if input_log.faults:
        input_log.hints.append(_hint("To go on without them", "leave_out_unread = true"))


def _has_wanted_noes(reading: Reading) -> bool:
    choices = reading.choices
    if choices.use is False or choices.leave_out or choices.residues or choices.ranges:
        return False
    return any(
        isinstance(each, DistanceRestraint) and fields.is_proton_pair(each)
        for each in reading.found.restraints
    )
