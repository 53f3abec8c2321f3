from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import rankdata
from sklearn import metrics as sk
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclust
from fastclust import config_context, select_k
from fastclust._execution import progress as _progress
from fastclust._resampling.clusterers import CLUSTERERS, ClustererName
from fastclust.cluster import _distance_clusterer
from fastclust.selection import _gap
from fastclust.selection._scores import CRITERIA, find_optima

X, TRUTH = make_blobs(300, centers=4, cluster_std=0.6, random_state=42)
NOISE = np.random.default_rng(0).normal(size=(120, 6))


def inertia(X, labels):
    return sum(((X[labels == c] - X[labels == c].mean(0)) ** 2).sum() for c in set(labels))


def assert_fits_equal(a, b):
    np.testing.assert_equal(a.labelings, b.labelings)
    np.testing.assert_equal(a.scores, b.scores)


@pytest.mark.parametrize(
    "clusterer",
    ["kmeans", "ward", "average", "complete", "pam", "fcm", "rfcm", KMeans(), GaussianMixture()],
    ids=str,
)
def test_finds_four_blobs_and_scores_as_sklearn_does(clusterer):
    result = select_k(X, range(2, 7), clusterer=clusterer, random_state=0)
    assert result.n_clusters == 4 and not result.notes
    assert sk.adjusted_rand_score(result.labels, TRUTH) == 1
    for name, score in {
        "inertia": inertia,
        "silhouette": sk.silhouette_score,
        "calinski_harabasz": sk.calinski_harabasz_score,
        "davies_bouldin": sk.davies_bouldin_score,
    }.items():
        expected = [score(X, result.labelings[k]) for k in result.scores["k"]]
        np.testing.assert_allclose(result.scores[name], expected, rtol=1e-9)
    assert len(pd.DataFrame(result.scores)) == 5


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("scale", [1, 1e160, 1e-160])
def test_every_criterion_at_any_scale(criterion, scale):
    assert select_k(X * scale, criterion=criterion, random_state=0).n_clusters == 4


def test_reference_values_and_runners_up():
    result = select_k(make_blobs(500, centers=4, random_state=1)[0], random_state=0)
    assert result.scores["silhouette"][2] == pytest.approx(0.6505186632729437)
    assert result.best == {"silhouette": 2, "calinski_harabasz": 4, "davies_bouldin": 2}
    assert result.runners_up["silhouette"][0] == 4
    assert result.runners_up["calinski_harabasz"] == ()  # It rises to K=4, then falls.


def test_optima_skip_nan_and_count_a_plateau_once():
    values = np.array([np.nan, 3, 1, 5, 5, 2, np.nan, 4])
    assert find_optima({"silhouette": values}, "silhouette") == [3, 7, 1]
    assert find_optima({"davies_bouldin": values}, "davies_bouldin") == [2, 5]


@pytest.mark.parametrize("seed", range(3))
def test_gap_selects_one_cluster_for_a_gaussian(seed):
    cloud = np.random.default_rng(seed).normal(size=(200, 3)) * [5, 2, 1]
    result = select_k(cloud, criterion="gap", random_state=seed)
    assert result.n_clusters == 1 and not result.labels.any()
    assert np.isnan(result.scores["silhouette"][0])
    assert result.scores["inertia"][0] == pytest.approx(inertia(cloud, result.labels))


def test_gap_matches_its_closed_form_on_a_line():
    line = np.r_[np.linspace(0, 1, 500), np.linspace(9, 10, 500)][:, None]
    result = select_k(line, [1, 2], n_references=50, random_state=0)
    uniform = 1000 * (10 / np.array([1, 2])) ** 2 / 12
    expected = np.log(uniform / result.scores["inertia"])
    np.testing.assert_allclose(result.scores["gap"], expected, atol=0.02)
    # The log of a uniform sample's variance has a deviation of √(0.8 / n).
    np.testing.assert_allclose(result.scores["gap_error"], np.sqrt(0.8 / 1000), rtol=0.3)


def test_notes_report_sampling_of_large_data(monkeypatch):
    large = make_blobs(3000, centers=4, cluster_std=0.6, random_state=42)[0]
    monkeypatch.setattr("fastclust.selection._scores.MAX_EXACT_SILHOUETTE_ROWS", 1000)
    monkeypatch.setattr(_gap, "MAX_REFERENCE_ROWS", 400)
    monkeypatch.setattr(_distance_clusterer, "MAX_EXACT_ROWS", 1000)
    monkeypatch.setattr(_distance_clusterer, "SUBSAMPLE_SIZE", 300)
    result = select_k(large, range(1, 7), clusterer="ward", n_references=5, random_state=0)
    assert result.best["silhouette"] == result.best["gap"] == 4
    for phrase in ("silhouette is estimated", "subsample was clustered", "have 400 rows"):
        assert phrase in repr(result)
    exact = [sk.silhouette_score(large, result.labelings[k]) for k in range(2, 7)]
    np.testing.assert_allclose(result.scores["silhouette"][1:], exact, atol=0.01)
    assert (result.scores["silhouette_low"] <= result.scores["silhouette_high"])[1:].all()


def test_one_seed_gives_one_result_for_any_n_jobs_or_container():
    data = np.random.default_rng(0).normal(size=(1500, 8))
    expected = select_k(data, random_state=1, n_jobs=1)
    assert_fits_equal(select_k(data, random_state=1, n_jobs=3), expected)
    for given in (data.tolist(), pd.DataFrame(data), np.asfortranarray(data)):
        np.testing.assert_equal(select_k(given, random_state=1).labelings, expected.labelings)


def test_a_pipeline_is_scored_on_what_its_last_step_sees():
    stretched, last = X * [1000, 1], KMeans(n_init=3)
    piped = select_k(stretched, clusterer=make_pipeline(StandardScaler(), last), random_state=0)
    scaled = StandardScaler().fit_transform(stretched)
    assert_fits_equal(piped, select_k(scaled, clusterer=last, random_state=0))


@pytest.mark.parametrize("metric", ["cityblock", "correlation", "precomputed"])
def test_metric_applies_to_clusterer_and_silhouette(metric):
    D = cdist(NOISE, NOISE, "cityblock" if metric == "precomputed" else metric)
    given = D if metric == "precomputed" else NOISE
    result = select_k(given, [3], clusterer="average", metric=metric)
    expected = AgglomerativeClustering(3, linkage="average", metric="precomputed").fit_predict(D)
    assert sk.adjusted_rand_score(result.labels, expected) == 1
    np.fill_diagonal(D, 0)
    score = sk.silhouette_score(D, expected, metric="precomputed")
    assert result.scores["silhouette"][0] == pytest.approx(score)
    assert ("inertia" in result.scores) == (metric != "precomputed")


def test_spearman_is_correlation_of_ranks():
    ours = select_k(NOISE, clusterer="pam", metric="spearman", random_state=0)
    ranks = select_k(rankdata(NOISE, axis=1), clusterer="pam", metric="correlation", random_state=0)
    np.testing.assert_equal(ours.scores["silhouette"], ranks.scores["silhouette"])


def test_sparse_rows():
    result = select_k(sparse.csr_array(X), range(2, 7), random_state=0)
    assert sk.adjusted_rand_score(result.labels, TRUTH) == 1


def test_few_rows_duplicates_and_constant_data():
    assert select_k([[0], [1], [4], [5]]).scores["k"].tolist() == [2, 3]
    assert select_k([[0], [1], [4], [5]], [2, 4]).n_clusters == 2
    repeated = select_k(np.repeat([[0.1], [0.2], [0.7]], 9, axis=0))
    assert set(repeated.best.values()) == {3}
    constant = select_k(np.ones((20, 2)))
    assert constant.n_clusters == 1 and "found 1" in constant.notes[-1]


def test_long_phases_show_progress(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "DELAY_SECONDS", 0)
    with config_context(progress=True):
        select_k(X, [2, 3], n_references=2, random_state=0)
    shown = capsys.readouterr().err
    assert all(phase in shown for phase in ("k-means starts", "Scores", "Gap references"))


def test_the_top_of_the_range_is_noted():
    assert "top of the range" in select_k(X, [2, 3], random_state=0).notes[0]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {"clusterer": "kmean"}, "'clusterer' parameter of select_k"),
        (X, {"criterion": "knee"}, "'criterion' parameter of select_k"),
        (X, {"criterion": "elbow", "n_clusters": [2, 3]}, "at least 3 values of n_clusters"),
        (X, {"clusterer": DBSCAN()}, "finds its own number"),
        (X, {"n_clusters": [0, 2]}, "positive ints"),
        (X, {"n_clusters": []}, "positive ints"),
        (X[:8], {"n_clusters": range(2, 13)}, "12 clusters in n_samples=8"),
        (X, {"metric": "cityblock"}, "requires metric='euclidean'"),
        (X, {"criterion": "gap", "n_references": 0}, "requires n_references"),
        (sparse.csr_array(X), {"criterion": "gap"}, "dense"),
        (X, {"clusterer": "pam", "metric": "precomputed"}, "square"),
        (X, {"clusterer": "pam", "metric": "precomputed", "criterion": "gap"}, "centroids"),
        ([[0.0], [np.nan], [1.0]], {}, "Row 1 of X contains NaN"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        select_k(data, **options)


@pytest.mark.parametrize("k", [2, 3, 6])
def test_elbow_matches_its_definition(k):
    data = make_blobs(200, centers=15 * np.eye(k, 8), random_state=0)[0]
    result = select_k(data, criterion="elbow", random_state=0)
    curve = np.log(result.scores["inertia"])
    chord = np.linspace(curve[0], curve[-1], 10)
    expected = (chord - curve) / (curve[0] - curve[-1])
    np.testing.assert_allclose(result.scores["elbow"], expected, atol=1e-12)
    assert result.n_clusters == k
    assert select_k(data[:k].repeat(9, axis=0), criterion="elbow").n_clusters == k


@pytest.mark.parametrize("metric", ["correlation", "precomputed"])
def test_ward_on_other_distances_equals_scipy(metric):
    data = np.random.default_rng(0).normal(size=(60, 12))
    condensed = pdist(data, "correlation")
    data = squareform(condensed) if metric == "precomputed" else data
    result = select_k(data, [3, 6], clusterer="ward", metric=metric)
    for k, labels in result.labelings.items():
        expected = hierarchy.fcluster(hierarchy.linkage(condensed, "ward"), k, "maxclust")
        assert len(set(zip(labels, expected, strict=True))) == len(set(labels)) == k


def test_agglomerative_estimator_builds_one_tree(monkeypatch):
    estimator_type = fastclust.AgglomerativeClustering
    expected = {k: estimator_type(k).fit_predict(X) for k in (2, 3, 7)}
    calls, fit = [], estimator_type.fit
    monkeypatch.setattr(estimator_type, "fit", lambda *a: calls.append(a) or fit(*a))
    result = select_k(X, [2, 3, 7], clusterer=estimator_type())
    np.testing.assert_equal(result.labelings, expected)
    assert len(calls) == 1


def test_literal_types_list_every_option():
    assert set(get_args(ClustererName.__value__)) >= set(CLUSTERERS)
