"""Small made-up complexes, and their energies written out plainly."""

import numpy as np
from scipy.spatial.transform import Rotation

from ensemblage.model.complexes import Complex, RigidBodies
from ensemblage.model.crosslinks import CrosslinkLikelihood, Crosslinks, Linker
from ensemblage.sampling.rigid_moves import GoodModelCriterion

LINKER = Linker(8.0, 0.05)


def make_complex(bodies, links, *, radius=40.0, stiffness=0.1, sigma=2.0, psi=0.25, linker=LINKER):
    """`bodies` are arrays of x, y, z, radius. A link lists its pairs of beads, counted over all."""
    spheres = np.vstack(bodies).astype(float)
    body_of = np.repeat(np.arange(len(bodies)), list(map(len, bodies)))
    ends = np.array([pair for link in links for pair in link], int).ravel()
    every = np.append(np.arange(len(spheres)), ends)
    points = RigidBodies(
        spheres[every, :3], np.pad(spheres[:, 3], (0, len(ends))), body_of[every].astype(np.int32)
    )
    pairs = (len(spheres) + np.arange(len(ends), dtype=np.int32)).reshape(-1, 2)
    starts = np.cumsum([0, *map(len, links)], dtype=np.int32)
    data = Crosslinks("links", ("",) * len(links), np.ones(len(links)), pairs, starts)
    return Complex(points, CrosslinkLikelihood(data, linker, sigma, psi), stiffness, radius)


def blob(rng, count, size, radii=(2.0, 3.5)):
    centres = rng.uniform(-size, size, (count, 3)) + rng.uniform(-50, 50, 3)
    return np.column_stack([centres, rng.uniform(*radii, count)])


def criterion(links, needed, distance=12.0, score=np.inf):
    return GoodModelCriterion(np.arange(links, dtype=np.int32), needed, distance, score)


def placed(posterior, states):
    """Return all points (count, points, 3) by SciPy's rotations."""
    bodies = posterior.bodies
    points = np.tile(bodies.points, (len(states), 1, 1))
    for body in range(1, bodies.count):
        own, pose = bodies.body_of == body, states[:, 6 * body - 6 : 6 * body].astype(float)
        turns = Rotation.from_euler("ZYX", pose[:, 3:]).as_matrix()
        points[:, own] = bodies.offsets[own] @ turns.mT + pose[:, None, :3] + bodies.centres[0]
    return points


def seen(distance, sigma, psi, linker=LINKER):
    """The chance of a link, from the heights of the two caps that make up the lens."""
    half = linker.length / 2
    apart = np.maximum(distance - sigma - half, 1e-9)
    near = np.clip((sigma**2 - half**2 + apart**2) / (2 * apart), -sigma, sigma)
    caps = np.array([sigma - near, np.clip(half - (apart - near), 0, 2 * half)])
    lens = (caps[0] ** 2 * (3 * sigma - caps[0]) + caps[1] ** 2 * (3 * half - caps[1])) / 4
    lens = np.where(apart <= abs(sigma - half), np.minimum(sigma, half) ** 3, lens)
    both = (np.where(apart >= sigma + half, 0, lens) / sigma**3) ** 2
    return (psi * (1 - both) + (1 - psi) * both) * np.exp(-linker.slope * distance)


def energies(posterior, states):
    """Return the overlap's energy, the links', and their distances, for states (count, size)."""
    bodies, data, points = posterior.bodies, posterior.links.data, placed(posterior, states)
    solid = bodies.radii > 0
    first, second = np.nonzero(np.outer(solid, solid) & np.less.outer(*[bodies.body_of] * 2))
    gaps = np.linalg.norm(points[:, first] - points[:, second], axis=2)
    overlaps = np.maximum(bodies.radii[first] + bodies.radii[second] - gaps, 0)
    apart = np.linalg.norm(points[:, data.pairs[:, 0]] - points[:, data.pairs[:, 1]], axis=2)
    sigma, psi = states[:, -2:-1].astype(float), states[:, -1:].astype(float)
    unseen = 1 - seen(apart, sigma, psi, posterior.links.linker)
    misfit = -np.log1p(-np.multiply.reduceat(unseen, data.starts[:-1], axis=1)).sum(axis=1)
    overlap = 0.5 * posterior.priors[0].stiffness * np.square(overlaps).sum(axis=1)
    return overlap, misfit, np.minimum.reduceat(apart, data.starts[:-1], axis=1)
