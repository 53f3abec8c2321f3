"""Sums of Manhattan distances to clusters, from two sorted passes per feature."""

import numpy as np

from .._compiler.decorators import kernel
from .._typing import Array
from ..simd.memory import load, store, zeros
from ..simd.panels import get_lane_count
from ..simd.tile import where


@kernel
def add_sorted_l1_sums(
    columns: Array, orders: Array, codes: Array, weights: Array, first: int, table: Array
) -> None:
    """Add to ``table[i, lane]`` the distances from sample i to cluster ``first + lane``.

    ``orders`` sorts each row of ``columns``. Every term is non-negative, so nothing cancels.
    """
    clusters, n_samples = load(np.arange(first, first + get_lane_count(table)), 0), columns.shape[1]
    for f in range(len(columns)):
        for start, stop, step in ((0, n_samples, 1), (n_samples - 1, -1, -1)):
            cumulative_weights, sums = zeros(table, 1), zeros(table, 1)
            previous = columns[f, orders[f, start]]
            for position in range(start, stop, step):
                i = np.uintp(orders[f, np.uintp(position)])
                sums += cumulative_weights * abs(columns[f, i] - previous)
                store(table, (i, 0), load(table, (i, 0)) + sums)
                cumulative_weights += where(clusters == codes[i], zeros(table, 1) + weights[i], 0)
                previous = columns[f, i]
