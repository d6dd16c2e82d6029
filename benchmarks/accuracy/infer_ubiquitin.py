"""Ubiquitin's posterior from its 1,444 NOEs: convergence, accuracy and cost, for several seeds.

    python -m benchmarks.accuracy.infer_ubiquitin SHARED WORK [--seeds 1 2 3] [--cns-seconds S]

SHARED holds data/ and tools/. Each seed is a fresh `ensemblage infer` with default settings, and
all of its CPU time counts. S is what anneal_vs_cns.py measured for CNS per converged structure on
the same machine. Options that this script does not know are passed on to `infer`.
"""

import argparse
import json
import sys
from itertools import combinations
from pathlib import Path

from benchmarks.costs import ENSEMBLAGE, measure, processor


def infer(restraints, out, *options):
    """Return the CPU seconds and the peak memory in MB of one command."""
    out.parent.mkdir(parents=True, exist_ok=True)
    command = [*ENSEMBLAGE, "infer", restraints, "--out", out, "--overwrite", *options]
    cost = measure(command, out.parent)
    return cost.cpu, 1000 * cost.gigabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("shared", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--cns-seconds", type=float)
    options, others = parser.parse_known_args()
    print(processor(), flush=True)
    sys.path.insert(0, str(options.shared / "tools"))
    import accuracy

    target, means = options.shared / "data/nmr/ubq_1d3z", []
    infer(target / "noe1444.nef", options.work / "compiling", "--max-time", "1", *others)
    for seed in options.seeds:
        out = options.work / f"seed{seed}"
        cpu, memory = infer(target / "noe1444.nef", out, "--seed", str(seed), *others)
        summary = json.loads((out / "summary.json").read_text())
        row = {key: summary[key] for key in ("seed", "converged", "rhat_max", "ess_min")}
        row |= {key: summary[key] for key in ("round_trips", "wall_seconds")}
        row |= {
            "cpu_seconds": cpu,
            "peak_mb": memory,
            "sigma": summary["datasets"][0]["sigma"]["mean"],
        }
        row |= accuracy.score(target, out / "ensemble.cif")
        if options.cns_seconds:
            row["in_cns_structures"] = cpu / options.cns_seconds
        print(json.dumps({key: round(value, 3) for key, value in row.items()}), flush=True)
        means.append(accuracy.mean_structure(accuracy.load(target, out / "ensemble.cif")[0]))
    apart = max((accuracy.rmsd(*pair) for pair in combinations(means, 2)), default=0)
    print(f"The seeds' means lie within {apart:.3f} Å of each other.")


if __name__ == "__main__":
    main()
