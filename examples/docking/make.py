"""Make the example again: two made-up bundles of helices, ten true links and a false one."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
NAMES = ("ALA", "LEU", "LYS", "GLU", "SER", "VAL", "ASP")
LIMIT = 15.0  # Å


def bundle(axes: list[tuple[float, float]], length: int) -> np.ndarray:
    """Return the Cα atoms of helices that run alternately up and down."""
    turn = np.radians(100) * np.arange(length)
    rise = 1.5 * (np.arange(length) - length / 2)
    helix = np.column_stack([2.3 * np.cos(turn), 2.3 * np.sin(turn), rise])
    return np.vstack([helix * (1, (-1) ** i, (-1) ** i) + (*xy, 0) for i, xy in enumerate(axes)])


def write(name: str, chain: str, points: np.ndarray, rng: np.random.Generator) -> None:
    lines = (
        f"ATOM  {i:5}  CA  {rng.choice(NAMES)} {chain}{i:4}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
        for i, (x, y, z) in enumerate(points, start=1)
    )
    (HERE / name).write_text("".join(lines) + "END\n")


rng = np.random.default_rng(7)
core = bundle([(0, 0), (10, 0), (5, -9)], 20)
partner = bundle([(-5, 0), (5, 0)], 18)[:, [2, 1, 0]] * (1, -1, 1) + (5, 10, 0)
write("core.pdb", "A", core, rng)
write("partner.pdb", "B", partner, rng)
apart = np.linalg.norm(core[:, None] - partner, axis=2)
true = rng.choice(np.argwhere(apart < 0.8 * LIMIT), 10, replace=False)
false = np.unravel_index(apart.argmax(), apart.shape)
rows = (f"core,{a + 1},partner,{b + 1}\n" for a, b in [*true, false])
(HERE / "crosslinks.csv").write_text("protein1,residue1,protein2,residue2\n" + "".join(rows))
