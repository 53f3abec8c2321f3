"""When and how dot products replace differences, at half the arithmetic."""

import math
from dataclasses import replace

import numpy as np

from .._execution.threads import run_ranges
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels.distances.dot_products import (
    count_cancellation_tiles,
    fill_with_norms,
    update_feature_ranges,
)
from ..kernels.distances.metrics import DotProductExpansion
from .base import PairwiseDistances
from .dense import DenseDistances

MIN_FEATURES = 12
_MIN_PAIRS_PER_ROW = 100  # Enough to amortize the copy that holds the norms.
_MAX_PROBES = 32
_PAIRS_PER_PROBE = 150_000


def _find_exact_origin(arrays: list[Array]) -> Array:
    """A point to center on without rounding: the minimum magnitude of each offset feature.

    Subtraction is exact between numbers within a factor of two of each other.
    """
    low, high = arrays[0][0].copy(), arrays[0][0].copy()
    for array in arrays:
        update_feature_ranges(array, low, high)
    return np.where((low > 0) & (high / 2 <= low), low, np.where(low / 2 >= high, high, 0))


def _append_norms(X: Array, origin: Array, n_jobs: int | None) -> Array:
    out = np.empty((len(X), X.shape[1] + 1), X.dtype)

    def fill_rows(start: int, stop: int) -> None:
        fill_with_norms(X[start:stop], origin, out[start:stop])

    run_ranges(fill_rows, len(X), X.shape[1], n_jobs)
    return as_readonly_array(out)


def select_expansion_origin(
    distances: DenseDistances, summed_order: Array | None = None
) -> Array | None:
    """The point to take dot products about, or None if differences are faster.

    A reduction that only sums the distances gives the order of its rows. It alone may use
    float32 products, whose errors average out.
    """
    if not (
        distances.X.shape[1] >= MIN_FEATURES
        and (distances.spec.is_euclidean or distances.spec.centroid_factor is not None)
        and (distances.X.itemsize == 8 or summed_order is not None)
        and math.prod(distances.shape) >= _MIN_PAIRS_PER_ROW * sum(distances.shape)
        and not distances.is_expanded
    ):
        return None
    X, Y = distances.X, distances.Y
    origin = _find_exact_origin([X] if Y is X else [X, Y])
    rows, columns = (
        as_readonly_array(np.arange(count) if summed_order is None else summed_order)
        for count in distances.shape
    )
    # A tile with one pair that cancels is computed both ways.
    n_probes = min(max(len(rows) * len(columns) // _PAIRS_PER_PROBE, 3), _MAX_PROBES)
    if 3 * count_cancellation_tiles(X, Y, origin, rows, columns, n_probes) > n_probes:
        return None
    return origin


def enable_dot_product_expansion[D: PairwiseDistances](distances: D, n_jobs: int | None) -> D:
    """``distances`` in their fastest form for a reduction that visits all pairs."""
    if not isinstance(distances, DenseDistances):
        return distances
    if (origin := select_expansion_origin(distances)) is None:
        return distances
    X = _append_norms(distances.X, origin, n_jobs)
    Y = X if distances.Y is distances.X else _append_norms(distances.Y, origin, n_jobs)
    # The appended norms invalidate the identities that read the rows' coordinates.
    spec = replace(distances.spec, centroid_factor=None, norm_order=None)
    return replace(distances, metric=DotProductExpansion(distances.metric), X=X, Y=Y, spec=spec)
