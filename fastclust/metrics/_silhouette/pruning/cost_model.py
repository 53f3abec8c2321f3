"""What pruning would cost, predicted from the candidates of a sample of rows.

Costs are in pairs: multiples of the time of one distance in a large task.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._typing import Array
from ...._validation.labels import Partition
from ....kernels.scores.moment_bounds import estimate_variance_ratios
from ..centroids import compute_centroids
from .bounds import (
    MomentBounds,
    create_center_bounds,
    find_candidates,
    get_batch_capacity,
    select_rank,
    tighten_bounds,
)
from .cluster_order import SortedClusters, sort_by_cluster
from .tasks import MIN_SHARED_PAIRS_PER_ROW, estimate_pair_cost

_ROW_SAMPLE_SIZE = 256
_MEMBER_SAMPLE_SIZE = 32
_MAX_SAMPLED_CLUSTER_PAIRS = 1024  # With more, the sample says too little about each pair.
# With fewer features the second moments bound no better than the center does.
_MIN_FORM_FEATURES = 5
_MAX_FORM_FEATURES = 4096
_GATHER_PAIRS = 32  # To load one row into a tile.
_MOMENT_PAIRS = 128  # To center, scale and pad one row for the second moments.
# In nanoseconds.
_ENTRY_COST = 30
_FORM_COST = 100_000
_CALL_COST = 400_000
_MIN_ROWS = 1000  # Few, narrow rows skip even the estimate of the cost.
_MIN_SYMMETRIC_COST = 2_000_000  # Planning would add too much to a shorter pass.


class PruningPlan(NamedTuple):
    """``form_clusters`` are those whose second moments repay their cost."""

    clusters: SortedClusters
    bounds: MomentBounds
    form_clusters: Array
    cost: float


class _TaskCostEstimate(NamedTuple):
    entry_count: float
    cost: float


def estimate_symmetric_cost(n_rows: int, partitions: Sequence[Partition]) -> float:
    """The cost of one pass over all pairs that serves all of ``partitions``."""
    n_clusters = sum(len(partition.sizes) for partition in partitions)
    return (0.5 + 0.02 * len(partitions)) * n_rows**2 + 2 * n_rows * n_clusters


def _predict_tasks(
    clusters: SortedClusters, bounds: MomentBounds, target_count: int
) -> _TaskCostEstimate:
    """The entries that ``bounds`` leave for ``target_count`` random rows, and their cost."""
    n_rows, sizes = len(clusters.order), clusters.row_counts.astype(np.float64)
    n_clusters = len(sizes)
    # Even if nothing is pruned, the sample's candidates fit in memory linear in n_rows.
    sample_size = min(_ROW_SAMPLE_SIZE, n_rows, max(get_batch_capacity(n_rows) // n_clusters, 32))
    positions = (2 * np.arange(sample_size) + 1) * n_rows // (2 * sample_size)
    batches = list(find_candidates(clusters, bounds, positions, n_jobs=1))
    sources = np.concatenate([np.repeat(np.arange(n_clusters), np.diff(b.starts)) for b in batches])
    scale = target_count / sample_size
    entry_count = scale * len(sources)
    entry_cost = _GATHER_PAIRS + _ENTRY_COST / estimate_pair_cost(clusters.X)
    cost = scale * sizes[sources].sum() + entry_count * entry_cost + _GATHER_PAIRS * n_rows
    # Subtract the pairs that serve two rows at once.
    is_large = sizes >= 2 * MIN_SHARED_PAIRS_PER_ROW
    if entry_count > get_batch_capacity(n_rows) or n_clusters**2 > _MAX_SAMPLED_CLUSTER_PAIRS:
        own_counts = np.minimum(sizes * (target_count / n_rows), n_rows**2 / entry_count)
        return _TaskCostEstimate(entry_count, cost - (own_counts**2)[is_large].sum() / 2)
    targets = clusters.codes[np.concatenate([batch.targets for batch in batches])]
    counts = np.bincount(sources * n_clusters + targets, minlength=n_clusters**2) * scale
    counts = np.minimum(counts.reshape(n_clusters, n_clusters), sizes) * is_large
    return _TaskCostEstimate(entry_count, cost - (counts * counts.T).sum() / 2)


def find_form_eligible_clusters(
    row_counts: Array, variances: Array, n_features: int, dtype: np.dtype[Any]
) -> Array:
    """A mask of the clusters whose quadratic form costs less than the sum that it may save.

    That condition also keeps the memory of the forms proportional to that of X.
    """
    if not _MIN_FORM_FEATURES <= n_features <= _MAX_FORM_FEATURES:
        return np.zeros(len(row_counts), np.bool_)
    is_in_range = variances > np.finfo(dtype).tiny ** 0.75
    return np.asarray(is_in_range & (row_counts > n_features / 2 + 2 * _GATHER_PAIRS))


def _select_form_clusters(
    clusters: SortedClusters, bounds: MomentBounds, variances: Array, target_count: int
) -> tuple[Array, float]:
    """The clusters to compute second moments for, and the cost of those and of the tasks."""
    X, sizes = clusters.X, clusters.row_counts
    n_features = X.shape[1]
    by_centers = _predict_tasks(clusters, bounds, target_count)
    is_eligible = find_form_eligible_clusters(sizes, variances, n_features, X.dtype)
    test_cost = n_features / 2 + _GATHER_PAIRS
    # Each row's own cluster and best candidate are never tested. The eigenvalue bound is
    # taken to spare half of the other tests.
    test_count = (by_centers.entry_count - 2 * target_count) / 2
    if rank := select_rank(n_features):
        test_cost = rank + _GATHER_PAIRS / 2 + test_cost / 8
    form_cost = 2 * n_features**2 + _FORM_COST / estimate_pair_cost(X)
    overhead = test_count * test_cost
    overhead += (sizes[is_eligible] * (n_features / 2 + _MOMENT_PAIRS) + form_cost).sum()
    max_saving = 2 * test_count * sizes[is_eligible].max(initial=0)
    if is_eligible.any() and overhead < max_saving:
        ratios = estimate_variance_ratios(
            X, clusters.order, clusters.starts, bounds.centers, variances, _MEMBER_SAMPLE_SIZE
        )
        typical_bounds = tighten_bounds(bounds, np.where(is_eligible, ratios, np.inf))
        cost = overhead + _predict_tasks(clusters, typical_bounds, target_count).cost
        if cost < by_centers.cost:
            return np.flatnonzero(is_eligible), cost
    return np.empty(0, np.intp), by_centers.cost


def estimate_minimum_cost(X: Array, partition: Partition, target_count: int) -> float:
    """The cost of pruning if the bounds were to leave each row only the smallest other cluster."""
    sizes = partition.sizes if partition.weights is None else np.bincount(partition.codes)
    sum_cost = (sizes @ sizes / len(X) + sizes.min()) * (1 - target_count / len(X) / 2)
    cost = target_count * (sum_cost + 3 * len(sizes)) + 4 * _GATHER_PAIRS * len(X)
    return float(cost + 3 * _CALL_COST / estimate_pair_cost(X))


def plan_pruning(
    X: Array, partition: Partition, target_count: int, n_jobs: int | None
) -> PruningPlan:
    """Plan the sums of ``target_count`` rows. This takes time linear in the size of X."""
    clusters, centroids = sort_by_cluster(X, partition), compute_centroids(X, partition, n_jobs)
    bounds = create_center_bounds(clusters, centroids)
    form_clusters, cost = _select_form_clusters(clusters, bounds, centroids.variances, target_count)
    cost += 3 * target_count * len(partition.sizes) + _CALL_COST / estimate_pair_cost(X)
    return PruningPlan(clusters, bounds, form_clusters, cost)


def select_pruning_plans(
    X: Array, partitions: Sequence[Partition], n_jobs: int | None
) -> list[PruningPlan]:
    """A plan for each partition, or none if one pass over all pairs would cost less."""
    if len(X) < _MIN_ROWS and X.shape[1] < _MIN_ROWS // 8:
        return []
    budget = estimate_symmetric_cost(len(X), partitions)
    if budget * estimate_pair_cost(X) < _MIN_SYMMETRIC_COST:
        return []
    costs = [estimate_minimum_cost(X, partition, len(X)) for partition in partitions]
    plans: list[PruningPlan] = []
    for index, partition in enumerate(partitions):
        if sum(costs) < budget:
            plans.append(plan_pruning(X, partition, len(X), n_jobs))
            costs[index] = plans[-1].cost
    return plans if sum(costs) < budget else []
