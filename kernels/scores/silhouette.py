"""The exact silhouette from distance tiles: each pair once, in O(n) memory.

Samples are sorted into *segments* that share their labels. Each target sample visits all
source samples in that order, and an accumulator takes its sum of distances to each segment.
The sums do not depend on how the pairs are split into blocks of whole strips, provided that
block (i, j) runs after blocks (i - 1, j) and (i, j - 1).
"""

from typing import Any, NamedTuple

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import Metric, distance
from ..simd.memory import (
    allocate_scratch,
    broadcast_samples,
    load,
    load_like,
    load_panel,
    store,
    zeros,
)
from ..simd.panels import get_lane_count
from ..simd.tile import ROW_BYTES, ROWS, astype, sum_rows, transpose
from .accumulators import Accumulator, add_sums

STRIP_WIDTH = 256
_MAX_LANES = ROW_BYTES // 4
_STRIP_STRIDE = STRIP_WIDTH + 16  # Rows a power of two apart would share cache sets.
_STRIP_BYTES = 1 << 19


class Segments(NamedTuple):
    """Sorted samples. Per-sample arrays are padded to whole panels, with weight 0."""

    segment_indices: Array
    ends: Array
    weights: Array


@inline
def get_strip_width(panels: Array) -> int:
    """How many targets to process at a time so that their panels stay in cache."""
    width = STRIP_WIDTH
    while width > 2 * _MAX_LANES and width * panels.shape[1] * panels.itemsize > _STRIP_BYTES:
        width //= 2
    return width


@kernel
def append_panel_norms(panels: Array, origin: Array) -> None:
    """Subtract ``origin``, and set each sample's last feature to minus half its squared norm."""
    for panel in range(len(panels)):
        squares = astype(zeros(panels, 1), np.float64)
        for f in range(len(origin)):
            values = load(panels, (panel, f, 0)) - origin[f]
            store(panels, (panel, f, 0), values)
            squares += astype(values, np.float64) * astype(values, np.float64)
        store(panels, (panel, len(origin), 0), squares * -0.5)


@inline
def accumulate_block(
    accumulator: Accumulator,
    segments: Segments,
    block: Array,
    column: int,
    start: int,
    stop: int,
    target: int,
) -> None:
    """Sum a panel of ``block``, whose rows are the sources from ``start``, by segment."""
    source, stop = start, min(stop, segments.ends[-1])
    while source < stop:
        segment = segments.segment_indices[source]
        end = min(segments.ends[segment], stop)
        sums = zeros(block, 1)
        for i in range(source, end):
            sums += load(block, (i - start, column)) * segments.weights[np.uintp(i)]
        add_sums(
            accumulator, segment, end == segments.ends[segment], target, astype(sums, np.float64)
        )
        source = end


@inline
def accumulate_mirrored_block(
    accumulator: Accumulator,
    segments: Segments,
    block: Array,
    left: int,
    start: int,
    stop: int,
    target: int,
) -> None:
    """As `accumulate_block`, where sources are the columns from ``left`` and targets the rows."""
    lanes, mirror = get_lane_count(block), allocate_scratch(block, _MAX_LANES, _MAX_LANES)
    while start < stop:
        segment = segments.segment_indices[start]
        end = (
            stop
            if segments.ends[segment] >= stop
            else segments.ends[segment] - segments.ends[segment] % lanes
        )
        if end > start:  # Whole panels of one segment: add along the rows, and transpose once.
            for row in range(0, lanes, ROWS):
                sums = zeros(block, ROWS)
                for source in range(start, end, lanes):
                    sums += load_like(block, (row, source - left), sums) * load(
                        segments.weights, source
                    )
                store(mirror, (0, row), sum_rows(transpose(sums)))
            add_sums(
                accumulator,
                segment,
                segments.ends[segment] == end,
                target,
                astype(load(mirror, (0, 0)), np.float64),
            )
        else:
            end = start + lanes
            for row in range(0, lanes, ROWS):
                tile = load_like(block, (row, start - left), zeros(block, ROWS))
                store(mirror, (0, row), transpose(tile))
            column: Any = np.intp(0)  # For a literal, Numba would compile the callee again.
            accumulate_block(accumulator, segments, mirror, column, start, end, target)
        start = end


@kernel
def sum_distances(
    metric: Metric,
    sources: Array,
    targets: Array,
    segments: Segments,
    accumulator: Accumulator,
    bounds: tuple[int, int, int, int],
    mirrored: bool,
) -> None:
    """Accumulate the distances from ``sources[a:b]`` to ``targets[c:d]``.

    Both are panels, and ``bounds`` (a, b, c, d) are whole panels or the ends.
    With ``mirrored`` they are the same samples: only pairs on or above the diagonal are
    computed, and each is added to the sums of both of its samples.
    """
    source_start, source_stop, target_start, target_stop = bounds
    lanes, width = get_lane_count(targets), get_strip_width(targets)
    block = allocate_scratch(targets, _MAX_LANES, _STRIP_STRIDE)
    for left in range(target_start, target_stop, width):
        right = min(left + width, target_stop)
        for top in range(source_start, min(source_stop, right) if mirrored else source_stop, lanes):
            first = max(left, top) if mirrored else left
            for target in range(first, right, lanes):
                y = load_panel(targets, target)
                for row in range(0, lanes, ROWS):
                    tile = distance(metric, broadcast_samples(sources, top + row, ROWS), y)
                    store(block, (row, target - left), tile)
                accumulate_block(
                    accumulator, segments, block, target - left, top, top + lanes, target
                )
            first_mirrored = max(left, top + lanes)
            if mirrored and first_mirrored < right:
                accumulate_mirrored_block(
                    accumulator, segments, block, left, first_mirrored, right, top
                )
