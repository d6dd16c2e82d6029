"""A checkpoint is a flat set of named arrays, to which each part of a sampler adds its own."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Checkpoint = dict[str, NDArray[Any]]
"""All that a run's future depends on, besides its random stream. Keys are "part.attribute"."""


class Resumable:
    """Keeps the attributes that `stored` lists, numbers or arrays, under its `name`."""

    name: str
    stored: tuple[str, ...] = ()

    def parts(self) -> Iterable["Resumable"]:
        """Return the objects within this one that have state of their own."""
        return ()

    def checkpoint(self) -> Checkpoint:
        """Return copies, which stay whole whatever becomes of the run."""
        arrays = {f"{self.name}.{each}": np.array(getattr(self, each)) for each in self.stored}
        for part in self.parts():
            arrays |= part.checkpoint()
        return arrays

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        for each in self.stored:
            array = checkpoint[f"{self.name}.{each}"]
            setattr(self, each, np.array(array) if array.ndim else array.item())
        for part in self.parts():
            part.restore(checkpoint)
