"""Time `select` on two large stat files, beside imp-sampcon's select_good.

    python -m benchmarks.peers.select_speed TRAJECTORY.rmf3 [--frames 5000] [--imp FOLDER]

The statistics are synthetic, for 500 cross-links; the first 50 frames of each run are good, and
come from the trajectory. FOLDER is an installation of IMP, with bin/python and bin/imp_sampcon.
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.costs import processor

LINKS, GOOD = 500, 50
RESTRAINT = "CrossLinkingMassSpectrometryRestraint"


def write_run(folder, trajectory, frames, rng):
    (folder / "rmfs").mkdir(parents=True)
    shutil.copyfile(trajectory, folder / "rmfs/0.rmf3")
    names = [
        f"{RESTRAINT}_{kind}_|DSS|{n}.1|A|{n + 1}|B|{n + 1}|0|PSI|"
        for kind in ("Distance", "Score")
        for n in range(LINKS)
    ]
    names += ["Total_Score", "rmf_file", "rmf_frame_index"]
    with (folder / "stat.0.out").open("w") as file:
        print({"STAT2HEADER": "STAT2HEADER", **dict(enumerate(names))}, file=file)
        for frame in range(frames):
            values = rng.uniform(5, 30 if frame < GOOD else 60, 2 * LINKS + 1).tolist()
            print(dict(enumerate([*map(str, values), "rmfs/0.rmf3", frame])), file=file)


def run(command):
    """Return the CPU seconds and the megabytes of a command."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trajectory", type=Path)
    parser.add_argument("--frames", type=int, default=5000)
    parser.add_argument("--imp", type=Path)
    options, rng = parser.parse_args(), np.random.default_rng(1)
    print(processor(), flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in (1, 2):
            write_run(folder / f"run{number}/output", options.trajectory, options.frames, rng)
        size = sum(file.stat().st_size for file in folder.rglob("stat.0.out"))
        print(f"{size / 1e6:.0f} MB of statistics")
        ours = [sys.executable, "-m", "ensemblage", "select", folder, "--out", folder / "ours"]
        ours += ["--max-distance", 35, "--satisfied", 0.9, "--burn-in", 0]
        run(ours)  # compiles
        print("select:", run(ours))
        if options.imp:
            theirs = [options.imp / "bin/python", options.imp / "bin/imp_sampcon", "select_good"]
            theirs += ["-rd", folder, "-rp", "run", "-sl", f"{RESTRAINT}_Distance_"]
            theirs += ["-pl", "Total_Score", "-alt", 0.9, "-aut", 1, "-mlt", 0, "-mut", 35]
            print("select_good, which here extracts no models:", run(theirs))
            lines = (folder / "filter/model_ids_scores.txt").read_text().splitlines()[1:]
            rows = csv.DictReader((folder / "ours/models.csv").read_text().splitlines())
            found = [(row["run"], row["frame"]) for row in rows]
            print("same models:", found == [(f"run{x[1]}", x[3]) for x in map(str.split, lines)])


if __name__ == "__main__":
    main()
