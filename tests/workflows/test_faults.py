"""Kills, full disks and second processes, for every command. A benchmark does more."""

import errno
import fcntl
import json
import math
import os
import resource
import shutil
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from jobs import NO_TIME, STORED, draws, jobs, require_nothing_half_written, require_the_same

import ensemblage
from ensemblage.cli.main import COMMANDS, main
from ensemblage.exceptions import InputError
from ensemblage.formats import run_store
from ensemblage.report import writing
from ensemblage.results import independent_runs
from ensemblage.runtime.locking import locked
from ensemblage.sampling.ladder import HOTTEST_EXPONENT
from ensemblage.sampling.run import ReplicaExchangeRun

DONE = (0, 3)


@pytest.fixture(scope="module")
def every(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "write_report", lambda *_: None)  # It takes longer than the rest.
        patch.setattr(
            independent_runs, "_STORING_INTERVAL", math.inf
        )  # Commit at fixed iterations only.
        yield jobs(tmp_path_factory.mktemp("jobs"))


def arguments_of(name, every, request):
    if name == "select":
        runs = request.getfixturevalue("data") / "ensembles/toy/modeling"
        return ["select", str(runs), "--max-distance", "15"]
    return [*every[name], *["--threads", "2"] * (name == "infer")]


@contextmanager
def moments(folder, copies):
    """Copy the folder before the first renamings in it, and the last. Kills would leave those."""
    found, replace = [], os.replace

    def watched(source, target):
        if folder in Path(target).parents and (len(found) < 12 or "summary" in str(target)):
            found.append(shutil.copytree(folder, copies / str(len(found))))
        replace(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", watched)
        yield found


@contextmanager
def files_up_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "fetch"])
def test_a_command_that_is_killed_or_has_no_room_can_be_run_again(
    name, every, request, tmp_path, capsys
):
    arguments, finished = arguments_of(name, every, request), tmp_path / "finished"
    with moments(finished, tmp_path) as killed:
        assert main([*arguments, "--out", str(finished)]) in DONE
    for folder in killed:
        require_nothing_half_written(folder, finished)

    # The fullest of them has every file but summary.json.
    out, largest = killed[-1], max(path.stat().st_size for path in finished.rglob("*.*"))
    stored = draws(out)
    with files_up_to(largest // 2):
        assert main([*arguments, "--out", str(out)]) == 2
    assert str(out) in capsys.readouterr().err
    assert draws(out) == stored and not (out / "summary.json").exists()
    require_nothing_half_written(out, finished)
    assert main([*arguments, "--out", str(out)]) in DONE
    require_the_same(out, finished)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_second_process_is_turned_away_and_touches_nothing(name, every, tmp_path, capsys):
    others = {"select": ["select", "runs"], "fetch": ["fetch", "not an ID"]}
    for file in ("summary.json", "report.html", ".partial.ensemble.cif"):
        (tmp_path / file).write_text("{}")
    with locked(tmp_path):
        before = {path: path.stat().st_ctime_ns for path in (tmp_path, *tmp_path.iterdir())}
        assert main([*(every | others)[name], "--out", str(tmp_path), "--overwrite"]) == 2
        assert {path: path.stat().st_ctime_ns for path in before} == before
    assert "in use by another" in capsys.readouterr().err


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_still_keeps_processes_apart(
    code, every, tmp_path, monkeypatch, capsys
):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    out = tmp_path / "out"
    with locked(out):
        (out / ".partial.data.nef").touch()
        killed = shutil.copytree(out, tmp_path / "killed")
        assert main([*every["simulate"], "--out", str(out)]) == 2
        assert "in use by another" in capsys.readouterr().err
    assert main([*every["simulate"], "--out", str(killed)]) == 2
    Path(capsys.readouterr().err.split("delete ")[1].strip()).unlink()
    assert main([*every["simulate"], "--out", str(killed)]) == 0
    assert not list(killed.glob(".*"))


@pytest.mark.parametrize(
    "statements",
    [
        "BEGIN; SELECT * FROM facts",
        "BEGIN EXCLUSIVE",
        "PRAGMA journal_mode = WAL; SELECT * FROM facts",
    ],
)
def test_someone_who_has_run_db_open_does_not_hold_up_the_run(
    statements, every, tmp_path, monkeypatch
):
    """One reader never lets go, and `assess`'s reader comes and goes after each commit."""
    path, seen = tmp_path / "run.db", []
    monkeypatch.setattr(independent_runs, "_STORING_INTERVAL", -1)
    monkeypatch.setattr(
        independent_runs.IndependentRuns, "out_of_time", lambda self: min(self.iterations) >= 200
    )

    def progress(status):
        if status.startswith("Annealing"):
            readers.enter_context(closing(sqlite3.connect(path))).executescript(statements)
        elif status.startswith("Warming"):
            with run_store.opened(path) as store:
                seen.append(store.fact("analysed")[1])

    with ExitStack() as readers:
        summary = ensemblage.infer(
            every["infer"][1], tmp_path, seed=1, runs=2, progress=progress
        ).summary
    assert len(seen) > 1 and seen == sorted(set(seen))
    assert len(draws(tmp_path)) == 2 * 200 == 2 * summary["draws"]


def test_a_reader_keeps_a_whole_store_while_the_run_goes_on(every, tmp_path):
    out = tmp_path / "odd ?name #%41"
    arguments = [*every["infer"], "--out", str(out), "--threads", "2"]
    assert main([*arguments, "--max-time", str(NO_TIME)]) == 3
    before = (out / "run.db").read_bytes()
    with (out / "run.db").open("rb") as backup:
        half = backup.read(len(before) // 2)
        assert main([*arguments, "--max-time", str(NO_TIME)]) == 3
        assert half + backup.read() == before != (out / "run.db").read_bytes()


def test_a_store_that_was_killed_while_written_in_place_is_rolled_back(tmp_path):
    live = shutil.copytree(STORED, tmp_path / "live")
    with closing(sqlite3.connect(live / "run.db")) as connection:
        connection.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE draws SET crc = 0")
        killed = shutil.copytree(live, tmp_path / "killed")
    assert (killed / "run.db").read_bytes() != (STORED / "run.db").read_bytes()
    assert rows(killed / "run.db") == rows(STORED / "run.db")


def test_the_default_folder_of_an_export_is_locked_too(tmp_path):
    result = shutil.copytree(STORED, tmp_path / "result")
    with locked(result / "export"), pytest.raises(InputError, match="in use"):
        ensemblage.export(result, formats="pdb")


@pytest.mark.parametrize("kind", ["dcd", "arviz"])
def test_an_export_that_lacks_only_its_last_byte_is_not_kept(kind, tmp_path):
    whole = ensemblage.export(STORED, tmp_path / "whole", formats=kind).files
    with files_up_to(max(path.stat().st_size for path in whole) - 1), pytest.raises(OSError):
        ensemblage.export(STORED, tmp_path / "cut", formats=kind)
    assert not (tmp_path / "cut").exists()


def test_a_killed_rewrite_vouches_for_nothing_and_yields_to_no_other_job(every, tmp_path, capsys):
    out, unseeded = tmp_path / "out", every["simulate"][:2]
    assert main([*every["simulate"], "--out", str(out)]) == 0
    with moments(out, tmp_path) as killed:
        assert main([*unseeded, "--out", str(out), "--seed", "2", "--overwrite"]) == 0
    assert [(each / "summary.json").exists() for each in killed] == [True, False, False]
    assert main([*every["check"], "--out", str(killed[-1])]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert main([*unseeded, "--out", str(killed[-1])]) == 0
    require_the_same(killed[-1], out)


@pytest.mark.parametrize("stored", sorted(STORED.parent.glob("format_*")), ids=lambda p: p.name)
def test_a_result_of_an_earlier_version_opens(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "result")
    run = ensemblage.open_run(folder)
    assert [residue.name for residue in run.molecule.residues] == ["ALA", "VAL", "SER"]
    assert len(run) == json.loads((folder / "summary.json").read_text())["draws"]
    bonded = run.coordinates()[:, run.molecule.bonds]
    lengths = np.linalg.norm(bonded[:, :, 0] - bonded[:, :, 1], axis=2)
    assert lengths.min() > 0.9 and lengths.max() < 1.6
    assert abs(run.parameters["simulated_noe"]["sigma"].mean() - 0.15) < 0.08
    exported = ensemblage.export(folder, formats="all", unconverged=True)
    assert {"nmr_data.nef", "draws.dcd"} <= {path.name for path in exported.files}
    assert min(ensemblage.assess(folder, atoms="heavy").sizes) > 10


@pytest.mark.parametrize("stored", sorted(STORED.parent.glob("format_*")), ids=lambda p: p.name)
def test_a_run_of_an_earlier_version_is_continued(stored, tmp_path, monkeypatch):
    folder = shutil.copytree(stored, tmp_path / "result")
    _, ((name, content, _),), arrays, _ = rows(folder / "run.db")
    (tmp_path / name).write_bytes(content)
    before, restored = draws(folder), []
    restore = ReplicaExchangeRun.restore

    def watched(run, checkpoint):
        restore(run, checkpoint)
        restored.append(run.checkpoint())

    monkeypatch.setattr(ReplicaExchangeRun, "restore", watched)
    monkeypatch.setattr(
        independent_runs.IndependentRuns, "out_of_time", lambda self: min(self.iterations) >= 300
    )
    summary = ensemblage.infer(tmp_path / name, folder, threads=1).summary
    assert [run["iterations"] for run in summary["runs"]] == [300, 300]
    assert set(before) < set(draws(folder))
    assert {row[:2] for row in rows(folder / "run.db")[2]} == {row[:2] for row in arrays}

    # The names are checked by what the earlier version reported of each array, or by its shape.
    reported, first = json.loads((stored / "summary.json").read_text())["runs"][0], restored[0]
    with run_store.opened(stored / "run.db") as store:
        np.testing.assert_equal(first, store.checkpoint(0))
    assert first["hmc.step_sizes"].tolist() == reported["step_sizes"]
    assert HOTTEST_EXPONENT ** first["ladder.positions"] == pytest.approx(
        reported["prior_exponents"]
    )
    assert (first["ladder.coldest_rung"] == np.argsort(first["ladder.replica_at_rung"])).all()
    assert set(first["ladder.directions"]) <= {-1, 0, 1}
    assert first["hmc.masses"].any() and not first["hmc.gradient_products"].any()
    assert first["torsions.attempt_rates"].max() < 1 < first["torsions.attempts"].max()


def rows(path):
    with run_store.opened(path) as store:
        return [
            store._connection.execute(f"SELECT * FROM {t}").fetchall() for t in run_store._TABLES
        ]


def test_a_changed_byte_in_run_db_is_refused_by_name_or_changes_nothing(tmp_path):
    path, whole = tmp_path / "run.db", (STORED / "run.db").read_bytes()
    path.write_bytes(whole)
    expected, refused, rng = rows(path), 0, np.random.default_rng(1)
    for place in [*range(0, 120, 3), *rng.integers(len(whole), size=200)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << int(rng.integers(8))
        path.write_bytes(damaged)
        try:
            assert rows(path) == expected
        except InputError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 100


def test_assess_refuses_a_newer_or_cut_run_db(tmp_path):
    path = shutil.copytree(STORED, tmp_path / "result") / "run.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {run_store.FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match=r"run\.db: its format is version"):
        ensemblage.assess(path.parent)
    path.write_bytes((STORED / "run.db").read_bytes()[:-5000])
    with pytest.raises(InputError, match=r"run\.db: "):
        ensemblage.assess(path.parent)
