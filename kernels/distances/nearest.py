"""The nearest of some candidates to each sample."""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import broadcast_samples, load_panel, store_clipped
from ..simd.panels import allocate_empty_panels_like, get_lane_count, pack_panel
from ..simd.tile import ROWS, Tile, min_rows, minimum, reinterpret, row_indices, where, zeros_like
from .metrics import Metric, Samples, distance, from_squared


@inline
def find_panel_nearest(metric: Metric, candidates: Array, samples: Samples) -> tuple[Tile, Tile]:
    """For a panel of samples: the first nearest row of ``candidates``, and its distance."""
    best_distance = zeros_like(samples[0]) + np.inf
    index = zeros_like(reinterpret(best_distance))
    for first in range(0, len(candidates), ROWS):
        tile = distance(metric, broadcast_samples(candidates, first, ROWS), samples)
        tile_minimum = min_rows(tile)
        row = min_rows(where(tile == tile_minimum, row_indices(reinterpret(tile)), ROWS))
        index = where(tile_minimum < best_distance, row + first, index)
        best_distance = minimum(tile_minimum, best_distance)
    return index, best_distance


@kernel
def find_nearest(
    metric: Metric,
    finish: Metric,
    X: Array,
    candidates: Array,
    indices: Array,
    distances: Array,
    start: int,
    stop: int,
) -> None:
    """Fill the outputs for ``X[start:stop]``.

    ``finish`` converts the minima, so that only they need a square root.
    """
    panel = allocate_empty_panels_like(X, 1, X.shape[1])
    for first in range(start, stop, get_lane_count(X)):
        pack_panel(X, first, panel, 0)
        index, best_distance = find_panel_nearest(metric, candidates, load_panel(panel, 0))
        store_clipped(indices, first, index)
        store_clipped(distances, first, from_squared(finish, best_distance))
