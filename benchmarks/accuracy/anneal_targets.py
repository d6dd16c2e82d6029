"""Does `anneal` fold real data with its defaults?

    python -m benchmarks.accuracy.anneal_targets SHARED [NAME ...] [--models N]

SHARED holds data/ and tools/. Without names, this takes each single-chain protein that has at least
8 NOEs a residue. A target passes if half its chains end within 1.5 Å of the lowest-energy one, and
that is within 2 Å of the reference: the crystal, or else the deposited mean. RMSDs are over the
backbone of the ordered residues of targets.tsv, and are measured outside the product.
"""

import argparse
import csv
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ensemblage
from benchmarks.costs import processor
from ensemblage.formats.model_files import as_atoms, as_cif, write_cif
from ensemblage.restraints.options import InputOptions

NOES_PER_RESIDUE, SAME_FOLD, NEAR_REFERENCE = 8, 1.5, 2.0
# What the depositors knew, and their restraint files do not say.
DISULFIDES = {"hewl_1e8l": [[6, 127], [30, 115], [64, 80], [76, 94]]}


def qualifies(row):
    return row["residues"].isdigit() and int(row["noe"]) >= NOES_PER_RESIDUE * int(row["residues"])


def run(accuracy, target, row, options, scratch):
    files, project = [target / name for name in row["restraint_files"].split()], None
    if target.name in DISULFIDES:
        project = scratch / "project.toml"
        project.write_text(f"[molecule]\ndisulfides = {DISULFIDES[target.name]}\n")
    has_sequence = {".nef", ".str"} & set(files[0].suffixes)
    inputs = InputOptions(
        sequence=None if has_sequence else target / "sequence.seq",
        project=project,
        leave_out_unsupported=True,
        leave_out_unmatched=True,
    )
    result = ensemblage.anneal(
        files, inputs=inputs, models=options.models, seed=options.seed, threads=options.threads
    )
    molecule = result.ensemble.molecule
    atoms = as_atoms(molecule, result.models, result.ensemble.spread)
    write_cif(
        scratch / "all.cif", as_cif(atoms[:, np.isin(atoms.atom_name, ["N", "CA", "C"])], "a")
    )
    models, reference = accuracy.load(target, scratch / "all.cif")
    near = sum(accuracy.rmsd(model, models[0]) <= SAME_FOLD for model in models)
    lowest = accuracy.rmsd(models[0], reference)
    mean = accuracy.rmsd(accuracy.mean_structure(models[: len(result.ensemble.models)]), reference)
    passed = 2 * near >= len(models) and lowest <= NEAR_REFERENCE
    summary = result.summary
    print(
        f"| {target.name} | {row['residues']} | {near}/{len(models)} | {lowest:.2f} | {mean:.2f} | "
        f"{summary['cpu_seconds']:.0f} | {'yes' if result.converged else 'no'} | "
        f"{'pass' if passed else 'miss'} |",
        flush=True,
    )
    for reason in summary["reasons"]:
        print(f"{target.name}: {reason}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*")
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    print(processor(), flush=True)
    sys.path.insert(0, str(options.shared / "tools"))
    import accuracy

    folder = options.shared / "data/nmr"
    with (folder / "targets.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    print("| Target | Residues | Near the lowest | Lowest (Å) | Mean (Å) | CPU s | Converged | |")
    print("| --- " * 8 + "|")
    for row in rows:
        if row["name"] in options.names or (not options.names and qualifies(row)):
            with TemporaryDirectory() as scratch:
                run(accuracy, folder / row["name"], row, options, Path(scratch))


if __name__ == "__main__":
    main()
