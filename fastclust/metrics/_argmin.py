"""The nearest row of one array to each row of another."""

from typing import Any, Literal

from .._distances import get_metric_spec
from .._distances.argmin import find_argmin
from .._distances.factory import create_all_pairs_distances
from .._sklearn import get_sklearn_function
from .._typing import Array, MetricLike
from .._validation.conversion import report_nonfinite_columns
from .._validation.device_arrays import accept_device_arrays
from ._pairwise import prepare_for_sklearn


@accept_device_arrays
@report_nonfinite_columns
def pairwise_distances_argmin_min(
    X: Any,
    Y: Any,
    *,
    axis: int = 1,
    metric: MetricLike | Literal["p", "infinity"] = "euclidean",
    metric_kwargs: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> tuple[Array, Array]:
    """Find the nearest row of Y to each row of X, without holding the distance matrix.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples_X, n_features)
    Y : array-like or sparse matrix of shape (n_samples_Y, n_features)
    axis : {1, 0}
        0 swaps the roles of X and Y.
    metric, n_jobs
        As in `pairwise_distances`.
    metric_kwargs : dict, optional
        Options of the metric.

    Returns
    -------
    argmin : ndarray of shape (n_samples_X,)
        The first of any equally near rows. Undefined distances are skipped.
    distances : ndarray of shape (n_samples_X,)
        NaN, with index 0, only if all of a row's distances are undefined.

    Examples
    --------
    >>> from fastclust.metrics import pairwise_distances_argmin_min
    >>> pairwise_distances_argmin_min([[1e9 + 3]], [[1e9], [1e9 + 3]])
    (array([1]), array([0.]))
    """
    distances = None
    if axis in (0, 1) and Y is not None and isinstance(metric_kwargs, dict | None):
        queries, candidates = (X, Y) if axis else (Y, X)
        options = metric_kwargs or {}
        distances = create_all_pairs_distances(queries, candidates, metric, options, n_jobs)
    if distances is None:
        indices, minima = get_sklearn_function("pairwise_distances_argmin_min")(
            *prepare_for_sklearn(X, Y), axis=axis, metric=metric, metric_kwargs=metric_kwargs
        )
        return indices, minima
    indices, minima = find_argmin(distances, n_jobs)
    if (spec := get_metric_spec(metric)) and spec.argmin_keeps_float32:
        minima = minima.astype(distances.dtype, copy=False)
    return indices, minima


@accept_device_arrays
def pairwise_distances_argmin(
    X: Any,
    Y: Any,
    *,
    axis: int = 1,
    metric: MetricLike | Literal["p", "infinity"] = "euclidean",
    metric_kwargs: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Return the indices of `pairwise_distances_argmin_min`."""
    return pairwise_distances_argmin_min(
        X, Y, axis=axis, metric=metric, metric_kwargs=metric_kwargs, n_jobs=n_jobs
    )[0]
