"""The Dunn index."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._distances import DenseDistances, PairwiseDistances
from ..._distances.base import ALL_ROWS
from ..._distances.dispatch import Reduction
from ..._distances.dot_products import enable_dot_product_expansion
from ..._distances.encoding import encode_samples
from ..._distances.samples import create_sample_distances
from ..._distances.wide_range import WideRangeDistances
from ..._execution.threads import run_ranges
from ..._typing import Array, MetricLike
from ..._validation.arrays import as_readonly_array
from ..._validation.chunked import as_in_memory_matrix
from ..._validation.conversion import report_nonfinite_columns
from ..._validation.labels import Partition, as_partition, check_cluster_count, select_included_rows
from ...kernels.distances.metrics import Euclidean
from ...kernels.scores.row_blocks import find_extrema
from .._silhouette.sums import NOT_FINITE_MESSAGE
from .dunn_bounds import select_row_subsets, should_prune

_BLOCK_ENTRIES = 1 << 17
_MAX_PRUNED_FRACTION = 0.9

type BlockExtrema = list[tuple[float, float]]  # By labeling.


def compute_dunn_indices(
    distances: PairwiseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Array:
    """The index, or its limit, for each partition of all rows."""
    extrema = _find_extrema(distances, partitions, n_jobs)
    if not isinstance(distances, WideRangeDistances):
        extrema[extrema <= distances.resolution] = 0
        return _divide_extrema(*extrema)
    exponents = np.zeros(extrema.shape, np.intc)
    for rescaled, indices in distances.find_rescalings(extrema.ravel()):
        extrema.flat[indices] = _find_extrema(rescaled, partitions, n_jobs).flat[indices]
        exponents.flat[indices] = rescaled.exponent
    mantissas, shifts = np.frexp(extrema)
    exponents += shifts
    with np.errstate(over="ignore"):
        return np.asarray(np.ldexp(_divide_extrema(*mantissas), exponents[0] - exponents[1]))


def _divide_extrema(separations: Array, diameters: Array) -> Array:
    return np.asarray(
        np.divide(
            separations, diameters, out=np.where(separations > 0, np.inf, 0), where=diameters > 0
        )
    )


@Reduction
def _find_extrema(
    distances: PairwiseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Array:
    """Two rows: each partition's least distance between clusters, and greatest within one."""
    return _reduce_all_pairs(distances, [partition.codes for partition in partitions], n_jobs)


def _can_prune(distances: DenseDistances, partitions: Sequence[Partition], _: int | None) -> bool:
    """The bounds apply to any metric that increases with the Euclidean distance."""
    is_monotonic = distances.spec.is_euclidean or distances.spec.centroid_factor is not None
    return is_monotonic and distances.Y is distances.X and should_prune(distances.X, partitions)


@_find_extrema.register(DenseDistances, when=_can_prune)
def _find_pruned_extrema(
    distances: DenseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Array:
    X, subsets, pair_count = distances.X, [], 0

    def reduce_subset(template: DenseDistances, codes: Array, rows: Array) -> Array:
        selected = as_readonly_array(X[rows])
        subset = replace(template, X=selected, Y=selected)
        return _reduce_all_pairs(subset, [as_readonly_array(codes[rows])], n_jobs)[:, 0]

    euclidean = DenseDistances(Euclidean(), X, X, dtype=X.dtype)
    for partition in partitions:
        find_euclidean_extrema = partial(reduce_subset, euclidean, partition.codes)
        subsets.append(select_row_subsets(X, partition, find_euclidean_extrema, n_jobs))
        pair_count += sum(len(rows) ** 2 for rows in subsets[-1])
        if pair_count > _MAX_PRUNED_FRACTION * len(X) ** 2:
            return _find_extrema.generic(distances, partitions, n_jobs)
    extrema = np.empty((2, len(partitions)))
    for index, partition in enumerate(partitions):
        results = [reduce_subset(distances, partition.codes, rows) for rows in subsets[index]]
        extrema[:, index] = np.min(results, axis=0)[0], np.max(results, axis=0)[1]
    return extrema


@Reduction
def _reduce_all_pairs(
    distances: PairwiseDistances, labelings: Sequence[Array], n_jobs: int | None
) -> Array:
    compute_block = distances.make_block_function(ALL_ROWS)

    def reduce_rows(start: int, stop: int) -> list[BlockExtrema]:
        block = compute_block(slice(start, stop))
        extrema = _reduce_block(distances, labelings, block, slice(start, stop), ALL_ROWS)
        distances.check_block(block, block.min(), extrema[0][1])
        return [extrema]

    return _merge_extrema(distances.run_row_blocks(reduce_rows, *distances.shape, n_jobs, "Dunn"))


@_reduce_all_pairs.register(DenseDistances)
def _reduce_upper_triangle(
    distances: DenseDistances, labelings: Sequence[Array], n_jobs: int | None
) -> Array:
    distances = enable_dot_product_expansion(distances, n_jobs)

    def reduce_columns(start: int, stop: int) -> list[BlockExtrema]:
        columns, height = slice(start, stop), max(_BLOCK_ENTRIES // (stop - start), 256)
        compute_block = distances.make_block_function(columns)
        return [
            _reduce_block(distances, labelings, compute_block(rows), rows, columns)
            for rows in (slice(top, min(top + height, stop)) for top in range(0, stop, height))
        ]

    n_rows = distances.shape[0]
    cost = n_rows * distances.pair_cost
    results = run_ranges(reduce_columns, n_rows, cost, n_jobs, multiple=64, description="Dunn")
    return _merge_extrema(results)


def _reduce_block(
    distances: PairwiseDistances,
    labelings: Sequence[Array],
    block: Array,
    rows: slice,
    columns: slice,
) -> BlockExtrema:
    if distances.zero_rows is not None and distances.zero_rows[rows].any():
        indices = np.arange(distances.shape[0])
        block = np.where(indices[rows, None] == indices[columns], 0, block)
    block = as_readonly_array(block)
    return [find_extrema(block, codes[rows], codes[columns]) for codes in labelings]


def _merge_extrema(results: list[list[BlockExtrema]]) -> Array:
    extrema = np.concatenate(results)
    separations, diameters = extrema[..., 0].min(axis=0), extrema[..., 1].max(axis=0)
    if np.isnan(separations).any():
        raise ValueError(NOT_FINITE_MESSAGE)
    return np.array([separations, diameters])


@report_nonfinite_columns
def dunn_score(
    X: Any,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    noise_label: Any = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """Compute the least distance between clusters over the greatest within one.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels, metric, noise_label, n_jobs, **kwds
        As in `silhouette_samples`.

    Returns
    -------
    float
        Higher is better. It is 0 if two clusters touch, and otherwise infinite if each
        cluster is a single point.

    Examples
    --------
    >>> from fastclust.metrics import dunn_score
    >>> dunn_score([[0], [1], [4], [5]], [0, 0, 1, 1])
    3.0
    """
    X, metric, _ = encode_samples(X, metric)
    X = as_in_memory_matrix(X, "dunn_score")
    partition = as_partition(labels, X.shape[0], None, noise_label)
    check_cluster_count(partition)
    included, partition = select_included_rows(partition)
    distances = create_sample_distances(X, included, None, metric, kwds, n_jobs)
    return float(compute_dunn_indices(distances, [partition], n_jobs)[0])
