"""Sums of distances straight from the register tile, for dense rows."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._distances import DenseDistances
from ..._distances.dot_products import select_expansion_origin
from ..._execution.threads import (
    BLOCK_COST,
    THREAD_COST,
    choose_block_size,
    get_thread_count,
    run_blocks,
    run_ranges,
)
from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ..._validation.labels import Partition
from ...kernels._compiler.arithmetic import ceil_div
from ...kernels.arrays.labels import group_rows
from ...kernels.distances.metrics import DotProductExpansion
from ...kernels.scores.accumulators import (
    Accumulator,
    ClusterSums,
    NearestCluster,
    reduce_cluster_sums,
)
from ...kernels.scores.silhouette import (
    STRIP_WIDTH,
    Segments,
    append_panel_norms,
    get_strip_width,
    sum_distances,
)
from ...kernels.simd.panels import allocate_aligned, allocate_empty_panels, pack_rows
from .sums import PADDING, DistanceSums, SumsFunction, create_accumulator, get_accumulated_sums

# The blocks of m ranges form a wavefront that is m / 4 blocks wide on average.
_RANGES_PER_THREAD = 6
_MIN_BLOCK_COST = 4 * THREAD_COST
_MIN_THREADED_COST = 5 * THREAD_COST
# Up to these sizes a pass is too short for a wavefront, and each strip has a table of its own.
_MAX_PRIVATE_TABLE_ROWS = 1024
_MAX_PRIVATE_TABLE_ENTRIES = 1 << 14
_MIN_PRIVATE_TABLE_PAIR_COST = 8
_MAX_TARGETS_PER_BLOCK = 8192

type BlockBounds = tuple[int, int, int, int]


class SegmentLayout(NamedTuple):
    """Rows in segments. Their weights are divided by ``weight_unit``, to fit float32."""

    order: Array
    segments: Segments
    weight_unit: float


def _create_layout(
    order: Array, segment_indices: Array, ends: Array, weights: Array | None, X: Array
) -> SegmentLayout:
    """``segment_indices`` is of the rows ``order``, and ``weights`` of all."""
    padded, weight_unit = np.zeros(len(order) + PADDING, X.dtype), 1.0
    if weights is None:
        padded[: len(order)] = 1
    else:
        weight_unit = 2.0 ** math.frexp(weights.max())[1]
        padded[: len(order)] = weights[order] / weight_unit
    segments = Segments(segment_indices, ends, padded)
    return SegmentLayout(as_readonly_array(order), segments, weight_unit)


def _create_cluster_layout(partition: Partition, X: Array) -> SegmentLayout:
    order, starts = group_rows(partition.codes, 0, len(partition.sizes))
    return _create_layout(order, partition.codes[order], starts[1:], partition.weights, X)


def _pack_sorted_rows(
    X: Array, rows: Array, n_jobs: int | None, origin: Array | None = None
) -> Array:
    """With an ``origin``, the panels are those that `DotProductExpansion` reads."""
    n_features = X.shape[1] if origin is None else X.shape[1] + 1
    panels = allocate_empty_panels(len(rows), n_features, X.dtype)

    def pack_range(start: int, stop: int) -> None:
        pack_rows(X, rows, panels, start, stop)
        if origin is not None:
            append_panel_norms(panels[start:stop], origin)

    run_ranges(pack_range, len(panels), panels.strides[0] / 8 + 64, n_jobs)
    return as_readonly_array(panels)


def _split_range(start: int, stop: int, step: int) -> list[tuple[int, int]]:
    return list(pairwise([*range(start, stop, step), stop]))


def _make_block_accumulator(
    distances: DenseDistances, layout: SegmentLayout, n_jobs: int | None
) -> tuple[Callable[[Accumulator, BlockBounds], None], int]:
    """A function that accumulates both directions of a block of pairs, and its strip width."""
    origin = select_expansion_origin(distances, layout.order)
    metric = distances.metric if origin is None else DotProductExpansion(distances.metric)
    sources = targets = _pack_sorted_rows(distances.X, layout.order, n_jobs, origin)
    if distances.Y is not distances.X:
        sources = _pack_sorted_rows(distances.Y, layout.order, n_jobs, origin)

    def accumulate(accumulator: Accumulator, bounds: BlockBounds) -> None:
        sum_distances(metric, sources, targets, layout.segments, accumulator, bounds, True)

    return accumulate, get_strip_width(targets)


def choose_block_side(n_rows: int, pair_cost: float, strip_width: int, thread_count: int) -> int:
    """The side of the wavefront's blocks. Any number of whole strips gives the same bits."""
    side = math.sqrt(BLOCK_COST / pair_cost)
    if thread_count > 1:
        min_side = math.sqrt(_MIN_BLOCK_COST / pair_cost)
        side = min(side, max(n_rows / (_RANGES_PER_THREAD * thread_count), min_side), n_rows / 8)
    return max(int(side) // strip_width, 1) * strip_width


def list_wavefront_blocks(
    n_rows: int, side: int, split: int = 0
) -> tuple[list[BlockBounds], list[list[int]]]:
    """The blocks on and above the diagonal, and the indices of those that each must follow."""
    ranges = _split_range(0, split, side)
    split_index = len(ranges)
    ranges += _split_range(split, n_rows, side)
    # Blocks of one anti-diagonal share no rows.
    coordinates = [
        (i, total - i)
        for total in range(2 * len(ranges) - 1)
        for i in range(max(total - len(ranges) + 1, 0), total // 2 + 1)
        if not split or i < split_index <= total - i
    ]
    indices = {pair: index for index, pair in enumerate(coordinates)}
    dependencies = [
        [indices[pair] for pair in ((i - 1, j), (i, j - 1)) if pair in indices]
        for i, j in coordinates
    ]
    return [ranges[i] + ranges[j] for i, j in coordinates], dependencies


def _accumulate_pairs(
    distances: DenseDistances,
    layout: SegmentLayout,
    accumulator: Accumulator,
    n_jobs: int | None,
    split: int = 0,
) -> None:
    """Accumulate every pair of rows, or only those on opposite sides of ``split``."""
    accumulate, strip_width = _make_block_accumulator(distances, layout, n_jobs)
    n_rows = len(layout.order)
    if n_rows**2 * distances.pair_cost < _MIN_THREADED_COST and not split:
        return accumulate(accumulator, (0, n_rows, 0, n_rows))
    side = choose_block_side(n_rows, distances.pair_cost, strip_width, get_thread_count(n_jobs))
    blocks, dependencies = list_wavefront_blocks(n_rows, side, split)
    run_blocks(
        lambda block: accumulate(accumulator, blocks[block]),
        len(blocks),
        n_jobs,
        get_dependencies=dependencies.__getitem__,
        description="Silhouette",
    )


def _restore_row_order(accumulator: NearestCluster, layout: SegmentLayout) -> DistanceSums:
    sums = get_accumulated_sums(accumulator)
    own, nearest = np.empty(len(layout.order)), np.empty(len(layout.order))
    own[layout.order] = sums.own
    nearest[layout.order] = sums.nearest
    if layout.weight_unit != 1:
        own *= layout.weight_unit
    return DistanceSums(own, nearest)


def _needs_private_tables(distances: DenseDistances, n_clusters: int) -> bool:
    n_rows, pair_cost = distances.shape[0], distances.pair_cost
    return (
        pair_cost >= _MIN_PRIVATE_TABLE_PAIR_COST
        and n_rows <= _MAX_PRIVATE_TABLE_ROWS
        and n_rows * n_clusters <= _MAX_PRIVATE_TABLE_ENTRIES
        and _MIN_THREADED_COST <= n_rows**2 * pair_cost < 16 * BLOCK_COST
    )


def compute_tile_sums(
    distances: DenseDistances, partition: Partition, n_jobs: int | None, split: int = 0
) -> DistanceSums:
    if not split and _needs_private_tables(distances, len(partition.sizes)):
        return compute_shared_tile_sums(distances, [partition], n_jobs)[0]
    layout = _create_cluster_layout(partition, distances.X)
    sizes = partition.sizes / layout.weight_unit
    accumulator = create_accumulator(layout.segments.segment_indices, sizes)
    _accumulate_pairs(distances, layout, accumulator, n_jobs, split)
    return _restore_row_order(accumulator, layout)


def _compute_cluster_sums(
    distances: DenseDistances, layout: SegmentLayout, slots: Array, n_slots: int, n_jobs: int | None
) -> Array:
    """The table of a `ClusterSums` over all pairs."""
    n_rows, lanes = len(layout.order), distances.lanes

    def create_tables(count: int) -> Array:
        shape = count, ceil_div(n_rows, lanes), n_slots, lanes
        tables = allocate_aligned(shape, np.dtype(np.float64))
        tables.fill(0)
        return tables

    if not _needs_private_tables(distances, n_slots):
        table: Array = create_tables(1)[0]
        _accumulate_pairs(distances, layout, ClusterSums(slots, table), n_jobs)
        return table
    accumulate, strip_width = _make_block_accumulator(distances, layout, n_jobs)
    # The longest strips start first.
    strips = _split_range(0, n_rows, min(strip_width, STRIP_WIDTH // 4))[::-1]
    tables = create_tables(len(strips))

    def sum_strip(index: int) -> None:
        left, right = strips[index]
        accumulate(ClusterSums(slots, tables[index]), (0, right, left, right))

    run_blocks(sum_strip, len(strips), n_jobs)
    return np.asarray(tables.sum(axis=0))


def compute_shared_tile_sums(
    distances: DenseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> list[DistanceSums]:
    """The sums of equally weighted partitions from one pass, in a table of all their clusters."""
    counts = [len(partition.sizes) for partition in partitions]
    # Sorting by the coarsest labelings first tends to give the longest segments.
    order = np.lexsort([partitions[index].codes for index in np.argsort(counts)[::-1]])
    codes = np.column_stack([partition.codes[order] for partition in partitions])
    is_segment_start = np.append(True, (codes[1:] != codes[:-1]).any(axis=1))
    starts, first_slots = is_segment_start.nonzero()[0], np.cumsum([0, *counts])
    ends, weights = np.append(starts[1:], len(order)), partitions[0].weights
    layout = _create_layout(order, is_segment_start.cumsum() - 1, ends, weights, distances.X)
    slots = codes[starts] + first_slots[:-1]
    table = _compute_cluster_sums(distances, layout, slots, sum(counts), n_jobs)

    def reduce_labeling(index: int) -> DistanceSums:
        sizes = partitions[index].sizes / layout.weight_unit
        accumulator = create_accumulator(codes[:, index], sizes)
        reduce_cluster_sums(table, first_slots[index], accumulator)
        return _restore_row_order(accumulator, layout)

    return [reduce_labeling(index) for index in range(len(partitions))]


def make_tile_sums_function(
    distances: DenseDistances, sources: Partition, n_jobs: int | None
) -> SumsFunction:
    layout, lanes = _create_cluster_layout(sources, distances.X), distances.lanes
    n_sources, panels = len(layout.order), _pack_sorted_rows(distances.Y, layout.order, n_jobs)

    def compute_row_sums(rows: Array, codes: Array) -> DistanceSums:
        accumulator = create_accumulator(codes, sources.sizes / layout.weight_unit)
        width = max(choose_block_size(len(rows), n_sources * distances.pair_cost, lanes), 4 * lanes)
        target_ranges = _split_range(0, len(rows), min(width, _MAX_TARGETS_PER_BLOCK))
        height = n_sources
        if width == 4 * lanes:  # The fewest targets may still take too long over all sources.
            source_cost = min(width, len(rows)) * distances.pair_cost
            height = choose_block_size(n_sources, source_cost, STRIP_WIDTH)
        source_ranges, column_count = _split_range(0, n_sources, height), len(target_ranges)

        def run_block(block: int) -> None:
            start, stop = target_ranges[block % column_count]
            states = (state[start:] for state in accumulator[2:])
            part = NearestCluster(accumulator.codes[start:], accumulator.inverse_sizes, *states)
            targets = _pack_sorted_rows(distances.X, as_readonly_array(rows[start:stop]), 1)
            bounds = *source_ranges[block // column_count], 0, stop - start
            sum_distances(distances.metric, panels, targets, layout.segments, part, bounds, False)

        run_blocks(
            run_block,
            len(source_ranges) * column_count,
            n_jobs,
            get_dependencies=lambda block: [block - column_count] if block >= column_count else [],
            description="Silhouette",
        )
        own, nearest = get_accumulated_sums(accumulator)
        return DistanceSums(own * layout.weight_unit, nearest)

    return compute_row_sums
