"""Hydrogen bonds and packing, on shaken helices in which both are at work."""

from itertools import combinations

import numpy as np
import pytest
from model.likelihood_checks import check_gradient, energy, points_of
from systems import chains, joint_values, targets

from ensemblage.lanes.types import LANES
from ensemblage.model import hydrogen_bonds, packing
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.sequence_separation import restrained_residues
from ensemblage.model.workspace import CONTACTS, FIRST_LOCAL, WITH_GRADIENT
from ensemblage.molecule.measure import unit
from ensemblage.molecule.tree import build_tree

MOLECULE = chains("ALVEFIKMLWAYTPL")
ALL = np.ones(len(MOLECULE.residues), bool)
SOME = np.isin(np.arange(len(ALL)), [*range(2, 7), *range(8, 12)])


def helices(prior, held, shake=0.15):
    tree = build_tree(MOLECULE)
    batch = Batch(Posterior(Problem(MOLECULE, ()), tree, [prior(MOLECULE, held)], []))
    noise = np.random.default_rng(0).normal(0, shake, (tree.size, LANES))
    batch.workspace.state[: tree.size] = joint_values(MOLECULE, tree)[:, None] + noise
    batch.evaluate()
    return batch


def ramp(value, ends):
    x = np.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1)
    return 3 * x**2 - 2 * x**3


def bond_energy(points, held):
    residues = [(i, atoms) for i, atoms in enumerate(MOLECULE.residue_atoms) if held[i]]
    total = 0
    for i, donor in ((i, atoms) for i, atoms in residues if "H" in atoms):
        proton, bonded = points[donor["H"]], 0
        for j, acceptor in residues:
            if abs(i - j) >= hydrogen_bonds._NEAREST_PARTNER:
                oxygen = points[acceptor["O"]]
                aim = unit(proton - points[donor["N"]]) @ unit(oxygen - proton)
                lean = unit(oxygen - points[acceptor["C"]]) @ unit(proton - oxygen)
                bonded += (
                    ramp(np.linalg.norm(oxygen - proton), hydrogen_bonds.REACH)
                    * ramp(aim, hydrogen_bonds.DONOR_COSINES)
                    * ramp(lean, hydrogen_bonds.ACCEPTOR_COSINES)
                )
        total += hydrogen_bonds.PRICE * max(1 - bonded, 0) ** 2
    return total


def packing_energy(points, held):
    sites = [
        (index, points[MOLECULE.atom_index(index, name)])
        for index in np.flatnonzero(held)
        for name in packing.SITES.get(MOLECULE.residues[index].name, ())
    ]
    contacts = sum(
        ramp(np.square(first - second).sum(), np.square(packing.WELL[::-1]))
        for (i, first), (j, second) in combinations(sites, 2)
        if j - i >= 2
    )
    return packing.DEPTH * (packing._MOST_PAIRS * len(sites) - contacts)


TERMS = {hydrogen_bonds.HydrogenBonds: bond_energy, packing.Packing: packing_energy}
each_term = pytest.mark.parametrize("prior", TERMS)
each_choice = pytest.mark.parametrize("held", [ALL, SOME], ids=["all", "some"])


@each_term
@each_choice
def test_energy_matches_brute_force(prior, held):
    batch = helices(prior, held)
    expected = np.array([TERMS[prior](points_of(batch, lane), held) for lane in range(LANES)])
    np.testing.assert_allclose(energy(batch), expected, atol=2e-3)
    exploded = TERMS[prior](10 * points_of(batch), held)
    assert expected.min() >= 0 and expected.mean() < exploded - 1


@each_term
def test_gradient_and_strength(prior):
    batch = helices(prior, ALL)
    batch.workspace.tempering[1] = np.linspace(
        0.2, 1, LANES
    )  # As the checks temper the likelihood.
    check_gradient(batch, step=3e-4)  # The ramps bend sharply at their ends.
    whole = energy(batch)
    batch.workspace.strength[CONTACTS] = 0.25
    np.testing.assert_allclose(energy(batch), whole / 4, rtol=1e-5)
    check_gradient(batch, step=3e-4)


@each_term
@each_choice
def test_scopes(prior, held):
    batch = helices(prior, held)
    start, moves = batch.workspace.state.copy(), batch.posterior.moves
    rng, largest = np.random.default_rng(1), 0
    # Each move starts from the helix again, or the first of them would leave nothing in contact.
    for move in range(len(moves.ends), len(moves.rows.starts) - 1):
        rows = moves.rows.items[moves.rows.starts[move] : moves.rows.starts[move + 1]]
        batch.workspace.state[:] = start
        whole, part = energy(batch), energy(batch, FIRST_LOCAL + move)
        batch.workspace.state[rows] += rng.normal(0, 1, (len(rows), LANES))
        local = energy(batch, FIRST_LOCAL + move) - part
        np.testing.assert_allclose(local, energy(batch) - whole, atol=2e-3)
        largest = max(largest, abs(local).max())
    assert largest > 0.5


@each_term
def test_residues_that_nothing_holds_feel_nothing(prior):
    batch = helices(prior, SOME)
    batch.evaluate(WITH_GRADIENT)
    pulled = batch.workspace.position_gradient.any(axis=(1, 2))
    assert pulled.any() and SOME[MOLECULE.residue_of[pulled]].all()
    assert not energy(helices(prior, ~ALL)).any()


def test_only_distant_ties_hold_a_residue():
    ties = (2, "HA", 9, "HA", 4.0), (4, "HA", 9, "HA", 4.0), (12, "HA", 13, "HA", 4.0)
    held = restrained_residues(Problem(MOLECULE, (targets(MOLECULE, *ties),)))
    assert np.flatnonzero(held).tolist() == [2, 3, 4, 9]
