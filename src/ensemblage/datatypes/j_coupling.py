"""Three-bond scalar couplings, on a Karplus curve for each data set."""

from typing import TYPE_CHECKING, Any

from ensemblage.datatypes.base import WRITTEN, Array, AtomNames, DataType, GrossMisses, Row, Wording
from ensemblage.formats.nmr.records import CouplingRestraint, RestraintList
from ensemblage.model.observations import Couplings, Problem
from ensemblage.molecule.molecule import Molecule

if TYPE_CHECKING:
    from ensemblage.model.term import Likelihood

_GROSS_ERROR = 2.0  # Hz


class JCoupling(DataType):
    def likelihoods(
        self, datasets: list[Couplings], molecule: Molecule, outliers: bool
    ) -> list["Likelihood"]:
        from ensemblage.model.couplings import Karplus

        return [Karplus(data, molecule, outliers=outliers) for data in datasets]

    def gross_misses(self, data: Couplings, calculated: Array, misfit: Array) -> GrossMisses:
        return GrossMisses("scalar couplings", f"{_GROSS_ERROR:g} Hz", misfit > _GROSS_ERROR)

    def describe(self, data: Couplings, problem: Problem) -> dict[str, Any]:
        return {"model": "Karplus"}

    def methods_clause(self, row: Row) -> str:
        return "scalar couplings had Gaussian errors about inferred Karplus curves"

    def nef_list(
        self, data: Couplings, name: str, names: AtomNames, decimals: int
    ) -> RestraintList:
        rows = zip(data.atoms.tolist(), data.value.round(decimals).tolist(), strict=True)
        restraints = tuple(CouplingRestraint(WRITTEN, names.atoms(a), value) for a, value in rows)
        return RestraintList(WRITTEN, name, self.kind, "nef", restraints, None, "parabolic")


J_COUPLING = JCoupling(
    Couplings,
    "Hz",
    Wording("J coupling", "J couplings", "three-bond scalar couplings", "Scalar couplings"),
    nef_caveat="NEF 1.1 has no list for scalar couplings, so they are in frames that only "
    "ensemblage reads; upload their original file as well.",
)
