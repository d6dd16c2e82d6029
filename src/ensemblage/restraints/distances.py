"""Sort distances into links, measurements and bounds, and merge their repeats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import Any

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.restraints.heuristics.long_limits import LONG_LIMITS, is_long, keep_long_limits
from ensemblage.restraints.heuristics.targets import FEWEST_TARGETS, judge_targets
from ensemblage.restraints.input_log import InputLog
from ensemblage.restraints.list_conventions import Reading
from ensemblage.restraints.points import Points
from ensemblage.restraints.resolved import (
    ResolvedRestraint,
    absorb,
    all_values,
    grouped,
)
from ensemblage.text import counted

LONGEST_LINK = 4.0
"""Å: the loosest limit on a hydrogen bond's donor and acceptor, or on two ligands of a metal."""
LONGEST_BOND = 2.6
"""Å: atoms other than protons come this close only through one or two bonds."""
_LINK_NAMES = {"hbond": "hydrogen bonds", "disulfide": "disulfides", "metal": "metal sites"}
_FEWEST_TWINS = 20  # And half of a list's unassigned restraints: too many for chance.
_POLAR = {"N", "O", "S"}


def _link_kind(entry: ResolvedRestraint, origin: str | None, points: Points) -> str | None:
    """Judge by the atoms and the limit. A list's `origin` only tells one link from another."""
    elements = points.molecule.elements
    pairs = {frozenset(elements[points.sites[p].atoms[0]] for p in pair) for pair in entry.points}
    target, lower, upper = entry.values
    longest = upper or target or (lower if origin in _LINK_NAMES else np.inf)
    if frozenset("H") in pairs or longest > fields.LONGEST_LINK:
        return None
    named = set().union(*pairs)
    if "ZN" in named:
        return _LINK_NAMES["metal"]
    if named == {"S"} and longest <= LONGEST_BOND:
        return _LINK_NAMES["disulfide"]
    if longest > LONGEST_LINK:
        return None
    if named == {"S"} and origin == "disulfide":
        return _LINK_NAMES["disulfide"]
    if named == {"S"} or (origin == "metal" and "H" not in named and named & _POLAR):
        return _LINK_NAMES["metal"]
    if named == {"S", "C"}:
        return _LINK_NAMES["disulfide"]
    names = {points.molecule.atom_names[points.sites[p].atoms[0]] for p in entry.points[0]}
    # A backbone nitrogen accepts no hydrogen bond.
    if named <= {"H", *_POLAR} and any(name[0] in _POLAR and name != "N" for name in names):
        return _LINK_NAMES["hbond"]
    return "other links" if "H" not in named and longest <= LONGEST_BOND else None


def _link_kinds(
    entries: Sequence[ResolvedRestraint], origin: str | None, points: Points
) -> list[str | None]:
    """Limits from a donor to the acceptor's carbon keep a hydrogen bond straight, and join it."""
    molecule = points.molecule

    def residues(entry: ResolvedRestraint) -> frozenset[int]:
        return frozenset(map(points.residue, entry.points[0]))

    kinds = [_link_kind(entry, origin, points) for entry in entries]
    hbond = _LINK_NAMES["hbond"]
    bonded = {residues(entry) for entry, kind in zip(entries, kinds, strict=True) if kind == hbond}
    for index, entry in enumerate(entries if bonded else ()):
        longest = entry.values[2] or entry.values[0] or np.inf
        if not kinds[index] and longest <= fields.LONGEST_LINK and residues(entry) in bonded:
            atoms = [points.sites[point].atoms[0] for point in entry.points[0]]
            names = {molecule.atom_names[atom] for atom in atoms}
            others = {molecule.elements[a] for a in atoms if molecule.atom_names[a] != "C"}
            if "C" in names and others <= {"H", *_POLAR}:
                kinds[index] = hbond
    return kinds


def sort_distances(
    entries: Sequence[ResolvedRestraint],
    readings: Mapping[str, Reading],
    points: Points,
    peaks_replace: bool,
    input_log: InputLog,
) -> list[ResolvedRestraint]:
    """Give each entry its model and data set, and return one entry per distinct restraint."""
    for name, members in grouped(entries, lambda entry: entry.list_name).items():
        reading = readings[name]
        if reading.found.origin == "peaks":
            for entry in members:
                entry.model, entry.dataset = "intensity", name
            input_log.notes.append(f"{name}: its peaks are used as lognormal intensities.")
            continue
        others, long = [], []
        chosen = reading.choices.model
        kinds = _link_kinds(members, reading.found.origin, points)
        for entry, kind in zip(members, kinds, strict=True):
            if kind or chosen == "link":
                entry.model, entry.dataset = "link", kind or name
            elif not chosen and is_long(entry, points):
                long.append(entry)
            elif peaks_replace:
                input_log.skip(name, entry.source, "the peaks are used in their place")
            else:
                others.append(entry)
        links = grouped((each for each in members if each.model), lambda entry: entry.dataset)
        if (others or long) and links:
            parts = ", ".join(
                f"{counted(len(some), 'restraint')} as {kind}" for kind, some in links.items()
            )
            input_log.notes.append(f"{name}: by their atoms and limits, read {parts}.")
        if long:
            keep_long_limits(long, len(members), points, input_log)
        if others:
            _choose_model(others, reading, input_log)
    _refuse_other_stereo([entry for entry in entries if entry.model], points)
    merged = _merge([entry for entry in entries if entry.model])
    _name_datasets(merged, readings, input_log)
    return merged


def _choose_model(entries: list[ResolvedRestraint], reading: Reading, input_log: InputLog) -> None:
    # A repeat is no evidence that its value is a class.
    repeats = grouped(entries, lambda entry: (entry.points, entry.values))
    target, lower, upper = all_values([same[0] for same in repeats.values()])
    declared = (reading.found.potential or "").startswith(("log", "parabolic"))
    measured, reasons = judge_targets(target, lower, upper, declared)
    if chosen := reading.choices.model:
        measured = ~np.isnan(np.fmin(target, upper)) & (chosen == "target")
        reasons = ["the project file says so" if chosen == "bounds" else "they have no target"]
    for is_measured, same in zip(measured, repeats.values(), strict=True):
        for entry in same:
            entry.model = "target" if is_measured else "bounds"
            if is_measured and entry.values[0] is None:
                entry.values = (entry.values[2], *entry.values[1:])
    if chosen == "target" and not measured.any():
        raise InputError(f'{reading.found.source}: model = "target", but it has only lower limits')
    rest, why = sum(entry.model == "bounds" for entry in entries), ", or ".join(reasons)
    if not measured.any():
        input_log.notes.append(f"{reading.name}: only the limits are used, as {why}.")
        return
    values = counted(len(np.unique(np.fmin(target, upper)[measured])), "distinct value")
    because = "the project file says so" if chosen else f"they have {values} that copy no limit"
    others = f" For {rest:,} only the limits are used, as {why}." if rest else ""
    input_log.notes.append(f"{reading.name}: the targets are measurements, as {because}.{others}")


def _refuse_other_stereo(entries: Sequence[ResolvedRestraint], points: Points) -> None:
    """Refuse a list given both with and without stereo-assignments, which would count twice."""
    floating = [(each, pairs) for each in entries if (pairs := points.pairings(each.points))]
    if not floating:
        return
    lists = {(entry.points, entry.values[2]): entry.list_name for entry in entries}
    sizes, twins = Counter(entry.list_name for entry, _ in floating), Counter[tuple[str, str]]()
    for entry, pairings in floating:
        twin = lists.get((points.fixed(entry.points, pairings), entry.values[2]))
        if twin not in (None, entry.list_name) and entry.values[2]:
            twins[entry.list_name, twin] += 1
    for (name, twin), count in twins.items():
        if count >= max(_FEWEST_TWINS, sizes[name] / 2):
            raise InputError(
                f"{name} repeats {count:,} restraints of {twin}, but without its "
                "stereo-assignments, so they would count twice; give only one of the two"
            )


def _merge(entries: Sequence[ResolvedRestraint]) -> list[ResolvedRestraint]:
    def key(entry: ResolvedRestraint) -> tuple[Any, ...]:
        # Each spectrum has a scale of its own, so its intensities cannot be averaged with others.
        return entry.points, entry.list_name if entry.model == "intensity" else None

    merged = []
    for repeats in grouped(entries, key).values():
        measured = [entry for entry in repeats if entry.model in ("target", "intensity")]
        short = [entry for entry in repeats if entry.dataset != LONG_LIMITS] or repeats
        kept = (measured or [each for each in short if each.model == "link"] or short)[0]
        if len(repeats) > 1:
            # A list that is given twice must not outvote one that is given once.
            distinct = grouped(measured or repeats, lambda entry: entry.values[0])
            targets = [value for value in distinct if value]
            lowers, uppers = ([e.values[i] for e in repeats if e.values[i]] for i in (1, 2))
            lower, upper = max(lowers, default=kept.values[1]), min(uppers, default=None)
            if lower and upper and lower > upper:  # They contradict each other, so allow either.
                lower, upper = min(*lowers, upper), max(*uppers, lower)
            target = geometric_mean(targets) if len(targets) > 1 else next(iter(targets), None)
            kept.values = (target, lower, upper)
        merged.append(absorb(kept, repeats))
    return merged


def _name_datasets(
    entries: list[ResolvedRestraint], readings: Mapping[str, Reading], input_log: InputLog
) -> None:
    """Name the sets after their lists. Bounds have no calibration, so a few can join others."""
    groups = grouped(
        (each for each in entries if not each.dataset), lambda e: (e.list_name, e.model)
    )
    for (name, model), members in groups.items():
        mixed = model == "bounds" and (name, "target") in groups
        for entry in members:
            entry.dataset = f"{name} bounds" if mixed else name
    pool = [
        members
        for (name, model), members in groups.items()
        if model == "bounds" and readings[name].choices.model is None
    ]
    largest = max(pool, key=len, default=[])
    for members in pool:
        if len(members) < FEWEST_TARGETS and members is not largest:
            input_log.notes.append(
                f"{members[0].dataset}: too few restraints ({len(members)}) for an error of their "
                f"own, so they join {largest[0].dataset}."
            )
            for entry in members:
                entry.dataset = largest[0].dataset
