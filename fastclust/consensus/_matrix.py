"""Consensus matrices from the caller's labelings, and scores of such a matrix."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._execution.threads import run_ranges
from .._resampling.labelings import read_labelings
from .._typing import Array
from .._validation.arrays import as_floats, as_numeric
from ..kernels.consensus.cooccurrence import summarize_triangle
from ._bits import compute_consensus_matrix, pack_label_bits


def consensus_matrix(
    labelings: ArrayLike, *, drawn: ArrayLike | None = None, n_jobs: int | None = None
) -> Array:
    """The fraction of labelings that cluster two samples together, of those that include both.

    Parameters
    ----------
    labelings : array-like of shape (n_labelings, n_samples)
        Labels of any type, one row per resample. -1 is noise: sampled, but in no cluster.
    drawn : array-like of bool of shape (n_labelings, n_samples), optional
        Whether each sample is in each labeling. All are by default.
    n_jobs : int, optional
        Threads to use.

    Returns
    -------
    ndarray of shape (n_samples, n_samples)
        0 for pairs that were never sampled together, and 1 on the diagonal.

    Examples
    --------
    >>> from fastclust.consensus import consensus_matrix
    >>> consensus_matrix([[0, 0, 1], [0, 1, 1]])
    array([[1. , 0.5, 0. ],
           [0.5, 1. , 0.5],
           [0. , 0.5, 1. ]])
    """
    return compute_consensus_matrix(
        pack_label_bits(read_labelings(labelings, drawn), n_jobs), n_jobs
    )


def _compute_pac_and_sharpness(
    matrix: ArrayLike, lower: float, upper: float
) -> tuple[float, float]:
    """PAC and sharpness."""
    square = as_numeric(matrix, "matrix")
    n, by_column = len(square), square.flags.f_contiguous
    if n != square.shape[1] or n < 2:
        raise ValueError(f"matrix must be square, with 2 rows or more. Got shape {square.shape}.")
    square = as_floats(square.T if by_column else square)
    summarize_range = partial(
        summarize_triangle, square, by_column, np.array([lower, upper], square.dtype)
    )
    invalid_count, ambiguous_count, squares = map(
        sum, zip(*run_ranges(summarize_range, n, 0.15 * n, None), strict=True)
    )
    if invalid_count:
        raise ValueError("matrix must hold consensus values in [0, 1], with no NaN.")
    pair_count = n * (n - 1) // 2
    return ambiguous_count / pair_count, 4 * squares / pair_count


def pac_score(matrix: ArrayLike, lower: float = 0.1, upper: float = 0.9) -> float:
    """The proportion of ambiguous clustering: the fraction of pairs with lower < M <= upper.

    Parameters
    ----------
    matrix : array-like of shape (n_samples, n_samples)
        A consensus matrix. Every entry above the diagonal counts.
    lower, upper : float
        The ends of the ambiguous range.

    Returns
    -------
    float
        In [0, 1]; lower is more stable.

    Examples
    --------
    >>> from fastclust.consensus import pac_score
    >>> pac_score([[1, 0.5], [0.5, 1]])
    1.0
    """
    if not 0 <= lower < upper <= 1:
        raise ValueError(f"Expected 0 <= lower < upper <= 1. Got {lower} and {upper}.")
    return _compute_pac_and_sharpness(matrix, lower, upper)[0]


def sharpness_score(matrix: ArrayLike) -> float:
    """The mean of 4(M − ½)² over pairs, often called the consensus score.

    Parameters
    ----------
    matrix : array-like of shape (n_samples, n_samples)
        A consensus matrix. Every entry above the diagonal counts.

    Returns
    -------
    float
        In [0, 1]; 1 means that all labelings agree.

    Examples
    --------
    >>> from fastclust.consensus import sharpness_score
    >>> sharpness_score([[1, 0.75], [0.75, 1]])
    0.25
    """
    return _compute_pac_and_sharpness(matrix, 0, 1)[1]
