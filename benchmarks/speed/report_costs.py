"""How long a report takes to write, and how large it is.

python -m benchmarks.speed.report_costs DATA
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.costs import processor
from ensemblage.report.writing import write_report


def command(*arguments):
    """Run a command, and return its wall and CPU seconds."""
    before = os.times()
    words = [sys.executable, "-m", "ensemblage", *map(str, arguments), "--seed", "1"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def main(data, scratch):
    print(processor(), flush=True)
    ubiquitin, bodies = data / "nmr/ubq_1d3z", data / "docking/1AVX"
    noes, actin = ubiquitin / "noe1444.nef", data / "ensembles/actin/ensemble.npz"
    everything = [ubiquitin / "1d3z.mr.gz", ubiquitin / "sequence.seq"]
    pair = [bodies / "1AVX_r_u.pdb", bodies / "1AVX_l_u.pdb"]
    print("The report alone: CPU s, MB")
    for name, arguments in {
        "infer, 1,444 NOEs": ["infer", noes, "--max-time", 15],
        "infer, 24 data sets": ["infer", *everything, "--max-time", 15],
        "anneal": ["anneal", noes, "--models", 48, "--keep", 20],
        "assess, actin": ["assess", actin, "--align"],
        "dock, 1AVX": ["dock", *pair, "--crosslinks", bodies / "1AVX.xlinks"],
    }.items():
        command(*arguments, "--out", scratch / name)
        began = time.process_time()
        write_report(scratch / name)
        size = (scratch / name / "report.html").stat().st_size / 1e6
        print(f"  {name:24}{time.process_time() - began:6.1f}{size:6.1f}", flush=True)

    rng = np.random.default_rng(1)
    shape, samples = 10 * rng.normal(size=(50, 3)), [scratch / "A.npz", scratch / "B.npz"]
    for path in samples:
        np.savez(path, coordinates=shape + rng.normal(size=(300, 50, 3)), score=rng.random(300))
    print("Whole commands, with the report: wall s, CPU s")
    for name, arguments in {
        "check": ["check", noes],
        "check --models": ["check", noes, "--models", ubiquitin / "xray_1ubq.pdb"],
        "assess, 600 × 50 beads": ["assess", *samples],
    }.items():
        wall, cpu = min(command(*arguments, "--out", scratch / name) for _ in range(2))
        print(f"  {name:24}{wall:6.1f}{cpu:6.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
