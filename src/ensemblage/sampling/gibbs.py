"""The Gibbs step for the nuisance parameters, such as errors and calibrations."""

import numpy as np

from ensemblage.sampling.replica_exchange import Move, Rungs


class Gibbs(Move):
    """Draws each likelihood's parameters given its predictions, so it must be the first move."""

    name = "gibbs"

    def step(self, index: int, rungs: Rungs, rng: np.random.Generator) -> None:
        self.batches[index].resample_nuisance(rng)
