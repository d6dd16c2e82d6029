"""What a sampling step costs for a model's protein, with simulated NOEs. Prints JSON.

python -m benchmarks.speed.steps MODEL [--completeness 0.3] [--iterations 40]
"""

import argparse
import json
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from ensemblage.calculation.sampling_settings import Sampling
from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_posterior
from ensemblage.molecule.measure import dihedrals
from ensemblage.sampling.annealing import cool
from ensemblage.sampling.hmc import Hamiltonian
from ensemblage.sampling.run import BLOCK, ReplicaExchangeRun
from ensemblage.workflows.simulate import simulate

APART = 60.0  # Å along each axis, between chains that no restraint joins.


def new_run(problem):
    posterior = build_posterior(problem, Sampling.prior, Sampling.errors)
    return ReplicaExchangeRun(posterior, LANES, Sampling.tempering, np.random.default_rng(1))


def time_steps(run, iterations):
    """Return µs per leapfrog step and replica: of HMC alone, and of whole iterations."""
    move, tally = Hamiltonian.move, np.zeros(2)

    def timed(self, metric, step_sizes, steps, rng):
        began = time.process_time()
        chances = move(self, metric, step_sizes, steps, rng)
        tally[:] += time.process_time() - began, steps * LANES
        return chances

    began = time.process_time()
    with patch.object(Hamiltonian, "move", timed):
        for _ in range(iterations // BLOCK):
            run.advance()
    return 1e6 * tally[0] / tally[1], 1e6 * (time.process_time() - began) / tally[1]


def folded_run(simulation):
    """Start from the model's own torsions: folding is not what is timed here."""
    run, molecule = new_run(simulation.problem), simulation.problem.molecule
    batch, tree = run.batches[0], run.posterior.tree
    angles = dihedrals(simulation.coordinates, np.array([each.atoms for each in molecule.torsions]))
    batch.workspace.state[tree.joints_of_torsions()] = np.nan_to_num(angles, nan=np.pi)[:, None]
    batch.workspace.state[: tree.size][tree.slides] = APART
    cool(batch, run.rng, lambda: False, effort=0.3)
    run.start(lambda: False, batch.workspace.state)
    run.advance()
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--completeness", type=float, default=0.3)
    parser.add_argument("--iterations", type=int, default=40)
    options = parser.parse_args()
    simulation = simulate(options.model, seed=1, completeness=options.completeness)
    with threadpool_limits(1):
        run = folded_run(simulation)
        step, everything = time_steps(run, options.iterations)
    problem, cold = simulation.problem, run.states[:, run.ladder.replica_at_rung[:1]]
    figures = {"residues": len(problem.molecule.residues), "restraints": len(problem.datasets[0])}
    figures |= {"step_us": round(step, 1), "with_the_rest_us": round(everything, 1)}
    print(json.dumps(figures | {"sigma": round(run.posterior.report(cold)[0]["sigma"][0], 3)}))


if __name__ == "__main__":
    main()
