"""The consensus clustering estimator."""

import math
from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._distances.metric_specs import allows_nan, is_precomputed
from .._execution.progress import Progress
from .._resampling.clusterers import (
    CLUSTERER_CONSTRAINTS,
    ClustererLike,
    resolve_clusterer,
    resolve_input,
    takes_sparse_input,
)
from .._resampling.job import ResamplingJob
from .._resampling.k_values import resolve_ks
from .._resampling.resampler import create_resampler
from .._resampling.runner import resample_until_converged, run_resamples
from .._results import Axis, FrameMixin, read_sample_names
from .._sklearn import Interval, StrOptions, check_estimator_parameters
from .._typing import Array, MatrixLike, MetricLike, RandomStateLike
from .._validation.arrays import as_numeric, is_sparse
from .._validation.conversion import report_nonfinite_columns
from .._validation.parameters import draw_seed
from .._validation.precomputed import check_distance_matrix
from .._warnings import warn_caller
from ..cluster._base import Clusterer
from ..cluster._diagnostics import (
    describe_dominant_column,
    describe_low_stability,
    describe_top_of_range,
)
from ..cluster._distances import check_rows
from ..cluster._model import ClusterModel, ModelInput, get_feature_names
from ..cluster._model_source import (
    ModelSource,
    create_model,
    fit_features,
    fit_model_source,
    get_model,
)
from ..cluster._sklearn import takes_pairwise_input
from ._k_selection import CRITERIA, Criterion, find_alternatives, select_k_index
from ._migration import migrate_state
from ._null_test import MIN_REFERENCES, SIGNIFICANCE_LEVEL, explain_untestable_input, run_null_test
from ._result import ConsensusResult
from ._summary import ConsensusSummary, compute_pair_scores, summarize_resamples

MAX_RESAMPLES = 10**6


class ConsensusClustering(FrameMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster many resamples at each K, and keep the partition that they agree on.

    The method is that of Monti et al. (2003), Machine Learning 52, 91-118.

    Parameters
    ----------
    n_clusters : int or list of int, optional
        The values of K to try. The default is 2 to 10, or fewer if resamples are small.
        With 1 among them, K=1 is chosen unless ``p_value_`` is at most 0.05.
    clusterer : str or estimator
        "kmeans", "ward", "average", "complete", "pam", "fcm", "rfcm", or any scikit-learn
        clusterer or pipeline. Its ``n_clusters``, or else ``n_components``, is set to each
        K. One with neither gives one result, at the K that it finds most often.
    metric : str or callable
        For the linkages, "pam" and estimators that have a ``metric``: any metric of
        `pairwise_distances`, or "precomputed". "kmeans" also takes "cosine" and "correlation".
    n_resamples : int
        How many resamples to cluster, up to 1,000,000; with ``tol``, the maximum.
    subsample : float in (0, 1]
        The fraction of rows that each resample draws.
    feature_subsample : float in (0, 1]
        The fraction of features that each resample draws, without replacement.
    replace : bool
        Whether to draw rows with replacement. A row drawn twice is counted once.
    resamples : list of arrays of int, optional
        Your own draws of rows, in place of ``n_resamples``, ``subsample`` and ``replace``.
    criterion : {"stability", "pac", "sharpness", "delta_area", "z"}
        How K is chosen. "stability" takes the finest K whose clusters recur as well as any
        K's do, or a finer one that gains more in silhouette than it loses in stability.
    n_init : int
        Starts per resample for "kmeans", "pam", "fcm" and "rfcm".
    n_references : int
        Data sets with no clusters to compare PAC with. Each costs about one more fit, and
        adds ``p_value`` and ``reference_pac`` to ``scores_``. At least 19 are used if
        ``n_clusters`` has 1 and a greater K.
    tol : float, optional
        Double the resamples, from 25, until no PAC, sharpness or area moves by more than this.
    random_state : int, RandomState or Generator, optional
        One seed gives the same result for any ``n_jobs``.
    n_jobs : int, optional
        Threads, or joblib workers for an estimator. The default is all available cores.
    progress : "auto" or bool
        "auto" shows a bar on long fits in a terminal or notebook.

    Attributes
    ----------
    n_clusters_ : int
        The number of clusters in ``labels_``: the chosen K, unless fewer were found.
    p_value_ : float
        One test, for all K together, of the hypothesis that X is a single Gaussian. NaN
        if there were no references.
    labels_ : ndarray of shape (n_samples,)
        The final clusters at that K.
    results_ : dict of int to ConsensusResult
        Labels, consensus matrix, item and cluster consensus and CDF at each K, and at
        ``n_clusters_``.
    scores_ : dict of str to ndarray of shape (n_ks,)
        ``k``, ``stability``, ``silhouette``, ``z``, ``pac``, ``sharpness``, ``area``,
        ``delta_area``, ``n_found`` (final clusters), ``n_major`` (those of 3 rows or more)
        and ``smallest_cluster``. A score that is sampled on large data
        has its standard error in ``<score>_error``.
    alternatives_ : ndarray of int
        The other K that are about as stable as the chosen one, or more so.
    n_resamples_ : int
        The resamples that were clustered.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had string column names.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastclust import ConsensusClustering
    >>> X, _ = make_blobs(300, centers=4, cluster_std=0.6, random_state=42)
    >>> model = ConsensusClustering(random_state=0).fit(X)
    >>> model.n_clusters_
    4
    >>> model.results_[4].cluster_consensus
    array([1., 1., 1., 1.])
    """

    n_clusters_: int
    p_value_: float
    labels_: NDArray[np.intp]
    results_: dict[int, ConsensusResult]
    scores_: dict[str, Array]
    alternatives_: NDArray[np.intp]
    n_resamples_: int
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    _model_source: ModelSource

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {"scores_": (), "labels_": ("sample",)}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Integral, Iterable, None],
        "clusterer": CLUSTERER_CONSTRAINTS,
        "metric": [str, callable],
        "n_resamples": [Interval(Integral, 1, MAX_RESAMPLES, closed="both")],
        "subsample": [Interval(Real, 0, 1, closed="right")],
        "feature_subsample": [Interval(Real, 0, 1, closed="right")],
        "replace": ["boolean"],
        "resamples": ["array-like", None],
        "criterion": [StrOptions(set(CRITERIA))],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "n_references": [Interval(Integral, 0, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "random_state": ["random_state", np.random.Generator],
        "n_jobs": [Integral, None],
        "progress": [StrOptions({"auto"}), "boolean"],
    }

    def __init__(
        self,
        n_clusters: int | Iterable[int] | None = None,
        *,
        clusterer: ClustererLike = "kmeans",
        metric: MetricLike = "euclidean",
        n_resamples: int = 100,
        subsample: float = 0.8,
        feature_subsample: float = 1.0,
        replace: bool = False,
        resamples: Iterable[ArrayLike] | None = None,
        criterion: Criterion = "stability",
        n_init: int = 3,
        n_references: int = 0,
        tol: float | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.clusterer = clusterer
        self.metric = metric
        self.n_resamples = n_resamples
        self.subsample = subsample
        self.feature_subsample = feature_subsample
        self.replace = replace
        self.resamples = resamples
        self.criterion = criterion
        self.n_init = n_init
        self.n_references = n_references
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags, is_estimator = super().__sklearn_tags__(), hasattr(self.clusterer, "get_params")
        pairs = is_precomputed(self.metric) or (
            is_estimator and takes_pairwise_input(self.clusterer)
        )
        tags.input_tags.pairwise = tags.input_tags.positive_only = pairs
        tags.input_tags.allow_nan = allows_nan(self.metric)
        tags.input_tags.sparse = takes_sparse_input(self.clusterer, self.metric)
        return tags

    def _get_axis_names(self, axis: Axis) -> tuple[Array | None, tuple[Any, ...]]:
        return self.results_[self.n_clusters_]._get_axis_names(axis)

    def _validate_input(
        self, X: Any, clusterer: Clusterer, *, reset: bool, raw_input: Any = None
    ) -> Any:
        """X, which may be encoded, as the clusterer takes it. A pipeline may require text."""
        raw_input = X if raw_input is None else raw_input
        if not clusterer.accepts_any_input:
            X = as_numeric(X, accept_sparse=clusterer.accepts_sparse)
        elif hasattr(X, "tocsr"):
            X = X.tocsr()
        elif not hasattr(X, "shape"):
            X = np.asarray(X)
        validate_data(self, raw_input, reset=reset, skip_check_array=True)
        return X

    def _create_job(self, clusterer: Clusterer, shape: tuple[int, ...], seed: int) -> ResamplingJob:
        """Check the parameters against each other and the shape of X."""
        if is_precomputed(clusterer.metric) and self.feature_subsample < 1:
            raise ValueError(
                "metric='precomputed' requires feature_subsample=1.0; "
                f"got feature_subsample={self.feature_subsample}."
            )
        resampler = create_resampler(
            shape,
            seed,
            n_resamples=self.n_resamples,
            subsample=self.subsample,
            feature_subsample=self.feature_subsample,
            replace=self.replace,
            resamples=self.resamples,
        )
        requested = self.n_clusters if clusterer.has_k_parameter else 1
        ks = resolve_ks(requested, resampler.min_size, shape[0])
        if not clusterer.has_k_parameter:
            ks = ()
            if self.n_clusters is not None:
                warn_caller("n_clusters is ignored: this clusterer finds its own K.")
        job = ResamplingJob(clusterer, ks, resampler)
        job.check_memory(job.resample_count)
        return job

    @report_nonfinite_columns
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Cluster the resamples and choose K.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Or distances of shape (n_samples, n_samples) if ``metric="precomputed"``.
        y : ignored

        Returns
        -------
        self
        """
        check_estimator_parameters(self)
        sample_names, index_names = read_sample_names(X)
        samples, clusterer, encoding = resolve_input(X, self.clusterer, self.metric, self.n_init)
        samples = self._validate_input(samples, clusterer, reset=True, raw_input=X)
        seed = draw_seed(self.random_state)
        job = self._create_job(clusterer, samples.shape, seed)
        if not clusterer.accepts_any_input:
            check_rows(samples, clusterer.metric, sample_names)
        if is_precomputed(clusterer.metric) and not clusterer.accepts_sparse:
            check_distance_matrix(samples)
        reference_count = self._count_references(samples, job)
        summary = self._run_job(samples, job, reference_count, seed)
        for result in summary.results:
            result.sample_names, result._index_names = sample_names, index_names

        features, model_input = fit_features(samples, clusterer, seed)
        model_input["feature_names"] = get_feature_names(X)
        model_input["encoding"] = encoding or model_input["encoding"]
        self._label_unsampled_rows(features, model_input, summary, clusterer)
        index = self._select_k_index(summary, is_tested=reference_count > 0)
        selected = summary.results[index]
        self.scores_ = summary.scores
        self.labels_ = selected.labels
        self.n_clusters_ = int(summary.scores["n_found"][index])
        self.alternatives_ = find_alternatives(summary.scores, index, len(self.labels_))
        self.results_ = {result.k: result for result in summary.results}
        labelings = {k: result.labels for k, result in self.results_.items()}
        self.results_.setdefault(self.n_clusters_, selected)
        self._model_source = fit_model_source(
            features, model_input, clusterer, labelings, selected.k, self.n_jobs
        )
        self._warn_of_weak_support(features, model_input, index)
        return self

    def _count_references(self, X: Any, job: ResamplingJob) -> int:
        count = self.n_references
        if len(job.ks) > 1 and job.ks[0] == 1:
            count = max(count, MIN_REFERENCES)
        if not count or (reason := explain_untestable_input(X, job.clusterer.metric)) is None:
            return count
        message = f"The test for clusters requires dense numeric features: {reason}"
        if self.n_references:
            raise ValueError(f"n_references={self.n_references} requests a test. {message}")
        warn_caller(f"K=1 cannot be selected, and p_value_ is NaN. {message}")
        return 0

    def _run_job(
        self,
        X: Any,
        job: ResamplingJob,
        reference_count: int,
        seed: int,
    ) -> ConsensusSummary:
        """Cluster the resamples of X and of the references; set their count and the p-value."""
        total = job.resample_count * (1 + reference_count)
        with Progress(total, "Resamples", self.progress) as progress:
            data = job.prepare(X, self.n_jobs)
            if self.tol is None:
                labels = run_resamples(data, job, self.n_jobs, progress)
            else:
                score = partial(compute_pair_scores, seed=seed, n_jobs=self.n_jobs)
                labels = resample_until_converged(data, job, score, self.tol, self.n_jobs, progress)
            summary = summarize_resamples(labels, data, job, seed, self.n_jobs)
            self.n_resamples_ = labels.shape[1]
            self.p_value_ = math.nan
            del labels, data
            if reference_count:
                seeds = job.resampler.seeds[: self.n_resamples_]
                job = job._replace(resampler=job.resampler._replace(seeds=seeds))
                columns, self.p_value_ = run_null_test(
                    X, summary, job, reference_count, seed, self.n_jobs, progress
                )
                summary.scores.update(columns)
        return summary

    def _select_k_index(self, summary: ConsensusSummary, *, is_tested: bool) -> int:
        ks, n_samples = summary.scores["k"].tolist(), len(summary.results[0].labels)
        if is_tested and ks[0] == 1 and not self.p_value_ <= SIGNIFICANCE_LEVEL:
            return 0
        index = select_k_index(summary.scores, self.criterion, n_samples, summary.is_compact)
        cluster_count = summary.scores["n_found"][index]
        return int(ks.index(cluster_count)) if cluster_count in ks else index

    def _warn_of_weak_support(self, features: Any, model_input: ModelInput, index: int) -> None:
        ks, k = self.scores_["k"], self.n_clusters_
        if 0 < index == len(ks) - 1 and k == ks[-1]:
            warn_caller(describe_top_of_range(k))
        names = model_input["feature_names"] if model_input["transformer"] is None else None
        for message in (
            describe_low_stability(k, self.scores_["stability"][index]),
            describe_dominant_column(features, model_input["metric"], names),
        ):
            if message:
                warn_caller(message)

    def _label_unsampled_rows(
        self,
        features: Any,
        model_input: ModelInput,
        summary: ConsensusSummary,
        clusterer: Clusterer,
    ) -> None:
        histogram, rows = summary.histogram, summary.unsampled_rows
        if len(rows):
            labelings = {result.k: result.labels for result in summary.results}
            source = fit_model_source(features, model_input, clusterer, labelings, 0, self.n_jobs)
            for k, labels in labelings.items():
                model = create_model(source, k, labels, uses_mean_distance=True)
                labels[rows] = model._predict_features(features[rows], self.n_jobs)
        if len(rows) or histogram.cosampled_count < histogram.visited_count:
            pair_count = math.comb(features.shape[0], 2)
            missing_fraction = 1 - histogram.cosampled_count / histogram.visited_count
            prefix = "About " if histogram.is_estimate else ""
            warn_caller(
                f"{prefix}{round(missing_fraction * pair_count):,} of {pair_count:,} pairs were "
                f"never drawn together and {len(rows):,} rows were never drawn. Those pairs are "
                "excluded from the scores, and those rows are labeled as by predict. "
                "Increase n_resamples."
            )

    @report_nonfinite_columns
    def predict(self, X: MatrixLike) -> NDArray[np.intp]:
        """Give each row one of the final clusters at the chosen K.

        That is the one with the nearest centroid for k-means, Ward and c-means, and otherwise
        the one whose members are nearest on average.

        Parameters
        ----------
        X : array-like of shape (n_new, n_features)
            Or distances to the training rows if ``metric="precomputed"``.

        Returns
        -------
        ndarray of shape (n_new,)
        """
        check_is_fitted(self, "labels_")
        clusterer = resolve_clusterer(self.clusterer, self.metric, sparse=is_sparse(X))
        source = self._model_source
        model = create_model(source, source["selected_k"], self.labels_, uses_mean_distance=True)
        if source["input"]["encoding"] is None:
            X = self._validate_input(X, clusterer, reset=False)
        return model.predict(X, n_jobs=self.n_jobs)

    def get_model(self, k: int | None = None) -> ClusterModel:
        """Return a predictor of the final clusters that holds none of the consensus.

        Parameters
        ----------
        k : int, optional
            A key of ``results_``. The default is the selected K.

        Returns
        -------
        ClusterModel
            With ``predict`` and ``transform``, which apply a pipeline's preprocessing. It holds
            centroids or medoids if the clusterer has them, and otherwise the training rows.
        """
        check_is_fitted(self, "labels_")
        labelings = {k: result.labels for k, result in self.results_.items()}
        return get_model(self._model_source, labelings, k)

    def __getstate__(self) -> dict[str, Any]:
        """Only arrays and Python values, which later releases can open."""
        state = dict(super().__getstate__())
        if "results_" in state:
            state["results_"] = {k: result.__getstate__() for k, result in self.results_.items()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_state(state))
        if "results_" in state:
            self.results_ = {
                k: ConsensusResult(**result_state) for k, result_state in state["results_"].items()
            }
