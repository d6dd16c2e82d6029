"""Does accuracy improve when pseudocontact shifts join a tenth of a protein's NOEs?

    python -m benchmarks.accuracy.pseudocontact MODEL OUT [--seeds N] [--metals N...]
        [--infer SECONDS] [--upper-bounds]

NOEs and the shifts of the amide H and N are simulated from MODEL. Each metal lies 6 Å outside the
protein in a random direction, and nuclei within 12 Å of it are lost, as relaxation would have it.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import ensemblage
from ensemblage.exhaustiveness.superpose import rmsd, superpose
from ensemblage.workflows.simulate import Simulation
from ensemblage.workflows.simulation.generators import random_tensor

AXIAL, RHOMBIC = 20.0, 6.0  # 10⁻³² m³
NOISE = 0.02  # ppm
TAG, BLIND = 6.0, 12.0  # Å


def write_shifts(path: Path, made: Simulation, rng: np.random.Generator) -> np.ndarray:
    """Return the site of the metal."""
    molecule, points = made.problem.molecule, made.coordinates
    direction, centre = rng.standard_normal(3), np.nanmean(points, axis=0)
    ray = centre + np.outer(np.arange(0, 60, 0.1), direction / np.linalg.norm(direction))
    site = ray[np.nanmin(np.linalg.norm(ray[:, None] - points, axis=2), axis=1) < TAG][-1]
    tensor, lines = random_tensor(AXIAL / 3, RHOMBIC / AXIAL, rng), []
    for name, residue, apart in zip(
        molecule.atom_names, molecule.residue_of, points - site, strict=True
    ):
        if name in ("H", "N") and (distance := np.linalg.norm(apart)) > BLIND:
            shift = 1e4 * apart @ tensor @ apart / (4 * np.pi * distance**5) + rng.normal(0, NOISE)
            lines.append(f"{molecule.residues[residue].number} {name} {shift:.4f} {NOISE}\n")
    path.write_text("".join(lines))
    return site


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--metals", type=int, nargs="+", default=[0, 1, 3])
    parser.add_argument("--infer", type=float, help="run infer for so long, in place of anneal")
    parser.add_argument("--upper-bounds", action="store_true")
    arguments = parser.parse_args()
    for seed in range(1, arguments.seeds + 1):
        folder, rng = arguments.out / f"seed_{seed}", np.random.default_rng(seed)
        made = ensemblage.simulate(
            arguments.model,
            folder,
            completeness=0.1,
            upper_bounds=arguments.upper_bounds,
            seed=seed,
        )
        lists = [folder / f"metal_{index + 1}.npc" for index in range(max(arguments.metals))]
        sites = [write_shifts(path, made, rng) for path in lists]
        backbone = made.problem.molecule.backbone()
        truth = np.vstack([made.coordinates[backbone], *sites])
        for count in arguments.metals:
            files, began = [folder / "data.nef", *lists[:count]], time.process_time()
            if arguments.infer:
                result = ensemblage.infer(files, seed=seed, threads=1, max_time=arguments.infer)
            else:
                result = ensemblage.anneal(files, models=48, seed=seed, threads=1)
            rows = [row for row in result.summary["datasets"] if row["kind"] == "pcs"]
            found = [row["metal_site"]["position"] for row in rows]
            points, size = np.vstack([result.ensemble.mean[backbone], *found]), backbone.sum()
            true = truth[: len(points)]
            moved = superpose(points[None], true, subset=np.arange(len(points)) < size)[0]
            print(
                f"seed {seed}, {len(made.problem.datasets[0])} NOEs, {count} metals: the mean is "
                f"{rmsd(moved[None, :size], true[:size])[0]:.2f} Å from the truth; sites off by "
                f"{np.linalg.norm(moved - true, axis=1)[size:].round(1)} Å; |Δχax| "
                f"{[round(abs(row['delta_chi_ax']['mean']), 1) for row in rows]}; Q "
                f"{[round(row['q_factor']['mean'], 2) for row in rows]}; "
                f"{time.process_time() - began:.0f} s; {result.summary['verdict']}",
                flush=True,
            )


if __name__ == "__main__":
    main()
