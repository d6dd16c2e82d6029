"""The "true" distances of restraints: their averages over a structure, ensemble or trajectory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from biotite.structure import apply_residue_wise, from_template, spread_residue_wise
from numpy.typing import NDArray

from ensemblage.analysis.fit import fit_models
from ensemblage.analysis.model_mapping import MappedModels, map_models, read_onto
from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.formats.ensembles.read import file_kind
from ensemblage.formats.ensembles.trajectories import read_trajectory
from ensemblage.model.observations import Distances, Problem
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymer_types import BACKBONE_ATOMS
from ensemblage.paper_methods.error_fits import DistanceErrors
from ensemblage.runtime.memory import memory_budget

_FRAMES_AT_ONCE = 256
_TORN_BOND = 10.0  # Å: shorter than any periodic box, and longer than any bond.


def _mapped(molecule: Molecule, models: Path, topology: Path | None) -> Iterator[MappedModels]:
    kind = file_kind(models)
    if kind not in ("dcd", "xtc"):
        if topology is not None:
            raise InputError(f"{models}: --topology is only for DCD and XTC files")
        yield read_onto(molecule, models)
        return
    if topology is None:
        raise InputError(f"{models}: give the PDB or mmCIF file of its atoms with --topology")
    atoms = read_models(topology)[0]
    # Most of a simulation is solvent, whose residues have no backbone atom.
    backbone = apply_residue_wise(atoms, np.isin(atoms.atom_name, BACKBONE_ATOMS), np.any)
    kept = np.flatnonzero(spread_residue_wise(atoms, backbone))
    frames, _ = read_trajectory(models, kind, atoms.array_length(), kept, memory_budget())
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        some = frames[first : first + _FRAMES_AT_ONCE]
        for frame in np.flatnonzero(~np.isfinite(some).all(axis=(1, 2)))[:1]:
            raise InputError(f"{models}, frame {first + frame + 1}: a coordinate is not finite")
        mapped = map_models(molecule, from_template(atoms[kept], some), str(topology))
        torn = (lengths(mapped.coordinates, molecule.bonds) > _TORN_BOND).any(axis=1)
        for frame in np.flatnonzero(torn)[:1]:
            raise InputError(
                f"{models}, frame {first + frame + 1}: a bond is over {_TORN_BOND:g} Å long; make "
                "the molecule whole across the periodic box, and check the topology"
            )
        yield mapped


def against_reference(
    problem: Problem, datasets: list[Distances], models: Path, topology: Path | None
) -> tuple[list[DistanceErrors | None], int, tuple[str, ...]]:
    """Return a sample per data set (None if the models lack its atoms), their count, and notes.

    As in the paper, the true distance is the arithmetic mean over the models.
    """
    # Every set of distances helps to choose the prochiral labels, but only these are compared.
    others = [data for data in problem.datasets if isinstance(data, Distances)]
    problem = replace(problem, datasets=tuple(dict.fromkeys([*datasets, *others])))
    sums: list[NDArray[np.float64] | float] = [0.0] * len(datasets)
    count = 0
    for mapped in _mapped(problem.molecule, models, topology):
        fits = fit_models(problem, mapped.coordinates)[: len(datasets)]
        sums = [
            total + fit.calculated.sum(axis=1) if fit else total
            for total, fit in zip(sums, fits, strict=True)
        ]
        count += len(mapped.coordinates)
    samples = [
        _sample(fit.data, np.asarray(total) / count) if fit else None  # type: ignore[arg-type]
        for fit, total in zip(fits, sums, strict=True)
    ]
    return samples, count, mapped.notes


def _sample(data: Distances, reference: NDArray[np.float64]) -> DistanceErrors:
    if data.model != "intensity":
        return DistanceErrors(data.target, reference, data.weight)
    # The isolated spin pair approximation, calibrated to the reference's geometric mean.
    relative = DistanceErrors(data.target ** (-1 / 6), reference, data.weight)
    scale = np.exp(-np.average(relative.log_ratios, weights=data.weight))
    return relative._replace(observed=scale * relative.observed)
