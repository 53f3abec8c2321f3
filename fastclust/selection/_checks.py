"""Checks of `select_k`'s parameters against each other and against X."""

from typing import Any

from .._distances.metric_specs import has_centroids, is_precomputed
from .._execution.limits import require_memory
from .._validation.arrays import is_sparse
from .._validation.precomputed import check_distance_matrix
from ._job import SelectionJob

_MIN_ELBOW_KS = 3


def check_auto_request(X: Any, criterion: str, metric: Any, n_references: int | None) -> None:
    if criterion != "silhouette" or n_references:
        raise ValueError(
            "clusterer='auto' has its own criterion, so criterion and n_references must have "
            f"their defaults; got criterion={criterion!r} and n_references={n_references}."
        )
    if metric != "euclidean":
        raise ValueError(
            f"clusterer='auto' requires metric='euclidean'; got metric={metric!r}. For cosine "
            "distance, scale the rows to unit length."
        )
    if is_sparse(X):
        raise TypeError("clusterer='auto' requires dense X. Reduce it with TruncatedSVD first.")


def check_request(X: Any, job: SelectionJob, criterion: str, n_references: int) -> None:
    metric, ks = job.clusterer.metric, job.ks
    require_memory(12 * len(ks) * X.shape[0], f"Labeling X at {len(ks):,} values of K")
    if criterion == "gap" and not n_references:
        raise ValueError("criterion='gap' requires n_references of at least 1; got 0.")
    if criterion == "elbow" and len(ks) < _MIN_ELBOW_KS:
        raise ValueError(
            f"criterion='elbow' requires at least {_MIN_ELBOW_KS} values of n_clusters; "
            f"got {list(ks)}."
        )
    if not has_centroids(metric) and (criterion != "silhouette" or n_references):
        raise ValueError(
            "With precomputed distances or missing values there are no centroids, so only the "
            f"silhouette applies; got criterion={criterion!r} and n_references={n_references}."
        )
    if criterion == "dbcv" and is_sparse(X):
        raise TypeError("criterion='dbcv' requires dense X; got a sparse matrix.")
    if n_references and is_sparse(X):
        raise ValueError("The gap statistic requires dense X, as its references are dense.")
    if is_precomputed(metric) and not is_sparse(X):
        check_distance_matrix(X)
