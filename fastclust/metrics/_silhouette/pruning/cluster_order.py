"""Rows in cluster order, as the moment bounds and the distance tasks address them."""

import math
from typing import NamedTuple

import numpy as np

from ...._typing import Array
from ...._validation.arrays import as_readonly_array
from ...._validation.labels import Partition
from ....kernels.arrays.labels import group_rows


class SortedClusters(NamedTuple):
    """Position p is row ``order[p]`` of X; cluster c has the positions from ``starts[c]`` on.

    ``codes`` and ``weights`` are by position. The weights have X's dtype, and are the true
    ones divided by ``weight_unit``, a power of two. ``totals`` are their sums by cluster.
    """

    X: Array
    order: Array
    starts: Array
    codes: Array
    weights: Array
    totals: Array
    weight_unit: float

    @property
    def row_counts(self) -> Array:
        return self.starts[1:] - self.starts[:-1]


def sort_by_cluster(X: Array, partition: Partition) -> SortedClusters:
    n_clusters = len(partition.sizes)
    order, starts = group_rows(partition.codes, 0, n_clusters)
    codes = np.repeat(np.arange(n_clusters), np.diff(starts))
    if partition.weights is None:
        weights, unit = np.ones(len(order), X.dtype), 1.0
    else:
        unit = 2.0 ** (math.frexp(partition.weights.max())[1] - 1)
        weights = (partition.weights[order] / unit).astype(X.dtype)
    arrays = map(as_readonly_array, (order, starts, codes, weights, partition.sizes / unit))
    return SortedClusters(X, *arrays, unit)  # type: ignore[call-arg, arg-type]
