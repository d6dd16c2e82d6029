import numpy as np
import pytest
from biotite.structure import vectors_from_unitcell
from biotite.structure.io.dcd import DCDFile
from biotite.structure.io.xtc import XTCFile
from ensembles import tumbled

from ensemblage import InputError
from ensemblage.formats.ensembles.read import Reader

CELLS = {"cube": (70, 70, 70, 90, 90, 90), "dodecahedron": (80, 80, 80, 60, 60, 90)}
CHAINS = np.repeat(["A", "B"], [40, 20])


def complex_models(count=30):
    """Two compact chains that touch, turning and drifting. The first lacks a loop."""
    rng = np.random.default_rng(0)
    turn = np.arange(60) * 0.55
    coil = np.column_stack([6.8 * np.cos(turn), 6.8 * np.sin(turn), 0.7 * turn])
    coil[25:40, 0] += 14
    coil[40:] += [0, 12, -15]
    return tumbled(rng, coil + rng.normal(0, 0.1, (count, 60, 3)), reach=60)


def wrapped(models, box, by_molecule=False):
    points = models
    if by_molecule:
        centres = [models[:, chain == CHAINS].mean(axis=1) for chain in CHAINS]
        points = np.stack(centres, axis=1)
    return models - np.floor(points @ np.linalg.inv(box)) @ box


def write_pdb(path, models, head="", chains=CHAINS):
    lines = [head]
    for model in models:
        lines += [
            f"ATOM      1  CA  GLY {chain}{number:4}    {x:8.3f}{y:8.3f}{z:8.3f}"
            for number, (chain, (x, y, z)) in enumerate(zip(chains, model, strict=True), 1)
        ] + ["ENDMDL"]
    path.write_text("\n".join(lines))
    return path


def cryst1(cell, group="P 1"):
    return "CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} ".format(*cell) + f"{group:<11}   1"


def write_trajectory(path, kind, models, box):
    file = kind()
    file.set_coord(models.astype(np.float32))
    if box is not None:
        file.set_box(np.tile(box, (len(models), 1, 1)).astype(np.float32))
    file.write(path)
    return path


def centred(models):
    return models - models.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("by_molecule", [False, True])
@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
@pytest.mark.parametrize("kind", [DCDFile, XTCFile, "pdb"])
def test_a_wrapped_complex_is_put_together(tmp_path, kind, cell, by_molecule):
    models, box = complex_models(), vectors_from_unitcell(*cell[:3], *np.radians(cell[3:]))
    broken, path = wrapped(models, box, by_molecule), tmp_path / "frames"
    assert np.abs(centred(broken) - centred(models)).max() > 30
    if kind == "pdb":
        write_pdb(path, broken, cryst1(cell))
    else:
        write_trajectory(path, kind, broken, box)
    with pytest.warns(UserWarning, match="put together again"):
        found = Reader(write_pdb(tmp_path / "topology.pdb", broken[:1])).read(path)
    np.testing.assert_allclose(centred(found.coordinates), centred(models), atol=0.03)
    assert found.in_solution


def test_a_cut_chain_without_a_box_is_refused(tmp_path):
    models = complex_models()
    topology, once = write_pdb(tmp_path / "topology.pdb", models[:1]), models.copy()
    once[7, 10:40, 1] += 70
    for broken in (wrapped(models, 70 * np.eye(3)), once):
        np.savez(tmp_path / "frames.npz", coordinates=broken, component=CHAINS)
        dcd = write_trajectory(tmp_path / "frames.dcd", DCDFile, broken, None)
        for path in (dcd, write_pdb(tmp_path / "frames.pdb", broken), tmp_path / "frames.npz"):
            with pytest.raises(InputError, match=r"model \d+: A\.0:\d+.* periodic box"):
                Reader(topology).read(path)


@pytest.mark.parametrize(
    "head", [cryst1((1, 1, 1, 90, 90, 90)), cryst1((30, 30, 30, 90, 90, 90), "P 21 21 21"), ""]
)
def test_docked_parts_far_apart_are_left_alone(tmp_path, head):
    models = complex_models()
    models[:, 10:] += np.random.default_rng(0).normal(0, 15, (len(models), 1, 3))
    found = Reader().read(write_pdb(tmp_path / "poses.pdb", models, head))
    np.testing.assert_allclose(found.coordinates, models, atol=1e-3)


def test_the_cell_of_a_crystal_or_a_map_leaves_a_whole_complex_alone(tmp_path):
    # Three rods in a row. The last lies nearer to an image of the first than to the second.
    rods = [np.linspace([x, y, 0], [x + 38, y, 0], 11) for x, y in ((0, 0), (43, 0), (86, 4))]
    models = np.concatenate(rods) + np.random.default_rng(0).normal(0, 0.1, (6, 33, 3))
    head, chains = cryst1((86, 40, 40, 90, 90, 90)), np.repeat(["A", "B", "C"], 11)
    found = Reader().read(write_pdb(tmp_path / "models.pdb", models, head, chains))
    np.testing.assert_allclose(found.coordinates, models, atol=1e-3)
    assert not found.in_solution
