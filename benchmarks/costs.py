"""Run a command and measure it."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

ENSEMBLAGE = [sys.executable, "-m", "ensemblage"]
ASSESS = [*ENSEMBLAGE, "assess"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Cost(NamedTuple):
    cpu: float
    wall: float
    gigabytes: float

    def __str__(self):
        return f"{self.cpu:7.2f} CPU s {self.wall:7.2f} s wall {self.gigabytes:5.2f} GB"


def processor():
    """Describe the CPU (Linux). Our speed depends on its vector width, and most peers' does not."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    features, kind = binding.get_host_cpu_features(), binding.get_host_cpu_name()
    widths = {"avx512f": "AVX-512", "avx2": "AVX2", "sve": "SVE", "neon": "NEON"}
    width = next((name for flag, name in widths.items() if features.get(flag)), "no wide vectors")
    text = f"CPU: {model[1] if model else kind} ({kind}, {width})"
    target = os.environ.get("NUMBA_CPU_NAME")
    return f"{text}, with our kernels compiled for {target}" if target else text


def measure(command, folder, environment=None):
    """Return what the whole process cost, with its children, from start-up to exit (Linux)."""
    start = time.perf_counter()
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, stdout=log, stderr=log, env=os.environ | (environment or {})
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 3):  # 3 is a verdict, not a fault
        sys.exit((folder / "log.txt").read_text())
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(cpu, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)
