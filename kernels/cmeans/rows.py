"""What c-means needs before its iterations and reports after them, row by row."""

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import kernel
from .._typing import Array
from ..simd.memory import allocate_scratch, load, load_clipped, store, store_clipped
from ..simd.panels import get_lane_count
from ..simd.tile import astype, maximum, minimum
from .memberships import (
    COST,
    MIN_DISTANCE,
    N_ROW_VALUES,
    NO_WEIGHTS,
    STRIP_WIDTH,
    allocate_strip_buffers,
    compute_memberships,
    compute_rough_memberships,
    compute_squared_distances,
    find_two_nearest,
)
from .sums import MARGIN, NEAREST, SECOND_NEAREST

LOW, HIGH, SUM, SQUARES, NONFINITE_FLAG = range(5)


@kernel
def summarize_features(X: Array, weights: Array) -> Array:
    """Each feature's range and weighted sums over rows of positive weight, in the rows named.

    NONFINITE_FLAG is NaN unless every value is finite.
    """
    optimize_for_size()
    d = X.shape[1]
    summary = np.zeros((5, d + get_lane_count(X)))
    for f in range(d):
        summary[LOW, f], summary[HIGH, f] = np.inf, -np.inf
    for first in range(0, len(X), STRIP_WIDTH):
        for f in range(0, d, get_lane_count(summary)):
            low, high = load(summary, (LOW, f)), load(summary, (HIGH, f))
            total, squares = load(summary, (SUM, f)), load(summary, (SQUARES, f))
            nonfinite_flag = load(summary, (NONFINITE_FLAG, f))
            for i in range(first, min(first + STRIP_WIDTH, len(X))):
                x = astype(load_clipped(X, (i, f), low), low)
                weight = weights[np.uintp(i)] if len(weights) else 1.0
                nonfinite_flag += x - x
                if weight > 0:
                    low, high = minimum(x, low), maximum(x, high)
                    total += x * weight
                    squares += x * weight * x
            store(summary, (LOW, f), low)
            store(summary, (HIGH, f), high)
            store(summary, (SUM, f), total)
            store(summary, (SQUARES, f), squares)
            store(summary, (NONFINITE_FLAG, f), nonfinite_flag)
    return summary


@kernel
def assign_rows(
    X: Array,
    centers: Array,
    m: float,
    ratio: float,
    objective: bool,
    labels: Array,
    costs: Array,
    membership: Array,
) -> None:
    """Fill in each row's nearest center, its cost, and memberships if they have columns.

    These are fuzzy unless ``ratio`` is positive. The cost is the row's term of J if
    ``objective``, else its least squared distance.
    """
    optimize_for_size()
    c = len(centers)
    panels, table = allocate_strip_buffers(X, c)
    row_values = allocate_scratch(X, N_ROW_VALUES, STRIP_WIDTH)
    for first in range(0, len(X), STRIP_WIDTH):
        count = compute_squared_distances(X, NO_WEIGHTS, first, centers, panels, table, row_values)
        for i in range(0, count, get_lane_count(X)):
            store_clipped(labels, first + i, astype(find_two_nearest(table, i, c)[0], np.int32))
        if ratio > 0:
            compute_rough_memberships(table, row_values, count, c, ratio)
        elif objective or membership.shape[1]:
            compute_memberships(table, row_values, count, c, m)
        for i in range(0, count, get_lane_count(X)):
            store_clipped(
                costs, first + i, load(row_values, (COST if objective else MIN_DISTANCE, i))
            )
        for i in range(count):
            for k in range(membership.shape[1]):
                membership[np.uintp(first + i), np.uintp(k)] = table[np.uintp(k), np.uintp(i)]


@kernel
def mark_regions_by_margin(ranks: Array, thresholds: Array, lower: Array, boundary: Array) -> None:
    """Set the regions of each ranked row in masks that start out false."""
    optimize_for_size()
    for i in range(len(lower)):
        nearest, second_nearest = np.uintp(ranks[NEAREST, i]), np.uintp(ranks[SECOND_NEAREST, i])
        in_lower_approximation = ranks[MARGIN, i] > thresholds[nearest]
        lower[i, nearest] = in_lower_approximation
        boundary[i, nearest] = boundary[i, second_nearest] = not in_lower_approximation
