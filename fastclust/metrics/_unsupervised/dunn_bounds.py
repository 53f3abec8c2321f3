"""Bounds that limit the Dunn index of Euclidean rows to the few pairs that can decide it.

Two rows of one cluster are no farther apart than the sum of their distances to its center.
Rows of two clusters are at least as far apart as the sum of their *margins*: their signed
distances from the hyperplane that bisects the two centers.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ..._distances import DenseDistances
from ..._distances.base import ALL_ROWS
from ..._execution.threads import run_blocks
from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ..._validation.labels import Partition
from ...kernels.arrays.labels import group_rows
from ...kernels.distances.metrics import SquaredEuclidean
from .._silhouette.centroids import Centroids, compute_centroids

_PROBE_SIZE = 128
_CHUNK_VALUES = 1 << 17
_MIN_GROUP_ROWS = 512
# Clusters overlap too much to prune if the variance between them is under this part of their own.
_MIN_VARIANCE_RATIO = 0.05
# Planning takes about as long as this many distances, per call and per cluster.
_CALL_PAIRS, _CLUSTER_PAIRS = 1_500_000, 150_000


def should_prune(X: Array, partitions: Sequence[Partition]) -> bool:
    """Whether the bounds cost little beside all pairs, even if they exclude nothing."""
    counts = [len(partition.sizes) for partition in partitions]
    overhead = (_CALL_PAIRS * len(counts) + _CLUSTER_PAIRS * sum(counts)) * 32 / (X.shape[1] + 16)
    overhead += len(X) * (10 * sum(counts) + 100 * len(counts))
    # The table of cluster pairs must also take memory linear in the number of rows.
    fits = max(counts) ** 2 < 16 * len(X)
    return fits and len(X) > 2 * _PROBE_SIZE and len(X) ** 2 > 4 * overhead


def _compute_row_bounds(
    X: Array, partition: Partition, centroids: Centroids, tolerance: float, n_jobs: int | None
) -> tuple[Array, Array]:
    """For each row, bounds on its least distance to another cluster and greatest in its own."""
    n_clusters = len(partition.sizes)
    centers = as_readonly_array(centroids.origin + centroids.points, X.dtype)
    order, starts = group_rows(partition.codes, 0, n_clusters)
    step = max(_CHUNK_VALUES // (X.shape[1] + n_clusters), 64)
    chunks = [
        (cluster, order[first : min(first + step, stop)])
        for cluster, (start, stop) in enumerate(pairwise(starts))
        for first in range(start, stop, step)
    ]
    underflow = X.shape[1] * np.finfo(X.dtype).tiny
    separations, radii = np.empty((2, len(X)))

    def compute_squared_distances(rows: Array) -> Array:
        """From each center to each row."""
        distances = DenseDistances(SquaredEuclidean(), centers, rows, dtype=X.dtype)
        return distances.make_block_function(ALL_ROWS)(ALL_ROWS).astype(np.float64, copy=False)

    def compute_margins(chunk: int) -> Array:
        """Lower bounds on the margins, times twice the distance between the centers."""
        cluster, rows = chunks[chunk]
        squared = compute_squared_distances(X[rows])
        own = squared[cluster] * (1 + tolerance) + underflow
        radii[rows] = np.sqrt(own)
        return np.asarray(squared * (1 - tolerance) - own)

    least_margins = np.full((n_clusters, n_clusters), np.inf)
    minima = run_blocks(lambda chunk: compute_margins(chunk).min(axis=1), len(chunks), n_jobs)
    np.minimum.at(least_margins, [cluster for cluster, _ in chunks], minima)
    np.fill_diagonal(least_margins, np.inf)
    scales = 0.5 / np.sqrt(compute_squared_distances(centers) * (1 + tolerance) + underflow)

    def bound_separations(chunk: int) -> None:
        cluster, rows = chunks[chunk]
        sums = compute_margins(chunk) + least_margins[:, cluster, None]
        separations[rows] = (sums * scales[cluster, :, None]).min(axis=0)

    run_blocks(bound_separations, len(chunks), n_jobs)
    return separations, radii + np.maximum.reduceat(radii[order], starts[:-1])[partition.codes]


def select_row_subsets(
    X: Array,
    partition: Partition,
    find_extrema: Callable[[Array], Array],
    n_jobs: int | None,
) -> list[Array]:
    """Sets of rows that hold the closest pair between clusters and the farthest within one.

    ``find_extrema(rows)`` gives those two Euclidean distances among some rows.
    """
    codes, tolerance = partition.codes, 4 * (X.shape[1] + 64) * float(np.finfo(X.dtype).eps)
    centroids = compute_centroids(X, partition, n_jobs)
    if centroids.points.var(axis=0).sum() < _MIN_VARIANCE_RATIO * np.median(centroids.variances):
        return [np.arange(len(X))]
    lower, upper = _compute_row_bounds(X, partition, centroids, tolerance, n_jobs)
    probes = [np.argpartition(keys, _PROBE_SIZE)[:_PROBE_SIZE] for keys in (lower, -upper)]
    separation, diameter = find_extrema(np.union1d(*probes))
    slack = 1 + tolerance
    close_rows = np.flatnonzero(lower <= separation * slack)
    far_rows = np.flatnonzero(upper * slack >= diameter)
    order, starts = group_rows(as_readonly_array(codes[far_rows]), 0, len(partition.sizes))
    # Small clusters are grouped, to save calls.
    edges = np.unique(starts[starts.searchsorted(np.arange(0, len(order), _MIN_GROUP_ROWS))])
    return [rows for rows in [close_rows, *np.split(far_rows[order], edges[1:])] if len(rows)]
