"""Turn restraint and sequence files into a Problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.errors import InputError
from ensemblage.formats.nmr.read import read_files
from ensemblage.formats.nmr.records import DistanceRestraint, Records
from ensemblage.model.observations import Distances, Problem
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.molecule import Residue
from ensemblage.molecule.names import canonical_residue, select_atoms
from ensemblage.workflows.preparation.options import DEFAULT_OPTIONS, InputOptions


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    records: Records
    paths: tuple[Path, ...]
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        """Return the `datasets` and `notes` of summary.json."""
        datasets = [{"name": d.name, "kind": d.kind, "count": len(d)} for d in self.problem.datasets]
        return {"datasets": datasets, "notes": list(self.notes)}


def prepare(files: Sequence[Path], options: InputOptions = DEFAULT_OPTIONS) -> Prepared:
    """Read files and match their restraints to the molecule."""
    records = read_files(files, options.sequence)
    residues = [
        Residue(r.chain or "A", r.number, canonical_residue(r.name).name) for r in records.sequence
    ]
    molecule = build_molecule(residues)
    index = {(r.chain, r.number): i for i, r in enumerate(residues)}
    datasets = []
    for found in records.lists:
        pairs, starts, values = [], [0], []
        for restraint in found.restraints:
            if not isinstance(restraint, DistanceRestraint):
                raise InputError(f"{found.source}: only distances can be used")
            for ends in restraint.alternatives:
                atoms = []
                for (end,) in ends:
                    residue = index.get((end.chain or "A", end.number or 0))
                    chosen = None
                    if residue is not None:
                        chosen = select_atoms(molecule, residue, end.name or "", found.convention)
                    if chosen is None:
                        raise InputError(f"{restraint.source}: the molecule has no atom {end}")
                    atoms.append(chosen.atoms)
                pairs += [(a, b) for a in atoms[0] for b in atoms[1] if a != b]
            starts.append(len(pairs))
            values.append((restraint.target, restraint.lower, restraint.upper))
        labels = tuple(str(restraint.source) for restraint in found.restraints)
        datasets.append(
            Distances(
                found.name,
                labels,
                np.ones(len(labels)),
                "target",
                np.array(pairs, np.int32),
                np.array(starts, np.int32),
                *np.array(values, float).T,
            )
        )
    paths = tuple(Path(path) for path, _ in records.files)
    return Prepared(Problem(molecule, tuple(datasets)), records, paths, ())
