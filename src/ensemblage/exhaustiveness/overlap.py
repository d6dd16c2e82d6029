"""The greatest overlap max_R tr(RᵀM) of two structures, from their 3×3 covariance M.

It is the largest root λ of the quaternion characteristic polynomial (Theobald 2005), here in the
form (λ² − ‖M‖²)² − 8λ det M − 4‖cof M‖² (Markley 1993). Then MSD = |x|² + |y|² − 2λ.
Matrices are tuples of nine numbers, row by row, so that loops over pairs become vector code.
"""

from typing import Any

from ensemblage.lanes.jit import inline

Matrix = Any

# Newton's last step, as a share of λ. What remains is about its square, except at a double root.
ROOT_TOLERANCE = 1e-8
MAX_NEWTON_STEPS = 60  # a double root gains only one bit a step
_COLLINEAR = 1e-14  # the squared ratio of the two largest singular values


@inline
def cofactors(m: Matrix) -> Matrix:
    return (
        m[4] * m[8] - m[5] * m[7], m[5] * m[6] - m[3] * m[8], m[3] * m[7] - m[4] * m[6],
        m[7] * m[2] - m[8] * m[1], m[8] * m[0] - m[6] * m[2], m[6] * m[1] - m[7] * m[0],
        m[1] * m[5] - m[2] * m[4], m[2] * m[3] - m[0] * m[5], m[0] * m[4] - m[1] * m[3],
    )  # fmt: skip


@inline
def row_product(left: Matrix, i: int, right: Matrix, j: int) -> float:
    """Multiply row i of one matrix by row j of another."""
    i, j = 3 * i, 3 * j
    return left[i] * right[j] + left[i + 1] * right[j + 1] + left[i + 2] * right[j + 2]


@inline
def inner_product(left: Matrix, right: Matrix) -> float:
    return (
        row_product(left, 0, right, 0)
        + row_product(left, 1, right, 1)
        + row_product(left, 2, right, 2)
    )


@inline
def invariants(m: Matrix) -> tuple[float, float, float]:
    """Return ‖M‖², 2 det M and ‖cof M‖²."""
    cof = cofactors(m)
    return inner_product(m, m), 2 * row_product(m, 0, cof, 0), inner_product(cof, cof)


@inline
def newton_step(root: float, last: float, norm: float, det: float, cof: float) -> float:
    """Return the next step down towards the largest root.

    Exact steps are positive and shrink. One that does not is rounding noise at a double root.
    """
    excess = root * root - norm
    step = (0.25 * excess * excess - det * root - cof) / (root * excess - det)
    step = step if step > 0 else 0.0
    return step if step < last else 0.0


@inline
def is_collinear(norm: float, cof: float) -> bool:
    """Tell whether M has rank 1 but for rounding, so that the polynomial is too flat to solve."""
    return cof < _COLLINEAR * norm * norm


@inline
def collinear_overlap(norm: float, cof: float) -> float:
    """Solve as if det M were 0."""
    return (norm + 2 * cof**0.5) ** 0.5


@inline
def greatest_overlap(m: Matrix) -> float:
    """Solve for one pair."""
    norm, det, cof = invariants(m)
    if is_collinear(norm, cof):
        return collinear_overlap(norm, cof)
    root = step = (norm + 2 * (3 * cof) ** 0.5) ** 0.5  # at least the sum of singular values
    for _ in range(MAX_NEWTON_STEPS):
        step = newton_step(root, step, norm, det, cof)
        root -= step
        if step <= ROOT_TOLERANCE * root:
            break
    return root


@inline
def scaled_rotation(m: Matrix, root: float, out: Any) -> None:
    """Fill `out` with a positive multiple of the best rotation, which is ∂λ/∂M."""
    cof = cofactors(m)
    scale = 0.5 * (root * root + inner_product(m, m))
    for i in range(3):
        x, y, z = row_product(m, i, m, 0), row_product(m, i, m, 1), row_product(m, i, m, 2)
        for j in range(3):
            cubic = x * m[j] + y * m[3 + j] + z * m[6 + j]
            out[3 * i + j] = scale * m[3 * i + j] + root * cof[3 * i + j] - cubic
