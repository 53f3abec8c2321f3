"""Cluster scatter in `ExtendedArray` arithmetic, for data on which float64 kernels fail."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ..._execution.chunked import Chunk, ChunkedArray
from ..._execution.limits import require_memory
from ..._execution.threads import run_ranges
from ..._typing import Array
from ..._validation.arrays import is_sparse
from ..._validation.chunked import as_chunked_array
from ..._validation.labels import Partition
from .extended_array import ExtendedArray

_BLOCK_VALUES = 1 << 16
_VALUE_COST = 200
_BYTES_PER_COORDINATE = 100  # With temporaries.

type RowFunction = Callable[[ExtendedArray, ExtendedArray, ExtendedArray], ExtendedArray]


def _get_weighted_differences(
    differences: ExtendedArray, offsets: ExtendedArray, weights: ExtendedArray
) -> ExtendedArray:
    return (differences - offsets) * weights[:, None]


def _get_weighted_distances(
    differences: ExtendedArray, offsets: ExtendedArray, weights: ExtendedArray
) -> ExtendedArray:
    """Two columns: each row's weighted squared distance, and its weighted distance."""
    squares = _compute_squared_norms(differences - offsets)
    result = ExtendedArray(np.zeros((len(weights.mantissas), 2)))
    result[:, 0] = squares * weights
    result[:, 1] = squares.sqrt() * weights
    return result


def _compute_squared_norms(vectors: ExtendedArray) -> ExtendedArray:
    return (vectors * vectors).sum(-1)


def _add_sums(parts: list[ExtendedArray]) -> ExtendedArray:
    return sum(parts[1:], parts[0])


def _create_sums(cluster_count: int, width: int) -> ExtendedArray:
    return ExtendedArray(np.zeros((cluster_count, width)))


def _accumulate_chunk(
    chunk: Chunk,
    codes: Array,
    weights: Array,
    function: RowFunction,
    anchors: Array,
    offsets: ExtendedArray,
    sums: ExtendedArray,
) -> None:
    """Add ``function(row - anchor, offset, weight)`` to the sum of each row's cluster."""
    step = max(_BLOCK_VALUES // chunk.source.shape[1], 1)
    for start in range(0, len(codes), step):
        rows = start + np.flatnonzero(codes[start : start + step] >= 0)
        if len(rows):
            rows = rows[codes[rows].argsort(stable=True)]
            clusters, starts = np.unique(codes[rows], return_index=True)
            block = chunk.source[chunk.rows.start + rows]
            block = np.asarray(block.toarray() if is_sparse(block) else block, np.float64)
            differences = ExtendedArray(block) - ExtendedArray(anchors[codes[rows]])
            terms = function(differences, offsets[codes[rows]], ExtendedArray(weights[rows]))
            sums[clusters] += terms.sum_segments(starts)


class ExtendedScatter:
    """The traces ``between`` and ``within`` of finite data of any magnitude.

    A centroid is the cluster's row of greatest weight (its anchor) plus an offset.
    """

    def __init__(self, X: ChunkedArray, partition: Partition) -> None:
        self.n_jobs = X.n_jobs
        codes = partition.codes
        weights = np.ones(len(codes)) if partition.weights is None else partition.weights
        if is_sparse(X.array):
            X = as_chunked_array(X.array[:, np.union1d(X.array.indices, [0])], X.n_jobs)
        order = np.lexsort((-weights, codes))[len(codes) - partition.n_included :]
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        sizes = ExtendedArray(weights[order]).sum_segments(starts)
        require_memory(
            _BYTES_PER_COORDINATE * len(starts) * X.shape[1],
            "Scoring extreme values or weights with dense centroids",
        )
        anchors = X.take(order[starts]).astype(np.float64)

        def sum_rows(function: RowFunction, width: int, offsets: ExtendedArray) -> ExtendedArray:
            create_sums = partial(_create_sums, len(anchors), width)
            args = function, anchors, offsets
            return X.reduce(
                _accumulate_chunk, create_sums, _add_sums, *args, aligned=(codes, weights)
            )

        zeros = ExtendedArray(np.zeros(anchors.shape))
        self.anchors = ExtendedArray(anchors)
        self.offsets = sum_rows(_get_weighted_differences, X.shape[1], zeros) / sizes[:, None]
        sums = sum_rows(_get_weighted_distances, 2, self.offsets)
        self.radii = sums[:, 1] / sizes
        self.within = sums[:, 0].sum().to_fraction()
        centroids = self._subtract_centroids(slice(None), sizes.exponents.argmax())
        mean = (centroids * sizes[:, None]).sum() / sizes.sum()
        self.between = (_compute_squared_norms(centroids - mean) * sizes).sum().to_fraction()

    def _subtract_centroids(self, a: Any, b: Any) -> ExtendedArray:
        return (self.anchors[a] - self.anchors[b]) + (self.offsets[a] - self.offsets[b])

    def compute_davies_bouldin(self) -> tuple[Fraction, bool]:
        """The score over pairs of distinct centroids, and whether any centroids coincide."""
        cluster_count = len(self.radii.mantissas)

        def sum_worst_ratios(start: int, stop: int) -> tuple[Fraction, int]:
            total, coincident_count = Fraction(0), 0
            for cluster in range(start, stop):
                squares = _compute_squared_norms(self._subtract_centroids(slice(None), cluster))
                others = np.flatnonzero(squares.mantissas)
                coincident_count += cluster_count - 1 - len(others)
                if len(others):
                    ratios = (self.radii[others] + self.radii[cluster]) / squares[others].sqrt()
                    total += ratios.max(0).to_fraction()
            return total, coincident_count

        cost = _VALUE_COST * (self.anchors.mantissas.size + 1000)
        parts = run_ranges(
            sum_worst_ratios, cluster_count, cost, self.n_jobs, description="Davies-Bouldin"
        )
        totals, coincident_counts = zip(*parts, strict=True)
        return sum(totals, Fraction(0)) / cluster_count, any(coincident_counts)
