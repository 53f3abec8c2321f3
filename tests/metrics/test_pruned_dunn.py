"""The pruned Dunn index against the whole distance matrix."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fastclust
from fastclust.metrics._unsupervised import dunn
from tests.metrics.cluster_shapes import DATA_SETS, make_blobs
from tests.reference.distances import dunn as compute_expected


@pytest.fixture
def always_prune(monkeypatch):
    monkeypatch.setattr(dunn, "should_prune", lambda *_: True)
    monkeypatch.setattr(dunn, "_MAX_PRUNED_FRACTION", np.inf)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-6)])
@pytest.mark.parametrize("n_features", [2, 17])
@pytest.mark.parametrize("make_data", DATA_SETS)
def test_pruned_index_equals_unpruned_index(always_prune, make_data, n_features, dtype, tolerance):
    X, labels = make_data(np.random.default_rng(n_features), n_features)
    X = X.astype(dtype)
    expected = compute_expected(cdist(X, X), labels)
    assert fastclust.dunn_score(X, labels) == pytest.approx(expected, rel=tolerance, abs=0)


@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine", "correlation", "seuclidean"])
def test_metrics_that_reduce_to_euclidean(always_prune, metric):
    X, labels = make_blobs(np.random.default_rng(0), 17)
    labelings = [labels, labels // 2]
    actual = fastclust.evaluate(X, labelings, scores="dunn", metric=metric)["dunn"]
    options = {"V": X.var(axis=0, ddof=1)} if metric == "seuclidean" else {}
    expected = [compute_expected(cdist(X, X, metric, **options), codes) for codes in labelings]
    assert actual == pytest.approx(expected, rel=1e-11)


def test_separated_clusters_need_few_pairs(monkeypatch):
    X, labels = make_blobs(np.random.default_rng(1), 16, row_count=8000)
    row_counts, reduce_all_pairs = [], dunn._reduce_all_pairs

    def record_row_count(distances, *arguments):
        row_counts.append(distances.shape[0])
        return reduce_all_pairs(distances, *arguments)

    monkeypatch.setattr(dunn, "_reduce_all_pairs", record_row_count)
    actual = fastclust.dunn_score(X, labels)
    assert np.square(row_counts).sum() < len(X) ** 2 / 20
    monkeypatch.setattr(dunn, "should_prune", lambda *_: False)
    assert actual == pytest.approx(fastclust.dunn_score(X, labels), rel=1e-12)
