"""The time and the memory of one call."""

import tracemalloc
from time import perf_counter

from benchmarks.case import SelfTimed


def time_call(call):
    if isinstance(call, SelfTimed):
        return call.call()
    start = perf_counter()
    answer = call()
    return (perf_counter() - start) * getattr(call, "factor", 1), answer


def measure_min_time(call, seconds=1.0):
    """The least time of the runs that fill ``seconds``, and the answer. A slow call runs once."""
    start = perf_counter()
    best, answer = time_call(call)
    runs = 1
    while (spent := perf_counter() - start) < seconds or (runs < 3 and spent < 6 * seconds):
        best, runs = min(best, time_call(call)[0]), runs + 1
    return best, answer


def measure_peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
