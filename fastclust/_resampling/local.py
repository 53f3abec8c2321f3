"""Clustering a range of resamples on this machine."""

import math
import threading
from collections.abc import Callable
from itertools import batched
from time import monotonic

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._execution.limits import get_working_memory_bytes
from .._execution.prange import run_workers
from .._execution.progress import Progress
from .._execution.steps import Steps, finish_steps, run_steps
from .._execution.threads import BLOCK_COST, THREAD_COST, get_thread_count
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..cluster._base import BatchKernel, Clusterer, PreparedData
from ..kernels.consensus.label_bits import UNSAMPLED
from .job import ResamplingJob

_MAX_CALL_NANOSECONDS = 100_000_000  # A longer fit runs in steps, so that Ctrl-C stops it.
_BATCH_SECONDS = 0.2
_MIN_JOBLIB_SECONDS = 4.0  # Of work. Starting joblib's workers takes one or two.
_TASKS_PER_WORKER = 16  # In one batch. Some joblib backends cannot return results one by one.


def label_resamples(
    data: PreparedData,
    job: ResamplingJob,
    start: int,
    stop: int,
    n_jobs: int | None = 1,
    progress: Progress | None = None,
    out: Array | None = None,
) -> Array:
    """Cluster resamples ``start:stop``. How a range is split never changes the result.

    Returns labels of shape (n_ks, stop - start, n_samples), including NOISE and UNSAMPLED.
    """
    labels = job.allocate_labels(stop - start) if out is None else out
    lock = threading.Lock()

    def advance(count: int) -> None:
        if progress:
            with lock:
                progress.advance(count)

    run = _run_in_joblib if job.clusterer.holds_gil else _run_in_threads
    run(data, job, start, labels, n_jobs, advance)
    return labels


def _scatter_labels(labels: Array, rows: Array, out: Array) -> None:
    """Store one resample's labels in ``out``, of shape (n_ks, n_samples)."""
    if (max_label := labels.max()) > np.iinfo(out.dtype).max:
        raise ValueError(f"The clusterer found {max_label + 1} clusters, more than K.")
    out[:] = UNSAMPLED
    for target, source in zip(out, labels, strict=True):
        target[rows] = source


def _run_in_threads(
    data: PreparedData,
    job: ResamplingJob,
    start: int,
    out: Array,
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> None:
    count, cost = out.shape[1], job.clusterer.estimate_cost(data, job.fit_shape)
    thread_count = min(
        get_thread_count(n_jobs), count, 1 + get_working_memory_bytes() // cost.memory_bytes
    )
    kernel = None if job.resampler.samples_features else job.clusterer.get_batch_kernel(data)
    if kernel and cost.nanoseconds <= _MAX_CALL_NANOSECONDS:
        thread_count = min(thread_count, 1 + int(count * cost.nanoseconds / THREAD_COST))
        size = math.ceil(BLOCK_COST / cost.nanoseconds)
        _run_batch_kernel(kernel, data.values, job, start, out, thread_count, size, advance)
        return
    fit_n_jobs: int | None = 1
    if cost.uninterruptible_nanoseconds > _MAX_CALL_NANOSECONDS:
        thread_count, fit_n_jobs = 1, n_jobs  # Only the calling thread receives Ctrl-C.

    def fit_resample(offset: int) -> Steps[None]:
        rows, features, seed = job.resampler.draw_resample(start + offset)
        labels = yield from job.clusterer.fit_rows(data, rows, features, job.ks, seed, fit_n_jobs)
        _scatter_labels(labels, rows, out[:, offset])
        advance(1)

    run_steps(fit_resample, count, thread_count)


def _run_batch_kernel(
    kernel: BatchKernel,
    values: Array,
    job: ResamplingJob,
    start: int,
    out: Array,
    thread_count: int,
    size: int,
    advance: Callable[[int], None],
) -> None:
    """Call the kernel on ``size`` resamples per thread, adapting that to _BATCH_SECONDS."""
    ks, offset = as_readonly_array(job.ks, np.intp), 0
    while offset < out.shape[1]:
        start_time = monotonic()
        count = min(size * thread_count, out.shape[1] - offset)
        bounds = start + offset, start + offset + count
        batch = np.full((len(ks), count, out.shape[2]), UNSAMPLED, out.dtype)
        rows, offsets = job.resampler.draw_row_batch(*bounds, thread_count)
        seeds = job.resampler.get_clusterer_seeds(*bounds)
        arguments = values, rows, offsets, seeds, ks, kernel.parameter, batch
        run_workers(kernel.function, thread_count, *arguments, workers_per_thread=min(size, 8))
        out[:, offset : offset + count] = batch
        offset += count
        advance(count)
        size = math.ceil(size * min(4, _BATCH_SECONDS / (monotonic() - start_time + 1e-6)))


def _fit_resample(
    clusterer: Clusterer,
    data: PreparedData,
    ks: tuple[int, ...],
    rows: Array,
    features: Array | None,
    seed: int,
) -> Array:
    return finish_steps(clusterer.fit_rows(data, rows, features, ks, seed, 1))


def _run_in_joblib(
    data: PreparedData,
    job: ResamplingJob,
    start: int,
    out: Array,
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> None:
    """Time the first resample, and start workers only if the rest would take long."""

    def run_range(offsets: range, worker_count: int) -> None:
        batch_size = _TASKS_PER_WORKER * worker_count if worker_count > 1 else 1
        with Parallel(worker_count) as parallel:
            for batch in batched(offsets, batch_size, strict=False):
                draws = [job.resampler.draw_resample(start + offset) for offset in batch]
                results = parallel(
                    delayed(_fit_resample)(job.clusterer, data, job.ks, *draw) for draw in draws
                )
                for offset, (rows, _, _), labels in zip(batch, draws, results, strict=True):
                    _scatter_labels(labels, rows, out[:, offset])
                advance(len(batch))

    start_time, remaining = monotonic(), range(1, out.shape[1])
    run_range(range(1), 1)
    is_long = (monotonic() - start_time) * len(remaining) > _MIN_JOBLIB_SECONDS
    run_range(remaining, get_thread_count(n_jobs) if is_long else 1)
