"""Calbindin's Δχ tensors and metal site, by `check --models` and by paramagpy.

    python -m benchmarks.peers.pcs_paramagpy SHARED PYTHON

PYTHON is the interpreter of an environment that has paramagpy. Its errors are the standard
deviations of fits to shifts resampled with replacement.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

METALS = ("Er", "Tb", "Yb")
RESAMPLES = 40


def files(shared: str) -> tuple[Path, list[Path]]:
    folder = Path(shared) / "data/other/pcs_calbindin"
    return folder / "xray_4icb.pdb", [folder / f"calbindin_{ion}_HN_PCS.npc" for ion in METALS]


def peer(shared: str) -> None:
    from paramagpy import dataparse, fit, metal, protein

    def fitted(start: object, rows: np.ndarray) -> tuple[object, list[float]]:
        (ion,), (calculated,) = fit.nlr_fit_metal_from_pcs([start], [rows])
        figures = [ion.ax * 1e32, ion.rh * 1e32, *(ion.position * 1e10), fit.qfactor(calculated)]
        return ion, figures

    (model, lists), rng, found = files(shared), np.random.default_rng(0), []
    structure = protein.load_pdb(str(model))
    for path in lists:
        rows, start = structure.parse(dataparse.read_pcs(str(path))), metal.Metal()
        start.position = structure[0]["A"][56]["CA"].position
        (start,), _ = fit.svd_gridsearch_fit_metal_from_pcs([start], [rows], radius=10, points=10)
        ion, best = fitted(start, rows)
        again = [fitted(ion, rng.choice(rows, len(rows)))[1] for _ in range(RESAMPLES)]
        # The signs of Δχ jump where Δχrh/Δχax is 2/3.
        found.append([len(rows), best, np.abs(again).std(axis=0).tolist()])
    print(json.dumps(found))


def main(shared: str, python: str) -> None:
    import ensemblage

    output = subprocess.run([python, __file__, shared], capture_output=True, text=True, check=True)
    model, lists = files(shared)
    checked = ensemblage.check(
        lists, sequence=model, models=model, seed=1, leave_out_unsupported=True
    )
    rows = zip(
        METALS, checked.summary["datasets"], json.loads(output.stdout.splitlines()[-1]), strict=True
    )
    print("| Metal | Program | Shifts | Δχax | Δχrh | Site (Å) | Q |\n" + "| --- " * 7 + "|")
    for name, row, (count, best, errors) in rows:
        ours = [
            row[key][part] for key in ("delta_chi_ax", "delta_chi_rh") for part in ("mean", "sd")
        ]
        ours += [*row["metal_site"]["position"], row["metal_site"]["spread"]]
        theirs = [best[0], errors[0], best[1], errors[1], *best[2:5], np.linalg.norm(errors[2:5])]
        form = "| {} | {} | {} | {:.2f} ± {:.2f} | {:.2f} ± {:.2f} | "
        form += "{:.2f}, {:.2f}, {:.2f} ± {:.2f} | {:.3f} |"
        print(form.format(name, "ensemblage", row["evaluated"], *ours, row["q_factor"]["mean"]))
        print(form.format("", "paramagpy", count, *theirs, best[5]))


if __name__ == "__main__":
    (main if len(sys.argv) > 2 else peer)(*sys.argv[1:])
