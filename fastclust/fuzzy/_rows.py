"""The `ChunkedArray` of c-means input, and deterministic samples of its rows."""

from functools import lru_cache
from typing import Any

import numpy as np

from .._execution.chunked import ChunkedArray
from .._typing import Array
from .._validation.arrays import as_readonly_array
from .._validation.chunked import as_chunked_array
from ..kernels.cmeans.memberships import NO_WEIGHTS

_MIN_CHUNK_COST = 150_000  # Nanoseconds. The passes of a fit reuse threads, so chunks can be short.


def estimate_row_cost(n_features: int, n_clusters: int) -> float:
    """Approximate nanoseconds for one row in one pass."""
    return 4 + 0.2 * n_features + n_clusters * (0.7 + 0.12 * n_features)


def as_chunked_rows(X: Any, n_clusters: int, n_jobs: int | None) -> ChunkedArray:
    """Unweighted float rows of any input, which may still contain NaN."""
    return as_chunked_array(
        X,
        n_jobs,
        lambda d: estimate_row_cost(d, n_clusters),
        dense_floats=True,
        min_chunk_cost=_MIN_CHUNK_COST,
    )


def as_kernel_weights(weights: Array | None) -> Array:
    """An empty array for None, which would compile each c-means kernel a second time."""
    return NO_WEIGHTS if weights is None else weights


@lru_cache(maxsize=16)
def _draw_indices(row_count: int, size: int) -> Array:
    """One index from each of ``size`` equal ranges. A fixed stride could match a period."""
    if row_count <= size:
        return as_readonly_array(np.arange(row_count))
    bounds = np.arange(size + 1) * row_count // size
    return as_readonly_array(np.random.default_rng(0).integers(bounds[:-1], bounds[1:]))


def sample_rows(rows: ChunkedArray, size: int) -> tuple[Array, Array | None]:
    """At most ``size`` rows of positive weight, the same on every call, and their weights."""
    if rows.weights is None:
        return rows.take(_draw_indices(rows.shape[0], size)), None
    indices = np.flatnonzero(rows.weights)
    indices = indices[_draw_indices(len(indices), size)]
    return rows.take(indices), rows.weights[indices]
