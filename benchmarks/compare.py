"""Times each benchmark case in this checkout and in another, alternately and without peers.

    git worktree add ../previous COMMIT
    python -m benchmarks.compare ../previous [PATTERN]

The cases are this checkout's. PATTERN is a regular expression for their names.
"""

import argparse
import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from statistics import median
from time import perf_counter

import pytest

from benchmarks.case import OURS
from benchmarks.timing import time_call

ROUND_SECONDS = 0.02
CASE_SECONDS = 2.0


def import_checkout(directory):
    sys.path.insert(0, str(directory))
    import_module("fastclust")
    sys.path.pop(0)


def list_case_names():
    return [case.name for case in import_module("benchmarks.cases").CASES]


@lru_cache(maxsize=1)
def prepare_call(name):
    (case,) = (case for case in import_module("benchmarks.cases").CASES if case.name == name)
    try:
        return case.setup()[OURS]
    except pytest.skip.Exception as reason:  # It cannot be pickled.
        raise ImportError(str(reason)) from None


def time_round(name):
    call, deadline = prepare_call(name), perf_counter() + ROUND_SECONDS
    best = time_call(call)[0]
    while perf_counter() < deadline:
        best = min(best, time_call(call)[0])
    return best


def time_alternately(name, workers, min_rounds):
    """The least time in each worker, and the median over rounds of their ratio.

    Drift in the machine's speed cancels in that ratio. The first round may include compilation.
    """
    rounds, start = [], None
    while len(rounds) < min_rounds or (start and perf_counter() - start < CASE_SECONDS):
        rounds.append([worker.submit(time_round, name).result() for worker in workers])
        start = start or (min_rounds > 1 and perf_counter())
    ratio = median(before / after for before, after in rounds[1:] or rounds)
    return *map(min, zip(*rounds, strict=True)), ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--rounds", type=int, default=3, help="the minimum for each case")
    arguments = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, context, import_checkout, [arguments.checkout.resolve()]) as other,
        ProcessPoolExecutor(1, context, import_checkout, [Path(__file__).parents[1]]) as current,
    ):
        print("| Case | Other, ms | This checkout, ms | Speed-up |\n|---|--:|--:|--:|")
        for name in filter(re.compile(arguments.pattern).search, list_case_names()):
            try:
                before, after, ratio = time_alternately(name, [other, current], arguments.rounds)
            except (AttributeError, ImportError, TypeError, ValueError) as error:
                print(f"| {name} | | | {type(error).__name__} |")  # A feature that one lacks.
            else:
                row = f"{before * 1e3:,.3f} | {after * 1e3:,.3f} | {ratio:.2f}"
                print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
