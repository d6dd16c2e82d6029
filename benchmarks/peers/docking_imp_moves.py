"""Time IMP's Monte Carlo on one complex, and score some poses. Run by docking_moves.py.

    IMP_PYTHON docking_imp_moves.py SYSTEM.npz SECONDS

The system has the settings of Viswanath 2017, and PMI's containers for the excluded volume. No
output, replica exchange or Python code runs while the clock does.
"""

import json
import sys
import time

import IMP
import IMP.algebra
import IMP.container
import IMP.core
import IMP.isd
import numpy as np

STEPS = 1000


def particle(model, point, radius):
    new = IMP.Particle(model)
    IMP.core.XYZR.setup_particle(new, IMP.algebra.Sphere3D(point.tolist(), float(radius)))
    return new


def main():
    system, seconds = np.load(sys.argv[1]), float(sys.argv[2])
    IMP.set_check_level(IMP.NONE)
    IMP.set_log_level(IMP.SILENT)
    IMP.random_number_generator.seed(1)
    model = IMP.Model()
    beads = [particle(model, *each) for each in zip(system["start"], system["radii"], strict=True)]
    bodies = [
        IMP.core.RigidBody.setup_particle(
            IMP.Particle(model), [beads[i] for i in np.flatnonzero(system["body_of"] == body)]
        )
        for body in (0, 1)
    ]
    sigma, psi = (IMP.isd.Scale.setup_particle(IMP.Particle(model), x) for x in (2.0, 0.25))
    links = []
    for first, second in system["pairs"].tolist():
        link = IMP.isd.CrossLinkMSRestraint(model, 8.0, 0.05)
        ends = beads[first].get_index(), beads[second].get_index()
        link.add_contribution(ends, (sigma.get_particle_index(),) * 2, psi.get_particle_index())
        links.append(link)
    listed = IMP.container.ListSingletonContainer(model, beads)
    close = IMP.container.ClosePairContainer(listed, 0.0, IMP.core.RigidClosePairsFinder(), 10.0)
    overlap = IMP.container.PairsRestraint(IMP.core.SoftSpherePairScore(1.0), close)
    overlap.set_weight(0.03)
    scoring = IMP.core.RestraintsScoringFunction([IMP.isd.LogWrapper(links, 1.0), overlap])
    score = scoring.evaluate(False)

    moves, spent = 0, 0.0
    sampler = IMP.core.MonteCarlo(model)
    sampler.set_scoring_function(scoring)
    sampler.set_return_best(False)
    sampler.add_mover(IMP.core.RigidBodyMover(model, bodies[1], 2.0, 0.1))
    while spent < seconds:
        # Each of the paper's four temperatures in turn.
        for temperature in np.geomspace(1, 2.5, 4):
            sampler.set_kt(float(temperature))
            start = time.process_time()
            sampler.optimize(STEPS)
            moves, spent = moves + STEPS, spent + time.process_time() - start
    print(json.dumps({"version": IMP.__version__, "score": score, "rate": moves / spent}))


if __name__ == "__main__":
    main()
