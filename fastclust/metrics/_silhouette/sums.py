"""What every algorithm computes, and the silhouette values that follow from it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ..._validation.labels import Partition
from ...kernels.scores.accumulators import NearestCluster
from ...kernels.simd.tile import ROW_BYTES
from .weights import scale_weights

PADDING = ROW_BYTES // 4
NOT_FINITE_MESSAGE = (
    "Some distances are NaN or infinite, so the score is undefined. Look for rows with no "
    "feature in common, or for a V or VI that is not positive definite."
)


class DistanceSums(NamedTuple):
    """For each row: its weighted distances to its own cluster, and least mean to another."""

    own: Array
    nearest: Array


# From some rows and their codes to their sums over a fixed set of source rows.
type SumsFunction = Callable[[Array, Array], DistanceSums]


def create_accumulator(codes: Array, sizes: Array) -> NearestCluster:
    """For targets in the clusters ``codes``, of which -1 is none."""
    padded_codes = np.zeros(len(codes) + PADDING, np.intp)
    padded_codes[: len(codes)] = codes
    length = len(padded_codes)
    partial_sums, own, nearest = np.zeros(length), np.zeros(length), np.empty(length)
    nearest.fill(np.inf)
    return NearestCluster(padded_codes, 1 / sizes, partial_sums, own, nearest)


def get_accumulated_sums(accumulator: NearestCluster) -> DistanceSums:
    return DistanceSums(accumulator.own[:-PADDING], accumulator.nearest[:-PADDING])


def get_row_weights(partition: Partition) -> Array:
    return (
        as_readonly_array(np.ones(len(partition.codes)))
        if partition.weights is None
        else partition.weights
    )


def compute_within_means(sums: DistanceSums, sizes: Array, weights: Array | None) -> Array:
    """Each row's mean distance to the rest of its cluster; ``sums.nearest`` for a singleton."""
    if not sums.own[sums.own.argmax()] < np.inf:  # Also the index of a NaN, and faster than max.
        raise ValueError(NOT_FINITE_MESSAGE)
    # A row leaves one copy of itself out of its cluster, or all of itself if it weighs less.
    others = sizes - (1 if weights is None else np.minimum(weights, 1))
    if others[others.argmin()] > 0:
        return np.asarray(sums.own / others)
    return np.asarray(np.divide(sums.own, others, out=sums.nearest.copy(), where=others > 0))


def compute_silhouette_values(within: Array, nearest: Array, resolution: float) -> Array:
    """The values from mean distances; 0 where neither exceeds ``resolution``."""
    scale = np.maximum(within, nearest)
    if scale[scale.argmin()] > resolution:
        return np.asarray((nearest - within) / scale)
    values = np.zeros(len(scale))
    return np.asarray(np.divide(nearest - within, scale, out=values, where=scale > resolution))


def get_averaging_weights(partition: Partition, average: str) -> Array | None:
    """Each row's weight in the score, at most 1, or None if all are equal."""
    if average == "micro":
        return None if partition.weights is None else partition.weights / partition.weights.max()
    partition = scale_weights(partition)
    return get_row_weights(partition) / partition.sizes[partition.codes]
