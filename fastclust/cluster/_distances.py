"""Distances as the built-in clusterers and `predict` take them."""

from typing import Any

import numpy as np

from .. import metrics
from .._config import force_cpu
from .._distances import get_metric_spec
from .._distances.metric_specs import allows_nan, is_correlation, is_plain_euclidean
from .._distances.preprocessing import rank_rows
from .._typing import Array
from .._validation.arrays import as_readonly_array, is_sparse


def check_euclidean_metric(metric: Any, algorithm: str) -> None:
    if not is_plain_euclidean(metric):
        raise ValueError(
            f"{algorithm} requires metric='euclidean'; got metric={metric!r}. "
            "For other metrics, use clusterer='pam' or a linkage."
        )


def find_constant_rows(X: Array) -> Array:
    """A mask of the rows that have no correlation with any other."""
    return np.asarray(X.min(axis=1) == X.max(axis=1))


def check_rows(X: Any, metric: Any, names: Array | None = None) -> None:
    """Raise for the first row whose distances are undefined under ``metric``."""
    if is_sparse(X):
        return  # The metric or the clusterer checks these.

    def check_mask(is_invalid: Array, description: str) -> None:
        if is_invalid.any():
            row = int(is_invalid.argmax())
            name = "" if names is None else f" ({names[row]})"
            raise ValueError(f"Row {row}{name} of X {description}.")

    with np.errstate(all="ignore"):
        has_finite_sum = np.isfinite(X.sum())
    if not has_finite_sum:
        if not allows_nan(metric):
            check_mask(np.isnan(X).any(axis=1), "contains NaN")
        check_mask(np.isinf(X).any(axis=1), "contains infinity")
    if is_correlation(metric):
        check_mask(find_constant_rows(X), "is constant, so it has no correlation")


def transform_to_ranks(X: Any, metric: Any) -> Any:
    """Rows as `compute_finite_distances` takes them."""
    spec = get_metric_spec(metric)
    return rank_rows(X, None) if spec and spec.ranks_rows and not is_sparse(X) else X


def _compute_correlation_distances(X: Array, Y: Array | None, n_jobs: int | None) -> Array:
    """A row can be constant in the features that one resample drew: it is uncorrelated."""
    x_varies = ~find_constant_rows(X)
    y_varies = x_varies if Y is None else ~find_constant_rows(Y)
    if x_varies.all() and y_varies.all():
        return metrics.pairwise_distances(X, Y, "correlation", n_jobs=n_jobs)
    D = np.ones((len(x_varies), len(y_varies)))
    if x_varies.any() and y_varies.any():
        D[np.ix_(x_varies, y_varies)] = metrics.pairwise_distances(
            X[x_varies], None if Y is None else Y[y_varies], "correlation", n_jobs=n_jobs
        )
    if Y is None:
        np.fill_diagonal(D, 0)
    return D


@force_cpu
def compute_finite_distances(
    X: Any, Y: Any, metric: Any, n_jobs: int | None, **options: Any
) -> Array:
    """Finite distances between `transform_to_ranks` rows; among those of X if Y is None."""
    if is_correlation(metric):
        return as_readonly_array(_compute_correlation_distances(X, Y, n_jobs))
    D = metrics.pairwise_distances(X, Y, metric, n_jobs=n_jobs, **options)
    if np.isfinite(largest := D.max()):
        return as_readonly_array(D)
    if largest == np.inf and D.dtype == X.dtype == np.float32:
        return compute_finite_distances(X.astype(np.float64), Y, metric, n_jobs, **options)
    raise ValueError(f"Some distances are NaN or infinite under metric={metric!r}.")
