"""Homogeneity, completeness and the V-measure (Rosenberg and Hirschberg, 2007)."""

from numpy.typing import ArrayLike

from ..._validation.parameters import check_non_negative
from .contingency_table import compute_contingency_table
from .formulas import compute_completeness, compute_homogeneity, compute_v_measure


def homogeneity_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute how nearly each cluster holds a single class.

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
    >>> from fastclust.metrics import homogeneity_score
    >>> homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return compute_homogeneity(
        compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    )


def completeness_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute how nearly each class lies in a single cluster.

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
    >>> from fastclust.metrics import completeness_score
    >>> round(completeness_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.667
    """
    return compute_completeness(
        compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    )


def v_measure_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    beta: float = 1.0,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the harmonic mean of homogeneity and completeness.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    beta : float, default=1.0
        The weight of completeness relative to homogeneity.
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
    >>> from fastclust.metrics import v_measure_score
    >>> round(v_measure_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.8
    """
    check_non_negative("beta", "v_measure_score", beta)
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    return compute_v_measure(table, float(beta))


def homogeneity_completeness_v_measure(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    beta: float = 1.0,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> tuple[float, float, float]:
    """Compute homogeneity, completeness and the V-measure at once.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    beta : float, default=1.0
        The weight of completeness relative to homogeneity.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    homogeneity, completeness, v_measure : float
        Each from 0 to 1.

    Examples
    --------
    >>> from fastclust.metrics import homogeneity_completeness_v_measure
    >>> homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 1, 2, 3])[:2]
    (1.0, 0.5)
    """
    check_non_negative("beta", "homogeneity_completeness_v_measure", beta)
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    return (
        compute_homogeneity(table),
        compute_completeness(table),
        compute_v_measure(table, float(beta)),
    )
