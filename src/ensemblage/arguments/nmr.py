"""The arguments of the commands on NMR data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Union

from ensemblage.arguments.shared import Calculating, Computing, ReadingRestraints, Seeded
from ensemblage.arguments.signatures import PYTHON_ONLY
from ensemblage.model.choices import ErrorsName, PriorName, Scheme, Weighting
from ensemblage.runtime.option_ranges import require_ranges

if TYPE_CHECKING:
    from ensemblage.model.potentials import SoftSquare
    from ensemblage.paper_methods.error_fits import ErrorDistribution
    from ensemblage.restraints.custom import CustomLikelihood

_SIMULATED_RANGES = {
    "sigma": (0, 1),
    "calibration": (0.1, 10),
    "completeness": (0, 1),
    "cutoff": (2, 10),
    "dihedral_sigma": (0.1, 90),
    "dihedral_range": (0, 90),
    "rdcs": (0, 20),
    "rdc_sigma": (0, 100),
}


@dataclass(frozen=True, kw_only=True)
class _WritingCovariance:
    covariance: bool = False
    """Also write the covariance matrix of the coordinates, of side 3 × atoms, as covariance.npy."""


@dataclass(frozen=True)
class Annealing(Calculating, ReadingRestraints):
    """What the commands share that begin by annealing random conformations."""

    out: Path | str | None = None
    """The folder for the results."""
    _: KW_ONLY
    prior: PriorName = "statistical"
    """The "statistical" prior adds torsion densities, hydrogen bonds and packing to the
    repulsion."""


@dataclass(frozen=True, kw_only=True)
class _Minimising(Annealing):
    potential: Union[str, Path, "SoftSquare"] = "log-harmonic"
    """On the NOEs: log-harmonic, flat-bottom, soft-square, or a file from `ensemblage errors`."""
    effort: float = 1.0
    """Multiplies the number of steps, for data that are hard to fold."""
    seed: int | None = None
    """Makes the result repeatable, with any number of threads."""


@dataclass(frozen=True)
class InferArguments(_WritingCovariance, Calculating, ReadingRestraints):
    out: Path | str | None = None
    """The folder for the results. If it holds a run of the same inputs, that run carries on."""
    _: KW_ONLY
    likelihoods: "Sequence[CustomLikelihood]" = field(default=(), metadata=PYTHON_ONLY)
    """Data of one's own kind, which are added to the restraints in the files."""
    max_time: float = 1800.0
    """Seconds after which results are written even if unconverged, with exit status 3."""
    precision: float | None = None
    """Go on until sampling is exhaustive at this Cα RMSD, in Å, or the posterior proves broader."""
    runs: int | None = None
    """Independent runs. By default one per thread, from 2 to 8."""
    replicas: int | None = None
    """Per run: 16, or a multiple of it for a ladder that reaches higher."""
    prior: PriorName | None = None
    """The default, "statistical", adds torsion densities, hydrogen bonds and packing to the
    paper's "repulsion".
    """
    errors: ErrorsName | None = None
    """The default, "robust", lets some NOEs, dihedrals, couplings and RDCs be wrong; "plain" is
    the paper's single error."""
    tempering: Scheme | None = None
    """The default, "power", tempers the whole posterior; "tsallis" is the scheme of ISD."""
    seed: int | None = None
    """Makes the draws repeatable, given the number of runs."""
    overwrite: bool = False
    """Start afresh, replacing the results in the folder."""


@dataclass(frozen=True, kw_only=True)
class AnnealArguments(_WritingCovariance, _Minimising):
    models: int = 100
    """How many independent conformers to anneal."""
    keep: int | None = None
    """How many of them to keep. By default a fifth, and at most 20."""
    weighting: Weighting | None = None
    """How the NOEs get their weight. By default "marginal", which integrates it out; "joint"
    minimises over it, and "update" sets it to n/χ²."""
    weight: float | None = None
    """A fixed weight w, for an energy of wχ²/2 kT."""
    errors: ErrorsName = "robust"
    """With "robust", some dihedrals, couplings and RDCs may be wrong; with "plain", none."""


@dataclass(frozen=True, kw_only=True)
class CrossValidateArguments(_Minimising):
    weights: Sequence[float] | None = None
    """The weights to try. By default ten powers of two that suit the potential."""
    folds: int = 10
    """Test sets, each left out in turn."""
    models: int = 8
    """Structures for each test set and weight: the best of 16 annealed conformers."""


@dataclass(frozen=True, kw_only=True)
class KalmanArguments(_WritingCovariance, Annealing):
    starts: int = 2
    """Independent starts. The best gives the result, and the others test it."""


@dataclass(frozen=True, kw_only=True)
class CheckArguments(Computing, ReadingRestraints):
    models: Path | str | None = None
    """A PDB or mmCIF file with one model or many."""
    out: Path | str | None = None
    """A folder for report.html and summary.json."""
    seed: int = 0
    """For the draws of the nuisance parameters."""
    threads: int | None = None
    """Accepted as by every command; checking needs only one."""


@dataclass(frozen=True, kw_only=True)
class _FittingErrors(Computing):
    out: Path | str | None = None
    """A folder for potential.json, report.html and summary.json."""
    seed: int | None = None
    """Accepted as by every command; nothing here is random."""
    threads: int | None = None
    """Accepted as by every command; the fit needs only one."""


@dataclass(frozen=True, kw_only=True)
class ErrorsArguments(_FittingErrors, ReadingRestraints):
    models: Path | str
    """The reference: a PDB, mmCIF, DCD or XTC file. Distances are averaged over its models."""
    topology: Path | str | None = None
    """For DCD and XTC, a PDB or mmCIF file of the same atoms."""


@dataclass(frozen=True)
class PoolErrorsArguments(_FittingErrors):
    parts: "Sequence[ErrorDistribution]"
    """What `error_distribution` returned for each protein."""


@dataclass(frozen=True, kw_only=True)
class SimulationSettings:
    """What to simulate."""

    model_number: int = 1
    """Which of the file's models to use, counting from 1."""
    sigma: float = 0.15
    """The standard deviation of the logarithm of each NOE distance."""
    calibration: float = 1.0
    """The factor by which NOE distances exceed the true ones."""
    completeness: float = 0.5
    """The share, from 0 to 1, of the contacts within the cutoff that are observed."""
    cutoff: float = 5.0
    """The longest true distance, in Å, that gives an NOE."""
    upper_bounds: bool = False
    """Write the NOEs as upper bounds only, two standard deviations above each distance."""
    dihedrals: bool = False
    """Add restraints on φ and ψ."""
    dihedral_sigma: float = 10.0
    """Their error, in degrees."""
    dihedral_range: float = 0.0
    """Half the width of their ranges, in degrees."""
    rdcs: int = 0
    """Add N–H residual dipolar couplings in this many media."""
    rdc_sigma: float = 1.0
    """Their error, in Hz."""

    def __post_init__(self) -> None:
        require_ranges(self, _SIMULATED_RANGES)


@dataclass(frozen=True)
class SimulateArguments(SimulationSettings, Seeded):
    model: Path | str
    """A PDB or mmCIF file. Hydrogens are built where it has none."""
    out: Path | str | None = None
    """The folder for data.nef and summary.json."""
