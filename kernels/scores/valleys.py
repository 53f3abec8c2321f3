"""Density valleys: how far the density of rows falls on the boundary between two clusters.

A row's *margin* is its mean distance to its nearest rows of one cluster, minus the same for the
other. That maps clusters of any shape to a line, on which rows are counted in windows.
"""

import math

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array

NEIGHBOR_COUNT = 4
_WINDOW_COUNT = 10
_WINDOW_FACTOR = 0.7
_COUNT_FACTOR = 0.85
_ROOT_ERROR = 0.5  # The standard error of the square root of a Poisson count.


@kernel
def fill_cluster_distances(D: Array, labels: Array, nearest: Array, means: Array) -> None:
    """Set ``means[c, i]`` to row i's mean distance to its nearest other rows of cluster c.

    D has an infinite diagonal. ``nearest`` has shape (k, NEIGHBOR_COUNT + 1, n) and is filled
    with infinity.
    """
    for row in range(len(D)):
        ranks = nearest[labels[row]]
        for i in range(len(D)):
            ranks[NEIGHBOR_COUNT, i] = D[row, i]
        for rank in range(NEIGHBOR_COUNT):
            ranked, displaced = ranks[rank], ranks[NEIGHBOR_COUNT]
            for i in range(len(D)):
                first, second = ranked[i], displaced[i]
                ranked[i] = first if first < second else second
                displaced[i] = second if first < second else first
    for cluster in range(len(means)):
        for i in range(len(D)):
            total, count = 0.0, 0
            while count < NEIGHBOR_COUNT and nearest[cluster, count, i] < np.inf:
                total += nearest[cluster, count, i]
                count += 1
            means[cluster, i] = total / max(count, 1)


@inline
def _count_within(offsets: Array, limit: float) -> int:
    count = 0
    while count < len(offsets) and offsets[count] <= limit:
        count += 1
    return count


@inline
def _bound_density(offsets: Array, skipped_count: int, radius: float, min_width: float) -> float:
    """Return a lower bound on the greatest density in a window that starts at ``radius``."""
    density, count = 0.0, len(offsets) - skipped_count
    while count > 1:
        width = max(offsets[skipped_count + count - 1] - radius, min_width)
        density = max(density, (math.sqrt(count) - _ROOT_ERROR) ** 2 / width)
        count = int(count * _COUNT_FACTOR)
    return density


@kernel
def compute_valley_ratio(
    left: Array, right: Array, spacing: float, min_radius: float, z_score: float
) -> float:
    """Bound the density at a boundary from above, relative to that of its sparser side.

    ``left`` and ``right`` are each side's ascending distances from the boundary, and
    ``spacing`` is the distance between neighbors. The count at the boundary is raised by
    ``z_score`` standard errors. Return the least ratio over windows of at least
    ``min_radius``.
    """
    radius = 0.8 * min(left[9 * len(left) // 10], right[9 * len(right) // 10])
    ratio = np.inf
    if radius == 0:
        return ratio
    for _ in range(_WINDOW_COUNT):
        radius = max(radius, min_radius)
        left_count, right_count = _count_within(left, radius), _count_within(right, radius)
        # Narrower windows would take the columns of a grid for peaks.
        min_width = radius if left_count + right_count else min(radius, spacing)
        density = min(
            _bound_density(left, left_count, radius, min_width),
            _bound_density(right, right_count, radius, min_width),
        )
        count = (math.sqrt(left_count + right_count) + z_score * _ROOT_ERROR) ** 2
        ratio = min(ratio, count / (2 * radius * density))
        radius *= _WINDOW_FACTOR
    return ratio
