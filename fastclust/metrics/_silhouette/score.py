"""The exact silhouette, with scikit-learn's signatures."""

from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._config import config_context, get_setting
from ..._distances.cuda import can_score_on_device
from ..._distances.encoding import encode_samples
from ..._distances.metric_specs import is_precomputed
from ..._distances.samples import create_sample_distances
from ..._imports import import_dependency
from ..._typing import Array, MetricLike
from ..._validation.arrays import is_dask
from ..._validation.chunked import as_chunked_array
from ..._validation.conversion import report_nonfinite_columns
from ..._validation.device_arrays import accept_device_arrays
from ..._validation.labels import Partition, as_partition, check_cluster_count, select_included_rows
from ..._validation.parameters import make_parameter_error
from ..._validation.precomputed import check_square
from .dispatch import compute_silhouettes, select_silhouette_algorithm
from .sums import get_averaging_weights

type Average = Literal["micro", "macro"]

_DASK_MODULE = "fastclust.metrics._silhouette.dask_chunks"  # It imports Dask, which is optional.


def check_average(average: Any, function: str) -> None:
    if not (isinstance(average, str) and average in ("micro", "macro")):
        raise make_parameter_error("average", function, "a str among {'micro', 'macro'}", average)


def should_use_dask(X: Any) -> bool:
    """Whether `compute_included_silhouettes` may send X to a Dask scheduler."""
    return is_dask(X) or get_setting("client") is not None


def _compute_on_dask(
    X: Any, partition: Partition, metric: Any, options: dict[str, Any]
) -> tuple[Array, np.dtype[Any]] | None:
    compute_chunked = import_dependency(_DASK_MODULE).compute_chunked_silhouettes
    return compute_chunked(X, partition, metric, options)  # type: ignore[no-any-return]


def compute_included_silhouettes(
    X: Any, partition: Partition, metric: Any, options: dict[str, Any], n_jobs: int | None
) -> tuple[Array, np.dtype[Any]]:
    """The float64 silhouettes of the rows that are not left out, and scikit-learn's dtype."""
    if "working_memory" in options:
        options = dict(options)
        budget = options.pop("working_memory")
        with config_context(
            working_memory=get_setting("working_memory") if budget is None else budget
        ):
            return compute_included_silhouettes(X, partition, metric, options, n_jobs)
    check_cluster_count(partition)
    included, included_partition = select_included_rows(partition)
    if is_dask(X):
        if result := _compute_on_dask(X, partition, metric, options):
            return result
        X = import_dependency(_DASK_MODULE).load_rows(X)
    distances = create_sample_distances(
        X, included, included_partition.weights, metric, options, n_jobs
    )
    # Sending the data would cost more than a linear algorithm, or than reading a matrix.
    if not (
        get_setting("client") is None
        or is_precomputed(metric)
        or select_silhouette_algorithm(distances, len(included_partition.sizes))
    ) and (result := _compute_on_dask(X, partition, metric, options)):
        return result[0], distances.dtype
    return next(compute_silhouettes(distances, [included_partition], n_jobs)), distances.dtype


def average_silhouettes(values: Array, partition: Partition, average: str) -> float:
    """The score, from the values of a partition's included rows."""
    weights = get_averaging_weights(select_included_rows(partition)[1], average)
    return float(
        np.add.reduce(values) / len(values)
        if weights is None
        else np.average(values, None, weights)
    )


@accept_device_arrays
@report_nonfinite_columns
def silhouette_samples(
    X: Any,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    sample_weight: ArrayLike | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> Array:
    """Compute each sample's silhouette, without holding the distance matrix.

    It is ``(b - a) / max(a, b)``, where a is the mean distance to the rest of the sample's
    cluster and b is the least mean distance to another cluster. A singleton scores 0.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        The samples, or their distances if ``metric`` is "precomputed".
    labels : array-like of shape (n_samples,)
        Each sample's cluster, of any type.
    metric : str or callable
        "precomputed", or any that `pairwise_distances` takes.
    sample_weight : array-like of shape (n_samples,), optional
        How many times each row counts. A row that weighs under 1 is wholly left out of
        its own mean a.
    noise_label : object, optional
        Rows with this label are left out.
    n_jobs : int, optional
        Threads. The default is the ``n_jobs`` setting, else all available cores.
    **kwds
        Options of the metric.

    Returns
    -------
    ndarray of shape (n_samples,)
        NaN for rows that are left out, as noise or for their zero weight.

    Examples
    --------
    >>> from fastclust.metrics import silhouette_samples
    >>> silhouette_samples([[0], [1], [4], [5]], [0, 0, 2, 7]).round(3)
    array([0.75 , 0.667, 0.   , 0.   ])
    """
    X, metric, _ = encode_samples(X, metric)
    X = X if can_score_on_device(X, metric, kwds) else as_chunked_array(X).array
    partition = as_partition(labels, X.shape[0], sample_weight, noise_label)
    values, dtype = compute_included_silhouettes(X, partition, metric, kwds, n_jobs)
    if partition.n_included == X.shape[0]:
        return values.astype(dtype, copy=False)
    all_values = np.full(X.shape[0], np.nan, dtype)
    all_values[partition.codes >= 0] = values
    return all_values


@accept_device_arrays
@report_nonfinite_columns
def silhouette_score(
    X: Any,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    sample_weight: ArrayLike | None = None,
    noise_label: Any = None,
    average: Average = "micro",
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """Compute the mean of `silhouette_samples`. It runs from -1 to 1; higher is better.

    Parameters
    ----------
    X, labels, metric, sample_weight, noise_label, n_jobs, **kwds
        As in `silhouette_samples`.
    sample_size : int, optional
        Score only this many random rows, the ones that scikit-learn draws.
        `silhouette_estimate` is unbiased and gives an interval.
    random_state : int or RandomState, optional
        Seeds that draw.
    average : {"micro", "macro"}
        Whether each row or each cluster counts equally.

    Examples
    --------
    >>> from fastclust.metrics import silhouette_score
    >>> round(silhouette_score([[0], [1], [4], [5]], [0, 0, 1, 1]), 4)
    0.746
    """
    check_average(average, "silhouette_score")
    X, metric, _ = encode_samples(X, metric)
    X = X if can_score_on_device(X, metric, kwds) else as_chunked_array(X).array
    partition = as_partition(labels, X.shape[0], sample_weight, noise_label)
    if sample_size is not None:
        X, partition = _draw_sample(X, partition, is_precomputed(metric), sample_size, random_state)
    return average_silhouettes(
        compute_included_silhouettes(X, partition, metric, kwds, n_jobs)[0], partition, average
    )


def draw_sample_indices(n_samples: int, size: Any, random_state: Any) -> Array:
    """The rows that scikit-learn draws for ``sample_size=size``."""
    if not (isinstance(size, Integral) and int(size) >= 1):
        expected = "an int in the range [1, inf) or None"
        raise make_parameter_error("sample_size", "silhouette_score", expected, size)
    return np.asarray(
        import_dependency("sklearn.utils")
        .check_random_state(random_state)
        .permutation(n_samples)[: int(size)]
    )


def _draw_sample(
    X: Any, partition: Partition, precomputed: bool, size: Any, random_state: Any
) -> tuple[Any, Partition]:
    rows = draw_sample_indices(X.shape[0], size, random_state)
    weights = None if partition.weights is None else partition.weights[rows]
    if precomputed:
        check_square(X)
    sample_rows = X[np.ix_(rows, rows)] if precomputed else X[rows]
    sample = as_partition(partition.codes[rows], len(rows), weights, noise_label=-1)
    check_cluster_count(partition)
    try:
        check_cluster_count(sample)
    except ValueError as error:
        raise ValueError(
            f"{error}. sample_size={size} drew {len(sample.sizes)} of the {len(partition.sizes)} "
            "clusters: increase sample_size, or use silhouette_estimate."
        ) from None
    return sample_rows, sample
