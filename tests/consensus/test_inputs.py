"""Unusual but valid input, and requests that must fail at once."""

import itertools
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, OPTICS, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import radius_neighbors_graph

from fastclust import ConsensusClustering, config_context, select_k
from fastclust.consensus import consensus_matrix

X, Y = make_blobs(90, centers=10 * np.eye(3, 6), random_state=0)


def fit_consensus(data, n_clusters=3, n_resamples=20, **options):
    model = ConsensusClustering(n_clusters, n_resamples=n_resamples, random_state=0, **options)
    return model.fit(data)


def assign_by_mean_distance(D, labels):
    return np.argmin([D[:, labels == c].mean(axis=1) for c in range(labels.max() + 1)], axis=0)


@pytest.mark.parametrize(
    "clusterer",
    [
        OPTICS(p=1, cluster_method="dbscan", eps=9),
        OPTICS(metric_params={"p": 1}, cluster_method="dbscan", eps=9),
        DBSCAN(9, metric="minkowski", p=1),
    ],
    ids=["optics", "optics metric_params", "dbscan"],
)
@pytest.mark.filterwarnings("ignore:Parameter p is found in metric_params")
def test_predict_uses_the_clusterers_metric_options(clusterer):
    model = pickle.loads(pickle.dumps(fit_consensus(X, None, 12, clusterer=clusterer)))
    queries = np.random.default_rng(0).uniform(-5, 15, (300, 6))
    expected = assign_by_mean_distance(cdist(queries, X, "cityblock"), model.labels_)
    assert (expected != assign_by_mean_distance(cdist(queries, X), model.labels_)).any()
    assert_array_equal(model.predict(queries), expected)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_fitted_metrics_use_the_training_rows(metric):
    data = X * [1, 100, 1, 1, 0.01, 1]
    model = fit_consensus(data, clusterer="pam", metric=metric)
    options = {"V": data.var(0, ddof=1)}
    if metric == "mahalanobis":
        options = {"VI": np.linalg.inv(np.cov(data.T))}
    expected = assign_by_mean_distance(cdist(data[:20] + 1, data, metric, **options), model.labels_)
    assert_array_equal(model.predict(data[:20] + 1), expected)
    with config_context(working_memory=0.01):
        bounded = fit_consensus(data, clusterer="pam", metric=metric)
    assert_array_equal(bounded.results_[3].matrix(), model.results_[3].matrix())


def test_sparse_graph_labels_a_row_never_drawn():
    graph = radius_neighbors_graph(X, 5, mode="distance")
    clusterer = DBSCAN(5, metric="precomputed")
    with pytest.warns(UserWarning, match="1 rows were never drawn"):
        model = fit_consensus(graph, None, clusterer=clusterer, resamples=[np.arange(1, 90)])
    assert adjusted_rand_score(Y, model.labels_) == 1
    assert_array_equal(model.predict(graph), model.labels_)
    assert_array_equal(model.predict(sparse.csr_array((1, 90))), [-1])


@pytest.mark.parametrize("clusterer", ["kmeans", "ward", "average", "pam"])
@pytest.mark.parametrize("distinct_count", [1, 2])
def test_duplicate_rows_are_not_split(clusterer, distinct_count):
    data = np.repeat(X[:distinct_count], 50, axis=0)
    for n_clusters in None, 5:
        model = fit_consensus(data, n_clusters, clusterer=clusterer)
        assert model.n_clusters_ == len(set(model.labels_)) == distinct_count
        assert_array_equal(model.results_[model.n_clusters_].labels, model.labels_)
        assert_array_equal(model.get_model(model.n_clusters_).predict(data), model.labels_)
        selection = select_k(data, n_clusters, clusterer=clusterer, random_state=0)
        assert_array_equal(selection.labelings[selection.n_clusters], selection.labels)
        assert_array_equal(selection.get_model().predict(data), selection.labels)


@pytest.mark.parametrize(
    "n_clusters", [range(2, 10**8), range(10**12, 1, -1), itertools.count(2)], ids=repr
)
def test_huge_ranges_of_k_raise(n_clusters):
    for function in select_k, fit_consensus:
        with pytest.raises(ValueError, match=r"Cannot find .*n_samples=90"):
            function(X, n_clusters)


def test_huge_resample_counts_raise():
    with pytest.raises(ValueError, match="n_resamples"):
        fit_consensus(X, n_resamples=10**8)
    with pytest.raises(MemoryError, match="n_resamples"):
        fit_consensus(np.zeros((10**6, 1)), None, n_resamples=10**6)


def test_sparse_int64_indices_are_accepted():
    data = sparse.csr_array((X.ravel(), tuple(np.indices(X.shape).reshape(2, -1))))
    assert adjusted_rand_score(Y, select_k(data, [2, 3, 4], random_state=0).labels) == 1
    assert adjusted_rand_score(Y, fit_consensus(data, clusterer=KMeans()).labels_) == 1
    assert data.indices.dtype == np.int64


@pytest.mark.parametrize(
    ("clusterer", "metric"),
    [
        ("average", "correlation"),
        ("pam", "spearman"),
        (AgglomerativeClustering(linkage="average"), "correlation"),
    ],
    ids=["average", "pam", "estimator"],
)
def test_a_row_may_be_constant_in_a_feature_subset(clusterer, metric):
    data = np.repeat(X[:, :3], 4, axis=1) + np.random.default_rng(0).normal(size=(90, 12))
    data[0] = np.arange(12) == 4 * Y[0]
    model = fit_consensus(data, 3, 40, clusterer=clusterer, metric=metric, feature_subsample=0.7)
    assert adjusted_rand_score(Y, model.labels_) == 1


def test_rounded_cosine_distances_are_accepted():
    D, options = 1 - cosine_similarity(X), {"clusterer": "average", "metric": "precomputed"}
    assert D.min() < 0
    assert adjusted_rand_score(Y, fit_consensus(D, **options).labels_) == 1
    assert adjusted_rand_score(Y, select_k(D, **options).labels) == 1


@pytest.mark.parametrize(
    "labelings",
    [
        np.ma.array([[0, 0, 1], [0, 1, 1]], mask=[[0, 0, 0], [0, 1, 0]]),
        [np.array([0, 0, 1]), np.ma.array([0, 1, 1], mask=[0, 1, 0])],
        [[0, 0, 1], [0, pd.NA, 1]],
        [["a", "a", "b"], ["a", None, "b"]],
        pd.DataFrame([[0, 0, 1], [0, None, 1]], dtype="Int64"),
    ],
)
def test_missing_labels_raise_unless_unsampled(labelings):
    with pytest.raises(ValueError, match=r"missing label: .* at \[1, 1\]"):
        consensus_matrix(labelings)
    matrix = consensus_matrix(labelings, drawn=[[1, 1, 1], [1, 0, 1]])
    assert_array_equal(matrix, [[1, 1, 0], [1, 1, 0], [0, 0, 1]])


def test_multiprocessing_backend_gives_the_same_result(monkeypatch):
    options = {"clusterer": AgglomerativeClustering(), "n_jobs": 2}
    expected = fit_consensus(X, 4, **options).results_[4].matrix()
    monkeypatch.setattr("fastclust._resampling.local._MIN_JOBLIB_SECONDS", 0)
    with joblib.parallel_config(backend="multiprocessing"):
        assert_array_equal(fit_consensus(X, 4, **options).results_[4].matrix(), expected)
