"""Sort scalar couplings by Karplus curve, and dipolar couplings by medium and bond type."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from ensemblage.molecule.molecule import Molecule
from ensemblage.restraints.input_log import InputLog
from ensemblage.restraints.list_conventions import Reading
from ensemblage.restraints.resolved import (
    ResolvedRestraint,
    absorb,
    either_way,
    grouped,
)
from ensemblage.text import counted, listed

FEWEST_DIPOLAR = 3
"""A bond type's own scale and error can fit fewer couplings than this whatever the structure."""
_LEAST_SHARED = 0.9  # Of a list's couplings that must recur exactly for it to be a copy.
_FEWEST_CONFLICTS = 5  # Of repeats with other values, to show a second experiment.
_OTHER_UNITS = 3.0  # A ratio of mean sizes. The units of C–C and C–H couplings differ tenfold.
_BACKBONE = ("N", "CA", "C", "H", "HA", "CB")


def _stem(molecule: Molecule, atom: int) -> str:
    return molecule.atom_names[atom].rstrip("0123456789")


def _join_copies(entries: Sequence[ResolvedRestraint]) -> dict[str, str]:
    """Return for each list the first of which it is a copy, or else itself."""
    contents: dict[str, set[object]] = {}
    original: dict[str, str] = {}
    for name, members in grouped(entries, lambda entry: entry.list_name).items():
        content: set[object] = {(either_way(entry), entry.values[0]) for entry in members}
        earlier = (
            other
            for other, theirs in contents.items()
            if len(content & theirs) >= _LEAST_SHARED * min(len(content), len(theirs))
        )
        original[name] = original[match] if (match := next(earlier, None)) else name
        contents[name] = content
    return original


def _merge(entries: Sequence[ResolvedRestraint], input_log: InputLog) -> list[ResolvedRestraint]:
    """Average repeats, unless so many differ that they are another experiment's values."""
    merged = []
    for name, members in grouped(entries, lambda entry: entry.dataset).items():
        series = [
            [absorb(same[0], same) for same in grouped(repeats, lambda e: e.values[0]).values()]
            for repeats in grouped(members, either_way).values()
        ]
        conflicts = sum(len(each) > 1 for each in series)
        if conflicts >= max(_FEWEST_CONFLICTS, len(series) / 2):
            input_log.notes.append(
                f"{name}: {counted(conflicts, 'coupling')} recur with other values, so the "
                "repeats are taken as another experiment."
            )
            for repeats in series:
                for count, entry in enumerate(repeats[1:], 2):
                    entry.dataset, entry.model = f"{name} ({count})", f"{entry.model} ({count})"
                merged += repeats
            continue
        for repeats in series:
            repeats[0].values = (fmean(entry.values[0] for entry in repeats),)
            merged.append(absorb(repeats[0], repeats))
    return merged


def sort_scalar(
    entries: Sequence[ResolvedRestraint], molecule: Molecule, input_log: InputLog
) -> list[ResolvedRestraint]:
    """XPLOR names φ for every coupling across it, so only lists can tell its curves apart."""
    original = _join_copies(entries)

    def pattern(entry: ResolvedRestraint) -> str:
        names = [_stem(molecule, atom) for atom in entry.points[0]]
        return "-".join(max(names, names[::-1]))

    for name, members in grouped(entries, lambda entry: original[entry.list_name]).items():
        patterns = grouped(members, pattern)
        for atoms, some in patterns.items():
            for entry in some:
                entry.dataset = name if len(patterns) == 1 else f"{name} {atoms}"
    return _merge(entries, input_log)


def _bond_type(entry: ResolvedRestraint, molecule: Molecule) -> str:
    names = [_stem(molecule, atom) for atom in entry.points[0]]
    if set(names) <= set(_BACKBONE):
        kind = "-".join(sorted(names, key=_BACKBONE.index))
    else:
        elements = sorted((molecule.elements[a] for a in entry.points[0]), key="H".__eq__)
        kind = "side-chain " + "-".join(elements)
    scale = entry.values[1]
    return kind if scale == 1 else f"{kind} ×{scale:g}"


def _bond_types(
    entries: Sequence[ResolvedRestraint], molecule: Molecule
) -> dict[str, list[ResolvedRestraint]]:
    """Alanine's CB–CA from a table of methyl groups is in other units than the backbone's CA–CB."""
    types = {}
    for kind, members in grouped(entries, lambda entry: _bond_type(entry, molecule)).items():
        types[kind] = members
        directions = grouped(members, lambda e: "-".join(_stem(molecule, a) for a in e.points[0]))
        sizes = [fmean(abs(entry.values[0]) for entry in some) for some in directions.values()]
        if kind in directions and max(sizes) > _OTHER_UNITS * min(sizes):
            types |= directions
    return types


def sort_dipolar(
    entries: Sequence[ResolvedRestraint],
    readings: Mapping[str, Reading],
    molecule: Molecule,
    input_log: InputLog,
) -> list[ResolvedRestraint]:
    """Give each medium and bond type a data set, named after the medium's first list."""
    # By bond type, since another form of the same entry may have cut its lists elsewhere.
    original: dict[ResolvedRestraint, str] = {}
    for some in grouped(entries, lambda entry: _bond_type(entry, molecule)).values():
        copies = _join_copies(some)
        original |= {entry: copies[entry.list_name] for entry in some}

    def medium(entry: ResolvedRestraint) -> str:
        first = readings[original[entry]]
        chosen = readings[entry.list_name].choices.medium or first.choices.medium
        return chosen or first.found.medium or first.name

    media = grouped(entries, medium)
    for name, members in media.items():
        types = _bond_types(members, molecule)
        for kind, some in types.items():
            for entry in some:
                entry.dataset = members[0].list_name + (f" {kind}" if len(types) > 1 else "")
                entry.model, entry.values = name, entry.values[:1]
    kept = []
    for members in grouped(_merge(entries, input_log), lambda entry: entry.dataset).values():
        alone = members[0].dataset == members[0].list_name
        if alone or len(members) >= FEWEST_DIPOLAR:
            kept += members
            continue
        for entry in members:
            for name in entry.read:
                input_log.skip(name, entry.source, "too few share their bond type to fix its scale")
    if len(media) > 1:
        input_log.notes.append(
            f"RDCs are fitted with {len(media)} alignment tensors ({listed(media)}); `medium` in a "
            "project file lets lists share one."
        )
    return kept
