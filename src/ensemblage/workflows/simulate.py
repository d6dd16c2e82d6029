"""`simulate`: synthetic NMR data with known noise, from any model."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.arguments.nmr import SimulateArguments, SimulationSettings
from ensemblage.arguments.shared import part_of
from ensemblage.arguments.signatures import takes
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.nef_writer import write_nef
from ensemblage.model.observations import Indices, Measurements, Problem, Values
from ensemblage.runtime import output
from ensemblage.simulation.as_records import as_records
from ensemblage.simulation.truth import Truth, read_truth
from ensemblage.workflows.folder import ResultFolder, result_folder
from ensemblage.workflows.simulation import generators

AXIAL, RHOMBICITY = 10.0, 0.3
"""Of every simulated medium: Da in Hz, and R. Both are typical of N–H couplings."""

_UNDATED = datetime.fromtimestamp(0, UTC)  # So that one seed gives one file, byte for byte.

Made = tuple[Measurements, dict[str, Any]]
"""A data set, and the true values of its nuisance parameters."""


@dataclass(frozen=True, eq=False)
class Simulation:
    problem: Problem
    coordinates: Values
    """(atoms, 3): the true structure, with NaN for atoms that the model does not fix."""
    summary: dict[str, Any]


@takes(SimulateArguments)
def simulate(arguments: SimulateArguments) -> Simulation:
    """Make synthetic NMR data with known noise from a model.

    Without `out`, nothing is written.

    Examples
    --------
    >>> made = ensemblage.simulate("examples/model.cif", "simulated", dihedrals=True, seed=1)
    >>> print([(data["name"], data["count"]) for data in made.summary["datasets"]])
    """
    with result_folder("simulate", arguments) as folder:
        result = _simulate(arguments, folder)
        folder.finish(result.summary)
    return result


def _simulate(arguments: SimulateArguments, folder: ResultFolder) -> Simulation:
    path, settings = Path(arguments.model), part_of(arguments, SimulationSettings)
    seed = folder.seed(arguments.seed)
    truth = read_truth(path, settings.model_number)
    # A stream each, so that asking for one type of data leaves the others as they were.
    for_noes, for_dihedrals, *for_media = np.random.default_rng(seed).spawn(2 + settings.rdcs)
    made = [_noes(truth, settings, for_noes)]
    if settings.dihedrals:
        made.append(_dihedrals(truth, settings, for_dihedrals))
    made += [_medium(truth, settings, number, rng) for number, rng in enumerate(for_media, 1)]
    notes = [f"{data.name} is empty and was not written" for data, _ in made if not len(data)]
    made = [(data, true) for data, true in made if len(data)]
    if not made:
        raise InputError(f"{path}: no restraints at this --cutoff and --completeness")
    problem = Problem(truth.molecule, tuple(data for data, _ in made))
    folder.claim(output.checksums([path]))
    if folder.path:
        comment = "\n".join(
            [
                f"SIMULATED DATA, not measurements: made from {path.name} with seed {seed}.",
                *(f"  {name}: {value}" for name, value in asdict(settings).items()),
            ]
        )
        with output.whole_file(folder.path / "data.nef") as scratch:
            records = as_records(truth, problem.datasets)
            write_nef(scratch, records, comment=comment, created=_UNDATED)
            _require_same_data(folder.path / "data.nef", scratch, folder.overwrite)
            folder.begin_writing(seed=seed)
    summary = {
        **folder.provenance(asdict(settings), seed),
        "simulated": True,
        "datasets": [
            {"name": data.name, "kind": data.kind, "count": len(data), "true": true}
            for data, true in made
        ],
        "notes": [*truth.notes, *notes],
    }
    return Simulation(problem, truth.points, summary)


def _require_same_data(earlier: Path, new: Path, overwrite: bool) -> None:
    if not overwrite and earlier.exists() and earlier.read_bytes() != new.read_bytes():
        raise InputError(
            f"{earlier} holds data from another seed or other settings; "
            "choose another --out, or pass --overwrite"
        )


def _noes(truth: Truth, settings: SimulationSettings, rng: np.random.Generator) -> Made:
    candidates = generators.contacts(truth.molecule, truth.points, settings.cutoff)
    chosen = rng.permutation(len(candidates))[: round(settings.completeness * len(candidates))]
    signals = [candidates[index] for index in sorted(chosen)]
    data = generators.noes(truth.points, signals, settings.sigma, settings.calibration, rng)
    true = {"sigma": settings.sigma, "gamma": settings.calibration, "candidates": len(candidates)}
    if settings.upper_bounds:
        true["bound_margin"] = np.exp(generators.BOUND_MARGIN * settings.sigma)
        return generators.as_upper_bounds(data, settings.sigma), true
    return data, true


def _placed(atoms: Indices, truth: Truth) -> Indices:
    return atoms[np.isfinite(truth.points[atoms]).all(axis=(1, 2))]


def _dihedrals(truth: Truth, settings: SimulationSettings, rng: np.random.Generator) -> Made:
    molecule = truth.molecule
    backbone = [molecule.torsions[index].atoms for index in molecule.torsions_of_kind("backbone")]
    atoms = _placed(np.array(backbone, np.int32).reshape(-1, 4), truth)
    half_width, sigma = np.radians([settings.dihedral_range, settings.dihedral_sigma])
    data = generators.dihedral_ranges(truth.points, atoms, half_width, sigma, rng)
    return data, {"sigma": settings.dihedral_sigma}


def _medium(
    truth: Truth, settings: SimulationSettings, number: int, rng: np.random.Generator
) -> Made:
    atoms = _placed(generators.named_atoms(truth.molecule, "N H"), truth)
    tensor, sigma = generators.random_tensor(AXIAL, RHOMBICITY, rng), settings.rdc_sigma
    name = f"simulated_rdc_{number}"
    data = generators.dipolar_couplings(truth.points, atoms, tensor, sigma, rng, name)
    return data, {"sigma": sigma, "Da": AXIAL, "rhombicity": RHOMBICITY, "tensor": tensor}
