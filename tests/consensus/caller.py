"""A program that fits from threads and child processes. Tests run it on each threading layer."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from fastclust import ConsensusClustering, config_context, set_config

X = np.random.default_rng(0).normal(size=(400, 4))


def answer(n_jobs=2):
    model = ConsensusClustering(4, n_resamples=1100, n_init=1, random_state=0, n_jobs=n_jobs).fit(X)
    return model.results_[4].matrix().tobytes(), model.labels_.tobytes(), model.scores_["area"][0]


def layer():
    try:
        return numba.threading_layer()
    except ValueError:
        return None


def measure_interrupt_latency(data, **options):
    model = ConsensusClustering(n_resamples=2000, n_jobs=2, **options)
    signal.setitimer(signal.ITIMER_REAL, 1)
    due = time.monotonic() + 1
    try:
        model.fit(data)
    except KeyboardInterrupt:
        return time.monotonic() - due
    raise AssertionError("The fit was not interrupted.")


with config_context(threading="threads"):
    expected = answer()
assert layer() is None
assert answer(n_jobs=1) == expected

set_config(threading="prange")
assert answer() == expected
assert layer() == sys.argv[1]
assert multiprocessing.get_start_method(allow_none=True) is None

with ThreadPoolExecutor(2) as pool:
    others = [pool.submit(answer) for _ in range(2)]
    assert [answer(), *(other.result() for other in others)] == [expected] * 3

if (child := os.fork()) == 0:
    os._exit(answer() != expected)
assert os.waitpid(child, 0)[1] == 0
assert answer() == expected

signal.signal(signal.SIGALRM, signal.default_int_handler)
for n in 3000, 100_000:  # Whole fits under prange, then fits in steps.
    assert measure_interrupt_latency(np.random.default_rng(0).normal(size=(n, 8))) < 1
assert threading.active_count() == 1
