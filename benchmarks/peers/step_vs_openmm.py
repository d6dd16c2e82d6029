"""The cost of one leapfrog step per replica inside real sampling, beside one step of OpenMM.

    python -m benchmarks.peers.step_vs_openmm SHARED

Both run ubiquitin with its 1,444 NOEs on one thread. Our time is that of whole iterations after a
full warm-up, with the default prior and errors, divided by the leapfrog steps in them. So it counts
all the moves: HMC with its contact search and mass matrix, jumps, nuisance parameters and swaps.
OpenMM gets the lighter job that suits it best: bonded terms, a quartic repulsion cut at 3.7 Å, and
one pair of atoms per NOE. The two are timed in turns, and the result is the median of the ratios.
"""

import argparse
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import openmm
from threadpoolctl import threadpool_limits

from benchmarks.costs import processor
from benchmarks.speed.steps import new_run, time_steps
from ensemblage.model.contacts import find_contacts
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import angles, dihedrals, lengths
from ensemblage.restraints.prepare import prepare
from ensemblage.sampling.run import WARM_UP

KT = 2.494  # kJ/mol
ROUNDS = 5


def warmed_up(problem):
    """Return a run, and a draw to start OpenMM from."""
    run = new_run(problem)
    run.start(lambda: False)
    while run.iteration < WARM_UP:
        run.advance()
    state = run.states[:, run.ladder.replica_at_rung[:1]].T
    return run, coordinates(run.posterior.tree, state)[0].astype(float)


def openmm_system(problem, points):
    molecule, system = problem.molecule, openmm.System()
    bonds, neighbours = molecule.bonds.tolist(), [[] for _ in points]
    for first, second in bonds:
        neighbours[first].append(second)
        neighbours[second].append(first)
    triples = [(a, b, c) for b, near in enumerate(neighbours) for a, c in combinations(near, 2)]
    quadruples = [torsion.atoms for torsion in molecule.torsions if torsion.name == "omega"]
    quadruples += [(b, *near[:3]) for b, near in enumerate(neighbours) if len(near) == 3]

    stretch, bend = openmm.HarmonicBondForce(), openmm.HarmonicAngleForce()
    twist = openmm.PeriodicTorsionForce()
    for atoms, length in zip(bonds, lengths(points, molecule.bonds), strict=True):
        stretch.addBond(*atoms, length, 2e5)
    for atoms, angle in zip(triples, angles(points, np.array(triples)), strict=True):
        bend.addAngle(*atoms, angle, 500)
    for atoms, angle in zip(quadruples, dihedrals(points, np.array(quadruples)), strict=True):
        twist.addTorsion(*atoms, 1, angle + np.pi, 200)

    repulsion = openmm.CustomNonbondedForce(f"{7e3 * KT} * max(0, (size1 + size2)^2 - r^2)^2")
    repulsion.addPerParticleParameter("size")
    for radius in find_contacts(molecule).radii.tolist():
        system.addParticle(12)
        repulsion.addParticle([radius / 10])
    repulsion.createExclusionsFromBonds(bonds, 2)
    repulsion.setNonbondedMethod(repulsion.CutoffNonPeriodic)
    repulsion.setCutoffDistance(0.37)

    noes, data = (
        openmm.CustomBondForce(f"{KT / 2 / 0.15**2} * log(r / target)^2"),
        problem.datasets[0],
    )
    noes.addPerBondParameter("target")
    for atoms, target in zip(data.pairs[data.starts[:-1]].tolist(), data.target, strict=True):
        noes.addBond(*atoms, [target / 10])
    for force in (stretch, bend, twist, repulsion, noes):
        system.addForce(force)
    return system


def time_openmm(problem, points, steps):
    integrator, platform = openmm.VerletIntegrator(0.002), openmm.Platform.getPlatformByName("CPU")
    context = openmm.Context(openmm_system(problem, points), integrator, platform, {"Threads": "1"})
    context.setPositions(points)
    context.setVelocitiesToTemperature(300, 1)
    integrator.step(100)
    began = time.process_time()
    integrator.step(steps)
    return 1e6 * (time.process_time() - began) / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    problem = prepare([parser.parse_args().shared / "data/nmr/ubq_1d3z/noe1444.nef"]).problem
    print(processor(), flush=True)
    with threadpool_limits(1):
        run, points = warmed_up(problem)
        rounds = [
            (*time_steps(run, iterations=100), time_openmm(problem, points / 10, steps=1500))
            for _ in range(ROUNDS)
        ]
    alone, ours, theirs = np.transpose(rounds)
    ratios = theirs / ours
    print(f"OpenMM {openmm.__version__}: {np.median(theirs):.0f} µs a step")
    print(f"ensemblage: {np.median(ours):.1f} µs a step with all its moves", end=" ")
    print(f"({np.median(alone):.1f} of them in HMC)")
    print(f"Ratio, with all moves: {np.median(ratios):.1f}", end=" ")
    print(f"(median of {ROUNDS} pairs, from {ratios.min():.1f} to {ratios.max():.1f})")


if __name__ == "__main__":
    main()
