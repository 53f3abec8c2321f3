"""Distances and memberships of a strip of samples, which every c-means pass starts from.

A strip's ``table`` has a row per cluster (and as many again for logarithms) and a column
per sample, and stays in cache. Its ``row_values`` hold one value per sample in each of the rows
named below. An empty ``weights`` array stands for None, so that both cases share one
compilation.
"""

import math
from functools import partial

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import compute_squared_distance
from ..simd.memory import (
    broadcast_samples,
    load,
    load_clipped,
    load_panel,
    prefetch_ahead,
    store,
    zeros,
)
from ..simd.panels import get_lane_count, pack_panel
from ..simd.tile import (
    ROW_BYTES,
    ROWS,
    Tile,
    astype,
    itemsize,
    max_lanes,
    maximum,
    minimum,
    sum_lanes,
    where,
    zeros_like,
)
from ..simd.vector_math import exp2, log2, power

STRIP_WIDTH = 128
# With all of ROWS, the differences would push sums out of the registers.
_GROUP = ROWS * 3 // 4
_PANEL_BYTES = 1 << 13
_LINE_BYTES = 64
N_ROW_VALUES = 3
MIN_DISTANCE, WEIGHT, COST = range(N_ROW_VALUES)

# Read-only like real weights, so that both share one compilation.
NO_WEIGHTS = np.empty(0)
NO_WEIGHTS.setflags(write=False)

# Only kernels call these. Without the runtime they update no reference counts for each strip.
internal_kernel = partial(kernel, _nrt=False, no_cpython_wrapper=True)


@kernel
def allocate_strip_buffers(X: Array, n_clusters: int) -> tuple[Array, Array]:
    """Scratch space: panels and a table."""
    rows = (n_clusters + ROWS - 1) // ROWS * ROWS
    # The padding keeps a column's entries out of one cache set.
    table = np.zeros((2 * rows, STRIP_WIDTH + ROW_BYTES // X.itemsize), X.dtype)
    count = max(1, min(STRIP_WIDTH // get_lane_count(X), _PANEL_BYTES // (X.shape[1] * ROW_BYTES)))
    return np.empty((count, X.shape[1], get_lane_count(X)), X.dtype), table


@internal_kernel
def _fill_table(centers: Array, panels: Array, width: int, table: Array, left: int) -> None:
    lanes, c = get_lane_count(panels), len(centers)
    grouped_count = c - c % _GROUP
    if (c - grouped_count) % 2 and _GROUP % 2 and grouped_count:
        grouped_count -= _GROUP
    for k in range(0, grouped_count, _GROUP):
        group = broadcast_samples(centers, k, _GROUP)
        for i in range(0, width, lanes):
            store(table, (k, left + i), compute_squared_distance(group, load_panel(panels, i)))
    for k in range(grouped_count, c, 2):
        pair = broadcast_samples(centers, k, 2)
        for i in range(0, width, lanes):
            store(table, (k, left + i), compute_squared_distance(pair, load_panel(panels, i)))


@internal_kernel
def compute_squared_distances(
    X: Array,
    weights: Array,
    first: int,
    centers: Array,
    panels: Array,
    table: Array,
    row_values: Array,
) -> int:
    """Fill the table with squared distances from ``X[first:]``, and set two row values.

    Returns the strip's length. The last panel is padded with samples of weight 0.
    """
    optimize_for_size()
    lanes, count = get_lane_count(X), min(STRIP_WIDTH, len(X) - first)
    for left in range(0, count, len(panels) * lanes):
        width = min(len(panels) * lanes, count - left)
        for i in range(0, width, lanes):
            pack_panel(X, first + left + i, panels, i // lanes)
        _fill_table(centers, panels, width, table, left)
    for i in range(0, count, lanes):
        min_distance = load(table, (0, i))
        for k in range(1, len(centers)):
            min_distance = minimum(load(table, (k, i)), min_distance)
        store(row_values, (MIN_DISTANCE, i), min_distance)
        if len(weights):
            store(row_values, (WEIGHT, i), load_clipped(weights, first + i, min_distance))
        else:
            store(row_values, (WEIGHT, i), zeros_like(min_distance) + 1)
    for i in range(count, (count + lanes - 1) // lanes * lanes):
        row_values[WEIGHT, i] = 0
    return count


@inline
def _compute_ratio(squared: Tile, min_distance: Tile) -> Tile:
    return minimum(min_distance / squared, 1)  # 0 / 0 is a sample on its center.


@internal_kernel
def compute_log_affinities(
    table: Array, row_values: Array, count: int, n_clusters: int, m: float
) -> None:
    """Replace each squared distance by least / squared, and put log2(t) in the second half.

    As a separate loop, its iterations overlap in the pipeline.
    """
    for k in range(n_clusters):
        for i in range(0, count, get_lane_count(table)):
            ratio = _compute_ratio(load(table, (k, i)), load(row_values, (MIN_DISTANCE, i)))
            store(table, (k, i), ratio)
            store(table, (len(table) // 2 + k, i), log2(ratio) * (1 / (m - 1)))


@inline
def load_log_affinity(table: Array, k: int, i: int) -> Tile:
    return load(table, (len(table) // 2 + k, i))


@inline
def load_affinity(table: Array, k: int, i: int, m: float) -> Tile:
    """t, after `compute_log_affinities`."""
    ratio = load(table, (k, i))
    return ratio if m == 2 else where(ratio > 0, exp2(load_log_affinity(table, k, i)), 0)


@inline
def compute_affinity(
    table: Array, k: int, i: int, min_distance: Tile, m: float
) -> tuple[Tile, Tile]:
    """t = (least / squared) ** (1 / (m - 1)) and t ** m. Memberships are t / sum(t).

    Unless m is 2, `compute_log_affinities` comes first.
    """
    ratio = _compute_ratio(load(table, (k, i)), min_distance) if m == 2 else load(table, (k, i))
    t = ratio if m == 2 else load_affinity(table, k, i, m)
    return t, t * ratio


@inline
def prefetch_next_strip(X: Array, first: int, i: int, k: int, n_clusters: int) -> None:
    """Start to read cluster k's part of a panel of the next strip, while arithmetic goes on."""
    lines = min(X.shape[1] * ROW_BYTES // _LINE_BYTES, 64)  # The CPU prefetches longer rows.
    while k < lines:
        prefetch_ahead(X, (first + STRIP_WIDTH + i, k * (_LINE_BYTES // itemsize(X))))
        k += n_clusters


@inline
def apply_fuzzifier(u: Tile, m: float) -> Tile:
    return u * u if m == 2 else power(u, m)


@inline
def compute_certainty(total: Tile, moment: Tile, n_clusters: int) -> Tile:
    """1 - entropy / log(c), from the sums of t and of t * log2(t)."""
    entropy = log2(total) - moment / total
    return maximum(1 - entropy * (1 / math.log2(max(n_clusters, 2))), 0)


@inline
def find_two_nearest(table: Array, i: int, n_clusters: int) -> tuple[Tile, Tile]:
    """A panel's nearest and next nearest clusters, as floats."""
    optimize_for_size()
    min_distance = load(table, (0, i))
    nearest = zeros_like(min_distance)
    second_nearest, second_distance = nearest + min(1, n_clusters - 1), nearest + np.inf
    for k in range(1, n_clusters):
        squared = load(table, (k, i))
        second_nearest = where(
            squared < min_distance, nearest, where(squared < second_distance, k, second_nearest)
        )
        nearest = where(squared < min_distance, k, nearest)
        second_distance = minimum(maximum(squared, min_distance), second_distance)
        min_distance = minimum(squared, min_distance)
    return nearest, second_nearest


@internal_kernel
def compute_memberships(
    table: Array, row_values: Array, count: int, n_clusters: int, m: float
) -> None:
    """Turn distances into fuzzy memberships, and set COST to each sample's term of J."""
    optimize_for_size()
    if m != 2:
        compute_log_affinities(table, row_values, count, n_clusters, m)
    for i in range(0, count, get_lane_count(table)):
        min_distance = load(row_values, (MIN_DISTANCE, i))
        total = zeros_like(min_distance)
        for k in range(n_clusters):
            t = compute_affinity(table, k, i, min_distance, m)[0]
            store(table, (k, i), t)
            total += t
        top = 1 / total
        for k in range(n_clusters):
            store(table, (k, i), load(table, (k, i)) * top)
        store(row_values, (COST, i), min_distance * total * apply_fuzzifier(top, m))


@internal_kernel
def compute_rough_memberships(
    table: Array, row_values: Array, count: int, n_clusters: int, ratio: float
) -> None:
    """Turn distances into equal memberships in the clusters within ``ratio`` of the nearest."""
    optimize_for_size()
    for i in range(0, count, get_lane_count(table)):
        max_distance = load(row_values, (MIN_DISTANCE, i)) * (ratio * ratio)
        total = zeros_like(max_distance)
        for k in range(n_clusters):
            total += where(load(table, (k, i)) > max_distance, zeros_like(max_distance), 1)
        membership = 1 / total
        for k in range(n_clusters):
            store(table, (k, i), where(load(table, (k, i)) > max_distance, 0, membership))


@internal_kernel
def accumulate_cost(
    X: Array, first: int, count: int, row_values: Array, cost_row: int, totals: Array
) -> None:
    """Add a strip's cost to the last row of ``totals``, and keep the worst-fitted sample."""
    optimize_for_size()
    max_distances = zeros(row_values, 1)
    cost = astype(max_distances, np.float64)
    for i in range(0, count, get_lane_count(row_values)):
        weight = load(row_values, (WEIGHT, i))
        max_distances = maximum(
            where(weight > 0, load(row_values, (MIN_DISTANCE, i)), 0), max_distances
        )
        cost += astype(where(weight > 0, weight * load(row_values, (cost_row, i)), 0), np.float64)
    totals[-1, -1] += sum_lanes(cost)
    worst = max_lanes(max_distances)
    if worst > totals[-1, -2]:
        i = 0
        while not (row_values[MIN_DISTANCE, i] == worst and row_values[WEIGHT, i] > 0):
            i += 1
        totals[-1, -2] = worst
        for f in range(X.shape[1]):
            totals[-1, f] = X[first + i, f]
