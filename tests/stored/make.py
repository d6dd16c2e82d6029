"""Keep a tiny result of `infer`, which every later version must still open.

    python tests/stored/make.py

The data are simulated from a made-up peptide, and the run is stopped early to keep it small. Run
this when a file format gets a new version. Once a version is released, its folder never changes.
"""

import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from jobs import helix

from ensemblage.formats import result_file, run_store
from ensemblage.results.independent_runs import IndependentRuns
from ensemblage.workflows.infer import infer

ITERATIONS = 200
KEPT = ("run.db", "result.npz", "summary.json", "ensemble.cif")


def stop_early(independent_runs):
    return min(independent_runs.iterations) >= ITERATIONS


version = max(run_store.FORMAT_VERSION, result_file.FORMAT_VERSION)
folder = Path(__file__).resolve().parent / f"format_{version}"
folder.mkdir(exist_ok=True)
with (
    TemporaryDirectory() as scratch,
    chdir(scratch),
    patch.object(IndependentRuns, "out_of_time", stop_early),
):
    noes, out = helix(Path(), "AVS")[1], Path("out")
    infer(noes, out, seed=1, threads=1)
    with closing(sqlite3.connect(out / "run.db")) as connection:
        connection.execute("VACUUM")
    for name in KEPT:
        shutil.copy(out / name, folder)
