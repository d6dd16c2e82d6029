"""Lengths, angles and dihedrals of coordinates, and the atom that given ones define."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]


def unit(vectors: Vector) -> Vector:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _steps(coordinates: ArrayLike, paths: ArrayLike, atoms: int) -> Vector:
    """The bond vectors along each path, as (atoms - 1, ..., paths, 3)."""
    indices = np.asarray(paths, dtype=np.intp).reshape(-1, atoms)
    points = np.asarray(coordinates)[..., indices, :].astype(np.float64)
    return np.moveaxis(np.diff(points, axis=-2), -2, 0)


def lengths(coordinates: ArrayLike, pairs: ArrayLike) -> Vector:
    """Distances in Å: (..., atoms, 3) and (n, 2) give (..., n)."""
    return np.linalg.norm(_steps(coordinates, pairs, 2)[0], axis=-1)


def angles(coordinates: ArrayLike, triples: ArrayLike) -> Vector:
    """Angles at the middle atom, in radians: (..., atoms, 3) and (n, 3) give (..., n)."""
    first, second = _steps(coordinates, triples, 3)
    return np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), -np.vecdot(first, second))


def dihedrals(coordinates: ArrayLike, quadruples: ArrayLike) -> Vector:
    """Dihedrals in radians, with IUPAC's sign: (..., atoms, 3) and (n, 4) give (..., n)."""
    first, axis, last = _steps(coordinates, quadruples, 4)
    near, far = np.cross(first, axis), np.cross(axis, last)
    return np.arctan2(np.linalg.norm(axis, axis=-1) * np.vecdot(first, far), np.vecdot(near, far))


def frame(behind: Vector, origin: Vector, ahead: Vector) -> Vector:
    """Right-handed axes as rows: x points ahead, and `behind` lies at positive y with z = 0."""
    x = unit(ahead - origin)
    z = unit(np.cross(x, behind - origin))
    return np.array([x, np.cross(z, x), z])


def place(a: Vector, b: Vector, c: Vector, length: float, angle: float, dihedral: float) -> Vector:
    """The point d with the given length c–d, angle b–c–d and dihedral a–b–c–d, in degrees."""
    bend, turn = np.radians(angle), np.radians(dihedral)
    step = np.array([-np.cos(bend), np.sin(bend) * np.cos(turn), np.sin(bend) * np.sin(turn)])
    return c + length * step @ frame(a, b, c)
