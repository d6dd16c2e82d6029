"""What `export` can write. The command line imports this, so it must stay light."""

from typing import Literal

Format = Literal["deposition", "pdb", "dcd", "arviz", "pymol", "chimerax", "all"]
