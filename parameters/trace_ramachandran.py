"""Trace the outlines of MolProbity's favoured and allowed regions in the Top8000 distributions.

    python -m parameters.trace_ramachandran TOP8000_FOLDER

rewrites src/ensemblage/analysis/ramachandran.json. The folder holds rama/, the gzipped
percentile grids of https://github.com/rlabduke/reference_data.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from contourpy import contour_generator

from ensemblage import analysis
from parameters.fit_torsion_densities import BACKBONE

CREDIT = (
    "Contours traced in the Top8000 Ramachandran distributions of the Richardson lab, Duke "
    "University (https://github.com/rlabduke/reference_data), which are licensed under CC BY 4.0 "
    "(https://creativecommons.org/licenses/by/4.0/). Williams et al. 2018, Protein Sci. 27:293."
)
FAVOURED = 0.02
ALLOWED = {"general": 0.0005, "cis_proline": 0.002}
OTHERS_ALLOWED = 0.001
AXIS = np.arange(-183, 185, 2)


def outlines(path, levels):
    phi, psi, percentile = np.loadtxt(path).T
    grid = np.zeros((180, 180))
    grid[(psi.astype(int) + 179) // 2, (phi.astype(int) + 179) // 2] = percentile
    # One row from across the seam, and then zeros, which close every outline beyond ±180°.
    generator = contour_generator(AXIS, AXIS, np.pad(np.pad(grid, 1, "wrap"), 1))
    return [[line.round(1).tolist() for line in generator.lines(level)] for level in levels]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder, regions = parser.parse_args().folder, {}
    for name, (grid, _) in BACKBONE.items():
        levels = FAVOURED, ALLOWED.get(name, OTHERS_ALLOWED)
        traced = outlines(folder / "rama" / f"rama8000-{grid}.data.gz", levels)
        regions[name] = dict(zip(("favoured", "allowed"), traced, strict=True))
    text = json.dumps({"credit": CREDIT, "regions": regions}, separators=(",", ":"))
    Path(analysis.__file__).with_name("ramachandran.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
