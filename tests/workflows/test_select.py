import csv
import json
import shutil

import numpy as np
import pytest
from pmi_runs import DISTANCE, copy_toy, read_rows, rewrite_rmf, write_rows
from scipy.signal import lfilter

from ensemblage import InputError
from ensemblage.cli.main import main
from ensemblage.pmi.frames import equilibration
from ensemblage.pmi.models import split
from ensemblage.workflows.assess import assess
from ensemblage.workflows.select import select

STAT, RMF = "output/stat.0.out", "output/rmfs/0.rmf3"


@pytest.fixture
def runs(data, tmp_path):
    return copy_toy(data, tmp_path / "moved")


@pytest.fixture(scope="module")
def clean(data):
    return select(data / "ensembles/toy/modeling", max_distance=15)


def assert_same_models(found, expected):
    for ours, theirs in ((found.a, expected.a), (found.b, expected.b)):
        np.testing.assert_array_equal(ours.coordinates, theirs.coordinates)
        np.testing.assert_allclose(ours.columns["score"], theirs.columns["score"], rtol=1e-6)


def test_the_command_picks_the_models_of_imp_sampcon(data, tmp_path, capsys):
    toy, out = data / "ensembles/toy", tmp_path / "out"
    assert main(["select", str(toy / "modeling"), "--max-distance", "15", "--out", str(out)]) == 0
    assert "Models: 17 + 13" in capsys.readouterr().out
    theirs = np.loadtxt(toy / "imp2.24/model_ids_scores.txt", skiprows=1)
    samples = np.loadtxt(toy / "imp2.24/model_sample_ids.txt", str)[:, 1]
    rows = list(csv.DictReader((out / "models.csv").read_text().splitlines()))
    assert [row["sample"] for row in rows] == samples.tolist()
    ours = [[r["model"], r["run"][3:], r["replica"], r["frame"], r["score"]] for r in rows]
    np.testing.assert_allclose(np.array(ours, float), theirs[:, [0, 1, 2, 3, -1]], atol=0.005)
    frames = np.load(toy / "modeling/all_frames.npz")["coordinates"]
    found = np.vstack([np.load(out / f"{name}.npz")["coordinates"] for name in "AB"])
    places = (50 * (theirs[:, 1] - 1) + theirs[:, 3]).astype(int)
    np.testing.assert_allclose(found, frames[places], atol=1e-5)
    assert json.loads((out / "summary.json").read_text())["sizes"] == [17, 13]
    assert assess(out).sizes == (17, 13)


def test_limits_patterns_and_percentiles(runs):
    rows = [row for run in ("run1", "run2") for row in read_rows(runs / run / STAT)]
    scores, distances = (np.array([float(r[k]) for r in rows]) for k in ("Total_Score", DISTANCE))
    parts = np.array([[float(v) for k, v in r.items() if k.endswith("_Rpb1")] for r in rows])

    def chosen(**options):
        found = select(runs, burn_in=0, **options)
        return np.append(found.a.columns["frame"], 50 + found.b.columns["frame"]).tolist()

    wanted = (scores <= 0) & (distances >= 16) & (parts.max(axis=1) <= 0.001)
    limits = {"maximum": ["total_score=0", "Connect*=0.001"], "minimum": {DISTANCE: 16}}
    assert chosen(**limits) == np.flatnonzero(wanted).tolist() != []
    assert chosen(maximum={"Total_Score": "25%"}) == sorted(np.argsort(scores)[:25])
    assert len(chosen(most=7)) == 14


def test_a_link_is_satisfied_by_any_copy_and_sets_have_their_own_limits(runs):
    name = "CrossLinkingMassSpectrometryRestraint_Distance_|{}|{}|A|{}|B.{}|7|0|PSI|".format
    rng, expected = np.random.default_rng(1), []
    for run in ("run1", "run2"):
        rows, distances = read_rows(runs / run / STAT), rng.uniform(0, 40, (50, 2, 10, 2))
        for row, own in zip(rows, distances, strict=True):
            for (kind, link, copy), value in np.ndenumerate(own):
                row[name(("DSS", "EDC")[kind], f"{link}.{copy + 1}", link, copy)] = str(value)
        write_rows(runs / run / STAT, rows)
        counts = (distances.min(axis=3) <= np.array([[25], [12]])).sum(axis=2)
        expected.append(np.flatnonzero((counts[:, 0] >= 9) & (counts[:, 1] >= 3)).tolist())
    limits = {"max_distance": ["DSS=25", "EDC=12"], "satisfied": ["90%", "EDC=0.3"]}
    found = select(runs, burn_in=0, **limits)
    assert [found.a.columns["frame"].tolist(), found.b.columns["frame"].tolist()] == expected


def test_replicas_are_interleaved_and_stay_in_their_run(runs, clean):
    for run in (runs / "run1", runs / "run2"):
        rows, source = read_rows(run / STAT), (run / RMF).rename(runs / "whole")
        for replica in (0, 1):
            frames = [i for i in range(50) if i // 3 % 2 == replica]
            place = {"rmf_file": f"/elsewhere/output/rmfs//{replica}.rmf3"}
            own = [rows[f] | place | {"rmf_frame_index": i} for i, f in enumerate(frames)]
            write_rows(run / f"output/stat.{replica}.out", own)
            rewrite_rmf(source, run / f"output/rmfs/{replica}.rmf3", frames)
    found = select(runs, max_distance=15)
    assert_same_models(found, clean)
    assert set(found.a.columns["replica"]) == {0, 1} and set(found.a.columns["run"]) == {"run1"}


def test_the_first_format_and_statistics_inside_the_trajectory(runs, clean):
    write_rows(runs / "run1" / STAT, read_rows(runs / "run1" / STAT), version=1)
    rows = [r | {DISTANCE: float(r[DISTANCE])} for r in read_rows(runs / "run2" / STAT)]
    rewrite_rmf(runs / "run2" / RMF, runs / "run2" / RMF, rows=rows)
    (runs / "run2" / STAT).unlink()
    assert_same_models(select(runs, max_distance=15), clean)


def test_coordinates_saved_for_every_third_row(runs, clean):
    rows = read_rows(runs / "run1" / STAT)
    sparse = [row | {"rmf_frame_index": "-1" if i % 3 else i} for i, row in enumerate(rows)]
    write_rows(runs / "run1" / STAT, sparse)
    rewrite_rmf(runs / "run1" / RMF, runs / "run1" / RMF, range(0, 50, 3))
    expected = clean.a.coordinates[clean.a.columns["frame"] % 3 == 0]
    np.testing.assert_array_equal(select(runs, max_distance=15).a.coordinates, expected)


def test_strays_backups_and_stages_change_nothing(runs, clean):
    for name in ("run.log", "run1/output/slurm.12.out", "run1/output/._stat.0.out"):
        (runs / name).write_bytes(b"\0job started\n")
    (runs / "run3/output/rmfs").mkdir(parents=True)
    for name in (STAT, RMF):  # killed at once
        (runs / "run3" / name).touch()
    (runs / "loop").symlink_to(runs)
    shutil.copy(runs / "run1" / STAT, runs / "run1/output/old_stat.0.out")
    shutil.copytree(runs / "run1", runs / "run1 copy")
    shutil.copytree(runs / "run1/output", runs / "run2/output_warmup")
    for given in (runs, sorted(runs.glob("run*"), reverse=True)):
        found = select(given, max_distance=15)
        assert_same_models(found, clean)
        for name in ("old_stat.0.out", "run1 copy was", "output_warmup", "run3"):
            assert any(name in note for note in found.notes)


def test_a_killed_run_keeps_its_whole_frames(runs, clean):
    rewrite_rmf(runs / "run1" / RMF, runs / "run1" / RMF)  # a block for each frame
    for name, share in ((STAT, 0.9), (RMF, 0.85)):
        content = (runs / "run1" / name).read_bytes()
        (runs / "run1" / name).write_bytes(content[: int(share * len(content))])
    found = select(runs, max_distance=15)
    count = len(found.a.coordinates)
    assert 5 < count < found.runs[0]["good"] and count == found.runs[0]["models"]
    np.testing.assert_array_equal(found.a.coordinates, clean.a.coordinates[:count])
    np.testing.assert_array_equal(found.a.columns["score"], clean.a.columns["score"][:count])
    assert "ends early" in " ".join(found.notes) and "last line" in " ".join(found.notes)


def test_stages_of_one_run_are_never_two_samples(runs):
    for run in (runs / "run1", runs / "run2"):
        shutil.copytree(run / "output", run / "warmup")
        (run / "output").rename(run / "production")
    for given in (runs, runs / "run1"):
        with pytest.raises(InputError, match="may be stages of one run"):
            select(given)
    assert select(runs.glob("*/production")).summary()["sizes"] == [44, 47]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_distance": 1}, r"no model is good.*\n.*within 1 Å.*met by 0"),
        ({"maximum": "Total_Score=-0.9951"}, "no model is good|only run. has good models"),
        ({"maximum": "Total_Scor=1"}, "did you mean Total_Score"),
        ({"maximum": "Total_Score=1,5"}, "decimal point"),
        ({"maximum": "100"}, "takes FIELD=VALUE"),
        ({"max_distance": "DSS=30"}, "their labels are Chen"),
        ({"max_distance": 15, "satisfied": 90}, "from 0 to 1"),
        ({"satisfied": 0.9}, "needs a --max-distance"),
        ({"burn_in": 50}, "left after the --burn-in"),
        ({"burn_in": "0.2"}, "such as 20%"),
        ({"memory": 1e-6}, "GB of memory"),
    ],
)
def test_refusals_name_their_cause_and_write_nothing(runs, options, message):
    with pytest.raises(InputError, match=message):
        select(runs, out=runs / "out", **options)
    assert not (runs / "out").exists()


def test_runs_that_cannot_be_compared(runs):
    with pytest.raises(InputError, match="run1 is the only run"):
        select(runs / "run1")
    with pytest.raises(InputError, match="ensemblage select"):
        assess(runs / "run1/output", runs / "run2/output")
    rows = read_rows(runs / "run2" / STAT)
    write_rows(runs / "run2" / STAT, [row | {"GaussianEMRestraint_None": "1"} for row in rows])
    with pytest.raises(InputError, match="only one has GaussianEMRestraint_None"):
        select(runs)


def test_outputs_hold_no_environment_or_formula_and_replace_only_their_own(runs, tmp_path):
    write_rows(runs / "run1" / STAT, read_rows(runs / "run1" / STAT), environment="KEY=secret")
    (runs / "run1").rename(runs / "=1+1")
    for _ in range(2):
        select(runs, out=(out := tmp_path / "out"))
    assert not any(b"secret" in path.read_bytes() for path in out.rglob("*.*"))
    assert ",'=1+1," in (out / "models.csv").read_text()
    with pytest.raises(InputError, match="--overwrite"):
        select(runs, out=runs)


def test_fields_of_a_single_flat_run(data, capsys):
    assert main(["select", str(data / "ensembles/actin_ssrl/testrun_1"), "--fields"]) == 0
    text = capsys.readouterr().out
    rows = read_rows(data / "ensembles/actin_ssrl/testrun_1/stat.0.out")
    assert all(name in text for name in rows[0] if name != "rmf_file")
    assert f"{min(float(row['Total_Score']) for row in rows):.5g}" in text


def test_equilibration_drops_the_descent_and_little_else():
    rng, time = np.random.default_rng(1), np.arange(2000)
    noise = lfilter([0.6], [1, -0.8], rng.normal(size=(50, 2000)))  # of unit variance
    dropped = np.array([equilibration(row + 1e4 * np.exp(-time / 30))[0] for row in noise])
    assert dropped.min() > 230 and np.median(dropped) < 400  # the descent is 1 high at 276
    assert np.median([equilibration(row)[0] for row in noise]) < 20
    assert equilibration(noise[0] + 100 * (time == 700))[0] < 100
    assert equilibration(noise[0] - time / 100) == (1000, False)


def test_the_split_is_by_halves_unless_a_sample_would_be_empty():
    assert [split(c) for c in ([5, 1, 1, 1], [1, 1, 1], [0, 0, 3, 3], [2, 2, 0, 0])] == [2, 1, 3, 1]
