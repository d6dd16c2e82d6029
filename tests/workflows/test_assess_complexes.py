"""The default precision of a complex: of what moves, in the frame of the largest rigid part."""

import json

import numpy as np
import pytest
from ensembles import tumbled
from scipy.spatial.transform import Rotation

import ensemblage
from ensemblage import InputError
from ensemblage.cli.main import main
from ensemblage.exhaustiveness.rigid import rigid_bodies
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads

MODELS = 240


def posed(rng, shape, centre, shift=4.0, turn=0.3):
    """A rigid body that wanders about a place."""
    turns = Rotation.from_rotvec(turn * rng.normal(size=(MODELS, 3))).as_matrix()
    return shape @ turns + centre + shift * rng.normal(size=(MODELS, 1, 3))


def held(shape):
    return np.broadcast_to(shape, (MODELS, *shape.shape))


def rmsf(models):
    return np.sqrt(np.square(models - models.mean(axis=0)).sum(axis=2).mean())


def assess(models, molecules, in_solution=False, **options):
    """`molecules` gives the beads of each name, or of each name.copy."""
    counts, names = list(molecules.values()), [f"{name}.0".split(".") for name in molecules]
    beads = Beads.of(
        sum(counts),
        component=np.repeat([name[0] for name in names], counts),
        copy=np.repeat([int(name[1]) for name in names], counts),
        first_residue=np.concatenate([np.arange(1, count + 1) for count in counts]),
    )
    a, b = (BeadEnsemble(half, beads, in_solution=in_solution) for half in np.split(models, 2))
    return ensemblage.assess(a, b, seed=1, threads=1, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def pair(rng):
    """A receptor of 40 beads that is held, and a ligand of 12."""
    receptor, ligand = rng.normal(0, 10, (40, 3)), rng.normal(0, 5, (12, 3))
    return np.hstack([held(receptor), posed(rng, ligand, [30, 0, 0])])


PAIR = {"R": 40, "L": 12}


@pytest.mark.parametrize("options", [{}, {"select": "L"}, {"select": "R,L"}, {"align_on": "R"}])
@pytest.mark.parametrize("drift", ["none", "slight", "far", "far and rounded as in XTC"])
def test_drift_does_not_change_the_precision_of_a_ligand(rng, pair, drift, options):
    models = {"none": pair, "slight": pair + rng.normal(size=(MODELS, 1, 3))}.get(drift)
    models = tumbled(rng, pair, 500) if models is None else models
    found = assess(models.round(2) if "XTC" in drift else models, PAIR, **options)
    alone = ensemblage.assess(*np.split(pair[:, 40:], 2), align=False)
    assert found.model_precision == pytest.approx(rmsf(pair[:, 40:]), abs=0.01)
    assert found.sampling_precision == pytest.approx(alone.sampling_precision, abs=0.02)
    assert (found.summary()["frame"], found.summary()["compared"]) == ("R", "L")
    assert not any("includes what never moves" in note for note in found.notes)


def test_arrays_have_the_same_default(rng, pair):
    found = ensemblage.check_exhaustive(*np.split(tumbled(rng, pair), 2)).assessment
    assert found.model_precision == pytest.approx(rmsf(pair[:, 40:]), rel=0.1)


def test_the_preset_and_a_full_choice_keep_what_never_moves(pair):
    for options in ({"preset": "sampcon"}, {"align": False, "select": "R,L"}):
        found = assess(pair, PAIR, **options)
        assert found.model_precision == pytest.approx(rmsf(pair))
        assert any("includes what never moves" in note for note in found.notes)
    assert assess(pair, PAIR, align=False).model_precision == pytest.approx(rmsf(pair[:, 40:]))


def test_bodies_and_flexible_beads_are_told_apart_in_any_order(rng):
    shapes = [rng.normal(0, 8, (count, 3)) for count in (30, 20, 9)]
    parts = [posed(rng, shape, 20 * i, 1, 0.05) for i, shape in enumerate(shapes)]
    models = tumbled(rng, np.hstack([*parts, rng.normal(0, 2, (MODELS, 15, 3))])).round(3)
    order = rng.permutation(74)
    found = {frozenset(order[body]) for body in rigid_bodies(models[:, order], np.ones(74))}
    assert found == {frozenset(range(a, b)) for a, b in ((0, 30), (30, 50), (50, 59))}


def test_a_rigid_part_may_span_chains_and_a_chain_may_have_several(rng):
    body, domain = rng.normal(0, 10, (35, 3)), rng.normal(0, 6, (25, 3))
    linker = rng.normal(15, 3, (MODELS, 5, 3))
    models = np.hstack([held(body), linker, posed(rng, domain, 30)])
    found = assess(tumbled(rng, models), {"A": 20, "B": 45})
    assert found.model_precision == pytest.approx(rmsf(models[:, 35:]), abs=1e-3)
    assert (found.structures.frame, found.structures.compared) == ("A, B:1-15", "B:16-45")
    assert found.component_precisions == {"A": 0, "B": found.sampling_precision}
    with pytest.raises(InputError, match="never moves in the frame of A, B:1-15"):
        assess(models, {"A": 20, "B": 45}, select="A:1-10")


def test_one_molecule_is_a_complex_only_if_it_has_several_bodies(rng, pair):
    assert assess(pair, {"P": 52}).model_precision == pytest.approx(rmsf(pair[:, 40:]))
    models = np.hstack([pair[:, :40], rng.normal(20, 4, (MODELS, 12, 3))])
    found = assess(tumbled(rng, models), {"P": 52})
    assert found.model_precision == pytest.approx(rmsf(models), abs=1e-3)
    assert "--select P:41-52 for" in found.notes[0]
    tail = assess(tumbled(rng, models), {"P": 52}, select="P:41-52")
    assert tail.model_precision == pytest.approx(rmsf(models[:, 40:]), abs=1e-3)


def test_a_selected_body_is_not_its_own_frame(rng):
    receptor, ligand = rng.normal(0, 6, (15, 3)), rng.normal(0, 10, (40, 3))
    tail = rng.normal(30, 2, (MODELS, 4, 3))
    models = np.hstack([held(receptor), posed(rng, ligand, 30), tail])
    for each in (models, tumbled(rng, models)):
        found = assess(each, {"R": 15, "L": 44}, select="L")
        assert found.model_precision == pytest.approx(rmsf(models[:, 15:]), abs=1e-3)
    whole = assess(models, {"R": 15, "L": 44}).structures
    assert whole.frame == "L:1-40" and "--no-align for the frame of R" in whole.alignment


@pytest.mark.parametrize("options", [{}, {"select": "L"}, {"align_on": "H,K"}])
def test_a_refined_receptor_of_two_chains_is_the_frame(rng, pair, options):
    larger = np.hstack([pair[:, :40], posed(rng, rng.normal(0, 6, (25, 3)), 30)])
    refined = larger + rng.normal(0, 0.3, larger.shape)
    found = assess(tumbled(rng, refined), {"H": 20, "K": 20, "L": 25}, **options)
    assert found.structures.compared == "L"
    assert found.model_precision == pytest.approx(rmsf(refined[:, 40:]), rel=0.02)


def test_a_complex_that_keeps_its_shape_is_compared_whole_unless_its_ligand_is_selected(rng):
    receptor, ligand = rng.normal(0, 10, (40, 3)), rng.normal(0, 5, (12, 3))
    models = np.hstack([held(receptor), posed(rng, ligand, 15, 0.8, 0.02)])
    models += rng.normal(0, 0.2, models.shape)
    drifting = tumbled(rng, models)
    assert assess(drifting, PAIR).structures.superposed
    assert assess(drifting, PAIR, in_solution=True, select="L").structures.superposed
    found = assess(drifting, PAIR, select="L")
    assert found.model_precision == pytest.approx(rmsf(models[:, 40:]), rel=0.02)


def test_either_copy_of_a_homodimer_may_be_the_frame(rng):
    """The samples hold one asymmetric dimer, with the labels the other way round."""
    shape = rng.normal(0, 8, (20, 3))
    partner = posed(rng, shape @ Rotation.from_rotvec([0, 1, 0]).as_matrix(), 20, 0.5, 0.02)
    models = np.hstack([held(shape), partner])
    models[MODELS // 2 :] = np.roll(models[MODELS // 2 :], 20, axis=1)
    drifting, dimer = tumbled(rng, models), {"P.0": 20, "P.1": 20}
    found = assess(drifting, dimer)
    assert found.exhaustive and found.model_precision < 2 * rmsf(partner)
    assert not assess(drifting, dimer, match_copies=False).exhaustive


def test_the_sites_of_a_symmetric_receptor_are_one(rng):
    half_turn, unit = np.diag([-1, -1, 1]), rng.normal(10, 5, (20, 3))
    ligand = posed(rng, rng.normal(0, 4, (10, 3)), [30, 10, 0], 1, 0.1)
    either = np.where(rng.random((MODELS, 1, 1)) < 0.5, ligand, ligand @ half_turn)
    models = np.hstack([held(unit), held(unit @ half_turn), either])
    found = assess(tumbled(rng, models), {"P.0": 20, "P.1": 20, "L": 10})
    assert found.model_precision == pytest.approx(rmsf(ligand), abs=1e-3)


def test_copies_of_a_ligand_still_swap(rng, pair):
    other = pair[::-1, 40:] - [60, 0, 0]
    both = np.array([rng.permutation(each) for each in np.stack([pair[:, 40:], other], axis=1)])
    models = np.hstack([pair[:, :40], both.reshape(MODELS, 24, 3)])
    found = assess(tumbled(rng, models), {"R": 40, "L.0": 12, "L.1": 12})
    assert found.model_precision == pytest.approx(rmsf(other), abs=1e-3)


def test_members_centres_report_and_entry_share_the_named_frame(rng, pair, tmp_path):
    assess(tumbled(rng, pair, 500), PAIR, out=tmp_path, threshold=8)
    clusters = [np.load(file)["coordinates"] for file in tmp_path.glob("cluster.*/models.npz")]
    assert len(clusters) > 1 and np.ptp(np.vstack(clusters)[:, :40], axis=0).max() < 0.01
    assert main(["export", str(tmp_path), "--unconverged"]) in (0, 3)
    entry = " ".join((tmp_path / "export/ensemble.cif").read_text().split())
    assert "superposed on R, the largest rigid part. The RMSD covers L" in entry
    assert "never move" not in (tmp_path / "export/notes.txt").read_text()


def test_a_drifting_docking_of_imp(data, tmp_path):
    files = [str(data.parent / f"cases/integrative/drifting-complex/{n}.npz") for n in "AB"]
    for select in ([], ["--select", "I"]):
        assert main(["assess", *files, *select, "--precision", "8", "--out", str(tmp_path)]) == 3
        found = json.loads((tmp_path / "summary.json").read_text())
        assert found["sampling_precision"] == pytest.approx(23.57, abs=0.01)
        assert found["model_precision"] == pytest.approx(38.61, abs=0.01)
    assert "In the frame of" in (tmp_path / "report.html").read_text()
