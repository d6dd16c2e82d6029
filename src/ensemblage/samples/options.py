"""How `assess` reads models and which parts it compares. Importing this is instant."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What to read, and what to compare.

    Parameters
    ----------
    select
        The part that the RMSD covers, as name, name.copy or name:first-last, with commas between
        several; or an imp-sampcon selection file. By default, all that moves.
    align
        Superpose each pair of models, or compare them as they stand. By default a complex is
        compared in the frame of its largest rigid part, and the summary says which.
    align_on
        Superpose all models on this part, written like --select, and compare them in that frame.
    symmetry
        An imp-sampcon symmetry file, which says what copies may swap places.
    match_copies
        Without such a file, let identical molecules swap places. On by default, except with the
        sampcon preset.
    densities
        An imp-sampcon file of density ranges. By default each molecule gets a map.
    topology
        A PDB or mmCIF file with the atoms of DCD or XTC samples.
    resolution
        The residues per bead to choose in a multi-scale RMF3 file.
    atoms
        The atoms that stand for a residue. The default is trace (Cα or C4'), or heavy with the
        sampcon preset.
    """

    select: str | Path | None = None
    align: bool | None = None
    align_on: str | Path | None = None
    symmetry: Path | None = None
    match_copies: bool | None = None
    densities: Path | None = None
    topology: Path | None = None
    resolution: float = 1.0
    atoms: Literal["trace", "backbone", "heavy"] | None = None
