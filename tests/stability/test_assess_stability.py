import pickle
import tracemalloc
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.neighbors import radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclust
from fastclust import assess_stability

X, LABELS = make_blobs(150, centers=[(0, 0), (4, 0), (20, 20)], random_state=0)
OPTIONS = {"n_resamples": 8, "random_state": 0}


def assert_results_equal(result, expected):
    assert_array_equal(result.jaccard, expected.jaccard)
    assert_array_equal(result.sample_confidence, expected.sample_confidence)


def read_clusterboot_fixture():
    lines = defaultdict(list)
    for line in Path(__file__).with_name("clusterboot.txt").read_text("utf-8").splitlines():
        name, *values = line.split()
        lines[name].append(values)
    return {name: np.array(values, float).squeeze() for name, values in lines.items()}


@pytest.mark.parametrize(
    ("case", "clusterer"),
    [
        ("average", "average"),
        ("average", AgglomerativeClustering(4, linkage="average")),
        ("average", fastclust.AgglomerativeClustering(4, linkage="average")),
        ("ward", "ward"),
        ("dbscan", None),  # Implementations assign border rows differently, so use R's runs.
    ],
)
def test_matches_r_clusterboot(case, clusterer):
    fixture = read_clusterboot_fixture()
    labels, *runs = fixture[f"{case}.runs"].astype(int)
    drawn = np.array(runs) >= 0
    if clusterer is None:
        options = {"labelings": runs, "drawn": drawn}
    else:
        options = {"resamples": map(np.flatnonzero, drawn)}
    result = assess_stability(
        fixture["X"].reshape(-1, 2), labels, clusterer, noise_label=0, **options
    )
    assert_allclose(result.cluster_stability, fixture[f"{case}.stability"], rtol=1e-12)
    for name in "dissolved", "recovered":
        assert_allclose(result.summary[name] * len(runs), fixture[f"{case}.{name}"])


@pytest.mark.parametrize("seed", range(10))
def test_matches_set_arithmetic(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-1, rng.integers(2, 25), 40)
    runs = rng.integers(-1, rng.integers(2, 60), (4, 40))
    drawn = rng.random(runs.shape) < 0.5
    indices, matches = defaultdict(list), defaultdict(list)
    for run, mask in zip(runs, drawn, strict=True):
        groups = {label: set(np.flatnonzero(mask & (run == label))) for label in np.unique(run)}
        noise = groups.pop(-1, set())
        for label in np.unique(labels[mask]):
            members = set(np.flatnonzero(mask & (labels == label)))
            best = max(groups.values(), key=lambda g: len(g & members) / len(g | members))
            indices[label].append(len(best & members) / len(best | members))
            for row in members:
                matches[row].append(row in (noise if label == -1 else best))
    result = assess_stability(None, labels, labelings=runs, drawn=drawn)
    assert result.clusters.tolist() == sorted(set(labels) - {-1})
    assert_allclose(
        result.cluster_stability, [np.mean(indices[c] or np.nan) for c in result.clusters]
    )
    assert_allclose(result.sample_confidence, [np.mean(matches[i] or np.nan) for i in range(40)])


@pytest.mark.parametrize(
    "clusterer",
    [
        "kmeans",
        "pam",
        "fcm",
        fastclust.KMeans(3, n_init=5),
        make_pipeline(StandardScaler(), KMeans(3, n_init=3)),
        lambda X, seed: np.array(list("abc"))[
            KMeans(3, n_init=3, random_state=seed).fit_predict(X)
        ],
    ],
)
def test_boundary_rows_have_low_confidence(clusterer):
    result = assess_stability(X, LABELS, clusterer, **OPTIONS)
    assert result.cluster_stability[2] == 1
    assert 0.8 < result.cluster_stability[0] < 1
    assert (np.abs(X[result.sample_confidence < 1, 0] - 2) < 1.5).all()
    assert not result.notes
    assert_results_equal(assess_stability(X, LABELS, clusterer, n_jobs=1, **OPTIONS), result)


def test_precomputed_input_matches_features():
    labels = DBSCAN(0.8).fit_predict(X)
    expected = assess_stability(X, labels, DBSCAN(0.8), **OPTIONS)
    assert 0 < expected.sample_confidence[labels == -1].mean() <= 1
    estimator = DBSCAN(0.8, metric="precomputed")
    graph = radius_neighbors_graph(X, 1.5, mode="distance")
    for matrix in cdist(X, X), graph, graph.tocoo():
        for clusterer in estimator, estimator.fit_predict:
            assert_results_equal(assess_stability(matrix, labels, clusterer, **OPTIONS), expected)
    assert_results_equal(
        assess_stability(cdist(X, X), LABELS, "average", metric="precomputed", **OPTIONS),
        assess_stability(X, LABELS, "average", **OPTIONS),
    )


def test_explicit_metric_marks_square_input_as_features():
    shapes = []

    def record_shape(X):
        shapes.append(X.shape)
        return connected_components(X @ X.T)[1]

    graph = radius_neighbors_graph(X, 1)
    assess_stability(graph, LABELS, record_shape, n_resamples=1)
    assess_stability(graph, LABELS, record_shape, n_resamples=1, metric="cosine")
    assert shapes == [(120, 120), (120, 150)]


@pytest.mark.parametrize("convert", [list, pd.Categorical, pl.Series])
def test_text_labels_are_sorted(convert):
    names = np.array(["c", "none", "a"])[LABELS].tolist()
    expected = assess_stability(X, np.array([1, -1, 0])[LABELS], "ward", **OPTIONS)
    result = assess_stability(X.tolist(), convert(names), "ward", noise_label="none", **OPTIONS)
    assert result.clusters.tolist() == ["a", "c"]
    assert_results_equal(result, expected)


def test_noise_label_none_makes_minus_one_a_cluster():
    signs = np.where(X[:, 0] > 10, 1, -1)
    for options in {"labelings": [signs]}, {"clusterer": lambda X: np.sign(X[:, 0] - 10)}:
        result = assess_stability(X, signs, noise_label=None, **options)
        assert result.cluster_stability.tolist() == [1, 1]


def test_frames_keep_names():
    frame = pd.DataFrame(X, pd.Index([f"cell{i}" for i in range(150)], name="barcode"), ["u", "v"])
    result = assess_stability(frame, np.array(list("xyz"))[LABELS], lambda X: X["u"] > 10)
    result = pickle.loads(pickle.dumps(result))
    assert result.to_frame("sample_confidence").index.equals(frame.index)
    assert result.to_frame("cluster_stability").loc["z"].item() == 1
    assert str(result).startswith("Stability of 3 clusters in 100 resamples")


def test_notes_report_weak_support():
    noise = np.random.default_rng(0).normal(size=(200, 20))
    labels = KMeans(4, random_state=0).fit_predict(noise)
    assert "4 of 4 clusters" in assess_stability(noise, labels, "kmeans", **OPTIONS).notes[0]
    frame = pd.DataFrame(X, columns=["u", "v"]).assign(id=np.arange(150) * 100)
    assert "Column 'id'" in assess_stability(frame, LABELS, "kmeans", **OPTIONS).notes[0]
    assert "median of 8" in assess_stability(X, LABELS, KMeans(), **OPTIONS).notes[-1]
    assert "30 rows were never" in assess_stability(X, LABELS, "ward", n_resamples=1).notes[-1]


def test_memory_is_linear_with_many_clusters():
    labels = np.arange(20_000) // 2
    assess_stability(None, labels[:4], labelings=[labels[:4]])
    tracemalloc.start()
    result = assess_stability(None, labels, labelings=[labels, labels // 2])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.cluster_stability == 0.75).all()
    assert peak_bytes < 10_000_000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clusterer": None}, "Exactly one"),
        ({"labelings": [LABELS]}, "Exactly one"),
        ({"X": None}, "X must be given"),
        ({"labels": LABELS[1:]}, "inconsistent numbers"),
        ({"clusterer": None, "labelings": [LABELS[1:]]}, "inconsistent numbers"),
        ({"labels": np.full(150, -1)}, "no cluster"),
        ({"X": np.where(X > 21, np.nan, X)}, "contains NaN"),
        ({"clusterer": lambda X: [0, 1]}, "120 input rows; got list of length 2"),
        ({"clusterer": DBSCAN(metric="precomputed")}, "must be square"),
        ({"subsample": 0.001}, "draws no row"),
    ],
)
def test_invalid_input_raises(changes, message):
    with pytest.raises(ValueError, match=message):
        assess_stability(**{"X": X, "labels": LABELS, "clusterer": "kmeans"} | changes)
