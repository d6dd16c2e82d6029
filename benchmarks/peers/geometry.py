"""Geometry of an ensemble by independent tools: cctbx's ramalyze and MolProbity's Probe.

    python -m benchmarks.peers.geometry ENSEMBLE [--residues 1-70,75-80] [--models N]
        [--ramalyze PATH]

Without --residues, the well-defined residues are taken from the summary.json beside the ensemble.
Hydrogens are used as they stand. A clash is a pair of atoms that overlap by 0.4 Å or more and form
no hydrogen bond. One with a single atom in the chosen residues counts as half, so that a whole
molecule is scored by MolProbity's rule.
"""

import argparse
import json
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gemmi
import numpy as np

CLASH = -0.4  # Å.
PROBE_FLAGS = ["-u", "-q", "-mc", "-het", "-once", "-NOVDWOUT", "-CON", "-nuclear"]
PROBE_PATTERNS = ["ogt10 not water", "ogt10"]
_BACKBONE = ("N", "CA", "C", "O", "H", "HA")


class Tools(NamedTuple):
    ramalyze: str
    probe: str


class Geometry(NamedTuple):
    """Per model: percentages of residues, and clashes per 1000 atoms."""

    favoured: np.ndarray
    outliers: np.ndarray
    clashscore: np.ndarray
    kinds: Counter
    """Clashes per 1000 atoms by the kinds of their two atoms, averaged over the models."""
    unfavoured: Counter
    """The share of the models in which each residue is not favoured."""


def add_tool_options(parser):
    parser.add_argument("--ramalyze", default="molprobity.ramalyze", help="from cctbx-base")
    parser.add_argument("--probe", default="king-probe", help="from Debian's king-probe")


def find_tools(options):
    for name in Tools._fields:
        if not shutil.which(getattr(options, name)):
            raise SystemExit(f"{getattr(options, name)} was not found; give its path with --{name}")
    return Tools(options.ramalyze, options.probe)


def numbers_in(ranges):
    """Expand ranges such as "3-9" or "A:3-9" to residue numbers."""
    spans = (re.fullmatch(r"(?:.*:)?(-?\d+)(?:-(-?\d+))?", each).groups() for each in ranges)
    return {number for low, high in spans for number in range(int(low), int(high or low) + 1)}


def well_defined(summary):
    return numbers_in(each for domain in summary["structure"]["well_defined"] for each in domain)


def _run(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def _as_pdb(models):
    structure = gemmi.Structure()
    for model in models:
        structure.add_model(model)
    structure.renumber_models()
    return structure.make_pdb_string(gemmi.PdbWriteOptions(minimal=True, cryst1_record=False))


def _ramachandran(tools, models, numbers):
    """Return per model each residue's name and rating."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "models.pdb"
        path.write_text(_as_pdb(models))
        output = _run(tools.ramalyze, str(path))
    rows = re.findall(r"^..([ \d-]{4})..(...):.*:(Favored|Allowed|OUTLIER):", output, re.MULTILINE)
    rows = [
        (name + number.strip(), rating) for number, name, rating in rows if int(number) in numbers
    ]
    if not rows:
        raise SystemExit("ramalyze rated none of the chosen residues")
    return np.array(rows).reshape(len(models), -1, 2)


def _kind(residue, name):
    if name in _BACKBONE:
        return name
    if name.startswith("HA"):
        return "HA"
    atom = residue[name][0]
    if not atom.is_hydrogen():
        return f"side-chain {atom.element.name}"
    carrier = min((a for a in residue if not a.is_hydrogen()), key=lambda a: a.pos.dist(atom.pos))
    if carrier.element.name != "C":
        return "polar H"
    protons = sum(a.is_hydrogen() and a.pos.dist(carrier.pos) < 1.3 for a in residue)
    aromatic = residue.name in ("PHE", "TYR", "TRP", "HIS") and name[1] != "B"
    return "aromatic H" if aromatic else "methyl H" if protons == 3 else "aliphatic H"


def _clashes(tools, model, numbers):
    """Return clashes per 1000 atoms by kind."""
    overlapping, bonded = set(), set()
    output = _run(tools.probe, *PROBE_FLAGS, *PROBE_PATTERNS, "-", text=_as_pdb([model]))
    for line in output.splitlines():
        _, _, contact, first, second, _, _, gap, *_ = line.split(":")
        if contact == "hb":
            bonded.add(frozenset([first, second]))
        elif contact == "bo" and float(gap) <= CLASH:
            overlapping.add(frozenset([first, second]))
    residues = {(chain.name, each.seqid.num): each for chain in model for each in chain}
    atoms = sum(len(each) for (_, number), each in residues.items() if number in numbers)
    kinds = Counter()
    for pair in overlapping - bonded:
        ends = [(residues[each[:2].strip(), int(each[2:6])], each[11:15].strip()) for each in pair]
        first, second = (residue.seqid.num for residue, _ in ends)
        apart = {0: "same residue", 1: "neighbours"}.get(abs(first - second), "further")
        label = " to ".join(sorted(_kind(*end) for end in ends)) + f" ({apart})"
        kinds[label] += ((first in numbers) + (second in numbers)) * 500 / atoms
    return kinds


def measure(tools, path, numbers, most=None):
    """Score the residues with these numbers, in all chains of the first `most` models."""
    structure = gemmi.read_structure(str(path))
    structure.remove_alternative_conformations()
    structure.remove_waters()
    models = list(structure)[:most]
    for model in models:
        if not model.has_hydrogen():
            raise SystemExit(f"{path} has no hydrogens, so its clashes cannot be counted")
        for site in model.all():
            site.atom.occ = 1  # Some depositions give 0, which Probe would skip.
    names, ratings = np.moveaxis(_ramachandran(tools, models, numbers), 2, 0)
    clashes = [_clashes(tools, model, numbers) for model in models]

    def per_model(counts):
        return Counter({key: count / len(models) for key, count in counts.items()})

    return Geometry(
        100 * (ratings == "Favored").mean(axis=1),
        100 * (ratings == "OUTLIER").mean(axis=1),
        np.array([each.total() for each in clashes]),
        per_model(sum(clashes, Counter())),
        per_model(Counter(names[ratings != "Favored"].tolist())),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ensemble", type=Path)
    parser.add_argument("--residues", type=lambda text: numbers_in(text.split(",")))
    parser.add_argument("--models", type=int, help="score only the first so many")
    add_tool_options(parser)
    options = parser.parse_args()
    summary = options.ensemble.with_name("summary.json")
    numbers = options.residues or well_defined(json.loads(summary.read_bytes()))
    found = measure(find_tools(options), options.ensemble, numbers, options.models)
    print(f"{len(numbers)} residues; first model, then the mean of {len(found.favoured)}")
    for name, values in zip(("favoured %", "outliers %", "clashscore"), found, strict=False):
        print(f"  {name}  {values[0]:6.1f} {values.mean():6.1f}")
    often = (f"{name} {share:.0%}" for name, share in found.unfavoured.most_common(8))
    print("  not favoured:", ", ".join(often))
    for kind, score in found.kinds.most_common(10):
        print(f"  {score:5.1f}  {kind}")


if __name__ == "__main__":
    main()
