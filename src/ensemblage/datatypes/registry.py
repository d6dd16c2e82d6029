"""The one list of data types, in the order in which results name them."""

from collections.abc import Iterable, Iterator

from ensemblage.datatypes.base import DataType, Row, ViolationScale
from ensemblage.datatypes.custom import CUSTOM
from ensemblage.datatypes.dihedral import DIHEDRAL
from ensemblage.datatypes.distance import DISTANCE
from ensemblage.datatypes.j_coupling import J_COUPLING
from ensemblage.datatypes.pcs import PCS
from ensemblage.datatypes.rdc import RDC
from ensemblage.exceptions import InputError
from ensemblage.text import listed

DATA_TYPES: dict[str, DataType] = {
    each.kind: each for each in (DISTANCE, DIHEDRAL, J_COUPLING, RDC, PCS, CUSTOM)
}


def data_type(kind: str) -> DataType:
    if kind not in DATA_TYPES:
        raise InputError(f"this ensemblage knows no {kind!r} data, only {listed(DATA_TYPES)}")
    return DATA_TYPES[kind]


def rows_by_type(rows: Iterable[Row]) -> Iterator[tuple[DataType, list[Row]]]:
    """Group the data sets of a summary, in the order of the registry."""
    groups: dict[str, list[Row]] = {kind: [] for kind in DATA_TYPES}
    for row in rows:
        groups[data_type(row["kind"]).kind].append(row)
    return ((DATA_TYPES[kind], some) for kind, some in groups.items() if some)


def violation_scale(kind: str) -> ViolationScale:
    if (scale := data_type(kind).violations) is None:
        raise TypeError(f"{kind} data have limits, so their type needs a scale of `violations`")
    return scale


def violation_group(name: str) -> tuple[DataType, str]:
    """Return the type and the noun of a group in a summary's `violations`: a kind, or "noe"."""
    if name == "noe":
        return DISTANCE, "NOEs"
    return data_type(name), data_type(name).wording.plural
