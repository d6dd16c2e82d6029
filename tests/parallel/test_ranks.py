"""The commands under a real mpiexec."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from jobs import draws, jobs, require_the_same

from ensemblage.assessment.pairs import FEWEST_SPREAD
from ensemblage.cli.main import main
from ensemblage.parallel import ranks
from ensemblage.report import writing

SPREAD = ["infer", "anneal", "cross-validate", "kalman", "assess", "dock"]
MAIN = "import sys; from ensemblage.cli.main import main; sys.exit(main())"
TELLING_ITS_ID = (
    "import os, signal, sys, pathlib, ensemblage.workflows.inference.campaign as c;"
    "c._STORING_INTERVAL = 0; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from mpi4py import MPI; pathlib.Path(f'{MPI.COMM_WORLD.rank}').write_text(f'{os.getpid()}');"
)


@pytest.fixture(scope="module")
def mpiexec():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (found := shutil.which("mpiexec", path=path)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no mpiexec")
    return [found, "-n", "2", sys.executable]


@pytest.fixture(scope="module", autouse=True)
def no_reports():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "write_report", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def alone(mpiexec, tmp_path_factory):
    """A folder with the jobs, and their results from one thread."""
    folder = tmp_path_factory.mktemp("jobs")
    every = jobs(folder, models=FEWEST_SPREAD // 2)
    (folder / "jobs.json").write_text(json.dumps({name: every[name] for name in SPREAD}))
    for name in SPREAD:
        assert main([*every[name], "--out", str(folder / name), "--threads", "1"]) in (0, 3)
    return folder, every


@pytest.fixture(scope="module")
def found(mpiexec, alone):
    script = Path(__file__).with_name("on_two_ranks.py")
    subprocess.run([*mpiexec, script, alone[0]], check=True, timeout=900)
    return json.loads((alone[0] / "found.json").read_text())


@pytest.mark.parametrize("name", SPREAD)
def test_two_ranks_share_the_work_and_write_the_same_files(alone, found, name):
    assert name in found["helped"]
    require_the_same(alone[0] / "ranks" / name, alone[0] / name)
    assert json.loads((alone[0] / "ranks" / name / "summary.json").read_text())["ranks"] == 2


def test_items_keep_their_rank_and_errors_come_back(found):
    assert found["places"] == [[0, 1], [1, 1], [0, 2], [0, 3], [1, 2]]
    assert found["errors"] == ["rank 1 failed", "rank 0 failed"]


def test_a_likelihood_of_ones_own_reaches_the_other_rank(found):
    assert len(found["own"]) == 2 and all(found["own"])


def test_a_lost_rank_or_ctrl_c_ends_the_job_and_it_carries_on(mpiexec, alone, tmp_path):
    out = tmp_path / "out"
    arguments = [*alone[1]["infer"], "--out", str(out)]
    for stop, victims in ((signal.SIGKILL, "1"), (signal.SIGINT, "01")):
        stored, command = draws(out), [*mpiexec, "-c", TELLING_ITS_ID + MAIN, *arguments]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            while len(draws(out)) <= len(stored):
                assert process.poll() is None
                time.sleep(0.02)
            for rank in victims:
                os.kill(int((tmp_path / rank).read_text()), stop)
            assert "Traceback" not in process.communicate(timeout=120)[1]
        assert process.returncode not in (0, 3) and not (out / "summary.json").exists()
        assert set(stored) < set(draws(out))
    assert main([*arguments, "--threads", "2"]) in (0, 3)
    require_the_same(out, alone[0] / "infer")


def run(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


def test_one_rank_prints_and_sets_the_status(mpiexec):
    status, printed, _ = run([*mpiexec, "-c", MAIN, "--help"])
    assert status == 0 and printed.count("Usage") == 1
    status, _, message = run([*mpiexec, "-c", MAIN, "check", "absent.nef"])
    assert status == 2 and message.count("ensemblage: ") == 1


def test_ranks_with_different_jobs_are_refused(mpiexec):
    one = ["-n", "1", sys.executable, "-c", MAIN, "check"]
    status, _, message = run([mpiexec[0], *one, "a.nef", ":", *one, "b.nef"])
    assert status == 2 and "differ in their arguments" in message


@pytest.mark.parametrize(("size", "rank"), ranks._LAUNCHERS)
def test_without_mpi4py_copies_do_not_race(monkeypatch, capsys, size, rank):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setenv(size, "4")
    monkeypatch.setenv(rank, "0")
    assert main(["--version"]) == 2
    assert "install ensemblage[mpi]" in capsys.readouterr().err
    monkeypatch.setenv(rank, "3")
    assert ranks.on_ranks(pytest.fail) is None
    monkeypatch.setenv(ranks.ALONE, "1")
    assert ranks.on_ranks(lambda: "done") == "done"
