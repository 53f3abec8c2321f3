"""Indices of a fuzzy partition, given as memberships U of shape (n_samples, n_clusters)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from .. import metrics
from .._execution.threads import run_ranges
from .._typing import Array, MatrixLike, MetricLike
from .._validation.arrays import (
    as_floats,
    as_matrix,
    as_numeric,
    as_readonly_array,
    check_finite,
    check_lengths,
    find_finite_max_abs,
    get_float_dtype,
    is_native_float,
    read_row_block,
)
from .._validation.conversion import report_nonfinite_columns
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.cmeans.indices import (
    compute_fuzzy_objective,
    sum_memberships,
    sum_transposed_memberships,
)
from ._rows import estimate_row_cost
from ._scaling import MAX_FLOAT32_RANGE, select_exponent

_CACHE_BLOCK_SIZE = 1 << 15


def _sum_over_rows(U: Array, n_jobs: int | None, entropy: bool) -> float:
    is_native = is_native_float(U)
    if is_native and U.size <= _CACHE_BLOCK_SIZE and n_jobs is None and U.flags.c_contiguous:
        return sum_memberships(as_readonly_array(U), entropy)
    row_cost = 0.4 + U.shape[1] * (0.6 if entropy else 0.15)
    if is_native and U.flags.c_contiguous:
        U = as_readonly_array(U)

        def sum_range(start: int, stop: int) -> float:
            return sum_memberships(U[start:stop], entropy)

    elif is_native and U.flags.f_contiguous:
        transposed = as_readonly_array(U.T)

        def sum_range(start: int, stop: int) -> float:
            return sum_transposed_memberships(transposed, start, stop, entropy)

    else:
        dtype, height = get_float_dtype(U), ceil_div(_CACHE_BLOCK_SIZE, U.shape[1])
        row_cost += U.shape[1]

        def sum_range(start: int, stop: int) -> float:
            blocks = (slice(top, min(top + height, stop)) for top in range(start, stop, height))
            return sum(sum_memberships(read_row_block(U, rows, dtype), entropy) for rows in blocks)

    return sum(run_ranges(sum_range, len(U), row_cost, n_jobs, multiple=32))


def _average_over_rows(U: Array, n_jobs: int | None, *, entropy: bool) -> float:
    total = _sum_over_rows(U, n_jobs, entropy)
    if not math.isfinite(total):
        check_finite(U, "U")
        raise ValueError(
            "U must have shape (n_samples, n_clusters), with rows that are non-negative and "
            f"sum to 1. Got shape {U.shape}."
        )
    return max(0.0, total / len(U))


def _as_memberships(U: Any, n_jobs: int | None) -> Array:
    matrix: Array = as_matrix(U, "U")
    _average_over_rows(matrix, n_jobs, entropy=False)  # For its checks.
    return matrix


def partition_coefficient(U: ArrayLike, *, n_jobs: int | None = None) -> float:
    """The mean sum of squared memberships: 1 for a hard partition, 1 / c for a flat one.

    Parameters
    ----------
    U : array-like of shape (n_samples, n_clusters)
    n_jobs : int, optional

    Examples
    --------
    >>> from fastclust.fuzzy import partition_coefficient
    >>> partition_coefficient([[1, 0], [0.5, 0.5]])
    0.75
    """
    return _average_over_rows(as_numeric(U, "U"), n_jobs, entropy=False)


def partition_entropy(U: ArrayLike, *, n_jobs: int | None = None) -> float:
    """The mean entropy of the memberships: 0 for a hard partition, ln c for a flat one.

    Parameters
    ----------
    U : array-like of shape (n_samples, n_clusters)
    n_jobs : int, optional

    Examples
    --------
    >>> from fastclust.fuzzy import partition_entropy
    >>> round(partition_entropy([[0.5, 0.5]]), 4)
    0.6931
    """
    return _average_over_rows(as_numeric(U, "U"), n_jobs, entropy=True)


@report_nonfinite_columns
def xie_beni_score(
    X: ArrayLike, U: ArrayLike, centers: ArrayLike, m: float = 2, *, n_jobs: int | None = None
) -> float:
    """J over n times the least squared distance between two centers. Lower is better.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    U : array-like of shape (n_samples, n_clusters)
    centers : array-like of shape (n_clusters, n_features)
        At least two. If any coincide, the score is infinite.
    m : float, default=2
        The power of the memberships in J, at least 1. For a fitted model, pass its ``m_``.
    n_jobs : int, optional

    Examples
    --------
    >>> from fastclust.fuzzy import xie_beni_score
    >>> xie_beni_score([[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]], [[0.5], [4.5]])
    0.015625
    """
    arrays = as_numeric(X), _as_memberships(U, n_jobs), as_numeric(centers, "centers")
    return _compute_xie_beni(*arrays, m, n_jobs)


def _compute_xie_beni(X: Array, U: Array, centers: Array, m: float, n_jobs: int | None) -> float:
    check_lengths(len(X), len(U))
    if centers.shape != (U.shape[1], X.shape[1]) or len(centers) < 2:
        raise ValueError(
            f"centers must have at least two rows and the shape {(U.shape[1], X.shape[1])}, "
            f"to match U and X. Got {centers.shape}."
        )
    if not 1 <= m < math.inf:
        raise ValueError(f"m must be a number of at least 1. Got {m!r} instead.")
    dtype = get_float_dtype(X, U, centers)
    X, U, centers = (as_floats(array, dtype, n_jobs) for array in (X, U, centers))
    largest = max(find_finite_max_abs(X, n_jobs=n_jobs), find_finite_max_abs(centers, "centers"))
    distances = pdist(centers, "chebyshev")
    if distances.min() < largest / MAX_FLOAT32_RANGE:
        dtype = np.dtype(np.float64)
        X, U, centers = (as_floats(array, dtype, n_jobs) for array in (X, U, centers))
    if not distances.min():
        return math.inf
    exponent = select_exponent(largest, distances.min(), dtype)
    X, centers = (
        as_readonly_array(np.ldexp(X, -exponent)) if exponent else X,
        np.ldexp(centers, -exponent),
    )
    sums = run_ranges(
        lambda start, stop: compute_fuzzy_objective(
            X[start:stop], U[start:stop], centers, float(m)
        ),
        len(X),
        estimate_row_cost(X.shape[1], len(centers)),
        n_jobs,
    )
    separation = float(pdist(centers, "sqeuclidean").min())
    return math.fsum(sums) / len(X) / separation if separation else math.inf


@report_nonfinite_columns
def fuzzy_silhouette_score(
    X: MatrixLike, U: ArrayLike, *, metric: MetricLike = "euclidean", n_jobs: int | None = None
) -> float:
    """The mean silhouette, weighted by the margin between each row's two largest memberships.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    U : array-like of shape (n_samples, n_clusters)
    metric : str or callable, default="euclidean"
        As for `silhouette_samples`. R's ppclust uses "sqeuclidean".
    n_jobs : int, optional

    Examples
    --------
    >>> from fastclust.fuzzy import fuzzy_silhouette_score
    >>> U = [[1, 0], [0.5, 0.5], [0, 1], [0, 1]]
    >>> round(fuzzy_silhouette_score([[0], [1], [4], [5]], U), 4)
    0.7566
    """
    U = _as_memberships(U, n_jobs)
    silhouettes = metrics.silhouette_samples(X, U.argmax(axis=1), metric=metric, n_jobs=n_jobs)
    second, first = np.sort(U, axis=1)[:, -2:].T.astype(np.float64)
    if (first == second).all():
        raise ValueError("Every row of U is tied between two clusters, so none has any weight.")
    return float(np.average(silhouettes, weights=first - second))
