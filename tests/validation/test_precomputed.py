import dask.array as da
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import fastclust as fc
from fastclust._validation.precomputed import check_distance_matrix

SCORES = fc.silhouette_score, fc.dunn_score, fc.evaluate, fc.silhouette_estimate


def make_incomplete_matrices(X):
    D = cdist(X, X)
    yield np.triu(D)
    yield np.tril(D)
    for neighbor_count in {1, max(1, len(X) // 20), len(X) // 2}:
        graph = kneighbors_graph(X, neighbor_count, mode="distance").toarray()
        yield graph
        yield np.maximum(graph, graph.T)
    yield radius_neighbors_graph(X, np.quantile(D, 0.5), mode="distance").toarray()


@pytest.mark.parametrize("row_count", [4, 9, 40, 500])
@pytest.mark.parametrize("feature_count", [1, 30])
def test_triangular_matrices_and_densified_graphs_are_refused(row_count, feature_count):
    X, labels = make_blobs(row_count, feature_count, centers=2, random_state=row_count)
    for D in make_incomplete_matrices(X):
        for score in SCORES:
            with pytest.raises(ValueError, match="distances are missing"):
                score(D, labels, metric="precomputed")
        with pytest.raises(ValueError, match="distances are missing"):
            check_distance_matrix(D)
    with pytest.raises(ValueError, match="distances are missing"):
        fc.silhouette_score(da.from_array(D, 100), labels, metric="precomputed")


@pytest.mark.parametrize("seed", range(5))
def test_dissimilarities_with_true_zeros_are_accepted(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=150)
    runs = np.where(rng.random((20, 150)) < 0.02, rng.integers(3, size=(20, 150)), labels)
    points = labels[:, None] + 0.2 * rng.normal(size=(150, 2))
    for D in (
        1 - fc.consensus.consensus_matrix(runs),
        cdist(labels[:, None], labels[:, None]),
        np.floor(cdist(points, points)),
        cdist(points, points) * rng.uniform(1, 2, (150, 150)),
    ):
        expected = metrics.silhouette_score(D, labels, metric="precomputed")
        assert fc.silhouette_score(D, labels, metric="precomputed") == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_errors_below_zero_are_accepted(dtype):
    X, labels = make_blobs(60, 7, random_state=0)
    X, labels = np.vstack([X, X]).astype(dtype), np.tile(labels, 2)
    D = 1 - metrics.pairwise.cosine_similarity(X)
    assert D.min() < 0
    expected = metrics.silhouette_score(X, labels, metric="cosine")
    for matrix in D, da.from_array(D, 50):
        score = fc.silhouette_score(matrix, labels, metric="precomputed")
        assert score == pytest.approx(expected, rel=1e-5)
    assert check_distance_matrix(D) is D


PRECOMPUTED_FUNCTIONS = {
    "dunn": lambda D, labels: fc.dunn_score(D, labels, metric="precomputed"),
    "evaluate": lambda D, labels: fc.evaluate(D, labels, metric="precomputed")["silhouette"],
    "estimate": lambda D, labels: fc.silhouette_estimate(D, labels, metric="precomputed")[0],
    "kmedoids": lambda D, _: fc.KMedoids(3, metric="precomputed", random_state=0).fit_predict(D),
    "stability": lambda D, labels: (
        fc.assess_stability(
            D, labels, "average", metric="precomputed", n_resamples=5, random_state=0
        ).cluster_stability
    ),
}


@pytest.mark.parametrize("function", PRECOMPUTED_FUNCTIONS.values(), ids=PRECOMPUTED_FUNCTIONS)
def test_each_function_accepts_rounding_errors_and_refuses_a_triangle(function):
    X, labels = make_blobs(60, 7, random_state=0)
    D = 1 - metrics.pairwise.cosine_similarity(X)
    assert D.min() < 0
    expected = function(metrics.pairwise.cosine_distances(X), labels)
    np.testing.assert_allclose(function(D, labels), expected, rtol=1e-10)
    with pytest.raises(ValueError, match="distances are missing"):
        function(np.triu(D), labels)
