"""One pass that both checks an array for NaN and infinity and finds its scale."""

import numpy as np

from .._compiler.decorators import kernel
from .._typing import Array
from ..simd.memory import load, prefetch_ahead, zeros
from ..simd.panels import get_lane_count
from ..simd.tile import max_lanes, maximum, min_lanes, minimum, sum_lanes, where


@kernel
def find_magnitude_range(values: Array, start: int, stop: int) -> tuple[float, float]:
    """The least non-zero ``abs(values[start:stop])``, and the greatest (NaN unless finite)."""
    lanes = get_lane_count(values)
    vectorized_stop = stop - (stop - start) % lanes
    minima, maxima, nonfinite = zeros(values, 1) + np.inf, zeros(values, 1), zeros(values, 1)
    for i in range(start, vectorized_stop, lanes):
        prefetch_ahead(values, i)
        row = abs(load(values, i))
        minima = minimum(where(row > 0, row, np.inf), minima)
        maxima = maximum(row, maxima)
        nonfinite += row - row
    smallest, largest = np.float64(min_lanes(minima)), np.float64(max_lanes(maxima))
    nonfinite_flag = np.float64(sum_lanes(nonfinite))
    for i in range(vectorized_stop, stop):
        if values[i] != 0:
            smallest = min(smallest, abs(values[i]))
        largest = max(largest, abs(values[i]))
        nonfinite_flag += values[i] - values[i]
    return float(smallest), float(largest + nonfinite_flag)
