"""Sample weights whose range would make the silhouette's sums overflow or cancel."""

import numpy as np

from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ..._validation.labels import Partition

# Beside this weight, the one copy that a row leaves out of its cluster is under the roundoff.
_MAX_EXPONENT = 60
_MIN_WEIGHT = 2.0**-30
_DOMINANT_WEIGHT_FRACTION = 1 - 2.0**-12


def scale_weights(partition: Partition) -> Partition:
    """An equivalent partition in which each cluster's greatest weight is of moderate size."""
    codes, sizes, weights, n_included = partition
    if weights is None or (sizes.min() >= _MIN_WEIGHT and sizes.max() <= 2.0**_MAX_EXPONENT):
        return partition
    included, largest = codes >= 0, np.zeros(len(sizes))
    np.maximum.at(largest, codes[included], weights[included])
    exponents = np.frexp(largest)[1]
    shifts = exponents.clip(0, _MAX_EXPONENT) - exponents
    scaled = np.ldexp(np.where(included, weights, 0), shifts[codes])
    return Partition(
        codes,
        as_readonly_array(np.bincount(codes[included], scaled[included])),
        as_readonly_array(scaled),
        n_included,
    )


def find_dominant_rows(partition: Partition) -> Array:
    """The rows that leave nearly all the weight of their cluster out of their own mean."""
    codes, sizes, weights, _ = partition
    if weights is None or _DOMINANT_WEIGHT_FRACTION * sizes.min() >= 1:
        return np.empty(0, np.intp)
    rows = np.flatnonzero(
        (codes >= 0) & (np.minimum(weights, 1) > _DOMINANT_WEIGHT_FRACTION * sizes[codes])
    )
    if not len(rows):
        return rows
    return rows[np.bincount(codes[(codes >= 0) & (weights > 0)])[codes[rows]] > 1]


def exclude_rows(partition: Partition, rows: Array) -> Partition:
    """The partition without the weight that ``rows`` leave out of their own means."""
    codes, _, weights, n_included = partition
    assert weights is not None
    weights, included = weights.copy(), codes >= 0
    weights[rows] -= np.minimum(weights[rows], 1)
    sizes = as_readonly_array(np.bincount(codes[included], weights[included]))
    return scale_weights(Partition(codes, sizes, as_readonly_array(weights), n_included))
