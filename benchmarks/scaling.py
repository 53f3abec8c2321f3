"""Speed-up over one thread: measured up to the available cores, and modeled beyond them.

    python -m benchmarks.scaling [job name ...]

For the model, each job makes its schedule for the given number of threads, and runs it on one.
The recorded processor time of each block is then replayed in order on that many threads, with
the schedule's dependencies, the measured cost of starting a thread and of handing over a block,
and all time outside the blocks as serial. The model has unlimited memory bandwidth, and no
contention for the GIL within a block, which overstates the speed-up. It charges page faults to the
first block that writes a page, which understates it for a large result.
"""

import heapq
import sys
import threading
from contextlib import ExitStack
from time import perf_counter, process_time
from unittest.mock import patch

import numpy as np
from sklearn.datasets import make_blobs

import fastclust
from benchmarks.growth import FIXED
from fastclust._execution import threads
from fastclust._execution.limits import count_available_cores
from fastclust._resampling import local
from fastclust.fuzzy import _parallel
from fastclust.kernels._compiler.task_queue import ITERATION_LIMIT

THREAD_COUNTS = (2, 4, 8, 16, 32, 64)
REPEATS = 5
ATOMIC_HANDOFF_SECONDS = 3e-7  # Assumed: a few transfers of a cache line between cores.
# A title, the job, and (n, d, k).
JOBS = [
    ("Pairwise distances", lambda X, y: fastclust.pairwise_distances(X), (10_000, 50, 10)),
    ("Silhouette", fastclust.silhouette_score, (100_000, 16, 10)),
    (
        "Consensus",
        lambda X, y: fastclust.ConsensusClustering(range(2, 8), n_init=1, random_state=0).fit(X),
        (10_000, 20, 4),
    ),
    ("Calinski-Harabasz", fastclust.calinski_harabasz_score, (1_000_000, 32, 20)),
    ("FCM", lambda X, y: fastclust.FuzzyCMeans(10, **FIXED).fit(X), (100_000, 16, 10)),
    ("RFCM", lambda X, y: fastclust.RoughFuzzyCMeans(10, **FIXED).fit(X), (100_000, 16, 10)),
    (
        "FCM, defaults",
        lambda X, y: fastclust.FuzzyCMeans(10, random_state=0).fit(X),
        (100_000, 16, 10),
    ),
    (
        "RFCM, defaults",
        lambda X, y: fastclust.RoughFuzzyCMeans(10, random_state=0).fit(X),
        (100_000, 16, 10),
    ),
]


def time_call(call, clock=perf_counter):
    start = clock()
    _result = call()  # It is freed after the clock is read.
    return clock() - start


def measure_thread_start():
    def start_and_join():
        thread = threading.Thread(target=int)
        thread.start()
        thread.join()

    return min(time_call(start_and_join) for _ in range(200))


def measure_handoff():
    """The time in which one thread wakes another, which is how the GIL changes hands."""
    requests, replies = threading.Semaphore(0), threading.Semaphore(0)

    def reply():
        for _ in range(1000):
            requests.acquire()
            replies.release()

    def request():
        requests.release()
        replies.acquire()

    thread = threading.Thread(target=reply)
    thread.start()
    seconds = np.quantile([time_call(request) for _ in range(1000)], 0.25) / 2
    thread.join()
    return float(seconds)


def simulate_schedule(durations, start_times, handoff, get_dependencies=None):
    """The time at which blocks, taken in order and one handoff at a time, are all complete."""
    free_times, end_times, queue_time = sorted(start_times), [], 0.0
    for block, duration in enumerate(durations):
        dependencies = (
            [end_times[other] for other in get_dependencies(block)] if get_dependencies else []
        )
        queue_time = max(heapq.heappop(free_times), queue_time) + handoff
        end_times.append(max([queue_time, *dependencies]) + duration)
        heapq.heappush(free_times, end_times[-1])
    return max(end_times, default=0.0)


class ScheduleModel:
    """Serial replacements for the thread runners, and a clock that credits their parallelism."""

    def __init__(self, thread_start, handoff):
        self.thread_start = thread_start
        self.handoff = handoff
        self.min_intervals = {}
        self.reset_clock()

    def reset_clock(self):
        self.seconds = 0.0
        self.saved_seconds = 0.0
        self.read_count = 0
        self.pool_size = 1
        self.last_read = process_time()

    def read_clock(self):
        """Advance by the shortest time that this interval took in any repeat of the job."""
        interval = process_time() - self.last_read
        interval = min(interval, self.min_intervals.get(self.read_count, interval))
        self.min_intervals[self.read_count] = interval
        self.seconds += interval
        self.read_count += 1
        self.last_read = process_time()
        return self.seconds

    def list_start_times(self, thread_count):
        """The caller starts or wakes each worker, and then works too."""
        running_count = 1
        if threads._state.pool:
            running_count, self.pool_size = self.pool_size, max(self.pool_size, thread_count)
        costs = [
            self.handoff if worker < running_count else self.thread_start
            for worker in range(1, thread_count)
        ]
        return [*np.cumsum(costs), sum(costs)]

    def replace_durations(self, start, durations, seconds):
        """Count ``seconds`` from ``start`` in place of the blocks' serial ``durations``."""
        self.seconds = start + seconds
        self.saved_seconds += sum(durations) - seconds
        self.last_read = process_time()

    def run_blocks(self, task, count, n_jobs, *, get_dependencies=None, description=None):
        start, results, durations = self.read_clock(), [], []
        for block in range(count):
            block_start = self.read_clock()
            results.append(task(block))
            durations.append(self.read_clock() - block_start)
        thread_count = min(threads.get_thread_count(n_jobs), count)
        if thread_count > 1:
            start_times = self.list_start_times(thread_count)
            seconds = simulate_schedule(durations, start_times, self.handoff, get_dependencies)
            self.replace_durations(start, durations, seconds)
        return results

    def run_parallel_fit(self, rule, rows, history, max_iter, max_squared_shift, report_iteration):
        fit, run_tasks = _parallel.create_parallel_fit(
            rule, rows, history, max_iter, max_squared_shift
        )
        start, durations, is_finished = self.read_clock(), [], False
        call_seconds = min(time_call(lambda: run_tasks(0), process_time) for _ in range(20))
        while not is_finished:
            task_start = self.read_clock()
            is_finished = run_tasks(1)
            durations.append(max(self.read_clock() - task_start - call_seconds, 0))
        thread_count = min(threads.get_thread_count(rows.n_jobs), len(fit.totals))
        start_times = np.array(self.list_start_times(thread_count))
        seconds = 0.0
        for iteration in np.reshape(durations[:-1], (-1, fit.phase_starts[-1])):
            for phase in np.split(iteration, fit.phase_starts[1:-1]):
                free_times = np.maximum(start_times - seconds, 0)
                seconds += simulate_schedule(phase, free_times, ATOMIC_HANDOFF_SECONDS)
        self.replace_durations(start, durations, seconds + thread_count * self.handoff)
        yield
        return int(fit.counters[ITERATION_LIMIT]), bool(fit.is_converged[0])

    def compute_speedup(self, call):
        """Both times are of one run, so that drift in the machine's speed cancels."""
        originals = {
            "run_blocks": threads.run_blocks,
            "run_parallel_fit": _parallel.run_parallel_fit,
        }
        modules = [module for name, module in sys.modules.items() if name.startswith("fastclust")]
        self.min_intervals = {}
        with ExitStack() as stack, fastclust.config_context(threading="threads"):
            # Batches that adapt to the clock would differ between repeats.
            stack.enter_context(patch.object(local, "_BATCH_SECONDS", np.inf))
            for module in modules:
                for name, function in originals.items():
                    if vars(module).get(name) is function:
                        stack.enter_context(patch.object(module, name, getattr(self, name)))
            for _ in range(REPEATS):
                self.reset_clock()
                seconds = time_call(call, self.read_clock)
        return 1 + self.saved_seconds / seconds


def run_with_threads(function, call, thread_count):
    with fastclust.config_context(n_jobs=thread_count):
        return function(call)


def measure_job(call, thread_counts):
    """The least time with each number of threads, which alternate."""
    rounds = [
        [run_with_threads(time_call, call, count) for count in thread_counts]
        for _ in range(REPEATS)
    ]
    return np.min(rounds, axis=0)


def main():
    core_count = count_available_cores()
    model = ScheduleModel(measure_thread_start(), measure_handoff())
    measured_counts = [count for count in THREAD_COUNTS if count <= core_count]
    modeled_counts = [count for count in THREAD_COUNTS if count > core_count]
    print(
        f"{core_count} cores. The model's thread start takes {model.thread_start * 1e6:.0f} µs, "
        f"and its handoff {model.handoff * 1e6:.0f} µs.\n"
    )
    columns = [f"{count}, measured" for count in measured_counts]
    columns += [f"{count}, model" for count in modeled_counts]
    headings = " | ".join(columns)
    print(f"| Job | X | 1 thread, ms | {headings} |")
    print("|---|---|" + "--:|" * (1 + len(columns)))
    for title, job, (n, d, k) in JOBS:
        if sys.argv[1:] and title not in sys.argv[1:]:
            continue
        X, labels = make_blobs(n, d, centers=k, random_state=0)

        def call(job=job, X=X, labels=labels):
            return job(X, labels)

        call()  # Compiles, and imports the modules that the model patches.
        serial, *parallel = measure_job(call, [1, *measured_counts])
        speedups = [serial / seconds for seconds in parallel]
        speedups += [run_with_threads(model.compute_speedup, call, c) for c in modeled_counts]
        cells = " | ".join(f"{speedup:.1f}x" for speedup in speedups)
        print(f"| {title} | {n:,}×{d} | {serial * 1e3:,.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
