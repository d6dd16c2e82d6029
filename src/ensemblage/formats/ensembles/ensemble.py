"""An ensemble as every reader returns it: coordinates, and what is known of beads and models."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.runtime.memory import require_memory

RESIDUE_MASS = 110.0  # Da, the mean of amino acids in proteins
UNNAMED = "all"  # the component of beads that come without one

# For each component, the names of its residues by number, whether or not they have beads.
Sequences = Mapping[str, Mapping[int, str]]


@dataclass(frozen=True)
class Beads:
    """One entry per bead. An atom is a bead too."""

    component: NDArray[np.str_]
    copy: NDArray[np.int64]
    first_residue: NDArray[np.int64]
    last_residue: NDArray[np.int64]  # inclusive
    residues_per_bead: NDArray[np.float64]  # an atom has its share of a residue
    radii: NDArray[np.float64]  # Å; 0 if unknown
    masses: NDArray[np.float64]  # Da
    residue_name: NDArray[np.str_]  # this and the next two are "" unless the bead is an atom
    atom_name: NDArray[np.str_]
    element: NDArray[np.str_]

    @classmethod
    def of(cls, count: int, **known: Any) -> "Beads":
        """Describe `count` beads; what is not given suits one residue each of a single chain."""
        first = np.asarray(known.get("first_residue", np.arange(1, count + 1)))
        last = np.asarray(known.get("last_residue", first + known.get("residues_per_bead", 1) - 1))
        residues = np.asarray(known.get("residues_per_bead", last - first + 1))
        defaults = {
            "component": (UNNAMED, str),
            "copy": (0, np.int64),
            "first_residue": (first, np.int64),
            "last_residue": (np.maximum(first, last), np.int64),
            "residues_per_bead": (residues, float),
            "radii": (0, float),
            "masses": (RESIDUE_MASS * residues, float),
            "residue_name": ("", str),
            "atom_name": ("", str),
            "element": ("", str),
        }
        columns: dict[str, Any] = {
            name: np.broadcast_to(known.get(name, default), count).astype(dtype)
            for name, (default, dtype) in defaults.items()
        }
        return cls(**columns)

    def __len__(self) -> int:
        return len(self.component)

    def __getitem__(self, which: Any) -> "Beads":
        return Beads(*(getattr(self, each.name)[which] for each in fields(self)))

    def __add__(self, other: "Beads") -> "Beads":
        names = [each.name for each in fields(self)]
        return Beads(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    @property
    def named(self) -> bool:
        return bool((self.component != UNNAMED).any())

    def molecules(self) -> dict[tuple[str, int], NDArray[np.intp]]:
        """Return the beads of each (component, copy), in order of appearance."""
        found: dict[tuple[str, int], list[int]] = {}
        for bead, key in enumerate(zip(self.component.tolist(), self.copy.tolist(), strict=True)):
            found.setdefault(key, []).append(bead)
        return {key: np.array(beads) for key, beads in found.items()}

    def molecule_numbers(self) -> NDArray[np.intp]:
        """Return each bead's molecule, counted from 0 in order of appearance."""
        numbers = np.empty(len(self), np.intp)
        for number, members in enumerate(self.molecules().values()):
            numbers[members] = number
        return numbers

    def label(self, bead: int) -> str:
        """Name one bead for a message."""
        first, last = self.first_residue[bead], self.last_residue[bead]
        residues = f"{first}" if first == last else f"{first}-{last}"
        molecule = f"{self.component[bead]}.{self.copy[bead]}"
        return f"{molecule}:{residues} {self.atom_name[bead]}".strip()


@dataclass(frozen=True)
class BeadEnsemble:
    """Models of one system."""

    coordinates: NDArray[np.floating]  # (models, beads, 3), in Å
    beads: Beads
    columns: Mapping[str, NDArray] = field(default_factory=dict)  # per model, such as "score"
    files: tuple[Path, ...] = ()
    in_solution: bool = False  # NMR structures or a periodic simulation, whose frame means nothing
    sequences: Sequences = field(default_factory=dict)
    history: Mapping[str, Any] = field(default_factory=dict)  # how the models were made, as JSON
    boxes: NDArray[np.floating] | None = None  # (models, 3, 3), until the molecules are made whole

    def models(self, which: Any) -> "BeadEnsemble":
        """Keep some of the models."""
        columns = {name: values[which] for name, values in self.columns.items()}
        return replace(self, coordinates=self.coordinates[which], columns=columns)


def require_same_beads(first: Beads, second: Beads, names: tuple[str, str]) -> None:
    """Refuse two sets of models whose beads do not correspond one to one."""
    if len(first) != len(second):
        raise InputError(
            f"the beads do not match: {names[0]} has {len(first)} and {names[1]} has {len(second)}"
        )
    if not (first.named and second.named):
        return
    differs = (first.atom_name != second.atom_name) & (first.atom_name != "")
    differs &= second.atom_name != ""
    for name in ("component", "copy", "first_residue", "last_residue"):
        differs |= getattr(first, name) != getattr(second, name)
    for bead in np.flatnonzero(differs)[:1].tolist():
        raise InputError(
            f"the beads do not match: bead {bead} (counting from 0) is {first.label(bead)} in "
            f"{names[0]} and {second.label(bead)} in {names[1]}"
        )


def require_room(size: int, budget: int, path: Path) -> None:
    """Refuse to read so many bytes of models if joining them, which takes a copy, would not fit."""
    require_memory(2 * size, budget, f"{path}: the models", "save fewer of them")
