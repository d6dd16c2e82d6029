"""Time and memory to read and set up made-up inputs, at a usual size and at ten times that.

    python -m benchmarks.speed.growth WORK [--sizes 1 10]

Each figure is from a fresh process, after a tiny job of the same kind has loaded the kernels.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.costs import processor

RESIDUES, RESTRAINTS, MODELS, BEADS = 100, 2000, 1000, 300
ROWS = {
    "upl": "{0} LEU {1} {2} LEU {3} {4:.2f}\n",
    "tbl": "assign (resid {0} and name {1}) (resid {2} and name {3}) {4:.2f} 1.0 0.5\n",
}
PROTONS = ("H", "HA", "HB2", "HB3", "HG", "HD1%", "HD2%")


def restraint_files(folder, residues, restraints, suffix):
    rng, names = np.random.default_rng(1), [name.replace("%", "*") for name in PROTONS]
    rows = [
        ROWS[suffix].format(
            first, rng.choice(names), second, rng.choice(names), rng.uniform(2.5, 5.5)
        )
        for first, second in rng.integers(1, residues + 1, (restraints, 2))
        if first != second
    ]
    (folder / f"noe.{suffix}").write_text("".join(rows))
    (folder / "protein.fasta").write_text(f">made up\n{'L' * residues}\n")
    return [folder / "protein.fasta", folder / f"noe.{suffix}"]


def reading(folder, size, suffix):
    from ensemblage.restraints.prepare import prepare

    files = restraint_files(folder, int(RESIDUES * size), int(RESTRAINTS * size), suffix)
    return lambda: prepare(files)


def building(folder, size):
    from ensemblage.model.build import build_posterior
    from ensemblage.model.posterior import Batch

    problem = reading(folder, size, "upl")().problem
    return lambda: Batch(build_posterior(problem, errors="robust")).evaluate()


def sampler(folder, size):
    from ensemblage.model.build import build_posterior
    from ensemblage.sampling.run import ReplicaExchangeRun

    posterior = build_posterior(reading(folder, size, "upl")().problem, errors="robust")
    return lambda: ReplicaExchangeRun(posterior, 16, "power", np.random.default_rng(1))


def models(folder, size, suffix):
    from ensemblage.formats.ensembles.read import Reader

    points = np.random.default_rng(1).normal(0, 20, (int(MODELS * size), BEADS, 3))
    path = folder / f"models.{suffix}"
    if suffix == "npz":
        np.savez(path, coordinates=points.astype(np.float32))
    else:
        row = "ATOM  {0:5}  CA  ALA A{0:4}    {1:8.3f}{2:8.3f}{3:8.3f}  1.00  0.00           C\n"
        with path.open("w") as file:
            for number, model in enumerate(points, 1):
                atoms = "".join(row.format(i, *point) for i, point in enumerate(model.tolist(), 1))
                file.write(f"MODEL {number:8}\n{atoms}ENDMDL\n")
    return lambda: Reader().read(path)


CASES = {
    "Reading CYANA limits": partial(reading, suffix="upl"),
    "Reading an XPLOR table": partial(reading, suffix="tbl"),
    "Building the posterior": building,
    "Setting up a run": sampler,
    "Reading models, PDB": partial(models, suffix="pdb"),
    "Reading models, npz": partial(models, suffix="npz"),
}


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(name, folder, size):
    resource.setrlimit(resource.RLIMIT_AS, (8 * 2**30,) * 2)
    CASES[name](folder, 0.1)()
    work = CASES[name](folder, size)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, began = megabytes("VmRSS"), time.process_time()
    work()
    return f"{time.process_time() - began:.2f} s, {megabytes('VmHWM') - before:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sizes", type=float, nargs="+", default=[1, 10])
    options = parser.parse_args()
    print(processor(), flush=True)
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Step |", " | ".join(f"{size:g}×" for size in options.sizes), "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in CASES:
            cells = (pool.submit(measure, name, options.work, s).result() for s in options.sizes)
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
