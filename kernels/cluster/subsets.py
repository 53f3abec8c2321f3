"""Packing a subset of rows into panels, within a kernel."""

import numpy as np

from .._compiler.arithmetic import ceil_div
from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline
from .._typing import Array
from ..simd.panels import get_lane_count


@inline
def pack_row_range(X: Array, rows: Array, panels: Array, start: int, stop: int) -> None:
    """Fill the panels that hold ``X[rows[start:stop]]``; past the end the last repeats."""
    optimize_for_size()
    lanes = get_lane_count(panels)
    for panel in range(start // lanes, ceil_div(stop, lanes)):
        for lane in range(lanes):
            row = np.uintp(rows[min(panel * lanes + lane, len(rows) - 1)])
            for f in range(X.shape[1]):
                panels[np.uintp(panel), f, lane] = X[row, f]
