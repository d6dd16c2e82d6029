"""Measurements in terms of atom indices: what the likelihoods are built from.

Every data set has a `weight` per restraint: the share of one independent measurement that it
stands for. It is 1, or 1/n for each of the n copies of a restraint in a symmetric oligomer.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.molecule.molecule import Molecule

Indices = NDArray[np.int32]
Values = NDArray[np.float64]


class Site(NamedTuple):
    """A point that is not simply one atom: a centroid, or half of a pair of unknown stereo.

    Site k has the index `len(atoms) + k` wherever a distance names an atom.
    """

    atoms: tuple[int, ...]
    """The site is their centroid."""
    swapped: tuple[int, ...] = ()
    """The atoms to use instead while `pairing` is swapped."""
    pairing: int = -1
    """Index into `Molecule.pairings`, or -1 for a plain centroid."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """What all data sets have."""

    kind: ClassVar[str]
    name: str
    labels: tuple[str, ...]
    """Per restraint, its file, entry and atoms as the user would look for them."""
    weight: Values

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Distances(Measurements):
    """Restraint i is the r⁻⁶ sum over `pairs[starts[i]:starts[i + 1]]`. Lengths are in Å."""

    kind: ClassVar[str] = "distance"
    model: Literal["target", "intensity", "bounds", "link"]
    """What was measured: `target` as a distance or as an intensity, or only the bounds."""
    pairs: Indices
    starts: Indices
    target: Values
    lower: Values
    upper: Values
    """These three are NaN where the file gives none."""


@dataclass(frozen=True, eq=False)
class Dihedrals(Measurements):
    """Angles in radians, each allowed within `half_width` (possibly 0) of its `centre`."""

    kind: ClassVar[str] = "dihedral"
    atoms: Indices
    centre: Values
    half_width: Values


@dataclass(frozen=True, eq=False)
class Couplings(Measurements):
    """Three-bond couplings in Hz that share one Karplus curve of their four atoms' dihedral."""

    kind: ClassVar[str] = "j_coupling"
    atoms: Indices
    value: Values


@dataclass(frozen=True, eq=False)
class DipolarCouplings(Measurements):
    """Residual dipolar couplings in Hz, as in the file, of one bond type in one medium."""

    kind: ClassVar[str] = "rdc"
    medium: str
    """Data sets that name the same medium share an alignment tensor."""
    atoms: Indices
    value: Values


@dataclass(frozen=True, eq=False)
class Problem:
    """A molecule and everything measured on it."""

    molecule: Molecule
    datasets: tuple[Measurements, ...]
    sites: tuple[Site, ...] = ()
    symmetric_chains: tuple[tuple[str, ...], ...] = ()
    """Sets of chains that are copies of each other in a symmetric oligomer."""
