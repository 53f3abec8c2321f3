"""A fitted predictor of one partition."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .. import metrics
from .._config import force_cpu
from .._distances.encoding import Encoding, encode_new_samples
from .._distances.metric_specs import is_plain_euclidean, is_precomputed
from .._sklearn import SetOutputMixin
from .._typing import Array, MatrixLike
from .._validation.arrays import as_numeric, check_finite, is_sparse
from .._validation.conversion import report_nonfinite_columns
from ..kernels.consensus.label_bits import NOISE
from ._distances import check_rows, compute_finite_distances, transform_to_ranks

_BLOCK_VALUES = 2**22


class ModelInput(TypedDict):
    """How X becomes features, and how those are compared. A dict, for stable pickles."""

    feature_names: Array | None
    feature_count: int | None
    transformer: Any  # A pipeline's steps before its clusterer, fitted to all rows.
    encoding: Encoding | None
    metric: Any
    metric_options: dict[str, Any]
    takes_affinities: bool


def get_feature_names(X: Any) -> Array | None:
    """The column names of a frame, if all are strings."""
    names = list(getattr(X, "columns", ()))
    return np.array(names, object) if names and all(isinstance(x, str) for x in names) else None


def create_averaging_matrix(labels: Array) -> Any:
    """The sparse matrix whose product with rows is each cluster's mean, in label order."""
    members = np.flatnonzero(labels != NOISE)
    _, codes, sizes = np.unique(labels[members], return_inverse=True, return_counts=True)
    return csr_array((1 / sizes[codes], (codes, members)), (len(sizes), len(labels)))


@dataclass(eq=False, repr=False)
class ClusterModel(SetOutputMixin):  # type: ignore[misc]
    """A fitted predictor of one partition, as ``get_model`` returns it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_clusters,)
        The label of each column of `transform`.
    cluster_centers_ : ndarray of shape (n_clusters, n_features) or None
        The centroids or medoids, after any preprocessing. None if the model has neither.

    Examples
    --------
    >>> from fastclust import select_k
    >>> model = select_k([[0], [2], [10], [12]], 2, clusterer="ward").get_model()
    >>> model.predict([[3], [9]])
    array([0, 1])
    >>> model.transform([[3]])
    array([[2., 8.]])
    """

    __module__ = "fastclust.cluster"  # The name under which it is pickled.

    _input: ModelInput
    classes_: NDArray[np.intp]
    cluster_centers_: Array | None = None
    _mixture: Any = field(default=None, kw_only=True)
    # With no centers, distances to these rows are reduced by label. Rows are None if the
    # distances are precomputed, and are then the columns of X.
    _training_rows: Any = field(default=None, kw_only=True)
    _training_labels: Array | None = field(default=None, kw_only=True)
    _medoid_indices: Array | None = field(default=None, kw_only=True)
    _uses_mean_distance: bool = field(default=False, kw_only=True)

    def __repr__(self) -> str:
        return f"ClusterModel(n_clusters={len(self.classes_)})"

    @report_nonfinite_columns
    def predict(self, X: MatrixLike, *, n_jobs: int | None = None) -> NDArray[np.intp]:
        """Return the label of each row's nearest cluster.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Or distances to the training rows if ``metric="precomputed"``.
        n_jobs : int, optional
            Threads. The default is all available cores.

        Returns
        -------
        ndarray of shape (n_queries,)
            -1 for a row of a sparse graph that has no labeled neighbor.
        """
        return self._predict_features(self._extract_features(X), n_jobs)

    @report_nonfinite_columns
    def transform(self, X: MatrixLike, *, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return each row's distance to each cluster. `predict` takes the minimum.

        For a mixture, this is one minus the posterior probability. Affinities are negated.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Or distances to the training rows if ``metric="precomputed"``.
        n_jobs : int, optional
            Threads. The default is all available cores.

        Returns
        -------
        ndarray of shape (n_queries, n_clusters)
        """
        return self._transform_features(self._extract_features(X), n_jobs)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the names of the columns of `transform`, which ``set_output`` uses."""
        return np.array([f"cluster{label}" for label in self.classes_], object)

    def _extract_features(self, X: Any) -> Any:
        expected_names, names = self._input["feature_names"], get_feature_names(X)
        if not (expected_names is None or names is None or np.array_equal(names, expected_names)):
            raise ValueError(
                f"X has the columns {names.tolist()}, but the model was fitted to "
                f"{expected_names.tolist()}."
            )
        if self._input["transformer"] is not None:
            X = self._input["transformer"].transform(X)
        X = as_numeric(encode_new_samples(X, self._input["encoding"]), accept_sparse=True)
        if self._input["feature_count"] not in (None, X.shape[1]):
            raise ValueError(
                f"X has {X.shape[1]} features, but the model is expecting "
                f"{self._input['feature_count']} features as input."
            )
        check_rows(X, self._input["metric"])
        if is_sparse(X) and is_precomputed(self._input["metric"]):  # check_rows skips sparse X.
            check_finite(X)
        return X

    @force_cpu
    def _predict_features(self, X: Any, n_jobs: int | None) -> Array:
        if self.cluster_centers_ is not None and is_plain_euclidean(self._input["metric"]):
            nearest = metrics.pairwise_distances_argmin(X, self.cluster_centers_, n_jobs=n_jobs)
            return np.asarray(self.classes_[nearest])
        if not len(self.classes_):
            return np.full(X.shape[0], NOISE, np.intp)
        distances = self._transform_features(X, n_jobs)
        has_neighbor = distances.min(axis=1) < np.inf
        return np.where(has_neighbor, self.classes_[distances.argmin(axis=1)], NOISE)

    def _transform_features(self, X: Any, n_jobs: int | None) -> Array:
        metric, options = self._input["metric"], self._input["metric_options"]
        if self._mixture is not None:
            return np.asarray(1 - self._mixture.predict_proba(X), np.float64)
        if self._medoid_indices is not None and not is_sparse(X):
            return np.asarray(X[:, self._medoid_indices], np.float64)
        if is_precomputed(metric):
            return self._reduce_graph(X) if is_sparse(X) else self._reduce_blocks(X, None, n_jobs)
        if self.cluster_centers_ is None:
            return self._reduce_blocks(X, transform_to_ranks(self._training_rows, metric), n_jobs)
        pair = transform_to_ranks(X, metric), transform_to_ranks(self.cluster_centers_, metric)
        return np.array(compute_finite_distances(*pair, metric, n_jobs, **options), np.float64)

    def _reduce_blocks(self, X: Any, training_rows: Any, n_jobs: int | None) -> Array:
        metric, options = self._input["metric"], self._input["metric_options"]
        assert self._training_labels is not None
        averaging = create_averaging_matrix(self._training_labels)
        result = np.empty((X.shape[0], len(self.classes_)))
        step = max(1, _BLOCK_VALUES // averaging.shape[1])
        for start in range(0, X.shape[0], step):
            D = X[start : start + step]
            if training_rows is not None:
                D = transform_to_ranks(D, metric)
                D = compute_finite_distances(D, training_rows, metric, n_jobs, **options)
            elif self._input["takes_affinities"]:
                D = np.negative(D, dtype=np.float64)
            if self._uses_mean_distance:
                result[start : start + step] = (averaging @ D.T).T
            else:
                by_cluster, offsets = D.take(averaging.indices, axis=1), averaging.indptr[:-1]
                result[start : start + step] = np.minimum.reduceat(by_cluster, offsets, axis=1)
        return result

    def _reduce_graph(self, graph: Any) -> Array:
        """The minimum stored distance to each cluster, or infinity."""
        if self._training_labels is None:
            raise ValueError(
                f"With metric='precomputed' and medoids, X must be a dense array of shape "
                f"(n_queries, {graph.shape[1]}); got a sparse matrix."
            )
        entries = graph.tocoo()
        labels, values = self._training_labels[entries.col], entries.data.astype(np.float64)
        if self._input["takes_affinities"]:
            values = -values
        is_labeled = labels != NOISE
        indices = entries.row[is_labeled], self.classes_.searchsorted(labels[is_labeled])
        result = np.full((graph.shape[0], len(self.classes_)), np.inf)
        np.minimum.at(result, indices, values[is_labeled])
        return result
