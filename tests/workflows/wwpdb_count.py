"""Violations from a NEF file and coordinates, read as the wwPDB reads them, without ensemblage."""

import re
from itertools import groupby, product

import gemmi
import numpy as np
import pynmrstar

BINS = {"distance": [0.1, 0.2, 0.5], "dihedral": [1, 10, 20]}


def read_places(path):
    """Return {(chain, number): {atom name: (models, 3)}}."""
    places = {}
    for model in gemmi.read_structure(str(path)):
        for site in model.all():
            residue = places.setdefault((site.chain.name, str(site.residue.seqid)), {})
            residue.setdefault(site.atom.name, []).append(site.atom.pos.tolist())
    return places


def _atoms(places, chain, number, name):
    """x is the first of its pair in every model."""
    names = sorted(places[chain, number])
    pattern = name.replace("%", r"\d+")
    found = [each for each in names if re.fullmatch(re.sub("[xy]", r"\\d", pattern), each)]
    if letter := re.search("[xy]", name):
        digit = sorted({each[letter.start()] for each in found})["xy".index(letter[0])]
        found = [each for each in found if each[letter.start()] == digit]
    assert found, name
    return [np.array(places[chain, number][each]) for each in found]


def _restraints(nef, places, kind, ends):
    """Yield each restraint's target, lower and upper limit, and its combinations of atoms."""
    tags = ["restraint_id", "target_value", "lower_limit", "upper_limit"]
    tags += [f"{t}_{i}" for i in ends for t in ("chain_code", "sequence_code", "atom_name")]
    for loop in pynmrstar.Entry.from_file(str(nef)).get_loops_by_category(f"nef_{kind}_restraint"):
        for (_, *numbers), rows in groupby(loop.get_tag(tags), lambda row: row[:4]):
            groups = [[_atoms(places, *row[3 * i + 1 : 3 * i + 4]) for i in ends] for row in rows]
            numbers = [np.nan if each == "." else float(each) for each in numbers]
            yield *numbers, [atoms for row in groups for atoms in product(*row)]


def distance_violations(nef, places):
    """Return (restraints, models), in Å."""
    found = []
    for target, lower, upper, pairs in _restraints(nef, places, "distance", (1, 2)):
        if np.isnan([lower, upper]).all():
            lower = upper = target
        length = sum(np.linalg.norm(a - b, axis=1) ** -6 for a, b in pairs) ** (-1 / 6)
        found.append(np.nanmax([lower - length, length - upper, 0 * length], axis=0))
    return np.round(found, 2)


def dihedral_violations(nef, places):
    """Return (restraints, models), in degrees."""
    found = []
    for _, lower, upper, (atoms,) in _restraints(nef, places, "dihedral", (1, 2, 3, 4)):
        corners = ([gemmi.Position(*each) for each in model] for model in zip(*atoms, strict=True))
        past = (np.degrees([gemmi.calculate_dihedral(*each) for each in corners]) - lower) % 360
        found.append(np.minimum(past - (upper - lower), 360 - past).clip(0))
    return np.round(found, 2)


def per_model(violations, kind):
    """Count the small, medium and large ones."""
    over = [(violations > edge).sum() for edge in BINS[kind]]
    return (-np.diff([*over, 0]) / violations.shape[1]).tolist()
