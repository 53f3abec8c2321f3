"""Running all resamples of a job, locally or on a Dask cluster."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._config import get_setting
from .._execution.progress import Progress
from .._imports import import_dependency
from .._typing import Array
from ..cluster._base import PreparedData
from .job import ResamplingJob
from .local import label_resamples

FIRST_BATCH_SIZE = 25


def _make_label_function(
    data: PreparedData, job: ResamplingJob, n_jobs: int | None, progress: Progress
) -> Callable[..., Any]:
    if (client := get_setting("client")) is None:
        return partial(label_resamples, data, job, n_jobs=n_jobs, progress=progress)
    remote = import_dependency("fastclust._resampling.remote")  # It imports distributed.
    return remote.RemoteResamples(client, data, job, progress)  # type: ignore[no-any-return]


def run_resamples(
    data: PreparedData, job: ResamplingJob, n_jobs: int | None, progress: Progress
) -> Array:
    """Return the labels of every resample, shape (n_ks, n_resamples, n_samples)."""
    labels = job.allocate_labels(job.resample_count)
    _make_label_function(data, job, n_jobs, progress)(0, job.resample_count, out=labels)
    return labels


def resample_until_converged(
    data: PreparedData,
    job: ResamplingJob,
    compute_scores: Callable[[Array], Array],
    tol: float,
    n_jobs: int | None,
    progress: Progress,
) -> Array:
    """As `run_resamples`, but stop once no score of the labels changes by more than ``tol``.

    The resample count doubles each time, so a score's change approximates its error.
    """
    labels = job.allocate_labels(job.resample_count)
    label_range = _make_label_function(data, job, n_jobs, progress)
    start, previous_scores = 0, np.array(np.nan)
    while True:
        stop = min(max(2 * start, FIRST_BATCH_SIZE), job.resample_count)
        label_range(start, stop, out=labels[:, start:stop])
        if stop == job.resample_count:
            return labels
        scores = compute_scores(labels[:, :stop])
        if np.abs(scores - previous_scores).max() <= tol:
            return labels[:, :stop]
        start, previous_scores = stop, scores
