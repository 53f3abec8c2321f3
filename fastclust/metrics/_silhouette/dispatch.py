"""The exact silhouette: the choice of an algorithm for each metric and partition."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, batched
from typing import Any

import numpy as np

from ..._distances import DenseDistances, PairwiseDistances
from ..._distances.base import ALL_ROWS, Index
from ..._distances.cuda import CudaDistances, move_to_selected_device
from ..._distances.dispatch import Reduction
from ..._distances.sparse import SparseDistances
from ..._distances.wide_range import WideRangeDistances
from ..._execution.limits import get_working_memory_bytes
from ..._typing import Array
from ..._validation.labels import Partition
from .centroids import iterate_centroid_sums, iterate_sparse_cosine_sums
from .cuda.sums import iterate_cuda_sums, make_cuda_sums_function
from .pruning.cost_model import estimate_minimum_cost, plan_pruning, select_pruning_plans
from .pruning.sums import compute_pruned_sums, make_pruned_sums_function
from .row_blocks import compute_row_block_sums, make_row_block_sums_function
from .sorted_l1 import iterate_sorted_l1_sums
from .sums import DistanceSums, SumsFunction, compute_silhouette_values, compute_within_means
from .tiles import compute_shared_tile_sums, compute_tile_sums, make_tile_sums_function
from .weights import exclude_rows, find_dominant_rows, scale_weights

_MAX_SHARED_CLUSTERS = 512  # More would push each strip's table out of the cache.
_MAX_SHARED_PARTITIONS = 32


type Algorithm = Callable[[Any, Sequence[Partition], int | None], Iterator[DistanceSums]]


@Reduction
def select_silhouette_algorithm(distances: PairwiseDistances, n_clusters: int) -> Algorithm | None:
    """A subquadratic algorithm, if one applies and is faster than visiting all pairs."""
    return None


@select_silhouette_algorithm.register(SparseDistances)
def _select_sparse_algorithm(distances: SparseDistances, n_clusters: int) -> Algorithm | None:
    n_rows, n_features = distances.X.shape
    fits = 8 * n_features * n_clusters <= get_working_memory_bytes()
    if distances.spec.is_angular and fits and distances.X.nnz * n_clusters < 8 * n_rows**2:
        return iterate_sparse_cosine_sums
    return None


@select_silhouette_algorithm.register(DenseDistances)
def _select_dense_algorithm(distances: DenseDistances, n_clusters: int) -> Algorithm | None:
    (n_rows, n_features), spec = distances.X.shape, distances.spec
    if spec.centroid_factor is not None:
        overhead = min(100 + 20_000 // n_features, 1000)
        per_cluster = 5 if distances.X.itemsize == 8 else 8  # Centroids are always float64.
        return iterate_centroid_sums if n_rows > overhead + per_cluster * n_clusters else None
    if spec.is_l1 or (n_features == 1 and spec.is_norm):
        overhead = 500 if n_features == 1 else 1000
        return iterate_sorted_l1_sums if n_rows > overhead + 20 * n_clusters else None
    return None


@Reduction
def iterate_pair_sums(
    distances: PairwiseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[DistanceSums]:
    """The sums of each partition, from the distances between rows."""
    for group in batched(partitions, _MAX_SHARED_PARTITIONS, strict=False):
        yield from compute_row_block_sums(distances, group, n_jobs)


def _count_shared_partitions(distances: DenseDistances, partitions: Sequence[Partition]) -> int:
    """How many of the first partitions fit in the table of one pass."""
    max_clusters = min(get_working_memory_bytes() // (8 * distances.shape[0]), _MAX_SHARED_CLUSTERS)
    totals = accumulate(len(partition.sizes) for partition in partitions)
    return max(bisect(list(totals), max_clusters), 1)


@iterate_pair_sums.register(DenseDistances)
def _iterate_dense_pair_sums(
    distances: DenseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[DistanceSums]:
    while partitions:
        count = 1 if len(partitions) == 1 else _count_shared_partitions(distances, partitions)
        group, partitions = partitions[:count], partitions[count:]
        is_euclidean = distances.spec.is_euclidean
        if is_euclidean and (plans := select_pruning_plans(distances.X, group, n_jobs)):
            for plan in plans:
                yield compute_pruned_sums(plan, n_jobs)
        elif count == 1:
            yield compute_tile_sums(distances, group[0], n_jobs)
        else:
            yield from compute_shared_tile_sums(distances, group, n_jobs)


iterate_pair_sums.register(CudaDistances)(iterate_cuda_sums)


@select_silhouette_algorithm.register(CudaDistances)
def _select_cuda_algorithm(distances: CudaDistances, n_clusters: int) -> Algorithm | None:
    return None if distances.spec.centroid_factor is None else iterate_cuda_sums


def subtract_self_distances(
    sums: DistanceSums, zero_rows: Array | None, weights: Array | None
) -> DistanceSums:
    """Subtract the distance of 1 that a zero row is computed to have from itself."""
    if zero_rows is None:
        return sums
    self_distances = zero_rows if weights is None else zero_rows * np.minimum(weights, 1)
    return DistanceSums(np.maximum(sums.own - self_distances, 0), sums.nearest)


def compute_sums(
    distances: PairwiseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[DistanceSums]:
    """For each partition of all rows. All have the same weights."""
    algorithms: list[Algorithm] = [
        select_silhouette_algorithm(distances, len(partition.sizes)) or iterate_pair_sums
        for partition in partitions
    ]
    groups: dict[Algorithm, list[Partition]] = {}
    for algorithm, partition in zip(algorithms, partitions, strict=True):
        groups.setdefault(algorithm, []).append(partition)
    results = {key: key(distances, group, n_jobs) for key, group in groups.items()}
    for algorithm, partition in zip(algorithms, partitions, strict=True):
        sums = next(results[algorithm])
        yield subtract_self_distances(sums, distances.zero_rows, partition.weights)


def compute_silhouettes(
    distances: PairwiseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[Array]:
    """Each row's silhouette under each partition."""
    distances = move_to_selected_device(distances)
    scaled = [scale_weights(partition) for partition in partitions]
    # Scaled weights differ between partitions, which then cannot share a pass.
    shared = all(new is old for new, old in zip(scaled, partitions, strict=True))
    for group in [scaled] if shared else [[partition] for partition in scaled]:
        for partition, sums in zip(group, compute_sums(distances, group, n_jobs), strict=True):
            yield compute_row_silhouettes(distances, partition, ALL_ROWS, sums, n_jobs)


def _compute_within_means(
    distances: PairwiseDistances,
    partition: Partition,
    rows: Index,
    sums: DistanceSums,
    n_jobs: int | None,
) -> Array:
    codes, sizes, weights, _ = partition
    within = compute_within_means(
        sums, sizes[codes[rows]], None if weights is None else weights[rows]
    )
    if weights is not None and len(dominant := find_dominant_rows(partition)):
        indices = np.arange(len(codes))[rows]
        if (selected := np.isin(indices, dominant)).any():
            others, targets = exclude_rows(partition, dominant), indices[selected]
            own = make_sums_function(distances, others, n_jobs)(targets, codes[targets]).own
            within[selected] = own / others.sizes[codes[targets]]
    return within


def compute_row_silhouettes(
    distances: PairwiseDistances,
    partition: Partition,
    rows: Index,
    sums: DistanceSums,
    n_jobs: int | None,
) -> Array:
    """The silhouettes of ``rows`` from their ``sums``, recomputing those out of range."""
    within, nearest = _compute_within_means(distances, partition, rows, sums, n_jobs), sums.nearest
    values = compute_silhouette_values(within, nearest, distances.resolution)
    if isinstance(distances, WideRangeDistances):
        for rescaled, indices in distances.find_rescalings(np.maximum(within, nearest)):
            targets = np.arange(distances.shape[0])[rows][indices]
            compute_row_sums = make_sums_function(rescaled, partition, n_jobs)
            sums = compute_row_sums(targets, partition.codes[targets])
            within = _compute_within_means(rescaled, partition, targets, sums, n_jobs)
            values[indices] = compute_silhouette_values(within, sums.nearest, 0)
    return values


@Reduction
def make_sums_function(
    distances: PairwiseDistances, sources: Partition, n_jobs: int | None
) -> SumsFunction:
    """A function from some rows and their codes to their sums over the rows of ``sources``."""
    return make_row_block_sums_function(distances, sources, n_jobs)


make_sums_function.register(DenseDistances)(make_tile_sums_function)
make_sums_function.register(CudaDistances)(make_cuda_sums_function)


@Reduction
def make_sample_sums_function(
    distances: PairwiseDistances, partition: Partition, sample_size: int, n_jobs: int | None
) -> SumsFunction:
    """`make_sums_function` for at least ``sample_size`` random rows of a partition of all rows."""
    return make_sums_function(distances, partition, n_jobs)


@make_sample_sums_function.register(DenseDistances, when=lambda d, *_: d.spec.is_euclidean)
def _make_euclidean_sums_function(
    distances: DenseDistances, partition: Partition, sample_size: int, n_jobs: int | None
) -> SumsFunction:
    X = distances.X
    if estimate_minimum_cost(X, partition, sample_size) < sample_size * len(X):
        plan = plan_pruning(X, partition, sample_size, n_jobs)
        if plan.cost < sample_size * len(X):
            return make_pruned_sums_function(plan, n_jobs)
    return make_sums_function(distances, partition, n_jobs)
