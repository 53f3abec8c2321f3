"""Sums of squared Euclidean and cosine distances in O(n k d), from cluster centroids.

The mean squared distance to a cluster is that to its centroid plus the cluster's variance.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._distances import DenseDistances
from ..._distances.base import ALL_ROWS
from ..._distances.sparse import SparseDistances
from ..._execution.threads import run_ranges
from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ..._validation.chunked import as_chunked_array
from ..._validation.labels import Partition
from ...kernels.distances.metrics import SquaredEuclidean
from ...kernels.distances.sparse import add_to_centroids, fill_products
from ...kernels.scores.row_blocks import sum_row_block
from .._unsupervised.centroids import ClusterMoments, compute_moments
from .row_blocks import make_row_block_sums_function
from .sums import DistanceSums, create_accumulator, get_accumulated_sums, get_row_weights

_BLOCK_ENTRIES = 1 << 16
# Under this, one minus a dot product has lost a third of its digits.
_MIN_SAFE_DISTANCE = 1e-5


class Centroids(NamedTuple):
    """``points`` are the centroids less ``origin``."""

    points: Array
    origin: Array
    variances: Array
    sizes: Array


def compute_centroids(Y: Any, partition: Partition, n_jobs: int | None) -> Centroids:
    """Y is an array or a Dask array."""
    moments = compute_moments(as_chunked_array(Y, n_jobs), partition, recenter=True)
    return create_centroids(moments, partition.sizes)


def create_centroids(moments: ClusterMoments, sizes: Array) -> Centroids:
    offsets = moments.offsets
    variances = np.maximum(moments.squares / sizes - np.einsum("ij,ij->i", offsets, offsets), 0)
    return Centroids(*moments.compute_shifted_centroids(), variances, sizes)


def _reduce_means(
    compute_means: Any, cost: float, codes: Array, sizes: Array, n_jobs: int | None
) -> DistanceSums:
    """Reduce ``compute_means(start, stop)``, the mean distances from those rows to each cluster."""
    accumulator = create_accumulator(codes, sizes)
    clusters = as_readonly_array(np.arange(len(sizes)))
    height = max(int(_BLOCK_ENTRIES / cost) // 8, 8) * 8

    def reduce_rows(start: int, stop: int) -> None:
        for top in range(start, stop, height):
            block = as_readonly_array(compute_means(top, min(top + height, stop)))
            sum_row_block(block, top, clusters, sizes, (0, len(sizes)), accumulator)

    run_ranges(reduce_rows, len(codes), cost, n_jobs, multiple=8, description="Silhouette")
    return get_accumulated_sums(accumulator)


def compute_centroid_sums(
    X: Array, codes: Array, centroids: Centroids, factor: float, n_jobs: int | None
) -> DistanceSums:
    """Sums of squared distances, times ``factor``."""
    points, origin, variances, sizes = centroids

    def compute_means(start: int, stop: int) -> Array:
        distances = DenseDistances(
            SquaredEuclidean(), X[start:stop] - origin, points, dtype=points.dtype
        )
        block = distances.make_block_function(ALL_ROWS)(ALL_ROWS)
        block += variances
        return block

    cost = X.shape[1] + (len(sizes) + 8) * (2 + X.shape[1] / 16)
    own, nearest = _reduce_means(compute_means, cost, codes, as_readonly_array(sizes), n_jobs)
    return DistanceSums(own * factor, nearest * factor)


def iterate_centroid_sums(
    distances: DenseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[DistanceSums]:
    factor = distances.spec.centroid_factor
    assert factor is not None
    for partition in partitions:
        centroids = compute_centroids(distances.Y, partition, n_jobs)
        yield compute_centroid_sums(distances.X, partition.codes, centroids, factor, n_jobs)


def iterate_sparse_cosine_sums(
    distances: SparseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[DistanceSums]:
    for partition in partitions:
        yield _compute_sparse_cosine_sums(distances, partition, n_jobs)


def _compute_sparse_cosine_sums(
    distances: SparseDistances, partition: Partition, n_jobs: int | None
) -> DistanceSums:
    codes, sizes, X = partition.codes, partition.sizes, distances.arrays
    centroids = np.zeros((distances.X.shape[1], len(sizes)))
    add_to_centroids(X, codes, get_row_weights(partition) / sizes[codes], centroids)

    def compute_means(start: int, stop: int) -> Array:
        block = np.empty((stop - start, len(sizes)))
        fill_products(X, start, centroids, block)
        return np.maximum(1 - block, 0)

    cost = (len(sizes) + 8) * (2 + distances.X.nnz / len(codes) / 4)
    own, nearest = _reduce_means(compute_means, cost, codes, sizes, n_jobs)
    inaccurate_rows = np.flatnonzero(np.maximum(own / sizes[codes], nearest) < _MIN_SAFE_DISTANCE)
    if len(inaccurate_rows):
        own[inaccurate_rows], nearest[inaccurate_rows] = make_row_block_sums_function(
            distances, partition, n_jobs
        )(inaccurate_rows, codes[inaccurate_rows])
    return DistanceSums(own, nearest)
