"""Residual dipolar couplings, with an alignment tensor for each medium."""

from typing import TYPE_CHECKING, Any

from ensemblage.datatypes.base import WRITTEN, AtomNames, DataType, MatchedSet, Row, Wording
from ensemblage.formats.nmr.records import DipolarRestraint, RestraintList
from ensemblage.model.observations import DipolarCouplings, Problem
from ensemblage.molecule.molecule import Molecule

if TYPE_CHECKING:
    from ensemblage.model.term import Likelihood


class Rdc(DataType):
    def dataset(self, matched: MatchedSet) -> DipolarCouplings:
        name, labels, weight, atoms, _, values, medium = matched
        return DipolarCouplings(name, labels, weight, medium, atoms, values[0])

    def likelihoods(
        self, datasets: list[DipolarCouplings], molecule: Molecule, outliers: bool
    ) -> list["Likelihood"]:
        from ensemblage.model.dipolar import Alignment

        media: dict[str, list[DipolarCouplings]] = {}
        for data in datasets:
            media.setdefault(data.medium, []).append(data)
        return [Alignment(some, molecule, outliers=outliers) for some in media.values()]

    def describe(self, data: DipolarCouplings, problem: Problem) -> dict[str, Any]:
        return {"model": "tensor", "medium": data.medium}

    def methods_clause(self, row: Row) -> str:
        return "dipolar couplings had Gaussian errors about an inferred alignment tensor per medium"

    def nef_list(
        self, data: DipolarCouplings, name: str, names: AtomNames, decimals: int
    ) -> RestraintList:
        rows = zip(data.atoms.tolist(), data.value.round(decimals).tolist(), strict=True)
        restraints = tuple(DipolarRestraint(WRITTEN, names.atoms(a), value) for a, value in rows)
        return RestraintList(
            WRITTEN, name, self.kind, "nef", restraints, "measured", "parabolic", data.medium
        )


RDC = Rdc(
    DipolarCouplings,
    "Hz",
    Wording(
        "RDC",
        "RDCs",
        "residual dipolar couplings",
        "Residual dipolar couplings",
        footnote="Q is rms(error)/rms(coupling), of couplings used in the calculation.",
    ),
    orients=True,
)
