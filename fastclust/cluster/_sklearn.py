"""Any scikit-learn clusterer or pipeline as a `Clusterer`."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._distances.metric_specs import is_correlation, is_plain_euclidean, is_precomputed
from .._execution.progress import Progress
from .._execution.steps import Steps
from .._sklearn import safe_indexing
from .._typing import Array
from .._validation.arrays import is_sparse
from .._validation.containers import is_instance_of
from ..kernels.consensus.label_bits import NOISE, UNSAMPLED
from ._base import Clusterer, FitCost, FitShape, Metric, PreparedData
from ._distances import find_constant_rows
from ._labels import encode_resample_labels

# By name, because importing sklearn.cluster takes a quarter of a second.
_KMEANS_CLASSES = "KMeans", "MiniBatchKMeans", "BisectingKMeans"


def split_pipeline(estimator: Any) -> tuple[Pipeline | None, Any]:
    """The transformers (None if there are none) and the clusterer inside an estimator.

    It unwraps nested pipelines and fitted searches. Both parts are shared, not copied.
    """
    transformers = []
    while isinstance(estimator := getattr(estimator, "best_estimator_", estimator), Pipeline):
        if len(estimator) > 1:
            transformers.append(estimator[:-1])
        estimator = estimator[-1]
    if len(transformers) > 1:
        return Pipeline([(f"level{i}", steps) for i, steps in enumerate(transformers)]), estimator
    return (transformers[0] if transformers else None), estimator


def get_estimator_metric(clusterer: Any) -> tuple[Any, dict[str, Any]]:
    """A clusterer's metric, and its keyword arguments for `pairwise_distances`."""
    metric = getattr(clusterer, "metric", None) or "euclidean"
    options = dict(getattr(clusterer, "metric_params", None) or {})
    if metric == "minkowski" and getattr(clusterer, "p", None):
        options.setdefault("p", clusterer.p)
    return metric, options


def takes_pairwise_input(estimator: Any) -> bool:
    """Whether its input is a square matrix of distances or affinities."""
    own_metric = estimator.get_params().get("metric")
    tagged = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise
    return bool(is_precomputed(own_metric) or tagged)


def _clone_with_metric(estimator: Any, metric: Metric) -> Any:
    """An unfitted copy that uses ``metric``, unless that is the default."""
    estimator = clone(estimator)
    final_step = split_pipeline(estimator)[1]
    if is_plain_euclidean(metric):
        return estimator
    if "metric" in final_step.get_params():
        final_step.set_params(metric=metric)
    elif not is_precomputed(metric) or not takes_pairwise_input(final_step):
        raise ValueError(f"{type(final_step).__name__} has no metric to set to {metric!r}.")
    return estimator


def get_k_parameter(estimator: Any) -> str | None:
    """The name by which ``set_params`` sets K, or None if the clusterer finds K itself."""
    if isinstance(estimator, Pipeline):
        # Only the last step clusters: an earlier ``n_components`` is a number of features.
        step, last = estimator.steps[-1]
        inner = get_k_parameter(last)
        return inner and f"{step}__{inner}"
    parameters = estimator.get_params()
    if parameters.get("distance_threshold") is not None:
        return None
    # Birch takes a clusterer as its ``n_clusters``.
    names = ("n_clusters__n_clusters", "n_clusters", "n_components")
    return next((name for name in names if name in parameters), None)


def configure_estimator(estimator: Any, n_clusters: int | None, seed: int | None) -> Any:
    """An unfitted copy with this K and this seed in every step. None keeps what is set."""
    changes: dict[str, int] = {}
    if seed is not None:
        seeded = [p for p in estimator.get_params() if p.rpartition("__")[2] == "random_state"]
        changes = dict.fromkeys(seeded, int(seed))
    if n_clusters is not None and (name := get_k_parameter(estimator)):
        changes[name] = int(n_clusters)
    return clone(estimator).set_params(**changes)


def _convert_indices_to_int32(X: Any) -> Any:
    """Many scikit-learn clusterers reject sparse matrices with int64 indices."""
    if is_sparse(X) and X.format == "csr" and max(X.nnz, *X.shape) < 2**31:
        X = copy(X)
        X.indices = X.indices.astype(np.int32, copy=False)
        X.indptr = X.indptr.astype(np.int32, copy=False)
    return X


def _get_prototypes(estimator: Any) -> Any:
    """The centers of a fitted estimator that predicts by them, a fitted mixture, or None."""
    if hasattr(estimator, "predict") and hasattr(estimator, "cluster_centers_"):
        return estimator.cluster_centers_
    return estimator if hasattr(estimator, "predict_proba") else None


def _copy_input(X: Any) -> Any:
    """A copy for an estimator that may be configured to work in place."""
    return X.copy() if hasattr(X, "copy") else X


class SklearnClusterer(Clusterer):
    accepts_sparse = True
    holds_gil = True

    def __init__(
        self, estimator: Any, metric: Metric = "euclidean", *, copies_input: bool = True
    ) -> None:
        self.estimator = _clone_with_metric(estimator, metric)
        self.copies_input = copies_input
        self.transformer, self.final_step = split_pipeline(self.estimator)
        is_kmeans = any(
            is_instance_of(self.final_step, "sklearn.cluster", c) for c in _KMEANS_CLASSES
        )
        self.has_centroids = getattr(self.final_step, "_has_centroids", is_kmeans)
        self.has_medoids = getattr(self.final_step, "_has_medoids", False)
        is_ward = getattr(self.final_step, "linkage", None) == "ward"
        is_ward &= getattr(self.final_step, "connectivity", None) is None
        self.finds_compact_clusters = self.has_centroids or self.has_medoids or is_ward
        self.accepts_any_input = isinstance(estimator, Pipeline)
        self.takes_affinities = getattr(self.final_step, "affinity", None) == "precomputed"
        self.has_k_parameter = get_k_parameter(estimator) is not None

    @property
    def metric(self) -> Any:
        if takes_pairwise_input(self.final_step):
            return "precomputed"
        return get_estimator_metric(self.final_step)[0]

    @property
    def metric_options(self) -> dict[str, Any]:
        return get_estimator_metric(self.final_step)[1]

    def prepare(self, X: Any, shape: FitShape, n_jobs: int | None) -> PreparedData:
        return PreparedData(X)

    def estimate_cost(self, data: PreparedData, shape: FitShape) -> FitCost:
        return FitCost(math.inf, 0, math.inf)  # Unknown: the runner times one fit.

    def fit_rows(
        self,
        data: PreparedData,
        rows: Array,
        features: Array | None,
        ks: tuple[int, ...],
        seed: int,
        n_jobs: int | None,
    ) -> Steps[Array]:
        X = data.values
        labels = np.full((max(len(ks), 1), len(rows)), UNSAMPLED, np.int32)
        is_valid: Array | slice = slice(None)
        if features is not None and isinstance(X, np.ndarray) and is_correlation(self.metric):
            is_valid = ~find_constant_rows(X[np.ix_(rows, features)])
        rows = rows[is_valid]
        is_row_major = type(X) is np.ndarray and X.flags.c_contiguous
        X = X.take(rows, axis=0) if is_row_major else safe_indexing(X, rows)  # `take` is faster.
        columns = rows if takes_pairwise_input(self.estimator) else features
        if columns is not None:
            X = safe_indexing(X, columns, axis=1)
        for k_index, (raw_labels, _) in enumerate(self._fit_each_k(X, ks or (None,), seed)):
            labels[k_index, is_valid] = encode_resample_labels(np.maximum(raw_labels, NOISE))
            yield
        return labels

    def fit_all_rows(self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None) -> Array:
        return self.fit_prototypes(X, ks, seed, n_jobs)[0]

    def fit_prototypes(
        self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None
    ) -> tuple[Array, dict[int, Any]]:
        labels, prototypes = np.zeros((len(ks), X.shape[0]), np.int32), {}
        fitted_ks = [k for k in ks if k > 1]  # Some estimators reject n_clusters=1.
        with Progress(len(fitted_ks), "Values of K") as progress:
            fits = self._fit_each_k(X, fitted_ks, seed)
            for k, (raw_labels, estimator) in zip(fitted_ks, fits, strict=True):
                labels[ks.index(k)] = raw_labels
                if (prototype := _get_prototypes(estimator)) is not None:
                    prototypes[k] = prototype
                progress.advance()
        return labels, prototypes

    def _fit_each_k(
        self, X: Any, ks: Sequence[int | None], seed: int
    ) -> Iterator[tuple[Array, Any]]:
        """Yield the labels, in which negative values are noise, and the fitted estimator."""
        X = _convert_indices_to_int32(X)
        for k in ks:
            estimator = configure_estimator(self.estimator, k, seed % 2**32)
            # K is None only for the single fit of a resample, which is already a copy.
            should_copy = self.copies_input and k is not None
            labels = estimator.fit_predict(_copy_input(X) if should_copy else X)
            yield np.asarray(labels), estimator

    def fit_transformer(self, X: Any, seed: int) -> tuple[Any, Any]:
        return fit_transformer(self.transformer, X, seed)


def fit_transformer(transformer: Pipeline | None, X: Any, seed: int) -> tuple[Any, Any]:
    """Return a copy of ``transformer`` fitted to X, and its output."""
    if transformer is None:
        return None, X
    transformer = configure_estimator(transformer, None, seed % 2**32)
    return transformer, transformer.fit_transform(_copy_input(X))
