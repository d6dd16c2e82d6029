"""The names by which a user chooses a model. The command line imports this, so it stays light."""

from typing import Literal

PriorName = Literal["statistical", "repulsion"]
"""The paper's is "repulsion". The other adds torsion densities, hydrogen bonds and packing."""
ErrorsName = Literal["robust", "plain"]
"""Whether NOEs, dihedrals, couplings and RDCs may be outliers."""
Weighting = Literal["marginal", "joint", "update", "fixed"]
"""How annealing weighs the NOEs."""
Scheme = Literal["power", "tsallis"]
""""power" raises the whole posterior to λ. "tsallis" is the scheme of the original ISD program:
λ on the likelihood, and Tsallis' q on the prior."""
