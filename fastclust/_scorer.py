"""Clustering scores for scikit-learn's model selection."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ._distances.encoding import encode_samples
from ._distances.metric_specs import is_precomputed
from ._sklearn import MetadataRequest, MethodMetadataRequest
from ._validation.arrays import as_matrix, as_weights, find_finite_max_abs, is_sparse
from ._validation.chunked import as_chunked_array
from .cluster._sklearn import get_estimator_metric, split_pipeline
from .metrics._evaluate import read_label_column
from .metrics._score_specs import ScoreName, get_score_spec
from .metrics._search_score import compute_held_out_score, compute_search_score
from .metrics._silhouette.score import draw_sample_indices

# Relative to the largest distance; rounding leaves less on the diagonal of a square matrix.
_MAX_SELF_DISTANCE = 1e-3


def _predict_labels(clusterer: Any, X: Any, sample_weight: Any) -> Any:
    if hasattr(clusterer, "predict"):
        return clusterer.predict(X)
    weighted = sample_weight is not None and has_fit_parameter(clusterer, "sample_weight")
    return clone(clusterer).fit_predict(X, **({"sample_weight": sample_weight} if weighted else {}))


def _read_held_out_distances(clusterer: Any, X: Any) -> Any:
    """X as an array if it holds distances from test rows to the training rows, else None."""
    if not (is_precomputed(get_estimator_metric(clusterer)[0]) and hasattr(clusterer, "labels_")):
        return None
    X = as_matrix(X, accept_sparse=True)
    if X.shape[1] != len(clusterer.labels_):
        return None
    largest = find_finite_max_abs(X)
    if X.shape[0] == X.shape[1] and X.diagonal().max() <= _MAX_SELF_DISTANCE * largest:
        return None
    if is_sparse(X):
        raise ValueError(
            "With metric='precomputed', the distances from test rows to training rows must be "
            f"a dense array; got a sparse matrix of shape {X.shape}."
        )
    return X


@dataclass(eq=False)
class ClusterScorer:
    name: ScoreName
    options: dict[str, Any]
    # The class attribute is the value for scorers pickled without this field.
    score_requests: dict[str, bool | str | None] | None = None

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        requires = get_score_spec(self.name).requires
        transformers, clusterer = split_pipeline(estimator)
        if transformers is not None:
            X = transformers.transform(X)
        options = self._resolve_options(clusterer)
        sample_size = options.pop("sample_size", None)
        random_state = options.pop("random_state", None)
        distances = _read_held_out_distances(clusterer, X)
        if distances is None or hasattr(clusterer, "predict"):
            labels = _predict_labels(clusterer, X, sample_weight)
        else:
            labels = clusterer.labels_[distances.argmin(axis=1)]
        is_held_out = distances is not None and requires == "distances"
        if sample_size is not None:
            rows = draw_sample_indices(len(labels), sample_size, random_state)
            weights = as_weights(sample_weight, len(labels))
            sample_weight = None if weights is None else weights[rows]
            if requires == "labels_true":
                y = None if y is None else np.asarray(read_label_column(y))[rows]
            elif is_held_out:
                distances = distances[rows]
            else:
                if requires == "distances" and "metric" in options:
                    X, options["metric"], _ = encode_samples(X, options["metric"])
                is_square = is_precomputed(options.get("metric"))
                X = as_chunked_array(X).array[np.ix_(rows, rows) if is_square else rows]
            labels = np.asarray(labels)[rows]
        if is_held_out:
            noise_label = options.get("noise_label")
            return compute_held_out_score(
                self.name, distances, labels, clusterer.labels_, sample_weight, noise_label
            )
        return compute_search_score(
            self.name, X, labels, labels_true=y, sample_weight=sample_weight, **options
        )

    def _resolve_options(self, clusterer: Any) -> dict[str, Any]:
        """The scorer's options, with the clusterer's own metric unless they name one."""
        requires = get_score_spec(self.name).requires
        if requires == "labels_true" or "metric" in self.options:
            return dict(self.options)
        if str(getattr(clusterer, "affinity", "")).startswith("precomputed"):
            raise ValueError(
                f"The score {self.name!r} needs features or distances, but "
                f"affinity={clusterer.affinity!r} takes similarities. Use a label score."
            )
        metric, metric_options = get_estimator_metric(clusterer)
        if requires == "distances" or is_precomputed(metric):
            return {"metric": metric} | metric_options | self.options
        return dict(self.options)

    def _accept_sample_weight(self) -> bool:
        """scikit-learn calls this on each scorer of a dict when metadata routing is off."""
        return True

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Request ``sample_weight`` from a router, as scikit-learn's scorers do."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled. You can "
                "enable it using sklearn.set_config(enable_metadata_routing=True)."
            )
        MetadataRequest(owner=self).score.add_request(param="sample_weight", alias=sample_weight)
        self.score_requests = {"sample_weight": sample_weight}
        return self

    def get_metadata_routing(self) -> Any:
        """The request for ``sample_weight``, which is automatic unless it was set."""
        request = MetadataRequest(owner=self)
        if self.score_requests is None:
            request.score = MethodMetadataRequest(self, "score", {"sample_weight": None})
            request.score.add_auto_request("sample_weight")
        else:
            request.score.add_request(
                param="sample_weight", alias=self.score_requests["sample_weight"]
            )
        return request


def cluster_scorer(name: ScoreName = "silhouette", **options: Any) -> ClusterScorer:
    """A ``scoring`` argument for ``GridSearchCV`` or ``cross_validate``. Higher is better.

    It scores the rows as the last step of a pipeline sees them. Their labels come from
    ``predict``; a clusterer that has none is fitted again to the rows being scored. Test
    rows of a precomputed matrix are scored against the training rows' clusters.

    Parameters
    ----------
    name : str, default="silhouette"
        Any score of `evaluate`. "davies_bouldin" and "inertia" are negated. Label scores
        compare with ``y``. A labeling for which the score is undefined gets NaN.
    **options
        For `evaluate`, such as ``noise_label`` or ``metric``. The silhouette and the Dunn
        index use the clusterer's own ``metric`` by default. With ``noise_label``, a noise row has
        silhouette 0 and is a singleton in label scores; other scores are scaled by the fraction
        of included rows. ``sample_size`` and ``random_state`` are as in `silhouette_score`.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from fastclust import cluster_scorer
    >>> X = [[0], [1], [4], [5]]
    >>> cluster_scorer("davies_bouldin")(KMeans(2, random_state=0).fit(X), X)
    -0.25
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be the name of one score. Got {name!r} instead.")
    get_score_spec(name)
    return ClusterScorer(name, options)
