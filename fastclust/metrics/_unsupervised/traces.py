"""Scores made from the spread of clusters about their centroids."""

from numpy.typing import ArrayLike

from ..._typing import MatrixLike
from ..._validation.chunked import as_chunked_array
from ..._validation.conversion import report_nonfinite_columns
from ..._validation.labels import as_partition, check_cluster_count
from ..._warnings import warn_caller
from .extended_array import convert_to_float64
from .scatter import compute_scatter


@report_nonfinite_columns
def scatter_traces(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> tuple[float, float]:
    """Compute the traces of the between- and within-cluster scatter matrices.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        The samples. A memmap may be larger than memory.
    labels : array-like of shape (n_samples,)
        Each sample's cluster, of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    between : float
        The squared distances from the centroids to the overall mean, weighted by size.
    within : float
        The squared distances from the samples to their centroids, summed.

    Examples
    --------
    >>> from fastclust.metrics import scatter_traces
    >>> scatter_traces([[0], [1], [4], [5]], [0, 0, 1, 1])
    (16.0, 1.0)
    """
    rows = as_chunked_array(X, n_jobs)
    partition = as_partition(labels, rows.shape[0], sample_weight, noise_label)
    scatter = compute_scatter(rows, partition)
    return (
        convert_to_float64(scatter.between, "The between-cluster trace"),
        convert_to_float64(scatter.within, "The within-cluster trace"),
    )


@report_nonfinite_columns
def inertia_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the sum of squared distances from the samples to their centroids.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        The samples. A memmap may be larger than memory.
    labels : array-like of shape (n_samples,)
        Each sample's cluster, of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    inertia : float
        The within-cluster trace, which k-means minimizes.

    Examples
    --------
    >>> from fastclust.metrics import inertia_score
    >>> inertia_score([[0], [1], [4], [5]], [0, 0, 1, 1])
    1.0
    """
    rows = as_chunked_array(X, n_jobs)
    partition = as_partition(labels, rows.shape[0], sample_weight, noise_label)
    return convert_to_float64(compute_scatter(rows, partition).within, "The inertia")


@report_nonfinite_columns
def calinski_harabasz_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute the ratio of between- to within-cluster variance. Higher is better.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        The samples. A memmap may be larger than memory.
    labels : array-like of shape (n_samples,)
        Each sample's cluster, of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    score : float
        If every sample is on its centroid: 1.0, as in scikit-learn, with a RuntimeWarning.

    Examples
    --------
    >>> from fastclust.metrics import calinski_harabasz_score
    >>> calinski_harabasz_score([[0], [1], [4], [5]], [0, 0, 1, 1])
    32.0
    """
    rows = as_chunked_array(X, n_jobs)
    partition = as_partition(labels, rows.shape[0], sample_weight, noise_label)
    check_cluster_count(partition)
    scatter = compute_scatter(rows, partition)
    if scatter.within == 0:
        warn_caller(
            "The Calinski-Harabasz score is undefined, as every sample is on its cluster's "
            "centroid. Returning 1.0, as in scikit-learn; evaluate() returns the limit instead.",
            RuntimeWarning,
        )
        return 1.0
    return convert_to_float64(scatter.compute_calinski_harabasz(), "The Calinski-Harabasz score")


@report_nonfinite_columns
def davies_bouldin_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
) -> float:
    """Compute how much each cluster overlaps its most similar one. Lower is better.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        The samples. A memmap may be larger than memory.
    labels : array-like of shape (n_samples,)
        Each sample's cluster, of any type.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    noise_label : object, default=None
        Rows with this label are excluded.
    n_jobs : int, default=None
        The number of threads; None uses the available cores.

    Returns
    -------
    score : float
        The mean over clusters of the greatest ratio of two clusters' summed mean radii to
        the distance between their centroids. Pairs whose centroids coincide are passed
        over, as in scikit-learn, with a RuntimeWarning.

    Examples
    --------
    >>> from fastclust.metrics import davies_bouldin_score
    >>> davies_bouldin_score([[0], [1], [4], [5]], [0, 0, 1, 1])
    0.25
    """
    rows = as_chunked_array(X, n_jobs)
    partition = as_partition(labels, rows.shape[0], sample_weight, noise_label)
    check_cluster_count(partition)
    score, has_coincident_centroids = compute_scatter(rows, partition).compute_overlaps()
    if has_coincident_centroids:
        warn_caller(
            "The Davies-Bouldin score is undefined, as some clusters have the same centroid. "
            "Those pairs are skipped, as in scikit-learn; evaluate() returns inf instead.",
            RuntimeWarning,
        )
    return convert_to_float64(score, "The Davies-Bouldin score")
