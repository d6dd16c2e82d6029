"""Time the whole product, and print the tables of docs/benchmarks.md.

    python -m benchmarks.speed.everything SHARED WORK [--parts PART ...] [--imp FOLDER]
        [--haddock FOLDER]

SHARED holds data/, peers/ and tools/. The parts are start, commands, growth, threads, processors
and peers. Use a quiet machine with at least two cores. A peer whose folder is not given is skipped.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gemmi

import ensemblage
from benchmarks.costs import ENSEMBLAGE, measure, processor
from benchmarks.speed.assess_large import write_samples

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/simulated.nef"
CRYSTALS = {
    "gb1": ["gb1"],
    "lysozyme": ["hewl_1e8l"],
    "sgr145": ["sgr145_2kw5"],
    "mbp": ["mbp_1ezp"],
    "mbp and lysozyme": ["mbp_1ezp", "hewl_1e8l"],
}
AVX2 = "+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma,+bmi,+bmi2"
PROCESSORS = {
    "this one": {},
    "AVX2 only": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2},
    "generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}


def row(*cells):
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def table(*head):
    print()
    row(*head)
    row(*["---"] * len(head))


def run(work, command, inputs, options, environment=None):
    """Run a command into a fresh folder, and return its cost."""
    shutil.rmtree(work / "out", ignore_errors=True)
    words = [*ENSEMBLAGE, command, *inputs, "--out", "out"]
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    return measure(list(map(str, words)), work, environment)


def crystal(given, name):
    """Write the first chain of each crystal, far apart, into one file."""
    joined, model = gemmi.Structure(), gemmi.Model(1)
    for index, target in enumerate(CRYSTALS[name]):
        structure = gemmi.read_structure(str(next((given.nmr / target).glob("xray_*"))))
        structure.setup_entities()
        structure.remove_ligands_and_waters()
        structure.remove_alternative_conformations()
        shift = gemmi.Transform(gemmi.Mat33(), gemmi.Vec3(300 * index, 0, 0))
        structure[0].transform_pos_and_adp(shift)
        structure[0][0].name = "AB"[index]
        model.add_chain(structure[0][0])
    joined.add_model(model)
    joined.write_pdb(str(path := given.work / f"{name}.pdb"))
    return path


def start(given):
    table("Start-up", "Wall s")
    row("`--help`", min(measure([*ENSEMBLAGE, "--help"], given.work).wall for _ in range(5)))
    shutil.rmtree(cache := given.work / "cache", ignore_errors=True)
    job = given.work, "infer", [EXAMPLE], {"seed": 1}, {"NUMBA_CACHE_DIR": str(cache)}
    first, second = run(*job).wall, run(*job).wall
    row("Compiling for the first `infer`", first - second)


def cases(given):
    """Yield a description, a command, its inputs and its options."""
    nmr, work, data = given.nmr, given.work, given.shared / "data"
    small = [nmr / "casd_2loj/2loj.nef.gz"]
    large = [nmr / "sgr145_2kw5/2kw5.nef.gz"]
    measured, ubiquitin = [nmr / "ubq_1d3z/noe1444.nef"], nmr / "ubq_1d3z/xray_1ubq.pdb"
    for name in ("gb1", "mbp"):
        yield name, "simulate", [crystal(given, name)], {}
    yield "2LOJ, 63 residues", "check", small, {}
    yield "2KW5, 202 residues", "check", large, {}
    yield "ubiquitin and its crystal", "check", measured, {"models": ubiquitin}
    yield "ubiquitin", "errors", measured, {"models": ubiquitin}
    yield "the example, to convergence", "infer", [EXAMPLE], {}
    shutil.rmtree(work / "inferred", ignore_errors=True)
    shutil.copytree(work / "out", work / "inferred")
    yield "that result", "export", [work / "inferred"], {}
    yield "2LOJ, 100 models", "anneal", small, {}
    yield "2KW5, 32 models", "anneal", large, {"models": 32}
    yield "the example", "cross-validate", [EXAMPLE], {}
    yield "the example", "kalman", [EXAMPLE], {}
    yield "ubiquitin", "kalman", measured, {}
    write_samples(work, 600, 50)
    yield "600 × 50 beads", "assess", [work / "A.npz", work / "B.npz"], {}
    yield "actin, 1,618 × 699", "assess", [data / "ensembles/actin/ensemble.npz"], {"align": True}
    for name in ("7CEI", "1I2M"):
        bodies = [data / f"docking/{name}/{name}_{side}_u.pdb" for side in "rl"]
        yield name, "dock", bodies, {"crosslinks": data / f"docking/{name}/{name}.xlinks"}
    yield "two PMI runs", "select", [data / "ensembles/toy/modeling"], {"max_distance": 15}


def call(command, inputs, options):
    """Return the wall seconds of a command's function, once it has been imported."""
    name = "error_distribution" if command == "errors" else command.replace("-", "_")
    function, began = getattr(ensemblage, name), time.perf_counter()
    function(*(inputs if command in ("assess", "simulate", "export") else [inputs]), **options)
    return time.perf_counter() - began


def commands(given):
    table("Command", "Input", "Wall s", "CPU s", "Peak MB", "Python function, wall s")
    # A child's peak memory starts at its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as notebook:
        for name, command, inputs, options in cases(given):
            options |= {} if command in ("errors", "export") else {"seed": 1}
            shutil.rmtree(out := given.work / "function", ignore_errors=True)
            seconds = notebook.submit(call, command, inputs, options | {"out": out}).result()
            cost = run(given.work, command, inputs, options)
            row(f"`{command}`", name, cost.wall, cost.cpu, round(1000 * cost.gigabytes), seconds)


def steps(given, name, completeness=0.3, environment=None):
    script = [sys.executable, "-m", "benchmarks.speed.steps", crystal(given, name)]
    cost = measure([*script, "--completeness", str(completeness)], given.work, environment)
    figures = json.loads((given.work / "log.txt").read_text().splitlines()[-1])
    return figures | {"megabytes": round(1000 * cost.gigabytes)}


def growth(given):
    table("Residues", "NOEs", "µs a step, all moves", "Per residue", "HMC alone", "Peak MB")
    for name, share in [*((name, 0.3) for name in CRYSTALS), ("lysozyme", 0.1), ("lysozyme", 1.0)]:
        residues, restraints, step, everything, _, megabytes = steps(given, name, share).values()
        row(residues, restraints, everything, everything / residues, step, megabytes)
    table("Models", "Beads", "`assess`, wall s", "CPU s", "Peak MB")
    for models, beads in ((2000, 100), (2000, 1000), (20000, 100)):
        write_samples(given.work, models, beads)
        cost = run(given.work, "assess", ["A.npz", "B.npz"], {"seed": 1})
        row(models, beads, cost.wall, cost.cpu, round(1000 * cost.gigabytes))


def threads(given):
    table("Job", "One thread, wall s", "Two", "Ratio")
    write_samples(given.work, 30000, 100)
    noes = [given.nmr / "ubq_1d3z/noe1444.nef"]
    for name, command, inputs in (
        ("ubiquitin", "infer", noes),
        ("ubiquitin", "anneal", noes),
        ("30,000 × 100 beads", "assess", ["A.npz", "B.npz"]),
    ):
        one, two = (
            run(given.work, command, inputs, {"seed": 1, "threads": n}).wall for n in (1, 2)
        )
        row(f"`{command}`, {name}", one, two, one / two)


def processors(given):
    table(
        "Compiled for",
        "µs a step of lysozyme, all moves",
        "HMC alone",
        "σ found; the truth is 0.15",
    )
    for name, environment in PROCESSORS.items():
        figures = steps(given, "lysozyme", environment=environment)
        row(name, figures["with_the_rest_us"], figures["step_us"], figures["sigma"])


def peers(given):
    scripts = [["step_vs_openmm", given.shared], ["rmsd", "--size", "5000", "1000"]]
    if given.haddock:
        scripts.append(["anneal_vs_cns", given.shared, given.haddock, given.work])
    if given.imp:
        scripts += [
            ["assess_sampcon", given.imp],
            ["docking_moves", given.imp / "bin/python"],
        ]
    for script, *arguments in scripts:
        print(f"\n{script}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.peers.{script}", *arguments], check=True)


def main():
    parts = {each.__name__: each for each in (start, commands, growth, threads, processors, peers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("shared", "work", "--imp", "--haddock"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    print(processor(), flush=True)
    given.nmr = given.shared / "data/nmr"
    given.work.mkdir(parents=True, exist_ok=True)
    for name in given.parts:
        parts[name](given)


if __name__ == "__main__":
    main()
