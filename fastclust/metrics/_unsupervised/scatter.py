"""How the clusters of one partition are scattered: all that the trace scores need."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._execution.chunked import ChunkedArray
from ..._execution.threads import choose_block_size, run_blocks, run_ranges
from ..._typing import Array
from ..._validation.arrays import as_readonly_array, is_sparse
from ..._validation.labels import Partition
from ...kernels.arrays.labels import group_rows
from ...kernels.distances.sparse import CompressedArrays
from ...kernels.scores.checks import (
    MAX_NORM_TO_RADIUS,
    MIN_COORDINATE,
    are_distances_accurate,
    are_in_range,
    sum_excess_weights,
)
from ...kernels.scores.sparse_traces import compute_max_sparse_overlaps, compute_sparse_centroids
from ...kernels.scores.traces import (
    compute_max_overlaps,
)
from ...kernels.simd.panels import allocate_empty_panels, pack_panels
from .centroids import compute_radii, compute_scatter_traces, find_included_magnitude_range
from .extended_scatter import ExtendedScatter

# No product in the float64 kernels overflows or underflows for factors within 1e-50 to 1e50.
_MAX_SAFE_VALUE = 1e50
_MAX_SAFE_TRACE = 1e200
# Beyond this ratio of weights, one row may dominate a sparse centroid.
_MAX_WEIGHT_RATIO = 1e4
_COUNT_SCALE = 2.0**-64
_SPARSE_OVERHEAD = 1 << 14

type Value = float | Fraction


class Scatter(NamedTuple):
    """The traces, as fractions where float64 may not hold them.

    ``compute_overlaps()`` gives the Davies-Bouldin score over the pairs of distinct centroids, and
    whether any centroids coincide.
    """

    between: Value
    within: Value
    partition: Partition
    compute_overlaps: Callable[[], tuple[Value, bool]]

    def compute_log_within(self) -> float:
        numerator, denominator = self.within.as_integer_ratio()
        return math.log(numerator) - math.log(denominator) if numerator else -math.inf

    def compute_calinski_harabasz(self) -> Value:
        """The score, or its limit. Identical rows, which have no limit, score 0."""
        if self.within == 0:
            return math.inf if self.between else 0.0
        codes, sizes, weights, n_included = self.partition
        # The sample count is the sum of max(w, 1), scaled here so that it cannot overflow.
        degrees_of_freedom = (n_included - len(sizes)) * _COUNT_SCALE
        if weights is not None:
            degrees_of_freedom += sum_excess_weights(codes, weights, _COUNT_SCALE)
        factors = self.between, self.within, degrees_of_freedom, _COUNT_SCALE * (len(sizes) - 1)
        if isinstance(self.within, float):
            score = factors[0] / factors[1] * (factors[2] / factors[3])
            if _is_in_range(score, _MAX_SAFE_TRACE):
                return score
        between, within, numerator, denominator = map(Fraction, factors)
        return between / within * numerator / denominator

    def compute_davies_bouldin(self) -> Value:
        """The score, or its limit."""
        score, has_coincident_centroids = self.compute_overlaps()
        return math.inf if has_coincident_centroids else score


class _KernelScatter(NamedTuple):
    """The float64 kernels' results, which are None where rounding may have corrupted them.

    ``compute_overlaps()`` gives two rows with a column for each cluster: its worst Davies-Bouldin
    ratio, and the number of other centroids that coincide with its own.
    """

    between: float
    within: float
    compute_overlaps: Callable[[], Array | None]


def _is_in_range(value: float, limit: float) -> bool:
    return 1 / limit < value < limit


def _has_extreme_weights(partition: Partition) -> bool:
    if partition.weights is None:
        return False
    smallest = partition.weights.min(where=partition.codes >= 0, initial=1)
    return bool(smallest < 1 / _MAX_SAFE_VALUE)


def compute_scatter(X: ChunkedArray, partition: Partition) -> Scatter:
    """One pass over X, unless its squares overflow or underflow."""
    sizes = partition.sizes
    if not len(sizes):
        raise ValueError("No rows are left after removing noise_label and zero sample_weight.")
    is_extreme = None

    def has_extreme_input() -> bool:
        """Also raises for NaN and infinity."""
        nonlocal is_extreme
        if is_extreme is None:
            smallest, largest = find_included_magnitude_range(X, partition.codes)
            is_extreme = smallest < 1 / _MAX_SAFE_VALUE or largest > _MAX_SAFE_VALUE
        return is_extreme or _has_extreme_weights(partition)

    def measure_extended() -> Scatter:
        has_extreme_input()
        extended = ExtendedScatter(X, partition)
        return Scatter(
            extended.between, extended.within, partition, extended.compute_davies_bouldin
        )

    def compute_overlaps() -> tuple[Value, bool]:
        assert result is not None
        overlaps = result.compute_overlaps()
        if overlaps is not None:
            score = float(overlaps[0].sum()) / len(sizes)
            has_coincident_centroids = bool(np.count_nonzero(overlaps[1]))
            is_ordinary = _is_in_range(score, _MAX_SAFE_VALUE) and not has_coincident_centroids
            if is_ordinary or not has_extreme_input():
                return score, has_coincident_centroids
        return measure_extended().compute_overlaps()

    if partition.weights is not None and not are_in_range(sizes, _MAX_SAFE_VALUE):
        return measure_extended()
    measure_traces = (
        _compute_sparse_scatter
        if _should_stay_sparse(X.array, len(sizes))
        else _compute_dense_scatter
    )
    result = measure_traces(X, partition)
    if result is None:
        return measure_extended()
    is_ordinary = _is_in_range(result.within, _MAX_SAFE_TRACE) and (
        len(sizes) == 1 or _is_in_range(result.between, _MAX_SAFE_TRACE)
    )
    if is_ordinary or not has_extreme_input():
        return Scatter(result.between, result.within, partition, compute_overlaps)
    return measure_extended()


def _should_stay_sparse(X: Any, n_clusters: int) -> bool:
    """Whether dense centroids, and making a few rows dense at a time, would cost too much."""
    if not is_sparse(X):
        return False
    n_rows, n_features = X.shape
    # In the time of a dense entry, a stored one costs about 4 and a sparse row 16.
    is_very_sparse = n_rows * n_features > 4 * X.nnz + 16 * n_rows + _SPARSE_OVERHEAD
    return bool(is_very_sparse or n_clusters * n_features > X.nnz + 64 * _SPARSE_OVERHEAD)


def _compute_dense_scatter(X: ChunkedArray, partition: Partition) -> _KernelScatter:
    moments, between, within = compute_scatter_traces(X, partition)

    def compute_overlaps() -> Array | None:
        centroids = moments.compute_shifted_centroids()[0]
        radii = compute_radii(X, partition, moments)
        if not are_distances_accurate(centroids, radii):
            return None
        return _compute_dense_overlaps(centroids, radii, X.n_jobs)

    return _KernelScatter(between, within, compute_overlaps)


def _compute_dense_overlaps(centroids: Array, radii: Array, n_jobs: int | None) -> Array:
    n_clusters, n_features = centroids.shape
    panels = allocate_empty_panels(n_clusters, n_features, centroids.dtype)
    result = np.empty((2, n_clusters))
    pack_panels(centroids, panels, 0, len(panels))
    run_ranges(
        partial(
            compute_max_overlaps, centroids, as_readonly_array(panels), radii, result[0], result[1]
        ),
        n_clusters,
        n_clusters * (1 + 0.1 * n_features),
        n_jobs,
        multiple=panels.shape[2],
        description="Davies-Bouldin",
    )
    return result


def _compute_sparse_scatter(chunked: ChunkedArray, partition: Partition) -> _KernelScatter | None:
    X, n_jobs = chunked.array, chunked.n_jobs
    codes, sizes, weights, _ = partition
    n_clusters, n_features = len(sizes), X.shape[1]
    matrix = CompressedArrays(*map(as_readonly_array, (X.indptr, X.indices, X.data)))
    rows, starts = group_rows(codes, 0, n_clusters)
    has_wide_weights = False
    if weights is not None:
        included_weights = weights[rows]
        has_wide_weights = included_weights.max() > _MAX_WEIGHT_RATIO * included_weights.min()
        if has_wide_weights:  # The first value of a feature anchors its sum.
            is_light = included_weights * (2 * len(codes)) < sizes[codes[rows]]
            rows = rows[np.argsort(2 * codes[rows] + is_light, stable=True)]
    entries = np.add.reduceat(np.diff(X.indptr)[rows], starts[:-1], dtype=np.intp)
    block_indices = (entries.cumsum() - entries) // choose_block_size(X.nnz, 5)
    edges = [0, *(np.diff(block_indices).nonzero()[0] + 1), n_clusters]

    def create_positions() -> Array:
        return np.zeros(n_features, X.indices.dtype)

    def measure_block(block: int) -> tuple[CompressedArrays, float, Array]:
        first, last = edges[block : block + 2]
        capacity = np.minimum(entries[first:last], n_features).sum()
        arrays, within, radii = compute_sparse_centroids(
            matrix, rows, starts[first : last + 1], weights, create_positions(), capacity
        )
        return CompressedArrays(*arrays), within, radii

    def compute_overlaps() -> Array | None:
        if ((centroids.data != 0) & (np.abs(centroids.data) < MIN_COORDINATE)).any():
            return None
        result = np.empty((2, n_clusters))
        run_ranges(
            lambda *span: compute_max_sparse_overlaps(
                centroids, all_radii, create_positions(), result[0], result[1], *span
            ),
            n_clusters,
            3 * (len(centroids.data) + n_clusters),
            n_jobs,
            description="Davies-Bouldin",
        )
        return result

    results = run_blocks(measure_block, len(edges) - 1, n_jobs, description="Cluster sums")
    parts, within_traces, radii = zip(*results, strict=True)
    centroids, all_radii = _stack_rows(parts), np.concatenate(radii)
    if has_wide_weights:
        # A dominant row is nearer to the centroid than the centroid's rounding error.
        clusters = np.arange(n_clusters).repeat(np.diff(centroids.starts))
        is_rounded = np.abs(centroids.data) / MAX_NORM_TO_RADIUS > all_radii[clusters]
        if (np.diff(starts)[clusters[is_rounded]] > 1).any():
            return None
    # The between trace is the within trace of the weighted centroids as one cluster.
    single_cluster, capacity = np.array([0, n_clusters]), min(len(centroids.data), n_features)
    order = np.argsort(-sizes, stable=True)
    between = compute_sparse_centroids(
        centroids, order, single_cluster, sizes, create_positions(), capacity
    )
    return _KernelScatter(between[1], sum(within_traces), compute_overlaps)


def _stack_rows(parts: tuple[CompressedArrays, ...]) -> CompressedArrays:
    data = np.concatenate([part.data[: part.starts[-1]] for part in parts])
    indices = np.concatenate([part.indices[: part.starts[-1]] for part in parts])
    lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    starts = as_readonly_array(lengths.cumsum(), parts[0].starts.dtype)
    return CompressedArrays(starts, as_readonly_array(indices), as_readonly_array(data))
