"""Our Ramachandran and clash figures beside those of cctbx's ramalyze and MolProbity's Probe.

    python -m benchmarks.peers.statistics_vs_peers [--ramalyze PATH] RESULT_OR_MODELS...

Each argument is a result folder, or a PDB or mmCIF file of models with hydrogens. Whole molecules
are scored, in the first five models.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ensemblage
from benchmarks.peers.geometry import add_tool_options, find_tools, measure
from ensemblage.analysis.clashes import clashes, per_thousand
from ensemblage.analysis.model_mapping import read_onto
from ensemblage.analysis.ramachandran import ramachandran
from ensemblage.formats.model_files import as_atoms, as_cif
from ensemblage.restraints.prepare import prepare_leniently

MODELS = 5


def load(path):
    if path.is_dir():
        run = ensemblage.open_run(path)
        return run.molecule, run.models[:MODELS]
    molecule = prepare_leniently(path).problem.molecule
    return molecule, read_onto(molecule, path).coordinates[:MODELS]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=Path)
    add_tool_options(parser)
    options = parser.parse_args()
    tools = find_tools(options)
    print("ours, then the peer's: favoured %, outliers %, clashes per 1,000 atoms")
    for path in options.paths:
        molecule, models = load(path)
        if np.isnan(models).any():
            print(f"{path.name}: passed over, as it lacks atoms")
            continue
        ratings, every = ramachandran(molecule, models).ratings, np.ones(models.shape[1], bool)
        ours = 100 * (ratings == 0), 100 * (ratings == 2)
        ours += (per_thousand(clashes(molecule, models), every),)
        with TemporaryDirectory() as scratch:
            copy = Path(scratch) / "models.cif"
            as_cif(as_atoms(molecule, models, 0.0 * every), "models").write(copy)
            theirs = measure(tools, copy, {residue.number for residue in molecule.residues})
        pairs = (f"{a.mean():6.2f} {b.mean():6.2f}" for a, b in zip(ours, theirs, strict=False))
        print(f"{path.name:20}", *pairs, sep="  |")


if __name__ == "__main__":
    main()
