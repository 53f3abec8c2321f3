"""The paths that are linear in n, against the exact ones."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from fastclust import ConsensusClustering, select_k
from fastclust.metrics import silhouette_score

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")
CENTERS = [[0, 0], [4, 0], [2, 4], [80, 80]]


def fit(X, ks, **options):
    return ConsensusClustering(ks, n_resamples=30, random_state=0, **options).fit(X)


def test_estimates_agree_with_the_exact_path(monkeypatch):
    X, y = make_blobs([1500, 1000, 492, 8], centers=CENTERS, random_state=0)
    exact = fit(X, [4, 6])
    monkeypatch.setattr("fastclust.consensus._final_labels.MAX_LINKAGE_ROWS", 0)
    monkeypatch.setattr("fastclust.consensus._final_labels.MIN_LANDMARKS", 200)
    monkeypatch.setattr("fastclust.consensus._pairs.MAX_EXACT_HISTOGRAM_ROWS", 0)
    large = fit(X, [4, 6])
    for name in "pac", "sharpness", "area":
        error = large.scores_[f"{name}_error"]
        assert (abs(large.scores_[name] - exact.scores_[name]) < 4 * error).all()
        assert (error < 0.0005).all()
    result = large.results_[4]
    assert {"labels", "pac", "item_consensus"} <= set(result.estimated)
    assert adjusted_rand_score(exact.results_[4].labels, result.labels) > 0.99
    assert_array_equal(result.labels == result.labels[y == 3][0], y == 3)

    result = large.results_[6]
    M, labels = result.matrix(), result.labels
    members = labels[:, None] == np.arange(6)
    items = (M @ members - members) / (members.sum(axis=0) - members)
    misses = abs(result.item_consensus - items) > 2 * result.item_consensus_error + 1e-3
    assert misses.mean() < 0.1
    clusters = (items * members).sum(axis=0) / members.sum(axis=0)
    assert (
        abs(result.cluster_consensus - clusters) < 4 * result.cluster_consensus_error + 1e-12
    ).all()


def test_40_000_rows_need_no_matrix():
    X, y = make_blobs([20_000, 12_000, 7_980, 20], centers=np.multiply(CENTERS, 4), random_state=0)
    fit(X[:9000], 2)  # Compiles.
    tracemalloc.start()
    try:
        model = fit(X, [3, 4, 5], n_jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300e6
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("clusterer", ["average", "pam"])
def test_large_resamples_are_subsampled(blobs, clusterer, monkeypatch):
    monkeypatch.setattr("fastclust.cluster._distance_clusterer.MAX_EXACT_ROWS", 100)
    monkeypatch.setattr("fastclust.cluster._distance_clusterer.SUBSAMPLE_SIZE", 60)
    X, y = blobs
    D = np.linalg.norm(X[:, None] - X, axis=2)
    for data, metric in (X, "euclidean"), (D, "precomputed"):
        model = fit(data, 4, clusterer=clusterer, metric=metric)
        assert "runs" in model.results_[4].estimated
        assert_array_equal(model.results_[4].matrix(), y[:, None] == y)


@pytest.mark.parametrize("clusterer", ["average", "complete", "ward", "pam"])
@pytest.mark.parametrize("seed", range(3))
def test_subsample_keeps_small_distant_clusters(clusterer, seed, monkeypatch):
    monkeypatch.setattr("fastclust.cluster._distance_clusterer.MAX_EXACT_ROWS", 100)
    monkeypatch.setattr("fastclust.cluster._distance_clusterer.SUBSAMPLE_SIZE", 256)
    centers = [[0, 0], [2000, 0], [0, 2000], [-2000, 0]]
    X, y = make_blobs([5000, 5, 3, 1], centers=centers, random_state=seed)
    assert (
        adjusted_rand_score(y, select_k(X, 4, clusterer=clusterer, random_state=seed).labels) == 1
    )


@pytest.mark.parametrize("clusterer", ["kmeans", "average"])
def test_landmarks_and_silhouettes_keep_a_small_distant_cluster(clusterer, monkeypatch):
    monkeypatch.setattr("fastclust.cluster._distance_clusterer.MAX_EXACT_ROWS", 100)
    monkeypatch.setattr("fastclust.cluster._distance_clusterer.SUBSAMPLE_SIZE", 256)
    monkeypatch.setattr("fastclust.consensus._final_labels.MIN_LANDMARKS", 200)
    monkeypatch.setattr("fastclust.consensus._silhouettes.SILHOUETTE_ROWS", 200)
    X, y = make_blobs([4500, 5], centers=[[0, 0], [500, 0]], random_state=0)
    model = fit(X, [2, 3], clusterer=clusterer)
    assert adjusted_rand_score(y, model.results_[2].labels) == 1
    for row, result in enumerate(model.results_.values()):
        expected = silhouette_score(X, result.labels)
        assert model.scores_["silhouette"][row] == pytest.approx(expected, abs=0.04)


def test_estimated_silhouette_keeps_a_small_distant_cluster(monkeypatch):
    monkeypatch.setattr("fastclust.selection._scores.MAX_EXACT_SILHOUETTE_ROWS", 0)
    X, y = make_blobs([9000, 5], centers=[[0, 0], [500, 0]], random_state=0)
    assert adjusted_rand_score(y, select_k(X, range(2, 5), random_state=0).labels) == 1


@pytest.mark.parametrize("seed", range(3))
def test_default_subsample_of_20_000_rows_keeps_five_distant_rows(seed):
    X, y = make_blobs([20_000, 5], centers=[[0, 0], [100, 0]], random_state=seed)
    selection = select_k(X, 2, clusterer="average", random_state=seed)
    assert adjusted_rand_score(y, selection.labels) == 1
