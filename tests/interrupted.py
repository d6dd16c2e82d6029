"""Run `ensemblage infer` or `dock`, which signals itself once sampling reaches an iteration.

    python interrupted.py SIGNAL ITERATION COMMAND ...

A signal from outside would race with the end of the run. Under mpiexec, the last rank is the one
that is killed, and Ctrl-C reaches them all.
"""

import os
import signal
import sys

from ensemblage.cli.main import main
from ensemblage.results import independent_runs
from ensemblage.sampling.replica_exchange import ReplicaExchange

number, iteration = map(int, sys.argv[1:3])
victims = [os.getpid()]
if "PMI_RANK" in os.environ or "OMPI_COMM_WORLD_RANK" in os.environ:
    from mpi4py import MPI

    everyone = MPI.COMM_WORLD.allgather(os.getpid())
    victims = (everyone if number == signal.SIGINT else victims) * (victims == everyone[-1:])
move = ReplicaExchange.move


def move_or_signal(sampler, *arguments):
    while victims and sampler.iteration >= iteration:
        os.kill(victims.pop(0), number)
    return move(sampler, *arguments)


ReplicaExchange.move, independent_runs._STORING_INTERVAL = move_or_signal, -1
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main(sys.argv[3:]))
