"""`AgglomerativeClustering.linkage_matrix_` against SciPy, on every algorithm and storage."""

import signal
import threading
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from fastclust import config_context, pairwise_distances
from fastclust._execution import limits
from fastclust.cluster import AgglomerativeClustering, _dendrogram
from fastclust.kernels.distances import panel_rows

LINKAGES = "ward", "average", "complete", "single"
each_linkage = pytest.mark.parametrize("linkage", LINKAGES)


def fit_tree(X, linkage, **parameters):
    return AgglomerativeClustering(1, linkage=linkage, **parameters).fit(X).linkage_matrix_


def sample_normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.fixture
def force_centroids(monkeypatch):
    monkeypatch.setattr(_dendrogram, "_MIN_CENTROID_SAMPLES", 0)
    with config_context(working_memory=1e-6):
        yield


@each_linkage
@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (17, 1), (333, 3), (1300, 5), (2200, 130)])
def test_tree_equals_scipy(linkage, shape):
    X = sample_normal(*shape)
    assert_allclose(fit_tree(X, linkage), hierarchy.linkage(X, linkage), rtol=1e-12)


@each_linkage
@pytest.mark.parametrize("seed", range(12))
def test_ties_and_duplicates_break_as_in_scipy(linkage, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 900), rng.integers(1, 5)
    X = rng.integers(1 + seed, size=shape) * (0.1 if seed % 2 else 1)
    assert_allclose(fit_tree(X, linkage), hierarchy.linkage(X, linkage), rtol=1e-14)


@pytest.mark.parametrize("seed", range(10))
def test_ward_finds_ties_among_few_distinct_samples(seed):
    X = np.random.default_rng(seed).integers(3 + seed % 4, size=(520, 2)) * 0.1
    assert_allclose(fit_tree(X, "ward"), hierarchy.linkage(X, "ward"), rtol=1e-12)


def test_centroids_merge_duplicates_as_scipy_does(force_centroids):
    X = sample_normal(300, 3)[np.random.default_rng(1).integers(300, size=900)]
    assert_allclose(fit_tree(X, "ward"), hierarchy.linkage(X, "ward"), rtol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_centroids_merge_a_nearest_pair_when_distances_tie(seed, force_centroids):
    X = np.random.default_rng(seed).integers(2 + seed, size=(30, 2)) * 0.1
    clusters = {index: [index] for index in range(len(X))}

    def compute_ward_distance(first, second):
        a, b = X[clusters[first]], X[clusters[second]]
        return np.linalg.norm(a.mean(0) - b.mean(0)) * (2 / (1 / len(a) + 1 / len(b))) ** 0.5

    for node, (first, second, height, _) in enumerate(fit_tree(X, "ward"), len(X)):
        minimum = min(compute_ward_distance(*pair) for pair in combinations(clusters, 2))
        assert_allclose([height, compute_ward_distance(first, second)], minimum, atol=1e-14)
        clusters[node] = clusters.pop(first) + clusters.pop(second)


@each_linkage
def test_chain_longer_than_the_buffers(linkage):
    X = 1.02 ** np.arange(600.0)[::-1, None]  # Each sample's nearest neighbor is the next one.
    assert_allclose(fit_tree(X, linkage), hierarchy.linkage(X, linkage), rtol=1e-12)


@pytest.mark.parametrize("linkage", ["average", "single"])
@pytest.mark.parametrize("metric", ["manhattan", "cosine", "correlation", "mahalanobis"])
def test_metrics_with_a_kernel(linkage, metric):
    X = sample_normal(150, 6)
    expected = hierarchy.linkage(X, linkage, metric.replace("manhattan", "cityblock"))
    assert_allclose(fit_tree(X, linkage, metric=metric), expected, rtol=1e-9)


@pytest.mark.parametrize("linkage", ["average", "single"])
@pytest.mark.parametrize("working_memory", [1e-6, 1024])
@pytest.mark.parametrize("metric", ["jaccard", "dice", lambda x, y: abs(x - y).sum()])
def test_binary_data_and_functions_of_two_samples(linkage, working_memory, metric):
    X = (sample_normal(140, 20) > 0).astype(float)
    with config_context(working_memory=working_memory):
        tree = fit_tree(X, linkage, metric=metric)
    assert_array_equal(tree, hierarchy.linkage(X, linkage, metric))


@pytest.mark.parametrize("linkage", ["complete", "single"])
def test_missing_values(linkage):
    X = sample_normal(60, 4)
    X[::3, 0] = np.nan
    distances = squareform(pairwise_distances(X, metric="nan_euclidean"))
    assert_allclose(
        fit_tree(X, linkage, metric="nan_euclidean"), hierarchy.linkage(distances, linkage)
    )
    X[1, 1:] = np.nan  # It shares no feature with sample 0.
    with pytest.raises(ValueError, match="only finite values"):
        fit_tree(X, linkage, metric="nan_euclidean")


@pytest.mark.parametrize("linkage", ["average", "single"])
def test_gower_takes_a_mixed_table(linkage):
    table = pd.DataFrame(sample_normal(60, 2), columns=["x", "y"]).assign(kind=list("abc") * 20)
    table.loc[::7, "x"] = table.loc[::9, "kind"] = np.nan
    expected = hierarchy.linkage(squareform(pairwise_distances(table, metric="gower")), linkage)
    assert_allclose(fit_tree(table, linkage, metric="gower"), expected)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
def test_matrix_is_read_above_the_diagonal(linkage):
    matrix = sample_normal(600, 600)
    expected = hierarchy.linkage(matrix[np.triu_indices(600, 1)], linkage)
    assert_array_equal(fit_tree(matrix, linkage, metric="precomputed"), expected)
    assert_array_equal(fit_tree(matrix, linkage, metric=lambda X: X), expected)


@each_linkage
@pytest.mark.parametrize("sample_count", [40, 600])
@pytest.mark.parametrize("outlier", [1e12, 1e200, 1e305])
def test_outlier_does_not_affect_other_merges(linkage, sample_count, outlier):
    X = sample_normal(sample_count, 3)
    tree = fit_tree(np.vstack([[outlier, 0, 0], X]), linkage)
    expected = hierarchy.linkage(X, linkage)
    expected[:, :2] += 1
    assert_allclose(tree[:-1], expected, rtol=1e-12)
    factor = (2 * sample_count / (sample_count + 1)) ** 0.5 if linkage == "ward" else 1
    assert_allclose(tree[-1, 2], outlier * factor, rtol=1e-9)


@each_linkage
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_scale_does_not_affect_the_tree(linkage, scale):
    X = sample_normal(600, 2)
    tree = fit_tree(X * scale, linkage) / [1, 1, scale, 1]
    assert_allclose(tree, fit_tree(X, linkage), rtol=1e-12)


def test_centroids_far_from_the_origin_keep_their_precision():
    X = sample_normal(600, 3)
    X[::2] += 1e12
    assert_allclose(fit_tree(X, "ward"), hierarchy.linkage(X, "ward"), rtol=1e-12)


@each_linkage
@pytest.mark.parametrize("feature_count", [5, 130])
def test_threads_and_step_size_do_not_change_a_bit(linkage, feature_count, monkeypatch):
    X = sample_normal(550, feature_count)
    expected = fit_tree(X, linkage, n_jobs=1)
    monkeypatch.setattr(panel_rows, "_MIN_PART_BYTES", 1)
    monkeypatch.setattr(_dendrogram, "STEP_BUDGET", 1_000_000)
    assert_array_equal(fit_tree(X, linkage, n_jobs=3), expected)


@pytest.mark.parametrize("linkage", ["ward", "single"])
def test_memory_is_linear(linkage):
    X = sample_normal(4000, 4)
    fit_tree(X[:600], linkage)
    tracemalloc.start()  # It also sees Numba's allocations.
    try:
        fit_tree(X, linkage)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1000 * len(X)


@pytest.mark.parametrize("linkage", ["average", "complete"])
def test_memory_error_gives_the_size(linkage, monkeypatch):
    monkeypatch.setattr(limits, "get_memory_limit", lambda: 2**30)
    with pytest.raises(MemoryError, match=f"linkage='{linkage}' of 100,000 samples needs 37.3 GiB"):
        fit_tree(np.zeros((100_000, 1)), linkage)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs setitimer")
@pytest.mark.parametrize("linkage", ["ward", "single"])
def test_signal_interrupts_a_long_fit(linkage):
    X = sample_normal(1_000_000, 4)
    fit_tree(X[:600], linkage)
    thread_count = threading.active_count()
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with pytest.raises(KeyboardInterrupt):
            fit_tree(X, linkage)
    finally:
        signal.signal(signal.SIGALRM, previous_handler)
    assert threading.active_count() == thread_count
