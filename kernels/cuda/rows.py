"""Kernels that read the rows of X once: its range, unit rows, panels and cluster moments."""

import math

import numpy as np
from numba_cuda_mlir import cuda

from .decorators import DeviceArray, inline, kernel
from .layout import CLUSTER, LANES, PANEL_ROWS, TARGET_START, TARGET_STOP, THREAD_COUNT, VECTOR_SIZE


@kernel
def find_magnitude_range(values: DeviceArray, out: DeviceArray) -> None:
    """``out[block]``: the least non-zero and the greatest magnitude. NaN counts as infinity."""
    shared = cuda.shared.array((2, THREAD_COUNT), np.float64)
    smallest, largest = math.inf, 0.0
    for index in range(cuda.grid(1), len(values), cuda.gridsize(1)):
        magnitude = math.inf if math.isnan(values[index]) else abs(np.float64(values[index]))
        if magnitude > 0:
            smallest = min(smallest, magnitude)
        largest = max(largest, magnitude)
    shared[0, cuda.threadIdx.x], shared[1, cuda.threadIdx.x] = smallest, largest
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        for thread in range(THREAD_COUNT):
            smallest, largest = min(smallest, shared[0, thread]), max(largest, shared[1, thread])
        out[cuda.blockIdx.x, 0], out[cuda.blockIdx.x, 1] = smallest, largest


@kernel
def fill_unit_rows(X: DeviceArray, out: DeviceArray, is_zero: DeviceArray) -> None:
    """Write the rows at unit length to ``out``, and mark those of length zero."""
    row = cuda.grid(1)
    if row >= len(X):
        return
    largest, total = 0.0, 0.0
    for f in range(X.shape[1]):
        largest = max(largest, abs(np.float64(X[row, f])))
    is_zero[row] = largest == 0
    # A power of two scales exactly, and keeps the squares within the range of float64.
    scale = 1.0
    if largest > 2.0**300:
        scale = 2.0**-600
    elif largest < 2.0**-300:
        scale = 2.0**600
    for f in range(X.shape[1]):
        value = np.float64(X[row, f]) * scale
        total += value * value
    inverse = 1 / math.sqrt(total) if total > 0 else 0.0
    for f in range(X.shape[1]):
        out[row, f] = np.float64(X[row, f]) * scale * inverse


@inline
def _pack_row(
    X: DeviceArray,
    row: int,
    centers: DeviceArray,
    cluster: int,
    index: int,
    panels: DeviceArray,
    norms: DeviceArray,
) -> None:
    """Store ``X[row] - centers[cluster]`` as row ``index``, and half its squared norm."""
    panel, register, lane = index // PANEL_ROWS, index % PANEL_ROWS // LANES, index % LANES
    slot = (register // VECTOR_SIZE * LANES + lane) * VECTOR_SIZE + register % VECTOR_SIZE
    total = 0.0
    for f in range(X.shape[1]):
        value = X[row, f] - centers[cluster, f]
        panels[panel, f * PANEL_ROWS + slot] = value
        total += np.float64(value) * np.float64(value)
    for f in range(X.shape[1], panels.shape[1] // PANEL_ROWS):
        panels[panel, f * PANEL_ROWS + slot] = 0
    norms[index] = total / 2


@kernel
def pack_rows(
    X: DeviceArray,
    rows: DeviceArray,
    centers: DeviceArray,
    codes: DeviceArray,
    panels: DeviceArray,
    norms: DeviceArray,
) -> None:
    """Pack ``X[rows] - centers[codes]``. The last element of each index array repeats."""
    index = cuda.grid(1)
    if index < len(norms):
        row, cluster = rows[min(index, len(rows) - 1)], codes[min(index, len(codes) - 1)]
        _pack_row(X, row, centers, cluster, index, panels, norms)


@kernel
def pack_targets(
    X: DeviceArray,
    order: DeviceArray,
    targets: DeviceArray,
    centers: DeviceArray,
    tasks: DeviceArray,
    panels: DeviceArray,
    norms: DeviceArray,
) -> None:
    """Pack one panel for each task: its range of ``X[order[targets]]``, less its center."""
    index = cuda.grid(1)
    task = index // PANEL_ROWS
    if task < len(tasks):
        entry = min(tasks[task, TARGET_START] + index % PANEL_ROWS, tasks[task, TARGET_STOP] - 1)
        _pack_row(X, order[targets[entry]], centers, tasks[task, CLUSTER], index, panels, norms)


@kernel
def sum_deviations(
    X: DeviceArray,
    order: DeviceArray,
    weights: DeviceArray,
    segments: DeviceArray,
    anchors: DeviceArray,
    out: DeviceArray,
) -> None:
    """For each ``(cluster, start, stop)`` in ``segments``, sum over ``X[order[start:stop]]``.

    ``out[0]`` gets the weighted deviations from the cluster's anchor, and ``out[1]`` their
    weighted squares, by segment and feature. The last of ``weights`` repeats.
    """
    index = cuda.grid(1)
    segment, f = index // X.shape[1], index % X.shape[1]
    if segment >= len(segments):
        return
    anchor, total, squares = anchors[segments[segment, 0], f], 0.0, 0.0
    for position in range(segments[segment, 1], segments[segment, 2]):
        deviation = X[order[position], f] - anchor
        weighted = weights[min(position, len(weights) - 1)] * deviation
        total += weighted
        squares += weighted * deviation
    out[0, segment, f], out[1, segment, f] = total, squares
