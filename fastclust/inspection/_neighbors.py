"""Each row's mean distance to its own cluster, and its nearest other cluster."""

from typing import NamedTuple

import numpy as np

from .._distances.base import ALL_ROWS, PairwiseDistances
from .._typing import Array
from .._validation.arrays import as_readonly_array
from .._validation.labels import Partition
from ..kernels.arrays.labels import group_rows
from ..metrics._silhouette.dispatch import compute_row_silhouettes, compute_sums, make_sums_function

_SAMPLED_MEMBER_COUNT = 128


class ClusterDistances(NamedTuple):
    silhouette: Array
    own_mean: Array  # 0 for a singleton.
    nearest_mean: Array
    nearest_code: Array


def _find_nearest_mean_cluster(
    distances: PairwiseDistances,
    rows: Array,
    codes: Array,
    members: list[Array],
    n_jobs: int | None,
) -> Array:
    """For ``rows``, the other cluster whose listed members are nearest on average."""
    counts = np.array(list(map(len, members)))
    compute_block = distances.make_block_function(np.concatenate(members))

    def find_in_block(start: int, stop: int) -> Array:
        block = compute_block(rows[start:stop])
        means = np.add.reduceat(block, counts.cumsum() - counts, axis=1, dtype=np.float64) / counts
        means[np.arange(len(means)), codes[rows[start:stop]]] = np.inf
        return np.asarray(means.argmin(axis=1))

    description = "Nearest clusters"
    return np.concatenate(
        distances.run_row_blocks(find_in_block, len(rows), counts.sum(), n_jobs, description)
    )


def _find_nearest_clusters(
    distances: PairwiseDistances, partition: Partition, nearest_mean: Array, n_jobs: int | None
) -> Array:
    """The cluster at each row's ``nearest_mean``, which the silhouette's algorithms do not keep.

    A sample of each cluster proposes one. Only the rows where its exact mean distance is not
    ``nearest_mean`` are compared with all rows.
    """
    codes, sizes = partition.codes, partition.sizes
    if len(sizes) == 2:
        return 1 - codes
    order, starts = group_rows(codes, 0, len(sizes))
    members = np.split(order, starts[1:-1])
    samples = [rows[:: 1 + (len(rows) - 1) // _SAMPLED_MEMBER_COUNT] for rows in members]
    nearest_code = _find_nearest_mean_cluster(
        distances, np.arange(len(codes)), codes, samples, n_jobs
    )
    if sizes.max() <= _SAMPLED_MEMBER_COUNT:
        return nearest_code
    proposed_mean = np.empty(len(codes))
    for code in np.unique(nearest_code):
        rows = np.flatnonzero(nearest_code == code)
        source_codes = as_readonly_array(np.where(codes == code, 0, -1))
        sources = Partition(source_codes, sizes[code : code + 1], None, len(members[code]))
        compute_row_sums = make_sums_function(distances, sources, n_jobs)
        proposed_mean[rows] = compute_row_sums(rows, np.full(len(rows), -1)).nearest
    tolerance = 1e-6 if distances.dtype == np.float32 else 1e-11
    if len(rows := np.flatnonzero(proposed_mean > nearest_mean * (1 + tolerance))):
        nearest_code[rows] = _find_nearest_mean_cluster(distances, rows, codes, members, n_jobs)
    return nearest_code


def compute_cluster_distances(
    distances: PairwiseDistances, partition: Partition, n_jobs: int | None
) -> ClusterDistances:
    """For an unweighted partition of all rows into two clusters or more."""
    sums = next(compute_sums(distances, [partition], n_jobs))
    return ClusterDistances(
        compute_row_silhouettes(distances, partition, ALL_ROWS, sums, n_jobs),
        distances.unscale(sums.own / np.maximum(partition.sizes - 1, 1)[partition.codes]),
        distances.unscale(sums.nearest.copy()),
        _find_nearest_clusters(distances, partition, sums.nearest, n_jobs),
    )
