"""The `KMeans` estimator."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._config import check_setting
from .._execution.progress import Progress
from .._execution.steps import Steps, finish_steps
from .._execution.threads import reuse_thread_pool
from .._sklearn import Interval, StrOptions, check_estimator_parameters
from .._typing import Array
from .._validation.arrays import as_matrix, broadcast_weights, is_sparse
from .._validation.conversion import report_nonfinite_columns
from .._validation.parameters import draw_seed
from .._warnings import warn_caller
from ..kernels.cluster.lloyd import LAST_SHIFT, LloydOptions
from ..metrics import pairwise_distances, pairwise_distances_argmin_min
from ._base import Clusterer
from ._kmeans_clusterer import KMeansClusterer
from ._kmeans_problem import KMeansProblem, densify_if_faster
from ._lloyd import LloydSolver

_RANDOM_START_COUNT = 10
# Starts that reach one optimum differ by rounding, which must not choose among them.
_MIN_IMPROVEMENT_EPSILONS = 16


class KMeans(
    AutoRequestMixin,  # type: ignore[misc]
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """k-means and spherical k-means, with the interface of scikit-learn's ``KMeans``.

    Parameters
    ----------
    n_clusters : int
    metric : {"euclidean", "cosine", "correlation"}
        The last two give spherical k-means, whose centers have unit length.
    init : {"k-means++", "random"}, array-like of shape (n_clusters, n_features) or callable
        A callable takes ``(X, n_clusters, random_state)`` and returns the initial centers.
    n_init : int or "auto"
        The number of starts. "auto" is 10 for "random" or a callable, and otherwise 1.
    max_iter : int
        The maximum number of iterations of each start.
    tol : float
        A start ends when the squared shift of the centers is at most ``tol`` times the mean
        variance of the features.
    verbose : int
        If non-zero, print the inertia of each iteration, in the solver's scale.
    random_state : int, RandomState or Generator, optional
        One seed gives the same result for any ``n_jobs``.
    copy_x : bool
        Has no effect: X is never modified.
    algorithm : {"lloyd", "elkan"}
        Has no effect: both define the same result.
    n_jobs : int, optional
        Threads. The default is all available cores.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared Euclidean distances to the nearest center, or of cosine or
        correlation distances.
    n_iter_ : int
        The best start's number of iterations on all rows.

    Examples
    --------
    >>> from fastclust import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> sorted(model.cluster_centers_.tolist()), model.inertia_
    ([[0.0, 1.0], [9.0, 1.0]], 4.0)
    """

    _has_centroids = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "metric": [StrOptions({"euclidean", "cosine", "correlation"})],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state", np.random.Generator],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Literal["euclidean", "cosine", "correlation"] = "euclidean",
        init: Literal["k-means++", "random"] | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _get_clusterer(self) -> Clusterer | None:
        """The equivalent that fits several K at once, if the stopping rule is the default."""
        check_estimator_parameters(self)
        is_default = isinstance(self.init, str) and self.init == "k-means++"
        if not is_default or (self.max_iter, self.tol) != (300, 1e-4):
            return None
        return KMeansClusterer(self.metric, self._count_starts())

    @report_nonfinite_columns
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster X, an array-like or sparse matrix of shape (n_samples, n_features)."""
        check_estimator_parameters(self)
        X = self._check_input(X, reset=True)
        if X.shape[0] < self.n_clusters:
            raise ValueError(f"n_samples={X.shape[0]} should be >= n_clusters={self.n_clusters}.")
        if self.algorithm == "elkan" and self.n_clusters == 1:
            message = "algorithm='elkan' doesn't make sense for a single cluster."
            warn_caller(f"{message} Using 'lloyd' instead.", RuntimeWarning)
        weights, start_count = broadcast_weights(sample_weight, X.shape[0]), self._count_starts()
        with reuse_thread_pool(self.n_jobs):
            problem = KMeansProblem(X, weights, self.metric, int(self.n_clusters), self.n_jobs)
            with Progress(start_count * self.max_iter, "k-means") as progress:
                steps = self._run_starts(problem, start_count, progress)
                self.cluster_centers_, self.n_iter_ = finish_steps(steps)
            # The assignment of `predict`, so that the two agree even where distances tie.
            self.labels_, distances = self._find_nearest_centers(problem.X)
        self.inertia_ = self._compute_inertia(distances, weights)
        if (distinct_count := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            warn_caller(
                f"Number of distinct clusters ({distinct_count}) found smaller than "
                f"n_clusters ({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
            )
        return self

    @report_nonfinite_columns
    def fit_predict(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Cluster X, and return ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @report_nonfinite_columns
    def fit_transform(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Cluster X, and return its `transform`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @report_nonfinite_columns
    def predict(self, X: Any) -> Array:
        """Return the index of each row's nearest center."""
        return self._find_nearest_centers(self._check_input(X, reset=False))[0]

    @report_nonfinite_columns
    def transform(self, X: Any) -> Array:
        """Return the distances to the centers under ``metric``, shape (n_samples, n_clusters)."""
        X = self._check_input(X, reset=False)
        return pairwise_distances(X, self.cluster_centers_, metric=self.metric, n_jobs=self.n_jobs)

    @report_nonfinite_columns
    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the negated inertia of X."""
        X = self._check_input(X, reset=False)
        weights = broadcast_weights(sample_weight, X.shape[0])
        return -self._compute_inertia(self._find_nearest_centers(X)[1], weights)

    def _check_input(self, X: Any, *, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self, "cluster_centers_")
        check_setting("n_jobs", self.n_jobs)
        matrix = as_matrix(X, accept_sparse=True)
        validate_data(
            self, X if hasattr(X, "columns") else matrix, reset=reset, skip_check_array=True
        )
        return densify_if_faster(matrix, self.metric)

    def _count_starts(self) -> int:
        if isinstance(self.init, str) or callable(self.init):
            if self.n_init != "auto":
                return int(self.n_init)
            return 1 if self.init == "k-means++" else _RANDOM_START_COUNT
        if self.n_init not in ("auto", 1):
            warn_caller(
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}.",
                RuntimeWarning,
            )
        return 1

    def _run_starts(
        self, problem: KMeansProblem, start_count: int, progress: Progress
    ) -> Steps[tuple[Array, int]]:
        """Return the centers and the iteration count of the start with the minimum inertia."""
        options = LloydOptions(int(self.max_iter), float(self.tol), problem.is_spherical)
        random_state = self.random_state
        if isinstance(random_state, np.random.Generator):
            random_state = draw_seed(random_state) % 2**32
        rng = check_random_state(random_state)
        margin = 1 - _MIN_IMPROVEMENT_EPSILONS * np.finfo(problem.samples.dtype).eps
        max_inertia, result = np.inf, None
        for _ in range(start_count):
            solver = yield from self._create_solver(problem, options, rng)
            yield from self._iterate_until_converged(solver, progress)
            candidate = problem.restore_centers(solver), solver.iteration_count
            if start_count > 1 and not solver.is_finished:
                yield from solver.run_iteration()  # For the inertia of the final centers.
            if result is None or solver.inertias[0] < max_inertia:
                max_inertia, result = solver.inertias[0] * margin, candidate
        assert result is not None
        return result

    def _create_solver(
        self, problem: KMeansProblem, options: LloydOptions, rng: np.random.RandomState
    ) -> Steps[LloydSolver]:
        k, samples = int(self.n_clusters), problem.samples
        if not isinstance(self.init, str):
            init = self.init(problem.X, k, random_state=rng) if callable(self.init) else self.init
            centers = problem.scale_centers(self._check_centers(init, problem.X))
        elif self.init == "random":
            weights = np.ones(samples.shape[0]) if samples.weights is None else samples.weights
            rows = rng.choice(len(weights), k, replace=False, p=weights / weights.sum())
            centers = samples.take_rows(rows)
        else:
            return (yield from problem.seed_solver(k, draw_seed(rng), options))
        return LloydSolver(samples, np.array([k]), centers, options, uses_momentum=False)

    def _check_centers(self, init: Any, X: Any) -> Array:
        centers = as_matrix(init.toarray() if is_sparse(init) else init, "init", dtype=X.dtype)
        message = f"The shape of the initial centers {centers.shape} does not match the number of"
        if len(centers) != self.n_clusters:
            raise ValueError(f"{message} clusters {self.n_clusters}.")
        if centers.shape[1] != X.shape[1]:
            raise ValueError(f"{message} features of the data {X.shape[1]}.")
        return np.asarray(centers)

    def _iterate_until_converged(self, solver: LloydSolver, progress: Progress) -> Steps[None]:
        if self.verbose:
            print("Initialization complete")
        for iteration in range(self.max_iter):
            yield from solver.run_iteration()
            if self.verbose:
                print(f"Iteration {iteration}, inertia {solver.inertias[0]}.")
            if solver.has_converged:
                break
            progress.advance()
        else:
            return
        progress.advance(self.max_iter - iteration)
        if self.verbose:
            shift = solver.state.statistics[0, LAST_SHIFT]
            reason = f"center shift {shift} within tolerance" if shift else "strict convergence"
            print(f"Converged at iteration {iteration}: {reason}.")

    def _find_nearest_centers(self, X: Any) -> tuple[Array, Array]:
        labels, distances = pairwise_distances_argmin_min(
            X, self.cluster_centers_, metric=self.metric, n_jobs=self.n_jobs
        )
        return labels.astype(np.int32), distances

    def _compute_inertia(self, distances: Array, weights: Array | None) -> float:
        with np.errstate(over="ignore"):
            errors = distances.astype(np.float64)
            if self.metric == "euclidean":
                errors *= errors
            if weights is not None:
                errors = errors[weights > 0] * weights[weights > 0]
            return float(errors.sum())
