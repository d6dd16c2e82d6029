"""Run `ensemblage infer`, which signals itself once sampling has reached a given iteration.

    python interrupted.py SIGNAL ITERATION infer ...

A signal from outside would race with the end of the run. Under mpiexec, the last rank is the one
that is killed, and Ctrl-C reaches them all.
"""

import os
import signal
import sys

from ensemblage.calculation import independent_runs
from ensemblage.cli.main import main
from ensemblage.sampling.run import ReplicaExchangeRun

number, iteration = map(int, sys.argv[1:3])
victims = [os.getpid()]
if "PMI_RANK" in os.environ or "OMPI_COMM_WORLD_RANK" in os.environ:
    from mpi4py import MPI

    everyone = MPI.COMM_WORLD.allgather(os.getpid())
    victims = (everyone if number == signal.SIGINT else victims) * (victims == everyone[-1:])
advance = ReplicaExchangeRun.advance


def advance_or_signal(run, *arguments):
    while victims and run.now.iteration >= iteration:
        os.kill(victims.pop(0), number)
    return advance(run, *arguments)


ReplicaExchangeRun.advance, independent_runs._STORING_INTERVAL = advance_or_signal, -1
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main(sys.argv[3:]))
