"""Reductions of a block of rows of a distance matrix."""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import allocate_scratch, load, load_clipped, load_like, store, zero_square, zeros
from ..simd.panels import get_lane_count
from ..simd.tile import (
    ROWS,
    Tile,
    max_lanes,
    maximum,
    min_lanes,
    min_rows,
    minimum,
    sum_lanes,
    transpose,
    where,
)
from .accumulators import NearestCluster, add_sums


@inline
def _load_square(block: Array, top: int, left: int) -> Tile:
    if top + ROWS <= block.shape[0] and left + ROWS <= block.shape[1]:
        return load_like(block, (top, left), zero_square(block))
    return load_clipped(block, (top, left), zero_square(block))


@kernel
def sum_row_block(
    block: Array,
    first_target: int,
    codes: Array,
    weights: Array,
    clusters: tuple[int, int],
    accumulator: NearestCluster,
) -> float:
    """Accumulate each row's weighted sums over the columns of ``range(*clusters)``.

    Returns the least entry, or 0 if none is lower.
    """
    first, stop = clusters
    table, columns = np.zeros((stop - first, ROWS)), allocate_scratch(np.float64, ROWS, ROWS)
    min_entries = min_rows(zero_square(block))
    for top in range(0, len(block), ROWS):
        for left in range(0, len(codes), ROWS):
            square = _load_square(block, top, left)
            min_entries = minimum(min_rows(square), min_entries)
            # Transposed, one addition serves a column of every row.
            store(columns, (0, 0), transpose(square))
            for j in range(left, min(left + ROWS, len(codes))):
                index = codes[np.uintp(j)] - first, 0
                column = load_like(columns, (j - left, 0), min_entries) * weights[np.uintp(j)]
                store(table, index, load_like(table, index, min_entries) + column)
        for cluster in range(first, stop):
            sums = load_like(table, (cluster - first, 0), min_entries)
            add_sums(accumulator, cluster, True, first_target + top, sums)
        table[:] = 0
    return float(min_lanes(min_entries))


@kernel
def find_extrema(block: Array, row_codes: Array, column_codes: Array) -> tuple[float, float]:
    """The least entry between clusters and the greatest within one; NaN unless all are finite."""
    lanes = get_lane_count(block)
    vectorized_length = block.shape[1] - block.shape[1] % lanes
    separations, diameters = zeros(block, 1) + np.inf, zeros(block, 1)
    nonfinite_flags = zeros(block, 1)
    separation, diameter, nonfinite_flag = np.inf, 0.0, 0.0
    for i in range(len(block)):
        for j in range(0, vectorized_length, lanes):
            entries = load(block, (i, j))
            is_same_cluster = load_like(column_codes, j, entries) == row_codes[i]
            separations = minimum(where(is_same_cluster, np.inf, entries), separations)
            diameters = maximum(where(is_same_cluster, entries, 0), diameters)
            nonfinite_flags += entries * 0
        for j in range(vectorized_length, block.shape[1]):
            nonfinite_flag += block[i, j] * 0
            if column_codes[j] == row_codes[i]:
                diameter = max(diameter, block[i, j])
            else:
                separation = min(separation, block[i, j])
    nonfinite_flag += sum_lanes(nonfinite_flags)
    separation = min(separation, min_lanes(separations))
    diameter = max(diameter, max_lanes(diameters))
    return separation + nonfinite_flag, diameter + nonfinite_flag
