"""What a user may choose in the protocol, and the two sets of conventions."""

import math
from dataclasses import dataclass

from ensemblage.exceptions import InputError

_SD_PER_FULL_WIDTH = 1 / math.sqrt(8 * math.log(2))


@dataclass(frozen=True)
class Conventions:
    """The points on which Viswanath 2017 and imp-sampcon differ."""

    weighted: bool  # RMSD weighs a bead by its residues
    finds_copies: bool  # identical copies are matched even without a symmetry file
    finds_moving_parts: bool  # only these are compared, in the frame of the largest rigid part
    inclusive: bool  # models exactly a threshold apart are neighbours
    least_members: int  # from each sample, for a cluster to count
    yates: bool  # continuity correction of 2 × 2 tables
    lenient: bool  # p or V suffices, the population must exceed 80%, and a dip resets the precision
    skips_least: bool  # thresholds start a step above the least distance
    precision_from_centre: bool  # summed distance to the centre over n − 1, in place of the RMSF
    resolution: float | None  # of maps, in Å; None for the clustering threshold
    blur: float  # standard deviation of a bead's Gaussian, over the resolution
    voxels_per_resolution: float


PRESETS = {
    "paper": Conventions(
        weighted=True,
        finds_copies=True,
        finds_moving_parts=True,
        inclusive=False,
        least_members=10,
        yates=False,
        lenient=False,
        skips_least=False,
        precision_from_centre=False,
        resolution=None,
        blur=_SD_PER_FULL_WIDTH,
        voxels_per_resolution=2.5,
    ),
    "sampcon": Conventions(
        weighted=False,
        finds_copies=False,
        finds_moving_parts=False,
        inclusive=True,
        least_members=11,
        yates=True,
        lenient=True,
        skips_least=True,
        precision_from_centre=True,
        resolution=20.0,
        blur=_SD_PER_FULL_WIDTH / 2,  # IMP.em's resolution is twice the full width
        voxels_per_resolution=4.0,
    ),
}


@dataclass(frozen=True)
class Settings:
    """Choices for the four tests. Lengths are in Å, or in the unit of the user's distance."""

    preset: str = "paper"
    step: float | None = None  # between thresholds; None scales it with the range of distances
    threshold: float | None = None  # of the reported clusters; None for the sampling precision
    precision: float | None = None  # the sampling must be exhaustive at this precision or finer
    per_component: bool | None = None  # None: unless there are very many models
    memory: float | None = None  # GB; None for what is free
    threads: int = 1
    seed: int = 0  # of the bootstrap, the only random step

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise InputError(f"unknown preset {self.preset!r}; choose {' or '.join(PRESETS)}")
        for name in ("step", "threshold", "precision", "memory", "threads"):
            value = getattr(self, name)
            if value is not None and not 0 < value < 1e30:
                raise InputError(f"the {name} must be a positive number, got {value}")

    @property
    def conventions(self) -> Conventions:
        return PRESETS[self.preset]
