import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_circles

from fastclust import cluster_scorer, dbcv_score, evaluate
from fastclust.metrics._unsupervised import dbcv
from tests.reference.dbcv import compute_dbcv, compute_validities


def assert_matches_reference(X, labels):
    validities = dbcv_score(X, labels, per_cluster=True)
    expected = list(compute_validities(X, labels).values())
    assert_allclose(validities[~np.isnan(validities)], expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("feature_count", [1, 2, 7, 16, 1000])
@pytest.mark.parametrize("cluster_std", [0.5, 6])
def test_blobs_match_reference(feature_count, cluster_std):
    X, labels = make_blobs(150, feature_count, centers=4, cluster_std=cluster_std, random_state=0)
    assert_matches_reference(X, labels)


def test_concentric_clusters_match_reference():
    assert_matches_reference(*make_circles(300, noise=0.04, factor=0.5, random_state=0))


@pytest.mark.parametrize("seed", range(20))
def test_small_clusters_duplicates_and_noise_match_reference(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-1, 12, 50)
    X = rng.normal(size=(50, 3)) + rng.normal(0, seed / 4, (13, 3))[labels]
    X[:10], labels[:5] = X[10:20], labels[10:15]
    assert_matches_reference(X, labels)
    assert dbcv_score(X, labels) == pytest.approx(compute_dbcv(X, labels), abs=1e-11)


def test_singletons_count_as_noise():
    X = [[0], [1], [5], [7], [40]]
    assert dbcv_score(X, [0, 0, 1, 1, 2]) == dbcv_score(X, [0, 0, 1, 1, -1]) == pytest.approx(0.675)
    assert_allclose(dbcv_score(X, list("ccaab"), per_cluster=True), [3 / 4, np.nan, 15 / 16])


def test_clusters_of_identical_rows():
    assert dbcv_score([[0], [0], [0], [3], [3]], [0, 0, 0, 1, 1]) == 1
    assert dbcv_score(np.ones((4, 2)), [0, 0, 1, 1]) == 0


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_score_is_scale_invariant(scale):
    X, labels = make_blobs(100, 5, random_state=0)
    assert dbcv_score(X * scale, labels) == dbcv_score(X, labels)


def test_extreme_cluster_does_not_affect_other_validities():
    X, labels = make_blobs(100, 2, random_state=1)
    extended = np.vstack([X, [[1e200, 0], [2e200, 0]]]), np.r_[labels, 3, 3]
    expected = dbcv_score(X, labels, per_cluster=True)
    assert_allclose(dbcv_score(*extended, per_cluster=True)[:3], expected, rtol=1e-12)


def test_result_is_independent_of_threads_and_blocks(monkeypatch):
    X, labels = make_blobs(3000, 4, centers=3, cluster_std=3, random_state=0)
    expected = dbcv_score(X, labels, per_cluster=True, n_jobs=1)
    monkeypatch.setattr(dbcv, "_MAX_SEPARATION_TERMS", 1)
    assert_array_equal(dbcv_score(X, labels, per_cluster=True, n_jobs=3), expected)


def test_frames_and_float32_match_arrays():
    X, labels = make_blobs(100, 3, random_state=0)
    X, names = X.astype(np.float32), np.array(["a", "b", "noise"])[labels]
    expected = dbcv_score(X.astype(np.float64), labels, noise_label=2)
    assert dbcv_score(pd.DataFrame(X), pd.Categorical(names), noise_label="noise") == expected


def test_memory_is_linear():
    X, labels = make_blobs(8000, 4, centers=2, random_state=0)
    dbcv_score(X[:100], labels[:100])
    tracemalloc.start()
    dbcv_score(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * X.nbytes


@pytest.mark.parametrize(
    ("X", "labels", "error", "message"),
    [
        (np.eye(4), [0, 0, 1, -1], ValueError, "at least 2 clusters of 2 or more rows; got 1"),
        (np.eye(4), [-1] * 4, ValueError, "got 0"),
        (np.eye(4) * np.nan, [0, 0, 1, 1], ValueError, "NaN"),
        (sparse.eye_array(4), [0, 0, 1, 1], TypeError, "requires dense X"),
    ],
)
def test_invalid_input_names_the_cause(X, labels, error, message):
    with pytest.raises(error, match=message):
        dbcv_score(X, labels)


def test_evaluate_counts_noise_rows_and_gives_nan_without_two_clusters():
    X = [[0], [1], [5], [7], [40]]
    labelings = [[0, 0, 1, 1, -1], [0, 0, 0, 0, 1], [0] * 5]
    scores = evaluate(X, labelings, scores="dbcv", noise_label=-1)["dbcv"]
    assert_allclose(scores, [0.675, np.nan, np.nan])


@pytest.mark.parametrize("options", [{"metric": "manhattan"}, {"sample_weight": [1, 2, 1, 1]}])
def test_evaluate_rejects_other_metrics_and_weights(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        evaluate(np.eye(4), [0, 0, 1, 1], scores="dbcv", **options)


def test_scorer_counts_noise_once():
    X, _ = make_circles(400, noise=0.06, factor=0.4, random_state=0)
    model = DBSCAN(0.12).fit(X)
    assert -1 in model.labels_
    score = cluster_scorer("dbcv", noise_label=-1)(model, X)
    assert score == pytest.approx(compute_dbcv(X, model.labels_))


def test_cosine_metric_scores_unit_rows():
    X, labels = make_blobs(100, 5, random_state=0)
    expected = pytest.approx(compute_dbcv(X / np.linalg.norm(X, axis=1, keepdims=True), labels))
    assert dbcv_score(X, labels, metric="cosine") == expected
    assert evaluate(X, labels, scores="dbcv", metric="cosine")["dbcv"][0] == expected
