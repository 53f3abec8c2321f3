"""Contingency tables of resamples with a reference partition, and statistics of them.

``labels`` has shape (n_resamples, n_samples), and may hold NOISE and UNSAMPLED.
"""

import math
from collections.abc import Callable

import numpy as np

from .._execution.limits import require_memory
from .._execution.threads import run_ranges
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels.consensus.label_tables import (
    FIRST_CLUSTER,
    FIRST_SAMPLED,
    compare_resamples,
    sum_lookups,
    tabulate_resamples,
)
from ..kernels.simd.tile import ROW_BYTES


def compute_contingency_tables(
    labels: Array, clusters: Array, n_clusters: int, n_jobs: int | None
) -> Array:
    """Row counts by resample, label and cluster. Rows of cluster -1 are excluded."""
    shape = len(labels), FIRST_CLUSTER + int(labels.max(initial=0)) + 1, n_clusters + 1
    require_memory(
        8 * math.prod(shape), f"Comparing {len(labels)} resamples of {n_clusters} clusters"
    )
    tables = np.zeros(shape)
    labels = as_readonly_array(labels)
    columns = as_readonly_array(clusters + 1, np.intp)
    run_ranges(
        lambda start, stop: tabulate_resamples(labels, columns, tables, start, stop),
        len(labels),
        labels.shape[1],
        n_jobs,
    )
    return tables[:, :, 1:]


def compute_cluster_sizes(labels: Array, n_jobs: int | None) -> Array:
    """The size of each resample's clusters, shape (n_resamples, n_labels)."""
    tables = compute_contingency_tables(labels, np.zeros(labels.shape[1], np.intp), 1, n_jobs)
    return tables[:, FIRST_CLUSTER:, 0]


def _sum_table_rows(
    labels: Array, tables: Array, reduce: Callable[[Array], Array], n_jobs: int | None
) -> Array:
    """Sum the table rows of each row's labels, and apply ``reduce`` to blocks of the sums."""
    width = tables.shape[2]
    padding = -width % (ROW_BYTES // 4)
    labels = as_readonly_array(labels)
    tables = as_readonly_array(np.pad(tables, [(0, 0), (0, 0), (0, padding)]), np.float32)

    def reduce_block(start: int, stop: int) -> Array:
        sums = np.empty((stop - start, width + padding), np.float32)
        sum_lookups(labels, tables, sums, start)
        return reduce(sums[:, :width])

    return np.concatenate(
        run_ranges(reduce_block, labels.shape[1], len(labels) * (1 + width / 8), n_jobs)
    )


def compute_inverse_size_weights(labels: Array, n_jobs: int | None) -> Array:
    """Each row's sum of 1 / (the size of its cluster), so every cluster weighs the same."""
    weights = np.pad(
        1 / np.maximum(compute_cluster_sizes(labels, n_jobs), 1), [(0, 0), (FIRST_CLUSTER, 0)]
    )
    return _sum_table_rows(labels, weights[:, :, None], lambda sums: sums[:, 0], n_jobs)


def assign_by_consensus(labels: Array, tables: Array, n_jobs: int | None) -> Array:
    """For each row, the cluster with whose tabulated members it has the highest consensus."""
    coclustered, cosampled = tables.copy(), np.zeros_like(tables)
    coclustered[:, :FIRST_CLUSTER] = 0
    cosampled[:, FIRST_SAMPLED:] = tables[:, FIRST_SAMPLED:].sum(axis=1, keepdims=True)
    k = tables.shape[2]
    return _sum_table_rows(
        labels,
        np.concatenate([coclustered, cosampled], axis=2),
        lambda sums: (sums[:, :k] / np.maximum(sums[:, k:], 1)).argmax(axis=1),
        n_jobs,
    )


def compute_agreement(tables: Array) -> tuple[Array, float]:
    """Each reference cluster's stability, and the z score.

    Stability is the mean Jaccard index with the best match in each resample (Hennig 2007). z
    compares the consensus within clusters with that between them (Bodinier et al. 2023).
    """
    stability = np.zeros(tables.shape[2])
    coclustered, coclustered_within, cosampled, cosampled_within = compare_resamples(
        as_readonly_array(tables), stability
    )
    if not (0 < cosampled_within < cosampled and 0 < coclustered < cosampled):
        return stability, math.nan
    fraction, cosampled_between = coclustered / cosampled, cosampled - cosampled_within
    difference = (
        coclustered_within / cosampled_within
        - (coclustered - coclustered_within) / cosampled_between
    )
    return stability, difference / math.sqrt(
        fraction * (1 - fraction) * (1 / cosampled_within + 1 / cosampled_between)
    )
