"""Measurements whose forward model is a user's function. Each data set has a unit of its own."""

from typing import TYPE_CHECKING, Any

from ensemblage.datatypes.base import DataType, Row, Wording
from ensemblage.exceptions import InputError
from ensemblage.model.observations import Custom, Problem
from ensemblage.molecule.molecule import Molecule

if TYPE_CHECKING:
    from ensemblage.model.term import Likelihood


class UserDefined(DataType):
    def likelihoods(
        self, datasets: list[Custom], molecule: Molecule, outliers: bool
    ) -> list["Likelihood"]:
        from ensemblage.model.custom import Forward

        found: list[Likelihood] = []
        for data in datasets:
            if data.kernel is None:
                raise InputError(f"{data.name}: a result does not store its forward function")
            found.append(Forward(data, data.kernel, data.model, data.sigma_range))
        return found

    def unit_of(self, data: Custom) -> str:
        return data.unit

    def describe(self, data: Custom, problem: Problem) -> dict[str, Any]:
        return {"model": data.model, "read": len(data), "unit": data.unit}

    def methods_clause(self, row: Row) -> str:
        return f"{row['name']} had {row['model']} errors about a user-written model"

    def sigma_unit(self, row: Row) -> str:
        return "ln value" if row["model"] == "lognormal" else row["unit"]


CUSTOM = UserDefined(
    Custom,
    "",
    Wording("measurement", "further measurements", "further measurements", "Other measurements"),
    predicts_random_chains=False,
)
