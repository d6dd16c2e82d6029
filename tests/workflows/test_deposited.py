"""One set of prochiral labels for all models, and the violations that the wwPDB then counts."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from systems import HELIX, chains, shaped
from workflows.nmr_entries import noe, pairs, prepared
from workflows.wwpdb_count import distance_violations, per_model, read_places

from ensemblage.analysis.deposited_restraints import deposited, fit_deposited, violation_notes
from ensemblage.analysis.fit import fit_models
from ensemblage.analysis.stereo_labels import alternatives, best_swaps, summed_distances
from ensemblage.analysis.violations import summarise_fits
from ensemblage.deposition.restraints import restraint_records
from ensemblage.formats.model_files import as_atoms, as_cif
from ensemblage.formats.nmr.nef_writer import write_nef
from ensemblage.model.observations import Distances, Problem, Site
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.names import select_atoms
from ensemblage.restraints.points import Points, pair_set

UNASSIGNED = 'data.noe.stereo = "unassigned"'


def rotamers(molecule, *chi1):
    return np.array([shaped(molecule, HELIX | {"chi1": each}).coordinates for each in chi1])


def random_problem(rng, model):
    """Ambiguous distances between floating halves, centres and atoms, with any limits or none."""
    molecule = chains("GLFVNSK")
    points, ends = Points(molecule), []
    names = ("H", "HA", "HBx", "HBy", "HDx%", "HGy%", "HD2x", "HB%", "QB", "HE1")
    for residue, name in product(range(len(molecule.residues)), names):
        if group := select_atoms(molecule, residue, name, "nef"):
            pairing = -1 if group.assigned else group.pairing
            ends.append([points.point((atom,), pairing) for atom in group.atoms])
            if group.centroid or (pairing >= 0 and len(group.atoms) > 1 and model == "bounds"):
                ends[-1] = [points.point(group.atoms, pairing)]
    groups = []
    while len(groups) < 150:
        first, *others = (ends[i] for i in rng.choice(len(ends), rng.integers(2, 4)))
        if len({points.residue(each[0]) for each in (first, *others)}) > len(others):
            groups.append(pair_set(product(first, [p for each in others for p in each])))
    target = rng.uniform(3, 7, len(groups))
    lower, upper = (np.where(rng.random(len(groups)) < 0.3, np.nan, target + d) for d in (-1.5, 1))
    if model == "intensity":
        target, lower, upper = 1e6 * target**-6, lower * np.nan, upper * np.nan
    starts = np.cumsum([0, *map(len, groups)])
    labels, weight = ("",) * len(groups), np.ones(len(groups))
    data = Distances("noe", labels, weight, model, np.vstack(groups), starts, target, lower, upper)
    models = rotamers(molecule, *rng.uniform(-180, 180, 6))
    return Problem(molecule, (data,), tuple(points.sites[points.atom_count :])), models


@pytest.mark.parametrize("model", ["bounds", "target", "intensity"])
def test_the_summary_counts_what_the_files_hold(tmp_path, model):
    problem, models = random_problem(np.random.default_rng(1), model)
    summary = summarise_fits(problem, models, fit_deposited(problem, models))
    found = deposited(problem, models)
    write_nef(tmp_path / "data.nef", restraint_records(found.problem, []))
    atoms = as_atoms(problem.molecule, models, np.zeros(models.shape[1]))
    as_cif(atoms, "models").write(tmp_path / "models.cif")
    beyond = distance_violations(tmp_path / "data.nef", read_places(tmp_path / "models.cif"))
    np.testing.assert_array_equal(beyond, found.violations[0])
    assert summary["violations"]["distance"]["per_model"] == per_model(beyond, "distance")
    assert found.exchanged and found.deassigned[0].any() == (model != "intensity")
    notes = " ".join(violation_notes(summary, problem))
    assert ("without limits" in notes) == (model != "bounds")
    if model == "target":  # Missing a bare target is no violation of a limit.
        limited = np.isfinite(np.fmax(problem.datasets[0].lower, problem.datasets[0].upper))
        assert summary["violations"]["noe"]["per_model"] == per_model(beyond[limited], "distance")


def test_deassignment_hides_no_large_violation_that_a_model_has_under_its_own_labels():
    problem, models = random_problem(np.random.default_rng(4), "target")
    problem = deposited(problem, models[:1]).problem  # This has no pseudoatoms.
    found, (data,) = deposited(problem, models), problem.datasets
    points = alternatives(problem, models, rings=False)
    own = summed_distances(data, points.positions(best_swaps(problem, points)))
    large = np.fmax(own - data.upper[:, None], data.lower[:, None] - own) > 0.51
    large &= found.deassigned[0][:, None]
    assert large.any() and found.violations[0][large].min() > 0.5


def test_the_termini_are_named_atom_by_atom(tmp_path):
    problem = prepared(tmp_path, {"noe.tbl": noe("1 HT#", "12 OT#", 9.0)}).problem
    ((first, second),) = restraint_records(problem, []).lists[0].restraints[0].alternatives
    assert {atom.name for atom in first + second} == {"H1", "H2", "H3", "O", "OXT"}


def test_limits_on_pseudoatoms_become_the_tightest_that_a_sum_must_meet():
    problem, models = random_problem(np.random.default_rng(3), "bounds")
    problem = replace(problem, sites=tuple(Site(each.atoms) for each in problem.sites))
    (data,), centres = problem.datasets, alternatives(problem, models[:1], rings=False).straight
    exact = summed_distances(data, centres)[:, 0]

    def violations(limits):
        limited = replace(problem, datasets=(replace(data, lower=limits, upper=limits),))
        return deposited(limited, models[:1]).violations[0]

    assert violations(exact).max() == 0
    # Unconverted, a limit of 10 Å on a methyl group would have 1.7 Å to spare.
    centred = np.array([any("+" in pair for pair in each) for each in pairs(problem)])
    far = centred & (exact > 6) & (np.diff(data.starts) == 1)
    assert far.any() and violations(exact - 0.8)[far].min() > 0.1


def test_no_single_swap_improves_the_labels():
    problem, models = random_problem(np.random.default_rng(2), "bounds")
    (data,) = problem.datasets
    data = replace(data, lower=data.lower * np.nan, upper=data.target)
    problem = replace(problem, datasets=(data,))
    points = alternatives(problem, models, rings=True)

    def costs(swaps):
        apart = lengths(points.positions(swaps).transpose(2, 0, 1), data.pairs)
        sums = np.add.reduceat(apart**-6, data.starts[:-1], axis=1) ** (-1 / 6)
        closest = 1.8 * np.diff(data.starts) ** (-1 / 6)
        return np.square(np.log(sums / sums.clip(closest, data.upper))).sum(axis=1)

    single = np.eye(len(problem.molecule.pairings), dtype=bool)[..., None]
    own, common = best_swaps(problem, points), best_swaps(problem, points, single[0] & False)
    assert costs(own).sum() < costs(common).sum() < costs(common & False).sum()
    for swap in single:
        assert (costs(own ^ swap) > costs(own) - 1e-9).all()
        assert costs(common ^ swap).sum() > costs(common).sum() - 1e-9


@pytest.fixture
def leucine(tmp_path):
    """A limit that only one methyl group meets, one that both do, and one that neither does."""
    text = noe("4 HD1#", "4 HA", 2.2) + noe("4 HD1#", "4 HN", 6.0) + noe("4 HD1#", "12 HA", 3.0)
    problem = prepared(tmp_path, {"noe.tbl": text}, project=UNASSIGNED).problem
    molecule = problem.molecule
    _, first, second = molecule.pairings[problem.sites[0].pairing]
    models = np.array([molecule.coordinates] * 2)
    models[1, [*first, *second]] = models[0, [*second, *first]]
    return problem, models


def test_models_that_agree_keep_every_restraint_as_it_was(leucine):
    problem, models = leucine
    both = [deposited(problem, models[[index, index]]) for index in (0, 1)]
    assert sorted(len(each.exchanged) for each in both) == [0, 1]
    for found in both:
        assert not found.deassigned[0].any()
        np.testing.assert_array_equal(found.problem.datasets[0].pairs, problem.datasets[0].pairs)
        own = fit_models(problem, models)[0].violations
        np.testing.assert_allclose(found.violations[0], own, atol=0.011)


def test_a_restraint_is_deassigned_only_where_the_labels_are_to_blame(leucine):
    problem, models = leucine
    found, (own,) = deposited(problem, models), fit_models(problem, models)
    tight, loose, wrong = np.argsort(problem.datasets[0].upper)[[0, 2, 1]]
    assert own.violations[tight].max() < 0.5 and found.violations[0][tight].max() < 0.5
    assert pairs(found.problem)[tight] == {f"A4 HA A4 HD{a}{b}" for a in "12" for b in "123"}
    assert np.isnan(found.problem.datasets[0].lower[tight])
    assert found.deassigned[0][tight] and not found.deassigned[0][loose]
    assert found.violations[0][wrong].min() > 0.8 * own.violations[wrong].min() > 5


def test_symmetric_chains_share_their_labels_and_stay_symmetric(tmp_path):
    text = "".join(
        noe(f"{chain} 2 HD1#", f"{chain} 2 {name}", upper)
        for chain in "AB"
        for name, upper in (("HA", 2.2), ("HN", 6.0))
    )
    problem = prepared(
        tmp_path, {"noe.tbl": text, "two.fasta": ">A\nGLG\n>B\nGLG\n"}, None, UNASSIGNED
    ).problem
    assert problem.symmetric_chains
    models = problem.molecule.coordinates[None].copy()
    _, first, second = problem.molecule.pairings[problem.sites[0].pairing]
    models[0, [*first, *second]] = models[0, [*second, *first]]
    found = deposited(problem, models)
    assert len(found.exchanged) in (0, 2) and found.violations[0].max() < 0.5
    np.testing.assert_array_equal(found.deassigned[0], problem.datasets[0].upper < 3)
