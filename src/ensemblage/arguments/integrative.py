"""The arguments of the commands for integrative modelling."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from ensemblage.arguments.shared import Calculating
from ensemblage.docking.options import DockOptions
from ensemblage.restraints.options import Files


@dataclass(frozen=True)
class DockArguments(Calculating, DockOptions):
    files: Files
    """PDB or mmCIF files, each one rigid body. The first is held. Repeat a file for copies."""
    _: KW_ONLY
    crosslinks: Path | str
    """A table with the columns protein1, residue1, protein2 and residue2, or names like them."""
    enumerate: bool = False
    """For two bodies, also try every pose on a grid, and say what share of the good ones the
    sampled clusters cover."""
    precision: float | None = None
    """Go on until sampling is exhaustive at this RMSD, in Å, or the good models prove broader."""
    threshold: float | None = None
    """Report clusters and coverage at this RMSD, in Å, and not at the sampling precision."""
    step: float | None = None
    """The spacing of thresholds, in Å. By default it follows the range of RMSDs."""
