"""Synthetic samples with known populations, for the tests and trials of the protocol."""

import numpy as np
from scipy.spatial.transform import Rotation


def modes(rng, count, beads=20, apart=6.0):
    """Shapes whose RMSD from each other is about `apart`."""
    return rng.normal(size=(beads, 3)) * 10 + rng.normal(size=(count, beads, 3)) * apart / 6**0.5


def draw(rng, shapes, populations, count, noise=0.5):
    """Independent models; two of one mode are about noise × √6 apart."""
    chosen = shapes[rng.choice(len(shapes), count, p=populations)]
    return chosen + noise * rng.normal(size=chosen.shape)


def two_samples(seed, first, second, count, **shape):
    rng = np.random.default_rng(seed)
    shapes = modes(rng, len(first), **shape)
    return draw(rng, shapes, first, count), draw(rng, shapes, second, count)


def tumbled(rng, models, reach=30.0):
    """The same models, each in a random frame."""
    turns = Rotation.random(len(models), rng).as_matrix()
    return models @ turns + reach * rng.normal(size=(len(models), 1, 3))


def docked(data, name):
    """The ligand's poses in a docking of the paper's, their sample and their scores."""
    poses = np.load(data / f"ensembles/docked/{name}.npz")
    turns = Rotation.from_quat(poses["quat_wxyz"], scalar_first=True).as_matrix()
    ligand = poses["ligand_xyz"] @ turns.swapaxes(1, 2) + poses["translation"][:, None]
    return ligand.astype(np.float32), poses["sample"], poses["score"]
