"""Monte Carlo moves per CPU second beside IMP's, on the five complexes of Viswanath 2017.

    python -m benchmarks.peers.docking_moves IMP_PYTHON [--data FOLDER] [--seconds 3]

A move is one proposal for the ligand, scored and judged. Ours are timed within a whole run, with
its exchanges and records. Both programs get the same beads and links, and the scores that they
give one good model show that the systems are the same.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.accuracy.docking import CASES, PAPER, table
from benchmarks.costs import processor
from ensemblage.docking.job import prepare
from ensemblage.docking.options import DockOptions
from ensemblage.sampling.docking import WARM_UP, DockingRun, by_tier


def ours(job, seconds):
    run = DockingRun(job.posterior, job.criterion, np.random.default_rng(1))
    run.start()
    for _ in range(WARM_UP):
        run.advance()
    before, start = run.body_moves, time.process_time()
    while time.process_time() - start < seconds:
        run.advance()
    rate = (run.body_moves - before) / (time.process_time() - start)
    good = by_tier(run.advance().states)[-1]
    return rate, good.states[-1, :1], good.scores[-1, 0]


def imp(python, job, state, seconds):
    bodies, count = job.posterior.bodies, len(job.beads)
    # With a bead to each residue, the end of a link lies on a bead.
    ends = bodies.points[job.posterior.links.data.pairs]
    pairs = np.linalg.norm(ends[:, :, None] - bodies.points[:count], axis=3).argmin(axis=2)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            system := Path(folder) / "system.npz",
            start=job.posterior.place(state, np.arange(count))[0],
            radii=job.beads.radii,
            body_of=bodies.body_of[:count],
            pairs=pairs,
        )
        command = [python, Path(__file__).with_name("docking_imp_moves.py"), system, str(seconds)]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imp_python")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared/data")
    parser.add_argument("--seconds", type=float, default=3)
    arguments, rows = parser.parse_args(), []
    print(processor(), flush=True)
    for case in CASES:
        folder = arguments.data / "docking" / case
        files = [folder / f"{case}_{side}_u.pdb" for side in "rl"]
        job = prepare(files, folder / f"{case}.xlinks", DockOptions(**PAPER))
        rate, state, score = ours(job, arguments.seconds)
        theirs = imp(arguments.imp_python, job, state, arguments.seconds)
        rates = f"{rate:,.0f}", f"{theirs['rate']:,.0f}", f"{rate / theirs['rate']:.0f}×"
        rows.append([case, len(job.beads), *rates, f"{score:.4f}, {theirs['score']:.4f}"])
    peer = f"IMP {theirs['version']}"
    table(["Complex", "Beads", "ensemblage", peer, "Ratio", "Scores of one model"], rows)


if __name__ == "__main__":
    main()
