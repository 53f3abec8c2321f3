"""The passes that sum a block of samples into the totals from which centers follow.

``totals`` is float64 of shape (2c + 1, d + 2). Row k sums cluster k's lower approximation
(for fuzzy c-means, everything) and row c + k its boundary: d weighted features, their
weight, and their certainty. The last row holds the worst-fitted sample, its squared
distance, and the cost.
"""

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import (
    allocate_scratch,
    broadcast_samples,
    load,
    load_like,
    prefetch_ahead,
    store,
    zeros,
)
from ..simd.panels import get_lane_count
from ..simd.tile import ROW_BYTES, ROWS, astype, maximum, minimum, sum_lanes, zeros_like
from ..simd.vector_math import log2
from .memberships import (
    COST,
    MIN_DISTANCE,
    N_ROW_VALUES,
    STRIP_WIDTH,
    WEIGHT,
    accumulate_cost,
    allocate_strip_buffers,
    apply_fuzzifier,
    compute_affinity,
    compute_certainty,
    compute_log_affinities,
    compute_memberships,
    compute_rough_memberships,
    compute_squared_distances,
    find_two_nearest,
    load_affinity,
    load_log_affinity,
    prefetch_next_strip,
)

# The rows of ``ranks``, which has a column per sample.
N_RANKS = 6
NEAREST, MARGIN, SECOND_NEAREST, NEAREST_POWER, SECOND_POWER, CERTAINTY = range(N_RANKS)
_MAX_LANES = ROW_BYTES // 4
_HALF = ROWS // 2


@kernel
def create_totals(centers: Array) -> Array:
    return np.zeros((2 * len(centers) + 1, centers.shape[1] + 2))


@kernel
def allocate_ranks(X: Array) -> Array:
    return np.empty((N_RANKS, (len(X) // _MAX_LANES + 1) * _MAX_LANES), X.dtype)


@kernel
def fold_totals(totals: Array, later: Array) -> None:
    """Add the totals of a later block."""
    optimize_for_size()
    for row in range(len(totals) - 1):
        for f in range(totals.shape[1]):
            totals[row, f] += later[row, f]
    totals[-1, -1] += later[-1, -1]
    if later[-1, -2] > totals[-1, -2]:
        for f in range(totals.shape[1] - 1):
            totals[-1, f] = later[-1, f]


@inline
def _add_products(X: Array, first: int, count: int, table: Array, totals: Array) -> None:
    """Add ``table @ X[first:first + count]`` to the totals."""
    lanes, d, c = get_lane_count(X), X.shape[1], len(totals) // 2
    vectorized_length = d - d % lanes
    wide, narrow = allocate_scratch(totals, ROWS, _MAX_LANES), allocate_scratch(totals, ROWS, 1)
    for f in range(0, vectorized_length, lanes):
        for k in range(0, c, ROWS):
            if c - k > _HALF or count < STRIP_WIDTH:
                factors, sums = broadcast_samples(table, k, ROWS), zeros(X, ROWS)
                for i in range(count):
                    sums += factors[i] * load(X, (first + i, f))
                store(wide, (0, 0), sums)
            else:  # Half the rows, so two samples at a time keep as many sums in flight.
                half_factors, even = broadcast_samples(table, k, _HALF), zeros(X, _HALF)
                odd = even
                for i in range(0, STRIP_WIDTH, 2):
                    even += half_factors[i] * load(X, (first + i, f))
                    odd += half_factors[i + 1] * load(X, (first + i + 1, f))
                store(wide, (0, 0), even + odd)
            for r in range(min(ROWS, c - k)):
                part = load_like(wide, (r, 0), zeros(X, 1))
                store(totals, (k + r, f), load_like(totals, (k + r, f), part) + part)
    # Too few features are left to fill the lanes, so the lanes hold samples.
    columns = allocate_scratch(X, _MAX_LANES, STRIP_WIDTH)
    for f in range(vectorized_length, d):
        for i in range(count):
            columns[np.uintp(f - vectorized_length), np.uintp(i)] = X[
                np.uintp(first + i), np.uintp(f)
            ]
        for i in range(count, (count + lanes - 1) // lanes * lanes):
            columns[f - vectorized_length, i] = 0
    for f in range(vectorized_length, d):
        for k in range(0, c, ROWS):
            sums = zeros(X, ROWS)
            for i in range(0, count, lanes):
                sums += load_like(table, (k, i), sums) * load(columns, (f - vectorized_length, i))
            store(narrow, (0, 0), sum_lanes(sums))
            for r in range(min(ROWS, c - k)):
                totals[k + r, f] += narrow[r, 0]


@kernel
def sum_fuzzy(X: Array, weights: Array, centers: Array, m: float, totals: Array) -> None:
    """Add the totals of fuzzy c-means, whose cost is J."""
    c = len(centers)
    panels, table = allocate_strip_buffers(X, c)
    row_values, scales = (
        allocate_scratch(X, N_ROW_VALUES, STRIP_WIDTH),
        allocate_scratch(X, 1, STRIP_WIDTH),
    )
    for first in range(0, len(X), STRIP_WIDTH):
        count = compute_squared_distances(X, weights, first, centers, panels, table, row_values)
        if m != 2:
            compute_log_affinities(table, row_values, count, c, m)
        for i in range(0, count, get_lane_count(X)):
            min_distance = load(row_values, (MIN_DISTANCE, i))
            total = zeros_like(min_distance)
            for k in range(c):
                prefetch_next_strip(X, first, i, k, c)
                t, powered = compute_affinity(table, k, i, min_distance, m)
                store(table, (k, i), powered)
                total += t
            scale = apply_fuzzifier(1 / total, m)
            store(row_values, (COST, i), min_distance * total * scale)
            store(scales, (0, i), scale * load(row_values, (WEIGHT, i)))
        accumulate_cost(X, first, count, row_values, COST, totals)
        for k in range(c):
            mass = zeros(X, 1)
            for i in range(0, count, get_lane_count(X)):
                powered = load(table, (k, i)) * load(scales, (0, i))
                store(table, (k, i), powered)
                mass += powered
            totals[k, X.shape[1]] += sum_lanes(mass)
        _add_products(X, first, count, table, totals)


@kernel
def rank_clusters(
    X: Array, weights: Array, centers: Array, m: float, ranks: Array, totals: Array
) -> None:
    """Fill ``ranks``, and the last row of the totals."""
    optimize_for_size()
    c = len(centers)
    panels, table = allocate_strip_buffers(X, c)
    row_values = allocate_scratch(X, N_ROW_VALUES, STRIP_WIDTH)
    for first in range(0, len(X), STRIP_WIDTH):
        count = compute_squared_distances(X, weights, first, centers, panels, table, row_values)
        for i in range(0, count, get_lane_count(X)):
            nearest, second_nearest = find_two_nearest(table, i, c)
            store(ranks, (NEAREST, first + i), nearest)
            store(ranks, (SECOND_NEAREST, first + i), second_nearest)
        compute_log_affinities(table, row_values, count, c, m)
        for i in range(0, count, get_lane_count(X)):
            total = moment = largest = second = zeros(X, 1)
            for k in range(c):
                prefetch_next_strip(X, first, i, k, c)
                t = load_affinity(table, k, i, m)
                total, moment = total + t, moment + t * load_log_affinity(table, k, i)
                largest, second = maximum(t, largest), maximum(minimum(t, largest), second)
            top = 1 / total
            store(ranks, (MARGIN, first + i), (1 - second) * top)
            store(ranks, (NEAREST_POWER, first + i), apply_fuzzifier(top, m))
            store(ranks, (SECOND_POWER, first + i), apply_fuzzifier(second * top, m))
            store(ranks, (CERTAINTY, first + i), compute_certainty(total, moment, c))
        accumulate_cost(X, first, count, row_values, MIN_DISTANCE, totals)


@inline
def _add_sample(X: Array, i: int, weight: float, certainty: float, totals: Array, row: int) -> None:
    optimize_for_size()
    d, lanes = X.shape[1], get_lane_count(totals)
    sample, target = np.uintp(i), np.uintp(row)
    for f in range(0, d - d % lanes, lanes):
        prefetch_ahead(X, (i, f))
        prefetch_ahead(X, (i, f + lanes // 2))
        sums = load(totals, (row, f))
        store(totals, (row, f), sums + astype(load_like(X, (i, f), sums), totals) * weight)
    for f in range(d % lanes):
        last = np.uintp(d - 1 - f)
        totals[target, last] += X[sample, last] * weight
    totals[target, np.uintp(d)] += weight
    totals[target, np.uintp(d + 1)] += certainty


@kernel
def sum_ranked(
    X: Array, weights: Array, ranks: Array, thresholds: Array, is_mitra: bool, totals: Array
) -> None:
    """Complete the totals from `rank_clusters`. Margins up to a threshold are boundary."""
    optimize_for_size()
    c, boundary_indices = len(thresholds), allocate_scratch(np.intp, 1, STRIP_WIDTH)
    for first in range(0, len(X), STRIP_WIDTH):
        count = 0
        # Second clusters have their own loop, because a branch on the margin is unpredictable.
        for i in range(first, min(first + STRIP_WIDTH, len(X))):
            index = np.uintp(i)
            weight, nearest = weights[index] if len(weights) else 1.0, int(ranks[NEAREST, index])
            in_boundary = not ranks[MARGIN, index] > thresholds[np.uintp(nearest)]
            powered = weight * ranks[NEAREST_POWER, index]
            mass = powered if is_mitra | in_boundary else weight
            _add_sample(
                X, i, mass, powered * ranks[CERTAINTY, index], totals, nearest + c * in_boundary
            )
            boundary_indices[0, np.uintp(count)] = i
            count += in_boundary
        for slot in range(count):
            i = boundary_indices[0, slot]
            index = np.uintp(i)
            powered = (weights[index] if len(weights) else 1.0) * ranks[SECOND_POWER, index]
            row = c + int(ranks[SECOND_NEAREST, index])
            _add_sample(X, i, powered, powered * ranks[CERTAINTY, index], totals, row)


@kernel
def sum_rough(X: Array, weights: Array, centers: Array, ratio: float, totals: Array) -> None:
    """Add the totals of rough c-means, with each region's weight as its certainty."""
    optimize_for_size()
    c = len(centers)
    panels, table = allocate_strip_buffers(X, c)
    row_values, members = (
        allocate_scratch(X, N_ROW_VALUES, STRIP_WIDTH),
        allocate_scratch(np.intp, 1, STRIP_WIDTH),
    )
    for first in range(0, len(X), STRIP_WIDTH):
        count = compute_squared_distances(X, weights, first, centers, panels, table, row_values)
        compute_rough_memberships(table, row_values, count, c, ratio)
        accumulate_cost(X, first, count, row_values, MIN_DISTANCE, totals)
        for k in range(c):
            size = 0
            for i in range(count):  # Listed first: a branch on them is unpredictable.
                members[0, np.uintp(size)] = i
                size += table[np.uintp(k), np.uintp(i)] > 0
            for slot in range(size):
                i = members[0, slot]
                weight, row = np.float64(row_values[WEIGHT, i]), k + c * (table[k, i] < 1)
                _add_sample(X, first + i, weight, weight, totals, row)


@kernel
def sum_shadowed(
    X: Array, weights: Array, centers: Array, m: float, limits: Array, is_mitra: bool, totals: Array
) -> None:
    """Add the totals where cluster k's boundary is ``limits[0, k] < u < limits[1, k]``."""
    optimize_for_size()
    c = len(centers)
    panels, table = allocate_strip_buffers(X, c)
    row_values, certainties = (
        allocate_scratch(X, N_ROW_VALUES, STRIP_WIDTH),
        allocate_scratch(X, 1, STRIP_WIDTH),
    )
    for first in range(0, len(X), STRIP_WIDTH):
        count = compute_squared_distances(X, weights, first, centers, panels, table, row_values)
        compute_memberships(table, row_values, count, c, m)
        accumulate_cost(X, first, count, row_values, MIN_DISTANCE, totals)
        for i in range(0, count, get_lane_count(X)):
            moment = zeros(X, 1)
            for k in range(c):
                moment += load(table, (k, i)) * log2(load(table, (k, i)))
            store(certainties, (0, i), compute_certainty(zeros_like(moment) + 1, moment, c))
        for k in range(c):
            for i in range(count):
                u = np.float64(table[np.uintp(k), np.uintp(i)])
                lower = u >= limits[1, k]
                if lower or u > limits[0, k]:
                    powered = row_values[WEIGHT, i] * apply_fuzzifier(u, m)
                    weight = (
                        np.float64(row_values[WEIGHT, i]) if lower and not is_mitra else powered
                    )
                    row = k if lower else c + k
                    _add_sample(X, first + i, weight, powered * certainties[0, i], totals, row)
