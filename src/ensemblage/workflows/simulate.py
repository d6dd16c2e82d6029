"""`simulate`: synthetic NMR data with known noise, from any model."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.nef_writer import write_nef
from ensemblage.model.observations import Indices, Measurements, Problem, Values
from ensemblage.runtime import output
from ensemblage.runtime.option_ranges import require_ranges
from ensemblage.simulation.as_records import as_records
from ensemblage.simulation.truth import Truth, read_truth
from ensemblage.workflows.simulation import generators

AXIAL, RHOMBICITY = 10.0, 0.3
"""Of every simulated medium: Da in Hz, and R. Both are typical of N–H couplings."""

_LIMITS = {
    "sigma": (0, 1),
    "calibration": (0.1, 10),
    "completeness": (0, 1),
    "cutoff": (2, 10),
    "dihedral_sigma": (0.1, 90),
    "dihedral_range": (0, 90),
    "rdcs": (0, 20),
    "rdc_sigma": (0, 100),
}
_UNDATED = datetime.fromtimestamp(0, UTC)  # So that one seed gives one file, byte for byte.

Made = tuple[Measurements, dict[str, Any]]
"""A data set, and the true values of its nuisance parameters."""


@dataclass(frozen=True)
class SimulationSettings:
    """What to simulate; `ensemblage simulate --help` describes each."""

    model_number: int = 1
    sigma: float = 0.15
    calibration: float = 1.0
    completeness: float = 0.5
    cutoff: float = 5.0
    upper_bounds: bool = False
    dihedrals: bool = False
    dihedral_sigma: float = 10.0
    dihedral_range: float = 0.0
    rdcs: int = 0
    rdc_sigma: float = 1.0

    def __post_init__(self) -> None:
        require_ranges(self, _LIMITS)


@dataclass(frozen=True, eq=False)
class Simulation:
    problem: Problem
    coordinates: Values
    """(atoms, 3): the true structure, with NaN for atoms that the model does not fix."""
    summary: dict[str, Any]


def simulate(
    model: Path | str,
    out: Path | str | None = None,
    *,
    seed: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Simulation:
    """Simulate data from a PDB or mmCIF file, and write them to the folder `out` if it is given.

    `options` are the fields of `SimulationSettings`.
    """
    stopwatch, path = output.Stopwatch(), Path(model)
    earlier = {} if out is None or overwrite else output.earlier_record(Path(out))
    if seed is None and earlier.get("command") == "simulate":
        seed = earlier.get("seed")
    settings, seed = SimulationSettings(**options), output.choose_seed(seed)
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
    inputs = output.checksums([path])
    if out is not None:
        output.claim_folder(Path(out), "simulate", inputs, overwrite=overwrite)
        comment = "\n".join(
            [
                f"SIMULATED DATA, not measurements: made from {path.name} with seed {seed}.",
                *(f"  {name}: {value}" for name, value in asdict(settings).items()),
            ]
        )
        record = {"command": "simulate", "inputs": inputs, "seed": seed}
        _write(Path(out) / "data.nef", truth, problem, comment, record, overwrite)
    summary = {
        **output.provenance("simulate", inputs, asdict(settings), seed, stopwatch),
        "simulated": True,
        "datasets": [
            {"name": data.name, "kind": data.kind, "count": len(data), "true": true}
            for data, true in made
        ],
        "notes": [*truth.notes, *notes],
    }
    if out is not None:
        output.write_summary(Path(out), summary)
    return Simulation(problem, truth.points, summary)


def _write(
    path: Path,
    truth: Truth,
    problem: Problem,
    comment: str,
    record: dict[str, Any],
    overwrite: bool,
) -> None:
    with output.whole_file(path) as scratch:
        write_nef(scratch, as_records(truth, problem.datasets), comment=comment, created=_UNDATED)
        if not overwrite and path.exists() and path.read_bytes() != scratch.read_bytes():
            raise InputError(
                f"{path} holds data from another seed or other settings; "
                "choose another --out, or pass --overwrite"
            )
        output.begin_writing(path.parent, record)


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
