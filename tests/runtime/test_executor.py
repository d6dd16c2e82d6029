import threading
import time

import pytest

from ensemblage.exceptions import InputError
from ensemblage.runtime.executor import Executor

_HUNG = 600  # Seconds, after which threads are taken to be waiting for each other.


def wait_for(stop):
    deadline = time.monotonic() + _HUNG
    while not stop() and time.monotonic() < deadline:
        time.sleep(0.001)
    return stop()


def test_results_keep_their_order_and_tasks_run_side_by_side():
    def task(barrier, item, stop):
        barrier.wait(_HUNG)
        if item == 0:  # It ends after the next, which shows in the count of those done.
            assert wait_for(lambda: any(counts))
        return item**2

    counts = []
    with Executor(2, threading.Barrier, 2) as executor:
        assert executor.map(task, range(6), done=counts.append) == [0, 1, 4, 9, 16, 25]
    assert counts == sorted(counts) and counts[-1] == 6


def test_an_error_stops_the_others_and_leaves_the_team_usable():
    begun = threading.Barrier(2)

    def task(stopped, item, stop):
        if item < 2:
            begun.wait(_HUNG)
        if item == 1:
            raise InputError("the second")
        stopped.append(wait_for(stop))

    with Executor(2, list) as executor:
        with pytest.raises(InputError, match="the second"):
            executor.map(task, range(100))
        assert 1 <= len(executor.shared) <= 2 and all(executor.shared)
        assert executor.map(lambda shared, item, stop: stop(), [0]) == [False]


def test_tasks_are_told_when_time_is_up():
    with Executor(1, list) as executor:
        assert all(executor.map(lambda shared, item, stop: wait_for(stop), range(3), seconds=0.01))
