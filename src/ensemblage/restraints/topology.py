"""Settle protons, peptide bonds and what is left out, and build the molecule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.records import AtomPattern, DihedralRestraint, Records
from ensemblage.molecule.build import build_molecule, unsupported_reason
from ensemblage.molecule.components import ZINC_NAMES
from ensemblage.molecule.molecule import Link, Molecule, Residue
from ensemblage.restraints.chains import in_form
from ensemblage.restraints.covalent_links import Bonds, declared_residues, find_links, place_zinc
from ensemblage.restraints.input_log import Fault, InputLog
from ensemblage.restraints.list_conventions import Reading, renumbered
from ensemblage.restraints.open_bonds import OpenBonds, free_termini, seen_amides, settle_cysteines
from ensemblage.restraints.project import Project
from ensemblage.restraints.residue_index import ResidueIndex
from ensemblage.restraints.torsions import angle_range
from ensemblage.text import counted, listed

_UNBOUND_ZINC = "restraints name a zinc, but none of them bonds this ZN to one particular atom"
_PROLINES = ("PRO", "DPR", "HYP")
_TITRATABLE = {"HIS": ("HD1", "HE2"), "ASP": ("HD2",), "GLU": ("HE2",)}
# The outer atoms of a dihedral about C–N, and its value in degrees when the peptide is cis.
_CIS_ANGLES = {
    ("CA", "CA"): 0,
    ("O", "CA"): 180,
    **{("CA", atom): 180 for atom in ("H", "HN", "CD")},
    **{("O", atom): 0 for atom in ("H", "HN", "CD")},
}


class Built(NamedTuple):
    molecule: Molecule
    places: dict[int, int]
    """From the layout's residues to the molecule's, for those that are not left out."""


def build(
    layout: ResidueIndex,
    records: Records,
    readings: Sequence[Reading],
    project: Project,
    bonds: Bonds,
    leave_out_unsupported: bool,
    input_log: InputLog,
) -> tuple[Built, OpenBonds]:
    """Build what can be built. The rest is a fault, unless the user has chosen to leave it out."""
    chosen = set()
    for pattern, name in project.forms:
        for index in declared_residues(layout, pattern, f"{project.file}, forms"):
            layout.residues[index] = in_form(layout.residues[index], name)
            chosen.add(index)
    place_zinc(layout, readings, input_log)
    links, ambiguous = find_links(layout, records, readings, project, bonds, input_log)
    cysteines = settle_cysteines(layout, links, ambiguous, records, readings, project, input_log)
    linked = {residue for link in links for residue in link[::2]}
    _add_protons(layout, readings, chosen, input_log)
    _settle_peptides(layout, readings, project, input_log)
    unsupported = _unsupported(layout, readings, linked, leave_out_unsupported, input_log)
    residues: list[Residue] = []
    indices = {}
    for index, residue in enumerate(layout.residues):
        if index not in unsupported:
            indices[index] = len(residues)
            follows = index - 1 in unsupported and layout.residues[index - 1].chain == residue.chain
            gap = follows and bool(residues) and residues[-1].chain == residue.chain
            residues.append(replace(residue, gap=True) if gap and not residue.is_ion else residue)
    source = layout.written[0].source.file
    if all(residue.is_ion for residue in residues):
        reasons = [str(fault) for fault in input_log.faults] or ["everything in it is unsupported"]
        raise InputError("\n  ".join([f"{source}: the molecule has no protein", *reasons]))
    kept = [
        Link(indices[i], first, indices[j], second)
        for i, first, j, second in links
        if i in indices and j in indices
    ]
    try:
        molecule = build_molecule(residues, kept)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    oxidised, undecided, amides = (
        tuple(indices[i] for i in sorted(some) if i in indices)
        for some in (*cysteines, seen_amides(layout, records, readings))
    )
    termini = free_termini(molecule, amides) if project.cyclic is None else ()
    return Built(molecule, indices), OpenBonds(oxidised, undecided, termini, amides)


def _unsupported(
    layout: ResidueIndex,
    readings: Sequence[Reading],
    linked: set[int],
    leave_out: bool,
    input_log: InputLog,
) -> set[int]:
    named = [layout.find_any(p) for each in readings for p in each.patterns if p.name in ZINC_NAMES]
    groups: dict[str, list[int]] = {}
    for index, residue in enumerate(layout.residues):
        reason = unsupported_reason(residue.name)
        if residue.is_ion and index not in linked:
            reason = "ZN is a free ion, as no link or restraint binds it to a residue"
            if any(index in found or not found for found in named):
                reason = _UNBOUND_ZINC
        elif not reason and index not in linked and _stands_alone(layout, index):
            reason = f"{residue.name} is a free ligand, and those are not supported"
        if reason:
            groups.setdefault(reason, []).append(index)
    for reason, indices in groups.items():
        labels = listed(layout.residues[index].label for index in indices)
        if leave_out:
            input_log.notes.append(f"Left out {labels}: {reason}.")
        else:
            input_log.faults.append(
                Fault(layout.written[indices[0]].source, f"{reason} ({labels})")
            )
    if _UNBOUND_ZINC in groups and not leave_out:
        input_log.hints.append("Name the zinc's ligands under `links` in a project file.")
    elif groups and not leave_out:
        total = counted(sum(map(len, groups.values())), "unsupported residue")
        input_log.hints.append(f"--leave-out-unsupported leaves out {total}, with any restraints.")
    return {index for indices in groups.values() for index in indices}


def _stands_alone(layout: ResidueIndex, index: int) -> bool:
    """Whether an amino acid is a chain of its own beside others."""
    residue = layout.residues[index]
    neighbours = layout.residues[max(index - 1, 0) : index + 2]
    return len(neighbours) > 1 and sum(each.chain == residue.chain for each in neighbours) == 1


def _add_protons(
    layout: ResidueIndex, readings: Sequence[Reading], chosen: set[int], input_log: InputLog
) -> None:
    """A proton that was observed is there, whatever the residue's name says."""
    named: dict[int, set[str]] = {}
    for reading in readings:
        for pattern in reading.patterns:
            if pattern.name in ("HD1", "HD2", "HE2") and pattern.number is not None:
                for index in layout.find_any(pattern):
                    if pattern.name in _TITRATABLE.get(layout.residues[index].name, ()):
                        named.setdefault(index, set()).add(pattern.name)
    changes = []
    for index in sorted(named.keys() - chosen):
        residue, protons = layout.residues[index], named[index]
        added = {*residue.added, *protons} - {"HD1"}
        removed = set(residue.removed) - protons
        if residue.name == "HIS" and protons == {"HE2"} and not residue.added:
            removed.add("HD1")
        if (added, removed) != (set(residue.added), set(residue.removed)):
            layout.residues[index] = replace(
                residue, added=tuple(sorted(added)), removed=tuple(sorted(removed))
            )
            changes.append(f"{residue.label} {' and '.join(sorted(protons))}")
    if changes:
        input_log.notes.append(f"Protonated, as restraints name them: {', '.join(changes)}.")


def _omega_restraints(readings: Sequence[Reading]) -> Iterator[tuple[AtomPattern, bool]]:
    """Yield the residue after each peptide bond whose restraint allows only cis or only trans."""
    for reading in readings:
        for restraint in reading.restraints:
            if not isinstance(restraint, DihedralRestraint):
                continue
            if restraint.residue and restraint.angle == "OMEGA":
                residue, cis_angle = restraint.residue, 0
            else:
                path = [selection[0] for selection in restraint.atoms]
                names = [atom.name or "" for atom in path]
                if names[1:3] == ["N", "C"]:
                    path, names = path[::-1], names[::-1]
                if names[1:3] != ["C", "N"] or (names[0], names[3]) not in _CIS_ANGLES:
                    continue
                residue, cis_angle = path[2], _CIS_ANGLES[names[0], names[3]]
            centre, half_width = angle_range(restraint)
            from_cis = abs((centre - cis_angle + 180) % 360 - 180)
            if abs(from_cis - 90) > half_width:
                yield renumbered(residue, reading.choices), from_cis < 90


def _settle_peptides(
    layout: ResidueIndex, readings: Sequence[Reading], project: Project, input_log: InputLog
) -> None:
    states = {index: residue.cis for index, residue in enumerate(layout.residues)}
    for pattern, cis in _omega_restraints(readings):
        for index in layout.find_any(pattern):
            if states[index] is None:
                states[index] = cis
    declared: dict[int, bool] = {}
    for key, patterns in (("cis", project.cis), ("trans", project.trans)):
        for pattern in patterns:
            for index in declared_residues(layout, pattern, f"{project.file}, {key}"):
                if declared.setdefault(index, key == "cis") != (key == "cis"):
                    raise InputError(f"{project.file}: residue {pattern} is both cis and trans")
    for index, state in (states | declared).items():
        residue = layout.residues[index]
        follows = index > 0 and layout.residues[index - 1].chain == residue.chain
        free = state is None and residue.name in _PROLINES and follows and not residue.gap
        layout.residues[index] = replace(residue, cis=None if free else bool(state))
    for state, sentence in (
        (True, "The peptide bond is cis before {}."),
        (None, "Cis or trans is left to the data for {}."),
    ):
        if labels := [residue.label for residue in layout.residues if residue.cis is state]:
            input_log.notes.append(sentence.format(listed(labels)))
