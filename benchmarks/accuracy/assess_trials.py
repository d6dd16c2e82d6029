"""How often the verdict is right, in repeated trials on samples with known populations.

python -m benchmarks.accuracy.assess_trials [--trials 45]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from ensemblage.exhaustiveness.protocol import assess_arrays
from ensemblage.exhaustiveness.stopping import check_exhaustive

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from ensembles import modes, two_samples

CLUSTER_SCALE = 2.0  # Å; models of one mode are 1.2 Å apart, and the modes 6 Å
CASES = {
    "one mode": ([1], [1]),
    "50:30:20 in both": ([0.5, 0.3, 0.2], [0.5, 0.3, 0.2]),
    "80:20 against 20:80": ([0.8, 0.2], [0.2, 0.8]),
    "a mode of 10% missing from one": ([0.9, 0.1], [1, 0]),
}
RUNS = {
    "70:30 in both": (0.3, 0.3),
    "60:40 against 40:60": (0.4, 0.6),
    "a mode of 10% missing from one": (0.1, 0.0),
}
MEMORY = 0.5  # the chance that a chain stays in its mode untried, and its correlation within it
LOOKS = np.geomspace(30, 3000, 25).astype(int)


def single_look(trials):
    print("One look: exhaustive (at the cluster scale) [passes the paper's rule], per cent")
    for name, populations in CASES.items():
        for count in (100, 300, 1000):
            found = [assess_arrays(*two_samples(s, *populations, count)) for s in range(trials)]
            precisions = np.array([each.sampling_precision or np.inf for each in found])
            exhaustive = np.array([each.exhaustive for each in found])
            fine = exhaustive & (precisions < CLUSTER_SCALE)
            shares = 100 * np.mean([exhaustive, fine, precisions < np.inf], axis=1)
            print("  {:32}{:5} a sample {:4.0f} ({:.0f}) [{:.0f}]".format(name, count, *shares))


def chain(rng, shapes, share):
    count = LOOKS[-1]
    last_tried = np.maximum.accumulate(np.arange(count) * (rng.random(count) > MEMORY))
    noise = rng.normal(size=(count, *shapes.shape[1:]))
    noise = lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], noise, axis=0)
    return shapes[(rng.random(count) < share)[last_tried].astype(int)] + 0.5 * noise


def repeated_looks(trials):
    print(f"Correlated chains, {len(LOOKS)} looks up to {LOOKS[-1]} draws: per cent that ever pass")
    for name, shares in RUNS.items():
        for test in (assess_arrays, check_exhaustive):
            stops = []
            for rng in map(np.random.default_rng, range(trials)):
                shapes = modes(rng, 2, beads=6, apart=12)
                a, b = (chain(rng, shapes, share) for share in shares)
                passing = (n for n in LOOKS if test(a[:n], b[:n], align=False).exhaustive)
                stops += [n for n in [next(passing, None)] if n]
            median = f", at a median of {np.median(stops):.0f} draws" if stops else ""
            print(f"  {name:32}{test.__name__:18}{100 * len(stops) / trials:4.0f}{median}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=45, help="a third as many for the chains")
    count = parser.parse_args().trials
    single_look(count)
    repeated_looks(max(1, count // 3))
