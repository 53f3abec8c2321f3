import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from fastclust import select_k
from tests.reference.dbcv import compute_dbcv


def select_auto(X, n_clusters=range(2, 8), **options):
    return select_k(X, n_clusters, clusterer="auto", random_state=0, **options)


def make_crossing_lines():
    X, labels = np.random.default_rng(0).normal(0, [1, 0.04], (500, 2)), np.arange(500) % 2
    return np.where(labels[:, None], X, X[:, ::-1]), labels


def make_blobs_beside_ring():
    X, labels = make_blobs(500, centers=[[20, 0], [20, 4.2]], random_state=0)
    ring = 5 * make_circles((400, 0), noise=0.06, random_state=0)[0]
    return np.vstack([X, ring]), np.r_[labels, np.full(400, 2)]


@pytest.mark.parametrize(
    ("data", "family"),
    [
        (make_circles(500, noise=0.05, factor=0.5, random_state=0), "density"),
        (make_moons(400, noise=0.08, random_state=0), "density"),
        (make_crossing_lines(), "mixture"),
        (make_blobs(600, centers=[[0, 0], [4.5, 0], [0, 4.5]], random_state=0), "centroid"),
        (make_blobs(200, 300, centers=4, cluster_std=12, random_state=0), "centroid"),
    ],
    ids=["rings", "moons", "crossing", "touching", "wide"],
)
def test_family_and_k_follow_the_shape(data, family):
    X, expected = data
    result = select_auto(X)
    assert (result.family, result.n_clusters) == (family, expected.max() + 1)
    assert adjusted_rand_score(expected, result.labels) > 0.85
    assert result.confidence > 0.6
    assert result.notes[0].startswith(f"The {family} family won at K={result.n_clusters}")
    assert [labels.max() + 1 for labels in result.labelings.values()] == list(range(2, 8))
    assert_array_equal(result.labelings[result.n_clusters], result.labels)


def test_touching_gaussians_are_split_beside_another_shape():
    X, expected = make_blobs_beside_ring()
    assert adjusted_rand_score(expected, select_auto(X).labels) > 0.95


@pytest.mark.parametrize("feature_count", [2, 50])
@pytest.mark.parametrize("distribution", ["normal", "uniform"])
def test_structureless_data_has_weak_support(distribution, feature_count):
    X = getattr(np.random.default_rng(0), distribution)(size=(300, feature_count))
    result = select_auto(X)
    assert result.confidence < 0.3
    assert any("weak support" in note for note in result.notes)


def test_one_gaussian_is_one_cluster_if_the_range_allows():
    result = select_auto(np.random.default_rng(0).normal(0, [1, 3], (300, 2)), range(1, 5))
    assert (result.n_clusters, result.confidence) == (1, 0)


@pytest.mark.parametrize("shape", ["moons", "blobs"])
def test_large_data_keeps_a_small_distant_cluster(shape):
    if shape == "moons":
        X, labels = make_moons(20_000, noise=0.06, random_state=0)
    else:
        X, labels = make_blobs(20_000, centers=[[0, 0], [8, 0]], random_state=0)
    X[:5], labels[:5] = X[:5] / 10 + 100, 2
    result = select_auto(X, range(2, 5))
    assert adjusted_rand_score(labels, result.labels) > 0.999
    assert_array_equal(np.flatnonzero(result.labels == result.labels[0]), range(5))


@pytest.mark.parametrize("outlier", [1e6, 1e200])
def test_extreme_row_does_not_affect_other_rows(outlier):
    X, expected = make_moons(400, noise=0.05, random_state=0)
    labels = select_auto(np.vstack([X, [outlier, 0]])).labels
    assert adjusted_rand_score(expected, labels[:-1]) == 1


def test_result_is_independent_of_threads_units_and_container():
    X, _ = make_moons(300, noise=0.1, random_state=0)
    expected = select_auto(X, n_jobs=1)
    result = select_auto(pd.DataFrame(X), n_jobs=3)
    assert_array_equal(result.scores["valley"], expected.scores["valley"])
    assert_array_equal(select_auto(X * 2.0**-500).labels, expected.labels)


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (np.ones((30, 2)), [0] * 30),
        (np.eye(3, dtype=bool).repeat(20, axis=0), np.arange(3).repeat(20)),
        ([[0], [1], [40], [41]], [0, 0, 1, 1]),
        ([[0], [1]], [0, 1]),
    ],
)
def test_degenerate_data(X, expected):
    result = select_auto(X, None)
    assert_array_equal(result.labels, expected)
    assert result.n_clusters == max(expected) + 1


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (np.eye(9), {"metric": "cosine"}, ValueError, "metric='cosine'"),
        (np.eye(9), {"criterion": "gap"}, ValueError, "criterion='gap'"),
        (np.eye(200), {"n_clusters": 101}, ValueError, "n_clusters <= 100"),
        (np.eye(9) * np.nan, {}, ValueError, "NaN"),
        (sparse.eye_array(9), {}, TypeError, "dense"),
    ],
)
def test_unsupported_request_names_the_cause(X, options, error, message):
    with pytest.raises(error, match=message):
        select_auto(X, **options)


def test_model_predicts_curved_clusters():
    X, _ = make_circles(600, noise=0.04, factor=0.5, random_state=0)
    _, expected = data = make_circles(100, noise=0.04, factor=0.5, random_state=1)
    assert adjusted_rand_score(expected, select_auto(X).get_model().predict(data[0])) == 1


def test_dbcv_criterion_counts_rings():
    X, expected = make_circles(400, noise=0.03, factor=0.5, random_state=0)
    result = select_k(X, clusterer=AgglomerativeClustering(linkage="single"), criterion="dbcv")
    assert result.n_clusters == result.best["dbcv"] == 2
    assert result.scores["dbcv"][0] == pytest.approx(compute_dbcv(X, expected))
    assert (result.family, result.confidence) == (None, None)
