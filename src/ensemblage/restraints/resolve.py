"""Match every restraint of a list to the molecule, and account for those that fail."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import sqrt
from statistics import fmean
from typing import Any

import numpy as np

from ensemblage.formats.nmr.limits import MOST_ATOM_PAIRS, require_at_most
from ensemblage.formats.nmr.records import (
    CouplingRestraint,
    DihedralRestraint,
    DipolarRestraint,
    DistanceRestraint,
    Restraint,
    Selection,
    ValueRestraint,
)
from ensemblage.model.sequence_separation import RANGES, range_classes
from ensemblage.restraints.covalent_links import declared_residues
from ensemblage.restraints.input_log import InputLog, UnmatchedError, UnusableError
from ensemblage.restraints.list_conventions import renumbered
from ensemblage.restraints.matching import Matcher
from ensemblage.restraints.points import Pairs
from ensemblage.restraints.resolved import ResolvedRestraint
from ensemblage.restraints.torsions import Bonding, angle_range
from ensemblage.restraints.unmatched import Mismatch
from ensemblage.text import listed

_BACKBONE: dict[tuple[str | None, ...], tuple[str, int]] = {
    ("C", "N", "CA", "C"): ("PHI", 0),
    ("N", "CA", "C", "N"): ("PSI", 3),
}
_OPEN_LIMIT = 3.0  # An RDC's error, in root mean squares of its list, beyond which it is no value.
_OPEN_ERROR = 50.0  # Hz. So is one beyond this, however strong the alignment.


def resolve_list(
    matcher: Matcher, bonding: Bonding, input_log: InputLog
) -> tuple[list[ResolvedRestraint], list[Mismatch]]:
    """Return a list's entries, and its restraints that name what the molecule lacks."""
    reading, name = matcher.reading, matcher.reading.name
    translator = _Translator(matcher, bonding)
    entries: list[ResolvedRestraint] = []
    faults = []
    for restraint in reading.restraints:
        try:
            found = translator.entries(restraint)
            entries += found
            input_log.pairs += sum(len(entry.points) for entry in found)
            require_at_most(input_log.pairs, MOST_ATOM_PAIRS, "pairs of atoms", restraint.source)
        except UnusableError as reason:
            input_log.skip(name, restraint.source, str(reason))
        except UnmatchedError as reason:
            faults.append(Mismatch(restraint.source, reason.with_traceback(None)))
    if matcher.empty_parts:
        input_log.notes.append(
            f"{name}: no atom matches {listed(map(str, matcher.empty_parts))}; the rest of those "
            "selections is used."
        )
    return entries, faults


@lru_cache(maxsize=16384)
def _text(selection: Selection) -> str:
    return "/".join(map(str, selection[:3])) + "/…" * (len(selection) > 3)


def _description(restraint: Restraint) -> str:
    if isinstance(restraint, DistanceRestraint):
        others = len(restraint.alternatives) - 1
        return " – ".join(map(_text, restraint.alternatives[0])) + f" or {others} more" * bool(
            others
        )
    if isinstance(restraint, DihedralRestraint) and restraint.residue:
        return f"{restraint.residue} {restraint.angle}"
    return " – ".join(map(_text, restraint.atoms))


class _Translator:
    def __init__(self, matcher: Matcher, bonding: Bonding) -> None:
        self.matcher, self.bonding, self.reading = matcher, bonding, matcher.reading
        restraints, layout = self.reading.restraints, matcher.layout
        peaks = [each for each in restraints if isinstance(each, DistanceRestraint)]
        # Volumes and heights have different scales, so a list uses the one that it has more of.
        self.volumes = sum(bool(p.volume) - bool(p.height) for p in peaks) >= 0
        squares = [each.value**2 for each in restraints if isinstance(each, DipolarRestraint)]
        self.largest_error = min(_OPEN_LIMIT * sqrt(fmean(squares or [0])), _OPEN_ERROR)
        self.wanted = {
            matcher.index.get(index)
            for span in self.reading.choices.residues or ()
            for index in declared_residues(layout, span, f"residues of [data.{self.reading.name}]")
        }

    def entries(self, restraint: Restraint) -> list[ResolvedRestraint]:
        values = self._values(restraint)
        copies = [points for points in self._points(restraint) if self._is_selected(points)]
        if not copies:
            raise UnusableError("they lie outside the project file's selection")
        kind, name, text = self.reading.found.kind, self.reading.name, _description(restraint)
        # Copies that the file did not write out were not read, and so cannot count as merged.
        return [
            ResolvedRestraint(
                kind, name, restraint.source, text, points, values, read=(name,) * (index == 0)
            )
            for index, points in enumerate(copies)
        ]

    def _values(self, restraint: Restraint) -> tuple[Any, ...]:
        match restraint:
            case DistanceRestraint() if self.reading.found.origin == "peaks":
                intensity = restraint.volume if self.volumes else restraint.height
                if not intensity:
                    raise UnusableError(f"they lack a {'volume' if self.volumes else 'height'}")
                return intensity, None, None
            case DistanceRestraint():
                if not (restraint.target or restraint.lower or restraint.upper):
                    raise UnusableError("a lower limit of zero says nothing")
                return restraint.target, restraint.lower, restraint.upper
            case DihedralRestraint():
                centre, half_width = angle_range(restraint)
                if half_width >= 180:
                    raise UnusableError("they allow every angle")
                return centre, half_width
            case CouplingRestraint() | ValueRestraint():
                return (restraint.value,)
            case DipolarRestraint():
                if (restraint.error or 0) > self.largest_error:
                    raise UnusableError("their huge errors make them limits, not measurements")
                return restraint.value, restraint.scale

    def _points(self, restraint: Restraint) -> Iterator[Pairs]:
        if isinstance(restraint, DistanceRestraint):
            yield from self.matcher.pairs(restraint)
        elif isinstance(restraint, DihedralRestraint) and restraint.residue:
            for residue in self.matcher.residues(restraint.residue):
                yield (self.bonding.named_torsion(residue, restraint.angle or ""),)
        elif isinstance(restraint, ValueRestraint):
            yield from ((path,) for path in self.matcher.paths(restraint.atoms))
        else:
            self._refuse_beyond_ends(restraint.atoms)
            for path in self.matcher.paths(restraint.atoms):
                nuclei = isinstance(restraint, CouplingRestraint) and len(path) == 2
                # Over three residues or more it is meant, as a virtual dihedral of Cα atoms is.
                local = len(set(map(self.matcher.points.residue, path))) < 3
                if len(path) == 4 and local and not self.bonding.is_path(path):
                    raise UnusableError("their four atoms do not run along bonds")
                yield (self.bonding.three_bonds(*path) if nuclei else path,)

    def _refuse_beyond_ends(self, atoms: Sequence[Selection]) -> None:
        """Converters write φ of the first residue and ψ of the last with a neighbour made up."""
        path = [selection[0] for selection in atoms]
        angle, outer = _BACKBONE.get(tuple(each.name for each in path), ("", 0))
        if angle and not self.matcher.layout.find_any(
            renumbered(path[outer], self.reading.choices)
        ):
            for residue in self.matcher.residues(path[1]):
                self.bonding.named_torsion(residue, angle)

    def _is_selected(self, points: Pairs) -> bool:
        choices = self.reading.choices
        if choices.residues is None and choices.ranges is None:
            return True
        residues = np.array([[self.matcher.points.residue(p) for p in each] for each in points])
        if choices.residues is not None and not self.wanted.issuperset(residues.ravel().tolist()):
            return False
        if choices.ranges is None or self.reading.found.kind != "distance":
            return True
        (index,) = range_classes(self.matcher.molecule, residues, np.array([0, len(residues)]))
        return RANGES[index] in choices.ranges
