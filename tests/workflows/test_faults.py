"""Kills, full disks and second processes, for every command. benchmarks/faults.py does more."""

import json
import os
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from jobs import STORED, draws, jobs, require_nothing_half_written, require_the_same

import ensemblage
from ensemblage.cli.main import COMMANDS, main
from ensemblage.errors import InputError
from ensemblage.formats import run_store
from ensemblage.report import writing
from ensemblage.workflows.locking import locked

DONE = (0, 3)


@pytest.fixture(scope="module")
def every(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "write_report", lambda *_: None)  # It takes longer than the rest.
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
