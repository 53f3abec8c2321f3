"""The distance tile, and its three reductions: matrix, nearest row and sums.

Every output element is written by one thread, from terms in a fixed order.
"""

import math

import numpy as np
from numba_cuda_mlir import cuda

from .decorators import DeviceArray, inline, tile_kernel
from .layout import (
    CHUNK_SIZE,
    EUCLIDEAN,
    LANES,
    MANHATTAN,
    OUTPUT_START,
    PANEL_ROWS,
    REGISTER_ROWS,
    SOURCE_START,
    SOURCE_STOP,
    TARGET_START,
    TARGET_STOP,
    THREAD_COUNT,
    UNIT_COSINE,
    VECTOR_SIZE,
)

_PRODUCT, _SQUARED_DIFFERENCE, _ABSOLUTE_DIFFERENCE = range(3)
# Shared memory holds two chunks of the target panel, then two of the source panel.
_SOURCE_OFFSET = 2 * CHUNK_SIZE
_SHARED_SIZE = 2 * _SOURCE_OFFSET
_GROUP_STRIDE = LANES * VECTOR_SIZE
_SQRT_TWO = math.sqrt(2)
# A pair has cancelled if its squared distance is under this fraction of a squared norm.
_CANCELLATION = 2.5 * 2.0**-8
_MIN_FALLBACK_COUNT = 4


@inline
def _get_thread_index() -> int:
    # The mask tells the compiler that indices derived from this one are not negative.
    return cuda.threadIdx.x & (THREAD_COUNT - 1)


@inline
def _get_lanes() -> tuple[int, int]:
    thread = _get_thread_index()
    return thread // LANES, thread & (LANES - 1)


@inline
def _get_row(panel: int, lane: int, register: int) -> np.uint64:
    """The index is unsigned, which saves the test for a negative one."""
    return np.uint64(panel * PANEL_ROWS + lane + LANES * register)


@inline
def _add_feature_terms(term: int, shared: DeviceArray, offset: np.int32, tile: DeviceArray) -> None:
    target_lane, source_lane = _get_lanes()
    x = cuda.local.array(REGISTER_ROWS, shared.dtype)
    y = cuda.local.array(REGISTER_ROWS, shared.dtype)
    for i in range(REGISTER_ROWS):
        index = offset + i // VECTOR_SIZE * _GROUP_STRIDE + i % VECTOR_SIZE
        x[i] = shared[np.uint64(index + target_lane * VECTOR_SIZE)]
        y[i] = shared[np.uint64(index + source_lane * VECTOR_SIZE + _SOURCE_OFFSET)]
    for i in range(REGISTER_ROWS):
        for j in range(REGISTER_ROWS):
            if term == _PRODUCT:
                tile[i, j] -= x[i] * y[j]
            elif term == _SQUARED_DIFFERENCE:
                difference = x[i] - y[j]
                tile[i, j] += difference * difference
            else:
                tile[i, j] += abs(x[i] - y[j])


@inline
def _add_terms(
    term: int,
    targets: DeviceArray,
    target_panel: int,
    sources: DeviceArray,
    source_panel: int,
    shared: DeviceArray,
    tile: DeviceArray,
) -> None:
    """Add each feature's ``term`` to the tile. All threads of the block must call this."""
    slot, panel_size = _get_thread_index() * VECTOR_SIZE, targets.shape[1]
    for first in range(0, panel_size, 2 * CHUNK_SIZE):
        second = min(first + CHUNK_SIZE, panel_size - CHUNK_SIZE)
        first_x = cuda.vector.load(targets, (target_panel, first + slot), VECTOR_SIZE, 16)
        first_y = cuda.vector.load(sources, (source_panel, first + slot), VECTOR_SIZE, 16)
        second_x = cuda.vector.load(targets, (target_panel, second + slot), VECTOR_SIZE, 16)
        second_y = cuda.vector.load(sources, (source_panel, second + slot), VECTOR_SIZE, 16)
        cuda.syncthreads()
        cuda.vector.store(shared, slot, first_x, 16)
        cuda.vector.store(shared, slot + CHUNK_SIZE, second_x, 16)
        cuda.vector.store(shared, slot + _SOURCE_OFFSET, first_y, 16)
        cuda.vector.store(shared, slot + _SOURCE_OFFSET + CHUNK_SIZE, second_y, 16)
        cuda.syncthreads()
        # Two features an iteration and a 32-bit counter leave 90% of instructions to arithmetic.
        offset, stop = np.int32(0), np.int32(second - first + CHUNK_SIZE)
        while offset < stop:
            _add_feature_terms(term, shared, offset, tile)
            _add_feature_terms(term, shared, offset + PANEL_ROWS, tile)
            offset = np.int32(offset + 2 * PANEL_ROWS)


@inline
def _sum_differences(
    metric: int,
    targets: DeviceArray,
    target_panel: int,
    sources: DeviceArray,
    source_panel: int,
    shared: DeviceArray,
    tile: DeviceArray,
) -> None:
    """Fill the tile with values that rank as the distances do."""
    for i in range(REGISTER_ROWS):
        for j in range(REGISTER_ROWS):
            tile[i, j] = 0
    if metric == MANHATTAN:
        _add_terms(_ABSOLUTE_DIFFERENCE, targets, target_panel, sources, source_panel, shared, tile)
    else:
        _add_terms(_SQUARED_DIFFERENCE, targets, target_panel, sources, source_panel, shared, tile)


@inline
def _finish_distance(metric: int, value: float) -> float:
    if metric == EUCLIDEAN:
        return math.sqrt(value)
    if metric == UNIT_COSINE:
        return min(value * np.float32(0.5), np.float32(2))  # type: ignore[return-value]
    return value


@inline
def _finish_tile(metric: int, tile: DeviceArray) -> None:
    for i in range(REGISTER_ROWS):
        for j in range(REGISTER_ROWS):
            tile[i, j] = _finish_distance(metric, tile[i, j])


@inline
def _find_row_minimum(tile: DeviceArray, i: int) -> float:
    least = tile[i, 0]
    for j in range(1, REGISTER_ROWS):
        least = min(least, tile[i, j])
    return least


@tile_kernel
def fill_distances(
    metric: int, targets: DeviceArray, sources: DeviceArray, out: DeviceArray
) -> None:
    """Each block writes one tile of ``out``."""
    shared = cuda.shared.array(_SHARED_SIZE, targets.dtype, alignment=16)
    tile = cuda.local.array((REGISTER_ROWS, REGISTER_ROWS), targets.dtype)
    target_panel, source_panel = cuda.blockIdx.x // len(sources), cuda.blockIdx.x % len(sources)
    if target_panel >= len(targets):
        return
    _sum_differences(metric, targets, target_panel, sources, source_panel, shared, tile)
    _finish_tile(metric, tile)
    target_lane, source_lane = _get_lanes()
    for i in range(REGISTER_ROWS):
        row = _get_row(target_panel, target_lane, i)
        for j in range(REGISTER_ROWS):
            column = _get_row(source_panel, source_lane, j)
            if row < np.uint64(out.shape[0]) and column < np.uint64(out.shape[1]):
                out[row, column] = tile[i, j]


@tile_kernel
def find_nearest(
    metric: int,
    targets: DeviceArray,
    sources: DeviceArray,
    part_size: int,
    indices: DeviceArray,
    values: DeviceArray,
) -> None:
    """Each block searches a part, of ``part_size`` source panels, for one target panel.

    ``indices[part, target]`` gets the first nearest row, counted from the start of the part,
    and ``values`` the distance, but squared if it is Euclidean.
    """
    shared = cuda.shared.array(_SHARED_SIZE, targets.dtype, alignment=16)
    shared_indices = cuda.shared.array((REGISTER_ROWS, THREAD_COUNT), np.int32)
    tile = cuda.local.array((REGISTER_ROWS, REGISTER_ROWS), targets.dtype)
    least = cuda.local.array(REGISTER_ROWS, targets.dtype)
    part, target_panel = cuda.blockIdx.x // len(targets), cuda.blockIdx.x % len(targets)
    if part >= len(indices):
        return
    thread = _get_thread_index()
    target_lane, source_lane = _get_lanes()
    for i in range(REGISTER_ROWS):
        least[i] = math.inf
        shared_indices[i, thread] = 0
    for offset in range(min(part_size, len(sources) - part * part_size)):
        source_panel = part * part_size + offset
        _sum_differences(metric, targets, target_panel, sources, source_panel, shared, tile)
        for i in range(REGISTER_ROWS):
            value = _find_row_minimum(tile, i)
            if value < least[i]:
                least[i] = value
                first = 0
                for j in range(REGISTER_ROWS - 1, -1, -1):
                    if tile[i, j] == value:
                        first = j
                shared_indices[i, thread] = offset * PANEL_ROWS + source_lane + LANES * first
    cuda.syncthreads()
    for i in range(REGISTER_ROWS):
        shared[i * THREAD_COUNT + thread] = least[i]
    cuda.syncthreads()
    for i in range(source_lane, REGISTER_ROWS, LANES):
        best = target_lane * LANES
        for other in range(best + 1, best + LANES):
            value, best_value = shared[i * THREAD_COUNT + other], shared[i * THREAD_COUNT + best]
            is_earlier = shared_indices[i, other] < shared_indices[i, best]
            if value < best_value or (value == best_value and is_earlier):
                best = other
        target = target_panel * PANEL_ROWS + target_lane + LANES * i
        indices[part, target] = shared_indices[i, best]
        values[part, target] = shared[i * THREAD_COUNT + best]


@inline
def _expand_products(
    targets: DeviceArray,
    target_norms: DeviceArray,
    target_panel: int,
    sources: DeviceArray,
    source_norms: DeviceArray,
    source_panel: int,
    shared: DeviceArray,
    tile: DeviceArray,
) -> bool:
    """Fill the tile with half the squared distances. Return whether any pair has cancelled."""
    target_lane, source_lane = _get_lanes()
    for i in range(REGISTER_ROWS):
        target_norm = target_norms[_get_row(target_panel, target_lane, i)]
        for j in range(REGISTER_ROWS):
            tile[i, j] = target_norm + source_norms[_get_row(source_panel, source_lane, j)]
    _add_terms(_PRODUCT, targets, target_panel, sources, source_panel, shared, tile)
    has_cancelled = False
    for i in range(REGISTER_ROWS):
        # Rows that cancel have similar norms, so one norm stands for both.
        limit = target_norms[_get_row(target_panel, target_lane, i)] * np.float32(_CANCELLATION)
        has_cancelled |= _find_row_minimum(tile, i) < limit
    return cuda.syncthreads_or(np.int32(has_cancelled)) != 0


@tile_kernel
def sum_task_distances(
    metric: int,
    use_dot_products: bool,
    targets: DeviceArray,
    target_norms: DeviceArray,
    sources: DeviceArray,
    source_norms: DeviceArray,
    weights: DeviceArray,
    tasks: DeviceArray,
    out: DeviceArray,
) -> None:
    """For each task t, write the weighted sums from the panel ``targets[t]`` over its sources.

    Dot products are for EUCLIDEAN only. The norms are half the squared ones,
    and ``weights`` is padded to whole panels. A tile in
    which a dot product cancels is computed again from differences.
    """
    shared = cuda.shared.array(_SHARED_SIZE, targets.dtype, alignment=16)
    sums = cuda.shared.array((REGISTER_ROWS, THREAD_COUNT), np.float64)
    tile = cuda.local.array((REGISTER_ROWS, REGISTER_ROWS), targets.dtype)
    lane_weights = cuda.local.array(REGISTER_ROWS, targets.dtype)
    task, thread = cuda.blockIdx.x, _get_thread_index()
    if task >= len(tasks):
        return
    target_lane, source_lane = _get_lanes()
    start, stop = tasks[task, SOURCE_START], tasks[task, SOURCE_STOP]
    for i in range(REGISTER_ROWS):
        sums[i, thread] = 0
    fallback_count = 0
    for panel in range(start // PANEL_ROWS, (stop + PANEL_ROWS - 1) // PANEL_ROWS):
        use_differences = True
        tile_count = panel - start // PANEL_ROWS
        if use_dot_products and 2 * fallback_count < tile_count + _MIN_FALLBACK_COUNT:
            use_differences = _expand_products(
                targets, target_norms, task, sources, source_norms, panel, shared, tile
            )
        if use_differences:
            fallback_count += 1
            _sum_differences(metric, targets, task, sources, panel, shared, tile)
        _finish_tile(metric, tile)
        factor = 1.0 if use_differences else _SQRT_TWO
        for j in range(REGISTER_ROWS):
            lane_weights[j] = weights[_get_row(panel, source_lane, j)]
        if panel * PANEL_ROWS < start or (panel + 1) * PANEL_ROWS > stop:
            for j in range(REGISTER_ROWS):
                if not start <= panel * PANEL_ROWS + source_lane + LANES * j < stop:
                    lane_weights[j] = 0
        for i in range(REGISTER_ROWS):
            total = tile[i, 0] * lane_weights[0]
            for j in range(1, REGISTER_ROWS):
                total += tile[i, j] * lane_weights[j]
            sums[i, thread] += total * factor
    cuda.syncthreads()
    for i in range(source_lane, REGISTER_ROWS, LANES):
        result = 0.0
        for lane in range(LANES):
            result += sums[i, target_lane * LANES + lane]
        target = target_lane + LANES * i
        if target < tasks[task, TARGET_STOP] - tasks[task, TARGET_START]:
            out[tasks[task, OUTPUT_START] + target] = result
