"""Sums of Manhattan distances in O(n d (log n + k)), by sorting each feature."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._distances import DenseDistances
from ..._execution.threads import choose_block_size, get_thread_count, run_blocks, run_ranges
from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ..._validation.labels import Partition
from ...kernels._compiler.arithmetic import ceil_div
from ...kernels.scores.row_blocks import sum_row_block
from ...kernels.scores.sorted_l1 import add_sorted_l1_sums
from ...kernels.simd.panels import allocate_aligned
from ...kernels.simd.tile import ROW_BYTES
from .sums import DistanceSums, create_accumulator, get_accumulated_sums, get_row_weights

LANES = ROW_BYTES // 8  # Clusters that one pass serves.


def _sort_features(X: Array, n_jobs: int | None) -> tuple[Array, Array]:
    """The features as rows, and the order that sorts each."""
    columns, orders = np.empty(X.shape[::-1]), np.empty(X.shape[::-1], np.intp)

    def sort_range(start: int, stop: int) -> None:
        columns[start:stop] = X[:, start:stop].T
        orders[start:stop] = columns[start:stop].argsort(axis=1)

    run_ranges(sort_range, X.shape[1], 25 * len(X), n_jobs, description="Sorting features")
    return as_readonly_array(columns), as_readonly_array(orders)


def _compute_sums(
    columns: Array, orders: Array, partition: Partition, n_jobs: int | None
) -> DistanceSums:
    (n_features, n_rows), n_clusters = columns.shape, len(partition.sizes)
    codes, weights = partition.codes, get_row_weights(partition)
    # Each worker has a table and an accumulator, and sums one group of clusters at a time.
    n_groups = ceil_div(n_clusters, LANES)
    n_workers = min(get_thread_count(n_jobs), n_groups)
    features_per_step = choose_block_size(n_features, 10 * n_rows)
    n_steps = ceil_div(n_features, features_per_step)
    tables = [allocate_aligned((n_rows, LANES), columns.dtype) for _ in range(n_workers)]
    accumulators = [create_accumulator(codes, partition.sizes) for _ in range(n_workers)]
    ones = as_readonly_array(np.ones(LANES))

    def run_step(block: int) -> None:
        step_count, worker_index = divmod(block, n_workers)
        round_index, step = divmod(step_count, n_steps)
        first, table = (round_index * n_workers + worker_index) * LANES, tables[worker_index]
        if first >= n_clusters:
            return
        if step == 0:
            table.fill(0)
        features = slice(step * features_per_step, (step + 1) * features_per_step)
        add_sorted_l1_sums(columns[features], orders[features], codes, weights, first, table)
        if step == n_steps - 1:
            clusters = first, min(first + LANES, n_clusters)
            column_codes = as_readonly_array(np.arange(*clusters))
            accumulator = accumulators[worker_index]
            sum_row_block(as_readonly_array(table), 0, column_codes, ones, clusters, accumulator)

    run_blocks(
        run_step,
        ceil_div(n_groups, n_workers) * n_steps * n_workers,
        n_workers,
        get_dependencies=lambda block: [block - n_workers] if block >= n_workers else [],
        description="Silhouette",
    )
    own, nearest = zip(*map(get_accumulated_sums, accumulators), strict=True)
    return DistanceSums(np.sum(own, axis=0), np.min(nearest, axis=0))


def iterate_sorted_l1_sums(
    distances: DenseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[DistanceSums]:
    columns, orders = _sort_features(distances.X, n_jobs)
    for partition in partitions:
        yield _compute_sums(columns, orders, partition, n_jobs)
