"""Distances between sparse rows, through an index from features to rows."""

import math
from typing import NamedTuple

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import load, load_clipped, prefetch, store, store_clipped, zeros
from ..simd.panels import get_lane_count
from ..simd.tile import any_lanes, zeros_like
from .metrics import CANCELLATION_THRESHOLD, Metric, from_squared

_CACHED_ENTRIES = 1 << 15
_ONE = np.uintp(1)  # Unsigned indices need no check for negatives.


class CompressedArrays(NamedTuple):
    """The arrays of a canonical CSR or CSC matrix, with float64 data."""

    starts: Array
    indices: Array
    data: Array


@inline
def _compute_term(value: float, is_l1: bool) -> float:
    return abs(value) if is_l1 else value * value


@kernel
def fill_norms(X: CompressedArrays, is_l1: bool, norms: Array) -> None:
    """Each row's sum of absolute values if ``is_l1``, else of squares."""
    for i in range(len(X.starts) - 1):
        total = 0.0
        for entry in range(np.uintp(X.starts[i]), np.uintp(X.starts[i + 1])):
            total += _compute_term(X.data[entry], is_l1)
        norms[i] = total


@kernel
def fill_unit_data(X: CompressedArrays, out: Array, start: int, stop: int) -> None:
    """Write the data of ``X[start:stop]`` with each non-zero row position unit length."""
    for i in range(start, stop):
        entries = range(np.uintp(X.starts[i]), np.uintp(X.starts[i + 1]))
        largest, square = 1e-300, 0.0
        for entry in entries:
            largest = max(largest, abs(X.data[entry]))
        inverse = 1 / largest
        for entry in entries:
            square += (X.data[entry] * inverse) ** 2
        inverse_norm = 1 / math.sqrt(square) if square > 0 else 0.0
        for entry in entries:
            out[entry] = X.data[entry] * inverse * inverse_norm


@inline
def _sum_differences(
    X: CompressedArrays, i: int, Y: CompressedArrays, j: int, is_l1: bool
) -> float:
    a, a_stop, b, b_stop = X.starts[i], X.starts[i + 1], Y.starts[j], Y.starts[j + 1]
    total = 0.0
    while a < a_stop or b < b_stop:
        in_x = b == b_stop or (a < a_stop and X.indices[a] <= Y.indices[b])
        in_y = a == a_stop or (b < b_stop and Y.indices[b] <= X.indices[a])
        total += _compute_term((X.data[a] if in_x else 0.0) - (Y.data[b] if in_y else 0.0), is_l1)
        a, b = a + in_x, b + in_y
    return total


@inline
def _add_overlaps(
    X: CompressedArrays, i: int, Y_csc: CompressedArrays, is_l1: bool, sums: Array
) -> None:
    """Add half of what shared features take off the sum of two rows' norms."""
    should_prefetch = len(Y_csc.data) > _CACHED_ENTRIES
    for entry in range(np.uintp(X.starts[i]), np.uintp(X.starts[i + 1])):
        if should_prefetch:  # Each feature's rows start with a cache miss.
            next_start = Y_csc.starts[X.indices[min(int(np.intp(entry)) + 4, len(X.indices) - 1)]]
            for line in range(3):
                prefetch(Y_csc.indices, next_start + 16 * line)
                prefetch(Y_csc.data, next_start + 16 * line)
                prefetch(Y_csc.data, next_start + 16 * line + 8)
        feature, x = np.uintp(X.indices[entry]), X.data[entry]
        entries = range(np.uintp(Y_csc.starts[feature]), np.uintp(Y_csc.starts[feature + _ONE]))
        if is_l1:
            low, high, sign = min(x, 0.0), max(x, 0.0), math.copysign(1.0, x)
            for position in entries:
                sums[np.uintp(Y_csc.indices[position])] += sign * min(
                    max(Y_csc.data[position], low), high
                )
        else:
            for position in entries:
                sums[np.uintp(Y_csc.indices[position])] += x * Y_csc.data[position]


@kernel
def fill_sparse_distances(
    metric: Metric,
    is_l1: bool,
    X: CompressedArrays,
    x_norms: Array,
    rows: Array,
    Y: CompressedArrays,
    y_norms: Array,
    Y_csc: CompressedArrays,
    out: Array,
) -> None:
    """Write the distances from ``X[rows]`` to Y, whose CSC form is ``Y_csc``.

    ``y_norms`` is padded to whole panels with infinity. Pairs that cancel are recomputed.
    """
    sums, lanes, n_columns = np.zeros(len(y_norms)), get_lane_count(y_norms), out.shape[1]
    for row in range(len(rows)):
        i = rows[row]
        _add_overlaps(X, i, Y_csc, is_l1, sums)
        for first in range(0, n_columns, lanes):
            norms = load(y_norms, first) + x_norms[i]
            total = norms - 2 * load(sums, first)
            if any_lanes(total < norms * CANCELLATION_THRESHOLD):
                store(sums, first, total)
                for j in range(first, min(first + lanes, n_columns)):
                    if sums[j] < (y_norms[j] + x_norms[i]) * CANCELLATION_THRESHOLD:
                        sums[j] = _sum_differences(X, i, Y, j, is_l1)
                total = load(sums, first)
            store(sums, first, zeros_like(total))
            if first + lanes <= n_columns:
                store(out, (row, first), from_squared(metric, total))
            else:
                store_clipped(out, (row, first), from_squared(metric, total))


@kernel
def add_to_centroids(X: CompressedArrays, codes: Array, weights: Array, centroids: Array) -> None:
    """Add the rows, times ``weights``, to the columns of ``centroids`` that their codes name."""
    for i in range(len(codes)):
        if codes[i] >= 0:
            for entry in range(np.uintp(X.starts[i]), np.uintp(X.starts[i + 1])):
                centroids[np.uintp(X.indices[entry]), np.uintp(codes[i])] += (
                    weights[i] * X.data[entry]
                )


@kernel
def fill_products(X: CompressedArrays, first: int, centroids: Array, out: Array) -> None:
    """Write the products of the rows from ``X[first]`` on with the columns of ``centroids``."""
    for row in range(len(out)):
        entries = range(np.uintp(X.starts[first + row]), np.uintp(X.starts[first + row + 1]))
        for left in range(0, out.shape[1], get_lane_count(out)):
            total = zeros(out, 1)
            for entry in entries:
                total += load_clipped(centroids, (X.indices[entry], left), total) * X.data[entry]
            store_clipped(out, (row, left), total)
