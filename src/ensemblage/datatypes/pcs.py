"""Pseudocontact shifts, with a Δχ tensor and a metal site for each list."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ensemblage.datatypes.base import Array, DataType, GrossMisses, MatchedSet, Row, Wording
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.pseudocontact import read_shifts
from ensemblage.formats.nmr.records import RestraintList
from ensemblage.model.observations import Indices, Measurements, Problem, Values
from ensemblage.molecule.molecule import Molecule

if TYPE_CHECKING:
    from ensemblage.model.term import Likelihood

LEAST_MISS = 0.05
"""ppm. Differences between two samples can explain less."""


@dataclass(frozen=True, eq=False)
class PseudocontactShifts(Measurements):
    """Paramagnetic less diamagnetic shifts in ppm, caused by one metal ion."""

    kind: ClassVar[str] = "pcs"
    atoms: Indices
    """(shifts, 1)."""
    value: Values


class Pcs(DataType):
    def read(self, text: str, file: str) -> tuple[RestraintList, ...]:
        return read_shifts(text, file)

    def dataset(self, matched: MatchedSet) -> Measurements:
        if len(set(matched.labels)) < len(matched.labels) or (matched.weight < 1).any():
            raise InputError(
                f"{matched.labels[0]}: this shift applies to several copies of a chain, but "
                "pseudocontact shifts are modelled with a single metal ion"
            )
        first: dict[int, str] = {}
        for atom, label in zip(matched.points[:, 0].tolist(), matched.labels, strict=True):
            if first.setdefault(atom, label) != label:
                raise InputError(
                    f"{label}: this nucleus already has a shift ({first[atom]}); give each metal "
                    "a file or a tensor number of its own"
                )
        return super().dataset(matched)

    def likelihoods(
        self, datasets: list[PseudocontactShifts], molecule: Molecule, outliers: bool
    ) -> list["Likelihood"]:
        from ensemblage.model.pseudocontact import MetalCentre

        return [MetalCentre(data, molecule, outliers=outliers) for data in datasets]

    def gross_misses(
        self, data: PseudocontactShifts, calculated: Array, misfit: Array
    ) -> GrossMisses:
        """The few shifts near the metal would make the root mean square excuse all the rest."""
        sizes = abs(data.value)
        limit = np.maximum(sizes / 2, max(np.median(sizes), LEAST_MISS))
        words = "half their size and the median size of their set"
        return GrossMisses(self.wording.plural, words, misfit > limit[:, None])

    def describe(self, data: PseudocontactShifts, problem: Problem) -> dict[str, Any]:
        return {"model": "tensor and site"}

    def in_frame(
        self, data: PseudocontactShifts, molecule: Molecule, models: Array, draws: Array
    ) -> dict[str, Any]:
        from ensemblage.model.pseudocontact import SITE, anchors_of, axial_and_rhombic
        from ensemblage.model.tensors import tensors

        centroids = np.nan_to_num(models[:, anchors_of(data.atoms[:, 0], molecule)]).mean(axis=1)
        sites = np.moveaxis(draws[SITE], 0, 2) + centroids.astype(float)
        axial, rhombic = axial_and_rhombic(draws.reshape(len(draws), -1))
        return {
            "delta_chi_ax": {"mean": axial.mean(), "sd": axial.std()},
            "delta_chi_rh": {"mean": rhombic.mean(), "sd": rhombic.std()},
            "delta_chi_per_model": tensors(draws.mean(axis=1)).round(4),
            "metal_site": {
                "position": sites.mean(axis=(0, 1)).round(3),
                "spread": np.sqrt(sites.var(axis=(0, 1)).sum()),
                "per_model": sites.mean(axis=0).round(3),
            },
        }

    def figures(self, row: Row) -> Iterator[tuple[str, str]]:
        if site := row.get("metal_site"):
            for part in ("ax", "rh"):
                figure = "{mean:.2f} ± {sd:.2f}".format(**row[f"delta_chi_{part}"])
                yield f"Δχ{part} of {row['name']} (10⁻³² m³)", figure
            figure = "{:.1f}, {:.1f}, {:.1f} ± {:.1f}".format(*site["position"], site["spread"])
            yield f"Metal site of {row['name']} (x, y, z in Å)", figure

    def methods_clause(self, row: Row) -> str:
        return (
            "pseudocontact shifts had Gaussian errors about a point-dipole model, with the Δχ "
            "tensor and the position of the metal inferred for each data set"
        )


PCS = Pcs(
    PseudocontactShifts,
    "ppm",
    Wording(
        "PCS",
        "PCSs",
        "pseudocontact shifts",
        "Pseudocontact shifts",
        footnote="For pseudocontact shifts, Q is rms(error)/rms(shift), and the metal's site is in "
        "the frame of the models, with its root-mean-square spread.",
    ),
    suffixes=(".npc", ".pcs"),
    orients=True,
    has_site=True,
)
