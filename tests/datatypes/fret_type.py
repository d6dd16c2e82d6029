"""A toy data type, whole in one module: FRET efficiencies between two atoms, in per cent."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from ensemblage.datatypes.base import DataType, Wording
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.fields import stem
from ensemblage.formats.nmr.records import AtomPattern, RestraintList, Source, ValueRestraint
from ensemblage.model.observations import Indices, Measurements, Values

FORSTER_RADIUS = 8.0  # Å
SIGMA_RANGE = (1.0, 30.0)  # Per cent.


@dataclass(frozen=True, eq=False)
class Efficiencies(Measurements):
    kind: ClassVar[str] = "fret"
    atoms: Indices
    value: Values


def efficiency(points):
    squared = 0.0
    for axis in range(3):
        squared += (points[0, axis] - points[1, axis]) ** 2
    return 100 / (1 + (squared / FORSTER_RADIUS**2) ** 3)


@cache
def _kernel():
    from ensemblage.model.custom import compile_forward

    return compile_forward(efficiency, "normal")[1]


class Fret(DataType):
    def read(self, text, file):
        """Each line has two residue numbers, and the efficiency between their Cα atoms."""
        restraints = []
        for number, line in enumerate(text.splitlines(), 1):
            source = Source(file, number)
            try:
                first, second, value = line.split()
                atoms = tuple((AtomPattern(number=int(n), name="CA"),) for n in (first, second))
                restraints.append(ValueRestraint(source, atoms, float(value)))
            except ValueError:
                raise InputError(f"{source}: expected two residues and an efficiency") from None
        return (RestraintList(Source(file), stem(file), self.kind, "iupac", tuple(restraints)),)

    def likelihoods(self, datasets, molecule, outliers):
        from ensemblage.model.custom import Forward

        return [Forward(data, _kernel(), "normal", SIGMA_RANGE) for data in datasets]

    def describe(self, data, problem):
        return {"model": "Förster"}

    def methods_clause(self, row):
        return "FRET efficiencies had Gaussian errors about Förster's equation"


FRET = Fret(
    Efficiencies,
    "%",
    Wording("efficiency", "efficiencies", "FRET efficiencies", "FRET measurements"),
    suffixes=(".fret",),
)
