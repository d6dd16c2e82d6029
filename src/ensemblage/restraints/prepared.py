"""The result of preparation, and the counts and sentences that say how it came about."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensemblage.datatypes.registry import data_type
from ensemblage.formats.nmr.records import Records
from ensemblage.model.observations import Problem
from ensemblage.molecule.molecule import Link
from ensemblage.molecule.polymers import further_bonds
from ensemblage.restraints.input_log import Fault, InputLog
from ensemblage.restraints.list_conventions import Reading
from ensemblage.restraints.open_bonds import OpenBonds
from ensemblage.restraints.points import Points
from ensemblage.restraints.resolved import ResolvedRestraint, grouped
from ensemblage.text import counted


@dataclass(frozen=True)
class Prepared:
    """A problem, and the account of how the files became it."""

    problem: Problem
    records: Records
    paths: tuple[Path, ...]
    """Every file that was read."""
    notes: tuple[str, ...]
    """A sentence on each decision, merge and omission."""
    lists: tuple[dict[str, Any], ...]
    """Per list in the files: how many restraints were read, used, merged, skipped and unmatched."""
    origins: tuple[Counter[str], ...]
    """Per data set, how many restraints it took from each list."""
    merged: tuple[int, ...]
    open_bonds: OpenBonds
    faults: tuple[Fault, ...] = ()
    hints: tuple[str, ...] = ()
    """These two are empty except from `prepare_leniently`."""
    inferred: tuple[Link, ...] = ()
    """The bonds that trial calculations chose."""

    def summary(self) -> dict[str, Any]:
        """Return the `datasets`, `lists`, `molecule` and `notes` of summary.json."""
        molecule = self.problem.molecule
        # What a list skipped is told once, under the first data set that it feeds.
        skipped = {each["name"]: each["skipped"] for each in self.lists}
        datasets = []
        for data, origin, merged in zip(
            self.problem.datasets, self.origins, self.merged, strict=True
        ):
            row: dict[str, Any] = {
                "name": data.name,
                "kind": data.kind,
                "count": len(data),
                "independent": round(float(data.weight.sum()), 6),
                "lists": list(origin),
                "read": origin.total(),
                "merged": merged,
                "skipped": sum(skipped.pop(name, 0) for name in origin),
            }
            datasets.append(row | data_type(data.kind).describe(data, self.problem))
        return {
            "datasets": datasets,
            "lists": [dict(each) for each in self.lists],
            "molecule": {
                "chains": dict(Counter(residue.chain for residue in molecule.residues)),
                "atoms": len(molecule.atom_names),
                "bonds": [self._bond(*atoms) for atoms in further_bonds(molecule)],
                "symmetric_chains": [list(group) for group in self.problem.symmetric_chains],
            },
            "notes": list(self.notes),
        }

    def _bond(self, *atoms: int) -> dict[str, Any]:
        molecule = self.problem.molecule
        (i, first), (j, second) = sorted(
            (molecule.residue_of[atom], molecule.atom_names[atom]) for atom in atoms
        )
        kind = {("SG", "SG"): "disulfide", ("N", "C"): "head-to-tail"}.get((first, second), "other")
        return {
            "residues": [molecule.residues[i].label, molecule.residues[j].label],
            "atoms": [first, second],
            "kind": kind,
            "inferred": (i, first, j, second) in self.inferred,
        }


def note_stereo(
    entries: list[ResolvedRestraint],
    readings: dict[str, Reading],
    points: Points,
    input_log: InputLog,
) -> None:
    """Say of each list how many prochiral pairs float, or are taken on trust."""
    molecule = points.molecule
    for name, members in grouped(entries, lambda entry: entry.list_name).items():
        floating = {pairing for entry in members for pairing in points.pairings(entry.points)}
        if floating:
            input_log.notes.append(
                f"{name}: {counted(len(floating), 'prochiral pair')} "
                f"{'has' if len(floating) == 1 else 'have'} no stereo-assignment, "
                "so the calculation tries both."
            )
        reading = readings[name]
        if reading.assigned and reading.found.convention != "nef" and not reading.choices.stereo:
            halves = molecule.pairing_halves
            named = (
                {halves[point] for pair in entry.points for point in pair if point in halves}
                for entry in members
            )
            assigned = {
                pairing
                for some in named
                for pairing, half in some
                if (pairing, 1 - half) not in some
                and molecule.pairings[pairing].kind == "prochiral"
            }
            if assigned:
                input_log.notes.append(
                    f"{name}: the names of {counted(len(assigned), 'prochiral pair')} are taken as "
                    "stereo-assigned, as is the custom of its format."
                )


def count_lists(
    readings: list[Reading], entries: list[ResolvedRestraint], input_log: InputLog
) -> tuple[dict[str, Any], ...]:
    """Return what became of each list, and note its repeats."""
    used = Counter(name for entry in entries for name in entry.read[:1])
    repeats = Counter((name, entry.list_name) for entry in entries for name in entry.read[1:])
    merged: Counter[str] = Counter()
    for (name, owner), count in repeats.items():
        merged[name] += count
        what = "in the same list" if name == owner else f"in {owner}"
        input_log.notes.append(f"{name}: merged {counted(count, 'repeat')} of restraints {what}.")
    return tuple(
        {
            "name": reading.name,
            "file": reading.found.source.file,
            "kind": reading.found.kind,
            "names": reading.convention,
            "read": len(reading.found.restraints),
            "used": used[reading.name],
            "merged": merged[reading.name],
            "skipped": sum(map(len, input_log.skipped.get(reading.name, {}).values())),
            "unmatched": input_log.unmatched[reading.name],
        }
        for reading in readings
    )
