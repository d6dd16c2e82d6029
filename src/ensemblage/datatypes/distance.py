"""Distances: NOEs as targets, intensities or limits, and other limits such as hydrogen bonds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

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
from ensemblage.formats.nmr.records import DistanceRestraint, RestraintList
from ensemblage.model.observations import Distances, Indices, Problem, Values
from ensemblage.model.sequence_separation import RANGES, point_residues, range_classes
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Molecule

if TYPE_CHECKING:
    from ensemblage.model.term import Likelihood

VIOLATIONS = ViolationScale(bins=(0.1, 0.2, 0.5), suspect=(0.1, 0.5), decimals=2)
"""In Å. The bins are the wwPDB's."""

_GROSS_ERROR = 0.4  # Relative. Measured distances scatter by about half of this.
_CLAUSES = {
    "target": "NOE target distances had lognormal errors and an inferred calibration",
    "intensity": "NOE intensities had lognormal errors and an inferred calibration",
    "bounds": "NOE limits had a flat top and lognormal shoulders",
    "link": "other distance limits had a flat top and lognormal shoulders",
}
_RANGE_ROWS = {
    "intra-residue": "NOEs, intra-residue",
    "sequential": "NOEs, sequential (i to i + 1)",
    "medium": "NOEs, medium range (i to i + 2, 3, 4)",
    "long": "NOEs, long range (i to i + 5 and beyond)",
    "inter-chain": "NOEs, between chains",
}
_NEF_ORIGINS = {
    "hydrogen bonds": "hbond",
    "disulfides": "disulfide_bond",
    "metal sites": "metal_coordination",
}


def noe_sets(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["kind"] == Distances.kind and row["model"] != "link"]


class Distance(DataType):
    def dataset(self, matched: MatchedSet) -> Distances:
        name, labels, weight, pairs, starts, values, model = matched
        return Distances(name, labels, weight, model, pairs, starts, *values)  # type: ignore[arg-type]

    def likelihoods(
        self, datasets: list[Distances], molecule: Molecule, outliers: bool
    ) -> list["Likelihood"]:
        """They are plain whatever `outliers` says, so that a potential can take their place."""
        from ensemblage.model.distances import Bounded, Lognormal

        return [Lognormal(data) if data.is_measured else Bounded(data) for data in datasets]

    def observed(self, data: Distances) -> tuple[Values, Values, Values]:
        return data.target, data.lower, data.upper

    def trend_variable(self, data: Distances, calculated: Array) -> tuple[Array | None, str]:
        return np.log(calculated) if data.is_measured else None, "distance"

    def ranges(self, data: Distances, problem: Problem) -> Indices:
        residues = point_residues(problem.molecule, problem.sites)[data.pairs]
        return range_classes(problem.molecule, residues, data.starts)

    def gross_misses(self, data: Distances, calculated: Array, misfit: Array) -> GrossMisses:
        if data.has_limits:
            noun = "other distance limits" if data.model == "link" else "NOEs"
            return GrossMisses(noun, f"{VIOLATIONS.bins[-1]:g} Å", misfit > VIOLATIONS.bins[-1])
        noun = "NOE intensities" if data.model == "intensity" else "measured NOE distances"
        missed = misfit > _GROSS_ERROR * calculated
        return GrossMisses(noun, f"{_GROSS_ERROR:.0%} in distance", missed)

    def drawn_atoms(
        self, data: Distances, atom_of: NDArray[np.intp], model: Array
    ) -> NDArray[np.intp]:
        """An ambiguous restraint is drawn by its shortest pair."""
        pairs = atom_of[data.pairs]
        owners = np.repeat(np.arange(len(data)), np.diff(data.starts))
        return pairs[np.lexsort([lengths(model, pairs), owners])[data.starts[:-1]]]

    def describe(self, data: Distances, problem: Problem) -> dict[str, Any]:
        counts = np.bincount(self.ranges(data, problem), minlength=len(RANGES)).tolist()
        return {"model": data.model, "ranges": dict(zip(RANGES, counts, strict=True))}

    def methods_clause(self, row: Row) -> str:
        return _CLAUSES[row["model"]]

    def methods_counts(self, rows: Sequence[Row]) -> dict[str, int]:
        links = {f"distances for {r['name']}": r["count"] for r in rows if r["model"] == "link"}
        return super().methods_counts(noe_sets(rows)) | links

    def table_counts(self, rows: Sequence[Row], problem: Problem) -> Iterator[tuple[str, int]]:
        if noes := noe_sets(rows):
            yield from super().table_counts(noes, problem)
            for key, name in _RANGE_ROWS.items():
                count = sum(row["ranges"][key] for row in noes)
                if count or key != "inter-chain":
                    yield name, count
        for row in rows:
            if row["model"] == "link":
                yield f"Distances for {row['name']}", row["count"]

    def sigma_unit(self, row: Row) -> str:
        return "ln intensity" if row["model"] == "intensity" else "ln distance"

    def sigma_floor(self, row: Row) -> float | None:
        from ensemblage.model.distances import BOUNDS_SIGMA_RANGE
        from ensemblage.model.outliers import LIMITS_SIGMA_RANGE

        if row["model"] not in ("bounds", "link"):
            return None
        return (LIMITS_SIGMA_RANGE if "outlier_share" in row else BOUNDS_SIGMA_RANGE)[0]

    def is_measured(self, row: Row) -> bool:
        """Intensities are not in the unit of the calculated distances."""
        return bool(row["model"] == "target")

    def nef_list(
        self, data: Distances, name: str, names: AtomNames, decimals: int
    ) -> RestraintList:
        target, potential = data.target, "log-harmonic"
        if data.model != "target":
            target, potential = np.full(len(data), np.nan), "undefined"
        groups = np.split(data.pairs, data.starts[1:-1])
        limits = rounded_rows(decimals, target, data.lower, data.upper)
        restraints = tuple(
            DistanceRestraint(WRITTEN, names.alternatives(pairs.tolist()), value, lower, upper)
            for pairs, (value, lower, upper) in zip(groups, limits, strict=True)
        )
        origin = _NEF_ORIGINS.get(data.name, "unknown") if data.model == "link" else "noe"
        return RestraintList(WRITTEN, name, self.kind, "nef", restraints, origin, potential)


DISTANCE = Distance(
    Distances,
    "Å",
    Wording("NOE", "distances", "NOE distance restraints", "NOE distances"),
    VIOLATIONS,
    informs_within_residue=False,
)
