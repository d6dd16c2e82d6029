"""Dihedral angles, each within a range. Data sets hold radians, and users see degrees."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ensemblage.datatypes.base import (
    WRITTEN,
    Array,
    AtomNames,
    DataType,
    GrossMisses,
    MatchedSet,
    Row,
    ViolationScale,
    Wording,
    rounded_rows,
)
from ensemblage.formats.nmr.records import DihedralRestraint, RestraintList
from ensemblage.model.observations import Dihedrals, Problem, Values
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymer_types import TORSION_SYMBOLS

if TYPE_CHECKING:
    from ensemblage.model.term import Likelihood

VIOLATIONS = ViolationScale(bins=(1.0, 10.0, 20.0), suspect=(10.0, 20.0), decimals=1)
"""In degrees. The bins are the wwPDB's."""
FURTHER_CHI = "χ2 and beyond"


def angle_counts(problem: Problem) -> Counter[str]:
    """Count the dihedral restraints by symbol, such as φ, then further χ and "other" angles."""
    molecule, counts = problem.molecule, Counter[str]()
    for data in problem.datasets:
        for bond in data.atoms[:, 1:3] if isinstance(data, Dihedrals) else ():
            within = len(set(molecule.residue_of[bond])) == 1
            side_chain = within and not molecule.main_chain[bond].any()
            counts[molecule.torsion_symbol(*bond) or (FURTHER_CHI if side_chain else "other")] += 1
    return counts


class Dihedral(DataType):
    def dataset(self, matched: MatchedSet) -> Dihedrals:
        name, labels, weight, atoms, _, values, _ = matched
        return Dihedrals(name, labels, weight, atoms, *np.radians(values))

    def likelihoods(
        self, datasets: list[Dihedrals], molecule: Molecule, outliers: bool
    ) -> list["Likelihood"]:
        from ensemblage.model.dihedrals import VonMises

        return [VonMises(data, outliers=outliers) for data in datasets]

    def observed(self, data: Dihedrals) -> tuple[Values, Values, Values]:
        centre, half_width = np.degrees(data.centre), np.degrees(data.half_width)
        return centre, centre - half_width, centre + half_width

    def comparable(self, data: Dihedrals, calculated: Array) -> Array:
        """Unwrap the angles about their circular mean, in the turn that holds the range."""
        centre = np.degrees(data.centre)[:, None]
        turned = np.exp(1j * np.radians(calculated - centre))
        mean = np.exp(1j * np.angle(turned.mean(axis=1, keepdims=True)))
        return centre + np.degrees(np.angle(mean) + np.angle(turned / mean))

    def trend_variable(self, data: Dihedrals, calculated: Array) -> tuple[None, str]:
        return None, "angle"

    def gross_misses(self, data: Dihedrals, calculated: Array, misfit: Array) -> GrossMisses:
        large = VIOLATIONS.bins[-1]
        return GrossMisses("dihedral restraints", f"{large:g}°", misfit > large)

    def describe(self, data: Dihedrals, problem: Problem) -> dict[str, Any]:
        return {"model": "von Mises"}

    def methods_clause(self, row: Row) -> str:
        return "dihedral ranges had a flat top and von Mises shoulders"

    def table_counts(self, rows: Sequence[Row], problem: Problem) -> Iterator[tuple[str, int]]:
        yield from super().table_counts(rows, problem)
        angles = angle_counts(problem)
        for name in (*TORSION_SYMBOLS, FURTHER_CHI, "other"):
            if angles[name]:
                yield f"{self.wording.in_table}, {name}", angles[name]

    def sigma_floor(self, row: Row) -> float:
        from ensemblage.model.dihedrals import SIGMA_RANGE

        return math.degrees(SIGMA_RANGE[0])

    def is_measured(self, row: Row) -> bool:
        return False

    def nef_list(
        self, data: Dihedrals, name: str, names: AtomNames, decimals: int
    ) -> RestraintList:
        angles = np.degrees(data.centre + np.outer([0, -1, 1], data.half_width))
        limits = rounded_rows(decimals, *angles)
        restraints = tuple(
            DihedralRestraint(WRITTEN, names.atoms(atoms), None, None, target, lower, upper)
            for atoms, (target, lower, upper) in zip(data.atoms.tolist(), limits, strict=True)
        )
        return RestraintList(WRITTEN, name, self.kind, "nef", restraints)


DIHEDRAL = Dihedral(
    Dihedrals,
    "°",
    Wording("dihedral", "dihedrals", "dihedral-angle restraints", "Dihedral angles"),
    VIOLATIONS,
    informs_within_residue=False,
)
