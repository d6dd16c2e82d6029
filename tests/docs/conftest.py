"""Small files under the names that the manual gives to a reader's own."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from biotite.structure import stack
from biotite.structure.io import load_structure, save_structure
from pmi_runs import copy_toy, rewrite_rmf

import ensemblage
from ensemblage.formats.ensembles.coordinates import read_models

EXAMPLES = Path(__file__).parents[2] / "examples"
_COPIES = {
    "final.upl": "cyana/hairpin.upl",
    "talos.aco": "cyana/hairpin.aco",
    "protein.seq": "cyana/hairpin.seq",
    "receptor.pdb": "docking/core.pdb",
}
_ANGLES = {"PHI": ((-1, "C"), (0, "N"), (0, "CA"), (0, "C"))}
_ANGLES["PSI"] = ((0, "N"), (0, "CA"), (0, "C"), (1, "N"))


def _rows(path):
    return [line.split() for line in path.read_text().splitlines()[1:]]


def _selection(number, name):
    return f"(resid {number} and name {'H' + name[1:] + '#' if name[0] == 'Q' else name})"


def _write_xplor(folder):
    noes = [
        f"assign {_selection(i, a)} {_selection(j, b)} {upper} {float(upper) - 1.8:.2f} 0\n"
        for i, _, a, j, _, b, upper in _rows(folder / "final.upl")[:-1]
    ]
    angles = [
        f"assign {' '.join(_selection(int(i) + step, atom) for step, atom in _ANGLES[name])} "
        f"1 {float(low) + 25:.1f} 25 2\n"
        for i, _, name, low, _ in _rows(folder / "talos.aco")
    ]
    tables = {"noe": noes, "unambig": noes[::2], "ambig": noes[1::2], "dihedral": angles}
    for name, lines in tables.items():
        (folder / f"{name}.tbl").write_text("".join(lines))


@pytest.fixture(scope="session")
def own_files(tmp_path_factory):
    """The hairpin and the bundles of the examples, in other formats."""
    folder = tmp_path_factory.mktemp("own")
    for name, source in _COPIES.items():
        shutil.copy(EXAMPLES / source, folder / name)
    _write_xplor(folder)
    (folder / "final.prot").write_text("1 8.25 0.01 H 44\n2 4.60 0.01 HA 44\n")

    model = load_structure(EXAMPLES / "model.cif")
    model = model[model.res_id >= 42]
    for name in ("model.pdb", "crystal.pdb", "run.pdb"):
        save_structure(folder / name, model)
    for name in ("ensemble.pdb", "run.xtc"):
        save_structure(folder / name, stack([model, model]))
    ensemblage.simulate(folder / "model.pdb", made := tmp_path_factory.mktemp("made"), seed=1)
    for name in ("restraints.nef", "other.nef"):
        shutil.copy(made / "data.nef", folder / name)

    save_structure(folder / "ligand.cif", read_models(EXAMPLES / "docking/partner.pdb"))
    links = (EXAMPLES / "docking/crosslinks.csv").read_text()
    (folder / "links.csv").write_text(links.replace("core", "A").replace("partner", "B"))
    return folder


@pytest.fixture(scope="session")
def imp_files(data, tmp_path_factory):
    """The toy runs that IMP wrote, and their trajectories as two samples."""
    folder, rng = tmp_path_factory.mktemp("imp"), np.random.default_rng(1)
    for path in copy_toy(data, folder / "modeling").rglob("stat.*.out"):
        path.write_text(path.read_text().replace("Chen", "DSS"))
    for name, run in (("A", "run1"), ("B", "run2")):
        rewrite_rmf(
            folder / f"modeling/{run}/output/rmfs/0.rmf3", folder / f"{name}.rmf3", range(40)
        )
        np.savetxt(folder / f"{name}.txt", rng.normal(size=40))
    return folder


@pytest.fixture(scope="session")
def inferred(tmp_path_factory):
    """The run of the tutorial, which the pages that repeat it only have to take up again."""
    out = tmp_path_factory.mktemp("hairpin")
    ensemblage.infer(EXAMPLES / "cyana", out, seed=1, threads=1)
    return out


@pytest.fixture(scope="session")
def assessed(imp_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("assessed")
    ensemblage.assess(imp_files / "A.rmf3", imp_files / "B.rmf3", out=out, threads=1)
    return out
