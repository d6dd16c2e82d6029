"""What an integrative entry holds, as plain records. Files are named relative to the entry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.formats.ensembles.ensemble import Beads

UNKNOWN = "UNK"


class IhmResidue(NamedTuple):
    """With the author's number."""

    number: int
    insertion: str
    name: str


@dataclass(frozen=True)
class IhmChain:
    """One copy of a polymer, or one ligand."""

    component: str
    label: str  # the component, with the copy if there are several
    residues: Sequence[IhmResidue]  # the whole sequence, which may go beyond the beads
    beads: NDArray[np.intp]
    spans: NDArray[np.intp]  # (beads, 2): each one's first and last place in `residues`, from 1
    remark: str = ""  # what is not known about the sequence


class IhmDensity(NamedTuple):
    name: str
    file: str
    beads: NDArray[np.bool_]
    level: float  # a contour at which to show it


@dataclass(frozen=True)
class IhmCluster:
    name: str  # of our own making, as are the names of its files
    sizes: tuple[int, int]
    precision: float  # Å
    centre: NDArray[np.floating]  # (beads, 3)
    centre_file: str
    models_file: str
    densities: Sequence[IhmDensity]
    details: str


class IhmSite(NamedTuple):
    chain: int
    place: int  # in the chain's residues, from 1


@dataclass(frozen=True)
class CrossLinks:
    """One set of cross-links. Each link is a list of alternatives, of which one must hold."""

    links: Sequence[Sequence[tuple[IhmSite, IhmSite]]]
    length: float  # Å
    linker: Mapping[str, str]  # arguments of ihm.ChemDescriptor; empty if it is not known
    details: str
    sigma: float | None = None
    psi: float | None = None


class Program(NamedTuple):
    name: str
    version: str | None
    location: str | None = None


class Step(NamedTuple):
    """A stage of the modelling, and the models that went in and came out."""

    program: Program
    details: str | None
    before: int | None
    after: int | None


@dataclass(frozen=True)
class IhmEntry:
    title: str | None
    details: str
    beads: Beads
    chains: Sequence[IhmChain]
    rigid: NDArray[np.intp]  # for each bead, the number of its rigid stretch, or -1
    clusters: Sequence[IhmCluster]
    crosslinks: Sequence[CrossLinks]
    method: str | None  # of the sampling
    sampling: Step | None
    filtering: Step | None
    clustering: Step

    @property
    def order(self) -> NDArray[np.intp]:
        """The beads in the order of the entry, and so of its DCD files."""
        return listed_order(self.beads, self.chains)


def listed_order(beads: Beads, chains: Sequence[IhmChain]) -> NDArray[np.intp]:
    """Order beads as IHMCIF lists them: atoms before spheres, and each by chain."""
    order = np.concatenate([chain.beads for chain in chains])
    return order[np.argsort(beads.atom_name[order] == "", kind="stable")]


def chain_id(index: int) -> str:
    """Count A to Z, then AA, AB and so on."""
    return (chain_id(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
