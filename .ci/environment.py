"""Install ensemblage as a user would, at one end of the range of versions that it declares.

    python .ci/environment.py newest|lowest FOLDER

Python comes from conda-forge, and all else from pip.
"""

import asyncio
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from rattler import VirtualPackage, install, solve

ROOT = Path(__file__).parents[1]
# A Python counts once these have wheels for it. Their sources need LLVM, HDF5 and Rust.
HARD_TO_BUILD = ("numba", "h5py", "pynmrstar")


def packages(python: str) -> list:
    wanted = [f"python {python}", "pip"]
    return asyncio.run(solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect()))


def newest_python(scratch: Path) -> str:
    (python,) = (each for each in packages("*") if each.name.normalized == "python")
    major, minor = python.version.as_major_minor()
    for version in (f"{major}.{each}" for each in range(minor, 11, -1)):
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        download += ["--python-version", version, "--dest", scratch, *HARD_TO_BUILD]
        tried = subprocess.run(download, capture_output=True, text=True)
        if not tried.returncode:
            return version
        print(f"Passing over Python {version}: {tried.stderr.splitlines()[-1]}")
    raise SystemExit("no recent Python has the wheels")


def main() -> None:
    end, folder = sys.argv[1], Path(sys.argv[2]).resolve()
    shutil.rmtree(folder, ignore_errors=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    if end == "lowest":
        python = project["requires-python"].removeprefix(">=")
        pins = [each.replace(">=", "==") for each in project["dependencies"]]
    else:
        python, pins = newest_python(folder / "wheels"), []
    asyncio.run(install(packages(f"{python}.*"), folder, show_progress=False))
    pip = [folder / "bin/python", "-m", "pip"]
    subprocess.run([*pip, "install", "--quiet", ROOT, *pins], check=True)
    subprocess.run([*pip, "list", "--format=freeze"], check=True)


if __name__ == "__main__":
    main()
