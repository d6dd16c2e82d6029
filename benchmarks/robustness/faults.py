"""Kill each command at random moments, fill its disk, and start it twice on one folder.

    python -m benchmarks.robustness.faults WORK [--kills 30] [--commands infer dock]
        [--runs PMI_FOLDER]

After each fault no committed draw may be lost and no file half written, and in the end the same
command must give exactly the files of an undisturbed one. `--tmpfs` mounts real small disks, which
takes root on Linux; otherwise a limit on the size of files stands in for them.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from jobs import draws, jobs, require_nothing_half_written, require_the_same

# Storing after every stretch makes a kill inside a commit far more likely than it is in real use.
PROGRAM = (
    "import sys; from ensemblage.cli.main import main\n"
    "from ensemblage.results import independent_runs; independent_runs._STORING_INTERVAL = 0\n"
    "sys.exit(main())"
)
DONE = (0, 3)


def start(arguments, out, **options):
    command = [sys.executable, "-c", PROGRAM, *arguments, "--out", str(out)]
    command += ["--threads", "2"] * (arguments[0] == "infer")
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def finish(process):
    message = process.communicate()[1]
    assert "Traceback" not in message, message
    return process.returncode, message


def complete(arguments, out, finished):
    status, message = finish(start(arguments, out))
    assert status in DONE, message
    require_the_same(out, finished)


def kill(arguments, out, finished, seconds, count, rng):
    """Kill `count` processes, each on what the last left. One that ends first is not counted."""
    killed = finishes = 0
    while killed < count:
        before, process = set(draws(out)), start(arguments, out)
        with suppress(subprocess.TimeoutExpired):
            process.wait(rng.uniform(0.1, 1) * seconds)
        process.kill()
        status, message = finish(process)
        assert status in (-9, *DONE), message
        require_nothing_half_written(out, finished)
        assert before <= set(draws(out))
        killed += status == -9
        if status in DONE:
            require_the_same(out, finished)
            shutil.rmtree(out)
            finishes += 1
    complete(arguments, out, finished)
    return finishes + 1


def fill(arguments, disk, finished, size, tmpfs):
    """Return whether so many bytes were too few."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    disk.mkdir()
    if tmpfs:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], check=True)
    try:
        status, message = finish(
            start(arguments, disk / "out", preexec_fn=None if tmpfs else limit)
        )
        assert status in DONE or (status == 2 and str(disk) in message), (status, message)
        require_nothing_half_written(disk / "out", finished)
        if tmpfs:
            subprocess.run(["mount", "-o", "remount,size=1g", disk], check=True)
        if status in DONE:
            require_the_same(disk / "out", finished)
        else:
            complete(arguments, disk / "out", finished)
    finally:
        if tmpfs:
            subprocess.run(["umount", disk], check=True)
        shutil.rmtree(disk)
    return status == 2


def twice(arguments, out, finished):
    """Return how many of two were turned away. Neither is, if one ends before the other begins."""
    ends = [finish(process) for process in [start(arguments, out) for _ in range(2)]]
    refused = [message for status, message in ends if status not in DONE]
    assert len(refused) < 2 and all("in use" in message for message in refused), ends
    require_the_same(out, finished)
    return len(refused)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--disks", type=int, default=6)
    parser.add_argument("--commands", nargs="+")
    parser.add_argument("--runs", help="PMI runs, for select")
    parser.add_argument("--tmpfs", action="store_true")
    options = parser.parse_args()
    options.work.mkdir(parents=True)
    every, rng = jobs(options.work), np.random.default_rng(1)
    if options.runs:
        every["select"] = ["select", options.runs, "--max-distance", "15"]
    print("| Command | Kills | Finished after them | Full disks | Second process refused |")
    print("| --- | --- | --- | --- | --- |")
    for name in options.commands or every:
        arguments, work = every[name], options.work / name
        finished = work / "finished"
        assert finish(start(arguments, finished))[0] in DONE
        began = time.monotonic()  # The first may have had to compile.
        refused = twice(arguments, work / "shared", finished)
        seconds = time.monotonic() - began
        finishes = kill(arguments, work / "killed", finished, seconds, options.kills, rng)
        files = [path.stat().st_size for path in finished.rglob("*") if path.is_file()]
        needed = sum(files) if options.tmpfs else max(files)
        sizes = np.geomspace(4096, max(needed, 4096), options.disks, endpoint=False).astype(int)
        full = sum(fill(arguments, work / "disk", finished, size, options.tmpfs) for size in sizes)
        print(f"| `{name}` | {options.kills} | {finishes} | {full} | {refused} |", flush=True)


if __name__ == "__main__":
    main()
