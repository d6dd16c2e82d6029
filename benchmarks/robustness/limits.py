"""Go past each stated limit under a cap on memory, and time the refusal.

    python -m benchmarks.robustness.limits WORK [--gigabytes 2]

Each case is a fresh process, and must end with status 2 and a message that names its limit.
"""

import argparse
import gzip
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
NEF, MODEL = ROOT / "examples/simulated.nef", ROOT / "examples/model.cif"
CORE, PARTNER, LINKS = (
    ROOT / "examples/docking" / name for name in ("core.pdb", "partner.pdb", "crosslinks.csv")
)
DOCK = f"dock {CORE} {PARTNER} --crosslinks"
ROW, ATOM = "1 LEU HA 5 LEU H 4.00\n", "(resid 1 and name HA)"
ALPHA = "ATOM  {0:5}  CA  ALA {1}{0:4}    {2:8.3f}{3:8.3f}   0.000  1.00  0.00           C\n"

FILES = {
    **{f"{n}.fasta": f">made up\n{'L' * n}\n" for n in (100, 900, 1500, 3000)},
    "genome.fasta": ">made up\n" + f"{'ACDEFGHIKL' * 6}\n" * 10**6,
    "long.seq": "ALA\n" * 10**7,
    "one.upl": ROW,
    "many.upl": ROW * 5 * 10**6,
    "many.tbl": f"assign {ATOM} (resid 5 and name H) 3 1 1\n" * 3 * 10**6,
    "many.nef": "data_x\nsave_x\nloop_\n_x.y\n" + "1 2 3 4\n" * 10**7 + "stop_\nsave_\n",
    "wide.tbl": "assign (resid 1:6 and name H*) (resid 11:16 and name H*) 3 1 1\n" * 10**5,
    "wider.tbl": "assign (resid 1:50) (resid 51:99) 3 1 1\n",
    "deep.tbl": f"assign {'(' * 10**5}resid 1{')' * 10**5} {ATOM} 3 1 1\n",
    "terms.tbl": f"assign ({' or '.join(f'resid {n}' for n in range(5000))}) {ATOM} 3 1 1\n",
    "alternatives.upl": ROW + "1 LEU HA 6 LEU H 0.00\n" * 10**5,
    "line.upl": ROW + "1" * 10**7 + "\n",
    "links.csv": "prot1,res1,prot2,res2\n"
    + "".join(f"A,{n % 200 + 1},B,{n // 200 + 1}\n" for n in range(20_000)),
    "pairs.csv": "prot1,res1,prot2,res2\n" + "".join(f"A,{n},B,1\n" for n in range(1, 10**6)),
    "huge.pdb": "".join(
        ALPHA.format(n, chain, n % 100 * 3.8, n // 100 * 5.0)
        for chain in "CDEFGHIJKLM"
        for n in range(1, 9999)
    ),
}

# The arguments, and words of the refusal.
CASES = [
    ("check sparse.upl", "limit of 256 MB"),
    ("check bomb.upl.gz", "unpacks to more"),
    ("check genome.fasta", "residues than the limit"),
    ("check long.seq", "than the limit"),
    ("check huge.pdb one.upl", "residues than the limit"),
    ("simulate huge.pdb", "residues than the limit"),
    ("check 100.fasta many.upl", "restraints than the limit"),
    ("check 100.fasta many.tbl", "restraints than the limit"),
    ("check many.nef", "lines than the limit"),
    ("check 100.fasta wide.tbl", "pairs of atoms than the limit"),
    ("infer 100.fasta wider.tbl", "pairs of atoms in one restraint"),
    ("check 100.fasta deep.tbl", "nests deeper"),
    ("check 100.fasta terms.tbl", "more terms"),
    ("check 100.fasta alternatives.upl", "more alternatives"),
    ("check 100.fasta line.upl", "limit of 10000 characters"),
    ("infer 3000.fasta one.upl", "limit is 10,000"),
    ("anneal 3000.fasta one.upl", "limit is 10,000"),
    ("infer 1500.fasta one.upl --covariance", "limit for --covariance"),
    ("infer 900.fasta one.upl --runs 64", "GB of memory"),
    (f"infer {NEF} --runs 65", "runs must be"),
    (f"infer {NEF} --replicas 272", "replicas must be"),
    (f"infer {NEF} --threads 100000", "threads must be"),
    (f"anneal {NEF} --models 10001", "models must be"),
    (f"anneal {NEF} --effort 101", "effort must be"),
    ("anneal 900.fasta one.upl --models 10000", "GB of memory"),
    (f"cross-validate {NEF} --folds 101", "folds must be"),
    (f"cross-validate {NEF} --models 17", "fold must be"),
    (f"cross-validate {NEF} --weights {' '.join(map(str, range(1, 66)))}", "weights must be"),
    ("kalman 900.fasta one.upl", "Kalman filter takes"),
    (f"kalman {NEF} --starts 65", "starts must be"),
    (f"simulate {MODEL} --rdcs 21", "--rdcs must be"),
    (f"check {NEF} --models sparse.pdb", "limit of 2048 MB"),
    ("assess many_a.npz many_b.npz", "GB of memory"),
    ("assess few_a.npz few_b.npz --step 0.00001", "2000 thresholds"),
    (f"{DOCK} {LINKS} --models 50001", "--models must be"),
    (f"{DOCK} links.csv", "limit is 10,000"),
    (f"{DOCK} pairs.csv", "limit of 100,000"),
    (f"{DOCK} sparse.upl", "limit of 64 MB"),
    (f"dock {f'{CORE} ' * 41} --crosslinks {LINKS}", "2 to 40 files"),
    (f"dock {CORE} huge.pdb --crosslinks {LINKS}", "limit is 100,000"),
    (f"{DOCK} {LINKS} --enumerate --max-distance 200 --grid-step 0.3", "poses to enumerate"),
    (f"export {ROOT}/tests/stored/format_1 --draws 1000000000", "cannot give"),
]


def write_inputs():
    for name, text in FILES.items():
        Path(name).write_text(text)
    FILES.clear()
    for name, size in (("sparse.upl", 2**29), ("sparse.pdb", 2**32)):
        Path(name).write_text(ROW)
        os.truncate(name, size)
    Path("bomb.upl.gz").write_bytes(gzip.compress(b" " * 2**24) * 1000)
    rng = np.random.default_rng(1)
    for name, count in (("few", 100), ("many", 100_000)):
        for side in "ab":
            np.savez(f"{name}_{side}.npz", coordinates=rng.normal(size=(count, 4, 3)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--gigabytes", type=float, default=2)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    os.chdir(options.work)
    write_inputs()
    cap, missed = int(options.gigabytes * 10**9), 0

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    for arguments, words in CASES:
        command = [Path(sys.executable).with_name("ensemblage"), *arguments.split(), "--out", "out"]
        shutil.rmtree("out", ignore_errors=True)
        before = sum(os.times()[2:4])
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
        refused = done.returncode == 2 and words in done.stderr and not Path("out").exists()
        missed += not refused
        shown = arguments.replace(f"{ROOT}/", "")[:70]
        note = "" if refused else f"MISSED ({done.returncode}): {done.stderr[-300:]}"
        print(f"{sum(os.times()[2:4]) - before:5.1f} CPU s  {shown}  {note}", flush=True)
    print(f"{len(CASES) - missed} of {len(CASES)} were refused")
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
