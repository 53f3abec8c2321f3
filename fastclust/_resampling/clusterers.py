"""The table of built-in clusterers."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Protocol

from sklearn.utils import get_tags

from .._distances.encoding import Encoding, encode_samples
from .._sklearn import HasMethods, StrOptions
from .._validation.arrays import is_sparse
from ..cluster._base import Clusterer, ClustererProvider, Metric
from ..cluster._kmeans_clusterer import KMeansClusterer
from ..cluster._kmedoids_clusterer import KMedoidsClusterer
from ..cluster._linkage_clusterer import LinkageClusterer, WardClusterer
from ..cluster._sklearn import SklearnClusterer
from ..fuzzy._clusterer import CMeansClusterer

# Each value is called with ``metric`` and ``n_init``.
CLUSTERERS: dict[str, Callable[[Metric, int], Clusterer]] = {
    "kmeans": KMeansClusterer,
    "ward": WardClusterer,
    "average": partial(LinkageClusterer, method="average"),
    "complete": partial(LinkageClusterer, method="complete"),
    "pam": KMedoidsClusterer,
    "fcm": CMeansClusterer,
    "rfcm": partial(CMeansClusterer, is_rough=True),
}
type ClustererName = Literal["kmeans", "ward", "average", "complete", "pam", "fcm", "rfcm"]


class ClusteringEstimator(Protocol):
    """A scikit-learn clusterer or pipeline."""

    def get_params(self, deep: bool = ...) -> dict[str, Any]: ...

    def fit_predict(self, X: Any, /) -> Any: ...


type ClustererLike = ClustererName | ClusteringEstimator

CLUSTERER_CONSTRAINTS = [StrOptions(set(CLUSTERERS)), HasMethods(["get_params", "fit_predict"])]


def resolve_clusterer(
    clusterer: Any, metric: Metric = "euclidean", n_init: int = 1, *, sparse: bool = False
) -> Clusterer:
    """Return the `Clusterer` for a built-in name or a scikit-learn estimator."""
    if isinstance(clusterer, str):
        resolved = CLUSTERERS[clusterer](metric, int(n_init))
        return resolved.adapt_to_sparse() if sparse else resolved
    adapter = SklearnClusterer(clusterer, metric)
    # Our own estimators may have a faster equivalent, which shares work between values of K.
    estimator = adapter.estimator
    equivalent = estimator._get_clusterer() if isinstance(estimator, ClustererProvider) else None
    if sparse and equivalent is not None:
        equivalent = equivalent.adapt_to_sparse()
    if equivalent is None or (sparse and not equivalent.accepts_sparse):
        return adapter
    return equivalent


def takes_sparse_input(clusterer: Any, metric: Metric) -> bool:
    """scikit-learn's ``sparse`` tag. Invalid arguments give False; fit reports them."""
    if hasattr(clusterer, "__sklearn_tags__"):
        return bool(get_tags(clusterer).input_tags.sparse)
    if not isinstance(clusterer, str) or clusterer not in CLUSTERERS:
        return False
    try:
        return resolve_clusterer(clusterer, metric, sparse=True).accepts_sparse
    except TypeError, ValueError:
        return False


def resolve_input(
    X: Any, clusterer: Any, metric: Metric, n_init: int
) -> tuple[Any, Clusterer, Encoding | None]:
    """Return X, encoded if the metric reads mixed tables, its `Clusterer` and the encoding."""
    resolved = resolve_clusterer(clusterer, metric, n_init, sparse=is_sparse(X))
    if resolved.accepts_any_input:
        return X, resolved, None
    X, encoded_metric, encoding = encode_samples(X, resolved.metric)
    if encoding is not None:
        resolved = resolve_clusterer(clusterer, encoded_metric, n_init)
    return X, resolved, encoding
