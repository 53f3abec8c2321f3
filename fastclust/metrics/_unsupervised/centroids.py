"""Cluster centroids and radii of a matrix that is converted to floats one block at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._config import check_setting
from ..._execution.chunked import Chunk, ChunkedArray
from ..._typing import Array
from ..._validation.arrays import (
    as_readonly_array,
    as_writable_array,
    check_finite,
    get_float_dtype,
    is_c_array_of,
    is_native_float,
    is_sparse,
    read_row_block,
)
from ..._validation.labels import Partition
from ...kernels.scores.traces import (
    compute_between_trace,
    compute_traces,
    compute_within_trace,
    find_anchor_rows,
    sum_deviations,
    sum_radii,
)

_MAX_BLOCK_VALUES = 1 << 16
_MAX_ACCUMULATOR_VALUES = 1 << 22
_PADDING = 16  # In float64 values. It keeps two threads' sums in different cache lines.


class ClusterMoments(NamedTuple):
    """Each centroid is ``anchors + offsets``, where the anchor is near the cluster's rows."""

    anchors: Array
    offsets: Array
    squares: Array  # Each cluster's weighted sum of squared distances to its anchor.

    def compute_shifted_centroids(self) -> tuple[Array, Array]:
        """The centroids less an origin, and that origin, which enlarges no coordinate."""
        # The point of the anchors' bounding box that is nearest to 0.
        origin = np.minimum(np.maximum(self.anchors.min(axis=0), 0), self.anchors.max(axis=0))
        return as_readonly_array(self.anchors - origin + self.offsets), origin


def _accumulate_blocks(
    kernel: Callable[..., None], chunk: Chunk, codes: Array, weights: Array | None, *args: Array
) -> None:
    """Call ``kernel(rows, codes, weights, *args)`` on float blocks of the chunk."""
    X, start, stop = chunk.source, chunk.rows.start, chunk.rows.stop
    dtype = get_float_dtype(X)
    step = stop - start
    if not is_c_array_of(X, dtype):
        # A column-major matrix is read efficiently only several cache lines at a time.
        multiple = 64 if isinstance(X, np.ndarray) and X.flags.fnc else 8
        step = max(_MAX_BLOCK_VALUES // X.shape[1] // multiple, 1) * multiple
    for first in range(0, stop - start, step):
        rows = slice(first, first + step)
        kernel(
            read_row_block(X, slice(start + first, min(start + first + step, stop)), dtype),
            as_readonly_array(codes[rows], np.intp),
            None if weights is None else as_readonly_array(weights[rows]),
            *args,
        )


def _is_single_chunk(X: ChunkedArray) -> bool:
    return X.chunk_count == 1 and X.is_local


def _read_single_chunk(X: Any) -> Array:
    if type(X) is np.ndarray and is_native_float(X) and X.flags.c_contiguous:
        return as_readonly_array(X)
    return read_row_block(X, slice(None), get_float_dtype(X))


def _accumulate_deviations(
    chunk: Chunk, codes: Array, weights: Array | None, anchors: Array, sums: list[Array]
) -> None:
    _accumulate_blocks(sum_deviations, chunk, codes, weights, as_writable_array(anchors), *sums)


def _accumulate_radii(
    chunk: Chunk,
    codes: Array,
    weights: Array | None,
    anchors: Array,
    offsets: Array,
    sums: list[Array],
) -> None:
    centroids = as_writable_array(anchors), as_writable_array(offsets)
    _accumulate_blocks(sum_radii, chunk, codes, weights, *centroids, *sums)


def _create_sums(shapes: list[tuple[int, ...]]) -> list[Array]:
    buffers = [np.zeros(math.prod(shape) + 2 * _PADDING) for shape in shapes]
    return [b[_PADDING:-_PADDING].reshape(shape) for b, shape in zip(buffers, shapes, strict=True)]


def _add_sums(accumulators: list[list[Array]]) -> list[Array]:
    with np.errstate(all="ignore"):
        return [sum(parts[1:], parts[0]) for parts in zip(*accumulators, strict=True)]


def _sum_by_cluster(
    X: ChunkedArray,
    partition: Partition,
    accumulate: Callable[..., None],
    args: tuple[Array, ...],
    shapes: list[tuple[int, ...]],
) -> list[Array]:
    codes = partition.codes
    if not X.is_local:  # The codes are sent in the task graph.
        codes = codes.astype(np.min_scalar_type(-len(partition.sizes)))
    # Chunks share a few accumulators, so that many clusters do not multiply the memory.
    value_count = min(X.array.size // 16, _MAX_ACCUMULATOR_VALUES)
    sums = X.reduce(
        accumulate,
        partial(_create_sums, shapes),
        _add_sums,
        *args,
        aligned=(codes, partition.weights),
        max_accumulators=value_count // (args[0].size + _PADDING),
        description="Cluster sums",
    )
    return list(map(as_writable_array, sums))


def _read_anchors(X: ChunkedArray, partition: Partition) -> Array:
    rows = find_anchor_rows(partition.codes, partition.weights, partition.sizes)
    return np.ascontiguousarray(X.take(rows), np.float64)


def _sum_deviations(X: ChunkedArray, partition: Partition, anchors: Array) -> list[Array]:
    """Each cluster's sum of differences from its anchor, and the sum of their squares."""
    if not _is_single_chunk(X):
        shapes = [anchors.shape, partition.sizes.shape]
        return _sum_by_cluster(X, partition, _accumulate_deviations, (anchors,), shapes)
    sums = [np.zeros(anchors.shape), np.zeros(len(anchors))]
    sum_deviations(_read_single_chunk(X.array), partition.codes, partition.weights, anchors, *sums)
    return sums


def compute_moments(X: ChunkedArray, partition: Partition, *, recenter: bool) -> ClusterMoments:
    """Sum about a row of each cluster, and with ``recenter`` again about the centroids.

    The second pass makes each cluster's variance accurate; its centroid already is.
    """
    anchors, sizes = _read_anchors(X, partition), partition.sizes[:, None]
    sums, squares = _sum_deviations(X, partition, anchors)
    if recenter:
        with np.errstate(all="ignore"):
            anchors += sums / sizes
        sums, squares = _sum_deviations(X, partition, anchors)
    return ClusterMoments(anchors, sums / sizes, squares)


def compute_scatter_traces(
    X: ChunkedArray, partition: Partition
) -> tuple[ClusterMoments, float, float]:
    """The moments, and the traces between and within clusters, recentered if too much cancelled."""
    codes, sizes, weights, _ = partition
    if _is_single_chunk(X):
        if X.n_jobs is not None:
            check_setting("n_jobs", X.n_jobs)
        shape = len(sizes), X.shape[1]
        moments = ClusterMoments(np.empty(shape), np.empty(shape), np.empty(len(sizes)))
        return moments, *compute_traces(
            _read_single_chunk(X.array), codes, weights, sizes, *moments
        )
    anchors = _read_anchors(X, partition)
    for is_recentered in (False, True):
        offsets, squares = _sum_deviations(X, partition, anchors)
        within, has_cancellation = compute_within_trace(offsets, squares, sizes)
        if is_recentered or not has_cancellation:
            break
        anchors += offsets
    between = compute_between_trace(anchors, offsets, sizes)
    return ClusterMoments(anchors, offsets, squares), between, within


def compute_radii(X: ChunkedArray, partition: Partition, moments: ClusterMoments) -> Array:
    """Each cluster's mean distance to its centroid."""
    codes, sizes, weights, _ = partition
    if _is_single_chunk(X):
        sums = np.zeros(len(sizes))
        rows = _read_single_chunk(X.array)
        sum_radii(rows, codes, weights, moments.anchors, moments.offsets, sums)
    else:
        (sums,) = _sum_by_cluster(X, partition, _accumulate_radii, moments[:2], [sizes.shape])
    return as_readonly_array(sums / sizes)


def _list_magnitude_ranges(chunk: Chunk, codes: Array) -> list[tuple[float, float]]:
    X = chunk.source
    row_size = X.nnz // X.shape[0] + 1 if is_sparse(X) else X.shape[1]
    step = max(_MAX_BLOCK_VALUES // row_size, 8)
    ranges = []
    for first in range(0, len(codes), step):
        is_included = codes[first : first + step] >= 0
        start = chunk.rows.start + first
        rows = X[start : start + len(is_included)][is_included]
        values = np.abs(np.asarray(rows.data if is_sparse(X) else rows, np.float64))
        largest = values.max(initial=0)
        if not np.isfinite(largest):
            check_finite(rows)
        ranges.append((np.where(values > 0, values, np.inf).min(initial=np.inf), largest))
    return ranges


def find_included_magnitude_range(X: ChunkedArray, codes: Array) -> tuple[float, float]:
    """The least and greatest non-zero magnitude in the included rows, which must be finite."""
    ranges = np.concatenate(list(X.map(_list_magnitude_ranges, aligned=(codes,))))
    return float(ranges[:, 0].min()), float(ranges[:, 1].max())
