"""Short passes that select a score's method. In NumPy they would dominate a small call."""

import numpy as np

from .._compiler.decorators import kernel
from .._typing import Array

# Squared differences of smaller coordinates may underflow.
MIN_COORDINATE = 1e-100
# A centroid rounded to float64 loses too many digits beyond this ratio of norm to radius.
MAX_NORM_TO_RADIUS = 1e4


@kernel
def are_integers(values: Array) -> bool:
    has_fraction = False
    for i in range(len(values)):
        has_fraction |= values[i] != np.rint(values[i])
    return not has_fraction


@kernel
def are_in_range(values: Array, limit: float) -> bool:
    """Whether all values are between ``1 / limit`` and ``limit``."""
    is_in_range = True
    for i in range(len(values)):
        is_in_range &= 1 / limit < values[i] < limit
    return is_in_range


@kernel
def sum_excess_weights(codes: Array, weights: Array, scale: float) -> float:
    """The sum of ``scale * max(w - 1, 0)`` over the rows whose code is not negative."""
    total = 0.0
    for i in range(len(codes)):
        total += scale * max(weights[i] - 1, 0.0) if codes[i] >= 0 else 0.0
    return total


@kernel
def are_distances_accurate(centroids: Array, radii: Array) -> bool:
    """False if squares may underflow, or if an outlier keeps the origin far from a cluster."""
    max_norm, min_rounded_norm, has_tiny_value = 0.0, np.inf, False
    for cluster in range(len(radii)):
        norm = 0.0
        for feature in range(centroids.shape[1]):
            magnitude = abs(centroids[cluster, feature])
            has_tiny_value |= 0 < magnitude < MIN_COORDINATE
            norm = max(norm, magnitude)
        max_norm = max(max_norm, norm)
        if 0 < MAX_NORM_TO_RADIUS * radii[cluster] < norm:
            min_rounded_norm = min(min_rounded_norm, norm)
    return not (has_tiny_value or max_norm > MAX_NORM_TO_RADIUS * min_rounded_norm)
