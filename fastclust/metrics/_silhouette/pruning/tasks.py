"""The exact sums that the bounds leave, as a table of independent tasks.

`build_tasks` makes the table and a `TaskBackend` runs it. `kernels.scores.distance_sums` defines
the columns.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...._execution.threads import get_thread_count, run_blocks
from ...._typing import Array
from ...._validation.arrays import as_readonly_array
from ....kernels.scores.distance_sums import (
    BETWEEN_CLUSTERS,
    CONTIGUOUS,
    KIND,
    LISTED,
    MAX_STRIP_WIDTH,
    SOURCE_START,
    SOURCE_STOP,
    TARGET_START,
    TARGET_STOP,
    WITHIN_CLUSTER,
    accumulate_task_sums,
    sum_task_distances,
)
from ....kernels.simd.panels import allocate_empty_panels
from ....kernels.simd.tile import ROW_BYTES
from .bounds import Candidates
from .cluster_order import SortedClusters

MIN_DOT_PRODUCT_FEATURES = 6
# A shared block must save this many pairs for each row of its two clusters.
MIN_SHARED_PAIRS_PER_ROW = 64
_MAX_ROWS_PER_SHARED_ENTRY = 8
_STRIP_BYTES = 1 << 19
_ALIGNMENT = 32
# In nanoseconds.
_MIN_TASK_COST, _MAX_TASK_COST = 200_000, 20_000_000
_TASK_COUNT = 256
_BLOCKS_PER_THREAD = 8
MAX_BATCH_SUMS = 1 << 22


class TaskList(NamedTuple):
    """Entry i asks for the sum from position ``targets[i]`` over cluster ``sources[i]``.

    Each row of ``tasks`` computes part of the sums of a range of entries. ``targets`` may go
    on past the last entry, with positions that serve only as sources.
    """

    targets: Array
    sources: Array
    tasks: Array


class TaskBackend(NamedTuple):
    """Where tasks run, and the shape that suits it.

    ``run(targets, tasks, offsets, out)`` writes task t's sums from ``out[offsets[t]]`` on.
    A backend with ``is_symmetric`` runs every kind of task, and has equal limits on both sides.
    """

    run: Callable[[Array, Array, Array, Array], None]
    max_targets: int
    max_sources: int
    is_symmetric: bool


def estimate_pair_cost(X: Array) -> float:
    """Nanoseconds per distance on one core."""
    n_features: int = X.shape[1]
    return (min(2 * n_features, n_features + 4) + 10) * X.itemsize / 420


def _expand_ranges(starts: Array, counts: Array) -> Array:
    """The concatenation of ``range(start, start + count)`` for each start and count."""
    return np.asarray(
        np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
    )


def _split_evenly(lengths: Array, limit: int) -> tuple[Array, Array]:
    """The length of each range's parts, in whole panels, and their number."""
    counts = np.maximum((lengths + limit - 1) // limit, 1)
    steps = np.clip(np.ceil(lengths / counts / _ALIGNMENT) * _ALIGNMENT, 1, limit).astype(np.intp)
    return steps, (lengths + steps - 1) // steps


def _is_diagonal(tasks: Array) -> Array:
    same_start = tasks[:, SOURCE_START] == tasks[:, TARGET_START]
    return np.asarray(same_start & (tasks[:, KIND] == WITHIN_CLUSTER))


def _split_blocks(blocks: Array, max_targets: int, max_sources: int) -> Array:
    """Cut each row of a task table into a grid of tasks."""
    widths, columns = _split_evenly(blocks[:, TARGET_STOP] - blocks[:, TARGET_START], max_targets)
    heights, rows = _split_evenly(blocks[:, SOURCE_STOP] - blocks[:, SOURCE_START], max_sources)
    counts = rows * columns
    parents = np.repeat(np.arange(len(blocks)), counts)
    column, row = np.divmod(_expand_ranges(np.zeros_like(counts), counts), rows[parents])
    tasks, widths, heights = blocks[parents], widths[parents], heights[parents]
    on_or_above_diagonal = ~_is_diagonal(tasks) | (row <= column)
    tasks[:, TARGET_START] += column * widths
    tasks[:, TARGET_STOP] = np.minimum(tasks[:, TARGET_STOP], tasks[:, TARGET_START] + widths)
    tasks[:, SOURCE_START] += row * heights
    tasks[:, SOURCE_STOP] = np.minimum(tasks[:, SOURCE_STOP], tasks[:, SOURCE_START] + heights)
    return np.asarray(tasks[on_or_above_diagonal])


def _extract_shared_blocks(
    clusters: SortedClusters, targets: Array, sources: Array
) -> tuple[TaskList, int]:
    """Move to the end the entries that can share distances, and make the blocks for them.

    If the rows S of cluster A need cluster B, and the rows T of B need A, then S by T is one
    symmetric block, beside S by the rest of B and T by the rest of A. For A = B that is the
    triangle of a cluster's own pairs. Also returns the number of entries that were not moved.
    """
    row_counts, n_clusters = clusters.row_counts, len(clusters.totals)
    # A segment is the consecutive entries with one source cluster and one target cluster.
    keys = sources * n_clusters + clusters.codes[targets]
    edges = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
    keys, counts = keys[edges[:-1]], np.diff(edges)
    source, target = np.divmod(keys, n_clusters)
    reverse_keys = target * n_clusters + source
    reverse = np.minimum(keys.searchsorted(reverse_keys), len(keys) - 1)
    pair_rows = row_counts[source] + row_counts[target]
    is_shared = (
        (keys[reverse] == reverse_keys)
        & (counts * counts[reverse] >= MIN_SHARED_PAIRS_PER_ROW * pair_rows)
        & ((counts + counts[reverse]) * _MAX_ROWS_PER_SHARED_ENTRY >= pair_rows)
    )
    is_moved = np.repeat(is_shared, counts)
    moved, unmoved = targets[is_moved], targets[~is_moved]
    source, target, counts = source[is_shared], target[is_shared], counts[is_shared]
    reverse = np.lexsort([source, target])

    # For each segment, list the other rows of its target cluster.
    sizes, first_positions = row_counts[target], clusters.starts[target]
    is_other = np.ones(sizes.sum(), np.bool_)
    shifts = sizes.cumsum() - sizes - first_positions
    is_other[moved + np.repeat(shifts, counts)] = False
    others = np.flatnonzero(is_other) - np.repeat(shifts, sizes - counts)

    stops = len(unmoved) + counts.cumsum()
    other_stops = len(targets) + (sizes - counts).cumsum()
    segments = np.column_stack([stops - counts, stops])
    other_ranges = np.column_stack([other_stops - (sizes - counts), other_stops])
    kinds = np.where(source == target, WITHIN_CLUSTER, BETWEEN_CLUSTERS)
    symmetric = np.column_stack([source, segments, segments[reverse], kinds])
    one_way = np.column_stack(
        [source, segments, other_ranges[reverse], np.full_like(kinds, LISTED)]
    )
    task_list = TaskList(
        np.concatenate([unmoved, moved, others]),
        np.concatenate([sources[~is_moved], sources[is_moved]]),
        np.vstack([symmetric[source <= target], one_way]),
    )
    return task_list, len(unmoved)


def build_tasks(clusters: SortedClusters, candidates: Candidates, backend: TaskBackend) -> TaskList:
    """Tasks that cover the candidates; all are CONTIGUOUS unless the backend is symmetric."""
    (targets, edges), starts, n_clusters = candidates, clusters.starts, len(clusters.totals)
    sources, shared_blocks = np.repeat(np.arange(n_clusters), np.diff(edges)), []
    if backend.is_symmetric:
        (targets, sources, blocks), count = _extract_shared_blocks(clusters, targets, sources)
        edges, shared_blocks = sources[:count].searchsorted(np.arange(n_clusters + 1)), [blocks]
    ranges = edges[:-1], edges[1:], starts[:-1], starts[1:]
    blocks = np.column_stack([np.arange(n_clusters), *ranges, np.full(n_clusters, CONTIGUOUS)])
    blocks = np.vstack([*shared_blocks, blocks])
    tasks = _split_blocks(blocks, backend.max_targets, backend.max_sources)
    return TaskList(
        as_readonly_array(targets), as_readonly_array(sources), as_readonly_array(tasks)
    )


def _split_by_total(totals: Array, limit: float) -> list[tuple[int, int]]:
    """Ranges of items of about ``limit`` each, from the running ``totals`` that start at 0."""
    edges = totals.searchsorted(np.arange(0, totals[-1], limit))
    return list(pairwise(np.union1d(edges, len(totals) - 1).tolist()))


def _get_task_shapes(tasks: Array) -> tuple[Array, Array]:
    return (
        tasks[:, TARGET_STOP] - tasks[:, TARGET_START],
        tasks[:, SOURCE_STOP] - tasks[:, SOURCE_START],
    )


def run_tasks(task_list: TaskList, backend: TaskBackend) -> Array:
    """Each entry's weighted sum of distances. Partial sums are added in the order of the tasks."""
    targets, sources, tasks = task_list
    widths, heights = _get_task_shapes(tasks)
    offsets = np.append(
        0, (widths + np.where(tasks[:, KIND] >= BETWEEN_CLUSTERS, heights, 0)).cumsum()
    )
    batches, sums = _split_by_total(offsets, MAX_BATCH_SUMS), np.zeros(len(sources))
    task_sums = np.empty(max(offsets[stop] - offsets[start] for start, stop in batches))
    for start, stop in batches:
        batch_offsets = as_readonly_array(offsets[start : stop + 1] - offsets[start])
        backend.run(targets, tasks[start:stop], batch_offsets, task_sums[: batch_offsets[-1]])
        accumulate_task_sums(tasks[start:stop], batch_offsets, task_sums, sums)
    return sums


def create_cpu_backend(
    clusters: SortedClusters, centers: Array, pair_count: float, n_jobs: int | None
) -> TaskBackend:
    """For a job of ``pair_count`` distances. Task shapes, and so results, ignore ``n_jobs``."""
    X, pair_cost = clusters.X, estimate_pair_cost(clusters.X)
    n_features, lanes = X.shape[1], ROW_BYTES // X.itemsize
    strip_width = min(max(_STRIP_BYTES // X[0].nbytes // lanes, 2) * lanes, MAX_STRIP_WIDTH)
    task_cost = min(max(pair_count * pair_cost / _TASK_COUNT, _MIN_TASK_COST), _MAX_TASK_COST)
    side = max(math.isqrt(int(task_cost / pair_cost)) // _ALIGNMENT * _ALIGNMENT, 768)
    arrays = X, clusters.order, clusters.weights, centers
    use_dot_products = n_features >= MIN_DOT_PRODUCT_FEATURES

    def run(targets: Array, tasks: Array, offsets: Array, out: Array) -> None:
        widths, heights = _get_task_shapes(tasks)
        costs = (widths + lanes) * (heights + 32.0) * pair_cost
        costs[_is_diagonal(tasks)] /= 2
        totals = np.append(0, costs.cumsum())
        block_cost = totals[-1] / (_BLOCKS_PER_THREAD * get_thread_count(n_jobs))
        blocks = _split_by_total(totals, min(max(block_cost, 2 * _MIN_TASK_COST), _MAX_TASK_COST))

        def run_block(block: int) -> None:
            part = slice(*blocks[block])
            panels = allocate_empty_panels(strip_width, n_features, X.dtype)
            centered = allocate_empty_panels(strip_width, n_features + 1, X.dtype)
            sum_task_distances(
                *arrays,
                targets,
                tasks[part],
                offsets[part],
                use_dot_products,
                panels,
                centered,
                out,
            )

        run_blocks(run_block, len(blocks), n_jobs, description="Silhouette")

    return TaskBackend(run, side, side, is_symmetric=True)
