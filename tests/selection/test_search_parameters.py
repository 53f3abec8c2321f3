import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.neighbors import radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclust
from benchmarks.search_data import simulate_cells, simulate_shapes
from benchmarks.search_quality import MAX_LOSS, measure_losses
from fastclust import search_parameters

X, LABELS = make_blobs(150, centers=[(0, 0), (8, 0), (20, 20)], random_state=0)
GRID = {"eps": [0.01, 0.4, 0.8, 2.0, 8.0, 50.0]}
OPTIONS = {"n_resamples": 4, "random_state": 0}


@pytest.mark.parametrize("seed", range(2))
def test_leiden_finds_cell_types_not_lineages(seed):
    losses = measure_losses(simulate_cells(seed, 1500, separation=7), seed, n_resamples=4)
    assert losses["auto"] <= MAX_LOSS
    assert losses["stability"] > 0.2


@pytest.mark.parametrize("algorithm", ["DBSCAN", "HDBSCAN"])
@pytest.mark.parametrize("shape", ["blobs", "nested", "moons"])
def test_density_parameters_are_near_the_best(algorithm, shape):
    losses = measure_losses(simulate_shapes(7, shape, algorithm, n_samples=400), 0, n_resamples=4)
    assert losses["best"] > 0.9
    assert losses["auto"] <= MAX_LOSS


def test_tiny_clusters_do_not_win():
    estimator = AgglomerativeClustering(None, linkage="single")
    grid = {"distance_threshold": [1e-9, 0.05, 0.1, 0.2, 2, 8]}
    result = search_parameters(np.repeat(X, 2, axis=0), estimator, grid, **OPTIONS)
    assert result.n_clusters == 3


def test_kmeans_does_not_split_elongated_clusters():
    elongated = make_blobs(2000, centers=[(0, 0), (0, 30)], random_state=0)[0] * [4, 1]
    result = search_parameters(
        elongated, fastclust.KMeans(), {"n_clusters": range(2, 9)}, **OPTIONS
    )
    assert result.n_clusters == 2


def test_scores_match_sklearn_with_noise_penalty():
    result = search_parameters(X, DBSCAN(), GRID, criterion="dbcv", **OPTIONS)
    assert_array_equal(result.scores["param_eps"], GRID["eps"])
    for index, eps in enumerate(GRID["eps"]):
        labels = DBSCAN(eps).fit_predict(X)
        assert_array_equal(result.labelings[index], labels)
        mask, expected = labels >= 0, np.full(4, np.nan)
        if labels.max() > 0:
            expected = [
                metrics.silhouette_score(X[mask], labels[mask]) * mask.mean(),
                metrics.calinski_harabasz_score(X[mask], labels[mask]) * mask.mean(),
                metrics.davies_bouldin_score(X[mask], labels[mask]) / mask.mean(),
                fastclust.dbcv_score(X, labels, noise_label=-1),
            ]
        names = "silhouette", "calinski_harabasz", "davies_bouldin", "dbcv"
        assert_allclose([result.scores[name][index] for name in names], expected)
    assert result.best_index == np.nanargmax(result.scores["dbcv"])
    assert result.best["davies_bouldin"] == np.nanargmin(result.scores["davies_bouldin"])


def test_auto_score_of_stable_equal_clusters():
    result = search_parameters(X, DBSCAN(), GRID, **OPTIONS)
    assert (result.best_params, result.notes) == ({"eps": 2.0}, ())
    assert metrics.adjusted_rand_score(LABELS, result.labels) == 1
    assert result.scores["auto"][result.best_index] == pytest.approx(np.sqrt(np.log(3)))


def test_graph_and_distances_match_features():
    expected = search_parameters(X, DBSCAN(), GRID, **OPTIONS).scores
    graph = radius_neighbors_graph(X, 50, mode="distance")

    def run_dbscan(graph, eps):
        return DBSCAN(eps, metric="precomputed").fit_predict(graph)

    for clusterer in DBSCAN(metric="precomputed"), run_dbscan:
        for matrix, features, has_silhouette in [
            (graph, None, False),
            (graph, X, True),
            (cdist(X, X), None, True),
        ]:
            scores = search_parameters(matrix, clusterer, GRID, features=features, **OPTIONS).scores
            assert ("silhouette" in scores) == has_silhouette
            for name, values in scores.items():
                assert_allclose(values, expected[name])


def test_pipeline_is_scored_on_transformed_rows():
    pipeline = make_pipeline(StandardScaler(), KMeans(n_init=3))
    grid = [{"kmeans__n_clusters": np.arange(2, 5)}, {"standardscaler": ["passthrough"]}]
    result = search_parameters(X, pipeline, grid, **OPTIONS)
    assert result.best_params == {"kmeans__n_clusters": 3}
    assert result.scores["param_kmeans__n_clusters"].tolist() == [2, 3, 4, None]
    for index, rows in (1, StandardScaler().fit_transform(X)), (3, X):
        expected = metrics.silhouette_score(rows, result.labelings[index])
        assert result.scores["silhouette"][index] == pytest.approx(expected)
    assert pipeline[-1].n_clusters == 8


def test_result_does_not_depend_on_n_jobs():
    first, second = (
        search_parameters(X, fastclust.KMeans(), {"n_clusters": range(1, 7)}, n_jobs=n, **OPTIONS)
        for n in (1, 2)
    )
    assert first.n_clusters == 3
    for name, values in first.scores.items():
        assert_array_equal(second.scores[name], values)


def test_function_of_text():
    words = [first + second for first in "ab" for second in "xy"] * 20
    result = search_parameters(
        words, lambda X, length: [word[:length] for word in X], {"length": [1, 2]}, **OPTIONS
    )
    assert result.best_params == {"length": 2}
    assert "were not computed" in result.notes[0]


def test_large_input_estimates_the_silhouette(monkeypatch):
    expected = search_parameters(X, DBSCAN(), GRID, criterion="silhouette", n_resamples=0)
    monkeypatch.setattr("fastclust.selection._search.MAX_EXACT_SILHOUETTE_ROWS", 100)
    result = search_parameters(X, DBSCAN(), GRID, criterion="silhouette", n_resamples=0)
    assert_allclose(result.scores["silhouette"], expected.scores["silhouette"], atol=0.005)
    assert "estimated" in result.notes[-1]
    assert "stability" not in result.scores


def test_notes_report_weak_support():
    def get_notes(X, clusterer, **grid):
        return " ".join(search_parameters(X, clusterer, grid, **OPTIONS).notes)

    noise = np.random.default_rng(0).normal(size=(200, 20))
    assert "under 0.6" in get_notes(noise, KMeans(), n_clusters=[3, 4, 5])
    frame = pd.DataFrame(X, columns=["u", "v"]).assign(id=np.arange(150) * 100)
    assert "Column 'id'" in get_notes(frame, KMeans(), n_clusters=[2, 3])
    assert "NaN for every candidate" in get_notes(X, DBSCAN(), eps=[0.001, 100])
    assert "eps=0.8 is the top" in get_notes(X, DBSCAN(), eps=[0.3, 0.4, 0.8])
    assert "of rows as noise" in get_notes(X, DBSCAN(), eps=[0.3])


def test_frames_keep_names():
    frame = pd.DataFrame(X, [f"cell{i}" for i in range(150)])
    result = pickle.loads(pickle.dumps(search_parameters(frame, DBSCAN(), GRID, **OPTIONS)))
    assert result.to_frame("labels").index.equals(frame.index)
    assert result.to_frame("labelings").shape == (150, 6)
    assert result.to_frame("scores", "polars")["param_eps"].to_list() == GRID["eps"]
    assert str(result).startswith("eps=2 by criterion='auto': 3 clusters")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"param_grid": {}}, "at least one parameter"),
        ({"param_grid": {"epsilon": [1]}}, "Invalid parameter 'epsilon'"),
        ({"clusterer": lambda X, eps: [0]}, "The candidate was eps=0.01"),
        ({"n_resamples": 0}, "requires n_resamples"),
        ({"features": X[1:]}, "inconsistent numbers"),
        (
            {"X": radius_neighbors_graph(X, 1), "metric": "precomputed", "criterion": "dbcv"},
            "Pass features",
        ),
    ],
)
def test_invalid_input_raises(changes, message):
    with pytest.raises(ValueError, match=message):
        search_parameters(**{"X": X, "clusterer": DBSCAN(), "param_grid": GRID} | changes)
