"""Turn restraint and sequence files into a Problem."""

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ensemblage.datatypes.registry import DATA_TYPES, data_type
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.read import read_files
from ensemblage.model.observations import Problem
from ensemblage.restraints import couplings, distances, torsions
from ensemblage.restraints.chains import find_chains
from ensemblage.restraints.covalent_links import Bonds
from ensemblage.restraints.heuristics.offsets import likely_offset
from ensemblage.restraints.heuristics.plausibility import refuse_gutted, refuse_impossible
from ensemblage.restraints.input_log import Fault, InputLog, by_reason
from ensemblage.restraints.list_conventions import Reading, choose_readings
from ensemblage.restraints.matching import Matcher, declared_stereo
from ensemblage.restraints.options import DEFAULT_OPTIONS, Files, InputOptions, as_paths
from ensemblage.restraints.points import Points, fix_indifferent_pairings, keep_used_sites
from ensemblage.restraints.prepared import Prepared, count_lists, note_stereo
from ensemblage.restraints.project import Project, read_project
from ensemblage.restraints.residue_index import ResidueIndex
from ensemblage.restraints.resolve import resolve_list
from ensemblage.restraints.resolved import ResolvedRestraint, grouped, matched_set
from ensemblage.restraints.symmetry import find_symmetry
from ensemblage.restraints.topology import build
from ensemblage.restraints.unmatched import settle_unmatched
from ensemblage.restraints.warnings import molecule_warnings
from ensemblage.text import listed, short_paths

if TYPE_CHECKING:
    from ensemblage.restraints.custom import CustomLikelihood

__all__ = ["InputOptions", "Prepared", "prepare", "prepare_leniently"]

_MOST_FAULTS_SHOWN = 5
_NOTHING_USABLE = "There are no usable restraints."


def prepare(
    files: Files,
    options: InputOptions = DEFAULT_OPTIONS,
    own: Sequence["CustomLikelihood"] = (),
    bonds: Bonds = (),
) -> Prepared:
    """Read files into a problem. Anything in them that does not match is an InputError.

    `bonds` are made besides those that the files declare or imply.
    """
    prepared = prepare_leniently(files, options, bonds)
    if faults := by_reason(prepared.faults):
        lines = faults[:_MOST_FAULTS_SHOWN]
        if len(faults) > len(lines):
            lines.append(f"and {len(faults) - len(lines):,} more, which `ensemblage check` lists")
        raise InputError("\n  ".join([*lines, *prepared.hints]))
    if own:
        return _with_own(prepared, own)
    if not prepared.problem.datasets:
        omissions = [note for note in prepared.notes if "skipped" in note or "not used" in note]
        names = listed(map(str, as_paths(files)))
        raise InputError("\n  ".join([f"{names}: there are no usable restraints", *omissions]))
    return prepared


def _with_own(prepared: Prepared, own: Sequence["CustomLikelihood"]) -> Prepared:
    # `check` reads files without Numba, which takes longer to import than they do to read.
    from ensemblage.restraints.custom import custom_dataset

    problem = prepared.problem
    names = Counter([*(data.name for data in problem.datasets), *(each.name for each in own)])
    for each in own:
        if names[each.name] > 1:
            raise InputError(f"likelihood {each.name!r}: another data set has that name")
    added = tuple(custom_dataset(each, problem.molecule) for each in own)
    return replace(
        prepared,
        problem=replace(problem, datasets=problem.datasets + added),
        notes=tuple(note for note in prepared.notes if note != _NOTHING_USABLE),
        origins=prepared.origins + tuple(Counter[str]() for _ in added),
        merged=prepared.merged + (0,) * len(added),
    )


@contextmanager
def _without_collection() -> Iterator[None]:
    """Searching the many tuples for cycles, which they never form, adds half again to the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def prepare_leniently(
    files: Files,
    options: InputOptions = DEFAULT_OPTIONS,
    bonds: Bonds = (),
) -> Prepared:
    """Like `prepare`, but go on past what does not match, and return it in `faults`."""
    project = read_project(Path(options.project)) if options.project else Project()
    readers = {suffix: each.read for each in DATA_TYPES.values() for suffix in each.suffixes}
    records = read_files(as_paths(files), options.sequence, project.tables, readers)
    input_log = InputLog()
    readings = choose_readings(records, project, input_log)
    chains = find_chains(records, readings, project, input_log)
    layout = ResidueIndex(chains)
    if not records.numbered and project.first_residue is None:
        _number_from_restraints(layout, readings, input_log)
    leave_out = options.leave_out_unsupported or project.leave_out_unsupported
    built, open_bonds = build(layout, records, readings, project, bonds, leave_out, input_log)
    points, bonding = Points(built.molecule), torsions.Bonding(built.molecule)
    stereo = declared_stereo(records, layout, built, input_log)
    entries, faults = [], {}
    for reading in readings:
        matcher = Matcher(reading, layout, built, points, stereo)
        found, faults[reading] = resolve_list(matcher, bonding, input_log)
        entries += found
    settle_unmatched(faults, layout, options.leave_out_unmatched, input_log)
    refuse_impossible(entries, readings, points, input_log)
    entries = _sorted_and_merged(entries, readings, points, project, input_log)
    refuse_gutted(entries, readings, records, project, input_log)
    symmetric = find_symmetry(entries, points, project.symmetric, input_log)
    source = layout.written[0].source
    if project.symmetric and not symmetric:
        raise InputError(f"{project.file}: symmetric = true, but no two chains have one sequence")
    if chains.copied and not symmetric and project.symmetric is None:
        reason = "the restraints name several chains, which are not symmetric copies of this one"
        input_log.faults.append(Fault(source._replace(line=None, entry=""), reason))
        input_log.hints.append(
            "Give the sequence of every chain, or set `copies` in a project file."
        )
    sites = keep_used_sites([entry for entry in entries if entry.kind == "distance"], points)
    groups = _datasets(entries)
    datasets = tuple(data_type(some[0].kind).dataset(matched_set(some)) for some in groups)
    problem = Problem(built.molecule, datasets, sites, symmetric)
    lists = count_lists(readings, entries, input_log)
    if not datasets:
        input_log.notes.append(_NOTHING_USABLE)
    used = {reading.found.source for reading in readings}
    unread = [
        f"{note}." for note in records.skipped if note.source not in used or not project.peaks
    ]
    doubts = molecule_warnings(
        problem, cysteines=bool(open_bonds.undecided), termini=bool(open_bonds.termini)
    )
    notes = [*input_log.notes, *doubts, *input_log.omissions(), *unread]
    named = [*(path for path, _ in records.files), *(note.source.file for note in records.skipped)]
    return Prepared(
        problem,
        records,
        (*(Path(path) for path, _ in records.files), *map(Path, filter(None, [options.project]))),
        tuple(short_paths(notes, named)),
        lists,
        tuple(Counter(name for entry in members for name in entry.read) for members in groups),
        tuple(sum(len(entry.read[1:]) for entry in members) for members in groups),
        open_bonds,
        tuple(input_log.faults),
        tuple(input_log.hints) if input_log.faults else (),
    )


def _number_from_restraints(
    layout: ResidueIndex, readings: Sequence[Reading], input_log: InputLog
) -> None:
    patterns = {pattern for reading in readings for pattern in reading.patterns}
    if offset := likely_offset(patterns, layout):
        layout.renumber(-offset.shift)
        input_log.notes.append(
            f"The sequence has no numbers, and starts at {layout.residues[0].number}, where "
            f"{offset.matched:.0%} of the atom names match ({offset.matched_now:.0%} from 1)."
        )


def _sorted_and_merged(
    entries: list[ResolvedRestraint],
    readings: list[Reading],
    points: Points,
    project: Project,
    input_log: InputLog,
) -> list[ResolvedRestraint]:
    """Sort the lists of the common formats, which mix and repeat experiments, into data sets.

    Any other list is one data set, as it stands.
    """
    kinds = grouped(entries, lambda entry: entry.kind)
    lengths, angles, scalar, dipolar = (
        kinds.pop(kind, []) for kind in ("distance", "dihedral", "j_coupling", "rdc")
    )
    others = [entry for some in kinds.values() for entry in some]
    by_name = {reading.name: reading for reading in readings}
    fix_indifferent_pairings(lengths, points)
    note_stereo(lengths, by_name, points, input_log)
    for entry in angles + others:
        entry.dataset = entry.list_name
    return [
        *distances.sort_distances(lengths, by_name, points, project.peaks, input_log),
        *torsions.merge_dihedrals(angles),
        *couplings.sort_scalar(scalar, points.molecule, input_log),
        *couplings.sort_dipolar(dipolar, by_name, points.molecule, input_log),
        *others,
    ]


def _datasets(entries: list[ResolvedRestraint]) -> list[list[ResolvedRestraint]]:
    """Group the entries, and keep a list that is named like a set of links apart from it."""
    groups = list(grouped(entries, lambda e: (e.kind, e.dataset, e.model)).values())
    seen: Counter[str] = Counter()
    for members in groups:
        name = members[0].dataset
        seen[name] += 1
        if seen[name] > 1:
            members[0].dataset = f"{name} ({seen[name]})"
    return groups
