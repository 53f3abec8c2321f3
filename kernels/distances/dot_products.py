"""Preparing samples for `metrics.DotProductExpansion`."""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import broadcast_samples, load_clipped, load_panel, store_clipped, zeros
from ..simd.panels import get_lane_count
from ..simd.tile import ROWS, any_lanes, astype, min_rows, sum_lanes
from .metrics import compute_squared_distance, get_cancellation_limit

_GOLDEN_RATIO = 0.6180339887


@kernel
def update_feature_ranges(X: Array, low: Array, high: Array) -> None:
    """Widen each feature's range to hold X, or until none is within a factor of two."""
    for i in range(len(X)):
        is_narrow = False
        for f in range(len(low)):
            low[f], high[f] = min(low[f], X[i, f]), max(high[f], X[i, f])
            is_narrow |= (low[f] > 0) & (high[f] / 2 <= low[f])
            is_narrow |= (high[f] < 0) & (low[f] / 2 >= high[f])
        if not is_narrow:
            return


@kernel
def fill_with_norms(X: Array, origin: Array, out: Array) -> None:
    """Write each row minus ``origin``, then minus half of its squared length."""
    for i in range(len(X)):
        squares = astype(zeros(X, 1), np.float64)
        for f in range(0, len(origin), get_lane_count(X)):
            values = load_clipped(X, (i, f), squares) - load_clipped(origin, f, squares)
            store_clipped(out, (i, f), values)
            squares += astype(values, np.float64) * astype(values, np.float64)
        out[i, len(origin)] = sum_lanes(squares) / -2


@inline
def _gather_panel(X: Array, origin: Array, rows: Array, fraction: float, panel: Array) -> None:
    lanes = get_lane_count(X)
    first = int(fraction % 1 * (len(rows) - lanes))
    for lane in range(lanes):
        for f in range(len(origin)):
            panel[0, f, lane] = X[rows[first + lane], f] - origin[f]


@kernel
def count_cancellation_tiles(
    X: Array, Y: Array, origin: Array, rows: Array, columns: Array, n_probes: int
) -> int:
    """How many of ``n_probes`` tiles of ``X[rows]`` by ``Y[columns]`` have a pair that cancels."""
    panels, count = np.zeros((3, 1, len(origin), get_lane_count(X)), X.dtype), 0
    for probe in range(n_probes):
        _gather_panel(X, origin, rows, (probe + 0.5) / n_probes, panels[0])
        _gather_panel(Y, origin, columns, (probe + 0.5) * _GOLDEN_RATIO, panels[1])
        x, y, zero = (
            broadcast_samples(panels[0], 0, ROWS),
            load_panel(panels[1], 0),
            broadcast_samples(panels[2], 0, 1),
        )
        norms = compute_squared_distance(x, zero) + compute_squared_distance(zero, y)
        if any_lanes(
            min_rows(compute_squared_distance(x, y) - norms * get_cancellation_limit(X)) < 0
        ):
            count += 1
    return count
