"""The silhouette of very many rows, to a stated precision.

Every row gets a cheap *proxy* value, against a few reference rows from each cluster. Random
rows are then scored exactly, against all rows, to measure the proxy's mean error. Whatever
the references are, the sum of the two means is unbiased.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._distances import PairwiseDistances
from ..._distances.cuda import move_to_selected_device
from ..._distances.encoding import encode_samples
from ..._distances.samples import create_sample_distances
from ..._imports import import_dependency
from ..._typing import Array, MetricLike
from ..._validation.arrays import as_readonly_array
from ..._validation.chunked import as_in_memory_matrix
from ..._validation.conversion import report_nonfinite_columns
from ..._validation.device_arrays import accept_device_arrays
from ..._validation.labels import Partition, as_partition, check_cluster_count, select_included_rows
from ..._validation.parameters import make_parameter_error
from ...kernels.arrays.labels import group_rows
from .dispatch import (
    compute_row_silhouettes,
    compute_silhouettes,
    make_sample_sums_function,
    make_sums_function,
    select_silhouette_algorithm,
    subtract_self_distances,
)
from .score import Average, average_silhouettes, check_average
from .sums import (
    DistanceSums,
    SumsFunction,
    compute_silhouette_values,
    compute_within_means,
    get_averaging_weights,
    get_row_weights,
)
from .weights import scale_weights

_REFERENCE_COUNT = 256
_MIN_REFERENCES_PER_CLUSTER = 8
_STRATUM_COUNT = 32
_MIN_ROUNDS = 16  # Fewer draws per stratum underrate a skewed error.


class SilhouetteEstimate(NamedTuple):
    score: float
    low: float
    high: float


def _find_rows_at(order: Array, cumulative: Array, positions: Array) -> Array:
    """The rows at some positions along their cumulative weight."""
    return np.asarray(order.take(cumulative.searchsorted(positions, "right"), mode="clip"))


def _draw_references(partition: Partition, order: Array, quota: int, rng: Any) -> Partition:
    """About ``quota`` rows of each cluster, weighted to stand for all of it."""
    sizes, weights = partition.sizes, get_row_weights(partition)
    steps = (np.arange(quota) + rng.random((len(sizes), quota))) / quota
    # Each cluster spans 1, so that a heavy one does not absorb the weights of a light one.
    positions = np.arange(len(sizes))[:, None] + steps
    rows = _find_rows_at(
        order, (weights / sizes[partition.codes])[order].cumsum(), positions.ravel()
    )
    in_small_cluster = np.bincount(partition.codes)[partition.codes] <= quota
    counts = np.where(in_small_cluster, weights, np.bincount(rows, minlength=len(order)))
    totals = np.bincount(partition.codes, counts)
    codes = as_readonly_array(np.where(counts > 0, partition.codes, -1))
    scaled = as_readonly_array(counts * (sizes / totals)[partition.codes])
    return Partition(codes, sizes, scaled, int(np.count_nonzero(counts)))


def _estimate_score(
    distances: PairwiseDistances,
    partition: Partition,
    average: str,
    tol: float,
    confidence: float,
    rng: Any,
    n_jobs: int | None,
) -> SilhouetteEstimate | None:
    """None if the exact score would cost about as much."""
    scaled = scale_weights(partition)
    codes, sizes, weights, n_rows = scaled
    quota = max(_REFERENCE_COUNT // len(sizes), _MIN_REFERENCES_PER_CLUSTER)
    # m draws miss rows that hold this / m of the weight with probability 1 - confidence. The
    # variance does not show such rows, so the interval allows them an error of 1 each.
    missed_count = -math.log1p(-confidence)
    rounds = max(_MIN_ROUNDS, math.ceil(min(1.1 * missed_count / tol, n_rows) / _STRATUM_COUNT))
    if (
        select_silhouette_algorithm(distances, len(sizes))
        or 4 * (quota * len(sizes) + rounds * _STRATUM_COUNT) > n_rows
    ):
        return None

    def compute_sums(compute_row_sums: SumsFunction, rows: Array) -> DistanceSums:
        zero_rows = None if distances.zero_rows is None else distances.zero_rows[rows]
        own_weights = None if weights is None else weights[rows]
        return subtract_self_distances(compute_row_sums(rows, codes[rows]), zero_rows, own_weights)

    order = group_rows(codes, 0, len(sizes))[0]
    references = _draw_references(scaled, order, quota, rng)
    sums = compute_sums(make_sums_function(distances, references, n_jobs), np.arange(n_rows))
    within = compute_within_means(sums, sizes[codes], weights)
    proxy = compute_silhouette_values(within, sums.nearest, distances.resolution)
    proxy_score = average_silhouettes(proxy, partition, average)
    sample_size = rounds * _STRATUM_COUNT
    compute_exact_sums = make_sample_sums_function(distances, scaled, sample_size, n_jobs)
    # Strata of equal weight follow the clusters, and a row's chance follows its weight.
    row_weights = get_averaging_weights(partition, average)
    cumulative = np.arange(1.0, n_rows + 1) if row_weights is None else row_weights[order].cumsum()
    errors = np.empty((0, _STRATUM_COUNT))
    while 2 * rounds * _STRATUM_COUNT < n_rows:
        steps = (
            np.arange(_STRATUM_COUNT) + rng.random((rounds - len(errors), _STRATUM_COUNT))
        ) / _STRATUM_COUNT
        rows = _find_rows_at(order, cumulative, steps.ravel() * cumulative[-1])
        values = compute_row_silhouettes(
            distances, scaled, rows, compute_sums(compute_exact_sums, rows), n_jobs
        )
        errors = np.vstack([errors, (values - proxy[rows]).reshape(steps.shape)])
        variances = errors.var(axis=0, ddof=1)
        total = variances.sum()
        # Satterthwaite's degrees of freedom, which are few if one stratum dominates.
        degrees_of_freedom = (rounds - 1) / ((variances / total) ** 2).sum() if total else 1
        half_width = (
            import_dependency("scipy.special").stdtrit(degrees_of_freedom, (1 + confidence) / 2)
            * math.sqrt(total / rounds)
            / _STRATUM_COUNT
        )
        half_width = math.hypot(half_width, missed_count / errors.size)
        if half_width < tol:
            score = proxy_score + errors.mean()
            return SilhouetteEstimate(
                *np.clip([score, score - half_width, score + half_width], -1, 1).tolist()
            )
        rounds = math.ceil(rounds * min(1.2 * (half_width / tol) ** 2, 8))
    return None


@accept_device_arrays
@report_nonfinite_columns
def silhouette_estimate(
    X: Any,
    labels: ArrayLike,
    *,
    tol: float = 0.005,
    confidence: float = 0.95,
    metric: MetricLike = "euclidean",
    sample_weight: ArrayLike | None = None,
    noise_label: Any = None,
    average: Average = "micro",
    random_state: Any = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> SilhouetteEstimate:
    """Estimate `silhouette_score` in time linear in the number of rows.

    Unlike ``sample_size``, this is unbiased and keeps small clusters.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels, metric, sample_weight, noise_label, average, n_jobs, **kwds
        As in `silhouette_score`.
    tol : float
        Rows are drawn until the interval's half-width is under this.
    confidence : float
        The probability that the interval holds the exact score. It is higher on most data,
        because the interval allows for rare rows that no draw reached.
    random_state : int or RandomState, optional

    Returns
    -------
    score, low, high : float
        All three are the exact score where that is about as cheap.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastclust.metrics import silhouette_estimate
    >>> score, low, high = silhouette_estimate(*make_blobs(20_000, random_state=0))
    >>> high - low < 0.01
    True
    """
    check_average(average, "silhouette_estimate")
    for name, value, limit in (("tol", tol, math.inf), ("confidence", confidence, 1)):
        if not (isinstance(value, Real) and 0 < value < limit):
            expected = f"a float in the range (0, {limit})"
            raise make_parameter_error(name, "silhouette_estimate", expected, value)
    X, metric, _ = encode_samples(X, metric)
    X = as_in_memory_matrix(X, "silhouette_estimate")
    rng = import_dependency("sklearn.utils").check_random_state(random_state)
    partition = as_partition(labels, X.shape[0], sample_weight, noise_label)
    check_cluster_count(partition)
    included, partition = select_included_rows(partition)
    distances = create_sample_distances(X, included, partition.weights, metric, kwds, n_jobs)
    distances = move_to_selected_device(distances)
    if estimate := _estimate_score(distances, partition, average, tol, confidence, rng, n_jobs):
        return estimate
    score = average_silhouettes(
        next(compute_silhouettes(distances, [partition], n_jobs)), partition, average
    )
    return SilhouetteEstimate(score, score, score)
