"""`AgglomerativeClustering`: scikit-learn's estimator on the linkage kernels."""

import heapq
import inspect
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from joblib import Memory
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import sparray, spmatrix
from sklearn.cluster import AgglomerativeClustering as SklearnAgglomerativeClustering
from sklearn.neighbors import VALID_METRICS as NEIGHBOR_METRICS
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_memory, validate_data

from .._config import check_setting
from .._distances import create_pairwise_distances
from .._distances.encoding import encode_samples
from .._distances.external import ScipyDistances
from .._distances.metric_specs import SPECS_BY_NAME, allows_nan, is_precomputed
from .._sklearn import VALID_METRICS, StrOptions, check_estimator_parameters
from .._typing import Array, MetricName
from .._validation.arrays import as_floats, as_numeric
from .._validation.conversion import report_nonfinite_columns
from ..kernels.cluster.linkage import find_cluster_roots
from ..kernels.cluster.spanning_tree import create_linkage_matrix
from ._base import Clusterer
from ._dendrogram import (
    Linkage,
    build_dendrogram,
    build_precomputed_dendrogram,
    build_ward_dendrogram,
    check_linkage_memory,
)
from ._sklearn import SklearnClusterer, configure_estimator

type Metric = MetricName | Callable[..., ArrayLike]
type Connectivity = ArrayLike | sparray | spmatrix


def _takes_two_samples(function: Callable[..., Any]) -> bool:
    """Whether a callable metric cannot be called as scikit-learn calls it, with X alone."""
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    except ValueError:  # A compiled function may have no signature.
        pass
    return False


def _compute_linkage_matrix(
    X: Array, metric: Metric, linkage: Linkage, n_jobs: int | None
) -> Array:
    check_linkage_memory(len(X), linkage)
    if is_precomputed(metric):
        return build_precomputed_dendrogram(X, linkage)
    if callable(metric) and not _takes_two_samples(metric):
        return build_precomputed_dendrogram(np.asarray(metric(X)), linkage)
    if metric == "cosine" and not X.any(axis=1).all():
        raise ValueError("Cosine affinity cannot be used when X contains zero vectors")
    samples = X != 0 if metric == "jaccard" else as_floats(X, np.float64, n_jobs)
    if linkage == "ward":
        return build_ward_dendrogram(samples, n_jobs)
    distances = create_pairwise_distances(samples, None, metric, {}, n_jobs) or ScipyDistances(
        X, metric, dtype=samples.dtype
    )
    return build_dendrogram(distances, linkage, n_jobs)


def _cut_dendrogram(children: Array, cluster_count: int) -> Array:
    """Return labels numbered as scikit-learn's are: by position in a heap of the top nodes."""
    sample_count, root = len(children) + 1, 2 * len(children)
    parents, roots = np.full(root + 1, root + 1), np.empty(root + 1, np.intp)
    parents[children] = np.arange(sample_count, root + 1)[:, None]
    find_cluster_roots(parents, root + 1 - parents, cluster_count, roots)
    heap = [-root]
    for first, second in children[::-1][: cluster_count - 1].tolist():
        heapq.heappush(heap, -first)
        heapq.heappushpop(heap, -second)
    root_labels = np.empty(root + 1, np.intp)
    root_labels[np.negative(heap)] = np.arange(cluster_count)
    return root_labels[roots[:sample_count]]


class _DendrogramClusterer(SklearnClusterer):
    """Builds one tree for all values of K."""

    def _fit_each_k(
        self, X: Any, ks: Sequence[int | None], seed: int
    ) -> Iterator[tuple[Array, Any]]:
        if ks:
            estimator = configure_estimator(self.estimator, ks[-1], None).fit(X)
            yield from ((_cut_dendrogram(estimator.children_, k or 1), None) for k in ks)


class AgglomerativeClustering(SklearnAgglomerativeClustering):  # type: ignore[misc]
    """Exact hierarchical clustering, as a drop-in for scikit-learn's estimator.

    Ward and single linkage need O(n) memory. Average and complete linkage need up to
    ``4 * n**2`` bytes, and raise MemoryError at once if that cannot fit.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. None if ``distance_threshold`` is set.
    metric : str or callable
        A metric of `pairwise_distances`, or "precomputed". Ward's linkage requires "euclidean".
        A callable takes X and returns the distance matrix or, if it requires two arguments,
        takes two samples and returns their distance.
    memory : str or joblib.Memory, optional
        A cache for the tree.
    connectivity : array-like, sparse matrix or callable, optional
        The graph of samples that may be merged. If it is given, scikit-learn builds the tree.
    compute_full_tree : "auto" or bool
        Whether to continue past ``n_clusters``. Without ``connectivity`` the tree is always full.
    linkage : {"ward", "complete", "average", "single"}
        The distance between clusters.
    distance_threshold : float, optional
        Clusters at this distance or more are not merged.
    compute_distances : bool
        Whether to set ``distances_`` when there is no ``distance_threshold``.
    n_jobs : int, optional
        Threads. The default is the ``n_jobs`` setting, else all available cores.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    n_leaves_ : int
    n_connected_components_ : int
    children_ : ndarray of shape (n_samples - 1, 2)
        The nodes that each merge joins. Merge i creates node ``n_samples + i``.
    distances_ : ndarray of shape (n_samples - 1,)
        The height of each merge. Set only with ``compute_distances`` or ``distance_threshold``.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The tree, for the functions of ``scipy.cluster.hierarchy``.

    Examples
    --------
    >>> from fastclust import AgglomerativeClustering
    >>> model = AgglomerativeClustering(linkage="single").fit([[0], [1], [5], [7]])
    >>> model.labels_
    array([1, 1, 0, 0])
    >>> model.linkage_matrix_
    array([[0., 1., 1., 2.],
           [2., 3., 2., 2.],
           [4., 5., 4., 4.]])
    """

    n_clusters: int | None
    metric: Metric
    linkage: Linkage
    distance_threshold: float | None

    labels_: NDArray[np.intp]
    n_clusters_: int
    n_leaves_: int
    n_connected_components_: int
    children_: NDArray[np.intp]
    distances_: NDArray[np.float64]
    linkage_matrix_: NDArray[np.float64]

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SklearnAgglomerativeClustering._parameter_constraints,
        "metric": [
            StrOptions({*VALID_METRICS, *SPECS_BY_NAME, "precomputed"}),
            callable,
        ],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Metric = "euclidean",
        memory: str | Memory | None = None,
        connectivity: Connectivity | Callable[[Array], Connectivity] | None = None,
        compute_full_tree: Literal["auto"] | bool = "auto",
        linkage: Linkage = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_clusters,
            metric=metric,
            memory=memory,
            connectivity=connectivity,
            compute_full_tree=compute_full_tree,
            linkage=linkage,
            distance_threshold=distance_threshold,
            compute_distances=compute_distances,
        )
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = allows_nan(self.metric)
        return tags

    def _get_clusterer(self) -> Clusterer | None:
        if self.connectivity is not None or self.distance_threshold is not None:
            return None
        return _DendrogramClusterer(self)

    def _check_parameter_combination(self, sample_count: int) -> None:
        """Raise scikit-learn's errors, before the tree is built."""
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, "
                "and the other needs to be None."
            )
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        if self.linkage == "ward" and self.metric not in ("euclidean", "l2"):
            raise ValueError(
                f"{self.metric} was provided as metric. Ward can only "
                "work with euclidean distances (i.e. 'euclidean' and 'l2')."
            )
        if self.n_clusters is not None and self.n_clusters > sample_count:
            raise ValueError(
                "Cannot extract more clusters than samples: "
                f"{self.n_clusters} clusters were given for a tree with {sample_count} leaves."
            )

    def _fit_connected(self, X: Array) -> Array:
        """Let scikit-learn set the labels, and return the linkage matrix."""
        parameters = self.get_params(deep=False) | {"compute_distances": True}
        del parameters["n_jobs"]
        model = SklearnAgglomerativeClustering(**parameters).fit(X)
        self.labels_, self.n_clusters_ = model.labels_, model.n_clusters_
        self.children_ = model.children_
        self.n_connected_components_ = model.n_connected_components_
        first, second = np.reshape(model.children_, (-1, 2)).T
        return create_linkage_matrix(first, second, model.distances_[: len(first)], len(X))

    def _fit_unconnected(self, X: Array, metric: Metric) -> Array:
        """Set the labels, and return the linkage matrix."""
        compute_matrix: Callable[..., Array] = _compute_linkage_matrix
        if self.memory is not None:
            compute_matrix = check_memory(self.memory).cache(compute_matrix)
        matrix = np.array(compute_matrix(X, metric, self.linkage, self.n_jobs))
        self.children_ = matrix[:, :2].astype(np.intp)
        # scikit-learn's own spanning tree code, which takes these metrics, leaves pairs unsorted.
        if self.linkage != "single" or self.metric not in NEIGHBOR_METRICS["ball_tree"]:
            self.children_.sort(axis=1)
        self.n_clusters_ = self.n_clusters or (
            int(np.count_nonzero(matrix[:, 2] >= self.distance_threshold)) + 1
        )
        self.labels_ = _cut_dendrogram(self.children_, int(self.n_clusters_))
        self.n_connected_components_ = 1
        return matrix

    @report_nonfinite_columns
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Build the tree of X, or of the distance matrix X, and cut it. ``y`` is ignored."""
        check_estimator_parameters(self)
        check_setting("n_jobs", self.n_jobs)
        encoded, metric, _ = encode_samples(X, self.metric)
        samples = as_numeric(encoded)
        validate_data(self, X if hasattr(X, "columns") else samples, skip_check_array=True)
        samples = check_array(
            samples,
            ensure_min_samples=2,
            ensure_all_finite="allow-nan" if allows_nan(metric) else True,
            estimator=self,
            input_name="X",
        )
        self._check_parameter_combination(len(samples))
        if self.connectivity is None:
            self.linkage_matrix_ = self._fit_unconnected(samples, metric)
        else:
            self.linkage_matrix_ = self._fit_connected(samples)
        self.linkage_matrix_[:, :2].sort(axis=1)
        self.n_leaves_ = len(samples)
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = self.linkage_matrix_[:, 2].copy()
        return self
