"""How often pairs of rows were sampled, and clustered, together.

``bits`` comes from `label_bits.pack_labels`. ``panels`` are the bits of some rows in the layout
of `panels.pack_panels`, padded with rows that were never sampled.
"""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import Samples
from ..simd.memory import (
    allocate_scratch,
    broadcast_samples,
    load,
    load_panel,
    store,
    store_clipped,
    zeros,
)
from ..simd.panels import get_lane_count
from ..simd.tile import (
    ROW_BYTES,
    ROWS,
    Tile,
    astype,
    maximum,
    popcount,
    row_indices,
    sum_lanes,
    sum_rows,
    transpose,
    where,
    zeros_like,
)
from .label_bits import FLAG_PLANES

# Bin b counts the pairs with (b - 1)/BINS < M <= b/BINS; one more, those never sampled together.
BINS = 100
HISTOGRAM_SIZE = BINS + 2
_LANES = ROW_BYTES // 8


@inline
def _count_cosampled(x: Samples, y: Samples, plane_count: int) -> Tile:
    count = zeros_like(x[0] & y[0])
    for word in range(0, len(x), plane_count):
        count += popcount(x[word] & y[word])
    return astype(count, np.int32)


@inline
def _count_coclustered(x: Samples, y: Samples, plane_count: int) -> Tile:
    count = zeros_like(x[0] & y[0])
    for word in range(0, len(x), plane_count):
        is_equal = x[word + 1] & y[word + 1]
        for plane in range(word + FLAG_PLANES, word + plane_count):
            is_equal &= (x[plane] ^ y[plane]) ^ -1
        count += popcount(is_equal)
    return astype(count, np.int32)


@inline
def _compute_consensus(coclustered: Tile, cosampled: Tile) -> Tile:
    return astype(coclustered, np.float64) / maximum(astype(cosampled, np.float64), 1.0)


@inline
def _compute_bin_index(consensus: Tile, cosampled: Tile) -> Tile:
    # A ratio of 32-bit counts is either on an edge or much further than this from it.
    return where(cosampled > 0, astype(consensus * BINS + (1 - 1e-11), np.int32), BINS + 1)


@inline
def _count_pair(flat: Array, plane_count: int, i: int, j: int) -> tuple[int, int]:
    x, y = flat[i], flat[j]
    return _count_coclustered(x, y, plane_count), _count_cosampled(x, y, plane_count)


@kernel
def fill_consensus(bits: Array, panels: Array, out: Array, start: int, stop: int) -> None:
    """Write M from rows ``start:stop`` of ``bits`` to the rows of ``panels`` in ``out``."""
    flat, plane_count = bits.reshape(len(bits), -1), bits.shape[2]
    for i in range(start, stop, ROWS):
        x = broadcast_samples(flat, i, ROWS)
        for j in range(0, out.shape[1], get_lane_count(panels)):
            y = load_panel(panels, j)
            tile = _compute_consensus(
                _count_coclustered(x, y, plane_count), _count_cosampled(x, y, plane_count)
            )
            store_clipped(out, (i, j), tile)


@kernel
def accumulate_histogram(
    panels: Array, plane_count: int, distances: Array, histogram: Array, start: int, stop: int
) -> tuple[float, float]:
    """Count the pairs i < j with i in ``start:stop``; return their sums of M and of M².

    ``histogram`` is int64 (lanes, HISTOGRAM_SIZE): a row per lane keeps increments apart.
    Unless it is empty, ``distances`` gets 1 - M at (i, j) and (j, i), in whole panels.
    """
    lanes = get_lane_count(panels)
    bins, lane_indices = (
        allocate_scratch(np.int32, ROWS, _LANES),
        allocate_scratch(panels, 1, _LANES),
    )
    for lane in range(lanes):
        lane_indices[0, lane] = lane
    columns = astype(load(lane_indices, (0, 0)), np.int32)
    total, squares = zeros(np.float64, 1), zeros(np.float64, 1)
    for j in range(start - start % lanes, len(panels) * lanes, lanes):
        y = load_panel(panels, j)
        for i in range(start, min(stop, j + lanes), ROWS):
            x = broadcast_samples(panels, i, ROWS)
            cosampled = _count_cosampled(x, y, plane_count)
            tile = _compute_consensus(_count_coclustered(x, y, plane_count), cosampled)
            if len(distances):
                dissimilarity = astype(1.0 - tile, distances)
                store(distances, (i, j), dissimilarity)
                store(distances, (j, i), transpose(dissimilarity))
            if i >= j:
                is_above_diagonal = columns + (j - i) > row_indices(cosampled)
                tile, cosampled = (
                    where(is_above_diagonal, tile, 0.0),
                    where(is_above_diagonal, cosampled, 0),
                )
            total += sum_rows(tile)
            squares += sum_rows(tile * tile)
            store(bins, (0, 0), _compute_bin_index(tile, cosampled))
            for row in range(ROWS):
                for lane in range(_LANES):
                    histogram[lane, np.uint32(bins[row, lane])] += 1
    return sum_lanes(total), sum_lanes(squares)


@kernel
def accumulate_histogram_of_pairs(
    bits: Array, pairs: Array, histogram: Array
) -> tuple[float, float]:
    """`accumulate_histogram` for the rows of ``pairs``, shape (m, 2)."""
    flat, total, squares = bits.reshape(len(bits), -1), 0.0, 0.0
    for p in range(len(pairs)):
        coclustered, cosampled = _count_pair(flat, bits.shape[2], pairs[p, 0], pairs[p, 1])
        value = _compute_consensus(coclustered, cosampled)
        total += value
        squares += value * value
        histogram[p % _LANES, _compute_bin_index(value, cosampled)] += 1
    return total, squares


@kernel
def summarize_triangle(
    matrix: Array, below: bool, bounds: Array, start: int, stop: int
) -> tuple[int, int, float]:
    """Of rows ``start:stop``, above the diagonal or ``below`` it: the number of values outside
    [0, 1], the number in (``bounds[0]``, ``bounds[1]``], and the sum of (M − ½)².
    """
    lower, upper, invalid_count, ambiguous_count, total = bounds[0], bounds[1], 0, 0, 0.0
    squares = np.empty(len(matrix), np.float64)  # A sum by position vectorizes.
    for j in range(len(squares)):
        squares[j] = 0
    for i in range(start, stop):
        values = matrix[i, :i] if below else matrix[i, i + 1 :]
        for j in range(len(values)):
            value = values[j]
            invalid_count += 1 - ((value >= 0) & (value <= 1))
            ambiguous_count += (value > lower) & (value <= upper)
            squares[j] += (value - 0.5) ** 2
    for j in range(len(squares)):
        total += squares[j]
    return invalid_count, ambiguous_count, total
