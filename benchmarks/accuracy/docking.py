"""Dock the five complexes of Viswanath 2017, and set the results beside the published ones.

    python -m benchmarks.accuracy.docking [--data FOLDER] [--seed N] [--models N]
        [--cases 1AVX 7CEI]

The model is the paper's: Cα beads, σ = 2 Å, ψ = 0.25, 0.03 of the soft-sphere overlap, all links
under 12 Å, and the RMSD of the ligand alone. Coverage is that of an enumeration at 6° and 1.2 Å.
A last table is of runs that are stopped far too early. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.costs import processor
from ensemblage.exceptions import InputError
from ensemblage.workflows.dock import dock

CASES = ("1AVX", "1I2M", "1SYX", "2IDO", "7CEI")
PAPER = {"max_distance": 12, "length": 8, "slope": 0.05, "sigma": 2, "psi": 0.25, "stiffness": 0.03}
PAPER_COVERAGE = {"1AVX": 0.992}  # The text gives 100% for the others.
# Per run. A cluster needs ten from each, so this sets how thin a fringe can still be covered.
MODELS = 25_000
SHORT = 30  # iterations
TARGETS = {"coverage": 0.99, "correlation": 0.97, "sampling": 30, "enumeration": 300}


def published(folder):
    """Read the paper's tables of one complex."""
    case = folder.parent.name
    thresholds = np.loadtxt(folder / f"{case}.2.5.full.prec_pval.txt")[:, 0]
    clusters = np.loadtxt(folder / f"{case}.population_run1_run2.txt", ndmin=2)
    words = (folder / f"{case}.precisions.txt").read_text().split()
    return {
        "models": round((100 * clusters[0, :2] / clusters[0, 2:]).sum()),
        "range": (thresholds[0], thresholds[-1]),
        "precision": float(words[1]),
        "clusters": f"{len(clusters)} at {float(words[3]):g} Å",
    }


def run(folder, **options):
    """Return the result, and the wall seconds before and after enumeration began."""
    case, began = folder.name, []

    def watch(status):
        if status.startswith("Enumerating") or status == "Writing":
            began.append(time.monotonic())

    with tempfile.TemporaryDirectory() as out:
        result = dock(
            [folder / f"{case}_{side}_u.pdb" for side in "rl"],
            crosslinks=folder / f"{case}.xlinks",
            out=out,
            enumerate=True,
            progress=watch,
            **(PAPER | options),
        )
        enumeration = began[-1] - began[0]
        return result, result.record["wall_seconds"] - enumeration, enumeration


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared/data")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", nargs="+", default=CASES)
    parser.add_argument("--models", type=int, default=MODELS)
    arguments = parser.parse_args()
    print(processor(), flush=True)
    chosen = {"seed": arguments.seed, "models": arguments.models}
    folders = [arguments.data / "docking" / case for case in arguments.cases]
    run(folders[0], models=100, angle_step=30)  # Compilation is not timed.

    sampled, covered, short, missed = [], [], [], []
    for folder in folders:
        case, paper = folder.name, published(folder / "published")
        result, sampling, enumeration = run(folder, threshold=paper["precision"], **chosen)
        poses, (low, high) = result.enumeration, result.precision_interval
        correlations = [cluster.density_correlation for cluster in result.clusters]
        sampled.append(
            [
                case,
                f"{sum(result.sizes):,} ({paper['models']:,})",
                "{:.2f}–{:.1f} ({:.2f}–{:.1f})".format(
                    result.scan.least, result.scan.greatest, *paper["range"]
                ),
                f"{result.sampling_precision:.1f}, {low:.1f}–{high:.1f} ({paper['precision']:g})",
                len(result.tested_clusters),
                f"{poses.coverage_at_precision:.1%}",
                f"{sampling:.1f}",
            ]
        )
        covered.append(
            [
                case,
                f"{paper['precision']:g}",
                f"{len(result.clusters)} ({paper['clusters']})",
                f"{max(correlations):.3f}–{min(correlations):.3f}",
                f"{poses.good:,}",
                f"{poses.coverage:.2%} ({PAPER_COVERAGE.get(case, 1):.1%})",
                f"{enumeration:.1f}",
            ]
        )
        met = {
            "exhaustive": result.exhaustive,
            "coverage": poses.coverage >= TARGETS["coverage"],
            "correlation": min(correlations) >= TARGETS["correlation"],
            "sampling time": sampling <= TARGETS["sampling"],
            "enumeration time": enumeration <= TARGETS["enumeration"],
        }
        try:
            brief = run(folder, threshold=paper["precision"], iterations=SHORT, **chosen)[0]
            short.append([case, sum(brief.sizes), brief.exhaustive, f"{brief.coverage:.1%}"])
            met["short run"] = not brief.exhaustive
        except InputError:
            short.append([case, 0, False, "no good models"])
        missed += [f"{case}: {name}" for name, ok in met.items() if not ok]
        print(f"{case}: {result.record['cpu_seconds']:.0f} CPU seconds", file=sys.stderr)

    print("At our own precision. Lengths are in Å, and the paper's figures in brackets.\n")
    header = ["Good models", "RMSD range", "Precision, 80% interval", "Clusters", "Coverage"]
    table(["Complex", *header, "Seconds"], sampled)
    print("At the published precision, with the seconds that enumeration took.\n")
    header = ["Threshold", "Clusters", "Map correlations", "Good poses", "Coverage", "Seconds"]
    table(["Complex", *header], covered)
    print(f"Stopped after {SHORT} iterations.\n")
    table(["Complex", "Independent good models", "Exhaustive", "Coverage"], short)
    print("Missed: " + "; ".join(missed) if missed else "All targets were met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
