"""The arguments of the commands on NMR data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ensemblage.arguments.shared import Calculating, ReadingRestraints
from ensemblage.arguments.signatures import PYTHON_ONLY
from ensemblage.model.choices import ErrorsName, PriorName, Scheme

if TYPE_CHECKING:
    from ensemblage.restraints.custom import CustomLikelihood


@dataclass(frozen=True)
class InferArguments(Calculating, ReadingRestraints):
    out: Path | str | None = None
    """The folder for the results. If it holds a run of the same inputs, that run carries on."""
    _: KW_ONLY
    likelihoods: "Sequence[CustomLikelihood]" = field(default=(), metadata=PYTHON_ONLY)
    """Data of one's own kind, which are added to the restraints in the files."""
    max_time: float = 1800.0
    """Seconds after which results are written even if unconverged, with exit status 3."""
    precision: float | None = None
    """Go on until sampling is exhaustive at this Cα RMSD, in Å, or the posterior proves broader."""
    covariance: bool = False
    """Also write the covariance matrix of the coordinates, as covariance.npy."""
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
