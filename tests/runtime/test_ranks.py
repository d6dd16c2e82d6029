"""The commands under a real mpiexec."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from jobs import INTERRUPTED, draws, jobs, require_the_same

from ensemblage.cli.main import main
from ensemblage.exhaustiveness.pairs import FEWEST_SPREAD
from ensemblage.report import writing
from ensemblage.runtime import ranks

SPREAD = ["infer", "anneal", "cross-validate", "kalman", "assess", "dock"]
MAIN = "import sys; from ensemblage.cli.main import main; sys.exit(main())"
_HUNG = 900  # Seconds, after which ranks are taken to be waiting for each other.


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
    subprocess.run([*mpiexec, script, alone[0]], check=True, timeout=_HUNG)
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
    for stop, iteration in ((signal.SIGKILL, 130), (signal.SIGINT, 330)):
        stored = draws(out)
        status, _, message = run(
            [*mpiexec, INTERRUPTED, str(stop.value), str(iteration), *arguments]
        )
        assert "Traceback" not in message
        assert status not in (0, 3) and not (out / "summary.json").exists()
        assert set(stored) < set(draws(out))
    assert main([*arguments, "--threads", "2"]) in (0, 3)
    require_the_same(out, alone[0] / "infer")


def run(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=_HUNG)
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
