"""The arguments of the commands for integrative modelling."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ensemblage.arguments.shared import Calculating, Computing
from ensemblage.arguments.signatures import PYTHON_ONLY
from ensemblage.docking.options import DockOptions
from ensemblage.exceptions import InputError
from ensemblage.restraints.options import Files
from ensemblage.samples.options import ModelOptions

if TYPE_CHECKING:
    from ensemblage.exhaustiveness.distances import Distance
    from ensemblage.exhaustiveness.protocol import Pair
    from ensemblage.pmi.criteria import Limits


@dataclass(frozen=True, kw_only=True)
class _Clustering:
    threshold: float | None = None
    """Report the clusters at this RMSD threshold, in Å, and not at the sampling precision."""
    step: float | None = None
    """The spacing of thresholds, in Å. By default it follows the range of RMSDs."""


@dataclass(frozen=True, kw_only=True)
class _HoldingModels(Computing):
    memory: float | None = None
    """The most memory to use, in GB. By default, what is free."""


@dataclass(frozen=True)
class DockArguments(_Clustering, Calculating, DockOptions):
    files: Files
    """PDB or mmCIF files, each one rigid body. The first is held. Repeat a file for copies."""
    _: KW_ONLY
    crosslinks: Path | str
    """A table with the columns protein1, residue1, protein2 and residue2, or names like them."""
    out: Path | str | None = None
    """The folder for the results."""
    enumerate: bool = False
    """For two bodies, also try every pose on a grid, and say what share of the good ones the
    sampled clusters cover."""
    precision: float | None = None
    """Go on until sampling is exhaustive at this RMSD, in Å, or the good models prove broader."""


@dataclass(frozen=True)
class AssessArguments(_Clustering, _HoldingModels, ModelOptions):
    a: Any = None
    """Sample A: an RMF3, PDB, mmCIF, DCD, XTC or .npz file, a folder of such files, or a result
    folder of infer or anneal."""
    b: Any = None
    """Sample B, from independent runs. Without it, a result folder is split by its runs."""
    _: KW_ONLY
    out: Path | str | None = None
    """The folder for report.html, summary.json, cluster members, centres and maps. Without it,
    nothing is written."""
    scores: Sequence[Any] | None = None
    """A score file for each sample, in the order of its models. Lower is better."""
    columns: Sequence[str] = ()
    """A further column of the score files or .npz files to test like the score. May be repeated."""
    quantities: "Mapping[str, Pair] | None" = field(default=None, metadata=PYTHON_ONLY)
    """Further values to test like the score: by name, an array for each sample."""
    distances: Any = None
    """A .npy distance matrix, sample A first, in place of the samples."""
    sizes: Sequence[int] | None = None
    """The numbers of models in A and B, for --distances without --scores."""
    distance: "Distance | None" = field(default=None, metadata=PYTHON_ONLY)
    """A function of two models, in place of the RMSD. A sample is then a sequence of anything."""
    preset: Literal["paper", "sampcon"] = "paper"
    """The paper's conventions, or those of imp-sampcon together with its text files."""
    precision: float | None = None
    """Pass only if the sampling is exhaustive at this precision, in Å, or finer."""
    per_component: bool | None = None
    """Find each component's own sampling precision. On by default up to 20,000 models."""
    thin: int | Literal["auto"] = 1
    """Keep every so many models; auto takes each sample's autocorrelation time."""
    name: str = "ensemble"
    """The system's name, which starts the names of imp-sampcon's text files."""
    seed: int | None = None
    """Makes the bootstrap interval repeatable."""


@dataclass(frozen=True)
class SelectArguments(_HoldingModels):
    runs: Iterable[Path | str] | Path | str
    """Run folders, or a folder that holds them. Statistics are read from stat files or RMF3."""
    _: KW_ONLY
    out: Path | str | None = None
    """The folder for A.npz, B.npz, models.csv and summary.json. Without it, nothing is written."""
    fields: bool = False
    """List the fields of the statistics, with their ranges, and select nothing."""
    maximum: "Limits" = None
    """FIELD=VALUE, such as Total_Score=120, or a percentile, as in Total_Score=25%. A * in FIELD
    stands for any text. May be repeated."""
    minimum: "Limits" = None
    """A lower limit, written like --max."""
    max_distance: "Limits" = None
    """The distance, in Å, up to which a cross-link is satisfied; or LABEL=DISTANCE for each set."""
    satisfied: "Limits" = None
    """The share of cross-links that must be satisfied, such as 0.9; or LABEL=SHARE. By default,
    all."""
    burn_in: str | int = "auto"
    """The frames to drop from the start of each run: a number, a share such as 20%, or auto, which
    finds where the score settles."""
    most: int | None = None
    """Keep at most so many models in each sample, evenly spaced."""
    score: str | None = None
    """The field that is the total score. By default, Total_Score."""
    columns: Sequence[str] = ()
    """A further field to keep with the models. May be repeated."""
    resolution: float = 1.0
    """The residues per bead to choose in multi-scale trajectories."""
    seed: int | None = None
    """Only recorded, as the selection draws nothing at random."""

    def __post_init__(self) -> None:
        for option, value in {"--most": self.most, "--memory": self.memory}.items():
            if value is not None and not value > 0:
                raise InputError(f"{option} must be more than 0; got {value}")
        if not 0 <= self.resolution < math.inf:
            raise InputError(
                f"--resolution is the residues per bead, or 0 for atoms; got {self.resolution}"
            )
