"""Scores that count the pairs of samples on which two labelings agree."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._unsupervised.extended_array import convert_to_float64
from .contingency_table import compute_contingency_table
from .formulas import compute_adjusted_rand, compute_fowlkes_mallows, compute_rand


def pair_confusion_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> NDArray[np.int64 | np.float64]:
    """Count the ordered pairs of samples that each labeling puts together.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    counts : ndarray of shape (2, 2)
        Row 1 holds the pairs in one class, and column 1 those in one cluster. The dtype is
        int64, or float64 for fractional weights and for counts that exceed int64.

    Examples
    --------
    >>> from fastclust.metrics import pair_confusion_matrix
    >>> pair_confusion_matrix([0, 0, 1, 1], [0, 0, 1, 2]).tolist()
    [[8, 0], [2, 2]]
    """
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    pairs = table.count_pair_confusion()
    if table.has_integer_weights and max(pairs) < 2**63:
        return np.array([int(count) for count in pairs], np.int64).reshape(2, 2)
    return np.array([convert_to_float64(count, "A pair count") for count in pairs]).reshape(2, 2)


def rand_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the fraction of pairs that are together in both labelings or in neither.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    score : float
        From 0 to 1.

    Examples
    --------
    >>> from fastclust.metrics import rand_score
    >>> round(rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.833
    """
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    return compute_rand(table)


def adjusted_rand_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the Rand index, adjusted for chance (Hubert and Arabie, 1985).

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    score : float
        From -0.5 to 1; about 0 for unrelated labelings.

    Examples
    --------
    >>> from fastclust.metrics import adjusted_rand_score
    >>> round(adjusted_rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    return compute_adjusted_rand(table)


def fowlkes_mallows_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the geometric mean of precision and recall over pairs of samples.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    score : float
        From 0 to 1.

    Examples
    --------
    >>> from fastclust.metrics import fowlkes_mallows_score
    >>> round(fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.707
    """
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    return compute_fowlkes_mallows(table)
