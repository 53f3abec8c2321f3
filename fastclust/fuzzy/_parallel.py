"""The fit of one start on in-memory rows, with all threads in the kernels of `cmeans.parallel`."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from .._execution.chunked import MAX_PENDING_RESULTS, ChunkedArray, choose_chunk_size
from .._execution.steps import Steps, run_steps
from .._execution.threads import BLOCK_COST, get_thread_count
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels._compiler.task_queue import COMPLETED_TASKS, ITERATION_LIMIT, create_counters
from ..kernels.cmeans.iteration import CenterHistory, MarginRule, Rule
from ..kernels.cmeans.parallel import (
    COLLECT_MARGINS,
    FIND_THRESHOLDS,
    MERGE_BINS,
    RANK,
    SUM_ROWS,
    UPDATE_CENTERS,
    MarginBuffers,
    SharedFit,
    run_margin_tasks,
    run_sum_tasks,
)
from ..kernels.cmeans.sums import allocate_ranks
from ..kernels.cmeans.thresholds import ADAPTIVE
from ._passes import select_bin_count
from ._rows import as_kernel_weights, estimate_row_cost

_MIN_BLOCK_COST = 20_000  # Nanoseconds. Claiming a task and allocating its buffers take 1,000.


def can_fit_in_parallel(rows: ChunkedArray) -> bool:
    """False if totals for every chunk would take too much memory. Such chunks are long anyway."""
    return rows.is_local and rows.chunk_count <= MAX_PENDING_RESULTS


def _count_tasks(rule: Rule, block_count: int, n_clusters: int) -> list[int]:
    """The number of tasks in each phase of an iteration."""
    counts = [0] * UPDATE_CENTERS + [1]
    counts[SUM_ROWS] = block_count
    if isinstance(rule, MarginRule):
        counts[RANK] = block_count
        if rule.threshold < 0 and n_clusters > 1:
            counts[MERGE_BINS] = counts[FIND_THRESHOLDS] = n_clusters
            if rule.threshold == ADAPTIVE:
                counts[COLLECT_MARGINS] = block_count
    return counts


def _allocate_margin_buffers(
    rule: MarginRule, rows: ChunkedArray, fit: SharedFit, n_clusters: int
) -> MarginBuffers:
    block_count = len(fit.totals)
    bin_count = n_clusters * select_bin_count(rule, fit.block_size, n_clusters)
    rank_shape = allocate_ranks(rows.array[: fit.block_size]).shape
    return MarginBuffers(
        np.empty((block_count, *rank_shape), rows.dtype),
        np.empty((block_count + 1, bin_count, 4)),
        np.empty(bin_count, np.intp),
        np.empty((block_count, fit.block_size if rule.threshold == ADAPTIVE else 0, 2)),
        np.empty((block_count, n_clusters), np.intp),
        np.full(n_clusters, rule.threshold if n_clusters > 1 else 0.0),
    )


def create_parallel_fit(
    rule: Rule, rows: ChunkedArray, history: CenterHistory, max_iter: int, max_squared_shift: float
) -> tuple[SharedFit, Callable[[int], bool]]:
    """The shared state, and a function that runs up to a given number of its tasks."""
    (n_samples, n_features), n_clusters = rows.shape, len(history.centers)
    row_cost = estimate_row_cost(n_features, n_clusters)
    block_size = choose_chunk_size(n_samples, row_cost, _MIN_BLOCK_COST)
    block_count = ceil_div(n_samples, block_size)
    fit = SharedFit(
        create_counters(max_iter),
        np.cumsum([0, *_count_tasks(rule, block_count, n_clusters)]),
        block_size,
        np.empty((block_count, 2 * n_clusters + 1, n_features + 2)),
        max_squared_shift,
        np.zeros(1, np.bool_),
    )
    args = rule, rows.array, as_kernel_weights(rows.weights), history, fit
    if isinstance(rule, MarginRule):
        buffers = _allocate_margin_buffers(rule, rows, fit, n_clusters)
        return fit, partial(run_margin_tasks, *args, buffers)
    return fit, partial(run_sum_tasks, *args)


def run_parallel_fit(
    rule: Rule,
    rows: ChunkedArray,
    history: CenterHistory,
    max_iter: int,
    max_squared_shift: float,
    report_iteration: Callable[[int], None],
) -> Steps[tuple[int, bool]]:
    """Return the number of iterations, and whether they converged."""
    fit, run_tasks = create_parallel_fit(rule, rows, history, max_iter, max_squared_shift)
    block_cost = fit.block_size * estimate_row_cost(rows.shape[1], len(history.centers))
    max_tasks = 1 + int(BLOCK_COST / block_cost)
    caller = threading.get_ident()

    def run_worker(_: int) -> Steps[None]:
        while not run_tasks(max_tasks):
            if threading.get_ident() == caller:
                report_iteration(int(fit.counters[COMPLETED_TASKS] // fit.phase_starts[-1]))
            yield

    thread_count = min(get_thread_count(rows.n_jobs), len(fit.totals))
    if thread_count == 1:
        yield from run_worker(0)
    else:
        run_tasks(0)  # Compiles on this thread, where Ctrl-C is received.
        run_steps(run_worker, thread_count, thread_count)
    return int(fit.counters[ITERATION_LIMIT]), bool(fit.is_converged[0])
