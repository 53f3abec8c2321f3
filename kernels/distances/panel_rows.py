"""A row source that computes each row on demand, on one thread or several.

A row takes microseconds, too little to hand over through Python. So workers poll for requests
in `serve_rows`, each for a fixed part of the panels, which stays in its core's cache. The
requesting thread never depends on them: it computes any part that is late, to the same bits.
"""

from typing import NamedTuple

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.atomics import load_acquire, store_release
from ..simd.memory import broadcast_samples, load, load_panel, store
from ..simd.panels import allocate_aligned, allocate_empty_panels, pack_rows
from .metrics import Metric, distance
from .rows import LANES

_MIN_PART_BYTES = 1 << 17
_MAX_IDLE_POLLS = 1 << 20  # About half a millisecond.
# Indices in ``PanelRows.signals``, which has a stride's worth of cache lines for each part.
_SIGNAL_STRIDE = 16
_REQUEST, _REQUEST_COUNT, STOP_FLAG = range(3)  # Part 0, that of the requesting thread.
_STARTED, _FINISHED = range(2)  # The other parts: the last request that reached each state.
_SLOT_BITS = 32  # A request is its sequence number, followed by these bits for the slot.


class PanelRows(NamedTuple):
    """Samples in float64 panels."""

    metric: Metric
    panels: Array
    signals: Array
    worker_row: Array  # Shape (1, padded length).

    def load_row(self, slot: int, buffers: Array, buffer: int) -> bool:
        self.signals[_REQUEST_COUNT] += 1
        request = self.signals[_REQUEST_COUNT] << _SLOT_BITS | slot
        store_release(self.signals, _REQUEST, request)
        for part in range(count_parts(self)):
            if part and _wait_for_part(self, part, request):
                start, stop = _get_part_range(self, part)
                for j in range(start, stop, LANES):
                    store(buffers, (buffer, j), load(self.worker_row, (0, j)))
            else:
                _fill_part(self, part, request, buffers, buffer)
        return True


def create_panel_rows(metric: Metric, X: Array, indices: Array, max_threads: int = 1) -> PanelRows:
    """Pack ``X[indices]``, for a C-contiguous float64 X in the form that ``metric`` reads."""
    panels = allocate_empty_panels(len(indices), X.shape[1], X.dtype)
    pack_rows(X, indices, panels, 0, len(panels))
    part_count = max(min(max_threads, len(panels), panels.nbytes // _MIN_PART_BYTES), 1)
    signals = np.zeros(part_count * _SIGNAL_STRIDE, np.int64)
    return PanelRows(metric, panels, signals, allocate_aligned((1, len(panels) * LANES), X.dtype))


@inline
def count_parts(rows: PanelRows) -> int:
    return len(rows.signals) // _SIGNAL_STRIDE


@inline
def _get_part_range(rows: PanelRows, part: int) -> tuple[int, int]:
    panel_count, part_count = len(rows.panels), count_parts(rows)
    return panel_count * part // part_count * LANES, panel_count * (part + 1) // part_count * LANES


@inline
def _fill_part(rows: PanelRows, part: int, request: int, buffers: Array, buffer: int) -> None:
    start, stop = _get_part_range(rows, part)
    sample = broadcast_samples(rows.panels, request & ((1 << _SLOT_BITS) - 1), 1)
    # Alternate passes run backwards, to start with the panels that are still in cache.
    is_reversed = (request >> _SLOT_BITS) & 1
    for offset in range(0, stop - start, LANES):
        j = stop - LANES - offset if is_reversed else start + offset
        store(buffers, (buffer, j), distance(rows.metric, sample, load_panel(rows.panels, j)))


@inline
def _wait_for_part(rows: PanelRows, part: int, request: int) -> bool:
    """Whether a worker finishes the part, in about the time that computing it would take."""
    if load_acquire(rows.signals, part * _SIGNAL_STRIDE + _STARTED) == request:
        for _ in range(rows.panels.size // count_parts(rows) // 2):
            if load_acquire(rows.signals, part * _SIGNAL_STRIDE + _FINISHED) == request:
                return True
    return False


@kernel
def serve_rows(rows: PanelRows, part: int) -> None:
    """Compute this part of each requested row, until ``rows.signals[STOP_FLAG]`` is set.

    It also returns if requests pause, as when the requesting thread needs this core.
    """
    idle_count = 0
    while not load_acquire(rows.signals, STOP_FLAG) and idle_count < _MAX_IDLE_POLLS:
        request = load_acquire(rows.signals, _REQUEST)
        idle_count += 1
        if request != rows.signals[part * _SIGNAL_STRIDE + _STARTED]:
            idle_count = 0
            store_release(rows.signals, part * _SIGNAL_STRIDE + _STARTED, request)
            _fill_part(rows, part, request, rows.worker_row, 0)
            store_release(rows.signals, part * _SIGNAL_STRIDE + _FINISHED, request)
