"""The iterations of one start, shared by threads that do not return to Python between blocks.

Each block has its own totals, which are added in block order, so the result does not depend on
the number of threads.
"""

from typing import NamedTuple

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._compiler.task_queue import FINISHED, claim_task, complete_task, set_iteration_limit
from .._typing import Array
from ..simd.caller_arrays import as_readonly
from .iteration import CenterHistory, MarginRule, Rule, sum_samples, update_centers
from .sketch import (
    SKETCH_WEIGHT,
    collect_marked_margins,
    compute_bin_endpoints,
    count_margins,
    fold_bins,
    mark_required_bins,
)
from .sums import MARGIN, NEAREST, create_totals, fold_totals, rank_clusters, sum_ranked
from .thresholds import ADAPTIVE, MASS, SUM, create_bins, find_optimal_thresholds

# The phases of an iteration. Rules other than `MarginRule` have only the last two.
RANK, MERGE_BINS, COLLECT_MARGINS, FIND_THRESHOLDS, SUM_ROWS, UPDATE_CENTERS = range(6)


class SharedFit(NamedTuple):
    """The state that all threads share. ``totals`` has an entry for each block."""

    counters: Array
    phase_starts: Array
    block_size: int
    totals: Array
    max_squared_shift: float
    is_converged: Array  # Of one element.


class MarginBuffers(NamedTuple):
    """What the phases of a `MarginRule` pass to each other."""

    ranks: Array  # (n_blocks, N_RANKS, padded block size)
    bins: Array  # (n_blocks + 1, n_clusters * width, 4). The last histogram is their sum.
    marks: Array  # (n_clusters * width,)
    margins: Array  # (n_blocks, block_size, 2): marked margins and weights, grouped by cluster.
    margin_ends: Array  # (n_blocks, n_clusters): where each cluster's group ends.
    thresholds: Array  # (n_clusters,)


@inline
def _copy_matrix(source: Array, target: Array) -> None:
    optimize_for_size()
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@inline
def _finish_iteration(
    fit: SharedFit, history: CenterHistory, weight: float, iteration: int
) -> None:
    for block in range(1, len(fit.totals)):
        fold_totals(fit.totals[0], as_readonly(fit.totals[block]))
    if update_centers(history, fit.totals[0], weight, iteration, fit.max_squared_shift):
        fit.is_converged[0] = True
        set_iteration_limit(fit.counters, iteration + 1)


@kernel
def run_sum_tasks(
    rule: Rule, X: Array, weights: Array, history: CenterHistory, fit: SharedFit, max_tasks: int
) -> bool:
    """Run up to ``max_tasks`` tasks of a one-pass rule; return whether the fit is finished."""
    optimize_for_size()
    for _ in range(max_tasks):
        iteration, phase, block = claim_task(fit.counters, fit.phase_starts)
        if phase < 0:
            return phase == FINISHED
        if phase == SUM_ROWS:
            start, stop = block * fit.block_size, (block + 1) * fit.block_size
            totals = create_totals(history.centers)  # It shares no cache line with other blocks.
            sum_samples(rule, X[start:stop], weights[start:stop], history.centers, totals)
            _copy_matrix(totals, fit.totals[block])
        else:
            _finish_iteration(fit, history, rule.weight, iteration)
        complete_task(fit.counters)
    return False


@inline
def _group_by_cluster(sketch: Array, margins: Array, ends: Array) -> None:
    optimize_for_size()
    for cluster in range(len(ends)):
        ends[cluster] = 0
    for i in range(sketch.shape[1]):
        ends[int(sketch[NEAREST, i])] += 1
    start = 0
    for cluster in range(len(ends)):
        start, ends[cluster] = start + ends[cluster], start
    for i in range(sketch.shape[1]):
        cluster = int(sketch[NEAREST, i])
        margins[ends[cluster], 0] = sketch[MARGIN, i]
        margins[ends[cluster], 1] = sketch[SKETCH_WEIGHT, i]
        ends[cluster] += 1


@inline
def _get_group_start(ends: Array, block: int, cluster: int) -> int:
    return ends[block, cluster - 1] if cluster > 0 else 0


@inline
def _append_margins(buffers: MarginBuffers, cluster: int, sketch: Array, size: int) -> None:
    optimize_for_size()
    ends = buffers.margin_ends
    for block in range(len(ends)):
        for i in range(_get_group_start(ends, block, cluster), ends[block, cluster]):
            sketch[MARGIN, size] = buffers.margins[block, i, 0]
            sketch[SKETCH_WEIGHT, size] = buffers.margins[block, i, 1]
            size += 1


@inline
def _compute_mean_margin(bins: Array) -> float:
    optimize_for_size()
    mass = total = 0.0
    for index in range(len(bins)):
        mass += bins[index, MASS]
        total += bins[index, SUM]
    return total / mass


@kernel
def run_margin_tasks(
    rule: MarginRule,
    X: Array,
    weights: Array,
    history: CenterHistory,
    fit: SharedFit,
    buffers: MarginBuffers,
    max_tasks: int,
) -> bool:
    """`run_sum_tasks` for a rule whose thresholds depend on all rows, as `sketch` describes."""
    optimize_for_size()
    centers, ends = history.centers, buffers.margin_ends
    block_count, width = len(fit.totals), len(buffers.marks) // len(centers)
    for _ in range(max_tasks):
        iteration, phase, index = claim_task(fit.counters, fit.phase_starts)
        if phase < 0:
            return phase == FINISHED
        # The index is that of a block or of a cluster, depending on the phase.
        start, stop = index * fit.block_size, (index + 1) * fit.block_size
        rows, row_weights = X[start:stop], weights[start:stop]
        first_bin, last_bin = index * width, (index + 1) * width
        marks = buffers.marks[first_bin:last_bin]
        merged_bins = buffers.bins[block_count][first_bin:last_bin]
        if phase == RANK:
            totals, ranks = create_totals(centers), buffers.ranks[index]
            rank_clusters(rows, row_weights, centers, rule.m, ranks, totals)
            _copy_matrix(totals, fit.totals[index])
            if rule.threshold < 0:
                bins = count_margins(ranks, len(rows), row_weights, len(centers), width)
                _copy_matrix(bins, buffers.bins[index])
        elif phase == MERGE_BINS:
            _copy_matrix(create_bins(width), merged_bins)
            for block in range(block_count):
                fold_bins(merged_bins, as_readonly(buffers.bins[block][first_bin:last_bin]))
            for bin_index in range(width):
                marks[bin_index] = 0
            mark_required_bins(merged_bins, width, marks)
        elif phase == COLLECT_MARGINS:
            ranks = buffers.ranks[index]
            sketch = collect_marked_margins(ranks, len(rows), row_weights, width, buffers.marks)
            _group_by_cluster(sketch, buffers.margins[index], ends[index])
        elif phase == FIND_THRESHOLDS and rule.threshold == ADAPTIVE:
            size = 2 * width
            for block in range(block_count):
                size += ends[block, index] - _get_group_start(ends, block, index)
            sketch = np.zeros((3, size))
            _copy_matrix(compute_bin_endpoints(merged_bins, width, marks), sketch)
            _append_margins(buffers, index, sketch, 2 * width)
            threshold = buffers.thresholds[index : index + 1]
            find_optimal_thresholds(sketch, size, as_readonly(sketch[SKETCH_WEIGHT]), threshold)
        elif phase == FIND_THRESHOLDS:
            buffers.thresholds[index] = _compute_mean_margin(buffers.bins[block_count])
        elif phase == SUM_ROWS:
            totals, ranks = create_totals(centers), buffers.ranks[index]
            sum_ranked(rows, row_weights, ranks, buffers.thresholds, rule.is_mitra, totals)
            fold_totals(fit.totals[index], as_readonly(totals))
        else:
            _finish_iteration(fit, history, rule.weight, iteration)
        complete_task(fit.counters)
    return False
