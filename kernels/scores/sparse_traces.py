"""Centroids and sums of squares of CSR rows, one cluster at a time, with nothing dense.

``positions`` is scratch space with an entry
for each feature: the index of the feature in the current centroid. It is never cleared,
because a stale entry points outside that centroid or at another feature.
"""

import math

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..arrays.labels import get_weight
from ..distances.sparse import CompressedArrays

# Below this fraction of a centroid's squared norm, a difference of sums has too few digits.
_CANCELLATION_THRESHOLD = 1e-3


@inline
def _find_feature(feature: int, positions: Array, features: Array, start: int, stop: int) -> int:
    """Where ``feature`` is in ``features[start:stop]``, or -1."""
    position = positions[np.uintp(feature)]
    return position if start <= position < stop and features[np.uintp(position)] == feature else -1


@inline
def _compute_squared_norm(values: Array, start: int, stop: int) -> float:
    norm = 0.0
    for position in range(start, stop):
        norm += values[position] * values[position]
    return norm


@inline
def _compute_squared_distance(
    X: CompressedArrays,
    row: int,
    centroids: CompressedArrays,
    cluster: int,
    norm: float,
    positions: Array,
    is_visited: Array,
) -> float:
    """The squared distance from a row to the centroid that ``positions`` describes."""
    indptr, indices, data = X
    ends, features, values = centroids
    start, stop = ends[cluster], ends[cluster + 1]
    square, remaining_norm = 0.0, norm
    for entry in range(indptr[row], indptr[row + 1]):
        position = _find_feature(indices[np.uintp(entry)], positions, features, start, stop)
        value = values[np.uintp(position)] if position >= 0 else 0.0
        difference = data[np.uintp(entry)] - value
        square += difference * difference
        remaining_norm -= value * value
    if square + remaining_norm > _CANCELLATION_THRESHOLD * norm:
        return square + remaining_norm
    for entry in range(indptr[row], indptr[row + 1]):
        position = _find_feature(indices[entry], positions, features, start, stop)
        if position >= 0:
            is_visited[position] = True
    for position in range(start, stop):
        square += 0.0 if is_visited[position] else values[position] * values[position]
        is_visited[position] = False
    return square


@kernel
def compute_sparse_centroids(
    X: CompressedArrays,
    rows: Array,
    starts: Array,
    weights: Array | None,
    positions: Array,
    capacity: int,
) -> tuple[tuple[Array, Array, Array], float, Array]:
    """The centroids of the clusters ``rows[starts[c]:starts[c + 1]]``, with unsorted indices.

    Also returns the within-cluster trace, and each cluster's mean distance from its centroid.
    ``capacity`` bounds the centroids' entries. The centroids are the fields of
    `CompressedArrays`: Ctrl-C while a kernel returns a named tuple can crash Numba.
    """
    indptr, indices, data = X
    values, features = np.empty(capacity), np.empty(capacity, indices.dtype)
    ends, radii = np.zeros(len(starts), indptr.dtype), np.zeros(len(starts) - 1)
    sums, is_visited = np.empty((min(capacity, len(positions)), 2)), np.zeros(capacity, np.bool_)
    centroids = CompressedArrays(ends, features, values)
    within = 0.0
    stop = 0
    for cluster in range(len(starts) - 1):
        start, size = stop, 0.0
        for member in range(starts[cluster], starts[cluster + 1]):
            row = rows[member]
            weight = get_weight(weights, row)
            size += weight
            for entry in range(indptr[row], indptr[row + 1]):
                feature, value = indices[np.uintp(entry)], data[np.uintp(entry)]
                position = _find_feature(feature, positions, features, start, stop)
                if position < 0:  # The first value anchors the sums, so a constant stays exact.
                    position, stop = stop, stop + 1
                    positions[feature], features[position], values[position] = (
                        position,
                        feature,
                        value,
                    )
                    sums[position - start, 0] = sums[position - start, 1] = 0
                sums[np.uintp(position - start), 0] += weight
                sums[np.uintp(position - start), 1] += weight * (value - values[np.uintp(position)])
        ends[cluster + 1] = stop
        for position in range(start, stop):
            values[position] = (
                values[position] * (sums[position - start, 0] / size)
                + sums[position - start, 1] / size
            )
        norm = _compute_squared_norm(values, start, stop)
        for member in range(starts[cluster], starts[cluster + 1]):
            row = rows[member]
            square = _compute_squared_distance(
                X, row, centroids, cluster, norm, positions, is_visited
            )
            within += get_weight(weights, row) * square
            radii[cluster] += get_weight(weights, row) / size * math.sqrt(square)
    return (ends, features, values), within, radii


@kernel
def compute_max_sparse_overlaps(
    centroids: CompressedArrays,
    radii: Array,
    positions: Array,
    max_overlaps: Array,
    coincident: Array,
    start: int,
    stop: int,
) -> None:
    """`compute_max_overlaps` for sparse centroids."""
    ends, features, values = centroids
    is_visited = np.zeros(len(values), np.bool_)
    for cluster in range(start, stop):
        for position in range(ends[cluster], ends[cluster + 1]):
            positions[features[position]] = position
        norm = _compute_squared_norm(values, ends[cluster], ends[cluster + 1])
        max_overlaps[cluster], coincident[cluster] = 0, -1
        for other in range(len(radii)):
            square = _compute_squared_distance(
                centroids, other, centroids, cluster, norm, positions, is_visited
            )
            if square > 0:
                ratio = (radii[cluster] + radii[other]) / math.sqrt(square)
                max_overlaps[cluster] = max(max_overlaps[cluster], ratio)
            else:
                coincident[cluster] += 1
