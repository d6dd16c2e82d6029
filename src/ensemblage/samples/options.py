"""How `assess` reads models and which parts it compares. Importing this is instant."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What to read, and what to compare."""

    select: str | Path | None = None
    """The part that the RMSD covers, as name, name.copy or name:first-last, with commas between
    several; or an imp-sampcon selection file. By default, all that moves."""
    align: bool | None = None
    """Superpose each pair of models, or compare them as they stand. By default a complex is
    compared in the frame of its largest rigid part, and the summary says which."""
    align_on: str | Path | None = None
    """Superpose all models on this part, written like --select, and compare them in that frame."""
    symmetry: Path | None = None
    """An imp-sampcon symmetry file, which says what copies may swap places."""
    match_copies: bool | None = None
    """Without such a file, let identical molecules swap places. On by default, except with the
    sampcon preset."""
    densities: Path | None = None
    """An imp-sampcon file of density ranges. By default each molecule gets a map."""
    topology: Path | None = None
    """A PDB or mmCIF file with the atoms of DCD or XTC samples."""
    resolution: float = 1.0
    """The residues per bead to choose in a multi-scale RMF3 file."""
    atoms: Literal["trace", "backbone", "heavy"] | None = None
    """The atoms that stand for a residue. The default is trace (Cα or C4'), or heavy with the
    sampcon preset."""
