"""`assess` on very many models, all of them: time and peak memory of the whole command.

python -m benchmarks.speed.assess_large [--models 100000] [--beads 100] [--threads 2]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.costs import ASSESS, measure, processor


def write_samples(folder, models, beads):
    """Three modes in random frames, so that every pair needs its own superposition."""
    rng = np.random.default_rng(0)
    modes = rng.normal(size=(beads, 3)) * 10 + rng.normal(size=(3, beads, 3)) * 3
    for name in "AB":
        count = models // 2
        shapes = modes[rng.choice(3, count, p=[0.6, 0.3, 0.1])] + rng.normal(size=(count, beads, 3))
        turned = (shapes @ Rotation.random(count, rng).as_matrix()).astype(np.float32)
        np.savez(folder / f"{name}.npz", coordinates=turned, score=rng.normal(size=count))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100_000)
    parser.add_argument("--beads", type=int, default=100)
    parser.add_argument("--threads", default="2")
    given = parser.parse_args()
    print(processor(), flush=True)
    command = [*ASSESS, "A.npz", "B.npz", "--threads", given.threads, "--out", "out", "--overwrite"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for models in (600, given.models):  # the first compiles
            write_samples(folder, models, given.beads)
            cost = measure(command, folder)
        summary = json.loads((folder / "out/summary.json").read_text())
    print(f"{sum(summary['sizes'])} models × {given.beads} beads: {cost}")
    print(summary["alignment"], summary["verdict"], sep="\n")
    print("clusters:", [cluster["sizes"] for cluster in summary["clusters"]])


if __name__ == "__main__":
    main()
