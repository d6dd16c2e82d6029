import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from jobs import INTERRUPTED, draws, require_the_same
from scipy.spatial.transform import Rotation

import ensemblage
from ensemblage.cli.main import main
from ensemblage.docking import independent_runs
from ensemblage.docking.job import prepare
from ensemblage.docking.options import DockOptions
from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.formats.ensembles.read import Reader
from ensemblage.workflows.dock import dock

EXAMPLE = Path(__file__).parents[2] / "examples" / "docking"
CORE, PARTNER, LINKS = (EXAMPLE / name for name in ("core.pdb", "partner.pdb", "crosslinks.csv"))
TRUE_LINKS = LINKS.read_text().splitlines()[1:-1]
QUICK = {"max_distance": 15, "models": 400, "seed": 1, "threads": 1}


def trace(path):
    return read_models(path).coord[0].astype(float)


def rmsd(first, second):
    return np.sqrt(np.square(first - second).sum(axis=-1).mean(axis=-1))


def table(folder, *rows):
    path = folder / "links.csv"
    path.write_text("\n".join(["prot1,res1,prot2,res2", *rows]))
    return path


def rewritten(source, path, *, points=None, chain=None, residue=None):
    lines = source.read_text().splitlines()[:-1]
    points = trace(source) if points is None else points
    path.write_text(
        "".join(
            f"{line[:17]}{residue or line[17:20]} {chain or line[21]}{line[22:30]}"
            f"{x:8.3f}{y:8.3f}{z:8.3f}\n"
            for line, (x, y, z) in zip(lines, points, strict=True)
        )
    )
    return path


@pytest.fixture(scope="module")
def docked(tmp_path_factory):
    """The example through the command, with the partner's file far from its true pose."""
    folder = tmp_path_factory.mktemp("dock")
    moved = Rotation.from_rotvec([2, 1, 0]).apply(trace(PARTNER)) + 200
    partner = rewritten(PARTNER, folder / "partner.pdb", points=moved)
    options = "--max-distance 15 --models 400 --seed 1 --enumerate --angle-step 15 --threshold 7"
    arguments = ["dock", CORE, partner, "--crosslinks", LINKS, "--out", folder / "out"]
    status = main([*map(str, arguments), *options.split()])
    return status, folder / "out", json.loads((folder / "out/summary.json").read_text())


def test_the_true_pose_and_the_false_link_are_found(docked):
    status, out, summary = docked
    assert (status, summary["exhaustive"], summary["command"]) == (0, True, "dock")
    centre = trace(out / "cluster.0/centre.cif")
    assert rmsd(centre[:60], trace(CORE)) < 0.002
    assert rmsd(centre[60:], trace(PARTNER)) < 7
    *true, false = (row["satisfied"] for row in summary["crosslinks"])
    assert min(true) > 0.99 > 0.01 > false
    low, high = summary["parameters"]["psi"]["interval"]
    assert low < 1 / 11 < high
    assert summary["criterion"]["share_of_posterior"] > 0.5
    assert [body["chains"] for body in summary["bodies"]] == [["A"], ["B"]]


def test_the_files_agree_with_each_other_and_with_assess(docked):
    _, out, summary = docked
    assert all((out / name).is_file() for name in summary["files"])
    models = np.vstack([np.load(out / f"{side}.npz")["coordinates"] for side in "AB"])
    with (out / "crosslinks.csv").open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            ends = models[:, [int(float(row["residue1"])) - 1, int(float(row["residue2"])) + 59]]
            apart = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
            assert float(row["distance_mean"]) == pytest.approx(apart.mean(), abs=0.01)
    again = ensemblage.assess(out / "A.npz", out / "B.npz", select="B", threshold=7).summary()
    assert again.keys() <= summary.keys()
    assert again["sampling_precision"] == pytest.approx(summary["sampling_precision"])
    assert [c["sizes"] for c in again["clusters"]] == [c["sizes"] for c in summary["clusters"]]


def test_coverage_is_that_of_the_poses_placed_bead_by_bead(docked):
    _, out, summary = docked
    poses, found = np.load(out / "enumerated.npz"), summary["enumeration"]
    turns = Rotation.from_quat(poses["quaternion"], scalar_first=True).as_matrix()
    placed = trace(out.parent / "partner.pdb") @ turns.mT + poses["translation"][:, None]
    centres = [trace(path)[60:] for path in out.glob("cluster.*/centre.cif")]
    nearest = np.min([rmsd(placed, centre) for centre in centres], axis=0)
    assert len(nearest) == found["good"] > 100
    assert poses["distance"] == pytest.approx(nearest, abs=0.01)
    assert 0.5 < summary["coverage"] == pytest.approx(np.mean(nearest < 7), abs=0.005)
    counts, _ = np.histogram(poses["distance"], found["histogram"]["edges"])
    assert counts.tolist() == found["histogram"]["counts"]
    assert found["coverage_at_precision"] < summary["coverage"]
    weighted = np.average(nearest < 7, weights=np.exp(-poses["score"].astype(float)))
    assert summary["coverage"] < found["weighted_coverage"] == pytest.approx(weighted, abs=0.002)
    assert any("no cluster covers" in note for note in summary["notes"])


def test_a_short_run_is_not_exhaustive_and_repeats_on_any_threads(tmp_path):
    options = QUICK | {"crosslinks": LINKS, "iterations": 60, "resolution": 4}
    first, second = (dock([CORE, PARTNER], **options | {"threads": n}) for n in (1, 2))
    assert not first.exhaustive
    assert "afresh 0 times" in first.reasons[0]
    assert first.samples[1].coordinates.shape[1] == 15 + 9
    assert np.array_equal(first.samples[1].coordinates, second.samples[1].coordinates)


def test_a_killed_docking_goes_on_to_the_draws_of_an_uninterrupted_one(tmp_path):
    # A precision out of reach is tested with 500 models, and again after a later check with 1,000.
    options = "--max-distance 15 --precision 0.7 --models 1000 --resolution 4"
    arguments = [*map(str, ["dock", CORE, PARTNER, "--crosslinks", LINKS]), *options.split()]
    finished, out, stored = tmp_path / "finished", tmp_path / "out", 0
    assert main([*arguments, "--out", str(finished), "--seed", "1", "--threads", "2"]) == 3
    arguments += ["--out", str(out), "--threads", "1"]
    for iteration in (130, 1430):
        command = [sys.executable, INTERRUPTED, "9", str(iteration), *arguments]
        ended = subprocess.run([*command, "--seed", "1"], capture_output=True)
        assert ended.returncode == -9
        assert stored < (stored := len(draws(out)))
    assert stored == 2 * 1400
    assert main(arguments) == 3  # The seed is the stored one.
    require_the_same(out, finished)


def test_a_larger_limit_continues_the_runs_and_other_settings_replace_them(tmp_path, monkeypatch):
    monkeypatch.setattr("ensemblage.report.writing.write_report", lambda *_: None)  # For speed.

    def run(name, **changes):
        statuses, options = [], QUICK | {"crosslinks": LINKS, "iterations": 150, "resolution": 4}
        dock([CORE, PARTNER], out=tmp_path / name, progress=statuses.append, **options | changes)
        return "continuing" in statuses[0]

    assert not run("straight") and not run("extended", iterations=75)
    assert run("extended")
    require_the_same(tmp_path / "extended", tmp_path / "straight")
    for changes in ({"stiffness": 0.5}, {"seed": 2}):
        assert not run("extended", **changes)
        assert draws(tmp_path / "extended") != draws(tmp_path / "straight")
        assert not run("extended")
    assert not run("extended", overwrite=True)
    require_the_same(tmp_path / "extended", tmp_path / "straight")


def test_assess_reads_a_docking_from_its_models_and_not_its_store(tmp_path):
    result = dock([CORE, PARTNER], crosslinks=LINKS, out=tmp_path, iterations=60, **QUICK)
    assert len(Reader().read(tmp_path).coordinates) == sum(result.sizes)
    with pytest.raises(InputError, match=r"runs of `dock`; assess its A\.npz"):
        ensemblage.assess(tmp_path / "run.db")


def test_links_are_shared_among_copies(tmp_path):
    # Each copy of the partner can take one side of the core, and neither can take both.
    far_side = [f"A,{a},B,{b}" for a, b in [(41, 1), (44, 33), (51, 9), (58, 16), (59, 20)]]
    links = table(tmp_path, *TRUE_LINKS[:6], *far_side)
    options = QUICK | {"max_distance": 13, "satisfied": 1, "iterations": 900, "psi": 0.02}
    result = dock([CORE, PARTNER, PARTNER], crosslinks=links, **options)
    assert result.summary()["matched_copies"] == [2]
    assert all(len(row["pairs"]) == 2 and row["satisfied"] == 1 for row in result.crosslinks)
    copies = result.samples[0].coordinates[:, 60:].reshape(-1, 2, 36, 3)
    assert np.median(np.ptp(copies[..., 1].mean(axis=2), axis=1)) > 20


def test_good_models_by_score():
    result = dock([CORE, PARTNER], crosslinks=LINKS, max_score=11, iterations=500, **QUICK)
    assert result.samples[0].columns["score"].max() <= 11
    assert result.summary()["criterion"]["needed"] == 0


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["A,99,B,1"], {}, r"line 2: A has no residue 99 \(it runs from 1 to 60\)"),
        (
            ["A,1,B,1", "Rpb1,1,B,1"],
            {},
            r"line 3: no chain .* 'Rpb1'.* A \(core:A\).*--skip-missing",
        ),
        (["X,1,B,1", "X,2,B,1", "Y,1,B,1"], {}, "lines 2, 3: no chain .* 'X'; line 4: .* 'Y'"),
        (["A,1,A,1"], {}, "to itself needs a second copy"),
        (["A,1,A,9"], {}, "no links tie partner.pdb to core.pdb"),
        (
            ["A,1,B,1", "A,20,B,2"],
            {"max_distance": 8},
            r"more than 1 of the 2 .*line 3.*satisfied 0.5",
        ),
        (["A,1,B,1"], {"protein": ("x=C",)}, "'C' is none of"),
        (["A,1,B,1"], {"psi": 0.6}, "--psi must be"),
        (["A,1,B,1"], {"sigma": float("nan")}, "--sigma must be"),
        (TRUE_LINKS, {"max_score": 0.5}, "no good models at all .* best score was"),
        (["A,1,B,1"], {"enumerate": True, "max_distance": 90, "grid_step": 0.3}, "coarser"),
    ],
)
def test_bad_input_names_the_cause(tmp_path, monkeypatch, rows, options, message):
    monkeypatch.setattr(independent_runs, "PATIENCE", 100)
    monkeypatch.setattr(independent_runs, "FIRST_CHECK", 100)
    monkeypatch.setattr("ensemblage.docking.coverage.MAX_CANDIDATES", 10**8)
    with pytest.raises(InputError, match=message):
        dock([CORE, PARTNER], crosslinks=table(tmp_path, *rows), **QUICK | options)


def test_no_good_models_names_the_link_in_the_way(tmp_path, capsys):
    arguments = f"dock {CORE} {PARTNER} --crosslinks {LINKS} --out {tmp_path} --max-distance 15"
    assert main([*arguments.split(), "--satisfied=1", "--iterations=300", "--seed=1"]) == 2
    message = capsys.readouterr().err
    assert all(
        part in message for part in ("10 of the 11", "(line 12)", "--satisfied 0.9", "clash;")
    )
    assert not any(tmp_path.iterdir())


def test_names_defaults_and_what_is_left_out(tmp_path):
    other = rewritten(PARTNER, tmp_path / "other.pdb", chain="A", residue="LYS")
    with pytest.raises(InputError, match=r"A:1 could be in any of .* sequences differ"):
        prepare([CORE, other], table(tmp_path, "A,1,other,2"), DockOptions())
    rows = "sp|P1|Rpb1,1,OTHER,2", "Rpb1,7,other,3", "Rpb1,70,other,3", "other,2,other,3"
    options = DockOptions(protein=("Rpb1=core",), skip_missing=True)
    job = prepare([CORE, other], table(tmp_path, *rows), options)
    assert list(job.beads.molecules()) == [("Rpb1", 0), ("A", 0)]
    assert (job.criterion.links.tolist(), job.criterion.max_distance) == ([0, 1], 30)
    assert any("left out line 4" in note for note in job.notes)
    assert prepare([CORE, PARTNER], LINKS, DockOptions()).criterion.max_distance == 12


def test_inputs_and_other_results_are_not_overwritten(tmp_path):
    (links := tmp_path / "crosslinks.csv").write_bytes(LINKS.read_bytes())
    with pytest.raises(InputError, match="is an input"):
        dock([CORE, PARTNER], crosslinks=links, out=tmp_path, overwrite=True, **QUICK)
    with pytest.raises(InputError, match="pass --overwrite"):
        dock([CORE, PARTNER], crosslinks=LINKS, out=tmp_path, **QUICK)


def test_a_published_complex_is_covered(data):
    folder = data / "docking/1SYX"
    files = [folder / f"1SYX_{side}_u.pdb" for side in "rl"]
    paper = {"sigma": 2, "psi": 0.25, "stiffness": 0.03, "threshold": 15.39, "angle_step": 20}
    result = dock(
        files, crosslinks=folder / "1SYX.xlinks", enumerate=True, models=1500, seed=1, **paper
    )
    assert result.exhaustive
    assert 3 < result.sampling_precision < 8
    assert result.coverage > 0.9


@pytest.mark.parametrize(
    ("precision", "status", "size"), [(6, "exhaustive", 500), (0.7, "broader", 1000)]
)
def test_a_target_precision_ends_the_sampling(precision, status, size):
    result = dock(
        [CORE, PARTNER], crosslinks=LINKS, precision=precision, **QUICK | {"models": 1000}
    )
    assert (result.summary()["status"], result.sizes[0]) == (status, size)
    assert result.exhaustive == (result.sampling_precision <= precision)


def test_the_verdict_says_when_good_models_are_not_what_the_posterior_holds():
    result = dock([CORE, PARTNER], crosslinks=LINKS, psi=0.49, slope=0, iterations=900, **QUICK)
    assert "stands only if the criterion is right" in result.summary()["verdict"]


def test_bodies_that_interlock_are_not_blamed_on_their_links(data):
    case = data.parent / "cases/integrative/interlocked-pair"
    files, options = [case / "B.pdb", case / "A.pdb"], {"seed": 1, "threads": 1, "models": 100}
    with pytest.raises(InputError, match=r"without a clash.*--stiffness 0\.03") as error:
        dock(files, crosslinks=case / "links.csv", iterations=200, **options)
    assert "--satisfied" not in str(error.value) and "line" not in str(error.value)
    result = dock(files, crosslinks=case / "links.csv", iterations=200, stiffness=0.03, **options)
    assert all(row["satisfied"] == 1 for row in result.crosslinks)


def test_a_run_that_was_too_short_blames_no_link():
    with pytest.raises(InputError, match="trial of 200 iterations satisfies the links") as error:
        dock([CORE, PARTNER], crosslinks=LINKS, **QUICK | {"iterations": 2, "max_distance": 12})
    assert "--satisfied" not in str(error.value)
