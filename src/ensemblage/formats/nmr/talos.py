"""Backbone angles that TALOS, TALOS+ or TALOS-N predicted from chemical shifts (pred.tab)."""

from collections.abc import Sequence
from dataclasses import replace
from math import pi

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import (
    AtomPattern,
    DihedralRestraint,
    Records,
    RestraintList,
    Shift,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.shifts import shift, shift_list
from ensemblage.molecule.residue_names import ONE_LETTER

# The range is this many of TALOS's standard deviations either way.
DEVIATIONS = 2.0
# In degrees. Those deviations are the spread of the database matches, often only 3-5°, whereas
# accepted predictions differ from crystal structures by about 12° (Shen and Bax 2013).
LEAST_HALF_WIDTH = 20.0
_TRUSTED = ("GOOD", "STRONG", "GENEROUS")
_DOUBTED = ("NONE", "WARN", "DYN", "BAD", "NEW", "AMBIGUOUS")
_SHIFT_COLUMNS = ["RESID", "RESNAME", "ATOMNAME", "SHIFT"]
_NEEDED = {"RESID", "RESNAME", "PHI", "PSI", "DPHI", "DPSI", "CLASS"}


def read_talos(columns: list[str], rows: Sequence[tuple[Source, list[str]]]) -> Records:
    """Return the trusted predictions of a table whose VARS line named these columns."""
    restraints, notes = [], []
    for source, words in rows:
        if not set(columns) >= _NEEDED:
            what = "chemical shifts" if "SHIFT" in columns else "rows"
            notes.append(Skipped(source, what, "this TALOS table is not the prediction, pred.tab"))
            continue
        row = dict(zip(columns, words, strict=False))
        if len(words) != len(columns) or row["CLASS"] not in _TRUSTED + _DOUBTED:
            raise InputError(f"{source}: the row does not fit the VARS line; is it truncated?")
        if row["CLASS"] in _DOUBTED:
            reason = f"TALOS classes them as {row['CLASS'].title()}"
            notes.append(Skipped(source, "predictions", reason))
            continue
        name = ONE_LETTER.get(row["RESNAME"], row["RESNAME"])
        residue = AtomPattern(None, *fields.residue_code(row["RESID"], source), name)
        for angle in ("PHI", "PSI"):
            centre = fields.number(row[angle], source, angle)
            deviation = fields.number(row[f"D{angle}"], source, f"D{angle}")
            half = max(DEVIATIONS * deviation, LEAST_HALF_WIDTH)
            dihedral = DihedralRestraint(source, (), residue, angle, centre)
            restraints.append(fields.with_range(dihedral, centre - half, centre + half))
    if not restraints:
        return replace(_shifts(columns, rows), skipped=fields.tally(notes))
    first = restraints[0].source
    # No residue has a φ near 0°.
    if all(abs(each.target or 0) <= 2 * pi for each in restraints):
        raise InputError(f"{first}: the angles seem to be in radians; TALOS writes degrees")
    found = RestraintList(
        first, fields.stem(first.file), "dihedral", "iupac", tuple(restraints), "talos"
    )
    return Records(lists=(found,), skipped=fields.tally(notes))


def _shifts(columns: list[str], rows: Sequence[tuple[Source, list[str]]]) -> Records:
    """Read TALOS's input. Its predicted and adjusted shifts have further columns."""
    if columns != _SHIFT_COLUMNS or not rows:
        return Records()

    def read(row: tuple[Source, list[str]]) -> Shift:
        source, words = row
        if len(words) != len(columns):
            raise InputError(f"{source}: the row does not fit the VARS line")
        code, letter, name, value = words
        residue = *fields.residue_code(code, source), ONE_LETTER.get(letter, letter)
        return shift(AtomPattern(None, *residue, name), value, None, assigned=False)

    file = rows[0][0].file
    return shift_list(Source(file), fields.stem(file), "iupac", rows, read)
