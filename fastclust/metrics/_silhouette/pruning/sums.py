"""The exact Euclidean silhouette, from sums over only the clusters that can be the nearest."""

import numpy as np

from ...._typing import Array
from ...._validation.labels import Partition
from ....kernels.scores.distance_sums import reduce_entry_sums
from ..centroids import compute_centroids
from ..sums import DistanceSums, SumsFunction
from .bounds import (
    Candidates,
    MarkFunction,
    MomentBounds,
    add_quadratic_bounds,
    create_center_bounds,
    find_candidates,
)
from .cluster_order import SortedClusters, sort_by_cluster
from .cost_model import PruningPlan
from .tasks import TaskBackend, build_tasks, create_cpu_backend, run_tasks


def complete_bounds(plan: PruningPlan, n_jobs: int | None) -> MomentBounds:
    if not len(plan.form_clusters):
        return plan.bounds
    return add_quadratic_bounds(plan.clusters, plan.bounds, plan.form_clusters, n_jobs)


def run_candidate_tasks(
    clusters: SortedClusters, candidates: Candidates, backend: TaskBackend, out: DistanceSums
) -> None:
    """Update ``out``, by row of X. Its own sums are in units of ``clusters.weight_unit``."""
    targets, sources, _ = task_list = build_tasks(clusters, candidates, backend)
    sums = run_tasks(task_list, backend)
    reduce_entry_sums(targets, sources, sums, clusters.order, clusters.codes, clusters.totals, *out)


def sum_over_candidates(
    clusters: SortedClusters,
    bounds: MomentBounds,
    positions: Array,
    backend: TaskBackend,
    n_jobs: int | None,
    mark: MarkFunction | None = None,
) -> DistanceSums:
    """The sums by row of X. Only those of the ascending ``positions`` are computed."""
    own, nearest = np.zeros(len(clusters.X)), np.full(len(clusters.X), np.inf)
    for candidates in find_candidates(clusters, bounds, positions, n_jobs, mark):
        run_candidate_tasks(clusters, candidates, backend, DistanceSums(own, nearest))
    own *= clusters.weight_unit
    return DistanceSums(own, nearest)


def compute_pruned_sums(plan: PruningPlan, n_jobs: int | None) -> DistanceSums:
    clusters, bounds = plan.clusters, complete_bounds(plan, n_jobs)
    backend = create_cpu_backend(clusters, bounds.centers, plan.cost, n_jobs)
    return sum_over_candidates(clusters, bounds, np.arange(len(clusters.order)), backend, n_jobs)


def make_pruned_sums_function(plan: PruningPlan, n_jobs: int | None) -> SumsFunction:
    """For rows whose codes are those of the plan's partition."""
    clusters, bounds = plan.clusters, complete_bounds(plan, n_jobs)
    backend = create_cpu_backend(clusters, bounds.centers, plan.cost, n_jobs)

    def compute_row_sums(rows: Array, _: Array) -> DistanceSums:
        is_requested = np.zeros(len(clusters.X), np.bool_)
        is_requested[rows] = True
        positions = np.flatnonzero(is_requested[clusters.order])
        own, nearest = sum_over_candidates(clusters, bounds, positions, backend, n_jobs)
        return DistanceSums(own[rows], nearest[rows])

    return compute_row_sums


def sum_listed_candidates(
    X: Array, partition: Partition, rows: Array, sources: Array
) -> DistanceSums:
    """The sums, on one thread, where row ``rows[i]`` needs cluster ``sources[i]`` and no other.

    The rows of X are in cluster order.
    """
    clusters, n_clusters = sort_by_cluster(X, partition), len(partition.sizes)
    order = np.lexsort([rows, sources])
    starts = sources[order].searchsorted(np.arange(n_clusters + 1))
    centers = create_center_bounds(clusters, compute_centroids(X, partition, 1)).centers
    backend = create_cpu_backend(clusters, centers, clusters.row_counts[sources].sum(), 1)
    out = DistanceSums(np.zeros(len(X)), np.full(len(X), np.inf))
    run_candidate_tasks(clusters, Candidates(rows[order], starts), backend, out)
    return DistanceSums(out.own * clusters.weight_unit, out.nearest)
