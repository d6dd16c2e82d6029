"""What a user may choose in `dock`. Importing this is instant."""

import math
from dataclasses import dataclass

from ensemblage.runtime.option_ranges import require_ranges

# Of each option: the least and the greatest that make sense, and that float32 can hold.
_LIMITS = {
    "resolution": (1, 1000),
    "max_distance": (1, 200),
    "length": (1, 200),
    "slope": (0, 0.1),
    "sigma": (0.01, 100),
    "psi": (1e-6, 0.499),
    "stiffness": (1e-4, 100),
    "radius": (1, 5000),
    "satisfied": (0, 1),
    "max_score": (0, math.inf),
    "models": (100, 50_000),
    "iterations": (2, math.inf),
    "max_time": (0.1, math.inf),
    "angle_step": (2, 90),
    "grid_step": (0.3, 50),
    "max_overlap": (1e-3, math.inf),
}


@dataclass(frozen=True, kw_only=True)
class DockOptions:
    """The model, what makes a pose good, and how long to sample."""

    protein: tuple[str, ...] = ()
    """NAME=CHAINS says which chains a protein of the table is, such as Rpb1=A or actin=A,B. A chain
    may be given as FILE:CHAIN, or by its file alone. May be repeated."""
    offset: tuple[str, ...] = ()
    """NAME=NUMBER is added to the table's residue numbers of that protein, to give the structure's,
    such as Rpb1=-1. May be repeated."""
    skip_missing: bool = False
    """Leave out links to residues or proteins that the bodies lack, and say which."""
    linker: str | None = None
    """The cross-linker's name for the deposited entry, such as DSS, where the table gives none."""
    resolution: int = 1
    """Residues per bead."""
    max_distance: float | None = None
    """A link is satisfied below this Cα–Cα distance, in Å. By default 30, as for DSS or BS3, if the
    links are at lysines, and Viswanath's 12 if they favour no kind of residue."""
    length: float | None = None
    """The linker's length in the likelihood, in Å. By default two thirds of --max-distance."""
    slope: float | None = None
    """The pull of a link on distant bodies, per Å. By default 0.4 over the length."""
    sigma: float | None = None
    """Fix the uncertainty of a linked residue's place, in Å. By default it is inferred."""
    psi: float | None = None
    """Fix the rate of false links. By default it is inferred."""
    stiffness: float = 1.0
    """Of the excluded volume, in kT/Å²."""
    radius: float | None = None
    """Centres stay within so many Å of the first body's. By default, further than links reach."""
    satisfied: float | None = None
    """A good model satisfies this share of the links between bodies. By default 0.9, or 0 with
    --max-score."""
    max_score: float | None = None
    """A good model scores no more than this, in kT."""
    models: int = 5000
    """The independent good models that each run must find, unless fewer reach --precision."""
    iterations: int | None = None
    """Stop after so many iterations at the latest."""
    max_time: float = 600.0
    """Stop sampling after so many seconds at the latest."""
    angle_step: float = 6.0
    """The spacing of enumerated rotations, in degrees."""
    grid_step: float = 1.2
    """The spacing of enumerated translations, in Å."""
    max_overlap: float = 3.0
    """An enumerated pose has beads that touch, and an excluded volume of so many kT at most."""

    def __post_init__(self) -> None:
        require_ranges(self, _LIMITS)
        if isinstance(self.protein, str):
            object.__setattr__(self, "protein", (self.protein,))
