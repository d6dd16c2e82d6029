"""The assignment problem, by shortest augmenting paths (Jonker and Volgenant 1987).

SciPy's solver cannot be called from a kernel, and there is one small problem per pair of models.
"""

import numpy as np
from numpy.typing import NDArray

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.lanes.jit import kernel


@kernel
def assign(
    gains: Floats, size: int, choice: NDArray[np.intp], reals: Floats, integers: NDArray[np.intp]
) -> None:
    """Give each row of `gains` (size × size, flat) its own column, for the greatest sum.

    `reals` and `integers` are scratch arrays of shape (3, at least size).
    """
    row_price, column_price, slack = reals[0], reals[1], reals[2]
    owner, reached_from, settled = integers[0], integers[1], integers[2]
    for column in range(size):
        owner[column], column_price[column] = -1, 0.0
    for row in range(size):  # most rows get their favourite
        favourite = 0
        for column in range(1, size):
            if gains[row * size + column] > gains[row * size + favourite]:
                favourite = column
        row_price[row], choice[row] = gains[row * size + favourite], -1
        if owner[favourite] < 0:
            owner[favourite], choice[row] = row, favourite

    for start in range(size):
        if choice[start] >= 0:
            continue
        for column in range(size):
            slack[column], settled[column] = np.inf, 0
        row, distance, nearest = start, 0.0, -1
        while row >= 0:
            nearest = -1
            for column in range(size):
                if not settled[column]:
                    cost = row_price[row] + column_price[column] - gains[row * size + column]
                    if distance + cost < slack[column]:
                        slack[column], reached_from[column] = distance + cost, row
                    if nearest < 0 or slack[column] < slack[nearest]:
                        nearest = column
            settled[nearest], distance, row = 1, slack[nearest], owner[nearest]
        row_price[start] -= distance
        for column in range(size):
            if settled[column] and owner[column] >= 0:
                column_price[column] += distance - slack[column]
                row_price[owner[column]] -= distance - slack[column]
        while nearest >= 0:
            row = reached_from[nearest]
            owner[nearest] = row
            choice[row], nearest = nearest, choice[row]
