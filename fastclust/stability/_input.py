"""A clusterer with fixed parameters, and X in the form that it takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._distances.metric_specs import is_precomputed
from .._execution.progress import Progress
from .._resampling.clusterers import resolve_input
from .._resampling.job import ResamplingJob
from .._resampling.k_values import resolve_ks
from .._resampling.resampler import Resampler
from .._resampling.runner import run_resamples
from .._typing import Array
from .._validation.arrays import as_numeric, is_sparse
from .._validation.precomputed import check_distance_matrix, check_square
from ..cluster._base import Clusterer, Metric
from ..cluster._distances import check_rows
from ..cluster._function import FunctionClusterer
from ..cluster._sklearn import SklearnClusterer, takes_pairwise_input

type ClusteringFunction = Callable[..., ArrayLike]


class ClusteringTask(NamedTuple):
    X: Any
    clusterer: Clusterer
    n_clusters: int | None  # None if the clusterer holds or finds K itself.

    def run(self, resampler: Resampler, n_jobs: int | None, progress: Progress) -> Array:
        """Return labels of shape (n_resamples, n_samples), including NOISE and UNSAMPLED."""
        ks: tuple[int, ...] = ()
        if self.n_clusters is not None:
            ks = resolve_ks(self.n_clusters, resampler.min_size, resampler.shape[0])
        job = ResamplingJob(self.clusterer, ks, resampler)
        job.check_memory(job.resample_count)
        return np.asarray(run_resamples(job.prepare(self.X, n_jobs), job, n_jobs, progress)[0])


def _is_pairwise(X: Any) -> bool:
    """Whether X is a square sparse matrix, or its first row equals its first column."""
    if len(X.shape) != 2 or X.shape[0] != X.shape[1]:
        return False
    if is_sparse(X):
        return True
    values = np.asarray(X)
    return values.dtype.kind in "biuf" and np.allclose(values[0], values[:, 0], atol=0)


def _as_indexable(X: Any) -> Any:
    if is_sparse(X):
        return X.tocsr()
    return X if hasattr(X, "iloc") or hasattr(X, "columns") else np.asarray(X)


def create_task(
    X: Any,
    clusterer: Any,
    params: dict[str, Any],
    metric: Metric | None,
    noise_label: Any,
    *,
    n_clusters: int | None = None,
    n_init: int = 1,
) -> ClusteringTask:
    """Validate X for ``clusterer``. ``n_clusters`` and ``n_init`` are for built-in names."""
    resolved: Clusterer
    if callable(clusterer) and not hasattr(clusterer, "fit_predict"):
        X = _as_indexable(X)
        metric = metric or ("precomputed" if _is_pairwise(X) else "euclidean")
        resolved = FunctionClusterer(clusterer, params, noise_label, metric)
    else:
        if params:
            clusterer = clone(clusterer).set_params(**clone(params, safe=False))
        X, resolved, _ = resolve_input(X, clusterer, metric or "euclidean", n_init)
    if resolved.accepts_any_input:
        X = _as_indexable(X)
    else:
        X = as_numeric(X, accept_sparse=resolved.accepts_sparse)
        check_rows(X, resolved.metric)
    if isinstance(resolved, SklearnClusterer):
        if takes_pairwise_input(resolved.estimator):
            check_square(X)
    elif is_precomputed(resolved.metric):
        check_distance_matrix(X)
    if not isinstance(clusterer, str):
        # The equivalents of our own estimators take K as an argument.
        is_adapter = type(resolved) in (SklearnClusterer, FunctionClusterer)
        n_clusters = None if is_adapter else clusterer.n_clusters
    return ClusteringTask(X, resolved, n_clusters)
