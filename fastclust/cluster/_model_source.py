"""The state from which a `ClusterModel` can be created at each K that was fitted."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypedDict

import numpy as np

from .._distances import get_metric_spec
from .._distances.encoding import Encoding, encode_samples
from .._distances.metric_specs import is_precomputed
from .._distances.preprocessing import normalize_rows
from .._distances.samples import fit_metric_options
from .._distances.sparse import normalize_sparse_rows
from .._typing import Array
from .._validation.arrays import as_floats, as_numeric, is_sparse
from .._validation.chunked import as_chunked_array
from .._validation.labels import as_partition
from ..kernels.consensus.label_bits import NOISE
from ..metrics._unsupervised.centroids import compute_moments
from ._base import Clusterer
from ._distances import compute_finite_distances, transform_to_ranks
from ._model import ClusterModel, ModelInput, create_averaging_matrix

_BLOCK_VALUES = 2**22
_MAX_MEDOID_CANDIDATES = 8192


class ModelSource(TypedDict):
    """A dict, for stable pickles."""

    input: ModelInput
    selected_k: int
    # By K: centroids, a mixture, or medoid indices if distances are precomputed.
    prototypes: dict[int, Any]
    training_rows: Any  # None unless some K has no prototypes and the metric needs rows.
    has_medoids: bool


def create_model_input(
    features: Any,
    clusterer: Clusterer,
    feature_names: Array | None,
    transformer: Any,
    encoding: Encoding | None,
) -> ModelInput:
    return ModelInput(
        feature_names=feature_names,
        feature_count=features.shape[1],
        transformer=transformer,
        encoding=encoding,
        metric=clusterer.metric,
        metric_options=clusterer.metric_options,
        takes_affinities=clusterer.takes_affinities,
    )


def fit_features(X: Any, clusterer: Clusterer, seed: int) -> tuple[Any, ModelInput]:
    """Return the numeric features that the clusterer's last step sees, and their definition."""
    transformer, X = clusterer.fit_transformer(X, seed)
    X, metric, encoding = encode_samples(X, clusterer.metric)
    features = as_numeric(X, accept_sparse=True)
    model_input = create_model_input(features, clusterer, None, transformer, encoding)
    model_input["metric"] = metric
    return features, model_input


def project_for_centroids(X: Any, metric: Any, n_jobs: int | None) -> Any:
    """The rows whose means are the centroids: of unit length under an angular metric."""
    spec = get_metric_spec(metric)
    if spec is None or not spec.is_angular:
        return X
    X = as_floats(X)
    if is_sparse(X):
        return normalize_sparse_rows(X, n_jobs)
    return normalize_rows(X, spec, "X", X.dtype, n_jobs)[0]


def _compute_cluster_means(X: Any, labelings: list[Array], n_jobs: int | None) -> list[Array]:
    """For each labeling, the means of its non-empty clusters, in label order."""
    if is_sparse(X):
        return [(create_averaging_matrix(labels) @ X).toarray() for labels in labelings]
    rows, means = as_chunked_array(X, n_jobs), []
    for labels in labelings:
        noise_label = NOISE if labels.min() == NOISE else None
        partition = as_partition(labels, len(labels), None, noise_label)
        moments = compute_moments(rows, partition, recenter=False)
        means.append(moments.anchors + moments.offsets)
    return means


def _find_medoid_indices(X: Array, labels: Array, model_input: ModelInput) -> Array:
    """Each cluster's member with the least sum of distances to the others."""
    metric, options = model_input["metric"], model_input["metric_options"]

    def sum_distances(candidates: Array, members: Array) -> Array:
        if is_precomputed(metric):
            D = X[np.ix_(candidates, members)]
        else:
            D = compute_finite_distances(X[candidates], X[members], metric, None, **options)
        return np.asarray(np.divide(D, len(members), dtype=np.float64).sum(axis=1))

    def rank_candidates(candidates: Array, members: Array) -> Array:
        step = max(1, _BLOCK_VALUES // len(members))
        blocks = (candidates[start : start + step] for start in range(0, len(candidates), step))
        sums = np.concatenate([sum_distances(block, members) for block in blocks])
        return np.asarray(candidates[sums.argsort(kind="stable")])

    medoids = []
    for label in np.unique(labels[labels != NOISE]):
        candidates = members = np.flatnonzero(labels == label)
        if len(members) > _MAX_MEDOID_CANDIDATES:  # A random sample of members selects a few.
            sample = np.random.default_rng(0).choice(members, _MAX_MEDOID_CANDIDATES // 8, False)
            candidates = rank_candidates(members, sample)[: len(sample)]
        medoids.append(rank_candidates(candidates, members)[0])
    return np.array(medoids, np.intp)


def fit_model_source(
    features: Any,
    model_input: ModelInput,
    clusterer: Clusterer,
    labelings: Mapping[int, Array],
    selected_k: int,
    n_jobs: int | None,
    prototypes: Mapping[int, Any] | None = None,
    *,
    allows_centroids: bool = True,
) -> ModelSource:
    """``prototypes`` are those that the clusterer itself returned.

    Without ``allows_centroids``, the model predicts by the nearest row, which fits any shape.
    """
    prototypes = dict(prototypes or {})
    missing_ks = [k for k in labelings if k not in prototypes]
    metric, training_rows = model_input["metric"], None
    if missing_ks and allows_centroids and clusterer.has_centroids:
        rows = project_for_centroids(features, metric, n_jobs)
        means = _compute_cluster_means(rows, [labelings[k] for k in missing_ks], n_jobs)
        prototypes |= zip(missing_ks, means, strict=True)
    elif is_precomputed(metric) and clusterer.has_medoids:
        for k in missing_ks:
            prototypes[k] = _find_medoid_indices(features, labelings[k], model_input)
    elif missing_ks and not is_precomputed(metric):
        training_rows = features.copy()
    return ModelSource(
        input=model_input,
        selected_k=selected_k,
        prototypes=prototypes,
        training_rows=training_rows,
        has_medoids=clusterer.has_medoids,
    )


def create_model(
    source: ModelSource, k: int, labels: Array, *, uses_mean_distance: bool = False
) -> ClusterModel:
    """Return the predictor of ``labels``, which shares arrays with ``source``.

    With ``uses_mean_distance``, the mean distance to members replaces medoids and neighbors.
    """
    model_input, rows = source["input"].copy(), source["training_rows"]
    metric, prototypes = model_input["metric"], source["prototypes"].get(k)
    classes = np.flatnonzero(np.bincount(labels + 1)[1:])
    if hasattr(prototypes, "predict_proba"):
        return ClusterModel(model_input, np.arange(k), _mixture=prototypes)
    if prototypes is not None and not is_precomputed(metric):
        if len(prototypes) != len(classes):  # An estimator's center may have no member.
            classes = np.arange(len(prototypes))
        return ClusterModel(model_input, classes, prototypes)
    if prototypes is not None and not uses_mean_distance:
        return ClusterModel(model_input, classes, _medoid_indices=prototypes)
    if rows is None and not is_precomputed(metric):
        raise ValueError(
            f"get_model(k={k}) requires centers that the saved object does not hold; it has "
            f"them for k={source['selected_k']} only. Refit it."
        )
    if rows is not None:
        options = fit_metric_options(rows, metric, model_input["metric_options"])
        model_input["metric_options"] = options
        if source["has_medoids"] and not uses_mean_distance:
            medoids = _find_medoid_indices(transform_to_ranks(rows, metric), labels, model_input)
            return ClusterModel(model_input, classes, rows[medoids])
    return ClusterModel(
        model_input,
        classes,
        _training_rows=rows,
        _training_labels=labels,
        _uses_mean_distance=uses_mean_distance,
    )


def get_model(source: ModelSource, labelings: Mapping[int, Array], k: int | None) -> ClusterModel:
    """Return an independent predictor at ``k``, or at the selected K if that is None."""
    if k is not None and k not in labelings:
        raise ValueError(f"k must be one of the fitted values {list(labelings)}; got k={k!r}.")
    if k is None or labelings[k] is labelings[source["selected_k"]]:
        k = source["selected_k"]
    return deepcopy(create_model(source, int(k), labelings[k]))
