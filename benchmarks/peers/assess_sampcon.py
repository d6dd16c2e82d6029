"""The whole `assess` job beside imp-sampcon's: the same RMF3 files in, tables and maps out.

micromamba create -p IMP -c conda-forge imp pyrmsd matplotlib scipy
python -m benchmarks.peers.assess_sampcon IMP [--case actin]
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import mrcfile
import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

from benchmarks.costs import ASSESS, ONE_THREAD, measure, processor


def docked_complex(data):
    poses = np.load(data / "ensembles/docked/1AVX.npz")
    turns = Rotation.from_quat(poses["quat_wxyz"], scalar_first=True).as_matrix()
    ligand = poses["ligand_xyz"] @ turns.swapaxes(1, 2) + poses["translation"][:, None]
    receptor = np.broadcast_to(poses["receptor_xyz"], (len(ligand), *poses["receptor_xyz"].shape))
    both = {"first_residue": "resid", "radii": "radii", "masses": "masses"}
    return {
        "coordinates": np.hstack([receptor, ligand]),
        "component": np.repeat(["A", "B"], [receptor.shape[1], ligand.shape[1]]),
        "sample": poses["sample"],
        "score": poses["score"],
        **{k: np.append(poses[f"receptor_{v}"], poses[f"ligand_{v}"]) for k, v in both.items()},
    }


def read_map(path):
    with warnings.catch_warnings(action="ignore"), mrcfile.open(path, permissive=True) as file:
        values, voxel = file.data.T.astype(float), file.voxel_size.x
        origin = file.header.origin.tolist()
    return [x + voxel * np.arange(n) for x, n in zip(origin, values.shape, strict=True)], values


def map_correlation(first, second):
    (axes, values), other = read_map(first), read_map(second)
    sample = RegularGridInterpolator(*other, bounds_error=False, fill_value=0)
    resampled = sample(tuple(np.meshgrid(*axes, indexing="ij")))
    return np.vdot(values, resampled) / np.linalg.norm(values) / np.linalg.norm(resampled)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imp", type=Path, help="the conda environment with imp and pyrmsd")
    parser.add_argument("--case", choices=["1AVX", "actin"], default="1AVX")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared/data")
    given = parser.parse_args()
    print(processor(), flush=True)
    programs = given.imp.resolve() / "bin"
    if given.case == "1AVX":
        models, component = docked_complex(given.data), "B"
        theirs, ours, step = ["-su", "B"], ["--select", "B"], "2.5"
    else:
        models, component = np.load(given.data / "ensembles/actin/ensemble.npz"), "actin"
        theirs, ours, step = ["-a"], ["--align"], "0.1"

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "models.npz", **models)
        writer = Path(__file__).resolve().with_name("assess_write_rmf.py")
        subprocess.run([programs / "python", writer, "models.npz"], cwd=folder, check=True)
        (folder / "ranges.txt").write_text(f"density_custom_ranges={{'map': ['{component}']}}\n")

        ours += ["--scores", "A.txt", "B.txt", "--densities", "ranges.txt", "--threads", "1"]
        default = [*ASSESS, "A.rmf3", "B.rmf3", *ours, "--out", "default"]
        preset = [*default[:-1], "preset", "--preset", "sampcon", "--step", step, "--name", "x"]
        measure(preset, folder, ONE_THREAD)  # compiles, once for an installation
        costs = {"ensemblage, preset": measure(preset, folder, ONE_THREAD)}
        costs["ensemblage, defaults"] = measure(default, folder, ONE_THREAD)
        theirs += ["-n", "x", "-ra", "A.rmf3", "-rb", "B.rmf3", "-sa", "A.txt", "-sb", "B.txt"]
        theirs += ["-d", "ranges.txt", "-m", "cpu_omp", "-g", step]
        command = [programs / "python", programs / "imp_sampcon", "exhaust", *theirs]
        peer = measure(command, folder, ONE_THREAD)

        print(f"{'imp-sampcon':22}{peer}")
        for label, cost in costs.items():
            print(f"{label:22}{cost}   {peer.cpu / cost.cpu:.0f}× less CPU")
        places = folder, folder / "preset"
        tables = [np.loadtxt(place / "x.ChiSquare_Grid_Stats.txt") for place in places]
        print(f"{len(tables[0])} rows differ by at most {np.abs(tables[0] - tables[1]).max():.1g}")
        members = [[f.read_text() for f in sorted(p.glob("cluster.*.txt"))] for p in places]
        print(f"{len(members[0])} lists of members; all the same: {members[0] == members[1]}")
        maps = [place / "cluster.0/LPD_map.mrc" for place in places]
        print(f"the first cluster's maps correlate at {map_correlation(*maps):.3f}")


if __name__ == "__main__":
    main()
