"""The sums behind the indices of a fuzzy partition."""

import math

import numpy as np

from .._compiler.arithmetic import ceil_div
from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import (
    allocate_scratch,
    load,
    load_clipped,
    prefetch,
    prefetch_ahead,
    store,
    zero_square,
    zeros,
)
from ..simd.panels import get_lane_count, pack_panel
from ..simd.tile import (
    ROWS,
    Tile,
    astype,
    max_lanes,
    maximum,
    min_lanes,
    minimum,
    sum_lanes,
    sum_rows,
    transpose,
    where,
)
from ..simd.vector_math import log2
from .memberships import (
    N_ROW_VALUES,
    NO_WEIGHTS,
    STRIP_WIDTH,
    WEIGHT,
    allocate_strip_buffers,
    apply_fuzzifier,
    compute_squared_distances,
    internal_kernel,
)

_ROW_SUM_TOLERANCE = 0.05  # Enough for a table that was rounded for print.
_CACHED_VALUES = 1024
_FLOAT32_TERMS = 16  # Terms that are added in the dtype of U, which may be float32.


@inline
def _compute_term(u: Tile, entropy: bool) -> Tile:
    return u * log2(u) * -math.log(2) if entropy else u * u


@inline
def _find_max_row_sum_error(U: Array, start: int, stop: int) -> float:
    """The greatest difference from 1 of a row sum, from transposed squares of ``U``."""
    errors = sum_rows(zero_square(U))
    vectorized_stop = stop - (stop - start) % ROWS
    for i in range(start, vectorized_stop, ROWS):
        square = zero_square(U)
        for k in range(0, U.shape[1], ROWS):
            square += load_clipped(U, (i, k), square)
        errors = maximum(abs(sum_rows(transpose(square)) - 1), errors)
    error = max_lanes(errors)
    for i in range(vectorized_stop, stop):
        row_sum = 0.0
        for k in range(U.shape[1]):
            row_sum += U[i, k]
        error = max(error, abs(row_sum - 1))
    return float(error)


@inline
def _count_invalid_rows(values: Array, start: int, stop: int, n_clusters: int) -> int:
    invalid_count = 0
    for i in range(np.uintp(start), np.uintp(stop)):
        first = i * np.uintp(n_clusters)
        row_sum = values[first]
        for k in range(1, n_clusters):
            row_sum += values[first + np.uintp(k)]
        invalid_count += not abs(row_sum - 1) <= _ROW_SUM_TOLERANCE
    return invalid_count


@internal_kernel
def _count_invalid_narrow_rows(values: Array, start: int, stop: int, n_clusters: int) -> int:
    """For 2 to 4 clusters. With a constant stride, LLVM vectorizes the loop over rows."""
    if n_clusters == 2:
        return _count_invalid_rows(values, start, stop, 2)
    if n_clusters == 3:
        return _count_invalid_rows(values, start, stop, 3)
    return _count_invalid_rows(values, start, stop, 4)


@kernel
def sum_memberships(U: Array, entropy: bool) -> float:
    """The sum of -u ln u if ``entropy``, else of u squared; NaN unless U is valid."""
    optimize_for_size()
    values, lanes, c = U.reshape(U.size), get_lane_count(U), U.shape[1]
    min_values = zeros(U, 1)
    total, error = astype(min_values, np.float64), 0.0
    height = max(_CACHED_VALUES // (c * lanes), 1) * lanes
    for start in range(0, len(U), height):
        stop = min(start + height, len(U))
        for first in range(start * c, stop * c, _FLOAT32_TERMS * lanes):
            terms = zeros(U, 1)
            for i in range(first, min(first + _FLOAT32_TERMS * lanes, stop * c), lanes):
                prefetch_ahead(values, i)
                u = load(values, i) if i + lanes <= len(values) else load_clipped(values, i, terms)
                terms += _compute_term(u, entropy)
                min_values = minimum(u, min_values)
            total += astype(terms, np.float64)
        if 2 <= c <= 4:
            error += _count_invalid_narrow_rows(values, start, stop, c)
        else:
            error = max(error, _find_max_row_sum_error(U, start, stop))
    is_valid = min_lanes(min_values) >= 0 and error <= _ROW_SUM_TOLERANCE
    return float(sum_lanes(total)) if is_valid else math.nan


@kernel
def sum_transposed_memberships(U: Array, start: int, stop: int, entropy: bool) -> float:
    """`sum_memberships` of ``U.T[start:stop]``. Only the last range may end within a panel."""
    optimize_for_size()
    lanes = get_lane_count(U)
    min_values = errors = zeros(U, 1)
    total = astype(errors, np.float64)
    row_sums = allocate_scratch(U, 1, _CACHED_VALUES)
    for first in range(start, stop, _CACHED_VALUES):
        count = min(_CACHED_VALUES, stop - first)
        for k in range(len(U)):
            for left in range(0, count, _FLOAT32_TERMS * lanes):
                terms = zeros(U, 1)
                for i in range(left, min(left + _FLOAT32_TERMS * lanes, count), lanes):
                    index = k, first + i
                    prefetch(U, (k + 1, first + i))
                    u = load(U, index) if i + lanes <= count else load_clipped(U, index, terms)
                    store(row_sums, (0, i), u + load(row_sums, (0, i)) if k else u)
                    terms += _compute_term(u, entropy)
                    min_values = minimum(u, min_values)
                total += astype(terms, np.float64)
        for i in range(count, ceil_div(count, lanes) * lanes):
            row_sums[0, i] = 1
        for i in range(0, count, lanes):
            errors = maximum(abs(load(row_sums, (0, i)) - 1), errors)
    is_valid = min_lanes(min_values) >= 0 and max_lanes(errors) <= _ROW_SUM_TOLERANCE
    return float(sum_lanes(total)) if is_valid else math.nan


@kernel
def compute_fuzzy_objective(X: Array, U: Array, centers: Array, m: float) -> float:
    """J for any memberships U."""
    panels, table = allocate_strip_buffers(X, len(centers))
    memberships = np.empty((1, len(centers), get_lane_count(X)), X.dtype)
    row_values, total = (
        allocate_scratch(X, N_ROW_VALUES, STRIP_WIDTH),
        astype(zeros(X, 1), np.float64),
    )
    for first in range(0, len(X), STRIP_WIDTH):
        count = compute_squared_distances(X, NO_WEIGHTS, first, centers, panels, table, row_values)
        for i in range(0, count, get_lane_count(X)):
            pack_panel(U, first + i, memberships, 0)
            cost = zeros(X, 1)
            for k in range(len(centers)):
                powered = apply_fuzzifier(load(memberships, (0, k, 0)), m)
                # The squared distance to another cluster's fill value may be infinite.
                cost += where(powered > 0, powered * load(table, (k, i)), 0)
            total += astype(where(load(row_values, (WEIGHT, i)) > 0, cost, 0), total)
    return float(sum_lanes(total))
