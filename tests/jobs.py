"""A small job for each command, on made-up data, and what a result folder must always satisfy."""

import hashlib
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
from systems import chains, shaped

import ensemblage
from ensemblage.formats.model_files import as_atoms, as_cif

DOCKING = Path(__file__).parents[1] / "examples" / "docking"
STORED = Path(__file__).parent / "stored" / "format_1"
INTERRUPTED = Path(__file__).with_name("interrupted.py")
NO_TIME = 1e-9
"""A `max_time` that is up before sampling begins, so that any machine does the least it can."""
_TIMED = ("summary.json", "run.db", "report.html")
_DATE = re.compile(rb"\d{4}-\d\d-\d\dT[\d:]{8}(-\d+)?|(?s:REMARKS Created.{65})")  # NEF, DCD


def helix(folder, sequence="AEVLAKAF"):
    """Write a helix and its simulated NOEs, and return the two files."""
    molecule, model = shaped(chains(sequence)), folder / "helix.cif"
    atoms = as_atoms(molecule, molecule.coordinates[None], np.zeros(len(molecule.atom_names)))
    as_cif(atoms, "helix").write(model)
    ensemblage.simulate(model, folder / "simulated", seed=1, completeness=1.0)
    return model, folder / "simulated" / "data.nef"


def two_samples(folder, count):
    rng = np.random.default_rng(1)
    poses = rng.normal(0, 8, (2, 12, 3))
    for name in "AB":
        models = poses[rng.integers(2, size=count)] + rng.normal(0, 0.5, (count, 12, 3))
        np.savez(folder / f"{name}.npz", coordinates=models, score=rng.normal(size=count))
    return folder / "A.npz", folder / "B.npz"


def jobs(folder, models=100):
    """Return the arguments, but for --out, of each command that needs no outside data."""
    model, noes = helix(folder)
    quick = ["--effort", 0.1, "--seed", 1]
    bodies = [DOCKING / "core.pdb", DOCKING / "partner.pdb", "--max-distance", 15, "--seed", 1]
    found = {
        "infer": [noes, "--seed", 1],
        "anneal": [noes, "--models", 40, *quick],
        "cross-validate": [noes, "--folds", 2, "--models", 2, "--weights", 10, 100, *quick],
        "kalman": [noes, "--seed", 1, "--covariance"],
        "check": [noes, "--models", model],
        "errors": [noes, "--models", model],
        "simulate": [model, "--seed", 1],
        "assess": [*two_samples(folder, models), "--align", "--seed", 1],
        "dock": [*bodies, "--crosslinks", DOCKING / "crosslinks.csv", "--iterations", 150],
        "export": [STORED, "--format", "all", "--unconverged"],
    }
    return {name: [name, *map(str, arguments)] for name, arguments in found.items()}


def contents(folder):
    """Return the checksums of the visible files, but for those that record the time taken."""
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {
        name.as_posix(): hashlib.sha256(_DATE.sub(b"", (folder / name).read_bytes())).hexdigest()
        for name in names
        if name.name not in _TIMED and not any(part.startswith(".") for part in name.parts)
    }


def findings(folder):
    """Return summary.json, less what depends on how the work was shared."""
    summary = json.loads((folder / "summary.json").read_bytes())
    for key in ("wall_seconds", "cpu_seconds", "ranks"):
        del summary[key]
    summary["settings"].pop("threads", None)
    return summary | {"files": list(summary.get("files", ()))}  # Their checksums cover dates.


def draws(folder):
    if not (folder / "run.db").exists():
        return []
    with closing(sqlite3.connect(folder / "run.db")) as connection:
        return connection.execute("SELECT * FROM draws ORDER BY run, iteration").fetchall()


def require_nothing_half_written(folder, finished):
    """Every visible file is whole, and with summary.json every result is there."""
    found, expected = contents(folder), contents(finished)
    assert found.items() <= expected.items(), sorted(dict(found.items() - expected.items()))
    assert set(draws(folder)) <= set(draws(finished))
    if (folder / "report.html").exists():
        assert (folder / "report.html").read_text().rstrip().endswith("</html>")
        assert (folder / "summary.json").exists()
    if (folder / "summary.json").exists():
        assert findings(folder) == findings(finished)
        assert all(name in found or name.startswith("figures/") for name in expected)


def require_the_same(folder, finished):
    assert contents(folder) == contents(finished)
    assert draws(folder) == draws(finished)
    assert findings(folder) == findings(finished)
    assert {path.name for path in folder.iterdir()} == {path.name for path in finished.iterdir()}
