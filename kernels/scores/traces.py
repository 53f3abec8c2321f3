"""Sums of squares within and between clusters of dense rows.

Sums are taken about an *anchor* near each cluster, so that a far origin costs no digits.
A centroid is its anchor plus an *offset*. Rows with a negative code are excluded.
"""

import math

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..arrays.labels import get_weight
from ..distances.metrics import compute_squared_distance
from ..simd.memory import (
    broadcast_samples,
    load,
    load_clipped,
    load_like,
    load_panel,
    prefetch_ahead,
    store,
    store_clipped,
    zero_square,
    zeros,
)
from ..simd.panels import get_lane_count
from ..simd.tile import (
    ROW_BYTES,
    ROWS,
    Tile,
    astype,
    max_rows,
    maximum,
    row_indices,
    sqrt,
    sum_lanes,
    sum_rows,
    where,
)

# Sums about the anchors may exceed the answer by this factor before they are taken again.
_MAX_CANCELLATION = 1024.0
_LANES = ROW_BYTES // 8


@kernel
def find_first_members(codes: Array, n_clusters: int) -> Array:
    """Each cluster's first row, or -1 if it has none."""
    rows, missing_count = np.empty(n_clusters, np.intp), n_clusters
    for cluster in range(n_clusters):
        rows[cluster] = -1
    for i in range(len(codes)):
        if codes[i] >= 0 and rows[codes[i]] < 0:
            rows[codes[i]] = i
            missing_count -= 1
            if missing_count == 0:
                break
    return rows


@kernel
def find_anchor_rows(codes: Array, weights: Array | None, sizes: Array) -> Array:
    """Each cluster's first row of substantial weight, or -1 if it has no rows.

    A row of negligible weight may be arbitrarily far from the centroid, in cluster radii.
    """
    if weights is None:
        return find_first_members(codes, len(sizes))
    rows, missing_count = np.full(len(sizes), -1), len(sizes)
    for i in range(len(codes)):
        cluster = codes[i]
        if cluster >= 0 and rows[cluster] < 0 and weights[i] * (2 * len(codes)) >= sizes[cluster]:
            rows[cluster] = i
            missing_count -= 1
            if missing_count == 0:
                break
    return rows


@inline
def _count_vectorized_features(X: Array) -> tuple[int, int]:
    """How many features fill rows of float64 tiles, and how many fill rows of squares."""
    return X.shape[1] - X.shape[1] % _LANES, X.shape[1] - X.shape[1] % ROWS


@inline
def _load_deviation(
    X: Array, i: int, f: int, anchors: Array, cluster: np.uintp, like: Tile
) -> Tile:
    prefetch_ahead(X, (i, f))
    return astype(load_like(X, (i, f), like), anchors) - load_like(anchors, (cluster, f), like)


@kernel
def sum_deviations(
    X: Array, codes: Array, weights: Array | None, anchors: Array, sums: Array, squares: Array
) -> None:
    """Add each row's difference from its anchor to ``sums``, and its square to ``squares``."""
    full_tile_length, vectorized_length = _count_vectorized_features(X)
    for i in range(len(X)):
        if codes[i] < 0:
            continue
        cluster, weight, square = np.uintp(codes[i]), get_weight(weights, i), 0.0
        if full_tile_length:
            total = zeros(sums, 1)
            for f in range(0, full_tile_length, _LANES):
                deviation = _load_deviation(X, i, f, anchors, cluster, total)
                store(sums, (cluster, f), load(sums, (cluster, f)) + deviation * weight)
                total += deviation * deviation
            square = sum_lanes(total)
        if vectorized_length > full_tile_length:
            half = _load_deviation(
                X, i, full_tile_length, anchors, cluster, sum_rows(zero_square(sums))
            )
            store(
                sums,
                (cluster, full_tile_length),
                load_like(sums, (cluster, full_tile_length), half) + half * weight,
            )
            square += sum_lanes(half * half)
        for rest in range(X.shape[1] % ROWS):
            column = np.uintp(vectorized_length + rest)
            difference = X[i, column] - anchors[cluster, column]
            sums[cluster, column] += difference * weight
            square += difference * difference
        squares[cluster] += square * weight


@kernel
def compute_within_trace(sums: Array, squares: Array, sizes: Array) -> tuple[float, bool]:
    """Turn ``sums`` into offsets. Returns the trace, and whether too much of it cancelled."""
    within = about_anchors = 0.0
    for cluster in range(len(sizes)):
        if sizes[cluster] > 0:
            explained = 0.0
            for f in range(sums.shape[1]):
                offset = sums[cluster, f] / sizes[cluster]
                explained += offset * sums[cluster, f]
                sums[cluster, f] = offset
            within += squares[cluster] - explained
            about_anchors += squares[cluster]
    return 0.0 if within < 0 else within, about_anchors > _MAX_CANCELLATION * within


@kernel
def compute_between_trace(anchors: Array, offsets: Array, sizes: Array) -> float:
    total, largest = 0.0, 0
    for cluster in range(len(sizes)):
        total += sizes[cluster]
        largest = cluster if sizes[cluster] > sizes[largest] else largest
    mean, squares = np.zeros(anchors.shape[1]), np.zeros(anchors.shape[1])
    for cluster in range(len(sizes)):
        for f in range(len(mean)):
            mean[f] += _subtract_centroids(anchors, offsets, cluster, largest, f) * (
                sizes[cluster] / total
            )
    for cluster in range(len(sizes)):
        for f in range(len(mean)):  # Sums by feature vectorize.
            difference = _subtract_centroids(anchors, offsets, cluster, largest, f) - mean[f]
            squares[f] += difference * difference * sizes[cluster]
    between = 0.0
    for f in range(len(mean)):
        between += squares[f]
    return between


@inline
def _subtract_centroids(anchors: Array, offsets: Array, a: int, b: int, f: int) -> float:
    return float((anchors[a, f] - anchors[b, f]) + (offsets[a, f] - offsets[b, f]))


@kernel
def compute_traces(
    X: Array,
    codes: Array,
    weights: Array | None,
    sizes: Array,
    anchors: Array,
    offsets: Array,
    squares: Array,
) -> tuple[float, float]:
    """All steps on one thread: fill the last three arrays, and return both traces."""
    anchor_rows = find_anchor_rows(codes, weights, sizes)
    within = 0.0
    for attempt in range(2):
        for cluster in range(len(sizes)):
            squares[cluster] = 0
            for f in range(X.shape[1]):
                if attempt:
                    anchors[cluster, f] += offsets[cluster, f]
                else:
                    anchors[cluster, f] = X[anchor_rows[cluster], f] if sizes[cluster] else 0
                offsets[cluster, f] = 0
        sum_deviations(X, codes, weights, anchors, offsets, squares)
        within, has_cancellation = compute_within_trace(offsets, squares, sizes)
        if not has_cancellation:
            break
    return compute_between_trace(anchors, offsets, sizes), within


@kernel
def sum_radii(
    X: Array, codes: Array, weights: Array | None, anchors: Array, offsets: Array, radii: Array
) -> None:
    """Add each row's distance from its centroid to ``radii``."""
    full_tile_length, vectorized_length = _count_vectorized_features(X)
    for i in range(len(X)):
        if codes[i] < 0:
            continue
        cluster, square = np.uintp(codes[i]), 0.0
        if full_tile_length:
            total = zeros(anchors, 1)
            for f in range(0, full_tile_length, _LANES):
                deviation = _load_deviation(X, i, f, anchors, cluster, total) - load(
                    offsets, (cluster, f)
                )
                total += deviation * deviation
            square = sum_lanes(total)
        if vectorized_length > full_tile_length:
            half = _load_deviation(
                X, i, full_tile_length, anchors, cluster, sum_rows(zero_square(anchors))
            )
            half -= load_like(offsets, (cluster, full_tile_length), half)
            square += sum_lanes(half * half)
        for rest in range(X.shape[1] % ROWS):
            column = np.uintp(vectorized_length + rest)
            difference = X[i, column] - anchors[cluster, column] - offsets[cluster, column]
            square += difference * difference
        radii[cluster] += math.sqrt(square) * get_weight(weights, i)


@kernel
def compute_max_overlaps(
    centroids: Array,
    panels: Array,
    radii: Array,
    max_overlaps: Array,
    coincident: Array,
    start: int,
    stop: int,
) -> None:
    """For clusters ``start:stop``, the greatest sum of two radii over the centroids' distance.

    Other centroids at distance 0 are skipped, and counted in ``coincident``. ``panels``
    are the packed centroids.
    """
    column = radii.reshape(len(radii), 1)
    for first in range(start, stop, get_lane_count(panels)):
        greatest, matches = zeros(panels, 1), zeros(panels, 1) - 1
        own = load_clipped(radii, first, greatest)
        for top in range(0, len(centroids), ROWS):
            squares = compute_squared_distance(
                broadcast_samples(centroids, top, ROWS), load_panel(panels, first)
            )
            radius_sums = own + broadcast_samples(column, top, ROWS)[0]
            ratios = where(squares > 0, radius_sums * radius_sums / squares, 0)
            greatest = maximum(max_rows(ratios), greatest)
            is_cluster = row_indices(squares) < len(centroids) - top
            matches += sum_rows(where((squares == 0) & is_cluster, zeros(panels, 1) + 1, 0))
        store_clipped(max_overlaps, first, sqrt(greatest))
        store_clipped(coincident, first, matches)
