"""Inferred Karplus curves and tensors against direct fits to the deposited model 1d3z."""

from collections import defaultdict

import numpy as np
import pytest
from model.likelihood_checks import Fixed

from ensemblage.formats.nmr.read import read_files
from ensemblage.model.observations import Couplings, DipolarCouplings
from ensemblage.model.tensors import tensors
from ensemblage.molecule.measure import dihedrals, unit
from ensemblage.molecule.names import select_atoms
from ensemblage.simulation.truth import read_truth

BACKBONE = ({"N", "H"}, {"C", "H"}, {"CA", "HA"}, {"C", "N"}, {"C", "CA"})


@pytest.fixture(scope="module")
def truth(data):
    return read_truth(data / "nmr/ubq_1d3z/nmr_1d3z.pdb.gz")


@pytest.fixture(scope="module")
def lists(data):
    return read_files([data / "nmr/ubq_1d3z/1d3z.mr.gz"]).lists


def columns(molecule, restraints):
    """Return the fields of a data set, from the restraints that name single atoms."""
    atoms, values = [], []
    for restraint in restraints:
        ends = [select_atoms(molecule, p.number - 1, p.name, "xplor") for (p,) in restraint.atoms]
        if all(end and len(end.atoms) == 1 for end in ends):
            atoms.append([end.atoms[0] for end in ends])
            values.append(restraint.value)
    return np.array(atoms, np.int32), np.array(values)


def unlabelled(values):
    return "", ("",) * len(values), np.ones(len(values))


@pytest.mark.parametrize("index", range(6))
def test_karplus_curves(truth, lists, index):
    found = [each for each in lists if each.kind == "j_coupling"][index]
    atoms, values = columns(truth.molecule, found.restraints)
    fixed = Fixed(truth.molecule, truth.points, Couplings(*unlabelled(values), atoms, values))
    draws = fixed.sample(100)
    phase = found.karplus[3]  # The file's own, which the likelihood was not told.
    turn = fixed.likelihood.phase(draws) - phase
    assert np.mean(turn % 180 == 0) > 0.99
    assert np.mean(turn % 360 == 0) > 0.8  # Where B is small, the data hardly settle its sign.
    design = np.vander(np.cos(dihedrals(truth.points, atoms) + np.radians(phase)), 3)
    direct, (squares,), *_ = np.linalg.lstsq(design, values)
    (report,) = fixed.likelihood.report(draws)
    for name, value in zip("ABC", direct, strict=True):
        assert report[name].mean() == pytest.approx(value, abs=report[name].std())
        assert report[name].std() < 0.45
    assert report["sigma"].mean() == pytest.approx(np.sqrt(squares / (len(values) - 3)), rel=0.1)


@pytest.mark.parametrize("index", range(2))
def test_alignment_tensors(truth, lists, index):
    media = defaultdict(list)
    for found in lists:
        media[found.medium] += found.restraints if found.medium else ()
    atoms, values = columns(truth.molecule, [each for each in media.values() if each][index])
    names = [set(pair) for pair in np.array(truth.molecule.atom_names)[atoms]]
    masks = [np.equal(names, pair) for pair in BACKBONE]
    sets = [DipolarCouplings(*unlabelled(values[m]), "", atoms[m], values[m]) for m in masks]
    fixed = Fixed(truth.molecule, truth.points, *sets)
    draws = fixed.sample(100)
    tensor, reports = tensors(draws).mean(axis=0), fixed.likelihood.report(draws)
    fixed.energy()
    q_factors = fixed.likelihood.q_factors(fixed.predicted).mean(axis=1)
    for each, report, q_factor in zip(sets, reports, q_factors, strict=True):
        x, y, z = unit(np.diff(truth.points[each.atoms], axis=1)[:, 0]).T
        design = np.column_stack([x * x - z * z, y * y - z * z, 2 * x * y, 2 * x * z, 2 * y * z])
        (xx, yy, xy, xz, yz), (squares,), *_ = np.linalg.lstsq(design, each.value)
        direct = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, -xx - yy]])
        inferred = tensor * np.mean(report.get("scale", 1))
        assert np.linalg.norm(inferred - direct) < 0.1 * np.linalg.norm(direct)
        assert q_factor == pytest.approx(np.sqrt(squares / (each.value @ each.value)), abs=0.025)
