"""Ramachandran and rotamer densities of well-resolved crystal structures, as small mixtures.

The parameters are fitted by parameters/fit_torsion_densities.py to the Top8000 distributions of
the Richardson lab, Duke University (CC BY 4.0; Hintze et al. 2016, Proteins 84:1177; Williams et
al. 2018, Protein Sci. 27:293).
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

BackboneClass = Literal[
    "general", "glycine", "isoleucine_valine", "pre_proline", "trans_proline", "cis_proline"
]


class VonMisesMixture(NamedTuple):
    """A normalised density of c components over k torsions θ, in radians.

    The density is the sum over j of the exponential of

        log_weight[j] + Σᵢ kappa[j, i] cos(θᵢ - mean[j, i])
                      + coupling[j] sin(θ₀ - mean[j, 0]) sin(θ₁ - mean[j, 1]).

    The last component is a floor under the rest: it is flat, except in the phi of proline.
    """

    log_weight: NDArray[np.float64]
    """Shape (c,). It includes the normalising constant of the component."""
    mean: NDArray[np.float64]
    """Shape (c, k)."""
    kappa: NDArray[np.float64]
    """Shape (c, k)."""
    coupling: NDArray[np.float64]
    """Shape (c,). It is zero where k is 1."""


def backbone_density(name: BackboneClass) -> VonMisesMixture:
    """The density over (phi, psi) of a class of residues."""
    return _mixture(_parameters()["backbone"][name])


def rotamer_density(residue_code: str) -> VonMisesMixture | None:
    """The density over the heavy-atom torsions chi1, chi2, ... of a standard amino acid.

    The code has three capital letters. GLY, ALA and PRO have no free chi and give None.
    """
    if residue_code in ("GLY", "ALA", "PRO"):
        return None
    return _mixture(_parameters()["rotamer"][residue_code])


def _mixture(fields: dict[str, list[Any]]) -> VonMisesMixture:
    return VonMisesMixture(
        *(np.array(fields[name], dtype=np.float64) for name in VonMisesMixture._fields)
    )


@cache
def _parameters() -> dict[str, Any]:
    return json.loads((files("ensemblage.model") / "torsion_densities.json").read_bytes())
