"""The k-medoids estimator."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._distances import PairwiseDistances, get_metric_spec
from .._distances.encoding import encode_samples
from .._distances.metric_specs import allows_nan, is_precomputed
from .._distances.precomputed import PrecomputedDistances
from .._distances.samples import create_sample_distances, fit_metric_options
from .._execution.limits import get_working_memory_bytes, require_memory
from .._execution.threads import reuse_thread_pool
from .._sklearn import Interval, check_estimator_parameters, safe_indexing
from .._typing import Array, MatrixLike, MetricLike, RandomStateLike
from .._validation.arrays import as_floats, as_numeric, is_sparse
from .._validation.conversion import report_nonfinite_columns
from .._validation.parameters import draw_seed
from .._validation.precomputed import check_distance_matrix
from .._warnings import warn_caller
from ._base import Clusterer
from ._distances import check_rows, compute_finite_distances, transform_to_ranks
from ._kmedoids_clusterer import KMedoidsClusterer
from ._medoid_search import MAX_EXHAUSTIVE_SEARCH_ROWS, MedoidSearch
from ._model import ClusterModel, ModelInput, get_feature_names

# In nanoseconds. A costlier distance is stored, if it fits, and not recomputed in each pass.
_MAX_RECOMPUTED_PAIR_COST = 8


class KMedoids(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Choose the rows that minimize the sum of distances from each row to its nearest.

    The algorithm is FasterPAM (Schubert and Rousseeuw 2021), and needs no distance matrix.
    Beyond 16,384 rows only some rows are tried as medoids, but all rows count in the loss.

    Parameters
    ----------
    n_clusters : int
    metric : str or callable
        Any metric of `pairwise_distances`, or "precomputed".
    metric_params : dict, optional
        Keyword arguments for the metric, such as ``p``.
    n_init : int
        The number of random starts. The one with the least inertia is kept.
    random_state : int, RandomState or Generator, optional
        One seed gives the same result for any ``n_jobs``.
    n_jobs : int, optional
        Threads for large blocks of distances. The default is all available cores.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features) or None
        The medoids. They are rows of X in its own container if ``metric="gower"``, and None
        if ``metric="precomputed"``.
    medoid_indices_ : ndarray of shape (n_clusters,)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The sum of the distances from each row to its medoid.
    n_iter_ : int
        The passes over the candidates in the best start.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had string column names.

    Examples
    --------
    >>> from fastclust import KMedoids
    >>> model = KMedoids(2, random_state=0).fit([[0], [1], [3], [10], [11], [15]])
    >>> sorted(model.medoid_indices_.tolist()), model.inertia_
    ([1, 4], 8.0)
    """

    __module__ = "fastclust.cluster"  # The name under which it is pickled.

    cluster_centers_: Any
    medoid_indices_: NDArray[np.intp]
    labels_: NDArray[np.intp]
    inertia_: float
    n_iter_: int
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    _has_medoids = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "metric": [str, callable],
        "metric_params": [dict, None],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state", np.random.Generator],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_init: int = 1,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags, spec = super().__sklearn_tags__(), get_metric_spec(self.metric)
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self.metric)
        tags.input_tags.allow_nan = allows_nan(self.metric)
        tags.input_tags.sparse = spec is not None and spec.accepts_sparse
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    def _get_clusterer(self) -> Clusterer | None:
        check_estimator_parameters(self)
        return None if self.metric_params else KMedoidsClusterer(self.metric, self.n_init)

    def _create_distances(self, X: Any, metric: Any, options: dict[str, Any]) -> PairwiseDistances:
        if is_precomputed(metric):
            check_distance_matrix(X)
            return PrecomputedDistances(X, None)
        distances = create_sample_distances(X, None, None, metric, dict(options), self.n_jobs)
        matrix_bytes = X.shape[0] ** 2 * distances.dtype.itemsize
        is_storable = (
            X.shape[0] <= MAX_EXHAUSTIVE_SEARCH_ROWS and matrix_bytes <= get_working_memory_bytes()
        )
        if is_storable and distances.pair_cost > _MAX_RECOMPUTED_PAIR_COST:
            X = transform_to_ranks(X, metric)
            matrix = compute_finite_distances(X, None, metric, self.n_jobs, **options)
            return PrecomputedDistances(matrix, None)
        return distances

    @report_nonfinite_columns
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the medoids.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or distances of shape (n_samples, n_samples) if ``metric="precomputed"``.
        y : ignored

        Returns
        -------
        self
        """
        check_estimator_parameters(self)
        samples, metric, encoding = encode_samples(X, self.metric)
        samples = as_numeric(samples, accept_sparse=not is_precomputed(metric))
        validate_data(self, X if hasattr(X, "columns") else samples, skip_check_array=True)
        n_samples, k = samples.shape[0], int(self.n_clusters)
        if n_samples < k:
            raise ValueError(f"n_samples={n_samples} should be >= n_clusters={k}.")
        require_memory(8 * n_samples * (k + 40), f"Fitting {k:,} medoids to {n_samples:,} rows")
        check_rows(samples, metric)
        options = self.metric_params or {}
        rng = np.random.default_rng(draw_seed(self.random_state))
        candidate_seed, *seeds = rng.integers(2**63, size=1 + self.n_init).tolist()
        with reuse_thread_pool(self.n_jobs):
            distances = self._create_distances(samples, metric, options)
            search = MedoidSearch(distances, self.n_jobs)
            candidates = search.draw_candidates(k, candidate_seed)
            fits = (search.fit(k, candidates, seed) for seed in seeds)
            best = min(fits, key=lambda fit: fit.loss)

        self.medoid_indices_ = best.indices
        self.labels_ = best.labels
        self.inertia_ = float(distances.unscale(np.array([best.loss]))[0])
        self.n_iter_ = best.pass_count
        self.cluster_centers_ = self._centers = None
        if not is_precomputed(metric):
            centers = as_floats(samples[best.indices])
            self._centers = centers.toarray() if is_sparse(centers) else np.array(centers)
            self.cluster_centers_ = safe_indexing(X, best.indices) if encoding else self._centers
        self._model_input = ModelInput(
            feature_names=get_feature_names(X),
            feature_count=samples.shape[1],
            transformer=None,
            encoding=encoding,
            metric=metric,
            metric_options=fit_metric_options(samples, metric, options),
            takes_affinities=False,
        )
        if (cluster_count := np.count_nonzero(np.bincount(best.labels))) < k:
            warn_caller(
                f"Found {cluster_count} distinct clusters, fewer than n_clusters={k}, because X "
                "has duplicate rows.",
                ConvergenceWarning,
            )
        return self

    def _create_model(self, X: Any) -> ClusterModel:
        """Check X against the training data's columns, and return the predictor."""
        check_is_fitted(self, "medoid_indices_")
        if self._model_input["encoding"] is None:
            samples = X if hasattr(X, "columns") else as_numeric(X, accept_sparse=True)
            validate_data(self, samples, reset=False, skip_check_array=True)
        classes: Array = np.arange(len(self.medoid_indices_))
        indices = self.medoid_indices_ if self._centers is None else None
        return ClusterModel(self._model_input, classes, self._centers, _medoid_indices=indices)

    def _compute_distances(self, X: Any) -> Array:
        model = self._create_model(X)
        return model._transform_features(model._extract_features(X), self.n_jobs)

    def predict(self, X: MatrixLike) -> NDArray[np.intp]:
        """Return the label of each row's nearest medoid.

        With ``metric="precomputed"``, X holds the distances to the training rows.
        """
        return self._create_model(X).predict(X, n_jobs=self.n_jobs)

    @report_nonfinite_columns
    def transform(self, X: MatrixLike) -> NDArray[np.float64]:
        """Return each row's distance to each medoid, shape (n_queries, n_clusters)."""
        return self._compute_distances(X)

    @report_nonfinite_columns
    def score(self, X: MatrixLike, y: object = None) -> float:
        """Return minus the sum of the distances from each row to its nearest medoid."""
        return -float(self._compute_distances(X).min(axis=1).sum())
