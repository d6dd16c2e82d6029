"""Measurements in terms of atom indices: what the likelihoods are built from.

Every data set has a `weight` per restraint: the share of one independent measurement that it
stands for. It is 1, or 1/n for each of the n copies of a restraint in a symmetric oligomer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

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
    """What all data sets have. By default each array has a row per restraint; one is `atoms`."""

    kind: ClassVar[str]
    name: str
    labels: tuple[str, ...]
    """Per restraint, its file, entry and atoms as the user would look for them."""
    weight: Values

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_limits(self) -> bool:
        """Whether its misfits are violations, in the wwPDB's sense."""
        return False

    def points(self) -> tuple[Indices, Indices]:
        """Return the points that the restraints depend on, end to end, and where each starts."""
        atoms = vars(self)["atoms"].astype(np.int32)
        return atoms.ravel(), np.arange(len(self) + 1, dtype=np.int32) * atoms.shape[1]

    def take(self, keep: NDArray[np.bool_]) -> Self:
        """Return the data set of some of the restraints."""
        labels = tuple(self.labels[index] for index in np.flatnonzero(keep))
        return replace(self, labels=labels, **self._rows(keep))

    def _rows(self, keep: NDArray[np.bool_]) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: each[keep] for name, each in values.items() if isinstance(each, np.ndarray)}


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

    @property
    def is_measured(self) -> bool:
        return self.model in ("target", "intensity")

    @property
    def has_limits(self) -> bool:
        return bool(np.isfinite(self.upper).any() or (self.lower > 0).any())

    def points(self) -> tuple[Indices, Indices]:
        return self.pairs.ravel(), 2 * self.starts

    def _rows(self, keep: NDArray[np.bool_]) -> dict[str, Any]:
        sizes = np.diff(self.starts)
        rows = {name: getattr(self, name)[keep] for name in ("weight", "target", "lower", "upper")}
        starts = np.cumsum([0, *sizes[keep]], dtype=np.int32)
        return rows | {"pairs": self.pairs[np.repeat(keep, sizes)], "starts": starts}


@dataclass(frozen=True, eq=False)
class Dihedrals(Measurements):
    """Angles in radians, each allowed within `half_width` (possibly 0) of its `centre`."""

    kind: ClassVar[str] = "dihedral"
    atoms: Indices
    centre: Values
    half_width: Values

    @property
    def has_limits(self) -> bool:
        return True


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
class Custom(Measurements):
    """Measurements whose forward model is a user's function."""

    kind: ClassVar[str] = "custom"
    atoms: Indices
    """(measurements, atoms of each)."""
    value: Values
    model: Literal["normal", "lognormal"]
    sigma_range: tuple[float, float]
    unit: str
    kernel: Callable[..., None] | None = field(default=None, metadata={"stored": False})
    """From `compile_forward`; None in a result that was opened again, as code is never stored."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A molecule and everything measured on it."""

    molecule: Molecule
    datasets: tuple[Measurements, ...]
    sites: tuple[Site, ...] = ()
    symmetric_chains: tuple[tuple[str, ...], ...] = ()
    """Sets of chains that are copies of each other in a symmetric oligomer."""
