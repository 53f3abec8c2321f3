"""Times cases drawn from a seed beside their peers, and prints the worst ratios first.

    python -m benchmarks.sweep --seed 1
    python -m benchmarks.sweep --seed 1 --only 'silhouette_*' select_k --cases 10

A case depends only on the seed, the function, its number and ``--seconds``, so ``--only``
draws it again. The exit status is 1 if an answer differs from the first peer's.
"""

import argparse
import sys
import warnings
from fnmatch import fnmatch
from typing import NamedTuple
from zlib import crc32

import numpy as np
from tqdm import tqdm

from benchmarks.case import OURS
from benchmarks.sweep_data import Data, draw_spec
from benchmarks.sweep_jobs import DELEGATED, JOBS
from benchmarks.timing import measure_min_time

SECONDS_PER_CONTENDER = 0.15
TARGET, DELEGATED_TARGET = 2, 1 / 1.1


class CaseResult(NamedTuple):
    case: str
    ours: float
    peers: dict[str, float]  # The first is scikit-learn, where it can do the job.
    target: float
    error: str | None

    def compute_min_ratio(self):
        return min(self.peers.values()) / self.ours

    def compute_first_ratio(self):
        return next(iter(self.peers.values())) / self.ours


def schedule_cases(names, count):
    """Pairs of a function and its case's number, in proportion to the functions' weights."""
    cases = [(name, number) for name in names for number in range(count)]
    return sorted(cases, key=lambda case: case[1] / JOBS[case[0]].weight)[:count]


def draw_case(seed, name, number, seconds):
    job, rng = JOBS[name], np.random.default_rng([seed, crc32(name.encode()), number])
    metric = str(rng.choice(job.metrics))
    for _ in range(100_000):
        if job.seconds(spec := draw_spec(rng, metric)) <= seconds:
            return Data(spec, rng)
    raise ValueError(f"No case of {name} fits in {seconds} seconds.")


def describe_case(name, number, spec):
    values = {field: getattr(spec, field) for field in JOBS[name].shown.split()}
    words = [f"{field}={value:,}" for field, value in values.items() if type(value) is int]
    words += ["skewed"] * values.get("skewed", False)
    words += [values[field] for field in ("dtype", "container", "metric") if field in values]
    words += [f"labels: {spec.label_form}"] * ("label_form" in values)
    return f"{name} #{number}: {', '.join(words)}"


def run_case(seed, name, number, seconds):
    data = draw_case(seed, name, number, seconds)
    target = DELEGATED_TARGET if data.spec.metric == DELEGATED else TARGET
    ours, peers, error, stage = np.nan, {}, None, OURS
    try:
        calls, check = JOBS[name].setup(name, data)
        calls[OURS]()  # Compiles.
        ours, answer = measure_min_time(calls.pop(OURS), SECONDS_PER_CONTENDER)
        answers = []
        for stage, call in calls.items():
            peers[stage], theirs = measure_min_time(call, SECONDS_PER_CONTENDER)
            answers.append(theirs)
        stage = "check"
        check(answer, answers[0])
    except Exception as exception:
        error = f"{stage}: {type(exception).__name__}: {' '.join(str(exception).split())[:300]}"
    return CaseResult(describe_case(name, number, data.spec), ours, peers, target, error)


def print_report(results):
    print("| Case | Ours, ms | Best peer | Speed-up | First peer | Speed-up |")
    print("|---|--:|---|--:|---|--:|")
    timed = sorted(
        (result for result in results if not result.error), key=CaseResult.compute_min_ratio
    )
    for result in timed:
        best = f"{min(result.peers, key=result.peers.get)} | {result.compute_min_ratio():,.2f}"
        first = f"{next(iter(result.peers))} | {result.compute_first_ratio():,.2f}"
        mark = " slow" * (result.compute_first_ratio() < result.target)
        print(f"| {result.case} | {result.ours * 1e3:,.3f} | {best} | {first}{mark} |")
    failures = [result for result in results if result.error]
    for result in failures:
        print(f"\nFAILED {result.case}\n    {result.error}")
    n_slow = sum(result.compute_first_ratio() < result.target for result in timed)
    print(f"\n{len(results)} cases: {len(failures)} failed, {n_slow} slow against the first peer.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=100, help="how many to draw")
    parser.add_argument("--only", nargs="+", default=["*"], help="names or patterns of functions")
    parser.add_argument("--seconds", type=float, default=1, help="a peer's rough limit for a call")
    options = parser.parse_args()
    names = [name for name in JOBS if any(fnmatch(name, pattern) for pattern in options.only)]
    if not names:
        parser.error(f"--only matches none of: {', '.join(JOBS)}")
    warnings.simplefilter("ignore")  # Random cases are often degenerate.
    cases = tqdm(schedule_cases(names, options.cases), disable=None, leave=False)
    results = [run_case(options.seed, *case, options.seconds) for case in cases]
    print_report(results)
    return int(any(result.error for result in results))


if __name__ == "__main__":
    sys.exit(main())
