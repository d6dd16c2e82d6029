"""What the headings of a table file say, and how its restraints fall into lists."""

import re
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import (
    Convention,
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Kind,
    Restraint,
    RestraintList,
)

_PART = re.compile(r"^[#! \t]*restraints file \d+:\s*(\S+)", re.IGNORECASE)
_ROLES = {
    "lower": re.compile(r"lower[-_ ]?(limit|bound|distance)|\blol\b"),
    "upper": re.compile(r"upper[-_ ]?(limit|bound|distance)|\bupl\b"),
    "coupling": re.compile(
        r"(scalar|\b3?j)[-_ ]?coupling|(?<!dipolar )coupling const|hnha|\bcco\b"
    ),
    "pcs": re.compile(r"pseudo[-_ ]?contact|(?<![a-z])pcss?(?![a-z])"),
    "relaxation": re.compile(r"t1 ?[/_]? ?t2|r2 ?[/_]? ?r1|diffusion|(?<![a-z])dani(?![a-z])"),
}
_RDC = re.compile(r"dipolar|(?<![a-z])rdc")
_LOWER_NAME = re.compile(r"(?<![a-z])(lower|lol)(?![a-z])")
_KINDS: dict[type, Kind] = {
    DistanceRestraint: "distance",
    DihedralRestraint: "dihedral",
    CouplingRestraint: "j_coupling",
    DipolarRestraint: "rdc",
}


class Context(NamedTuple):
    """What has been said above a line."""

    part: str
    """The file, or within one of the PDB's concatenations the file that was deposited."""
    origin: str | None
    block: int = 0
    """Counts headings: lines with the same count have none between them."""
    section: int = 0
    """Counts XPLOR's `class` and `coefficients` statements, each of which opens a list."""
    role: str | None = None
    """What the headings call a table: "lower", "upper", "coupling", "rdc", "pcs" or
    "relaxation". It is only a claim, which `meanings.py` holds against the rows."""
    has_rows: bool = False
    """Whether a table has followed the heading that gave the role."""
    karplus: tuple[float, ...] | None = None
    centred: bool = False
    """Whether XPLOR's class has `averaging center`."""

    @classmethod
    def of_file(cls, file: str, block: int = 0) -> "Context":
        name = fields.stem(file)
        role = "lower" if _LOWER_NAME.search(name.lower()) else _role(name)
        return cls(file, fields.suggested_origin(name), block, role=role)

    def after_heading(self, heading: str) -> "Context":
        """Return the context below a comment or a line of prose."""
        if part := _PART.search(heading):
            return Context.of_file(part[1], self.block + 1)
        origin = fields.suggested_origin(heading)
        below = self._replace(origin=origin or self.origin, block=self.block + 1)
        if role := _role(heading):
            return below._replace(role=role, has_rows=False)
        return below._replace(role=None) if origin == "noe" and self.has_rows else below


def _role(words: str) -> str | None:
    roles = [role for role, pattern in _ROLES.items() if pattern.search(words.lower())]
    if not roles and _RDC.search(words.lower()):
        return "rdc"
    return roles[0] if len(roles) == 1 else None


class TableRestraint(NamedTuple):
    """A restraint in its context."""

    context: Context
    restraint: Restraint
    convention: Convention
    tensor: str = ""


def assemble(entries: list[TableRestraint]) -> tuple[RestraintList, ...]:
    """Sort a file's restraints into lists."""
    groups: dict[tuple[str, int, Kind, Convention, str, str], list[TableRestraint]] = {}
    for entry in entries:
        context, restraint = entry.context, entry.restraint
        kind = _KINDS[type(restraint)]
        # Classes of RDCs that share an axis residue share its tensor.
        section = 0 if kind in ("rdc", "dihedral") else context.section
        key = (context.part, section, kind, entry.convention, entry.tensor, _bucket(entry))
        groups.setdefault(key, []).append(entry)
    lists = []
    sizes = Counter(key[0] for key in groups)
    for (part, _, kind, convention, tensor, bucket), members in groups.items():
        origin = None
        if bucket in (*fields.LINK_ORIGINS, "peaks"):
            origin = bucket
        elif kind == "distance" and not bucket:
            origin = "noe" if any(entry.context.origin == "noe" for entry in members) else None
        series = _series(members) if kind in ("rdc", "j_coupling") else [members]
        for count, run in enumerate(series, 1):
            stem, label = fields.stem(part), bucket or origin or kind
            words = [stem, "" if sizes[part] == 1 or label in stem.lower() else label, tensor]
            name = "_".join(filter(None, [*words, str(count) if len(series) > 1 else ""]))
            lists.append(
                RestraintList(
                    run[0].restraint.source,
                    name,
                    kind,
                    convention,
                    tuple(entry.restraint for entry in run),
                    origin,
                    medium=name if kind == "rdc" else None,
                    karplus=run[0].context.karplus if kind == "j_coupling" else None,
                    centred=run[0].context.centred,
                )
            )
    return tuple(sorted(lists, key=lambda each: each.source.line or 0))


def _bucket(entry: TableRestraint) -> str:
    restraint, origin = entry.restraint, entry.context.origin
    if not isinstance(restraint, DistanceRestraint):
        return ""
    if restraint.upper is None:
        return "peaks" if restraint.lower is None and restraint.target is None else "lower"
    # A heading has no end, so other distances may follow the hydrogen bonds that it announced.
    is_link = origin in fields.LINK_ORIGINS and not fields.is_proton_pair(restraint)
    return origin if origin and is_link and restraint.upper <= fields.LONGEST_LINK else ""


def _series(entries: list[TableRestraint]) -> list[list[TableRestraint]]:
    """Split couplings at a heading below which the same atoms come with other values.

    That is another medium or another kind of coupling, though the file may not say so in any way
    that a program can read.
    """
    series: list[list[TableRestraint]] = [[]]
    seen: dict[object, float] = {}
    for _, grouped in groupby(entries, key=lambda entry: entry.context.block):
        block = list(grouped)
        values = {
            frozenset(coupling.atoms): coupling.value
            for entry in block
            if isinstance(coupling := entry.restraint, CouplingRestraint | DipolarRestraint)
        }
        changed = sum(seen.get(atoms, value) != value for atoms, value in values.items())
        if 2 * changed > len(values):
            series.append([])
            seen = {}
        series[-1].extend(block)
        seen.update(values.items())
    return series
