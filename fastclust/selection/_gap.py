"""The gap statistic (Tibshirani, Walther and Hastie 2001, JRSS B 63, 411-423)."""

import math

import numpy as np

from .._execution.progress import Progress
from .._resampling.references import draw_uniform_references, find_extreme_rows
from .._typing import Array
from .._validation.chunked import as_chunked_array
from .._validation.labels import as_partition
from ..metrics._unsupervised.scatter import compute_scatter
from ._job import SelectionJob

MAX_REFERENCE_ROWS = 10_000
_SIGNIFICANCE_Z_SCORE = 3


def get_reference_row_count(n_samples: int, max_k: int) -> int:
    """How many rows each reference has."""
    return min(n_samples, max(MAX_REFERENCE_ROWS, 10 * max_k))


def compute_log_inertias(X: Array, labelings: Array, n_jobs: int | None) -> Array:
    """The log of each labeling's inertia per row."""
    rows = as_chunked_array(X, n_jobs)
    scatters = [compute_scatter(rows, as_partition(labels, X.shape[0])) for labels in labelings]
    return np.array([scatter.compute_log_within() - math.log(X.shape[0]) for scatter in scatters])


def compute_gap_scores(
    X: Array, labelings: Array, job: SelectionJob, n_references: int
) -> dict[str, Array]:
    """The columns ``gap`` and ``gap_error``, given the labels of X at each K.

    Extreme rows would stretch the references into a line. They are left out with the clusters
    that they form, and a K that merges them with other rows has no gap.
    """
    ks, is_merged = np.array(job.ks), np.zeros(len(job.ks), bool)
    if (is_extreme := find_extreme_rows(X)).any():
        for k_index, labels in enumerate(labelings):
            is_shared = np.isin(np.unique(labels[is_extreme]), labels[~is_extreme])
            ks[k_index] -= np.count_nonzero(~is_shared)
            is_merged[k_index] = is_shared.any()
        X, labelings = X[~is_extreme], labelings[:, ~is_extreme]
    size = get_reference_row_count(len(X), job.ks[-1])
    ks, columns = np.unique(np.minimum(ks, size), return_inverse=True)
    job = job._replace(ks=tuple(ks.tolist()))
    expected = []
    with Progress(n_references, "Gap references") as progress:
        for reference in draw_uniform_references(X, size, n_references, job.seed):
            log_inertias = compute_log_inertias(reference, job.fit_each_k(reference), job.n_jobs)
            expected.append(log_inertias[columns])
            progress.advance()
    with np.errstate(invalid="ignore"):  # With no variance in the references there is no gap.
        gap = np.mean(expected, axis=0) - compute_log_inertias(X, labelings, job.n_jobs)
        error = np.std(expected, axis=0) * math.sqrt(1 + 1 / n_references)
    if not is_merged.all():
        gap[is_merged] = error[is_merged] = np.nan
    return {"gap": gap, "gap_error": error}


def choose_gap_index(gap: Array, error: Array) -> int:
    """The first K that the next does not beat by one standard error, nor any by three.

    The first condition alone stops early among many separated clusters.
    """
    is_dominated = gap < np.maximum.accumulate((gap - _SIGNIFICANCE_Z_SCORE * error)[::-1])[::-1]
    is_dominated[:-1] |= gap[:-1] < (gap - error)[1:]
    return int(is_dominated.argmin())
