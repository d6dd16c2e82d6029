"""Make cyana/ again: limits simulated from the last hairpin of model.cif, one of them wrong."""

from pathlib import Path

import numpy as np
from biotite.structure import dihedral_backbone
from biotite.structure.io import load_structure

HERE = Path(__file__).parent
FIRST = 42  # The hairpin's first residue.
CUTOFF, COMPLETENESS, SIGMA, MARGIN = 4.5, 0.7, 0.08, 1.1  # Å; share; of ln d; factor.
WRONG = "44 THR HA 48 ALA H 3.50"

rng = np.random.default_rng(1)
atoms = load_structure(HERE / "model.cif")
atoms = atoms[atoms.res_id >= FIRST]
carbons = atoms[atoms.atom_name == "CA"]

signals: dict[str, list[np.ndarray]] = {}
for atom in atoms:
    name = atom.atom_name
    methyl = (atom.res_name, name[:-1]) in (("ALA", "HB"), ("THR", "HG2"))
    if methyl or name in ("H", "HA", "HB", "HB2", "HB3", "HE3", "HZ2", "HD1"):
        ring = atom.res_name in ("PHE", "TYR") and name == "HD1"
        label = f"{atom.res_id} {atom.res_name} {f'Q{name[1:-1]}' if methyl else name}"
        if not ring and (atom.res_id, name) != (FIRST, "H"):
            signals.setdefault(label, []).append(atom.coord)

limits = []
for index, (first, these) in enumerate(signals.items()):
    for second, those in list(signals.items())[:index]:
        squares = np.square(np.array(these)[:, None] - those).sum(axis=2)
        distance = (squares**-3).sum() ** (-1 / 6)
        if 2 < distance < CUTOFF and rng.random() < COMPLETENESS:
            limits.append(f"{second} {first} {distance * MARGIN * rng.lognormal(0, SIGMA):.2f}")

angles = [
    f"{atom.res_id} {atom.res_name} {name} {centre - 25:.1f} {centre + 25:.1f}"
    for name, values in zip(("PHI", "PSI"), dihedral_backbone(atoms), strict=False)
    for atom, centre in zip(carbons, rng.normal(np.degrees(values), 8), strict=True)
    if np.isfinite(centre)
]
sequence = [f"{atom.res_name} {atom.res_id}" for atom in carbons]
for suffix, lines in (("upl", [*limits, WRONG]), ("aco", angles), ("seq", sequence)):
    text = "\n".join(["# Simulated, not measured.", *lines, ""])
    (HERE / "cyana" / f"hairpin.{suffix}").write_text(text)
