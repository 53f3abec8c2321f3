"""Checks of a distance matrix that the caller computed."""

from typing import Any

import numpy as np

from .._typing import Array
from .arrays import as_numeric, is_dask, is_sparse

_SAMPLED_ROW_COUNT = 16
_PARTNER_COUNT = 4
_ROW_BLOCK_SIZE = 256
_SYMMETRY_TOLERANCE = 1e-5  # Relative. Distances from dot products are symmetric only so far.
_MIN_ZERO_FRACTION = 0.15
_MAX_DISSIMILARITY_RATIO = 0.8

MISSING_DISTANCES_MESSAGE = (
    "Some distances are missing from the precomputed matrix, as in a triangular matrix or a "
    "nearest-neighbor graph. Only identical samples may have a zero or absent entry."
)


def check_square(D: Any) -> None:
    if D.shape[0] != D.shape[1]:
        raise ValueError(
            "Precomputed metric requires shape (n_queries, n_indexed). "
            f"Got {D.shape} for {D.shape[0]} indexed: the matrix must be square."
        )


def check_non_negative_distances(minimum: float, tolerance: float) -> None:
    if minimum < -tolerance:
        raise ValueError(
            "Negative values in data passed to `pairwise_distances`. Precomputed distance  need "
            f"to have non-negative values; got {minimum:.3g}."
        )


def check_diagonal(diagonal: Array, tolerance: float) -> None:
    if (np.abs(diagonal) > tolerance).any():
        raise ValueError(
            "The precomputed distance matrix contains non-zero elements on the diagonal. Pass "
            "distances, not similarities; use np.fill_diagonal(X, 0) to remove rounding errors."
        )


def _select_evenly(indices: Array, count: int) -> Array:
    count = min(count, len(indices))
    return indices[(2 * np.arange(count) + 1) * len(indices) // (2 * max(count, 1))]


def _read_rows(D: Any, indices: Array) -> Array:
    rows = D[indices]
    return np.asarray(rows.toarray() if is_sparse(rows) else rows, np.float64)


def _compute_partner_dissimilarity(D: Any, indices: Array, rows: Array, is_partner: Array) -> float:
    """The mean Bray-Curtis dissimilarity of ``rows`` to the rows of D that each marks."""
    partners = [_select_evenly(np.flatnonzero(mask), _PARTNER_COUNT) for mask in is_partner]
    positions = np.repeat(np.arange(len(rows)), list(map(len, partners)))
    partner_indices = np.concatenate(partners)
    first, second = rows[positions], _read_rows(D, partner_indices)
    for columns in indices[positions], partner_indices:  # Compare distances to third samples.
        first[np.arange(len(first)), columns] = second[np.arange(len(first)), columns] = 0
    with np.errstate(all="ignore"):
        totals = np.maximum((first + second).sum(axis=1), np.finfo(np.float64).tiny)
        return float(np.mean(np.abs(first - second).sum(axis=1) / totals))


def _check_zeros_are_distances(D: Any, indices: Array, rows: Array) -> None:
    """Refuse a matrix in which 0 stands for a distance that was not computed.

    Samples at distance 0 have similar distances to all others, even under a dissimilarity
    that is not a metric. Where 0 means missing, they are no more similar than other pairs.
    """
    is_zero = rows == 0
    is_zero[np.arange(len(indices)), indices] = False
    if np.count_nonzero(is_zero) <= _MIN_ZERO_FRACTION * (rows.size - len(rows)):
        return
    is_positive = rows > 0
    if is_positive.any():
        at_zero = _compute_partner_dissimilarity(D, indices, rows, is_zero)
        at_positive = _compute_partner_dissimilarity(D, indices, rows, is_positive)
        if at_zero > _MAX_DISSIMILARITY_RATIO * at_positive:
            raise ValueError(MISSING_DISTANCES_MESSAGE)


def check_matrix_structure(D: Any, minimum: float = 0) -> float:
    """The checks that take O(n) time. Returns the rounding tolerance for the entries.

    D is an array, a sparse matrix or a Dask array, whose diagonal is left to its reader.
    ``minimum`` is its least entry, if the caller has read them all.
    """
    check_square(D)
    indices = _select_evenly(np.arange(D.shape[0]), _SAMPLED_ROW_COUNT)
    rows = _read_rows(D, indices)
    tolerance = 0.0
    if D.dtype.kind == "f":
        # The lower median, so that one extreme sample cannot widen the tolerance.
        entries = np.sort(rows[:, :: 1 + len(rows[0]) // _SAMPLED_ROW_COUNT], axis=None)
        scale = entries[(len(entries) - 1) // 2]
        tolerance = 100 * float(np.finfo(D.dtype).eps) * max(1.0, float(scale))
    check_non_negative_distances(minimum, tolerance)
    if not is_dask(D):
        check_diagonal(D.diagonal(), tolerance)
    if not is_sparse(D):
        _check_zeros_are_distances(D, indices, rows)
    return tolerance


def check_distance_matrix(X: Any) -> Array:
    """X as a dense array, if it is a complete and symmetric matrix of distances."""
    D: Array = as_numeric(X)
    tolerance = check_matrix_structure(D, float(D.min()))
    tolerance += _SYMMETRY_TOLERANCE * float(D.max())
    for start in range(0, len(D), _ROW_BLOCK_SIZE):
        rows = slice(start, start + _ROW_BLOCK_SIZE)
        asymmetry = np.abs(np.subtract(D[rows], D[:, rows].T, dtype=np.float64)).max()
        if asymmetry > tolerance:
            raise ValueError(
                f"Precomputed distances must be symmetric; X and X.T differ by {asymmetry:.3g}."
            )
    return D
