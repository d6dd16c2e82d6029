"""Which lists and restraints are used, and what the names in each list mean."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import pi

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.fields import DECIMALS
from ensemblage.formats.nmr.records import (
    AtomPattern,
    DihedralRestraint,
    DistanceRestraint,
    Records,
    Restraint,
    RestraintList,
    Source,
)
from ensemblage.molecule.names import Convention
from ensemblage.restraints.input_log import InputLog
from ensemblage.restraints.project import ListChoices, Project
from ensemblage.text import listed

CORRECTION = 0.8
"""Å. DYANA added 0.9 Å or more to a limit when it put a pseudoatom at its end."""
_FEWEST_LIMITS = 10  # Of each sort, for their medians to be compared.
ARIA_WIDTH = 0.125
"""Per Å: ARIA's limits lie 0.125 d² on either side of its target d."""
_LOOSEST_UNCORRECTED = 6.5  # Å. Without corrections, few limits are longer.
_LEAST_CORRECTED = 0.05  # The share of the pseudoatoms' limits that corrections carry beyond it.
_METHYLENES = ("QA", "QB", "QG", "QD")
_REJECTED = re.compile(r"not[-_ ]?used|unused|rejected", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Reading:
    """A list, and how it is to be understood."""

    found: RestraintList
    restraints: tuple[Restraint, ...]
    choices: ListChoices
    patterns: Counter[AtomPattern]
    """How often each is named, with the list's offset and chain codes applied."""
    convention: Convention
    assigned: bool
    """Whether a name such as HB2 means that atom, and not either of its pair."""
    centres: bool | None
    """Whether groups stand for their centre; None leaves that to each name."""

    @property
    def name(self) -> str:
        return self.found.name


def patterns_of(restraint: Restraint) -> Iterator[AtomPattern]:
    if isinstance(restraint, DistanceRestraint):
        for first, second in restraint.alternatives:
            yield from first
            yield from second
    elif isinstance(restraint, DihedralRestraint) and restraint.residue:
        yield restraint.residue
    else:
        for selection in restraint.atoms:
            yield from selection


def renumbered(pattern: AtomPattern, choices: ListChoices) -> AtomPattern:
    """Apply a list's offset and chain codes."""
    if not (choices.offset or choices.chains):
        return pattern
    offset = choices.offset or 0
    return pattern._replace(
        chain=choices.chains.get(pattern.chain or "", pattern.chain),
        number=None if pattern.number is None else pattern.number + offset,
        last_number=None if pattern.last_number is None else pattern.last_number + offset,
        excluded=tuple(renumbered(other, choices) for other in pattern.excluded),
    )


def choose_readings(records: Records, project: Project, input_log: InputLog) -> list[Reading]:
    """Return a reading of every list; one that is not used has no restraints."""
    lists = records.lists + (records.spare_peaks if project.peaks else ())
    if project.peaks and not any(found.origin == "peaks" for found in lists):
        raise InputError(f"{project.file}: peaks = true, but the files hold no assigned peaks")
    project.check_names([found.name for found in lists])
    readings = []
    for found in lists:
        choices = project.choices(found.name)
        restraints = tuple(_used(found, choices, project.file, input_log))
        patterns: Counter[AtomPattern] = Counter()
        for pattern, count in Counter(p for r in restraints for p in patterns_of(r)).items():
            patterns[renumbered(pattern, choices)] += count
        convention = choices.names or _convention(found, patterns, input_log)
        assigned = choices.stereo == "assigned" if choices.stereo else _names_are_assigned(found)
        centres = _centres(found, restraints, choices, input_log)
        readings.append(
            Reading(found, restraints, choices, patterns, convention, assigned, centres)
        )
        if choices.offset and restraints:
            input_log.notes.append(f"{found.name}: {choices.offset:+} is added to residue numbers.")
    weighted = [r.name for r in readings if any(each.weight != 1 for each in r.restraints)]
    if weighted:
        input_log.notes.append(
            f"The weights in {listed(weighted)} are ignored: each data set's weight is inferred."
        )
    return readings


def identifier(source: Source) -> int | None:
    """Return the number by which `leave_out` names a restraint."""
    entry = source.entry.rpartition(" ")[2]
    return int(entry) if re.fullmatch(r"-?\d{1,9}", entry) else source.line


def _converted(restraint: Restraint, unit: str | None) -> Restraint:
    """Return a restraint in Å or degrees."""
    if isinstance(restraint, DistanceRestraint) and unit == "nm":
        factor = 10.0
    elif isinstance(restraint, DihedralRestraint) and unit == "radians":
        factor = 180 / pi
        if restraint.upper and restraint.upper > 180:  # The range was read as passing 180°.
            restraint = restraint._replace(upper=restraint.upper - 360 + 2 * pi)
    else:
        return restraint
    target, lower, upper = (
        value and round(value * factor, DECIMALS)
        for value in (restraint.target, restraint.lower, restraint.upper)
    )
    return restraint._replace(target=target, lower=lower, upper=upper)


def _used(
    found: RestraintList, choices: ListChoices, project_file: str, input_log: InputLog
) -> Iterator[Restraint]:
    rejected = choices.use is None and _REJECTED.search(found.name)
    unwanted, unseen = set(choices.leave_out), set(choices.leave_out)
    for restraint in found.restraints:
        source = restraint.source
        number = identifier(source)
        unseen.discard(number)
        if choices.use is False or number in unwanted:
            input_log.skip(found.name, source, "the project file leaves them out")
        elif rejected:
            input_log.skip(found.name, source, "the list's name marks them as rejected")
        elif restraint.weight == 0:
            input_log.skip(found.name, source, "their weight is zero")
        else:
            yield _converted(restraint, choices.unit)
    if unseen:
        raise InputError(
            f"{project_file}: leave_out names {listed(map(str, sorted(unseen)))}, but no restraint "
            f"of {found.name} has that identifier or starts on that line"
        )


def judge_names(convention: Convention, patterns: Iterable[AtomPattern]) -> tuple[Convention, str]:
    """Return the names' convention, and the sign of it if it is not the format's own.

    XPLOR's β methylenes have HB1 and HB2, where the others have HB2 and HB3.
    """
    names: dict[tuple[str | None, int | None], set[str | None]] = {}
    for pattern in patterns:
        names.setdefault(pattern[:2], set()).add(pattern.name)
    # Alanine has both HB1 and HB3, so it says nothing.
    ones = sum("HB1" in each and "HB3" not in each for each in names.values())
    threes = sum("HB3" in each and "HB1" not in each for each in names.values())
    glycine_one = any("HA1" in each for each in names.values())
    if ones > max(2 * threes, 1) and convention != "xplor":
        return "xplor", "HB1 and HB2 for methylene protons"
    if glycine_one and convention != "xplor" and (threes > ones or convention == "cyana"):
        return "dyana", "HA1 and HA2 in glycine"
    if threes > max(2 * ones, 1) and convention == "xplor":
        return "dyana" if glycine_one else "cyana", "HB2 and HB3 for methylene protons"
    return convention, ""


def _convention(
    found: RestraintList, patterns: Counter[AtomPattern], input_log: InputLog
) -> Convention:
    convention, sign = judge_names(found.convention, patterns)
    if sign:
        input_log.notes.append(
            f"{found.name}: read with {convention.upper()} names, as it has {sign}."
        )
    return convention


def _names_are_assigned(found: RestraintList) -> bool:
    """CYANA takes pairs as unassigned unless declared, and ARIA lets them float."""
    if found.kind != "distance" or found.convention == "nef":
        return True
    distances = [each for each in found.restraints if isinstance(each, DistanceRestraint)]
    widths = {
        (each.target, abs(each.upper - each.target - ARIA_WIDTH * each.target**2) < 0.01)
        for each in distances
        if each.target and each.upper
    }
    # Over many targets, the width of the limits gives ARIA's tables away without their volumes.
    by_aria = sum(follows for _, follows in widths) > max(len(widths) / 2, _FEWEST_LIMITS)
    by_aria |= found.convention == "xplor" and any(each.volume for each in distances)
    return not (found.convention == "cyana" or found.origin == "peaks" or by_aria)


def _centres(
    found: RestraintList, restraints: Sequence[Restraint], choices: ListChoices, input_log: InputLog
) -> bool | None:
    if choices.pseudoatoms:
        return choices.pseudoatoms == "centre"
    if found.convention == "nef":
        return None
    # NMR-STAR's pseudoatoms are translations of wildcards, which the wwPDB sums.
    limits: tuple[list[float], list[float]] = ([], [])
    methylenes = False
    for restraint in restraints if found.convention == "cyana" else ():
        if isinstance(restraint, DistanceRestraint) and restraint.upper:
            pseudo = any((each.name or "").startswith("Q") for each in patterns_of(restraint))
            limits[pseudo].append(restraint.upper)
            methylenes = methylenes or any(
                each.name in _METHYLENES and each.residue_name != "ALA"
                for each in patterns_of(restraint)
            )
    # In a deuterated protein, methyl groups give longer NOEs than amides without any correction.
    if min(map(len, limits)) < _FEWEST_LIMITS or not methylenes:
        return False
    if np.mean(np.array(limits[True]) > _LOOSEST_UNCORRECTED) < _LEAST_CORRECTED:
        return False
    plain, corrected = (np.median(each) for each in limits)
    if corrected - plain < CORRECTION:
        return False
    input_log.notes.append(
        f"{found.name}: pseudoatoms stand at the centre of their protons, as their limits carry "
        f"the corrections for that (median {corrected:.1f} Å, against {plain:.1f} Å for others)."
    )
    return True
