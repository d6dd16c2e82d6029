"""All-pairs superposed RMSD beside mdtraj, on one thread, and the error against float64.

    python -m benchmarks.peers.rmsd [--size MODELS BEADS]

mdtraj is timed twice: one call per model on the whole trajectory, as its clustering example does,
and on the later models only, which halves its work.
"""

import argparse
import time

import mdtraj
import numpy as np
from scipy.spatial.distance import squareform
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from benchmarks.costs import processor
from ensemblage.exhaustiveness.pairs import all_pairs
from ensemblage.exhaustiveness.rmsd import Rmsd
from ensemblage.exhaustiveness.superpose import rmsd, superpose

FAR = 1000.0  # Å from the origin


def ensemble(models, beads):
    """Every bead moves on its own, so that no rigid body offers a shortcut."""
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(beads, 3)) * 1.3 * beads**0.38 + rng.normal(size=(models, beads, 3))
    return (shapes @ Rotation.random(models, rng).as_matrix() + FAR).astype(np.float32)


def ours(coordinates):
    return all_pairs(Rmsd(coordinates, np.ones(coordinates.shape[1]), superposed=True))


def theirs(coordinates, *, later_only):
    whole = mdtraj.Trajectory(coordinates / 10, None)
    whole.center_coordinates()
    rows = []
    for index in range(len(whole) - 1):
        start = index if later_only else 0
        part = whole.slice(slice(start, None), copy=False)
        part._rmsd_traces = whole._rmsd_traces[start:]  # `slice` leaves them unsliced
        row = mdtraj.rmsd(part, part, index - start, parallel=False, precentered=True)
        rows.append(row[index - start + 1 :] * 10)
    return np.concatenate(rows)


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def error(condensed, coordinates):
    exact, square = coordinates.astype(float), squareform(condensed)
    rows = range(0, len(exact), len(exact) // 10)
    return max(np.abs(square[i] - rmsd(superpose(exact, exact[i]), exact[i])).max() for i in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, action="append", metavar=("MODELS", "BEADS"))
    ours(ensemble(300, 10))  # compiles
    sizes = parser.parse_args().size
    print(processor(), flush=True)
    for models, beads in sizes or [(5000, 1000), (20000, 100)]:
        coordinates = ensemble(models, beads)
        found, seconds = timed(ours, coordinates)
        print(f"{models} models × {beads} beads, {FAR:g} Å from the origin")
        print(f"  ensemblage         {seconds:7.2f} CPU s, error {error(found, coordinates):.1g} Å")
        for label, later_only in (("whole rows", False), ("triangle", True)):
            found, peer = timed(theirs, coordinates, later_only=later_only)
            print(
                f"  mdtraj, {label:10} {peer:7.2f} CPU s, error {error(found, coordinates):.1g} Å; "
                f"ratio {peer / seconds:.1f}"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
