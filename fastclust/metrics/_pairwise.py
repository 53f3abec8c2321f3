"""Distance matrices, with scikit-learn's signatures."""

import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Literal

import numpy as np

from .._distances import get_metric_spec
from .._distances.factory import create_all_pairs_distances
from .._distances.matrix import compute_matrix
from .._execution.limits import get_working_memory_bytes
from .._sklearn import get_sklearn_function
from .._typing import Array, MetricLike
from .._validation.containers import is_instance_of
from .._validation.conversion import fill_missing, report_nonfinite_columns
from .._validation.device_arrays import accept_device_arrays, copy_to_host


def _fill_missing_values(X: Any) -> Any:
    X = copy_to_host(X)
    dtypes = X.dtypes if is_instance_of(X, "pandas", "DataFrame") else [getattr(X, "dtype", None)]
    if all(getattr(dtype, "kind", None) in ("m", "M") for dtype in dtypes):
        X = np.asanyarray(X)
    return fill_missing(X)


def prepare_for_sklearn(X: Any, Y: Any) -> tuple[Any, Any]:
    """X and Y with NaN for masked entries and NaT, which scikit-learn would read as numbers."""
    filled = _fill_missing_values(X)
    return filled, filled if Y is X else _fill_missing_values(Y)


def _compute_with_kernel(
    X: Any, Y: Any, metric: Any, options: dict[str, Any], n_jobs: int | None
) -> Array | None:
    distances = create_all_pairs_distances(X, Y, metric, options, n_jobs)
    return None if distances is None else compute_matrix(distances, 0, distances.shape[0], n_jobs)


@accept_device_arrays
@report_nonfinite_columns
def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: MetricLike = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool | Literal["allow-nan"] = True,
    **kwds: Any,
) -> Array:
    """Compute the distance from each row of X to each row of Y.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples_X, n_features)
    Y : array-like or sparse matrix of shape (n_samples_Y, n_features), optional
        X itself by default.
    metric : str or callable
        Any that scikit-learn takes. These have kernels: "euclidean", "sqeuclidean",
        "manhattan", "cosine", "correlation", "chebyshev", "minkowski", "seuclidean",
        "mahalanobis", "canberra", "braycurtis", "hamming", "jaccard", "haversine" and
        "nan_euclidean". So have three that scikit-learn lacks: "spearman", the correlation
        distance of each row's ranks; "nan_correlation", which skips missing values; and
        "gower", for data frames of mixed types, with the ranges of X and Y together.
    n_jobs : int, optional
        Threads. The default is the ``n_jobs`` setting, else all available cores.
    ensure_all_finite : bool or "allow-nan"
        Unless True, non-finite input is handed to scikit-learn.
    **kwds
        Options of the metric, such as ``p``, ``V`` or ``VI``.

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y)

    Examples
    --------
    >>> from fastclust.metrics import pairwise_distances
    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    try:
        is_valid = ensure_all_finite in (True, False, "allow-nan")
        distances = _compute_with_kernel(X, Y, metric, kwds, n_jobs) if is_valid else None
    except ValueError:
        spec = get_metric_spec(metric)
        if ensure_all_finite is True or (spec and not spec.is_in_sklearn):
            raise
        distances = None
    if distances is None:
        distances = get_sklearn_function("pairwise_distances")(
            *prepare_for_sklearn(X, Y),
            metric,
            n_jobs=n_jobs,
            ensure_all_finite=ensure_all_finite,
            **kwds,
        )
    return distances


@accept_device_arrays
@report_nonfinite_columns
def euclidean_distances(
    X: Any,
    Y: Any = None,
    *,
    Y_norm_squared: Any = None,
    squared: bool = False,
    X_norm_squared: Any = None,
    n_jobs: int | None = None,
) -> Array:
    """Compute Euclidean distances, or their squares, as in `pairwise_distances`.

    A call that gives ``X_norm_squared`` or ``Y_norm_squared`` is handed to scikit-learn.
    """
    norms = {"X_norm_squared": X_norm_squared, "Y_norm_squared": Y_norm_squared}
    given_norms = {name: value for name, value in norms.items() if value is not None}
    return _compute_named_metric("euclidean", X, Y, n_jobs, squared=squared, **given_norms)


@accept_device_arrays
@report_nonfinite_columns
def manhattan_distances(X: Any, Y: Any = None, *, n_jobs: int | None = None) -> Array:
    """Compute sums of absolute differences, as in `pairwise_distances`."""
    return _compute_named_metric("manhattan", X, Y, n_jobs)


@accept_device_arrays
@report_nonfinite_columns
def cosine_distances(X: Any, Y: Any = None, *, n_jobs: int | None = None) -> Array:
    """Compute 1 minus the cosine of each angle, as in `pairwise_distances`.

    A row of zeros is at distance 1 from every other row.
    """
    return _compute_named_metric("cosine", X, Y, n_jobs)


@accept_device_arrays
@report_nonfinite_columns
def haversine_distances(X: Any, Y: Any = None, *, n_jobs: int | None = None) -> Array:
    """Compute angles between rows of (latitude, longitude), all in radians."""
    return _compute_named_metric("haversine", X, Y, n_jobs)


@accept_device_arrays
def nan_euclidean_distances(
    X: Any,
    Y: Any = None,
    *,
    squared: bool = False,
    missing_values: float = math.nan,
    copy: bool = True,
    n_jobs: int | None = None,
) -> Array:
    """Compute Euclidean distances over the features that both rows have, scaled up to all.

    Rows that share no feature are at distance NaN. Input is never modified, whatever
    ``copy`` is.
    """
    options = {"squared": squared, "missing_values": missing_values, "copy": copy}
    return _compute_named_metric("nan_euclidean", X, Y, n_jobs, **options)


def _compute_named_metric(metric: str, X: Any, Y: Any, n_jobs: int | None, **options: Any) -> Array:
    distances = _compute_with_kernel(X, Y, metric, options, n_jobs)
    if distances is None:
        distances = get_sklearn_function(f"{metric}_distances")(
            *prepare_for_sklearn(X, Y), **options
        )
    return distances


def _check_reduced(reduced: Any, n_rows: int) -> None:
    parts = reduced if isinstance(reduced, tuple) else (reduced,)
    if any(isinstance(part, tuple) or not hasattr(part, "__iter__") for part in parts):
        raise TypeError(
            f"reduce_func returned {reduced!r}. Expected sequence(s) of length {n_rows}."
        )
    lengths = tuple(part.shape[0] if hasattr(part, "shape") else len(part) for part in parts)
    if set(lengths) - {n_rows}:
        raise ValueError(
            f"reduce_func returned object of length {lengths if parts is reduced else lengths[0]}. "
            f"Expected same length as input: {n_rows}."
        )


@accept_device_arrays
def pairwise_distances_chunked(
    X: Any,
    Y: Any = None,
    *,
    reduce_func: Callable[[Array, int], Any] | None = None,
    metric: MetricLike = "euclidean",
    n_jobs: int | None = None,
    working_memory: float | None = None,
    **kwds: Any,
) -> Iterator[Any]:
    """Yield the distance matrix a block of rows at a time.

    Parameters
    ----------
    X, Y, metric, n_jobs, **kwds
        As in `pairwise_distances`.
    reduce_func : callable, optional
        ``reduce_func(block, start)`` is yielded in place of each block. It returns None,
        or a sequence as long as the block, or a tuple of such sequences.
    working_memory : float, optional
        MiB for a block. The default is the ``working_memory`` setting.
    """
    budget: Any = get_working_memory_bytes() / 2**20 if working_memory is None else working_memory
    is_valid = isinstance(budget, Real) and float(budget) >= 0
    distances = create_all_pairs_distances(X, Y, metric, kwds, n_jobs) if is_valid else None
    if distances is None:
        yield from get_sklearn_function("pairwise_distances_chunked")(
            *prepare_for_sklearn(X, Y),
            reduce_func=reduce_func,
            metric=metric,
            n_jobs=n_jobs,
            working_memory=budget,
            **kwds,
        )
        return
    n_rows, n_columns = distances.shape
    block_rows = int(np.clip(budget * 2**20 // (8 * n_columns), 1, n_rows))
    for start in range(0, n_rows, block_rows):
        stop = min(start + block_rows, n_rows)
        block: Any = compute_matrix(distances, start, stop, n_jobs)
        if reduce_func is not None and (block := reduce_func(block, start)) is not None:
            _check_reduced(block, stop - start)
        yield block
