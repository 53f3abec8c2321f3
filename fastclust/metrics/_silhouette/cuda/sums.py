"""The CUDA `TaskBackend`, and the silhouette's sums from it."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ...._distances.cuda import (
    MAX_BLOCK_TERMS,
    CudaDistances,
    allocate_panels,
    count_scratch_panels,
    get_panel_size,
    pack_rows,
)
from ...._execution.cuda import import_kernels
from ...._typing import Array
from ...._validation.labels import Partition
from ....kernels._compiler.arithmetic import ceil_div
from ....kernels.cuda import layout
from ....kernels.scores import distance_sums
from ..pruning.bounds import (
    Candidates,
    MomentBounds,
    create_center_bounds,
    get_batch_capacity,
)
from ..pruning.cluster_order import SortedClusters, sort_by_cluster
from ..pruning.cost_model import plan_pruning
from ..pruning.sums import complete_bounds, sum_over_candidates
from ..pruning.tasks import TaskBackend, build_tasks, run_tasks
from ..sums import DistanceSums, SumsFunction
from .centers import compute_centroid_sums, compute_centroids, mark_candidates

_TASK_COLUMNS = [
    distance_sums.CLUSTER,
    distance_sums.TARGET_START,
    distance_sums.TARGET_STOP,
    distance_sums.SOURCE_START,
    distance_sums.SOURCE_STOP,
]
MIN_DOT_PRODUCT_FEATURES = 9
_SAMPLE_SIZE = 1024
# Second moments are computed on the CPU. They repay that only if the centers leave each row
# this many candidates, and clusters have this many rows per feature.
_MIN_FORM_CANDIDATES = 3
MIN_FORM_ROWS_PER_FEATURE = 16


def _create_backend(
    distances: CudaDistances, clusters: SortedClusters, centers: Array | None, target_rows: Array
) -> TaskBackend:
    """A task's targets index ``target_rows``. With ``centers``, rows are packed about those."""
    device, (X, Y), code = distances.device, distances.device_arrays, distances.metric_code
    n_features, dtype = X.shape[1], X.dtype
    use_dot_products = (
        centers is not None and code == layout.EUCLIDEAN and n_features >= MIN_DOT_PRODUCT_FEATURES
    )
    if centers is None:
        centers = np.zeros((len(clusters.totals), n_features), dtype)
    device_centers, order, codes = map(device.upload, (centers, clusters.order, clusters.codes))
    rows = order if target_rows is clusters.order else device.upload(target_rows)
    sources = pack_rows(device, Y, order, device_centers, codes)
    weights = device.upload(np.pad(clusters.weights, (0, len(sources.norms) - len(order))))
    pack_targets = import_kernels("rows").pack_targets
    sum_task_distances = import_kernels("distances").sum_task_distances[dtype.itemsize]
    panel_size = get_panel_size(n_features)
    max_sources = max(MAX_BLOCK_TERMS // panel_size, layout.PANEL_ROWS)
    task_terms = panel_size * (min(max_sources, int(clusters.row_counts.max())) + layout.PANEL_ROWS)

    def run(targets: Array, tasks: Array, offsets: Array, out: Array) -> None:
        table = device.upload(np.column_stack([tasks[:, _TASK_COLUMNS], offsets[:-1]]))
        device_targets, sums = device.upload(targets), device.empty(out.shape, out.dtype)
        max_size = min(count_scratch_panels(device, X, 0), len(tasks))
        panels = allocate_panels(device, max_size, n_features, dtype)

        def run_range(start: int, stop: int) -> None:
            part = table[start:stop]
            inputs = X, rows, device_targets, device_centers, part
            device.launch_threads(pack_targets, len(part) * layout.PANEL_ROWS, *inputs, *panels)
            arguments = code, use_dot_products, *panels, *sources, weights, part, sums
            device.launch(sum_task_distances, len(part), *arguments)

        device.run_ranges(run_range, len(tasks), task_terms, max_size, "Silhouette")
        sums.copy_to_host(out)

    return TaskBackend(run, layout.PANEL_ROWS, max_sources, is_symmetric=False)


def _find_quadratic_bounds(
    distances: CudaDistances,
    partition: Partition,
    clusters: SortedClusters,
    bounds: MomentBounds,
    n_jobs: int | None,
) -> MomentBounds | None:
    """The CPU's tighter bounds, if X is in host memory and they are worth their time."""
    X, n_rows = distances.X, len(clusters.order)
    min_rows = MIN_FORM_ROWS_PER_FEATURE * X.shape[1] * len(clusters.totals)
    if not (isinstance(X, np.ndarray) and distances.spec.is_euclidean and n_rows >= min_rows):
        return None
    positions = np.arange(0, n_rows, ceil_div(n_rows, _SAMPLE_SIZE))
    masks = mark_candidates(distances, clusters, bounds, positions, n_jobs)
    if np.bitwise_count(masks).sum() < _MIN_FORM_CANDIDATES * len(positions):
        return None
    plan = plan_pruning(X, partition, n_rows, n_jobs)
    return complete_bounds(plan, n_jobs) if len(plan.form_clusters) else None


def _compute_sums(
    distances: CudaDistances, partition: Partition, n_jobs: int | None
) -> DistanceSums:
    clusters, factor = sort_by_cluster(distances.X, partition), distances.spec.centroid_factor
    # The squares of values that suit the Manhattan distance may overflow; its sums do not.
    with distances.device.activate(), np.errstate(over="ignore", under="ignore", invalid="ignore"):
        centroids = compute_centroids(distances, clusters, partition)
        if factor is not None:
            return compute_centroid_sums(distances, partition.codes, centroids, factor)
        bounds, positions = create_center_bounds(clusters, centroids), np.arange(len(clusters.X))
        backend = _create_backend(distances, clusters, bounds.centers, clusters.order)
        if tighter := _find_quadratic_bounds(distances, partition, clusters, bounds, n_jobs):
            return sum_over_candidates(clusters, tighter, positions, backend, n_jobs)
        mark = partial(mark_candidates, distances)
        return sum_over_candidates(clusters, bounds, positions, backend, n_jobs, mark)


def iterate_cuda_sums(
    distances: CudaDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> Iterator[DistanceSums]:
    return (_compute_sums(distances, partition, n_jobs) for partition in partitions)


def make_cuda_sums_function(
    distances: CudaDistances, sources: Partition, n_jobs: int | None
) -> SumsFunction:
    """A function from some rows and their codes to their sums over ``sources``."""
    clusters, n_clusters = sort_by_cluster(distances.Y, sources), len(sources.sizes)
    step = max(get_batch_capacity(0) // n_clusters, 1)

    def compute_sums(rows: Array, codes: Array) -> DistanceSums:
        own, nearest = np.zeros(len(rows)), np.empty(len(rows))
        with distances.device.activate():
            backend = _create_backend(distances, clusters, None, rows)
            for start in range(0, len(rows), step):
                indices = np.arange(start, min(start + step, len(rows)))
                starts = np.arange(n_clusters + 1) * len(indices)
                candidates = Candidates(np.tile(indices, n_clusters), starts)
                sums = run_tasks(build_tasks(clusters, candidates, backend), backend)
                sums = sums.reshape(n_clusters, -1)
                is_own = np.arange(n_clusters)[:, None] == codes[indices]
                own[indices] = sums.sum(axis=0, where=is_own) * clusters.weight_unit
                means = sums / clusters.totals[:, None]
                nearest[indices] = means.min(axis=0, where=~is_own, initial=np.inf)
        return DistanceSums(own, nearest)

    return compute_sums
