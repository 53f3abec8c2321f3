"""The contingency matrix of two labelings, and their best matching."""

import sys
from fractions import Fraction
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..._execution.limits import require_memory
from ..._imports import import_dependency
from ..._typing import Array
from ..._validation.parameters import check_non_negative, make_parameter_error
from .._unsupervised.extended_array import convert_to_float64
from .contingency_table import compute_contingency_table
from .formulas import compute_accuracy


def _get_sparse_class() -> Any:
    # Nobody can have changed scikit-learn's setting without importing it.
    settings: dict[str, Any] = getattr(sys.modules.get("sklearn"), "get_config", dict)()
    return (
        import_dependency("scipy.sparse").csr_array
        if settings.get("sparse_interface") == "sparray"
        else import_dependency("scipy.sparse").csr_matrix
    )


def _can_represent(counts: Array, dtype: np.dtype[Any]) -> bool:
    with np.errstate(all="ignore"):
        converted = counts.astype(dtype)
    tolerance = float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0
    return np.allclose(converted, counts, rtol=tolerance, atol=0)


@overload
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = ...,
    sparse: Literal[False] = ...,
    dtype: DTypeLike = ...,
    sample_weight: ArrayLike | None = ...,
    noise_label: object = ...,
    n_jobs: int | None = ...,
) -> Array: ...
@overload
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = ...,
    sparse: bool,
    dtype: DTypeLike = ...,
    sample_weight: ArrayLike | None = ...,
    noise_label: object = ...,
    n_jobs: int | None = ...,
) -> Any: ...
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: DTypeLike = np.int64,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> Any:
    """Count the samples of each class in each cluster.

    Parameters
    ----------
    labels_true, labels_pred : array-like or Dask array of shape (n_samples,)
        The classes and the clusters, as labels of any type.
    eps : float, default=None
        Added to every count.
    sparse : bool, default=False
        Whether to return a sparse matrix. It excludes ``eps``.
    dtype : dtype, default=np.int64
        The type of the counts. Weighted counts that it cannot hold are given as float64.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label in either labeling are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    counts : ndarray or CSR matrix of shape (n_classes, n_clusters)
        Rows and columns are in the sorted order of the labels.

    Examples
    --------
    >>> from fastclust.metrics import contingency_matrix
    >>> contingency_matrix([0, 0, 1, 1], [0, 0, 1, 2]).tolist()
    [[2, 0, 0], [0, 1, 1]]
    """
    if not isinstance(sparse, bool | np.bool_):
        raise make_parameter_error("sparse", "contingency_matrix", "an instance of 'bool'", sparse)
    if eps is not None:
        check_non_negative("eps", "contingency_matrix", eps)
        if sparse:
            raise ValueError("Cannot set 'eps' when sparse=True")
    table = compute_contingency_table(
        labels_true, labels_pred, sample_weight, noise_label, n_jobs, allow_any_float=True
    )
    (counts, indices), shape = table.drop_empty_margins(), (table.n_rows, table.n_columns)
    if table.is_rescaled:
        exact = table.exact_samples
        exact_counts = (Fraction(count, exact.scale) for _, count in sorted(exact.cells.items()))
        counts = np.array([convert_to_float64(count, "A weighted count") for count in exact_counts])
    if sample_weight is not None and not _can_represent(counts, np.dtype(dtype)):
        dtype = np.float64
    if sparse:
        return _get_sparse_class()((counts.astype(dtype), indices), shape)
    require_memory(shape[0] * shape[1] * np.dtype(dtype).itemsize, "With sparse=False the table")
    matrix = np.zeros(shape, dtype)
    matrix[indices] = counts
    return matrix if eps is None else matrix + eps


def clustering_accuracy(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the fraction of samples that the best one-to-one matching of labels labels correctly.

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
        From 0 to 1. Samples of a class or cluster that has no match count as errors.

    Examples
    --------
    >>> from fastclust.metrics import clustering_accuracy
    >>> clustering_accuracy([0, 0, 1, 1], [0, 0, 1, 2])
    0.75
    """
    return compute_accuracy(
        compute_contingency_table(labels_true, labels_pred, sample_weight, noise_label, n_jobs)
    )
