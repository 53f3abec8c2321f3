"""The assignment step of Lloyd's algorithm on dense rows, for every active fit."""

from typing import NamedTuple

import numpy as np

from .._compiler.arithmetic import ceil_div
from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import Samples, compute_squared_distance
from ..simd.bits import trailing_zeros
from ..simd.memory import (
    allocate_scratch,
    broadcast_samples,
    load,
    load_clipped,
    load_like,
    load_panel,
    store,
    zeros,
)
from ..simd.panels import get_lane_count
from ..simd.tile import (
    ROWS,
    Tile,
    astype,
    lane_bits,
    max_lanes,
    minimum,
    reinterpret,
    sum_lanes,
    where,
    zeros_like,
)
from .lloyd import (
    ACTIVE,
    ACTIVE_CENTER_COUNT,
    CHUNK_SIZE,
    CLUSTER_COUNT,
    COUNT,
    FARTHEST_SAMPLE,
    INERTIA,
    MAX_ERROR,
    OFFSET,
    SUM_LANES,
    USES_EXPANSION,
    WEIGHT,
    ClusterTotals,
    LloydState,
)

_CENTER_BLOCK_SIZE = 16
_MASK_BITS = 32


class PackedSamples(NamedTuple):
    """The samples ``X[rows]``."""

    X: Array
    rows: Array
    panels: Array
    norms: Array  # Squared, and padded to complete panels.
    weights: Array  # float64, and padded with zeros; empty for equal weights.


@inline
def _compute_dot_product(x: Samples, y: Samples) -> Tile:
    total = zeros_like(x[0] * y[0])
    for f in range(len(x)):
        total += x[f] * y[f]
    return total


@inline
def fill_norms(samples: PackedSamples, start: int, stop: int) -> float:
    """Fill ``samples.norms[start:stop]``, and return their weighted sum."""
    optimize_for_size()
    total = 0.0
    for first in range(start, stop, get_lane_count(samples.panels)):
        panel = load_panel(samples.panels, first)
        norms = _compute_dot_product(panel, panel)
        store(samples.norms, first, norms)
        if len(samples.weights):
            norms *= astype(load_like(samples.weights, first, norms), norms)
        total += sum_lanes(norms)
    return total


@inline
def store_distance_tile(
    out: Array,
    index: tuple[int, int],
    panel: Samples,
    norms: Tile,
    centers: Array,
    center_norms: Array,
    top: int,
    uses_expansion: bool,
) -> None:
    """Store the squared distances from ``ROWS`` centers, from ``top`` on, to a panel of samples.

    The expansion |x|² + |c|² − 2xc is twice as fast, but it can cancel.
    """
    block = broadcast_samples(centers, top, ROWS)
    if uses_expansion:
        norm_sums = broadcast_samples(center_norms, top, ROWS)[0] + norms
        store(out, index, norm_sums + _compute_dot_product(block, panel) * -2)
    else:
        store(out, index, compute_squared_distance(block, panel))


@inline
def _fill_distances(
    distances: Array, samples: PackedSamples, state: LloydState, top: int, height: int, first: int
) -> None:
    """Squared distances from ``height`` centers, from ``top`` on, to a chunk of samples."""
    width = min(CHUNK_SIZE, len(samples.norms) - first)
    centers, center_norms = state.centers, state.center_norms
    uses_expansion = state.counters[USES_EXPANSION] > 0
    for column in range(0, width, get_lane_count(samples.panels)):
        panel = load_panel(samples.panels, first + column)
        norms = load(samples.norms, first + column)
        for row in range(0, height, ROWS):
            store_distance_tile(
                distances,
                (row, column),
                panel,
                norms,
                centers,
                center_norms,
                top + row,
                uses_expansion,
            )


@inline
def _update_nearest(
    distances: Array, top: int, bottom: int, label: int, nearest: Array, width: int
) -> None:
    """Reduce ``distances[top:bottom]``, whose first row is center ``label``, into ``nearest``.

    ``nearest`` holds each sample's minimum distance, and the bits of that center's label.
    """
    optimize_for_size()
    for column in range(0, width, get_lane_count(distances)):
        minima = load(distances, (top, column))
        current = zeros_like(reinterpret(minima)) + label
        labels = current
        if label:
            previous = load(nearest, (0, column))
            labels = where(minima < previous, labels, reinterpret(load(nearest, (1, column))))
            minima = minimum(minima, previous)
        for row in range(top + 1, bottom):
            current += 1
            candidates = load(distances, (row, column))
            labels = where(candidates < minima, current, labels)
            minima = minimum(candidates, minima)
        store(nearest, (0, column), minima)
        store(nearest, (1, column), reinterpret(labels))


@inline
def _store_labels(
    samples: PackedSamples,
    state: LloydState,
    totals: ClusterTotals,
    fit: int,
    nearest: Array,
    first: int,
    move_count: int,
) -> int:
    """Record a chunk's labels and errors, queue its moves, and return the queue's length."""
    optimize_for_size()
    lanes, width = get_lane_count(nearest), min(CHUNK_SIZE, len(samples.rows) - first)
    inertia, max_error = zeros(nearest, 1), zeros(nearest, 1) + totals.errors[fit, MAX_ERROR]
    offset = state.fits[fit, OFFSET]
    previous_labels = allocate_scratch(state.labels, 1, CHUNK_SIZE)
    for column in range(width, ceil_div(width, lanes) * lanes):
        nearest[0, column] = 0
    for group in range(0, width, _MASK_BITS):
        moved_mask = 0
        for column in range(group, min(group + _MASK_BITS, width), lanes):
            errors, labels = load(nearest, (0, column)), reinterpret(load(nearest, (1, column)))
            if len(samples.weights):
                errors *= astype(load_like(samples.weights, first + column, errors), errors)
            inertia += errors
            if lane_bits(errors > max_error):
                totals.errors[fit, MAX_ERROR] = new_maximum = max_lanes(errors)
                max_error = zeros_like(errors) + new_maximum
                lane = trailing_zeros(lane_bits(errors == new_maximum))
                totals.errors[fit, FARTHEST_SAMPLE] = first + column + lane
            previous = load_like(state.labels, (fit, first + column), labels)
            moved_mask |= lane_bits(astype(labels, previous) != previous) << (column - group)
            store(previous_labels, (0, column), previous)
            store(state.labels, (fit, first + column), labels)
        moved_mask &= (1 << min(width - group, _MASK_BITS)) - 1
        while moved_mask:
            index, move = np.uintp(group + trailing_zeros(moved_mask)), np.uintp(move_count)
            sample, source = np.uintp(first) + index, previous_labels[0, index]
            totals.moves[move, 0] = sample
            totals.moves[move, 1] = offset + source if source >= 0 else -1
            totals.moves[move, 2] = offset + state.labels[np.uintp(fit), sample]
            move_count += 1
            moved_mask &= moved_mask - 1
    totals.errors[fit, INERTIA] += sum_lanes(inertia)
    return move_count


@inline
def apply_moves(samples: PackedSamples, totals: ClusterTotals, move_count: int) -> None:
    """Update the sums, in a separate loop so that the cache misses on X overlap."""
    optimize_for_size()
    sums, like = totals.sums, zeros(totals.sums, 1)
    for move in range(move_count):
        sample = np.uintp(totals.moves[move, 0])
        source, target = totals.moves[move, 1], totals.moves[move, 2]
        weight = samples.weights[sample] if len(samples.weights) else 1.0
        if not weight:
            continue
        totals.sizes[np.uintp(target), COUNT] += 1
        totals.sizes[np.uintp(target), WEIGHT] += weight
        if source >= 0:
            totals.sizes[np.uintp(source), COUNT] -= 1
            totals.sizes[np.uintp(source), WEIGHT] -= weight
        row = samples.rows[sample]
        for f in range(0, samples.X.shape[1], SUM_LANES):
            values = astype(load_clipped(samples.X, (row, f), like), like) * weight
            store(sums, (target, f), load(sums, (target, f)) + values)
            if source >= 0:
                store(sums, (source, f), load(sums, (source, f)) - values)


@inline
def assign_chunk(
    samples: PackedSamples, state: LloydState, totals: ClusterTotals, first: int
) -> None:
    """Assign the chunk of samples from ``first`` on to its nearest center in each active fit."""
    optimize_for_size()
    distances = allocate_scratch(samples.panels, _CENTER_BLOCK_SIZE, CHUNK_SIZE)
    nearest = allocate_scratch(samples.panels, 2, CHUNK_SIZE)
    width = min(CHUNK_SIZE, len(samples.rows) - first)
    center_count = state.counters[ACTIVE_CENTER_COUNT]
    position = label = move_count = 0
    for top in range(0, center_count, _CENTER_BLOCK_SIZE):
        height = min(_CENTER_BLOCK_SIZE, center_count - top)
        _fill_distances(distances, samples, state, top, height, first)
        row = 0
        while row < height:
            fit = state.fits[position, ACTIVE]
            count = min(state.fits[fit, CLUSTER_COUNT] - label, height - row)
            _update_nearest(distances, row, row + count, label, nearest, width)
            row += count
            label += count
            if label == state.fits[fit, CLUSTER_COUNT]:
                move_count = _store_labels(samples, state, totals, fit, nearest, first, move_count)
                position += 1
                label = 0
    apply_moves(samples, totals, move_count)


@kernel
def compute_norms(samples: PackedSamples, start: int, stop: int) -> float:
    """`fill_norms`, callable from Python."""
    return fill_norms(samples, start, stop)


@kernel
def assign_samples(
    samples: PackedSamples, state: LloydState, totals: ClusterTotals, start: int, stop: int
) -> None:
    """`assign_chunk` on a range that starts at a multiple of ``CHUNK_SIZE``."""
    optimize_for_size()
    for first in range(start, stop, CHUNK_SIZE):
        assign_chunk(samples, state, totals, first)
