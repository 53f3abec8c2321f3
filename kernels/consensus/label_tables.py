"""Tables with a row for each label of each resample, which avoid visiting pairs.

Row ``label - UNSAMPLED`` of ``tables[r]`` belongs to that label of resample r, so the first
two are for unsampled rows and for noise.
"""

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import kernel
from .._typing import Array
from ..simd.memory import load, store, zeros
from ..simd.panels import get_lane_count
from .label_bits import NOISE, UNSAMPLED

FIRST_SAMPLED, FIRST_CLUSTER = NOISE - UNSAMPLED, -UNSAMPLED  # Rows of a table.


@kernel
def tabulate_resamples(
    labels: Array, clusters: Array, tables: Array, start: int, stop: int
) -> None:
    """Count the rows of each label of resamples ``start:stop``, by ``clusters``."""
    for r in range(start, stop):
        table, row_labels = tables[r], labels[r]
        for i in range(len(clusters)):
            table[np.uintp(row_labels[i] - UNSAMPLED), np.uintp(clusters[i])] += 1


@kernel
def compare_resamples(tables: Array, jaccard: Array) -> tuple[float, float, float, float]:
    """Fill ``jaccard`` with each final cluster's mean maximum index in a resample.

    Returns counts of pairs over all resamples: those clustered together, and of them
    within a final cluster; those sampled together, and of them within a final cluster.
    """
    optimize_for_size()
    resample_count, n_labels, k = tables.shape
    sizes = np.empty((resample_count, n_labels), np.float64)
    coclustered = coclustered_within = cosampled = cosampled_within = 0.0
    for r in range(resample_count):
        sampled = 0.0
        for label in range(FIRST_SAMPLED, n_labels):
            size = 0.0
            for c in range(k):
                size += tables[r, label, c]
            sizes[r, label] = size
            sampled += size
            if label >= FIRST_CLUSTER:
                coclustered += size * (size - 1)
        cosampled += sampled * (sampled - 1)
    for c in range(k):
        total = included_count = 0.0
        for r in range(resample_count):
            sampled = max_jaccard = 0.0
            for label in range(FIRST_SAMPLED, n_labels):
                sampled += tables[r, label, c]
            for label in range(FIRST_CLUSTER, n_labels):
                overlap = tables[r, label, c]
                coclustered_within += overlap * (overlap - 1)
                max_jaccard = max(
                    max_jaccard, overlap / max(sizes[r, label] + sampled - overlap, 1.0)
                )
            cosampled_within += sampled * (sampled - 1)
            total += max_jaccard
            if sampled > 0:
                included_count += 1
        jaccard[c] = total / max(included_count, 1.0)
    return coclustered / 2, coclustered_within / 2, cosampled / 2, cosampled_within / 2


@kernel
def sum_lookups(labels: Array, tables: Array, out: Array, start: int) -> None:
    """For the rows from ``start`` on, add up the table rows of their labels over all resamples.

    The last axis of ``tables`` and of ``out`` is a multiple of the length of tile rows.
    """
    for i in range(len(out)):
        for column in range(0, out.shape[1], get_lane_count(tables)):
            total = zeros(tables, 1)
            for r in range(len(labels)):
                total += load(tables, (r, labels[r, np.uintp(start + i)] - UNSAMPLED, column))
            store(out, (i, column), total)
