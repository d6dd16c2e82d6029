"""CPU time per converged structure of `anneal` and of CNS, on the 2,727 NOEs of 1D3Z.

    python -m benchmarks.peers.anneal_vs_cns SHARED HADDOCK_SOURCE WORK

SHARED holds data/, peers/ and tools/. HADDOCK_SOURCE is an unpacked haddock3 source package, which
carries CNS. Its structures are kept in WORK and not made twice. Both programs read one file and run
on one thread, and all of their time counts: start-up, reading, analysis and writing. A structure
has converged if it is within 1 Å of the crystal.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.costs import processor

CONVERGED = 1.0  # Å


def cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    if finished.returncode not in (0, 3):  # Keeping every chain includes the misfolded ones.
        sys.exit(f"failed: {command}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def score(accuracy, target, models, seconds):
    ensemble, crystal = accuracy.load(target, models)
    rmsds = np.array([accuracy.rmsd(model, crystal) for model in ensemble])
    good = rmsds <= CONVERGED
    return {
        "structures": len(rmsds),
        "converged": int(good.sum()),
        "cpu_seconds": round(seconds, 2),
        "cpu_per_converged": round(seconds / good.sum(), 4),
        "converged_to_crystal": round(rmsds[good].mean(), 3),
        "their_mean_to_crystal": round(
            accuracy.rmsd(accuracy.mean_structure(ensemble[good]), crystal), 3
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("shared", "haddock_source", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--cns-structures", type=int, default=8)
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(processor(), flush=True)
    sys.path.insert(0, str(options.shared / "tools"))
    import accuracy

    target, theirs = options.shared / "data/nmr/ubq_1d3z", options.work / "cns"
    if not (theirs / "models.pdb").exists():
        run = [options.shared / "peers/cns/run", options.haddock_source, theirs]
        cpu_seconds(["bash", *run, str(options.cns_structures)])
    seconds = float(np.loadtxt(theirs / "seconds.txt").sum())
    results = {"CNS": score(accuracy, target, theirs / "models.pdb", seconds)}

    ours = options.work / "anneal"
    command = [sys.executable, "-m", "ensemblage", "anneal", theirs / "noe.tbl", "--overwrite"]
    command += ["--sequence", target / "sequence.seq", "--out", ours, "--threads", "1"]
    command += ["--seed", str(options.seed)]
    cpu_seconds([*command, "--models", "20", "--effort", "0.1"])  # Compiles, the first time only.
    seconds = cpu_seconds(
        [*command, "--models", str(options.models), "--keep", str(options.models)]
    )
    results["anneal"] = score(accuracy, target, ours / "ensemble.cif", seconds)
    ratio = results["CNS"]["cpu_per_converged"] / results["anneal"]["cpu_per_converged"]
    print(json.dumps(results | {"ratio": round(ratio, 1)}, indent=1))


if __name__ == "__main__":
    main()
