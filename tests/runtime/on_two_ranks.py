"""Run by test_ranks.py under mpiexec: every job, and then tasks that say where they ran."""

import json
import math
import sys
import time
from pathlib import Path

from mpi4py import MPI

import ensemblage
from ensemblage.cli.main import main
from ensemblage.report import writing
from ensemblage.runtime import ranks
from ensemblage.runtime.executor import Executor


def where(seen, item, stop):
    seen.append(item)
    return MPI.COMM_WORLD.rank, len(seen)


def fail_on(_, item, stop):
    if item == "fail":
        raise ensemblage.InputError(f"rank {MPI.COMM_WORLD.rank} failed")
    while not stop():
        time.sleep(0.001)


def with_own_likelihood(folder):
    (folder / "own.seq").write_text("ALA 1\nALA\n")
    own = ensemblage.CustomLikelihood(
        name="own",
        atoms=[("1 N", "2 C")] * 2,
        observed=[5.0, 5.4],
        forward=lambda points: math.sqrt(((points[0] - points[1]) ** 2).sum()),
        sigma=(0.1, 2.0),
    )
    return ensemblage.infer(folder / "own.seq", likelihoods=[own], seed=1, max_time=1e-9)


def program():
    folder, found, led = Path(sys.argv[1]), {"helped": [], "errors": []}, ranks.followers()
    writing.write_report = lambda *_: None  # Only slow, and the first rank's alone.
    for name, arguments in json.loads((folder / "jobs.json").read_text()).items():
        before = led.cpu_seconds
        assert main([*arguments, "--out", str(folder / "ranks" / name)]) in (0, 3)
        found["helped"] += [name] * (led.cpu_seconds > before)
    found["own"] = with_own_likelihood(folder).parameters["own"]["sigma"].std(axis=1).tolist()
    with Executor(1, list) as executor:
        for items in (["wait", "fail"], ["fail", "wait"]):
            try:
                executor.map(fail_on, items)
            except ensemblage.InputError as error:
                found["errors"].append(str(error))
        found["places"] = executor.map(where, range(3)) + executor.map(where, range(2))
    return found


if result := ensemblage.on_ranks(program):
    with Path(sys.argv[1], "found.json").open("x") as file:
        json.dump(result, file)
