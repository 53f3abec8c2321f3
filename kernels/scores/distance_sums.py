"""Sums of Euclidean distances from lists of target rows to ranges of source rows.

Rows are addressed by *position* in cluster order: position p is ``X[order[p]]``. A task is
one row of an integer table with the columns below. Tasks write disjoint parts of the output,
so they may run in any order.
"""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import compute_squared_distance, get_cancellation_limit
from ..simd.memory import (
    allocate_scratch,
    broadcast_samples,
    load,
    load_clipped,
    load_like,
    load_panel,
    prefetch,
    store,
    zeros,
)
from ..simd.panels import get_lane_count, pack_selected_panel
from ..simd.square_root import fast_sqrt
from ..simd.tile import ROW_BYTES, ROWS, Tile, any_lanes, astype, min_rows, sum_lanes, sum_rows

# The sources' cluster, a range of the target list, and a range of source positions.
CLUSTER, TARGET_START, TARGET_STOP, SOURCE_START, SOURCE_STOP = range(5)
# Its kind. Unless that is CONTIGUOUS, the source range too is a range of the target list.
KIND = 5
# A task of the last two kinds is symmetric: it also sums from each source over the targets.
CONTIGUOUS, LISTED, BETWEEN_CLUSTERS, WITHIN_CLUSTER = range(4)
MAX_STRIP_WIDTH = 1024
_MAX_LANES = ROW_BYTES // 4
_FLUSH_INTERVAL = 16 * ROWS  # Sources summed in X's dtype before the sum moves to float64.
_WEIGHT, _SQUARED_NORM = range(2)
_MIN_FALLBACK_COUNT = 64
# An error in a close pair is small against a sum over the whole cluster that is centered.
_FLOAT32_SUM_CANCELLATION = 2.0**-8


@inline
def _center_panel(panels: Array, panel: int, center: Array, centered: Array) -> None:
    """Write ``-2 (x - center)`` for each row x of a panel, then ``|x - center|**2``."""
    squared_norms = zeros(panels, 1)
    for f in range(panels.shape[1]):
        difference = load(panels, (panel, f, 0)) - center[f]
        store(centered, (panel, f, 0), difference * -2)
        squared_norms += difference * difference
    store(centered, (panel, panels.shape[1], 0), squared_norms)


@inline
def center_row(X: Array, row: int, center: Array, out: Array, out_row: int) -> float:
    """Write ``X[row] - center`` to a padded row of ``out``; return its squared norm."""
    lanes, squares = get_lane_count(X), zeros(X, 1)
    vectorized_length = X.shape[1] - X.shape[1] % lanes
    for f in range(0, vectorized_length, lanes):
        difference = load(X, (row, f)) - load(center, f)
        store(out, (out_row, f), difference)
        squares += difference * difference
    if vectorized_length < X.shape[1]:
        f = vectorized_length
        difference = load_clipped(X, (row, f), squares) - load_clipped(center, f, squares)
        store(out, (out_row, f), difference)
        squares += difference * difference
    return sum_lanes(squares)  # type: ignore[no-any-return]


@inline
def prefetch_rows(X: Array, rows: Array, start: int, stop: int) -> None:
    for index in range(start, min(stop, len(rows))):
        row = rows[np.uintp(index)]
        for f in range(0, X.shape[1], get_lane_count(X) // 2):
            prefetch(X, (row, f))


@inline
def _copy_rows(X: Array, rows: Array, start: int, out: Array) -> None:
    for r in range(ROWS):
        row = np.uintp(rows[np.uintp(start + r)])
        for f in range(X.shape[1]):
            out[r, np.uintp(f)] = X[row, np.uintp(f)]


@inline
def _accumulate_tile(array: Array, index: int, tile: Tile) -> None:
    store(array, index, load_like(array, index, tile) + tile)


@kernel
def sum_task_distances(
    X: Array,
    order: Array,
    weights: Array,
    centers: Array,
    targets: Array,
    tasks: Array,
    offsets: Array,
    use_dot_products: bool,
    panels: Array,
    centered_panels: Array,
    out: Array,
) -> None:
    """From ``out[offsets[t]]`` on, write each target's weighted sum over task t's sources.

    A symmetric task then writes each source's sum over the targets. If its two ranges are
    the same rows, the two sums of a row add up to the whole. ``weights`` are by position.
    The panels are scratch space for one strip of targets, of d and of d + 1 features.

    Dot products are taken about the source cluster's center, where few pairs cancel. A tile
    in which one does is computed again from differences.
    """
    n_features, lanes = X.shape[1], get_lane_count(X)
    strip_width = len(panels) * lanes
    sources = np.empty((ROWS, n_features), X.dtype)
    centered_sources = np.empty((ROWS, n_features + lanes), X.dtype)
    rows, max_height = np.empty(strip_width, np.intp), 0
    for t in range(len(tasks)):
        max_height = max(max_height, tasks[t, SOURCE_STOP] - tasks[t, SOURCE_START])
    source_rows = np.empty(max_height + ROWS, np.intp)
    source_weights = np.empty(max_height + ROWS, X.dtype)
    target_weights = allocate_scratch(X, 1, MAX_STRIP_WIDTH)[0]
    recent_sums = allocate_scratch(X, 1, MAX_STRIP_WIDTH)[0]
    target_sums = allocate_scratch(out, 1, MAX_STRIP_WIDTH)[0]
    source_sums, source_values = allocate_scratch(X, ROWS, _MAX_LANES), allocate_scratch(X, ROWS, 2)
    for t in range(len(tasks)):
        center = centers[tasks[t, CLUSTER]]
        target_start, target_stop = tasks[t, TARGET_START], tasks[t, TARGET_STOP]
        source_start = tasks[t, SOURCE_START]
        height = tasks[t, SOURCE_STOP] - source_start
        target_offset = offsets[t] - target_start
        source_offset = target_offset + target_stop
        kind = tasks[t, KIND]
        symmetric = kind >= BETWEEN_CLUSTERS
        diagonal = symmetric and source_start == target_start
        threshold = get_cancellation_limit(X)
        if kind != BETWEEN_CLUSTERS:
            threshold = min(threshold, _FLOAT32_SUM_CANCELLATION)
        for i in range(height + ROWS):
            source = source_start + min(i, height - 1)
            position = np.uintp(source if kind == CONTIGUOUS else targets[np.uintp(source)])
            source_rows[i] = order[position]
            source_weights[i] = weights[position] if i < height else 0
        if symmetric:
            for i in range(height):
                out[np.uintp(source_offset + i)] = 0
        expand, tile_count, fallback_count = use_dot_products, 0, 0
        for left in range(target_start, target_stop, strip_width):
            width = min(strip_width, target_stop - left)
            for i in range(width + -width % lanes):
                position = np.uintp(targets[np.uintp(left + min(i, width - 1))])
                rows[i] = order[position]
                target_weights[i] = weights[position] if i < width else 0
                recent_sums[i] = 0
                target_sums[i] = 0
            for column in range(0, width, lanes):
                prefetch_rows(X, rows, column + lanes, min(column + 2 * lanes, width))
                pack_selected_panel(X, rows, column, panels, column // lanes)
                if expand:
                    _center_panel(panels, column // lanes, center, centered_panels)
            # On the diagonal, this source is the strip's first target.
            first_source = left - target_start
            stop = min(first_source + width, height) if diagonal else height
            for top in range(0, stop, ROWS):
                prefetch_rows(X, source_rows, top + ROWS, min(top + 2 * ROWS, stop))
                for r in range(ROWS):
                    source_values[r, _WEIGHT] = source_weights[np.uintp(top + r)]
                    if expand:
                        row = source_rows[np.uintp(top + r)]
                        squared_norm = center_row(X, row, center, centered_sources, r)
                        source_values[r, _SQUARED_NORM] = squared_norm
                has_sources = False
                first_column, first_mirrored = 0, 0 if symmetric else width
                if diagonal and top >= first_source:
                    first_column = (top - first_source) // lanes * lanes
                    first_mirrored = first_column + lanes
                store(source_sums, (0, 0), zeros(X, ROWS))
                for column in range(first_column, width, lanes):
                    squared, use_differences = zeros(X, ROWS), True
                    if expand:
                        x, y = (
                            broadcast_samples(centered_sources, 0, ROWS),
                            load_panel(centered_panels, column),
                        )
                        squared = (
                            broadcast_samples(source_values, 0, ROWS)[_SQUARED_NORM] + y[n_features]
                        )
                        for f in range(n_features):
                            squared += x[f] * y[f]
                        # Rows that cancel have similar norms, so one norm stands for both.
                        use_differences = any_lanes(
                            min_rows(squared) < y[n_features] * (2.5 * threshold)
                        )
                        tile_count += 1
                        fallback_count += use_differences
                    if use_differences:
                        if not has_sources:
                            _copy_rows(X, source_rows, top, sources)
                            has_sources = True
                        squared = compute_squared_distance(
                            broadcast_samples(sources, 0, ROWS), load_panel(panels, column)
                        )
                    distances = fast_sqrt(squared)
                    weighted = distances * broadcast_samples(source_values, 0, ROWS)[_WEIGHT]
                    _accumulate_tile(recent_sums, column, sum_rows(weighted))
                    if column >= first_mirrored:
                        previous = load_like(source_sums, (0, 0), distances)
                        mirrored = previous + distances * load(target_weights, column)
                        store(source_sums, (0, 0), mirrored)
                if first_mirrored < width:
                    for r in range(min(ROWS, stop - top)):
                        total = sum_lanes(load(source_sums, (r, 0)))
                        out[np.uintp(source_offset + top + r)] += total
                if (top + ROWS) % _FLUSH_INTERVAL == 0 or top + ROWS >= stop:
                    for column in range(0, width, lanes):
                        _accumulate_tile(
                            target_sums, column, astype(load(recent_sums, column), out)
                        )
                        store(recent_sums, column, zeros(X, 1))
                if 2 * fallback_count > tile_count + _MIN_FALLBACK_COUNT:
                    expand = False
            for i in range(width):
                out[np.uintp(target_offset + left + i)] = target_sums[i]


@kernel
def accumulate_task_sums(tasks: Array, offsets: Array, task_sums: Array, sums: Array) -> None:
    """Add the output of each task, in order, to ``sums``, which parallels the target list."""
    for t in range(len(tasks)):
        start, count = tasks[t, TARGET_START], tasks[t, TARGET_STOP] - tasks[t, TARGET_START]
        for i in range(count):
            sums[np.uintp(start + i)] += task_sums[np.uintp(offsets[t] + i)]
        if tasks[t, KIND] >= BETWEEN_CLUSTERS:
            start, offset = tasks[t, SOURCE_START], offsets[t] + count
            for i in range(tasks[t, SOURCE_STOP] - tasks[t, SOURCE_START]):
                sums[np.uintp(start + i)] += task_sums[np.uintp(offset + i)]


@kernel
def reduce_entry_sums(
    targets: Array,
    sources: Array,
    sums: Array,
    order: Array,
    codes: Array,
    totals: Array,
    own: Array,
    nearest: Array,
) -> None:
    """Record each row's sum over its ``own`` cluster, and lower its mean to the ``nearest``."""
    for entry in range(len(sources)):
        position, cluster = np.uintp(targets[entry]), sources[entry]
        row = np.uintp(order[position])
        if cluster == codes[position]:
            own[row] = sums[entry]
        else:
            nearest[row] = min(nearest[row], sums[entry] / totals[np.uintp(cluster)])
