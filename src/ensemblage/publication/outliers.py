"""The probable outliers of summary.json, by kind of data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ensemblage.datatypes.registry import rows_by_type


class Outliers(NamedTuple):
    noun: str
    """For one restraint of the kind."""
    candidates: int
    """How many restraints could have been outliers."""
    found: list[Mapping[str, Any]]


def outliers_by_kind(summary: Mapping[str, Any]) -> list[Outliers]:
    """Leave out the kinds that the calculation did not allow to be outliers."""
    kinds = []
    for datatype, datasets in rows_by_type(summary["datasets"]):
        kind, noun = datatype.kind, datatype.wording.singular
        rows = [row for row in datasets if "outlier_share" in row]
        # Stored results that give no kind had outliers only among their distances.
        found = [o for o in summary.get("outliers", ()) if o.get("kind", "distance") == kind]
        kinds += [Outliers(noun, sum(row["count"] for row in rows), found)] * bool(rows)
    return kinds


def count_outliers(kinds: list[Outliers]) -> str:
    """For example "3 of 1,608 NOEs, 11 of 129 dihedrals"."""
    return ", ".join(f"{len(each.found):,} of {each.candidates:,} {each.noun}s" for each in kinds)
