"""What the rest of the package asks of a type of data.

The defaults suit measured values that each depend on a few atoms: a data set with the fields
`atoms` and `value`, such as scalar couplings. A type imports its likelihood inside `likelihoods`,
since `check` reads files without Numba, which takes longer to import than they do to read.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ensemblage.formats.nmr.records import RestraintList, Selection, Source
from ensemblage.model.observations import Indices, Measurements, Problem, Values
from ensemblage.molecule.molecule import Molecule

if TYPE_CHECKING:
    from ensemblage.model.term import Likelihood

Row = Mapping[str, Any]
"""A data set's entry in summary.json, from which a finished result is described."""
Array = NDArray[np.floating]

WRITTEN = Source("result")
"""The source of records that are made to be written."""


class Wording(NamedTuple):
    """What the restraints of a type are called."""

    singular: str
    """As in "each RDC could be an outlier"."""
    plural: str
    """The short form, for the report and the terminal."""
    in_methods: str
    """As in "from 68 residual dipolar couplings"."""
    in_table: str
    """The row of the statistics table that counts them."""
    footnote: str = ""
    """What the table must explain whenever it has such data."""


class ViolationScale(NamedTuple):
    """How violations of limits are judged, in the unit of their type."""

    bins: tuple[float, float, float]
    """Where small, medium and large violations begin."""
    suspect: tuple[float, float]
    """The mean, and the largest in any model, beyond which the report lists a restraint."""
    decimals: int


class MatchedSet(NamedTuple):
    """The restraints that will form one data set, once matched to the molecule."""

    name: str
    labels: tuple[str, ...]
    weight: Values
    points: Indices
    """Rows of atoms: one for each restraint, or several if it is ambiguous."""
    starts: Indices
    """Each restraint's first row, and then the number of rows."""
    values: Values
    """(numbers of a record, restraints), with NaN where the file gives none."""
    model: str
    """The error model of distances, or the medium of RDCs."""


class GrossMisses(NamedTuple):
    """The restraints that models miss by more than any error could excuse."""

    noun: str
    limit: str
    missed: NDArray[np.bool_]
    """(restraints, models)."""


class AtomNames(Protocol):
    """Turns indices into the selections of a file that is being written."""

    def atoms(self, atoms: Sequence[int]) -> tuple[Selection, ...]: ...

    def alternatives(self, pairs: list[list[int]]) -> tuple[tuple[Selection, Selection], ...]: ...


@dataclass(frozen=True)
class DataType(ABC):
    """A forward model and an error model, with all that is needed to read and report their data."""

    measurements: type[Measurements]
    """The class of its data sets. result.npz stores their fields, and `kind` names the type."""
    unit: str
    wording: Wording
    violations: ViolationScale | None = None
    """For data that can have limits."""
    suffixes: tuple[str, ...] = ()
    """The endings of the files that `read` takes. A new type is never guessed from content."""
    orients: bool = False
    """Whether its data relate all parts of the molecule to one frame, as a tensor does."""
    has_site: bool = False
    """Whether it infers something in the frame of the models, which `in_frame` then reports."""
    informs_within_residue: bool = True
    """Whether a restraint on the atoms of a single residue tells of the backbone."""
    predicts_random_chains: bool = True
    """Whether its forward model holds for any conformation. If not, random chains miss it all."""
    nef_caveat: str = ""
    """What a depositor must be told if the NEF file holds such data."""

    @property
    def kind(self) -> str:
        return self.measurements.kind

    # From a file to the posterior.

    def read(self, text: str, file: str) -> tuple[RestraintList, ...]:
        """Read a file that has one of the `suffixes`. Each list becomes a data set."""
        raise NotImplementedError(f"{self.kind} data have no files of their own")

    def dataset(self, matched: MatchedSet) -> Measurements:
        name, labels, weight, atoms, _, values, _ = matched
        return self.measurements(name, labels, weight, atoms=atoms, value=values[0])  # type: ignore[call-arg]

    @abstractmethod
    def likelihoods(
        self, datasets: list[Any], molecule: Molecule, outliers: bool
    ) -> list["Likelihood"]:
        """Cover all the data sets of this type. Sets that share parameters share a likelihood."""

    # The fit of models. `calculated` and `misfit` are (restraints, models), in the type's unit.

    def unit_of(self, data: Any) -> str:
        return self.unit

    def observed(self, data: Any) -> tuple[Values, Values, Values]:
        """Return each restraint's value, lower limit and upper limit, with NaN for none."""
        none = np.full(len(data), np.nan)
        return data.value, none, none

    def comparable(self, data: Any, calculated: Array) -> Array:
        """Return calculated values in a form that can be averaged and set beside the observed."""
        return calculated

    def trend_variable(self, data: Any, calculated: Array) -> tuple[Array | None, str]:
        """Return what the errors should not depend on, if anything, and its name."""
        return calculated, "value"

    def ranges(self, data: Any, problem: Problem) -> Indices | None:
        """Return each restraint's class of separation in sequence, if the type has such classes."""
        return None

    def gross_misses(self, data: Any, calculated: Array, misfit: Array) -> GrossMisses:
        """Without a known scale of errors, a value is missed if zero would have done as well."""
        missed = misfit > np.sqrt(np.mean(data.value**2))
        return GrossMisses(self.wording.plural, "the root mean square of their set", missed)

    def drawn_atoms(self, data: Any, atom_of: NDArray[np.intp], model: Array) -> NDArray[np.intp]:
        """Choose (restraints, 2) atoms to draw a line between. `atom_of` maps points to atoms."""
        return data.atoms[:, [0, -1]].astype(np.intp)

    # summary.json, and the words that are made from it.

    @abstractmethod
    def describe(self, data: Any, problem: Problem) -> dict[str, Any]:
        """Return the `model` of a data set's row in summary.json, and any keys of its own."""

    def in_frame(
        self, data: Any, molecule: Molecule, models: Array, draws: Array
    ) -> dict[str, Any]:
        """Return more keys of the row, from `draws` (parameters, draws, models) for the models."""
        return {}

    def figures(self, row: Row) -> Iterator[tuple[str, str]]:
        """Name and write a data set's figures besides σ and Q, for the table and the terminal."""
        return iter(())

    @abstractmethod
    def methods_clause(self, row: Row) -> str:
        """State a data set's model, so as to follow "In the likelihood, "."""

    def methods_counts(self, rows: Sequence[Row]) -> dict[str, int]:
        """Count all the data sets of this type, by the nouns of the methods."""
        return {self.wording.in_methods: sum(row["count"] for row in rows)}

    def table_counts(self, rows: Sequence[Row], problem: Problem) -> Iterator[tuple[str, int]]:
        """Count them likewise by the rows of the statistics table."""
        yield self.wording.in_table, sum(row["count"] for row in rows)

    def sigma_unit(self, row: Row) -> str:
        """Return the unit of σ, or for lognormal errors "ln" and the quantity."""
        return self.unit

    def sigma_floor(self, row: Row) -> float | None:
        """Return the least σ of a set of limits, which unlike measured values can all be met."""
        return None

    def is_measured(self, row: Row) -> bool:
        """Whether calculated values should equal the observed ones, rather than meet limits."""
        return True

    # Export.

    def nef_list(
        self, data: Any, name: str, names: AtomNames, decimals: int
    ) -> RestraintList | None:
        """Return the records for the NEF writer, or None if NEF has no place for such data."""
        return None


def rounded_rows(decimals: int, *columns: Values) -> list[list[float | None]]:
    """Turn columns into the values of records, with None for NaN."""
    rows = np.column_stack(columns).round(decimals)
    return [[None if np.isnan(value) else value for value in row] for row in rows.tolist()]
