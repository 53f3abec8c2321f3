"""Mutual information between two labelings, plain, normalized and adjusted."""

from numpy.typing import ArrayLike

from ..._typing import MatrixLike
from ..._validation.parameters import make_parameter_error
from .contingency_table import compute_contingency_table, read_contingency_table
from .formulas import (
    AVERAGES,
    AverageMethod,
    compute_adjusted_mutual_info,
    compute_mutual_info,
    compute_normalized_mutual_info,
)


def _check_average(method: object, function: str) -> None:
    if not (isinstance(method, str) and method in AVERAGES):
        raise make_parameter_error(
            "average_method", function, f"a str among {set(AVERAGES)}", method
        )


def mutual_info_score(
    labels_true: ArrayLike | None,
    labels_pred: ArrayLike | None,
    *,
    contingency: MatrixLike | None = None,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the mutual information between two labelings, in nats.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    contingency : array-like or sparse matrix of shape (n_classes, n_clusters), default=None
        Counts to use in place of the labels. They may be fractions.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    score : float
        From 0 to the lesser of their entropies.

    Examples
    --------
    >>> from fastclust.metrics import mutual_info_score
    >>> round(mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.693
    """
    if contingency is None:
        return compute_mutual_info(
            compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
        )
    if sample_weight is not None or noise_label is not None:
        raise ValueError("sample_weight and noise_label cannot be applied to a given contingency.")
    return compute_mutual_info(read_contingency_table(contingency))


def normalized_mutual_info_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    average_method: AverageMethod = "arithmetic",
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the mutual information as a fraction of the labelings' mean entropy.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    average_method : {"arithmetic", "geometric", "min", "max"}, default="arithmetic"
        The mean of the two entropies that normalizes the score.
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
    >>> from fastclust.metrics import normalized_mutual_info_score
    >>> round(normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.8
    """
    _check_average(average_method, "normalized_mutual_info_score")
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    return compute_normalized_mutual_info(table, average_method)


def adjusted_mutual_info_score(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    average_method: AverageMethod = "arithmetic",
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the mutual information, exactly adjusted for chance (Vinh et al., 2010).

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    average_method : {"arithmetic", "geometric", "min", "max"}, default="arithmetic"
        The mean of the two entropies that normalizes the score.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    score : float
        At most 1; about 0 for unrelated labelings.

    Examples
    --------
    >>> from fastclust.metrics import adjusted_mutual_info_score
    >>> round(adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    _check_average(average_method, "adjusted_mutual_info_score")
    table = compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    return compute_adjusted_mutual_info(table, average_method)
