"""Cluster centroids, and what follows from the distances to them."""

from collections.abc import Callable

import numpy as np

from ...._distances.cuda import CudaDistances, count_scratch_panels, fill_distances, pack_rows
from ...._execution.cuda import DeviceArray, import_kernels
from ...._typing import Array
from ...._validation.labels import Partition
from ....kernels._compiler.arithmetic import ceil_div
from ....kernels.cuda.layout import MANHATTAN, PANEL_ROWS, SQUARED_EUCLIDEAN
from ....kernels.scores.moment_bounds import LOWER, UPPER
from ....kernels.scores.traces import find_anchor_rows
from ....kernels.simd.tile import ROW_BYTES
from ..._unsupervised.centroids import ClusterMoments
from ..centroids import Centroids, create_centroids
from ..pruning.bounds import MomentBounds
from ..pruning.cluster_order import SortedClusters
from ..sums import DistanceSums

_SEGMENT_ROWS = 512


def compute_centroids(
    distances: CudaDistances, clusters: SortedClusters, partition: Partition
) -> Centroids:
    """The centroids of the rows of ``distances.Y``."""
    device, (_, Y), starts = distances.device, distances.device_arrays, clusters.starts
    segment_starts = np.union1d(starts[:-1], np.arange(0, starts[-1], _SEGMENT_ROWS))
    segment_stops = np.append(segment_starts[1:], starts[-1])
    segments = np.column_stack([clusters.codes[segment_starts], segment_starts, segment_stops])
    first_segments = segment_starts.searchsorted(starts[:-1])
    weights = np.ones(1) if partition.weights is None else partition.weights[clusters.order]
    kernel, out = (
        import_kernels("rows").sum_deviations,
        device.empty((2, len(segments), Y.shape[1]), np.float64),
    )
    arguments = Y, *map(device.upload, (clusters.order, weights, segments))
    anchor_rows = find_anchor_rows(partition.codes, partition.weights, partition.sizes)
    anchors, offsets = np.asarray(distances.Y[anchor_rows], np.float64), np.zeros(1)
    for _ in range(2):  # About a member, then about the centroid, where nothing cancels.
        anchors = anchors + offsets
        device.launch_threads(kernel, out.size // 2, *arguments, device.upload(anchors), out)
        sums, squares = np.add.reduceat(out.copy_to_host(), first_segments, axis=1)
        offsets = sums / partition.sizes[:, None]
    moments = ClusterMoments(anchors, offsets, squares.sum(axis=1))
    return create_centroids(moments, partition.sizes)


def _reduce_center_distances(
    distances: CudaDistances,
    metric_code: int,
    centers: Array,
    origin: Array,
    rows: Array,
    codes: DeviceArray,
    scale: float,
    offsets: Array,
) -> tuple[DeviceArray, DeviceArray]:
    """The distances from ``centers`` to ``X[rows] - origin``, and `reduce_center_distances`."""
    device, (X, _) = distances.device, distances.device_arrays
    targets = pack_rows(device, device.upload(centers), device.upload(np.arange(len(centers))))
    sources = pack_rows(device, X, device.upload(rows), device.upload(origin[None]))
    matrix = device.empty((len(centers), len(rows)), centers.dtype)
    fill_distances(device, metric_code, targets, sources, matrix)
    kernel, out = (
        import_kernels("bounds").reduce_center_distances,
        device.empty((2, len(rows)), np.float64),
    )
    device.launch_threads(kernel, len(rows), matrix, codes, scale, device.upload(offsets), out)
    return matrix, out


def _run_row_batches(
    distances: CudaDistances, task: Callable[[slice], None], n_rows: int, n_clusters: int
) -> None:
    device, (X, _) = distances.device, distances.device_arrays
    # The panels may be float64 even if X is float32.
    max_size = count_scratch_panels(device, X, 8 * n_clusters + 4 * X.shape[1])
    panel_terms = PANEL_ROWS * (n_clusters + PANEL_ROWS) * (X.shape[1] + 16)

    def run_batch(start: int, stop: int) -> None:
        task(slice(start * PANEL_ROWS, min(stop * PANEL_ROWS, n_rows)))

    panel_count = ceil_div(n_rows, PANEL_ROWS)
    device.run_ranges(run_batch, panel_count, panel_terms, max_size, "Distances to centers")


def compute_centroid_sums(
    distances: CudaDistances, codes: Array, centroids: Centroids, factor: float
) -> DistanceSums:
    """Sums of squared distances, times ``factor``."""
    points, origin, variances, sizes = centroids
    means = np.empty((2, len(codes)))

    def fill_means(batch: slice) -> None:
        rows, batch_codes = (
            np.arange(batch.start, batch.stop),
            distances.device.upload(codes[batch]),
        )
        arguments = SQUARED_EUCLIDEAN, points, origin, rows, batch_codes, 1.0, variances
        means[:, batch] = _reduce_center_distances(distances, *arguments)[1].copy_to_host()

    _run_row_batches(distances, fill_means, len(codes), len(sizes))
    return DistanceSums(means[0] * sizes[codes] * factor, means[1] * factor)


def mark_candidates(
    distances: CudaDistances,
    clusters: SortedClusters,
    bounds: MomentBounds,
    positions: Array,
    n_jobs: int | None,
) -> Array:
    """The masks that `find_candidates` lists, from the distances to the centers alone."""
    device, centers, tolerance = distances.device, bounds.centers, bounds.tolerance
    lower, upper = (bounds.offsets[: len(centers), i].astype(np.float64) for i in (LOWER, UPPER))
    metric_code = SQUARED_EUCLIDEAN
    if distances.metric_code == MANHATTAN:
        # The mean distance is at least that to the centroid, and exceeds it by at most the
        # members' mean distance from it. An L1 norm is at most sqrt(d) times the L2 norm.
        metric_code, n_features = MANHATTAN, centers.shape[1]
        lower, upper = -np.sqrt(-lower * n_features), np.sqrt(upper * n_features)
    word_bits = ROW_BYTES // centers.itemsize
    masks = np.zeros((len(centers), ceil_div(len(positions), word_bits)), np.uint32)
    kernel, origin = import_kernels("bounds").mark_candidates, np.zeros_like(centers[0])

    def mark_batch(batch: slice) -> None:
        rows, codes = (
            clusters.order[positions[batch]],
            device.upload(clusters.codes[positions[batch]]),
        )
        arguments = metric_code, centers, origin, rows, codes, 1 + tolerance, upper
        matrix, limits = _reduce_center_distances(distances, *arguments)
        words = slice(batch.start // word_bits, ceil_div(batch.stop, word_bits))
        out = device.empty(masks[:, words].shape, np.uint32)
        inputs = matrix, codes, 1 - tolerance, device.upload(lower), limits, word_bits
        device.launch_threads(kernel, out.size, *inputs, out)
        masks[:, words] = out.copy_to_host()

    _run_row_batches(distances, mark_batch, len(positions), len(centers))
    return masks
