"""The quadratic silhouette as one Dask task for each pair of groups of rows.

Rows are sorted by cluster and cut so that a group holds whole clusters, or a part of one.
A task then has one number to return for each row: its least mean distance to the other
group's clusters, which for a part is proportional to a partial sum.
Where moment bounds apply, a task sums only for the rows that need the other group, and a pair
of groups in which no row does has no task.
"""

import math
from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import dask
import numpy as np

from ..._config import get_setting
from ..._distances import DenseDistances, PairwiseDistances, get_metric_spec
from ..._distances.dispatch import Reduction
from ..._distances.metric_specs import simplify_spec
from ..._distances.samples import create_sample_distances, map_error_row_indices
from ..._distances.spec import FLOAT64
from ..._distances.whitening import Whitening, select_origin
from ..._execution.chunked import ChunkedArray
from ..._execution.dask_chunks import compute_dask_tasks
from ..._imports import import_dependency
from ..._typing import Array
from ..._validation.arrays import as_readonly_array, is_sparse
from ..._validation.labels import Partition
from ...kernels._compiler.arithmetic import ceil_div
from ...kernels.arrays.labels import group_rows
from .dispatch import compute_sums, make_sums_function
from .pruning.chunked import CandidatePairs, find_chunked_candidates
from .pruning.sums import sum_listed_candidates
from .sums import PADDING, DistanceSums, get_row_weights
from .tiles import compute_tile_sums

_TASK_COST = 4e9  # Nanoseconds.
_MIN_GROUP_COUNT = 8
_MAX_GROUP_VALUES = 1 << 23
_UPLOAD_VALUES = 1 << 18  # Dask warns of a submission over 10 MB.
_OVERFLOW_EXPONENT = 128
_WHITENING_ERROR = 2.0**-36  # Of a whitened value, relative to the greatest.
UNSPLIT = -1


class RowGroup(NamedTuple):
    X: Any
    rows: Array  # Their indices in the caller's data.
    codes: Array  # From 0.
    weights: Array
    first_cluster: int = 0  # The cluster that has code 0.
    candidates: CandidatePairs | None = None  # By row of the group. None if all are needed.


def split_into_groups(starts: Array, max_group_size: int) -> tuple[list[int], list[int]]:
    """Where to cut the sorted rows, and the cluster that each group is a part of, or UNSPLIT."""
    edges, split_clusters, cluster = [0], [], 0
    while cluster < len(starts) - 1:
        stop = int(starts.searchsorted(edges[-1] + max_group_size, "right")) - 1
        if stop > cluster:
            edges.append(int(starts[stop]))
            split_clusters.append(UNSPLIT)
        else:
            size, stop = int(starts[cluster + 1]) - edges[-1], cluster + 1
            count = ceil_div(size, max_group_size)
            edges += [edges[-1] + size * (part + 1) // count for part in range(count)]
            split_clusters += [cluster] * count
        cluster = stop
    return edges, split_clusters


def _stack_rows(blocks: list[Any]) -> Any:
    if not is_sparse(blocks[0]):
        return np.vstack(blocks)
    return import_dependency("scipy.sparse").vstack(blocks)


def _get_row_width(X: Any) -> int:
    return int(X.nnz // X.shape[0] + 1 if is_sparse(X) else X.shape[1])


def _upload_rows(X: Any, rows: Array) -> Any:
    """``X[rows]`` as the result of tasks, which the scheduler reruns if a worker dies.

    Scattered data cannot be recovered, and Dask's memory manager drops its spare replicas.
    """
    step, submit = max(_UPLOAD_VALUES // _get_row_width(X), 1), get_setting("client").submit
    blocks = (X[rows[start : start + step]] for start in range(0, len(rows), step))
    return dask.delayed(_stack_rows)([submit(copy, block, pure=False) for block in blocks])


def _prepare_group(
    group: RowGroup, metric: Any, options: dict[str, Any], exponent: int
) -> tuple[PairwiseDistances, Partition]:
    with map_error_row_indices(group.rows):
        distances = create_sample_distances(group.X, None, group.weights, metric, options, n_jobs=1)
    distances = distances.remove_saturation(exponent)
    codes, weights = as_readonly_array(group.codes, np.intp), as_readonly_array(group.weights)
    return distances, Partition(
        codes, as_readonly_array(np.bincount(codes, weights)), weights, len(codes)
    )


def _select_candidates(targets: RowGroup, sources: RowGroup) -> CandidatePairs:
    """The candidates of one group among the clusters of another, by the latter's codes."""
    assert targets.candidates is not None
    codes = targets.candidates.clusters - np.intp(sources.first_cluster)
    is_selected = (codes >= 0) & (codes <= sources.codes[-1])
    return CandidatePairs(targets.candidates.rows[is_selected].astype(np.intp), codes[is_selected])


@np.errstate(over="ignore", invalid="ignore")
def _sum_within_group(
    group: RowGroup, metric: Any, options: dict[str, Any], exponent: int
) -> Array:
    """Like the other tasks' results, these sums are the true ones over ``2**exponent``."""
    distances, partition = _prepare_group(group, metric, options, exponent)
    if group.candidates and distances.spec.is_euclidean:
        sums = _sum_candidates(distances, partition, _select_candidates(group, group))
    else:
        sums = next(compute_sums(distances, [partition], n_jobs=1))
    return np.ldexp(sums, distances.exponent - exponent)


def _sum_candidates(
    distances: Any, partition: Partition, candidates: CandidatePairs
) -> DistanceSums:
    """For distances that are Euclidean between the rows ``distances.X``."""
    return sum_listed_candidates(distances.X, partition, *candidates)


def _stack_groups(a: RowGroup, b: RowGroup, padding: int = 0) -> RowGroup:
    """The rows of a, then ``padding`` copies of its last row with weight 0, then those of b."""
    indices = np.arange(len(a.rows) + padding).clip(max=len(a.rows) - 1)
    return RowGroup(
        _stack_rows([a.X[indices], b.X]),
        np.append(a.rows[indices], b.rows),
        np.append(a.codes[indices], b.codes + a.codes[-1] + 1),
        np.concatenate([a.weights, np.zeros(padding), b.weights]),
    )


def _sum_candidates_between_groups(
    a: RowGroup, b: RowGroup, metric: Any, options: dict[str, Any], exponent: int
) -> tuple[Array, Array]:
    """As `_sum_between_groups`, with infinity for a row that has no candidate in the other."""
    distances, partition = _prepare_group(_stack_groups(a, b), metric, options, exponent)
    if not distances.spec.is_euclidean:  # These rows need the correction for a wide range.
        return _sum_between_groups(a, b, metric, options, exponent)
    of_a, of_b, split = _select_candidates(a, b), _select_candidates(b, a), len(a.rows)
    candidates = CandidatePairs(
        np.append(of_a.rows, of_b.rows + split),
        np.append(of_a.clusters + a.codes[-1] + 1, of_b.clusters),
    )
    nearest = _sum_candidates(distances, partition, candidates).nearest
    nearest = np.ldexp(nearest, distances.exponent - exponent)
    return nearest[:split], nearest[split:]


@np.errstate(over="ignore", invalid="ignore")
def _sum_between_groups(
    a: RowGroup, b: RowGroup, metric: Any, options: dict[str, Any], exponent: int
) -> tuple[Array, Array]:
    padding = -len(a.rows) % PADDING  # The rows of b must start on a panel.
    stacked, split = _stack_groups(a, b, padding), len(a.rows) + padding
    distances, partition = _prepare_group(stacked, metric, options, exponent)
    own, nearest = _sum_across_split(distances, partition, split)
    # ``own`` is 0, or NaN if a distance was.
    nearest = np.ldexp(nearest + own, distances.exponent - exponent)
    return nearest[: len(a.rows)], nearest[split:]


@Reduction
def _sum_across_split(
    distances: PairwiseDistances, partition: Partition, split: int
) -> DistanceSums:
    """The sums of each row over the rows on the other side of ``split``."""
    is_after = np.arange(distances.shape[0]) >= split
    sides = [_sum_over_side(distances, partition, side) for side in (is_after, ~is_after)]
    return DistanceSums(*np.hstack(sides))


@_sum_across_split.register(DenseDistances)
def _sum_tiles_across_split(
    distances: DenseDistances, partition: Partition, split: int
) -> DistanceSums:
    return compute_tile_sums(distances, partition, n_jobs=1, split=split)


def _sum_over_side(distances: PairwiseDistances, partition: Partition, side: Array) -> DistanceSums:
    """The sums of the rows that are not on one side, over that side's clusters."""
    first, last = partition.codes[side][[0, -1]]
    codes, rows = np.where(side, partition.codes - first, -1), np.flatnonzero(~side)
    sources = partition._replace(
        codes=as_readonly_array(codes), sizes=partition.sizes[first : last + 1]
    )
    return make_sums_function(distances, sources, n_jobs=1)(rows, np.full(len(rows), -1))


@np.errstate(over="ignore", invalid="ignore")
def _combine_group_sums(
    group_index: int,
    results: list[Any],
    split_clusters: list[int],
    totals: Array,
    sizes: Array,
    is_pruned: bool,
) -> Array:
    """One group's sums, from its task with every group, or None where it has no task."""
    own, nearest = results[group_index].copy()
    partial_sums: dict[int, Any] = {}
    for other, cluster in enumerate(split_clusters):
        if other != group_index and results[other] is not None:
            means = results[other][int(other < group_index)]
            if not is_pruned:
                own += 0 * means  # This propagates NaN and infinity.
            if cluster == UNSPLIT:
                nearest = np.minimum(nearest, means)
            else:
                partial_sums[cluster] = partial_sums.get(cluster, 0) + means * totals[other]
    own += partial_sums.pop(split_clusters[group_index], 0)
    for cluster, total in partial_sums.items():
        nearest = np.minimum(nearest, total / sizes[cluster])
    return np.array([own, nearest])


def _distribute_candidates(
    candidates: CandidatePairs, order: Array, edges: list[int], n_rows: int
) -> list[CandidatePairs]:
    """The candidates of each group, in few bytes, because they are sent in the task graph."""
    positions = np.empty(n_rows, np.intp)
    positions[order] = np.arange(len(order))
    positions = positions[candidates.rows]
    group_indices = as_readonly_array(np.searchsorted(edges, positions, "right"))
    entries, starts = group_rows(group_indices, 1, len(edges) - 1)
    clusters = candidates.clusters.astype(np.min_scalar_type(-candidates.clusters.max() - 1))
    return [
        CandidatePairs((positions[indices] - edge).astype(np.int32), clusters[indices])
        for edge, indices in zip(edges, np.split(entries, starts[1:-1]), strict=False)
    ]


def _find_group_candidates(
    X: ChunkedArray, partition: Partition, metric: Any, options: dict[str, Any]
) -> CandidatePairs | None:
    """None if moment bounds do not apply to the metric and the rows."""
    spec = get_metric_spec(metric, options)
    if spec is None or is_sparse(X.array):
        return None
    spec = simplify_spec(spec, options)
    if not spec.is_euclidean or spec.should_pack_bits(X):
        return None
    if not spec.fitted_option:
        return find_chunked_candidates(X, partition)
    whitening = options.get(spec.fitted_option)
    if not isinstance(whitening, Whitening) or whitening.is_ill_conditioned:
        return None
    whiten = partial(_whiten_rows, whitening, select_origin(X.array))
    return find_chunked_candidates(X.convert(whiten, FLOAT64), partition, _WHITENING_ERROR)


@np.errstate(all="ignore")
def _whiten_rows(whitening: Whitening, origin: Array, X: Array) -> Array:
    """Non-finite results become finite values that are out of range for the bounds."""
    whitened = np.ascontiguousarray(whitening.transform_rows(X - origin, 1))
    return np.nan_to_num(whitened, copy=False, nan=np.finfo(FLOAT64).max)


def _create_groups(
    X: ChunkedArray,
    partition: Partition,
    order: Array,
    edges: list[int],
    candidates: Sequence[CandidatePairs | None],
) -> list[Any]:
    """A delayed `RowGroup` for each range of ``order``."""
    members = [order[start:stop] for start, stop in pairwise(edges)]
    if X.is_local:
        blocks = [_upload_rows(X.array, rows) for rows in members]
    else:
        chunks = X.array[order].rechunk((tuple(map(len, members)), -1), method="tasks")
        blocks = list(chunks.to_delayed().flat)
    codes, weights, groups = partition.codes, get_row_weights(partition), []
    for block, rows, pairs in zip(blocks, members, candidates, strict=True):
        first_cluster = int(codes[rows[0]])
        arrays = rows, codes[rows] - first_cluster, weights[rows]
        shared_pairs = dask.delayed(pairs, traverse=False)
        groups.append(dask.delayed(RowGroup)(block, *arrays, first_cluster, shared_pairs))
    return groups


def compute_grouped_sums(
    X: ChunkedArray, partition: Partition, metric: Any, options: dict[str, Any]
) -> tuple[DistanceSums, int]:
    """The sums of the included rows over ``2**exponent``, and that exponent.

    A local X is sent to the cluster once.
    """
    order, starts = group_rows(partition.codes, 0, len(partition.sizes))
    width = _get_row_width(X.array)
    max_group_size = min(
        math.isqrt(int(_TASK_COST / (0.5 + width / 40))), _MAX_GROUP_VALUES // width
    )
    max_group_size = max(min(max_group_size, len(order) // _MIN_GROUP_COUNT), PADDING)
    edges, split_clusters = split_into_groups(starts, max_group_size)
    n_groups = len(split_clusters)
    # Entry (i, j) tells whether any row of group i needs a cluster of group j.
    is_needed = np.ones((n_groups, n_groups), np.bool_)
    candidates: Sequence[CandidatePairs | None] = [None] * n_groups
    if all_pairs := _find_group_candidates(X, partition, metric, options):
        candidates = group_pairs = _distribute_candidates(all_pairs, order, edges, X.shape[0])
        first_clusters = partition.codes[order[edges[:-1]]]
        for i, pairs in enumerate(group_pairs):
            counts = np.bincount(pairs.clusters, minlength=len(partition.sizes))
            is_needed[i] = np.add.reduceat(counts, first_clusters) > 0
    groups = _create_groups(X, partition, order, edges, candidates)
    sum_between = dask.delayed(_sum_candidates_between_groups if all_pairs else _sum_between_groups)
    totals = np.add.reduceat(get_row_weights(partition)[order], edges[:-1])
    shared_metric, shared_options, *group_table = (
        dask.delayed(value, traverse=False)
        for value in (metric, options, split_clusters, totals, partition.sizes, bool(all_pairs))
    )
    for exponent in 0, _OVERFLOW_EXPONENT:
        arguments = shared_metric, shared_options, exponent
        tasks: list[list[Any]] = [[None] * n_groups for _ in groups]
        for i, group in enumerate(groups):
            tasks[i][i] = dask.delayed(_sum_within_group)(group, *arguments)
        for i, j in combinations(range(n_groups), 2):
            if is_needed[i, j] or is_needed[j, i]:
                tasks[i][j] = tasks[j][i] = sum_between(groups[i], groups[j], *arguments)
        combine = dask.delayed(_combine_group_sums)
        sums = np.hstack(
            compute_dask_tasks([combine(i, row, *group_table) for i, row in enumerate(tasks)])
        )
        if np.isfinite(sums).all():
            break
    return DistanceSums(*sums[:, np.argsort(order)]), exponent
